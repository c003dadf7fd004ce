#include "runtime/sched/task.h"

#include "runtime/sched/state.h"

static void append(quoin_task_list *list, quoin_task *task) {
    task->next = NULL;
    *(list->first ? &list->last->next : &list->first) = task;
    list->last = task;
}

static quoin_task *pop(quoin_task_list *list) {
    quoin_task *task = list->first;
    list->first = task->next;
    return task;
}

void quoin_task_post(quoin_device *device, quoin_task *task) {
    quoin_assert_locked(device);
    append(&device->scheduler->tasks.ready, task);
    pthread_cond_signal(&device->scheduler->wake);
}

void quoin_task_defer(quoin_device *device, quoin_task *task) {
    quoin_assert_locked(device);
    task->after = device->scheduler->sequence;
    append(&device->scheduler->tasks.deferred, task);
    quoin_task_notify_service(device);
}

void quoin_task_notify_service(quoin_device *device) {
    quoin_scheduler *scheduler = device->scheduler;
    scheduler->tasks.notified = true;
    if (scheduler->tasks.sleeping) {
        scheduler->tasks.sleeping = false;
        pthread_cond_signal(&scheduler->wake);
    }
}

void quoin_tasks_run_wait(quoin_device *device, uint64_t first_pending) {
    quoin_tasks *tasks = &device->scheduler->tasks;
    while (tasks->deferred.first && tasks->deferred.first->after < first_pending)
        append(&tasks->ready, pop(&tasks->deferred));

    quoin_task_list ready = tasks->ready;
    tasks->ready.first = NULL;
    if (!ready.first)
        return;
    quoin_device_unlock(device);
    while (ready.first) {
        quoin_task *task = pop(&ready);
        task->run(task);
    }
    quoin_device_lock(device);
    tasks->notified = true;
}
