/* staging.h: pages that both the host and the device reach, outside the memory budget.
 *
 * Invariant: a stage is filled from the front, for one queue, and is spare again when its last
 * holder lets go. The bound is per queue, so that a stalled stream starves no other.
 *
 * Threading: locked. The bytes of a piece belong to whoever took it.
 */
#ifndef QUOIN_RUNTIME_STAGING_H
#define QUOIN_RUNTIME_STAGING_H

#include "runtime/core/device.h"

enum { QUOIN_STAGE_BYTES = 2 << 20, QUOIN_QUEUE_STAGES = 16 };

typedef struct quoin_stage {
    quoin_page page;
    size_t used, holders;
    quoin_queue *queue;
    struct quoin_stage *next;
} quoin_stage;

typedef struct quoin_piece {
    quoin_stage *stage;
    quoin_region region;
} quoin_piece;

static inline char *quoin_region_host(quoin_region region) {
    return region.page->host + region.offset;
}

/* Waits for the queue's oldest batches while it holds all the stages that it may. */
void quoin_staging_admit(quoin_queue *queue);

/* At most QUOIN_STAGE_BYTES. The caller then holds the piece's stage. */
QUOIN_MUST_USE quoin_error *quoin_staging_take(quoin_queue *queue, size_t size, quoin_piece *piece);

static inline quoin_stage *quoin_stage_hold(quoin_stage *stage) {
    stage->holders++;
    return stage;
}

/* Accepts NULL. */
void quoin_stage_drop(quoin_stage *stage);

/* Zeroed bytes that last until the device closes. */
QUOIN_MUST_USE quoin_error *quoin_staging_records(quoin_device *device, size_t size,
                                                  quoin_region *region);

/* Waits. Frees the spare stages, but one, of a device that has been idle for a while. Returns when
 * to call it again, or QUOIN_NEVER. */
uint64_t quoin_staging_tend(quoin_device *device, uint64_t now_ns);

/* Needs no lock. */
void quoin_staging_close(quoin_device *device);

#endif
