#include "words.h"

kernels given_kernels(fixture *t) {
    return (kernels){given_kernel(t, "runtime/kernels.cl", "set"),
                     given_kernel(t, "runtime/kernels.cl", "bump"),
                     given_kernel(t, "runtime/kernels.cl", "combine")};
}

quoin_buffer *given_words(fixture *t, const char *label, uint32_t value) {
    uint32_t words[WORDS];
    for (size_t i = 0; i < WORDS; i++)
        words[i] = value;
    const quoin_buffer_desc desc = {.size = BYTES, .data = words, .label = label};
    quoin_buffer *buffer = keep_buffer(t, quoin_buffer_create(t->stream, &desc));
    expect_success(quoin_buffer_wait(buffer));
    return buffer;
}

quoin_kernel *broken_kernel(quoin_device *device) {
    quoin_program *program = quoin_program_create(
        device, &(quoin_program_desc){.source = "kernel void broken(global int *p) { nonsense; }"});
    quoin_kernel *kernel = quoin_kernel_create(program, "broken");
    quoin_program_release(program);
    return kernel;
}

static size_t words_in(quoin_buffer *buffer) {
    return quoin_buffer_size(buffer) / sizeof(uint32_t);
}

quoin_code when_set(quoin_stream *stream, kernels k, quoin_buffer *out, uint32_t value) {
    return quoin_launch(stream, k.set,
                        &(quoin_launch_desc){QUOIN_ITEMS(words_in(out)), QUOIN_ARGS(out, value)});
}

quoin_code when_bumped(quoin_stream *stream, kernels k, quoin_buffer *data, uint32_t step) {
    return quoin_launch(stream, k.bump,
                        &(quoin_launch_desc){QUOIN_ITEMS(words_in(data)), QUOIN_ARGS(data, step)});
}

quoin_code when_derived(quoin_stream *stream, kernels k, quoin_buffer *out, quoin_buffer *in,
                        uint32_t trouble) {
    return quoin_launch(
        stream, k.combine,
        &(quoin_launch_desc){QUOIN_ITEMS(words_in(out)), QUOIN_ARGS(out, in, in, trouble)});
}

quoin_image_layout image_of_words(size_t width, size_t height, size_t pitch_words) {
    return (quoin_image_layout){.order = QUOIN_ORDER_R,
                                .type = QUOIN_CHANNEL_UINT32,
                                .width = width,
                                .height = height,
                                .row_pitch = 4 * pitch_words};
}

quoin_code when_shifted(quoin_stream *stream, quoin_kernel *shift, quoin_arg out,
                        quoin_buffer *in) {
    quoin_image_layout layout = quoin_buffer_image_layout(out.buffer);
    return quoin_launch(
        stream, shift,
        &(quoin_launch_desc){QUOIN_ITEMS(layout.width, layout.height), .group_size = {4, 1},
                             QUOIN_ARGS(out, in, quoin_sampler(QUOIN_SAMPLER_CLAMP_TO_EDGE))});
}

void expect_words(quoin_stream *stream, quoin_buffer *buffer, uint32_t value) {
    uint32_t words[WORDS];
    assert_in_range(words_in(buffer), 1, WORDS);
    expect_success(quoin_read(stream, buffer, 0, words, quoin_buffer_size(buffer)));
    for (size_t i = 0; i < words_in(buffer); i++)
        assert_int_equal(words[i], value);
}

const char *expect_read_fails(fixture *t, quoin_buffer *buffer, quoin_code code) {
    size_t size = quoin_buffer_size(buffer);
    char *destination = memset(given_memory(t, size), '?', size);
    const char *message =
        expect_failure(t, quoin_read(t->stream, buffer, 0, destination, size), code);
    for (size_t i = 0; i < size; i++)
        assert_int_equal(destination[i], '?');
    return message;
}
