#include "runtime/sched/retire.h"

#include "runtime/core/trace.h"
#include "runtime/sched/batch.h"
#include "runtime/sched/batch_trace.h"
#include "runtime/sched/fault_record.h"
#include "runtime/sched/print_record.h"
#include "runtime/sched/propagate.h"

/* ---- Faults ---- */

/* A lost device fails everything. After any other error, the queue gets a new native queue. */
QUOIN_LOCKED static void recover(quoin_queue *queue, quoin_error *error) {
    quoin_device *device = queue->device;
    if (quoin_error_code(error) == QUOIN_DEVICE_LOST) {
        if (!device->lost)
            device->lost = quoin_error_retain(error);
    } else if (device->ops->queue_reset) {
        quoin_error *refusal = device->ops->queue_reset(queue->native);
        if (refusal)
            quoin_log_locked(device, QUOIN_LOG_WARNING, "'%s' keeps its queue after a fault: %s",
                             queue->label, quoin_error_message(refusal));
        quoin_error_release(refusal);
    }
}

/* Gives each entry its final failure, if any, and reports it. */
QUOIN_LOCKED static void collect_faults(quoin_queue *queue, quoin_sched_batch *batch,
                                        quoin_outcome outcome) {
    quoin_device *device = queue->device;
    if (outcome.error)
        recover(queue, outcome.error);

    uint64_t launches = 0;
    for (size_t i = 0; i < batch->backend.command_count; i++) {
        quoin_entry *entry = &batch->entries[i];
        const quoin_command *command = &batch->commands[i];
        bool is_launch = command->kind == QUOIN_COMMAND_DISPATCH;
        launches += is_launch;

        quoin_error *fault = is_launch ? quoin_fault_record_take(&command->dispatch, entry) : NULL;
        if (outcome.error && !entry->failure) {
            quoin_error_release(fault);
            fault = quoin_error_follow(quoin_error_retain(outcome.error),
                                       "the batch that held " QUOIN_NAMED " failed on '%s'",
                                       QUOIN_NAME_WORK(is_launch, entry->name), queue->label);
        }
        /* A command that should have been skipped has no faults, and no output, of its own. */
        if (entry->failure) {
            quoin_error_release(fault);
            if (is_launch)
                quoin_print_record_discard(&command->dispatch);
        } else if (fault) {
            entry->failure = quoin_log_root_cause(device, fault);
            quoin_propagate_fault(device, entry);
        }

        if (entry->failure && !entry->report)
            quoin_windows_fail(queue, entry->sequence, entry->failure);
        else if (entry->failure && !*entry->report)
            *entry->report = quoin_failure_retain(entry->failure);
    }
    if (batch->backend.timed && batch->backend.command_count)
        quoin_windows_time(queue, batch->entries[0].sequence, launches, outcome.start_ns,
                           outcome.end_ns);
}

/* ---- Retiring one batch ---- */

QUOIN_WAITS static void print_output_wait(quoin_device *device, const quoin_sched_batch *batch) {
    quoin_device_unlock(device);
    for (size_t i = 0; i < batch->backend.command_count; i++)
        if (batch->commands[i].kind == QUOIN_COMMAND_DISPATCH)
            quoin_print_record_deliver(device, &batch->commands[i].dispatch,
                                       batch->entries[i].name);
    quoin_device_lock(device);
}

QUOIN_LOCKED static void release_reference(quoin_tracker *tracker) {
    QUOIN_ASSERT(tracker->references);
    if (!--tracker->references && tracker->on_release)
        QUOIN_KEEP_LOCK(tracker->on_release(tracker));
}

QUOIN_LOCKED static void release_entry(quoin_entry *entry) {
    for (size_t i = 0; i < entry->access_count; i++)
        release_reference(entry->accesses[i].tracker);
    if (entry->failure)
        quoin_failure_release(entry->failure);
    if (entry->staging)
        quoin_staging_release(entry->staging);
}

QUOIN_WAITS static void retire_oldest_wait(quoin_queue *queue) {
    quoin_device *device = queue->device;
    quoin_sched_batch *batch = queue->batches.oldest;
    QUOIN_ASSERT(!queue->batches.retiring && batch->backend.serial == queue->batches.retired + 1);
    QUOIN_ASSERT(batch->backend.serial <= queue->batches.completed);
    quoin_outcome outcome = device->ops->collect(queue->native, &batch->backend);
    collect_faults(queue, batch, outcome);
    quoin_error_release(outcome.error);
    if (device->trace)
        quoin_batch_trace(queue, batch, outcome.start_ns, outcome.end_ns);

    /* The application gets the batch's log messages, output and reads before any wait for it ends.
     */
    queue->batches.retiring = true;
    quoin_device_flush_log_wait(device);
    if (batch->prints)
        print_output_wait(device, batch);
    quoin_fences_reach_wait(queue, batch->backend.serial);
    queue->batches.retiring = false;

    queue->batches.retired++;
    queue->batches.commands_in_flight -= batch->backend.command_count;
    queue->batches.oldest = batch->next;
    if (!queue->batches.oldest)
        queue->batches.newest = NULL;
    for (size_t i = 0; i < batch->backend.command_count; i++)
        release_entry(&batch->entries[i]);
    if (batch->external.tracker)
        release_reference(batch->external.tracker);
    quoin_batch_recycle(device, batch);
    quoin_device_announce_change(device);
    quoin_task_notify_service(device);
}

/* ---- Waiting ---- */

/* The queue whose oldest batch must retire before this queue's can, or else this queue. A batch
 * follows only batches that were submitted before it, so the search ends. */
QUOIN_LOCKED static quoin_queue *first_to_retire(quoin_queue *queue) {
    for (size_t i = 0; i < queue->batches.oldest->after_count;) {
        quoin_point after = queue->batches.oldest->after[i++];
        if (after.serial > after.queue->batches.retired) {
            queue = after.queue;
            i = 0;
        }
    }
    return queue;
}

QUOIN_WAITS static bool completion_wait(quoin_queue *queue, uint64_t serial, uint64_t deadline_ns) {
    quoin_device *device = queue->device;
    QUOIN_ASSERT(serial <= queue->batches.submitted);
    uint64_t start_ns = device->trace && deadline_ns ? quoin_now_ns() : 0;
    quoin_device_unlock(device);
    bool completed = device->ops->wait(queue->native, serial, deadline_ns, deadline_ns != 0);
    quoin_device_lock(device);
    if (completed)
        queue->batches.completed = QUOIN_MAX(queue->batches.completed, serial);
    if (start_ns)
        quoin_trace_host(device, "wait", queue->label, start_ns);
    return completed;
}

bool quoin_point_wait(quoin_point point, uint64_t deadline_ns) {
    quoin_queue *queue = point.queue;
    quoin_assert_locked(queue->device);
    if (point.serial > queue->batches.submitted)
        quoin_queue_submit(queue);
    if (point.serial > queue->batches.completed &&
        !completion_wait(queue, point.serial, deadline_ns))
        return false;
    while (queue->batches.retired < point.serial) {
        quoin_queue *next = first_to_retire(queue);
        if (next->batches.completed == next->batches.retired) {
            if (!completion_wait(next, next->batches.retired + 1, deadline_ns))
                return false;
        } else if (!next->batches.retiring) {
            retire_oldest_wait(next);
        } else if (!quoin_device_change_wait(queue->device, deadline_ns)) {
            return queue->batches.retired >= point.serial;
        }
    }
    return true;
}
