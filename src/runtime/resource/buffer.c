/* buffer.c: buffers, views and tensors. */
#include <string.h>

#include "base/alloc.h"
#include "runtime/resource/memory.h"
#include "runtime/resource/runs.h"
#include "runtime/sched/queue.h"
#include "runtime/stream/stream.h"

_Static_assert(QUOIN_MAX_RANK == QUOIN_ABI_MAX_RANK, "kernels see every axis");

static quoin_error *check_desc(const quoin_buffer_desc *desc) {
    if ((unsigned)desc->allocation > QUOIN_ALLOCATION_DEDICATED)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "%d is no kind of allocation",
                                  (int)desc->allocation);
    if (desc->data && desc->zeroed)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "it is given both data and zeros");
    return QUOIN_CHECK_RESERVED(desc, "quoin_buffer_desc");
}

quoin_buffer *quoin_buffer_create(quoin_stream *stream, const quoin_buffer_desc *desc) {
    static const quoin_buffer_desc defaults;
    desc = desc ? desc : &defaults;
    quoin_device *device = quoin_stream_device(stream);
    if (!device)
        return NULL;
    quoin_device_lock(device);
    quoin_storage *storage = quoin_storage_create(device, desc->size, desc->label);
    if (!storage) {
        quoin_device_unlock(device);
        return NULL;
    }
    quoin_buffer *buffer = &storage->whole;

    quoin_error *error = check_desc(desc);
    if (!error && desc->size)
        error =
            quoin_memory_place(storage, desc->allocation ? desc->allocation : stream->allocation,
                               desc->data ? NULL : stream->queue);
    if (error) {
        buffer->error = quoin_error_wrap(error, "creating " QUOIN_NAMED, QUOIN_NAME_OF(storage));
        quoin_log(device, QUOIN_LOG_ERROR, "%s", quoin_error_message(buffer->error));
    }
    quoin_device_unlock(device);

    if (!error && desc->data)
        quoin_write(stream, buffer, 0, desc->data, desc->size);
    else if (!error && desc->zeroed)
        quoin_fill(stream, buffer, 0, desc->size, "", 1);
    return buffer;
}

quoin_buffer *quoin_buffer_retain(quoin_buffer *buffer) {
    if (buffer)
        atomic_fetch_add_explicit(&buffer->refs, 1, memory_order_relaxed);
    return buffer;
}

void quoin_buffer_release(quoin_buffer *buffer) {
    /* Nobody can race with the only holder, so it is spared the atomic update. */
    if (!buffer || (atomic_load_explicit(&buffer->refs, memory_order_acquire) != 1 &&
                    atomic_fetch_sub(&buffer->refs, 1) != 1))
        return;
    quoin_storage *storage = buffer->storage;
    if (buffer == &storage->whole) {
        quoin_storage_release(storage);
        return;
    }
    quoin_error_release(buffer->error);
    quoin_free(buffer);
    quoin_buffer_release(&storage->whole);
}

/* ---- Views ---- */

/* An empty view at the parent's start, with its failure, and with room after it. */
static quoin_buffer *view_create(quoin_buffer *parent, size_t extra_bytes) {
    quoin_buffer *view = parent ? quoin_alloc(sizeof *view + extra_bytes) : NULL;
    if (!view)
        return NULL;
    quoin_buffer_retain(&parent->storage->whole);
    *view = (quoin_buffer){.refs = 1,
                           .storage = parent->storage,
                           .offset = parent->offset,
                           .error = quoin_error_retain(parent->error)};
    return view;
}

quoin_buffer *quoin_buffer_view(quoin_buffer *buffer, size_t offset, size_t size) {
    quoin_buffer *view = view_create(buffer, 0);
    if (!view)
        return NULL;
    if (offset <= buffer->span && size <= buffer->span - offset) {
        view->offset += offset;
        view->span = view->size = size;
    } else if (!view->error) {
        view->error = quoin_error_create(
            QUOIN_INVALID_ARGUMENT,
            "a view of %zu bytes at offset %zu does not fit " QUOIN_NAMED " of %zu bytes", size,
            offset, QUOIN_NAME_OF(buffer->storage), buffer->span);
    }
    return view;
}

