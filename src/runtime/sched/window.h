/* window.h: a range of a queue's calls, with its first failure and its time on the device.
 *
 * A sync reports the window since the previous sync, a marker the one since the previous marker,
 * and a profile the one between its two ends.
 *
 * Invariant: a window holds the failure of its earliest failed call, whatever the order in which
 * the failures were found.
 */
#ifndef QUOIN_RUNTIME_SCHED_WINDOW_H
#define QUOIN_RUNTIME_SCHED_WINDOW_H

#include "runtime/sched/queue.h"

/* A zeroed window holds no call. */
typedef struct quoin_window {
    /* The results. The window's owner releases the failure. */
    quoin_failure *failure;
    uint64_t start_ns, end_ns, launches;
    int64_t clock_offset_ns; /* takes those times from the device's clock to the host's */

    /* The scheduler's. */
    uint64_t after, until; /* it holds the sequence numbers in (after, until] */
    uint64_t failure_sequence;
    bool is_sync;
    struct quoin_window *next;
} quoin_window;

/* Tells the queue's windows that the current call has failed. Borrows the failure. */
QUOIN_LOCKED void quoin_windows_fail_now(quoin_queue *queue, quoin_failure *failure);

/* The window's failure, or else the loss of the device, or else NULL. */
QUOIN_LOCKED QUOIN_MUST_USE quoin_error *quoin_window_error(const quoin_queue *queue,
                                                            const quoin_window *window);

/* ---- Profiles ---- */

/* The window holds the calls from open to end. It gets their results until it is closed, and must
 * stay in place until then. */
QUOIN_LOCKED void quoin_window_open(quoin_queue *queue, quoin_window *window);
QUOIN_LOCKED void quoin_window_end(quoin_queue *queue, quoin_window *window);
QUOIN_LOCKED void quoin_window_close(quoin_queue *queue, quoin_window *window);

/* The device times the batches that a queue submits while it has a timer. */
QUOIN_LOCKED void quoin_windows_add_timer(quoin_queue *queue);
QUOIN_LOCKED void quoin_windows_remove_timer(quoin_queue *queue);
QUOIN_LOCKED bool quoin_windows_are_timed(const quoin_queue *queue);

/* ---- Syncs and markers ---- */

/* Opens a window on the calls that no finished sync has reported. */
QUOIN_LOCKED void quoin_window_open_sync(quoin_queue *queue, quoin_window *window);

/* If the sync timed out, its calls are left for the next one to report. */
QUOIN_LOCKED void quoin_window_close_sync(quoin_queue *queue, quoin_window *window, bool timed_out);

/* The calls since this was last called. The result is for a fence. */
QUOIN_LOCKED quoin_window quoin_window_take_since_marker(quoin_queue *queue);

/* ---- For the scheduler ---- */

/* When the queue is acquired, and when it is released. */
QUOIN_LOCKED void quoin_windows_start(quoin_queue *queue);
QUOIN_LOCKED void quoin_windows_stop(quoin_queue *queue);

/* Tell the queue's windows of an earlier call that has failed, or of a batch that has run. */
QUOIN_LOCKED void quoin_windows_fail(quoin_queue *queue, uint64_t sequence, quoin_failure *failure);
QUOIN_LOCKED void quoin_windows_time(quoin_queue *queue, uint64_t sequence, uint64_t launches,
                                     uint64_t start_ns, uint64_t end_ns);

#endif
