/* Most checks here are bookkeeping. The one that matters most is that conflicting commands are
 * ordered. For that, each pending batch gets a vector clock: for every queue, the latest serial
 * that is sure to have completed when the batch has. The pending accesses are then sorted by
 * tracker and sequence number, and each is compared with the earlier ones that it conflicts with.
 */
#include "runtime/sched/verify.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "runtime/sched/state.h"

#define REQUIRE(condition, flaw) \
    do {                         \
        if (!(condition))        \
            return flaw;         \
    } while (0)

/* ---- Bookkeeping ---- */

const char *quoin_tracker_verify(quoin_tracker *tracker) {
    REQUIRE(!tracker->host_lock.writer || !tracker->host_lock.readers,
            "a host lock has both a writer and readers");
    REQUIRE(quoin_failure_map_is_valid(&tracker->failures), "failed ranges overlap or are empty");
    REQUIRE(!tracker->read_only || !tracker->failures.count, "read-only bytes have failed");
    REQUIRE(!tracker->reached.listed && !tracker->reached.failures.count,
            "a fault is half propagated");
    const quoin_use *uses = quoin_uses_items(&tracker->uses);
    for (uint32_t i = 0; i < tracker->uses.count; i++) {
        REQUIRE(uses[i].written <= uses[i].touched, "a use writes later than it touches");
        REQUIRE(uses[i].touched <= quoin_queue_end(uses[i].queue).serial,
                "a use names a batch that does not exist");
        REQUIRE(i < tracker->uses.writers || uses[i].written <= uses[i].queue->batches.retired,
                "a pending write is not among the first uses");
    }
    return NULL;
}

QUOIN_LOCKED static bool was_given(const quoin_sched_batch *batch, quoin_point wait) {
    for (size_t i = 0; i < batch->backend.wait_count; i++)
        if (batch->waits[i].queue == wait.queue->native &&
            batch->waits[i].serial == quoin_point_backend_serial(wait))
            return true;
    return false;
}

/* `sequence` is that of the queue's latest command before the batch, and is moved past it. */
QUOIN_LOCKED static const char *verify_batch(const quoin_queue *queue,
                                             const quoin_sched_batch *batch, uint64_t *sequence) {
    REQUIRE(batch->count <= queue->device->limits.batch_commands &&
                batch->arena_used <= batch->arena_size && batch->after_count <= QUOIN_BATCH_WAITS,
            "a batch has overflowed");
    REQUIRE(batch->hold < batch->serial &&
                (batch->serial > queue->batches.issued || batch->hold <= queue->batches.retired),
            "a batch is held for itself, or was issued too early");
    REQUIRE(!batch->slicer || (batch->count == 1 && !batch->after_count),
            "a sliced launch is not alone in its batch");
    for (size_t i = 0; i < batch->after_count; i++) {
        quoin_point after = batch->after[i];
        REQUIRE(after.queue != queue && after.serial <= after.queue->batches.submitted,
                "a batch waits for one that has not been submitted");
        if (batch->serial > queue->batches.issued)
            continue;
        REQUIRE(after.serial <= after.queue->batches.issued,
                "a batch was issued before one that it waits for");
        REQUIRE(after.serial <= after.queue->batches.completed || was_given(batch, after),
                "the back end was not given one of a batch's waits");
    }
    for (size_t i = 0; i < batch->count; i++) {
        const quoin_entry *entry = &batch->entries[i];
        REQUIRE(entry->sequence > *sequence && entry->sequence >= batch->first_sequence &&
                    entry->sequence <= queue->device->scheduler->sequence,
                "a queue's commands are not in sequence order");
        REQUIRE(!entry->staging || entry->staging->references,
                "a command's staging block is spare");
        *sequence = entry->sequence;
    }
    return NULL;
}

