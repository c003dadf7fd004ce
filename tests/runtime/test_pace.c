/* How launches are batched and sliced, from given times. No device runs here. */
#include "runtime/sched/pace.h"
#include "testing.h"

enum { UNITS = 10, GROUP_ITEMS = 256, MS = 1000000 };
enum { LIGHT = 0, LONG = QUOIN_MANIFEST_LONG_LOOPS | QUOIN_MANIFEST_HEAVY };

typedef struct bench {
    quoin_device device;
    quoin_scheduler scheduler;
    quoin_abi_parameter parameters[2];
    quoin_manifest manifest;
    quoin_pipeline pipeline;
    int32_t arguments[2];
    uint64_t busy_end; /* the groups from this one on end at once */
    quoin_command launch;
} bench;

static void given_gpu(bench *b, bool has_watchdog, uint32_t manifest_flags) {
    *b = (bench){
        .device = {.scheduler = &b->scheduler,
                   .limits = {.compute_units = UNITS, .has_watchdog = has_watchdog}},
        .manifest = {.flags = manifest_flags, .parameter_count = 2, .parameters = b->parameters},
        .pipeline = {.manifest = &b->manifest, .id = 1},
        .arguments = {100},
        .busy_end = UINT64_MAX,
        .launch = {.dispatch = {.pipeline = &b->pipeline,
                                .group_size = {GROUP_ITEMS, 1, 1},
                                .arguments = b->arguments}}};
    for (uint32_t i = 0; i < QUOIN_COUNT(b->parameters); i++)
        b->parameters[i] = (quoin_abi_parameter){.kind = QUOIN_ABI_VALUE,
                                                 .type = QUOIN_ABI_INT,
                                                 .size = sizeof(int32_t),
                                                 .offset = i * sizeof(int32_t),
                                                 .qualifiers = QUOIN_ABI_STEERS_LOOP};
    assert_null(quoin_pace_open(&b->device));
}

QUOIN_UNSHARED static quoin_pace pace_of(bench *b, uint32_t groups) {
    memcpy(b->launch.dispatch.groups, (uint32_t[]){groups, 1, 1}, sizeof b->launch.dispatch.groups);
    return quoin_pace_command(&b->device, &b->launch);
}

static bool is_sliced(bench *b, uint32_t groups) {
    return pace_of(b, groups).is_sliced;
}

/* A batch of this many launches of one group has run. */
QUOIN_UNSHARED static void when_batch_took(bench *b, size_t count, uint64_t time_ns) {
    quoin_pace pace = pace_of(b, 1);
    quoin_command commands[50];
    for (size_t i = 0; i < count; i++)
        commands[i] = b->launch;
    quoin_sched_batch batch = {.commands = commands,
                               .count = count,
                               .cost_ns = count * pace.cost_ns,
                               .has_guess = pace.is_guess};
    quoin_pace_measure_batch(&b->device, &batch, time_ns);
}

typedef struct slicing {
    uint64_t slices, longest_ns, total_ns, last_groups;
} slicing;

/* On a GPU that runs `wave` groups at once, each wave in this time. The first `idle` groups end at
 * once. */
QUOIN_UNSHARED static slicing when_sliced(bench *b, uint32_t groups, uint64_t idle, uint64_t wave,
                                          uint64_t wave_ns) {
    assert_true(is_sliced(b, groups));
    slicing result = {0};
    quoin_slice_size size = quoin_pace_first_slice(&b->device, &b->launch.dispatch, groups);
    for (uint64_t done = 0, slice; done < groups; done += slice, result.slices++) {
        slice = QUOIN_MIN(size.groups, groups - done);
        uint64_t begin = QUOIN_MAX(done, idle), end = QUOIN_MIN(done + slice, b->busy_end);
        uint64_t busy = end > begin ? end - begin : 0;
        uint64_t time_ns = 5000 + slice * 10 + (busy + wave - 1) / wave * wave_ns;
        result.longest_ns = QUOIN_MAX(result.longest_ns, time_ns);
        result.total_ns += time_ns;
        result.last_groups = size.groups;
        quoin_pace_measure_slice(&size, slice, time_ns);
    }
    quoin_pace_remember(&b->device, &b->launch.dispatch, &size);
    return result;
}

