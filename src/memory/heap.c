#include "memory/heap.h"

#include "base/alloc.h"

enum { NODES_PER_CHUNK = 128, SWEEPS_PER_TAKE = 2 };

typedef struct quoin_heap_chunk {
    struct quoin_heap_chunk *next;
    quoin_slice nodes[NODES_PER_CHUNK];
} quoin_heap_chunk;

void quoin_heap_init(quoin_heap *heap, uint64_t budget, uint64_t max_page_bytes,
                     bool (*retired)(const quoin_heap_use *use)) {
    heap->budget = budget;
    heap->max_page_bytes = max_page_bytes & ~(uint64_t)(QUOIN_SLICE_ALIGNMENT - 1);
    heap->retired = retired;
}

void quoin_heap_destroy(quoin_heap *heap) {
    while (heap->chunks) {
        quoin_heap_chunk *chunk = heap->chunks;
        heap->chunks = chunk->next;
        quoin_free(chunk);
    }
}

/* ---- Nodes ---- */

static void node_recycle(quoin_heap *heap, quoin_slice *node) {
    node->next = heap->spare_nodes;
    heap->spare_nodes = node;
}

static quoin_slice *node_take(quoin_heap *heap) {
    quoin_slice *node = heap->spare_nodes;
    heap->spare_nodes = node->next;
    return node;
}

bool quoin_heap_prepare(quoin_heap *heap) {
    if (heap->spare_nodes)
        return true;
    quoin_heap_chunk *chunk = quoin_alloc(sizeof *chunk);
    if (!chunk)
        return false;
    chunk->next = heap->chunks;
    heap->chunks = chunk;
    for (size_t i = NODES_PER_CHUNK; i-- > 0;)
        node_recycle(heap, &chunk->nodes[i]);
    return true;
}

/* ---- Spare slices: the free and the retiring ---- */

static quoin_bins *bins_of(quoin_heap *heap, const quoin_slice *slice) {
    return &(slice->state == QUOIN_SLICE_FREE ? heap->free : heap->retiring)[slice->page->pool];
}

/* Its uses decide the slice's state. */
static void spare_list(quoin_heap *heap, quoin_slice *slice) {
    slice->state = slice->uses.count ? QUOIN_SLICE_RETIRING : QUOIN_SLICE_FREE;
    if (!slice->page->closed)
        quoin_bins_insert(bins_of(heap, slice), slice);
    if (slice->state == QUOIN_SLICE_FREE)
        return;
    slice->older = heap->newest_retiring;
    slice->newer = NULL;
    *(slice->older ? &slice->older->newer : &heap->oldest_retiring) = slice;
    heap->newest_retiring = slice;
}

static void spare_unlist(quoin_heap *heap, quoin_slice *slice) {
    if (!slice->page->closed)
        quoin_bins_remove(bins_of(heap, slice), slice);
    if (slice->state == QUOIN_SLICE_FREE)
        return;
    *(slice->older ? &slice->older->newer : &heap->oldest_retiring) = slice->newer;
    *(slice->newer ? &slice->newer->older : &heap->newest_retiring) = slice->older;
}

/* The slice is unlisted, and its neighbour is spare and listed. */
static void absorb(quoin_heap *heap, quoin_slice *slice, quoin_slice *neighbour) {
    spare_unlist(heap, neighbour);
    slice->offset = QUOIN_MIN(slice->offset, neighbour->offset);
    slice->size += neighbour->size;
    *(neighbour->previous ? &neighbour->previous->next : &slice->page->first) = neighbour->next;
    if (neighbour->next)
        neighbour->next->previous = neighbour->previous;
    node_recycle(heap, neighbour);
}

static void make_free(quoin_heap *heap, quoin_slice *slice) {
    slice->uses.count = 0;
    if (slice->previous && slice->previous->state == QUOIN_SLICE_FREE)
        absorb(heap, slice, slice->previous);
    if (slice->next && slice->next->state == QUOIN_SLICE_FREE)
        absorb(heap, slice, slice->next);
    spare_list(heap, slice);
}

static bool try_retire(quoin_heap *heap, quoin_slice *slice) {
    quoin_heap_uses *uses = &slice->uses;
    for (uint32_t i = uses->count; i-- > 0;)
        if (heap->retired(&uses->items[i]))
            uses->items[i] = uses->items[--uses->count];
    if (uses->count)
        return false;
    spare_unlist(heap, slice);
    make_free(heap, slice);
    return true;
}

