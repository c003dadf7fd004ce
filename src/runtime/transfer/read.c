/* read.c: from a buffer to the host. */
#include "base/alloc.h"
#include "runtime/stream/marker.h"
#include "runtime/transfer/readback.h"
#include "runtime/transfer/transfer.h"

/* Locked. */
static quoin_failure *known_failure(const quoin_walk *walk) {
    quoin_error *lost = walk->storage->device->lost;
    return lost ? quoin_failure_create(quoin_error_retain(lost))
                : quoin_failure_retain(quoin_walk_find_failure(walk));
}

/* Locked. A use whose write has not retired, or NULL. */
static const quoin_use *pending_write(quoin_storage *storage) {
    const quoin_use *uses = quoin_uses_items(&storage->uses);
    for (size_t i = 0; i < storage->uses.count; i++)
        if (uses[i].written > uses[i].queue->retired)
            return &uses[i];
    return NULL;
}

/* Locked. A queue on which a copy waits for nothing but the storage's writers, or NULL. Best is the
 * writer's own batch: then one submission and one wait do it all. */
static quoin_queue *queue_for_read(const quoin_stream *stream, quoin_storage *storage) {
    const quoin_use *write = pending_write(storage);
    if (write && write->written == quoin_queue_latest(write->queue))
        return write->queue;
    return quoin_queue_idle(stream->queue) ? stream->queue : NULL;
}

/* Locked; waits. Ends the snapshot. */
static quoin_failure *finish(quoin_snapshot *snapshot, size_t read_bytes) {
    quoin_device *device = snapshot->done.queue->device;
    quoin_queue_await(snapshot->done.queue, snapshot->done.serial, QUOIN_NEVER);
    quoin_failure *failure = quoin_failure_retain(snapshot->failure);
    if (!failure) {
        quoin_device_unlock(device);
        quoin_snapshot_deliver(snapshot, read_bytes);
        quoin_device_lock(device);
    }
    quoin_snapshot_release(snapshot);
    return failure;
}

/* More would only wait for the bus, and for each other. */
enum { DOWNLOAD_THREADS = 7 };

typedef struct download {
    quoin_queue *queue;
    void *data;
    size_t size;
} download;

/* The device copies each thread's next part while the thread delivers the last. */
static quoin_failure *download_parts(quoin_ring *ring, void *context) {
    const download *job = context;
    quoin_snapshot snapshots[2], *last = NULL;
    quoin_failure *failure = NULL;
    quoin_device_lock(job->queue->device);
    do {
        quoin_snapshot *next = NULL;
        quoin_walk part;
        if (!failure && quoin_ring_next(ring, &part)) {
            next = &snapshots[last == snapshots];
            quoin_snapshot_take(next, job->queue, &part, job->data);
            quoin_queue_submit(job->queue);
        }
        quoin_failure *outcome = last ? finish(last, job->size) : NULL;
        if (failure)
            quoin_failure_release(outcome);
        else
            failure = outcome;
        last = next;
    } while (last);
    quoin_device_unlock(job->queue->device);
    return failure;
}

/* Locked; waits. The caller holds a read ticket, which this returns. */
static quoin_failure *read_staged(quoin_stream *stream, const quoin_walk *walk, void *data,
                                  bool in_parts) {
    quoin_device *device = stream->device;
    quoin_queue *queue = in_parts ? NULL : queue_for_read(stream, walk->storage);
    quoin_queue *side = queue ? NULL : quoin_queue_take(device, "transfers");
    if (!queue)
        queue = side ? side : stream->queue;

    quoin_failure *failure;
    if (in_parts) {
        quoin_device_unlock(device);
        failure = quoin_ring_run(walk, DOWNLOAD_THREADS, download_parts,
                                 &(download){queue, data, walk->size});
        quoin_device_lock(device);
        quoin_ticket_return(walk->storage, false);
    } else {
        quoin_snapshot snapshot;
        quoin_snapshot_take(&snapshot, queue, walk, data);
        quoin_ticket_return(walk->storage, false);
        failure = finish(&snapshot, walk->size);
    }
    if (side)
        quoin_queue_give_back(side);
    return failure;
}

/* Locked; waits. The caller holds a read ticket, and no write is pending. */
static void read_in_place(const quoin_walk *walk, void *data) {
    quoin_device_unlock(walk->storage->device);
    quoin_transfer_in_place(walk, NULL, data);
    quoin_device_lock(walk->storage->device);
}

