/* A thread is running a task, looking for one, or asleep. Whoever unlocks makes sure that as many
 * are looking as there are tasks that may start. It always wakes the first thread that sleeps, so
 * that under a light load the others stay asleep, and a trim ends them. */
#include "backend/cpu/executor.h"

#include "backend/cpu/crew.h"
#include "base/alloc.h"
#include "base/assert.h"

struct quoin_cpu_executor {
    quoin_cpu_crew crew;
    quoin_cpu_task_run *run;
    quoin_cpu_task ready; /* the head of a ring, which starts with the brief tasks */
    uint32_t bound, looking_count, brief_count;
    atomic_uint long_count;  /* the threads that run a task which is not brief */
    uint32_t guest_count;    /* the callers in quoin_cpu_executor_run_here */
    atomic_uint ready_count; /* changed under the mutex; spinning threads read it */
    atomic_bool refused;     /* a task may lack a thread that the bound would allow */
    uint32_t spare_count;
    /* A stack, so that the same few runners, and their scratch memory, are used again. */
    quoin_cpu_runner *spare_runners[];
};

static uint32_t ready_count(const quoin_cpu_executor *executor) {
    return atomic_load_explicit(&executor->ready_count, memory_order_relaxed);
}

static void set_ready_count(quoin_cpu_executor *executor, uint32_t count) {
    atomic_store_explicit(&executor->ready_count, count, memory_order_relaxed);
}

static uint32_t long_count(const quoin_cpu_executor *executor) {
    return atomic_load_explicit(&executor->long_count, memory_order_relaxed);
}

static void set_long_count(quoin_cpu_executor *executor, uint32_t count) {
    atomic_store_explicit(&executor->long_count, count, memory_order_relaxed);
}

static uint32_t startable_count(const quoin_cpu_executor *executor) {
    uint32_t room = executor->brief_count + executor->bound - long_count(executor);
    return QUOIN_MIN(ready_count(executor), room);
}

bool quoin_cpu_executor_is_full(const quoin_cpu_executor *executor) {
    return long_count(executor) == executor->bound;
}

static void link_after(quoin_cpu_task *previous, quoin_cpu_task *task) {
    task->previous = previous;
    task->next = previous->next;
    previous->next = task->next->previous = task;
}

static void unlink_task(quoin_cpu_task *task) {
    task->previous->next = task->next;
    task->next->previous = task->previous;
}

void quoin_cpu_executor_add(quoin_cpu_executor *executor, quoin_cpu_task *task) {
    QUOIN_ASSERT(!quoin_cpu_task_is_ready(task) && executor->crew.count > 0);
    link_after(executor->ready.previous, task);
    set_ready_count(executor, ready_count(executor) + 1);
}

void quoin_cpu_executor_mark_brief(quoin_cpu_executor *executor, quoin_cpu_task *task) {
    QUOIN_ASSERT(quoin_cpu_task_is_ready(task) && !task->is_brief);
    unlink_task(task);
    link_after(&executor->ready, task);
    task->is_brief = true;
    executor->brief_count++;
}

static void run_task(quoin_cpu_executor *executor, quoin_cpu_task *task) {
    QUOIN_ASSERT(quoin_cpu_task_is_ready(task) && executor->spare_count > 0);
    unlink_task(task);
    executor->brief_count -= task->is_brief;
    *task = (quoin_cpu_task){0};
    set_ready_count(executor, ready_count(executor) - 1);
    quoin_cpu_runner *runner = executor->spare_runners[--executor->spare_count];
    executor->run(task, runner);
    executor->spare_runners[executor->spare_count++] = runner;
}

bool quoin_cpu_executor_run_here(quoin_cpu_executor *executor, quoin_cpu_task *task) {
    if (executor->guest_count == executor->bound)
        return false;
    executor->guest_count++;
    run_task(executor, task);
    executor->guest_count--;
    return true;
}

static void spin_for_task(quoin_cpu_executor *executor) {
    pthread_mutex_unlock(&executor->crew.mutex);
    quoin_cpu_spin spin = {0};
    while (!ready_count(executor) && quoin_cpu_spin_again(&spin)) {
    }
    pthread_mutex_lock(&executor->crew.mutex);
}

