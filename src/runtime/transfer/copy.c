/* copy.c: copies and fills on the device. A strided one takes a command for each run. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "runtime/transfer/transfer.h"

static quoin_access overwrite(quoin_storage *storage, size_t offset, size_t size) {
    return (quoin_access){storage, offset, offset + size, QUOIN_ACCESS_WRITE | QUOIN_ACCESS_HEAL,
                          -1};
}

/* ---- Copies ---- */

static int compare_runs(const void *left, const void *right) {
    size_t a = ((const quoin_run *)left)->offset, b = ((const quoin_run *)right)->offset;
    return (a > b) - (a < b);
}

/* Against runs that are sorted and apart. */
static bool meets_any(const quoin_run *runs, size_t count, quoin_run run) {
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

/* Exact, since the rows of two tensors may interleave. */
static quoin_error *check_apart(quoin_walk to, quoin_walk from) {
    if (to.storage != from.storage || to.end <= from.begin || from.end <= to.begin)
        return NULL;
    quoin_run *runs = quoin_alloc_zeroed(quoin_walk_run_count(&to), sizeof *runs);
    if (!runs)
        return quoin_error_no_memory();
    size_t count = 0;
    while (quoin_walk_next(&to, SIZE_MAX, runs + count))
        count++;
    qsort(runs, count, sizeof *runs, compare_runs);
    bool overlap = false;
    for (quoin_run run; !overlap && quoin_walk_next(&from, SIZE_MAX, &run);)
        overlap = meets_any(runs, count, run);
    quoin_free(runs);
    return overlap ? quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                        "the source and the destination overlap")
                   : NULL;
}

/* Locked; waits. Never holds one ticket while it waits for the other. */
static void take_tickets(quoin_storage *to, quoin_storage *from) {
    for (;;) {
        quoin_ticket_take(to, true, QUOIN_NEVER);
        if (from == to || quoin_ticket_take(from, false, 0))
            return;
        quoin_ticket_return(to, true);
        quoin_ticket_take(from, false, QUOIN_NEVER);
        quoin_ticket_return(from, false);
    }
}

/* Locked; waits. The failure that the destination is to take, or NULL. */
static quoin_failure *enqueue_copies(quoin_queue *queue, quoin_walk to, quoin_walk from) {
    quoin_queue_admit(queue);
    quoin_failure *cause = quoin_walk_find_failure(&from);
    for (quoin_run target, source; !cause && quoin_walk_next(&to, SIZE_MAX, &target);) {
        for (size_t end = target.offset + target.size; target.offset < end;
             target.offset += source.size) {
            quoin_walk_next(&from, end - target.offset, &source);
            /* A fault may come to light while this waits, and miss the copies still to come. */
            quoin_queue_admit(queue);
            cause = quoin_failures_find(&from.storage->failures, source.offset,
                                        source.offset + source.size);
            if (cause)
                break;
            quoin_access accesses[] = {
                {from.storage, source.offset, source.offset + source.size, QUOIN_ACCESS_READ, -1},
                overwrite(to.storage, target.offset, source.size)};
            quoin_slot slot;
            quoin_error *error = quoin_queue_reserve(queue, "copy", accesses, 2, 0, &slot);
            if (error)
                return quoin_device_failure(
                    queue->device,
                    quoin_error_wrap(error, "copying to " QUOIN_NAMED, QUOIN_NAME_OF(to.storage)));
            slot.command->kind = QUOIN_COMMAND_COPY;
            slot.command->copy.to = quoin_storage_region(to.storage, target.offset, source.size);
            slot.command->copy.from =
                quoin_storage_region(from.storage, source.offset, source.size);
            quoin_queue_commit(queue);
        }
    }
    return cause ? quoin_failure_of_skip(false, "copy", from.storage, cause) : NULL;
}

quoin_code quoin_copy(quoin_stream *stream, quoin_buffer *to, size_t to_offset, quoin_buffer *from,
                      size_t from_offset, size_t size) {
    quoin_error *error = quoin_transfer_check(stream, to, to_offset, size, true);
    if (!error) {
        error = quoin_transfer_check(stream, from, from_offset, size, false);
        if (error && from)
            error = quoin_error_wrap(error, "reading " QUOIN_NAMED, QUOIN_NAME_OF(from->storage));
    }
    quoin_walk target, source;
    if (!error && size) {
        quoin_walk_start(&target, to, to_offset, size, NULL);
        quoin_walk_start(&source, from, from_offset, size, NULL);
        error = check_apart(target, source);
    }
    if (error)
        return quoin_transfer_refuse(stream, to, to_offset, size, error, "copying to");
    if (!size)
        return QUOIN_OK;

    quoin_device *device = stream->device;
    quoin_device_lock(device);
    take_tickets(to->storage, from->storage);
    quoin_failure *failure = enqueue_copies(stream->queue, target, source);
    if (failure)
        quoin_walk_fail(&target, ++device->place, failure);
    if (from->storage != to->storage)
        quoin_ticket_return(from->storage, false);
    quoin_ticket_return(to->storage, true);
    quoin_device_unlock(device);
    return failure ? quoin_stream_fail(stream, failure) : QUOIN_OK;
}

