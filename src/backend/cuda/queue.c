/* queue.c: a queue is a CUDA stream, and an event marks the end of each batch.
 *
 * A waiter polls that event: an urgent one spins at first, and then all sleep between polls, for
 * longer as the wait goes on. The driver's own waits are of no use here. They have no deadline, and
 * either hold a core for as long as a kernel runs or make every event cost an interrupt.
 */
#include <time.h>

#include "backend/cuda/device.h"
#include "base/alloc.h"

enum {
    SPIN_NS = 2000000,
    MIN_SLEEP_NS = 50000,
    MAX_SLEEP_NS = 1000000,
    BACKOFF_DIVISOR = 32, /* each sleep is the wait so far divided by this */
    TIME_BASE_MAX_AGE_MS =
        100 /* elapsed times are floats, which lose precision over longer spans */
};

static quoin_cuda_batch *slot_of(quoin_cuda_queue *queue, uint64_t serial) {
    return &queue->batches[serial % QUOIN_CUDA_BATCHES];
}

/* ---- Lifetime ---- */

quoin_error *quoin_cuda_queue_create(void *native, const char *label, void **out) {
    (void)label;
    quoin_cuda_device *device = native;
    quoin_cuda_queue *queue = quoin_alloc_zeroed(1, sizeof *queue);
    if (!queue)
        return quoin_error_no_memory();
    queue->device = device;
    pthread_mutex_init(&queue->lock, NULL);
    pthread_mutex_lock(&device->lock);
    queue->next = device->queues;
    device->queues = queue;
    pthread_mutex_unlock(&device->lock);

    cu_result result = quoin_cuda_enter(device);
    if (!result) {
        result = device->cu->cuStreamCreate(&queue->stream, QUOIN_CU_STREAM_INDEPENDENT);
        quoin_cuda_leave(device);
    }
    if (result)
        quoin_cuda_queue_destroy(queue);
    else
        *out = queue;
    return quoin_cuda_check(result, "creating a stream");
}

/* Destroying fails only in a lost context, which holds nothing any more. */
static void destroy_native(quoin_cuda_queue *queue) {
    const quoin_cuda_driver *cu = queue->device->cu;
    quoin_cuda_clear_graphs(queue);
    for (size_t i = 0; i < QUOIN_CUDA_BATCHES; i++) {
        const quoin_cuda_batch *batch = &queue->batches[i];
        cu_event *const events[] = {batch->done, batch->start, batch->end};
        for (size_t j = 0; j < QUOIN_COUNT(events); j++)
            if (events[j])
                cu->cuEventDestroy(events[j]);
    }
    if (queue->counts)
        cu->cuMemFree(queue->counts);
    if (queue->stream)
        cu->cuStreamDestroy(queue->stream);
}

void quoin_cuda_queue_destroy(void *native) {
    quoin_cuda_queue *queue = native;
    quoin_cuda_device *device = queue->device;
    pthread_mutex_lock(&device->lock);
    quoin_cuda_queue **link = &device->queues;
    while (*link != queue)
        link = &(*link)->next;
    *link = queue->next;
    pthread_mutex_unlock(&device->lock);

    if (!quoin_cuda_enter(device)) {
        destroy_native(queue);
        quoin_cuda_leave(device);
    }
    for (size_t i = 0; i < QUOIN_CUDA_BATCHES; i++)
        quoin_error_release(queue->batches[i].error);
    pthread_mutex_destroy(&queue->lock);
    quoin_free(queue);
}

void *quoin_cuda_queue_native(void *queue) {
    return ((quoin_cuda_queue *)queue)->stream;
}

/* ---- Submission ---- */

static cu_result record(quoin_cuda_queue *queue, cu_event **event, unsigned flags) {
    const quoin_cuda_driver *cu = queue->device->cu;
    cu_result result = *event ? 0 : cu->cuEventCreate(event, flags);
    return result ? result : cu->cuEventRecord(*event, queue->stream);
}

/* Makes the stream wait for another queue. If that fails the host waits instead, so that the order
 * still holds. */
static cu_result wait_for_queue(quoin_cuda_queue *queue, const quoin_batch_wait *wait) {
    const quoin_cuda_driver *cu = queue->device->cu;
    quoin_cuda_queue *other = wait->queue;
    if (atomic_load(&other->completed) >= wait->serial)
        return 0;
    cu_event *signal = atomic_load(&slot_of(other, wait->serial)->signal);
    if (signal && cu->cuStreamWaitEvent(queue->stream, signal, 0) == 0)
        return 0;
    return cu->cuStreamSynchronize(other->stream);
}

static quoin_error *encode_batch(quoin_cuda_queue *queue, const quoin_batch *batch,
                                 quoin_cuda_batch *slot) {
    cu_result result = 0;
    for (size_t i = 0; i < batch->wait_count && !result; i++)
        result = wait_for_queue(queue, &batch->waits[i]);
    if (!result && batch->timed)
        result = record(queue, &slot->start, QUOIN_CU_EVENT_TIMED);
    if (result)
        return quoin_cuda_check(result, "beginning a batch");
    pthread_mutex_lock(&queue->lock);
    quoin_error *error = quoin_cuda_encode(queue, batch);
    pthread_mutex_unlock(&queue->lock);
    return error;
}

