#include "runtime/sched/batch.h"

#include "base/alloc.h"
#include "runtime/sched/control.h"

enum { ARENA_BYTES_PER_COMMAND = 512, KEPT_BATCHES = 32 };
static const uint64_t trim_after_ns = 2000000000;

/* Frees all but the batch and its records, which last until the device closes. */
static void strip(quoin_sched_batch *batch) {
    quoin_free(batch->commands);
    quoin_free(batch->entries);
    quoin_free(batch->edited);
    quoin_free(batch->arena);
    *batch = (quoin_sched_batch){.faults = batch->faults};
}

QUOIN_LOCKED static void add_bare(quoin_batch_pool *pool, quoin_sched_batch *batch) {
    strip(batch);
    batch->next = pool->bare;
    pool->bare = batch;
}

QUOIN_LOCKED static quoin_error *equip(quoin_device *device, quoin_sched_batch *batch) {
    size_t count = device->limits.batch_commands;
    bool is_edited = !device->limits.watches_records;
    batch->commands = quoin_alloc(count * sizeof *batch->commands);
    batch->entries = quoin_alloc(count * sizeof *batch->entries);
    if (is_edited)
        batch->edited = quoin_alloc((count + QUOIN_RESET_COMMANDS) * sizeof *batch->edited);
    if (!batch->commands || !batch->entries || (is_edited && !batch->edited) ||
        !quoin_batch_grow_arena(batch, count * ARENA_BYTES_PER_COMMAND))
        return quoin_error_no_memory();
    quoin_error *error =
        batch->faults.page
            ? NULL
            : quoin_staging_records(device, count * sizeof(quoin_abi_fault), &batch->faults);
    if (!error)
        batch->records = (quoin_abi_fault *)quoin_region_host(batch->faults);
    return error;
}

/* Makes one more spare batch. */
QUOIN_LOCKED static quoin_error *add_spare(quoin_device *device) {
    quoin_batch_pool *pool = &device->scheduler->batches;
    quoin_sched_batch *batch = pool->bare;
    if (batch)
        pool->bare = batch->next;
    else if (!(batch = quoin_alloc_zeroed(1, sizeof *batch)))
        return quoin_error_no_memory();
    quoin_error *error = equip(device, batch);
    if (error)
        add_bare(pool, batch);
    else
        quoin_batch_recycle(device, batch);
    return error;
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
    batch->hold = batch->bytes = batch->cost_ns = 0;
    atomic_store_explicit(&batch->finished, 0, memory_order_relaxed);
    batch->slicer = NULL;
    batch->external.tracker = NULL;
    batch->first_sequence = device->scheduler->sequence + 1;
    batch->first_number = queue->batches.commands_submitted;
    batch->has_failures = batch->seen_by_service = batch->prints = false;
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

uint64_t quoin_batches_trim(quoin_device *device, uint64_t now_ns) {
    quoin_batch_pool *pool = &device->scheduler->batches;
    if (pool->spare_count <= KEPT_BATCHES)
        return QUOIN_NEVER;
    uint64_t batches = atomic_load(&device->scheduler->batch_count);
    if (batches != pool->trim_batches) {
        pool->trim_batches = batches;
        pool->trim_ns = now_ns + trim_after_ns;
    }
    if (now_ns < pool->trim_ns)
        return pool->trim_ns;
    for (; pool->spare_count > KEPT_BATCHES; pool->spare_count--) {
        quoin_sched_batch *batch = pool->spare;
        pool->spare = batch->next;
        add_bare(pool, batch);
    }
    return QUOIN_NEVER;
}

static void destroy_all(quoin_sched_batch *batch) {
    for (quoin_sched_batch *next; batch; batch = next) {
        next = batch->next;
        strip(batch);
        quoin_free(batch);
    }
}

QUOIN_UNSHARED void quoin_batches_close(quoin_device *device) {
    destroy_all(device->scheduler->batches.spare);
    destroy_all(device->scheduler->batches.bare);
}
