#include <math.h>
#include <stdio.h>

#include "base/text.h"
#include "runtime/launch/scalar.h"
#include "words.h"

static quoin_kernel *given_own(fixture *t, const char *name) {
    return given_kernel(t, "runtime/launches.cl", name);
}

/* The launch is refused with this message, and harms nothing. */
static void expect_refusal(fixture *t, quoin_kernel *kernel, quoin_code code, const char *text,
                           quoin_launch_desc desc) {
    quoin_error *error;
    desc.flags |= QUOIN_LAUNCH_REFUSE;
    desc.error = &error;
    assert_int_equal(quoin_launch(t->stream, kernel, &desc), code);
    assert_contains(expect_failure(t, error, code), text);
    expect_success(quoin_stream_sync(t->stream));
}

#define expect_invalid(t, kernel, text, ...) \
    expect_refusal(t, kernel, QUOIN_INVALID_ARGUMENT, text, (quoin_launch_desc){__VA_ARGS__})
#define expect_beyond_limit(t, kernel, text, ...) \
    expect_refusal(t, kernel, QUOIN_RESOURCE_LIMIT, text, (quoin_launch_desc){__VA_ARGS__})

static void values_reach_the_kernel_in_its_parameters_types(void **state) {
    fixture *t = *state;
    quoin_buffer *reals = given_buffer(t, NULL, 16), *integers = given_buffer(t, NULL, 48);
    const struct {
        int32_t a;
        float b;
    } pair = {-4, 2.5f};
    const int32_t vector[2] = {8, 9};
    quoin_launch(
        t->stream, given_own(t, "scalars"),
        &(quoin_launch_desc){QUOIN_ITEMS(1),
                             QUOIN_ARGS(quoin_null(), reals, integers, -128, (size_t)65535, -3.0,
                                        1ull << 40, 0.1, 3, -1.5f, quoin_bytes(&pair, sizeof pair),
                                        quoin_bytes(vector, sizeof vector))});
    expect_array(t, reals, ((const float[]){0.1f, 3, -1.5f, 2.5f}));
    expect_array(t, integers, ((const int64_t[]){-128, 65535, -3, 1ll << 40, -4, 9}));
}

static void a_scalar_converts_only_when_it_fits(void **state) {
    (void)state;
    const uint64_t none = 0xdead;
    const struct {
        quoin_arg arg;
        quoin_type type;
        uint64_t bits;
    } cases[] = {
        {QUOIN_ARG(127), QUOIN_TYPE_CHAR, 127},
        {QUOIN_ARG(128), QUOIN_TYPE_CHAR, none},
        {QUOIN_ARG(-129), QUOIN_TYPE_CHAR, none},
        {QUOIN_ARG(-1), QUOIN_TYPE_ULONG, none},
        {QUOIN_ARG(UINT64_MAX), QUOIN_TYPE_ULONG, UINT64_MAX},
        {QUOIN_ARG(UINT64_MAX), QUOIN_TYPE_LONG, none},
        {QUOIN_ARG(INT64_MIN), QUOIN_TYPE_LONG, 1ull << 63},
        {QUOIN_ARG(1ll << 32), QUOIN_TYPE_UINT, none},
        {QUOIN_ARG(2.5), QUOIN_TYPE_INT, none},
        {QUOIN_ARG(-0.0), QUOIN_TYPE_UINT, 0},
        {QUOIN_ARG(NAN), QUOIN_TYPE_INT, none},
        {QUOIN_ARG(1e300), QUOIN_TYPE_ULONG, none},
        {QUOIN_ARG(1e300), QUOIN_TYPE_FLOAT, none},
        {QUOIN_ARG(INFINITY), QUOIN_TYPE_FLOAT, 0x7f800000},
        {QUOIN_ARG(1 << 24), QUOIN_TYPE_FLOAT, 0x4b800000},
        {QUOIN_ARG((1 << 24) + 1), QUOIN_TYPE_FLOAT, none},
        {QUOIN_ARG(65504), QUOIN_TYPE_HALF, 0x7bff},
        {QUOIN_ARG(65536), QUOIN_TYPE_HALF, none},
        {QUOIN_ARG(65519.0), QUOIN_TYPE_HALF, 0x7bff},
        {QUOIN_ARG(65520.0), QUOIN_TYPE_HALF, none},
        {QUOIN_ARG(0x1.002p0), QUOIN_TYPE_HALF, 0x3c00},
        {QUOIN_ARG(0x1.006p0), QUOIN_TYPE_HALF, 0x3c02},
        {QUOIN_ARG(-0x1p-24), QUOIN_TYPE_HALF, 0x8001},
        {QUOIN_ARG(0x1p-25), QUOIN_TYPE_HALF, 0},
        {QUOIN_ARG(-INFINITY), QUOIN_TYPE_HALF, 0xfc00},
        {QUOIN_ARG(NAN), QUOIN_TYPE_BFLOAT, 0x7fc0},
        {QUOIN_ARG(3.14159f), QUOIN_TYPE_BFLOAT, 0x4049},
    };
    for (size_t i = 0; i < QUOIN_COUNT(cases); i++) {
        uint64_t bits;
        if (!quoin_scalar_convert(&cases[i].arg, cases[i].type, &bits))
            bits = none;
        if (bits != cases[i].bits)
            fail_msg("case %zu gives %#llx", i, (unsigned long long)bits);
    }
}

