/* While work comes and goes, the thread makes a pass every tick, so that a launch need not pay for
 * waking it. During a long kernel its passes get ever rarer, and on an idle device it sleeps. */
#include "runtime/sched/service.h"

#include <time.h>

#include "runtime/sched/batch.h"
#include "runtime/sched/cancel.h"
#include "runtime/sched/retire.h"
#include "runtime/sched/timeout.h"

enum { TICK_NS = 200000, STAY_AWAKE_NS = 2000000, LONGEST_POLL_NS = 4000000, MAX_BACK_OFFS = 8 };

/* A closing device waits at least this long for the work that it has cancelled. */
static const uint64_t stop_ns = 1000000000;

/* Submits a batch that has stayed open since the last pass, and retires the completed ones. A batch
 * that another queue holds up is left to that queue's turn. */
QUOIN_WAITS static void poll_queue_wait(quoin_queue *queue) {
    quoin_sched_batch *open = queue->batches.open;
    if (open && open->seen_by_service) {
        quoin_queue_submit(queue);
    } else if (open) {
        open->seen_by_service = true;
        queue->device->scheduler->tasks.notified = true;
    }
    uint64_t submitted = queue->batches.submitted;
    while (queue->batches.retired < submitted &&
           (queue->batches.retired < queue->batches.issued || queue->batches.oldest->slicer) &&
           quoin_point_wait((quoin_point){queue, queue->batches.retired + 1}, 0))
        continue;
}

/* Only this function takes queues off the list, so its place in it survives a wait. */
QUOIN_WAITS static void poll_queues_wait(quoin_queue_pool *pool) {
    quoin_queue *kept = NULL;
    for (quoin_queue **link = &pool->first_busy, *queue; (queue = *link) != NULL;) {
        poll_queue_wait(queue);
        if (quoin_queue_first_batch(queue)) {
            kept = queue;
            link = &queue->next_busy;
            continue;
        }
        queue->listed_busy = false;
        *link = queue->next_busy;
        if (!*link)
            pool->last_busy = kept;
    }
}

/* The lowest sequence number that may not have retired, or UINT64_MAX on an idle device. */
QUOIN_LOCKED static uint64_t first_pending(const quoin_scheduler *scheduler) {
    uint64_t sequence = UINT64_MAX;
    for (const quoin_queue *queue = scheduler->queues.first_busy; queue; queue = queue->next_busy) {
        const quoin_sched_batch *batch = quoin_queue_first_batch(queue);
        if (batch)
            sequence = QUOIN_MIN(sequence, batch->first_sequence);
    }
    return sequence;
}

/* An application that keeps submitting batches retires them too, and a pass would only contend with
 * it for the lock. Sleeps until it stops, or until a pass is overdue. */
QUOIN_WAITS static void back_off_wait(quoin_device *device) {
    atomic_uint_least64_t *batch_count = &device->scheduler->batch_count;
    uint64_t before, batches = atomic_load(batch_count);
    int ticks = 0;
    quoin_device_unlock(device);
    do {
        before = batches;
        nanosleep(&(struct timespec){.tv_nsec = TICK_NS}, NULL);
        batches = atomic_load(batch_count);
    } while (batches != before && ++ticks < MAX_BACK_OFFS);
    quoin_device_lock(device);
}

/* Whether a pass can be put off: no other stream's batch, and no marker, depends on it. */
QUOIN_LOCKED static bool can_back_off(const quoin_scheduler *scheduler) {
    size_t open = 0;
    for (const quoin_queue *queue = scheduler->queues.first_busy; queue; queue = queue->next_busy) {
        if (queue->fences.first)
            return false;
        open += queue->batches.open != NULL;
    }
    return open <= 1;
}

/* Gives idle memory back. Returns when to do so again, or QUOIN_NEVER. */
QUOIN_WAITS static uint64_t maintain_wait(quoin_device *device, uint64_t now_ns) {
    uint64_t due_ns = device->scheduler->service.hooks->maintain_wait(device, now_ns);
    /* Freeing a host page may wait for the device, so that is done only when it is idle. */
    if (first_pending(device->scheduler) != UINT64_MAX)
        return due_ns;
    uint64_t batches_ns = quoin_batches_trim_wait(device, now_ns);
    uint64_t staging_ns = quoin_staging_trim_wait(device, now_ns);
    return QUOIN_MIN(due_ns, QUOIN_MIN(batches_ns, staging_ns));
}

