#include "runtime/transfer/readback.h"

#include <string.h>

#include "base/alloc.h"
#include "base/copy.h"
#include "runtime/resource/failed_bytes.h"
#include "runtime/sched/enqueue.h"
#include "runtime/sched/pending.h"
#include "runtime/sched/retire.h"
#include "runtime/sched/timeout.h"

enum {
    COMMAND_BYTES = 16 << 10, /* a copy command costs about as much as moving this many bytes */
    FEW_RUNS = 64,
    SMALL_SPAN_BYTES = 32 << 20,
    CACHED_BYTES = 32 << 20, /* a larger read would not stay in the processor's cache */
    BLOCK_BYTES = QUOIN_STAGING_BLOCK_BYTES
};

bool quoin_readback_is_contiguous(const quoin_runs *runs) {
    size_t stride = runs->row_bytes;
    for (size_t axis = 0; axis < runs->rank; stride *= runs->shape[axis++])
        if (runs->strides[axis] != stride)
            return false;
    return true;
}

bool quoin_readback_prefers_span(const quoin_runs *runs) {
    size_t count = quoin_runs_count(runs), span = runs->end - runs->begin;
    return count > FEW_RUNS && !quoin_readback_is_contiguous(runs) &&
           span / count < COMMAND_BYTES && (span <= SMALL_SPAN_BYTES || span / 4 <= runs->size);
}

/* At most `size` bytes at a position in the staging memory, up to the end of a block. */
static quoin_region locate(const quoin_readback *readback, size_t position, size_t size) {
    quoin_region region = readback->ranges[position / BLOCK_BYTES].region;
    size_t within = position % BLOCK_BYTES;
    return (quoin_region){region.page, region.offset + within,
                          QUOIN_MIN(size, region.size - within)};
}

/* ---- From the device ---- */

QUOIN_LOCKED static quoin_error *take_staging(quoin_readback *readback, size_t size) {
    if (size > BLOCK_BYTES) {
        quoin_staging_range *ranges = quoin_alloc_zeroed(size / BLOCK_BYTES + 1, sizeof *ranges);
        if (!ranges)
            return quoin_error_no_memory();
        readback->ranges = ranges;
    }
    for (size_t at = 0; at < size; at += BLOCK_BYTES) {
        quoin_error *error =
            quoin_staging_take(readback->done.queue, QUOIN_MIN(size - at, BLOCK_BYTES),
                               &readback->ranges[readback->range_count]);
        if (error)
            return error;
        readback->range_count++;
    }
    return NULL;
}

/* Copies from an offset in the storage to a position in the staging memory, within one block. */
QUOIN_WAITS static quoin_error *enqueue_wait(quoin_readback *readback, size_t position,
                                             size_t offset, size_t size,
                                             const quoin_access *accesses, size_t access_count) {
    quoin_copy_regions copy = {locate(readback, position, size),
                               quoin_storage_region(readback->runs.storage, offset, size)};
    quoin_work work = {.name = "read",
                       .host_locked = true,
                       .uncancellable = readback->kind != QUOIN_READBACK_ASYNC,
                       .accesses = accesses,
                       .access_count = access_count,
                       .staging = readback->ranges[position / BLOCK_BYTES].block,
                       .report = &readback->failure,
                       .encode = quoin_encode_copy,
                       .context = &copy};
    quoin_enqueued result = quoin_enqueue_wait(readback->done.queue, &work);
    if (result.skip)
        quoin_failure_release(result.skip);
    else if (!result.error)
        readback->done = quoin_queue_end(readback->done.queue);
    return result.error;
}

/* The same for any size, with each command accessing the bytes that it copies. Stops at a failure.
 */
QUOIN_WAITS static quoin_error *enqueue_range_wait(quoin_readback *readback, size_t position,
                                                   size_t offset, size_t size, uint32_t mode) {
    quoin_error *error = NULL;
    for (size_t done = 0, piece; done < size && !error && !readback->failure; done += piece) {
        piece = locate(readback, position + done, size - done).size;
        quoin_access access =
            quoin_storage_access(readback->runs.storage, offset + done, piece, mode);
        error = enqueue_wait(readback, position + done, access.begin, piece, &access, 1);
    }
    return error;
}

QUOIN_WAITS static quoin_error *enqueue_runs_wait(quoin_readback *readback) {
    QUOIN_ASSERT(readback->kind != QUOIN_READBACK_PATCH);
    quoin_runs rest = readback->runs;
    if (quoin_readback_is_contiguous(&rest))
        return enqueue_range_wait(readback, 0, rest.row_offset + rest.column, rest.size,
                                  QUOIN_ACCESS_READ);
    quoin_error *error = NULL;
    quoin_run run;
    for (size_t at = 0; !error && !readback->failure && quoin_runs_next(&rest, SIZE_MAX, &run);
         at += run.size)
        error = enqueue_range_wait(readback, at, run.offset, run.size, QUOIN_ACCESS_READ);
    return error;
}

/* Whether a late fault could fail some of the runs or gaps, but not all. */
QUOIN_LOCKED static bool may_fail_in_part(const quoin_runs *runs) {
    quoin_tracker *tracker = &runs->storage->tracker;
    return quoin_uses_pending_write(&tracker->uses).queue &&
           (quoin_runs_count(runs) <= QUOIN_PENDING_SEARCH_ACCESSES ||
            quoin_pending_writes_split(tracker, runs->begin, runs->end));
}

