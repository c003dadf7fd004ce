/* worker.c: a process that holds one OpenCL driver, and runs jobs on request. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ordinary.h"

enum { MAX_PLATFORMS = 16, PATH_BYTES = 4096, SOURCE_BYTES = 16384 };

static const struct {
    const char *platform, *name;
} vendors[] = {[DRIVER_QUOIN] = {"Quoin", "Quoin"},
               [DRIVER_POCL] = {"Portable Computing Language", "PoCL"},
               [DRIVER_NVIDIA] = {"NVIDIA", "NVIDIA"}};

typedef struct session {
    const char *name;
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;
    cl_kernel kernel;
    const char *kernel_name;
    cl_mem buffers[MAX_ARGUMENTS];
} session;

static bool succeeded(const session *self, cl_int status, const char *doing) {
    if (status != CL_SUCCESS)
        fprintf(stderr, "%s: error %d while %s\n", self->name, status, doing);
    return status == CL_SUCCESS;
}

static void read_text(const char *path, char *text, size_t capacity) {
    FILE *file = fopen(path, "r");
    if (!file)
        die("cannot read %s", path);
    size_t length = fread(text, 1, capacity, file);
    fclose(file);
    if (length == capacity)
        die("%s is too long", path);
    text[length] = '\0';
}

/* Khronos's loader takes libraries from OCL_ICD_FILENAMES, and ocl-icd takes a file from
 * OCL_ICD_VENDORS. Each ignores what is meant for the other. */
static void configure(const driver *with) {
    if (with->icd_file) {
        char library[PATH_BYTES];
        read_text(with->icd_file, library, sizeof library);
        library[strcspn(library, "\r\n")] = '\0';
        setenv("OCL_ICD_FILENAMES", library, 1);
        setenv("OCL_ICD_VENDORS", with->icd_file, 1);
    }
    if (with->method) {
        setenv("POCL_WORK_GROUP_METHOD", with->method, 1);
        setenv("POCL_AFFINITY", with->pinned ? "1" : "0", 1);
    }
    if (with->avoids_avx512) {
        setenv("POCL_KERNELLIB_NAME", "avx2", 1);
        setenv("POCL_LLVM_CPU_NAME", "haswell", 1);
    }
    if (!with->on_gpu)
        setenv("QUOIN_DEVICE", "cpu", 1);
    setenv(with->vendor == DRIVER_QUOIN ? "QUOIN_CACHE_DIR" : "POCL_CACHE_DIR", with->cache_folder,
           1);
}

static void describe(worker *self, const driver *with, cl_platform_id platform,
                     cl_device_id device) {
    char text[1024] = "";
    clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof text, text, NULL);
    snprintf(self->device, sizeof self->device, "%.100s", text);
    clGetPlatformInfo(platform, CL_PLATFORM_VERSION, sizeof text, text, NULL);
    const char *version = strstr(text, "PoCL ");
    version = version ? version + strlen("PoCL") : "";
    self->major_version = strtol(version, NULL, 10);
    int length = *version ? 1 + (int)strspn(version + 1, "0123456789.") : 0;
    snprintf(self->name, sizeof self->name, "%s%.*s%s%s%s%s", vendors[with->vendor].name, length,
             version, with->method ? ", " : "", with->method ? with->method : "",
             with->pinned ? ", pinned" : "", with->avoids_avx512 ? ", AVX2" : "");
}

static cl_device_id find_device(worker *self, const driver *with) {
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    if (clGetPlatformIDs(MAX_PLATFORMS, platforms, &count) != CL_SUCCESS)
        return NULL;
    for (cl_uint i = 0; i < count && i < MAX_PLATFORMS; i++) {
        char name[1024] = "";
        cl_device_id device;
        clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL);
        if (strstr(name, vendors[with->vendor].platform) &&
            clGetDeviceIDs(platforms[i], with->on_gpu ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU, 1,
                           &device, NULL) == CL_SUCCESS) {
            describe(self, with, platforms[i], device);
            return device;
        }
    }
    return NULL;
}

static void CL_CALLBACK print_message(const char *message, const void *details, size_t size,
                                      void *name) {
    (void)details;
    (void)size;
    fprintf(stderr, "%s: %s\n", (const char *)name, message);
}

static void release_buffers(session *self) {
    for (size_t i = 0; i < MAX_ARGUMENTS; i++) {
        if (self->buffers[i])
            clReleaseMemObject(self->buffers[i]);
        self->buffers[i] = NULL;
    }
}

/* Writes them with a command, so that they are on the device before anything is timed. */
static bool create_buffers(session *self, const request *asked) {
    release_buffers(self);
    for (size_t i = 0, words = job_result_words(asked->job); i < words; i++)
        asked->results[i] = asked->poison;
    cl_int status = CL_SUCCESS;
    for (unsigned i = 0; i < asked->job->argument_count && !status; i++) {
        const argument *given = &asked->job->arguments[i];
        if (given->role == SCALAR || given->role == LOCAL)
            continue;
        self->buffers[i] = clCreateBuffer(
            self->context, given->role == INPUT ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE,
            4 * given->words, NULL, &status);
        if (!status)
            status = clEnqueueWriteBuffer(
                self->queue, self->buffers[i], CL_TRUE, 0, 4 * given->words,
                given->role == OUTPUT ? asked->results : given->data, 0, NULL, NULL);
    }
    return succeeded(self, status ? status : clFinish(self->queue), "filling a buffer");
}

