/* What shipped kernels do with addresses that their types do not allow, under the default checks.
 */
#include <stdlib.h>

#include "helpers.h"

enum { RESULTS = 5, WORDS = 32 };

static const char *source =
    "typedef struct { uchar tag, key[16]; } keyed;\n"
    "typedef struct __attribute__((packed)) { uchar tag; uint v[2]; } packed;\n"
    "kernel void run(global long *out, global int *in, int counts) {\n"
    "    int g = get_global_id(0);\n"
    "    int4 v = *(global int4 *)(in + 1 + g);\n"
    "    out[0] = v.x + v.y * 256 + v.w * 65536;\n"
    "    out[1] = *(global uint *)((global uchar *)in + 3 + g);\n"
    "    keyed s;\n"
    "    for (int i = 0; i < 16; i++)\n"
    "        s.key[i] = in[i + 1];\n"
    "    out[2] = ((uint *)s.key)[g];\n"
    "    out[3] = vload2(0, ((global packed *)in)[g].v).y;\n"
    "    *(global ushort *)((global uchar *)(out + 4) + 1 + g) = 0x1234;\n"
    "    if (counts)\n"
    "        atomic_inc((global int *)((global uchar *)out + 2));\n"
    "}\n";

/* Gives the status of the read. */
static cl_int when_run(cl_int counts, cl_long results[RESULTS]) {
    cl_int words[WORDS];
    for (cl_int i = 0; i < WORDS; i++)
        words[i] = i;
    cl_device_id device;
    expect_ok(clGetDeviceIDs(NULL, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    expect_ok(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "run", NULL);
    size_t size = RESULTS * sizeof *results;
    cl_mem out = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, results, NULL);
    cl_mem in = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof words, words, NULL);
    expect_ok(clSetKernelArg(kernel, 0, sizeof out, &out));
    expect_ok(clSetKernelArg(kernel, 1, sizeof in, &in));
    expect_ok(clSetKernelArg(kernel, 2, sizeof counts, &counts));
    expect_ok(clEnqueueTask(queue, kernel, 0, NULL, NULL));
    cl_int status = clEnqueueReadBuffer(queue, out, CL_TRUE, 0, size, results, 0, NULL, NULL);
    clReleaseMemObject(in), clReleaseMemObject(out), clReleaseKernel(kernel);
    clReleaseProgram(program), clReleaseCommandQueue(queue), clReleaseContext(context);
    return status;
}

static void misaligned_loads_and_stores_move_the_right_bytes(void **state) {
    (void)state;
    const cl_long expected[RESULTS] = {0x40201, 0x100, 0x4030201, 0x2000000, 0x123400};
    cl_long results[RESULTS] = {0};
    expect_ok(when_run(0, results));
    assert_memory_equal(results, expected, sizeof expected);
}

static void a_misaligned_atomic_fails_its_launch(void **state) {
    (void)state;
    cl_long results[RESULTS] = {0};
    assert_int_equal(when_run(1, results), CL_OUT_OF_RESOURCES);
}

int main(void) {
    unsetenv("QUOIN_OPENCL_BOUNDS");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(misaligned_loads_and_stores_move_the_right_bytes),
        cmocka_unit_test(a_misaligned_atomic_fails_its_launch)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
