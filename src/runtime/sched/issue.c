#include "runtime/sched/issue.h"

#include "runtime/sched/control.h"
#include "runtime/sched/pace.h"
#include "runtime/sched/settle.h"
#include "runtime/sched/slices.h"

/* ---- One batch ---- */

/* A GPU would run a command that is known to have failed, so it is given the others alone. */
QUOIN_LOCKED static void edit_commands(quoin_queue *queue, quoin_sched_batch *batch) {
    size_t count = quoin_control_reset(queue, batch->edited, &batch->backend);
    for (size_t i = 0; i < batch->count; i++)
        if (!batch->entries[i].failure)
            batch->edited[count++] = batch->commands[i];
    batch->backend.commands = batch->edited;
    batch->backend.command_count = count;
}

QUOIN_LOCKED static bool needs_reset(const quoin_queue *queue, const quoin_sched_batch *batch) {
    return batch->count && quoin_control_needs_reset(queue);
}

/* An estimate of how long the queue needs for all that it has issued. */
QUOIN_LOCKED static uint64_t backlog_ns(const quoin_queue *queue) {
    const quoin_queue_issue *state = &queue->issue;
    return state->cost_ns + (state->wait_serial > queue->batches.retired ? state->wait_ns : 0);
}

QUOIN_LOCKED static void note_dependence(quoin_queue *queue, uint64_t serial,
                                         const quoin_queue *other) {
    quoin_queue_issue *state = &queue->issue;
    uint64_t wait_ns = backlog_ns(other);
    if (state->wait_serial <= queue->batches.retired || wait_ns > state->wait_ns)
        state->wait_ns = wait_ns;
    state->wait_serial = serial;
}

QUOIN_LOCKED static void issue(quoin_queue *queue, quoin_sched_batch *batch) {
    quoin_device *device = queue->device;
    quoin_batch *backend = &batch->backend;
    backend->serial = queue->issue.backend_serial + 1;
    backend->commands = batch->commands;
    backend->command_count = batch->count;
    backend->waits = batch->waits;
    backend->wait_count = 0;
    backend->follows_stores = false;
    if (quoin_pace_wants_time(device, batch))
        batch->issued_ns = quoin_now_ns();
    backend->timed = batch->timed || batch->issued_ns;
    for (size_t i = 0; i < batch->after_count; i++) {
        quoin_point after = batch->after[i];
        if (after.serial <= after.queue->batches.completed)
            continue;
        batch->waits[backend->wait_count++] =
            (quoin_batch_wait){after.queue->native, quoin_point_backend_serial(after)};
        if (device->limits.has_watchdog)
            note_dependence(queue, batch->serial, after.queue);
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

/* A launch that was placed on a guess may have been measured since, by an earlier one of its kind.
 * If it is alone in its batch, that may then need no slices, and counts for less. */
QUOIN_LOCKED static void revise_guess(quoin_queue *queue, quoin_sched_batch *batch) {
    if (!batch->has_guess || batch->count != 1 || quoin_slices_have_started(batch))
        return;
    quoin_pace pace = quoin_pace_command(queue->device, batch->commands);
    batch->has_guess = pace.is_guess;
    batch->cost_ns = pace.cost_ns;
    if (!pace.is_sliced)
        batch->slicer = NULL;
}

/* Whether the device must stay idle, or more of the queue's own batches must retire first. */
QUOIN_LOCKED static bool is_held(const quoin_queue *queue, const quoin_sched_batch *batch) {
    uint64_t in_flight = queue->batches.issued - queue->batches.retired;
    if (queue->device->scheduler->idle_holds)
        return true;
    return in_flight && (batch->hold > queue->batches.retired || batch->slicer ||
                         (needs_reset(queue, batch) && quoin_control_is_used(queue)) ||
                         in_flight >= QUOIN_MAX_UNCOLLECTED_BATCHES ||
                         (in_flight >= 2 && queue->issue.cost_ns >= 2 * QUOIN_PACE_NS));
}

/* A watchdog also counts the time for which a batch waits. So the device may wait only for what is
 * known to end soon, which the application's own work is not. But that work may itself wait for
 * the thread that is flushing a shared waiter, so such a waiter is never held for it. */
QUOIN_LOCKED static bool device_can_wait_for(const quoin_queue *waiter, quoin_point point) {
    const quoin_queue *queue = point.queue;
    if (point.serial > queue->batches.issued)
        return false;
    if (!queue->device->limits.has_watchdog || point.serial <= queue->batches.completed)
        return true;
    return queue->issue.is_shared ? waiter->issue.is_shared : backlog_ns(queue) < QUOIN_PACE_NS;
}

/* If the batch must wait on the host for another queue, has that one wake this queue. */
QUOIN_LOCKED static bool joins_waiters(quoin_queue *queue, const quoin_sched_batch *batch) {
    for (size_t i = 0; i < batch->after_count; i++) {
        quoin_queue *other = batch->after[i].queue;
        if (device_can_wait_for(queue, batch->after[i]))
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
    for (quoin_sched_batch *batch; (batch = queue->issue.first_held) != NULL;) {
        revise_guess(queue, batch);
        if (is_held(queue, batch) || joins_waiters(queue, batch))
            break;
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
