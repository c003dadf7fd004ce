/* place.h: what a command for a GPU needs of its batch. Private to the scheduler. */
#ifndef QUOIN_RUNTIME_SCHED_PLACE_H
#define QUOIN_RUNTIME_SCHED_PLACE_H

#include "runtime/sched/enqueue.h"
#include "runtime/sched/state.h"

/* The command has just been written into the slot, and will take `bytes` of the open batch's arena.
 * Gives a launch its control block, its guard and its slices, and the batch its hold and its cost.
 *
 * False if the open batch does not suit the command. The caller must then write it again, into a
 * batch that also has room for `extra_bytes`, which is 0 at first. */
QUOIN_LOCKED bool quoin_place_command(quoin_queue *queue, const quoin_work *work,
                                      const quoin_slot *slot, size_t bytes, size_t *extra_bytes);

#endif
