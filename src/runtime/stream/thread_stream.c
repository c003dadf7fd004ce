#include "runtime/stream/thread_stream.h"

#include <stdio.h>

#include "base/alloc.h"
#include "runtime/stream/stream.h"

typedef struct quoin_thread_streams {
    quoin_device *device;
    quoin_stream *root QUOIN_GUARDED; /* see find_link */
    quoin_stream inherited;           /* has no queue; every thread's stream in a child of fork */

    /* Under the registry's lock. */
    struct quoin_thread_streams *next;
    size_t visitors; /* threads that are ending their streams; the device stays open for them */
} quoin_thread_streams;

/* The open devices. Its lock is never held together with a device's. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t visitor_left;
    quoin_thread_streams *devices;
    pthread_key_t key; /* exists only while a device is open, so that the library can be unloaded */
    bool has_key;
    uint64_t last_thread;
} registry = {.lock = PTHREAD_MUTEX_INITIALIZER, .visitor_left = PTHREAD_COND_INITIALIZER};

static _Thread_local struct {
    uint64_t id;
    uint64_t device_id; /* of the latest look-up; ids are never reused */
    quoin_stream *stream;
} this_thread;

static void forget_parents_devices(void) {
    registry.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    registry.visitor_left = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    registry.devices = NULL;
}

QUOIN_AT_FORK(NULL, NULL, forget_parents_devices)

/* The streams form a digital search tree: the bits of a thread's id, lowest first, are the path on
 * which its stream lies. Returns the link that holds the stream, or else the one that would. */
QUOIN_LOCKED static quoin_stream **find_link(quoin_thread_streams *streams, uint64_t thread) {
    quoin_stream **link = &streams->root;
    for (uint64_t path = thread; *link && (*link)->thread != thread; path >>= 1)
        link = &(*link)->children[path & 1];
    return link;
}

/* Any leaf below a stream can take its place. */
QUOIN_LOCKED static void end_stream(quoin_stream **link) {
    quoin_stream *stream = *link, **leaf_link = link;
    while ((*leaf_link)->children[0] || (*leaf_link)->children[1])
        leaf_link = &(*leaf_link)->children[!(*leaf_link)->children[0]];
    quoin_stream *leaf = *leaf_link;
    *leaf_link = NULL;
    if (leaf != stream) {
        leaf->children[0] = stream->children[0];
        leaf->children[1] = stream->children[1];
        *link = leaf;
    }
    if (atomic_fetch_sub(&stream->refs, 1) == 1)
        quoin_stream_destroy(stream);
}

/* Ends one thread's stream, or for 0 every thread's. */
QUOIN_UNLOCKED static void end_streams(quoin_thread_streams *streams, uint64_t thread) {
    quoin_device_lock(streams->device);
    for (quoin_stream **link; *(link = thread ? find_link(streams, thread) : &streams->root);)
        end_stream(link);
    quoin_device_unlock(streams->device);
}

/* The id is the key's value, since macOS has cleared the thread's variables by now. Ending a stream
 * can call the log callback, so the registry is unlocked meanwhile. */
static void on_thread_exit(void *id) {
    pthread_mutex_lock(&registry.lock);
    for (quoin_thread_streams *streams = registry.devices; streams; streams = streams->next) {
        streams->visitors++;
        pthread_mutex_unlock(&registry.lock);
        end_streams(streams, (uintptr_t)id);
        pthread_mutex_lock(&registry.lock);
        if (!--streams->visitors)
            pthread_cond_broadcast(&registry.visitor_left);
    }
    pthread_mutex_unlock(&registry.lock);
    this_thread.id = this_thread.device_id = 0;
}

quoin_error *quoin_thread_streams_open(quoin_device *device) {
    quoin_thread_streams *streams = quoin_alloc_zeroed(1, sizeof *streams);
    if (!streams)
        return quoin_error_no_memory();
    streams->device = streams->inherited.device = device;
    device->thread_streams = streams;
    pthread_mutex_lock(&registry.lock);
    if (!registry.has_key)
        registry.has_key = pthread_key_create(&registry.key, on_thread_exit) == 0;
    streams->next = registry.devices;
    registry.devices = streams;
    pthread_mutex_unlock(&registry.lock);
    return NULL;
}

void quoin_thread_streams_close(quoin_device *device) {
    quoin_thread_streams *streams = device->thread_streams;
    if (!streams)
        return;
    pthread_mutex_lock(&registry.lock);
    while (streams->visitors)
        quoin_condition_wait(&registry.visitor_left, &registry.lock, QUOIN_NEVER);
    quoin_thread_streams **link = &registry.devices;
    while (*link != streams)
        link = &(*link)->next;
    *link = streams->next;
    if (!registry.devices && registry.has_key) {
        registry.has_key = false; /* first, since another thread may fork at any moment */
        pthread_key_delete(registry.key);
    }
    pthread_mutex_unlock(&registry.lock);
    end_streams(streams, 0);
    quoin_free(streams);
    device->thread_streams = NULL;
}

/* Without the key, the thread's streams last until their devices close. */
static void register_thread(void) {
    pthread_mutex_lock(&registry.lock);
    if (!this_thread.id)
        this_thread.id = ++registry.last_thread;
    if (registry.has_key)
        pthread_setspecific(registry.key, (void *)(uintptr_t)this_thread.id);
    pthread_mutex_unlock(&registry.lock);
}

quoin_stream *quoin_device_stream(quoin_device *device) {
    if (!device)
        return NULL;
    if (this_thread.device_id == device->id)
        return this_thread.stream;
    if (quoin_device_is_inherited(device))
        return &device->thread_streams->inherited;
    register_thread();

    quoin_thread_streams *streams = device->thread_streams;
    quoin_device_lock(device);
    quoin_stream **link = find_link(streams, this_thread.id), *stream = *link;
    if (!stream) {
        char label[48];
        snprintf(label, sizeof label, "stream of thread %llu", (unsigned long long)this_thread.id);
        stream = quoin_stream_allocate(device, label);
        if (stream) {
            stream->thread = this_thread.id;
            *link = stream;
        }
    }
    quoin_device_unlock(device);
    this_thread.device_id = stream ? device->id : 0;
    this_thread.stream = stream;
    return stream;
}
