/* Work that takes many times as long as Metal's watchdog allows, through the public API.
 *
 * A launch takes QUOIN_TEST_MILLISECONDS of the simulator's time, and a wait twice that. The work
 * is sized on a device of its own, so the device under test has measured nothing.
 *
 * The host's speed varies, so a size is only an estimate. Work that ends within the watchdog's time
 * proves nothing: it is doubled, and tried again on a new device.
 */
#include <quoin/quoin.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "metal/rig.h"

enum { WATCHDOG_MS = 300, GROUP_ITEMS = 64, FIXED_STEPS = 4000, SEED = 3, LINK_MS = 20 };

static const char native_source[] =
    MSL "kernel void counted(device uint *out [[buffer(0)]], constant uint &seed [[buffer(1)]],\n"
        "                    constant uint &steps [[buffer(2)]],\n"
        "                    uint i [[thread_position_in_grid]]) {\n"
        "    uint x = seed;\n"
        "    for (uint k = 0; i == 0 && k < steps; k++) x = x * x + 1;\n"
        "    if (i == 0) out[0] += x;\n"
        "}\n";

typedef struct job {
    const char *kernel;
    bool is_native, is_indirect;
    uint32_t groups, steps;
    uint32_t idle_before, idle_after; /* groups */
} job;

typedef struct setup {
    quoin_device *device;
    quoin_stream *stream, *other;
    quoin_kernel *kernel;
    quoin_buffer *out;
} setup;

static double launch_ms = 700;

static double processor_ms(void) {
    return (double)clock() * 1000 / CLOCKS_PER_SEC;
}

static quoin_buffer *zeros(quoin_stream *stream, size_t words) {
    quoin_buffer *buffer = quoin_buffer_create(stream, &(quoin_buffer_desc){.size = 4 * words});
    quoin_fill(stream, buffer, 0, 4 * words, "", 1);
    return buffer;
}

static setup given_job(const job *j) {
    setup s = {0};
    quoin_sim_set_watchdog(WATCHDOG_MS);
    expect_success(quoin_device_open(&(quoin_device_desc){.name = "metal"}, &s.device));
    expect_success(quoin_stream_create(s.device, NULL, &s.stream));
    expect_success(quoin_stream_create(s.device, NULL, &s.other));
    char options[32];
    snprintf(options, sizeof options, "-DFIXED_STEPS=%d", FIXED_STEPS);
    quoin_program_desc ours = {.path = QUOIN_SOURCE_DIR "/tests/metal/watchdog.cl",
                               .options = options};
    quoin_program_desc native = {.source = native_source, .language = QUOIN_LANGUAGE_MSL};
    quoin_program *program = quoin_program_create(s.device, j->is_native ? &native : &ours);
    s.kernel = quoin_kernel_create(program, j->kernel);
    quoin_program_release(program);
    s.out = zeros(s.stream, j->groups);
    return s;
}

static void setup_close(setup *s) {
    expect_success(quoin_stream_sync(s->stream));
    expect_success(quoin_stream_sync(s->other));
    QUOIN_RELEASE(s->out, s->kernel, s->stream, s->other, s->device);
}

static void when_launched(const setup *s, quoin_stream *stream, const job *j) {
    quoin_launch_desc desc = {
        .group_size = {GROUP_ITEMS},
        QUOIN_ARGS(s->out, (uint32_t)SEED, j->steps, j->idle_before, j->groups - j->idle_after)};
    if (strcmp(j->kernel, "counted") != 0)
        desc.arg_count = 2;
    else if (j->is_native)
        desc.arg_count = 3;
    const uint32_t counts[3] = {j->groups, 1, 1};
    if (j->is_indirect) {
        desc.indirect = quoin_buffer_create(
            stream, &(quoin_buffer_desc){.size = sizeof counts, .data = counts});
    } else {
        desc.dimensions = 1;
        desc.groups[0] = j->groups;
    }
    assert_int_equal(quoin_launch(stream, s->kernel, &desc), QUOIN_OK);
    quoin_buffer_release(desc.indirect);
}

static void expect_result(quoin_stream *stream, quoin_buffer *out, const job *j, uint32_t times) {
    uint32_t x = SEED, *got = calloc(j->groups, sizeof *got);
    for (uint32_t i = 0; i < j->steps; i++)
        x = x * x + 1;
    expect_success(quoin_read(stream, out, 0, got, j->groups * sizeof *got));
    for (uint32_t group = 0; group < j->groups; group++) {
        bool is_busy = group >= j->idle_before && group < j->groups - j->idle_after;
        assert_int_equal(got[group], is_busy ? (uint32_t)((x + group) * times) : 0);
    }
    free(got);
}

