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

/* False only if no two elements can share a byte. */
bool quoin_layout_may_overlap(const quoin_layout *layout);

#endif
