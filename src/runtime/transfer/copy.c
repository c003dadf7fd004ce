/* copy.c: from one buffer to another, on the device. Each run takes a command. */
#include <stdlib.h>

#include "base/alloc.h"
#include "runtime/resource/await.h"
#include "runtime/resource/failed_bytes.h"
#include "runtime/sched/backpressure.h"
#include "runtime/sched/enqueue.h"
#include "runtime/sched/pending.h"
#include "runtime/transfer/transfer.h"

static int compare_runs(const void *left, const void *right) {
    size_t a = ((const quoin_run *)left)->offset, b = ((const quoin_run *)right)->offset;
    return (a > b) - (a < b);
}

/* The runs are sorted and disjoint. */
static bool overlaps_any(const quoin_run *runs, size_t count, quoin_run run) {
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (runs[middle].offset + runs[middle].size > run.offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low < count && runs[low].offset < run.offset + run.size;
}

/* Compares run by run, since the rows of two tensors may interleave without overlapping. */
static quoin_error *check_disjoint(quoin_runs to, quoin_runs from) {
    if (to.storage != from.storage || to.end <= from.begin || from.end <= to.begin)
        return NULL;
    quoin_run *runs = quoin_alloc_zeroed(quoin_runs_count(&to), sizeof *runs);
    if (!runs)
        return quoin_error_no_memory();
    size_t count = 0;
    while (quoin_runs_next(&to, SIZE_MAX, runs + count))
        count++;
    qsort(runs, count, sizeof *runs, compare_runs);
    bool overlap = false;
    for (quoin_run run; !overlap && quoin_runs_next(&from, SIZE_MAX, &run);)
        overlap = overlaps_any(runs, count, run);
    quoin_free(runs);
    return overlap ? quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                        "the source and the destination overlap")
                   : NULL;
}

QUOIN_WAITS static quoin_failure *enqueue_wait(quoin_queue *queue, const quoin_runs *to,
                                               const quoin_copy_regions *copy,
                                               const quoin_access *accesses, size_t count) {
    quoin_work work = {.name = "copy",
                       .host_locked = true,
                       .accesses = accesses,
                       .access_count = count,
                       .encode = quoin_encode_copy,
                       .context = copy};
    quoin_enqueued result = quoin_enqueue_wait(queue, &work);
    return result.error ? quoin_transfer_root_cause(to->storage, result.error, "copying to")
                        : result.skip;
}

/* Enqueues the last command with the accesses of the whole copy. A late fault in any run of the
 * source then fails every run of the destination, as a known one does. */
QUOIN_WAITS static quoin_failure *enqueue_last_wait(quoin_queue *queue, const quoin_runs *to,
                                                    const quoin_runs *from,
                                                    const quoin_copy_regions *copy,
                                                    quoin_access target) {
    quoin_access *accesses =
        quoin_alloc_zeroed(quoin_runs_count(from) + quoin_runs_count(to) + 1, sizeof *accesses);
    if (!accesses)
        return quoin_transfer_root_cause(to->storage, quoin_error_no_memory(), "copying to");
    size_t count = quoin_runs_list_accesses(from, QUOIN_ACCESS_READ, accesses);
    count += quoin_runs_list_accesses(to, QUOIN_ACCESS_WRITE, accesses + count);
    accesses[count++] = target;
    quoin_failure *failure = enqueue_wait(queue, to, copy, accesses, count);
    quoin_free(accesses);
    return failure;
}

/* Whether a late fault could reach some of the copy's commands, but not all. */
QUOIN_LOCKED static bool may_fail_in_part(const quoin_runs *to, const quoin_runs *from) {
    quoin_tracker *source = &from->storage->tracker;
    size_t runs = quoin_runs_count(to) + quoin_runs_count(from);
    return runs > 2 && quoin_uses_pending_write(&source->uses).queue &&
           (runs <= QUOIN_PENDING_SEARCH_ACCESSES ||
            quoin_pending_writes_split(source, from->begin, from->end));
}

/* The failure that the destination is to take, or NULL. */
QUOIN_WAITS static quoin_failure *copy_runs_wait(quoin_queue *queue, const quoin_runs *to,
                                                 const quoin_runs *from) {
    /* If any run is known to have failed, none is copied. Back-pressure comes first, since its wait
     * may find a fault. */
    quoin_error *error = quoin_queue_admit_wait(queue);
    if (error)
        return quoin_transfer_root_cause(to->storage, error, "copying to");
    quoin_failure *failure = quoin_runs_find_failure(from);
    if (failure)
        return quoin_tracker_skip(&from->storage->tracker, failure, false, "copy");

    bool in_part = may_fail_in_part(to, from);
    quoin_runs targets = *to, sources = *from;
    for (quoin_run target, source; !failure && quoin_runs_next(&targets, SIZE_MAX, &target);) {
        for (size_t done = 0; !failure && done < target.size; done += source.size) {
            quoin_runs_next(&sources, target.size - done, &source);
            size_t offset = target.offset + done, size = source.size;
            quoin_access accesses[] = {
                quoin_storage_access(from->storage, source.offset, size, QUOIN_ACCESS_READ),
                quoin_storage_access(to->storage, offset, size, QUOIN_ACCESS_OVERWRITE)};
            quoin_copy_regions copy = {quoin_storage_region(to->storage, offset, size),
                                       quoin_storage_region(from->storage, source.offset, size)};
            failure = in_part && !sources.left
                          ? enqueue_last_wait(queue, to, from, &copy, accesses[1])
                          : enqueue_wait(queue, to, &copy, accesses, QUOIN_COUNT(accesses));
        }
    }
    return failure;
}

quoin_code quoin_copy(quoin_stream *stream, quoin_buffer *to, size_t to_offset, quoin_buffer *from,
                      size_t from_offset, size_t size) {
    quoin_error *error = quoin_transfer_check(stream, to, to_offset, size, true);
    if (!error) {
        error = quoin_transfer_check(stream, from, from_offset, size, false);
        if (error && from)
            error = quoin_error_wrap(error, "reading " QUOIN_NAMED, QUOIN_NAME_OF(from->storage));
    }
    quoin_runs target, source;
    if (!error && size) {
        quoin_runs_init(&target, to, to_offset, size, NULL);
        quoin_runs_init(&source, from, from_offset, size, NULL);
        error = check_disjoint(target, source);
    }
    if (error)
        return quoin_transfer_refuse(stream, to, to_offset, size, error, "copying to");
    if (!size)
        return QUOIN_OK;

    quoin_device *device = stream->device;
    quoin_device_lock(device);
    error =
        quoin_storage_lock_pair_wait(to->storage, from->storage, quoin_time_limit_start(device));
    bool locked = !error;
    quoin_failure *failure = locked ? copy_runs_wait(stream->queue, &target, &source)
                                    : quoin_transfer_root_cause(to->storage, error, "copying to");
    quoin_code code = quoin_transfer_finish(stream, &target, failure);
    if (locked)
        quoin_host_unlock_pair(&to->storage->tracker, &from->storage->tracker);
    quoin_device_unlock(device);
    return code;
}
