/* verify.c: recounts a heap from its pages, and compares the result with its lists and totals. */
#include "memory/heap.h"

typedef struct recount {
    quoin_heap_usage pools[QUOIN_HEAP_POOL_COUNT];
    uint64_t swapped_bytes, binned_count, retiring_count;
} recount;

static const char *verify_page(const quoin_heap_page *page, recount *count) {
    quoin_heap_usage *usage = &count->pools[page->pool];
    uint64_t end = 0, live_bytes = 0;
    const quoin_slice *previous = NULL;
    for (const quoin_slice *slice = page->first; slice; previous = slice, slice = slice->next) {
        if (slice->page != page || slice->previous != previous)
            return "a slice is linked wrongly";
        if (slice->offset != end || !slice->size || slice->size % QUOIN_SLICE_ALIGNMENT)
            return "slices do not tile their page";
        end += slice->size;
        if (slice->state != QUOIN_SLICE_LIVE) {
            if ((slice->state == QUOIN_SLICE_RETIRING) != (slice->uses.count > 0))
                return "a spare slice's state disagrees with its uses";
            if (previous && previous->state != QUOIN_SLICE_LIVE &&
                (previous->state == QUOIN_SLICE_FREE || slice->state == QUOIN_SLICE_FREE))
                return "a free slice touches a spare one";
            if (slice->uses.count &&
                (slice->busy_begin < slice->offset || slice->busy_begin >= slice->busy_end ||
                 slice->busy_end > end))
                return "a slice's busy part is not within it";
            count->binned_count += !page->closed;
            count->retiring_count += slice->state == QUOIN_SLICE_RETIRING;
            continue;
        }
        if (slice->size != quoin_align_up(slice->requested_bytes, QUOIN_SLICE_ALIGNMENT))
            return "a live slice has the wrong size";
        live_bytes += slice->size;
        if (slice->owner) {
            usage->live_count++;
            usage->live_bytes += slice->requested_bytes;
            usage->padding_bytes += slice->size - slice->requested_bytes;
        }
    }
    if (end != page->size)
        return "slices do not tile their page";
    *(page->swapped ? &count->swapped_bytes : &usage->reserved_bytes) += page->size;
    usage->page_count += !page->swapped;
    return live_bytes == page->live_bytes ? NULL : "a page miscounts its live bytes";
}

static const char *verify_bins(const quoin_bins *bins, size_t pool, recount *count) {
    for (unsigned bin = 0; bin < QUOIN_COUNT(bins->heads); bin++) {
        unsigned level = bin / QUOIN_BINS_PER_LEVEL;
        if (!bins->heads[bin] != !(bins->occupied[level] >> bin % QUOIN_BINS_PER_LEVEL & 1) ||
            !bins->occupied[level] != !(bins->levels >> level & 1))
            return "a bin's bit is wrong";
        const quoin_slice *previous = NULL;
        for (const quoin_slice *slice = bins->heads[bin]; slice; slice = slice->bin_next) {
            if (slice->state == QUOIN_SLICE_LIVE || slice->page->pool != pool ||
                slice->page->closed || quoin_bin_of(slice->size) != bin ||
                slice->bin_previous != previous)
                return "a slice is in the wrong bin";
            previous = slice;
            count->binned_count--;
        }
    }
    return NULL;
}

static bool usage_equal(const quoin_heap_usage *a, const quoin_heap_usage *b) {
    return a->live_count == b->live_count && a->live_bytes == b->live_bytes &&
           a->padding_bytes == b->padding_bytes && a->reserved_bytes == b->reserved_bytes &&
           a->page_count == b->page_count;
}

static const char *verify_totals(const quoin_heap *heap, const recount *count) {
    quoin_heap_usage total = {0};
    for (size_t pool = 0; pool < QUOIN_HEAP_POOL_COUNT; pool++) {
        const quoin_heap_usage *usage = &count->pools[pool];
        if (!usage_equal(usage, &heap->pools[pool]))
            return "a pool's figures are wrong";
        total.live_count += usage->live_count;
        total.live_bytes += usage->live_bytes;
        total.padding_bytes += usage->padding_bytes;
        total.reserved_bytes += usage->reserved_bytes;
        total.page_count += usage->page_count;
    }
    if (!usage_equal(&total, &heap->total) || count->swapped_bytes != heap->swapped_bytes)
        return "the heap's figures are wrong";
    if (total.reserved_bytes + heap->claimed_bytes > heap->budget ||
        heap->total.peak_reserved_bytes > heap->budget)
        return "the budget is passed";
    return NULL;
}

const char *quoin_heap_verify(const quoin_heap *heap) {
    recount count = {0};
    const char *problem = NULL;
    for (const quoin_heap_page *page = heap->pages; page && !problem; page = page->next)
        problem = verify_page(page, &count);
    for (size_t pool = 0; pool < QUOIN_COUNT(heap->spare) && !problem; pool++)
        problem = verify_bins(&heap->spare[pool], pool, &count);
    if (problem)
        return problem;

    const quoin_slice *older = NULL;
    for (const quoin_slice *slice = heap->oldest_retiring; slice; slice = slice->newer) {
        if (slice->state != QUOIN_SLICE_RETIRING || slice->older != older)
            return "the retiring slices are linked wrongly";
        older = slice;
        count.retiring_count--;
    }
    if (count.binned_count || count.retiring_count || older != heap->newest_retiring)
        return "a spare slice is not listed";
    return verify_totals(heap, &count);
}
