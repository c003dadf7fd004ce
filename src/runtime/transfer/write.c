/* write.c: from the host to a buffer.
 *
 * Where the host can reach the buffer and no work uses it, the bytes are copied in place. Otherwise
 * they are copied to staging memory, and commands take them on from there. The buffer's host lock
 * is held for writing throughout.
 */
#include <string.h>

#include "runtime/resource/await.h"
#include "runtime/resource/failed_bytes.h"
#include "runtime/sched/backpressure.h"
#include "runtime/sched/enqueue.h"
#include "runtime/sched/pending.h"
#include "runtime/sched/retire.h"
#include "runtime/sched/timeout.h"
#include "runtime/sched/window.h"
#include "runtime/stream/foreign.h"
#include "runtime/transfer/in_place.h"
#include "runtime/transfer/parts.h"
#include "runtime/transfer/readback.h"
#include "runtime/transfer/tiles.h"
#include "runtime/transfer/transfer.h"

typedef struct upload {
    quoin_queue *queue;
    const char *data;
    bool large;             /* it has several parts, each of which is submitted at once */
    quoin_failure **report; /* set if the queue is not the stream's */
} upload;

/* Copies from a position in the staging range to the bytes of the access. A copy that takes in gaps
 * cannot be cancelled, since that would fail them. */
QUOIN_WAITS static quoin_error *enqueue_wait(const upload *job, quoin_access access,
                                             const quoin_staging_range *staged, size_t position) {
    size_t size = access.end - access.begin;
    quoin_copy_regions copy = {
        quoin_storage_region(quoin_storage_of(access.tracker), access.begin, size),
        {staged->region.page, staged->region.offset + position, size}};
    quoin_work work = {.name = "write",
                       .host_locked = true,
                       .uncancellable = job->report || !(access.mode & QUOIN_ACCESS_HEAL),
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
    quoin_error *error = quoin_staging_admit_wait(job->queue);
    if (!error)
        error = quoin_staging_take(job->queue, part->size, &staged);
    if (error)
        return error;

    quoin_device_unlock(storage->tracker.device);
    quoin_runs rest = *part;
    quoin_run run;
    for (size_t at = 0; quoin_runs_next(&rest, SIZE_MAX, &run); at += run.size)
        memcpy(quoin_region_host(staged.region) + at, job->data + run.host_offset, run.size);
    quoin_device_lock(storage->tracker.device);

    rest = *part;
    if (part->rank && quoin_readback_is_contiguous(part))
        quoin_runs_init(&rest, &storage->whole, part->row_offset + part->column, part->size, NULL);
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

/* For many small runs: reads their whole span back, changes it on the host, and writes it again.
 * The readback retires after every earlier writer, so no late fault can undo the healing. */
QUOIN_WAITS static quoin_error *upload_span_wait(const upload *job, const quoin_runs *tile) {
    quoin_storage *storage = tile->storage;
    quoin_readback span;
    quoin_readback_start_wait(&span, QUOIN_READBACK_PATCH, job->queue, tile, NULL);
    quoin_readback_wait(&span, quoin_time_limit_start(storage->tracker.device));
    quoin_error *error = quoin_failure_to_error(span.failure);
    if (!error) {
        QUOIN_ASSERT(span.range_count == 1);
        quoin_readback_patch_wait(&span, job->data);
        quoin_runs_heal(tile);
        quoin_access access =
            quoin_storage_access(storage, tile->begin, tile->end - tile->begin, QUOIN_ACCESS_WRITE);
        error = enqueue_wait(job, access, span.ranges, 0);
    }
    quoin_readback_finish(&span);
    return error;
}

QUOIN_WAITS static quoin_error *upload_tiles_wait(const upload *job, const quoin_runs *runs) {
    quoin_device *device = runs->storage->tracker.device;
    quoin_error *error = NULL;
    /* Copies that time out stay on their queue, so each new attempt would take another. */
    if (quoin_waits_can_end(device))
        error =
            quoin_storage_uses_wait(runs->storage, job->report ? QUOIN_USES_ALL : QUOIN_USES_WRITES,
                                    quoin_time_limit_start(device));
    quoin_tiles tiles;
    quoin_tiles_init(&tiles, runs);
    for (quoin_runs tile; !error && quoin_tiles_next(&tiles, &tile);)
        error = quoin_readback_prefers_span(&tile) ? upload_span_wait(job, &tile)
                                                   : upload_part_wait(job, &tile);
    /* In a later kernel's batch, the last copy would fail with that batch, and so would its gaps.
     */
    quoin_queue_submit(job->queue);
    return error;
}

/* Gives back the queue that an upload took. Consumes the upload's failure so far, and returns its
 * final one. */
QUOIN_WAITS static quoin_failure *leave_side_queue_wait(const upload *job, quoin_storage *storage,
                                                        quoin_failure *failure) {
    quoin_device *device = storage->tracker.device;
    if (!failure && !quoin_queue_wait(job->queue, quoin_wait_deadline(device)))
        failure = quoin_transfer_root_cause(
            storage, quoin_timeout_error(device, job->queue, device->wait_limit_ns), "writing");
    quoin_pending_drop_report(job->queue, job->report);
    quoin_queue_release(job->queue);
    if (!failure)
        return *job->report;
    quoin_failure_release(*job->report);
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
        failure =
            quoin_transfer_root_cause(runs->storage, upload_tiles_wait(&job, runs), "writing");
    } else {
        quoin_device_unlock(device);
        failure = quoin_parts_run(runs, QUOIN_PARTS_MAX_THREADS, upload_parts, &job);
        quoin_device_lock(device);
    }
    return side ? leave_side_queue_wait(&job, runs->storage, failure) : failure;
}

QUOIN_WAITS static quoin_failure *write_runs_wait(quoin_stream *stream, const quoin_runs *runs,
                                                  const void *data, quoin_time_limit limit) {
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

    quoin_error *error = quoin_storage_uses_wait(storage, QUOIN_USES_ALL, limit);
    if (!error)
        error = quoin_error_retain(stream->device->lost);
    if (error)
        return quoin_transfer_root_cause(storage, error, "writing");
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
    quoin_time_limit limit = quoin_time_limit_start(stream->device);
    quoin_device_lock(stream->device);
    error = quoin_storage_is_shared(runs.storage) ? quoin_foreign_work_wait(stream, limit) : NULL;
    if (!error)
        error = quoin_storage_lock_wait(runs.storage, QUOIN_HOST_WRITE, limit);
    bool locked = !error;
    quoin_failure *failure = locked ? write_runs_wait(stream, &runs, data, limit)
                                    : quoin_transfer_root_cause(runs.storage, error, "writing");
    quoin_code code = quoin_transfer_finish(stream, &runs, failure);
    if (locked)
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
