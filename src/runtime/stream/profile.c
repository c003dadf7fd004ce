/* profile.c: a profile is a timed window. Its ends fall between batches, since devices time only
 * whole batches. */
#include "base/alloc.h"
#include "runtime/sched/retire.h"
#include "runtime/sched/timeout.h"
#include "runtime/sched/window.h"
#include "runtime/stream/stream.h"

struct quoin_profile {
    quoin_stream *stream; /* retained */
    quoin_window window;
};

quoin_profile *quoin_profile_begin(quoin_stream *stream) {
    quoin_profile *profile = stream ? quoin_alloc(sizeof *profile) : NULL;
    if (!profile)
        return NULL;
    profile->stream = quoin_stream_retain(stream);
    if (quoin_device_is_inherited(stream->device))
        return profile;
    quoin_device_lock(stream->device);
    quoin_queue_submit(stream->queue);
    quoin_window_open(stream->queue, &profile->window);
    quoin_windows_add_timer(stream->queue);
    quoin_device_unlock(stream->device);
    return profile;
}

void quoin_profile_abandon(quoin_profile *profile) {
    if (!profile)
        return;
    quoin_stream *stream = profile->stream;
    if (!quoin_device_is_inherited(stream->device)) {
        quoin_device_lock(stream->device);
        quoin_window_close(stream->queue, &profile->window);
        quoin_windows_remove_timer(stream->queue);
        quoin_device_unlock(stream->device);
        quoin_failure_release(profile->window.failure);
    }
    quoin_free(profile);
    quoin_stream_release(stream);
}

quoin_error *quoin_profile_end(quoin_profile *profile, quoin_timing *timing) {
    if (timing)
        *timing = (quoin_timing){0};
    if (!profile)
        return quoin_error_no_memory();
    quoin_device *device = profile->stream->device;
    if (quoin_device_is_inherited(device)) {
        quoin_profile_abandon(profile);
        return quoin_inherited_error(device);
    }
    quoin_queue *queue = profile->stream->queue;
    quoin_window *window = &profile->window;

    quoin_device_lock(device);
    quoin_window_end(queue, window);
    quoin_error *error = quoin_queue_wait(queue, quoin_wait_deadline(device))
                             ? quoin_window_error(queue, window)
                             : quoin_timeout_error(device, queue, device->wait_limit_ns);
    if (error) {
        error = quoin_error_wrap(error, "profiling '%s'", quoin_queue_label(queue));
    } else if (timing) {
        timing->device_ns = window->end_ns - window->start_ns;
        timing->launches = window->launches;
    }
    quoin_device_unlock(device);
    quoin_profile_abandon(profile);
    return error;
}