static bool build(session *self, const char *name) {
    if (self->kernel && self->kernel_name == name)
        return true;
    if (self->kernel)
        clReleaseKernel(self->kernel);
    self->kernel = NULL;
    self->kernel_name = name;
    char path[PATH_BYTES], text[SOURCE_BYTES];
    snprintf(path, sizeof path, "%s/%s.cl", KERNEL_FOLDER, name);
    read_text(path, text, sizeof text);
    const char *source = text;
    cl_int status;
    cl_program program = clCreateProgramWithSource(self->context, 1, &source, NULL, &status);
    if (!succeeded(self, status, "making a program"))
        return false;
    status = clBuildProgram(program, 1, &self->device, "", NULL, NULL);
    if (!status)
        self->kernel = clCreateKernel(program, name, &status);
    else if (!clGetProgramBuildInfo(program, self->device, CL_PROGRAM_BUILD_LOG, sizeof text, text,
                                    NULL))
        fprintf(stderr, "%s\n", text);
    clReleaseProgram(program);
    return succeeded(self, status, "building a kernel");
}

static bool set_arguments(session *self, const job *work) {
    cl_int status = CL_SUCCESS;
    for (unsigned i = 0; i < work->argument_count && !status; i++) {
        const argument *given = &work->arguments[i];
        if (given->role == SCALAR)
            status = clSetKernelArg(self->kernel, i, sizeof given->bits, &given->bits);
        else if (given->role == LOCAL)
            status = clSetKernelArg(self->kernel, i, 4 * given->words, NULL);
        else
            status = clSetKernelArg(self->kernel, i, sizeof(cl_mem), &self->buffers[i]);
    }
    return succeeded(self, status, "setting an argument");
}

static bool launch(session *self, const request *asked, int launches) {
    const job *work = asked->job;
    cl_int status = CL_SUCCESS;
    for (int i = 0; i < launches && !status; i++)
        status =
            clEnqueueNDRangeKernel(self->queue, self->kernel, work->dimensions, NULL, work->items,
                                   asked->own_group ? NULL : work->group, 0, NULL, NULL);
    return succeeded(self, status ? status : clFinish(self->queue), "launching");
}

static bool read_results(session *self, const job *work, uint32_t *results) {
    cl_int status = CL_SUCCESS;
    for (unsigned i = 0; i < work->argument_count && !status; i++) {
        if (!argument_is_result(&work->arguments[i]))
            continue;
        status = clEnqueueReadBuffer(self->queue, self->buffers[i], CL_TRUE, 0,
                                     4 * work->arguments[i].words, results, 0, NULL, NULL);
        results += work->arguments[i].words;
    }
    return succeeded(self, status, "reading a result");
}

static double run_first(session *self, const request *asked) {
    if (!create_buffers(self, asked))
        return -1;
    double start = now_seconds();
    if (!build(self, asked->job->name) || !set_arguments(self, asked->job) ||
        !launch(self, asked, 1))
        return -1;
    double seconds = now_seconds() - start;
    return read_results(self, asked->job, asked->results) ? seconds : -1;
}

/* One launch goes first, to take the device and its caches back from the other workers. */
static double run_timed(session *self, const request *asked) {
    if (!launch(self, asked, 1))
        return -1;
    double start = now_seconds();
    return launch(self, asked, asked->launches) ? (now_seconds() - start) / asked->launches : -1;
}

static _Noreturn void serve(worker *identity, const driver *with, int requests, int replies) {
    configure(with);
    session self = {.name = identity->name, .device = find_device(identity, with)};
    if (!self.device)
        exit(0);
    cl_int status;
    self.context = clCreateContext(NULL, 1, &self.device, print_message, identity->name, &status);
    if (!status)
        self.queue = clCreateCommandQueue(self.context, self.device, 0, &status);
    if (!succeeded(&self, status, "opening the device") ||
        write(replies, identity, sizeof *identity) != sizeof *identity)
        exit(1);
    request asked;
    while (read(requests, &asked, sizeof asked) == sizeof asked && asked.kind != REQUEST_END) {
        double seconds =
            asked.kind == REQUEST_FIRST ? run_first(&self, &asked) : run_timed(&self, &asked);
        if (write(replies, &seconds, sizeof seconds) != sizeof seconds)
            break;
    }
    release_buffers(&self);
    if (self.kernel)
        clReleaseKernel(self.kernel);
    clReleaseCommandQueue(self.queue);
    clReleaseContext(self.context);
    exit(0);
}

static void reap(const worker *self) {
    close(self->requests);
    close(self->replies);
    waitpid(self->process, NULL, 0);
}

bool worker_start(worker *self, const driver *with) {
    int requests[2], replies[2];
    if (pipe(requests) || pipe(replies))
        die("cannot make a pipe");
    fflush(stdout);
    pid_t process = fork();
    if (process < 0)
        die("cannot start a process");
    close(process ? requests[0] : requests[1]);
    close(process ? replies[1] : replies[0]);
    if (!process)
        serve(self, with, requests[0], replies[1]);
    bool started = read(replies[0], self, sizeof *self) == sizeof *self;
    self->process = process;
    self->requests = requests[1];
    self->replies = replies[0];
    if (!started)
        reap(self);
    return started;
}

void worker_send(const worker *self, const request *asked) {
    if (write(self->requests, asked, sizeof *asked) != sizeof *asked)
        die("the process of %s has ended", self->name);
}

double worker_reply(const worker *self) {
    double seconds;
    if (read(self->replies, &seconds, sizeof seconds) != sizeof seconds)
        die("the process of %s has ended", self->name);
    return seconds;
}

void worker_stop(worker *self) {
    worker_send(self, &(request){.kind = REQUEST_END});
    reap(self);
}
