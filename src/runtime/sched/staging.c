#include "runtime/sched/staging.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/sched/idle.h"
#include "runtime/sched/state.h"

enum {
    RECORD_BLOCK_BYTES = 64 << 10,
    SMALL_BLOCK_BYTES = 64 << 10,
    /* With this much in use on the device, a queue waits once it has more than two blocks. */
    CROWDED_BYTES = 128 << 20,
    CROWDED_WEIGHT = QUOIN_QUEUE_STAGING_BLOCKS / 2,
    IDLE_TICKS = 2 /* a block is freed once this many ticks in a row have found it spare */
};
static const uint64_t tick_length_ns = 1000000000;

QUOIN_LOCKED static quoin_error *block_create(quoin_device *device, size_t size,
                                              quoin_staging_block **out) {
    quoin_staging_block *block = quoin_alloc_zeroed(1, sizeof *block);
    if (!block)
        return quoin_error_no_memory();
    quoin_error *error =
        device->ops->page_alloc(device->native, QUOIN_PAGE_HOST, size, &block->page);
    if (error) {
        quoin_free(block);
        return quoin_error_wrap(error, "allocating %zu KiB of staging memory", size >> 10);
    }
    device->scheduler->staging.bytes += block->page.size;
    *out = block;
    return NULL;
}

static void blocks_destroy(quoin_device *device, quoin_staging_block *block) {
    while (block) {
        quoin_staging_block *next = block->next;
        device->ops->page_free(device->native, &block->page);
        quoin_free(block);
        block = next;
    }
}

QUOIN_LOCKED static quoin_staging_block **spare_list(quoin_device *device, size_t block_bytes) {
    quoin_staging_pool *pool = &device->scheduler->staging;
    return block_bytes < QUOIN_STAGING_BLOCK_BYTES ? &pool->small_spare : &pool->spare;
}

/* Gives the queue an empty block to fill, of at least this size. */
QUOIN_LOCKED static quoin_error *start_block(quoin_queue *queue, size_t size) {
    quoin_staging_pool *pool = &queue->device->scheduler->staging;
    bool small = size <= SMALL_BLOCK_BYTES && !queue->staging.block_count;
    size_t block_bytes = small ? SMALL_BLOCK_BYTES : QUOIN_STAGING_BLOCK_BYTES;
    quoin_staging_block **spare = spare_list(queue->device, block_bytes), *block = *spare;
    if (block) {
        *spare = block->next;
    } else {
        quoin_error *error = block_create(queue->device, block_bytes, &block);
        if (error)
            return error;
    }
    block->used = 0;
    block->queue = queue;
    block->weight = small || pool->used_bytes < CROWDED_BYTES ? 1 : CROWDED_WEIGHT;
    pool->used_bytes += block->page.size;
    queue->staging.filling = block;
    queue->staging.block_count += block->weight;
    return NULL;
}

quoin_error *quoin_staging_take(quoin_queue *queue, size_t size, quoin_staging_range *range) {
    quoin_assert_locked(queue->device);
    QUOIN_ASSERT(size <= QUOIN_STAGING_BLOCK_BYTES);
    quoin_staging_block *block = queue->staging.filling;
    if (!block || size > block->page.size - block->used) {
        quoin_error *error = start_block(queue, size);
        if (error)
            return error;
        block = queue->staging.filling;
    }
    *range = (quoin_staging_range){quoin_staging_retain(block), {&block->page, block->used, size}};
    block->used += quoin_align_up(size, QUOIN_PAGE_ALIGNMENT);
    return NULL;
}

void quoin_staging_release(quoin_staging_block *block) {
    QUOIN_ASSERT(!block || block->references);
    if (!block || --block->references)
        return;
    quoin_queue *queue = block->queue;
    quoin_staging_pool *pool = &queue->device->scheduler->staging;
    if (queue->staging.filling == block)
        queue->staging.filling = NULL;
    queue->staging.block_count -= block->weight;
    pool->used_bytes -= block->page.size;
    quoin_staging_block **spare = spare_list(queue->device, block->page.size);
    block->idle_ticks = 0;
    block->next = *spare;
    *spare = block;
    quoin_task_notify_service(queue->device);
}

quoin_error *quoin_staging_records(quoin_device *device, size_t size, quoin_region *region) {
    quoin_staging_pool *pool = &device->scheduler->staging;
    quoin_staging_block *block = pool->records;
    size = quoin_align_up(size, QUOIN_PAGE_ALIGNMENT);
    if (!block || size > block->page.size - block->used) {
        quoin_error *error = block_create(device, QUOIN_MAX(size, RECORD_BLOCK_BYTES), &block);
        if (error)
            return error;
        block->next = pool->records;
        pool->records = block;
    }
    *region = (quoin_region){&block->page, block->used, size};
    block->used += size;
    memset(quoin_region_host(*region), 0, size);
    return NULL;
}

void quoin_staging_free_records_wait(quoin_device *device) {
    quoin_staging_pool *pool = &device->scheduler->staging;
    quoin_staging_block *blocks = pool->records;
    pool->records = NULL;
    for (const quoin_staging_block *block = blocks; block; block = block->next)
        pool->bytes -= block->page.size;
    quoin_device_unlock(device);
    blocks_destroy(device, blocks);
    quoin_device_lock(device);
}

size_t quoin_staging_bytes(quoin_device *device) {
    return device->scheduler->staging.bytes;
}

/* Counts a tick for each block of a spare list but the first, and unlinks those that have expired.
 */
QUOIN_LOCKED static quoin_staging_block *take_expired(quoin_staging_pool *pool,
                                                      quoin_staging_block *kept) {
    if (!kept)
        return NULL;
    while (kept->next && ++kept->next->idle_ticks < IDLE_TICKS)
        kept = kept->next;
    quoin_staging_block *expired = kept->next;
    kept->next = NULL;
    for (const quoin_staging_block *block = expired; block; block = block->next)
        pool->bytes -= block->page.size;
    return expired;
}

QUOIN_WAITS static void free_expired_wait(quoin_device *device) {
    quoin_staging_pool *pool = &device->scheduler->staging;
    quoin_staging_block *large = take_expired(pool, pool->spare);
    quoin_staging_block *small = take_expired(pool, pool->small_spare);
    if (!large && !small)
        return;
    quoin_device_unlock(device);
    blocks_destroy(device, large);
    blocks_destroy(device, small);
    quoin_device_lock(device);
}

uint64_t quoin_staging_trim_wait(quoin_device *device, uint64_t now_ns) {
    quoin_staging_pool *pool = &device->scheduler->staging;
    if (pool->tick_ns && now_ns >= pool->tick_ns) {
        pool->tick_ns = 0;
        if (quoin_frees_begin_wait(device, 0)) {
            free_expired_wait(device);
            quoin_frees_end(device);
        }
    }
    bool has_excess =
        (pool->spare && pool->spare->next) || (pool->small_spare && pool->small_spare->next);
    if (!pool->tick_ns && has_excess)
        pool->tick_ns = now_ns + tick_length_ns;
    return pool->tick_ns ? pool->tick_ns : QUOIN_NEVER;
}

QUOIN_UNSHARED void quoin_staging_close(quoin_device *device) {
    blocks_destroy(device, device->scheduler->staging.spare);
    blocks_destroy(device, device->scheduler->staging.small_spare);
    blocks_destroy(device, device->scheduler->staging.records);
}
