/* retire.c: from a completed batch to failures on the bytes that it spoiled. */
#include "runtime/core/trace.h"
#include "runtime/sched/queue.h"
#include "runtime/sched/record.h"
#include "runtime/stream/marker.h"

/* ---- Failures ---- */

quoin_failure *quoin_device_failure(quoin_device *device, quoin_error *cause) {
    quoin_log(device, QUOIN_LOG_ERROR, "%s", quoin_error_message(cause));
    return quoin_failure_create(cause);
}

quoin_failure *quoin_failure_of_skip(bool launch, const char *name, const quoin_storage *input,
                                     quoin_failure *cause) {
    quoin_log(input->device, QUOIN_LOG_DEBUG, "skipping '%s': " QUOIN_NAMED " has failed", name,
              QUOIN_NAME_OF(input));
    return quoin_failure_extend(cause, "%s%s%s was skipped: it needs " QUOIN_NAMED,
                                launch ? "kernel '" : "a ", name, launch ? "'" : "",
                                QUOIN_NAME_OF(input));
}

void quoin_storage_fail(quoin_storage *storage, size_t begin, size_t end, uint64_t place,
                        quoin_failure *failure) {
    if (!storage->read_only)
        quoin_failures_add(&storage->failures, (quoin_failed_range){begin, end, place, failure});
}

/* ---- Carrying a late fault through the log ---- */

/* Leaves the cursor on an entry after the place, or NULL. */
static void cursor_seek(quoin_queue *queue, uint64_t place) {
    while (queue->cursor) {
        quoin_work *work = queue->cursor;
        for (; queue->cursor_index < work->batch.command_count; queue->cursor_index++)
            if (work->entries[queue->cursor_index].place > place)
                return;
        queue->cursor = work == queue->newest ? queue->open : work->next;
        queue->cursor_index = 0;
    }
}

static quoin_entry *cursor_entry(const quoin_queue *queue) {
    return &queue->cursor->entries[queue->cursor_index];
}

/* The queue whose cursor is on the first entry after the place, or NULL. */
static quoin_queue *log_next(quoin_device *device, uint64_t place) {
    quoin_queue *first = NULL;
    for (quoin_queue *queue = device->queues; queue; queue = queue->next) {
        cursor_seek(queue, place);
        if (queue->cursor && (!first || cursor_entry(queue)->place < cursor_entry(first)->place))
            first = queue;
    }
    return first;
}

static void carry_to_outputs(const quoin_entry *entry, quoin_storage **carriers) {
    for (size_t i = 0; i < entry->access_count; i++) {
        const quoin_access *access = &entry->accesses[i];
        quoin_storage *storage = access->storage;
        if (!(access->mode & QUOIN_ACCESS_WRITE))
            continue;
        if (!storage->carrier) {
            storage->carrier = true;
            storage->next_carrier = *carriers;
            *carriers = storage;
        }
        quoin_failures_add(&storage->carried, (quoin_failed_range){access->begin, access->end,
                                                                   entry->place, entry->failure});
    }
}

/* Does for an entry what would have been done had the fault been known when it was enqueued. */
static void carry_through(quoin_entry *entry, bool launch, quoin_storage **carriers) {
    for (size_t i = 0; i < entry->access_count; i++) {
        const quoin_access *access = &entry->accesses[i];
        if (!access->storage->carrier || !(access->mode & QUOIN_ACCESS_READ))
            continue;
        quoin_failure *cause =
            quoin_failures_find(&access->storage->carried, access->begin, access->end);
        if (cause) {
            entry->failure =
                entry->report ? quoin_failure_retain(cause)
                              : quoin_failure_of_skip(launch, entry->name, access->storage, cause);
            carry_to_outputs(entry, carriers);
            return;
        }
    }
    for (size_t i = 0; i < entry->access_count; i++) {
        const quoin_access *access = &entry->accesses[i];
        if (access->mode & QUOIN_ACCESS_HEAL)
            quoin_failures_heal(&access->storage->carried, access->begin, access->end);
    }
}

/* The fault travels in sets of its own, so that healing it clears no other failure. Whatever is
 * left of it at the end of the log is true now. */
static void carry(quoin_device *device, const quoin_entry *origin) {
    quoin_storage *carriers = NULL;
    carry_to_outputs(origin, &carriers);
    if (!carriers)
        return;
    for (quoin_queue *queue = device->queues; queue; queue = queue->next) {
        queue->cursor = queue->oldest ? queue->oldest : queue->open;
        queue->cursor_index = 0;
    }
    uint64_t place = origin->place;
    for (quoin_queue *queue; (queue = log_next(device, place)) != NULL;) {
        quoin_entry *entry = cursor_entry(queue);
        const quoin_command *command = &queue->cursor->commands[queue->cursor_index];
        place = entry->place;
        if (!entry->failure)
            carry_through(entry, command->kind == QUOIN_COMMAND_DISPATCH, &carriers);
    }
    for (quoin_storage *storage = carriers; storage; storage = storage->next_carrier) {
        for (size_t i = 0; i < storage->carried.count; i++)
            quoin_failures_add(&storage->failures, quoin_failures_ranges(&storage->carried)[i]);
        quoin_failures_clear(&storage->carried);
        storage->carrier = false;
    }
}

/* ---- Retiring ---- */

