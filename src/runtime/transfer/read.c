/* read.c: from a buffer to the host.
 *
 * Where the host can reach the buffer, a read waits for its writers and copies in place. Otherwise
 * it goes through a readback; a large one goes in parts, so that it needs little staging memory.
 * Many small runs are read with their gaps, and their parts are tiles.
 */
#include "base/alloc.h"
#include "runtime/resource/await.h"
#include "runtime/resource/failed_bytes.h"
#include "runtime/sched/backpressure.h"
#include "runtime/sched/pending.h"
#include "runtime/stream/foreign.h"
#include "runtime/stream/marker.h"
#include "runtime/transfer/in_place.h"
#include "runtime/transfer/parts.h"
#include "runtime/transfer/readback.h"
#include "runtime/transfer/tiles.h"
#include "runtime/transfer/transfer.h"

/* Waits for the readback, delivers it and ends it. Returns its failure. */
QUOIN_WAITS static quoin_failure *complete_wait(quoin_readback *readback, size_t read_bytes,
                                                quoin_time_limit limit) {
    quoin_readback_wait(readback, limit);
    quoin_failure *failure = quoin_failure_retain(readback->failure);
    if (!failure)
        quoin_readback_deliver_wait(readback, read_bytes);
    quoin_readback_finish(readback);
    return failure;
}

/* ---- In parts ---- */

/* More threads would only wait for the bus, and for each other. */
enum { DOWNLOAD_THREADS = 7 };

typedef struct download {
    quoin_device *device;
    quoin_queue *queue;
    void *data;
    size_t size;
    quoin_tiles *tiles; /* if set, one thread reads these instead of the parts */
} download;

/* The device copies each thread's next part while the thread delivers its previous one. */
static quoin_failure *download_parts(quoin_parts *parts, void *context) {
    const download *job = context;
    quoin_readback readbacks[2], *previous = NULL;
    quoin_failure *failure = NULL;
    quoin_device_lock(job->device);
    do {
        quoin_readback *next = NULL;
        quoin_runs part;
        if (job->tiles ? quoin_tiles_next(job->tiles, &part) : quoin_parts_next(parts, &part)) {
            next = &readbacks[previous == readbacks];
            quoin_readback_start_wait(next, QUOIN_READBACK_BLOCKING, job->queue, &part, job->data);
            quoin_queue_submit(job->queue);
        }
        if (previous)
            failure = complete_wait(previous, job->size, quoin_time_limit_start(job->device));
        previous = next;
    } while (previous && !failure);
    if (previous)
        quoin_readback_finish(previous);
    quoin_device_unlock(job->device);
    return failure;
}

QUOIN_WAITS static quoin_failure *download_wait(quoin_queue *queue, const quoin_runs *runs,
                                                void *data) {
    download job = {runs->storage->tracker.device, queue, data, runs->size, NULL};
    quoin_tiles tiles;
    if (quoin_readback_prefers_span(runs))
        quoin_tiles_init(job.tiles = &tiles, runs);
    quoin_device_unlock(job.device);
    quoin_failure *failure = job.tiles
                                 ? download_parts(NULL, &job)
                                 : quoin_parts_run(runs, DOWNLOAD_THREADS, download_parts, &job);
    quoin_device_lock(job.device);
    return failure;
}

/* ---- Blocking reads ---- */

/* During a wait for room, other threads' work could get ahead of the copies. */
QUOIN_LOCKED static bool has_room(const quoin_queue *queue, const quoin_runs *runs) {
    bool is_one = quoin_readback_is_contiguous(runs) || quoin_readback_prefers_span(runs);
    return quoin_pending_has_room(queue, is_one ? 1 : quoin_runs_count(runs));
}

