/* service.h: the thread that keeps a device going when the application makes no calls.
 *
 * It submits batches that were left open, retires those that nobody waits for, runs tasks, and
 * gives idle memory back.
 */
#ifndef QUOIN_RUNTIME_SCHED_SERVICE_H
#define QUOIN_RUNTIME_SCHED_SERVICE_H

#include "runtime/core/device.h"

/* What the thread needs from the layers above the scheduler. */
typedef struct quoin_service_hooks {
    /* QUOIN_WAITS; called in every pass. Returns when the next call is due, or QUOIN_NEVER. */
    uint64_t (*maintain_wait)(quoin_device *device, uint64_t now_ns);
    /* Frees the device, after the thread has finished. */
    void (*destroy)(quoin_device *device);
} quoin_service_hooks;

/* The hooks must outlive the device. */
QUOIN_MUST_USE quoin_error *quoin_service_start(quoin_device *device,
                                                const quoin_service_hooks *hooks);

/* Finishes all work and tasks, ends the thread, and destroys the device. Called from a task, it
 * returns at once, and the thread does all that after the task. Work that outlasts the wait limit
 * is cancelled, and if it still does not end, the thread is left to finish in the same way. */
QUOIN_UNLOCKED void quoin_service_stop(quoin_device *device);

#endif