/* The first command of a span reads the runs, as far as failures go, and no command reads a gap. If
 * the runs can only fail together, the first one stands for them all. */
QUOIN_WAITS static quoin_error *enqueue_first_wait(quoin_readback *readback, size_t size) {
    const quoin_runs *runs = &readback->runs;
    readback->failure = quoin_failure_retain(quoin_runs_find_failure(runs));
    if (readback->failure)
        return NULL;
    if (!may_fail_in_part(runs)) {
        quoin_access first = quoin_storage_access(runs->storage, runs->row_offset + runs->column, 1,
                                                  QUOIN_ACCESS_READ);
        return enqueue_wait(readback, 0, runs->begin, size, &first, 1);
    }
    quoin_access *accesses = quoin_alloc_zeroed(quoin_runs_count(runs), sizeof *accesses);
    if (!accesses)
        return quoin_error_no_memory();
    size_t count = quoin_runs_list_accesses(runs, QUOIN_ACCESS_READ, accesses);
    quoin_error *error = enqueue_wait(readback, 0, runs->begin, size, accesses, count);
    quoin_free(accesses);
    return error;
}

QUOIN_WAITS static quoin_error *enqueue_span_wait(quoin_readback *readback, size_t size) {
    size_t first = readback->kind == QUOIN_READBACK_PATCH ? 0 : QUOIN_MIN(size, BLOCK_BYTES);
    quoin_error *error = first ? enqueue_first_wait(readback, first) : NULL;
    return error ? error
                 : enqueue_range_wait(readback, first, readback->runs.begin + first, size - first,
                                      QUOIN_ACCESS_ORDER_ONLY);
}

void quoin_readback_start_wait(quoin_readback *readback, quoin_readback_kind kind,
                               quoin_queue *queue, const quoin_runs *runs, void *destination) {
    size_t span = runs->end - runs->begin;
    readback->device = runs->storage->tracker.device;
    readback->runs = *runs;
    readback->destination = destination;
    readback->kind = kind;
    readback->whole_span = span < runs->size || quoin_readback_prefers_span(runs);
    readback->ranges = &readback->only_range;
    readback->range_count = 0;
    readback->done = (quoin_point){queue, 0};
    readback->failure = NULL;

    quoin_error *error = take_staging(readback, readback->whole_span ? span : runs->size);
    if (!error)
        error =
            readback->whole_span ? enqueue_span_wait(readback, span) : enqueue_runs_wait(readback);
    if (error) {
        quoin_failure_release(readback->failure);
        readback->failure = quoin_log_root_cause(readback->device, error);
    }
}

void quoin_readback_wait(quoin_readback *readback, quoin_time_limit limit) {
    quoin_queue *queue = readback->done.queue;
    if (readback->failure)
        quoin_queue_submit(queue); /* a queue that nobody has must not keep an open batch */
    else if (!quoin_point_wait(readback->done, limit.deadline_ns) && !readback->failure)
        readback->failure =
            quoin_failure_create(quoin_timeout_error(readback->device, queue, limit.length_ns));
}

/* ---- On the host ---- */

/* Copies from the source to the staging memory if there is one, and else to the destination. */
static void copy_on_host(const quoin_readback *readback, const char *source, bool nontemporal) {
    quoin_runs rest = readback->runs;
    size_t packed = 0;
    for (quoin_run run; quoin_runs_next(&rest, SIZE_MAX, &run); packed += run.size) {
        size_t position = readback->whole_span ? run.offset - rest.begin : packed;
        for (size_t done = 0; done < run.size;) {
            quoin_region staged = locate(readback, position + done, run.size - done);
            if (source)
                memcpy(quoin_region_host(staged), source + run.host_offset + done, staged.size);
            else if (nontemporal)
                quoin_copy_nontemporal(readback->destination + run.host_offset + done,
                                       quoin_region_host(staged), staged.size);
            else
                memcpy(readback->destination + run.host_offset + done, quoin_region_host(staged),
                       staged.size);
            done += staged.size;
        }
    }
}

void quoin_readback_deliver_wait(const quoin_readback *readback, size_t read_bytes) {
    QUOIN_ASSERT(!readback->failure);
    quoin_device *device = readback->device;
    quoin_device_unlock(device);
    copy_on_host(readback, NULL, read_bytes > CACHED_BYTES);
    quoin_device_lock(device);
}

void quoin_readback_patch_wait(const quoin_readback *readback, const void *source) {
    QUOIN_ASSERT(!readback->failure && quoin_point_has_retired(readback->done));
    quoin_device *device = readback->device;
    quoin_device_unlock(device);
    copy_on_host(readback, source, false);
    quoin_device_lock(device);
}

void quoin_readback_finish(quoin_readback *readback) {
    if (readback->kind != QUOIN_READBACK_ASYNC && !quoin_point_has_retired(readback->done))
        quoin_pending_drop_report(readback->done.queue, &readback->failure);
    for (size_t i = 0; i < readback->range_count; i++)
        quoin_staging_release(readback->ranges[i].block);
    if (readback->ranges != &readback->only_range)
        quoin_free(readback->ranges);
    quoin_failure_release(readback->failure);
}
