/* readback.h: a buffer's bytes on their way to the host, through staging memory.
 *
 * Usually each run is copied by a command of its own, and the staging memory holds the packed
 * bytes. When the runs are many and close together, it holds their whole span instead.
 *
 * Threading: a readback has one owner, and stays in place until its copies have retired.
 */
#ifndef QUOIN_RUNTIME_TRANSFER_READBACK_H
#define QUOIN_RUNTIME_TRANSFER_READBACK_H

#include "runtime/resource/runs.h"
#include "runtime/sched/staging.h"

typedef struct quoin_readback {
    quoin_device *device;
    quoin_runs runs; /* its storage may be freed once the copies are enqueued */
    char *destination;
    bool whole_span;
    quoin_staging_range *ranges, only_range; /* all but the last are whole blocks */
    size_t range_count;
    quoin_point done;       /* covers its last copy */
    quoin_failure *failure; /* final once `done` has retired */
} quoin_readback;

/* Whether one copy of the span, gaps and all, costs less than a copy for each run. */
bool quoin_readback_prefers_span(const quoin_runs *runs);

/* Enqueues the copies, and waits only for back-pressure. The caller holds the host lock. With a
 * NULL destination the bytes are to be patched and written back, so their failures are ignored. */
QUOIN_WAITS void quoin_readback_start_wait(quoin_readback *readback, quoin_queue *queue,
                                           const quoin_runs *runs, void *destination);

/* Copies the bytes to the destination, once the copies have completed without a failure.
 * `read_bytes` is the size of the whole read, of which this readback may be a part. */
QUOIN_WAITS void quoin_readback_deliver_wait(const quoin_readback *readback, size_t read_bytes);

/* Instead of delivering the bytes, overwrites them in the staging memory. */
QUOIN_WAITS void quoin_readback_patch_wait(const quoin_readback *readback, const void *source);

QUOIN_LOCKED void quoin_readback_finish(quoin_readback *readback);

#endif
