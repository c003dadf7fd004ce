/* queue.c: runs a queue's batches in order.
 *
 * Submitted batches wait in a list. While the first of them waits for another queue, this queue is
 * blocked: it is in a list of that queue's, and holds no thread. Otherwise it is a ready task of
 * the executor, one of whose threads runs that batch. An urgent waiter with no deadline runs
 * batches itself when it can, which saves the time that a thread needs to wake up.
 *
 * The executor's mutex guards every queue.
 */
#include "backend/contract.h"
#include "backend/cpu/cpu.h"
#include "backend/wait.h"
#include "base/alloc.h"

/* A waiter's stack is of unknown size, so it runs only kernels that need little. */
enum { WAITER_STACK_BYTES = 24 << 10 };

/* Blocked queues are listed by the serial that they wait for, modulo this. So each is looked at
 * only a few times, however many there are. */
enum { BLOCKED_LISTS = QUOIN_MAX_UNCOLLECTED_BATCHES / 8 };

typedef struct timing {
    struct timing *next;
    uint64_t serial, start_ns, end_ns;
} timing;

typedef struct cpu_queue {
#if QUOIN_ASSERTIONS
    quoin_contract contract; /* must be first */
#endif
    quoin_cpu_executor *executor;
    pthread_mutex_t *mutex;
    quoin_cpu_task task;
    pthread_cond_t progressed;
    quoin_batch *first, *last; /* not yet completed, linked through native */
    size_t waits_passed;       /* of the first batch */
    _Atomic uint64_t completed;
    /* Of the timed batches that are not yet collected, in order; and the first not yet started. */
    timing *timings, **timings_end, *next_timing;
    timing *spare_timings;
    struct cpu_queue *blocked[BLOCKED_LISTS]; /* the queues that wait for this one */
    struct cpu_queue *next_blocked;
} cpu_queue;

/* Without memory for the record, the times are unknown. */
static void add_timing(cpu_queue *queue, uint64_t serial) {
    timing *record = queue->spare_timings;
    if (record)
        queue->spare_timings = record->next;
    else if (!(record = quoin_alloc(sizeof *record)))
        return;
    *record = (timing){.serial = serial};
    *queue->timings_end = record;
    queue->timings_end = &record->next;
    if (!queue->next_timing)
        queue->next_timing = record;
}

/* NULL if the batch has no record. */
static timing *start_timing(cpu_queue *queue, uint64_t serial) {
    timing *record = queue->next_timing;
    if (!record || record->serial != serial)
        return NULL;
    queue->next_timing = record->next;
    return record;
}

/* A transfer, or a batch that was cancelled, must not wait for other queues' endless kernels. */
static void overtake_if_brief(cpu_queue *queue) {
    if (quoin_cpu_executor_is_full(queue->executor) && quoin_cpu_task_is_ready(&queue->task) &&
        !queue->task.is_brief && !quoin_cpu_has_live_kernel(queue->first))
        quoin_cpu_executor_mark_brief(queue->executor, &queue->task);
}

/* Makes the queue ready, or blocks it on the first wait that its first batch has not passed. */
static void schedule(cpu_queue *queue) {
    const quoin_batch *batch = queue->first;
    for (; queue->waits_passed < batch->wait_count; queue->waits_passed++) {
        quoin_batch_wait wait = batch->waits[queue->waits_passed];
        cpu_queue *other = wait.queue;
        if (other->completed < wait.serial) {
            cpu_queue **list = &other->blocked[wait.serial % BLOCKED_LISTS];
            queue->next_blocked = *list;
            *list = queue;
            return;
        }
    }
    quoin_cpu_executor_add(queue->executor, &queue->task);
    overtake_if_brief(queue);
}

/* Schedules the queues that may have waited for the serial, oldest first. */
static void unblock(cpu_queue *queue, uint64_t serial) {
    cpu_queue **list = &queue->blocked[serial % BLOCKED_LISTS], *oldest = NULL;
    while (*list) {
        cpu_queue *other = *list;
        *list = other->next_blocked;
        other->next_blocked = oldest;
        oldest = other;
    }
    while (oldest) {
        cpu_queue *other = oldest;
        oldest = other->next_blocked;
        schedule(other);
    }
}

void quoin_cpu_queue_run(quoin_cpu_task *task, quoin_cpu_runner *runner) {
    cpu_queue *queue = QUOIN_CONTAINER_OF(task, cpu_queue, task);
    quoin_batch *batch = queue->first;
    uint64_t serial = batch->serial;
    QUOIN_ASSERT(serial == queue->completed + 1 && queue->waits_passed == batch->wait_count);
    timing *times = start_timing(queue, serial);
    quoin_cpu_executor_unlock(queue->executor);

    if (times)
        times->start_ns = quoin_now_ns();
    quoin_cpu_run_commands(runner, batch);
    if (times)
        times->end_ns = quoin_now_ns();

    pthread_mutex_lock(queue->mutex);
    queue->first = batch->native;
    queue->waits_passed = 0;
    queue->completed = serial;
    pthread_cond_broadcast(&queue->progressed);
    unblock(queue, serial);
    if (queue->first)
        schedule(queue);
}

