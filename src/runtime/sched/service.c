/* While work comes and goes, the thread makes a pass every tick, so that a launch need not pay for
 * waking it. During a long kernel its passes get ever rarer, and on an idle device it sleeps. */
#include "runtime/sched/service.h"

#include <time.h>

#include "runtime/sched/retire.h"
#include "runtime/sched/state.h"

enum { TICK_NS = 200000, STAY_AWAKE_NS = 2000000, LONGEST_POLL_NS = 4000000, MAX_BACK_OFFS = 8 };

/* Submits the batches that have stayed open since the last pass, and retires the completed ones. */
QUOIN_WAITS static void poll_queues_wait(quoin_scheduler *scheduler) {
    for (quoin_queue *queue = scheduler->queues; queue; queue = queue->next) {
        quoin_sched_batch *open = queue->batches.open;
        if (open && open->seen_by_service) {
            quoin_queue_submit(queue);
        } else if (open) {
            open->seen_by_service = true;
            scheduler->tasks.notified = true;
        }
        uint64_t submitted = queue->batches.submitted;
        while (queue->batches.retired < submitted &&
               quoin_point_wait((quoin_point){queue, queue->batches.retired + 1}, 0))
            continue;
    }
}

/* The lowest sequence number that may not have retired, or UINT64_MAX on an idle device. */
QUOIN_LOCKED static uint64_t first_pending(const quoin_scheduler *scheduler) {
    uint64_t sequence = UINT64_MAX;
    for (const quoin_queue *queue = scheduler->queues; queue; queue = queue->next) {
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
    for (const quoin_queue *queue = scheduler->queues; queue; queue = queue->next) {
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
    uint64_t staging_ns = quoin_staging_trim_wait(device, now_ns);
    return QUOIN_MIN(due_ns, staging_ns);
}

QUOIN_WAITS static void serve_wait(quoin_device *device) {
    quoin_scheduler *scheduler = device->scheduler;
    uint64_t notified_ns = 0, batches = 0;
    while (!scheduler->service.stopping) {
        bool streaming = atomic_load(&scheduler->batch_count) - batches > 1;
        poll_queues_wait(scheduler);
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
    for (quoin_queue *queue = scheduler->queues; queue; queue = queue->next)
        quoin_queue_wait(queue, QUOIN_NEVER);
    while (scheduler->tasks.ready.first || scheduler->tasks.deferred.first)
        quoin_tasks_run_wait(device, first_pending(scheduler));
}

static void *run(void *argument) {
    quoin_device *device = argument;
    const quoin_service *service = &device->scheduler->service;
    quoin_device_lock(device);
    serve_wait(device);
    finish_wait(device);
    bool destroys_device = service->destroys_device;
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

void quoin_service_stop(quoin_device *device) {
    quoin_service *service = &device->scheduler->service;
    bool in_task = pthread_equal(pthread_self(), service->thread);
    quoin_device_lock(device);
    service->stopping = true;
    service->destroys_device = in_task;
    pthread_cond_signal(&device->scheduler->wake);
    quoin_device_unlock(device);
    if (!in_task) {
        pthread_join(service->thread, NULL);
        service->hooks->destroy(device);
    }
}
