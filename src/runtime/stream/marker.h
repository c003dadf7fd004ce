/* marker.h: a point in a stream that the application can wait for, or be called back at.
 *
 * Threading: the device lock guards a marker until it is reached. After that it never changes, but
 * for its counts.
 */
#ifndef QUOIN_RUNTIME_STREAM_MARKER_H
#define QUOIN_RUNTIME_STREAM_MARKER_H

#include "runtime/sched/fence.h"
#include "runtime/sched/task.h"

struct quoin_marker {
    atomic_size_t refs; /* the application's; together they retain the device */
    atomic_uint
        owners; /* one for all of those, and one until it has been reached and called back */
    quoin_device *device;
    quoin_marker_callback *callback;
    void *user;
    quoin_task call_back;

    quoin_fence fence; /* its window holds the marker's failure and times */
    bool timed;
    bool reached QUOIN_GUARDED;
    uint64_t reached_ns; /* if it is timed */

    /* Of an asynchronous read. */
    void *read;
    quoin_text action; /* the last line of the marker's error */
};

/* A bad descriptor becomes the marker's failure. NULL for a NULL stream, or if the host is out of
 * memory. The marker of an inherited stream has failed, and needs nothing more. */
QUOIN_UNLOCKED quoin_marker *quoin_marker_allocate(quoin_stream *stream,
                                                   const quoin_marker_desc *desc);

/* Called once for every marker: at once, or when its fence is reached. */
QUOIN_LOCKED void quoin_marker_reach(quoin_marker *marker);

#endif
