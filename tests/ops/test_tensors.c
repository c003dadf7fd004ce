/* Typed tensors, and the other calls that a library on Quoin needs. */
#include "conformance/fixture.h"

#define TENSOR(t, ...) \
    keep_buffer(t, quoin_tensor_create((t)->stream, &(quoin_tensor_desc){__VA_ARGS__}))

static const char *refusal_of(fixture *t, quoin_buffer *buffer) {
    return expect_failure(t, quoin_buffer_check(buffer), QUOIN_INVALID_ARGUMENT);
}

static void one_call_makes_a_typed_tensor(void **state) {
    fixture *t = *state;
    const int16_t values[] = {1, 2, 3, 4, 5, 6};
    quoin_buffer *x = TENSOR(t, QUOIN_TYPE_SHORT, QUOIN_SHAPE(2, 3), .data = values);
    quoin_layout layout = quoin_buffer_layout(x);
    assert_int_equal(layout.type, QUOIN_TYPE_SHORT);
    assert_int_equal(layout.element_size, 2);
    assert_int_equal(layout.strides[0], 3);
    expect_array(t, x, values);
    expect_array(t, TENSOR(t, QUOIN_TYPE_LONG, .zeroed = true), (int64_t[]){0});
    assert_int_equal(quoin_buffer_layout(keep_buffer(t, quoin_buffer_view(x, 0, 4))).type, 0);
}

static void a_bad_type_or_shape_gives_a_failed_tensor(void **state) {
    fixture *t = *state;
    assert_contains(refusal_of(t, TENSOR(t, QUOIN_SHAPE(2))), "no element size or type");
    assert_contains(refusal_of(t, TENSOR(t, (quoin_type)99, QUOIN_SHAPE(2))),
                    "99 is no quoin_type");
    assert_contains(refusal_of(t, TENSOR(t, QUOIN_TYPE_INT, .rank = 9)), "the rank is 9");
    assert_contains(refusal_of(t, TENSOR(t, QUOIN_TYPE_INT, QUOIN_SHAPE(SIZE_MAX / 2, 3))),
                    "overflow");
    assert_contains(refusal_of(t, TENSOR(t, QUOIN_TYPE_INT, .reserved = {1})), "reserved");
    quoin_layout layout = {.element_size = 2, .type = QUOIN_TYPE_FLOAT};
    quoin_buffer *view = keep_buffer(t, quoin_buffer_tensor(given_buffer(t, NULL, 8), &layout));
    assert_contains(refusal_of(t, view), "type float has 4 bytes");
}

static void a_pointer_to_another_scalar_type_is_refused_by_name(void **state) {
    fixture *t = *state;
    quoin_program_desc desc = {
        .source = "typedef struct { int bits; } record;\n"
                  "kernel void k(global float *y, const global float2 *pairs,\n"
                  "              const global record *any) { *y = pairs->y + any->bits; }"};
    quoin_kernel *kernel = given_kernel_from(t, &desc, "k");
    quoin_buffer *y = TENSOR(t, QUOIN_TYPE_FLOAT, .zeroed = true);
    quoin_buffer *floats = TENSOR(t, QUOIN_TYPE_FLOAT, QUOIN_SHAPE(2), .data = (float[]){1, 2});
    quoin_buffer *ints = TENSOR(t, QUOIN_TYPE_INT, QUOIN_SHAPE(2), .data = (int32_t[]){5, 6});
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(y, floats, ints)});
    expect_array(t, y, (float[]){7});
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(y, ints, ints)});
    assert_contains(refusal_of(t, y),
                    "parameter 'pairs' points to float, but was given a tensor of int");
    expect_failure(t, quoin_stream_sync(t->stream), QUOIN_INVALID_ARGUMENT);
}

