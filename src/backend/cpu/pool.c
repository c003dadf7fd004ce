#include "backend/cpu/pool.h"

#include <sched.h>

#include "base/abi.h"
#include "base/alloc.h"

enum {
    CACHE_LINE_BYTES = 128,
    SPIN_NS = 60000,
    TURNS_PER_YIELD = 16,
    WORTH_SHARING_NS = 4000, /* a shorter job ends before a helper is of use */
    SMALLEST_SHARE = 64      /* a thread takes its range in at most this many pieces */
};

typedef struct scratch {
    void *block;
    size_t size;
} scratch;

/* A thread works through its own range, which its cache may still hold, and then the others'. */
typedef struct range {
    _Atomic uint64_t next;
    uint64_t end;
    char padding[CACHE_LINE_BYTES - 2 * sizeof(uint64_t)];
} range;

struct quoin_cpu_runner {
    quoin_cpu_pool *pool;
    scratch scratch;
    quoin_cpu_runner *next; /* among those that offer a job */
    const quoin_cpu_job *job;
    uint64_t offer, min_piece;
    atomic_uint helper_count;
    range ranges[];
};

typedef struct helper {
    quoin_cpu_pool *pool;
    pthread_t thread;
    scratch scratch;
} helper;

struct quoin_cpu_pool {
    pthread_mutex_t mutex;
    pthread_cond_t offered, helped;
    quoin_cpu_runner *offers; /* oldest first */
    _Atomic uint64_t offer_count;
    uint32_t thread_count, started_count, sleeping_count;
    atomic_uint waiting_count; /* runners asleep on helped */
    bool stopping;
    helper helpers[];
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

/* Pieces shrink as a range runs out, so that the threads end together. Returns the parts run. */
static uint64_t work(quoin_cpu_runner *runner, uint32_t own_range, void *space) {
    const quoin_cpu_job *job = runner->job;
    uint32_t count = runner->pool->thread_count;
    uint64_t done = 0;
    for (uint32_t i = 0; i < count; i++) {
        range *parts = &runner->ranges[(own_range + i) % count];
        uint64_t first = atomic_load_explicit(&parts->next, memory_order_relaxed);
        while (first < parts->end) {
            uint64_t left = parts->end - first;
            uint64_t piece = QUOIN_MIN(QUOIN_MAX(left / 4, runner->min_piece), left);
            if (!atomic_compare_exchange_weak(&parts->next, &first, first + piece))
                continue;
            job->run(job->context, first, first + piece, space);
            done += piece;
            first += piece;
        }
    }
    return done;
}

/* The first job offered since the one that was last seen. Sleeps until there is one. */
static quoin_cpu_runner *join_next_job(quoin_cpu_pool *pool, uint64_t *seen) {
    for (;;) {
        quoin_cpu_spin spin = {0};
        while (atomic_load_explicit(&pool->offer_count, memory_order_relaxed) == *seen &&
               quoin_cpu_spin_again(&spin)) {
        }
        pthread_mutex_lock(&pool->mutex);
        while (pool->offer_count == *seen && !pool->stopping) {
            pool->sleeping_count++;
            pthread_cond_wait(&pool->offered, &pool->mutex);
            pool->sleeping_count--;
        }
        quoin_cpu_runner *runner = pool->offers;
        while (runner && runner->offer <= *seen)
            runner = runner->next;
        *seen = runner ? runner->offer : pool->offer_count;
        if (runner)
            runner->helper_count++;
        bool stopping = pool->stopping;
        pthread_mutex_unlock(&pool->mutex);
        if (runner || stopping)
            return runner;
    }
}

static void *helper_main(void *argument) {
    helper *self = argument;
    quoin_cpu_pool *pool = self->pool;
    quoin_cpu_float_mode_reset();
    uint64_t seen = 0;
    for (quoin_cpu_runner *runner; (runner = join_next_job(pool, &seen));) {
        void *space = scratch_reserve(&self->scratch, runner->job->scratch_bytes);
        if (space)
            work(runner, (uint32_t)(self - pool->helpers) + 1, space);
        if (--runner->helper_count == 0 && pool->waiting_count) {
            pthread_mutex_lock(&pool->mutex);
            pthread_cond_broadcast(&pool->helped);
            pthread_mutex_unlock(&pool->mutex);
        }
    }
    return NULL;
}

static void offer(quoin_cpu_runner *runner, const quoin_cpu_job *job, uint64_t first) {
    quoin_cpu_pool *pool = runner->pool;
    uint64_t count = job->part_count - first;
    uint64_t share = count / pool->thread_count, extra = count % pool->thread_count;
    for (uint32_t i = 0; i < pool->thread_count; i++) {
        atomic_store_explicit(&runner->ranges[i].next, first, memory_order_relaxed);
        first += share + (i < extra);
        runner->ranges[i].end = first;
    }
    runner->job = job;
    runner->min_piece = share / SMALLEST_SHARE + 1;
    runner->next = NULL;

    pthread_mutex_lock(&pool->mutex);
    quoin_cpu_runner **link = &pool->offers;
    while (*link)
        link = &(*link)->next;
    *link = runner;
    runner->offer = ++pool->offer_count;
    uint32_t sleeping_count = pool->sleeping_count;
    pthread_mutex_unlock(&pool->mutex);

    if (count > sleeping_count && sleeping_count)
        pthread_cond_broadcast(&pool->offered);
    else if (sleeping_count)
        for (uint64_t i = 1; i < count; i++)
            pthread_cond_signal(&pool->offered);
}

static void withdraw(quoin_cpu_runner *runner) {
    quoin_cpu_pool *pool = runner->pool;
    pthread_mutex_lock(&pool->mutex);
    quoin_cpu_runner **link = &pool->offers;
    while (*link != runner)
        link = &(*link)->next;
    *link = runner->next;
    pthread_mutex_unlock(&pool->mutex);

    quoin_cpu_spin spin = {0};
    while (runner->helper_count && quoin_cpu_spin_again(&spin)) {
    }
    if (!runner->helper_count)
        return;
    pthread_mutex_lock(&pool->mutex);
    pool->waiting_count++;
    while (runner->helper_count)
        pthread_cond_wait(&pool->helped, &pool->mutex);
    pool->waiting_count--;
    pthread_mutex_unlock(&pool->mutex);
}

static float note_pace(const quoin_cpu_job *job, uint64_t start_ns, uint64_t part_count) {
    float part_ns = (float)(quoin_now_ns() - start_ns + 1) / (float)part_count;
    atomic_store_explicit(job->pace, part_ns, memory_order_relaxed);
    return part_ns;
}

static bool is_brief(float part_ns, uint64_t part_count) {
    return part_ns > 0 && part_ns * (float)part_count < WORTH_SHARING_NS;
}

bool quoin_cpu_run(quoin_cpu_runner *runner, const quoin_cpu_job *job) {
    void *space = scratch_reserve(&runner->scratch, job->scratch_bytes);
    if (!space)
        return false;
    uint64_t first = 0, count = job->part_count;

    /* A job that was brief last time may have new arguments, so its first quarter is timed. */
    bool alone = count == 1 || runner->pool->thread_count == 1;
    if (!alone && job->pace &&
        is_brief(atomic_load_explicit(job->pace, memory_order_relaxed), count)) {
        first = (count + 3) / 4;
        uint64_t start_ns = quoin_now_ns();
        job->run(job->context, 0, first, space);
        alone = is_brief(note_pace(job, start_ns, first), count - first);
    }
    if (alone) {
        job->run(job->context, first, count, space);
        return true;
    }

    offer(runner, job, first);
    uint64_t start_ns = quoin_now_ns(), done = work(runner, 0, space);
    if (job->pace && done)
        note_pace(job, start_ns, done);
    withdraw(runner);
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
    quoin_cpu_pool *pool = quoin_alloc_zeroed(1, sizeof *pool + thread_count * sizeof(helper));
    if (!pool)
        return quoin_error_no_memory();
    pthread_mutex_init(&pool->mutex, NULL);
    quoin_condition_init(&pool->offered);
    quoin_condition_init(&pool->helped);
    pool->thread_count = thread_count;
    for (; pool->started_count + 1 < thread_count; pool->started_count++) {
        helper *next = &pool->helpers[pool->started_count];
        next->pool = pool;
        quoin_error *error =
            quoin_thread_start(&next->thread, QUOIN_CPU_STACK_BYTES, helper_main, next);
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
    pool->stopping = true;
    pthread_cond_broadcast(&pool->offered);
    pthread_mutex_unlock(&pool->mutex);
    for (uint32_t i = 0; i < pool->started_count; i++) {
        pthread_join(pool->helpers[i].thread, NULL);
        quoin_free(pool->helpers[i].scratch.block);
    }
    pthread_cond_destroy(&pool->offered);
    pthread_cond_destroy(&pool->helped);
    pthread_mutex_destroy(&pool->mutex);
    quoin_free(pool);
}
