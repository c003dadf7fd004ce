/* task.h: work for the service thread to do on the host, with no lock held.
 *
 * Invariant: every task runs before its device closes, so it needs no reference to the device.
 */
#ifndef QUOIN_RUNTIME_SCHED_TASK_H
#define QUOIN_RUNTIME_SCHED_TASK_H

#include "runtime/core/device.h"

/* Embed it in what it works on. */
typedef struct quoin_task {
    void (*run)(struct quoin_task *task);

    /* The scheduler's. */
    struct quoin_task *next;
    uint64_t after; /* the sequence number up to which work must have retired */
} quoin_task;

/* The task runs soon. */
QUOIN_LOCKED void quoin_task_post(quoin_device *device, quoin_task *task);

/* The task runs once all the work enqueued so far has retired. */
QUOIN_LOCKED void quoin_task_defer(quoin_device *device, quoin_task *task);

/* Has the service thread make another pass within a tick. */
QUOIN_LOCKED void quoin_task_notify_service(quoin_device *device);

/* For the service thread: runs the posted tasks, and those deferred before this sequence number. */
QUOIN_WAITS void quoin_tasks_run_wait(quoin_device *device, uint64_t first_pending);

#endif
