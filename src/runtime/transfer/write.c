/* write.c: from the host to a buffer.
 *
 * Where the host can reach the buffer and no work uses it, the bytes are copied in place. Otherwise
 * they are copied to staging memory, and commands take them on from there. The buffer's host lock
 * is held for writing throughout.
 */
#include <string.h>

#include "runtime/resource/failed_bytes.h"
#include "runtime/sched/backpressure.h"
#include "runtime/sched/enqueue.h"
#include "runtime/sched/retire.h"
#include "runtime/sched/window.h"
#include "runtime/transfer/in_place.h"
#include "runtime/transfer/parts.h"
#include "runtime/transfer/readback.h"
#include "runtime/transfer/transfer.h"

typedef struct upload {
    quoin_queue *queue;
    const char *data;
    bool large;             /* it has several parts, each of which is submitted at once */
    quoin_failure **report; /* set if the queue is not the stream's */
} upload;

/* Copies from a position in the staging range to the bytes of the access. */
QUOIN_WAITS static quoin_error *enqueue_wait(const upload *job, quoin_access access,
                                             const quoin_staging_range *staged, size_t position) {
    size_t size = access.end - access.begin;
    quoin_copy_regions copy = {
        quoin_storage_region(quoin_storage_of(access.tracker), access.begin, size),
        {staged->region.page, staged->region.offset + position, size}};
    quoin_work work = {.name = "write",
                       .host_locked = true,
                       .accesses = &access,
                       .access_count = 1,
                       .staging = staged->block,
                       .report = job->report,
                       .encode = quoin_encode_copy,
                       .context = &copy};
    return quoin_enqueue_wait(job->queue, &work).error;
}

QUOIN_WAITS static quoin_error *upload_part_wait(const upload *job, const quoin_runs *part) {
    quoin_storage *storage = part->storage;
    quoin_staging_range staged;
    quoin_error_release(quoin_staging_admit_wait(job->queue));
    quoin_error *error = quoin_staging_take(job->queue, part->size, &staged);
    if (error)
        return error;

    quoin_device_unlock(storage->tracker.device);
    quoin_runs rest = *part;
    quoin_run run;
    for (size_t at = 0; quoin_runs_next(&rest, SIZE_MAX, &run); at += run.size)
        memcpy(quoin_region_host(staged.region) + at, job->data + run.host_offset, run.size);
    quoin_device_lock(storage->tracker.device);

    rest = *part;
    for (size_t at = 0; !error && quoin_runs_next(&rest, SIZE_MAX, &run); at += run.size)
        error = enqueue_wait(
            job, quoin_storage_access(storage, run.offset, run.size, QUOIN_ACCESS_OVERWRITE),
            &staged, at);
    quoin_staging_release(staged.block);
    if (job->large)
        quoin_queue_submit(job->queue);
    return error;
}

static quoin_failure *upload_parts(quoin_parts *parts, void *context) {
    quoin_failure *failure = NULL;
    for (quoin_runs part; !failure && quoin_parts_next(parts, &part);) {
        quoin_device_lock(part.storage->tracker.device);
        failure =
            quoin_transfer_root_cause(part.storage, upload_part_wait(context, &part), "writing");
        quoin_device_unlock(part.storage->tracker.device);
    }
    return failure;
}

/* For many small runs: reads their whole span back, changes it on the host, and writes it again. */
QUOIN_WAITS static quoin_failure *upload_span_wait(const upload *job, const quoin_runs *runs) {
    quoin_storage *storage = runs->storage;
    quoin_readback span;
    quoin_readback_start_wait(&span, job->queue, runs, NULL);
    quoin_point_wait(span.done, QUOIN_NEVER);
    quoin_failure *failure = quoin_failure_retain(span.failure);
    if (!failure) {
        quoin_readback_patch_wait(&span, job->data);
        quoin_runs_heal(runs);
    }
    for (size_t i = 0; !failure && i < span.range_count; i++) {
        quoin_access access =
            quoin_storage_access(storage, runs->begin + i * QUOIN_STAGING_BLOCK_BYTES,
                                 span.ranges[i].region.size, QUOIN_ACCESS_WRITE);
        failure = quoin_transfer_root_cause(storage, enqueue_wait(job, access, &span.ranges[i], 0),
                                            "writing");
    }
    quoin_readback_finish(&span);
    return failure;
}

