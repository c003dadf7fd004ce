/* issue.h: gives submitted batches to the back end. Private to the scheduler.
 *
 * Most batches are issued as they are submitted. A batch is held on the host, with those behind it,
 *
 *   - until the batches that it follows on other queues have been issued, and on a device with a
 *     watchdog, until they are about to end;
 *   - until its `hold` has retired, for a command that must not run on failed bytes (guard.h);
 *   - until its queue has drained, for a sliced launch (slices.h) or a reset (control.h);
 *   - while the queue has so much in flight that cancelling would be slow (pace.h);
 *   - while a call of the driver needs an idle device (idle.h).
 *
 * Invariant: a batch that is its queue's oldest, and follows no pending batch, is held only for
 * that last reason. Otherwise it has been issued, or its slices are running. So waiting for the
 * oldest work always makes progress.
 */
#ifndef QUOIN_RUNTIME_SCHED_ISSUE_H
#define QUOIN_RUNTIME_SCHED_ISSUE_H

#include "runtime/sched/state.h"

/* Issues what can now be issued, on this queue and on those that wait for it. */
QUOIN_LOCKED void quoin_issue_batches(quoin_queue *queue);

/* The outcome of the queue's oldest batch, which has completed, or whose slices have ended. The
 * caller must settle the batch before it unlocks, and call quoin_issue_batches once it has retired.
 */
QUOIN_LOCKED quoin_outcome quoin_issue_collect(quoin_queue *queue);

#endif
