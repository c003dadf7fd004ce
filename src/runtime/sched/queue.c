#include "runtime/sched/queue.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "runtime/core/trace.h"
#include "runtime/sched/state.h"

/* Back-pressure is checked once for each command, and a command that waits for many queues takes
 * several batches. So the limit can be passed, and the back ends need a margin. */
_Static_assert(2 * QUOIN_QUEUE_BATCHES <= QUOIN_MAX_UNCOLLECTED_BATCHES,
               "the back ends have room for every batch in flight");

/* ---- The pool of queues ---- */

quoin_queue *quoin_queue_acquire(quoin_device *device, const char *label) {
    quoin_assert_locked(device);
    quoin_queue **link = &device->scheduler->queues;
    size_t index = 0;
    for (; *link && ((*link)->acquired || !quoin_queue_is_idle(*link)); link = &(*link)->next)
        index++;
    if (!*link) {
        *link = quoin_alloc_zeroed(1, sizeof **link);
        if (!*link)
            return NULL;
        (*link)->device = device;
        (*link)->index = index;
    }
    quoin_queue *queue = *link;
    queue->acquired = true;
    quoin_windows_start(queue);
    if (!queue->track || strncmp(queue->label, label, sizeof queue->label - 1) != 0) {
        snprintf(queue->label, sizeof queue->label, "%s", label);
        queue->track = quoin_trace_add_track(device, queue->label);
    }
    return queue;
}

void quoin_queue_release(quoin_queue *queue) {
    QUOIN_ASSERT(queue->acquired);
    quoin_queue_submit(queue);
    quoin_windows_stop(queue);
    queue->acquired = false;
}

quoin_error *quoin_queue_start(quoin_queue *queue) {
    quoin_device *device = queue->device;
    if (device->lost)
        return quoin_error_retain(device->lost);
    if (queue->native)
        return NULL;
    void *native = NULL;
    quoin_error *error = device->ops->queue_create(device->native, queue->label, &native);
    if (error)
        return quoin_error_wrap(error, "making a queue for '%s'", queue->label);
    queue->native = native;
    return NULL;
}

QUOIN_UNSHARED void quoin_queues_close(quoin_device *device) {
    for (quoin_queue *queue = device->scheduler->queues, *next; queue; queue = next) {
        QUOIN_ASSERT(quoin_queue_is_idle(queue) && !queue->acquired && !queue->fences.first);
        next = queue->next;
        if (queue->native)
            device->ops->queue_destroy(queue->native);
        quoin_free(queue);
    }
}

/* ---- Submitting ---- */

void quoin_queue_submit(quoin_queue *queue) {
    quoin_device *device = queue->device;
    quoin_assert_locked(device);
    quoin_sched_batch *batch = queue->batches.open;
    if (!batch)
        return;
    quoin_batch *backend = &batch->backend;
    QUOIN_ASSERT(backend->serial == queue->batches.submitted + 1);
    for (size_t i = 0; i < batch->after_count; i++) {
        quoin_point after = batch->after[i];
        QUOIN_ASSERT(after.queue != queue && after.serial <= after.queue->batches.submitted);
        if (after.serial > after.queue->batches.completed)
            batch->waits[backend->wait_count++] =
                (quoin_batch_wait){after.queue->native, after.serial};
    }
    backend->timed = queue->windows.timers || device->trace;
    if (device->trace)
        batch->submitted_ns = quoin_now_ns();

    *(queue->batches.newest ? &queue->batches.newest->next : &queue->batches.oldest) = batch;
    queue->batches.newest = batch;
    queue->batches.open = NULL;
    queue->batches.submitted++;
    queue->batches.commands_in_flight += backend->command_count;
    atomic_fetch_add_explicit(&device->scheduler->batch_count, 1, memory_order_relaxed);
    device->ops->submit(queue->native, backend);
    quoin_log_locked(device, QUOIN_LOG_DEBUG, "'%s' submits batch %llu: %zu commands, %zu waits",
                     queue->label, (unsigned long long)backend->serial, backend->command_count,
                     backend->wait_count);
}

/* ---- Queries ---- */

const char *quoin_queue_label(const quoin_queue *queue) {
    return queue->label;
}

void *quoin_queue_backend(const quoin_queue *queue) {
    return queue->native;
}

quoin_point quoin_queue_end(quoin_queue *queue) {
    return (quoin_point){queue, queue->batches.submitted + (queue->batches.open != NULL)};
}

bool quoin_point_has_retired(quoin_point point) {
    return point.serial <= point.queue->batches.retired;
}

bool quoin_queue_is_idle(quoin_queue *queue) {
    return quoin_point_has_retired(quoin_queue_end(queue));
}