void quoin_heap_sweep(quoin_heap *heap) {
    for (quoin_slice *slice = heap->oldest_retiring, *newer; slice; slice = newer) {
        newer = slice->newer;
        try_retire(heap, slice);
    }
}

/* False, with nothing changed, if the result would name too many timelines. */
static bool uses_merge(quoin_heap_uses *into, const quoin_heap_uses *from) {
    quoin_heap_uses merged = *into;
    for (uint32_t i = 0; i < from->count; i++) {
        const quoin_heap_use *use = &from->items[i];
        uint32_t at = 0;
        while (at < merged.count && merged.items[at].timeline != use->timeline)
            at++;
        if (at == QUOIN_HEAP_MAX_USES)
            return false;
        if (at == merged.count)
            merged.items[merged.count++] = *use;
        merged.items[at].serial = QUOIN_MAX(merged.items[at].serial, use->serial);
    }
    *into = merged;
    return true;
}

static bool can_join(quoin_slice *slice, const quoin_slice *neighbour) {
    return neighbour && neighbour->state != QUOIN_SLICE_LIVE &&
           uses_merge(&slice->uses, &neighbour->uses);
}

/* Joining spreads a slice's pending uses over its neighbours, so it waits until a request finds
 * nothing else. A joined slice goes to the end of the list, and has nothing more to join there. */
static void join_retiring(quoin_heap *heap) {
    size_t count = 0;
    for (const quoin_slice *slice = heap->oldest_retiring; slice; slice = slice->newer)
        count++;
    while (count--) {
        quoin_slice *slice = heap->oldest_retiring;
        spare_unlist(heap, slice);
        while (can_join(slice, slice->previous))
            absorb(heap, slice, slice->previous);
        while (can_join(slice, slice->next))
            absorb(heap, slice, slice->next);
        spare_list(heap, slice);
    }
}

/* ---- Live slices ---- */

static void count_live(quoin_heap *heap, const quoin_slice *slice, int64_t sign) {
    slice->page->live_bytes += (uint64_t)sign * slice->size;
    if (!slice->owner)
        return;
    quoin_heap_usage *usages[] = {&heap->total, &heap->pools[slice->page->pool]};
    for (size_t i = 0; i < QUOIN_COUNT(usages); i++) {
        usages[i]->live_count += (uint64_t)sign;
        usages[i]->live_bytes += (uint64_t)sign * slice->requested_bytes;
        usages[i]->padding_bytes += (uint64_t)sign * (slice->size - slice->requested_bytes);
    }
}

quoin_slice *quoin_heap_carve(quoin_heap *heap, quoin_slice *spare, uint64_t size, void *owner) {
    uint64_t padded = quoin_align_up(size, QUOIN_SLICE_ALIGNMENT);
    spare_unlist(heap, spare);
    if (spare->size > padded) {
        quoin_slice *rest = node_take(heap);
        *rest = *spare;
        rest->offset += padded;
        rest->size -= padded;
        rest->previous = spare;
        if (rest->next)
            rest->next->previous = rest;
        spare->next = rest;
        spare->size = padded;
        spare_list(heap, rest);
    }
    spare->state = QUOIN_SLICE_LIVE;
    spare->owner = owner;
    spare->requested_bytes = size;
    spare->page->idle_ticks = 0;
    count_live(heap, spare, 1);
    return spare;
}

static quoin_slice *find(quoin_heap *heap, const quoin_heap_request *request, bool thorough) {
    uint64_t padded = quoin_align_up(request->size, QUOIN_SLICE_ALIGNMENT);
    quoin_slice *idle = quoin_bins_find(&heap->free[request->pool], padded, thorough);
    quoin_slice *busy = quoin_bins_find(&heap->retiring[request->pool], padded, thorough);
    if (!idle || !busy)
        return idle ? idle : busy;
    bool costs_nothing = busy->uses.count == 1 && busy->uses.items[0].timeline == request->timeline;
    return costs_nothing && busy->size < idle->size ? busy : idle;
}

