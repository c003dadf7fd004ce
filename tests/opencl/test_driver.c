#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helpers.h"

enum { N = 256, BYTES = N * sizeof(int) };

static const char *source = "kernel void add(global int *x, int k) { x[get_global_id(0)] += k; }\n"
                            "kernel void sizes(global int *x, local int *unused) {\n"
                            "    x[get_global_id(0)] = get_local_size(0) * get_num_groups(0);\n"
                            "}\n";

static const char *asserting_source =
    "kernel void add(global int *x, int k) { assert(k); x[0] += k; }";

typedef struct fixture {
    cl_uint device_count;
    cl_device_id devices[8];
    cl_context context;
    cl_command_queue queue;
    cl_program program;
    cl_kernel add;
    cl_mem x; /* holds 0, 1, 2, ... */
    char notification[1024];
} fixture;

static void CL_CALLBACK record_notification(const char *text, const void *info, size_t size,
                                            void *user) {
    (void)info, (void)size;
    fixture *t = user;
    snprintf(t->notification, sizeof t->notification, "%s", text);
}

static cl_program given_program(fixture *t, const char *text, cl_int expected) {
    cl_program program = clCreateProgramWithSource(t->context, 1, &text, NULL, NULL);
    assert_int_equal(clBuildProgram(program, 0, NULL, NULL, NULL, NULL), expected);
    return program;
}

static int begin(void **state) {
    fixture *t = *state = calloc(1, sizeof *t);
    int values[N];
    for (int i = 0; i < N; i++)
        values[i] = i;
    expect_ok(clGetDeviceIDs(NULL, CL_DEVICE_TYPE_ALL, 8, t->devices, &t->device_count));
    t->device_count = t->device_count < 8 ? t->device_count : 8;
    t->context = clCreateContext(NULL, t->device_count, t->devices, record_notification, t, NULL);
    t->queue = clCreateCommandQueue(t->context, t->devices[0], CL_QUEUE_PROFILING_ENABLE, NULL);
    t->program = given_program(t, source, CL_SUCCESS);
    t->add = clCreateKernel(t->program, "add", NULL);
    t->x = clCreateBuffer(t->context, CL_MEM_COPY_HOST_PTR, BYTES, values, NULL);
    return !t->x;
}

static int end(void **state) {
    fixture *t = *state;
    expect_ok(clReleaseContext(t->context));
    expect_ok(clReleaseProgram(t->program));
    expect_ok(clReleaseKernel(t->add));
    expect_ok(clReleaseMemObject(t->x));
    expect_ok(clReleaseCommandQueue(t->queue));
    free(t);
    return 0;
}

static cl_int when_adding(cl_command_queue queue, cl_kernel add, cl_mem x, size_t items, int k,
                          cl_event wait, cl_event *event) {
    expect_ok(clSetKernelArg(add, 0, sizeof x, &x));
    expect_ok(clSetKernelArg(add, 1, sizeof k, &k));
    return clEnqueueNDRangeKernel(queue, add, 1, NULL, &items, NULL, wait != NULL,
                                  wait ? &wait : NULL, event);
}

static int element(fixture *t, size_t index) {
    int value;
    expect_ok(clEnqueueReadBuffer(t->queue, t->x, CL_TRUE, index * sizeof value, sizeof value,
                                  &value, 0, NULL, NULL));
    return value;
}

static void a_user_event_defers_its_command_and_all_later_ones(void **state) {
    fixture *t = *state;
    cl_event gate = clCreateUserEvent(t->context, NULL), read;
    int value = -1;
    expect_ok(when_adding(t->queue, t->add, t->x, N, 10, gate, NULL));
    expect_ok(when_adding(t->queue, t->add, t->x, N, 200, NULL, NULL));
    expect_ok(clEnqueueReadBuffer(t->queue, t->x, CL_FALSE, 4, 4, &value, 0, NULL, &read));
    assert_int_equal(status_of(read), CL_QUEUED);
    assert_int_equal(value, -1);

    expect_ok(clSetUserEventStatus(gate, CL_COMPLETE));
    assert_int_equal(clSetUserEventStatus(gate, CL_COMPLETE), CL_INVALID_OPERATION);
    expect_ok(clWaitForEvents(1, &read));
    assert_int_equal(value, 211);
    clReleaseEvent(gate), clReleaseEvent(read);
}

