/* readback.h: a buffer's bytes on their way to the host, through staging memory.
 *
 * Usually each run is copied by a command of its own, or all by one if they are contiguous, and the
 * staging memory holds the packed bytes. When the runs are many and close together, it holds their
 * whole span instead.
 *
 * Invariant: a readback fails only for the bytes that it delivers, and never for a gap.
 *
 * Threading: a readback has one owner, and stays in place until it is finished.
 */
#ifndef QUOIN_RUNTIME_TRANSFER_READBACK_H
#define QUOIN_RUNTIME_TRANSFER_READBACK_H

#include "runtime/resource/runs.h"
#include "runtime/sched/staging.h"

typedef enum quoin_readback_kind {
    QUOIN_READBACK_ASYNC,    /* the stream's own work, which cancelling the stream drops */
    QUOIN_READBACK_BLOCKING, /* only borrows the queue */
    QUOIN_READBACK_PATCH     /* blocking too; the bytes are written back, so they may have failed */
} quoin_readback_kind;

typedef struct quoin_readback {
    quoin_device *device;
    quoin_runs runs; /* its storage may be freed once the copies are enqueued */
    char *destination;
    quoin_readback_kind kind;
    bool whole_span;
    quoin_staging_range *ranges, only_range; /* all but the last are whole blocks */
    size_t range_count;
    quoin_point done;       /* covers its last copy */
    quoin_failure *failure; /* final once `done` has retired */
} quoin_readback;

/* Whether each run starts where the one before it ends, so that only the host's side has gaps. */
bool quoin_readback_is_contiguous(const quoin_runs *runs);

/* Whether one copy of the span, gaps and all, costs less than a copy for each run. */
bool quoin_readback_prefers_span(const quoin_runs *runs);

/* Enqueues the copies, and waits only for back-pressure. The caller holds the host lock. A patch
 * has no destination. */
QUOIN_WAITS void quoin_readback_start_wait(quoin_readback *readback, quoin_readback_kind kind,
                                           quoin_queue *queue, const quoin_runs *runs,
                                           void *destination);

/* Waits for the copies, unless it has failed already. Reaching the limit is a failure too. */
QUOIN_WAITS void quoin_readback_wait(quoin_readback *readback, quoin_time_limit limit);

/* Copies the bytes to the destination, once the copies have completed without a failure.
 * `read_bytes` is the size of the whole read, of which this readback may be a part. */
QUOIN_WAITS void quoin_readback_deliver_wait(const quoin_readback *readback, size_t read_bytes);

/* Instead of delivering the bytes, overwrites them in the staging memory. */
QUOIN_WAITS void quoin_readback_patch_wait(const quoin_readback *readback, const void *source);

/* The copies of an asynchronous one must have completed. Any others that are still pending go on,
 * into staging memory that nobody reads. */
QUOIN_LOCKED void quoin_readback_finish(quoin_readback *readback);

#endif
