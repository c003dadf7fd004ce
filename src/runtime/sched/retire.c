#include "runtime/sched/retire.h"

#include "base/alloc.h"
#include "runtime/core/totals.h"
#include "runtime/sched/backend_wait.h"
#include "runtime/sched/batch.h"
#include "runtime/sched/batch_trace.h"
#include "runtime/sched/cancel.h"
#include "runtime/sched/issue.h"
#include "runtime/sched/pace.h"
#include "runtime/sched/print_record.h"
#include "runtime/sched/propagate.h"
#include "runtime/sched/settle.h"
#include "runtime/sched/slices.h"

/* ---- Retiring one batch ---- */

static uint64_t count_launches(const quoin_sched_batch *batch) {
    uint64_t launches = 0;
    for (size_t i = 0; i < batch->count; i++)
        launches += batch->commands[i].kind == QUOIN_COMMAND_DISPATCH;
    return launches;
}

/* A batch starts after its submission and ends before it retires, which bounds the offset from the
 * device's clock to the host's. It stays 0 for a device that has the host's clock. Any other starts
 * from the lower bound, which is the closer one, since a batch may retire late. */
QUOIN_LOCKED static void align_clocks(quoin_device *device, const quoin_sched_batch *batch,
                                      quoin_outcome outcome) {
    quoin_clock_offset *offset = &device->scheduler->clock_offset;
    if (!outcome.end_ns || outcome.end_ns < outcome.start_ns)
        return;
    int64_t least_ns = (int64_t)(batch->submitted_ns - outcome.start_ns);
    int64_t most_ns = (int64_t)(quoin_now_ns() - outcome.end_ns);
    if (offset->ns > most_ns)
        offset->ns = offset->known ? most_ns : least_ns;
    offset->ns = QUOIN_MAX(offset->ns, least_ns);
    offset->known = true;
}

QUOIN_LOCKED static void report_time(quoin_queue *queue, const quoin_sched_batch *batch,
                                     quoin_outcome outcome) {
    quoin_windows_time(queue, batch->entries[0].sequence, count_launches(batch), outcome.start_ns,
                       outcome.end_ns);
}

/* The commands all have one name, though a kernel may share that with a kind of transfer. */
QUOIN_LOCKED static void add_to_totals(quoin_device *device, const quoin_sched_batch *batch,
                                       quoin_outcome outcome) {
    uint64_t launches = count_launches(batch), transfers = batch->count - launches;
    uint64_t all_ns = outcome.end_ns > outcome.start_ns ? outcome.end_ns - outcome.start_ns : 0;
    uint64_t launches_ns = all_ns * launches / batch->count;
    if (launches)
        quoin_totals_add(device, true, batch->entries[0].name, launches, launches_ns);
    if (transfers)
        quoin_totals_add(device, false, batch->entries[0].name, transfers, all_ns - launches_ns);
}

QUOIN_WAITS static void print_output_wait(quoin_device *device, const quoin_sched_batch *batch) {
    quoin_device_unlock(device);
    for (size_t i = 0; i < batch->count; i++)
        if (batch->commands[i].kind == QUOIN_COMMAND_DISPATCH)
            quoin_print_record_deliver(device, &batch->commands[i].dispatch,
                                       batch->entries[i].name);
    quoin_device_lock(device);
}

QUOIN_LOCKED static void release_reference(quoin_tracker *tracker) {
    QUOIN_ASSERT(tracker->references);
    if (--tracker->references)
        return;
    if (tracker->index) {
        quoin_free(tracker->index);
        tracker->index = NULL;
    }
    if (tracker->on_release)
        QUOIN_KEEP_LOCK(tracker->on_release(tracker));
}

QUOIN_LOCKED static void release_entry(quoin_entry *entry) {
    if (entry->displaced)
        quoin_entry_drop_displaced(entry);
    quoin_entry **successors = quoin_entry_successors(entry);
    for (size_t i = 0; i < entry->access_count; i++) {
        quoin_tracker *tracker = entry->accesses[i].tracker;
        if (tracker->latest == &successors[i])
            tracker->latest = NULL;
        release_reference(tracker);
    }
    if (entry->failure)
        quoin_failure_release(entry->failure);
    if (entry->staging)
        quoin_staging_release(entry->staging);
}

