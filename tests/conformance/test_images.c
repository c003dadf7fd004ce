/* Images in Quoin's own API: views, variants and failures. tests/images compares every
 * format and sampler with another driver. */
#include <limits.h>
#include <math.h>

#include "fixture.h"

#define SOURCE "conformance/images.cl"

static quoin_buffer *given_image(fixture *t, quoin_image_layout layout, const void *data) {
    return keep_buffer(t, quoin_image_create(t->stream, &(quoin_image_desc){.layout = layout,
                                                                            .data = data,
                                                                            .zeroed = !data,
                                                                            .label = "picture"}));
}

static void an_image_is_a_tensor_of_its_buffers_bytes(void **state) {
    fixture *t = *state;
    uint16_t words[32];
    for (uint16_t i = 0; i < 32; i++)
        words[i] = i;
    quoin_buffer *buffer = given_buffer(t, words, sizeof words);
    quoin_image_layout layout = {QUOIN_IMAGE_2D_ARRAY, QUOIN_ORDER_RG,   QUOIN_CHANNEL_UNORM16,
                                 .width = 1,           .height = 2,      .layers = 2,
                                 .row_pitch = 12,      .slice_pitch = 40};

    quoin_buffer *image = keep_buffer(t, quoin_buffer_image(buffer, &layout));

    expect_array(t, image, ((uint16_t[]){0, 1, 6, 7, 20, 21, 26, 27}));
    quoin_layout tensor = quoin_buffer_layout(image);
    assert_true(tensor.type == QUOIN_TYPE_USHORT && tensor.rank == 4 && tensor.strides[0] == 20);
    assert_int_equal(quoin_buffer_image_layout(image).depth, 1);
    assert_int_equal(quoin_buffer_image_layout(buffer).width, 0);
}

static void a_bad_layout_gives_a_failed_image(void **state) {
    fixture *t = *state;
    const struct {
        quoin_image_layout layout;
        const char *words;
    } cases[] = {
        {{.width = 1}, "the height is 0"},
        {{.width = QUOIN_MAX_IMAGE_EXTENT + 1, .height = 1}, "the width is 268435457"},
        {{.width = 1, .height = 1, .depth = 2}, "a 2D image has no depth"},
        {{.width = 2, .height = 1, .row_pitch = 16}, "at least 32"},
        {{.width = 1, .height = 2, .row_pitch = 24}, "a multiple of 16"},
        {{.width = 1, .height = 2, .row_pitch = SIZE_MAX - 15}, "overflows"},
        {{.width = 1, .height = 1, .type = (quoin_channel_type)12}, "unknown"},
        {{.width = 1, .height = 1, .reserved = {1}}, "reserved"},
        {{.width = 3, .height = 2}, "span 96 bytes; the buffer has 64"},
    };
    quoin_buffer *buffer = given_buffer(t, NULL, 64);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        quoin_buffer *image = keep_buffer(t, quoin_buffer_image(buffer, &cases[i].layout));
        assert_contains(expect_failure(t, quoin_buffer_check(image), QUOIN_INVALID_ARGUMENT),
                        cases[i].words);
    }
    quoin_buffer *shifted = keep_buffer(t, quoin_buffer_view(buffer, 8, 32));
    quoin_buffer *image =
        keep_buffer(t, quoin_buffer_image(shifted, &(quoin_image_layout){.width = 1, .height = 1}));
    assert_contains(expect_failure(t, quoin_buffer_check(image), QUOIN_INVALID_ARGUMENT),
                    "multiple of the pixel's 16 bytes");
    expect_failure(t, quoin_buffer_check(given_image(t, cases[0].layout, NULL)),
                   QUOIN_INVALID_ARGUMENT);
}

