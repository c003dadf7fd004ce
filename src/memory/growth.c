/* growth.c: how large a new page is, and when the heap should shrink before it grows. */
#include "memory/heap.h"

#define MIB (UINT64_C(1) << 20)
#define MIN_SHARED_PAGE (2 * MIB)
#define MAX_SHARED_PAGE (256 * MIB)
#define DRIVER_GRANULE (2 * MIB)

static uint64_t power_below(uint64_t value) {
    return UINT64_C(1) << (63 - __builtin_clzll(value | QUOIN_SLICE_ALIGNMENT));
}

uint64_t quoin_heap_room(const quoin_heap *heap) {
    uint64_t taken = heap->total.reserved_bytes + heap->claimed_bytes + heap->parked_bytes;
    return taken < heap->budget ? heap->budget - taken : 0;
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
    uint64_t rounded = quoin_align_up(size, QUOIN_MIN(power_below(size / 64), DRIVER_GRANULE));
    return rounded <= limit ? rounded : size;
}

/* A heap that is growing stays within an eighth of its peak demand, by giving back the pages that
 * its requests have outgrown. In a loop, those pages would be needed again, so the heap stops
 * giving them back once demand has stopped rising and a size misses twice, or many sizes miss. */
uint64_t quoin_heap_growth_limit(quoin_heap *heap, const quoin_heap_request *request,
                                 uint64_t page_bytes) {
    uint64_t demand = heap->total.live_bytes + heap->total.padding_bytes + request->size;
    if (demand > heap->peak_demand_bytes) {
        heap->peak_demand_bytes = demand;
        heap->miss_count = 0;
    }
    uint64_t limit = heap->peak_demand_bytes + heap->peak_demand_bytes / 8;
    if (heap->total.reserved_bytes + page_bytes <= QUOIN_MAX(limit, 4 * MIN_SHARED_PAGE))
        return UINT64_MAX;

    for (uint32_t i = 0; i < heap->miss_count; i++)
        if (heap->misses[i] == request->size)
            heap->miss_count = QUOIN_HEAP_MISSES;
    if (heap->miss_count == QUOIN_HEAP_MISSES)
        return UINT64_MAX;
    heap->misses[heap->miss_count++] = request->size;
    return limit > page_bytes ? limit - page_bytes : 0;
}
