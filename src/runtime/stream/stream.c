#include "runtime/stream/stream.h"

#include <stdio.h>

#include "base/alloc.h"
#include "runtime/sched/queue.h"

/* Locked. */
static quoin_stream *stream_create(quoin_device *device, const char *label) {
    quoin_stream *stream = quoin_alloc_zeroed(1, sizeof *stream);
    if (!stream)
        return NULL;
    atomic_init(&stream->refs, 1);
    stream->device = device;
    stream->queue = quoin_queue_take(device, label);
    if (stream->queue)
        return stream;
    quoin_free(stream);
    return NULL;
}

/* Locked. */
static void stream_destroy(quoin_stream *stream) {
    quoin_queue_give_back(stream->queue);
    quoin_free(stream);
}

quoin_error *quoin_stream_create(quoin_device *device, const quoin_stream_desc *desc,
                                 quoin_stream **out) {
    static const quoin_stream_desc defaults;
    desc = desc ? desc : &defaults;
    if (!out)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "there is nowhere to put the stream");
    *out = NULL;
    if (!device)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "a stream needs a device");
    quoin_error *error = QUOIN_CHECK_RESERVED(desc, "quoin_stream_desc");
    if (error)
        return error;

    quoin_device_lock(device);
    quoin_stream *stream = stream_create(device, desc->label ? desc->label : "stream");
    error = stream ? quoin_queue_start(stream->queue) : quoin_error_no_memory();
    if (!error) {
        stream->dry_run = desc->dry_run;
        stream->timed = desc->timed;
        stream->queue->timers = desc->timed;
        quoin_device_retain(device);
        *out = stream;
    } else if (stream) {
        stream_destroy(stream);
    }
    quoin_device_unlock(device);
    return error;
}

quoin_stream *quoin_stream_retain(quoin_stream *stream) {
    if (stream) {
        atomic_fetch_add_explicit(&stream->refs, 1, memory_order_relaxed);
        quoin_device_retain(stream->device);
    }
    return stream;
}

void quoin_stream_release(quoin_stream *stream) {
    if (!stream)
        return;
    quoin_device *device = stream->device;
    if (atomic_fetch_sub(&stream->refs, 1) == 1) {
        quoin_device_lock(device);
        stream_destroy(stream);
        quoin_device_unlock(device);
    }
    quoin_device_release(device);
}

quoin_device *quoin_stream_device(quoin_stream *stream) {
    return stream ? stream->device : NULL;
}

void quoin_stream_flush(quoin_stream *stream) {
    if (!stream)
        return;
    quoin_device_lock(stream->device);
    quoin_queue_submit(stream->queue);
    quoin_device_unlock(stream->device);
}

/* ---- Failures, and sync ---- */

quoin_failure *quoin_stream_failure(quoin_stream *stream, quoin_error *cause) {
    return stream ? quoin_device_failure(stream->device, cause) : quoin_failure_create(cause);
}

quoin_code quoin_stream_fail(quoin_stream *stream, quoin_failure *failure) {
    if (stream) {
        quoin_device_lock(stream->device);
        quoin_windows_fail(stream->queue, ++stream->device->place, failure);
        quoin_device_unlock(stream->device);
    }
    quoin_code code = quoin_failure_code(failure);
    quoin_failure_release(failure);
    return code;
}

static void window_absorb(quoin_window *window, const quoin_window *other) {
    window->after = QUOIN_MIN(window->after, other->after);
    quoin_window_fail(window, other->failure_place, other->failure);
}

quoin_error *quoin_stream_sync_for(quoin_stream *stream, uint64_t limit_ns) {
    if (!stream)
        return quoin_error_no_memory();
    quoin_device *device = stream->device;
    quoin_queue *queue = stream->queue;
    uint64_t deadline_ns = quoin_deadline_after(limit_ns);

    quoin_device_lock(device);
    quoin_window window = queue->unsynced;
    window.until = device->place;
    window.syncs = true;
    queue->unsynced = quoin_window_from_now(device);
    for (const quoin_window *other = queue->windows; other; other = other->next)
        if (other->syncs)
            window_absorb(&window, other);
    quoin_window_open(queue, &window);
    bool done = quoin_queue_await(queue, quoin_queue_latest(queue), deadline_ns);
    quoin_window_close(queue, &window);

    quoin_error *error;
    if (!done) {
        window_absorb(&queue->unsynced, &window);
        error = quoin_error_create(QUOIN_TIMED_OUT, "the work is not done after %llu ns",
                                   (unsigned long long)limit_ns);
    } else {
        error =
            window.failure ? quoin_failure_tell(window.failure) : quoin_error_retain(device->lost);
    }
    quoin_device_unlock(device);
    quoin_failure_release(window.failure);
    return error ? quoin_error_wrap(error, "syncing '%s'", queue->label) : NULL;
}

