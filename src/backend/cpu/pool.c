/* pool.c: a thread pool with work stealing.
 *
 * A runner splits its job's parts into one range for each thread, publishes the job, and starts on
 * the first range. Workers join published jobs, oldest first. Each thread takes chunks from its own
 * range, whose data its cache may still hold from the last job, and then steals from the other
 * ranges. When no part is left, the runner unpublishes the job and waits for the workers that
 * joined it. A job that is expected to end before a worker could help is never published.
 */
#include "backend/cpu/pool.h"

#include <sched.h>

#include "base/abi.h"
#include "base/alloc.h"
#include "base/assert.h"

enum {
    CACHE_LINE_BYTES = 128,
    SPIN_NS = 60000,
    TURNS_PER_YIELD = 16,
    WORTH_SHARING_NS = 4000,  /* a shorter job ends before a worker can help */
    MAX_CHUNKS_PER_RANGE = 64 /* sets the smallest chunk */
};

typedef struct scratch {
    void *block;
    size_t size;
} scratch;

/* The parts [next, end) are not yet taken. Padded against false sharing. */
typedef struct range {
    _Atomic uint64_t next;
    uint64_t end;
    char padding[CACHE_LINE_BYTES - 2 * sizeof(uint64_t)];
} range;

struct quoin_cpu_runner {
    quoin_cpu_pool *pool;
    scratch scratch;
    quoin_cpu_runner *next; /* in the pool's list of published jobs */
    const quoin_cpu_job *job;
    uint64_t job_number, min_chunk;
    atomic_uint worker_count;
    range ranges[];
};

typedef struct worker {
    quoin_cpu_pool *pool;
    pthread_t thread;
    scratch scratch;
} worker;

struct quoin_cpu_pool {
    pthread_mutex_t mutex;
    pthread_cond_t job_published, worker_left;
    quoin_cpu_runner *published; /* oldest first */
    _Atomic uint64_t published_count;
    uint32_t thread_count, started_count, sleeping_count;
    atomic_uint waiting_count; /* runners asleep on worker_left */
    bool stopping;
    worker workers[];
};

bool quoin_cpu_spin_again(quoin_cpu_spin *spin) {
    if (++spin->turns % TURNS_PER_YIELD) {
        quoin_spin_pause();
        return true;
    }
    uint64_t now_ns = quoin_now_ns();
    if (!spin->deadline_ns)
        spin->deadline_ns = now_ns + SPIN_NS;
    if (now_ns >= spin->deadline_ns)
        return false;
    sched_yield();
    return true;
}

#if defined(__x86_64__)
uint64_t quoin_cpu_float_mode_reset(void) {
    enum { DEFAULT_MXCSR = 0x1f80 };
    uint64_t mode = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(DEFAULT_MXCSR);
    return mode;
}

void quoin_cpu_float_mode_restore(uint64_t mode) {
    __builtin_ia32_ldmxcsr((unsigned)mode);
}
#elif defined(__aarch64__)
uint64_t quoin_cpu_float_mode_reset(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    quoin_cpu_float_mode_restore(0);
    return mode;
}

void quoin_cpu_float_mode_restore(uint64_t mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}
#else
#include <fenv.h>

uint64_t quoin_cpu_float_mode_reset(void) {
    int mode = fegetround();
    fesetround(FE_TONEAREST);
    return (uint64_t)mode;
}

void quoin_cpu_float_mode_restore(uint64_t mode) {
    fesetround((int)mode);
}
#endif

/* NULL if the host is out of memory. */
static void *scratch_reserve(scratch *space, size_t size) {
    if (!space->block || space->size < size) {
        quoin_free(space->block);
        space->block = quoin_alloc(size + QUOIN_ABI_LOCAL_ALIGNMENT);
        space->size = size;
    }
    return (void *)quoin_align_up((uintptr_t)space->block, QUOIN_ABI_LOCAL_ALIGNMENT);
}

static bool is_stopped(const quoin_cpu_job *job) {
    return atomic_load_explicit(job->stop, memory_order_relaxed) != 0;
}

/* Runs the parts [first, end), counted from the job's first. False if the job has stopped. */
static bool run_chunk(const quoin_cpu_job *job, uint64_t first, uint64_t end, void *space) {
    while (first < end && !is_stopped(job)) {
        uint64_t next = first + QUOIN_MIN(end - first, job->parts_per_call);
        job->run(job->context, job->first_part + first, job->first_part + next, space);
        first = next;
    }
    return first == end;
}

/* Returns how many parts this thread ran, or 0 if the job has stopped. Chunks shrink as a range
 * runs out, so that the threads finish together. */
