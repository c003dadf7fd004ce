/* batch.h: opens batches, from a pool. Private to the scheduler. */
#ifndef QUOIN_RUNTIME_SCHED_BATCH_H
#define QUOIN_RUNTIME_SCHED_BATCH_H

#include "runtime/sched/state.h"

/* Gives a queue that has no open batch an empty one. */
QUOIN_LOCKED QUOIN_MUST_USE quoin_error *quoin_batch_open(quoin_queue *queue);

/* Makes the arena of an empty batch this large. False if the host is out of memory. */
QUOIN_MUST_USE bool quoin_batch_grow_arena(quoin_sched_batch *batch, size_t size);

/* Returns a batch that has retired to the pool. */
QUOIN_LOCKED void quoin_batch_recycle(quoin_device *device, quoin_sched_batch *batch);

/* Frees most of the spare batches, once none has been submitted for a while. Returns when to call
 * it again, or QUOIN_NEVER. */
QUOIN_LOCKED uint64_t quoin_batches_trim(quoin_device *device, uint64_t now_ns);

void quoin_batches_close(quoin_device *device);

#endif