/* Whoever starts or wakes the thread has counted it as looking. */
static void thread_main(quoin_cpu_member *self) {
    quoin_cpu_executor *executor = QUOIN_CONTAINER_OF(self->crew, quoin_cpu_executor, crew);
    while (!self->ending) {
        executor->looking_count--;
        if (startable_count(executor)) {
            bool is_long = !executor->ready.next->is_brief;
            set_long_count(executor, long_count(executor) + is_long);
            run_task(executor, executor->ready.next);
            set_long_count(executor, long_count(executor) - is_long);
            executor->looking_count++;
            if (!ready_count(executor))
                spin_for_task(executor);
        } else {
            self->asleep_on = &self->wake;
            while (self->asleep_on && !self->ending)
                pthread_cond_wait(&self->wake, &executor->crew.mutex);
        }
    }
}

static quoin_cpu_member *first_asleep(quoin_cpu_crew *crew) {
    for (uint32_t i = 0; i < crew->capacity; i++)
        if (crew->members[i].asleep_on && !crew->members[i].ending)
            return &crew->members[i];
    return NULL;
}

static bool needs_thread(const quoin_cpu_executor *executor) {
    return startable_count(executor) > executor->looking_count;
}

/* The mutex is dropped after each thread, so that short tasks are done before many have started.
 * Not inlined, so that an unlock which needs no thread stays short. */
__attribute__((noinline)) static void find_threads_and_unlock(quoin_cpu_executor *executor) {
    quoin_cpu_crew *crew = &executor->crew;
    for (;;) {
        quoin_cpu_member *sleeper = needs_thread(executor) ? first_asleep(crew) : NULL;
        bool found = sleeper || (needs_thread(executor) && quoin_cpu_crew_try_start(crew));
        executor->looking_count += found;
        if (sleeper) {
            sleeper->asleep_on = NULL;
            sleeper->needed = true;
        }
        bool needs_more = needs_thread(executor);
        bool refused = needs_more && !found && crew->count < crew->capacity;
        atomic_store_explicit(&executor->refused, refused, memory_order_relaxed);
        pthread_mutex_unlock(&crew->mutex);
        if (sleeper)
            pthread_cond_signal(&sleeper->wake);
        if (!found || !needs_more)
            return;
        pthread_mutex_lock(&crew->mutex);
    }
}

void quoin_cpu_executor_unlock(quoin_cpu_executor *executor) {
    if (needs_thread(executor))
        find_threads_and_unlock(executor);
    else
        pthread_mutex_unlock(&executor->crew.mutex);
}

static void summon_threads(quoin_cpu_executor *executor) {
    pthread_mutex_lock(&executor->crew.mutex);
    find_threads_and_unlock(executor);
}

void quoin_cpu_executor_retry(quoin_cpu_executor *executor) {
    if (atomic_load_explicit(&executor->refused, memory_order_relaxed))
        summon_threads(executor);
}

void quoin_cpu_executor_trim(quoin_cpu_executor *executor, bool all) {
    quoin_cpu_crew_trim(&executor->crew, 1, all);
    summon_threads(executor); /* the ending threads may have filled the crew */
}

uint32_t quoin_cpu_executor_thread_count(const quoin_cpu_executor *executor) {
    return executor->crew.count;
}

pthread_mutex_t *quoin_cpu_executor_mutex(quoin_cpu_executor *executor) {
    return &executor->crew.mutex;
}

quoin_error *quoin_cpu_executor_prepare(quoin_cpu_executor *executor) {
    quoin_error *error = NULL;
    pthread_mutex_lock(&executor->crew.mutex);
    if (!executor->crew.count) {
        error = quoin_cpu_crew_start(&executor->crew);
        executor->looking_count += !error;
    }
    pthread_mutex_unlock(&executor->crew.mutex);
    return error;
}

quoin_cpu_executor *quoin_cpu_executor_create(quoin_cpu_pool *pool, uint32_t bound,
                                              quoin_cpu_task_run *run) {
    uint32_t runner_count = quoin_cpu_executor_runner_count(bound);
    quoin_cpu_executor *executor =
        quoin_alloc_zeroed(1, sizeof *executor + runner_count * sizeof(quoin_cpu_runner *));
    if (!executor || !quoin_cpu_crew_init(&executor->crew, bound + 1, thread_main)) {
        quoin_free(executor);
        return NULL;
    }
    executor->run = run;
    executor->bound = bound;
    executor->ready.previous = executor->ready.next = &executor->ready;
    executor->spare_count = runner_count;
    for (uint32_t i = 0; i < runner_count; i++)
        executor->spare_runners[i] = quoin_cpu_pool_runner(pool, i);
    return executor;
}

void quoin_cpu_executor_destroy(quoin_cpu_executor *executor) {
    if (!executor)
        return;
    QUOIN_ASSERT(!ready_count(executor));
    quoin_cpu_crew_destroy(&executor->crew);
    quoin_free(executor);
}
