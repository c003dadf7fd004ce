/* By the time that a command is known to have failed, later ones may have been enqueued that read
 * its outputs. This file replays them in sequence order, and does to each what would have been done
 * had the failure been known when it was enqueued. A command that reads a failed byte is skipped,
 * and fails its outputs in turn. One that overwrites a failed byte heals it.
 *
 * During the replay the failure is kept apart, in each tracker's `reached` map, so that healing it
 * clears no other failure. What is left of it at the end is added to the trackers' failures.
 *
 * Only commands that access a reached tracker are visited. Each leads to the next that the failure
 * can affect there, and a heap gives them in order. So the cost does not depend on unrelated work.
 */
#include "runtime/sched/propagate.h"

#include "base/alloc.h"
#include "runtime/sched/control.h"
#include "runtime/sched/fault_record.h"
#include "runtime/sched/successors.h"

enum { NOT_IN_SWEEP, SUCCESSOR, ORIGIN };

/* ---- The commands to visit: a skew heap, by sequence number ---- */

static quoin_entry *meld(quoin_entry *a, quoin_entry *b) {
    quoin_entry *root = NULL, **link = &root;
    while (a && b) {
        quoin_entry *first = a->sequence < b->sequence ? a : b;
        b = first == a ? b : a;
        a = first->right;
        first->right = first->left;
        *link = first;
        link = &first->left;
    }
    *link = a ? a : b;
    return root;
}

static void push(quoin_sweep *sweep, quoin_entry *entry, uint8_t role) {
    if (entry->sweep_role != NOT_IN_SWEEP)
        return;
    entry->sweep_role = role;
    entry->left = entry->right = NULL;
    sweep->heap = meld(sweep->heap, entry);
}

/* ---- Healing ---- */

static void copy_failures(quoin_failure_map *to, quoin_failure_map *from, size_t begin,
                          size_t end) {
    for (quoin_failed_range range = {.end = begin};
         quoin_failure_map_next(from, range.end, end, &range);)
        quoin_failure_map_add(to, range);
}

/* Without memory for the copy, the launch heals nothing. */
bool quoin_entry_heal(quoin_entry *entry, size_t index, quoin_failure_map *failures) {
    const quoin_access *access = &entry->accesses[index];
    if (!(access->mode & (QUOIN_ACCESS_HEAL | QUOIN_ACCESS_HEAL_PART)) ||
        !quoin_failure_map_find(failures, access->begin, access->end))
        return false;
    if (quoin_entry_is_launch(entry) && quoin_entry_command(entry)->dispatch.indirect.page) {
        if (!entry->displaced)
            entry->displaced = quoin_alloc_zeroed(entry->access_count, sizeof *entry->displaced);
        if (!entry->displaced)
            return false;
        copy_failures(&entry->displaced[index], failures, access->begin, access->end);
    }
    if (access->mode & QUOIN_ACCESS_HEAL)
        quoin_failure_map_heal(failures, access->begin, access->end);
    return true;
}

void quoin_entry_drop_displaced(quoin_entry *entry) {
    for (size_t i = 0; entry->displaced && i < entry->access_count; i++)
        quoin_failure_map_clear(&entry->displaced[i]);
    quoin_free(entry->displaced);
    entry->displaced = NULL;
}

/* ---- The replay ---- */

QUOIN_LOCKED static quoin_failure_map *reach(quoin_sweep *sweep, const quoin_access *access) {
    quoin_tracker *tracker = access->tracker;
    if (!tracker->reached.listed) {
        tracker->reached.begin = SIZE_MAX;
        tracker->reached.end = tracker->reached.steps = 0;
        tracker->reached.listed = true;
        tracker->reached.next = sweep->reached;
        sweep->reached = tracker;
    }
    tracker->reached.begin = QUOIN_MIN(tracker->reached.begin, access->begin);
    tracker->reached.end = QUOIN_MAX(tracker->reached.end, access->end);
    return &tracker->reached.failures;
}

/* Consumes the failure. A back end that watches the records will not run the command, or stops it;
 * issue.c keeps it from a GPU, unless that has it already. No guard may rely on it any more. */
