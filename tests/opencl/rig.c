#include "rig.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

const char grind_source[] = "kernel void grind(global uint *x, uint turns) {\n"
                            "    assert(turns);\n"
                            "    uint noise = turns;\n"
                            "    for (uint turn = 0; turn < turns; turn++)\n"
                            "        noise = (noise ^ noise >> 7) * 2654435761u + 1;\n"
                            "    x[0] += 1;\n"
                            "    x[1] = noise;\n"
                            "}\n";

static rig current;

cl_uint rig_list_devices(cl_device_id devices[RIG_MAX_DEVICES]) {
    const char *simulator = getenv("QUOIN_METAL_LIBRARY");
    if (simulator) {
        void *symbol = dlsym(dlopen(simulator, RTLD_NOW), "quoin_sim_use_devices");
        void (*use_devices)(unsigned count, bool has_default);
        assert_non_null(symbol);
        memcpy(&use_devices, &symbol, sizeof symbol);
        use_devices(2, true);
    }
    cl_uint count;
    expect_ok(clGetDeviceIDs(NULL, CL_DEVICE_TYPE_ALL, RIG_MAX_DEVICES, devices, &count));
    return count < RIG_MAX_DEVICES ? count : RIG_MAX_DEVICES;
}

static int begin(void **state) {
    *state = &current;
    current.context = clCreateContext(NULL, 1, &current.device, NULL, NULL, NULL);
    current.queue = given_queue(&current, 0);
    return 0;
}

static int end(void **state) {
    (void)state;
    clReleaseProgram(current.program);
    return clReleaseCommandQueue(current.queue) || clReleaseContext(current.context);
}

int rig_run(const struct CMUnitTest *tests, size_t count) {
    cl_device_id devices[RIG_MAX_DEVICES];
    int failures = 0;
    for (cl_uint i = 0, device_count = rig_list_devices(devices); i < device_count; i++) {
        char name[256];
        current = (rig){.device = devices[i]};
        expect_ok(clGetDeviceInfo(devices[i], CL_DEVICE_NAME, sizeof name, name, NULL));
        print_message("on %s, with %s memory\n", name,
                      has_unified_memory(&current) ? "unified" : "discrete");
        failures += _cmocka_run_group_tests(name, tests, count, begin, end);
    }
    return failures != 0;
}

cl_kernel given_kernel(rig *t, const char *source, const char *name) {
    if (!t->program) {
        t->program = clCreateProgramWithSource(t->context, 1, &source, NULL, NULL);
        expect_ok(clBuildProgram(t->program, 0, NULL, "-cl-kernel-arg-info", NULL, NULL));
    }
    cl_kernel kernel = clCreateKernel(t->program, name, NULL);
    assert_non_null(kernel);
    return kernel;
}

cl_command_queue given_queue(const rig *t, cl_command_queue_properties properties) {
    cl_command_queue queue = clCreateCommandQueue(t->context, t->device, properties, NULL);
    assert_non_null(queue);
    return queue;
}

cl_mem given_buffer(const rig *t, size_t size) {
    void *zeros = calloc(1, size);
    cl_mem buffer = clCreateBuffer(t->context, CL_MEM_COPY_HOST_PTR, size, zeros, NULL);
    free(zeros);
    assert_non_null(buffer);
    return buffer;
}

cl_uint word_at(cl_command_queue queue, cl_mem buffer, size_t index) {
    cl_uint word;
    expect_ok(clEnqueueReadBuffer(queue, buffer, CL_TRUE, index * sizeof word, sizeof word, &word,
                                  0, NULL, NULL));
    return word;
}

bool has_unified_memory(const rig *t) {
    cl_bool unified;
    expect_ok(
        clGetDeviceInfo(t->device, CL_DEVICE_HOST_UNIFIED_MEMORY, sizeof unified, &unified, NULL));
    return unified;
}

void when_grinding(cl_command_queue queue, cl_kernel grind, cl_mem x, cl_uint turns,
                   cl_event *event) {
    expect_ok(clSetKernelArg(grind, 0, sizeof x, &x));
    expect_ok(clSetKernelArg(grind, 1, sizeof turns, &turns));
    expect_ok(clEnqueueTask(queue, grind, 0, NULL, event));
}
