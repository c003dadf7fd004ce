/* buffer.h: buffers, views and tensors. */
#ifndef QUOIN_RUNTIME_RESOURCE_BUFFER_H
#define QUOIN_RUNTIME_RESOURCE_BUFFER_H

#include "runtime/resource/storage.h"

/* Why quoin_buffer_check_use refuses. */
QUOIN_MUST_USE quoin_error *quoin_buffer_refusal(const quoin_buffer *buffer,
                                                 const quoin_device *device);

/* NULL if work on the device may read the buffer, or write it. A NULL buffer is one that could not
 * be made. This does not look for failed bytes. */
QUOIN_MUST_USE static inline quoin_error *
quoin_buffer_check_use(const quoin_buffer *buffer, const quoin_device *device, bool write) {
    bool usable = buffer && !buffer->error && buffer->storage->tracker.device == device &&
                  !(write && buffer->storage->tracker.read_only);
    return usable ? NULL : quoin_buffer_refusal(buffer, device);
}

/* An empty view at the parent's start, with the parent's error, and with extra bytes after it. */
quoin_buffer *quoin_view_create(quoin_buffer *parent, size_t extra_bytes);
/* Makes a tensor of a new view, whose extra bytes begin with room for a quoin_layout. */
QUOIN_MUST_USE quoin_error *quoin_view_shape(quoin_buffer *tensor, const quoin_layout *given,
                                             size_t available);
/* Consumes the error, which may be NULL. A view that has its parent's error keeps that. */
void quoin_view_fail(quoin_buffer *view, const char *what, quoin_error *error);

/* False only if no two elements can share a byte. */
bool quoin_layout_may_overlap(const quoin_layout *layout);

#endif
