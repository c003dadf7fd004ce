/* What the MSL emitter writes in its own way gives the right values, at each edge. */
#include <string.h>

#include "base/abi/metal.h"
#include "compiler/emit/emit.h"
#include "conformance/fixture.h"
#include "runtime/launch/arguments.h"

#define FAR(bit) (INT64_C(1) << (bit))

enum { SIDE = 16, TILE = SIDE * SIDE };

static quoin_kernel *given(fixture *t, const char *name) {
    return given_kernel(t, "metal/emitted.cl", name);
}

static quoin_buffer *given_counting(fixture *t, size_t size) {
    int32_t values[32];
    for (int32_t i = 0; i < 32; i++)
        values[i] = i;
    return given_buffer(t, values, size);
}

static bool is_refused(fixture *t, quoin_buffer *buffer) {
    char byte;
    quoin_error *error = quoin_read(t->stream, buffer, 0, &byte, 1);
    if (error)
        expect_failure(t, error, QUOIN_OUT_OF_BOUNDS);
    return error;
}

static void a_strip_ends_with_its_loop_whatever_the_step(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given(t, "steps");
    const uint32_t lengths[] = {0,    1,    3071,  3072,  3073,  5121,
                                7168, 7169, 11265, 23100, 23101, 60000};
    for (size_t i = 0; i < QUOIN_COUNT(lengths); i++) {
        uint32_t n = lengths[i],
                 expected[] = {(n + 2) / 3, (n + 6) / 7, (n + 4) / 5, (n + 10) / 11};
        quoin_buffer *trips = given_buffer(t, NULL, sizeof expected);

        quoin_launch(t->stream, kernel, &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(trips, n)});

        expect_array(t, trips, expected);
    }
}

static void guarded_sums_and_fills_are_right(void **state) {
    fixture *t = *state;
    const float x[] = {1, 2, 4, 8}, sum[] = {15};
    const uint32_t filled[] = {29 + 29}, zeroed[] = {0};
    quoin_buffer *total = given_buffer(t, NULL, 4);
    quoin_buffer *inside = given_buffer(t, x, 4), *beyond = given_buffer(t, x, 4);
    quoin_kernel *fill = given(t, "fill_33");

    quoin_launch(
        t->stream, given(t, "sum_in_buffer"),
        &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(total, given_buffer(t, x, sizeof x), 4)});
    quoin_launch(t->stream, fill, &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(inside, 29)});
    quoin_launch(t->stream, fill, &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(beyond, 32)});

    expect_array(t, total, sum);
    expect_array(t, inside, filled);
    expect_array(t, beyond, zeroed);
}

static void a_loop_that_may_miss_its_barrier_keeps_the_check_after_it(void **state) {
    fixture *t = *state;
    const int32_t expected[] = {0, 1, 2, 3, 0, 5};
    quoin_kernel *kernel = given(t, "may_miss_its_barrier");
    quoin_buffer *fits = given_counting(t, sizeof expected), *overflows = given_counting(t, 32);

    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_GROUPS(1), .group_size = {1}, QUOIN_ARGS(fits, 4)});
    quoin_launch(
        t->stream, kernel,
        &(quoin_launch_desc){QUOIN_GROUPS(1), .group_size = {1}, QUOIN_ARGS(overflows, 8)});

    expect_array(t, fits, expected);
    assert_true(is_refused(t, overflows));
}

static void a_check_passes_exactly_the_accesses_that_fit(void **state) {
    fixture *t = *state;
    /* The last byte of each form's access is byte i * scale + end - 1. */
    const struct { int64_t scale, end; } forms[] = {{4, 4}, {12, 8}, {12, 8}, {4, 12}, {1, 4}};
    const int64_t indices[] = {-FAR(32), -1, 0,  1,       2,       3,       4,      5,
                               15,       16, 17, FAR(30), FAR(31), FAR(32), FAR(62)};
    quoin_kernel *kernel = given(t, "edges");
    for (size_t size = 19; size <= 20; size++) {
        quoin_buffer *in = given_counting(t, size);
        for (size_t k = 0; k < QUOIN_COUNT(forms) * QUOIN_COUNT(indices); k++) {
            int form = (int)(k / QUOIN_COUNT(indices));
            int64_t index = indices[k % QUOIN_COUNT(indices)];
            quoin_buffer *out = given_buffer(t, NULL, sizeof(int32_t));

            quoin_launch(t->stream, kernel,
                         &(quoin_launch_desc){QUOIN_ITEMS(1), .group_size = {1},
                                              QUOIN_ARGS(out, in, quoin_local(size), form, index)});

            int64_t i = form == 1 ? (int32_t)index : index;
            int64_t end = i >= 0 && i < 100 ? i * forms[form].scale + forms[form].end : INT64_MAX;
            if (is_refused(t, out) != (end > (int64_t)size))
                fail_msg("form %d is wrong at index %lld of %zu bytes", form, (long long)index,
                         size);
            if (end <= (int64_t)size)
                assert_int_equal(*(int32_t *)when_read(t, out, 4), form == 4 ? 4 : end / 4 - 1);
        }
    }
}

