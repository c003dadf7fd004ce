#include "runtime/sched/batch.h"

#include "base/alloc.h"

enum { ARENA_BYTES_PER_COMMAND = 512 };

static void batch_destroy(quoin_sched_batch *batch) {
    quoin_free(batch->commands);
    quoin_free(batch->entries);
    quoin_free(batch->arena);
    quoin_free(batch);
}

QUOIN_LOCKED static quoin_error *batch_create(quoin_device *device, quoin_sched_batch **out) {
    size_t count = device->limits.batch_commands;
    quoin_sched_batch *batch = quoin_alloc_zeroed(1, sizeof *batch);
    if (!batch)
        return quoin_error_no_memory();
    batch->commands = quoin_alloc(count * sizeof *batch->commands);
    batch->entries = quoin_alloc(count * sizeof *batch->entries);
    bool allocated = batch->commands && batch->entries &&
                     quoin_batch_grow_arena(batch, count * ARENA_BYTES_PER_COMMAND);
    quoin_error *error =
        allocated ? quoin_staging_records(device, count * sizeof(quoin_abi_fault), &batch->faults)
                  : quoin_error_no_memory();
    if (error)
        batch_destroy(batch);
    else
        *out = batch;
    return error;
}

quoin_error *quoin_batch_open(quoin_queue *queue) {
    QUOIN_ASSERT(!queue->batches.open);
    quoin_device *device = queue->device;
    quoin_scheduler *scheduler = device->scheduler;
    quoin_error *error = quoin_queue_start(queue);
    if (error)
        return error;
    quoin_sched_batch *batch = scheduler->spare_batches;
    if (batch)
        scheduler->spare_batches = batch->next;
    else if ((error = batch_create(device, &batch)) != NULL)
        return error;

    batch->backend = (quoin_batch){.serial = queue->batches.submitted + 1,
                                   .commands = batch->commands,
                                   .waits = batch->waits,
                                   .records = (quoin_abi_fault *)quoin_region_host(batch->faults)};
    batch->next = NULL;
    batch->external.tracker = NULL;
    batch->arena_used = batch->after_count = 0;
    batch->first_sequence = scheduler->sequence + 1;
    batch->bytes = 0;
    batch->seen_by_service = batch->prints = false;
    queue->batches.open = batch;
    quoin_task_notify_service(device);
    return NULL;
}

bool quoin_batch_grow_arena(quoin_sched_batch *batch, size_t size) {
    QUOIN_ASSERT(!batch->arena_used && size > batch->arena_size);
    char *arena = quoin_alloc(size);
    if (!arena)
        return false;
    quoin_free(batch->arena);
    batch->arena = arena;
    batch->arena_size = size;
    return true;
}

void quoin_batch_recycle(quoin_device *device, quoin_sched_batch *batch) {
    batch->next = device->scheduler->spare_batches;
    device->scheduler->spare_batches = batch;
}

QUOIN_UNSHARED void quoin_batches_close(quoin_device *device) {
    for (quoin_sched_batch *batch = device->scheduler->spare_batches, *next; batch; batch = next) {
        next = batch->next;
        batch_destroy(batch);
    }
}