quoin_slice *quoin_heap_take(quoin_heap *heap, const quoin_heap_request *request) {
    if (request->pool == QUOIN_HEAP_DEDICATED)
        return NULL;
    for (int i = 0; i < SWEEPS_PER_TAKE && heap->oldest_retiring; i++)
        if (!try_retire(heap, heap->oldest_retiring))
            break;
    quoin_slice *spare = find(heap, request, false);
    if (!spare) {
        quoin_heap_sweep(heap);
        spare = find(heap, request, true);
    }
    if (!spare && heap->oldest_retiring) {
        join_retiring(heap);
        spare = find(heap, request, true);
    }
    return spare ? quoin_heap_carve(heap, spare, request->size, request->owner) : NULL;
}

void quoin_heap_give(quoin_heap *heap, quoin_slice *slice, const quoin_heap_uses *uses) {
    count_live(heap, slice, -1);
    if (uses && uses->count) {
        slice->uses = *uses;
        spare_list(heap, slice);
    } else {
        make_free(heap, slice);
    }
}

void quoin_heap_disown(quoin_heap *heap, quoin_slice *slice) {
    count_live(heap, slice, -1);
    slice->owner = NULL;
    count_live(heap, slice, 1);
}

void quoin_heap_move(quoin_heap *heap, quoin_slice *from, quoin_slice *to) {
    count_live(heap, to, -1);
    to->owner = from->owner;
    count_live(heap, to, 1);
    heap->total.moved_bytes += from->requested_bytes;
    heap->pools[from->page->pool].moved_bytes += from->requested_bytes;
    quoin_heap_give(heap, from, NULL);
}

/* ---- Pages ---- */

static void count_page(quoin_heap *heap, const quoin_heap_page *page, int64_t sign) {
    if (page->parked) {
        heap->parked_bytes += (uint64_t)sign * page->size;
        return;
    }
    quoin_heap_usage *usages[] = {&heap->total, &heap->pools[page->pool]};
    for (size_t i = 0; i < QUOIN_COUNT(usages); i++) {
        quoin_heap_usage *usage = usages[i];
        usage->page_count += (uint64_t)sign;
        usage->reserved_bytes += (uint64_t)sign * page->size;
        usage->peak_reserved_bytes = QUOIN_MAX(usage->peak_reserved_bytes, usage->reserved_bytes);
    }
}

static bool always_closed(const quoin_heap_page *page) {
    return page->parked || page->pool == QUOIN_HEAP_DEDICATED;
}

quoin_heap_page *quoin_heap_add_page(quoin_heap *heap, quoin_heap_pool pool, uint64_t size,
                                     bool parked, void *memory) {
    quoin_heap_page *page = quoin_heap_prepare(heap) ? quoin_alloc(sizeof *page) : NULL;
    if (!page)
        return NULL;
    *page = (quoin_heap_page){.next = heap->pages,
                              .memory = memory,
                              .first = node_take(heap),
                              .size = size,
                              .round = heap->round,
                              .pool = pool,
                              .parked = parked};
    page->closed = always_closed(page);
    if (page->next)
        page->next->previous = page;
    heap->pages = page;
    *page->first = (quoin_slice){.page = page, .size = size};
    spare_list(heap, page->first);
    count_page(heap, page, 1);
    return page;
}

void quoin_heap_remove_page(quoin_heap *heap, quoin_heap_page *page) {
    for (quoin_slice *slice = page->first, *next; slice; slice = next) {
        next = slice->next;
        spare_unlist(heap, slice);
        node_recycle(heap, slice);
    }
    *(page->previous ? &page->previous->next : &heap->pages) = page->next;
    if (page->next)
        page->next->previous = page->previous;
    count_page(heap, page, -1);
    quoin_free(page);
}

void quoin_heap_close_page(quoin_heap *heap, quoin_heap_page *page) {
    if (page->closed)
        return;
    page->closed = true;
    for (quoin_slice *slice = page->first; slice; slice = slice->next)
        if (slice->state != QUOIN_SLICE_LIVE)
            quoin_bins_remove(bins_of(heap, slice), slice);
}

void quoin_heap_open_page(quoin_heap *heap, quoin_heap_page *page) {
    if (!page->closed || always_closed(page))
        return;
    page->closed = false;
    for (quoin_slice *slice = page->first; slice; slice = slice->next)
        if (slice->state != QUOIN_SLICE_LIVE)
            quoin_bins_insert(bins_of(heap, slice), slice);
}