QUOIN_LOCKED static const char *verify_queue(quoin_queue *queue) {
    const quoin_queue_batches *batches = &queue->batches;
    REQUIRE(batches->retired <= batches->completed && batches->completed <= batches->issued &&
                batches->issued <= batches->submitted,
            "a queue's serials are out of order");
    const quoin_sched_batch *held = queue->issue.first_held;
    REQUIRE(held ? held->serial == batches->issued + 1 : batches->issued == batches->submitted,
            "a queue has lost its first held batch");
    REQUIRE(!held || held != batches->oldest || held->slicer || queue->issue.is_waiting ||
                queue->device->scheduler->idle_holds,
            "nothing will issue a queue's oldest batch");
    REQUIRE(queue->listed_busy || quoin_queue_is_idle(queue), "a busy queue is not listed");
    REQUIRE(queue->acquired || !batches->open, "a queue that nobody has holds an open batch");

    uint64_t serial = batches->retired, sequence = 0;
    size_t in_flight = 0;
    for (const quoin_sched_batch *batch = quoin_queue_first_batch(queue); batch;
         batch = quoin_queue_next_batch(queue, batch)) {
        REQUIRE(batch->serial == ++serial, "a queue's batches are not in serial order");
        in_flight += batch == batches->open ? 0 : batch->count;
        const char *flaw = verify_batch(queue, batch, &sequence);
        REQUIRE(!flaw, flaw);
    }
    REQUIRE(serial == quoin_queue_end(queue).serial, "a queue has lost a batch");
    REQUIRE(in_flight == batches->commands_in_flight, "a queue miscounts its commands in flight");

    uint64_t earliest = batches->retired + 1;
    for (const quoin_fence *fence = queue->fences.first; fence; fence = fence->next) {
        REQUIRE(fence->point.serial >= earliest && fence->point.serial <= serial,
                "a fence was passed over, or is out of order");
        earliest = fence->point.serial;
    }
    const quoin_staging_block *block = queue->staging.filling;
    REQUIRE(!block || (block->queue == queue && block->references && queue->staging.block_count),
            "a queue fills a staging block that is not its own");
    return NULL;
}

/* ---- Order ---- */

typedef struct pending_access {
    quoin_tracker *tracker;
    uint64_t sequence;
    quoin_point point;
    bool write;
} pending_access;

typedef struct order_check {
    size_t queue_count, access_count;
    size_t *first_row;                 /* by queue: the row of its oldest pending batch */
    const quoin_sched_batch **batches; /* by row */
    uint64_t *clocks;                  /* by row, then by queue */
    pending_access *accesses;
} order_check;

/* The vector clock of a pending batch, computed on first use. */
QUOIN_LOCKED static const uint64_t *clock_of(const order_check *check, quoin_point point) {
    const quoin_queue *queue = point.queue;
    size_t row = check->first_row[queue->index] + (point.serial - queue->batches.retired - 1);
    uint64_t *clock = &check->clocks[row * check->queue_count];
    if (clock[queue->index])
        return clock;
    const quoin_sched_batch *batch = check->batches[row];
    for (size_t i = 0; i <= batch->after_count; i++) {
        quoin_point before = i ? batch->after[i - 1] : (quoin_point){point.queue, point.serial - 1};
        if (quoin_point_has_retired(before))
            continue;
        const uint64_t *earlier = clock_of(check, before);
        for (size_t j = 0; j < check->queue_count; j++)
            clock[j] = QUOIN_MAX(clock[j], earlier[j]);
    }
    clock[queue->index] = point.serial;
    return clock;
}

/* Whether `later` cannot complete before the pending point `earlier`. */
QUOIN_LOCKED static bool follows(const order_check *check, quoin_point later, quoin_point earlier) {
    return !quoin_point_has_retired(later) &&
           clock_of(check, later)[earlier.queue->index] >= earlier.serial;
}

/* Whether new work that waits for the tracker's uses would wait for this access. */
QUOIN_LOCKED static bool is_covered(const order_check *check, const pending_access *access) {
    const quoin_use *uses = quoin_uses_items(&access->tracker->uses);
    for (uint32_t i = 0; i < access->tracker->uses.count; i++) {
        quoin_point use = {uses[i].queue, access->write ? uses[i].written : uses[i].touched};
        if (follows(check, use, access->point))
            return true;
    }
    return false;
}

