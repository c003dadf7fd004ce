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
#include "runtime/sched/idle.h"
#include "runtime/sched/pending.h"
#include "runtime/sched/retire.h"
#include "runtime/sched/timeout.h"

/* The most that is swapped to the host when no request depends on it. */
#define MAX_OPTIONAL_SWAP_BYTES (UINT64_C(256) << 20)

static quoin_slice *live_from(quoin_slice *slice) {
    while (slice && slice->state != QUOIN_SLICE_LIVE)
        slice = slice->next;
    return slice;
}

/* One call of quoin_memory_reclaim_wait. */
typedef struct reclaim {
    quoin_device *device;
    const quoin_reclaim_goal *goal;
    bool timed_out; /* from then on it only polls, and so moves only what no work uses */
} reclaim;

/* The deadline of its next wait for other work. */
static uint64_t next_deadline(const reclaim *job) {
    if (job->timed_out)
        return 0;
    uint64_t deadline_ns = quoin_wait_deadline(job->device);
    return QUOIN_MIN(deadline_ns, job->goal->deadline_ns);
}

/* Takes the result of such a wait, and returns it. */
static bool note_wait(reclaim *job, bool in_time) {
    job->timed_out |= !in_time;
    return in_time;
}

/* ---- Freeing pages ---- */

QUOIN_WAITS static bool begin_frees_wait(reclaim *job) {
    return note_wait(job, quoin_frees_begin_wait(job->device, next_deadline(job)));
}

QUOIN_WAITS static void free_unused_wait(reclaim *job) {
    const quoin_heap_page *page = job->device->memory->heap.pages;
    while (page && !quoin_heap_page_unused(page))
        page = page->next;
    if (!page || !begin_frees_wait(job))
        return;
    quoin_pages_free_unused_wait(job->device, 0, job->goal->target_bytes);
    quoin_frees_end(job->device);
}

