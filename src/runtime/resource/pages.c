#include "runtime/resource/pages.h"

#include "base/alloc.h"
#include "runtime/core/trace.h"

QUOIN_LOCKED static void unclaim(quoin_device *device, uint64_t size) {
    device->memory->heap.claimed_bytes -= size;
    quoin_device_announce_change(device);
}

QUOIN_LOCKED static void trace(quoin_device *device) {
    const quoin_heap_usage *total = &device->memory->heap.total;
    quoin_trace_memory(device, total->live_bytes, total->reserved_bytes);
}

QUOIN_WAITS static void give_back_wait(quoin_device *device, quoin_page *memory) {
    quoin_device_unlock(device);
    device->ops->page_free(device->native, memory);
    quoin_free(memory);
    quoin_device_lock(device);
}

quoin_error *quoin_pages_add_wait(quoin_device *device, quoin_heap_pool pool, uint64_t size,
                                  bool swapped, quoin_heap_page **page) {
    quoin_heap *heap = &device->memory->heap;
    quoin_page *memory = quoin_alloc_zeroed(1, sizeof *memory);
    if (!memory)
        return quoin_error_no_memory();
    uint64_t claim = swapped ? 0 : size;
    QUOIN_ASSERT(claim <= heap->budget - heap->total.reserved_bytes - heap->claimed_bytes);
    heap->claimed_bytes += claim;
    quoin_device_unlock(device);
    quoin_error *error = device->ops->page_alloc(
        device->native, swapped ? QUOIN_PAGE_HOST : QUOIN_PAGE_DEVICE, size, memory);
    quoin_device_lock(device);
    if (error) {
        quoin_free(memory);
    } else if (!(*page = quoin_heap_add_page(heap, pool, size, swapped, memory))) {
        give_back_wait(device, memory);
        error = quoin_error_no_memory();
    }
    unclaim(device, claim);
    trace(device);
    return error;
}

void quoin_pages_note_empty(quoin_device *device, const quoin_heap_page *page) {
    quoin_memory_timers *timers = &device->memory->timers;
    uint64_t *timer_ns = quoin_page_is_reusable(page) ? &timers->idle_ns : &timers->dedicated_ns;
    if (*timer_ns == QUOIN_NEVER) {
        *timer_ns = 0;
        quoin_task_notify_service(device);
    }
}

void quoin_pages_free_wait(quoin_device *device, quoin_heap_page *page) {
    quoin_heap *heap = &device->memory->heap;
    QUOIN_ASSERT(device->memory->reclaimer.active && quoin_heap_page_unused(page));
    quoin_page *memory = page->memory;
    uint64_t claim = page->swapped ? 0 : page->size;
    quoin_heap_remove_page(heap, page);
    heap->claimed_bytes += claim;
    give_back_wait(device, memory);
    unclaim(device, claim);
    trace(device);
}

void quoin_pages_free_unused_wait(quoin_device *device, unsigned min_idle_ticks,
                                  uint64_t target_bytes) {
    const quoin_heap *heap = &device->memory->heap;
    quoin_heap_page *page = heap->pages;
    while (page && page->next)
        page = page->next;
    for (quoin_heap_page *newer; page; page = newer) {
        newer = page->previous;
        bool expired =
            page->idle_ticks >= min_idle_ticks && heap->total.reserved_bytes > target_bytes;
        if (quoin_heap_page_unused(page) && (expired || !quoin_page_is_reusable(page)))
            quoin_pages_free_wait(device, page);
    }
}

/* If the host has no memory to list every use, fewer retire, and fewer pages can be freed. */
bool quoin_pages_retire_wait(quoin_device *device, const quoin_heap_page *page,
                             uint64_t deadline_ns) {
    quoin_memory *memory = device->memory;
    quoin_uses uses = {0};
    bool fits = true;
    for (quoin_slice *slice = memory->heap.oldest_retiring; slice && fits; slice = slice->newer)
        if (!page || slice->page == page)
            fits = quoin_uses_add_slice(&uses, slice);
    for (quoin_storage *storage = memory->deferred; storage && fits; storage = storage->next)
        if (!page || storage->slice->page == page)
            fits = quoin_uses_merge(&uses, &storage->tracker.uses);
    bool in_time = quoin_uses_wait(&uses, QUOIN_USES_ALL, deadline_ns);
    quoin_uses_clear(&uses);
    quoin_heap_sweep(&memory->heap);
    return in_time;
}
