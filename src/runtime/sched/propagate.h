/* propagate.h: passes a late failure on to what depends on it. Private to the scheduler. */
#ifndef QUOIN_RUNTIME_SCHED_PROPAGATE_H
#define QUOIN_RUNTIME_SCHED_PROPAGATE_H

#include "runtime/sched/state.h"

/* One pass over the commands that some failures reach. Zeroed at first. The lock is kept from the
 * first origin to the end of the pass. */
typedef struct quoin_sweep {
    quoin_entry *heap;
    quoin_tracker *reached;
} quoin_sweep;

/* Gives a pending command, which has no failure yet, this one. Borrows it. */
QUOIN_LOCKED void quoin_sweep_fail(quoin_sweep *sweep, quoin_entry *origin, quoin_failure *failure);

/* An indirect launch had no groups. So it heals nothing, and what it displaced comes back. */
QUOIN_LOCKED void quoin_sweep_restore(quoin_sweep *sweep, quoin_entry *origin);

/* Fails the outputs of the origins, and the pending commands and the bytes that depend on them. */
QUOIN_LOCKED void quoin_sweep_run(quoin_sweep *sweep);

/* Clears from a map the failures that an access of the command heals. An indirect launch keeps a
 * copy of those that it may heal. False if there are none, or it must not heal them. */
QUOIN_LOCKED bool quoin_entry_heal(quoin_entry *entry, size_t access, quoin_failure_map *failures);

/* Frees those copies. */
QUOIN_LOCKED void quoin_entry_drop_displaced(quoin_entry *entry);

#endif
