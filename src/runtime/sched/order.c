/* A read must follow the writes of other queues, and a write must follow all of their uses. Each
 * such use becomes a wait at the start of a batch, on the device, so the host does not block. The
 * batch that is waited for is submitted first, which is why waits can never form a cycle. */
#include "runtime/sched/order.h"

#include "runtime/sched/batch.h"

QUOIN_LOCKED static quoin_error *order_after(quoin_queue *queue, quoin_point point) {
    quoin_point *followed = &queue->order.follows[point.queue->index % QUOIN_QUEUE_FOLLOWS];
    if (point.serial <= point.queue->batches.retired ||
        (followed->queue == point.queue && followed->serial >= point.serial))
        return NULL;
    if (point.serial > point.queue->batches.submitted)
        quoin_queue_submit(point.queue);

    /* A wait holds up its whole batch, and the commands already there do not need it. */
    const quoin_sched_batch *open = queue->batches.open;
    if (open && (open->backend.command_count || open->after_count == QUOIN_BATCH_WAITS))
        quoin_queue_submit(queue);
    quoin_error *error = queue->batches.open ? NULL : quoin_batch_open(queue);
    if (error)
        return error;
    queue->batches.open->after[queue->batches.open->after_count++] = point;
    *followed = point;
    return NULL;
}

quoin_error *quoin_order_accesses(quoin_queue *queue, const quoin_access *accesses, size_t count) {
    if (queue->device->lost)
        return quoin_error_retain(queue->device->lost);
    for (size_t i = 0; i < count; i++) {
        quoin_uses *uses = &accesses[i].tracker->uses;
        const quoin_use *items = quoin_uses_items(uses);
        if (uses->count == 1 && items->queue == queue)
            continue;
        for (size_t j = 0; j < uses->count; j++) {
            if (items[j].queue == queue)
                continue;
            uint64_t serial =
                accesses[i].mode & QUOIN_ACCESS_WRITE ? items[j].touched : items[j].written;
            quoin_error *error = order_after(queue, (quoin_point){items[j].queue, serial});
            if (error)
                return error;
        }
        if (!quoin_uses_reserve(uses, queue))
            return quoin_error_no_memory();
    }
    return queue->batches.open ? NULL : quoin_batch_open(queue);
}
