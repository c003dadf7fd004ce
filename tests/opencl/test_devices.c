/* Listing devices, what they say of themselves, and making contexts. The first cases need a process
 * in which no device has opened yet. */
#include <dirent.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helpers.h"

enum { MIB = 1 << 20, MAX_DEVICES = 32 };

static cl_device_id devices[MAX_DEVICES];
static cl_uint device_count;
static char notification[1024];

static void CL_CALLBACK keep_notification(const char *text, const void *info, size_t size,
                                          void *user) {
    (void)info, (void)size, (void)user;
    snprintf(notification, sizeof notification, "%s", text);
}

static cl_ulong number(cl_device_id device, cl_device_info name) {
    cl_ulong value = 0;
    expect_ok(clGetDeviceInfo(device, name, sizeof value, &value, NULL));
    return value;
}

static int list_devices(void **state) {
    (void)state;
    return clGetDeviceIDs(NULL, CL_DEVICE_TYPE_ALL, MAX_DEVICES, devices, &device_count);
}

/* The CPU is the last in the list. */
static cl_device_id given_cpu(void) {
    if (number(devices[device_count - 1], CL_DEVICE_TYPE) != CL_DEVICE_TYPE_CPU) {
        print_message("skipped: QUOIN_DEVICE names a GPU\n");
        skip();
    }
    return devices[device_count - 1];
}

/* ---- Before any device opens ---- */

static void ask_everything(void) {
    char value[1024];
    for (cl_uint i = 0; i < device_count; i++)
        for (cl_device_info name = CL_DEVICE_TYPE; name <= CL_DEVICE_PRINTF_BUFFER_SIZE; name++)
            expect_ok(clGetDeviceInfo(devices[i], name, sizeof value, value, NULL));
}

/* No device can open while its trace cannot be written. */
static void a_device_opens_with_a_context_and_is_tried_again_after_a_failure(void **state) {
    setenv("QUOIN_TRACE", "/dev/null/trace", 1);
    assert_int_equal(list_devices(state), 0);
    ask_everything();
    cl_int named, typed;
    assert_null(clCreateContext(NULL, 1, devices, keep_notification, NULL, &named));
    assert_null(clCreateContextFromType(NULL, CL_DEVICE_TYPE_DEFAULT, NULL, NULL, &typed));
    unsetenv("QUOIN_TRACE");
    assert_int_equal(named, CL_OUT_OF_RESOURCES);
    assert_int_equal(typed, CL_OUT_OF_RESOURCES);
    assert_contains(notification, "/dev/null/trace");
    expect_ok(clReleaseContext(clCreateContext(NULL, 1, devices, NULL, NULL, NULL)));
}

/* 0 without /proc. */
static int thread_count(void) {
    DIR *threads = opendir("/proc/self/task");
    if (!threads)
        return 0;
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(threads));)
        count += entry->d_name[0] != '.';
    closedir(threads);
    return count;
}

static int threads_before_listing;

/* `cuda` is NVIDIA's driver, in which a device is its index. */
static void expect_no_cuda_context(void *cuda) {
    int (*get_count)(int *), (*get_state)(int, unsigned *, int *);
    *(void **)&get_count = dlsym(cuda, "cuDeviceGetCount");
    *(void **)&get_state = dlsym(cuda, "cuDevicePrimaryCtxGetState");
    int count = 0;
    get_count(&count);
    for (int i = 0; i < count; i++) {
        unsigned flags;
        int is_active = 1;
        assert_int_equal(get_state(i, &flags, &is_active), 0);
        assert_false(is_active);
    }
}

/* NVIDIA's driver starts a thread of its own before it can count the GPUs. */
static void listing_and_querying_start_no_thread_and_no_cuda_context(void **state) {
    (void)state;
    if (!threads_before_listing) {
        print_message("skipped: the system does not list threads in /proc\n");
        skip();
    }
    ask_everything();
    void *cuda = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (cuda)
        expect_no_cuda_context(cuda);
    else
        assert_int_equal(thread_count(), threads_before_listing);
}

static void CL_CALLBACK set_flag(cl_event event, cl_int status, void *flag) {
    (void)event;
    atomic_store((atomic_bool *)flag, status == CL_COMPLETE);
}

