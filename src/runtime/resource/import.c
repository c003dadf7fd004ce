/* import.c: buffers over the application's own memory.
 *
 * Invariant: the release callback runs exactly once, after all work on the memory has retired.
 */
#include "base/alloc.h"
#include "runtime/core/reserved.h"
#include "runtime/resource/storage.h"
#include "runtime/sched/idle.h"

typedef struct quoin_import {
    quoin_task task; /* first, so that freeing it frees the import */
    quoin_device *device;
    quoin_page page;
    quoin_release_callback *release;
    void *user;
} quoin_import;

static void free_page(quoin_device *device, quoin_page *page) {
    quoin_device_lock(device);
    bool has_begun = quoin_frees_begin_wait(device, QUOIN_NEVER);
    quoin_device_unlock(device);
    device->ops->page_free(device->native, page);
    quoin_device_lock(device);
    if (has_begun)
        quoin_frees_end(device);
    quoin_device_unlock(device);
}

static void end_import(quoin_task *task) {
    quoin_import *import = QUOIN_CONTAINER_OF(task, quoin_import, task);
    if (import->page.native)
        free_page(import->device, &import->page);
    if (import->release)
        import->release(import->user);
    quoin_free(import);
}

static quoin_error *check_source(const quoin_device *device, const quoin_import_desc *desc) {
    uint64_t start = desc->memory ? (uintptr_t)desc->memory : desc->address;
    if ((desc->memory != NULL) + (desc->address != 0) + (desc->metal_buffer != NULL) > 1)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                  "give only one of memory, address and metal_buffer");
    if (desc->offset && !desc->metal_buffer)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "an offset needs a metal_buffer");
    if ((!start && !desc->metal_buffer) || desc->size > UINT64_MAX - start)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "%zu bytes at %p are not memory",
                                  desc->size, (void *)(uintptr_t)start);
    if (!desc->memory && (!device->ops->page_import_native ||
                          device->limits.pages_are_metal_buffers != (desc->metal_buffer != NULL)))
        return quoin_error_create(QUOIN_UNSUPPORTED, "device '%s' cannot use %s", device->name,
                                  desc->metal_buffer ? "an MTLBuffer" : "a CUDA address");
    return NULL;
}

static quoin_error *make_page(const quoin_device *device, const quoin_import_desc *desc,
                              quoin_page *page, size_t *offset) {
    if (desc->memory)
        return device->ops->page_import(device->native, (void *)(uintptr_t)desc->memory, desc->size,
                                        desc->read_only, page, offset);
    return device->ops->page_import_native(device->native, desc->metal_buffer,
                                           desc->metal_buffer ? desc->offset : desc->address,
                                           desc->size, page, offset);
}

static quoin_error *wrap_memory(quoin_storage *storage, const quoin_import_desc *desc) {
    quoin_device *device = storage->tracker.device;
    quoin_error *error = QUOIN_CHECK_RESERVED(desc, "quoin_import_desc");
    if (error || !desc->size)
        return error;
    if ((error = check_source(device, desc)) != NULL)
        return error;
    quoin_import *import = quoin_alloc(sizeof *import);
    if (!import)
        return quoin_error_no_memory();
    *import = (quoin_import){.device = device, .release = desc->release, .user = desc->user};
    error = make_page(device, desc, &import->page, &storage->offset);
    if (error) {
        quoin_free(import);
        return error;
    }
    if (import->page.native || desc->release)
        import->task.run = end_import;
    storage->end_import = &import->task;
    /* Otherwise the service thread would spend that time in waiting for an idle device. */
    storage->defers_end_import = import->page.native && device->limits.page_free_waits;
    storage->page = &import->page;
    storage->tracker.read_only = desc->read_only;
    return NULL;
}

quoin_buffer *quoin_buffer_import(quoin_device *device, const quoin_import_desc *desc) {
    QUOIN_DEFER_CANCELLATION;
    static const quoin_import_desc defaults;
    desc = desc ? desc : &defaults;
    quoin_storage *storage = NULL;
    if (device && quoin_device_is_inherited(device)) {
        if (desc->release)
            desc->release(desc->user);
        return quoin_storage_refuse_inherited(device, desc->size);
    }
    if (device) {
        quoin_device_lock(device);
        storage = quoin_storage_create(device, desc->size, desc->label);
        quoin_device_unlock(device);
    }
    quoin_error *error = storage ? wrap_memory(storage, desc) : NULL;
    if (error)
        storage->whole.error = quoin_error_wrap(error, "importing memory");
    if (desc->release && !(storage && storage->end_import))
        desc->release(desc->user);
    return storage ? &storage->whole : NULL;
}
