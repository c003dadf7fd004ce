/* Pages are emptied one at a time: plan the moves, copy on the device, commit.
 *
 * What does not fit the holes of other pages goes to a new page of exactly its size. If the budget
 * has no room even for that, it is swapped to host memory, which the device can also reach, while
 * its page is exchanged for a smaller one. Every step is a complete move, so a failure between any
 * two leaves each buffer with its bytes.
 */
#include "runtime/resource/relocate.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/machine.h"
#include "memory/relocation.h"
#include "runtime/core/trace.h"
#include "runtime/resource/pages.h"
#include "runtime/sched/enqueue.h"
#include "runtime/sched/retire.h"

/* The most that is swapped to the host when no request depends on it. */
#define MAX_OPTIONAL_SWAP_BYTES (UINT64_C(256) << 20)

static quoin_slice *live_from(quoin_slice *slice) {
    while (slice && slice->state != QUOIN_SLICE_LIVE)
        slice = slice->next;
    return slice;
}

/* ---- Locking a page's storage ---- */

/* A list of its own, since storage that has moved cannot be found through its old page. */
typedef struct locked_storage {
    quoin_storage **items;
    size_t count;
} locked_storage;

QUOIN_LOCKED static void unlock_all(locked_storage *held) {
    for (size_t i = 0; i < held->count; i++)
        quoin_host_unlock(&held->items[i]->tracker, QUOIN_HOST_WRITE);
    held->count = 0;
}

/* The number of live slices; 0 if any of them cannot move. */
QUOIN_LOCKED static size_t count_movable(const quoin_heap_page *page) {
    size_t count = 0;
    for (quoin_slice *slice = live_from(page->first); slice; slice = live_from(slice->next)) {
        const quoin_storage *storage = slice->owner;
        if (!storage || storage->pins)
            return 0;
        count++;
    }
    return count;
}

/* Takes the host locks of a closed page's storage, all or none: waiting with some could deadlock.
 */
QUOIN_WAITS static bool lock_all_wait(quoin_device *device, const quoin_heap_page *page,
                                      uint64_t deadline_ns, locked_storage *held) {
    while (count_movable(page)) {
        quoin_slice *slice = live_from(page->first);
        for (; slice; slice = live_from(slice->next)) {
            quoin_storage *storage = slice->owner;
            if (!quoin_host_trylock(&storage->tracker, QUOIN_HOST_WRITE))
                break;
            held->items[held->count++] = storage;
        }
        if (!slice)
            return true;
        unlock_all(held);
        if (!quoin_device_change_wait(device, deadline_ns))
            break;
    }
    return false;
}

/* ---- Copying ---- */

static quoin_region region_of(const quoin_slice *slice) {
    return (quoin_region){slice->page->memory, slice->offset, slice->size};
}

static bool continues(const quoin_region *region, const quoin_region *next) {
    return region->page == next->page && region->offset + region->size == next->offset;
}

/* The copies name no accesses: the host locks keep all other work away from their bytes. */
QUOIN_WAITS static quoin_error *run_copies_wait(quoin_device *device,
                                                const quoin_copy_regions *copies, size_t count) {
    quoin_queue *queue = quoin_queue_acquire(device, "relocation");
    if (!queue)
        return quoin_error_no_memory();
    quoin_failure *failure = NULL;
    quoin_error *error = NULL;
    for (size_t i = 0; !error && i < count; i++) {
        quoin_work work = {.name = "move",
                           .host_locked = true,
                           .report = &failure,
                           .encode = quoin_encode_copy,
                           .context = &copies[i]};
        error = quoin_enqueue_wait(queue, &work).error;
    }
    quoin_queue_wait(queue, QUOIN_NEVER);
    quoin_queue_release(queue);
    if (!error)
        error = quoin_failure_to_error(failure);
    quoin_failure_release(failure);
    return error;
}

