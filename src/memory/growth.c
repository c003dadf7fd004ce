/* growth.c: how large a new page is, and when the heap should shrink before it grows.
 *
 * A heap whose demand is rising stays within an eighth of its peak, by giving back the pages that
 * its requests have outgrown. A loop would need those pages again, so there the heap keeps them
 * and grows with some room to spare, and the driver's work soon ends. A loop shows as a request
 * that comes again with the same bytes live.
 */
#include <string.h>

#include "memory/heap.h"

#define MIB (UINT64_C(1) << 20)
#define MIN_SHARED_PAGE (2 * MIB)
#define MAX_SHARED_PAGE (256 * MIB)
#define DRIVER_GRANULE (2 * MIB)
#define MAX_ROUNDED_REQUEST (64 * MIB)

/* Demand that varies without repeating or rising is taken for a loop after this many trims. */
enum { MAX_TRIMS_PER_PEAK = 32 };

static uint64_t power_below(uint64_t value) {
    return UINT64_C(1) << (63 - __builtin_clzll(value | QUOIN_SLICE_ALIGNMENT));
}

uint64_t quoin_heap_room(const quoin_heap *heap) {
    uint64_t taken = heap->total.reserved_bytes + heap->claimed_bytes + heap->parked_bytes;
    return taken < heap->budget ? heap->budget - taken : 0;
}

static uint64_t situation(uint64_t live_bytes, const quoin_heap_request *request) {
    const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = live_bytes * golden;
    hash = (hash ^ hash >> 32 ^ request->size) * golden;
    return (hash ^ hash >> 29) * golden >> 20;
}

void quoin_heap_note_placed(quoin_heap *heap, const quoin_heap_request *request) {
    uint64_t hash = situation(heap->total.live_bytes - request->size, request);
    heap->history[hash % QUOIN_HEAP_HISTORY] = (uint32_t)(hash / QUOIN_HEAP_HISTORY);
}

void quoin_heap_forget_demand(quoin_heap *heap) {
    heap->peak_demand_bytes = 0;
    memset(heap->history, 0, sizeof heap->history);
}

static bool is_repeat(const quoin_heap *heap, const quoin_heap_request *request) {
    uint64_t hash = situation(heap->total.live_bytes, request);
    return heap->history[hash % QUOIN_HEAP_HISTORY] == (uint32_t)(hash / QUOIN_HEAP_HISTORY);
}

uint64_t quoin_heap_page_size(const quoin_heap *heap, const quoin_heap_request *request) {
    uint64_t padded = quoin_align_up(request->size, QUOIN_SLICE_ALIGNMENT);
    uint64_t limit = QUOIN_MIN(quoin_heap_room(heap), heap->max_page_bytes);
    if (request->pool == QUOIN_HEAP_DEDICATED || padded >= limit)
        return padded;

    /* A shared page follows its pool's live bytes up and down, so that one unfilled page is a
     * small part of the pool, and of the budget. */
    uint64_t shared = power_below(heap->pools[request->pool].live_bytes / 32);
    shared = QUOIN_MIN(QUOIN_MAX(shared, MIN_SHARED_PAGE), MAX_SHARED_PAGE);
    shared = QUOIN_MIN(QUOIN_MIN(shared, power_below(heap->budget / 16)), limit);

    /* More requests of the same size fill the page, but for a rounding of under 2%. */
    uint64_t size = QUOIN_MAX(shared / padded, 1) * padded;
    if (is_repeat(heap, request)) {
        uint64_t ample =
            QUOIN_MIN(padded + heap->pools[request->pool].reserved_bytes / 4, limit / 2);
        size = QUOIN_MAX(size, quoin_align_up(ample, QUOIN_SLICE_ALIGNMENT));
    }
    /* The tail of a huge page would be too costly to win back. */
    uint64_t rounded = quoin_align_up(size, QUOIN_MIN(power_below(size / 64), DRIVER_GRANULE));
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
