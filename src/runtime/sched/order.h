/* order.h: makes a queue wait for conflicting work on other queues. Private to the scheduler. */
#ifndef QUOIN_RUNTIME_SCHED_ORDER_H
#define QUOIN_RUNTIME_SCHED_ORDER_H

#include "runtime/sched/state.h"

/* On success the queue has an open batch that follows every use that conflicts with the accesses,
 * and each tracker is ready for quoin_uses_record. Batches of any queue may have been submitted. */
QUOIN_LOCKED QUOIN_MUST_USE quoin_error *
quoin_order_accesses(quoin_queue *queue, const quoin_access *accesses, size_t count);

#endif
