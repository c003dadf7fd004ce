/* slices.h: runs one launch as several ranges of its groups. Private to the scheduler.
 *
 * A sliced launch is alone in its batch, and starts once the batches before it have retired. Each
 * slice is a batch of the back end's, which the rest of the scheduler never sees: to that, the
 * launch is one entry with one fault record, in a batch that is held until the last slice has
 * ended.
 */
#ifndef QUOIN_RUNTIME_SCHED_SLICES_H
#define QUOIN_RUNTIME_SCHED_SLICES_H

#include "runtime/sched/state.h"

/* How much of the batch's arena the slices of a launch need. */
size_t quoin_slices_bytes(const quoin_dispatch *dispatch);

/* Makes the open batch, whose first command has been written, a sliced one. */
QUOIN_LOCKED void quoin_slices_prepare(quoin_sched_batch *batch, void *memory);

bool quoin_slices_have_started(const quoin_sched_batch *batch);

/* Whether some have yet to start. None do once the launch has failed. */
bool quoin_slices_remain(const quoin_sched_batch *batch);

/* For a queue's oldest batch: collects the slices that have completed, and starts more, unless the
 * device must stay idle. Returns the back end's serial of the slice to wait for next, or 0 if none
 * is running. */
QUOIN_LOCKED uint64_t quoin_slices_advance(quoin_sched_batch *batch);

/* The outcome of a launch that has ended. */
QUOIN_LOCKED quoin_outcome quoin_slices_finish(quoin_sched_batch *batch);

#endif
