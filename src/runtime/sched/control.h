/* control.h: the block of device memory through which a queue's GPU kernels learn that they must
 * stop (quoin_abi_control). Private to the scheduler. A back end that watches records has none.
 *
 * Invariant: once the host has found a fault, or has cancelled, the block is reset before any more
 * commands are issued, and with none in flight. So a command never meets the mark of an earlier one
 * that had the same number.
 *
 * Invariant: only the host writes the block's epoch, and it only raises it. So a store that has
 * arrived stops a kernel whenever that starts, and nothing more needs the device lock.
 */
#ifndef QUOIN_RUNTIME_SCHED_CONTROL_H
#define QUOIN_RUNTIME_SCHED_CONTROL_H

#include "runtime/sched/state.h"

enum { QUOIN_RESET_COMMANDS = 1 };

/* Gives the queue its block, if it needs one and has none yet. */
QUOIN_LOCKED QUOIN_MUST_USE quoin_error *quoin_control_allocate(quoin_queue *queue);

/* Points the open batch's next command, whose arguments are `header`, at the block. */
QUOIN_LOCKED void quoin_control_bind(const quoin_queue *queue, quoin_dispatch *dispatch,
                                     quoin_abi_header *header);

QUOIN_LOCKED static inline bool quoin_control_needs_reset(const quoin_queue *queue) {
    return !queue->control.is_reset && queue->control.block.page;
}

/* False until the queue's first commands are issued. The batches before those are empty. */
QUOIN_LOCKED static inline bool quoin_control_is_used(const quoin_queue *queue) {
    return queue->control.is_used;
}

/* Resets the block if it needs that. If it is used, the queue must have drained. Returns how many
 * commands it wrote for the purpose, which must be the first of the batch. */
QUOIN_LOCKED size_t quoin_control_reset(quoin_queue *queue,
                                        quoin_command commands[QUOIN_RESET_COMMANDS],
                                        quoin_batch *batch);

/* Marks a command that the host knows to have failed, so that its loops end. That matters after a
 * failed batch, which leaves no mark of its own. It is done only where the host reaches the block.
 */
QUOIN_LOCKED void quoin_control_stop_command(const quoin_entry *entry);

/* Tells the kernels in flight to stop. Needs no lock. quoin_queue_finish_cancel must follow. */
void quoin_control_interrupt(quoin_queue *queue);

/* Gives later commands a new epoch, so that they alone run. */
QUOIN_LOCKED void quoin_control_cancel(quoin_queue *queue);

void quoin_control_close(quoin_device *device);

#endif