static void a_bad_argument_is_an_error_that_names_its_parameter(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_buffer *x = given_words(t, "x", 1);
    expect_invalid(t, k.set, "parameter 'value' has none", QUOIN_ITEMS(1), QUOIN_ARGS(x));
    expect_invalid(t, k.set, "takes 2 arguments, but was given 3", QUOIN_ITEMS(1),
                   QUOIN_ARGS(x, 1, 2));
    expect_invalid(t, k.set, "args is NULL", QUOIN_ITEMS(1), .arg_count = 2);
    expect_invalid(t, k.set, "parameter 'value'", QUOIN_ITEMS(1), QUOIN_ARGS(x, x));
    expect_invalid(t, k.set, "parameter 'out'", QUOIN_ITEMS(1), QUOIN_ARGS(1, 1));
    expect_invalid(t, k.set, "the int -1 does not fit type uint", QUOIN_ITEMS(1),
                   QUOIN_ARGS(x, -1));
    expect_invalid(t, k.set, "takes 4 bytes, but was given 3", QUOIN_ITEMS(1),
                   QUOIN_ARGS(x, quoin_bytes("ab", 3)));
    expect_invalid(t, k.set, "aligned to 4 bytes", QUOIN_ITEMS(1),
                   QUOIN_ARGS(quoin_range(x, 2, 8), 1));
    expect_invalid(t, k.set, "do not fit buffer 'x'", QUOIN_ITEMS(1),
                   QUOIN_ARGS(quoin_range(x, 4, SIZE_MAX), 1));
    expect_invalid(t, k.set, "the kernel writes it", QUOIN_ITEMS(1), QUOIN_ARGS(quoin_in(x), 1));
    expect_invalid(t, k.combine, "never writes it", QUOIN_ITEMS(1),
                   QUOIN_ARGS(x, quoin_out(x), x, 0));
    expect_invalid(t, k.set, "unknown", QUOIN_ITEMS(1), QUOIN_ARGS((quoin_arg){.kind = 99}, 1));
    expect_refusal(t, k.set, QUOIN_OUT_OF_MEMORY, "a null pointer is quoin_null()",
                   (quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS((quoin_buffer *)NULL, 1)});
    expect_words(t->stream, x, 1);
}

static void a_bad_launch_fails_its_outputs_and_spares_its_inputs(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_buffer *in = given_words(t, "in", 1), *out = given_words(t, "out", 2),
                 *lone = given_words(t, "lone", 3);
    quoin_launch(t->stream, k.combine,
                 &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(out, in, in)});
    expect_read_fails(t, out, QUOIN_INVALID_ARGUMENT);
    expect_words(t->stream, in, 1);

    /* With the output in the wrong place, its old bytes must not pass for the result. */
    quoin_launch(t->stream, k.set, &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(5, lone)});
    expect_read_fails(t, lone, QUOIN_INVALID_ARGUMENT);
}