/* Fills in the strides, and clears what lies past the rank. False if a figure overflows. */
static bool measure(quoin_layout *layout, size_t *size, size_t *span) {
    bool row_major = true, empty = false, overflow = false;
    for (size_t axis = 0; axis < QUOIN_MAX_RANK; axis++) {
        if (axis >= layout->rank)
            layout->shape[axis] = layout->strides[axis] = 0;
        row_major &= !layout->strides[axis];
        empty |= axis < layout->rank && !layout->shape[axis];
    }
    size_t count = 1, reach = 1;
    for (size_t axis = layout->rank; axis-- > 0;) {
        size_t step;
        if (row_major)
            layout->strides[axis] = count;
        overflow |= __builtin_mul_overflow(count, layout->shape[axis], &count) ||
                    __builtin_mul_overflow(layout->shape[axis] - 1, layout->strides[axis], &step) ||
                    __builtin_add_overflow(reach, step, &reach);
    }
    *size = *span = 0;
    return empty || !(overflow || __builtin_mul_overflow(count, layout->element_size, size) ||
                      __builtin_mul_overflow(reach, layout->element_size, span));
}

static quoin_error *shape_tensor(quoin_buffer *tensor, const quoin_layout *given, size_t room) {
    if (!given || !given->element_size)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "the layout has no element size");
    if (given->rank > QUOIN_MAX_RANK)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "the rank is %zu; the limit is %d",
                                  given->rank, QUOIN_MAX_RANK);
    if (!given->rank && given->shape[0] > 1)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "the layout has a shape, but no rank");
    quoin_error *error = QUOIN_CHECK_RESERVED(given, "quoin_layout");
    if (error)
        return error;
    quoin_layout *layout = memcpy(tensor + 1, given, sizeof *given);
    size_t size, span;
    if (!measure(layout, &size, &span))
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "the shape and strides overflow");
    if (span > room)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                  "the shape and strides span %zu bytes; the buffer has %zu", span,
                                  room);
    tensor->layout = layout;
    tensor->size = size;
    tensor->span = span;
    return NULL;
}

quoin_buffer *quoin_buffer_tensor(quoin_buffer *buffer, const quoin_layout *layout) {
    quoin_buffer *tensor = view_create(buffer, sizeof *layout);
    if (!tensor)
        return NULL;
    quoin_error *error = shape_tensor(tensor, layout, buffer->span);
    if (error && !tensor->error)
        tensor->error = quoin_error_wrap(error, "making a tensor of " QUOIN_NAMED,
                                         QUOIN_NAME_OF(buffer->storage));
    else
        quoin_error_release(error);
    return tensor;
}

size_t quoin_buffer_size(quoin_buffer *buffer) {
    return buffer ? buffer->size : 0;
}

quoin_layout quoin_buffer_layout(quoin_buffer *buffer) {
    if (buffer && buffer->layout)
        return *buffer->layout;
    return (quoin_layout){
        .element_size = 1, .rank = 1, .shape = {quoin_buffer_size(buffer)}, .strides = {1}};
}

/* ---- Observing ---- */

/* Locked. */
static quoin_error *known_failure(const quoin_buffer *buffer) {
    if (buffer->storage->device->lost)
        return quoin_error_retain(buffer->storage->device->lost);
    quoin_walk walk;
    quoin_walk_start(&walk, buffer, 0, buffer->size, NULL);
    const quoin_failure *failure = quoin_walk_find_failure(&walk);
    return failure ? quoin_failure_tell(failure) : NULL;
}

quoin_error *quoin_buffer_check(quoin_buffer *buffer) {
    if (!buffer)
        return quoin_error_no_memory();
    if (buffer->error)
        return quoin_error_retain(buffer->error);
    quoin_storage *storage = buffer->storage;
    quoin_device_lock(storage->device);
    quoin_error *error = known_failure(buffer);
    quoin_device_unlock(storage->device);
    return error ? quoin_error_wrap(error, "checking " QUOIN_NAMED, QUOIN_NAME_OF(storage)) : NULL;
}

quoin_error *quoin_buffer_wait_for(quoin_buffer *buffer, uint64_t limit_ns) {
    if (!buffer || buffer->error || !buffer->size)
        return quoin_buffer_check(buffer);
    quoin_storage *storage = buffer->storage;
    uint64_t deadline_ns = quoin_deadline_after(limit_ns);
    quoin_error *error = NULL;

    quoin_device_lock(storage->device);
    bool done = quoin_ticket_take(storage, false, deadline_ns);
    if (done) {
        done = quoin_uses_await(&storage->uses, false, deadline_ns);
        error = done ? known_failure(buffer) : NULL;
        quoin_ticket_return(storage, false);
    }
    quoin_device_unlock(storage->device);
    if (!done)
        error = quoin_error_create(QUOIN_TIMED_OUT, "its writers are not done after %llu ns",
                                   (unsigned long long)limit_ns);
    return error ? quoin_error_wrap(error, "waiting for " QUOIN_NAMED, QUOIN_NAME_OF(storage))
                 : NULL;
}

quoin_error *quoin_buffer_wait(quoin_buffer *buffer) {
    return quoin_buffer_wait_for(buffer, QUOIN_NEVER);
}
