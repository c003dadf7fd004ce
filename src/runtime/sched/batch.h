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

/* Frees the batches, if they are many and all have been spare for a while; a time of QUOIN_NEVER
 * skips that wait. Returns when to call it again, or QUOIN_NEVER. */
QUOIN_WAITS uint64_t quoin_batches_trim_wait(quoin_device *device, uint64_t now_ns);

void quoin_batches_close(quoin_device *device);

#endif
