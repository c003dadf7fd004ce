/* pool.c: a thread pool with work stealing.
 *
 * A runner splits its job's parts into one range for each thread, publishes the job, and starts on
 * the first range. Workers join published jobs, oldest first. Each thread takes chunks from its own
 * range, whose data its cache may still hold from the last job, and then steals from the other
 * ranges. When no part is left, the runner unpublishes the job and waits for the workers that
 * joined it. A job that is expected to end before a worker could help is never published.
 *
 * A worker that gets no scratch memory, or that the system refuses, leaves the job to the others.
 */
#include "backend/cpu/pool.h"

#include <sched.h>

#include "backend/cpu/crew.h"
#include "backend/cpu/scratch.h"
#include "base/alloc.h"
#include "base/assert.h"

enum {
    CACHE_LINE_BYTES = 128,
    SPIN_NS = 60000,
    TURNS_PER_YIELD = 16,
    WORTH_SHARING_NS = 4000,  /* a shorter job ends before a worker can help */
    MAX_CHUNKS_PER_RANGE = 64 /* sets the smallest chunk */
};

/* The parts [next, end) are not yet taken. Padded against false sharing. */
typedef struct range {
    _Atomic uint64_t next;
    uint64_t end;
    char padding[CACHE_LINE_BYTES - 2 * sizeof(uint64_t)];
} range;

struct quoin_cpu_runner {
    quoin_cpu_pool *pool;
    uint32_t scratch_slot;
    quoin_cpu_runner *next; /* in the pool's list of published jobs */
    const quoin_cpu_job *job;
    uint64_t job_number, min_chunk;
    range *ranges; /* one for each thread */
    atomic_uint worker_count;
    char padding[CACHE_LINE_BYTES];
};

