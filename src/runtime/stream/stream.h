/* stream.h: a stream is the application's handle on a queue.
 *
 * Invariant: every reference to a stream is also one to its device, except that of the thread
 * which owns it. Its queue is its alone while it lives.
 *
 * Threading: constant, but for the counts and what the device's lock guards.
 */
#ifndef QUOIN_RUNTIME_STREAM_H
#define QUOIN_RUNTIME_STREAM_H

#include "runtime/core/device.h"
#include "runtime/core/failure.h"

struct quoin_stream {
    atomic_size_t refs;
    quoin_device *device;
    quoin_queue *queue;
    bool dry_run, timed;
    quoin_allocation allocation; /* locked; what QUOIN_ALLOCATION_AUTO means on this stream */
    uint64_t thread;             /* its owner, or 0 */
    quoin_stream *next;          /* locked; among the device's thread streams */
};

/* Both accept a NULL stream. The first logs a root cause, and consumes the error. The second takes
 * the lock, tells the stream that a call has failed, consumes the failure and returns its code. */
quoin_failure *quoin_stream_failure(quoin_stream *stream, quoin_error *cause);
quoin_code quoin_stream_fail(quoin_stream *stream, quoin_failure *failure);

/* The open devices are known, so that a thread that ends can give its streams back. Leaving also
 * ends the device's thread streams. Neither is called with the device's lock. */
void quoin_thread_streams_join(quoin_device *device);
void quoin_thread_streams_leave(quoin_device *device);

#endif
