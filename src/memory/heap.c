/* heap.c: allocation, release and coalescing.
 *
 * Each page lists its slices by address. The spare slices of open pages are also in their pool's
 * bins, by size, and the retiring ones are in one more list, oldest first. Releasing a slice merges
 * it with its spare neighbours; the result has the union of their uses, and a busy range that
 * covers the bytes those uses may touch. Allocating splits a spare slice, and a part that lies
 * outside the busy range inherits no uses. Uses are dropped lazily: each allocation checks the
 * oldest retiring slices, and only one that is about to fail checks them all.
 */
#include "memory/heap.h"

#include "base/alloc.h"
#include "base/assert.h"

enum { NODES_PER_CHUNK = 128, SWEEPS_PER_TAKE = 2, IDLE_PROBES = 16 };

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
    QUOIN_ASSERT(!heap->pages);
    while (heap->chunks) {
        quoin_heap_chunk *chunk = heap->chunks;
        heap->chunks = chunk->next;
        quoin_free(chunk);
    }
}

/* ---- Nodes ---- */

static void node_recycle(quoin_heap *heap, quoin_slice *node) {
    node->next = heap->unused_nodes;
    heap->unused_nodes = node;
}

static quoin_slice *node_take(quoin_heap *heap) {
    quoin_slice *node = heap->unused_nodes;
    QUOIN_ASSERT(node); /* quoin_heap_prepare came first */
    heap->unused_nodes = node->next;
    return node;
}

bool quoin_heap_prepare(quoin_heap *heap) {
    if (heap->unused_nodes)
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
    return &heap->spare[slice->page->pool];
}