static void one_kernel_serves_each_format_in_turn(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given_kernel(t, SOURCE, "gradient");
    quoin_image_layout bytes = {.order = QUOIN_ORDER_R, QUOIN_CHANNEL_UNORM8, 3, 2, .row_pitch = 4};
    quoin_image_layout floats = {.order = QUOIN_ORDER_R, .width = 3, .height = 2};
    quoin_buffer *from[] = {given_image(t, bytes, (uint8_t[]){0, 255, 0, 9, 255, 255, 0}),
                            given_image(t, floats, (float[]){0, 1, 0, 1, 1, 0})};

    for (int turn = 0; turn < 3; turn++) {
        quoin_buffer *to = given_image(t, floats, NULL);
        quoin_launch(t->stream, kernel,
                     &(quoin_launch_desc){QUOIN_ITEMS(3, 2), QUOIN_ARGS(from[turn % 2], to)});
        expect_array(t, to, ((float[]){1, -1, 0, 0, -1, 0}));
    }
}

static float when_sampled(fixture *t, quoin_kernel *kernel, uint32_t sampler, float x) {
    quoin_image_layout layout = {.order = QUOIN_ORDER_R, .width = 4, .height = 1};
    quoin_buffer *color = given_buffer(t, (float[4]){x, 0.5f}, 4 * sizeof(float));
    quoin_launch(
        t->stream, kernel,
        &(quoin_launch_desc){QUOIN_ITEMS(1),
                             QUOIN_ARGS(color, given_image(t, layout, (float[]){2, 4, 8, 16}),
                                        quoin_sampler(sampler))});
    quoin_error *error = quoin_buffer_wait(color);
    if (!error)
        return *(float *)when_read(t, color, sizeof(float));
    expect_failure(t, error, QUOIN_OUT_OF_BOUNDS);
    return -1;
}

static void a_sampler_argument_takes_any_coordinate(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given_kernel(t, SOURCE, "sample");
    const uint32_t edge = QUOIN_SAMPLER_LINEAR | QUOIN_SAMPLER_CLAMP_TO_EDGE;
    const uint32_t repeat = QUOIN_SAMPLER_NORMALIZED | QUOIN_SAMPLER_REPEAT;
    const struct {
        uint32_t sampler;
        float x, expected; /* -1: out of bounds */
    } cases[] = {{edge, 1.75f, 5},
                 {edge, INFINITY, 16},
                 {edge, -3e38f, 2},
                 {edge, NAN, 2},
                 {repeat, -0.1f, 16},
                 {repeat, -1e-20f, 2},
                 {repeat, INFINITY, 2},
                 {QUOIN_SAMPLER_LINEAR, 0, 2},
                 {QUOIN_SAMPLER_LINEAR, 4, 16},
                 {QUOIN_SAMPLER_LINEAR, 4.01f, -1},
                 {QUOIN_SAMPLER_LINEAR, -0.01f, -1}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_float_equal(when_sampled(t, kernel, cases[i].sampler, cases[i].x), cases[i].expected,
                           0);
}

static void pixel_coordinates_repeat_exactly(void **state) {
    fixture *t = *state;
    enum { WIDTH = 41, N = 200, FAR = INT_MAX - N };
    int32_t pixels[WIDTH], expected[N][4];
    for (int i = 0; i < WIDTH; i++)
        pixels[i] = i;
    for (int i = 0; i < 2 * N; i++) {
        int place = (i % 2 ? FAR + i / 2 : i / 2 - 50 + 2 * WIDTH) % (2 * WIDTH);
        expected[i / 2][i % 2] = place % WIDTH;
        expected[i / 2][2 + i % 2] = place < WIDTH ? place : 2 * WIDTH - 1 - place;
    }
    quoin_image_layout line = {QUOIN_IMAGE_1D, QUOIN_ORDER_R, QUOIN_CHANNEL_INT32, .width = WIDTH};
    quoin_buffer *out = given_buffer(t, NULL, sizeof expected);

    quoin_launch(t->stream, given_kernel(t, SOURCE, "tile"),
                 &(quoin_launch_desc){QUOIN_ITEMS(N),
                                      QUOIN_ARGS(out, given_image(t, line, pixels), (int)FAR)});

    expect_array(t, out, expected);
}

static quoin_buffer *when_copied(fixture *t, quoin_kernel *kernel, quoin_channel_type type,
                                 const int32_t there[4], const int32_t here[4]) {
    quoin_buffer *from =
        given_image(t, (quoin_image_layout){QUOIN_IMAGE_3D, QUOIN_ORDER_R, type, 1, 1, .depth = 2},
                    (uint32_t[]){7, 300});
    quoin_buffer *to = given_image(t,
                                   (quoin_image_layout){QUOIN_IMAGE_2D_ARRAY, QUOIN_ORDER_R,
                                                        QUOIN_CHANNEL_UINT8, 1, 1, .layers = 2},
                                   (uint8_t[]){1, 2});
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(to, quoin_bytes(there, 16), from,
                                                                 quoin_bytes(here, 16))});
    return to;
}

