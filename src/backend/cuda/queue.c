/* queue.c: a queue is a stream, and a batch ends in an event.
 *
 * Waiters poll. The driver's own waits have no deadline, and either hold a core for as long as a
 * kernel runs or make every event cost an interrupt.
 */
#include <time.h>

#include "backend/cuda/device.h"
#include "base/alloc.h"

enum {
    SPIN_NS = 2000000,
    SHORTEST_NAP_NS = 50000,
    LONGEST_NAP_NS = 1000000,
    NAPS_PER_WAIT = 32, /* a nap is this fraction of the wait so far */
    ANCHOR_MS = 100     /* the driver's times are floats, which blur over longer spans */
};

static quoin_cuda_batch *batch_of(quoin_cuda_queue *queue, uint64_t serial) {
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
    quoin_cuda_forget_chains(queue);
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

/* Where the device cannot be made to wait, the host must: the order holds whatever fails. */
static cu_result follow(quoin_cuda_queue *queue, const quoin_batch_wait *wait) {
    const quoin_cuda_driver *cu = queue->device->cu;
    quoin_cuda_queue *other = wait->queue;
    if (atomic_load(&other->completed) >= wait->serial)
        return 0;
    cu_event *signal = atomic_load(&batch_of(other, wait->serial)->signal);
    if (signal && cu->cuStreamWaitEvent(queue->stream, signal, 0) == 0)
        return 0;
    return cu->cuStreamSynchronize(other->stream);
}

static quoin_error *run(quoin_cuda_queue *queue, const quoin_batch *batch, quoin_cuda_batch *ours) {
    cu_result result = 0;
    for (size_t i = 0; i < batch->wait_count && !result; i++)
        result = follow(queue, &batch->waits[i]);
    if (!result && batch->timed)
        result = record(queue, &ours->start, QUOIN_CU_EVENT_TIMED);
    if (result)
        return quoin_cuda_check(result, "beginning a batch");
    pthread_mutex_lock(&queue->lock);
    quoin_error *error = quoin_cuda_encode(queue, batch);
    pthread_mutex_unlock(&queue->lock);
    return error;
}

void quoin_cuda_submit(void *native, quoin_batch *batch) {
    quoin_cuda_queue *queue = native;
    quoin_cuda_batch *ours = batch_of(queue, batch->serial);
    cu_event **signal = batch->timed ? &ours->end : &ours->done;
    cu_result result = quoin_cuda_enter(queue->device);
    if (!result) {
        ours->error = run(queue, batch, ours);
        result =
            record(queue, signal, batch->timed ? QUOIN_CU_EVENT_TIMED : QUOIN_CU_EVENT_UNTIMED);
        quoin_cuda_leave(queue->device);
    }
    if (!ours->error)
        ours->error = quoin_cuda_check(result, "submitting a batch");
    atomic_store(&ours->signal, result ? NULL : *signal);
}

/* ---- Completion ---- */

/* A slot that has passed to a later batch answers for that one, which implies this one. */
static bool has_completed(quoin_cuda_queue *queue, uint64_t serial) {
    const quoin_cuda_device *device = queue->device;
    uint64_t completed = atomic_load(&queue->completed);
    if (completed >= serial || atomic_load(&queue->loss))
        return true;
    cu_result result = quoin_cuda_enter(device);
    if (!result) {
        cu_event *signal = atomic_load(&batch_of(queue, serial)->signal);
        result =
            signal ? device->cu->cuEventQuery(signal) : device->cu->cuStreamQuery(queue->stream);
        quoin_cuda_leave(device);
    }
    if (result == QUOIN_CU_NOT_READY)
        return false;
    if (result)
        atomic_store(&queue->loss, result);
    while (!result && completed < serial &&
           !atomic_compare_exchange_weak(&queue->completed, &completed, serial))
        continue;
    return true;
}

/* Threads that poll all at once would keep the driver's lock from those that submit. So they take
 * turns, and one that is out of turn relies on what the others learn. */
static bool poll_in_turn(quoin_cuda_queue *queue, uint64_t serial) {
    if (atomic_load(&queue->is_polled) || atomic_exchange(&queue->is_polled, true))
        return atomic_load(&queue->completed) >= serial;
    bool done = has_completed(queue, serial);
    atomic_store(&queue->is_polled, false);
    return done;
}

bool quoin_cuda_wait(void *queue, uint64_t serial, uint64_t deadline_ns, bool urgent) {
    uint64_t began_ns = 0;
    for (bool spins = false; !(spins ? poll_in_turn : has_completed)(queue, serial);) {
        uint64_t now_ns = quoin_now_ns();
        if (now_ns >= deadline_ns)
            return false;
        began_ns = began_ns ? began_ns : now_ns;
        spins = urgent && now_ns - began_ns < SPIN_NS;
        if (spins) {
            quoin_spin_pause();
            continue;
        }
        uint64_t nap_ns = QUOIN_MAX((now_ns - began_ns) / NAPS_PER_WAIT, SHORTEST_NAP_NS);
        nap_ns = QUOIN_MIN(QUOIN_MIN(nap_ns, LONGEST_NAP_NS), deadline_ns - now_ns);
        nanosleep(&(struct timespec){.tv_nsec = (long)nap_ns}, NULL);
    }
    return true;
}

/* The first timed batch starts the device's clock. Times that cannot be had stay 0. */
static void measure(quoin_cuda_device *device, quoin_cuda_batch *batch, quoin_outcome *outcome) {
    const quoin_cuda_driver *cu = device->cu;
    float length_ms = 0, since_ms = 0;
    if (cu->cuEventElapsedTime(&length_ms, batch->start, batch->end) ||
        (device->anchor && cu->cuEventElapsedTime(&since_ms, device->anchor, batch->start)))
        return;
    if (!device->anchor)
        device->anchor_ns = quoin_now_ns();
    outcome->start_ns = device->anchor_ns + (uint64_t)(int64_t)(since_ms * 1e6);
    outcome->end_ns = outcome->start_ns + (uint64_t)(length_ms * 1e6);
    if (!device->anchor || since_ms > ANCHOR_MS) {
        cu_event *old = device->anchor;
        device->anchor = batch->start;
        device->anchor_ns = outcome->start_ns;
        batch->start = old;
    }
}

quoin_outcome quoin_cuda_collect(void *native, quoin_batch *batch) {
    quoin_cuda_queue *queue = native;
    quoin_cuda_device *device = queue->device;
    quoin_cuda_batch *ours = batch_of(queue, batch->serial);
    quoin_outcome outcome = {.error = ours->error};
    ours->error = NULL;
    if (atomic_load(&queue->completed) < batch->serial) {
        quoin_error *cause = quoin_cuda_check(atomic_load(&queue->loss), "running on the GPU");
        quoin_error_release(outcome.error);
        outcome.error = quoin_error_create(QUOIN_DEVICE_LOST, "%s", quoin_error_message(cause));
        quoin_error_release(cause);
    }
    if (!outcome.error && batch->timed && !quoin_cuda_enter(device)) {
        pthread_mutex_lock(&device->lock);
        measure(device, ours, &outcome);
        pthread_mutex_unlock(&device->lock);
        quoin_cuda_leave(device);
    }
    return outcome;
}
