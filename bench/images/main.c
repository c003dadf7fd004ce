/* Times image kernels through Quoin's OpenCL driver and through NVIDIA's, which has the GPU's
 * texture units. Both get the same source and arguments, and their pictures must agree.
 *
 *     images_bench [LIBRARY]
 *
 * With another driver's library, such as libpocl.so.2, both run on the CPU.
 */
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "../common.h"
#include "icd.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define CHECK(call) check(call, #call)

enum { ROUNDS = 5, VOLUME_SIDE = 128 };

typedef struct driver {
    const cl_icd_dispatch *cl;
    cl_context context;
    cl_command_queue queue;
    cl_program program;
} driver;

static const struct workload {
    const char *name, *kernels[2];
    bool reads_volume;
} workloads[] = {{"point", {"point"}, false},
                 {"separable blur", {"blur_rows", "blur_columns"}, false},
                 {"bilinear warp", {"warp"}, false},
                 {"3D sampling", {"volume"}, true}};

static const struct format {
    const char *name;
    cl_image_format format;
    size_t channels, channel_bytes;
} formats[] = {{"RGBA8", {CL_RGBA, CL_UNORM_INT8}, 4, 1},
               {"RGBA float", {CL_RGBA, CL_FLOAT}, 4, 4},
               {"R8", {CL_R, CL_UNORM_INT8}, 1, 1},
               {"R float", {CL_R, CL_FLOAT}, 1, 4}};

static const size_t sizes[][3] = {{1920, 1088, 1}, {3840, 2160, 1}, {6000, 4000, 1}};
static const size_t square[] = {16, 16}, *const group_sizes[] = {NULL, square};

/* One workload on one driver. Kernel n reads image n, and writes the next. */
typedef struct job {
    const driver *on;
    const size_t *size, *group_size;
    size_t steps;
    cl_kernel kernels[2];
    cl_mem images[3];
} job;

static void check(cl_int status, const char *what) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "error %d from %s\n", status, what);
        exit(1);
    }
}

static bool open_driver(driver *self, const char *library, cl_device_type type) {
    cl_platform_id platform = icd_open(library);
    cl_device_id device;
    if (!platform || ICD(platform)->clGetDeviceIDs(platform, type, 1, &device, NULL))
        return false;
    const cl_icd_dispatch *cl = self->cl = ICD(platform);
    const char *source = "#include \"images.cl\"\n";
    cl_int status;
    self->context = cl->clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    CHECK(status);
    self->queue = cl->clCreateCommandQueue(self->context, device, 0, &status);
    CHECK(status);
    self->program = cl->clCreateProgramWithSource(self->context, 1, &source, NULL, &status);
    CHECK(status);
    CHECK(cl->clBuildProgram(self->program, 1, &device, "-I " KERNEL_FOLDER, NULL, NULL));
    return true;
}

static void job_open(job *self, const struct workload *work, const struct format *format,
                     void *pixels) {
    const cl_icd_dispatch *cl = self->on->cl;
    cl_int status;
    self->steps = work->kernels[1] ? 2 : 1;
    for (size_t i = 0; i <= self->steps; i++) {
        cl_image_desc desc = {.image_type = CL_MEM_OBJECT_IMAGE2D,
                              .image_width = self->size[0],
                              .image_height = self->size[1]};
        if (!i && work->reads_volume) {
            desc.image_type = CL_MEM_OBJECT_IMAGE3D;
            desc.image_width = desc.image_height = desc.image_depth = VOLUME_SIDE;
        }
        self->images[i] = cl->clCreateImage(self->on->context, i ? 0 : CL_MEM_COPY_HOST_PTR,
                                            &format->format, &desc, i ? NULL : pixels, &status);
        CHECK(status);
    }
    for (size_t i = 0; i < self->steps; i++) {
        self->kernels[i] = cl->clCreateKernel(self->on->program, work->kernels[i], &status);
        CHECK(status);
        for (cl_uint k = 0; k < 2; k++)
            CHECK(cl->clSetKernelArg(self->kernels[i], k, sizeof(cl_mem), &self->images[i + k]));
    }
}

static void job_close(job *self, void *picture) {
    const cl_icd_dispatch *cl = self->on->cl;
    CHECK(cl->clEnqueueReadImage(self->on->queue, self->images[self->steps], CL_TRUE,
                                 (size_t[3]){0}, self->size, 0, 0, picture, 0, NULL, NULL));
    for (size_t i = 0; i < self->steps; i++)
        CHECK(cl->clReleaseKernel(self->kernels[i]));
    for (size_t i = 0; i <= self->steps; i++)
        CHECK(cl->clReleaseMemObject(self->images[i]));
}