static void a_pixel_outside_an_image_is_reported_by_its_axis(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given_kernel(t, SOURCE, "copy_pixel");
    const int32_t first[4] = {0}, second[4] = {0, 0, 1}, third[4] = {0, 0, 2};
    const struct {
        const int32_t *there, *here;
        const char *words;
    } cases[] = {
        {third, first, "wrote image 'to' (buffer 'picture') at layer 2, out of bounds: it has 2"},
        {first, third, "read image 'from' (buffer 'picture') at slice 2, out of bounds"},
        {(int32_t[4]){0, INT_MIN}, first, "at row -2147483648, out of bounds: it has 1 row"},
        {first, (int32_t[4]){INT_MAX}, "images.cl:18:"},
    };
    expect_array(t, when_copied(t, kernel, QUOIN_CHANNEL_UINT32, first, second),
                 ((uint8_t[]){255, 2}));
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        quoin_buffer *to =
            when_copied(t, kernel, QUOIN_CHANNEL_UINT32, cases[i].there, cases[i].here);
        assert_contains(expect_failure(t, quoin_buffer_wait(to), QUOIN_OUT_OF_BOUNDS),
                        cases[i].words);
    }
}

static void a_healed_image_is_read_whatever_lies_between_its_rows(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given_kernel(t, SOURCE, "gradient");
    quoin_image_layout layout = {.order = QUOIN_ORDER_R, .width = 3, .height = 2, .row_pitch = 16};
    quoin_buffer *from = given_image(t, layout, (float[]){0, 1, 0, 9, 1, 1, 0});
    quoin_buffer *middle = given_image(t, layout, NULL), *to = given_image(t, layout, NULL);
    quoin_launch_desc second = {QUOIN_ITEMS(3, 2), QUOIN_ARGS(middle, quoin_out(to))};
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(4, 2), QUOIN_ARGS(from, middle)});
    expect_failure(t, quoin_buffer_wait(middle), QUOIN_OUT_OF_BOUNDS);
    quoin_write(t->stream, middle, 0, (float[5]){0}, 5 * sizeof(float));
    assert_int_equal(quoin_launch(t->stream, kernel, &second), QUOIN_OUT_OF_BOUNDS);

    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(3, 2), QUOIN_ARGS(from, quoin_out(middle))});
    quoin_launch(t->stream, kernel, &second);

    expect_array(t, to, ((float[]){-2, 1, 0, -1, 1, 0}));
}

/* On CUDA, each thread of so large a launch runs several work-items. */
static void a_large_launch_names_the_work_item_that_wrote_outside(void **state) {
    fixture *t = *state;
    quoin_image_layout layout = {.order = QUOIN_ORDER_R, .width = 2047, .height = 1024};
    quoin_buffer *to = given_image(t, layout, NULL);

    quoin_launch(t->stream, given_kernel(t, SOURCE, "gradient"),
                 &(quoin_launch_desc){QUOIN_ITEMS(2048, 1024),
                                      QUOIN_ARGS(given_image(t, layout, NULL), to)});

    const char *message = expect_failure(t, quoin_buffer_wait(to), QUOIN_OUT_OF_BOUNDS);
    assert_contains(message, "work-item (2047, ");
    assert_contains(message, "at column 2047, out of bounds: it has 2047 columns");
}