/* Locked; waits. */
static quoin_failure *read_walk(quoin_stream *stream, const quoin_walk *walk, void *data) {
    quoin_storage *storage = walk->storage;
    quoin_ticket_take(storage, false, QUOIN_NEVER);
    bool mapped = quoin_storage_is_mapped(storage), by_hull = quoin_snapshot_prefers_hull(walk);
    bool in_parts = walk->size > QUOIN_STAGE_BYTES && !by_hull;

    /* One copy in the log learns of a late fault by itself. Parts must all know before the first
     * arrives, and a hull must not mind a fault between its runs. */
    quoin_failure *failure = NULL;
    if (mapped || in_parts || by_hull || storage->failures.count)
        quoin_uses_await(&storage->uses, false, QUOIN_NEVER);
    if (storage->failures.count || stream->device->lost)
        failure = known_failure(walk);
    if (!failure && !mapped)
        return read_staged(stream, walk, data, in_parts);
    if (!failure)
        read_in_place(walk, data);
    quoin_ticket_return(storage, false);
    return failure;
}

static quoin_error *check_read(quoin_stream *stream, quoin_buffer *buffer, size_t offset,
                               const void *data, size_t size) {
    quoin_error *error = quoin_transfer_check(stream, buffer, offset, size, false);
    if (!error && size && !data)
        error = quoin_error_create(QUOIN_INVALID_ARGUMENT, "the destination is NULL");
    return error;
}

static quoin_error *while_reading(quoin_error *error, const quoin_buffer *buffer) {
    if (!error || !buffer)
        return error;
    return quoin_error_wrap(error, "reading " QUOIN_NAMED, QUOIN_NAME_OF(buffer->storage));
}

static quoin_error *read_range(quoin_stream *stream, quoin_buffer *buffer, size_t offset,
                               void *data, size_t size, const size_t *host_strides) {
    quoin_error *error = check_read(stream, buffer, offset, data, size);
    if (!error && size) {
        quoin_walk walk;
        quoin_walk_start(&walk, buffer, offset, size, host_strides);
        quoin_device_lock(stream->device);
        quoin_failure *failure = read_walk(stream, &walk, data);
        quoin_device_unlock(stream->device);
        error = failure ? quoin_failure_tell(failure) : NULL;
        quoin_failure_release(failure);
    }
    return while_reading(error, buffer);
}

quoin_error *quoin_read(quoin_stream *stream, quoin_buffer *buffer, size_t offset, void *data,
                        size_t size) {
    return read_range(stream, buffer, offset, data, size, NULL);
}

quoin_error *quoin_read_strided(quoin_stream *stream, quoin_buffer *tensor, void *data,
                                const size_t *host_strides_bytes) {
    return read_range(stream, tensor, 0, data, quoin_buffer_size(tensor), host_strides_bytes);
}

/* Locked; waits, for tickets and back-pressure alone. Leaves a snapshot in the marker, unless the
 * read is over. */
static quoin_failure *start_read(quoin_stream *stream, const quoin_walk *walk, void *data,
                                 quoin_marker *marker) {
    quoin_storage *storage = walk->storage;
    quoin_text_format(&marker->doing, "reading " QUOIN_NAMED, QUOIN_NAME_OF(storage));
    quoin_ticket_take(storage, false, QUOIN_NEVER);
    quoin_failure *failure = known_failure(walk);
    if (!failure && quoin_storage_is_mapped(storage) && !pending_write(storage)) {
        read_in_place(walk, data);
    } else if (!failure) {
        marker->read = quoin_alloc(sizeof *marker->read);
        if (marker->read)
            quoin_snapshot_take(marker->read, stream->queue, walk, data);
        else
            failure = quoin_failure_create(quoin_error_no_memory());
    }
    quoin_ticket_return(storage, false);
    return failure;
}

quoin_marker *quoin_read_async(quoin_stream *stream, quoin_buffer *buffer, size_t offset,
                               void *data, size_t size, const quoin_marker_desc *desc) {
    quoin_marker *marker = stream ? quoin_marker_allocate(stream->device, desc) : NULL;
    if (!marker) {
        quoin_transfer_refuse(stream, NULL, 0, 0, quoin_error_no_memory(), "reading");
        return NULL;
    }
    quoin_device *device = stream->device;
    quoin_failure **failure = &marker->window.failure;
    quoin_error *error = *failure ? NULL : check_read(stream, buffer, offset, data, size);
    if (error)
        *failure = quoin_device_failure(device, while_reading(error, buffer));

    quoin_device_lock(device);
    if (!*failure && size) {
        quoin_walk walk;
        quoin_walk_start(&walk, buffer, offset, size, NULL);
        *failure = start_read(stream, &walk, data, marker);
    }
    if (*failure)
        quoin_windows_fail(stream->queue, ++device->place, *failure);
    if (marker->read)
        quoin_marker_enqueue(marker, stream->queue);
    else
        quoin_marker_reach(marker);
    quoin_device_unlock(device);
    return marker;
}
