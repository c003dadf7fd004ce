/* Quoin works while the application captures a CUDA graph, and the capture survives. Needs a GPU.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "backend/cuda/driver.h"
#include "conformance/fixture.h"

enum { GLOBAL, THREAD_LOCAL, RELAXED };
enum { CAPTURE_ACTIVE = 1, LAUNCHES = 600, LARGE_BYTES = 64 << 20 };

static const quoin_cuda_driver *cu;
static cu_result (*begin_capture)(cu_stream *, int);
static cu_result (*end_capture)(cu_stream *, cu_graph **);
static cu_context *context;
static cu_stream *theirs;

static quoin_device *open_gpu(void) {
    quoin_device *device;
    expect_success(quoin_device_open(&(quoin_device_desc){.name = "cuda"}, &device));
    return device;
}

static quoin_kernel *kernel_of(quoin_device *device, const char *source) {
    quoin_program *program = quoin_program_create(device, &(quoin_program_desc){.source = source});
    quoin_kernel *kernel = quoin_kernel_create(program, "k");
    quoin_program_release(program);
    return kernel;
}

static void expect_capture_is_alive(const char *after) {
    int status = 0;
    assert_int_equal(cu->cuStreamIsCapturing(theirs, &status), 0);
    if (status != CAPTURE_ACTIVE)
        fail_msg("the capture broke while %s", after);
}

static void expect_capture_ends_well(cu_stream *stream) {
    cu_graph *graph;
    assert_int_equal(end_capture(stream, &graph), 0);
    cu->cuGraphDestroy(graph);
}

/* Goes through every kind of driver call that the back end makes. */
static void use_a_device_from_start_to_end(void) {
    quoin_device *device = open_gpu();
    quoin_stream *stream;
    expect_success(quoin_stream_create(device, NULL, &stream));
    expect_capture_is_alive("opening a device");

    quoin_buffer *large =
        quoin_buffer_create(stream, &(quoin_buffer_desc){.size = LARGE_BYTES, .zeroed = true});
    expect_success(quoin_buffer_wait(large));
    expect_capture_is_alive("allocating");

    quoin_kernel *count = kernel_of(device, "kernel void k(global int *n) { ++*n; }");
    for (int i = 0; i < LAUNCHES; i++)
        quoin_launch(stream, count, &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(large)});
    int *copy = malloc(LARGE_BYTES);
    expect_success(quoin_read(quoin_device_stream(device), large, 0, copy, LARGE_BYTES));
    assert_int_equal(*copy, LAUNCHES);
    expect_capture_is_alive("launching and reading");

    quoin_buffer *imported =
        quoin_buffer_import(device, &(quoin_import_desc){.memory = copy, .size = LARGE_BYTES});
    quoin_launch(stream, count, &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(imported)});
    expect_success(quoin_buffer_wait(imported));
    assert_int_equal(*copy, LAUNCHES + 1);
    expect_capture_is_alive("importing");

    QUOIN_RELEASE(imported, large, count, stream, device);
    free(copy);
    expect_capture_is_alive("freeing, unloading and closing");
}

static void a_capture_on_the_calling_thread_survives(void **state) {
    (void)state;
    for (int mode = GLOBAL; mode <= RELAXED; mode++) {
        assert_int_equal(begin_capture(theirs, mode), 0);
        use_a_device_from_start_to_end();
        expect_capture_ends_well(theirs);
    }
    int mode = GLOBAL;
    cu->cuThreadExchangeStreamCaptureMode(&mode);
    assert_int_equal(mode, GLOBAL);
}

static atomic_bool has_begun, may_end;

static void wait_until(atomic_bool *flag) {
    while (!atomic_load(flag))
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static void *capture_until_told(void *result) {
    cu_graph *graph = NULL;
    cu->cuCtxPushCurrent(context);
    begin_capture(theirs, GLOBAL);
    atomic_store(&has_begun, true);
    wait_until(&may_end);
    *(cu_result *)result = end_capture(theirs, &graph);
    if (graph)
        cu->cuGraphDestroy(graph);
    return NULL;
}

static void a_global_capture_on_another_thread_survives(void **state) {
    (void)state;
    static cu_result result;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, capture_until_told, &result), 0);
    wait_until(&has_begun);
    use_a_device_from_start_to_end();
    atomic_store(&may_end, true);
    pthread_join(thread, NULL);
    assert_int_equal(result, 0);
}

static void the_service_thread_polls_a_long_kernel_during_a_capture(void **state) {
    (void)state;
    quoin_device *device = open_gpu();
    quoin_stream *stream = quoin_device_stream(device);
    quoin_kernel *slow = kernel_of(device, "kernel void k(global uint *x, int rounds) {"
                                           "    uint y = *x;"
                                           "    while (rounds--) y = y * y + rounds;"
                                           "    *x = y;"
                                           "}");
    quoin_buffer *x = quoin_buffer_create(stream, &(quoin_buffer_desc){.size = 4, .zeroed = true});
    quoin_launch(stream, slow, &(quoin_launch_desc){QUOIN_ITEMS(1), QUOIN_ARGS(x, 20000000)});
    quoin_stream_flush(stream);
    assert_int_equal(begin_capture(theirs, GLOBAL), 0);
    nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
    expect_capture_ends_well(theirs);
    expect_success(quoin_buffer_wait(x));
    QUOIN_RELEASE(x, slow, device);
}

static void work_on_a_captured_stream_of_quoins_is_refused(void **state) {
    (void)state;
    quoin_device *device = open_gpu();
    quoin_stream *stream = quoin_device_stream(device);
    quoin_buffer *x = quoin_buffer_create(stream, &(quoin_buffer_desc){.size = 4, .zeroed = true});
    cu_stream *ours = quoin_stream_native(stream);
    int word = 7;
    assert_int_equal(begin_capture(ours, GLOBAL), 0);
    quoin_write(stream, x, 0, &word, sizeof word);
    quoin_error *error = quoin_buffer_wait(x);
    assert_int_equal(quoin_error_code(error), QUOIN_INVALID_ARGUMENT);
    assert_contains(quoin_error_message(error), "captured");
    quoin_error_release(error);
    expect_capture_ends_well(ours);

    quoin_write(stream, x, 0, &(int){8}, sizeof word);
    expect_success(quoin_read(stream, x, 0, &word, sizeof word));
    assert_int_equal(word, 8);
    QUOIN_RELEASE(x, device);
}

static int be_a_cuda_program(void **state) {
    (void)state;
    expect_success(quoin_cuda_driver_load(&cu));
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    assert_true(quoin_cuda_find(driver, "cuStreamBeginCapture_v2", &begin_capture));
    assert_true(quoin_cuda_find(driver, "cuStreamEndCapture", &end_capture));
    dlclose(driver);
    return cu->cuDevicePrimaryCtxRetain(&context, 0) || cu->cuCtxPushCurrent(context) ||
           cu->cuStreamCreate(&theirs, 0);
}

int main(void) {
    quoin_device *device;
    quoin_error *absence = quoin_device_open(&(quoin_device_desc){.name = "cuda"}, &device);
    if (absence)
        return status_without_device(absence);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_service_thread_polls_a_long_kernel_during_a_capture),
        cmocka_unit_test(work_on_a_captured_stream_of_quoins_is_refused),
        cmocka_unit_test(a_capture_on_the_calling_thread_survives),
        cmocka_unit_test(a_global_capture_on_another_thread_survives),
    };
    int failures = cmocka_run_group_tests(tests, be_a_cuda_program, NULL);
    quoin_device_release(device);
    return failures;
}
