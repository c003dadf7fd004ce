/* import.c: buffers over the application's own memory.
 *
 * Invariant: the release callback runs exactly once, after all work on the memory has retired.
 */
#include "base/alloc.h"
#include "runtime/core/reserved.h"
#include "runtime/resource/storage.h"

typedef struct quoin_import {
    quoin_task task;
    quoin_device *device;
    quoin_page page;
    quoin_release_callback *release;
    void *user;
} quoin_import;

static void end_import(quoin_task *task) {
    quoin_import *import = QUOIN_CONTAINER_OF(task, quoin_import, task);
    import->device->ops->page_free(import->device->native, &import->page);
    if (import->release)
        import->release(import->user);
    quoin_free(import);
}

static quoin_error *wrap_memory(quoin_storage *storage, const quoin_import_desc *desc) {
    quoin_device *device = storage->tracker.device;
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
        .task.run = end_import, .device = device, .release = desc->release, .user = desc->user};
    error = device->ops->page_import(device->native, (void *)(uintptr_t)desc->memory, desc->size,
                                     desc->read_only, &import->page, &storage->offset);
    if (error) {
        quoin_free(import);
        return error;
    }
    storage->end_import = &import->task;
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
