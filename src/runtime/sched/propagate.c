/* A fault is found only when its batch retires, and by then later commands may have read the bad
 * bytes. This file replays the pending commands of all queues in sequence order, and does to each
 * what would have been done had the fault been known when it was enqueued. A command that reads a
 * failed byte counts as skipped, and fails its outputs in turn. One that overwrites a failed byte
 * heals it.
 *
 * During the replay the fault is kept apart, in each tracker's `reached` map, so that healing it
 * clears no other failure. What is left of it at the end is added to the trackers' failures.
 */
#include "runtime/sched/propagate.h"

/* ---- The pending commands, in sequence order ---- */

/* Moves the cursor to the queue's first command after the sequence number, or sets it to NULL. */
QUOIN_LOCKED static void cursor_seek(quoin_queue *queue, uint64_t sequence) {
    quoin_queue_cursor *cursor = &queue->cursor;
    while (cursor->batch) {
        for (; cursor->index < cursor->batch->backend.command_count; cursor->index++)
            if (cursor->batch->entries[cursor->index].sequence > sequence)
                return;
        *cursor = (quoin_queue_cursor){quoin_queue_next_batch(queue, cursor->batch), 0};
    }
}

static quoin_entry *cursor_entry(const quoin_queue_cursor *cursor) {
    return &cursor->batch->entries[cursor->index];
}

/* The cursor that is on the device's first command after the sequence number, or NULL. */
QUOIN_LOCKED static const quoin_queue_cursor *next_command(quoin_device *device,
                                                           uint64_t sequence) {
    const quoin_queue_cursor *first = NULL;
    for (quoin_queue *queue = device->scheduler->queues; queue; queue = queue->next) {
        cursor_seek(queue, sequence);
        if (queue->cursor.batch &&
            (!first || cursor_entry(&queue->cursor)->sequence < cursor_entry(first)->sequence))
            first = &queue->cursor;
    }
    return first;
}

/* ---- The replay ---- */

/* `reached` lists the trackers that the fault has reached. */
QUOIN_LOCKED static void fail_outputs(const quoin_entry *entry, quoin_tracker **reached) {
    for (size_t i = 0; i < entry->access_count; i++) {
        const quoin_access *access = &entry->accesses[i];
        quoin_tracker *tracker = access->tracker;
        if (!(access->mode & QUOIN_ACCESS_WRITE))
            continue;
        if (!tracker->reached.listed) {
            tracker->reached.listed = true;
            tracker->reached.next = *reached;
            *reached = tracker;
        }
        quoin_failure_map_add(
            &tracker->reached.failures,
            (quoin_failed_range){access->begin, access->end, entry->sequence, entry->failure});
    }
}

QUOIN_LOCKED static void replay(quoin_entry *entry, bool is_launch, quoin_tracker **reached) {
    for (size_t i = 0; i < entry->access_count; i++) {
        const quoin_access *access = &entry->accesses[i];
        quoin_tracker *tracker = access->tracker;
        if (!tracker->reached.listed || !(access->mode & QUOIN_ACCESS_READ))
            continue;
        quoin_failure *cause =
            quoin_failure_map_find(&tracker->reached.failures, access->begin, access->end);
        if (cause) {
            entry->failure = entry->report
                                 ? quoin_failure_retain(cause)
                                 : quoin_tracker_skip(tracker, cause, is_launch, entry->name);
            fail_outputs(entry, reached);
            return;
        }
    }
    for (size_t i = 0; i < entry->access_count; i++) {
        const quoin_access *access = &entry->accesses[i];
        if (access->mode & QUOIN_ACCESS_HEAL)
            quoin_failure_map_heal(&access->tracker->reached.failures, access->begin, access->end);
    }
}

void quoin_propagate_fault(quoin_device *device, const quoin_entry *origin) {
    QUOIN_ASSERT(origin->failure);
    quoin_tracker *reached = NULL;
    fail_outputs(origin, &reached);
    if (!reached)
        return;

    for (quoin_queue *queue = device->scheduler->queues; queue; queue = queue->next)
        queue->cursor = (quoin_queue_cursor){quoin_queue_first_batch(queue), 0};
    uint64_t sequence = origin->sequence;
    for (const quoin_queue_cursor *cursor; (cursor = next_command(device, sequence)) != NULL;) {
        quoin_entry *entry = cursor_entry(cursor);
        sequence = entry->sequence;
        if (!entry->failure)
            replay(entry, cursor->batch->commands[cursor->index].kind == QUOIN_COMMAND_DISPATCH,
                   &reached);
    }

    for (quoin_tracker *tracker = reached; tracker; tracker = tracker->reached.next) {
        quoin_failure_map *left = &tracker->reached.failures;
        for (quoin_failed_range range = {0};
             quoin_failure_map_next(left, range.end, SIZE_MAX, &range);)
            quoin_failure_map_add(&tracker->failures, range);
        quoin_failure_map_clear(left);
        tracker->reached.listed = false;
    }
}
