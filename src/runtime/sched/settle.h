/* settle.h: finds out how commands ended, and passes their failures on. Private to the scheduler.
 *
 * Invariant: the commands of a batch are settled in order. So one that depends on a failed command
 * has been skipped by then, and a fault that it met on the failed bytes is never reported.
 */
#ifndef QUOIN_RUNTIME_SCHED_SETTLE_H
#define QUOIN_RUNTIME_SCHED_SETTLE_H

#include "runtime/sched/state.h"

/* A batch's on_stop, whose context is the quoin_sched_batch: settles one command before the back
 * end goes on, so that what depends on it never runs. */
QUOIN_UNLOCKED void quoin_settle_stopped(void *context, size_t command);

/* Gives each command of a completed batch its final failure, if any, and reports it. Leaves the
 * records zeroed. Borrows the error, which is the batch's own or NULL. */
QUOIN_LOCKED void quoin_settle_batch(quoin_sched_batch *batch, quoin_error *error);

#endif