/* ---- Slices ---- */

static void without_a_watchdog_only_a_huge_grid_is_sliced(void **state) {
    (void)state;
    bench b;
    given_gpu(&b, false, LONG);
    assert_false(is_sliced(&b, 100000));
    assert_false(pace_of(&b, 100000).wants_time);
    assert_true(is_sliced(&b, 100000000));
    quoin_pace_close(&b.device);
}

static void a_long_launch_runs_in_slices_of_about_the_pace(void **state) {
    (void)state;
    bench b;
    given_gpu(&b, true, LONG);
    for (int launch = 0; launch < 3; launch++) {
        slicing minute = when_sliced(&b, 1000000, 0, 100, 6 * MS);
        assert_true(minute.longest_ns <= 2 * QUOIN_PACE_NS);
        assert_true(minute.slices < 2 * UINT64_C(60000) * MS / QUOIN_PACE_NS);
    }
    quoin_pace_close(&b.device);
}

static void slices_fill_the_device_even_if_one_group_is_slow(void **state) {
    (void)state;
    bench b;
    given_gpu(&b, true, LONG);
    for (int launch = 0; launch < 5; launch++) {
        slicing slow = when_sliced(&b, 100000, 0, 320, 100 * MS);
        assert_true(slow.last_groups >= 320 && slow.longest_ns <= 301 * MS);
    }
    slicing one_wave = when_sliced(&b, 300, 0, 320, 100 * MS);
    for (int launch = 0; launch < 3; launch++)
        one_wave = when_sliced(&b, 300, 0, 320, 100 * MS);
    assert_int_equal(one_wave.slices, 1);
    quoin_pace_close(&b.device);
}

static void idle_groups_do_not_make_a_slice_of_all_the_busy_ones(void **state) {
    (void)state;
    /* Of 4,096 or 65,536 groups, these sixteenths are busy, for five seconds in all. */
    const uint64_t stretches[][2] = {{8, 16}, {12, 16}, {14, 16}, {0, 1}, {0, 4}, {7, 9}};
    for (size_t i = 0; i < 2 * QUOIN_COUNT(stretches); i++) {
        const uint64_t *stretch = stretches[i / 2], part = i % 2 ? 4096 : 256;
        bench b;
        given_gpu(&b, true, LONG);
        b.busy_end = stretch[1] * part;
        uint64_t wave_ns = UINT64_C(5000) * MS * UNITS / ((stretch[1] - stretch[0]) * part);
        for (int launch = 0; launch < 3; launch++) {
            slicing uneven = when_sliced(&b, 16 * part, stretch[0] * part, UNITS, wave_ns);
            assert_in_range(uneven.longest_ns, 1, QUOIN_MAX(200 * MS, 3 * wave_ns));
        }
        quoin_pace_close(&b.device);
    }
}

static void an_even_launch_soon_needs_few_slices(void **state) {
    (void)state;
    bench b;
    given_gpu(&b, true, LONG);
    slicing even = when_sliced(&b, 1000000, 0, 100, MS / 100);
    assert_in_range(even.slices, 256, 270);
    for (int launch = 0; launch < 3; launch++) {
        even = when_sliced(&b, 1000000, 0, 100, MS / 100);
        assert_in_range(even.slices, 4, 12);
    }
    quoin_pace_close(&b.device);
}

QUOIN_UNSHARED static void a_launch_that_the_watchdog_stopped_gets_smaller_slices(void **state) {
    (void)state;
    enum { GROUPS = 1000000, IDLE = GROUPS - GROUPS / 100 };
    bench b;
    given_gpu(&b, true, LONG);
    assert_true(when_sliced(&b, GROUPS, IDLE, 100, 50 * MS).longest_ns > 1000 * MS);
    quoin_slice_size stopped = quoin_pace_first_slice(&b.device, &b.launch.dispatch, GROUPS);

    quoin_pace_remember_stop(&b.device, &b.launch.dispatch, &stopped);

    for (int launch = 0; launch < 3; launch++)
        assert_in_range(when_sliced(&b, GROUPS, IDLE, 100, 50 * MS).longest_ns, 1, 260 * MS);
    quoin_pace_close(&b.device);
}

