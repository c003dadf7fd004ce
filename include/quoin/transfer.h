/* transfer.h: moving bytes. Include <quoin/quoin.h>, not this file. */
#ifndef QUOIN_TRANSFER_H
#define QUOIN_TRANSFER_H

#include <quoin/buffer.h>
#include <quoin/stream.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Ranges must fit: nothing is truncated. On a tensor they count its packed bytes. A write, copy
 * or fill heals (clears the failures of) exactly the bytes that it writes. If the call fails, those
 * bytes fail. A tensor whose elements may overlap each other cannot be written. */

/* The caller may reuse the data as soon as this returns. */
QUOIN_API quoin_code quoin_write(quoin_stream *stream, quoin_buffer *buffer, size_t offset,
                                 const void *data, size_t size);

/* Overlapping copies are refused. */
QUOIN_API quoin_code quoin_copy(quoin_stream *stream, quoin_buffer *to, size_t to_offset,
                                quoin_buffer *from, size_t from_offset, size_t size);

/* The pattern has 1 to 128 bytes, and size is a multiple of that. */
QUOIN_API quoin_code quoin_fill(quoin_stream *stream, quoin_buffer *buffer, size_t offset,
                                size_t size, const void *pattern, size_t pattern_size);

/* Waits only for the work that writes the buffer. A failed read leaves the destination as it was,
 * unless the device fails, or a wait times out, in the middle of copying more than 2 MiB. */
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_read(quoin_stream *stream, quoin_buffer *buffer,
                                                 size_t offset, void *data, size_t size);

/* Reads the bytes as they are at this call, without waiting. The destination must stay valid
 * until the marker is reached or the stream is synced. The marker carries the failure of this
 * read alone, and is not the stream's "previous marker" for the next one. */
QUOIN_API quoin_marker *quoin_read_async(quoin_stream *stream, quoin_buffer *buffer, size_t offset,
                                         void *data, size_t size, const quoin_marker_desc *desc);

/* A whole tensor, from or to host memory that has strides of its own: one for each axis, in
 * bytes. NULL means packed. */
QUOIN_API quoin_code quoin_write_strided(quoin_stream *stream, quoin_buffer *tensor,
                                         const void *data, const size_t *host_strides_bytes);
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_read_strided(quoin_stream *stream, quoin_buffer *tensor,
                                                         void *data,
                                                         const size_t *host_strides_bytes);

#ifdef __cplusplus
}
#endif

#endif
