/* transfer.h: how writes, reads, copies and fills are checked, and how they fail. */
#ifndef QUOIN_RUNTIME_TRANSFER_TRANSFER_H
#define QUOIN_RUNTIME_TRANSFER_TRANSFER_H

#include "runtime/resource/runs.h"
#include "runtime/stream/stream.h"

/* NULL if the stream may read, or write, this range of the buffer. */
QUOIN_MUST_USE quoin_error *quoin_transfer_check(const quoin_stream *stream,
                                                 const quoin_buffer *buffer, size_t offset,
                                                 size_t size, bool write);

/* For a call that failed its checks. Fails as much of the range as the buffer has, and tells the
 * stream; either may be NULL. The action, such as "writing", heads the message. Consumes the error,
 * and returns its code. */
QUOIN_UNLOCKED quoin_code quoin_transfer_refuse(quoin_stream *stream, quoin_buffer *buffer,
                                                size_t offset, size_t size, quoin_error *error,
                                                const char *action);

/* The root cause for an error that came up during the action, or NULL for NULL. Consumes the error.
 */
QUOIN_LOCKED quoin_failure *quoin_transfer_root_cause(const quoin_storage *storage,
                                                      quoin_error *error, const char *action);

/* Ends a call that wrote to the destination, whose runs must not have been advanced. If there is a
 * failure, which is consumed, the whole destination takes it and the stream is told. Returns the
 * call's code. */
QUOIN_LOCKED quoin_code quoin_transfer_finish(quoin_stream *stream, const quoin_runs *destination,
                                              quoin_failure *failure);

/* Fails the part of a range that lies in the buffer, which may be NULL or of any device. Borrows
 * the failure. */
QUOIN_UNLOCKED void quoin_transfer_fail(quoin_buffer *buffer, size_t offset, size_t size,
                                        quoin_failure *failure);

#endif
