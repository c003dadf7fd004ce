/* How launches are sliced, from given times. No device runs here. */
#include "runtime/sched/pace.h"
#include "testing.h"

enum { UNITS = 10, GROUP_ITEMS = 256, MS = 1000000 };

typedef struct bench {
    quoin_device device;
    quoin_scheduler scheduler;
    quoin_abi_parameter trips;
    quoin_manifest manifest;
    quoin_pipeline pipeline;
    int32_t argument;
    quoin_command launch;
} bench;

static void given_gpu(bench *b, bool has_watchdog, uint32_t manifest_flags) {
    *b = (bench){
        .device = {.scheduler = &b->scheduler,
                   .limits = {.compute_units = UNITS, .has_watchdog = has_watchdog}},
        .trips = {.kind = QUOIN_ABI_VALUE, .type = QUOIN_ABI_INT, .size = sizeof b->argument},
        .manifest = {.name = "k",
                     .flags = manifest_flags,
                     .parameter_count = 1,
                     .parameters = &b->trips},
        .pipeline = {.manifest = &b->manifest},
        .argument = 100,
        .launch = {.dispatch = {.pipeline = &b->pipeline,
                                .group_size = {GROUP_ITEMS, 1, 1},
                                .arguments = &b->argument}}};
    assert_null(quoin_pace_open(&b->device));
}

QUOIN_UNSHARED static bool is_sliced(bench *b, uint32_t groups) {
    memcpy(b->launch.dispatch.groups, (uint32_t[]){groups, 1, 1}, sizeof b->launch.dispatch.groups);
    return quoin_pace_command(&b->device, &b->launch).is_sliced;
}

typedef struct slicing {
    uint64_t slices, longest_ns, last_groups;
} slicing;

/* On a GPU that runs `wave` groups at once, each wave in this time. */
QUOIN_UNSHARED static slicing when_sliced(bench *b, uint64_t groups, uint64_t wave,
                                          uint64_t wave_ns) {
    slicing result = {0};
    quoin_slice_size size = quoin_pace_first_slice(&b->device, &b->launch.dispatch);
    for (uint64_t done = 0, slice; done < groups; done += slice, result.slices++) {
        slice = QUOIN_MIN(size.groups, groups - done);
        uint64_t time_ns = (slice + wave - 1) / wave * wave_ns;
        result.longest_ns = QUOIN_MAX(result.longest_ns, time_ns);
        result.last_groups = size.groups;
        quoin_pace_measure_slice(&size, slice, time_ns);
    }
    quoin_pace_remember(&b->device, &b->launch.dispatch, &size);
    return result;
}

static void without_a_watchdog_only_a_huge_grid_is_sliced(void **state) {
    (void)state;
    bench b;
    given_gpu(&b, false, QUOIN_MANIFEST_LONG_LOOPS);
    assert_false(is_sliced(&b, 100000));
    assert_true(is_sliced(&b, 100000000));
    quoin_pace_close(&b.device);
}

static void a_long_launch_runs_in_slices_of_about_the_pace(void **state) {
    (void)state;
    bench b;
    given_gpu(&b, true, QUOIN_MANIFEST_LONG_LOOPS);
    assert_true(is_sliced(&b, 1000000));
    slicing minute = when_sliced(&b, 1000000, 100, 6 * MS);
    assert_true(minute.longest_ns <= 2 * QUOIN_PACE_NS);
    assert_true(minute.slices < 2 * UINT64_C(60000) * MS / QUOIN_PACE_NS);
    assert_true(is_sliced(&b, 1000000));
    quoin_pace_close(&b.device);
}

static void slices_fill_the_device_even_if_one_group_is_slow(void **state) {
    (void)state;
    bench b;
    given_gpu(&b, true, QUOIN_MANIFEST_LONG_LOOPS);
    slicing slow = when_sliced(&b, 100000, 320, 100 * MS);
    assert_true(slow.last_groups >= 320 && slow.longest_ns <= 300 * MS);
    quoin_pace_close(&b.device);
}

QUOIN_UNSHARED static void a_launch_that_proved_short_runs_whole_until_it_changes(void **state) {
    (void)state;
    bench b;
    given_gpu(&b, true, QUOIN_MANIFEST_LONG_LOOPS);
    assert_false(is_sliced(&b, UNITS));
    assert_true(is_sliced(&b, 5000));
    when_sliced(&b, 5000, 100, 1000);
    assert_false(is_sliced(&b, 5000));
    assert_true(is_sliced(&b, 500000));
    b.argument = 100000;
    assert_true(is_sliced(&b, 5000));
    b.argument = 101;
    assert_false(is_sliced(&b, 5000));
    quoin_pace_forget(&b.device);
    assert_true(is_sliced(&b, 5000));
    quoin_pace_close(&b.device);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_a_watchdog_only_a_huge_grid_is_sliced),
        cmocka_unit_test(a_long_launch_runs_in_slices_of_about_the_pace),
        cmocka_unit_test(slices_fill_the_device_even_if_one_group_is_slow),
        cmocka_unit_test(a_launch_that_proved_short_runs_whole_until_it_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
