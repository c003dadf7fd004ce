/* queue.c: from a command to a submitted batch. */
#include "runtime/sched/queue.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "runtime/core/trace.h"

enum { ROOM_BYTES_PER_COMMAND = 512 };

/* ---- The pool of queues ---- */

quoin_queue *quoin_queue_take(quoin_device *device, const char *label) {
    quoin_queue **link = &device->queues;
    size_t index = 0;
    for (; *link && ((*link)->taken || !quoin_queue_idle(*link)); link = &(*link)->next)
        index++;
    if (!*link) {
        *link = quoin_alloc_zeroed(1, sizeof **link);
        if (!*link)
            return NULL;
        (*link)->device = device;
        (*link)->index = index;
    }
    quoin_queue *queue = *link;
    queue->taken = true;
    queue->timers = 0;
    queue->unsynced = queue->unmarked = quoin_window_from_now(device);
    if (!queue->track || strncmp(queue->label, label, sizeof queue->label - 1) != 0) {
        snprintf(queue->label, sizeof queue->label, "%s", label);
        quoin_trace_queue(queue);
    }
    return queue;
}

void quoin_queue_give_back(quoin_queue *queue) {
    quoin_queue_submit(queue);
    quoin_failure_release(queue->unsynced.failure);
    quoin_failure_release(queue->unmarked.failure);
    queue->unsynced = queue->unmarked = (quoin_window){0};
    queue->taken = false;
}

quoin_error *quoin_queue_start(quoin_queue *queue) {
    quoin_device *device = queue->device;
    if (device->lost)
        return quoin_error_retain(device->lost);
    if (queue->native)
        return NULL;
    void *native = NULL;
    quoin_error *error = device->ops->queue_create(device->native, queue->label, &native);
    if (error)
        return quoin_error_wrap(error, "making a queue for '%s'", queue->label);
    queue->native = native;
    return NULL;
}

static void work_destroy(quoin_work *work) {
    quoin_free(work->commands);
    quoin_free(work->entries);
    quoin_free(work->room);
    quoin_free(work);
}

void quoin_queues_destroy(quoin_device *device) {
    while (device->queues) {
        quoin_queue *queue = device->queues;
        device->queues = queue->next;
        if (queue->native)
            device->ops->queue_destroy(queue->native);
        quoin_free(queue);
    }
    while (device->spare_work) {
        quoin_work *work = device->spare_work;
        device->spare_work = work->next;
        work_destroy(work);
    }
}

/* ---- Batches ---- */

static quoin_error *work_create(quoin_device *device, quoin_work **out) {
    size_t count = device->limits.batch_commands;
    quoin_work *work = quoin_alloc_zeroed(1, sizeof *work);
    if (!work)
        return quoin_error_no_memory();
    work->commands = quoin_alloc(count * sizeof *work->commands);
    work->entries = quoin_alloc(count * sizeof *work->entries);
    work->room_size = count * ROOM_BYTES_PER_COMMAND;
    work->room = quoin_alloc(work->room_size);
    quoin_error *error =
        work->commands && work->entries && work->room
            ? quoin_staging_records(device, count * sizeof(quoin_abi_fault), &work->faults)
            : quoin_error_no_memory();
    if (error)
        work_destroy(work);
    else
        *out = work;
    return error;
}

static quoin_error *open_batch(quoin_queue *queue) {
    if (queue->open)
        return NULL;
    quoin_device *device = queue->device;
    quoin_error *error = quoin_queue_start(queue);
    if (error)
        return error;
    quoin_work *work = device->spare_work;
    if (work)
        device->spare_work = work->next;
    else if ((error = work_create(device, &work)) != NULL)
        return error;

    work->batch = (quoin_batch){
        .serial = queue->submitted + 1, .commands = work->commands, .waits = work->waits};
    work->next = NULL;
    work->outside = NULL;
    work->room_used = work->after_count = 0;
    work->place = device->place + 1;
    work->bytes = 0;
    work->noticed = work->prints = false;
    queue->open = work;
    quoin_service_stir(device);
    return NULL;
}

void quoin_queue_submit(quoin_queue *queue) {
    quoin_work *work = queue->open;
    if (!work)
        return;
    quoin_device *device = queue->device;
    quoin_batch *batch = &work->batch;
    for (size_t i = 0; i < work->after_count; i++) {
        quoin_point after = work->after[i];
        if (after.serial > after.queue->completed)
            work->waits[batch->wait_count++] =
                (quoin_batch_wait){after.queue->native, after.serial};
    }
    batch->timed = queue->timers || device->trace;
    if (device->trace)
        work->submitted_ns = quoin_now_ns();

    *(queue->newest ? &queue->newest->next : &queue->oldest) = work;
    queue->newest = work;
    queue->open = NULL;
    queue->submitted++;
    queue->commands_in_flight += batch->command_count;
    atomic_fetch_add_explicit(&device->batches, 1, memory_order_relaxed);
    device->ops->submit(queue->native, batch);
    quoin_log(device, QUOIN_LOG_DEBUG, "'%s' submits batch %llu: %zu commands, %zu waits",
              queue->label, (unsigned long long)batch->serial, batch->command_count,
              batch->wait_count);
}

