#include "runtime/resource/memory.h"

#include "base/alloc.h"
#include "runtime/core/trace.h"
#include "runtime/resource/overhead.h"
#include "runtime/resource/pages.h"
#include "runtime/resource/relocate.h"
#include "runtime/sched/idle.h"

#define MILLISECOND_NS UINT64_C(1000000)
#define IDLE_TICK_NS (1000 * MILLISECOND_NS)
#define DEDICATED_TICK_NS (2 * MILLISECOND_NS)

/* A page goes back to the driver once this many ticks in a row have found it empty. */
enum { IDLE_TICKS = 3 };

/* quoin_memory_cleanup empties the pages of which more than this fraction is spare. */
static const double cleanup_waste = 1.0 / 32;

QUOIN_LOCKED static bool use_has_retired(const quoin_heap_use *use) {
    return quoin_point_has_retired((quoin_point){use->timeline, use->serial});
}

QUOIN_UNSHARED quoin_error *quoin_memory_open(quoin_device *device, bool budget_is_default) {
    quoin_memory *memory = quoin_alloc_zeroed(1, sizeof *memory);
    if (!memory)
        return quoin_error_no_memory();
    quoin_heap_init(&memory->heap, device->info.memory_budget, device->limits.max_page_bytes,
                    use_has_retired);
    memory->budget_can_rise = budget_is_default && device->ops->recommend;
    memory->timers = (quoin_memory_timers){QUOIN_NEVER, QUOIN_NEVER};
    device->memory = memory;
    return NULL;
}

QUOIN_UNSHARED void quoin_memory_close(quoin_device *device) {
    quoin_memory *memory = device->memory;
    if (!memory)
        return;
    QUOIN_ASSERT(!memory->storages.in_use && !memory->deferred);
    quoin_heap *heap = &memory->heap;
    while (heap->pages) {
        device->ops->page_free(device->native, heap->pages->memory);
        quoin_free(heap->pages->memory);
        quoin_heap_remove_page(heap, heap->pages);
    }
    quoin_heap_destroy(heap);
    for (quoin_storage *storage = memory->storages.spare, *next; storage; storage = next) {
        next = storage->next;
        quoin_free(storage);
    }
    quoin_free(memory);
}

/* ---- Slices ---- */

void quoin_memory_note_change(quoin_device *device) {
    const quoin_heap_usage *total = &device->memory->heap.total;
    device->memory->changes++;
    if (device->trace)
        quoin_trace_memory(device, total->live_bytes, total->reserved_bytes);
}

QUOIN_LOCKED static void release_slice(quoin_storage *storage, const quoin_heap_uses *uses) {
    quoin_device *device = storage->tracker.device;
    quoin_memory *memory = device->memory;
    const quoin_heap_page *page = storage->slice->page;
    quoin_heap_release(&memory->heap, storage->slice, uses);
    storage->slice = NULL;
    quoin_memory_note_change(device);
    if (!page->live_bytes)
        quoin_pages_note_empty(device, page);
}

void quoin_memory_release(quoin_storage *storage) {
    quoin_memory *memory = storage->tracker.device->memory;
    quoin_uses *pending = &storage->tracker.uses;
    quoin_heap_uses uses = {.count = quoin_uses_prune(pending) ? pending->count : 0};
    if (uses.count <= QUOIN_HEAP_MAX_USES) {
        const quoin_use *items = quoin_uses_items(pending);
        for (uint32_t i = 0; i < uses.count; i++)
            uses.items[i] = (quoin_heap_use){items[i].queue, items[i].touched};
        release_slice(storage, &uses);
        return;
    }
    quoin_heap_disown(&memory->heap, storage->slice);
    storage->previous = NULL;
    storage->next = memory->deferred;
    if (storage->next)
        storage->next->previous = storage;
    memory->deferred = storage;
    quoin_memory_note_change(storage->tracker.device);
}

/* The slice still records the uses that came with it, which may be pending. */
void quoin_memory_release_unused(quoin_storage *storage) {
    release_slice(storage, &storage->slice->uses);
}