QUOIN_WAITS static void retire_oldest_wait(quoin_queue *queue) {
    quoin_device *device = queue->device;
    quoin_sched_batch *batch = queue->batches.oldest;
    QUOIN_ASSERT(!queue->batches.retiring && batch->serial == queue->batches.retired + 1);
    if (atomic_load(&queue->interrupt.waiters))
        quoin_queue_cancel_locked(queue);
    quoin_outcome outcome = quoin_issue_collect(queue);
    quoin_settle_batch(batch, outcome.error);
    if (outcome.error)
        quoin_error_release(outcome.error);
    else if (batch->issued_ns && !batch->has_failures)
        quoin_pace_measure_batch(device, batch, quoin_outcome_ns(&outcome, batch->issued_ns));
    if (batch->timed || device->trace)
        align_clocks(device, batch, outcome);
    if (batch->timed && batch->count)
        report_time(queue, batch, outcome);
    if (device->totals && batch->count)
        add_to_totals(device, batch, outcome);
    if (device->trace)
        quoin_batch_trace(queue, batch, outcome.start_ns, outcome.end_ns);

    /* The application gets the batch's log messages, output and reads before any wait for it ends.
     */
    queue->batches.retiring = true;
    if (device->log.backlog)
        quoin_device_flush_log_wait(device);
    if (batch->prints)
        print_output_wait(device, batch);
    if (queue->fences.first)
        quoin_fences_reach_wait(queue, batch->serial);
    queue->batches.retiring = false;

    queue->batches.retired++;
    queue->batches.commands_in_flight -= batch->count;
    queue->batches.oldest = batch->next;
    if (!queue->batches.oldest)
        queue->batches.newest = NULL;
    for (size_t i = 0; i < batch->count; i++)
        release_entry(&batch->entries[i]);
    if (batch->external.tracker)
        release_reference(batch->external.tracker);
    quoin_batch_recycle(device, batch);
    if (queue->issue.first_held || queue->issue.waiters)
        quoin_issue_batches(queue);
    if (!queue->acquired)
        quoin_queue_recycle_if_unused(queue);
    quoin_device_announce_change(device);
    quoin_task_notify_service(device);
}

/* ---- Waiting ---- */

/* A search for the batches that must retire before a point can. It keeps its path in the queues, so
 * a long chain of queues is walked once. If another search overwrites that, it starts again. */
typedef struct batch_search {
    quoin_queue *goal, *at;
    uint64_t id;
} batch_search;

/* A queue whose oldest batch the goal needs, and which follows no pending batch. A batch follows
 * only batches that were submitted before it, so the search ends. */
QUOIN_LOCKED static quoin_queue *next_to_retire(batch_search *search) {
    quoin_queue *at = search->at;
    while (at != search->goal &&
           (at->walk.id != search->id || at->walk.serial <= at->batches.retired))
        at = at->walk.id == search->id ? at->walk.from : search->goal;
    for (const quoin_point *after; (after = quoin_batch_pending_after(at->batches.oldest));) {
        after->queue->walk = (quoin_queue_walk){search->id, after->serial, at};
        at = after->queue;
    }
    return search->at = at;
}

QUOIN_WAITS static bool completion_wait(quoin_point point, uint64_t deadline_ns) {
    quoin_queue *queue = point.queue;
    if (!quoin_backend_wait(queue, quoin_point_backend_serial(point), deadline_ns))
        return false;
    queue->batches.completed = QUOIN_MAX(queue->batches.completed, point.serial);
    return true;
}

/* Takes the queue's oldest batch one step towards retiring. False if the deadline came first. If
 * the batch is held, that is for an idle device, and the end of the hold is announced. */
QUOIN_WAITS static bool step_wait(quoin_queue *queue, uint64_t deadline_ns) {
    quoin_sched_batch *batch = queue->batches.oldest;
    if (queue->batches.retiring || (!batch->slicer && batch->serial > queue->batches.issued))
        return quoin_device_change_wait(queue->device, deadline_ns);
    if (batch->slicer) {
        /* Quick slices may each be done in time, for long past the deadline. */
        uint64_t slice = quoin_slices_advance(batch);
        if (slice)
            return quoin_now_ns() < deadline_ns && quoin_backend_wait(queue, slice, deadline_ns);
        if (quoin_slices_remain(batch))
            return quoin_device_change_wait(queue->device, deadline_ns);
    } else if (batch->serial > queue->batches.completed) {
        return completion_wait((quoin_point){queue, batch->serial}, deadline_ns);
    }
    retire_oldest_wait(queue);
    return true;
}

bool quoin_point_wait(quoin_point point, uint64_t deadline_ns) {
    quoin_queue *queue = point.queue;
    quoin_assert_locked(queue->device);
    if (point.serial > queue->batches.submitted)
        quoin_queue_submit(queue);
    if (point.serial > queue->batches.completed && point.serial <= queue->batches.issued &&
        !completion_wait(point, deadline_ns))
        return false;
    batch_search search = {queue, queue, ++queue->device->scheduler->walk_count};
    while (queue->batches.retired < point.serial)
        if (!step_wait(next_to_retire(&search), deadline_ns))
            return queue->batches.retired >= point.serial;
    return true;
}

bool quoin_queue_issue_wait(quoin_queue *queue, uint64_t deadline_ns) {
    queue->issue.is_shared = true;
    quoin_queue_submit(queue);
    uint64_t serial = queue->batches.submitted;
    batch_search search = {queue, queue, ++queue->device->scheduler->walk_count};
    while (queue->batches.issued < serial)
        if (!step_wait(next_to_retire(&search), deadline_ns))
            return queue->batches.issued >= serial;
    return true;
}
