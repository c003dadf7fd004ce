#include "runtime/sched/staging.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/sched/state.h"

enum { RECORD_BLOCK_BYTES = 64 << 10 };
static const uint64_t spare_life_ns = 2000000000;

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

quoin_error *quoin_staging_take(quoin_queue *queue, size_t size, quoin_staging_range *range) {
    quoin_assert_locked(queue->device);
    QUOIN_ASSERT(size <= QUOIN_STAGING_BLOCK_BYTES);
    quoin_staging_pool *pool = &queue->device->scheduler->staging;
    quoin_staging_block *block = queue->staging.filling;
    if (!block || size > QUOIN_STAGING_BLOCK_BYTES - block->used) {
        block = pool->spare;
        if (block) {
            pool->spare = block->next;
        } else {
            quoin_error *error = block_create(queue->device, QUOIN_STAGING_BLOCK_BYTES, &block);
            if (error)
                return error;
        }
        pool->expires_ns = 0;
        block->used = 0;
        block->queue = queue;
        queue->staging.filling = block;
        queue->staging.block_count++;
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
    queue->staging.block_count--;
    block->next = pool->spare;
    pool->spare = block;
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

size_t quoin_staging_bytes(quoin_device *device) {
    return device->scheduler->staging.bytes;
}

uint64_t quoin_staging_trim_wait(quoin_device *device, uint64_t now_ns) {
    quoin_staging_pool *pool = &device->scheduler->staging;
    quoin_staging_block *kept = pool->spare;
    if (!kept || !kept->next)
        return QUOIN_NEVER;
    if (!pool->expires_ns)
        pool->expires_ns = now_ns + spare_life_ns;
    if (now_ns < pool->expires_ns)
        return pool->expires_ns;

    quoin_staging_block *expired = kept->next;
    kept->next = NULL;
    for (const quoin_staging_block *block = expired; block; block = block->next)
        pool->bytes -= block->page.size;
    quoin_device_unlock(device);
    blocks_destroy(device, expired);
    quoin_device_lock(device);
    return QUOIN_NEVER;
}

QUOIN_UNSHARED void quoin_staging_close(quoin_device *device) {
    blocks_destroy(device, device->scheduler->staging.spare);
    blocks_destroy(device, device->scheduler->staging.records);
}
