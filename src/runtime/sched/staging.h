/* staging.h: memory that both the host and the device reach, outside the memory budget.
 *
 * Invariant: a block is filled from the front, for one queue, and is spare again when its last
 * reference goes. The limit on blocks is per queue, so that a stalled stream starves no other.
 * But that limit is lower while the device has many blocks in use, and a queue's first block is a
 * small one, so that many streams together take little.
 *
 * Threading: the bytes of a range belong to whoever took it, and need no lock.
 */
#ifndef QUOIN_RUNTIME_SCHED_STAGING_H
#define QUOIN_RUNTIME_SCHED_STAGING_H

#include "runtime/sched/queue.h"

enum { QUOIN_STAGING_BLOCK_BYTES = 2 << 20, QUOIN_QUEUE_STAGING_BLOCKS = 16 };

typedef struct quoin_staging_block {
    quoin_page page;
    size_t used QUOIN_GUARDED, references QUOIN_GUARDED;
    quoin_queue *queue QUOIN_GUARDED;
    uint32_t weight QUOIN_GUARDED;     /* in use: what it adds to its queue's count of blocks */
    uint32_t idle_ticks QUOIN_GUARDED; /* spare: how often a trim has found it so */
    struct quoin_staging_block *next;
} quoin_staging_block;

typedef struct quoin_staging_range {
    quoin_staging_block *block;
    quoin_region region;
} quoin_staging_range;

static inline char *quoin_region_host(quoin_region region) {
    return region.page->host + region.offset;
}

/* At most QUOIN_STAGING_BLOCK_BYTES. The caller gets a reference to the range's block. */
QUOIN_LOCKED QUOIN_MUST_USE quoin_error *quoin_staging_take(quoin_queue *queue, size_t size,
                                                            quoin_staging_range *range);

QUOIN_LOCKED static inline quoin_staging_block *quoin_staging_retain(quoin_staging_block *block) {
    block->references++;
    return block;
}

/* Accepts NULL. */
QUOIN_LOCKED void quoin_staging_release(quoin_staging_block *block);

/* Zeroed bytes that last until all of them are freed at once. */
QUOIN_LOCKED QUOIN_MUST_USE quoin_error *quoin_staging_records(quoin_device *device, size_t size,
                                                               quoin_region *region);

/* Only between quoin_frees_begin_wait and quoin_frees_end. */
QUOIN_WAITS void quoin_staging_free_records_wait(quoin_device *device);

/* Of staging and records, in use or spare. */
QUOIN_LOCKED size_t quoin_staging_bytes(quoin_device *device);

/* Frees the blocks that have been spare for a while, but for one of each size. Returns when to call
 * it again, or QUOIN_NEVER. */
QUOIN_WAITS uint64_t quoin_staging_trim_wait(quoin_device *device, uint64_t now_ns);

void quoin_staging_close(quoin_device *device);

#endif
