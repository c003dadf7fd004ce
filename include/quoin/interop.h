/* interop.h: sharing memory and queues with other code. Include <quoin/quoin.h>, not this file. */
#ifndef QUOIN_INTEROP_H
#define QUOIN_INTEROP_H

#include <quoin/types.h>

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

/* Does nothing for NULL, or for a buffer that is not itself pinned, even if a view of it is. */
QUOIN_API void quoin_buffer_unpin(quoin_buffer *buffer);

typedef void quoin_release_callback(void *user);

typedef struct quoin_import_desc {
    const void *memory; /* host memory; it must be writable unless read_only is set */
    size_t size;
    bool read_only; /* work that would write the buffer is refused */
    const char *label;
    /* Optional. Runs exactly once: on a thread of Quoin's, after the buffer is released and the
     * last work on it has ended; or before the import returns, if that failed or was empty. */
    quoin_release_callback *release;
    void *user;
    uint64_t reserved[4];
} quoin_import_desc;

/* Wraps the caller's memory as a buffer, without copying. It never moves, and is outside the
 * budget. Quoin does not order two imports that overlap: import once, and take views. */
QUOIN_API quoin_buffer *quoin_buffer_import(quoin_device *device, const quoin_import_desc *desc);

/* Starts the stream's enqueued work, and gives its CUstream or id<MTLCommandQueue>; NULL on the
 * CPU, if no queue can be made, or at the wait limit: work that Quoin holds back must start first.
 * Borrowed: a fault on the device may replace it. */
QUOIN_API void *quoin_stream_native(quoin_stream *stream);

/* Bracket external work, which the caller puts on the stream's native queue. Call both once for
 * each buffer that the work uses, with the buffer's role. The buffer must be pinned or imported.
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
