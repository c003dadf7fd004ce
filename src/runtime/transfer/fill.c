/* fill.c: repeats a pattern over a buffer, on the device. */
#include <string.h>

#include "runtime/resource/await.h"
#include "runtime/sched/enqueue.h"
#include "runtime/transfer/transfer.h"

typedef struct fill {
    quoin_region to;
    const void *pattern; /* on the caller's stack */
    size_t pattern_size;
} fill;

static void encode_fill(const void *context, const quoin_slot *slot) {
    const fill *job = context;
    slot->command->kind = QUOIN_COMMAND_FILL;
    slot->command->fill.to = job->to;
    slot->command->fill.pattern = memcpy(slot->arena, job->pattern, job->pattern_size);
    slot->command->fill.pattern_size = (uint32_t)job->pattern_size;
}

QUOIN_WAITS static quoin_error *enqueue_wait(quoin_queue *queue, quoin_storage *storage,
                                             size_t offset, size_t size, const void *pattern,
                                             size_t pattern_size) {
    quoin_access access = quoin_storage_access(storage, offset, size, QUOIN_ACCESS_OVERWRITE);
    fill job = {quoin_storage_region(storage, offset, size), pattern, pattern_size};
    quoin_work work = {.name = "fill",
                       .host_locked = true,
                       .accesses = &access,
                       .access_count = 1,
                       .arena_bytes = pattern_size,
                       .encode = encode_fill,
                       .context = &job};
    return quoin_enqueue_wait(queue, &work).error;
}

/* A run may start or end in the middle of a pattern. So `twice` holds the pattern two times over,
 * and every rotation of it is contiguous there. A run takes one command for its whole patterns, and
 * one for the rest. */
QUOIN_WAITS static quoin_error *fill_runs_wait(quoin_queue *queue, quoin_runs *to,
                                               const char *twice, size_t period) {
    size_t phase = 0;
    for (quoin_run run; quoin_runs_next(to, SIZE_MAX, &run);) {
        while (run.size) {
            size_t pattern_size = QUOIN_MIN(period, run.size);
            size_t size = run.size - run.size % pattern_size;
            quoin_error *error =
                enqueue_wait(queue, to->storage, run.offset, size, twice + phase, pattern_size);
            if (error)
                return error;
            if (pattern_size < period)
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
    quoin_runs runs;
    quoin_runs_init(&runs, buffer, offset, size, NULL);

    quoin_device_lock(stream->device);
    error = quoin_storage_lock_wait(runs.storage, QUOIN_HOST_WRITE,
                                    quoin_time_limit_start(stream->device));
    bool locked = !error;
    if (locked)
        error = fill_runs_wait(stream->queue, &runs, twice, pattern_size);
    quoin_code code = QUOIN_OK;
    if (error) {
        quoin_runs_init(&runs, buffer, offset, size, NULL); /* the runs already filled fail too */
        code = quoin_transfer_finish(stream, &runs,
                                     quoin_transfer_root_cause(runs.storage, error, "filling"));
    }
    if (locked)
        quoin_host_unlock(&runs.storage->tracker, QUOIN_HOST_WRITE);
    quoin_device_unlock(stream->device);
    return code;
}
