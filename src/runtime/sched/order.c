/* A read must follow the writes of other queues, and a write must follow all of their uses. Each
 * such use becomes a wait at the start of a batch, on the device, so the host does not block. The
 * batch that is waited for is submitted first, which is why waits can never form a cycle. */
#include "runtime/sched/order.h"

#include "runtime/sched/batch.h"
#include "runtime/sched/guard.h"

/* Makes the queue follow a pending point. `followed` is the queue's note of that other queue. */
QUOIN_LOCKED static quoin_error *follow(quoin_queue *queue, quoin_point point,
                                        quoin_followed *followed) {
    if (followed->point.queue == point.queue && followed->point.serial >= point.serial)
        return NULL;
    if (point.serial > point.queue->batches.submitted)
        quoin_queue_submit(point.queue);

    /* A wait holds up its whole batch, and the commands already there do not need it. */
    quoin_sched_batch *open = queue->batches.open;
    if (open && (open->count || open->after_count == QUOIN_BATCH_WAITS))
        quoin_queue_submit(queue);
    quoin_error *error = queue->batches.open ? NULL : quoin_batch_open(queue);
    if (error)
        return error;
    open = queue->batches.open;
    open->after[open->after_count++] = point;
    *followed = (quoin_followed){point, open->serial};
    return NULL;
}

QUOIN_LOCKED static quoin_error *order_after(quoin_queue *queue, quoin_use use, bool write) {
    quoin_queue *other = use.queue;
    quoin_point point = {other, write ? use.touched : use.written};
    if (other == queue || point.serial <= other->batches.retired)
        return NULL;
    quoin_followed *followed = &queue->order.follows[other->index % QUOIN_QUEUE_FOLLOWS];
    quoin_error *error = follow(queue, point, followed);
    if (!error && use.written > other->batches.retired)
        quoin_guard_note_foreign_write(queue, followed->since, other);
    return error;
}

quoin_error *quoin_order_accesses(quoin_queue *queue, const quoin_access *accesses, size_t count) {
    if (queue->device->lost)
        return quoin_error_retain(queue->device->lost);
    for (size_t i = 0; i < count; i++) {
        quoin_uses *uses = &accesses[i].tracker->uses;
        if (uses->count == 1 && quoin_uses_items(uses)->queue == queue)
            continue;
        bool write = accesses[i].mode & QUOIN_ACCESS_WRITE;
        if (write)
            quoin_uses_prune(uses);
        for (size_t j = 0; j < (write ? uses->count : uses->writers); j++) {
            quoin_error *error = order_after(queue, quoin_uses_items(uses)[j], write);
            if (error)
                return error;
        }
        if (!quoin_uses_reserve(uses, queue))
            return quoin_error_no_memory();
    }
    return queue->batches.open ? NULL : quoin_batch_open(queue);
}
