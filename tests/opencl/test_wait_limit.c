/* The devices read QUOIN_WAIT_LIMIT when the platform starts, so this is a program of its own. */
#include <stdbool.h>
#include <stdlib.h>

#include "helpers.h"

static const char *source = "kernel void grind(global uint *x, uint turns) {\n"
                            "    uint noise = turns;\n"
                            "    for (uint turn = 0; turn < turns; turn++)\n"
                            "        noise = (noise ^ noise >> 7) * 2654435761u + 1;\n"
                            "    x[0] = turns;\n"
                            "    x[1] = noise;\n"
                            "}\n";

/* Whether the kernel outlasted every wait. If it did not, their results say nothing. */
static bool waits_time_out(cl_command_queue queue, cl_command_queue other, cl_mem x, cl_event done,
                           cl_uint *value) {
    cl_int results[4];
    results[0] = clWaitForEvents(1, &done);
    results[1] = clFinish(queue);
    results[2] = clEnqueueReadBuffer(queue, x, CL_TRUE, 0, sizeof *value, value, 0, NULL, NULL);
    expect_ok(clEnqueueBarrierWithWaitList(other, 1, &done, NULL));
    results[3] = clFinish(other);
    if (status_of(done) == CL_COMPLETE)
        return false;
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(results[i], CL_OUT_OF_RESOURCES);
    return true;
}

static void a_wait_that_times_out_fails_nothing_and_can_be_made_again(void **state) {
    (void)state;
    cl_device_id device;
    expect_ok(clGetDeviceIDs(NULL, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL),
                     other = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    expect_ok(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel grind = clCreateKernel(program, "grind", NULL);
    cl_mem x = clCreateBuffer(context, 0, 128, NULL, NULL);
    expect_ok(clSetKernelArg(grind, 0, sizeof x, &x));

    bool timed_out = false;
    for (cl_uint turns = 1 << 20; turns && !timed_out; turns *= 2) {
        cl_event done;
        cl_uint value = 0;
        expect_ok(clSetKernelArg(grind, 1, sizeof turns, &turns));
        expect_ok(clEnqueueTask(queue, grind, 0, NULL, &done));
        timed_out = waits_time_out(queue, other, x, done, &value);
        while (clWaitForEvents(1, &done) == CL_OUT_OF_RESOURCES)
            continue;
        assert_int_equal(status_of(done), CL_COMPLETE);
        assert_true(!timed_out || value == 0);
        /* On a slow machine, even these can reach so short a limit. */
        for (int tries = 0; tries < 10000 && value != turns; tries++)
            clEnqueueReadBuffer(queue, x, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL);
        assert_int_equal(value, turns);
        clReleaseEvent(done);
    }
    assert_true(timed_out);
    clReleaseMemObject(x), clReleaseKernel(grind), clReleaseProgram(program);
    clReleaseCommandQueue(queue), clReleaseCommandQueue(other), clReleaseContext(context);
}

int main(void) {
    setenv("QUOIN_WAIT_LIMIT", "0.02", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wait_that_times_out_fails_nothing_and_can_be_made_again)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
