/* marker.h: a point in a queue that the application can wait for.
 *
 * Invariant: a queue's markers are in serial order. A marker is reached, its read delivered, before
 * its batch counts as retired.
 *
 * Threading: locked, but for the counts. A marker that is reached never changes again.
 */
#ifndef QUOIN_RUNTIME_MARKER_H
#define QUOIN_RUNTIME_MARKER_H

#include "runtime/sched/queue.h"

struct quoin_marker {
    quoin_task task;     /* calls back */
    atomic_size_t refs;  /* the application's; together they retain the device */
    atomic_uint holders; /* one for all of those, and one until it has been reached and called */
    quoin_device *device;
    quoin_marker_callback *callback;
    void *user;

    quoin_point point;
    quoin_window window;
    struct quoin_snapshot *read; /* owned; delivered when the point is reached */
    quoin_text doing;            /* heads its failure's story, if it is a read's */
    bool timed, reached;
    quoin_marker *next;
};

/* Needs no lock. A bad descriptor becomes the marker's failure. NULL if the host is out of memory.
 */
quoin_marker *quoin_marker_allocate(quoin_device *device, const quoin_marker_desc *desc);

/* One of these two follows: the marker is reached with the queue's work so far, or at once. */
void quoin_marker_enqueue(quoin_marker *marker, quoin_queue *queue);
void quoin_marker_reach(quoin_marker *marker);

/* Waits. Reaches the markers up to the serial, which is retiring. */
void quoin_markers_reach(quoin_queue *queue, uint64_t serial);

#endif