/* A failed assertion in the child aborts it. */
static void fill_a_buffer_in_a_child(cl_device_id cpu) {
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    alarm(60);
    for (cl_uint i = 0; i < device_count; i++) {
        cl_int status;
        clCreateContext(NULL, 1, &devices[i], NULL, NULL, &status);
        assert_int_equal(number(devices[i], CL_DEVICE_AVAILABLE), devices[i] == cpu);
        assert_int_equal(status, devices[i] == cpu ? CL_SUCCESS : CL_DEVICE_NOT_AVAILABLE);
    }
    cl_context context = clCreateContextFromType(NULL, CL_DEVICE_TYPE_DEFAULT, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, cpu, 0, NULL);
    cl_mem buffer = clCreateBuffer(context, 0, MIB, NULL, NULL);
    cl_event filled;
    atomic_bool is_filled = false;
    int value = 0;
    expect_ok(clEnqueueFillBuffer(queue, buffer, &(int){7}, sizeof(int), 0, MIB, 0, NULL, &filled));
    expect_ok(clSetEventCallback(filled, CL_COMPLETE, set_flag, &is_filled));
    expect_ok(clFlush(queue));
    while (!atomic_load(&is_filled))
        usleep(100);
    expect_ok(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 64, sizeof value, &value, 0, NULL, NULL));
    assert_int_equal(value, 7);
}

