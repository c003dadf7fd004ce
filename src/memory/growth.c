/* growth.c: how large a new page is, and when the heap should shrink before it grows.
 *
 * While demand rises, the heap stays within an eighth of the peak demand: before it adds a page, it
 * trims, by freeing pages that are too small for the new requests. A program in a loop would need
 * those pages again. So in a loop the heap keeps them and adds larger pages than it needs, until it
 * stops calling the driver. It detects a loop when a request of the same size comes again with the
 * same number of bytes live; a hash table of those pairs is its history.
 */
#include <string.h>

#include "memory/heap.h"

#define MIB (UINT64_C(1) << 20)
#define MIN_SHARED_PAGE (2 * MIB)
#define MAX_SHARED_PAGE (256 * MIB)
#define DRIVER_GRANULE (2 * MIB)
#define MAX_ROUNDED_REQUEST (64 * MIB)

/* After this many trims without a new peak, the heap assumes a loop even if no request repeats. */
enum { MAX_TRIMS_PER_PEAK = 32 };

static uint64_t floor_power_of_two(uint64_t value) {
    return UINT64_C(1) << (63 - __builtin_clzll(value | QUOIN_SLICE_ALIGNMENT));
}

uint64_t quoin_heap_taken_bytes(const quoin_heap *heap) {
    return heap->total.reserved_bytes + heap->claimed_bytes + heap->swapped_bytes;
}

uint64_t quoin_heap_budget_left(const quoin_heap *heap) {
    uint64_t taken = quoin_heap_taken_bytes(heap);
    return taken < heap->budget ? heap->budget - taken : 0;
}

static uint64_t history_hash(uint64_t live_bytes, const quoin_heap_request *request) {
    const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = live_bytes * golden;
    hash = (hash ^ hash >> 32 ^ request->size) * golden;
    return (hash ^ hash >> 29) * golden >> 20;
}

void quoin_heap_record_allocation(quoin_heap *heap, const quoin_heap_request *request) {
    uint64_t hash = history_hash(heap->total.live_bytes - request->size, request);
    heap->history[hash % QUOIN_HEAP_HISTORY] = (uint32_t)(hash / QUOIN_HEAP_HISTORY);
}

void quoin_heap_forget_demand(quoin_heap *heap) {
    heap->peak_demand_bytes = 0;
    memset(heap->history, 0, sizeof heap->history);
}

static bool is_repeat(const quoin_heap *heap, const quoin_heap_request *request) {
    uint64_t hash = history_hash(heap->total.live_bytes, request);
    return heap->history[hash % QUOIN_HEAP_HISTORY] == (uint32_t)(hash / QUOIN_HEAP_HISTORY);
}

uint64_t quoin_heap_page_size(const quoin_heap *heap, const quoin_heap_request *request) {
    uint64_t padded = quoin_align_up(request->size, QUOIN_SLICE_ALIGNMENT);
    uint64_t limit = QUOIN_MIN(quoin_heap_budget_left(heap), heap->max_page_bytes);
    if (request->pool == QUOIN_HEAP_DEDICATED || padded >= limit)
        return padded;

    /* A shared page's size follows its pool's live bytes, so that one partly filled page wastes
     * only a small part of the pool and of the budget. */
    uint64_t shared = floor_power_of_two(heap->pools[request->pool].live_bytes / 32);
    shared = QUOIN_MIN(QUOIN_MAX(shared, MIN_SHARED_PAGE), MAX_SHARED_PAGE);
    shared = QUOIN_MIN(QUOIN_MIN(shared, floor_power_of_two(heap->budget / 16)), limit);

    /* A whole number of requests, so that more of the same size fill the page. The rounding below
     * adds under 2%. */
    uint64_t size = QUOIN_MAX(shared / padded, 1) * padded;
    if (is_repeat(heap, request)) {
        uint64_t ample =
            QUOIN_MIN(padded + heap->pools[request->pool].reserved_bytes / 4, limit / 2);
        size = QUOIN_MAX(size, quoin_align_up(ample, QUOIN_SLICE_ALIGNMENT));
    }
    /* A huge request is not rounded up: reclaiming the page's tail would mean copying all of it. */
    uint64_t rounded =
        quoin_align_up(size, QUOIN_MIN(floor_power_of_two(size / 64), DRIVER_GRANULE));
    return rounded <= limit && padded <= MAX_ROUNDED_REQUEST ? rounded : size;
}

uint64_t quoin_heap_growth_limit(quoin_heap *heap, const quoin_heap_request *request,
                                 uint64_t page_bytes) {
    uint64_t demand = heap->total.live_bytes + heap->total.padding_bytes + request->size;
    if (demand > heap->peak_demand_bytes) {
        heap->peak_demand_bytes = demand;
        heap->trim_count = 0;
    }
    uint64_t limit = heap->peak_demand_bytes + heap->peak_demand_bytes / 8;
    if (heap->total.reserved_bytes + page_bytes <= QUOIN_MAX(limit, 4 * MIN_SHARED_PAGE))
        return UINT64_MAX;

    if (is_repeat(heap, request) || heap->trim_count == MAX_TRIMS_PER_PEAK)
        return UINT64_MAX;
    heap->trim_count++;
    return limit > page_bytes ? limit - page_bytes : 0;
}