static void buffers_tell_their_alignment_and_overlap(void **state) {
    fixture *t = *state;
    quoin_buffer *whole = given_buffer(t, NULL, 64), *other = given_buffer(t, NULL, 64);
    quoin_buffer *low = keep_buffer(t, quoin_buffer_view(whole, 0, 24));
    quoin_buffer *high = keep_buffer(t, quoin_buffer_view(whole, 24, 40));
    assert_int_equal(quoin_buffer_alignment(whole),
                     quoin_device_describe(t->device)->buffer_alignment);
    assert_int_equal(quoin_buffer_alignment(high), 8);
    assert_int_equal(quoin_buffer_overlap(low, high), QUOIN_OVERLAP_NONE);
    assert_int_equal(quoin_buffer_overlap(whole, other), QUOIN_OVERLAP_NONE);
    assert_int_equal(quoin_buffer_overlap(whole, NULL), QUOIN_OVERLAP_NONE);
    assert_int_equal(quoin_buffer_overlap(whole, keep_buffer(t, quoin_buffer_view(whole, 8, 0))),
                     QUOIN_OVERLAP_NONE);
    assert_int_equal(quoin_buffer_overlap(high, whole), QUOIN_OVERLAP_PARTIAL);
    assert_int_equal(quoin_buffer_overlap(low, keep_buffer(t, quoin_buffer_view(whole, 0, 24))),
                     QUOIN_OVERLAP_EXACT);
}

static void a_library_can_fail_exactly_its_outputs(void **state) {
    fixture *t = *state;
    quoin_buffer *whole = given_buffer(t, NULL, 12);
    quoin_layout ends = {QUOIN_SHAPE(2), .strides = {2}, .type = QUOIN_TYPE_INT};
    quoin_buffer *outputs[] = {NULL, keep_buffer(t, quoin_buffer_tensor(whole, &ends))};
    quoin_failure_desc desc = {QUOIN_UNSUPPORTED, "no %s here", outputs, .output_count = 2};
    assert_int_equal(quoin_stream_fail(t->stream, &desc), QUOIN_UNSUPPORTED);
    assert_contains(expect_failure(t, quoin_buffer_wait(outputs[1]), QUOIN_UNSUPPORTED),
                    "no %s here");
    expect_array(t, keep_buffer(t, quoin_buffer_view(whole, 4, 4)), (int32_t[]){0});
    expect_failure(t, quoin_stream_sync(t->stream), QUOIN_UNSUPPORTED);
    assert_int_equal(quoin_stream_fail(t->stream, NULL), QUOIN_INVALID_ARGUMENT);
    expect_failure(t, quoin_stream_sync(t->stream), QUOIN_INVALID_ARGUMENT);
}

static void a_program_includes_headers_from_memory_and_quoins_own(void **state) {
    fixture *t = *state;
    quoin_header headers[] = {
        {"my/seed.h", .source = "#pragma once\nulong seed(void) { return 0; }"},
        {"broken.h", .source = "\nint x = ;"}};
    quoin_program_desc desc = {
        .source = "#include \"my/seed.h\"\n#include <my/seed.h>\n#include <quoin/random.cl>\n"
                  "kernel void k(global uint4 *y) { *y = quoin_random_bits(seed(), 0, 0); }",
        .headers = headers,
        .header_count = 2};
    quoin_buffer *y = given_buffer(t, NULL, 16);
    quoin_launch(t->stream, given_kernel_from(t, &desc, "k"),
                 &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(y)});
    /* Random123's answer for a key and a counter of zeros. */
    expect_array(t, y, ((uint32_t[]){0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));

    quoin_translation *translation;
    desc.source = "#include \"broken.h\"";
    assert_contains(
        expect_failure(t, quoin_translate(&desc, NULL, &translation), QUOIN_COMPILE_FAILED),
        "broken.h:2:");
    headers[1].source = NULL;
    assert_contains(
        expect_failure(t, quoin_translate(&desc, NULL, &translation), QUOIN_INVALID_ARGUMENT),
        "header 1 needs a name and a source");
    desc.header_count = 1025;
    desc.headers = given_memory(t, desc.header_count * sizeof *desc.headers);
    expect_failure(t, quoin_translate(&desc, NULL, &translation), QUOIN_RESOURCE_LIMIT);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(one_call_makes_a_typed_tensor),
        device_test(a_bad_type_or_shape_gives_a_failed_tensor),
        device_test(a_pointer_to_another_scalar_type_is_refused_by_name),
        device_test(buffers_tell_their_alignment_and_overlap),
        device_test(a_library_can_fail_exactly_its_outputs),
        device_test(a_program_includes_headers_from_memory_and_quoins_own),
    };
    fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
