/* create.c: makes a buffer, a tensor or an image, and gives it its first contents. */
#include <string.h>

#include "runtime/core/reserved.h"
#include "runtime/resource/allocate.h"
#include "runtime/resource/image.h"
#include "runtime/stream/stream.h"

static quoin_error *check_desc(const quoin_buffer_desc *desc, const char *type_name) {
    if ((unsigned)desc->allocation > QUOIN_ALLOCATION_DEDICATED)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "%d is no kind of allocation",
                                  (int)desc->allocation);
    if (desc->data && desc->zeroed)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "it is given both data and zeros");
    return QUOIN_CHECK_RESERVED(desc, type_name);
}

/* `type_name` is that of the descriptor which the caller gave. */
static quoin_buffer *create(quoin_stream *stream, const quoin_buffer_desc *desc,
                            const char *type_name) {
    quoin_device *device = quoin_stream_device(stream);
    if (!device)
        return NULL;
    if (quoin_device_is_inherited(device))
        return quoin_storage_refuse_inherited(device, desc->size);
    quoin_device_lock(device);
    quoin_storage *storage = quoin_storage_create(device, desc->size, desc->label);
    if (!storage) {
        quoin_device_unlock(device);
        return NULL;
    }
    quoin_buffer *buffer = &storage->whole;

    quoin_error *error = check_desc(desc, type_name);
    if (!error && desc->size)
        error =
            quoin_allocate_wait(storage, desc->allocation ? desc->allocation : stream->allocation,
                                desc->data ? NULL : stream->queue);
    if (error) {
        buffer->error = quoin_error_wrap(error, "creating " QUOIN_NAMED, QUOIN_NAME_OF(storage));
        quoin_log_locked(device, QUOIN_LOG_ERROR, "%s", quoin_error_message(buffer->error));
    }
    quoin_device_unlock(device);

    if (!error && desc->data)
        quoin_write(stream, buffer, 0, desc->data, desc->size);
    else if (!error && desc->zeroed)
        quoin_fill(stream, buffer, 0, desc->size, "", 1);
    return buffer;
}

quoin_buffer *quoin_buffer_create(quoin_stream *stream, const quoin_buffer_desc *desc) {
    static const quoin_buffer_desc defaults;
    return create(stream, desc ? desc : &defaults, "quoin_buffer_desc");
}

/* The buffer under a tensor or an image, whose descriptors end as a buffer's does. */
#define BYTES_DESC(desc, bytes) \
    (&(quoin_buffer_desc){      \
        bytes,                  \
        (desc)->data,           \
        (desc)->zeroed,         \
        (desc)->label,          \
        (desc)->allocation,     \
        {(desc)->reserved[0], (desc)->reserved[1], (desc)->reserved[2], (desc)->reserved[3]}})

/* 0 for a layout that quoin_buffer_tensor will refuse for its rank or its size. */
static size_t packed_size(const quoin_layout *layout) {
    size_t size = quoin_type_size(layout->type);
    for (size_t axis = 0; axis < layout->rank; axis++)
        if (axis == QUOIN_MAX_RANK || __builtin_mul_overflow(size, layout->shape[axis], &size))
            return 0;
    return size;
}

quoin_buffer *quoin_tensor_create(quoin_stream *stream, const quoin_tensor_desc *desc) {
    static const quoin_tensor_desc defaults;
    desc = desc ? desc : &defaults;
    quoin_layout layout = {.rank = desc->rank, .type = desc->type};
    memcpy(layout.shape, desc->shape, sizeof layout.shape);
    quoin_buffer *bytes =
        create(stream, BYTES_DESC(desc, packed_size(&layout)), "quoin_tensor_desc");
    quoin_buffer *tensor = quoin_buffer_tensor(bytes, &layout);
    quoin_buffer_release(bytes);
    return tensor;
}

quoin_buffer *quoin_image_create(quoin_stream *stream, const quoin_image_desc *desc) {
    static const quoin_image_desc defaults;
    desc = desc ? desc : &defaults;
    size_t span = quoin_image_span(&desc->layout);
    quoin_buffer *bytes = create(stream, BYTES_DESC(desc, span), "quoin_image_desc");
    quoin_buffer *image = quoin_buffer_image(bytes, &desc->layout);
    quoin_buffer_release(bytes);
    return image;
}