static void a_failed_user_event_cancels_its_command(void **state) {
    fixture *t = *state;
    cl_event gate = clCreateUserEvent(t->context, NULL), added;
    expect_ok(when_adding(t->queue, t->add, t->x, N, 10, gate, &added));
    expect_ok(clSetUserEventStatus(gate, -1));
    assert_int_equal(clWaitForEvents(1, &added), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    assert_true(status_of(added) < 0);
    assert_int_equal(element(t, 3), 3);
    clReleaseEvent(gate), clReleaseEvent(added);
}

static void events_order_queues_and_buffers_follow_devices(void **state) {
    fixture *t = *state;
    cl_command_queue other =
        clCreateCommandQueue(t->context, t->devices[t->device_count - 1], 0, NULL);
    cl_event gate = clCreateUserEvent(t->context, NULL), first, second;
    int seven = 7;
    expect_ok(clEnqueueFillBuffer(t->queue, t->x, &seven, 4, 0, BYTES, 1, &gate, &first));
    expect_ok(when_adding(other, t->add, t->x, N, 1, first, &second));
    clReleaseCommandQueue(other);
    expect_ok(clSetUserEventStatus(gate, CL_COMPLETE));
    expect_ok(clWaitForEvents(1, &second));
    assert_int_equal(status_of(first), CL_COMPLETE);
    assert_int_equal(element(t, N - 1), 8);
    clReleaseEvent(gate), clReleaseEvent(first), clReleaseEvent(second);
}

static void CL_CALLBACK note_status(cl_event event, cl_int status, void *user) {
    (void)event;
    atomic_store((atomic_int *)user, status);
}

static void a_callback_runs_without_a_wait_and_times_ascend(void **state) {
    fixture *t = *state;
    cl_event added;
    atomic_int status = CL_QUEUED;
    expect_ok(when_adding(t->queue, t->add, t->x, N, 1, NULL, &added));
    expect_ok(clSetEventCallback(added, CL_COMPLETE, note_status, &status));
    while (status == CL_QUEUED)
        sched_yield();
    assert_int_equal(status, CL_COMPLETE);
    cl_ulong before = 1, time;
    for (cl_uint name = CL_PROFILING_COMMAND_QUEUED; name <= CL_PROFILING_COMMAND_END; name++) {
        expect_ok(clGetEventProfilingInfo(added, name, sizeof time, &time, NULL));
        assert_true(time >= before);
        before = time;
    }
    clReleaseEvent(added);
}

static void a_refused_enqueue_leaves_its_buffers_as_they_were(void **state) {
    fixture *t = *state;
    size_t items = 100, group = 64;
    int value = 0;
    assert_int_equal(clEnqueueTask(t->queue, t->add, 0, NULL, NULL), CL_INVALID_KERNEL_ARGS);
    assert_int_equal(clSetKernelArg(t->add, 1, 8, &items), CL_INVALID_ARG_SIZE);
    assert_int_equal(when_adding(t->queue, t->add, t->x, 0, 1, NULL, NULL),
                     CL_INVALID_GLOBAL_WORK_SIZE);
    assert_int_equal(
        clEnqueueNDRangeKernel(t->queue, t->add, 1, NULL, &items, &group, 0, NULL, NULL),
        CL_INVALID_WORK_GROUP_SIZE);
    assert_int_equal(
        clEnqueueWriteBuffer(t->queue, t->x, CL_TRUE, BYTES - 2, 4, &value, 0, NULL, NULL),
        CL_INVALID_VALUE);
    assert_int_equal(clEnqueueCopyBuffer(t->queue, t->x, t->x, 0, 4, 8, 0, NULL, NULL),
                     CL_MEM_COPY_OVERLAP);
    expect_ok(clFinish(t->queue));
    assert_int_equal(element(t, 1), 1);
    assert_int_equal(element(t, N - 1), N - 1);
}

static void a_kernel_cannot_leave_its_sub_buffer(void **state) {
    fixture *t = *state;
    cl_mem part = clCreateSubBuffer(t->x, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                    &(cl_buffer_region){128, 40}, NULL);
    expect_ok(when_adding(t->queue, t->add, part, N, 1000, NULL, NULL));
    clReleaseMemObject(part);
    assert_int_equal(element(t, 31), 31);
    assert_int_equal(element(t, 32), 1032);
    assert_int_equal(element(t, 41), 1041);
    assert_int_equal(element(t, 42), 42);
}

static void a_last_vector_may_run_past_the_end(void **state) {
    fixture *t = *state;
    cl_program program = given_program(
        t, "kernel void add(global int4 *x, int k) { x[get_global_id(0)] += k; }", CL_SUCCESS);
    cl_kernel add = clCreateKernel(program, "add", NULL);
    int values[] = {1, 2, 3, 4, 5}, expected[] = {11, 12, 13, 14, 15};
    cl_mem five = clCreateBuffer(t->context, CL_MEM_COPY_HOST_PTR, sizeof values, values, NULL);
    expect_ok(when_adding(t->queue, add, five, 2, 10, NULL, NULL));
    expect_ok(
        clEnqueueReadBuffer(t->queue, five, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
    assert_memory_equal(values, expected, sizeof values);
    clReleaseMemObject(five), clReleaseKernel(add), clReleaseProgram(program);
}

static void rewriting_a_padded_buffer_heals_it(void **state) {
    fixture *t = *state;
    cl_program program = given_program(t, asserting_source, CL_SUCCESS);
    cl_kernel add = clCreateKernel(program, "add", NULL);
    int value = 1;
    cl_mem one = clCreateBuffer(t->context, CL_MEM_COPY_HOST_PTR, sizeof value, &value, NULL);
    expect_ok(when_adding(t->queue, add, one, 1, 0, NULL, NULL));
    assert_int_equal(clFinish(t->queue), CL_OUT_OF_RESOURCES);

    expect_ok(clEnqueueWriteBuffer(t->queue, one, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL));
    expect_ok(when_adding(t->queue, add, one, 1, 2, NULL, NULL));
    expect_ok(clEnqueueReadBuffer(t->queue, one, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL));
    assert_int_equal(value, 3);
    clReleaseMemObject(one), clReleaseKernel(add), clReleaseProgram(program);
}

static void out_of_bounds_accesses_are_reported_on_request(void **state) {
    fixture *t = *state;
    setenv("QUOIN_OPENCL_BOUNDS", "report", 1);
    cl_program program = given_program(t, source, CL_SUCCESS);
    unsetenv("QUOIN_OPENCL_BOUNDS");
    cl_kernel add = clCreateKernel(program, "add", NULL);
    expect_ok(when_adding(t->queue, add, t->x, N + 1, 1, NULL, NULL));
    assert_int_equal(clFinish(t->queue), CL_OUT_OF_RESOURCES);
    assert_contains(t->notification, "256");
    clReleaseKernel(add), clReleaseProgram(program);
}

static void a_chosen_group_size_divides_the_grid(void **state) {
    fixture *t = *state;
    cl_kernel sizes = clCreateKernel(t->program, "sizes", NULL);
    size_t items = 7 * 43;
    expect_ok(clSetKernelArg(sizes, 0, sizeof t->x, &t->x));
    expect_ok(clSetKernelArg(sizes, 1, 16, NULL));
    expect_ok(clEnqueueNDRangeKernel(t->queue, sizes, 1, NULL, &items, NULL, 0, NULL, NULL));
    assert_int_equal(element(t, 0), items);
    clReleaseKernel(sizes);
}

static void rectangles_move_just_their_rows(void **state) {
    fixture *t = *state;
    /* x as 16 rows of 16: interleaved columns of one buffer do not overlap. */
    size_t left[3] = {0, 1, 0}, right[3] = {8, 1, 0}, zero[3] = {0}, region[3] = {8, 2, 1};
    expect_ok(clEnqueueCopyBufferRect(t->queue, t->x, t->x, left, right, region, 64, 0, 64, 0, 0,
                                      NULL, NULL));
    int got[2][3] = {{0}}, expected[2][3] = {{16, 17, 0}, {32, 33, 0}};
    expect_ok(clEnqueueReadBufferRect(t->queue, t->x, CL_TRUE, right, zero, region, 64, 0, 12, 0,
                                      got, 0, NULL, NULL));
    assert_memory_equal(got, expected, sizeof got);
    expect_ok(clEnqueueWriteBufferRect(t->queue, t->x, CL_TRUE, zero, zero, region, 16, 0, 12, 0,
                                       got, 0, NULL, NULL));
    assert_int_equal(element(t, 2), 2);
    assert_int_equal(element(t, 5), 33);
}

static void a_map_reads_and_writes_back(void **state) {
    fixture *t = *state;
    int *mapped = clEnqueueMapBuffer(t->queue, t->x, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 40, 8, 0,
                                     NULL, NULL, NULL);
    assert_int_equal(mapped[1], 11);
    mapped[0] = -5;
    expect_ok(clEnqueueUnmapMemObject(t->queue, t->x, mapped, 0, NULL, NULL));
    assert_int_equal(element(t, 10), -5);
    assert_int_equal(clEnqueueUnmapMemObject(t->queue, t->x, t, 0, NULL, NULL), CL_INVALID_VALUE);
}

static void a_binary_of_version_1_builds_and_comes_back_the_same(void **state) {
    fixture *t = *state;
    static const unsigned char stored[] =
        "QUOIN-CL 1\n-D K=5\0kernel void add(global int *x, int k) { x[0] = K * k; }";
    const unsigned char *binary = stored;
    size_t size = sizeof stored;
    cl_program program =
        clCreateProgramWithBinary(t->context, 1, t->devices, &size, &binary, NULL, NULL);
    expect_ok(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel add = clCreateKernel(program, "add", NULL);
    expect_ok(when_adding(t->queue, add, t->x, 1, 3, NULL, NULL));
    assert_int_equal(element(t, 0), 15);

    unsigned char again[sizeof stored], *places[8] = {again};
    expect_ok(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof places, places, NULL));
    assert_memory_equal(again, stored, size);
    clReleaseKernel(add), clReleaseProgram(program);

    cl_int status;
    size--;
    assert_null(
        clCreateProgramWithBinary(t->context, 1, t->devices, &size, &binary, NULL, &status));
    assert_int_equal(status, CL_INVALID_BINARY);
}

static void a_kernel_with_windows_builds_but_does_not_launch(void **state) {
    fixture *t = *state;
    const char *text = "kernel __attribute__((reqd_work_group_size(32, 1, 1)))\n"
                       "void clear(global float *x) {\n"
                       "    float zeros[2][4] = {0};\n"
                       "    quoin_store(quoin_window(x, 0, 0), zeros);\n"
                       "}\n";
    cl_program program = given_program(t, text, CL_SUCCESS);
    cl_kernel clear = clCreateKernel(program, "clear", NULL);
    const size_t items = 32;
    expect_ok(clSetKernelArg(clear, 0, sizeof t->x, &t->x));
    assert_int_equal(
        clEnqueueNDRangeKernel(t->queue, clear, 1, NULL, &items, &items, 0, NULL, NULL),
        CL_INVALID_VALUE);
    assert_non_null(strstr(t->notification, "it has windows"));
    clReleaseKernel(clear), clReleaseProgram(program);
}

static void a_launch_without_a_group_size_takes_the_required_one(void **state) {
    fixture *t = *state;
    const char *text =
        "kernel __attribute__((reqd_work_group_size(2, 3, 1)))\n"
        "void count(global int *x) { x[0] = get_num_groups(0) * get_num_groups(1); }\n";
    cl_program program = given_program(t, text, CL_SUCCESS);
    cl_kernel count = clCreateKernel(program, "count", NULL);
    const size_t items[] = {10, 21, 1}, uneven[] = {10, 20};
    int groups = 0;
    expect_ok(clSetKernelArg(count, 0, sizeof t->x, &t->x));
    expect_ok(clEnqueueNDRangeKernel(t->queue, count, 3, NULL, items, NULL, 0, NULL, NULL));
    expect_ok(clEnqueueReadBuffer(t->queue, t->x, CL_TRUE, 0, 4, &groups, 0, NULL, NULL));
    assert_int_equal(groups, 35);
    assert_int_equal(clEnqueueNDRangeKernel(t->queue, count, 2, NULL, uneven, NULL, 0, NULL, NULL),
                     CL_INVALID_WORK_GROUP_SIZE);
    assert_int_equal(clEnqueueNDRangeKernel(t->queue, count, 1, NULL, items, NULL, 0, NULL, NULL),
                     CL_INVALID_WORK_GROUP_SIZE);
    clReleaseKernel(count), clReleaseProgram(program);
}

static void a_failed_build_has_a_log(void **state) {
    fixture *t = *state;
    cl_program program =
        given_program(t, "kernel void f(void) {\n oops; }", CL_BUILD_PROGRAM_FAILURE);
    char log[512];
    expect_ok(
        clGetProgramBuildInfo(program, t->devices[0], CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL));
    assert_contains(log, ":2:2: error");
    cl_int status;
    assert_null(clCreateKernel(program, "f", &status));
    assert_int_equal(status, CL_INVALID_PROGRAM_EXECUTABLE);
    clReleaseProgram(program);
}

static void a_deferred_launch_that_fails_is_reported(void **state) {
    fixture *t = *state;
    cl_event gate = clCreateUserEvent(t->context, NULL);
    int value;
    expect_ok(when_adding(t->queue, t->add, t->x, SIZE_MAX / 2, 1, gate, NULL));
    expect_ok(clSetUserEventStatus(gate, CL_COMPLETE));
    clReleaseEvent(gate);
    assert_int_equal(clFinish(t->queue), CL_OUT_OF_RESOURCES);
    expect_ok(clFinish(t->queue));
    assert_int_equal(clEnqueueReadBuffer(t->queue, t->x, CL_TRUE, 0, 4, &value, 0, NULL, NULL),
                     CL_OUT_OF_RESOURCES);
}

static void a_skipped_launch_does_not_fail_the_next_command(void **state) {
    fixture *t = *state;
    cl_program program = given_program(t, asserting_source, CL_SUCCESS);
    cl_kernel add = clCreateKernel(program, "add", NULL);
    const int values[N] = {7};
    expect_ok(when_adding(t->queue, add, t->x, 1, 0, NULL, NULL));
    assert_int_equal(clFinish(t->queue), CL_OUT_OF_RESOURCES);
    assert_int_equal(when_adding(t->queue, add, t->x, 1, 1, NULL, NULL), CL_OUT_OF_RESOURCES);
    clReleaseKernel(add), clReleaseProgram(program);

    expect_ok(clEnqueueWriteBuffer(t->queue, t->x, CL_TRUE, 0, BYTES, values, 0, NULL, NULL));
    assert_int_equal(element(t, 0), 7);
}

static void rewriting_a_failed_buffer_heals_it_on_any_device(void **state) {
    fixture *t = *state;
    cl_program program = given_program(t, asserting_source, CL_SUCCESS);
    cl_kernel add = clCreateKernel(program, "add", NULL);
    expect_ok(when_adding(t->queue, add, t->x, 1, 0, NULL, NULL));
    assert_int_equal(clFinish(t->queue), CL_OUT_OF_RESOURCES);
    clReleaseKernel(add), clReleaseProgram(program);

    cl_command_queue other =
        clCreateCommandQueue(t->context, t->devices[t->device_count - 1], 0, NULL);
    int seven = 7;
    cl_int status = clEnqueueFillBuffer(other, t->x, &seven, 4, 0, BYTES, 0, NULL, NULL);
    status = status ? status : clFinish(other);
    clReleaseCommandQueue(other);
    expect_ok(status);
    assert_int_equal(element(t, N - 1), 7);
}

static void a_rectangle_copied_from_failed_bytes_fails_in_every_row(void **state) {
    fixture *t = *state;
    cl_program program = given_program(t, asserting_source, CL_SUCCESS);
    cl_kernel add = clCreateKernel(program, "add", NULL);
    cl_mem failed = clCreateBuffer(t->context, 0, BYTES, NULL, NULL);
    expect_ok(when_adding(t->queue, add, failed, 1, 0, NULL, NULL));
    assert_int_equal(clFinish(t->queue), CL_OUT_OF_RESOURCES);
    size_t zero[3] = {0}, region[3] = {8, 2, 1};
    assert_int_equal(clEnqueueCopyBufferRect(t->queue, failed, t->x, zero, zero, region, 64, 0, 64,
                                             0, 0, NULL, NULL),
                     CL_OUT_OF_RESOURCES);
    clReleaseMemObject(failed), clReleaseKernel(add), clReleaseProgram(program);

    int value;
    assert_int_equal(clEnqueueReadBuffer(t->queue, t->x, CL_TRUE, 64, 4, &value, 0, NULL, NULL),
                     CL_OUT_OF_RESOURCES);
    assert_int_equal(element(t, 2), 2);
}

/* A failed assertion in the child aborts it. */
static void use_the_driver_in_a_child(fixture *t) {
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    alarm(60);
    assert_int_equal(clFinish(t->queue), CL_INVALID_COMMAND_QUEUE);
    assert_int_equal(clSetKernelArg(t->add, 0, sizeof t->x, &t->x), CL_INVALID_KERNEL);
    cl_int status;
    assert_null(clCreateBuffer(t->context, 0, BYTES, NULL, &status));
    assert_int_equal(status, CL_INVALID_CONTEXT);
    void *state = t;
    end(&state);

    cl_uint count = 0;
    clGetDeviceIDs(NULL, CL_DEVICE_TYPE_ALL, 0, NULL, &count);
    if (!count) /* QUOIN_DEVICE names a GPU */
        return;
    assert_int_equal(begin(&state), 0);
    t = state;
    int values[N];
    expect_ok(clEnqueueReadBuffer(t->queue, t->x, CL_TRUE, 0, BYTES, values, 0, NULL, NULL));
    assert_int_equal(values[N - 1], N - 1);
    end(&state);
}

static void a_forked_child_releases_its_parents_objects_and_makes_its_own(void **state) {
#ifdef SANITIZED
    print_message("skipped: sanitizers do not support threads in a forked child\n");
    skip();
#endif
    fixture *t = *state;
    pid_t child = fork();
    if (!child) {
        use_the_driver_in_a_child(t);
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    expect_ok(clFinish(t->queue));
}

#define driver_test(function) cmocka_unit_test_setup_teardown(function, begin, end)

int main(void) {
    const struct CMUnitTest tests[] = {
        driver_test(a_user_event_defers_its_command_and_all_later_ones),
        driver_test(a_failed_user_event_cancels_its_command),
        driver_test(events_order_queues_and_buffers_follow_devices),
        driver_test(a_callback_runs_without_a_wait_and_times_ascend),
        driver_test(a_refused_enqueue_leaves_its_buffers_as_they_were),
        driver_test(a_kernel_cannot_leave_its_sub_buffer),
        driver_test(a_last_vector_may_run_past_the_end),
        driver_test(rewriting_a_padded_buffer_heals_it),
        driver_test(out_of_bounds_accesses_are_reported_on_request),
        driver_test(a_chosen_group_size_divides_the_grid),
        driver_test(rectangles_move_just_their_rows),
        driver_test(a_map_reads_and_writes_back),
        driver_test(a_binary_of_version_1_builds_and_comes_back_the_same),
        driver_test(a_kernel_with_windows_builds_but_does_not_launch),
        driver_test(a_launch_without_a_group_size_takes_the_required_one),
        driver_test(a_failed_build_has_a_log),
        driver_test(a_deferred_launch_that_fails_is_reported),
        driver_test(a_skipped_launch_does_not_fail_the_next_command),
        driver_test(rewriting_a_failed_buffer_heals_it_on_any_device),
        driver_test(a_rectangle_copied_from_failed_bytes_fails_in_every_row),
        driver_test(a_forked_child_releases_its_parents_objects_and_makes_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
