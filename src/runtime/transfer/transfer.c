#include "runtime/transfer/transfer.h"

#include <string.h>

#include "runtime/core/trace.h"

quoin_error *quoin_transfer_check(const quoin_stream *stream, const quoin_buffer *buffer,
                                  size_t offset, size_t size, bool write) {
    if (!stream || !buffer)
        return quoin_error_no_memory();
    if (buffer->error)
        return quoin_error_retain(buffer->error);
    if (buffer->storage->device != stream->device)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "it belongs to another device");
    if (offset > buffer->size || size > buffer->size - offset)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                  "%zu bytes at offset %zu do not fit its %zu bytes", size, offset,
                                  buffer->size);
    if (write && buffer->storage->read_only)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "it is read-only");
    if (write && buffer->layout && quoin_layout_may_overlap(buffer->layout))
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "its strides make its elements overlap");
    return NULL;
}

quoin_code quoin_transfer_refuse(quoin_stream *stream, quoin_buffer *buffer, size_t offset,
                                 size_t size, quoin_error *error, const char *doing) {
    quoin_code code = quoin_error_code(error);
    if (buffer)
        error = quoin_error_wrap(error, "%s " QUOIN_NAMED, doing, QUOIN_NAME_OF(buffer->storage));
    quoin_failure *failure = quoin_stream_failure(stream, error);
    if (buffer && !buffer->error && offset < buffer->size && size) {
        quoin_device *device = buffer->storage->device;
        quoin_walk walk;
        quoin_walk_start(&walk, buffer, offset, QUOIN_MIN(size, buffer->size - offset), NULL);
        quoin_device_lock(device);
        quoin_walk_fail(&walk, ++device->place, failure);
        quoin_device_unlock(device);
    }
    quoin_stream_fail(stream, failure);
    return code;
}

/* ---- Parts on several threads ---- */

enum { PARTS_PER_THREAD = 2, THREAD_STACK_BYTES = 512 << 10 };

struct quoin_ring {
    const quoin_walk *walk;
    quoin_ring_worker *worker;
    void *context;
    atomic_size_t next_offset;
    _Atomic(quoin_failure *) failure;
};

bool quoin_ring_next(quoin_ring *ring, quoin_walk *part) {
    size_t size = ring->walk->size;
    size_t offset = atomic_fetch_add(&ring->next_offset, QUOIN_STAGE_BYTES);
    if (offset >= size || atomic_load(&ring->failure))
        return false;
    *part = quoin_walk_part(ring->walk, offset, QUOIN_MIN(size - offset, QUOIN_STAGE_BYTES));
    return true;
}

static void *run_parts(void *argument) {
    quoin_ring *ring = argument;
    quoin_failure *failure = ring->worker(ring, ring->context), *none = NULL;
    if (failure && !atomic_compare_exchange_strong(&ring->failure, &none, failure))
        quoin_failure_release(failure);
    return NULL;
}

quoin_failure *quoin_ring_run(const quoin_walk *walk, size_t most_threads,
                              quoin_ring_worker *worker, void *context) {
    size_t wanted = QUOIN_MIN(walk->size / QUOIN_STAGE_BYTES / PARTS_PER_THREAD, most_threads);
    if (wanted > 1)
        wanted = QUOIN_MIN(wanted, walk->storage->device->processors);
    quoin_ring shared = {.walk = walk, .worker = worker, .context = context};
    pthread_t helpers[QUOIN_RING_THREADS];
    size_t count = 0;
    for (; count + 1 < wanted; count++) {
        quoin_error *error =
            quoin_thread_start(&helpers[count], THREAD_STACK_BYTES, run_parts, &shared);
        if (error) {
            quoin_error_release(error); /* fewer threads do the same work */
            break;
        }
    }
    run_parts(&shared);
    while (count)
        pthread_join(helpers[--count], NULL);
    return atomic_load(&shared.failure);
}

/* ---- In place ---- */

typedef struct in_place {
    char *storage, *destination;
    const char *source;
} in_place;

static void copy_part(const in_place *copy, const quoin_walk *part) {
    quoin_walk rest = *part;
    /* The application's pointer may lead into an imported or pinned buffer, even this one. */
    for (quoin_run run; quoin_walk_next(&rest, SIZE_MAX, &run);) {
        if (copy->source)
            memmove(copy->storage + run.offset, copy->source + run.host_offset, run.size);
        else
            memmove(copy->destination + run.host_offset, copy->storage + run.offset, run.size);
    }
}

static quoin_failure *copy_parts(quoin_ring *ring, void *context) {
    for (quoin_walk part; quoin_ring_next(ring, &part);)
        copy_part(context, &part);
    return NULL;
}

/* Of a single run. Its parts would then overwrite each other's sources. */
static bool overlaps_itself(const in_place *copy, const quoin_walk *walk) {
    uintptr_t host = (uintptr_t)(copy->source ? copy->source : copy->destination);
    uintptr_t device = (uintptr_t)(copy->storage + walk->begin);
    return (host > device ? host - device : device - host) < walk->size;
}

void quoin_transfer_in_place(const quoin_walk *walk, const void *source, void *destination) {
    const quoin_storage *storage = walk->storage;
    uint64_t start_ns = storage->device->trace ? quoin_now_ns() : 0;
    in_place copy = {storage->page->host + storage->offset, destination, source};
    if (walk->size <= QUOIN_STAGE_BYTES || storage->page->imported ||
        quoin_walk_run_count(walk) > 1 || overlaps_itself(&copy, walk))
        copy_part(&copy, walk);
    else
        quoin_ring_run(walk, QUOIN_RING_THREADS, copy_parts, &copy);
    quoin_trace_host(storage->device, source ? "write" : "read", storage->label, start_ns);
}