void quoin_queue_admit(quoin_queue *queue) {
    while (queue->commands_in_flight >= queue->device->limits.in_flight_commands ||
           queue->submitted - queue->retired >= QUOIN_QUEUE_BATCHES)
        quoin_queue_await(queue, queue->retired + 1, QUOIN_NEVER);
}

/* ---- Order ---- */

static quoin_error *order_after(quoin_queue *queue, quoin_point point) {
    quoin_point *known = &queue->known[point.queue->index % QUOIN_QUEUE_KNOWN];
    if (point.serial <= point.queue->retired ||
        (known->queue == point.queue && known->serial >= point.serial))
        return NULL;
    if (point.serial > point.queue->submitted)
        quoin_queue_submit(point.queue);

    /* A wait holds up its whole batch, and the commands already there have no need of it. */
    quoin_work *open = queue->open;
    if (open && (open->batch.command_count || open->after_count == QUOIN_BATCH_WAITS))
        quoin_queue_submit(queue);
    quoin_error *error = open_batch(queue);
    if (error)
        return error;
    queue->open->after[queue->open->after_count++] = point;
    *known = point;
    return NULL;
}

quoin_error *quoin_queue_order(quoin_queue *queue, const quoin_access *accesses, size_t count) {
    if (queue->device->lost)
        return quoin_error_retain(queue->device->lost);
    for (size_t i = 0; i < count; i++) {
        quoin_uses *uses = &accesses[i].storage->uses;
        const quoin_use *items = quoin_uses_items(uses);
        if (uses->count == 1 && items->queue == queue)
            continue;
        for (size_t j = 0; j < uses->count; j++) {
            if (items[j].queue == queue)
                continue;
            uint64_t serial =
                accesses[i].mode & QUOIN_ACCESS_WRITE ? items[j].touched : items[j].written;
            quoin_error *error = order_after(queue, (quoin_point){items[j].queue, serial});
            if (error)
                return error;
        }
        if (!quoin_uses_slot(uses, queue))
            return quoin_error_no_memory();
    }
    return open_batch(queue);
}

/* The open batch comes after all that the access conflicts with, so a write replaces every other
 * use. */
void quoin_queue_record_use(quoin_queue *queue, const quoin_access *access) {
    quoin_uses *uses = &access->storage->uses;
    uint64_t serial = queue->submitted + 1;
    if (access->mode & QUOIN_ACCESS_WRITE) {
        uses->count = 1;
        *quoin_uses_items(uses) = (quoin_use){queue, serial, serial};
    } else {
        quoin_use *use = quoin_uses_items(uses);
        while (use->queue != queue)
            use++;
        use->touched = serial;
    }
}

/* ---- Commands ---- */

quoin_error *quoin_queue_reserve(quoin_queue *queue, const char *name, const quoin_access *accesses,
                                 size_t count, size_t room_bytes, quoin_slot *slot) {
    size_t access_bytes = quoin_align_up(count * sizeof *accesses, QUOIN_ABI_BLOCK_ALIGNMENT);
    size_t needed = access_bytes + quoin_align_up(room_bytes, QUOIN_ABI_BLOCK_ALIGNMENT);
    quoin_work *work = queue->open;
    /* Devices time whole batches, so in a trace each batch holds one kernel or kind of copy. */
    if (work && work->batch.command_count &&
        (needed > work->room_size - work->room_used ||
         (queue->device->trace && strcmp(name, work->entries[0].name) != 0)))
        quoin_queue_submit(queue);
    quoin_error *error = quoin_queue_order(queue, accesses, count);
    if (error)
        return error;

    work = queue->open;
    if (needed > work->room_size) {
        char *room = quoin_alloc(needed);
        if (!room)
            return quoin_error_no_memory();
        quoin_free(work->room);
        work->room = room;
        work->room_size = needed;
    }
    size_t index = work->batch.command_count;
    char *room = work->room + work->room_used;
    work->room_used += needed;
    work->entries[index] =
        (quoin_entry){.name = name, .accesses = (quoin_access *)room, .access_count = count};
    for (size_t i = 0; i < count; i++)
        work->entries[index].accesses[i] = accesses[i];
    *slot = (quoin_slot){
        .command = &work->commands[index],
        .entry = &work->entries[index],
        .fault = {work->faults.page, work->faults.offset + index * sizeof(quoin_abi_fault),
                  sizeof(quoin_abi_fault)},
        .room = room + access_bytes,
    };
    return NULL;
}

void quoin_queue_commit(quoin_queue *queue) {
    quoin_device *device = queue->device;
    quoin_work *work = queue->open;
    quoin_entry *entry = &work->entries[work->batch.command_count++];
    entry->place = ++device->place;
    for (size_t i = 0; i < entry->access_count; i++) {
        const quoin_access *access = &entry->accesses[i];
        quoin_storage *storage = access->storage;
        quoin_queue_record_use(queue, access);
        storage->mentions++;
        if (storage->failures.count && access->mode & QUOIN_ACCESS_HEAL)
            quoin_failures_heal(&storage->failures, access->begin, access->end);
        work->bytes += access->end - access->begin;
    }
    if (work->batch.command_count == device->limits.batch_commands ||
        work->bytes >= device->limits.batch_bytes)
        quoin_queue_submit(queue);
}
