#include "stops.h"

const quoin_device_desc patient_device = {.wait_limit_ns = UINT64_C(30000000000)};

static quoin_launch_desc over_words(quoin_buffer *buffer) {
    return (quoin_launch_desc){QUOIN_ITEMS(quoin_buffer_size(buffer) / sizeof(uint32_t)),
                               .group_size = {STOP_GROUP_ITEMS}};
}

static quoin_code launch(quoin_stream *stream, quoin_kernel *kernel, const quoin_arg *args,
                         size_t count) {
    quoin_launch_desc desc = over_words(args->buffer);
    desc.args = args;
    desc.arg_count = count;
    return quoin_launch(stream, kernel, &desc);
}

void when_poisoned(quoin_stream *stream, stop_kernels k, quoin_buffer *out) {
    const quoin_launch_desc desc = {QUOIN_ARGS(out, 0u)};
    launch(stream, k.poison, desc.args, desc.arg_count);
}

quoin_code when_copied_by(quoin_stream *stream, quoin_kernel *kernel, quoin_buffer *out,
                          quoin_buffer *in) {
    const quoin_launch_desc desc = {QUOIN_ARGS(quoin_out(out), in)};
    return launch(stream, kernel, desc.args, desc.arg_count);
}

void when_endless(quoin_stream *stream, stop_kernels k, quoin_buffer *data) {
    const quoin_launch_desc desc = {QUOIN_ARGS(data)};
    launch(stream, k.endless, desc.args, desc.arg_count);
}

stop_kernels given_stop_kernels(fixture *t) {
    static const char file[] = "runtime/stops.cl";
    stop_kernels k = {.poison = given_kernel(t, file, "poison"),
                      .relay = given_kernel(t, file, "relay"),
                      .walk = given_kernel(t, file, "walk"),
                      .unchecked_walk = given_unchecked_kernel(t, file, "walk"),
                      .gather = given_unchecked_kernel(t, file, "gather"),
                      .endless = given_kernel(t, file, "endless")};
    quoin_stream *dry;
    expect_success(quoin_stream_create(t->device, &(quoin_stream_desc){.dry_run = true}, &dry));
    quoin_buffer *a = given_words(t, NULL, 0), *b = given_words(t, NULL, 0);
    when_poisoned(dry, k, a);
    when_endless(dry, k, a);
    quoin_kernel *const copies[] = {k.relay, k.walk, k.unchecked_walk, k.gather};
    for (size_t i = 0; i < sizeof copies / sizeof *copies; i++)
        when_copied_by(dry, copies[i], a, b);
    expect_success(quoin_stream_sync(dry));
    quoin_stream_release(dry);
    return k;
}
