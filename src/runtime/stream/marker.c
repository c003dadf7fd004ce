#include "runtime/stream/marker.h"

#include "base/alloc.h"
#include "runtime/stream/stream.h"
#include "runtime/transfer/readback.h"

static void marker_drop(quoin_marker *marker) {
    if (atomic_fetch_sub(&marker->holders, 1) != 1)
        return;
    quoin_failure_release(marker->window.failure);
    quoin_text_release(&marker->doing);
    quoin_free(marker);
}

static quoin_error *marker_error(const quoin_marker *marker) {
    if (!marker->window.failure)
        return NULL;
    quoin_error *error = quoin_failure_tell(marker->window.failure);
    return marker->doing.size ? quoin_error_wrap(error, "%s", marker->doing.data) : error;
}

static void call_back(quoin_task *task) {
    quoin_marker *marker = (quoin_marker *)task;
    quoin_error *error = marker_error(marker);
    marker->callback(marker->user, error);
    quoin_error_release(error);
    marker_drop(marker);
}

quoin_marker *quoin_marker_allocate(quoin_device *device, const quoin_marker_desc *desc) {
    quoin_marker *marker = quoin_alloc_zeroed(1, sizeof *marker);
    if (!marker)
        return NULL;
    marker->task.run = call_back;
    atomic_init(&marker->refs, 1);
    atomic_init(&marker->holders, 2);
    marker->device = quoin_device_retain(device);
    if (desc) {
        marker->callback = desc->callback;
        marker->user = desc->user;
        quoin_error *error = QUOIN_CHECK_RESERVED(desc, "quoin_marker_desc");
        if (error)
            marker->window.failure = quoin_device_failure(device, error);
    }
    return marker;
}

void quoin_marker_reach(quoin_marker *marker) {
    if (!marker->window.failure && marker->device->lost)
        marker->window.failure = quoin_failure_create(quoin_error_retain(marker->device->lost));
    marker->reached = true;
    if (marker->callback)
        quoin_service_post(marker->device, &marker->task);
    else
        marker_drop(marker);
}

void quoin_marker_enqueue(quoin_marker *marker, quoin_queue *queue) {
    marker->point = (quoin_point){queue, quoin_queue_latest(queue)};
    *(queue->first_marker ? &queue->last_marker->next : &queue->first_marker) = marker;
    queue->last_marker = marker;
    if (quoin_queue_idle(queue))
        quoin_markers_reach(queue, queue->retired);
}

static void deliver(quoin_marker *marker, quoin_queue *queue) {
    quoin_snapshot *read = marker->read;
    if (read->failure) {
        marker->window.failure = quoin_failure_retain(read->failure);
        quoin_windows_fail(queue, read->place, read->failure);
    } else {
        quoin_device_unlock(marker->device);
        quoin_snapshot_deliver(read, read->walk.size);
        quoin_device_lock(marker->device);
    }
    quoin_snapshot_release(read);
    quoin_free(read);
}

void quoin_markers_reach(quoin_queue *queue, uint64_t serial) {
    while (queue->first_marker && queue->first_marker->point.serial <= serial) {
        quoin_marker *marker = queue->first_marker;
        queue->first_marker = marker->next;
        if (marker->read)
            deliver(marker, queue);
        quoin_marker_reach(marker);
    }
}

quoin_marker *quoin_marker_create(quoin_stream *stream, const quoin_marker_desc *desc) {
    quoin_marker *marker = stream ? quoin_marker_allocate(stream->device, desc) : NULL;
    if (!marker)
        return NULL;
    quoin_device *device = stream->device;
    quoin_queue *queue = stream->queue;
    quoin_device_lock(device);
    if (marker->window.failure) {
        quoin_marker_reach(marker);
    } else {
        if (stream->timed)
            quoin_queue_submit(queue);
        marker->window = queue->unmarked;
        marker->window.until = device->place;
        marker->timed = stream->timed;
        queue->unmarked = quoin_window_from_now(device);
        quoin_marker_enqueue(marker, queue);
    }
    quoin_device_unlock(device);
    return marker;
}

quoin_marker *quoin_marker_retain(quoin_marker *marker) {
    if (marker)
        atomic_fetch_add_explicit(&marker->refs, 1, memory_order_relaxed);
    return marker;
}

void quoin_marker_release(quoin_marker *marker) {
    if (!marker || atomic_fetch_sub(&marker->refs, 1) != 1)
        return;
    quoin_device *device = marker->device;
    marker_drop(marker);
    quoin_device_release(device);
}

static bool await(quoin_marker *marker, uint64_t deadline_ns) {
    quoin_device_lock(marker->device);
    if (!marker->reached)
        quoin_queue_await(marker->point.queue, marker->point.serial, deadline_ns);
    bool reached = marker->reached;
    quoin_device_unlock(marker->device);
    return reached;
}

bool quoin_marker_poll(quoin_marker *marker) {
    return !marker || await(marker, 0);
}

quoin_error *quoin_marker_wait_for(quoin_marker *marker, uint64_t limit_ns) {
    if (!marker)
        return quoin_error_no_memory();
    if (await(marker, quoin_deadline_after(limit_ns)))
        return marker_error(marker);
    return quoin_error_create(QUOIN_TIMED_OUT, "the marker is not reached after %llu ns",
                              (unsigned long long)limit_ns);
}

quoin_error *quoin_marker_wait(quoin_marker *marker) {
    return quoin_marker_wait_for(marker, QUOIN_NEVER);
}

quoin_interval quoin_marker_time(quoin_marker *marker) {
    if (!marker || !marker->timed || !await(marker, 0))
        return (quoin_interval){0};
    return (quoin_interval){.start_ns = marker->window.start_ns, .end_ns = marker->window.end_ns};
}