/* Scales the job's steps, or its groups, so that it takes this long. */
static void size_job(job *j, uint32_t *amount, double ms) {
    setup s = given_job(j);
    double start_ms = 0;
    for (int run = 0; run < 2; run++) {
        start_ms = processor_ms();
        when_launched(&s, s.stream, j);
        expect_success(quoin_stream_sync(s.stream));
    }
    *amount = (uint32_t)(*amount * ms / (processor_ms() - start_ms));
    setup_close(&s);
}

static bool outlasted_the_watchdog(double start_ms) {
    double took_ms = processor_ms() - start_ms;
    print_message("it took %.0f ms\n", took_ms);
    return took_ms > WATCHDOG_MS;
}

static void double_amount(uint32_t *amount) {
    assert_in_range(*amount, 1, UINT32_MAX / 2);
    *amount *= 2;
}

/* ---- Long launches ---- */

/* Expects the right results, and says whether every launch was long. */
static bool try_launches(const job *j, uint32_t times) {
    setup s = given_job(j);
    bool are_long = true;
    for (uint32_t done = 1; done <= times && are_long; done++) {
        double start_ms = processor_ms();
        when_launched(&s, s.stream, j);
        expect_result(s.stream, s.out, j, done);
        are_long = outlasted_the_watchdog(start_ms);
    }
    setup_close(&s);
    return are_long;
}

static void expect_long_launch(job j, uint32_t times) {
    while (!try_launches(&j, times))
        double_amount(&j.steps);
}

static job counted_job(uint32_t idle_before, uint32_t busy, uint32_t idle_after, double ms) {
    job one = {"counted", .groups = 1, .steps = 1 << 23};
    size_job(&one, &one.steps, ms / busy);
    return (job){"counted", .groups = idle_before + busy + idle_after, .steps = one.steps,
                 .idle_before = idle_before, .idle_after = idle_after};
}

static void a_long_launch_lives_the_first_time_and_the_next(void **state) {
    (void)state;
    expect_long_launch(counted_job(0, 128, 0, launch_ms), 2);
}

static void so_does_one_whose_first_groups_are_idle_or_whose_counts_are_indirect(void **state) {
    (void)state;
    job j = counted_job(3584, 512, 0, launch_ms);
    j.is_indirect = true;
    expect_long_launch(j, 1);
}

static void so_does_one_whose_last_groups_are_idle(void **state) {
    (void)state;
    expect_long_launch(counted_job(0, 256, 3840, launch_ms), 2);
}

/* A stall of the host shrinks the slices, and may split the work well enough for it to live. So
 * this tries again, on a device that has measured nothing. */
static setup given_stopped_launch(job *j) {
    enum { MAX_TRIES = 12 };
    for (int tries = 1;; tries++) {
        setup s = given_job(j);
        double start_ms = processor_ms();
        when_launched(&s, s.stream, j);
        quoin_error *error = quoin_stream_sync(s.stream);
        if (error || tries == MAX_TRIES) {
            assert_int_equal(quoin_error_code(error), QUOIN_WATCHDOG);
            quoin_error_release(error);
            return s;
        }
        /* The watchdog times each slice by itself, and the work may fall in two. */
        bool was_long = processor_ms() - start_ms > 2 * WATCHDOG_MS;
        expect_result(s.stream, s.out, j, 1);
        setup_close(&s);
        if (!was_long)
            double_amount(&j->steps);
    }
}

/* All its work is in as few groups as the first try takes for one slice. */
static void one_that_is_stopped_all_the_same_lives_the_next_time(void **state) {
    (void)state;
    job j = counted_job(4096 - 16, 16, 0, 3 * WATCHDOG_MS);
    setup s = given_stopped_launch(&j);

    quoin_fill(s.stream, s.out, 0, j.groups * sizeof(uint32_t), "", 1);
    when_launched(&s, s.stream, &j);

    expect_result(s.stream, s.out, &j, 1);
    setup_close(&s);
}

static void a_long_launch_without_long_loops_lives(void **state) {
    (void)state;
    job jobs[] = {{"fixed", .groups = 64, .steps = FIXED_STEPS},
                  {"light", .groups = 8192, .steps = 1}};
    for (size_t i = 0; i < QUOIN_COUNT(jobs); i++) {
        size_job(&jobs[i], &jobs[i].groups, launch_ms);
        while (!try_launches(&jobs[i], 1))
            double_amount(&jobs[i].groups);
    }
}

/* ---- Long waits ---- */

/* Expects the right results, and says whether both waits were long. The first chain is enqueued
 * before anything is measured, and the second after. */
