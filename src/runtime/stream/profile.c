/* profile.c: a profile is a window whose ends fall between batches. */
#include "base/alloc.h"
#include "runtime/sched/queue.h"
#include "runtime/stream/stream.h"

struct quoin_profile {
    quoin_stream *stream; /* retained */
    quoin_window window;
};

quoin_profile *quoin_profile_begin(quoin_stream *stream) {
    quoin_profile *profile = stream ? quoin_alloc(sizeof *profile) : NULL;
    if (!profile)
        return NULL;
    quoin_device_lock(stream->device);
    quoin_queue_submit(stream->queue);
    *profile = (quoin_profile){quoin_stream_retain(stream), quoin_window_from_now(stream->device)};
    quoin_window_open(stream->queue, &profile->window);
    stream->queue->timers++;
    quoin_device_unlock(stream->device);
    return profile;
}

void quoin_profile_abandon(quoin_profile *profile) {
    if (!profile)
        return;
    quoin_stream *stream = profile->stream;
    quoin_device_lock(stream->device);
    quoin_window_close(stream->queue, &profile->window);
    stream->queue->timers--;
    quoin_device_unlock(stream->device);
    quoin_failure_release(profile->window.failure);
    quoin_free(profile);
    quoin_stream_release(stream);
}

quoin_error *quoin_profile_end(quoin_profile *profile, quoin_timing *timing) {
    if (timing)
        *timing = (quoin_timing){0};
    if (!profile)
        return quoin_error_no_memory();
    quoin_device *device = profile->stream->device;
    quoin_queue *queue = profile->stream->queue;
    quoin_window *window = &profile->window;

    quoin_device_lock(device);
    window->until = device->place;
    quoin_queue_await(queue, quoin_queue_latest(queue), QUOIN_NEVER);
    quoin_error *error =
        window->failure ? quoin_failure_tell(window->failure) : quoin_error_retain(device->lost);
    if (error) {
        error = quoin_error_wrap(error, "the profile of '%s' is spoiled", queue->label);
    } else if (timing) {
        timing->device_ns = window->end_ns - window->start_ns;
        timing->launches = window->launches;
    }
    quoin_device_unlock(device);
    quoin_profile_abandon(profile);
    return error;
}
