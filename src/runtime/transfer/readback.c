#include "runtime/transfer/readback.h"

#include <string.h>

#include "base/alloc.h"
#include "base/copy.h"
#include "runtime/resource/failed_bytes.h"
#include "runtime/sched/enqueue.h"

enum {
    COMMAND_BYTES = 16 << 10, /* a copy command costs about as much as moving this many bytes */
    FEW_RUNS = 64,
    SMALL_SPAN_BYTES = 32 << 20,
    CACHED_BYTES = 32 << 20, /* a larger read would not stay in the processor's cache */
    BLOCK_BYTES = QUOIN_STAGING_BLOCK_BYTES
};

bool quoin_readback_prefers_span(const quoin_runs *runs) {
    size_t count = quoin_runs_count(runs), span = runs->end - runs->begin;
    return count > FEW_RUNS && span / count < COMMAND_BYTES &&
           (span <= SMALL_SPAN_BYTES || span / 4 <= runs->size);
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

/* Copies bytes of the storage to a position in the staging memory. Stops if they have failed. */
QUOIN_WAITS static quoin_error *enqueue_wait(quoin_readback *readback, size_t position,
                                             size_t offset, size_t size) {
    quoin_storage *storage = readback->runs.storage;
    uint32_t mode = !readback->destination ? QUOIN_ACCESS_ORDER_ONLY
                    : readback->whole_span ? QUOIN_ACCESS_READ | QUOIN_ACCESS_GAPS
                                           : QUOIN_ACCESS_READ;
    for (size_t done = 0; done < size && !readback->failure;) {
        quoin_region to = locate(readback, position + done, size - done);
        quoin_access access = quoin_storage_access(storage, offset + done, to.size, mode);
        quoin_copy_regions copy = {to, quoin_storage_region(storage, access.begin, to.size)};
        quoin_work work = {.name = "read",
                           .host_locked = true,
                           .accesses = &access,
                           .access_count = 1,
                           .report = &readback->failure,
                           .encode = quoin_encode_copy,
                           .context = &copy};
        quoin_enqueued result = quoin_enqueue_wait(readback->done.queue, &work);
        if (result.error || result.skip) {
            quoin_failure_release(result.skip);
            return result.error;
        }
        readback->done = quoin_queue_end(readback->done.queue);
        done += to.size;
    }
    return NULL;
}

void quoin_readback_start_wait(quoin_readback *readback, quoin_queue *queue, const quoin_runs *runs,
                               void *destination) {
    readback->device = runs->storage->tracker.device;
    readback->runs = *runs;
    readback->destination = destination;
    readback->whole_span = quoin_readback_prefers_span(runs);
    readback->ranges = &readback->only_range;
    readback->range_count = 0;
    readback->done = (quoin_point){queue, 0};
    readback->failure = NULL;

    size_t size = readback->whole_span ? runs->end - runs->begin : runs->size;
    quoin_error *error = take_staging(readback, size);
    if (!error && readback->whole_span) {
        error = enqueue_wait(readback, 0, runs->begin, size);
        /* The check that QUOIN_ACCESS_GAPS leaves to the caller, made after the last wait. */
        if (destination && !readback->failure)
            readback->failure = quoin_failure_retain(quoin_runs_find_failure(runs));
    } else {
        quoin_runs rest = *runs;
        quoin_run run;
        for (size_t at = 0; !error && !readback->failure && quoin_runs_next(&rest, SIZE_MAX, &run);
             at += run.size)
            error = enqueue_wait(readback, at, run.offset, run.size);
    }
    if (error) {
        quoin_failure_release(readback->failure);
        readback->failure = quoin_log_root_cause(readback->device, error);
    }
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
    for (size_t i = 0; i < readback->range_count; i++)
        quoin_staging_release(readback->ranges[i].block);
    if (readback->ranges != &readback->only_range)
        quoin_free(readback->ranges);
    quoin_failure_release(readback->failure);
}
