/* pin.c: keeps a buffer from being relocated, and tells the application where it is. */
#include "runtime/resource/await.h"
#include "runtime/resource/failed_bytes.h"

QUOIN_WAITS static quoin_error *pin_wait(quoin_buffer *buffer, bool async,
                                         quoin_native_buffer *native) {
    quoin_storage *storage = buffer->storage;
    quoin_time_limit limit = quoin_time_limit_start(storage->tracker.device);
    quoin_error *error = quoin_storage_lock_wait(storage, QUOIN_HOST_READ, limit);
    if (error)
        return error;
    if (!async) {
        quoin_runs span;
        quoin_runs_init_span(&span, buffer, buffer->span);
        error = quoin_storage_uses_wait(storage, QUOIN_USES_ALL, limit);
        if (!error)
            error = quoin_runs_check(&span);
    }
    if (!error) {
        storage->pins++;
        storage->was_pinned = true;
        buffer->pins++;
        quoin_buffer_retain(buffer);
        *native = quoin_storage_locate(storage, buffer->offset, buffer->span);
    }
    quoin_host_unlock(&storage->tracker, QUOIN_HOST_READ);
    return error;
}

static quoin_error *pin(quoin_buffer *buffer, bool async, quoin_native_buffer *native) {
    if (!native)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "quoin_buffer_pin: native is NULL");
    *native = (quoin_native_buffer){0};
    if (!buffer || buffer->error || quoin_device_is_inherited(buffer->storage->tracker.device))
        return quoin_buffer_check(buffer);
    quoin_device *device = buffer->storage->tracker.device;
    quoin_device_lock(device);
    quoin_error *error = pin_wait(buffer, async, native);
    quoin_device_unlock(device);
    return error ? quoin_error_wrap(error, "pinning a buffer") : NULL;
}

quoin_error *quoin_buffer_pin(quoin_buffer *buffer, quoin_native_buffer *native) {
    return pin(buffer, false, native);
}

quoin_error *quoin_buffer_pin_async(quoin_buffer *buffer, quoin_native_buffer *native) {
    return pin(buffer, true, native);
}

void quoin_buffer_unpin(quoin_buffer *buffer) {
    if (!buffer || buffer->error || quoin_device_is_inherited(buffer->storage->tracker.device))
        return;
    quoin_storage *storage = buffer->storage;
    quoin_device_lock(storage->tracker.device);
    bool pinned = buffer->pins;
    buffer->pins -= pinned;
    storage->pins -= pinned;
    quoin_device_unlock(storage->tracker.device);
    if (pinned)
        quoin_buffer_release(buffer);
}
