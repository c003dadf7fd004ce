/* retire.h: waits for batches, and retires them.
 *
 * To retire a completed batch is to read its faults, deliver its output and release what it holds.
 * Whichever thread waits does that, for its own batches and for those that they follow. So any wait
 * may run the log and print callbacks, copy the bytes of an asynchronous read, and free storage.
 */
#ifndef QUOIN_RUNTIME_SCHED_RETIRE_H
#define QUOIN_RUNTIME_SCHED_RETIRE_H

#include "runtime/sched/queue.h"

/* Submits the point's batch if it is still open, and retires it. False if the deadline came first.
 */
QUOIN_WAITS bool quoin_point_wait(quoin_point point, uint64_t deadline_ns);

/* The same for everything that has been enqueued on the queue so far. */
QUOIN_WAITS static inline bool quoin_queue_wait(quoin_queue *queue, uint64_t deadline_ns) {
    return quoin_point_wait(quoin_queue_end(queue), deadline_ns);
}

/* Until the back end has everything that has been enqueued on the queue so far, so that work which
 * the application puts on the native queue comes after it. That seldom takes a wait. */
QUOIN_WAITS bool quoin_queue_issue_wait(quoin_queue *queue, uint64_t deadline_ns);

#endif