struct quoin_cpu_pool {
    quoin_cpu_crew workers; /* its mutex guards the pool */
    pthread_cond_t job_published, worker_left;
    quoin_cpu_runner *published; /* oldest first */
    _Atomic uint64_t published_count;
    uint32_t thread_count, sleeping_count;
    atomic_uint waiting_count;  /* runners asleep on worker_left */
    quoin_cpu_scratch *scratch; /* its slots are the workers', and then the runners' */
    range *ranges;
    quoin_cpu_runner runners[];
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

/* With the mutex held. Joins the oldest job whose number is above *seen, if there is one. */
static quoin_cpu_runner *join_next_job(quoin_cpu_pool *pool, uint64_t *seen) {
    quoin_cpu_runner *runner = pool->published;
    while (runner && runner->job_number <= *seen)
        runner = runner->next;
    *seen = runner ? runner->job_number : pool->published_count;
    if (runner)
        runner->worker_count++;
    return runner;
}

/* Works on a job that this worker has joined, and leaves it. */
static void help(quoin_cpu_runner *runner, uint32_t worker) {
    QUOIN_ASSERT(runner->worker_count > 0);
    quoin_cpu_pool *pool = runner->pool;
    size_t size = runner->job->scratch_bytes;
    void *space = size ? quoin_cpu_scratch_try_take(pool->scratch, worker, size) : NULL;
    if (space || !size)
        run_parts(runner, worker + 1, space);
    if (space)
        quoin_cpu_scratch_put(pool->scratch, worker, space);
    if (--runner->worker_count == 0 && pool->waiting_count) {
        pthread_mutex_lock(&pool->workers.mutex);
        pthread_cond_broadcast(&pool->worker_left);
        pthread_mutex_unlock(&pool->workers.mutex);
    }
}

static void worker_main(quoin_cpu_member *self) {
    quoin_cpu_pool *pool = QUOIN_CONTAINER_OF(self->crew, quoin_cpu_pool, workers);
    uint64_t seen = 0;
    while (!self->ending) {
        self->needed = true;
        quoin_cpu_runner *runner = join_next_job(pool, &seen);
        pthread_mutex_unlock(&pool->workers.mutex);
        if (runner)
            help(runner, (uint32_t)(self - pool->workers.members));
        quoin_cpu_spin spin = {0};
        while (atomic_load_explicit(&pool->published_count, memory_order_relaxed) == seen &&
               quoin_cpu_spin_again(&spin)) {
        }
        pthread_mutex_lock(&pool->workers.mutex);
        while (pool->published_count == seen && !self->ending) {
            self->asleep_on = &pool->job_published;
            pool->sleeping_count++;
            pthread_cond_wait(&pool->job_published, &pool->workers.mutex);
            pool->sleeping_count--;
            self->asleep_on = NULL;
        }
    }
}

/* Drops the mutex after each, so that the new workers begin at once. */
static void start_workers(quoin_cpu_pool *pool, uint64_t wanted) {
    wanted = QUOIN_MIN(wanted, pool->workers.capacity);
    for (bool started = true; started && pool->workers.count < wanted;) {
        pthread_mutex_lock(&pool->workers.mutex);
        started = quoin_cpu_crew_try_start(&pool->workers);
        pthread_mutex_unlock(&pool->workers.mutex);
    }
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

    pthread_mutex_lock(&pool->workers.mutex);
    quoin_cpu_runner **link = &pool->published;
    uint64_t busy_count = 0;
    for (; *link; link = &(*link)->next)
        busy_count += (*link)->worker_count;
    *link = runner;
    runner->job_number = ++pool->published_count;
    uint32_t sleeping_count = pool->sleeping_count;
    pthread_mutex_unlock(&pool->workers.mutex);

    if (count > sleeping_count && sleeping_count)
        pthread_cond_broadcast(&pool->job_published);
    else if (sleeping_count)
        for (uint64_t i = 1; i < count; i++)
            pthread_cond_signal(&pool->job_published);
    start_workers(pool, busy_count + count - 1);
}

static void unpublish(quoin_cpu_runner *runner) {
    quoin_cpu_pool *pool = runner->pool;
    pthread_mutex_lock(&pool->workers.mutex);
    quoin_cpu_runner **link = &pool->published;
    while (*link != runner)
        link = &(*link)->next;
    *link = runner->next;
    pthread_mutex_unlock(&pool->workers.mutex);

    quoin_cpu_spin spin = {0};
    while (runner->worker_count && quoin_cpu_spin_again(&spin)) {
    }
    if (!runner->worker_count)
        return;
    pthread_mutex_lock(&pool->workers.mutex);
    pool->waiting_count++;
    while (runner->worker_count)
        quoin_condition_wait(&pool->worker_left, &pool->workers.mutex, QUOIN_NEVER);
    pool->waiting_count--;
    pthread_mutex_unlock(&pool->workers.mutex);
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

static void run_job(quoin_cpu_runner *runner, const quoin_cpu_job *job, void *space) {
    uint64_t first = 0, count = job->part_count;

    /* A job that was short last time may have new arguments. So time its first quarter, and decide
     * from that whether to share the rest. */
    bool alone = count == 1 || runner->pool->thread_count == 1;
    if (!alone && job->part_time &&
        is_short(atomic_load_explicit(job->part_time, memory_order_relaxed), count)) {
        first = (count + 3) / 4;
        uint64_t start_ns = quoin_now_ns();
        if (!run_chunk(job, 0, first, space))
            return;
        alone = is_short(record_part_time(job, start_ns, first), count - first);
    }
    if (alone) {
        run_chunk(job, first, count, space);
        return;
    }

    publish(runner, job, first);
    uint64_t start_ns = quoin_now_ns(), done = run_parts(runner, 0, space);
    if (job->part_time && done)
        record_part_time(job, start_ns, done);
    unpublish(runner);
    QUOIN_ASSERT(is_stopped(job) || is_finished(runner));
}

bool quoin_cpu_run(quoin_cpu_runner *runner, const quoin_cpu_job *job) {
    QUOIN_ASSERT(job->part_count > 0 && job->parts_per_call > 0);
    quoin_cpu_scratch *scratch = runner->pool->scratch;
    void *space = NULL;
    if (job->scratch_bytes) {
        space =
            quoin_cpu_scratch_take(scratch, runner->scratch_slot, job->scratch_bytes, job->stop);
        if (!space)
            return is_stopped(job);
    }
    run_job(runner, job, space);
    if (space)
        quoin_cpu_scratch_put(scratch, runner->scratch_slot, space);
    return true;
}

quoin_cpu_runner *quoin_cpu_pool_runner(quoin_cpu_pool *pool, uint32_t index) {
    return &pool->runners[index];
}

void quoin_cpu_pool_trim(quoin_cpu_pool *pool, bool all) {
    quoin_cpu_crew_trim(&pool->workers, 0, all);
    quoin_cpu_scratch_trim(pool->scratch, all);
}

uint32_t quoin_cpu_pool_worker_count(const quoin_cpu_pool *pool) {
    return pool->workers.count;
}

size_t quoin_cpu_pool_scratch_bytes(const quoin_cpu_pool *pool) {
    return quoin_cpu_scratch_bytes(pool->scratch);
}

static void pool_free(quoin_cpu_pool *pool) {
    quoin_cpu_scratch_destroy(pool->scratch);
    quoin_free(pool->ranges);
    quoin_free(pool);
}

quoin_cpu_pool *quoin_cpu_pool_create(const quoin_cpu_pool_desc *desc) {
    QUOIN_ASSERT(desc->thread_count > 0);
    uint32_t worker_count = desc->thread_count - 1;
    quoin_cpu_pool *pool =
        quoin_alloc_zeroed(1, sizeof *pool + desc->runner_count * sizeof(quoin_cpu_runner));
    if (!pool)
        return NULL;
    /* Not cleared, so that only the pages of the runners in use are touched. */
    pool->ranges = quoin_alloc((size_t)desc->runner_count * desc->thread_count * sizeof(range));
    pool->scratch =
        quoin_cpu_scratch_create(worker_count + desc->runner_count, desc->scratch_limit_bytes);
    if (!pool->ranges || !pool->scratch ||
        !quoin_cpu_crew_init(&pool->workers, worker_count, worker_main)) {
        pool_free(pool);
        return NULL;
    }
    quoin_condition_init(&pool->job_published);
    quoin_condition_init(&pool->worker_left);
    pool->thread_count = desc->thread_count;
    for (uint32_t i = 0; i < desc->runner_count; i++) {
        pool->runners[i].pool = pool;
        pool->runners[i].scratch_slot = worker_count + i;
        pool->runners[i].ranges = &pool->ranges[(size_t)i * desc->thread_count];
    }
    return pool;
}

void quoin_cpu_pool_destroy(quoin_cpu_pool *pool) {
    if (!pool)
        return;
    quoin_cpu_crew_destroy(&pool->workers);
    QUOIN_ASSERT(!pool->published && pool->waiting_count == 0);
    pthread_cond_destroy(&pool->job_published);
    pthread_cond_destroy(&pool->worker_left);
    pool_free(pool);
}