/* The mean time of so many runs in a row. */
static double job_time_us(const job *self, size_t runs) {
    const cl_icd_dispatch *cl = self->on->cl;
    double start = now_seconds();
    for (size_t i = 0; i < runs * self->steps; i++)
        CHECK(cl->clEnqueueNDRangeKernel(self->on->queue, self->kernels[i % self->steps], 2, NULL,
                                         self->size, self->group_size, 0, NULL, NULL));
    CHECK(cl->clFinish(self->on->queue));
    return 1e6 * (now_seconds() - start) / (double)runs;
}

static float channel_at(const struct format *format, const void *pixels, size_t i) {
    return format->channel_bytes == 1 ? (float)((const unsigned char *)pixels)[i] / 255
                                      : ((const float *)pixels)[i];
}

/* Gives the peer's time over Quoin's: the medians of rounds in which they take turns. */
static double race(const driver drivers[2], const struct workload *work,
                   const struct format *format, const size_t *size, const size_t *group_size) {
    size_t count = size[0] * size[1] * format->channels;
    size_t held = count + (size_t)VOLUME_SIDE * VOLUME_SIDE * VOLUME_SIDE * format->channels;
    void *pixels[2] = {malloc(held * format->channel_bytes), malloc(held * format->channel_bytes)};
    CHECK(pixels[0] && pixels[1] ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY);
    for (size_t i = 0; i < held; i++) {
        unsigned char value = (unsigned char)((i * i * 0x9e3779b97f4a7c15U) >> 56);
        if (format->channel_bytes == 1)
            ((unsigned char *)pixels[0])[i] = value;
        else
            ((float *)pixels[0])[i] = (float)value / 255;
    }
    job jobs[2];
    size_t runs[2];
    double times_us[2][ROUNDS];
    for (size_t i = 0; i < 2; i++) {
        jobs[i] = (job){.on = &drivers[i], .size = size, .group_size = group_size};
        job_open(&jobs[i], work, format, pixels[0]);
        job_time_us(&jobs[i], 2);
        runs[i] = 1 + (size_t)(1e4 / job_time_us(&jobs[i], 4));
    }
    for (size_t turn = 0; turn < 2 * (size_t)ROUNDS; turn++)
        times_us[turn % 2][turn / 2] = job_time_us(&jobs[turn % 2], runs[turn % 2]);
    for (size_t i = 0; i < 2; i++) {
        qsort(times_us[i], ROUNDS, sizeof(double), compare_doubles);
        job_close(&jobs[i], pixels[i]);
    }
    /* A texture unit's weights have 8 bits. */
    for (size_t i = 0; i < count; i++)
        if (!(fabsf(channel_at(format, pixels[0], i) - channel_at(format, pixels[1], i)) < 0.01f))
            check(CL_INVALID_VALUE, "comparing the pictures");
    free(pixels[0]);
    free(pixels[1]);
    double ours = times_us[0][ROUNDS / 2], theirs = times_us[1][ROUNDS / 2];
    printf("%-15s %-11s %4zu x %4zu  %-8s %9.1f %9.1f %6.2fx\n", work->name, format->name, size[0],
           size[1], group_size ? "16 x 16" : "driver's", ours, theirs, theirs / ours);
    return theirs / ours;
}

int main(int argc, char **argv) {
    driver drivers[2];
    cl_device_type type = argc > 1 ? CL_DEVICE_TYPE_CPU : CL_DEVICE_TYPE_GPU;
    if (!open_driver(&drivers[1], argc > 1 ? argv[1] : "libnvidia-opencl.so.1", type) ||
        !open_driver(&drivers[0], QUOIN_DRIVER, type)) {
        puts("Images skipped: they need an NVIDIA GPU, and its OpenCL driver");
        return 0;
    }
    printf("%-15s %-11s %-11s  %-8s %9s %9s %7s\n", "kernel", "format", "size", "groups",
           "Quoin, us", "peer, us", "speed");
    for (const struct workload *work = workloads; work < workloads + COUNT(workloads); work++) {
        const size_t points = COUNT(formats) * COUNT(sizes) * COUNT(group_sizes);
        double logs = 0, worst = INFINITY;
        for (size_t i = 0; i < points; i++) {
            double speed = race(drivers, work, &formats[i / COUNT(group_sizes) / COUNT(sizes)],
                                sizes[i / COUNT(group_sizes) % COUNT(sizes)],
                                group_sizes[i % COUNT(group_sizes)]);
            logs += log(speed);
            worst = fmin(worst, speed);
        }
        printf("%s: %.2fx in the geometric mean, %.2fx at worst\n\n", work->name,
               exp(logs / (double)points), worst);
    }
    return 0;
}
