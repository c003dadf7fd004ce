/* A reserved tail that is not zero is refused, so that a later release can give it a meaning. */
#include "conformance/fixture.h"

#define expect_refused(error, type) \
    assert_contains(expect_failure(t, error, QUOIN_INVALID_ARGUMENT), "tail of a " #type " is")

/* A pointer to a struct with these fields, and with the last word of its tail set. */
#define DIRTY(type, ...) \
    (&(type){__VA_ARGS__, .reserved[sizeof((type *)0)->reserved / sizeof(uint64_t) - 1] = 1})

static const char source[] = "kernel void nothing(int n) {}";

static void objects_are_not_made(void **state) {
    fixture *t = *state;
    quoin_device *device;
    expect_refused(quoin_device_open(DIRTY(quoin_device_desc, .name = "cpu"), &device),
                   quoin_device_desc);
    quoin_stream *stream;
    expect_refused(quoin_stream_create(t->device, DIRTY(quoin_stream_desc, .label = ""), &stream),
                   quoin_stream_desc);
    quoin_translation *translation;
    expect_refused(quoin_translate(&(quoin_program_desc){.source = source},
                                   DIRTY(quoin_translation_desc, .kernel = NULL), &translation),
                   quoin_translation_desc);
}

static void objects_carry_the_failure(void **state) {
    fixture *t = *state;
    quoin_buffer *buffer = quoin_buffer_create(t->stream, DIRTY(quoin_buffer_desc, .size = 4));
    quoin_buffer *import = quoin_buffer_import(t->device, DIRTY(quoin_import_desc, .size = 0));
    quoin_buffer *tensor =
        quoin_buffer_tensor(given_buffer(t, NULL, 4), DIRTY(quoin_layout, .element_size = 4));
    quoin_marker *marker = quoin_marker_create(t->stream, DIRTY(quoin_marker_desc, .user = NULL));
    quoin_program *program =
        quoin_program_create(t->device, DIRTY(quoin_program_desc, .source = source));
    expect_refused(quoin_buffer_check(buffer), quoin_buffer_desc);
    expect_refused(quoin_buffer_check(import), quoin_import_desc);
    expect_refused(quoin_buffer_check(tensor), quoin_layout);
    expect_refused(quoin_marker_wait(marker), quoin_marker_desc);
    expect_refused(quoin_program_check(program), quoin_program_desc);
    QUOIN_RELEASE(buffer, import, tensor, marker, program);

    tensor = quoin_tensor_create(t->stream, DIRTY(quoin_tensor_desc, .type = QUOIN_TYPE_INT));
    quoin_buffer *image =
        quoin_image_create(t->stream, DIRTY(quoin_image_desc, .layout = {.width = 1, .height = 1}));
    expect_refused(quoin_buffer_check(tensor), quoin_tensor_desc);
    expect_refused(quoin_buffer_check(image), quoin_image_desc);
    QUOIN_RELEASE(tensor, image);
}

static void launches_fail(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given_kernel_from(t, &(quoin_program_desc){.source = source}, "nothing");
    quoin_launch(t->stream, kernel, DIRTY(quoin_launch_desc, QUOIN_ITEMS(1), QUOIN_ARGS(1)));
    expect_refused(quoin_stream_sync(t->stream), quoin_launch_desc);

    const quoin_launch_desc launch = {QUOIN_ITEMS(1), .args = DIRTY(quoin_arg, .kind = 0),
                                      .arg_count = 1};
    quoin_launch(t->stream, kernel, &launch);
    expect_refused(quoin_stream_sync(t->stream), quoin_arg);

    const quoin_candidate *candidate = DIRTY(quoin_candidate, .kernel = kernel, .launch = &launch);
    quoin_tune(t->stream,
               &(quoin_tune_desc){.key = "", .candidates = candidate, .candidate_count = 1});
    expect_refused(quoin_stream_sync(t->stream), quoin_candidate);
    quoin_tune(t->stream,
               DIRTY(quoin_tune_desc, .key = "", .candidates = candidate, .candidate_count = 1));
    expect_refused(quoin_stream_sync(t->stream), quoin_tune_desc);

    const quoin_kernel_launch *ahead =
        DIRTY(quoin_kernel_launch, .kernel = kernel, .launch = &launch);
    expect_refused(
        quoin_precompile(t->device, &(quoin_precompile_desc){.launches = ahead, .launch_count = 1}),
        quoin_kernel_launch);
    expect_refused(quoin_precompile(t->device, DIRTY(quoin_precompile_desc, .threads = 1)),
                   quoin_precompile_desc);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(objects_are_not_made),
        device_test(objects_carry_the_failure),
        device_test(launches_fail),
    };
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
