#include "runtime/sched/enqueue.h"

#include <string.h>

#include "runtime/sched/backpressure.h"
#include "runtime/sched/batch.h"
#include "runtime/sched/order.h"
#include "runtime/sched/pace.h"
#include "runtime/sched/place.h"
#include "runtime/sched/print_record.h"
#include "runtime/sched/propagate.h"
#include "runtime/sched/timeout.h"

/* ---- Waiting ---- */

QUOIN_LOCKED static bool is_blocked(const quoin_access *access) {
    const quoin_tracker *tracker = access->tracker;
    return tracker->host_lock.writer ||
           (access->mode & QUOIN_ACCESS_WRITE && tracker->host_lock.readers);
}

/* The first access that a host lock blocks, or NULL. */
QUOIN_LOCKED static const quoin_access *find_blocked(const quoin_work *work) {
    for (size_t i = 0; i < work->access_count; i++)
        if (is_blocked(&work->accesses[i]))
            return &work->accesses[i];
    return NULL;
}

/* Holds no host lock while it waits for another, so it checks them all again after each wait. */
QUOIN_WAITS static quoin_error *admit_wait(quoin_queue *queue, const quoin_work *work) {
    quoin_device *device = queue->device;
    for (;;) {
        quoin_error *error = work->prints ? quoin_staging_admit_wait(queue) : NULL;
        if (!error)
            error = quoin_queue_admit_wait(queue);
        const quoin_access *blocked = error || work->host_locked ? NULL : find_blocked(work);
        if (!blocked)
            return error;
        quoin_host_access how = quoin_host_access_for(blocked->mode);
        if (!quoin_host_lock_wait(blocked->tracker, how, quoin_wait_deadline(device)))
            return quoin_timeout_error(device, NULL, device->wait_limit_ns);
        quoin_host_unlock(blocked->tracker, how);
    }
}

/* ---- Skipping ---- */

QUOIN_LOCKED static quoin_failure *skip(quoin_queue *queue, const quoin_work *work,
                                        const quoin_tracker *input, quoin_failure *cause) {
    quoin_failure *failure =
        work->report
            ? quoin_failure_retain(cause)
            : quoin_tracker_skip(input, cause, work->kind == QUOIN_WORK_LAUNCH, work->name);
    for (size_t i = 0; i < work->access_count; i++) {
        const quoin_access *output = &work->accesses[i];
        if (output->mode & QUOIN_ACCESS_WRITE)
            quoin_tracker_fail(output->tracker, output->begin, output->end, failure);
    }
    if (!work->report)
        quoin_windows_fail_now(queue, failure);
    else if (!*work->report)
        *work->report = quoin_failure_retain(failure);
    return failure;
}

/* NULL if no input has failed. */
QUOIN_LOCKED static quoin_failure *skip_if_failed(quoin_queue *queue, const quoin_work *work) {
    for (size_t i = 0; i < work->access_count; i++) {
        const quoin_access *input = &work->accesses[i];
        if (!input->tracker->failures.count || !(input->mode & QUOIN_ACCESS_READ))
            continue;
        quoin_failure *cause =
            quoin_failure_map_find(&input->tracker->failures, input->begin, input->end);
        if (cause && work->narrow_failure)
            cause = work->narrow_failure(work->context, input, cause);
        if (cause)
            return skip(queue, work, input->tracker, cause);
    }
    return NULL;
}

/* ---- Commands ---- */

/* Submits the open batch if the work cannot join its commands. Devices time whole batches, so for a
 * trace or for totals each batch holds one kernel or kind of copy. */
QUOIN_LOCKED static void submit_if_unfit(quoin_queue *queue, const quoin_work *work, size_t bytes) {
    const quoin_sched_batch *batch = queue->batches.open;
    if (batch && batch->count &&
        (bytes > batch->arena_size - batch->arena_used ||
         (queue->device->times_each_kernel && strcmp(work->name, batch->entries[0].name) != 0)))
        quoin_queue_submit(queue);
}

QUOIN_LOCKED static void record_use(quoin_point point, const quoin_access *access) {
    quoin_uses_record(&access->tracker->uses, point, access->mode & QUOIN_ACCESS_WRITE);
    access->tracker->references++;
}

