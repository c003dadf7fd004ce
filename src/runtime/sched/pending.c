#include "runtime/sched/pending.h"

#include "runtime/sched/retire.h"
#include "runtime/sched/state.h"

/* At worst, each command is a batch of its own. */
bool quoin_pending_has_room(const quoin_queue *queue, size_t commands) {
    quoin_assert_locked(queue->device);
    const quoin_sched_batch *open = queue->batches.open;
    size_t pending = queue->batches.commands_in_flight + (open ? open->count : 0);
    return pending + commands < queue->device->limits.in_flight_commands &&
           queue->batches.submitted - queue->batches.retired + commands < QUOIN_QUEUE_BATCHES;
}

bool quoin_pending_wait(quoin_device *device, uint64_t deadline_ns) {
    for (quoin_queue *queue = device->scheduler->queues.all; queue; queue = queue->next)
        if (!quoin_queue_wait(queue, deadline_ns))
            return false;
    return true;
}

void quoin_pending_drop_report(quoin_queue *queue, quoin_failure *const *report) {
    quoin_assert_locked(queue->device);
    for (quoin_sched_batch *batch = quoin_queue_first_batch(queue); batch;
         batch = quoin_queue_next_batch(queue, batch)) {
        for (size_t i = 0; i < batch->count; i++) {
            quoin_entry *entry = &batch->entries[i];
            /* NULL would tell the stream. The entry's own failure serves as a report that is
             * already taken, and so is left alone. */
            if (entry->report == report)
                entry->report = &entry->failure;
        }
    }
}

static bool entry_splits(const quoin_entry *entry, const quoin_tracker *tracker, size_t begin,
                         size_t end) {
    for (size_t i = 0; i < entry->access_count; i++) {
        const quoin_access *access = &entry->accesses[i];
        if (access->tracker == tracker && access->mode & QUOIN_ACCESS_WRITE &&
            access->begin < end && begin < access->end &&
            (access->begin > begin || access->end < end))
            return true;
    }
    return false;
}

bool quoin_pending_writes_split(const quoin_tracker *tracker, size_t begin, size_t end) {
    quoin_assert_locked(tracker->device);
    for (const quoin_queue *queue = tracker->device->scheduler->queues.first_busy; queue;
         queue = queue->next_busy)
        for (const quoin_sched_batch *batch = quoin_queue_first_batch(queue); batch;
             batch = quoin_queue_next_batch(queue, batch))
            for (size_t i = 0; i < batch->count; i++)
                if (entry_splits(&batch->entries[i], tracker, begin, end))
                    return true;
    return false;
}
