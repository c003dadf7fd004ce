#include "runtime/stream/marker.h"

#include "base/alloc.h"
#include "runtime/core/reserved.h"
#include "runtime/sched/retire.h"
#include "runtime/sched/timeout.h"
#include "runtime/stream/stream.h"

static void drop_owner(quoin_marker *marker) {
    if (atomic_fetch_sub(&marker->owners, 1) != 1)
        return;
    quoin_failure_release(marker->fence.window.failure);
    quoin_text_release(&marker->action);
    quoin_free(marker);
}

static quoin_error *marker_error(const quoin_marker *marker) {
    if (!marker->fence.window.failure)
        return NULL;
    quoin_error *error = quoin_failure_to_error(marker->fence.window.failure);
    return marker->action.size ? quoin_error_wrap(error, "%s", marker->action.data) : error;
}

static void call_back(quoin_task *task) {
    quoin_marker *marker = QUOIN_CONTAINER_OF(task, quoin_marker, call_back);
    quoin_assert_unlocked();
    quoin_error *error = marker_error(marker);
    marker->callback(marker->user, error);
    quoin_error_release(error);
    drop_owner(marker);
}

static void *call_back_alone(void *marker) {
    call_back(&((quoin_marker *)marker)->call_back);
    return NULL;
}

/* The device has no service thread in this process, so the callback gets a thread of its own. */
static void fail_inherited(quoin_marker *marker) {
    quoin_failure_release(marker->fence.window.failure);
    marker->fence.window.failure = quoin_failure_create(quoin_inherited_error(marker->device));
    if (!marker->callback) {
        drop_owner(marker);
        return;
    }
    QUOIN_DEFER_CANCELLATION;
    pthread_t thread;
    quoin_error *refusal = quoin_thread_start(&thread, 0, call_back_alone, marker);
    if (refusal)
        call_back_alone(marker);
    else
        pthread_detach(thread);
    quoin_error_release(refusal);
}

quoin_marker *quoin_marker_allocate(quoin_stream *stream, const quoin_marker_desc *desc) {
    quoin_marker *marker = stream ? quoin_alloc_zeroed(1, sizeof *marker) : NULL;
    if (!marker)
        return NULL;
    marker->call_back.run = call_back;
    atomic_init(&marker->refs, 1);
    atomic_init(&marker->owners, 2);
    marker->device = quoin_device_retain(stream->device);
    if (desc) {
        marker->callback = desc->callback;
        marker->user = desc->user;
        quoin_error *error = QUOIN_CHECK_RESERVED(desc, "quoin_marker_desc");
        if (error)
            marker->fence.window.failure = quoin_stream_root_cause(stream, error);
    }
    if (quoin_device_is_inherited(stream->device))
        fail_inherited(marker);
    return marker;
}

void quoin_marker_reach(quoin_marker *marker) {
    QUOIN_ASSERT(!marker->reached);
    if (!marker->fence.window.failure && marker->device->lost)
        marker->fence.window.failure =
            quoin_failure_create(quoin_error_retain(marker->device->lost));
    marker->reached = true;
    if (marker->timed)
        marker->reached_ns = quoin_now_ns();
    if (marker->callback)
        quoin_task_post(marker->device, &marker->call_back);
    else
        drop_owner(marker);
}

QUOIN_WAITS static void on_reached_wait(quoin_fence *fence) {
    quoin_marker_reach(QUOIN_CONTAINER_OF(fence, quoin_marker, fence));
}

quoin_marker *quoin_marker_create(quoin_stream *stream, const quoin_marker_desc *desc) {
    quoin_marker *marker = quoin_marker_allocate(stream, desc);
    if (!marker || quoin_device_is_inherited(stream->device))
        return marker;
    quoin_device *device = stream->device;
    quoin_queue *queue = stream->queue;
    quoin_device_lock(device);
    if (marker->fence.window.failure) {
        quoin_marker_reach(marker);
    } else {
        if (stream->timed)
            quoin_queue_submit(queue);
        marker->timed = stream->timed;
        marker->fence.window = quoin_window_take_since_marker(queue);
        marker->fence.on_reached_wait = on_reached_wait;
        quoin_fence_add_wait(queue, &marker->fence);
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
    drop_owner(marker);
    quoin_device_release(device);
}

/* Whether the marker is reached by the deadline. */
QUOIN_WAITS static bool reach_wait(quoin_marker *marker, uint64_t deadline_ns) {
    if (!marker->reached)
        quoin_point_wait(marker->fence.point, deadline_ns);
    return marker->reached;
}

bool quoin_marker_poll(quoin_marker *marker) {
    if (!marker || quoin_device_is_inherited(marker->device))
        return true;
    quoin_device_lock(marker->device);
    bool reached = reach_wait(marker, 0);
    quoin_device_unlock(marker->device);
    return reached;
}

quoin_error *quoin_marker_wait_for(quoin_marker *marker, uint64_t limit_ns) {
    if (!marker)
        return quoin_error_no_memory();
    quoin_device *device = marker->device;
    if (quoin_device_is_inherited(device))
        return quoin_inherited_error(device);
    quoin_time_limit limit = quoin_time_limit_for(device, limit_ns);
    quoin_device_lock(device);
    quoin_error *timeout =
        reach_wait(marker, limit.deadline_ns)
            ? NULL
            : quoin_timeout_error(device, marker->fence.point.queue, limit.length_ns);
    quoin_device_unlock(device);
    return timeout ? quoin_error_wrap(timeout, "waiting for a marker") : marker_error(marker);
}

quoin_error *quoin_marker_wait(quoin_marker *marker) {
    return quoin_marker_wait_for(marker, QUOIN_NEVER);
}

quoin_interval quoin_marker_time(quoin_marker *marker) {
    if (!marker || !marker->timed || !quoin_marker_poll(marker) ||
        quoin_device_is_inherited(marker->device))
        return (quoin_interval){0};
    const quoin_window *window = &marker->fence.window;
    uint64_t offset_ns = (uint64_t)window->clock_offset_ns;
    return (quoin_interval){.start_ns = window->start_ns + offset_ns,
                            .end_ns = window->end_ns + offset_ns,
                            .reached_ns = marker->reached_ns};
}
