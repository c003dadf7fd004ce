/* interop.h: sharing memory and queues with other code. Include <quoin/quoin.h>, not this file. */
#ifndef QUOIN_INTEROP_H
#define QUOIN_INTEROP_H

#include <quoin/launch.h>
#include <quoin/stream.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The location of a buffer's first byte. All zero for an empty buffer. */
typedef struct quoin_native_buffer {
    void *metal_buffer; /* a borrowed id<MTLBuffer>; NULL on other back ends */
    size_t offset;      /* in metal_buffer */
    uint64_t address;   /* as kernels see it: on CUDA, a CUdeviceptr */
    void *host;         /* NULL where the host cannot reach it */
    size_t size;        /* for a tensor, the bytes that it spans */
    uint64_t reserved[4];
} quoin_native_buffer;

/* Waits for the work that uses the buffer, and holds the buffer alive and in place until a
 * matching unpin. Pins nest. A failed buffer gives its failure instead, and is not pinned. Work
 * enqueued later goes on as usual: wait for it before the host touches the memory. */
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_buffer_pin(quoin_buffer *buffer,
                                                       quoin_native_buffer *native);

/* Pins without waiting for the buffer's work, and whether or not its bytes have failed. Before you
 * touch the memory, wait for that work and check the buffer, as a second, ordinary pin does. Even a
 * new buffer may have work, on any stream: that of a released one whose memory it has taken. */
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_buffer_pin_async(quoin_buffer *buffer,
                                                             quoin_native_buffer *native);

/* Does nothing for NULL, or for a buffer that is not itself pinned, even if a view of it is. */
QUOIN_API void quoin_buffer_unpin(quoin_buffer *buffer);

typedef void quoin_release_callback(void *user);

/* Give one of memory, address and metal_buffer. */
typedef struct quoin_import_desc {
    const void *memory; /* host memory; it must be writable unless read_only is set */
    size_t size;
    bool read_only; /* work that would write the buffer is refused */
    const char *label;
    /* Optional. Runs exactly once: on a thread of Quoin's, after the buffer is released and the
     * last work on it has ended; or before the import returns, if that failed or was empty. */
    quoin_release_callback *release;
    void *user;
    uint64_t address; /* a CUdeviceptr of the device's GPU, in its primary context */
    /* An id<MTLBuffer> of the device's GPU: shared or private, and hazard-tracked. It is retained.
     */
    void *metal_buffer;
    size_t offset; /* in metal_buffer */
    uint64_t reserved[1];
} quoin_import_desc;

/* Wraps the caller's memory as a buffer, without copying. It never moves, and is outside the
 * budget. Quoin does not order two imports that overlap: import once, and take views. */
QUOIN_API quoin_buffer *quoin_buffer_import(quoin_device *device, const quoin_import_desc *desc);

/* Starts the stream's enqueued work, and gives its CUstream or id<MTLCommandQueue>; NULL on the
 * CPU, if no queue can be made, or at the wait limit: work that Quoin holds back must start first.
 * Borrowed: a fault on the device may replace it. */
QUOIN_API void *quoin_stream_native(quoin_stream *stream);

/* ---- Other code's CUstreams ----
 *
 * These take a CUstream of the device's primary context; NULL is the legacy default stream. Other
 * back ends give QUOIN_UNSUPPORTED. A stream that is being captured gives QUOIN_INVALID_ARGUMENT.
 */

/* Makes the stream's later work wait, on the GPU, for all that is on the CUstream now. That orders
 * no other stream of Quoin's. */
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_stream_wait_native(quoin_stream *stream, void *native);

/* Makes the CUstream's later work wait, on the GPU, for all that is on the stream now. The host
 * waits only for work that Quoin holds back, as in quoin_stream_native. */
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_stream_signal_native(quoin_stream *stream,
                                                                 void *native);

/* A stream whose work goes on the caller's CUstream, which is cheaper than ordering two streams.
 * Flush it before you put work on the CUstream that must follow Quoin's. The CUstream must last
 * while the stream has work, and cannot be the per-thread default. On failure *stream is NULL. */
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_stream_import(quoin_device *device,
                                                          const quoin_stream_desc *desc,
                                                          void *native, quoin_stream **stream);

/* ---- External work, such as a call of cuBLAS ---- */

/* Puts the work on the queue, which is a CUstream or an id<MTLCommandQueue>. On the CPU the queue
 * is NULL, and it does the work itself. `buffers` says where each argument is, until the work ends.
 * It runs on the calling thread, and must not call Quoin. Any result but 0 fails the outputs. */
typedef int quoin_native_callback(void *user, void *queue, const quoin_native_buffer *buffers);

typedef struct quoin_native_desc {
    quoin_native_callback *callback;
    void *user;
    /* At most 256 buffers or ranges, which need not be pinned. One without a role is both read and
     * written. quoin_out heals, as in a launch, unless it marks a tensor with gaps. */
    const quoin_arg *args;
    size_t arg_count;
    const char *label; /* names the work in its errors */
    uint64_t reserved[6];
} quoin_native_desc;

/* Enqueues external work as if it were a launch: it is ordered by its buffers, and its outputs fail
 * if an input has failed or fails later. On a GPU the host does not wait for the inputs, so the
 * work may run on failed bytes. If a failure is known already, or the stream is a dry run, the
 * callback is not called. */
QUOIN_API quoin_code quoin_native_enqueue(quoin_stream *stream, const quoin_native_desc *desc);

/* Bracket external work that must never run on failed bytes, and that the caller puts on the
 * stream's native queue. Call both once for each buffer that the work uses, with the buffer's role.
 * The buffer must be pinned or imported.
 *
 * Begin orders the queue after all work that conflicts with that use, and gives the queue: a
 * CUstream or an id<MTLCommandQueue>, borrowed until the call to end. The CPU has no queue: there,
 * begin waits and gives NULL, and the caller does the work itself. For a buffer that the work
 * reads, begin also waits for its writers, and fails if its bytes have failed. Do not call end
 * after a begin that failed.
 *
 * End orders later work on the buffer after everything on the queue. QUOIN_ROLE_OUT promises that
 * the work overwrites every byte, and heals a failed buffer, unless it is a tensor with gaps. */
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_native_begin(quoin_stream *stream, quoin_buffer *buffer,
                                                         quoin_role role, void **queue);
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_native_end(quoin_stream *stream, quoin_buffer *buffer,
                                                       quoin_role role);

#ifdef __cplusplus
}
#endif

#endif
