/* pool.h: a parallel for. Runs the parts of a job on the calling thread and on worker threads.
 *
 * Invariant: each part runs exactly once unless the job is stopped, and a job finishes even if no
 * worker joins it. Workers start when a job needs them, sleep shortly after the last job, and stay
 * until a trim.
 *
 * Threading: a runner holds the state of one caller's job, and belongs to one thread at a time. All
 * the runners of a pool may run jobs at once. Trims never overlap.
 */
#ifndef QUOIN_BACKEND_CPU_POOL_H
#define QUOIN_BACKEND_CPU_POOL_H

#include <stdatomic.h>

#include "base/os.h"

typedef struct quoin_cpu_pool quoin_cpu_pool;
typedef struct quoin_cpu_runner quoin_cpu_runner;

/* Nanoseconds that a part took when a job of the same kind last ran; 0 before the first. */
typedef _Atomic float quoin_cpu_part_time;

typedef struct quoin_cpu_job {
    void (*run)(const void *context, uint64_t first, uint64_t end, void *scratch);
    const void *context;
    uint64_t first_part, part_count; /* the count is at least 1 */
    uint64_t parts_per_call;         /* the most that one call of run gets; at least 1 */
    const _Atomic uint32_t *stop;    /* once this is not 0, no more calls begin */
    size_t scratch_bytes;
    quoin_cpu_part_time *part_time; /* updated by the run; NULL: always share the job */
} quoin_cpu_job;

typedef struct quoin_cpu_pool_desc {
    uint32_t thread_count; /* for one job, with the thread that calls quoin_cpu_run */
    uint32_t runner_count;
    size_t scratch_limit_bytes; /* see scratch.h */
} quoin_cpu_pool_desc;

/* NULL if the host is out of memory. */
quoin_cpu_pool *quoin_cpu_pool_create(const quoin_cpu_pool_desc *desc);

/* Accepts NULL. No job may be running. */
void quoin_cpu_pool_destroy(quoin_cpu_pool *pool);

quoin_cpu_runner *quoin_cpu_pool_runner(quoin_cpu_pool *pool, uint32_t index);

/* Gives back the workers and the scratch memory that have not been needed since the last trim, or
 * all that are idle. */
void quoin_cpu_pool_trim(quoin_cpu_pool *pool, bool all);
uint32_t quoin_cpu_pool_worker_count(const quoin_cpu_pool *pool);
size_t quoin_cpu_pool_scratch_bytes(const quoin_cpu_pool *pool);

/* Returns when every part has run, or the job has stopped. False, with nothing run, if there is no
 * memory for scratch. */
bool quoin_cpu_run(quoin_cpu_runner *runner, const quoin_cpu_job *job);

/* One step of a spin wait, which now and then yields the processor. Returns false once the caller
 * should sleep instead. Start with a zeroed state. */
typedef struct quoin_cpu_spin {
    uint32_t turns;
    uint64_t deadline_ns;
} quoin_cpu_spin;
bool quoin_cpu_spin_again(quoin_cpu_spin *spin);

/* Gives the thread the default floating-point mode, and returns the mode to restore. */
uint64_t quoin_cpu_float_mode_reset(void);
void quoin_cpu_float_mode_restore(uint64_t mode);

#endif
