/* fence.h: calls a function when a queue's work so far has finished. Markers are built on it.
 *
 * Invariant: a fence is reached before its batch counts as retired, so no wait for that batch ends
 * sooner.
 */
#ifndef QUOIN_RUNTIME_SCHED_FENCE_H
#define QUOIN_RUNTIME_SCHED_FENCE_H

#include "runtime/sched/window.h"

typedef struct quoin_fence {
    /* The caller sets these two. */
    void (*on_reached_wait)(struct quoin_fence *fence); /* called once; may free the fence */
    quoin_window window; /* gets the results of its calls until the fence is reached */

    /* Set by quoin_fence_add_wait. */
    quoin_point point;
    uint64_t sequence;
    struct quoin_fence *next;
} quoin_fence;

/* On an idle queue the fence is reached at once. */
QUOIN_WAITS void quoin_fence_add_wait(quoin_queue *queue, quoin_fence *fence);

/* Tells the queue's windows that the call which added the fence has failed. Borrows the failure. */
QUOIN_LOCKED void quoin_fence_fail(const quoin_fence *fence, quoin_failure *failure);

/* For the scheduler: reaches the fences up to the serial. */
QUOIN_WAITS void quoin_fences_reach_wait(quoin_queue *queue, uint64_t serial);

#endif
