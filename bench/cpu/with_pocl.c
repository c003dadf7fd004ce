#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

enum { MAX_PLATFORMS = 16 };

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_kernel kernel;
static cl_mem buffers[MAX_BUFFERS];

static void check(cl_int status, const char *doing) {
    if (status != CL_SUCCESS)
        die("PoCL: error %d while %s", status, doing);
}

static const char *open_device(void) {
    static char version[256];
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    cl_int status = clGetPlatformIDs(MAX_PLATFORMS, platforms, &count);
    for (cl_uint i = 0; status == CL_SUCCESS && i < count && i < MAX_PLATFORMS; i++) {
        check(clGetPlatformInfo(platforms[i], CL_PLATFORM_VERSION, sizeof version, version, NULL),
              "naming a platform");
        char *name = strstr(version, "PoCL");
        if (!name || clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, NULL))
            continue;
        context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
        check(status, "making a context");
        queue = clCreateCommandQueue(context, device, 0, &status);
        check(status, "making a queue");
        name += strspn(name, "PoCL ");
        name[strspn(name, "0123456789.")] = '\0';
        return name;
    }
    die("no PoCL was found: install pocl-opencl-icd, or name its .icd file with --pocl");
}

static void release_buffers(void) {
    for (size_t i = 0; i < MAX_BUFFERS && buffers[i]; i++) {
        clReleaseMemObject(buffers[i]);
        buffers[i] = NULL;
    }
}

static void load(const workload *work) {
    release_buffers();
    for (size_t i = 0; i < MAX_BUFFERS && work->buffers[i].words; i++) {
        void *data = workload_data(work, i);
        cl_int status;
        buffers[i] = clCreateBuffer(context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR,
                                    4 * work->buffers[i].words, data, &status);
        check(status, "making a buffer");
        free(data);
    }
}

static void build(const workload *work, const char *source, const char *options) {
    cl_int status;
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    check(status, "making a program");
    check(clBuildProgram(program, 1, &device, options, NULL, NULL), "building a program");
    if (kernel)
        clReleaseKernel(kernel);
    kernel = clCreateKernel(program, work->kernel, &status);
    check(status, "making a kernel");
    clReleaseProgram(program);
}

static void run(const workload *work, bool states_group, int launches) {
    cl_uint count = 0;
    for (; count < MAX_BUFFERS && buffers[count]; count++)
        check(clSetKernelArg(kernel, count, sizeof(cl_mem), &buffers[count]), "setting a buffer");
    check(clSetKernelArg(kernel, count, sizeof work->n, &work->n), "setting n");
    for (int i = 0; i < launches; i++)
        check(clEnqueueNDRangeKernel(queue, kernel, work->items[1] ? 2 : 1, NULL, work->items,
                                     states_group ? work->group : NULL, 0, NULL, NULL),
              "launching");
    check(clFinish(queue), "waiting");
}

static void read_result(const workload *work, void *result) {
    check(clEnqueueReadBuffer(queue, buffers[0], CL_TRUE, 0, 4 * work->buffers[0].words, result, 0,
                              NULL, NULL),
          "reading");
}

static void close_device(void) {
    release_buffers();
    if (kernel)
        clReleaseKernel(kernel);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
}

const library pocl_library = {open_device, load, build, run, read_result, close_device};
