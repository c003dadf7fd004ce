#include "runtime/sched/queue.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "runtime/core/trace.h"
#include "runtime/sched/control.h"
#include "runtime/sched/guard.h"
#include "runtime/sched/issue.h"

/* ---- The pool of queues ---- */

/* A blocking read may have joined a queue after it was listed. That one is listed again later. */
QUOIN_LOCKED static quoin_queue *take_spare(quoin_queue_pool *pool) {
    while (pool->spare) {
        quoin_queue *queue = pool->spare;
        pool->spare = queue->next_spare;
        queue->listed_spare = false;
        if (quoin_queue_is_idle(queue))
            return queue;
    }
    return NULL;
}

quoin_queue *quoin_queue_acquire(quoin_device *device, const char *label) {
    quoin_assert_locked(device);
    quoin_queue_pool *pool = &device->scheduler->queues;
    quoin_queue *queue = take_spare(pool);
    if (!queue) {
        queue = quoin_alloc_zeroed(1, sizeof *queue);
        if (!queue)
            return NULL;
        queue->device = device;
        pthread_mutex_init(&queue->interrupt.mutex, NULL);
        queue->index = pool->count++;
        queue->next = pool->all;
        pool->all = queue;
    }
    queue->acquired = true;
    if (queue->issue.is_adopted)
        quoin_error_release(device->ops->queue_adopt(queue->native, false, NULL));
    queue->issue.is_shared = queue->issue.is_adopted = false;
    queue->issue.borrowers = 0;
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
    quoin_queue_recycle_if_unused(queue);
}

void quoin_queue_recycle_if_unused(quoin_queue *queue) {
    quoin_queue_pool *pool = &queue->device->scheduler->queues;
    if (queue->acquired || queue->listed_spare || !quoin_queue_is_idle(queue))
        return;
    queue->listed_spare = true;
    queue->next_spare = pool->spare;
    pool->spare = queue;
}

quoin_error *quoin_queue_start(quoin_queue *queue) {
    quoin_device *device = queue->device;
    if (device->lost)
        return quoin_error_retain(device->lost);
    if (queue->native)
        return NULL;
    void *native = NULL;
    quoin_error *error = quoin_control_allocate(queue);
    if (!error)
        error = device->ops->queue_create(device->native, queue->label, &native);
    if (error)
        return quoin_error_wrap(error, "making a queue for '%s'", queue->label);
    queue->native = native;
    return NULL;
}

quoin_error *quoin_queue_adopt(quoin_queue *queue, void *native) {
    QUOIN_ASSERT(queue->native && quoin_queue_is_idle(queue));
    quoin_error *error = queue->device->ops->queue_adopt(queue->native, true, native);
    queue->issue.is_shared = queue->issue.is_adopted = !error;
    return error;
}

bool quoin_queue_is_adopted(const quoin_queue *queue) {
    return queue->issue.is_adopted;
}

void quoin_queue_lend(quoin_queue *queue) {
    queue->issue.borrowers++;
}

void quoin_queue_take_back(quoin_queue *queue) {
    queue->issue.borrowers -= queue->issue.borrowers > 0;
    queue->issue.lent_serial = queue->batches.submitted;
}

QUOIN_UNSHARED void quoin_queues_close(quoin_device *device) {
    for (quoin_queue *queue = device->scheduler->queues.all, *next; queue; queue = next) {
        QUOIN_ASSERT(quoin_queue_is_idle(queue) && !queue->acquired && !queue->fences.first);
        next = queue->next;
        if (queue->native)
            device->ops->queue_destroy(queue->native);
        quoin_guard_close(queue);
        pthread_mutex_destroy(&queue->interrupt.mutex);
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
    QUOIN_ASSERT(batch->serial == queue->batches.submitted + 1);
    batch->timed = queue->windows.timers || device->times_each_kernel;
    if (batch->timed || device->trace)
        batch->submitted_ns = quoin_now_ns();

    *(queue->batches.newest ? &queue->batches.newest->next : &queue->batches.oldest) = batch;
    queue->batches.newest = batch;
    queue->batches.open = NULL;
    queue->batches.submitted++;
    queue->batches.commands_in_flight += batch->count;
    queue->batches.commands_submitted += (uint32_t)batch->count;
    atomic_fetch_add_explicit(&device->scheduler->batch_count, 1, memory_order_relaxed);
    if (!queue->issue.first_held) {
        queue->issue.first_held = batch;
        quoin_issue_batches(queue);
    }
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
