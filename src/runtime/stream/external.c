/* outside.c: orders work that the application puts on a stream's native queue. An empty batch
 * before it carries the waits, and one after it stands for its use of the buffer. */
#include "runtime/resource/runs.h"
#include "runtime/sched/queue.h"
#include "runtime/stream/stream.h"

static quoin_access access_of(const quoin_buffer *buffer, quoin_role role) {
    return (quoin_access){buffer->storage, buffer->offset, buffer->offset + buffer->span, role, -1};
}

quoin_error *quoin_outside_begin(quoin_stream *stream, quoin_buffer *buffer, quoin_role role,
                                 void **native_queue) {
    const quoin_backend_ops *ops = stream->device->ops;
    quoin_queue *queue = stream->queue;
    quoin_access access = access_of(buffer, role);
    quoin_storage *storage = access.storage;
    bool write = role & QUOIN_ROLE_OUT;
    *native_queue = NULL;

    quoin_ticket_take(storage, write, QUOIN_NEVER);
    /* The log cannot carry a fault through outside work, so its inputs must be past faulting.
     * Without a native queue the work is the host's, and all its ordering is a wait. */
    if (role & QUOIN_ROLE_IN || !ops->queue_native)
        quoin_uses_await(&storage->uses, write && !ops->queue_native, QUOIN_NEVER);
    quoin_error *error =
        quoin_storage_check(storage, access.begin, role & QUOIN_ROLE_IN ? access.end : 0);
    if (!error && ops->queue_native) {
        quoin_queue_admit(queue);
        error = quoin_queue_order(queue, &access, 1);
        quoin_queue_submit(queue);
        if (!error)
            *native_queue = ops->queue_native(queue->native);
    }
    quoin_ticket_return(storage, write);
    return error;
}

quoin_error *quoin_outside_end(quoin_stream *stream, quoin_buffer *buffer, quoin_role role) {
    quoin_queue *queue = stream->queue;
    quoin_access access = access_of(buffer, role);
    bool write = role & QUOIN_ROLE_OUT;

    quoin_ticket_take(access.storage, write, QUOIN_NEVER);
    quoin_queue_admit(queue);
    quoin_error *error = quoin_queue_order(queue, &access, 1);
    if (!error) {
        quoin_queue_record_use(queue, &access);
        queue->open->outside = access.storage;
        access.storage->mentions++;
    }
    quoin_queue_submit(queue);
    if (!error && role == QUOIN_ROLE_OUT)
        quoin_buffer_heal(buffer);
    quoin_ticket_return(access.storage, write);
    return error;
}