static void a_bad_grid_is_an_error_that_says_why(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    const quoin_device_info *info = quoin_device_describe(t->device);
    quoin_kernel *reverse = given_own(t, "reverse");
    quoin_buffer *x = given_words(t, "x", 1);
    expect_invalid(t, k.set, "no grid", QUOIN_ARGS(x, 1));
    expect_invalid(t, k.set, "two grids", QUOIN_ITEMS(1), .groups = {1}, QUOIN_ARGS(x, 1));
    expect_invalid(t, k.set, "two grids", QUOIN_ITEMS(1), .indirect = x, QUOIN_ARGS(x, 1));
    expect_invalid(t, k.set, "leave that field 0", .dimensions = 1, .indirect = x,
                   QUOIN_ARGS(x, 1));
    expect_invalid(t, k.set, "not NULL", .indirect = NULL, QUOIN_ARGS(x, 1));
    expect_invalid(t, k.set, "not 4", .dimensions = 4, QUOIN_ARGS(x, 1));
    expect_invalid(t, k.set, "no dimensions", .items = {2}, QUOIN_ARGS(x, 1));
    expect_invalid(t, k.set, "an extent on axis 1", .dimensions = 1, .items = {2, 2},
                   QUOIN_ARGS(x, 1));
    expect_invalid(t, k.set, "a group size on axis 1", QUOIN_ITEMS(4), .group_size = {2, 2},
                   QUOIN_ARGS(x, 1));
    expect_invalid(t, k.set, "an origin on axis 2", QUOIN_ITEMS(4), .origin = {0, 0, 1},
                   QUOIN_ARGS(x, 1));
    expect_invalid(t, k.set, "overflow", QUOIN_ITEMS(2), .origin = {SIZE_MAX}, QUOIN_ARGS(x, 1));
    expect_beyond_limit(t, k.set, "groups on axis 0", QUOIN_ITEMS(SIZE_MAX), QUOIN_ARGS(x, 1));
    if (strcmp(quoin_device_describe(t->device)->backend, "metal") == 0)
        expect_beyond_limit(t, k.set, "work-items on axis 0", QUOIN_ITEMS((size_t)1 << 32),
                            QUOIN_ARGS(x, 1));
    expect_beyond_limit(t, k.set, "group size", QUOIN_GROUPS(1, 1),
                        .group_size = {info->max_group_size[0], info->max_group_size[1]},
                        QUOIN_ARGS(x, 1));
    expect_invalid(t, reverse, "stated group size", QUOIN_ITEMS(8), QUOIN_ARGS(x, quoin_local(32)));
    expect_invalid(t, reverse, "whole groups", QUOIN_ITEMS(9), .group_size = {8},
                   QUOIN_ARGS(x, quoin_local(32)));
    expect_beyond_limit(t, reverse, "local memory", QUOIN_ITEMS(8), .group_size = {8},
                        QUOIN_ARGS(x, quoin_local(info->max_local_bytes + 1)));
}

static void empty_grids_and_buffers_do_nothing(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_buffer *x = given_words(t, "x", 1),
                 *empty = keep_buffer(t, quoin_buffer_create(t->stream, NULL));
    assert_int_equal(
        quoin_launch(t->stream, k.set, &(quoin_launch_desc){QUOIN_GROUPS(4, 0), QUOIN_ARGS(x, 2)}),
        QUOIN_OK);
    assert_int_equal(when_set(t->stream, k, empty, 2), QUOIN_OK);
    assert_int_equal(quoin_copy(t->stream, empty, 0, x, BYTES, 0), QUOIN_OK);
    assert_int_equal(quoin_write(t->stream, empty, 0, NULL, 0), QUOIN_OK);
    expect_success(quoin_read(t->stream, empty, 0, NULL, 0));
    expect_success(quoin_buffer_wait(empty));
    assert_int_equal(quoin_device_stats(t->device).launches, 0);
    expect_words(t->stream, x, 1);
}

