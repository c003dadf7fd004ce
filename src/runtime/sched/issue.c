#include "runtime/sched/issue.h"

#include "runtime/sched/control.h"
#include "runtime/sched/pace.h"
#include "runtime/sched/settle.h"
#include "runtime/sched/slices.h"

/* ---- One batch ---- */

/* A GPU would run a command that is known to have failed, so it is given the others alone. */
QUOIN_LOCKED static void edit_commands(quoin_queue *queue, quoin_sched_batch *batch) {
    size_t count = quoin_control_reset(queue, batch->edited);
    for (size_t i = 0; i < batch->count; i++)
        if (!batch->entries[i].failure)
            batch->edited[count++] = batch->commands[i];
    batch->backend.commands = batch->edited;
    batch->backend.command_count = count;
}

QUOIN_LOCKED static bool needs_reset(const quoin_queue *queue, const quoin_sched_batch *batch) {
    return batch->count && quoin_control_needs_reset(queue);
}

QUOIN_LOCKED static void issue(quoin_queue *queue, quoin_sched_batch *batch) {
    quoin_device *device = queue->device;
    quoin_batch *backend = &batch->backend;
    backend->serial = queue->issue.backend_serial + 1;
    backend->commands = batch->commands;
    backend->command_count = batch->count;
    backend->waits = batch->waits;
    backend->wait_count = 0;
    backend->timed = batch->timed;
    for (size_t i = 0; i < batch->after_count; i++) {
        quoin_point after = batch->after[i];
        if (after.serial > after.queue->batches.completed)
            batch->waits[backend->wait_count++] =
                (quoin_batch_wait){after.queue->native, quoin_point_backend_serial(after)};
    }
    if (device->limits.watches_records) {
        backend->records = batch->records;
        backend->on_stop = quoin_settle_stopped;
        backend->context = batch;
        backend->finished = &batch->finished;
    } else if (batch->has_failures || needs_reset(queue, batch)) {
        edit_commands(queue, batch);
    }

    queue->issue.first_held = batch->next;
    queue->issue.backend_serial++;
    queue->issue.cost_ns += batch->cost_ns;
    queue->batches.issued++;
    QUOIN_ASSERT(queue->batches.issued == batch->serial);
    device->ops->submit(queue->native, backend);
    if (device->log.level >= QUOIN_LOG_DEBUG)
        quoin_log_locked(device, QUOIN_LOG_DEBUG,
                         "'%s' submits batch %llu: %zu commands, %zu waits", queue->label,
                         (unsigned long long)batch->serial, backend->command_count,
                         backend->wait_count);
}

quoin_outcome quoin_issue_collect(quoin_queue *queue) {
    quoin_sched_batch *batch = queue->batches.oldest;
    if (!batch->slicer) {
        QUOIN_ASSERT(batch->serial <= queue->batches.completed);
        queue->issue.cost_ns -= batch->cost_ns;
        return queue->device->ops->collect(queue->native, &batch->backend);
    }
    QUOIN_ASSERT(batch == queue->issue.first_held);
    queue->issue.first_held = batch->next;
    queue->batches.issued = queue->batches.completed = batch->serial;
    return quoin_slices_finish(batch);
}

/* ---- Holding ---- */

/* Whether more of the queue's own batches must retire first. */
QUOIN_LOCKED static bool is_held(const quoin_queue *queue, const quoin_sched_batch *batch) {
    uint64_t in_flight = queue->batches.issued - queue->batches.retired;
    return in_flight && (batch->hold > queue->batches.retired || needs_reset(queue, batch) ||
                         in_flight >= QUOIN_MAX_UNCOLLECTED_BATCHES ||
                         (in_flight >= 2 && queue->issue.cost_ns >= 2 * QUOIN_PACE_NS));
}

/* If the batch follows one that is held, has that one's queue wake this queue. */
QUOIN_LOCKED static bool joins_waiters(quoin_queue *queue, const quoin_sched_batch *batch) {
    for (size_t i = 0; i < batch->after_count; i++) {
        quoin_queue *other = batch->after[i].queue;
        if (batch->after[i].serial <= other->batches.issued)
            continue;
        if (!queue->issue.is_waiting) {
            queue->issue.is_waiting = true;
            queue->issue.next_waiter = other->issue.waiters;
            other->issue.waiters = queue;
        }
        return true;
    }
    return false;
}

/* Says whether it issued anything. */
QUOIN_LOCKED static bool issue_own(quoin_queue *queue) {
    uint64_t before = queue->batches.issued;
    for (quoin_sched_batch *batch; (batch = queue->issue.first_held) != NULL &&
                                   !is_held(queue, batch) && !joins_waiters(queue, batch);) {
        if (batch->slicer) {
            quoin_slices_advance(batch);
            break;
        }
        issue(queue, batch);
    }
    return queue->batches.issued != before;
}

QUOIN_LOCKED static void wake_waiters(quoin_queue *queue, quoin_queue **woken) {
    while (queue->issue.waiters) {
        quoin_queue *waiter = queue->issue.waiters;
        queue->issue.waiters = waiter->issue.next_waiter;
        waiter->issue.next_waiter = *woken;
        *woken = waiter;
    }
}

void quoin_issue_batches(quoin_queue *queue) {
    quoin_queue *woken = NULL;
    issue_own(queue);
    wake_waiters(queue, &woken);
    while (woken) {
        queue = woken;
        woken = queue->issue.next_waiter;
        queue->issue.is_waiting = false;
        if (issue_own(queue))
            wake_waiters(queue, &woken);
    }
}
