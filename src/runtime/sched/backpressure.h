/* backpressure.h: holds back a caller whose queue has too much in flight.
 *
 * Both calls wait only for the queue's oldest batches, so the device always has work left to do.
 */
#ifndef QUOIN_RUNTIME_SCHED_BACKPRESSURE_H
#define QUOIN_RUNTIME_SCHED_BACKPRESSURE_H

#include "runtime/sched/queue.h"

/* Until the queue may take another command. quoin_enqueue_wait calls this. */
QUOIN_WAITS void quoin_queue_admit_wait(quoin_queue *queue);

/* Until the queue may take more staging memory. */
QUOIN_WAITS void quoin_staging_admit_wait(quoin_queue *queue);

#endif