static void a_tiles_check_passes_exactly_the_tiles_that_fit(void **state) {
    fixture *t = *state;
    /* 60 times the last four strides is just under 2^31, and just over 2^31, 2^32 and 2^33. */
    const uint32_t strides[] = {0,        16,       17,       18,       UINT32_MAX,
                                1U << 30, 35791394, 35791395, 71582789, 143165577};
    const int64_t indices[] = {-1, 0, 1, 15, 16, FAR(30), FAR(31), FAR(32)};
    const int64_t floats = TILE + 15;
    quoin_kernel *kernel = given(t, "tile_edges");
    for (int form = 0; form < 2; form++) {
        for (size_t k = 0; k < QUOIN_COUNT(strides) * QUOIN_COUNT(indices); k++) {
            uint32_t stride = strides[k / QUOIN_COUNT(indices)];
            int64_t index = indices[k % QUOIN_COUNT(indices)];
            quoin_buffer *c = given_buffer(t, NULL, (size_t)floats * sizeof(float));

            quoin_launch(t->stream, kernel,
                         &(quoin_launch_desc){QUOIN_ITEMS(32), .group_size = {32},
                                              QUOIN_ARGS(c, form, index, stride)});

            int64_t i = form ? (int32_t)index : index;
            if (is_refused(t, c) != (i < 0 || i + (SIDE - 1) * (int64_t)stride + SIDE > floats))
                fail_msg("form %d is wrong at index %lld, stride %u", form, (long long)index,
                         stride);
        }
    }
}

static void tiles_of_both_formats_meet_in_one_kernel(void **state) {
    fixture *t = *state;
    const uint16_t halves[] = {0, 0x3c00, 0x4000, 0x4200}, bfloats[] = {0, 0x3f80, 0x4000, 0x4040};
    uint16_t a[TILE], b[TILE];
    int values[2][TILE];
    uint64_t seed = 1;
    for (int i = 0; i < TILE; i++) {
        a[i] = halves[values[0][i] = (int)(next_random(&seed) >> 20 & 3)];
        b[i] = bfloats[values[1][i] = (int)(next_random(&seed) >> 20 & 3)];
    }
    float expected[TILE];
    for (int i = 0; i < TILE; i++) {
        int row = i / SIDE * SIDE, other_row = i % SIDE * SIDE, sum = 0;
        for (int format = 0; format < 2; format++)
            for (int k = 0; k < SIDE; k++)
                sum += values[format][row + k] * values[format][other_row + k];
        expected[i] = (float)sum;
    }
    quoin_buffer *c = given_buffer(t, NULL, sizeof expected);

    quoin_launch(t->stream, given(t, "both_formats"),
                 &(quoin_launch_desc){
                     QUOIN_ITEMS(32), .group_size = {32},
                     QUOIN_ARGS(c, given_buffer(t, a, sizeof a), given_buffer(t, b, sizeof b), 1)});

    expect_array(t, c, expected);
}

static void floats_add_atomically_and_fuse_only_within_an_expression(void **state) {
    fixture *t = *state;
    const float expected[] = {64 * 16, 0, 0x1p-26F}, near_one = 1 + 0x1p-13F;
    quoin_buffer *out = given_buffer(t, NULL, sizeof expected);

    quoin_launch(t->stream, given(t, "arithmetic"),
                 &(quoin_launch_desc){QUOIN_ITEMS(64), .group_size = {32},
                                      QUOIN_ARGS(out, near_one, near_one, -(1 + 0x1p-12F))});

    expect_array(t, out, expected);
}

/* The simulator fuses such a statement unless it is told not to. */
static void the_preludes_pragma_stops_fusing_within_a_statement(void **state) {
    fixture *t = *state;
    const quoin_embedded_file *prelude = quoin_prelude_files;
    while (strcmp(prelude->name, "msl.prelude") != 0)
        prelude++;
    quoin_text source = {0};
    quoin_text_append(&source, prelude->text,
                      (size_t)(strstr(prelude->text, "\n//: ") - prelude->text));
    quoin_text_add(&source, "kernel void k(device float *x [[buffer(0)]]) {\n"
                            "  x[1] = x[0] * x[0] + x[1];\n"
                            "}\n");
    quoin_kernel *kernel = given_kernel_from(
        t, &(quoin_program_desc){.source = source.data, .language = QUOIN_LANGUAGE_MSL}, "k");
    quoin_text_release(&source);
    const float values[] = {1 + 0x1p-13F, -(1 + 0x1p-12F)}, expected[] = {values[0], 0};
    quoin_buffer *x = given_buffer(t, values, sizeof values);

    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_GROUPS(1), .group_size = {1}, QUOIN_ARGS(x)});

    expect_array(t, x, expected);
}

static uint32_t flags_of(fixture *t, quoin_kernel *kernel, const quoin_launch_desc *desc) {
    quoin_launch_plan plan = {.device = t->device, .kernel = kernel, .desc = desc};
    expect_success(quoin_launch_plan_arguments(&plan));
    return plan.argument_flags;
}

