/* Autotuning. The slow candidate does thousands of times the work, so no test depends on speed. */
#include <unistd.h>

#include "folder.h"

enum { COUNT = 256, BYTES = COUNT * sizeof(uint32_t) };

static const char source[] =
    "kernel void bump(global uint *out, global const uint *in, uint turns) {\n"
    "    size_t i = get_global_id(0);\n"
    "    uint x = in[i];\n"
    "    for (uint turn = 0; turn < turns; turn++)\n"
    "        x = (x ^ x >> 7) * 2654435761u + 1;\n"
    "    out[i] = in[i] + (x == 0x12345678 ? 0 : 1);\n"
    "}\n";

typedef struct job {
    quoin_device *device;
    quoin_stream *stream;
    quoin_kernel *bump, *broken;
    quoin_buffer *data;
} job;

static quoin_kernel *kernel_from(quoin_device *device, const char *text) {
    quoin_program *program = quoin_program_create(device, &(quoin_program_desc){.source = text});
    quoin_kernel *kernel = quoin_kernel_create(program, "bump");
    quoin_program_release(program);
    return kernel;
}

static job job_open(fixture *t) {
    job j = {.device = open_with_cache(t, "cache")};
    j.stream = quoin_device_stream(j.device);
    j.bump = kernel_from(j.device, source);
    j.broken = kernel_from(j.device, "kernel void bump() { nonsense; }");
    j.data = quoin_buffer_create(j.stream, &(quoin_buffer_desc){.size = BYTES, .zeroed = true});
    return j;
}

static void job_close(job *j) {
    QUOIN_RELEASE(j->data, j->bump, j->broken, j->device);
}

static void expect_all(job *j, uint32_t expected) {
    uint32_t values[COUNT];
    expect_success(quoin_read(j->stream, j->data, 0, values, BYTES));
    for (size_t i = 0; i < COUNT; i++)
        assert_int_equal(values[i], expected);
}

/* In place. Slow, broken, faulty, and then fast with the given number of work-items. */
static size_t tune(job *j, const char *key, size_t fast_items) {
    const quoin_launch_desc slow = {QUOIN_ITEMS(COUNT), .group_size = {64},
                                    QUOIN_ARGS(j->data, j->data, 100000)};
    const quoin_launch_desc faulty = {QUOIN_ITEMS(COUNT + 64), .group_size = {64},
                                      QUOIN_ARGS(j->data, j->data, 0)};
    const quoin_launch_desc fast = {QUOIN_ITEMS(fast_items), .group_size = {64},
                                    QUOIN_ARGS(j->data, j->data, 0)};
    const quoin_candidate candidates[] = {{.kernel = j->bump, .launch = &slow},
                                          {.kernel = j->broken, .launch = &slow},
                                          {.kernel = j->bump, .launch = &faulty},
                                          {.kernel = j->bump, .launch = &fast}};
    size_t chosen;
    quoin_error *error;
    quoin_tune(j->stream, &(quoin_tune_desc){key, candidates, 4, &chosen, &error, {0}});
    expect_success(error);
    expect_success(quoin_stream_sync(j->stream));
    return chosen;
}

static uint64_t launches_to_tune(job *j, const char *key) {
    uint64_t before = quoin_device_stats(j->device).launches;
    assert_int_equal(tune(j, key, COUNT), 3);
    return quoin_device_stats(j->device).launches - before;
}

static void cut_short(const char *path) {
    if (strstr(path, ".tuning"))
        assert_int_equal(truncate(path, 80), 0);
}

static void the_fastest_applies_exactly_once_and_is_remembered(void **state) {
    job j = job_open(*state);
    assert_true(launches_to_tune(&j, "bump") > 1);
    expect_all(&j, 1);
    assert_int_equal(launches_to_tune(&j, "bump"), 1);
    assert_true(launches_to_tune(&j, "another key") > 1);
    expect_all(&j, 3);
    job_close(&j);
    assert_int_equal(describe_cache(*state).tunings, 2);

    j = job_open(*state);
    assert_int_equal(launches_to_tune(&j, "bump"), 1);
    for_each_entry(*state, cut_short);
    assert_true(launches_to_tune(&j, "another key") > 1);
    expect_all(&j, 2);
    job_close(&j);
}

static void a_winner_that_does_not_fit_falls_back(void **state) {
    job j = job_open(*state);
    assert_int_equal(tune(&j, "bump", COUNT), 3);
    assert_int_equal(tune(&j, "bump", SIZE_MAX / 2), 0);
    uint64_t before = quoin_device_stats(j.device).launches;
    assert_int_equal(tune(&j, "bump", SIZE_MAX / 2), 0);
    assert_int_equal(tune(&j, "bump", COUNT), 3);
    assert_int_equal(quoin_device_stats(j.device).launches, before + 2);
    expect_all(&j, 4);
    job_close(&j);
}

