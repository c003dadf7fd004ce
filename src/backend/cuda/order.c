/* order.c: orders batches by events, and keeps that order when the driver refuses an event.
 *
 * A batch's *signal* is an event that is recorded behind it. Other queues wait for that on the GPU,
 * and the host polls it. The driver may refuse a wait or a signal: memory is short, or the
 * application is capturing the stream. The batch must still complete after all that it follows, and
 * submit must not block. So the batch goes into the device's *backlog*, with no signal. Whoever
 * needs its signal then goes through the backlog, oldest first. For each batch it asks the driver
 * again, and failing that looks whether all that the batch follows has completed.
 *
 * Nothing goes on a stream behind a batch in the backlog. A new batch that follows one which cannot
 * leave yet fails with the driver's reason, and joins it.
 */
#include "backend/cuda/device.h"

static void advance(quoin_cuda_queue *queue, uint64_t serial) {
    uint64_t completed = atomic_load(&queue->completed);
    while (completed < serial &&
           !atomic_compare_exchange_weak(&queue->completed, &completed, serial))
        continue;
}

/* Whether a query's result ends the wait. It does if the context is lost, and that is recorded. */
static bool has_ended(quoin_cuda_queue *queue, cu_result result) {
    if (result == QUOIN_CU_NOT_READY || quoin_cuda_may_pass(result))
        return false;
    if (result)
        atomic_store(&queue->fatal_result, result);
    return true;
}

/* NULL for a batch in the backlog, and perhaps for one that has completed. The slot of a completed
 * batch may hold a later one. Using that is safe, since batches complete in order. */
static cu_event *signal_of(quoin_cuda_queue *queue, uint64_t serial) {
    return atomic_load(&quoin_cuda_slot(queue, serial)->signal);
}

/* Why a batch that has not completed has no signal, or 0. */
static cu_result refusal_of(quoin_cuda_queue *queue, uint64_t serial) {
    cu_result refusal = atomic_load(&quoin_cuda_slot(queue, serial)->refusal);
    if (atomic_load(&queue->completed) >= serial)
        return 0;
    return refusal ? refusal : atomic_load(&queue->fatal_result);
}

static cu_result query(quoin_cuda_queue *queue, uint64_t serial) {
    if (atomic_load(&queue->completed) >= serial)
        return 0;
    cu_event *signal = signal_of(queue, serial);
    cu_result result = atomic_load(&queue->fatal_result);
    if (!result)
        result = signal ? queue->device->cu->cuEventQuery(signal) : QUOIN_CU_NOT_READY;
    if (!result)
        advance(queue, serial);
    return result;
}

/* Work on such a stream would go into the application's graph, and not run. */
static cu_result check_not_captured(quoin_cuda_queue *queue) {
    int status = 0;
    cu_result result = atomic_load(&queue->is_shared)
                           ? queue->device->cu->cuStreamIsCapturing(queue->stream, &status)
                           : 0;
    return result ? result : status ? QUOIN_CU_FIRST_CAPTURE_ERROR : 0;
}

static cu_result follow_stores(const quoin_cuda_queue *queue) {
    const quoin_cuda_device *device = queue->device;
    if (device->shares_managed_memory)
        return 0;
    cu_result result = device->cu->cuEventRecord(device->stores_done, device->urgent_stream);
    return result ? result : device->cu->cuStreamWaitEvent(queue->stream, device->stores_done, 0);
}

/* Makes the stream wait for all that the batch follows. */
static cu_result follow(quoin_cuda_queue *queue, const quoin_batch *batch) {
    cu_result result = check_not_captured(queue);
    if (!result)
        result = refusal_of(queue, batch->serial - 1);
    for (size_t i = 0; i < batch->wait_count && !result; i++) {
        quoin_cuda_queue *other = batch->waits[i].queue;
        uint64_t serial = batch->waits[i].serial;
        result = refusal_of(other, serial);
        cu_event *signal = signal_of(other, serial);
        if (!result && atomic_load(&other->completed) < serial)
            result = queue->device->cu->cuStreamWaitEvent(queue->stream, signal, 0);
    }
    return result || !batch->follows_stores ? result : follow_stores(queue);
}

cu_result quoin_cuda_record(quoin_cuda_queue *queue, cu_event **event, unsigned flags) {
    const quoin_cuda_driver *cu = queue->device->cu;
    cu_result result = *event ? 0 : cu->cuEventCreate(event, flags);
    return result ? result : cu->cuEventRecord(*event, queue->stream);
}

