#include "runtime/resource/failed_bytes.h"

#include "runtime/resource/buffer.h"

enum { MAX_FAILED_RUNS = 1 << 16 };

quoin_failure *quoin_runs_find_failure(const quoin_runs *runs) {
    quoin_failure_map *map = &runs->storage->tracker.failures;
    if (!map->count || !quoin_failure_map_find(map, runs->begin, runs->end))
        return NULL;
    quoin_runs rest = *runs;
    quoin_failure *failure = NULL;
    for (quoin_run run; !failure && quoin_runs_next(&rest, SIZE_MAX, &run);)
        failure = quoin_failure_map_find(map, run.offset, run.offset + run.size);
    return failure;
}

quoin_error *quoin_runs_check(const quoin_runs *runs) {
    const quoin_device *device = runs->storage->tracker.device;
    quoin_assert_locked(device);
    if (device->lost)
        return quoin_error_retain(device->lost);
    return runs->storage->tracker.failures.count
               ? quoin_failure_to_error(quoin_runs_find_failure(runs))
               : NULL;
}

/* Assumes that the runs do not overlap. A write to runs that do is refused, and failing their whole
 * span is harmless. */
static bool has_gaps(const quoin_runs *runs) {
    return runs->size != runs->end - runs->begin;
}

void quoin_runs_fail(const quoin_runs *runs, quoin_failure *failure) {
    quoin_tracker *tracker = &runs->storage->tracker;
    if (!has_gaps(runs) || quoin_runs_count(runs) > MAX_FAILED_RUNS) {
        quoin_tracker_fail(tracker, runs->begin, runs->end, failure);
        return;
    }
    quoin_runs rest = *runs;
    for (quoin_run run; quoin_runs_next(&rest, SIZE_MAX, &run);)
        quoin_tracker_fail(tracker, run.offset, run.offset + run.size, failure);
}

void quoin_runs_heal(const quoin_runs *runs) {
    quoin_failure_map *map = &runs->storage->tracker.failures;
    if (!map->count || !quoin_failure_map_find(map, runs->begin, runs->end))
        return;
    if (!has_gaps(runs)) {
        quoin_failure_map_heal(map, runs->begin, runs->end);
        return;
    }
    quoin_runs rest = *runs;
    for (quoin_run run; map->count && quoin_runs_next(&rest, SIZE_MAX, &run);)
        quoin_failure_map_heal(map, run.offset, run.offset + run.size);
}

void quoin_buffer_heal(const quoin_buffer *buffer) {
    if (buffer->layout && quoin_layout_may_overlap(buffer->layout))
        return;
    quoin_runs runs;
    quoin_runs_init(&runs, buffer, 0, buffer->size, NULL);
    quoin_runs_heal(&runs);
}