static void with_no_candidate_the_outputs_get_every_reason(void **state) {
    job j = job_open(*state);
    quoin_buffer *out = quoin_buffer_create(j.stream, &(quoin_buffer_desc){.size = BYTES});
    const quoin_launch_desc faulty = {QUOIN_ITEMS(COUNT + 64), .group_size = {64},
                                      QUOIN_ARGS(out, quoin_in(j.data), 0)};
    const quoin_launch_desc negative = {QUOIN_ITEMS(COUNT), QUOIN_ARGS(out, j.data, -1)};
    const quoin_candidate candidates[] = {{j.broken, &faulty, "first", {0}},
                                          {j.bump, &faulty, "second", {0}},
                                          {j.bump, &negative, "third", {0}}};
    size_t chosen;
    assert_int_equal(
        quoin_tune(j.stream, &(quoin_tune_desc){"none", candidates, 3, &chosen, NULL, {0}}),
        QUOIN_COMPILE_FAILED);

    assert_int_equal(chosen, SIZE_MAX);
    const char *message = expect_failure(*state, quoin_buffer_wait(out), QUOIN_COMPILE_FAILED);
    const char *const parts[] = {"'first'", "nonsense", "'second'", "256", "'third'", "turns"};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        assert_contains(message, parts[i]);
    expect_all(&j, 0);
    expect_failure(*state, quoin_stream_sync(j.stream), QUOIN_COMPILE_FAILED);
    assert_int_equal(describe_cache(*state).tunings, 0);
    assert_int_equal(quoin_tune(j.stream, NULL), QUOIN_INVALID_ARGUMENT);

    /* A failed input is the cause of every candidate's skip, and so of the outputs' failure. */
    const quoin_launch_desc onward = {QUOIN_ITEMS(COUNT), .group_size = {64},
                                      QUOIN_ARGS(j.data, out, 0)};
    const quoin_candidate pair[] = {{.kernel = j.bump, .launch = &onward},
                                    {.kernel = j.bump, .launch = &onward}};
    quoin_tune(j.stream,
               &(quoin_tune_desc){.key = "onward", .candidates = pair, .candidate_count = 2});
    assert_contains(expect_failure(*state, quoin_buffer_wait(j.data), QUOIN_COMPILE_FAILED),
                    "nonsense");
    quoin_buffer_release(out);
    job_close(&j);
}

static void views_that_overlap_share_their_scratch(void **state) {
    job j = job_open(*state);
    quoin_buffer *upper = quoin_buffer_view(j.data, BYTES / 2, BYTES / 2);
    quoin_buffer *tensor = quoin_buffer_tensor(
        upper, &(quoin_layout){.element_size = 4, .rank = 2, .shape = {2, COUNT / 4}});
    const quoin_launch_desc launch = {
        QUOIN_ITEMS(COUNT / 2), .group_size = {64},
        QUOIN_ARGS(tensor, quoin_range(j.data, BYTES / 2, BYTES / 2), 0)};
    const quoin_candidate pair[] = {{.kernel = j.bump, .launch = &launch},
                                    {.kernel = j.bump, .launch = &launch}};
    assert_int_equal(
        quoin_tune(j.stream,
                   &(quoin_tune_desc){.key = "views", .candidates = pair, .candidate_count = 2}),
        QUOIN_OK);
    uint32_t middle[2];
    expect_success(quoin_read(j.stream, j.data, BYTES / 2 - 4, middle, sizeof middle));
    assert_int_equal(middle[0], 0);
    assert_int_equal(middle[1], 1);
    QUOIN_RELEASE(upper, tensor);
    job_close(&j);
}

static void a_dry_run_compiles_and_times_nothing(void **state) {
    job j = job_open(*state);
    expect_success(quoin_stream_create(j.device, &(quoin_stream_desc){.dry_run = true}, &j.stream));
    assert_int_equal(tune(&j, "bump", COUNT), 0);
    assert_int_equal(quoin_device_stats(j.device).launches, 0);
    assert_int_equal(describe_cache(*state).kernels, 3); /* proved, partly proved, and checked */
    assert_int_equal(describe_cache(*state).tunings, 0);
    expect_all(&j, 0);
    quoin_stream_release(j.stream);
    job_close(&j);
}

static quoin_code tune_pair(job *j, quoin_kernel *first_kernel, const quoin_launch_desc *first,
                            const quoin_launch_desc *second) {
    const quoin_candidate pair[] = {{.kernel = first_kernel, .launch = first},
                                    {.kernel = j->bump, .launch = second}};
    return quoin_tune(j->stream,
                      &(quoin_tune_desc){.key = "pair", .candidates = pair, .candidate_count = 2});
}