static void images_keep_their_bounds_and_types_without_checks(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given_unchecked_kernel(t, SOURCE, "copy_pixel");
    const int32_t inside[4] = {0}, outside[4] = {1};

    expect_array(t, when_copied(t, kernel, QUOIN_CHANNEL_UINT32, outside, inside),
                 ((uint8_t[]){1, 2}));
    expect_array(t, when_copied(t, kernel, QUOIN_CHANNEL_UINT32, inside, outside),
                 ((uint8_t[]){0, 2}));
    quoin_buffer *to = when_copied(t, kernel, QUOIN_CHANNEL_FLOAT, inside, inside);
    assert_contains(expect_failure(t, quoin_buffer_wait(to), QUOIN_INVALID_ARGUMENT),
                    "read image 'from' (buffer 'picture'), but integer and floating-point");
}

static void a_kernel_may_branch_on_a_format(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given_kernel(t, SOURCE, "describe");
    quoin_buffer *floats = given_buffer(t, NULL, 28), *others = given_buffer(t, NULL, 28);
    quoin_buffer *line = given_image(t,
                                     (quoin_image_layout){QUOIN_IMAGE_1D_ARRAY, QUOIN_ORDER_RG,
                                                          QUOIN_CHANNEL_INT8, 5, .layers = 6},
                                     NULL);
    quoin_buffer *volume =
        given_image(t, (quoin_image_layout){QUOIN_IMAGE_3D, .width = 2, 3, 4}, NULL);

    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(floats, others, line, volume)});

    expect_array(t, others, ((int32_t[]){1, 5, 6, 2, 3, 4, 0}));
    assert_int_equal(quoin_kernel_parameter(kernel, 0)->role, QUOIN_ROLE_OUT);
    assert_int_equal(quoin_kernel_parameter(kernel, 1)->role, QUOIN_ROLE_OUT);
    const quoin_parameter_info *last = quoin_kernel_parameter(kernel, 3);
    assert_true(last->kind == QUOIN_PARAMETER_IMAGE && last->flags == QUOIN_PARAMETER_WRITE_ONLY);
    assert_string_equal(last->type_name, "image3d_t");
    assert_int_equal(quoin_kernel_parameter(given_kernel(t, SOURCE, "test_border"), 0)->role,
                     QUOIN_ROLE_OUT);
}

static void a_proof_follows_an_images_size(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given_kernel(t, SOURCE, "flatten");
    const float pixels[] = {1, 2, 3, 4, 5, 6};
    for (size_t height = 2; height <= 3; height++) {
        quoin_buffer *out = given_buffer(t, NULL, 4 * sizeof(float));
        quoin_buffer *image = given_image(
            t, (quoin_image_layout){.order = QUOIN_ORDER_R, .width = 2, .height = height}, pixels);
        quoin_launch(t->stream, kernel,
                     &(quoin_launch_desc){QUOIN_ITEMS(8, 8), QUOIN_ARGS(out, image)});
        if (height == 2)
            expect_elements(t, out, pixels, 4, sizeof(float));
        else
            expect_failure(t, quoin_buffer_wait(out), QUOIN_OUT_OF_BOUNDS);
    }
}