void quoin_memory_release_deferred(quoin_storage *storage) {
    quoin_memory *memory = storage->tracker.device->memory;
    QUOIN_ASSERT(!storage->tracker.references &&
                 (storage->previous || storage == memory->deferred));
    *(storage->previous ? &storage->previous->next : &memory->deferred) = storage->next;
    if (storage->next)
        storage->next->previous = storage->previous;
    quoin_memory_release_unused(storage);
}

/* ---- Pages ---- */

/* False if the pages stay, since freeing needs an idle device and its work does not end soon. */
QUOIN_WAITS static bool free_expired_wait(quoin_device *device, uint64_t now_ns) {
    enum { SOON_NS = 60000000 };
    const quoin_heap_page *page = device->memory->heap.pages;
    while (page && !(quoin_heap_page_unused(page) &&
                     (page->idle_ticks >= IDLE_TICKS || !quoin_page_is_reusable(page))))
        page = page->next;
    if (!page)
        return true;
    if (!quoin_frees_begin_wait(device, now_ns + SOON_NS))
        return false;
    quoin_pages_free_unused_wait(device, IDLE_TICKS, 0);
    quoin_frees_end(device);
    return true;
}

QUOIN_WAITS static uint64_t trim_pages_wait(quoin_device *device, uint64_t now_ns) {
    quoin_memory *memory = device->memory;
    quoin_memory_timers *timers = &memory->timers;
    quoin_heap *heap = &memory->heap;
    uint64_t due_ns = QUOIN_MIN(timers->idle_ns, timers->dedicated_ns);
    if (now_ns < due_ns)
        return due_ns;
    if (memory->reclaimer.active)
        return now_ns + 10 * DEDICATED_TICK_NS;

    quoin_heap_sweep(heap);
    bool ticks = now_ns >= timers->idle_ns;
    for (quoin_heap_page *page = heap->pages; page && ticks; page = page->next)
        page->idle_ticks += quoin_heap_page_unused(page) && page->idle_ticks < IDLE_TICKS;
    memory->reclaimer.active = true;
    bool may_free = free_expired_wait(device, now_ns);
    memory->reclaimer.active = false;
    quoin_device_announce_change(device);
    if (ticks && heap->total.reserved_bytes < heap->peak_demand_bytes)
        quoin_heap_forget_demand(heap);

    bool idle = false, dedicated = false;
    for (const quoin_heap_page *page = heap->pages; page; page = page->next)
        if (!page->live_bytes)
            *(quoin_page_is_reusable(page) ? &idle : &dedicated) = true;
    if (ticks)
        timers->idle_ns = idle ? now_ns + IDLE_TICK_NS : QUOIN_NEVER;
    uint64_t pause_ns = may_free ? DEDICATED_TICK_NS : IDLE_TICK_NS;
    timers->dedicated_ns = dedicated ? now_ns + pause_ns : QUOIN_NEVER;
    return QUOIN_MIN(timers->idle_ns, timers->dedicated_ns);
}

uint64_t quoin_memory_trim_wait(quoin_device *device, uint64_t now_ns) {
    uint64_t overhead_ns = quoin_overhead_trim_wait(device, now_ns);
    uint64_t pages_ns = trim_pages_wait(device, now_ns);
    return QUOIN_MIN(overhead_ns, pages_ns);
}

quoin_error *quoin_memory_cleanup(quoin_device *device) {
    if (!device)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "the device is NULL");
    if (quoin_device_is_inherited(device))
        return quoin_inherited_error(device);
    quoin_reclaim_goal goal = {.min_waste = cleanup_waste, .deadline_ns = QUOIN_NEVER};
    quoin_device_lock(device);
    quoin_error *error = quoin_memory_reclaim_wait(device, &goal);
    quoin_heap_forget_demand(&device->memory->heap);
    quoin_overhead_cleanup_wait(device);
    quoin_device_unlock(device);
    return error;
}