QUOIN_UNSHARED static void a_launch_that_proved_short_runs_whole_until_it_changes(void **state) {
    (void)state;
    bench b;
    given_gpu(&b, true, LONG);
    assert_false(is_sliced(&b, UNITS));
    when_sliced(&b, 5000, 0, 100, 1000);
    assert_false(is_sliced(&b, 5000));
    assert_true(is_sliced(&b, 500000));
    b.arguments[0] = 100000;
    assert_true(is_sliced(&b, 5000));
    b.arguments[0] = 101;
    assert_false(is_sliced(&b, 5000));
    b.pipeline.id++; /* another kernel at the same address */
    assert_true(is_sliced(&b, 5000));
    b.pipeline.id--;
    quoin_pace_forget(&b.device);
    assert_true(is_sliced(&b, 5000));
    quoin_pace_close(&b.device);
}

static void a_float_a_field_or_a_negative_number_may_give_the_trip_count(void **state) {
    (void)state;
    const struct {
        uint32_t type;
        int32_t before, alike, after;
    } cases[] = {{QUOIN_ABI_FLOAT, 0x42c80000, 0x42ca0000, 0x47c35000}, /* 100, 101, 100000 */
                 {QUOIN_ABI_OTHER, 100, 101, 100000},
                 {QUOIN_ABI_INT, -100, -101, -100000}};
    for (size_t i = 0; i < QUOIN_COUNT(cases); i++) {
        bench b;
        given_gpu(&b, true, LONG);
        b.parameters[0].type = cases[i].type;
        b.arguments[0] = cases[i].before;
        when_sliced(&b, 5000, 0, 100, 1000);
        b.arguments[0] = cases[i].alike;
        assert_false(is_sliced(&b, 5000));
        b.arguments[0] = cases[i].after;
        assert_true(is_sliced(&b, 5000));
        quoin_pace_close(&b.device);
    }
}

static void so_may_the_difference_of_two_numbers(void **state) {
    (void)state;
    bench b;
    given_gpu(&b, true, LONG);
    b.arguments[0] = 1 << 22;
    b.arguments[1] = (1 << 22) + 10;
    when_sliced(&b, 5000, 0, 100, 1000);
    b.arguments[1]++;
    assert_false(is_sliced(&b, 5000));
    b.arguments[1] = (1 << 23) - 1;
    assert_true(is_sliced(&b, 5000));
    quoin_pace_close(&b.device);
}

static void a_number_that_steers_no_loop_makes_no_new_kind(void **state) {
    (void)state;
    bench b;
    given_gpu(&b, true, LONG);
    b.parameters[1].qualifiers = 0;
    when_sliced(&b, 5000, 0, 100, 1000);
    b.arguments[1] = 1 << 20;
    assert_false(is_sliced(&b, 5000));
    quoin_pace_close(&b.device);
}

static void the_shape_of_a_tensor_with_windows_makes_a_new_kind(void **state) {
    (void)state;
    struct {
        quoin_abi_span span;
        quoin_abi_matrices stack;
    } block = {.span.size = 1 << 24, .stack = {.rows = 1 << 17, .columns = 64}};
    bench b;
    given_gpu(&b, true, LONG | QUOIN_MANIFEST_PRODUCTS);
    b.manifest.parameter_count = 1;
    b.parameters[0] = (quoin_abi_parameter){.matrices_offset = sizeof block.span};
    b.launch.dispatch.arguments = &block;
    when_sliced(&b, 5000, 0, 100, 1000);
    block.stack.columns = 100;
    assert_false(is_sliced(&b, 5000));
    block.stack = (quoin_abi_matrices){.rows = 64, .columns = 1 << 17};
    assert_true(is_sliced(&b, 5000));
    quoin_pace_close(&b.device);
}

