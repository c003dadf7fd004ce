/* timeout.h: the error for a wait that has reached its limit. */
#ifndef QUOIN_RUNTIME_SCHED_TIMEOUT_H
#define QUOIN_RUNTIME_SCHED_TIMEOUT_H

#include "runtime/sched/queue.h"

/* QUOIN_TIMED_OUT, naming the work that holds the queue up, and any fault that it has recorded. The
 * queue is NULL if the wait was for something else, such as a host lock: the device's oldest work
 * is then named. */
QUOIN_LOCKED QUOIN_MUST_USE quoin_error *quoin_timeout_error(quoin_device *device,
                                                             quoin_queue *queue, uint64_t limit_ns);

#endif