QUOIN_WAITS static quoin_failure *write_staged_wait(quoin_stream *stream, const quoin_runs *runs,
                                                    const void *data, bool in_use) {
    quoin_device *device = stream->device;
    upload job = {stream->queue, data, runs->size > QUOIN_STAGING_BLOCK_BYTES, NULL};
    bool by_span = quoin_readback_prefers_span(runs);

    /* These uploads wait for their own copies. On a busy stream those would wait in turn for
     * unrelated work, so they take another queue. */
    quoin_failure *failure, *late = NULL;
    quoin_queue *side = NULL;
    if ((by_span || (job.large && !in_use && !quoin_windows_are_timed(stream->queue))) &&
        !quoin_queue_is_idle(stream->queue))
        side = quoin_queue_acquire(device, "transfers");
    if (side) {
        job.queue = side;
        job.report = &late;
    }

    if (by_span) {
        failure = upload_span_wait(&job, runs);
    } else {
        quoin_device_unlock(device);
        failure = quoin_parts_run(runs, QUOIN_PARTS_MAX_THREADS, upload_parts, &job);
        quoin_device_lock(device);
    }

    if (side) {
        quoin_queue_wait(side, QUOIN_NEVER);
        quoin_queue_release(side);
    }
    if (!failure)
        return late;
    quoin_failure_release(late);
    return failure;
}

QUOIN_WAITS static quoin_failure *write_runs_wait(quoin_stream *stream, const quoin_runs *runs,
                                                  const void *data) {
    const size_t queue_staging_bytes =
        (size_t)QUOIN_QUEUE_STAGING_BLOCKS * QUOIN_STAGING_BLOCK_BYTES;
    quoin_storage *storage = runs->storage;
    bool in_use = quoin_uses_prune(&storage->tracker.uses);
    /* Staging spares the caller a wait for the buffer's users, unless staging would wait too. */
    bool in_place =
        quoin_storage_is_mapped(storage) &&
        (!in_use || runs->size > queue_staging_bytes || quoin_readback_prefers_span(runs));
    if (!in_place)
        return write_staged_wait(stream, runs, data, in_use);

    quoin_uses_wait(&storage->tracker.uses, QUOIN_USES_ALL, QUOIN_NEVER);
    if (stream->device->lost)
        return quoin_transfer_root_cause(storage, quoin_error_retain(stream->device->lost),
                                         "writing");
    quoin_runs_heal(runs);
    quoin_write_in_place_wait(runs, data);
    return NULL;
}

static quoin_code write_range(quoin_stream *stream, quoin_buffer *buffer, size_t offset,
                              const void *data, size_t size, const size_t *host_strides) {
    quoin_error *error = quoin_transfer_check(stream, buffer, offset, size, true);
    if (!error && size && !data)
        error = quoin_error_create(QUOIN_INVALID_ARGUMENT, "the data is NULL");
    if (error)
        return quoin_transfer_refuse(stream, buffer, offset, size, error, "writing");
    if (!size)
        return QUOIN_OK;

    quoin_runs runs;
    quoin_runs_init(&runs, buffer, offset, size, host_strides);
    quoin_device_lock(stream->device);
    quoin_host_lock_wait(&runs.storage->tracker, QUOIN_HOST_WRITE, QUOIN_NEVER);
    quoin_code code = quoin_transfer_finish(stream, &runs, write_runs_wait(stream, &runs, data));
    quoin_host_unlock(&runs.storage->tracker, QUOIN_HOST_WRITE);
    quoin_device_unlock(stream->device);
    return code;
}

quoin_code quoin_write(quoin_stream *stream, quoin_buffer *buffer, size_t offset, const void *data,
                       size_t size) {
    return write_range(stream, buffer, offset, data, size, NULL);
}

quoin_code quoin_write_strided(quoin_stream *stream, quoin_buffer *tensor, const void *data,
                               const size_t *host_strides_bytes) {
    return write_range(stream, tensor, 0, data, quoin_buffer_size(tensor), host_strides_bytes);
}