void quoin_cpu_submit(void *native, quoin_batch *batch) {
    cpu_queue *queue = native;
    quoin_contract_submit(queue, batch);
    batch->native = NULL;
    pthread_mutex_lock(queue->mutex);
    if (batch->timed)
        add_timing(queue, batch->serial);
    if (queue->first) {
        queue->last->native = batch;
    } else {
        queue->first = batch;
        schedule(queue);
    }
    queue->last = batch;
    quoin_cpu_executor_unlock(queue->executor);
}

static bool waiter_can_run(const quoin_batch *batch) {
    for (size_t i = 0; i < batch->command_count; i++) {
        const quoin_command *command = &batch->commands[i];
        if (command->kind == QUOIN_COMMAND_DISPATCH &&
            ((const quoin_cpu_pipeline *)command->dispatch.pipeline->native)->stack_bytes >
                WAITER_STACK_BYTES)
            return false;
    }
    return true;
}

/* Runs batches on the waiter's thread, up to the serial, and leaves the rest to the executor. */
static void run_for_waiter(cpu_queue *queue, uint64_t serial) {
    pthread_mutex_lock(queue->mutex);
    bool ran = true;
    while (ran && queue->completed < serial && quoin_cpu_task_is_ready(&queue->task) &&
           waiter_can_run(queue->first)) {
        uint64_t mode = quoin_cpu_float_mode_reset();
        ran = quoin_cpu_executor_run_here(queue->executor, &queue->task);
        quoin_cpu_float_mode_restore(mode);
    }
    quoin_cpu_executor_unlock(queue->executor);
}

bool quoin_cpu_wait(void *native, uint64_t serial, uint64_t deadline_ns, bool urgent) {
    cpu_queue *queue = native;
    quoin_contract_wait(queue, serial);
    if (queue->completed >= serial)
        return true;
    quoin_cpu_executor_retry(queue->executor);
    /* Nothing tells the queue of a cancellation, but the runtime polls it. */
    if (quoin_cpu_executor_is_full(queue->executor)) {
        pthread_mutex_lock(queue->mutex);
        overtake_if_brief(queue);
        quoin_cpu_executor_unlock(queue->executor);
    }
    if (urgent && deadline_ns) {
        /* A kernel may run past any deadline. */
        if (deadline_ns == QUOIN_NEVER)
            run_for_waiter(queue, serial);
        quoin_cpu_spin spin = {0};
        while (queue->completed < serial && quoin_cpu_spin_again(&spin)) {
        }
    }
    if (queue->completed >= serial || !deadline_ns)
        return queue->completed >= serial;
    return quoin_sleep_until_completed(&queue->completed, serial, &queue->progressed, queue->mutex,
                                       deadline_ns);
}

quoin_outcome quoin_cpu_collect(void *native, quoin_batch *batch) {
    cpu_queue *queue = native;
    quoin_contract_collect(queue, batch);
    QUOIN_ASSERT(batch->serial <= queue->completed);
    quoin_outcome outcome = {0};
    if (!batch->timed)
        return outcome;
    pthread_mutex_lock(queue->mutex);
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
    pthread_mutex_unlock(queue->mutex);
    return outcome;
}

static void free_timings(timing *record) {
    while (record) {
        timing *next = record->next;
        quoin_free(record);
        record = next;
    }
}

quoin_error *quoin_cpu_queue_create(void *native, const char *label, void **result) {
    (void)label;
    quoin_cpu_device *device = native;
    quoin_error *error = quoin_cpu_executor_prepare(device->executor);
    if (error)
        return error;
    cpu_queue *queue = quoin_alloc_zeroed(1, sizeof *queue);
    if (!queue)
        return quoin_error_no_memory();
    queue->executor = device->executor;
    queue->mutex = quoin_cpu_executor_mutex(device->executor);
    quoin_condition_init(&queue->progressed);
    queue->timings_end = &queue->timings;
    *result = queue;
    return NULL;
}

void quoin_cpu_queue_destroy(void *native) {
    cpu_queue *queue = native;
    /* The thread that completed the last batch uses the queue until it unlocks. */
    pthread_mutex_lock(queue->mutex);
    QUOIN_ASSERT(!queue->first);
    pthread_mutex_unlock(queue->mutex);
    free_timings(queue->timings);
    free_timings(queue->spare_timings);
    pthread_cond_destroy(&queue->progressed);
    quoin_free(queue);
}
