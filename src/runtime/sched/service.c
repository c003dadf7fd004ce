/* service.c: the thread that keeps a device going when no caller does.
 *
 * While work comes and goes it looks once a tick, so that a launch need not pay for waking it.
 * Behind a long kernel it looks ever more rarely, and on an idle device it sleeps.
 */
#include <time.h>

#include "runtime/resource/memory.h"
#include "runtime/sched/queue.h"

enum { TICK_NS = 200000, LINGER_NS = 2000000, LONGEST_POLL_NS = 4000000, MAX_NAPS = 8 };

static void tasks_append(quoin_task_list *list, quoin_task *task) {
    task->next = NULL;
    *(list->first ? &list->last->next : &list->first) = task;
    list->last = task;
}

static quoin_task *tasks_pop(quoin_task_list *list) {
    quoin_task *task = list->first;
    list->first = task->next;
    return task;
}

void quoin_service_post(quoin_device *device, quoin_task *task) {
    tasks_append(&device->service.ready, task);
    pthread_cond_signal(&device->service.wake);
}

void quoin_service_defer(quoin_device *device, quoin_task *task) {
    task->after = device->place;
    tasks_append(&device->service.waiting, task);
    quoin_service_stir(device);
}

/* Submits the batches that have stayed open since the last look, and retires the completed. */
static void tend_queues(quoin_device *device) {
    for (quoin_queue *queue = device->queues; queue; queue = queue->next) {
        if (queue->open && queue->open->noticed) {
            quoin_queue_submit(queue);
        } else if (queue->open) {
            queue->open->noticed = true;
            device->service.stirred = true;
        }
        uint64_t submitted = queue->submitted;
        while (queue->retired < submitted && quoin_queue_await(queue, queue->retired + 1, 0))
            continue;
    }
}

/* The earliest place that may not have retired, or UINT64_MAX on an idle device. */
static uint64_t first_pending_place(const quoin_device *device) {
    uint64_t place = UINT64_MAX;
    for (const quoin_queue *queue = device->queues; queue; queue = queue->next) {
        const quoin_work *work = queue->oldest ? queue->oldest : queue->open;
        if (work)
            place = QUOIN_MIN(place, work->place);
    }
    return place;
}

static void run_tasks(quoin_device *device) {
    quoin_service *service = &device->service;
    uint64_t pending = first_pending_place(device);
    while (service->waiting.first && service->waiting.first->after < pending)
        tasks_append(&service->ready, tasks_pop(&service->waiting));

    quoin_task_list tasks = service->ready;
    service->ready.first = NULL;
    if (!tasks.first)
        return;
    quoin_device_unlock(device);
    while (tasks.first) {
        quoin_task *task = tasks_pop(&tasks);
        task->run(task);
    }
    quoin_device_lock(device);
    service->stirred = true;
}

/* An application that keeps submitting batches retires them too, and a look would only fight it
 * for the lock. Naps, without the lock, until it stops or a look is overdue. */
static void stand_back(quoin_device *device) {
    uint64_t before, batches = atomic_load(&device->batches);
    int naps = 0;
    quoin_device_unlock(device);
    do {
        before = batches;
        nanosleep(&(struct timespec){.tv_nsec = TICK_NS}, NULL);
        batches = atomic_load(&device->batches);
    } while (batches != before && ++naps < MAX_NAPS);
    quoin_device_lock(device);
}

/* Whether a look can be put off: no other stream's batch, and no callback, depends on it. */
static bool can_stand_back(const quoin_device *device) {
    size_t open = 0;
    for (const quoin_queue *queue = device->queues; queue; queue = queue->next) {
        if (queue->first_marker)
            return false;
        open += queue->open != NULL;
    }
    return open <= 1;
}

static void finish_work(quoin_device *device) {
    for (quoin_queue *queue = device->queues; queue; queue = queue->next)
        quoin_queue_await(queue, quoin_queue_latest(queue), QUOIN_NEVER);
    while (device->service.ready.first || device->service.waiting.first)
        run_tasks(device);
}

static void *serve(void *argument) {
    quoin_device *device = argument;
    quoin_service *service = &device->service;
    uint64_t stirred_ns = 0, batches = 0;
    quoin_device_lock(device);
    while (!service->stopping) {
        bool streaming = atomic_load(&device->batches) - batches > 1;
        tend_queues(device);
        batches = atomic_load(&device->batches);
        run_tasks(device);
        uint64_t now_ns = quoin_now_ns();
        uint64_t deadline_ns = quoin_memory_tend(device, now_ns);
        /* Freeing a host page may wait for the device. */
        if (first_pending_place(device) == UINT64_MAX) {
            uint64_t staging_ns = quoin_staging_tend(device, now_ns);
            deadline_ns = QUOIN_MIN(deadline_ns, staging_ns);
        }
        if (service->stopping || service->ready.first)
            continue;

        if (service->stirred)
            stirred_ns = now_ns;
        service->stirred = false;
        if (streaming && can_stand_back(device)) {
            stand_back(device);
            continue;
        }
        uint64_t quiet_ns = now_ns - stirred_ns;
        service->dozing = quiet_ns > LINGER_NS;
        if (!service->dozing)
            deadline_ns = QUOIN_MIN(deadline_ns, now_ns + TICK_NS);
        else if (first_pending_place(device) != UINT64_MAX)
            deadline_ns = QUOIN_MIN(deadline_ns, now_ns + QUOIN_MIN(quiet_ns / 8, LONGEST_POLL_NS));
        quoin_condition_wait(&service->wake, &device->lock, deadline_ns);
        service->dozing = false;
    }
    finish_work(device);
    bool closes = service->closes;
    quoin_device_unlock(device);
    if (closes) {
        pthread_detach(pthread_self());
        quoin_device_destroy(device);
    }
    return NULL;
}

quoin_error *quoin_service_start(quoin_device *device) {
    return quoin_thread_start(&device->service.thread, 0, serve, device);
}

void quoin_service_close(quoin_device *device) {
    quoin_service *service = &device->service;
    bool in_task = pthread_equal(pthread_self(), service->thread);
    quoin_device_lock(device);
    service->stopping = true;
    service->closes = in_task;
    pthread_cond_signal(&service->wake);
    quoin_device_unlock(device);
    if (!in_task) {
        pthread_join(service->thread, NULL);
        quoin_device_destroy(device);
    }
}