static uint64_t run_parts(quoin_cpu_runner *runner, uint32_t own_range, void *space) {
    const quoin_cpu_job *job = runner->job;
    uint32_t count = runner->pool->thread_count;
    uint64_t done = 0;
    for (uint32_t i = 0; i < count; i++) {
        range *parts = &runner->ranges[(own_range + i) % count];
        uint64_t first = atomic_load_explicit(&parts->next, memory_order_relaxed);
        while (first < parts->end) {
            uint64_t left = parts->end - first;
            uint64_t chunk = QUOIN_MIN(QUOIN_MAX(left / 4, runner->min_chunk), left);
            if (!atomic_compare_exchange_weak(&parts->next, &first, first + chunk))
                continue;
            QUOIN_ASSERT(chunk > 0 && first + chunk <= job->part_count);
            if (!run_chunk(job, first, first + chunk, space))
                return 0;
            done += chunk;
            first += chunk;
        }
    }
    return done;
}

/* Joins the oldest job whose number is above *seen, and sleeps until there is one. Returns NULL
 * when the pool is stopping. */
static quoin_cpu_runner *join_next_job(quoin_cpu_pool *pool, uint64_t *seen) {
    for (;;) {
        quoin_cpu_spin spin = {0};
        while (atomic_load_explicit(&pool->published_count, memory_order_relaxed) == *seen &&
               quoin_cpu_spin_again(&spin)) {
        }
        pthread_mutex_lock(&pool->mutex);
        while (pool->published_count == *seen && !pool->stopping) {
            pool->sleeping_count++;
            pthread_cond_wait(&pool->job_published, &pool->mutex);
            pool->sleeping_count--;
        }
        quoin_cpu_runner *runner = pool->published;
        while (runner && runner->job_number <= *seen)
            runner = runner->next;
        *seen = runner ? runner->job_number : pool->published_count;
        if (runner)
            runner->worker_count++;
        bool stopping = pool->stopping;
        pthread_mutex_unlock(&pool->mutex);
        if (runner || stopping)
            return runner;
    }
}

static void *worker_main(void *argument) {
    worker *self = argument;
    quoin_cpu_pool *pool = self->pool;
    quoin_cpu_float_mode_reset();
    uint64_t seen = 0;
    for (quoin_cpu_runner *runner; (runner = join_next_job(pool, &seen));) {
        QUOIN_ASSERT(runner->worker_count > 0);
        void *space = scratch_reserve(&self->scratch, runner->job->scratch_bytes);
        if (space)
            run_parts(runner, (uint32_t)(self - pool->workers) + 1, space);
        if (--runner->worker_count == 0 && pool->waiting_count) {
            pthread_mutex_lock(&pool->mutex);
            pthread_cond_broadcast(&pool->worker_left);
            pthread_mutex_unlock(&pool->mutex);
        }
    }
    return NULL;
}

static void publish(quoin_cpu_runner *runner, const quoin_cpu_job *job, uint64_t first) {
    QUOIN_ASSERT(first < job->part_count && runner->worker_count == 0);
    quoin_cpu_pool *pool = runner->pool;
    uint64_t count = job->part_count - first;
    uint64_t share = count / pool->thread_count, extra = count % pool->thread_count;
    for (uint32_t i = 0; i < pool->thread_count; i++) {
        atomic_store_explicit(&runner->ranges[i].next, first, memory_order_relaxed);
        first += share + (i < extra);
        runner->ranges[i].end = first;
    }
    QUOIN_ASSERT(first == job->part_count);
    runner->job = job;
    runner->min_chunk = share / MAX_CHUNKS_PER_RANGE + 1;
    runner->next = NULL;

    pthread_mutex_lock(&pool->mutex);
    quoin_cpu_runner **link = &pool->published;
    while (*link)
        link = &(*link)->next;
    *link = runner;
    runner->job_number = ++pool->published_count;
    uint32_t sleeping_count = pool->sleeping_count;
    pthread_mutex_unlock(&pool->mutex);

    if (count > sleeping_count && sleeping_count)
        pthread_cond_broadcast(&pool->job_published);
    else if (sleeping_count)
        for (uint64_t i = 1; i < count; i++)
            pthread_cond_signal(&pool->job_published);
}

