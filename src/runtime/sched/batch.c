#include "runtime/sched/batch.h"

#include "base/alloc.h"
#include "runtime/sched/control.h"
#include "runtime/sched/idle.h"

enum { ARENA_BYTES_PER_COMMAND = 512, FEW_BATCHES = 32 };
static const uint64_t trim_after_ns = 2000000000;

static void destroy(quoin_sched_batch *batch) {
    quoin_free(batch->commands);
    quoin_free(batch->entries);
    quoin_free(batch->edited);
    quoin_free(batch->arena);
    quoin_free(batch);
}

QUOIN_LOCKED static quoin_error *add_spare(quoin_device *device) {
    size_t count = device->limits.batch_commands;
    bool is_edited = !device->limits.watches_records;
    quoin_sched_batch *batch = quoin_alloc_zeroed(1, sizeof *batch);
    if (!batch)
        return quoin_error_no_memory();
    batch->commands = quoin_alloc(count * sizeof *batch->commands);
    batch->entries = quoin_alloc(count * sizeof *batch->entries);
    if (is_edited)
        batch->edited = quoin_alloc((count + QUOIN_RESET_COMMANDS) * sizeof *batch->edited);
    bool allocated = batch->commands && batch->entries && (batch->edited || !is_edited) &&
                     quoin_batch_grow_arena(batch, count * ARENA_BYTES_PER_COMMAND);
    quoin_error *error =
        allocated ? quoin_staging_records(device, count * sizeof(quoin_abi_fault), &batch->faults)
                  : quoin_error_no_memory();
    if (error) {
        destroy(batch);
        return error;
    }
    batch->records = (quoin_abi_fault *)quoin_region_host(batch->faults);
    device->scheduler->batches.count++;
    quoin_batch_recycle(device, batch);
    return NULL;
}

QUOIN_LOCKED static void list_as_busy(quoin_queue *queue) {
    quoin_queue_pool *pool = &queue->device->scheduler->queues;
    *(pool->first_busy ? &pool->last_busy->next_busy : &pool->first_busy) = queue;
    pool->last_busy = queue;
    queue->next_busy = NULL;
    queue->listed_busy = true;
}

quoin_error *quoin_batch_open(quoin_queue *queue) {
    QUOIN_ASSERT(!queue->batches.open);
    quoin_device *device = queue->device;
    quoin_batch_pool *pool = &device->scheduler->batches;
    quoin_error *error = quoin_queue_start(queue);
    if (!error && !pool->spare)
        error = add_spare(device);
    if (error)
        return error;
    quoin_sched_batch *batch = pool->spare;
    pool->spare = batch->next;
    pool->spare_count--;

    batch->next = NULL;
    batch->queue = queue;
    batch->serial = queue->batches.submitted + 1;
    batch->count = batch->arena_used = batch->after_count = 0;
    batch->hold = batch->bytes = batch->cost_ns = batch->issued_ns = 0;
    atomic_store_explicit(&batch->finished, 0, memory_order_relaxed);
    batch->slicer = NULL;
    batch->external.tracker = NULL;
    batch->first_sequence = device->scheduler->sequence + 1;
    batch->first_number = queue->batches.commands_submitted;
    batch->has_failures = batch->seen_by_service = batch->prints = false;
    batch->wants_time = batch->has_guess = false;
    queue->batches.open = batch;
    if (!queue->listed_busy)
        list_as_busy(queue);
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
    quoin_batch_pool *pool = &device->scheduler->batches;
    batch->next = pool->spare;
    pool->spare = batch;
    pool->spare_count++;
}

static void destroy_spares(quoin_batch_pool *pool) {
    for (quoin_sched_batch *batch = pool->spare, *next; batch; batch = next) {
        next = batch->next;
        destroy(batch);
    }
    *pool = (quoin_batch_pool){0};
}

/* Their records share blocks, so the batches go all together or not at all. */
uint64_t quoin_batches_trim_wait(quoin_device *device, uint64_t now_ns) {
    quoin_batch_pool *pool = &device->scheduler->batches;
    if (pool->count <= FEW_BATCHES || pool->spare_count < pool->count)
        return QUOIN_NEVER;
    uint64_t batches = atomic_load(&device->scheduler->batch_count);
    if (batches != pool->trim_batches && now_ns != QUOIN_NEVER) {
        pool->trim_batches = batches;
        pool->trim_ns = now_ns + trim_after_ns;
    }
    if (now_ns < pool->trim_ns)
        return pool->trim_ns;
    /* With no batch in use, this keeps the lock. */
    if (quoin_frees_begin_wait(device, 0)) {
        destroy_spares(pool);
        quoin_staging_free_records_wait(device);
        quoin_frees_end(device);
    }
    return QUOIN_NEVER;
}

QUOIN_UNSHARED void quoin_batches_close(quoin_device *device) {
    destroy_spares(&device->scheduler->batches);
}
