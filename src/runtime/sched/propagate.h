/* propagate.h: passes a late fault on to what depends on it. Private to the scheduler. */
#ifndef QUOIN_RUNTIME_SCHED_PROPAGATE_H
#define QUOIN_RUNTIME_SCHED_PROPAGATE_H

#include "runtime/sched/state.h"

/* The entry is retiring, and has just been given its own failure. Fails its outputs, and the
 * pending commands and the bytes that depend on them. */
QUOIN_LOCKED void quoin_propagate_fault(quoin_device *device, const quoin_entry *origin);

#endif