/* ---- Batches ---- */

static void a_heavy_launch_fills_a_batch_until_it_is_measured(void **state) {
    (void)state;
    bench b;
    given_gpu(&b, true, QUOIN_MANIFEST_HEAVY);
    assert_int_equal(pace_of(&b, 1).cost_ns, QUOIN_PACE_NS);
    when_batch_took(&b, 1, 10 * MS);
    assert_int_equal(pace_of(&b, 1).cost_ns, 10 * MS);
    quoin_pace_close(&b.device);
}

static void estimates_follow_a_kernel_that_gets_slower_or_faster(void **state) {
    (void)state;
    bench b;
    given_gpu(&b, true, LONG);
    const uint64_t times_ns[] = {MS / 100, 2 * MS, MS / 100, 10 * MS, MS};
    for (size_t i = 0; i < QUOIN_COUNT(times_ns); i++) {
        uint64_t count = 0;
        for (int batch = 0; batch < 6; batch++) {
            count = QUOIN_MIN(QUOIN_PACE_NS / pace_of(&b, 1).cost_ns, 50);
            when_batch_took(&b, count, count * times_ns[i]);
        }
        uint64_t best = QUOIN_MIN(QUOIN_PACE_NS / times_ns[i], 50);
        assert_in_range(count, best / 3 + 1, best * 3 / 2);
    }
    quoin_pace_close(&b.device);
}

static void a_small_light_launch_is_short_whatever_held_up_its_batch(void **state) {
    (void)state;
    bench b;
    given_gpu(&b, true, LIGHT);
    assert_true(pace_of(&b, 1).cost_ns < QUOIN_PACE_NS / 50);
    when_batch_took(&b, 50, UINT64_C(1000) * MS);
    assert_true(pace_of(&b, 1).cost_ns < QUOIN_PACE_NS / 50);
    assert_false(pace_of(&b, 1).wants_time);
    assert_false(is_sliced(&b, 500));
    assert_true(is_sliced(&b, 50000));
    quoin_pace_close(&b.device);
}

static void hundreds_of_kinds_are_remembered(void **state) {
    (void)state;
    enum { KINDS = 400 };
    bench b;
    given_gpu(&b, true, LONG);
    for (b.pipeline.id = 0; b.pipeline.id < KINDS; b.pipeline.id++)
        when_batch_took(&b, 1, MS);
    size_t forgotten = 0;
    for (b.pipeline.id = 0; b.pipeline.id < KINDS; b.pipeline.id++)
        forgotten += pace_of(&b, 1).is_guess;
    assert_in_range(forgotten, 0, KINDS / 25);
    quoin_pace_close(&b.device);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_a_watchdog_only_a_huge_grid_is_sliced),
        cmocka_unit_test(a_long_launch_runs_in_slices_of_about_the_pace),
        cmocka_unit_test(slices_fill_the_device_even_if_one_group_is_slow),
        cmocka_unit_test(idle_groups_do_not_make_a_slice_of_all_the_busy_ones),
        cmocka_unit_test(an_even_launch_soon_needs_few_slices),
        cmocka_unit_test(a_launch_that_the_watchdog_stopped_gets_smaller_slices),
        cmocka_unit_test(a_launch_that_proved_short_runs_whole_until_it_changes),
        cmocka_unit_test(a_float_a_field_or_a_negative_number_may_give_the_trip_count),
        cmocka_unit_test(so_may_the_difference_of_two_numbers),
        cmocka_unit_test(a_number_that_steers_no_loop_makes_no_new_kind),
        cmocka_unit_test(the_shape_of_a_tensor_with_windows_makes_a_new_kind),
        cmocka_unit_test(a_heavy_launch_fills_a_batch_until_it_is_measured),
        cmocka_unit_test(estimates_follow_a_kernel_that_gets_slower_or_faster),
        cmocka_unit_test(a_small_light_launch_is_short_whatever_held_up_its_batch),
        cmocka_unit_test(hundreds_of_kinds_are_remembered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
