/* queue.c: runs a queue's batches in order.
 *
 * Submitted batches wait in a list, and one thread at a time runs the first of them. That is
 * usually the queue's own thread. An urgent waiter with no deadline runs batches itself when it
 * can, which saves the time that the queue's thread needs to wake up.
 */
#include "backend/contract.h"
#include "backend/cpu/cpu.h"
#include "backend/wait.h"
#include "base/alloc.h"

/* A waiter's stack is of unknown size, so it runs only kernels that need little. */
enum { WAITER_STACK_BYTES = 24 << 10 };

typedef struct timing {
    struct timing *next;
    uint64_t serial, start_ns, end_ns;
} timing;

typedef struct cpu_queue {
#if QUOIN_ASSERTIONS
    quoin_contract contract; /* must be first */
#endif
    pthread_mutex_t mutex;
    pthread_cond_t has_work, progressed;
    pthread_t thread;
    quoin_cpu_runner *runner;  /* belongs to whoever set running */
    quoin_batch *first, *last; /* not yet started, linked through native */
    _Atomic uint64_t submitted, completed;
    bool running, stopping;
    timing *timings, **timings_end, *spare_timings;
} cpu_queue;

/* Without memory for the record, the times are unknown. */
static void record_timing(cpu_queue *queue, timing times) {
    timing *record = queue->spare_timings;
    if (record)
        queue->spare_timings = record->next;
    else if (!(record = quoin_alloc(sizeof *record)))
        return;
    *record = times;
    *queue->timings_end = record;
    queue->timings_end = &record->next;
}

/* Call with the mutex held. Drops it while the batch runs. */
static void run_first_batch(cpu_queue *queue) {
    quoin_batch *batch = queue->first;
    QUOIN_ASSERT(!queue->running && batch->serial == queue->completed + 1);
    queue->first = batch->native;
    queue->running = true;
    pthread_mutex_unlock(&queue->mutex);

    for (size_t i = 0; i < batch->wait_count; i++)
        quoin_cpu_wait(batch->waits[i].queue, batch->waits[i].serial, QUOIN_NEVER, true);
    timing times = {.serial = batch->serial, .start_ns = batch->timed ? quoin_now_ns() : 0};
    quoin_cpu_run_commands(queue->runner, batch);
    times.end_ns = batch->timed ? quoin_now_ns() : 0;

    pthread_mutex_lock(&queue->mutex);
    if (batch->timed)
        record_timing(queue, times);
    queue->running = false;
    queue->completed = times.serial;
    pthread_cond_broadcast(&queue->progressed);
}

static void *queue_main(void *argument) {
    cpu_queue *queue = argument;
    quoin_cpu_float_mode_reset();
    pthread_mutex_lock(&queue->mutex);
    while (!queue->stopping) {
        if (!queue->first || queue->running) {
            pthread_cond_wait(&queue->has_work, &queue->mutex);
            continue;
        }
        run_first_batch(queue);
        if (queue->first)
            continue;
        uint64_t seen = queue->submitted;
        pthread_mutex_unlock(&queue->mutex);
        quoin_cpu_spin spin = {0};
        while (queue->submitted == seen && quoin_cpu_spin_again(&spin)) {
        }
        pthread_mutex_lock(&queue->mutex);
    }
    pthread_mutex_unlock(&queue->mutex);
    return NULL;
}

void quoin_cpu_submit(void *native, quoin_batch *batch) {
    cpu_queue *queue = native;
    quoin_contract_submit(queue, batch);
    batch->native = NULL;
    pthread_mutex_lock(&queue->mutex);
    if (queue->first)
        queue->last->native = batch;
    else
        queue->first = batch;
    queue->last = batch;
    queue->submitted = batch->serial;
    bool idle = !queue->running;
    pthread_mutex_unlock(&queue->mutex);
    if (idle)
        pthread_cond_signal(&queue->has_work);
}