/* An open page may come into use during the wait. */
QUOIN_WAITS static void free_or_open_wait(reclaim *job, quoin_heap_page *page) {
    quoin_device *device = job->device;
    if (quoin_heap_page_unused(page) && begin_frees_wait(job)) {
        bool is_unused = quoin_heap_page_unused(page);
        if (is_unused)
            quoin_pages_free_wait(device, page);
        quoin_frees_end(device);
        if (is_unused)
            return;
    }
    quoin_heap_open_page(&device->memory->heap, page);
    if (!page->live_bytes)
        quoin_pages_note_empty(device, page);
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

/* Takes the host locks of a closed page's storage. False if some cannot be had, or cannot move.
 *
 * It keeps those that it has while it waits for the next, or busy threads could take turns to hold
 * it off for ever. That cannot deadlock, since no other thread waits while it holds one. */
QUOIN_WAITS static bool lock_all_wait(reclaim *job, const quoin_heap_page *page,
                                      locked_storage *held) {
    for (quoin_slice *slice = live_from(page->first); slice; slice = live_from(slice->next)) {
        quoin_storage *storage = slice->owner;
        if (!storage || !note_wait(job, quoin_host_lock_wait(&storage->tracker, QUOIN_HOST_WRITE,
                                                             next_deadline(job))))
            return false;
        held->items[held->count++] = storage;
        if (storage->pins)
            return false;
    }
    return true;
}

/* ---- Copying ---- */

static quoin_region region_of(const quoin_slice *slice) {
    return (quoin_region){slice->page->memory, slice->offset, slice->size};
}

static bool continues(const quoin_region *region, const quoin_region *next) {
    return region->page == next->page && region->offset + region->size == next->offset;
}

/* Enqueues the moves from `*first` on that are neighbours at both ends, as one command. Its
 * accesses keep the sources from being freed under it, should nobody wait for it to the end. */
QUOIN_WAITS static quoin_error *enqueue_moves_wait(quoin_queue *queue, const quoin_relocation *plan,
                                                   size_t *first, quoin_access *accesses,
                                                   quoin_failure **report) {
    const quoin_relocation_move *moves = plan->moves + *first;
    quoin_copy_regions copy = {region_of(moves->to), region_of(moves->from)};
    copy.to.size = copy.from.size = 0;
    size_t count = 0;
    for (; *first + count < plan->count; count++) {
        quoin_region to = region_of(moves[count].to), from = region_of(moves[count].from);
        if (!continues(&copy.to, &to) || !continues(&copy.from, &from))
            break;
        copy.from.size = copy.to.size += to.size;
        quoin_storage *storage = moves[count].from->owner;
        accesses[count] =
            quoin_storage_access(storage, 0, storage->whole.span, QUOIN_ACCESS_ORDER_ONLY);
    }
    *first += count;
    quoin_work work = {.name = "move",
                       .host_locked = true,
                       .uncancellable = true,
                       .accesses = accesses,
                       .access_count = count,
                       .report = report,
                       .encode = quoin_encode_copy,
                       .context = &copy};
    return quoin_enqueue_wait(queue, &work).error;
}

/* Releases the destinations of copies that are still pending, as slices that those copies use. */
QUOIN_LOCKED static void leave_destinations(quoin_device *device, quoin_relocation *plan,
                                            quoin_point done) {
    quoin_heap_uses uses = {.count = 1, .items = {{done.queue, done.serial}}};
    for (size_t i = 0; i < plan->count; i++) {
        const quoin_heap_page *page = plan->moves[i].to->page;
        quoin_heap_release(&device->memory->heap, plan->moves[i].to, &uses);
        plan->moves[i].to = NULL;
        if (!page->live_bytes)
            quoin_pages_note_empty(device, page);
    }
}

/* After an error the plan must be abandoned. */
QUOIN_WAITS static quoin_error *copy_wait(quoin_device *device, quoin_relocation *plan) {
    quoin_access *accesses = quoin_alloc_zeroed(plan->count, sizeof *accesses);
    quoin_queue *queue = accesses ? quoin_queue_acquire(device, "relocation") : NULL;
    quoin_error *error = queue ? NULL : quoin_error_no_memory();
    quoin_failure *failure = NULL;
    for (size_t next = 0; !error && next < plan->count;)
        error = enqueue_moves_wait(queue, plan, &next, accesses, &failure);
    quoin_free(accesses);
    if (!queue)
        return error;

    bool waited_enough = quoin_error_code(error) == QUOIN_TIMED_OUT;
    if (!quoin_queue_wait(queue, waited_enough ? 0 : quoin_wait_deadline(device))) {
        if (!error)
            error = quoin_timeout_error(device, queue, device->wait_limit_ns);
        quoin_pending_drop_report(queue, &failure);
        leave_destinations(device, plan, quoin_queue_end(queue));
    }
    quoin_queue_release(queue);
    if (!error)
        error = quoin_failure_to_error(failure);
    quoin_failure_release(failure);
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

static bool has_retiring(const quoin_heap_page *page) {
    for (const quoin_slice *slice = page->first; slice; slice = slice->next)
        if (slice->state == QUOIN_SLICE_RETIRING)
            return true;
    return false;
}

QUOIN_WAITS static quoin_error *empty_page_wait(reclaim *job, quoin_heap_page *page) {
    quoin_device *device = job->device;
    const quoin_reclaim_goal *goal = job->goal;
    locked_storage held = {0};
    size_t count = count_movable(page);
    if (!count)
        return NULL;
    if (!(held.items = quoin_alloc_zeroed(count, sizeof *held.items)))
        return quoin_error_no_memory();
    quoin_heap_close_page(&device->memory->heap, page);
    bool ready = lock_all_wait(job, page, &held);
    for (size_t i = 0; ready && i < held.count; i++)
        ready = note_wait(
            job, quoin_uses_wait(&held.items[i]->tracker.uses, QUOIN_USES_ALL, next_deadline(job)));
    if (ready || !page->live_bytes)
        note_wait(job, quoin_pages_retire_wait(device, page, next_deadline(job)));

    quoin_heap_page *added = NULL, *home = NULL;
    quoin_error *error = NULL;
    /* A page with retiring slices could not be freed, and swapping it out would only cost room. */
    if (ready && !has_retiring(page))
        error = move_out_wait(device, page, goal, &added);
    free_or_open_wait(job, page);
    if (added && added->swapped && !error)
        error = move_out_wait(device, added, goal, &home);
    if (added)
        free_or_open_wait(job, added);
    if (home)
        free_or_open_wait(job, home);
    unlock_all(&held);
    quoin_free(held.items);
    return error;
}

/* ---- Reclaiming ---- */

static bool is_met(const quoin_heap *heap, const quoin_reclaim_goal *goal) {
    return heap->total.reserved_bytes + heap->swapped_bytes <= goal->target_bytes;
}

QUOIN_WAITS static quoin_error *free_pages_wait(reclaim *job) {
    quoin_device *device = job->device;
    const quoin_reclaim_goal *goal = job->goal;
    quoin_heap *heap = &device->memory->heap;
    quoin_heap_sweep(heap);
    free_unused_wait(job);
    if (is_met(heap, goal))
        return NULL;
    note_wait(job, quoin_pages_retire_wait(device, NULL, next_deadline(job)));
    free_unused_wait(job);

    quoin_relocation_begin_round(heap);
    quoin_error *error = NULL;
    for (quoin_heap_page *page;
         !error && !is_met(heap, goal) && (page = quoin_relocation_choose(heap, goal->min_waste));)
        error = empty_page_wait(job, page);
    free_unused_wait(job);
    if (!error && job->timed_out && goal->deadline_ns == QUOIN_NEVER && !is_met(heap, goal))
        error = quoin_timeout_error(device, NULL, device->wait_limit_ns);
    return error;
}

quoin_error *quoin_memory_turn_wait(quoin_device *device) {
    quoin_memory *memory = device->memory;
    quoin_waiter self;
    quoin_turns_join(&memory->waiters, &self);
    uint64_t deadline_ns = quoin_wait_deadline(device);
    bool in_time = true;
    while (in_time && (memory->reclaimer.active || memory->waiters != &self))
        in_time = quoin_device_change_wait(device, deadline_ns);
    quoin_turns_leave(device, &memory->waiters, &self);
    return in_time ? NULL
                   : quoin_error_wrap(quoin_timeout_error(device, NULL, device->wait_limit_ns),
                                      "waiting for another thread to reclaim memory");
}

quoin_error *quoin_memory_reclaim_wait(quoin_device *device, const quoin_reclaim_goal *goal) {
    quoin_memory *memory = device->memory;
    const quoin_heap *heap = &memory->heap;
    quoin_error *error = quoin_memory_turn_wait(device);
    if (error)
        return error;
    memory->reclaimer = (quoin_reclaimer){.active = true, .urgent = goal->urgent};
    reclaim job = {device, goal, false};
    uint64_t deadline_ns = next_deadline(&job);
    while (goal->urgent && heap->claimed_bytes && !job.timed_out)
        note_wait(&job, quoin_device_change_wait(device, deadline_ns));

    uint64_t start_ns = quoin_now_ns(), moved_before = heap->total.moved_bytes;
    error = free_pages_wait(&job);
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