/* The queue whose latest batch writes the storage, if it has room; or NULL. */
QUOIN_LOCKED static quoin_queue *writer_to_join(const quoin_runs *runs) {
    quoin_point write = quoin_uses_pending_write(&runs->storage->tracker.uses);
    bool is_latest = write.queue && write.serial == quoin_queue_end(write.queue).serial;
    return is_latest && !quoin_queue_is_adopted(write.queue) && has_room(write.queue, runs)
               ? write.queue
               : NULL;
}

/* A queue on which a copy waits for nothing but the storage's writers, or NULL. The writer's own
 * batch is best: then one submission and one wait do it all. */
QUOIN_LOCKED static quoin_queue *queue_for_read(const quoin_stream *stream,
                                                const quoin_runs *runs) {
    quoin_queue *writer = writer_to_join(runs);
    if (writer)
        return writer;
    return quoin_queue_is_idle(stream->queue) && has_room(stream->queue, runs) ? stream->queue
                                                                               : NULL;
}

/* Releases the caller's host lock, as soon as the last copy is enqueued. */
QUOIN_WAITS static quoin_error *read_staged_and_unlock_wait(quoin_stream *stream,
                                                            const quoin_runs *runs, void *data,
                                                            bool in_parts, quoin_time_limit limit) {
    quoin_queue *queue = in_parts ? NULL : queue_for_read(stream, runs);
    quoin_queue *side = queue ? NULL : quoin_queue_acquire(stream->device, "transfers");
    if (!queue)
        queue = side ? side : stream->queue;

    quoin_failure *failure;
    if (in_parts) {
        failure = download_wait(queue, runs, data);
        quoin_host_unlock(&runs->storage->tracker, QUOIN_HOST_READ);
    } else {
        quoin_readback readback;
        quoin_readback_start_wait(&readback, QUOIN_READBACK_BLOCKING, queue, runs, data);
        quoin_host_unlock(&runs->storage->tracker, QUOIN_HOST_READ);
        failure = complete_wait(&readback, runs->size, limit);
    }
    if (side)
        quoin_queue_release(side);
    quoin_error *error = quoin_failure_to_error(failure);
    quoin_failure_release(failure);
    return error;
}

/* A single readback usually need not wait for the writers first, since their faults are propagated
 * to it. But if some bytes have failed already, a pending writer may yet fail these for another
 * reason. And a readback that times out stays on its queue, so each new attempt would take another.
 */
QUOIN_LOCKED static bool may_follow_writers(const quoin_runs *runs) {
    const quoin_tracker *tracker = &runs->storage->tracker;
    return !tracker->failures.count &&
           (!quoin_waits_can_end(tracker->device) || writer_to_join(runs));
}