/* Adds the entry for the command that has just been written. The accesses are copied to `copies`.
 */
QUOIN_LOCKED static void commit(quoin_queue *queue, const quoin_work *work, quoin_access *copies,
                                quoin_staging_block *staging) {
    quoin_device *device = queue->device;
    quoin_sched_batch *batch = queue->batches.open;
    quoin_entry *entry = &batch->entries[batch->count++];
    size_t count = work->access_count;
    QUOIN_ASSERT(count <= UINT32_MAX);
    /* Field by field, since gcc would clear the whole with an instruction that is slow to start. */
    entry->sequence = ++device->scheduler->sequence;
    entry->name = work->name;
    entry->batch = batch;
    entry->accesses = copies;
    entry->access_count = (uint32_t)count;
    entry->keeps_output = false;
    entry->uncancellable = work->uncancellable;
    entry->sweep_role = 0;
    entry->failure = NULL;
    entry->staging = staging;
    entry->report = work->report;
    entry->displaced = NULL;
    QUOIN_ASSERT(quoin_entry_is_launch(entry) == (work->kind == QUOIN_WORK_LAUNCH));
    device->scheduler->launch_count += work->kind == QUOIN_WORK_LAUNCH;
    quoin_point point = {queue, batch->serial};
    quoin_entry **successors = quoin_entry_successors(entry);
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        const quoin_access *access = &work->accesses[i];
        quoin_tracker *tracker = access->tracker;
        QUOIN_ASSERT(access->begin < access->end);
        copies[i] = *access;
        record_use(point, access);
        successors[i] = NULL;
        if (tracker->latest)
            *tracker->latest = entry;
        tracker->latest = &successors[i];
        if (tracker->failures.count && quoin_entry_heal(entry, i, &tracker->failures) &&
            access->mode & QUOIN_ACCESS_HEAL_PART)
            work->heal_part(work->context, access);
        bytes += access->end - access->begin;
    }
    /* Bytes stand in for time, which a device with a watchdog measures for each launch. */
    if (work->kind != QUOIN_WORK_LAUNCH || !device->limits.has_watchdog)
        batch->bytes += bytes;
    if (batch->count == device->limits.batch_commands ||
        batch->bytes >= device->limits.batch_bytes || batch->cost_ns >= QUOIN_PACE_NS ||
        batch->slicer)
        quoin_queue_submit(queue);
}

/* Writes the command as the open batch's next, with its arena at this offset in the free part. */
QUOIN_LOCKED static quoin_slot encode(const quoin_sched_batch *batch, const quoin_work *work,
                                      size_t offset, quoin_region print) {
    size_t index = batch->count;
    QUOIN_ASSERT(index < batch->queue->device->limits.batch_commands);
    quoin_slot slot = {
        .command = &batch->commands[index],
        .arena = batch->arena + batch->arena_used + offset,
        .fault = {batch->faults.page, batch->faults.offset + index * sizeof(quoin_abi_fault),
                  sizeof(quoin_abi_fault)},
        .print = print,
    };
    work->encode(work->context, &slot);
    return slot;
}

/* Orders the queue for the work, and writes the command into a batch that suits it. Leaves that
 * batch open, with room for `bytes`. */
QUOIN_LOCKED static quoin_error *place_command(quoin_queue *queue, const quoin_work *work,
                                               size_t offset, size_t bytes, quoin_region print) {
    submit_if_unfit(queue, work, bytes);
    quoin_error *error = quoin_order_accesses(queue, work->accesses, work->access_count);
    for (size_t extra_bytes = 0; !error;) {
        quoin_sched_batch *batch = queue->batches.open;
        if (bytes + extra_bytes > batch->arena_size &&
            !quoin_batch_grow_arena(batch, bytes + extra_bytes))
            return quoin_error_no_memory();
        quoin_slot slot = encode(batch, work, offset, print);
        if (!queue->device->scheduler->paces ||
            quoin_place_command(queue, work, &slot, bytes, &extra_bytes))
            break;
        error = queue->batches.open ? NULL : quoin_batch_open(queue);
    }
    return error;
}

