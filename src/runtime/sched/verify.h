/* verify.h: checks the scheduler's invariants, for tests. */
#ifndef QUOIN_RUNTIME_SCHED_VERIFY_H
#define QUOIN_RUNTIME_SCHED_VERIFY_H

#include "runtime/sched/tracker.h"

/* Both return NULL, or a description of an invariant that does not hold. The first visits every
 * queue and every pending command, and the trackers that they access. */
QUOIN_LOCKED const char *quoin_scheduler_verify(quoin_device *device);
QUOIN_LOCKED const char *quoin_tracker_verify(quoin_tracker *tracker);

#endif