QUOIN_WAITS static void serve_wait(quoin_device *device) {
    quoin_scheduler *scheduler = device->scheduler;
    uint64_t notified_ns = 0, batches = 0;
    while (!scheduler->service.stopping) {
        bool streaming = atomic_load(&scheduler->batch_count) - batches > 1;
        poll_queues_wait(&scheduler->queues);
        batches = atomic_load(&scheduler->batch_count);
        quoin_tasks_run_wait(device, first_pending(scheduler));
        uint64_t now_ns = quoin_now_ns();
        uint64_t deadline_ns = maintain_wait(device, now_ns);
        if (scheduler->service.stopping || scheduler->tasks.ready.first)
            continue;

        if (scheduler->tasks.notified)
            notified_ns = now_ns;
        scheduler->tasks.notified = false;
        if (streaming && can_back_off(scheduler)) {
            back_off_wait(device);
            continue;
        }
        uint64_t quiet_ns = now_ns - notified_ns;
        scheduler->tasks.sleeping = quiet_ns > STAY_AWAKE_NS;
        if (!scheduler->tasks.sleeping)
            deadline_ns = QUOIN_MIN(deadline_ns, now_ns + TICK_NS);
        else if (first_pending(scheduler) != UINT64_MAX)
            deadline_ns = QUOIN_MIN(deadline_ns, now_ns + QUOIN_MIN(quiet_ns / 8, LONGEST_POLL_NS));
        quoin_device_condition_wait(device, &scheduler->wake, deadline_ns);
        scheduler->tasks.sleeping = false;
    }
}

QUOIN_WAITS static void finish_wait(quoin_device *device) {
    quoin_scheduler *scheduler = device->scheduler;
    /* One queue's wait must not keep the others from what a pass does for them. */
    while (scheduler->queues.first_busy) {
        uint64_t deadline_ns = quoin_now_ns() + LONGEST_POLL_NS;
        for (quoin_queue *queue = scheduler->queues.first_busy;
             queue && quoin_queue_wait(queue, deadline_ns);)
            queue = queue->next_busy;
        poll_queues_wait(&scheduler->queues);
    }
    while (scheduler->tasks.ready.first || scheduler->tasks.deferred.first)
        quoin_tasks_run_wait(device, first_pending(scheduler));
}

static void *run(void *argument) {
    quoin_device *device = argument;
    quoin_service *service = &device->scheduler->service;
    /* An interruption is meant for a thread of the application's, so this one must not take it. */
    static const atomic_bool never_interrupted;
    quoin_wait_follow(&never_interrupted);
    quoin_device_lock(device);
    serve_wait(device);
    finish_wait(device);
    bool destroys_device = service->destroys_device;
    service->finished = true;
    quoin_device_announce_change(device);
    quoin_device_unlock(device);
    if (destroys_device) {
        pthread_detach(pthread_self());
        service->hooks->destroy(device);
    }
    return NULL;
}

quoin_error *quoin_service_start(quoin_device *device, const quoin_service_hooks *hooks) {
    device->scheduler->service.hooks = hooks;
    return quoin_thread_start(&device->scheduler->service.thread, 0, run, device);
}

QUOIN_WAITS static bool finished_wait(quoin_device *device, uint64_t limit_ns, bool can_interrupt) {
    const quoin_service *service = &device->scheduler->service;
    uint64_t deadline_ns = quoin_deadline_after(limit_ns);
    while (!service->finished &&
           (can_interrupt ? quoin_device_change_wait(device, deadline_ns)
                          : quoin_device_condition_wait(device, &device->changed, deadline_ns)))
        continue;
    return service->finished;
}

/* Cancels the work that outlasts the wait limit. False if even that does not end it. */
QUOIN_WAITS static bool end_work_wait(quoin_device *device) {
    if (finished_wait(device, device->wait_limit_ns, true))
        return true;
    uint64_t limit_ns =
        quoin_wait_was_interrupted() ? stop_ns : QUOIN_MAX(device->wait_limit_ns, stop_ns);
    quoin_error *error = quoin_timeout_error(device, NULL, device->wait_limit_ns);
    quoin_log_locked(device, QUOIN_LOG_WARNING, "closing the device cancels its work, since %s",
                     quoin_error_message(error));
    quoin_error_release(error);
    quoin_device_unlock(device);
    quoin_queues_cancel(device);
    quoin_device_lock(device);
    return finished_wait(device, limit_ns, false);
}

void quoin_service_stop(quoin_device *device) {
    quoin_service *service = &device->scheduler->service;
    bool in_task = pthread_equal(pthread_self(), service->thread);
    quoin_device_lock(device);
    service->stopping = true;
    pthread_cond_signal(&device->scheduler->wake);
    bool joins = !in_task && end_work_wait(device);
    service->destroys_device = !joins;
    quoin_device_unlock(device);
    if (joins) {
        pthread_join(service->thread, NULL);
        service->hooks->destroy(device);
    }
}
