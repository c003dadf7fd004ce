/* backpressure.h: holds back a caller whose queue has too much in flight.
 *
 * Both calls wait only for the queue's oldest batches, so the device always has work left to do.
 * Each wait fails if the device's wait limit passes first.
 */
#ifndef QUOIN_RUNTIME_SCHED_BACKPRESSURE_H
#define QUOIN_RUNTIME_SCHED_BACKPRESSURE_H

#include "runtime/sched/queue.h"

/* Until the queue may take another command. quoin_enqueue_wait calls this. */
QUOIN_WAITS QUOIN_MUST_USE quoin_error *quoin_queue_admit_wait(quoin_queue *queue);

/* Until the queue may take more staging memory. */
QUOIN_WAITS QUOIN_MUST_USE quoin_error *quoin_staging_admit_wait(quoin_queue *queue);

#endif
