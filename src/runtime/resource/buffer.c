#include "runtime/resource/buffer.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/core/reserved.h"

_Static_assert(QUOIN_MAX_RANK == QUOIN_ABI_MAX_RANK, "kernels see every axis");

quoin_error *quoin_buffer_refusal(const quoin_buffer *buffer, const quoin_device *device) {
    if (!buffer)
        return quoin_error_no_memory();
    if (buffer->error)
        return quoin_error_retain(buffer->error);
    const quoin_tracker *tracker = &buffer->storage->tracker;
    if (quoin_device_is_inherited(tracker->device))
        return quoin_inherited_error(tracker->device);
    QUOIN_ASSERT(tracker->device != device || tracker->read_only);
    return quoin_error_create(
        QUOIN_INVALID_ARGUMENT, QUOIN_NAMED " %s", QUOIN_NAME_BY(tracker->label),
        tracker->device != device ? "belongs to another device" : "is read-only");
}

quoin_buffer *quoin_buffer_retain(quoin_buffer *buffer) {
    if (buffer)
        atomic_fetch_add_explicit(&buffer->refs, 1, memory_order_relaxed);
    return buffer;
}

void quoin_buffer_release(quoin_buffer *buffer) {
    /* The only holder cannot be raced, so it skips the atomic update. */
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

quoin_buffer *quoin_view_create(quoin_buffer *parent, size_t extra_bytes) {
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

void quoin_view_fail(quoin_buffer *view, const char *what, quoin_error *error) {
    if (error && !view->error)
        view->error = quoin_error_wrap(error, "making %s of " QUOIN_NAMED, what,
                                       QUOIN_NAME_OF(view->storage));
    else
        quoin_error_release(error);
}

quoin_buffer *quoin_buffer_view(quoin_buffer *buffer, size_t offset, size_t size) {
    quoin_buffer *view = quoin_view_create(buffer, 0);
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

/* ---- Tensors ---- */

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

quoin_error *quoin_view_shape(quoin_buffer *tensor, const quoin_layout *given, size_t available) {
    if (!given || !(given->element_size || given->type))
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "the layout has no element size or type");
    size_t element_size = given->type ? quoin_type_size(given->type) : given->element_size;
    if (!element_size)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "%d is no quoin_type", (int)given->type);
    if (given->element_size && given->element_size != element_size)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                  "the element size is %zu, but type %s has %zu bytes",
                                  given->element_size, quoin_type_name(given->type), element_size);
    if (given->rank > QUOIN_MAX_RANK)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "the rank is %zu; the limit is %d",
                                  given->rank, QUOIN_MAX_RANK);
    if (!given->rank && given->shape[0] > 1)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "the layout has a shape, but no rank");
    quoin_error *error = QUOIN_CHECK_RESERVED(given, "quoin_layout");
    if (error)
        return error;
    quoin_layout *layout = memcpy(tensor + 1, given, sizeof *given);
    layout->element_size = element_size;
    size_t size, span;
    if (!measure(layout, &size, &span))
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "the shape and strides overflow");
    if (span > available)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                  "the shape and strides span %zu bytes; the buffer has %zu", span,
                                  available);
    tensor->layout = layout;
    tensor->size = size;
    tensor->span = span;
    return NULL;
}

quoin_buffer *quoin_buffer_tensor(quoin_buffer *buffer, const quoin_layout *layout) {
    quoin_buffer *tensor = quoin_view_create(buffer, sizeof *layout);
    if (tensor)
        quoin_view_fail(tensor, "a tensor", quoin_view_shape(tensor, layout, buffer->span));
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

size_t quoin_buffer_alignment(quoin_buffer *buffer) {
    if (!buffer || buffer->error || !buffer->span)
        return QUOIN_PAGE_ALIGNMENT;
    return quoin_storage_alignment(buffer->storage, buffer->offset);
}

quoin_overlap quoin_buffer_overlap(quoin_buffer *a, quoin_buffer *b) {
    if (!a || !b || a->storage != b->storage ||
        QUOIN_MAX(a->offset, b->offset) >= QUOIN_MIN(a->offset + a->span, b->offset + b->span))
        return QUOIN_OVERLAP_NONE;
    return a->offset == b->offset && a->span == b->span ? QUOIN_OVERLAP_EXACT
                                                        : QUOIN_OVERLAP_PARTIAL;
}

/* Elements are disjoint if each axis's stride is longer than the span of all finer axes. */
bool quoin_layout_may_overlap(const quoin_layout *layout) {
    for (size_t axis = 0; axis < layout->rank; axis++)
        if (!layout->shape[axis])
            return false;
    for (size_t axis = 0; axis < layout->rank; axis++) {
        size_t finer = 0;
        for (size_t other = 0; other < layout->rank; other++)
            if (other != axis && layout->strides[other] <= layout->strides[axis])
                finer += (layout->shape[other] - 1) * layout->strides[other];
        if (layout->shape[axis] > 1 && layout->strides[axis] <= finer)
            return true;
    }
    return false;
}