quoin_error *quoin_stream_sync(quoin_stream *stream) {
    return quoin_stream_sync_for(stream, QUOIN_NEVER);
}

/* ---- Each thread's own stream ---- */

/* Taken before any device's lock. */
static pthread_mutex_t devices_lock = PTHREAD_MUTEX_INITIALIZER;
static quoin_device *devices;
static pthread_key_t thread_key;
static bool has_thread_key;
static uint64_t last_thread;

static _Thread_local struct {
    uint64_t id;
    uint64_t device_id; /* of the latest look-up; ids are never reused */
    quoin_stream *stream;
} this_thread;

/* Ends one thread's stream, or for 0 every thread's. */
static void drop_thread_streams(quoin_device *device, uint64_t thread) {
    quoin_device_lock(device);
    for (quoin_stream **link = &device->thread_streams; *link;) {
        quoin_stream *stream = *link;
        if (thread && stream->thread != thread) {
            link = &stream->next;
            continue;
        }
        *link = stream->next;
        if (atomic_fetch_sub(&stream->refs, 1) == 1)
            stream_destroy(stream);
    }
    quoin_device_unlock(device);
}

/* The id comes with the key, since macOS has wiped the thread's variables by now. */
static void thread_ends(void *id) {
    pthread_mutex_lock(&devices_lock);
    for (quoin_device *device = devices; device; device = device->next)
        drop_thread_streams(device, (uintptr_t)id);
    pthread_mutex_unlock(&devices_lock);
    this_thread.id = this_thread.device_id = 0;
}

/* The key exists only while a device is open, so that the library can be unloaded. */
void quoin_thread_streams_join(quoin_device *device) {
    pthread_mutex_lock(&devices_lock);
    if (!has_thread_key)
        has_thread_key = pthread_key_create(&thread_key, thread_ends) == 0;
    device->next = devices;
    devices = device;
    pthread_mutex_unlock(&devices_lock);
}

void quoin_thread_streams_leave(quoin_device *device) {
    pthread_mutex_lock(&devices_lock);
    quoin_device **link = &devices;
    while (*link != device)
        link = &(*link)->next;
    *link = device->next;
    if (!devices && has_thread_key) {
        pthread_key_delete(thread_key);
        has_thread_key = false;
    }
    pthread_mutex_unlock(&devices_lock);
    drop_thread_streams(device, 0);
}

/* Without the key, the thread's streams last until their devices close. */
static void enrol_thread(void) {
    pthread_mutex_lock(&devices_lock);
    if (!this_thread.id)
        this_thread.id = ++last_thread;
    if (has_thread_key)
        pthread_setspecific(thread_key, (void *)(uintptr_t)this_thread.id);
    pthread_mutex_unlock(&devices_lock);
}

quoin_stream *quoin_device_stream(quoin_device *device) {
    if (!device)
        return NULL;
    if (this_thread.device_id == device->id)
        return this_thread.stream;
    enrol_thread();

    quoin_device_lock(device);
    quoin_stream *stream = device->thread_streams;
    while (stream && stream->thread != this_thread.id)
        stream = stream->next;
    if (!stream) {
        char label[48];
        snprintf(label, sizeof label, "stream of thread %llu", (unsigned long long)this_thread.id);
        stream = stream_create(device, label);
        if (stream) {
            stream->thread = this_thread.id;
            stream->next = device->thread_streams;
            device->thread_streams = stream;
        }
    }
    quoin_device_unlock(device);
    this_thread.device_id = stream ? device->id : 0;
    this_thread.stream = stream;
    return stream;
}
