#include "runtime/resource/storage.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/resource/memory.h"
#include "runtime/sched/queue.h"

/* ---- Uses ---- */

bool quoin_uses_pending(quoin_uses *uses) {
    quoin_use *items = quoin_uses_items(uses);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < uses->count; i++)
        if (items[i].touched > items[i].queue->retired)
            items[kept++] = items[i];
    uses->count = kept;
    return kept != 0;
}

static quoin_use *uses_find(quoin_uses *uses, const quoin_queue *queue) {
    quoin_use *items = quoin_uses_items(uses);
    for (uint32_t i = 0; i < uses->count; i++)
        if (items[i].queue == queue)
            return &items[i];
    return NULL;
}

static bool uses_reserve(quoin_uses *uses, uint32_t count) {
    if (count <= (uses->many ? uses->capacity : QUOIN_COUNT(uses->few)))
        return true;
    quoin_use *many = quoin_realloc(uses->many, sizeof *many * 2 * count);
    if (!many)
        return false;
    if (!uses->many)
        memcpy(many, uses->few, sizeof uses->few);
    uses->many = many;
    uses->capacity = 2 * count;
    return true;
}

static quoin_use *uses_append(quoin_uses *uses, quoin_queue *queue) {
    quoin_use *use = &quoin_uses_items(uses)[uses->count++];
    *use = (quoin_use){.queue = queue};
    return use;
}

quoin_use *quoin_uses_slot(quoin_uses *uses, quoin_queue *queue) {
    quoin_use *use = uses_find(uses, queue);
    if (use)
        return use;
    quoin_uses_pending(uses);
    return uses_reserve(uses, uses->count + 1) ? uses_append(uses, queue) : NULL;
}

bool quoin_uses_inherit(quoin_uses *to, quoin_uses *from) {
    if (!quoin_uses_pending(from))
        return true;
    if (!uses_reserve(to, to->count + from->count))
        return false;
    for (uint32_t i = 0; i < from->count; i++) {
        quoin_use old = quoin_uses_items(from)[i];
        quoin_use *use = uses_find(to, old.queue);
        if (!use)
            use = uses_append(to, old.queue);
        use->touched = QUOIN_MAX(use->touched, old.touched);
        use->written = QUOIN_MAX(use->written, old.written);
    }
    return true;
}

bool quoin_uses_await(quoin_uses *uses, bool all, uint64_t deadline_ns) {
    for (uint32_t i = 0; i < uses->count;) {
        quoin_use use = quoin_uses_items(uses)[i++];
        uint64_t serial = all ? use.touched : use.written;
        if (serial <= use.queue->retired)
            continue;
        if (!quoin_queue_await(use.queue, serial, deadline_ns))
            return false;
        i = 0; /* the set may have been compacted meanwhile */
    }
    return true;
}

void quoin_uses_clear(quoin_uses *uses) {
    quoin_free(uses->many);
    *uses = (quoin_uses){0};
}

/* ---- Lifetime ---- */

static quoin_storage *allocate(quoin_device *device, size_t label_size) {
    quoin_storage *storage = device->spare_storages;
    if (!storage || label_size)
        return quoin_alloc(sizeof *storage + label_size);
    device->spare_storages = storage->next;
    device->spare_storage_count--;
    return storage;
}

static void recycle(quoin_storage *storage) {
    enum { MOST_SPARES = 32 };
    quoin_device *device = storage->device;
    if (device->spare_storage_count == MOST_SPARES) {
        quoin_free(storage);
        return;
    }
    storage->next = device->spare_storages;
    device->spare_storages = storage;
    device->spare_storage_count++;
}

void quoin_storage_free_spares(quoin_device *device) {
    while (device->spare_storages)
        quoin_free(allocate(device, 0));
}

quoin_storage *quoin_storage_create(quoin_device *device, size_t size, const char *label) {
    size_t label_size = label ? strlen(label) + 1 : 0;
    quoin_storage *storage = allocate(device, label_size);
    if (!storage)
        return NULL;
    /* Given a constant of this size, gcc would use a string instruction that is slow to start. */
    volatile size_t bytes = sizeof *storage;
    memset(storage, 0, bytes);
    storage->whole = (quoin_buffer){.refs = 1, .storage = storage, .span = size, .size = size};
    storage->device = device;
    storage->label = label ? memcpy(storage + 1, label, label_size) : "";
    if (!device->shown_storages++)
        quoin_device_retain(device);
    return storage;
}

void quoin_storage_release(quoin_storage *storage) {
    quoin_device *device = storage->device;
    quoin_device_lock(device);
    storage->released = true;
    quoin_storage_settle(storage);
    bool was_last = !--device->shown_storages;
    quoin_device_unlock(device);
    if (was_last)
        quoin_device_release(device);
}

void quoin_storage_settle(quoin_storage *storage) {
    if (!storage->released || storage->readers || storage->writer || storage->waiting_writers)
        return;
    if (storage->page) {
        quoin_memory_vacate(storage);
        storage->page = NULL;
        storage->vacated = true;
    }
    if (storage->mentions)
        return;
    if (storage->vacated)
        quoin_memory_forget(storage);
    if (storage->uses.many)
        quoin_uses_clear(&storage->uses);
    if (storage->failures.count || storage->failures.many)
        quoin_failures_clear(&storage->failures);
    if (storage->whole.error)
        quoin_error_release(storage->whole.error);
    recycle(storage);
}

/* ---- Tickets ---- */

bool quoin_ticket_take(quoin_storage *storage, bool write, uint64_t deadline_ns) {
    quoin_device *device = storage->device;
    /* Readers give way to a waiting writer, or a stream of them could hold it off for ever. */
    while (storage->writer || (write ? storage->readers : storage->waiting_writers)) {
        if (!deadline_ns)
            return false;
        storage->waiting_writers += write;
        bool in_time = quoin_condition_wait(&device->changed, &device->lock, deadline_ns);
        storage->waiting_writers -= write;
        if (!in_time) {
            pthread_cond_broadcast(&device->changed);
            quoin_storage_settle(storage);
            return false;
        }
    }
    if (write)
        storage->writer = true;
    else
        storage->readers++;
    return true;
}

void quoin_ticket_return(quoin_storage *storage, bool write) {
    if (write)
        storage->writer = false;
    else
        storage->readers--;
    pthread_cond_broadcast(&storage->device->changed);
    quoin_storage_settle(storage);
}

quoin_error *quoin_storage_check(quoin_storage *storage, size_t begin, size_t end) {
    if (storage->whole.error)
        return quoin_error_retain(storage->whole.error);
    if (storage->device->lost)
        return quoin_error_retain(storage->device->lost);
    const quoin_failure *failure = quoin_failures_find(&storage->failures, begin, end);
    return failure ? quoin_failure_tell(failure) : NULL;
}
