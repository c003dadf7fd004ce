/* stream.h: streams, and markers in them. Include <quoin/quoin.h>, not this file. */
#ifndef QUOIN_STREAM_H
#define QUOIN_STREAM_H

#include <quoin/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Streams only allow work to overlap: Quoin orders whatever conflicts. Work starts by itself a
 * fraction of a millisecond after it is enqueued, and goes on after its stream is released. */
typedef struct quoin_stream_desc {
    const char *label; /* names the stream in errors and traces */
    /* Launches are checked and compiled but not run, and neither set nor heal failures. Transfers
     * run as usual. */
    bool dry_run;
    bool timed; /* its markers have device times, and each one ends a batch */
    uint64_t reserved[4];
} quoin_stream_desc;

/* The calling thread's own stream. Borrowed: valid until the thread ends or the device closes,
 * unless it is retained. Its work outlives the thread. NULL if the host is out of memory. */
QUOIN_API quoin_stream *quoin_device_stream(quoin_device *device);

/* On failure *stream is NULL. */
QUOIN_API QUOIN_MUST_USE quoin_error *
quoin_stream_create(quoin_device *device, const quoin_stream_desc *desc, quoin_stream **stream);
QUOIN_API quoin_stream *quoin_stream_retain(quoin_stream *stream);
QUOIN_API void quoin_stream_release(quoin_stream *stream);

/* The stream's device. Borrowed. */
QUOIN_API quoin_device *quoin_stream_device(quoin_stream *stream);

/* Starts the enqueued work now. Never needed for results. Once the caller has the stream's native
 * queue, this returns only when all the work is on that queue, which can take a wait. */
QUOIN_API void quoin_stream_flush(quoin_stream *stream);

/* Drops the stream's work that has not started, and stops what is running. The outputs of both fail
 * with QUOIN_CANCELLED, and so does whatever is computed from them, on any stream. Work that has
 * finished keeps its results, and later work runs as usual, once the other streams' work that the
 * cancelled work was waiting for has ended. Any thread may call it, and it does not
 * wait. docs/failures.md says what a GPU cannot stop, or cannot tell from finished work. */
QUOIN_API void quoin_stream_cancel(quoin_stream *stream);

typedef struct quoin_failure_desc {
    quoin_code code;              /* not QUOIN_OK */
    const char *message;          /* the cause; it is copied */
    quoin_buffer *const *outputs; /* may hold NULLs */
    size_t output_count;
    uint64_t reserved[4];
} quoin_failure_desc;

/* For a library on Quoin that refuses a call. As with an invalid launch, the outputs fail, the
 * stream's next sync and marker report it, and the code is returned. A tensor's gaps fail only if
 * it has more than 65,536 contiguous runs. On a dry-run stream no output fails. */
QUOIN_API quoin_code quoin_stream_fail(quoin_stream *stream, const quoin_failure_desc *desc);

/* Waits for the stream's work, and reports, once, the first failure among the work given to it
 * since the last sync. Syncs that overlap in time all report it. */
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_stream_sync(quoin_stream *stream);

/* Every wait that ends in _for gives up with QUOIN_TIMED_OUT after limit_ns; 0 only polls. The
 * work continues, and can be waited for again. */
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_stream_sync_for(quoin_stream *stream,
                                                            uint64_t limit_ns);

/* Runs once, on a thread of Quoin's, after the marker is reached; the error is borrowed. It may
 * call Quoin, but while it runs, other callbacks wait and no batch is submitted automatically. */
typedef void quoin_marker_callback(void *user, const quoin_error *error);

typedef struct quoin_marker_desc {
    quoin_marker_callback *callback; /* not called if the marker is NULL */
    void *user;
    uint64_t reserved[4];
} quoin_marker_desc;

/* A point in a stream, reached when all the work before it is done. It carries the first failure
 * among the work since the stream's previous marker. Releasing it cancels nothing. */
QUOIN_API quoin_marker *quoin_marker_create(quoin_stream *stream, const quoin_marker_desc *desc);
QUOIN_API quoin_marker *quoin_marker_retain(quoin_marker *marker);
QUOIN_API void quoin_marker_release(quoin_marker *marker);

/* Whether a wait would return at once. */
QUOIN_API bool quoin_marker_poll(quoin_marker *marker);

/* Waits until the marker is reached. Returns its failure, if any, every time. */
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_marker_wait(quoin_marker *marker);
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_marker_wait_for(quoin_marker *marker,
                                                            uint64_t limit_ns);

/* On the host's clock: CLOCK_MONOTONIC, or CLOCK_UPTIME_RAW on macOS. Where the device has a clock
 * of its own, lengths are exact, but positions are estimates. */
typedef struct quoin_interval {
    uint64_t start_ns, end_ns;
    uint64_t reached_ns; /* when the host found the marker reached */
    uint64_t reserved[1];
} quoin_interval;

/* When the device ran the work since the stream's previous marker. All is 0 before the marker is
 * reached, on a stream that is not timed, and for a read's marker. The start and the end are also 0
 * if there was no work, or the device gives no times. */
QUOIN_API quoin_interval quoin_marker_time(quoin_marker *marker);

#ifdef __cplusplus
}
#endif

#endif
