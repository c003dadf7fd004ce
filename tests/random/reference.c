#include "reference.h"

#include "testing.h"

#ifdef QUOIN_HAS_OPENCL
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

/* These last as long as the process. */
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;

static bool open_pocl(void) {
    cl_platform_id platforms[16];
    cl_uint count = 0;
    if (clGetPlatformIDs(QUOIN_COUNT(platforms), platforms, &count) != CL_SUCCESS)
        return false;
    for (cl_uint i = 0; i < count && i < QUOIN_COUNT(platforms) && !queue; i++) {
        char name[256] = "";
        clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL);
        if (!strstr(name, "Portable Computing Language") ||
            clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, NULL) != CL_SUCCESS)
            continue;
        context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
        queue = clCreateCommandQueue(context, device, 0, NULL);
    }
    return queue != NULL;
}

static cl_mem upload(const void *data, size_t size) {
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, (void *)data, NULL);
    assert_non_null(buffer);
    return buffer;
}

bool reference_run(const random_case *input, uint64_t outputs[RANDOM_OUTPUTS]) {
    if (!queue && !open_pocl())
        return false;
    const char *source = input->source.data;
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    /* Optimized, PoCL 3.1 contradicts its own unoptimized results for a few kernels with barriers.
     */
    if (clBuildProgram(program, 1, &device, "-w -cl-std=CL1.2 -cl-opt-disable -DREFERENCE", NULL,
                       NULL) != CL_SUCCESS) {
        static char log[1 << 16];
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
        fail_msg("PoCL refuses the kernel: %s", log);
    }
    size_t bytes = RANDOM_OUTPUTS * sizeof *outputs, items = RANDOM_ITEMS, group = RANDOM_GROUP;
    memset(outputs, 0, bytes);
    cl_kernel kernel = clCreateKernel(program, "k", NULL);
    cl_mem out = upload(outputs, bytes), in = upload(input->inputs, sizeof input->inputs);
    assert_int_equal(clSetKernelArg(kernel, 0, sizeof out, &out), CL_SUCCESS);
    assert_int_equal(clSetKernelArg(kernel, 1, sizeof in, &in), CL_SUCCESS);
    assert_int_equal(clSetKernelArg(kernel, 2, sizeof input->scalar, &input->scalar), CL_SUCCESS);
    assert_int_equal(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL),
                     CL_SUCCESS);
    assert_int_equal(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, bytes, outputs, 0, NULL, NULL),
                     CL_SUCCESS);
    clReleaseMemObject(in);
    clReleaseMemObject(out);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    return true;
}
#else
bool reference_run(const random_case *input, uint64_t outputs[RANDOM_OUTPUTS]) {
    (void)input;
    (void)outputs;
    return false;
}
#endif