#define FLAGS_OF(t, kernel, ...) flags_of(t, kernel, &(quoin_launch_desc){QUOIN_ARGS(__VA_ARGS__)})

static void a_variant_names_the_arguments_that_overlap(void **state) {
    fixture *t = *state;
    quoin_kernel *adds = given(t, "adds");
    quoin_buffer *y = given_counting(t, 64), *x = given_counting(t, 64);
    const uint32_t first = QUOIN_VARIANT_ALIASED | quoin_abi_overlap_flag(0);
    const uint32_t second = quoin_abi_overlap_flag(1), third = quoin_abi_overlap_flag(2);
    quoin_arg low = quoin_range(y, 0, 32), high = quoin_range(y, 32, 32);

    assert_int_equal(FLAGS_OF(t, adds, y, x, x, x), 0);
    assert_int_equal(FLAGS_OF(t, adds, low, high, x, x), 0);
    assert_int_equal(FLAGS_OF(t, adds, y, x, y, x), first | third | QUOIN_VARIANT_ONE_RANGE);
    assert_int_equal(FLAGS_OF(t, adds, low, low, high, x),
                     first | second | QUOIN_VARIANT_ONE_RANGE);
    assert_int_equal(FLAGS_OF(t, adds, y, low, x, x), first | second);
    assert_int_equal(FLAGS_OF(t, adds, y, y, high, x), first | second | third);
}

/* Its ids have 64 bits, and its offsets 32. */
static void an_indirect_launch_checks_the_whole_of_an_id(void **state) {
    fixture *t = *state;
    const uint32_t counts[] = {1, 1, 1};
    const size_t origins[] = {3, 4, FAR(30), FAR(32), FAR(32) + 3};
    quoin_kernel *kernel = given(t, "far_item");
    quoin_buffer *in = given_counting(t, 16), *indirect = given_buffer(t, counts, sizeof counts);
    for (size_t i = 0; i < QUOIN_COUNT(origins); i++) {
        quoin_buffer *out = given_buffer(t, NULL, sizeof(int32_t));
        const quoin_launch_desc desc = {
            .indirect = indirect, .origin = {origins[i]}, .group_size = {1}, QUOIN_ARGS(out, in)};

        quoin_launch(t->stream, kernel, &desc);

        assert_int_equal(is_refused(t, out), origins[i] > 3);
        if (origins[i] <= 3)
            assert_int_equal(*(int32_t *)when_read(t, out, 4), origins[i]);
    }
}

/* Late parameters share a flag, which then cannot say that they are one range. */
static void a_late_parameter_never_shares_a_pointer(void **state) {
    fixture *t = *state;
    enum { COUNT = QUOIN_ABI_OWN_OVERLAP_FLAGS + 2 };
    quoin_text source = {0};
    quoin_arg args[COUNT];
    quoin_buffer *y = given_counting(t, 4);
    quoin_text_add(&source, "kernel void late(global int *y");
    for (int i = 1; i < COUNT; i++) {
        quoin_text_format(&source, ", global int *p%d", i);
        args[i] = quoin_range(i == COUNT - 1 ? y : given_counting(t, 4), 0, 4);
    }
    args[0] = args[COUNT - 1];
    quoin_text_format(&source, ") { *y = *p%d + *p%d; }", COUNT - 2, COUNT - 1);
    quoin_kernel *late = given_kernel_from(t, &(quoin_program_desc){.source = source.data}, "late");
    quoin_text_release(&source);

    assert_int_equal(flags_of(t, late, &(quoin_launch_desc){.args = args, .arg_count = COUNT}),
                     QUOIN_VARIANT_ALIASED | quoin_abi_overlap_flag(0) | 1U << 31);
}

static void arguments_of_one_range_see_each_others_writes(void **state) {
    fixture *t = *state;
    quoin_buffer *y = given_counting(t, 16), *x = given_counting(t, 16);
    const int32_t expected[] = {2, 6, 10, 14};

    quoin_launch(t->stream, given(t, "adds"),
                 &(quoin_launch_desc){QUOIN_ITEMS(4), QUOIN_ARGS(y, y, x, x)});

    expect_array(t, y, expected);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(a_strip_ends_with_its_loop_whatever_the_step),
        device_test(guarded_sums_and_fills_are_right),
        device_test(a_loop_that_may_miss_its_barrier_keeps_the_check_after_it),
        device_test(a_check_passes_exactly_the_accesses_that_fit),
        device_test(a_tiles_check_passes_exactly_the_tiles_that_fit),
        device_test(tiles_of_both_formats_meet_in_one_kernel),
        device_test(floats_add_atomically_and_fuse_only_within_an_expression),
        device_test(the_preludes_pragma_stops_fusing_within_a_statement),
        device_test(a_variant_names_the_arguments_that_overlap),
        device_test(an_indirect_launch_checks_the_whole_of_an_id),
        device_test(a_late_parameter_never_shares_a_pointer),
        device_test(arguments_of_one_range_see_each_others_writes),
    };
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