static void a_child_uses_the_cpu_that_its_parent_listed(void **state) {
    (void)state;
#ifdef SANITIZED
    print_message("skipped: sanitizers do not support threads in a forked child\n");
    skip();
#endif
    cl_device_id cpu = given_cpu();
    pid_t child = fork();
    if (!child) {
        fill_a_buffer_in_a_child(cpu);
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

/* ---- Queries ---- */

static void every_limit_is_at_least_the_full_profiles(void **state) {
    (void)state;
    static const struct {
        cl_device_info name;
        cl_ulong least;
    } limits[] = {
        {CL_DEVICE_MAX_COMPUTE_UNITS, 1},
        {CL_DEVICE_MAX_CLOCK_FREQUENCY, 1},
        {CL_DEVICE_MAX_MEM_ALLOC_SIZE, 128 * MIB},
        {CL_DEVICE_IMAGE_SUPPORT, CL_TRUE},
        {CL_DEVICE_MAX_WRITE_IMAGE_ARGS, 8},
        {CL_DEVICE_IMAGE2D_MAX_WIDTH, 8192},
        {CL_DEVICE_IMAGE2D_MAX_HEIGHT, 8192},
        {CL_DEVICE_IMAGE3D_MAX_WIDTH, 2048},
        {CL_DEVICE_IMAGE3D_MAX_HEIGHT, 2048},
        {CL_DEVICE_IMAGE3D_MAX_DEPTH, 2048},
        {CL_DEVICE_IMAGE_MAX_BUFFER_SIZE, 65536},
        {CL_DEVICE_IMAGE_MAX_ARRAY_SIZE, 2048},
        {CL_DEVICE_MAX_SAMPLERS, 16},
        {CL_DEVICE_MAX_PARAMETER_SIZE, 1024},
        {CL_DEVICE_MEM_BASE_ADDR_ALIGN, 8 * sizeof(cl_long16)},
        {CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE, 64 << 10},
        {CL_DEVICE_MAX_CONSTANT_ARGS, 8},
        {CL_DEVICE_LOCAL_MEM_SIZE, 32 << 10},
        {CL_DEVICE_PRINTF_BUFFER_SIZE, MIB},
        {CL_DEVICE_COMPILER_AVAILABLE, CL_TRUE},
        {CL_DEVICE_LINKER_AVAILABLE, CL_TRUE},
    };
    for (cl_uint i = 0; i < device_count; i++) {
        cl_device_id device = devices[i];
        for (size_t k = 0; k < sizeof limits / sizeof *limits; k++)
            if (number(device, limits[k].name) < limits[k].least)
                fail_msg("query %#x gives too little on device %u", limits[k].name, i);
        cl_ulong largest = number(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
        assert_in_range(number(device, CL_DEVICE_GLOBAL_MEM_SIZE), largest + 1, 4 * largest);
        assert_true(number(device, CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE) <= largest);
        assert_int_equal(number(device, CL_DEVICE_GLOBAL_MEM_CACHE_TYPE) == CL_NONE,
                         number(device, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE) == 0);
    }
}

static void the_cpus_cache_line_is_the_c_librarys(void **state) {
    (void)state;
    long line = 0;
#ifdef _SC_LEVEL1_DCACHE_LINESIZE
    if (!access("/sys/devices/system/cpu/cpu0/cache/index0/size", R_OK))
        line = sysconf(_SC_LEVEL1_DCACHE_LINESIZE);
#endif
    if (line <= 0) {
        print_message("skipped: the system does not describe its caches\n");
        skip();
    }
    assert_int_equal(number(given_cpu(), CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE), line);
    assert_in_range(number(given_cpu(), CL_DEVICE_GLOBAL_MEM_CACHE_SIZE), 16 << 10, 2047 * MIB);
}

/* Only its last page is ever touched. */
static void the_largest_buffer_fits_beside_another(void **state) {
    (void)state;
    cl_device_id cpu = given_cpu();
    size_t largest = number(cpu, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    assert_true(number(cpu, CL_DEVICE_GLOBAL_MEM_SIZE) - largest < 257 * MIB);
    cl_context context = clCreateContext(NULL, 1, &cpu, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, cpu, 0, NULL);
    cl_int status;
    int value = 7;
    cl_mem small = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof value, &value, NULL);
    cl_mem large = clCreateBuffer(context, 0, largest, NULL, &status);
    expect_ok(status);
    size_t last = largest - sizeof value;
    expect_ok(clEnqueueCopyBuffer(queue, small, large, 0, last, sizeof value, 0, NULL, NULL));
    value = 0;
    expect_ok(
        clEnqueueReadBuffer(queue, large, CL_TRUE, last, sizeof value, &value, 0, NULL, NULL));
    assert_int_equal(value, 7);
    assert_null(clCreateBuffer(context, 0, largest + 1, NULL, &status));
    assert_int_equal(status, CL_INVALID_BUFFER_SIZE);
    clReleaseMemObject(small), clReleaseMemObject(large);
    clReleaseCommandQueue(queue), clReleaseContext(context);
}

/* Writes a kernel that reads each of its images, through each sampler in turn, and stores the sum
 * in every other image. */
static char *summing_source(cl_uint reads, cl_uint writes, cl_uint samplers) {
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    fputs("kernel void sum(", out);
    for (cl_uint i = 0; i < reads + writes; i++)
        fprintf(out, "%s_only image1d_t i%u, ", i < reads ? "read" : "write", i);
    for (cl_uint i = 0; i < samplers; i++)
        fprintf(out, "sampler_t s%u, ", i);
    fputs("int x) {\n    int4 total = 0;\n", out);
    for (cl_uint i = 0; i < reads; i++)
        fprintf(out, "    total += read_imagei(i%u, s%u, x);\n", i, i % samplers);
    for (cl_uint i = reads; i < reads + writes; i++)
        fprintf(out, "    write_imagei(i%u, 0, total);\n", i);
    fputs("}\n", out);
    fclose(out);
    return text;
}

static void expect_most_images_work(cl_device_id device) {
    cl_uint reads = (cl_uint)number(device, CL_DEVICE_MAX_READ_IMAGE_ARGS);
    cl_uint count = reads + (cl_uint)number(device, CL_DEVICE_MAX_WRITE_IMAGE_ARGS);
    cl_uint samplers = (cl_uint)number(device, CL_DEVICE_MAX_SAMPLERS);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    char *source = summing_source(reads, count - reads, samplers);
    cl_program program = clCreateProgramWithSource(context, 1, (const char **)&source, NULL, NULL);
    free(source);
    expect_ok(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "sum", NULL);

    cl_mem images[256];
    const cl_image_desc desc = {.image_type = CL_MEM_OBJECT_IMAGE1D, .image_width = 1};
    assert_in_range(count, 9, 256);
    for (cl_uint i = 0; i < count; i++) {
        images[i] = clCreateImage(context, CL_MEM_COPY_HOST_PTR,
                                  &(cl_image_format){CL_R, CL_SIGNED_INT32}, &desc, &i, NULL);
        expect_ok(clSetKernelArg(kernel, i, sizeof(cl_mem), &images[i]));
    }
    cl_sampler sampler =
        clCreateSampler(context, CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST, NULL);
    for (cl_uint i = 0; i < samplers; i++)
        expect_ok(clSetKernelArg(kernel, count + i, sizeof(cl_sampler), &sampler));
    expect_ok(clSetKernelArg(kernel, count + samplers, sizeof(int), &(int){5}));
    expect_ok(clEnqueueTask(queue, kernel, 0, NULL, NULL));

    for (cl_uint i = 0, value; i < count; i++) {
        expect_ok(clEnqueueReadImage(queue, images[i], CL_TRUE, (size_t[]){0, 0, 0},
                                     (size_t[]){1, 1, 1}, 0, 0, &value, 0, NULL, NULL));
        assert_int_equal(value, i < reads ? i : reads * (reads - 1) / 2);
    }
    for (cl_uint i = 0; i < count; i++)
        clReleaseMemObject(images[i]);
    clReleaseSampler(sampler), clReleaseKernel(kernel), clReleaseProgram(program);
    clReleaseCommandQueue(queue), clReleaseContext(context);
}

static void a_kernel_takes_as_many_images_and_samplers_as_the_device_says(void **state) {
    (void)state;
    for (cl_uint i = 0; i < device_count; i++)
        expect_most_images_work(devices[i]);
}

/* ---- Contexts ---- */

static void expect_refused(const cl_context_properties *properties, void *user, cl_int expected) {
    cl_int status;
    assert_null(clCreateContext(properties, 1, devices, NULL, user, &status));
    assert_int_equal(status, expected);
    assert_null(clCreateContextFromType(properties, CL_DEVICE_TYPE_CUSTOM, NULL, user, &status));
    assert_int_equal(status, expected);
}

static void both_ways_to_a_context_check_their_arguments_alike(void **state) {
    const cl_context_properties sync = CL_CONTEXT_INTEROP_USER_SYNC;
    expect_refused(NULL, state, CL_INVALID_VALUE);
    expect_refused((cl_context_properties[]){CL_CONTEXT_PLATFORM, 0, 0}, NULL, CL_INVALID_PLATFORM);
    expect_refused((cl_context_properties[]){CL_DEVICE_TYPE, 1, 0}, NULL, CL_INVALID_PROPERTY);
    expect_refused((cl_context_properties[]){sync, 2, 0}, NULL, CL_INVALID_PROPERTY);
    expect_refused((cl_context_properties[]){sync, 1, sync, 1, 0}, NULL, CL_INVALID_PROPERTY);
}

static void expect_devices(cl_context context, cl_uint count) {
    cl_device_id found[MAX_DEVICES];
    size_t size;
    expect_ok(clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof found, found, &size));
    assert_int_equal(size, count * sizeof *found);
    assert_memory_equal(found, devices, size);
    expect_ok(clReleaseContext(context));
}

static void a_context_has_each_of_its_devices_once(void **state) {
    (void)state;
    const cl_device_id twice[] = {devices[0], devices[0]};
    expect_devices(clCreateContext(NULL, 2, twice, NULL, NULL, NULL), 1);
    expect_devices(clCreateContextFromType(NULL, CL_DEVICE_TYPE_DEFAULT, NULL, NULL, NULL), 1);
    expect_devices(clCreateContextFromType(NULL, CL_DEVICE_TYPE_ALL, NULL, NULL, NULL),
                   device_count);
    cl_int status;
    assert_null(clCreateContextFromType(NULL, CL_DEVICE_TYPE_CUSTOM, NULL, NULL, &status));
    assert_int_equal(status, CL_DEVICE_NOT_FOUND);
    assert_null(clCreateContextFromType(NULL, 0, NULL, NULL, &status));
    assert_int_equal(status, CL_INVALID_DEVICE_TYPE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(listing_and_querying_start_no_thread_and_no_cuda_context),
        cmocka_unit_test(a_child_uses_the_cpu_that_its_parent_listed),
        cmocka_unit_test(a_device_opens_with_a_context_and_is_tried_again_after_a_failure),
        cmocka_unit_test(every_limit_is_at_least_the_full_profiles),
        cmocka_unit_test(the_cpus_cache_line_is_the_c_librarys),
        cmocka_unit_test(the_largest_buffer_fits_beside_another),
        cmocka_unit_test(a_kernel_takes_as_many_images_and_samplers_as_the_device_says),
        cmocka_unit_test(both_ways_to_a_context_check_their_arguments_alike),
        cmocka_unit_test(a_context_has_each_of_its_devices_once),
    };
    threads_before_listing = thread_count();
    return cmocka_run_group_tests(tests, list_devices, NULL);
}