/* A batch that must itself wait is left to the queue's thread, so that waits do not nest. */
static bool waiter_can_run(const quoin_batch *batch) {
    for (size_t i = 0; i < batch->wait_count; i++)
        if (((cpu_queue *)batch->waits[i].queue)->completed < batch->waits[i].serial)
            return false;
    for (size_t i = 0; i < batch->command_count; i++) {
        const quoin_command *command = &batch->commands[i];
        if (command->kind == QUOIN_COMMAND_DISPATCH &&
            ((const quoin_cpu_pipeline *)command->dispatch.pipeline->native)->stack_bytes >
                WAITER_STACK_BYTES)
            return false;
    }
    return true;
}

/* Runs batches on the waiter's thread, up to the serial, and leaves the rest to the queue's. */
static void run_for_waiter(cpu_queue *queue, uint64_t serial) {
    pthread_mutex_lock(&queue->mutex);
    while (queue->completed < serial && !queue->running && waiter_can_run(queue->first)) {
        uint64_t mode = quoin_cpu_float_mode_reset();
        run_first_batch(queue);
        quoin_cpu_float_mode_restore(mode);
    }
    if (queue->first && !queue->running)
        pthread_cond_signal(&queue->has_work);
    pthread_mutex_unlock(&queue->mutex);
}

bool quoin_cpu_wait(void *native, uint64_t serial, uint64_t deadline_ns, bool urgent) {
    cpu_queue *queue = native;
    quoin_contract_wait(queue, serial);
    if (urgent && deadline_ns == QUOIN_NEVER && queue->completed < serial) {
        run_for_waiter(queue, serial);
        quoin_cpu_spin spin = {0};
        while (queue->completed < serial && quoin_cpu_spin_again(&spin)) {
        }
    }
    if (queue->completed >= serial || !deadline_ns)
        return queue->completed >= serial;
    return quoin_sleep_until_completed(&queue->completed, serial, &queue->progressed, &queue->mutex,
                                       deadline_ns);
}

quoin_outcome quoin_cpu_collect(void *native, quoin_batch *batch) {
    cpu_queue *queue = native;
    quoin_contract_collect(queue, batch);
    QUOIN_ASSERT(batch->serial <= queue->completed);
    quoin_outcome outcome = {0};
    pthread_mutex_lock(&queue->mutex);
    timing *record = queue->timings;
    QUOIN_ASSERT(!record || record->serial >= batch->serial);
    if (record && record->serial == batch->serial) {
        outcome.start_ns = record->start_ns;
        outcome.end_ns = record->end_ns;
        if (!(queue->timings = record->next))
            queue->timings_end = &queue->timings;
        record->next = queue->spare_timings;
        queue->spare_timings = record;
    }
    pthread_mutex_unlock(&queue->mutex);
    return outcome;
}

static void free_timings(timing *record) {
    while (record) {
        timing *next = record->next;
        quoin_free(record);
        record = next;
    }
}

static void queue_free(cpu_queue *queue) {
    free_timings(queue->timings);
    free_timings(queue->spare_timings);
    quoin_cpu_runner_destroy(queue->runner);
    pthread_cond_destroy(&queue->has_work);
    pthread_cond_destroy(&queue->progressed);
    pthread_mutex_destroy(&queue->mutex);
    quoin_free(queue);
}

quoin_error *quoin_cpu_queue_create(void *native, const char *label, void **result) {
    (void)label;
    quoin_cpu_device *device = native;
    cpu_queue *queue = quoin_alloc_zeroed(1, sizeof *queue);
    if (!queue)
        return quoin_error_no_memory();
    pthread_mutex_init(&queue->mutex, NULL);
    quoin_condition_init(&queue->has_work);
    quoin_condition_init(&queue->progressed);
    queue->timings_end = &queue->timings;
    queue->runner = quoin_cpu_runner_create(device->pool);
    quoin_error *error =
        queue->runner ? quoin_thread_start(&queue->thread, QUOIN_CPU_STACK_BYTES, queue_main, queue)
                      : quoin_error_no_memory();
    if (error)
        queue_free(queue);
    else
        *result = queue;
    return error;
}

void quoin_cpu_queue_destroy(void *native) {
    cpu_queue *queue = native;
    QUOIN_ASSERT(queue->completed == queue->submitted);
    pthread_mutex_lock(&queue->mutex);
    queue->stopping = true;
    pthread_cond_signal(&queue->has_work);
    pthread_mutex_unlock(&queue->mutex);
    pthread_join(queue->thread, NULL);
    queue_free(queue);
}