static void a_candidate_that_is_passed_over_fails_nothing(void **state) {
    job j = job_open(*state);
    quoin_buffer *out = quoin_buffer_create(j.stream, &(quoin_buffer_desc){.size = BYTES});
    const quoin_launch_desc shifted = {QUOIN_ITEMS(COUNT), QUOIN_ARGS(0, j.data, out)};
    const quoin_launch_desc right = {QUOIN_ITEMS(COUNT), QUOIN_ARGS(out, j.data, 0)};
    assert_int_equal(tune_pair(&j, j.bump, &shifted, &right), QUOIN_OK);
    expect_all(&j, 0);
    expect_success(quoin_buffer_wait(out));
    quoin_buffer_release(out);
    job_close(&j);
}

static void misplaced_outputs_fail_as_they_do_in_a_launch(void **state) {
    job j = job_open(*state);
    const quoin_launch_desc shifted = {QUOIN_ITEMS(COUNT), QUOIN_ARGS(0, j.data, 0)};
    assert_int_equal(tune_pair(&j, j.bump, &shifted, &shifted), QUOIN_INVALID_ARGUMENT);
    expect_failure(*state, quoin_buffer_wait(j.data), QUOIN_INVALID_ARGUMENT);
    expect_failure(*state, quoin_stream_sync(j.stream), QUOIN_INVALID_ARGUMENT);
    quoin_tune(j.stream, NULL);
    expect_failure(*state, quoin_stream_sync(j.stream), QUOIN_INVALID_ARGUMENT);
    job_close(&j);
}

static void a_candidate_without_code_fails_no_input_of_the_others(void **state) {
    job j = job_open(*state);
    quoin_buffer *out = quoin_buffer_create(j.stream, &(quoin_buffer_desc){.size = BYTES});
    const quoin_launch_desc faulty = {QUOIN_ITEMS(COUNT + 1), QUOIN_ARGS(out, j.data, 0)};
    assert_int_equal(tune_pair(&j, j.broken, &faulty, &faulty), QUOIN_COMPILE_FAILED);
    expect_failure(*state, quoin_buffer_wait(out), QUOIN_COMPILE_FAILED);
    expect_all(&j, 0);
    quoin_buffer_release(out);
    job_close(&j);
}

static void failed_bytes_beside_the_arguments_stop_no_trial(void **state) {
    job j = job_open(*state);
    assert_int_equal(quoin_write(j.stream, j.data, BYTES / 2, NULL, 4), QUOIN_INVALID_ARGUMENT);
    const quoin_arg low = quoin_range(j.data, 16, 64), high = quoin_range(j.data, BYTES - 64, 64);
    const quoin_launch_desc launch = {QUOIN_ITEMS(16), QUOIN_ARGS(high, low, 0)};
    assert_int_equal(tune_pair(&j, j.bump, &launch, &launch), QUOIN_OK);
    uint32_t last;
    expect_success(quoin_read(j.stream, j.data, BYTES - 4, &last, sizeof last));
    assert_int_equal(last, 1);
    job_close(&j);
}

static void the_scratch_for_a_range_is_no_larger_than_the_range(void **state) {
    job j = job_open(*state);
    enum { LARGE = 32 << 20 };
    quoin_buffer *arena = quoin_buffer_create(j.stream, &(quoin_buffer_desc){.size = LARGE});
    const quoin_launch_desc launch = {QUOIN_ITEMS(COUNT),
                                      QUOIN_ARGS(quoin_range(arena, LARGE / 2, BYTES), j.data, 0)};
    assert_int_equal(tune_pair(&j, j.bump, &launch, &launch), QUOIN_OK);
    assert_true(quoin_memory_report(j.device).peak_reserved_bytes < LARGE + LARGE / 4);
    quoin_buffer_release(arena);
    job_close(&j);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        folder_test(the_fastest_applies_exactly_once_and_is_remembered),
        folder_test(a_winner_that_does_not_fit_falls_back),
        folder_test(with_no_candidate_the_outputs_get_every_reason),
        folder_test(views_that_overlap_share_their_scratch),
        folder_test(a_dry_run_compiles_and_times_nothing),
        folder_test(a_candidate_that_is_passed_over_fails_nothing),
        folder_test(misplaced_outputs_fail_as_they_do_in_a_launch),
        folder_test(a_candidate_without_code_fails_no_input_of_the_others),
        folder_test(failed_bytes_beside_the_arguments_stop_no_trial),
        folder_test(the_scratch_for_a_range_is_no_larger_than_the_range),
    };
    return RUN_ONCE_ON_EVERY_DEVICE(argc, argv, tests);
}
