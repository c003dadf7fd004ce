/* window.h: a stretch of a queue's work, as syncs, markers and profiles see it.
 *
 * Invariant: a window holds the failure with the earliest place among those in it, whatever the
 * order in which they came to light.
 *
 * Threading: everything here is locked.
 */
#ifndef QUOIN_RUNTIME_WINDOW_H
#define QUOIN_RUNTIME_WINDOW_H

#include "runtime/core/device.h"
#include "runtime/core/failure.h"

typedef struct quoin_window {
    uint64_t after, until; /* it holds the places in (after, until] */
    quoin_failure *failure;
    uint64_t failure_place;
    uint64_t start_ns, end_ns, launches;
    bool syncs;
    struct quoin_window *next;
} quoin_window;

/* An empty window on all the work to come. */
static inline quoin_window quoin_window_from_now(const quoin_device *device) {
    return (quoin_window){.after = device->place, .until = UINT64_MAX};
}

/* Borrows the failure, and ignores a place outside the window. */
void quoin_window_fail(quoin_window *window, uint64_t place, quoin_failure *failure);

/* An open window hears of its queue's work until it is closed. */
void quoin_window_open(quoin_queue *queue, quoin_window *window);
void quoin_window_close(quoin_queue *queue, quoin_window *window);

/* Tells all of the queue's windows of a failure, or of a batch that has run. */
void quoin_windows_fail(quoin_queue *queue, uint64_t place, quoin_failure *failure);
void quoin_windows_time(quoin_queue *queue, uint64_t place, uint64_t launches, uint64_t start_ns,
                        uint64_t end_ns);

#endif
