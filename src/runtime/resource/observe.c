/* observe.c: asks whether a buffer has failed, without reading it. */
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
    quoin_device_lock(storage->tracker.device);
    quoin_error *error = check_elements(buffer);
    quoin_device_unlock(storage->tracker.device);
    return error ? quoin_error_wrap(error, "checking " QUOIN_NAMED, QUOIN_NAME_OF(storage)) : NULL;
}

quoin_error *quoin_buffer_wait_for(quoin_buffer *buffer, uint64_t limit_ns) {
    if (!buffer || buffer->error || !buffer->size)
        return quoin_buffer_check(buffer);
    quoin_tracker *tracker = &buffer->storage->tracker;
    uint64_t deadline_ns = quoin_deadline_after(limit_ns);
    quoin_error *error = NULL;

    quoin_device_lock(tracker->device);
    bool done = quoin_host_lock_wait(tracker, QUOIN_HOST_READ, deadline_ns);
    if (done) {
        done = quoin_uses_wait(&tracker->uses, QUOIN_USES_WRITES, deadline_ns);
        error = done ? check_elements(buffer) : NULL;
        quoin_host_unlock(tracker, QUOIN_HOST_READ);
    }
    quoin_device_unlock(tracker->device);
    if (!done)
        error = quoin_error_create(QUOIN_TIMED_OUT, "its writers are not done after %llu ns",
                                   (unsigned long long)limit_ns);
    return error
               ? quoin_error_wrap(error, "waiting for " QUOIN_NAMED, QUOIN_NAME_BY(tracker->label))
               : NULL;
}

quoin_error *quoin_buffer_wait(quoin_buffer *buffer) {
    return quoin_buffer_wait_for(buffer, QUOIN_NEVER);
}
