#include "runtime/transfer/transfer.h"

#include "runtime/resource/buffer.h"
#include "runtime/resource/failed_bytes.h"
#include "runtime/sched/window.h"

quoin_error *quoin_transfer_check(const quoin_stream *stream, const quoin_buffer *buffer,
                                  size_t offset, size_t size, bool write) {
    if (stream && quoin_device_is_inherited(stream->device))
        return quoin_inherited_error(stream->device);
    quoin_error *error =
        stream ? quoin_buffer_check_use(buffer, stream->device, write) : quoin_error_no_memory();
    if (error)
        return error;
    if (offset > buffer->size || size > buffer->size - offset)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                  "%zu bytes at offset %zu do not fit its %zu bytes", size, offset,
                                  buffer->size);
    if (write && buffer->layout && quoin_layout_may_overlap(buffer->layout))
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "its strides make its elements overlap");
    return NULL;
}

void quoin_transfer_fail(quoin_buffer *buffer, size_t offset, size_t size, quoin_failure *failure) {
    if (!buffer || buffer->error || offset >= buffer->size || !size)
        return;
    quoin_device *device = buffer->storage->tracker.device;
    if (quoin_device_is_inherited(device))
        return;
    quoin_runs runs;
    quoin_runs_init(&runs, buffer, offset, QUOIN_MIN(size, buffer->size - offset), NULL);
    quoin_device_lock(device);
    quoin_runs_fail(&runs, failure);
    quoin_device_unlock(device);
}

quoin_code quoin_transfer_refuse(quoin_stream *stream, quoin_buffer *buffer, size_t offset,
                                 size_t size, quoin_error *error, const char *action) {
    quoin_code code = quoin_error_code(error);
    if (buffer)
        error = quoin_error_wrap(error, "%s " QUOIN_NAMED, action, QUOIN_NAME_OF(buffer->storage));
    quoin_failure *failure = quoin_stream_root_cause(stream, error);
    quoin_transfer_fail(buffer, offset, size, failure);
    quoin_stream_report(stream, failure);
    return code;
}

quoin_failure *quoin_transfer_root_cause(const quoin_storage *storage, quoin_error *error,
                                         const char *action) {
    if (!error)
        return NULL;
    return quoin_log_root_cause(
        storage->tracker.device,
        quoin_error_wrap(error, "%s " QUOIN_NAMED, action, QUOIN_NAME_OF(storage)));
}

quoin_code quoin_transfer_finish(quoin_stream *stream, const quoin_runs *destination,
                                 quoin_failure *failure) {
    if (!failure)
        return QUOIN_OK;
    quoin_runs_fail(destination, failure);
    quoin_windows_fail_now(stream->queue, failure);
    quoin_code code = quoin_failure_code(failure);
    quoin_failure_release(failure);
    return code;
}
