#include "runtime/sched/timeout.h"

#include <string.h>

#include "runtime/sched/fault_record.h"

enum { MAX_NAMES = 4, MAX_QUEUES_FOLLOWED = 64 };

/* NULL on an idle device. */
QUOIN_LOCKED static const quoin_sched_batch *oldest_of_device(const quoin_device *device) {
    const quoin_sched_batch *oldest = NULL;
    for (const quoin_queue *queue = device->scheduler->queues.first_busy; queue;
         queue = queue->next_busy) {
        const quoin_sched_batch *batch = quoin_queue_first_batch(queue);
        if (batch && (!oldest || batch->first_sequence < oldest->first_sequence))
            oldest = batch;
    }
    return oldest;
}

/* The first of the queue's batches that is not known to have completed, or NULL. */
QUOIN_LOCKED static const quoin_sched_batch *first_unfinished(const quoin_queue *queue) {
    const quoin_sched_batch *batch = quoin_queue_first_batch(queue);
    while (batch && batch->serial <= queue->batches.completed)
        batch = quoin_queue_next_batch(queue, batch);
    return batch;
}

QUOIN_LOCKED static bool has_completed(quoin_point point) {
    const quoin_queue *queue = point.queue;
    return point.serial <= queue->batches.completed ||
           (point.serial <= queue->batches.issued &&
            queue->device->ops->wait(queue->native, quoin_point_backend_serial(point), 0, false));
}

/* Follows the queue's waits to the batch that the device is running. NULL if there is none, or if
 * it is so far away that polling every stream of the chain would take quadratic time. */
QUOIN_LOCKED static const quoin_sched_batch *find_running(const quoin_queue *queue) {
    const quoin_sched_batch *batch = first_unfinished(queue);
    for (size_t i = 0, followed = 0; batch && i <= batch->after_count;) {
        if (i == 0 && has_completed((quoin_point){batch->queue, batch->serial})) {
            batch = quoin_queue_next_batch(batch->queue, batch);
        } else if (i < batch->after_count && !has_completed(batch->after[i])) {
            batch =
                ++followed < MAX_QUEUES_FOLLOWED ? first_unfinished(batch->after[i].queue) : NULL;
            i = 0;
        } else {
            i++;
        }
    }
    return batch;
}

/* "kernel 'a'", or where the device does not tell, "kernel 'a', kernel 'b' or a copy". */
static void name_commands(quoin_text *text, const quoin_entry *entries, size_t count) {
    const quoin_entry *named[MAX_NAMES];
    size_t names = 0;
    bool has_more = false;
    for (const quoin_entry *entry = entries; entry < entries + count; entry++) {
        size_t i = 0;
        while (i < names && strcmp(named[i]->name, entry->name) != 0)
            i++;
        has_more |= i == MAX_NAMES;
        if (i == names && i < MAX_NAMES)
            named[names++] = entry;
    }
    for (size_t i = 0; i < names; i++)
        quoin_text_format(text, "%s" QUOIN_NAMED,
                          i == 0                      ? ""
                          : i + 1 < names || has_more ? ", "
                                                      : " or ",
                          QUOIN_NAME_WORK(quoin_entry_is_launch(named[i]), named[i]->name));
    quoin_text_add(text, has_more ? " or other work" : "");
}

/* A fault that is being recorded may be read half written, which is harmless in a message. */
QUOIN_LOCKED static void add_fault(quoin_text *text, const quoin_sched_batch *batch) {
    for (const quoin_entry *entry = batch->entries; entry < batch->entries + batch->count;
         entry++) {
        uint32_t site = quoin_fault_record_site(quoin_entry_record(entry));
        if (!site || site >= QUOIN_ABI_SITE_NO_SCRATCH)
            continue;
        quoin_error *fault = quoin_fault_record_describe(entry);
        quoin_text_format(text, "; a fault is recorded: %s", quoin_error_message(fault));
        quoin_error_release(fault);
        return;
    }
}

QUOIN_LOCKED static void describe_running(quoin_text *text, const quoin_sched_batch *batch) {
    const quoin_queue *queue = batch->queue;
    size_t first = 0, count = batch->count;
    if (queue->device->limits.watches_records && count) {
        first = atomic_load(&batch->finished);
        first = QUOIN_MIN(first, count - 1);
        count = 1;
    }
    quoin_text_add(text, ": ");
    if (count)
        name_commands(text, batch->entries + first, count);
    else
        quoin_text_add(text, "work that Quoin did not enqueue");
    quoin_text_format(text, " is still running on '%s'", queue->label);
    if (batch->cancellation ||
        (count && batch->entries[first].failure &&
         quoin_failure_code(batch->entries[first].failure) == QUOIN_CANCELLED))
        quoin_text_add(text, ", though it was cancelled");
    add_fault(text, batch);
}

quoin_error *quoin_timeout_error(quoin_device *device, quoin_queue *queue, uint64_t limit_ns) {
    bool is_held = device->scheduler->idle_holds;
    queue = is_held ? NULL : queue;
    const quoin_sched_batch *batch = queue ? NULL : oldest_of_device(device);
    if (queue || batch)
        batch = find_running(queue ? queue : batch->queue);
    quoin_text text = {0};
    bool in_ms = limit_ns < 1000000000;
    if (limit_ns == QUOIN_NEVER && quoin_wait_is_nested() && !quoin_wait_was_interrupted())
        quoin_text_add(&text,
                       "a call that interrupts a wait needs what that wait's own call holds");
    else if (limit_ns == QUOIN_NEVER || quoin_wait_was_interrupted())
        quoin_text_add(&text, "the wait was interrupted");
    else
        quoin_text_format(&text, "the work is not done after %llu.%03llu %s",
                          (unsigned long long)(limit_ns / (in_ms ? 1000000 : 1000000000)),
                          (unsigned long long)(limit_ns / (in_ms ? 1000 : 1000000) % 1000),
                          in_ms ? "ms" : "s");
    if (batch && (!is_held || batch->serial <= batch->queue->batches.issued))
        describe_running(&text, batch);
    if (is_held)
        quoin_text_add(&text, "; new work waits until the driver has loaded a kernel or freed "
                              "memory, which needs an idle GPU");
    quoin_error *error = quoin_error_create(
        QUOIN_TIMED_OUT, "%s", text.failed ? "the work is not done in time" : text.data);
    quoin_text_release(&text);
    return error;
}
