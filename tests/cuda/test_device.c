/* What only CUDA has: native source, a current context, and device loss. Needs a GPU. */
#include <dlfcn.h>
#include <stdio.h>

#include "backend/cuda/driver.h"
#include "conformance/fixture.h"

static const char native_source[] =
    "#include <cuda_fp16.h>\n"
    "extern \"C\" __global__ void scale(float *y, char plus, const float *x, double by) {\n"
    "    int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
    "    y[i] = __half2float(__float2half(x[i])) * by + plus;\n"
    "}\n"
    "extern \"C\" __global__ void follow(float *y, const int *index) {\n"
    "    y[threadIdx.x] = y[(long long)index[threadIdx.x] << 10];\n"
    "}\n"
    "extern \"C\" __global__ void crash(float *y) { __trap(); }\n";

static const float inputs[4] = {1, 2, 3, 4};

static int begin(void **state) {
    static fixture t;
    t = (fixture){0};
    expect_success(quoin_device_open(&(quoin_device_desc){.name = "cuda"}, &t.device));
    t.stream = quoin_device_stream(t.device);
    *state = &t;
    return 0;
}

static int end(void **state) {
    quoin_device_release(((fixture *)*state)->device);
    return 0;
}

static quoin_kernel *native_kernel(fixture *t, const char *name) {
    quoin_program *program = quoin_program_create(
        t->device, &(quoin_program_desc){.source = native_source, .language = QUOIN_LANGUAGE_CUDA});
    quoin_kernel *kernel = quoin_kernel_create(program, name);
    quoin_program_release(program);
    return kernel;
}

static quoin_buffer *buffer_of(fixture *t, const void *data, size_t size) {
    return quoin_buffer_create(t->stream, &(quoin_buffer_desc){.size = size, .data = data});
}

static void expect_floats(fixture *t, quoin_buffer *buffer, const float expected[4]) {
    float found[4];
    expect_success(quoin_read(t->stream, buffer, 0, found, sizeof found));
    assert_memory_equal(found, expected, sizeof found);
}

static void native_source_runs_directly_and_indirectly(void **state) {
    fixture *t = *state;
    quoin_kernel *scale = native_kernel(t, "scale");
    quoin_buffer *x = buffer_of(t, inputs, sizeof inputs), *y = buffer_of(t, NULL, sizeof inputs);
    quoin_buffer *counts = buffer_of(t, (uint32_t[]){1, 1, 1}, 12);
    quoin_launch(t->stream, scale,
                 &(quoin_launch_desc){QUOIN_GROUPS(2), .group_size = {2},
                                      QUOIN_ARGS(quoin_out(y), (char)1, quoin_in(x), 2.0)});
    expect_floats(t, y, (float[]){3, 5, 7, 9});
    quoin_launch(t->stream, scale,
                 &(quoin_launch_desc){.indirect = counts,
                                      .group_size = {2},
                                      QUOIN_ARGS(y, (char)0, quoin_in(x), 10.0)});
    expect_floats(t, y, (float[]){10, 20, 7, 9});
    QUOIN_RELEASE(scale, x, y, counts);
}

static void a_native_kernel_never_runs_behind_a_fault(void **state) {
    fixture *t = *state;
    quoin_program *program = quoin_program_create(
        t->device, &(quoin_program_desc){.path = QUOIN_SOURCE_DIR "/tests/runtime/stops.cl"});
    quoin_kernel *poison = quoin_kernel_create(program, "poison");
    quoin_kernel *follow = native_kernel(t, "follow");
    quoin_buffer *index = buffer_of(t, (int[4]){0}, sizeof inputs);
    quoin_buffer *y = buffer_of(t, inputs, sizeof inputs);
    quoin_launch_desc four = {QUOIN_GROUPS(1), .group_size = {4}, QUOIN_ARGS(y, quoin_in(index))};
    quoin_launch(t->stream, follow, &four);
    expect_floats(t, y, (float[]){1, 1, 1, 1});
    quoin_launch(t->stream, poison, &(quoin_launch_desc){QUOIN_ITEMS(4), QUOIN_ARGS(index, 0u)});
    quoin_launch(t->stream, follow, &four);
    expect_error(quoin_buffer_wait(y), QUOIN_OUT_OF_BOUNDS, "'follow' was skipped");
    quoin_write(t->stream, y, 0, inputs, sizeof inputs);
    expect_floats(t, y, inputs);
    QUOIN_RELEASE(program, poison, follow, index, y);
}

static void a_native_kernels_name_and_arguments_are_checked(void **state) {
    fixture *t = *state;
    quoin_kernel *scale = native_kernel(t, "scale"), *absent = native_kernel(t, "absent");
    quoin_buffer *y = buffer_of(t, inputs, sizeof inputs);
    quoin_launch_desc one = {QUOIN_GROUPS(1), .group_size = {1}, QUOIN_ARGS(quoin_out(y))};
    quoin_launch(t->stream, absent, &one);
    expect_error(quoin_buffer_wait(y), QUOIN_INVALID_ARGUMENT, "absent");
    quoin_launch(t->stream, scale, &one);
    expect_error(quoin_buffer_wait(y), QUOIN_INVALID_ARGUMENT, "has 4 parameters");
    QUOIN_RELEASE(scale, absent, y);
}

static void the_callers_context_is_left_alone(void **state) {
    fixture *t = *state;
    quoin_buffer *x = buffer_of(t, inputs, sizeof inputs);
    expect_floats(t, x, inputs);
    quoin_buffer_release(x);

    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    cu_result (*get_current)(cu_context **);
    cu_context *current;
    assert_true(quoin_cuda_find(driver, "cuCtxGetCurrent", &get_current));
    assert_int_equal(get_current(&current), 0);
    assert_null(current);
    dlclose(driver);
}

/* Last, since the process cannot use CUDA afterwards. */
static void a_crash_loses_the_device_and_hangs_nothing(void **state) {
    fixture *t = *state;
    quoin_kernel *crash = native_kernel(t, "crash");
    quoin_buffer *y = buffer_of(t, inputs, sizeof inputs), *x = buffer_of(t, inputs, sizeof inputs);
    quoin_launch(t->stream, crash,
                 &(quoin_launch_desc){QUOIN_GROUPS(1), .group_size = {1}, QUOIN_ARGS(y)});
    expect_error(quoin_buffer_wait(y), QUOIN_DEVICE_LOST, "CUDA_ERROR_");
    float found[4];
    expect_error(quoin_read(t->stream, x, 0, found, sizeof found), QUOIN_DEVICE_LOST,
                 "CUDA_ERROR_");
    QUOIN_RELEASE(crash, x, y);
}

#define cuda_test(function) cmocka_unit_test_setup_teardown(function, begin, end)

int main(void) {
    quoin_device *device;
    quoin_error *absence = quoin_device_open(&(quoin_device_desc){.name = "cuda"}, &device);
    if (absence)
        return status_without_device(absence);
    const struct CMUnitTest tests[] = {
        cuda_test(native_source_runs_directly_and_indirectly),
        cuda_test(a_native_kernel_never_runs_behind_a_fault),
        cuda_test(a_native_kernels_name_and_arguments_are_checked),
        cuda_test(the_callers_context_is_left_alone),
        cuda_test(a_crash_loses_the_device_and_hangs_nothing),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    quoin_device_release(device);
    return failures;
}
