/* scheduler.h: the life of a device's scheduler. Work enters it through enqueue.h. */
#ifndef QUOIN_RUNTIME_SCHED_SCHEDULER_H
#define QUOIN_RUNTIME_SCHED_SCHEDULER_H

#include "runtime/core/device.h"

/* Sets device->scheduler. */
QUOIN_MUST_USE quoin_error *quoin_scheduler_open(quoin_device *device);

/* For a device that has no work left, and no service thread. Accepts one that has no scheduler. */
void quoin_scheduler_close(quoin_device *device);

/* Frees what a burst of work has left the scheduler with, if the device is idle. */
QUOIN_WAITS void quoin_scheduler_trim_wait(quoin_device *device);

/* Sets the counts of launches and batches. */
QUOIN_LOCKED void quoin_scheduler_count(quoin_device *device, quoin_stats *stats);

#endif