QUOIN_LOCKED static quoin_error *append_command(quoin_queue *queue, const quoin_work *work) {
    size_t access_bytes =
        quoin_align_up(work->access_count * (sizeof(quoin_access) + sizeof(quoin_entry *)),
                       QUOIN_ABI_BLOCK_ALIGNMENT);
    size_t bytes = access_bytes + quoin_align_up(work->arena_bytes, QUOIN_ABI_BLOCK_ALIGNMENT);
    quoin_staging_range print = {0};
    quoin_error *error = work->prints ? quoin_staging_take(queue, QUOIN_PRINT_BYTES, &print) : NULL;
    if (!error)
        error = place_command(queue, work, access_bytes, bytes, print.region);
    if (error) {
        quoin_staging_release(print.block);
        return error;
    }

    quoin_sched_batch *batch = queue->batches.open;
    char *arena = batch->arena + batch->arena_used;
    batch->arena_used += bytes;
    QUOIN_ASSERT(batch->arena_used <= batch->arena_size);
    if (work->prints) {
        quoin_print_record_start(print.region);
        batch->prints = true;
    }
    commit(queue, work, (quoin_access *)arena,
           work->staging ? quoin_staging_retain(work->staging) : print.block);
    return NULL;
}

void quoin_encode_copy(const void *context, const quoin_slot *slot) {
    const quoin_copy_regions *copy = context;
    slot->command->kind = QUOIN_COMMAND_COPY;
    slot->command->copy.to = copy->to;
    slot->command->copy.from = copy->from;
}

/* ---- External work ---- */

QUOIN_LOCKED static quoin_error *append_external(quoin_queue *queue, const quoin_work *work) {
    QUOIN_ASSERT(work->access_count == 1);
    quoin_error *error = quoin_order_accesses(queue, work->accesses, 1);
    if (!error && work->kind == QUOIN_WORK_AFTER_EXTERNAL) {
        record_use(quoin_queue_end(queue), work->accesses);
        queue->batches.open->external = *work->accesses;
        queue->batches.open->external_sequence = ++queue->device->scheduler->sequence;
    }
    quoin_queue_submit(queue);
    return error;
}

quoin_error *quoin_enqueue_after_native(quoin_queue *queue) {
    queue->issue.is_shared = true;
    return quoin_order_accesses(queue, NULL, 0);
}

/* ---- The steps in order ---- */

QUOIN_LOCKED static inline bool is_well_formed(const quoin_queue *queue, const quoin_work *work) {
    for (size_t i = 0; i < work->access_count; i++) {
        const quoin_access *access = &work->accesses[i];
        const quoin_tracker *tracker = access->tracker;
        bool write = access->mode & QUOIN_ACCESS_WRITE;
        bool held = tracker->host_lock.writer || (!write && tracker->host_lock.readers);
        if (tracker->device != queue->device || (write && tracker->read_only) ||
            (!write && access->mode & QUOIN_ACCESS_HEAL) ||
            (work->host_locked ? !held : is_blocked(access)))
            return false;
    }
    return !(work->prints && work->staging);
}

QUOIN_LOCKED static quoin_enqueued enqueue_admitted(quoin_queue *queue, const quoin_work *work) {
    QUOIN_ASSERT(is_well_formed(queue, work));
    quoin_error *error = work->check ? work->check(work->context) : NULL;
    if (error)
        return (quoin_enqueued){.error = error};
    quoin_failure *failure = skip_if_failed(queue, work);
    if (failure)
        return (quoin_enqueued){.skip = failure};
    bool has_command =
        work->kind != QUOIN_WORK_BEFORE_EXTERNAL && work->kind != QUOIN_WORK_AFTER_EXTERNAL;
    return (quoin_enqueued){.error = has_command ? append_command(queue, work)
                                                 : append_external(queue, work)};
}

quoin_enqueued quoin_enqueue_wait(quoin_queue *queue, const quoin_work *work) {
    quoin_assert_locked(queue->device);
    quoin_enqueued result = {
        .error = work->kind == QUOIN_WORK_EXTERNAL_END ? NULL : admit_wait(queue, work)};
    if (!result.error)
        QUOIN_KEEP_LOCK(result = enqueue_admitted(queue, work));
    return result;
}