/* A lost device fails everything; any other error costs the queue its native queue. */
static void recover(quoin_queue *queue, quoin_error *error) {
    quoin_device *device = queue->device;
    if (quoin_error_code(error) == QUOIN_DEVICE_LOST) {
        if (!device->lost)
            device->lost = quoin_error_retain(error);
    } else if (device->ops->queue_reset) {
        quoin_error *refusal = device->ops->queue_reset(queue->native);
        if (refusal)
            quoin_log(device, QUOIN_LOG_WARNING, "'%s' keeps its queue after a fault: %s",
                      queue->label, quoin_error_message(refusal));
        quoin_error_release(refusal);
    }
}

/* Settles each entry's failure, and tells the queue's windows. */
static void judge(quoin_queue *queue, quoin_work *work, quoin_outcome outcome) {
    quoin_device *device = queue->device;
    if (outcome.error)
        recover(queue, outcome.error);

    uint64_t launches = 0;
    for (size_t i = 0; i < work->batch.command_count; i++) {
        quoin_entry *entry = &work->entries[i];
        const quoin_command *command = &work->commands[i];
        bool launch = command->kind == QUOIN_COMMAND_DISPATCH;
        launches += launch;

        quoin_error *fault = launch ? quoin_record_take_fault(&command->dispatch, entry) : NULL;
        if (outcome.error && !entry->failure) {
            quoin_error_release(fault);
            fault = quoin_error_wrap(
                quoin_error_retain(outcome.error), "the batch that held %s%s%s failed on '%s'",
                launch ? "kernel '" : "a ", entry->name, launch ? "'" : "", queue->label);
        }
        /* A command that should have been skipped has no faults, and no output, of its own. */
        if (entry->failure) {
            quoin_error_release(fault);
            if (launch)
                quoin_record_discard_print(&command->dispatch);
        } else if (fault) {
            entry->failure = quoin_device_failure(device, fault);
            carry(device, entry);
        }

        if (entry->failure && !entry->report)
            quoin_windows_fail(queue, entry->place, entry->failure);
        else if (entry->failure && !*entry->report)
            *entry->report = quoin_failure_retain(entry->failure);
    }
    if (work->batch.timed && work->batch.command_count)
        quoin_windows_time(queue, work->entries[0].place, launches, outcome.start_ns,
                           outcome.end_ns);
}

static void print_output(quoin_device *device, const quoin_work *work) {
    quoin_device_unlock(device);
    for (size_t i = 0; i < work->batch.command_count; i++)
        if (work->commands[i].kind == QUOIN_COMMAND_DISPATCH)
            quoin_record_print(device, &work->commands[i].dispatch, work->entries[i].name);
    quoin_device_lock(device);
}

static void forget_mention(quoin_storage *storage) {
    if (!--storage->mentions && storage->released)
        quoin_storage_settle(storage);
}

static void forget_entry(quoin_entry *entry) {
    for (size_t i = 0; i < entry->access_count; i++)
        forget_mention(entry->accesses[i].storage);
    if (entry->failure)
        quoin_failure_release(entry->failure);
    if (entry->stage)
        quoin_stage_drop(entry->stage);
}

static void retire_oldest(quoin_queue *queue) {
    quoin_device *device = queue->device;
    quoin_work *work = queue->oldest;
    quoin_outcome outcome = device->ops->collect(queue->native, &work->batch);
    judge(queue, work, outcome);
    quoin_error_release(outcome.error);
    quoin_trace_batch(queue, work, outcome.start_ns, outcome.end_ns);

    queue->retiring = true;
    if (work->prints)
        print_output(device, work);
    quoin_markers_reach(queue, work->batch.serial);
    queue->retiring = false;

    queue->retired++;
    queue->commands_in_flight -= work->batch.command_count;
    queue->oldest = work->next;
    if (!queue->oldest)
        queue->newest = NULL;
    for (size_t i = 0; i < work->batch.command_count; i++)
        forget_entry(&work->entries[i]);
    if (work->outside)
        forget_mention(work->outside);
    work->next = device->spare_work;
    device->spare_work = work;
    pthread_cond_broadcast(&device->changed);
    quoin_service_stir(device);
}

/* The queue whose oldest batch must retire before this one's can, or this one. Waits name only
 * earlier submissions, so the search ends. */
static quoin_queue *first_to_retire(quoin_queue *queue) {
    for (size_t i = 0; i < queue->oldest->after_count;) {
        quoin_point after = queue->oldest->after[i++];
        if (after.serial > after.queue->retired) {
            queue = after.queue;
            i = 0;
        }
    }
    return queue;
}

static bool await_completion(quoin_queue *queue, uint64_t serial, uint64_t deadline_ns) {
    quoin_device *device = queue->device;
    uint64_t start_ns = device->trace && deadline_ns ? quoin_now_ns() : 0;
    quoin_device_unlock(device);
    bool completed = device->ops->wait(queue->native, serial, deadline_ns, deadline_ns != 0);
    quoin_device_lock(device);
    if (completed)
        queue->completed = QUOIN_MAX(queue->completed, serial);
    if (start_ns)
        quoin_trace_host(device, "wait", queue->label, start_ns);
    return completed;
}

bool quoin_queue_await(quoin_queue *queue, uint64_t serial, uint64_t deadline_ns) {
    quoin_device *device = queue->device;
    if (serial > queue->submitted)
        quoin_queue_submit(queue);
    if (serial > queue->completed && !await_completion(queue, serial, deadline_ns))
        return false;
    while (queue->retired < serial) {
        quoin_queue *next = first_to_retire(queue);
        if (next->completed == next->retired) {
            if (!await_completion(next, next->retired + 1, deadline_ns))
                return false;
        } else if (!next->retiring) {
            retire_oldest(next);
        } else if (!quoin_condition_wait(&device->changed, &device->lock, deadline_ns)) {
            return queue->retired >= serial;
        }
    }
    return true;
}
