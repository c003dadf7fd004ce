/* backend_wait.h: waits for the back end, in rounds that the application can interrupt. Private to
 * the scheduler. */
#ifndef QUOIN_RUNTIME_SCHED_BACKEND_WAIT_H
#define QUOIN_RUNTIME_SCHED_BACKEND_WAIT_H

#include "runtime/sched/state.h"

/* Until the back end has completed a serial of its own. False if the deadline came first. */
QUOIN_WAITS bool quoin_backend_wait(quoin_queue *queue, uint64_t backend_serial,
                                    uint64_t deadline_ns);

#endif