static bool try_waits(const job *link, const uint32_t chains[2]) {
    setup s = given_job(link);
    quoin_buffer *copy = zeros(s.other, 1);
    bool are_long = true;
    for (uint32_t chain = 0, links = 0; chain < 2 && are_long; chain++) {
        double start_ms = processor_ms();
        for (uint32_t i = 0; i < chains[chain]; i++, links++)
            when_launched(&s, s.stream, link);
        quoin_copy(s.other, copy, 0, s.out, 0, sizeof(uint32_t));
        expect_result(s.other, copy, link, links);
        are_long = outlasted_the_watchdog(start_ms);
    }
    quoin_buffer_release(copy);
    setup_close(&s);
    return are_long;
}

/* Each link of the chain is one group, which no slices can shorten. */
static void expect_long_wait(bool is_native, double ms) {
    job link = {"counted", .is_native = is_native, .groups = 1, .steps = 1 << 23};
    size_job(&link, &link.steps, LINK_MS);
    const uint32_t chains[] = {(uint32_t)(ms / LINK_MS), 2 * WATCHDOG_MS / LINK_MS};
    while (!try_waits(&link, chains))
        double_amount(&link.steps);
}

static void a_stream_waits_long_for_another_and_lives(void **state) {
    (void)state;
    expect_long_wait(false, 2 * launch_ms);
}

static void so_it_does_for_native_kernels(void **state) {
    (void)state;
    expect_long_wait(true, 2 * WATCHDOG_MS);
}

/* The calls show where the wait was, so the watchdog can give a slow host all the time it needs. */
static void a_wait_that_is_far_off_stays_on_the_host(void **state) {
    (void)state;
    job slow = counted_job(0, 1, 0, WATCHDOG_MS);
    setup s = given_job(&slow);
    quoin_sim_set_watchdog(100 * WATCHDOG_MS);
    quoin_buffer *copy = zeros(s.other, 1);
    for (uint32_t round = 1; round <= 2; round++) {
        when_launched(&s, s.stream, &slow);
        when_launched(&s, s.stream, &slow);
        quoin_copy(s.other, copy, 0, s.out, 0, sizeof(uint32_t));
        expect_result(s.other, copy, &slow, 2 * round);
    }
    assert_int_equal(quoin_sim_calls("encodeWaitForEvent:value:"), 0);
    quoin_buffer_release(copy);
    setup_close(&s);
}

static void a_wait_that_is_near_is_left_to_the_gpu(void **state) {
    (void)state;
    job quick = {"light", .groups = 1, .steps = 1};
    setup s = given_job(&quick);
    quoin_buffer *copy = zeros(s.other, 1);
    expect_success(quoin_stream_sync(s.stream));
    quoin_sim_hold_handlers(true);
    when_launched(&s, s.stream, &quick);
    quoin_copy(s.other, copy, 0, s.out, 0, sizeof(uint32_t));
    quoin_stream_flush(s.other);
    uint64_t waits = quoin_sim_calls("encodeWaitForEvent:value:");
    quoin_sim_hold_handlers(false);
    assert_true(waits > 0);
    expect_result(s.other, copy, &quick, 1);
    quoin_buffer_release(copy);
    setup_close(&s);
}

/* The application's own work may wait for this thread, as these handlers do. */
static void a_flush_does_not_wait_for_another_shared_stream(void **state) {
    (void)state;
    job quick = {"light", .groups = 1, .steps = 1};
    setup s = given_job(&quick);
    quoin_buffer *copy = zeros(s.other, 1);
    assert_non_null(quoin_stream_native(s.stream));
    assert_non_null(quoin_stream_native(s.other));
    quoin_sim_hold_handlers(true);
    when_launched(&s, s.stream, &quick);
    quoin_copy(s.other, copy, 0, s.out, 0, sizeof(uint32_t));

    quoin_stream_flush(s.other);

    quoin_sim_hold_handlers(false);
    expect_result(s.other, copy, &quick, 1);
    quoin_buffer_release(copy);
    setup_close(&s);
}

int main(int argc, char **argv) {
    rig_select_simulator();
    const char *setting = getenv("QUOIN_TEST_MILLISECONDS");
    if (setting)
        launch_ms = strtod(setting, NULL);
    const struct CMUnitTest tests[] = {
        rig_test(a_long_launch_lives_the_first_time_and_the_next),
        rig_test(so_does_one_whose_first_groups_are_idle_or_whose_counts_are_indirect),
        rig_test(so_does_one_whose_last_groups_are_idle),
        rig_test(one_that_is_stopped_all_the_same_lives_the_next_time),
        rig_test(a_long_launch_without_long_loops_lives),
        rig_test(a_stream_waits_long_for_another_and_lives),
        rig_test(so_it_does_for_native_kernels),
        rig_test(a_wait_that_is_far_off_stays_on_the_host),
        rig_test(a_wait_that_is_near_is_left_to_the_gpu),
        rig_test(a_flush_does_not_wait_for_another_shared_stream),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