/* All the pending accesses of one tracker, in sequence order. */
QUOIN_LOCKED static const char *verify_accesses(const order_check *check,
                                                const pending_access *accesses, size_t count) {
    const char *flaw = quoin_tracker_verify(accesses->tracker);
    REQUIRE(!flaw, flaw);
    REQUIRE(accesses->tracker->references == count, "a tracker miscounts its references");
    /* Order is transitive, so only the latest write and the reads after it need comparing. */
    const pending_access *since = accesses;
    for (const pending_access *access = accesses; access < accesses + count; access++) {
        REQUIRE(is_covered(check, access), "a pending access is missing from its tracker's uses");

        const pending_access *end = access->write ? access : since + since->write;
        for (const pending_access *earlier = since; earlier < end; earlier++)
            REQUIRE(follows(check, access->point, earlier->point),
                    "two commands that conflict are not ordered");
        if (access->write)
            since = access;
    }
    return NULL;
}

static int by_tracker_and_sequence(const void *left, const void *right) {
    const pending_access *a = left, *b = right;
    if (a->tracker != b->tracker)
        return (uintptr_t)a->tracker < (uintptr_t)b->tracker ? -1 : 1;
    return (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

/* Counts the batch's accesses, and lists them too once there is an array for them. */
static void gather_accesses(order_check *check, const quoin_sched_batch *batch, quoin_point point) {
    const quoin_access *external = &batch->external;
    if (external->tracker && check->accesses)
        check->accesses[check->access_count] =
            (pending_access){external->tracker, batch->external_sequence, point,
                             external->mode & QUOIN_ACCESS_WRITE};
    check->access_count += external->tracker != NULL;
    for (size_t i = 0; i < batch->count; i++) {
        const quoin_entry *entry = &batch->entries[i];
        for (size_t j = 0; check->accesses && j < entry->access_count; j++)
            check->accesses[check->access_count + j] =
                (pending_access){entry->accesses[j].tracker, entry->sequence, point,
                                 entry->accesses[j].mode & QUOIN_ACCESS_WRITE};
        check->access_count += entry->access_count;
    }
}

/* Sets the counts, and fills the arrays if they exist. Returns the number of pending batches. */
QUOIN_LOCKED static size_t gather(order_check *check, const quoin_scheduler *scheduler) {
    size_t rows = check->access_count = 0;
    check->queue_count = scheduler->queues.count;
    for (quoin_queue *queue = scheduler->queues.all; queue; queue = queue->next) {
        if (check->first_row)
            check->first_row[queue->index] = rows;
        for (const quoin_sched_batch *batch = quoin_queue_first_batch(queue); batch;
             batch = quoin_queue_next_batch(queue, batch), rows++) {
            if (check->batches)
                check->batches[rows] = batch;
            gather_accesses(check, batch, (quoin_point){queue, batch->serial});
        }
    }
    return rows;
}

QUOIN_LOCKED static const char *verify_order(const quoin_scheduler *scheduler) {
    order_check check = {0};
    size_t rows = gather(&check, scheduler);
    check.first_row = quoin_alloc_zeroed(check.queue_count, sizeof *check.first_row);
    check.batches = quoin_alloc_zeroed(rows, sizeof *check.batches);
    check.clocks = quoin_alloc_zeroed(rows * check.queue_count, sizeof *check.clocks);
    check.accesses = quoin_alloc_zeroed(check.access_count, sizeof *check.accesses);
    const char *flaw = "the host has no memory to verify the order of commands";
    if (check.first_row && check.batches && check.clocks && check.accesses) {
        flaw = NULL;
        gather(&check, scheduler);
        qsort(check.accesses, check.access_count, sizeof *check.accesses, by_tracker_and_sequence);
    }
    for (size_t first = 0, end = 0; !flaw && first < check.access_count; first = end) {
        while (end < check.access_count &&
               check.accesses[end].tracker == check.accesses[first].tracker)
            end++;
        flaw = verify_accesses(&check, &check.accesses[first], end - first);
    }
    quoin_free(check.first_row);
    quoin_free(check.batches);
    quoin_free(check.clocks);
    quoin_free(check.accesses);
    return flaw;
}

const char *quoin_scheduler_verify(quoin_device *device) {
    const quoin_scheduler *scheduler = device->scheduler;
    for (quoin_queue *queue = scheduler->queues.all; queue; queue = queue->next) {
        const char *flaw = verify_queue(queue);
        REQUIRE(!flaw, flaw);
    }
    for (const quoin_staging_block *block = scheduler->staging.spare; block; block = block->next)
        REQUIRE(!block->references, "a spare staging block is in use");
    return verify_order(scheduler);
}
