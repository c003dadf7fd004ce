/* executor.h: the threads that all queues share, and the list of queues that are ready to run.
 *
 * Invariant: each ready task has a thread on its way to it, unless the threads are at their bound
 * or the system has refused one. Then the task waits for a thread to finish what it runs. The first
 * thread never ends, so there always is one. The last is kept for brief tasks, which therefore run
 * even if all the others never finish.
 *
 * Threading: one mutex guards the executor and all its queues. "Locked" marks the functions that
 * need it held.
 */
#ifndef QUOIN_BACKEND_CPU_EXECUTOR_H
#define QUOIN_BACKEND_CPU_EXECUTOR_H

#include "backend/cpu/pool.h"

typedef struct quoin_cpu_executor quoin_cpu_executor;

/* Part of a queue. It starts zeroed. */
typedef struct quoin_cpu_task {
    struct quoin_cpu_task *previous, *next; /* NULL unless it is ready */
    bool is_brief;
} quoin_cpu_task;

/* Locked. Must unlock while it runs anything, and lock again. The task is no longer ready. */
typedef void quoin_cpu_task_run(quoin_cpu_task *task, quoin_cpu_runner *runner);

/* One for each thread, and for each caller of quoin_cpu_executor_run_here. */
static inline uint32_t quoin_cpu_executor_runner_count(uint32_t bound) {
    return 2 * bound + 1;
}

/* Its threads run at most `bound` tasks that are not brief, and as many callers may run one. It
 * uses all the pool's runners. NULL if the host is out of memory. */
quoin_cpu_executor *quoin_cpu_executor_create(quoin_cpu_pool *pool, uint32_t bound,
                                              quoin_cpu_task_run *run);

/* Accepts NULL. No task may be ready or running. */
void quoin_cpu_executor_destroy(quoin_cpu_executor *executor);

/* Starts the first thread, if there is none yet. Must succeed before a task is added. */
QUOIN_MUST_USE quoin_error *quoin_cpu_executor_prepare(quoin_cpu_executor *executor);

pthread_mutex_t *quoin_cpu_executor_mutex(quoin_cpu_executor *executor);

/* Locked. Unlocks, and wakes or starts threads for the tasks that are ready. */
void quoin_cpu_executor_unlock(quoin_cpu_executor *executor);

/* Locked. Makes a task ready. Tasks run in the order in which they were added. */
void quoin_cpu_executor_add(quoin_cpu_executor *executor, quoin_cpu_task *task);

static inline bool quoin_cpu_task_is_ready(const quoin_cpu_task *task) {
    return task->next;
}

/* Whether only a brief task could start now. Needs no lock. */
bool quoin_cpu_executor_is_full(const quoin_cpu_executor *executor);

/* Locked. Says that a ready task is sure to finish soon, and moves it ahead of the others. */
void quoin_cpu_executor_mark_brief(quoin_cpu_executor *executor, quoin_cpu_task *task);

/* Locked. Runs a ready task on the calling thread. False if too many callers already do. */
bool quoin_cpu_executor_run_here(quoin_cpu_executor *executor, quoin_cpu_task *task);

/* Asks again for a thread that the system has refused. Costs one load if there is none. */
void quoin_cpu_executor_retry(quoin_cpu_executor *executor);

/* As quoin_cpu_crew_trim. */
void quoin_cpu_executor_trim(quoin_cpu_executor *executor, bool all);
uint32_t quoin_cpu_executor_thread_count(const quoin_cpu_executor *executor);

#endif