QUOIN_WAITS static quoin_error *read_runs_wait(quoin_stream *stream, const quoin_runs *runs,
                                               void *data) {
    quoin_storage *storage = runs->storage;
    quoin_time_limit limit = quoin_time_limit_start(stream->device);
    quoin_error *error =
        quoin_storage_is_shared(storage) ? quoin_foreign_work_wait(stream, limit) : NULL;
    if (!error)
        error = quoin_storage_lock_wait(storage, QUOIN_HOST_READ, limit);
    if (error)
        return error;
    bool mapped = quoin_storage_is_mapped(storage), by_span = quoin_readback_prefers_span(runs);
    bool in_parts = (by_span ? runs->end - runs->begin : runs->size) > QUOIN_STAGING_BLOCK_BYTES;

    /* A read in parts waits for the writers, so that a failure leaves the destination untouched. A
     * read of the whole span does so to spare itself an access for each run. */
    if (mapped || in_parts || by_span || !may_follow_writers(runs))
        error = quoin_storage_uses_wait(storage, QUOIN_USES_WRITES, limit);
    if (!error)
        error = quoin_runs_check(runs);
    if (!error && !mapped)
        return read_staged_and_unlock_wait(stream, runs, data, in_parts, limit);
    if (!error)
        quoin_read_in_place_wait(runs, data);
    quoin_host_unlock(&storage->tracker, QUOIN_HOST_READ);
    return error;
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
        quoin_runs runs;
        quoin_runs_init(&runs, buffer, offset, size, host_strides);
        quoin_device_lock(stream->device);
        error = read_runs_wait(stream, &runs, data);
        quoin_device_unlock(stream->device);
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

/* ---- Asynchronous reads ---- */

QUOIN_WAITS static void deliver_wait(quoin_fence *fence) {
    quoin_marker *marker = QUOIN_CONTAINER_OF(fence, quoin_marker, fence);
    quoin_readback *readback = marker->read;
    if (readback->failure) {
        fence->window.failure = quoin_failure_retain(readback->failure);
        quoin_fence_fail(fence, readback->failure);
    } else {
        quoin_readback_deliver_wait(readback, readback->runs.size);
    }
    quoin_readback_finish(readback);
    quoin_free(readback);
    quoin_marker_reach(marker);
}

QUOIN_LOCKED static bool is_readable_in_place(const quoin_stream *stream, quoin_storage *storage) {
    return quoin_storage_is_mapped(storage) && !quoin_follows_foreign_work(stream) &&
           !quoin_uses_pending_write(&storage->tracker.uses).queue;
}

/* Waits only for the host lock and for back-pressure. Leaves a readback in the marker, unless the
 * read has failed or is already done. */
QUOIN_WAITS static quoin_error *start_wait(quoin_stream *stream, const quoin_runs *runs, void *data,
                                           quoin_marker *marker) {
    quoin_storage *storage = runs->storage;
    quoin_text_format(&marker->action, "reading " QUOIN_NAMED, QUOIN_NAME_OF(storage));
    quoin_error *error =
        quoin_storage_lock_wait(storage, QUOIN_HOST_READ, quoin_time_limit_start(stream->device));
    if (error)
        return error;
    if (!is_readable_in_place(stream, storage))
        error = quoin_staging_admit_wait(stream->queue);
    if (!error)
        error = quoin_runs_check(runs);
    if (!error && is_readable_in_place(stream, storage)) {
        quoin_read_in_place_wait(runs, data);
    } else if (!error) {
        marker->read = quoin_alloc(sizeof(quoin_readback));
        if (marker->read)
            quoin_readback_start_wait(marker->read, QUOIN_READBACK_ASYNC, stream->queue, runs,
                                      data);
        else
            error = quoin_error_no_memory();
    }
    quoin_host_unlock(&storage->tracker, QUOIN_HOST_READ);
    return error;
}

quoin_marker *quoin_read_async(quoin_stream *stream, quoin_buffer *buffer, size_t offset,
                               void *data, size_t size, const quoin_marker_desc *desc) {
    quoin_marker *marker = quoin_marker_allocate(stream, desc);
    if (!marker) {
        quoin_transfer_refuse(stream, NULL, 0, 0, quoin_error_no_memory(), "reading");
        return NULL;
    }
    if (quoin_device_is_inherited(stream->device))
        return marker;
    quoin_failure **failure = &marker->fence.window.failure;
    quoin_error *error = *failure ? NULL : check_read(stream, buffer, offset, data, size);
    if (error)
        *failure = quoin_stream_root_cause(stream, while_reading(error, buffer));

    quoin_device_lock(stream->device);
    if (!*failure && size) {
        quoin_runs runs;
        quoin_runs_init(&runs, buffer, offset, size, NULL);
        if ((error = start_wait(stream, &runs, data, marker)) != NULL)
            *failure = quoin_failure_create(error);
    }
    if (*failure)
        quoin_windows_fail_now(stream->queue, *failure);
    if (marker->read) {
        marker->fence.on_reached_wait = deliver_wait;
        quoin_fence_add_wait(stream->queue, &marker->fence);
    } else {
        quoin_marker_reach(marker);
    }
    quoin_device_unlock(stream->device);
    return marker;
}
