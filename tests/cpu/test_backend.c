/* The CPU back end: its pool, its settings, and what kernels may assume of their threads. */
#include <fenv.h>
#include <stdlib.h>

#include "backend/cpu/pool.h"
#include "conformance/fixture.h"

enum { MAX_PARTS = 5000, SCRATCH_BYTES = 1024 };

static const _Atomic uint32_t never;

typedef struct tally {
    atomic_uint runs[MAX_PARTS];
    atomic_bool bad_scratch;
} tally;

static void count_parts(const void *context, uint64_t first, uint64_t end, void *scratch) {
    tally *parts = (tally *)context;
    memset(scratch, (int)(first % 128), SCRATCH_BYTES);
    for (uint64_t part = first; part < end; part++)
        parts->runs[part]++;
    if ((uintptr_t)scratch % 128 || ((char *)scratch)[SCRATCH_BYTES - 1] != (char)(first % 128))
        parts->bad_scratch = true;
}

/* Returns NULL if every part of every job ran exactly once. */
static void *run_jobs(void *runner) {
    tally *parts = malloc(sizeof *parts);
    quoin_cpu_part_time part_time = 0;
    uint64_t seed = (uintptr_t)runner;
    bool right = true;
    for (int i = 0; i < 300; i++) {
        memset(parts, 0, sizeof *parts);
        quoin_cpu_job job = {.run = count_parts,
                             .context = parts,
                             .part_count = 1 + next_random(&seed) % (i % 3 ? 9 : MAX_PARTS),
                             .parts_per_call = 100,
                             .stop = &never,
                             .scratch_bytes = SCRATCH_BYTES,
                             .part_time = i % 2 ? &part_time : NULL};
        right &= quoin_cpu_run(runner, &job) && !parts->bad_scratch;
        for (uint64_t part = 0; part < MAX_PARTS; part++)
            right &= parts->runs[part] == (part < job.part_count);
    }
    free(parts);
    return right ? NULL : runner;
}

static void each_part_runs_once_when_runners_share_a_pool(void **state) {
    (void)state;
    for (uint32_t thread_count = 1; thread_count <= 7; thread_count += 3) {
        pthread_t threads[3];
        quoin_cpu_pool *pool = quoin_cpu_pool_create(&(quoin_cpu_pool_desc){
            .thread_count = thread_count, .runner_count = QUOIN_COUNT(threads)});
        for (uint32_t i = 0; i < QUOIN_COUNT(threads); i++)
            expect_success(
                quoin_thread_start(&threads[i], 0, run_jobs, quoin_cpu_pool_runner(pool, i)));
        for (int i = 0; i < 100; i++) {
            quoin_cpu_pool_trim(pool, i % 2);
            nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
        }
        for (size_t i = 0; i < QUOIN_COUNT(threads); i++) {
            void *wrong;
            pthread_join(threads[i], &wrong);
            assert_null(wrong);
        }
        quoin_cpu_pool_destroy(pool);
    }
}

static void rendezvous(const void *context, uint64_t first, uint64_t end, void *scratch) {
    (void)scratch;
    atomic_uint *absent = (atomic_uint *)context;
    *absent -= (unsigned)(end - first);
    for (uint64_t deadline_ns = quoin_now_ns() + UINT64_C(60000000000);
         *absent && quoin_now_ns() < deadline_ns;)
        sched_yield();
    if (*absent)
        *absent += 1000;
}

static void sleeping_workers_wake_and_run_in_parallel(void **state) {
    (void)state;
    quoin_cpu_pool *pool =
        quoin_cpu_pool_create(&(quoin_cpu_pool_desc){.thread_count = 4, .runner_count = 1});
    quoin_cpu_runner *runner = quoin_cpu_pool_runner(pool, 0);
    for (unsigned parts = 2; parts <= 4; parts++) {
        nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
        atomic_uint absent = parts;
        quoin_cpu_job job = {.run = rendezvous,
                             .context = &absent,
                             .part_count = parts,
                             .parts_per_call = 1,
                             .stop = &never};
        assert_true(quoin_cpu_run(runner, &job));
        assert_int_equal(absent, 0);
        assert_int_equal(quoin_cpu_pool_worker_count(pool), parts - 1);
    }
    quoin_cpu_pool_destroy(pool);
}