/* Moves that are neighbours at both ends share one command. */
QUOIN_WAITS static quoin_error *copy_wait(quoin_device *device, const quoin_relocation *plan) {
    quoin_copy_regions *copies = quoin_alloc_zeroed(plan->count, sizeof *copies);
    if (!copies)
        return quoin_error_no_memory();
    size_t count = 0;
    for (size_t i = 0; i < plan->count; i++) {
        quoin_region to = region_of(plan->moves[i].to), from = region_of(plan->moves[i].from);
        quoin_copy_regions *last = count ? &copies[count - 1] : NULL;
        if (last && continues(&last->to, &to) && continues(&last->from, &from))
            last->from.size = last->to.size += to.size;
        else
            copies[count++] = (quoin_copy_regions){to, from};
    }
    quoin_error *error = run_copies_wait(device, copies, count);
    quoin_free(copies);
    return error;
}

/* ---- Emptying a page ---- */

/* Swapped bytes are outside the budget. So a large swap is allowed only to save a request from
 * refusal, and never one that would leave the host itself short of memory. */
QUOIN_LOCKED static uint64_t swap_limit(const quoin_device *device,
                                        const quoin_reclaim_goal *goal) {
    const quoin_heap *heap = &device->memory->heap;
    if (goal->deadline_ns != QUOIN_NEVER)
        return 0;
    uint64_t host_bytes = quoin_machine_memory_bytes(), spare_bytes = host_bytes / 2;
    if (device->limits.unified_memory)
        spare_bytes =
            host_bytes / 8 * 7 - QUOIN_MIN(heap->total.reserved_bytes, host_bytes / 8 * 7);
    return goal->urgent ? spare_bytes : QUOIN_MIN(spare_bytes, MAX_OPTIONAL_SWAP_BYTES);
}

/* A page for what the plan has not placed, or NULL. */
QUOIN_WAITS static quoin_heap_page *add_destination_wait(quoin_device *device,
                                                         const quoin_relocation *plan,
                                                         const quoin_reclaim_goal *goal) {
    const quoin_heap *heap = &device->memory->heap;
    const quoin_heap_page *source = plan->page;
    uint64_t size = plan->unplaced_bytes, available = quoin_heap_budget_left(heap);
    quoin_heap_page *page = NULL;
    if (source->swapped)
        available = heap->budget - heap->total.reserved_bytes - heap->claimed_bytes;
    if (size <= available)
        quoin_error_release(quoin_pages_add_wait(device, source->pool, size, false, &page));
    if (!page && !source->swapped && size <= swap_limit(device, goal))
        quoin_error_release(quoin_pages_add_wait(device, source->pool, size, true, &page));
    return page;
}

/* The caller holds the host locks, and no work uses the page. */
QUOIN_WAITS static quoin_error *move_out_wait(quoin_device *device, quoin_heap_page *page,
                                              const quoin_reclaim_goal *goal,
                                              quoin_heap_page **added) {
    quoin_heap *heap = &device->memory->heap;
    quoin_relocation plan;
    bool planned = quoin_relocation_create(heap, page, &plan);
    if (planned && plan.unplaced_bytes && (*added = add_destination_wait(device, &plan, goal)))
        planned = quoin_relocation_place(heap, &plan, *added);
    quoin_error *error = !planned              ? quoin_error_no_memory()
                         : plan.unplaced_bytes ? NULL
                                               : copy_wait(device, &plan);
    if (error || plan.unplaced_bytes) {
        quoin_relocation_abandon(heap, &plan);
        return error;
    }
    for (size_t i = 0; i < plan.count; i++) {
        quoin_slice *to = plan.moves[i].to;
        quoin_storage *storage = plan.moves[i].from->owner;
        QUOIN_ASSERT(storage->tracker.host_lock.writer && !storage->pins);
        storage->slice = to;
        storage->page = to->page->memory;
        storage->offset = to->offset;
    }
    quoin_relocation_commit(heap, &plan);
    return NULL;
}

QUOIN_WAITS static void free_or_open_wait(quoin_device *device, quoin_heap_page *page) {
    if (quoin_heap_page_unused(page))
        quoin_pages_free_wait(device, page);
    else
        quoin_heap_open_page(&device->memory->heap, page);
}