QUOIN_LOCKED static void set_failure(quoin_entry *entry, quoin_failure *failure) {
    QUOIN_ASSERT(!entry->failure);
    entry->failure = failure;
    entry->batch->has_failures = true;
    quoin_queue *queue = entry->batch->queue;
    if (queue->device->limits.watches_records) {
        quoin_fault_record_claim(quoin_entry_record(entry), QUOIN_ABI_SITE_SKIPPED);
        return;
    }
    queue->guard.unguardable = QUOIN_MAX(queue->guard.unguardable, entry->batch->serial);
    quoin_control_stop_command(entry);
}

QUOIN_LOCKED static void fail_outputs(quoin_sweep *sweep, const quoin_entry *entry) {
    for (size_t i = 0; i < entry->access_count; i++) {
        const quoin_access *access = &entry->accesses[i];
        if (access->mode & QUOIN_ACCESS_WRITE)
            quoin_failure_map_add(
                reach(sweep, access),
                (quoin_failed_range){access->begin, access->end, entry->sequence, entry->failure});
    }
}

QUOIN_LOCKED static void restore_outputs(quoin_sweep *sweep, quoin_entry *entry) {
    for (size_t i = 0; i < entry->access_count; i++)
        if (entry->displaced[i].count)
            copy_failures(reach(sweep, &entry->accesses[i]), &entry->displaced[i], 0, SIZE_MAX);
    quoin_entry_drop_displaced(entry);
}

QUOIN_LOCKED static void replay(quoin_sweep *sweep, quoin_entry *entry) {
    for (size_t i = 0; i < entry->access_count; i++) {
        const quoin_access *access = &entry->accesses[i];
        quoin_tracker *tracker = access->tracker;
        quoin_failure *cause =
            access->mode & QUOIN_ACCESS_READ
                ? quoin_failure_map_find(&tracker->reached.failures, access->begin, access->end)
                : NULL;
        if (cause) {
            set_failure(entry, entry->report
                                   ? quoin_failure_retain(cause)
                                   : quoin_tracker_skip(tracker, cause,
                                                        quoin_entry_is_launch(entry), entry->name));
            fail_outputs(sweep, entry);
            return;
        }
    }
    for (size_t i = 0; i < entry->access_count; i++)
        if (entry->accesses[i].mode & QUOIN_ACCESS_HEAL)
            quoin_entry_heal(entry, i, &entry->accesses[i].tracker->reached.failures);
}

QUOIN_LOCKED static void visit(quoin_sweep *sweep, quoin_entry *entry) {
    if (entry->sweep_role == ORIGIN && entry->failure)
        fail_outputs(sweep, entry);
    else if (entry->sweep_role == ORIGIN)
        restore_outputs(sweep, entry);
    else if (!entry->failure)
        replay(sweep, entry);
    for (size_t i = 0; i < entry->access_count; i++) {
        quoin_entry *next = entry->accesses[i].tracker->reached.failures.count
                                ? quoin_next_affected(entry, i)
                                : NULL;
        if (next)
            push(sweep, next, SUCCESSOR);
    }
    entry->sweep_role = NOT_IN_SWEEP;
}

void quoin_sweep_fail(quoin_sweep *sweep, quoin_entry *origin, quoin_failure *failure) {
    set_failure(origin, quoin_failure_retain(failure));
    push(sweep, origin, ORIGIN);
}

void quoin_sweep_restore(quoin_sweep *sweep, quoin_entry *origin) {
    QUOIN_ASSERT(!origin->failure);
    for (size_t i = 0; i < origin->access_count; i++)
        origin->accesses[i].mode &= ~(uint32_t)QUOIN_ACCESS_HEAL;
    if (origin->displaced)
        push(sweep, origin, ORIGIN);
}

void quoin_sweep_run(quoin_sweep *sweep) {
    while (sweep->heap) {
        quoin_entry *entry = sweep->heap;
        sweep->heap = meld(entry->left, entry->right);
        visit(sweep, entry);
    }
    for (; sweep->reached; sweep->reached = sweep->reached->reached.next) {
        quoin_tracker *tracker = sweep->reached;
        copy_failures(&tracker->failures, &tracker->reached.failures, 0, SIZE_MAX);
        quoin_failure_map_clear(&tracker->reached.failures);
        tracker->reached.listed = false;
    }
}
