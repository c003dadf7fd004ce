/* successors.h: finds the next pending command that a failure in a tracker can affect. Private to
 * the scheduler.
 *
 * Invariant: the command that is asked about follows a pending write of the tracker, or is one. So
 * no later command that accesses the tracker has retired.
 */
#ifndef QUOIN_RUNTIME_SCHED_SUCCESSORS_H
#define QUOIN_RUNTIME_SCHED_SUCCESSORS_H

#include "runtime/sched/state.h"

/* A later command on the tracker of this access, or NULL. No command in between reads or heals
 * bytes within the bounds of the tracker's `reached`, unless it has failed. */
QUOIN_LOCKED quoin_entry *quoin_next_affected(quoin_entry *entry, size_t access);

#endif
