/* write.c: from the host to a buffer. A write ticket is held throughout. */
#include <string.h>

#include "runtime/transfer/readback.h"
#include "runtime/transfer/transfer.h"

typedef struct upload {
    quoin_queue *queue;
    const char *data;
    bool large;
    quoin_failure **report; /* where the queue is not the stream's */
} upload;

/* Locked; waits. */
static quoin_error *enqueue(const upload *job, quoin_access access, const quoin_piece *piece,
                            size_t position) {
    size_t size = access.end - access.begin;
    quoin_slot slot;
    quoin_queue_admit(job->queue);
    quoin_error *error = quoin_queue_reserve(job->queue, "write", &access, 1, 0, &slot);
    if (error)
        return error;
    slot.command->kind = QUOIN_COMMAND_COPY;
    slot.command->copy.to = quoin_storage_region(access.storage, access.begin, size);
    slot.command->copy.from =
        (quoin_region){piece->region.page, piece->region.offset + position, size};
    slot.entry->stage = quoin_stage_hold(piece->stage);
    slot.entry->report = job->report;
    quoin_queue_commit(job->queue);
    return NULL;
}

static quoin_failure *write_failure(const quoin_storage *storage, quoin_error *error) {
    if (!error)
        return NULL;
    return quoin_device_failure(
        storage->device, quoin_error_wrap(error, "writing " QUOIN_NAMED, QUOIN_NAME_OF(storage)));
}

static quoin_failure *upload_part(const upload *job, const quoin_walk *part) {
    quoin_storage *storage = part->storage;
    quoin_device *device = storage->device;
    quoin_piece piece;
    quoin_device_lock(device);
    quoin_staging_admit(job->queue);
    quoin_error *error = quoin_staging_take(job->queue, part->size, &piece);
    quoin_device_unlock(device);
    if (error)
        return write_failure(storage, error);

    quoin_walk rest = *part;
    quoin_run run;
    for (size_t at = 0; quoin_walk_next(&rest, SIZE_MAX, &run); at += run.size)
        memcpy(quoin_region_host(piece.region) + at, job->data + run.host_offset, run.size);

    quoin_device_lock(device);
    rest = *part;
    for (size_t at = 0; !error && quoin_walk_next(&rest, SIZE_MAX, &run); at += run.size)
        error = enqueue(job,
                        (quoin_access){storage, run.offset, run.offset + run.size,
                                       QUOIN_ACCESS_WRITE | QUOIN_ACCESS_HEAL, -1},
                        &piece, at);
    quoin_stage_drop(piece.stage);
    if (job->large)
        quoin_queue_submit(job->queue);
    quoin_device_unlock(device);
    return write_failure(storage, error);
}

static quoin_failure *upload_parts(quoin_ring *ring, void *context) {
    quoin_failure *failure = NULL;
    for (quoin_walk part; !failure && quoin_ring_next(ring, &part);)
        failure = upload_part(context, &part);
    return failure;
}

/* Locked; waits. Many small runs: fetches their hull, changes it on the host, and sends it back. */
static quoin_failure *upload_hull(const upload *job, const quoin_walk *walk) {
    quoin_storage *storage = walk->storage;
    quoin_snapshot hull;
    quoin_snapshot_take(&hull, job->queue, walk, NULL);
    quoin_queue_await(job->queue, hull.done.serial, QUOIN_NEVER);
    quoin_failure *failure = quoin_failure_retain(hull.failure);
    if (!failure) {
        quoin_device_unlock(storage->device);
        quoin_snapshot_patch(&hull, job->data);
        quoin_device_lock(storage->device);
        quoin_walk_heal(walk);
    }
    for (size_t i = 0; !failure && i < hull.piece_count; i++) {
        size_t begin = walk->begin + i * QUOIN_STAGE_BYTES;
        quoin_access access = {storage, begin, begin + hull.pieces[i].region.size,
                               QUOIN_ACCESS_WRITE, -1};
        failure = write_failure(storage, enqueue(job, access, &hull.pieces[i], 0));
    }
    quoin_snapshot_release(&hull);
    return failure;
}

/* Locked; waits. */
static quoin_failure *write_staged(quoin_stream *stream, const quoin_walk *walk, const void *data,
                                   bool busy) {
    quoin_device *device = stream->device;
    upload job = {stream->queue, data, walk->size > QUOIN_STAGE_BYTES, NULL};
    bool by_hull = quoin_snapshot_prefers_hull(walk);

    /* Such an upload must wait for its own copies, so it keeps them clear of the stream's work. */
    quoin_failure *failure, *late = NULL;
    quoin_queue *side = NULL;
    if ((by_hull || (job.large && !busy && !stream->queue->timers)) &&
        !quoin_queue_idle(stream->queue))
        side = quoin_queue_take(device, "transfers");
    if (side) {
        job.queue = side;
        job.report = &late;
    }

    if (by_hull) {
        failure = upload_hull(&job, walk);
    } else {
        quoin_device_unlock(device);
        failure = quoin_ring_run(walk, QUOIN_RING_THREADS, upload_parts, &job);
        quoin_device_lock(device);
    }

    if (side) {
        quoin_queue_await(side, quoin_queue_latest(side), QUOIN_NEVER);
        quoin_queue_give_back(side);
    }
    if (!failure)
        return late;
    quoin_failure_release(late);
    return failure;
}

/* Locked; waits. */
static quoin_failure *write_walk(quoin_stream *stream, const quoin_walk *walk, const void *data) {
    quoin_device *device = stream->device;
    quoin_storage *storage = walk->storage;
    bool busy = quoin_uses_pending(&storage->uses);
    /* Staging spares the caller a wait for the buffer's users, unless it has to wait anyway. */
    bool in_place = quoin_storage_is_mapped(storage) &&
                    (!busy || walk->size > (size_t)QUOIN_QUEUE_STAGES * QUOIN_STAGE_BYTES ||
                     quoin_snapshot_prefers_hull(walk));
    if (!in_place)
        return write_staged(stream, walk, data, busy);

    quoin_uses_await(&storage->uses, true, QUOIN_NEVER);
    if (device->lost)
        return write_failure(storage, quoin_error_retain(device->lost));
    quoin_walk_heal(walk);
    quoin_device_unlock(device);
    quoin_transfer_in_place(walk, data, NULL);
    quoin_device_lock(device);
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

    quoin_device *device = stream->device;
    quoin_walk walk;
    quoin_walk_start(&walk, buffer, offset, size, host_strides);
    quoin_device_lock(device);
    quoin_ticket_take(walk.storage, true, QUOIN_NEVER);
    quoin_failure *failure = write_walk(stream, &walk, data);
    if (failure)
        quoin_walk_fail(&walk, ++device->place, failure);
    quoin_ticket_return(walk.storage, true);
    quoin_device_unlock(device);
    return failure ? quoin_stream_fail(stream, failure) : QUOIN_OK;
}

quoin_code quoin_write(quoin_stream *stream, quoin_buffer *buffer, size_t offset, const void *data,
                       size_t size) {
    return write_range(stream, buffer, offset, data, size, NULL);
}

quoin_code quoin_write_strided(quoin_stream *stream, quoin_buffer *tensor, const void *data,
                               const size_t *host_strides_bytes) {
    return write_range(stream, tensor, 0, data, quoin_buffer_size(tensor), host_strides_bytes);
}