static bool has_retiring(const quoin_heap_page *page) {
    for (const quoin_slice *slice = page->first; slice; slice = slice->next)
        if (slice->state == QUOIN_SLICE_RETIRING)
            return true;
    return false;
}

QUOIN_WAITS static quoin_error *empty_page_wait(quoin_device *device, quoin_heap_page *page,
                                                const quoin_reclaim_goal *goal) {
    locked_storage held = {0};
    size_t count = count_movable(page);
    if (!count)
        return NULL;
    if (!(held.items = quoin_alloc_zeroed(count, sizeof *held.items)))
        return quoin_error_no_memory();
    quoin_heap_close_page(&device->memory->heap, page);
    bool ready = lock_all_wait(device, page, goal->deadline_ns, &held);
    for (size_t i = 0; ready && i < held.count; i++)
        ready = quoin_uses_wait(&held.items[i]->tracker.uses, QUOIN_USES_ALL, goal->deadline_ns);
    if (ready || !page->live_bytes)
        quoin_pages_retire_wait(device, page, goal->deadline_ns);

    quoin_heap_page *added = NULL, *home = NULL;
    quoin_error *error = NULL;
    /* A page with retiring slices could not be freed, and swapping it out would only cost room. */
    if (ready && !has_retiring(page))
        error = move_out_wait(device, page, goal, &added);
    free_or_open_wait(device, page);
    if (added && added->swapped && !error)
        error = move_out_wait(device, added, goal, &home);
    if (added)
        free_or_open_wait(device, added);
    if (home)
        free_or_open_wait(device, home);
    unlock_all(&held);
    quoin_free(held.items);
    return error;
}

/* ---- Reclaiming ---- */

static bool is_met(const quoin_heap *heap, const quoin_reclaim_goal *goal) {
    return heap->total.reserved_bytes + heap->swapped_bytes <= goal->target_bytes;
}

QUOIN_WAITS static quoin_error *free_pages_wait(quoin_device *device,
                                                const quoin_reclaim_goal *goal) {
    quoin_heap *heap = &device->memory->heap;
    quoin_heap_sweep(heap);
    quoin_pages_free_unused_wait(device, 0, goal->target_bytes);
    if (is_met(heap, goal))
        return NULL;
    quoin_pages_retire_wait(device, NULL, goal->deadline_ns);
    quoin_pages_free_unused_wait(device, 0, goal->target_bytes);

    quoin_relocation_begin_round(heap);
    quoin_error *error = NULL;
    for (quoin_heap_page *page;
         !error && !is_met(heap, goal) && (page = quoin_relocation_choose(heap, goal->min_waste));)
        error = empty_page_wait(device, page, goal);
    quoin_pages_free_unused_wait(device, 0, goal->target_bytes);
    return error;
}

quoin_error *quoin_memory_reclaim_wait(quoin_device *device, const quoin_reclaim_goal *goal) {
    quoin_memory *memory = device->memory;
    const quoin_heap *heap = &memory->heap;
    while (memory->reclaimer.active)
        quoin_device_change_wait(device, QUOIN_NEVER);
    memory->reclaimer = (quoin_reclaimer){.active = true, .urgent = goal->urgent};
    while (goal->urgent && heap->claimed_bytes)
        quoin_device_change_wait(device, QUOIN_NEVER);

    uint64_t start_ns = quoin_now_ns(), moved_before = heap->total.moved_bytes;
    quoin_error *error = free_pages_wait(device, goal);
    if (heap->total.moved_bytes != moved_before) {
        quoin_trace_host(device, "memory", "relocation", start_ns);
        quoin_log_locked(device, QUOIN_LOG_INFO,
                         "relocated %" PRIu64 " bytes; %" PRIu64 " are live and %" PRIu64
                         " reserved",
                         heap->total.moved_bytes - moved_before, heap->total.live_bytes,
                         heap->total.reserved_bytes);
    }
    memory->reclaimer = (quoin_reclaimer){0};
    quoin_device_announce_change(device);
    return error ? quoin_error_wrap(error, "relocating buffers, all of which keep their bytes")
                 : NULL;
}