static void unpublish(quoin_cpu_runner *runner) {
    quoin_cpu_pool *pool = runner->pool;
    pthread_mutex_lock(&pool->mutex);
    quoin_cpu_runner **link = &pool->published;
    while (*link != runner)
        link = &(*link)->next;
    *link = runner->next;
    pthread_mutex_unlock(&pool->mutex);

    quoin_cpu_spin spin = {0};
    while (runner->worker_count && quoin_cpu_spin_again(&spin)) {
    }
    if (!runner->worker_count)
        return;
    pthread_mutex_lock(&pool->mutex);
    pool->waiting_count++;
    while (runner->worker_count)
        pthread_cond_wait(&pool->worker_left, &pool->mutex);
    pool->waiting_count--;
    pthread_mutex_unlock(&pool->mutex);
}

static float record_part_time(const quoin_cpu_job *job, uint64_t start_ns, uint64_t part_count) {
    float part_ns = (float)(quoin_now_ns() - start_ns + 1) / (float)part_count;
    atomic_store_explicit(job->part_time, part_ns, memory_order_relaxed);
    return part_ns;
}

static bool is_short(float part_ns, uint64_t part_count) {
    return part_ns > 0 && part_ns * (float)part_count < WORTH_SHARING_NS;
}

static bool is_finished(const quoin_cpu_runner *runner) {
    for (uint32_t i = 0; i < runner->pool->thread_count; i++)
        if (runner->ranges[i].next != runner->ranges[i].end)
            return false;
    return runner->worker_count == 0;
}

bool quoin_cpu_run(quoin_cpu_runner *runner, const quoin_cpu_job *job) {
    QUOIN_ASSERT(job->part_count > 0);
    void *space = job->scratch_bytes ? scratch_reserve(&runner->scratch, job->scratch_bytes) : NULL;
    if (job->scratch_bytes && !space)
        return false;
    uint64_t first = 0, count = job->part_count;

    /* A job that was short last time may have new arguments. So time its first quarter, and decide
     * from that whether to share the rest. */
    bool alone = count == 1 || runner->pool->thread_count == 1;
    if (!alone && job->part_time &&
        is_short(atomic_load_explicit(job->part_time, memory_order_relaxed), count)) {
        first = (count + 3) / 4;
        uint64_t start_ns = quoin_now_ns();
        if (!run_chunk(job, 0, first, space))
            return true;
        alone = is_short(record_part_time(job, start_ns, first), count - first);
    }
    if (alone) {
        run_chunk(job, first, count, space);
        return true;
    }

    publish(runner, job, first);
    uint64_t start_ns = quoin_now_ns(), done = run_parts(runner, 0, space);
    if (job->part_time && done)
        record_part_time(job, start_ns, done);
    unpublish(runner);
    QUOIN_ASSERT(is_stopped(job) || is_finished(runner));
    return true;
}

quoin_cpu_runner *quoin_cpu_runner_create(quoin_cpu_pool *pool) {
    quoin_cpu_runner *runner =
        quoin_alloc_zeroed(1, sizeof *runner + pool->thread_count * sizeof(range));
    if (runner)
        runner->pool = pool;
    return runner;
}

void quoin_cpu_runner_destroy(quoin_cpu_runner *runner) {
    if (runner)
        quoin_free(runner->scratch.block);
    quoin_free(runner);
}

quoin_error *quoin_cpu_pool_create(uint32_t thread_count, quoin_cpu_pool **result) {
    QUOIN_ASSERT(thread_count > 0);
    quoin_cpu_pool *pool = quoin_alloc_zeroed(1, sizeof *pool + thread_count * sizeof(worker));
    if (!pool)
        return quoin_error_no_memory();
    pthread_mutex_init(&pool->mutex, NULL);
    quoin_condition_init(&pool->job_published);
    quoin_condition_init(&pool->worker_left);
    pool->thread_count = thread_count;
    for (; pool->started_count + 1 < thread_count; pool->started_count++) {
        worker *next = &pool->workers[pool->started_count];
        next->pool = pool;
        quoin_error *error =
            quoin_thread_start(&next->thread, QUOIN_CPU_STACK_BYTES, worker_main, next);
        if (error) {
            quoin_cpu_pool_destroy(pool);
            return error;
        }
    }
    *result = pool;
    return NULL;
}

void quoin_cpu_pool_destroy(quoin_cpu_pool *pool) {
    if (!pool)
        return;
    pthread_mutex_lock(&pool->mutex);
    QUOIN_ASSERT(!pool->published && pool->waiting_count == 0);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->job_published);
    pthread_mutex_unlock(&pool->mutex);
    for (uint32_t i = 0; i < pool->started_count; i++) {
        pthread_join(pool->workers[i].thread, NULL);
        quoin_free(pool->workers[i].scratch.block);
    }
    pthread_cond_destroy(&pool->job_published);
    pthread_cond_destroy(&pool->worker_left);
    pthread_mutex_destroy(&pool->mutex);
    quoin_free(pool);
}
