/* observe.c: asks whether a buffer has failed, without reading it. */
#include "runtime/resource/await.h"
#include "runtime/resource/failed_bytes.h"

QUOIN_LOCKED static quoin_error *check_elements(const quoin_buffer *buffer) {
    quoin_runs runs;
    quoin_runs_init(&runs, buffer, 0, buffer->size, NULL);
    return quoin_runs_check(&runs);
}

quoin_error *quoin_buffer_check(quoin_buffer *buffer) {
    if (!buffer)
        return quoin_error_no_memory();
    if (buffer->error)
        return quoin_error_retain(buffer->error);
    quoin_storage *storage = buffer->storage;
    if (quoin_device_is_inherited(storage->tracker.device))
        return quoin_inherited_error(storage->tracker.device);
    quoin_device_lock(storage->tracker.device);
    quoin_error *error = check_elements(buffer);
    quoin_device_unlock(storage->tracker.device);
    return error ? quoin_error_wrap(error, "checking " QUOIN_NAMED, QUOIN_NAME_OF(storage)) : NULL;
}

quoin_error *quoin_buffer_wait_for(quoin_buffer *buffer, uint64_t limit_ns) {
    if (!buffer || buffer->error || !buffer->size ||
        quoin_device_is_inherited(buffer->storage->tracker.device))
        return quoin_buffer_check(buffer);
    quoin_tracker *tracker = &buffer->storage->tracker;
    quoin_time_limit limit = quoin_time_limit_for(tracker->device, limit_ns);

    quoin_device_lock(tracker->device);
    quoin_error *error = quoin_storage_lock_wait(buffer->storage, QUOIN_HOST_READ, limit);
    if (!error) {
        error = quoin_storage_uses_wait(buffer->storage, QUOIN_USES_WRITES, limit);
        if (!error)
            error = check_elements(buffer);
        quoin_host_unlock(tracker, QUOIN_HOST_READ);
    }
    quoin_device_unlock(tracker->device);
    return error
               ? quoin_error_wrap(error, "waiting for " QUOIN_NAMED, QUOIN_NAME_BY(tracker->label))
               : NULL;
}

quoin_error *quoin_buffer_wait(quoin_buffer *buffer) {
    return quoin_buffer_wait_for(buffer, QUOIN_NEVER);
}
