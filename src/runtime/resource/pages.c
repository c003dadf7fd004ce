#include "runtime/resource/pages.h"

#include "base/alloc.h"
#include "runtime/core/trace.h"

static void unclaim(quoin_device *device, uint64_t size) {
    device->memory->heap.claimed_bytes -= size;
    pthread_cond_broadcast(&device->changed);
}

static void trace(quoin_device *device) {
    const quoin_heap_usage *total = &device->memory->heap.total;
    quoin_trace_memory(device, total->live_bytes, total->reserved_bytes);
}

static void give_back(quoin_device *device, quoin_page *memory) {
    quoin_device_unlock(device);
    device->ops->page_free(device->native, memory);
    quoin_free(memory);
    quoin_device_lock(device);
}

quoin_error *quoin_pages_add(quoin_device *device, quoin_heap_pool pool, uint64_t size, bool parked,
                             quoin_heap_page **page) {
    quoin_heap *heap = &device->memory->heap;
    quoin_page *memory = quoin_alloc_zeroed(1, sizeof *memory);
    if (!memory)
        return quoin_error_no_memory();
    uint64_t claim = parked ? 0 : size;
    heap->claimed_bytes += claim;
    quoin_device_unlock(device);
    quoin_error *error = device->ops->page_alloc(
        device->native, parked ? QUOIN_PAGE_HOST : QUOIN_PAGE_DEVICE, size, memory);
    quoin_device_lock(device);
    if (error) {
        quoin_free(memory);
    } else if (!(*page = quoin_heap_add_page(heap, pool, size, parked, memory))) {
        give_back(device, memory);
        error = quoin_error_no_memory();
    }
    unclaim(device, claim);
    trace(device);
    return error;
}

void quoin_pages_free(quoin_device *device, quoin_heap_page *page) {
    quoin_heap *heap = &device->memory->heap;
    quoin_page *memory = page->memory;
    uint64_t claim = page->parked ? 0 : page->size;
    quoin_heap_remove_page(heap, page);
    heap->claimed_bytes += claim;
    give_back(device, memory);
    unclaim(device, claim);
    trace(device);
}

void quoin_pages_free_unused(quoin_device *device, unsigned min_idle_ticks, uint64_t target_bytes) {
    const quoin_heap *heap = &device->memory->heap;
    quoin_heap_page *page = heap->pages;
    while (page && page->next)
        page = page->next;
    for (quoin_heap_page *newer; page; page = newer) {
        newer = page->previous;
        bool reusable = page->pool != QUOIN_HEAP_DEDICATED && !page->parked;
        bool wanted =
            page->idle_ticks >= min_idle_ticks && heap->total.reserved_bytes > target_bytes;
        if (quoin_heap_page_unused(page) && (wanted || !reusable))
            quoin_pages_free(device, page);
    }
}

bool quoin_uses_from_heap(quoin_uses *to, const quoin_heap_uses *from) {
    for (uint32_t i = 0; i < from->count; i++) {
        const quoin_heap_use *use = &from->items[i];
        quoin_uses one = {.count = 1, .few = {{use->timeline, use->serial, use->serial}}};
        if (!quoin_uses_inherit(to, &one))
            return false;
    }
    return true;
}

/* Without host memory to gather every use, less retires, and so less can be freed. */
void quoin_pages_retire(quoin_device *device, const quoin_heap_page *page, uint64_t deadline_ns) {
    quoin_memory *memory = device->memory;
    quoin_uses uses = {0};
    bool fits = true;
    for (quoin_slice *slice = memory->heap.oldest_retiring; slice && fits; slice = slice->newer)
        if (!page || slice->page == page)
            fits = quoin_uses_from_heap(&uses, &slice->uses);
    for (quoin_storage *storage = memory->lingering; storage && fits; storage = storage->next)
        if (!page || storage->slice->page == page)
            fits = quoin_uses_inherit(&uses, &storage->uses);
    quoin_uses_await(&uses, true, deadline_ns);
    quoin_uses_clear(&uses);
    quoin_heap_sweep(&memory->heap);
}