static void a_ragged_grid_with_an_origin_covers_exactly_its_items(void **state) {
    fixture *t = *state;
    enum { WIDTH = 37, HEIGHT = 11 };
    uint32_t expected[HEIGHT + 1][WIDTH + 1] = {{0}};
    quoin_buffer *out = given_buffer(t, NULL, sizeof expected);
    quoin_launch(t->stream, given_own(t, "ids"),
                 &(quoin_launch_desc){QUOIN_ITEMS(WIDTH, HEIGHT), .origin = {5, 2},
                                      QUOIN_ARGS(out, WIDTH + 1)});
    for (uint32_t y = 0; y < HEIGHT; y++)
        for (uint32_t x = 0; x < WIDTH; x++)
            expected[y][x] = 1000 * (y + 2) + x + 5;
    expect_elements(t, out, expected, sizeof expected / 4, 4);
}

static void an_indirect_launch_follows_the_kernel_that_writes_its_counts(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_stream *other = given_stream(t, NULL);
    quoin_buffer *words = given_words(t, "counts", 1), *x = given_words(t, "x", 0);
    quoin_buffer *counts = keep_buffer(t, quoin_buffer_view(words, 4, 12));
    quoin_buffer *count = keep_buffer(t, quoin_buffer_view(counts, 0, 4));
    const quoin_launch_desc desc = {.indirect = counts, .group_size = {8}, QUOIN_ARGS(x, 1)};
    rig_set_schedule(RIG_LAZY);
    when_set(other, k, count, 3);
    quoin_launch(t->stream, k.bump, &desc);
    when_set(other, k, count, 0);
    quoin_launch(t->stream, k.bump, &desc);
    expect_words(t->stream, keep_buffer(t, quoin_buffer_view(x, 0, 96)), 1);
    expect_words(t->stream, keep_buffer(t, quoin_buffer_view(x, 96, BYTES - 96)), 0);

    when_derived(other, k, count, x, FAILED_ASSERTION);
    quoin_launch(t->stream, k.bump, &desc);
    assert_contains(expect_read_fails(t, x, QUOIN_ASSERTION_FAILED), "it needs buffer 'counts'");
}

static void indirect_counts_beyond_the_limits_fail_the_outputs(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    const uint32_t *most = quoin_device_describe(t->device)->max_groups;
    assert_true(most[1] < UINT32_MAX);
    quoin_buffer *counts = given_buffer(t, (const uint32_t[]){1, most[1] + 1, 1}, 12),
                 *x = given_words(t, "x", 0);
    expect_invalid(t, k.bump, "the buffer has 8",
                   .indirect = keep_buffer(t, quoin_buffer_view(counts, 0, 8)), QUOIN_ARGS(x, 1));
    quoin_launch(t->stream, k.bump,
                 &(quoin_launch_desc){.indirect = counts, .group_size = {8}, QUOIN_ARGS(x, 1)});
    assert_contains(expect_read_fails(t, x, QUOIN_RESOURCE_LIMIT), "indirect count");
}

static void a_kernel_sees_a_tensors_layout(void **state) {
    fixture *t = *state;
    quoin_kernel *measure = given_own(t, "measure");
    quoin_buffer *out = given_buffer(t, NULL, 24), *x = given_words(t, "x", 0);
    quoin_layout layout = {.element_size = 4, .rank = 2, .shape = {3, 5}, .strides = {8, 1}};
    quoin_launch(
        t->stream, measure,
        &(quoin_launch_desc){QUOIN_ITEMS(1),
                             QUOIN_ARGS(out, keep_buffer(t, quoin_buffer_tensor(x, &layout)))});
    expect_array(t, out, ((const uint32_t[]){15, 2, 3, 5, 8, 1}));
    quoin_launch(t->stream, measure, &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(out, x)});
    expect_array(t, out, ((const uint32_t[]){WORDS, 1, WORDS, 1, 1, 0}));
    layout.element_size = 2;
    expect_invalid(t, measure, "the tensor's have 2", QUOIN_ITEMS(1),
                   QUOIN_ARGS(out, keep_buffer(t, quoin_buffer_tensor(x, &layout))));
}

