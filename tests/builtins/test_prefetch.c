/* quoin_group_prefetch changes nothing but a kernel's speed. */
#include "conformance/fixture.h"

enum { COUNT = 1001, LARGE_COUNT = 1 << 20 };

static const char file[] = "builtins/prefetch.cl";

static quoin_buffer *given_ramp(fixture *t, size_t count) {
    int32_t *values = given_memory(t, count * sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = (int32_t)i;
    return given_buffer(t, values, count * sizeof *values);
}

static void expect_ramp_from(fixture *t, quoin_buffer *y, size_t count, int32_t first) {
    const int32_t *found = when_read(t, y, count * sizeof *found);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(found[i], first + (int32_t)i);
}

static void a_range_need_not_be_in_its_buffer(void **state) {
    fixture *t = *state;
    static const struct {
        int64_t offset;
        uint64_t bytes, rows, stride;
    } ranges[] = {
        {0, 4004, 1, 0},          {3, 1, 1, 0},        {4003, 100, 1, 0},
        {4004, 16, 1, 0},         {-64, 128, 3, 64},   {0, 0, 9, 16},
        {0, 16, 0, 16},           {1, 30, 1000, 33},   {INT64_MIN, 16, 2, INT64_MAX},
        {0, 64, 200, 1ULL << 33}, {4000, 64, 50, -80}, {5, UINT64_MAX, UINT64_MAX, UINT64_MAX},
    };
    quoin_kernel *kernels[] = {given_kernel(t, file, "any_range"),
                               given_unchecked_kernel(t, file, "any_range")};
    quoin_buffer *x = given_ramp(t, COUNT);
    for (size_t i = 0; i < 2 * (sizeof ranges / sizeof *ranges); i++) {
        quoin_buffer *y = given_buffer(t, NULL, quoin_buffer_size(x));
        quoin_launch(
            t->stream, kernels[i % 2],
            &(quoin_launch_desc){QUOIN_ITEMS(COUNT),
                                 QUOIN_ARGS(y, x, ranges[i / 2].offset, ranges[i / 2].bytes,
                                            ranges[i / 2].rows, ranges[i / 2].stride)});
        expect_ramp_from(t, y, COUNT, 1);
    }
}

static void it_does_not_read_its_buffer(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given_kernel(t, file, "only_prefetched");
    quoin_buffer *x = given_ramp(t, COUNT), *failed = given_buffer(t, NULL, 4);
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(COUNT), QUOIN_ARGS(failed, x, x)});
    expect_failure(t, quoin_stream_sync(t->stream), QUOIN_OUT_OF_BOUNDS);
    const quoin_arg others[] = {QUOIN_ARG(failed), quoin_null()};
    for (size_t i = 0; i < 2; i++) {
        quoin_buffer *y = given_buffer(t, NULL, quoin_buffer_size(x));
        quoin_launch(t->stream, kernel,
                     &(quoin_launch_desc){QUOIN_ITEMS(COUNT), QUOIN_ARGS(y, x, others[i])});
        expect_ramp_from(t, y, COUNT, 1);
    }
}

static void it_may_stand_anywhere(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given_kernel(t, file, "anywhere");
    quoin_buffer *x = given_ramp(t, COUNT);
    for (uint32_t count = 0; count < 4; count++) {
        quoin_buffer *y = given_buffer(t, NULL, quoin_buffer_size(x));
        quoin_launch(t->stream, kernel,
                     &(quoin_launch_desc){QUOIN_ITEMS(COUNT), QUOIN_ARGS(y, x, count)});
        expect_ramp_from(t, y, COUNT, 1);
    }
}

/* On CUDA, each launch prefetches what the one before it is still writing. */
static void a_kernel_still_sees_what_the_one_before_wrote(void **state) {
    fixture *t = *state;
    enum { LAUNCHES = 40 };
    quoin_kernel *kernel = given_kernel(t, file, "any_range");
    for (size_t count = COUNT; count <= LARGE_COUNT; count *= 32) {
        quoin_buffer *pair[] = {given_ramp(t, count), given_ramp(t, count)};
        for (size_t i = 0; i < LAUNCHES; i++)
            quoin_launch(
                t->stream, kernel,
                &(quoin_launch_desc){QUOIN_ITEMS(count),
                                     QUOIN_ARGS(pair[1 - i % 2], pair[i % 2], 0, 512, 256, 512)});
        expect_ramp_from(t, pair[0], count, LAUNCHES);
    }
}

static void a_program_keeps_its_own_function_of_that_name(void **state) {
    fixture *t = *state;
    static const char source[] = "void quoin_group_prefetch(global int *p, int x) { *p = x; }\n"
                                 "kernel void own(global int *y) { quoin_group_prefetch(y, 7); }\n";
    quoin_buffer *y = given_buffer(t, NULL, sizeof(int32_t));
    quoin_launch(t->stream, given_kernel_from(t, &(quoin_program_desc){.source = source}, "own"),
                 &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(y)});
    expect_ramp_from(t, y, 1, 7);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(a_range_need_not_be_in_its_buffer),
        device_test(it_does_not_read_its_buffer),
        device_test(it_may_stand_anywhere),
        device_test(a_kernel_still_sees_what_the_one_before_wrote),
        device_test(a_program_keeps_its_own_function_of_that_name),
    };
    fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