void quoin_cuda_submit(void *native, quoin_batch *batch) {
    quoin_cuda_queue *queue = native;
    quoin_contract_submit(queue, batch);
    QUOIN_ASSERT(batch->serial - quoin_contract_collected(queue) <= QUOIN_CUDA_BATCHES);
    quoin_cuda_batch *slot = slot_of(queue, batch->serial);
    cu_event **signal = batch->timed ? &slot->end : &slot->done;
    cu_result result = quoin_cuda_enter(queue->device);
    if (!result) {
        slot->error = encode_batch(queue, batch, slot);
        result =
            record(queue, signal, batch->timed ? QUOIN_CU_EVENT_TIMED : QUOIN_CU_EVENT_UNTIMED);
        quoin_cuda_leave(queue->device);
    }
    if (!slot->error)
        slot->error = quoin_cuda_check(result, "submitting a batch");
    atomic_store(&slot->signal, result ? NULL : *signal);
}

/* ---- Completion ---- */

/* The serial's slot may already hold a later batch. Querying that one is safe, since batches
 * complete in order. */
static bool has_completed(quoin_cuda_queue *queue, uint64_t serial) {
    const quoin_cuda_device *device = queue->device;
    uint64_t completed = atomic_load(&queue->completed);
    if (completed >= serial || atomic_load(&queue->fatal_result))
        return true;
    cu_result result = quoin_cuda_enter(device);
    if (!result) {
        cu_event *signal = atomic_load(&slot_of(queue, serial)->signal);
        result =
            signal ? device->cu->cuEventQuery(signal) : device->cu->cuStreamQuery(queue->stream);
        quoin_cuda_leave(device);
    }
    if (result == QUOIN_CU_NOT_READY)
        return false;
    if (result)
        atomic_store(&queue->fatal_result, result);
    while (!result && completed < serial &&
           !atomic_compare_exchange_weak(&queue->completed, &completed, serial))
        continue;
    return true;
}

/* Only one spinning waiter at a time queries the driver, or they would starve submitting threads of
 * the driver's lock. The others read the serial that it publishes. */
static bool poll_exclusively(quoin_cuda_queue *queue, uint64_t serial) {
    if (atomic_load(&queue->is_polled) || atomic_exchange(&queue->is_polled, true))
        return atomic_load(&queue->completed) >= serial;
    bool done = has_completed(queue, serial);
    atomic_store(&queue->is_polled, false);
    return done;
}

bool quoin_cuda_wait(void *queue, uint64_t serial, uint64_t deadline_ns, bool urgent) {
    quoin_contract_wait(queue, serial);
    uint64_t began_ns = 0;
    for (bool spins = false; !(spins ? poll_exclusively : has_completed)(queue, serial);) {
        uint64_t now_ns = quoin_now_ns();
        if (now_ns >= deadline_ns)
            return false;
        began_ns = began_ns ? began_ns : now_ns;
        spins = urgent && now_ns - began_ns < SPIN_NS;
        if (spins) {
            quoin_spin_pause();
            continue;
        }
        uint64_t sleep_ns = QUOIN_MAX((now_ns - began_ns) / BACKOFF_DIVISOR, MIN_SLEEP_NS);
        sleep_ns = QUOIN_MIN(QUOIN_MIN(sleep_ns, MAX_SLEEP_NS), deadline_ns - now_ns);
        nanosleep(&(struct timespec){.tv_nsec = (long)sleep_ns}, NULL);
    }
    return true;
}

/* Sets the outcome's times, or leaves them 0 if the driver fails. The first timed batch becomes the
 * device's time base. */
static void measure(quoin_cuda_device *device, quoin_cuda_batch *batch, quoin_outcome *outcome) {
    const quoin_cuda_driver *cu = device->cu;
    float length_ms = 0, since_ms = 0;
    if (cu->cuEventElapsedTime(&length_ms, batch->start, batch->end) ||
        (device->time_base && cu->cuEventElapsedTime(&since_ms, device->time_base, batch->start)))
        return;
    if (!device->time_base)
        device->time_base_ns = quoin_now_ns();
    outcome->start_ns = device->time_base_ns + (uint64_t)(int64_t)(since_ms * 1e6);
    outcome->end_ns = outcome->start_ns + (uint64_t)(length_ms * 1e6);
    if (!device->time_base || since_ms > TIME_BASE_MAX_AGE_MS) {
        cu_event *old = device->time_base;
        device->time_base = batch->start;
        device->time_base_ns = outcome->start_ns;
        batch->start = old;
    }
}

quoin_outcome quoin_cuda_collect(void *native, quoin_batch *batch) {
    quoin_cuda_queue *queue = native;
    quoin_contract_collect(queue, batch);
    QUOIN_ASSERT(batch->serial <= queue->completed || queue->fatal_result);
    quoin_cuda_device *device = queue->device;
    quoin_cuda_batch *slot = slot_of(queue, batch->serial);
    quoin_outcome outcome = {.error = slot->error};
    slot->error = NULL;
    if (atomic_load(&queue->completed) < batch->serial) {
        quoin_error *cause =
            quoin_cuda_check(atomic_load(&queue->fatal_result), "running on the GPU");
        quoin_error_release(outcome.error);
        outcome.error = quoin_error_create(QUOIN_DEVICE_LOST, "%s", quoin_error_message(cause));
        quoin_error_release(cause);
    }
    if (!outcome.error && batch->timed && !quoin_cuda_enter(device)) {
        pthread_mutex_lock(&device->lock);
        measure(device, slot, &outcome);
        pthread_mutex_unlock(&device->lock);
        quoin_cuda_leave(device);
    }
    return outcome;
}