static void keep_output(void *user, const char *text, size_t size) {
    quoin_text_append(user, text, size);
}

static void printed_text_has_arrived_when_a_wait_ends(void **state) {
    fixture *t = *state;
    static quoin_text output;
    given_device(t, &(quoin_device_desc){.print = keep_output, .user = &output});
    kernels k = given_kernels(t);
    quoin_kernel *say = given_own(t, "say");
    quoin_buffer *x = given_words(t, "x", (uint32_t)-12), *y = given_words(t, "y", 0);
    rig_stall(t->stream);
    quoin_launch(t->stream, say, &(quoin_launch_desc){QUOIN_ITEMS(2), QUOIN_ARGS(x)});
    when_derived(t->stream, k, y, x, FAILED_ASSERTION);
    quoin_launch(t->stream, say, &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(y)});
    rig_resume(t->stream);
    expect_failure(t, quoin_stream_sync(t->stream), QUOIN_ASSERTION_FAILED);
    assert_string_equal(quoin_text_string(&output),
                        "-12|    7|0xff|-3|-5000000000|1.50|q|text|100%\n"
                        "-12|    7|0xff|-3|-5000000000|1.50|q|text|100%\n");
    quoin_text_release(&output);
}

static void integer_division_by_zero_does_not_kill_the_process(void **state) {
    fixture *t = *state;
    quoin_buffer *data = given_buffer(t, (const int32_t[]){0, 7, 0, 0, INT32_MIN, -1}, 24);
    quoin_launch(t->stream, given_own(t, "divide"),
                 &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(data)});
    assert_int_equal(((const int32_t *)when_read(t, data, 24))[1], 7);
}

static void objects_of_another_device_are_refused(void **state) {
    fixture *t = *state;
    kernels k = given_kernels(t);
    quoin_device *device;
    expect_success(quoin_device_open(&(quoin_device_desc){.name = "cpu"}, &device));
    quoin_buffer *foreign = keep_buffer(
        t, quoin_buffer_create(quoin_device_stream(device), &(quoin_buffer_desc){.size = BYTES}));
    quoin_buffer *x = given_words(t, "x", 0);
    assert_int_equal(when_set(quoin_device_stream(device), k, x, 1), QUOIN_INVALID_ARGUMENT);
    assert_int_equal(when_set(t->stream, k, foreign, 1), QUOIN_INVALID_ARGUMENT);
    quoin_device_release(device);
    assert_contains(expect_failure(t, quoin_buffer_check(foreign), QUOIN_INVALID_ARGUMENT),
                    "another device");
    assert_contains(expect_read_fails(t, x, QUOIN_INVALID_ARGUMENT), "another device");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        rig_test(values_reach_the_kernel_in_its_parameters_types),
        rig_test(a_scalar_converts_only_when_it_fits),
        rig_test(a_bad_argument_is_an_error_that_names_its_parameter),
        rig_test(a_bad_launch_fails_its_outputs_and_spares_its_inputs),
        rig_test(a_bad_grid_is_an_error_that_says_why),
        rig_test(empty_grids_and_buffers_do_nothing),
        rig_test(a_ragged_grid_with_an_origin_covers_exactly_its_items),
        rig_test(an_indirect_launch_follows_the_kernel_that_writes_its_counts),
        rig_test(indirect_counts_beyond_the_limits_fail_the_outputs),
        rig_test(a_kernel_sees_a_tensors_layout),
        rig_test(printed_text_has_arrived_when_a_wait_ends),
        rig_test(integer_division_by_zero_does_not_kill_the_process),
        rig_test(objects_of_another_device_are_refused),
    };
    return RUN_ON_EVERY_RIG(argc, argv, tests);
}