quoin_error *quoin_device_copy(quoin_device *device, const quoin_command *copies, size_t count) {
    quoin_queue *queue = quoin_queue_take(device, "relocation");
    if (!queue)
        return quoin_error_no_memory();
    quoin_failure *failure = NULL;
    quoin_error *error = NULL;
    for (size_t i = 0; !error && i < count; i++) {
        quoin_slot slot;
        quoin_queue_admit(queue);
        error = quoin_queue_reserve(queue, "move", NULL, 0, 0, &slot);
        if (!error) {
            *slot.command = copies[i];
            slot.entry->report = &failure;
            quoin_queue_commit(queue);
        }
    }
    quoin_queue_await(queue, quoin_queue_latest(queue), QUOIN_NEVER);
    quoin_queue_give_back(queue);
    if (!error && failure)
        error = quoin_failure_tell(failure);
    quoin_failure_release(failure);
    return error;
}

/* ---- Fills ---- */

/* Locked; waits. The pattern is given twice over, so that it can start anywhere in the first. */
static quoin_error *enqueue_fills(quoin_queue *queue, quoin_walk to, const char *twice,
                                  size_t period) {
    size_t phase = 0;
    for (quoin_run run; quoin_walk_next(&to, SIZE_MAX, &run);) {
        while (run.size) {
            size_t pattern_size = QUOIN_MIN(period, run.size);
            size_t size = run.size - run.size % pattern_size;
            quoin_access access = overwrite(to.storage, run.offset, size);
            quoin_slot slot;
            quoin_queue_admit(queue);
            quoin_error *error = quoin_queue_reserve(queue, "fill", &access, 1, period, &slot);
            if (error)
                return error;
            slot.command->kind = QUOIN_COMMAND_FILL;
            slot.command->fill.to = quoin_storage_region(to.storage, run.offset, size);
            slot.command->fill.pattern = memcpy(slot.room, twice + phase, pattern_size);
            slot.command->fill.pattern_size = (uint32_t)pattern_size;
            quoin_queue_commit(queue);
            phase = (phase + size) % period;
            run.offset += size;
            run.size -= size;
        }
    }
    return NULL;
}

static quoin_error *check_pattern(const void *pattern, size_t pattern_size, size_t size) {
    if (!pattern)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "the pattern is NULL");
    if (!pattern_size || pattern_size > QUOIN_MAX_PATTERN_BYTES)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "a pattern has 1 to %d bytes, not %zu",
                                  QUOIN_MAX_PATTERN_BYTES, pattern_size);
    if (size % pattern_size)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                  "%zu bytes are no whole number of patterns of %zu", size,
                                  pattern_size);
    return NULL;
}

quoin_code quoin_fill(quoin_stream *stream, quoin_buffer *buffer, size_t offset, size_t size,
                      const void *pattern, size_t pattern_size) {
    quoin_error *error = quoin_transfer_check(stream, buffer, offset, size, true);
    if (!error)
        error = check_pattern(pattern, pattern_size, size);
    if (error)
        return quoin_transfer_refuse(stream, buffer, offset, size, error, "filling");
    if (!size)
        return QUOIN_OK;

    char twice[2 * QUOIN_MAX_PATTERN_BYTES];
    memcpy(twice, pattern, pattern_size);
    memcpy(twice + pattern_size, pattern, pattern_size);
    quoin_walk walk;
    quoin_walk_start(&walk, buffer, offset, size, NULL);

    quoin_device *device = stream->device;
    quoin_failure *failure = NULL;
    quoin_device_lock(device);
    quoin_ticket_take(walk.storage, true, QUOIN_NEVER);
    error = enqueue_fills(stream->queue, walk, twice, pattern_size);
    if (error) {
        failure = quoin_device_failure(
            device, quoin_error_wrap(error, "filling " QUOIN_NAMED, QUOIN_NAME_OF(walk.storage)));
        quoin_walk_fail(&walk, ++device->place, failure);
    }
    quoin_ticket_return(walk.storage, true);
    quoin_device_unlock(device);
    return failure ? quoin_stream_fail(stream, failure) : QUOIN_OK;
}
