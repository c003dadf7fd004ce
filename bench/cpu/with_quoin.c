#include <quoin/quoin.h>
#include <quoin_kernels.h>
#include <stdlib.h>

#include "bench.h"

static quoin_device *device;
static quoin_kernel *kernel;
static quoin_buffer *buffers[MAX_BUFFERS];

static void check(quoin_error *error) {
    if (error)
        die("Quoin: %s", quoin_error_message(error));
}

static const char *open_device(void) {
    check(quoin_device_open(&(quoin_device_desc){.name = "cpu"}, &device));
    return quoin_device_describe(device)->description;
}

static void release_buffers(void) {
    for (size_t i = 0; i < MAX_BUFFERS; i++) {
        quoin_buffer_release(buffers[i]);
        buffers[i] = NULL;
    }
}

static void load(const workload *work) {
    release_buffers();
    for (size_t i = 0; i < MAX_BUFFERS && work->buffers[i].words; i++) {
        void *data = workload_data(work, i);
        quoin_buffer_desc desc = {.size = 4 * work->buffers[i].words, .data = data};
        buffers[i] = quoin_buffer_create(quoin_device_stream(device), &desc);
        free(data);
    }
    check(quoin_stream_sync(quoin_device_stream(device)));
}

static void build(const workload *work, const char *source, const char *options) {
    quoin_program *program =
        quoin_program_create(device, &(quoin_program_desc){.source = source, .options = options});
    quoin_kernel_release(kernel);
    kernel = quoin_kernel_create(program, work->kernel);
    quoin_program_release(program);
}

static void run(const workload *work, bool states_group, int launches) {
    quoin_stream *stream = quoin_device_stream(device);
    quoin_arg args[MAX_BUFFERS + 1];
    quoin_launch_desc desc = {.dimensions = work->items[1] ? 2 : 1, .args = args};
    for (; desc.arg_count < MAX_BUFFERS && buffers[desc.arg_count]; desc.arg_count++)
        args[desc.arg_count] = quoin_arg_buffer(buffers[desc.arg_count]);
    args[desc.arg_count++] = quoin_arg_int(work->n);
    for (size_t axis = 0; axis < desc.dimensions; axis++) {
        desc.items[axis] = work->items[axis];
        desc.group_size[axis] = states_group ? work->group[axis] : 0;
    }
    for (int i = 0; i < launches; i++)
        quoin_launch(stream, kernel, &desc);
    check(quoin_stream_sync(stream));
}

static void read_result(const workload *work, void *result) {
    check(
        quoin_read(quoin_device_stream(device), buffers[0], 0, result, 4 * work->buffers[0].words));
}

static void close_device(void) {
    release_buffers();
    QUOIN_RELEASE(kernel, device);
    kernel = NULL;
}

const library quoin_library = {open_device, load, build, run, read_result, close_device};

static quoin_kernels installed;

static void load_installed(const workload *work, const char *source, const char *options) {
    (void)work, (void)source, (void)options;
    installed = quoin_kernels_load(device, SOURCE_FOLDER "/kernels");
}

static void run_matmul(const workload *work, bool states_group, int launches) {
    (void)states_group;
    quoin_stream *stream = quoin_device_stream(device);
    size_t n = (size_t)work->n;
    for (int i = 0; i < launches; i++)
        quoin_kernels_matmul(&installed, stream, QUOIN_TYPE_FLOAT, buffers[0], buffers[1],
                             buffers[2], n, n, n);
    check(quoin_stream_sync(stream));
}

static void close_installed(void) {
    quoin_kernels_release(&installed);
    close_device();
}

const library quoin_matmul_library = {open_device, load,        load_installed,
                                      run_matmul,  read_result, close_installed};

double quoin_translation_seconds(const workload *work, const char *source, const char *options) {
    quoin_translation_desc desc = {.output = QUOIN_OUTPUT_CPU,
                                   .group_size = {work->group[0], work->group[1]}};
    quoin_translation *translation;
    double start = now_seconds();
    check(quoin_translate(&(quoin_program_desc){.source = source, .options = options}, &desc,
                          &translation));
    quoin_translation_release(translation);
    return now_seconds() - start;
}