static void kernels_round_to_nearest_whatever_the_caller_does(void **state) {
    fixture *t = *state;
    quoin_program_desc desc = {
        .source = "kernel void nudge(global float *x) { x[get_global_id(0)] += 0x1p-30f; }"};
    float values[4096];
    for (size_t i = 0; i < QUOIN_COUNT(values); i++)
        values[i] = 1;
    fesetround(FE_UPWARD);
    quoin_device *device;
    expect_success(quoin_device_open(&(quoin_device_desc){.name = "cpu"}, &device));
    fixture own = {.device = device, .stream = quoin_device_stream(device), .objects = t->objects};
    quoin_kernel *nudge = given_kernel_from(&own, &desc, "nudge");
    quoin_buffer *x = given_buffer(&own, values, sizeof values);
    for (int i = 0; i < 20; i++) {
        quoin_launch(own.stream, nudge, &(quoin_launch_desc){QUOIN_ITEMS(4096), QUOIN_ARGS(x)});
        expect_success(quoin_buffer_wait(x));
    }
    int mode = fegetround();
    fesetround(FE_TONEAREST);
    assert_int_equal(mode, FE_UPWARD);
    expect_array(&own, x, values);
    t->objects = own.objects;
    quoin_device_release(device);
}

static void expect_setting_refused(fixture *t, const char *name, const char *value) {
    const char *before = getenv(name);
    char *kept = before ? strdup(before) : NULL;
    setenv(name, value, 1);
    quoin_device *device;
    quoin_error *error = quoin_device_open(&(quoin_device_desc){.name = "cpu"}, &device);
    if (kept)
        setenv(name, kept, 1);
    else
        unsetenv(name);
    free(kept);
    assert_contains(expect_failure(t, error, QUOIN_INVALID_ARGUMENT), name);
}

static void a_bad_setting_is_named(void **state) {
    expect_setting_refused(*state, "QUOIN_CPU_ISA", "sse");
    expect_setting_refused(*state, "QUOIN_CPU_THREADS", "0");
    expect_setting_refused(*state, "QUOIN_CPU_THREADS", "2x");
}

static void long_fills_and_copies_are_exact(void **state) {
    enum { BYTES = 3 << 19 };
    fixture *t = *state;
    quoin_buffer *from = given_buffer(t, NULL, BYTES), *to = given_buffer(t, NULL, BYTES);
    uint8_t pattern[128], *expected = given_memory(t, BYTES);
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = (uint8_t)(i + 1);
    const size_t sizes[] = {1, 3, 127, 128};
    for (size_t i = 0; i < QUOIN_COUNT(sizes); i++) {
        size_t length = (BYTES - 200) / sizes[i] * sizes[i];
        quoin_fill(t->stream, from, 5, length, pattern, sizes[i]);
        quoin_copy(t->stream, to, 2, from, 5, length);
        for (size_t at = 0; at < length; at++)
            expected[2 + at] = pattern[at % sizes[i]];
        assert_memory_equal(when_read(t, to, BYTES), expected, BYTES);
    }
}

static void a_grid_may_be_tall_or_deep(void **state) {
    enum { GROUPS = 70001 };
    fixture *t = *state;
    quoin_program_desc desc = {.source = "kernel void mark(global uint *out) {"
                                         "    out[get_group_id(1) + get_group_id(2)] +="
                                         "        get_num_groups(1) * get_num_groups(2); }"};
    quoin_kernel *mark = given_kernel_from(t, &desc, "mark");
    quoin_buffer *out = given_buffer(t, NULL, GROUPS * sizeof(uint32_t));
    quoin_launch(
        t->stream, mark,
        &(quoin_launch_desc){QUOIN_GROUPS(1, GROUPS, 1), .group_size = {1}, QUOIN_ARGS(out)});
    quoin_launch(
        t->stream, mark,
        &(quoin_launch_desc){QUOIN_GROUPS(1, 1, GROUPS), .group_size = {1}, QUOIN_ARGS(out)});
    const uint32_t *marks = when_read(t, out, GROUPS * sizeof(uint32_t));
    for (size_t i = 0; i < GROUPS; i++)
        assert_int_equal(marks[i], 2 * GROUPS);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_part_runs_once_when_runners_share_a_pool),
        cmocka_unit_test(sleeping_workers_wake_and_run_in_parallel),
        device_test(kernels_round_to_nearest_whatever_the_caller_does),
        device_test(a_bad_setting_is_named),
        device_test(a_grid_may_be_tall_or_deep),
        device_test(long_fills_and_copies_are_exact),
    };
    setenv("QUOIN_DEVICE", "cpu", 1);
    setenv("QUOIN_CPU_ISA", "portable", 0);
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