cu_result quoin_cuda_signal(quoin_cuda_queue *queue, uint64_t serial, bool is_timed) {
    quoin_cuda_batch *slot = quoin_cuda_slot(queue, serial);
    cu_event **event = is_timed ? &slot->end : &slot->done;
    cu_result result =
        quoin_cuda_record(queue, event, is_timed ? QUOIN_CU_EVENT_TIMED : QUOIN_CU_EVENT_UNTIMED);
    /* Another thread may have begun a capture meanwhile. */
    if (!result)
        result = check_not_captured(queue);
    if (!result)
        atomic_store(&slot->signal, *event);
    return result;
}

/* ---- The backlog ---- */

void quoin_cuda_backlog_add(quoin_cuda_queue *queue, const quoin_batch *batch, cu_result refusal,
                            bool has_work) {
    quoin_cuda_backlog *backlog = &queue->device->backlog;
    quoin_cuda_batch *slot = quoin_cuda_slot(queue, batch->serial);
    QUOIN_ASSERT(refusal && !slot->refusal);
    atomic_store(&slot->signal, NULL);
    pthread_mutex_lock(&backlog->lock);
    slot->late = (quoin_cuda_late_batch){.queue = queue, .batch = batch, .has_work = has_work};
    atomic_store(&slot->refusal, refusal);
    *(backlog->newest ? &backlog->newest->late.next : &backlog->oldest) = slot;
    backlog->newest = slot;
    pthread_mutex_unlock(&backlog->lock);
}

/* 0 if the batch's own work, and all that it follows, has completed. */
static cu_result query_without_signal(const quoin_cuda_late_batch *late) {
    quoin_cuda_queue *queue = late->queue;
    const quoin_batch *batch = late->batch;
    cu_result result = query(queue, batch->serial - 1);
    for (size_t i = 0; i < batch->wait_count && !result; i++)
        result = query(batch->waits[i].queue, batch->waits[i].serial);
    if (result || !late->has_work)
        return result;
    result = check_not_captured(queue);
    return result ? result : queue->device->cu->cuStreamQuery(queue->stream);
}

static bool is_lost(quoin_cuda_batch *slot) {
    return atomic_load(&slot->late.queue->fatal_result);
}

/* Returns whether the batch has got a signal, has completed, or is lost. */
static bool settle(quoin_cuda_batch *slot) {
    quoin_cuda_queue *queue = slot->late.queue;
    const quoin_batch *batch = slot->late.batch;
    if (is_lost(slot) || (!follow(queue, batch) && !quoin_cuda_signal(queue, batch->serial, false)))
        return true;
    cu_result result = query_without_signal(&slot->late);
    if (!result)
        advance(queue, batch->serial);
    return has_ended(queue, result);
}

static void remove_from_backlog(quoin_cuda_device *device, bool (*can_leave)(quoin_cuda_batch *)) {
    quoin_cuda_backlog *backlog = &device->backlog;
    pthread_mutex_lock(&backlog->lock);
    backlog->newest = NULL;
    for (quoin_cuda_batch **link = &backlog->oldest, *slot; (slot = *link);) {
        if (can_leave(slot)) {
            *link = slot->late.next;
            atomic_store(&slot->refusal, 0);
        } else {
            backlog->newest = slot;
            link = &slot->late.next;
        }
    }
    pthread_mutex_unlock(&backlog->lock);
}

/* A thread that is settling the batch holds the lock until it has taken the batch out. */
void quoin_cuda_backlog_forget(quoin_cuda_queue *queue, uint64_t serial) {
    if (atomic_load(&quoin_cuda_slot(queue, serial)->refusal))
        remove_from_backlog(queue->device, is_lost);
}

/* ---- Needing a signal ---- */

cu_result quoin_cuda_follow(quoin_cuda_queue *queue, const quoin_batch *batch) {
    if (!follow(queue, batch))
        return 0;
    remove_from_backlog(queue->device, settle);
    return follow(queue, batch);
}

bool quoin_cuda_has_completed(quoin_cuda_queue *queue, uint64_t serial) {
    if (atomic_load(&queue->completed) >= serial || atomic_load(&queue->fatal_result))
        return true;
    quoin_cuda_visit visit;
    cu_result result = quoin_cuda_enter(queue->device, &visit);
    if (!result) {
        if (refusal_of(queue, serial))
            remove_from_backlog(queue->device, settle);
        result = query(queue, serial);
        quoin_cuda_leave(&visit);
    }
    return has_ended(queue, result);
}
