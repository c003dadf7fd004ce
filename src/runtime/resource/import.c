#include "runtime/resource/import.h"

#include "base/alloc.h"
#include "runtime/sched/queue.h"
#include "runtime/stream/stream.h"

/* ---- Pinning ---- */

static quoin_native_buffer locate(const quoin_buffer *buffer) {
    const quoin_storage *storage = buffer->storage;
    const quoin_page *page = storage->page;
    if (!page || !buffer->span)
        return (quoin_native_buffer){0};
    size_t offset = storage->offset + buffer->offset;
    bool metal = storage->device->limits.target.kind == QUOIN_TARGET_KIND_METAL;
    return (quoin_native_buffer){.metal_buffer = metal ? page->native : NULL,
                                 .offset = metal ? offset : 0,
                                 .address = page->address + offset,
                                 .host = page->host ? page->host + offset : NULL,
                                 .size = buffer->span};
}

quoin_error *quoin_buffer_pin(quoin_buffer *buffer, quoin_native_buffer *native) {
    if (!native)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "quoin_buffer_pin: native is NULL");
    *native = (quoin_native_buffer){0};
    if (!buffer || buffer->error)
        return quoin_buffer_check(buffer);
    quoin_storage *storage = buffer->storage;
    quoin_device_lock(storage->device);
    quoin_ticket_take(storage, false, QUOIN_NEVER);
    quoin_uses_await(&storage->uses, true, QUOIN_NEVER);
    quoin_error *error =
        quoin_storage_check(storage, buffer->offset, buffer->offset + buffer->span);
    if (!error) {
        storage->pins++;
        buffer->pins++;
        quoin_buffer_retain(buffer);
        *native = locate(buffer);
    }
    quoin_ticket_return(storage, false);
    quoin_device_unlock(storage->device);
    return error ? quoin_error_wrap(error, "pinning a buffer") : NULL;
}

void quoin_buffer_unpin(quoin_buffer *buffer) {
    if (!buffer || buffer->error)
        return;
    quoin_storage *storage = buffer->storage;
    quoin_device_lock(storage->device);
    bool pinned = buffer->pins;
    buffer->pins -= pinned;
    storage->pins -= pinned;
    quoin_device_unlock(storage->device);
    if (pinned)
        quoin_buffer_release(buffer);
}

/* ---- Importing ---- */

typedef struct quoin_import {
    quoin_task task;
    quoin_device *device;
    quoin_page page;
    quoin_release_callback *release;
    void *user;
} quoin_import;

static void hand_back(quoin_task *task) {
    quoin_import *import = (quoin_import *)task;
    import->device->ops->page_free(import->device->native, &import->page);
    if (import->release)
        import->release(import->user);
    quoin_free(import);
}

void quoin_import_end(quoin_storage *storage) {
    quoin_service_post(storage->device, &storage->import->task);
}

static quoin_error *adopt(quoin_storage *storage, const quoin_import_desc *desc) {
    quoin_device *device = storage->device;
    quoin_error *error = QUOIN_CHECK_RESERVED(desc, "quoin_import_desc");
    if (error || !desc->size)
        return error;
    if (!desc->memory || desc->size > UINTPTR_MAX - (uintptr_t)desc->memory)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "%zu bytes at %p are not memory",
                                  desc->size, desc->memory);
    quoin_import *import = quoin_alloc(sizeof *import);
    if (!import)
        return quoin_error_no_memory();
    *import = (quoin_import){
        .task.run = hand_back, .device = device, .release = desc->release, .user = desc->user};
    error = device->ops->page_import(device->native, (void *)(uintptr_t)desc->memory, desc->size,
                                     desc->read_only, &import->page, &storage->offset);
    if (error) {
        quoin_free(import);
        return error;
    }
    storage->import = import;
    storage->page = &import->page;
    storage->read_only = desc->read_only;
    return NULL;
}

quoin_buffer *quoin_buffer_import(quoin_device *device, const quoin_import_desc *desc) {
    static const quoin_import_desc defaults;
    desc = desc ? desc : &defaults;
    quoin_storage *storage = NULL;
    if (device) {
        quoin_device_lock(device);
        storage = quoin_storage_create(device, desc->size, desc->label);
        quoin_device_unlock(device);
    }
    quoin_error *error = storage ? adopt(storage, desc) : NULL;
    if (error)
        storage->whole.error = quoin_error_wrap(error, "importing memory");
    if (desc->release && !(storage && storage->import))
        desc->release(desc->user);
    return storage ? &storage->whole : NULL;
}

/* ---- Outside work ---- */

void *quoin_stream_native(quoin_stream *stream) {
    if (!stream || !stream->device->ops->queue_native)
        return NULL;
    quoin_device_lock(stream->device);
    quoin_queue_submit(stream->queue);
    quoin_error *error = quoin_queue_start(stream->queue);
    void *native = error ? NULL : stream->device->ops->queue_native(stream->queue->native);
    quoin_device_unlock(stream->device);
    quoin_error_release(error);
    return native;
}

static quoin_error *check_outside(quoin_stream *stream, quoin_buffer *buffer, quoin_role role) {
    if (!stream)
        return quoin_error_no_memory();
    if (!buffer || buffer->error)
        return quoin_buffer_check(buffer);
    if (role < QUOIN_ROLE_IN || role > QUOIN_ROLE_INOUT)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                  "outside work needs a role: in, out or inout");
    if (buffer->storage->device != stream->device)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "the buffer belongs to another device");
    if (role & QUOIN_ROLE_OUT && buffer->storage->read_only)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "the buffer is read-only");
    return NULL;
}

quoin_error *quoin_native_begin(quoin_stream *stream, quoin_buffer *buffer, quoin_role role,
                                void **queue) {
    void *native = NULL;
    quoin_error *error = check_outside(stream, buffer, role);
    if (!error) {
        quoin_device_lock(stream->device);
        error = buffer->storage->pins || buffer->storage->import || !buffer->span
                    ? quoin_outside_begin(stream, buffer, role, &native)
                    : quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                         "outside work needs a pinned buffer: any other can move");
        quoin_device_unlock(stream->device);
    }
    if (queue)
        *queue = error ? NULL : native;
    return error;
}

quoin_error *quoin_native_end(quoin_stream *stream, quoin_buffer *buffer, quoin_role role) {
    quoin_error *error = check_outside(stream, buffer, role);
    if (!error) {
        quoin_device_lock(stream->device);
        error = quoin_outside_end(stream, buffer, role);
        quoin_device_unlock(stream->device);
    }
    return error;
}