/* Sets the state from the uses, and puts the slice in its bin and, if retiring, in that list. */
static void spare_link(quoin_heap *heap, quoin_slice *slice) {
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

static void end_retiring(quoin_heap *heap, quoin_slice *slice) {
    QUOIN_ASSERT(slice->state == QUOIN_SLICE_RETIRING);
    *(slice->older ? &slice->older->newer : &heap->oldest_retiring) = slice->newer;
    *(slice->newer ? &slice->newer->older : &heap->newest_retiring) = slice->older;
    slice->state = QUOIN_SLICE_FREE;
}

static void spare_unlink(quoin_heap *heap, quoin_slice *slice) {
    if (!slice->page->closed)
        quoin_bins_remove(bins_of(heap, slice), slice);
    if (slice->state == QUOIN_SLICE_RETIRING)
        end_retiring(heap, slice);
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

static bool is_spare(const quoin_slice *slice) {
    return slice && slice->state != QUOIN_SLICE_LIVE;
}

/* Merges the neighbour into an unlinked slice, if it is spare and their uses can be merged. */
static bool merge_neighbour(quoin_heap *heap, quoin_slice *slice, quoin_slice *neighbour) {
    if (!is_spare(neighbour))
        return false;
    QUOIN_ASSERT(neighbour->offset + neighbour->size == slice->offset ||
                 slice->offset + slice->size == neighbour->offset);
    if (neighbour->uses.count) {
        bool was_busy = slice->uses.count;
        if (!uses_merge(&slice->uses, &neighbour->uses))
            return false;
        if (!was_busy || neighbour->busy_begin < slice->busy_begin)
            slice->busy_begin = neighbour->busy_begin;
        if (!was_busy || neighbour->busy_end > slice->busy_end)
            slice->busy_end = neighbour->busy_end;
    }
    spare_unlink(heap, neighbour);
    slice->offset = QUOIN_MIN(slice->offset, neighbour->offset);
    slice->size += neighbour->size;
    *(neighbour->previous ? &neighbour->previous->next : &slice->page->first) = neighbour->next;
    if (neighbour->next)
        neighbour->next->previous = neighbour->previous;
    node_recycle(heap, neighbour);
    return true;
}

static void coalesce_and_link(quoin_heap *heap, quoin_slice *slice) {
    while (merge_neighbour(heap, slice, slice->previous) ||
           merge_neighbour(heap, slice, slice->next)) {
    }
    spare_link(heap, slice);
}

/* Drops the uses that have retired. If none is left, frees the slice and returns true. A slice that
 * merges with no neighbour keeps its position in its bin. */
static bool try_retire(quoin_heap *heap, quoin_slice *slice) {
    quoin_heap_uses *uses = &slice->uses;
    for (uint32_t i = uses->count; i-- > 0;)
        if (heap->retired(&uses->items[i]))
            uses->items[i] = uses->items[--uses->count];
    if (uses->count)
        return false;
    end_retiring(heap, slice);
    if (is_spare(slice->previous) || is_spare(slice->next)) {
        spare_unlink(heap, slice);
        coalesce_and_link(heap, slice);
    }
    return true;
}

void quoin_heap_sweep(quoin_heap *heap) {
    for (quoin_slice *slice = heap->oldest_retiring; slice;) {
        /* Merging changes the list, so the walk then starts again. */
        bool merges = is_spare(slice->previous) || is_spare(slice->next);
        quoin_slice *newer = slice->newer;
        slice = try_retire(heap, slice) && merges ? heap->oldest_retiring : newer;
    }
}

/* ---- Live slices ---- */

static void count_live(quoin_heap *heap, const quoin_slice *slice, int64_t sign) {
    QUOIN_ASSERT(slice->state == QUOIN_SLICE_LIVE);
    slice->page->live_bytes += (uint64_t)sign * slice->size;
    QUOIN_ASSERT(slice->page->live_bytes <= slice->page->size);
    if (!slice->owner)
        return;
    quoin_heap_usage *usages[] = {&heap->total, &heap->pools[slice->page->pool]};
    for (size_t i = 0; i < QUOIN_COUNT(usages); i++) {
        usages[i]->live_count += (uint64_t)sign;
        usages[i]->live_bytes += (uint64_t)sign * slice->requested_bytes;
        usages[i]->padding_bytes += (uint64_t)sign * (slice->size - slice->requested_bytes);
    }
}

static void clip_busy(quoin_slice *slice) {
    if (!slice->uses.count)
        return;
    slice->busy_begin = QUOIN_MAX(slice->busy_begin, slice->offset);
    slice->busy_end = QUOIN_MIN(slice->busy_end, slice->offset + slice->size);
    if (slice->busy_begin >= slice->busy_end)
        slice->uses.count = 0;
}

static quoin_slice *carve(quoin_heap *heap, quoin_slice *spare, bool at_end, uint64_t size,
                          void *owner) {
    uint64_t padded = quoin_align_up(size, QUOIN_SLICE_ALIGNMENT);
    QUOIN_ASSERT(is_spare(spare) && size > 0 && padded <= spare->size);
    quoin_slice *taken = spare, *rest = NULL;
    spare_unlink(heap, spare);
    if (spare->size > padded) {
        quoin_slice *second = node_take(heap);
        *second = *spare;
        spare->size = at_end ? spare->size - padded : padded;
        second->offset += spare->size;
        second->size -= spare->size;
        second->previous = spare;
        if (second->next)
            second->next->previous = second;
        spare->next = second;
        clip_busy(spare);
        clip_busy(second);
        taken = at_end ? second : spare;
        rest = at_end ? spare : second;
    }
    taken->state = QUOIN_SLICE_LIVE;
    taken->owner = owner;
    taken->requested_bytes = size;
    taken->page->idle_ticks = 0;
    count_live(heap, taken, 1);
    if (rest)
        coalesce_and_link(heap, rest);
    return taken;
}

quoin_slice *quoin_heap_carve(quoin_heap *heap, quoin_slice *spare, uint64_t size, void *owner) {
    return carve(heap, spare, false, size, owner);
}

quoin_slice *quoin_heap_alloc_idle(quoin_heap *heap, quoin_heap_pool pool, uint64_t size,
                                   void *owner) {
    uint64_t padded = quoin_align_up(size, QUOIN_SLICE_ALIGNMENT);
    quoin_slice *spare = quoin_bins_find(&heap->spare[pool], padded, false);
    for (int i = 0; spare && i < IDLE_PROBES; i++) {
        bool is_free = spare->state == QUOIN_SLICE_FREE;
        if ((is_free ? spare->size : spare->busy_begin - spare->offset) >= padded)
            return carve(heap, spare, false, size, owner);
        if (!is_free && spare->offset + spare->size - spare->busy_end >= padded)
            return carve(heap, spare, true, size, owner);
        spare = quoin_bins_next(&heap->spare[pool], spare);
    }
    return NULL;
}

static quoin_slice *find(quoin_heap *heap, const quoin_heap_request *request, bool thorough) {
    uint64_t padded = quoin_align_up(request->size, QUOIN_SLICE_ALIGNMENT);
    return quoin_bins_find(&heap->spare[request->pool], padded, thorough);
}

static bool needs_no_wait(const quoin_heap *heap, const quoin_slice *spare, const void *timeline) {
    for (uint32_t i = 0; i < spare->uses.count; i++)
        if (spare->uses.items[i].timeline != timeline && !heap->retired(&spare->uses.items[i]))
            return false;
    return true;
}

quoin_slice *quoin_heap_alloc(quoin_heap *heap, const quoin_heap_request *request) {
    QUOIN_ASSERT(request->size > 0 && request->size <= heap->max_page_bytes);
    if (request->pool == QUOIN_HEAP_DEDICATED)
        return NULL;
    for (int i = 0; i < SWEEPS_PER_TAKE && heap->oldest_retiring; i++)
        if (!try_retire(heap, heap->oldest_retiring))
            break;
    quoin_slice *spare = find(heap, request, false);
    if (!spare) {
        quoin_heap_sweep(heap);
        if (!(spare = find(heap, request, true)))
            return NULL;
    }
    quoin_slice *idle =
        needs_no_wait(heap, spare, request->timeline)
            ? NULL
            : quoin_heap_alloc_idle(heap, request->pool, request->size, request->owner);
    return idle ? idle : carve(heap, spare, false, request->size, request->owner);
}

void quoin_heap_release(quoin_heap *heap, quoin_slice *slice, const quoin_heap_uses *uses) {
    QUOIN_ASSERT(!uses || uses->count <= QUOIN_HEAP_MAX_USES);
    count_live(heap, slice, -1);
    if (uses && uses->count)
        slice->uses = *uses;
    else
        slice->uses.count = 0;
    slice->busy_begin = slice->offset;
    slice->busy_end = slice->offset + slice->size;
    coalesce_and_link(heap, slice);
}

void quoin_heap_disown(quoin_heap *heap, quoin_slice *slice) {
    count_live(heap, slice, -1);
    slice->owner = NULL;
    count_live(heap, slice, 1);
}

void quoin_heap_move(quoin_heap *heap, quoin_slice *from, quoin_slice *to) {
    QUOIN_ASSERT(!to->owner && to->uses.count == 0);
    QUOIN_ASSERT(to->page != from->page && to->requested_bytes == from->requested_bytes);
    count_live(heap, to, -1);
    to->owner = from->owner;
    count_live(heap, to, 1);
    heap->total.moved_bytes += from->requested_bytes;
    heap->pools[from->page->pool].moved_bytes += from->requested_bytes;
    quoin_heap_release(heap, from, NULL);
}

/* ---- Pages ---- */

static void count_page(quoin_heap *heap, const quoin_heap_page *page, int64_t sign) {
    if (page->swapped) {
        heap->swapped_bytes += (uint64_t)sign * page->size;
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
    return page->swapped || page->pool == QUOIN_HEAP_DEDICATED;
}

quoin_heap_page *quoin_heap_add_page(quoin_heap *heap, quoin_heap_pool pool, uint64_t size,
                                     bool swapped, void *memory) {
    QUOIN_ASSERT(size > 0 && size % QUOIN_SLICE_ALIGNMENT == 0);
    QUOIN_ASSERT(swapped || size <= heap->budget - heap->total.reserved_bytes);
    quoin_heap_page *page = quoin_heap_prepare(heap) ? quoin_alloc(sizeof *page) : NULL;
    if (!page)
        return NULL;
    *page = (quoin_heap_page){.next = heap->pages,
                              .memory = memory,
                              .first = node_take(heap),
                              .size = size,
                              .round = heap->round,
                              .pool = pool,
                              .swapped = swapped};
    page->closed = always_closed(page);
    if (page->next)
        page->next->previous = page;
    heap->pages = page;
    *page->first = (quoin_slice){.page = page, .size = size};
    spare_link(heap, page->first);
    count_page(heap, page, 1);
    return page;
}

void quoin_heap_remove_page(quoin_heap *heap, quoin_heap_page *page) {
    QUOIN_ASSERT(page->live_bytes == 0);
    for (quoin_slice *slice = page->first, *next; slice; slice = next) {
        next = slice->next;
        spare_unlink(heap, slice);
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