static void a_wrong_argument_is_refused_by_its_parameter(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given_kernel(t, SOURCE, "sample");
    quoin_buffer *buffer = given_buffer(t, NULL, 16);
    quoin_buffer *image = given_image(t, (quoin_image_layout){.width = 1, .height = 1}, NULL);
    quoin_buffer *line = given_image(t, (quoin_image_layout){QUOIN_IMAGE_1D, .width = 1}, NULL);
    const struct {
        quoin_arg image, sampler;
        const char *words;
    } cases[] = {
        {quoin_arg_buffer(buffer), quoin_sampler(0), "a buffer that is no image"},
        {quoin_arg_buffer(line), quoin_sampler(0), "takes a 2D image, but was given a 1D image"},
        {quoin_range(image, 0, 16), quoin_sampler(0), "takes an image, but was given a range"},
        {quoin_null(), quoin_sampler(0), "takes an image, but was given a null pointer"},
        {quoin_arg_buffer(image), quoin_arg_uint(0), "takes a sampler"},
        {quoin_arg_buffer(image), quoin_sampler(10), "the flags 0xa make no sampler"},
        {quoin_arg_buffer(image),
         quoin_sampler(QUOIN_SAMPLER_CLAMP_TO_EDGE | QUOIN_SAMPLER_CLAMP_TO_BORDER), "no sampler"},
        {quoin_arg_buffer(image), quoin_sampler(QUOIN_SAMPLER_CLAMP_TO_EDGE | QUOIN_SAMPLER_REPEAT),
         "two are addressing modes"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        quoin_error *error;
        quoin_launch(t->stream, kernel,
                     &(quoin_launch_desc){QUOIN_ITEMS(1),
                                          QUOIN_ARGS(buffer, cases[i].image, cases[i].sampler),
                                          .flags = QUOIN_LAUNCH_REFUSE, .error = &error});
        assert_contains(expect_failure(t, error, QUOIN_INVALID_ARGUMENT), cases[i].words);
    }
}

static void tuning_runs_its_trials_on_a_copy_of_an_image(void **state) {
    fixture *t = *state;
    quoin_image_layout layout = {.order = QUOIN_ORDER_R, .width = 3, .height = 2};
    quoin_buffer *from = given_image(t, layout, (float[]){0, 1, 0, 1, 1, 0});
    quoin_buffer *to = given_image(t, layout, NULL);
    if (!strcmp(quoin_device_describe(t->device)->backend, "cpu")) {
        /* The copy must be as aligned as the image, and not as the import. */
        static float memory[8];
        quoin_import_desc odd = {.memory = (char *)memory + 1, .size = 27};
        quoin_buffer *import = keep_buffer(t, quoin_buffer_import(t->device, &odd));
        to = keep_buffer(
            t, quoin_buffer_image(keep_buffer(t, quoin_buffer_view(import, 3, 24)), &layout));
    }
    quoin_launch_desc launch = {QUOIN_ITEMS(3, 2), QUOIN_ARGS(from, to)};
    quoin_kernel *kernel = given_kernel(t, SOURCE, "gradient");
    const quoin_candidate candidates[] = {{.kernel = kernel, .launch = &launch},
                                          {.kernel = kernel, .launch = &launch}};

    assert_int_equal(quoin_tune(t->stream, &(quoin_tune_desc){.key = "gradient",
                                                              .candidates = candidates,
                                                              .candidate_count = 2}),
                     QUOIN_OK);

    expect_array(t, to, ((float[]){1, -1, 0, 0, -1, 0}));
}

/* The general code of one read is thousands of operations. */
static void a_kernel_may_hold_many_reads(void **state) {
    quoin_program_desc desc = {
        .source = "#define FOUR(x) x x x x\n"
                  "kernel void k(global float4 *o, image2d_t image, sampler_t sampler) {\n"
                  "    FOUR(FOUR(FOUR(*o += read_imagef(image, sampler, (*o).xy) *\n"
                  "                         read_imagef(image, sampler, (*o).zw);)))\n"
                  "}"};
    assert_int_equal(quoin_kernel_parameter(given_kernel_from(*state, &desc, "k"), 1)->role,
                     QUOIN_ROLE_IN);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(an_image_is_a_tensor_of_its_buffers_bytes),
        device_test(a_bad_layout_gives_a_failed_image),
        device_test(one_kernel_serves_each_format_in_turn),
        device_test(a_sampler_argument_takes_any_coordinate),
        device_test(pixel_coordinates_repeat_exactly),
        device_test(a_pixel_outside_an_image_is_reported_by_its_axis),
        device_test(a_healed_image_is_read_whatever_lies_between_its_rows),
        device_test(a_large_launch_names_the_work_item_that_wrote_outside),
        device_test(images_keep_their_bounds_and_types_without_checks),
        device_test(a_kernel_may_branch_on_a_format),
        device_test(a_proof_follows_an_images_size),
        device_test(a_wrong_argument_is_refused_by_its_parameter),
        device_test(a_kernel_may_hold_many_reads),
        device_test(tuning_runs_its_trials_on_a_copy_of_an_image),
    };
    fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
