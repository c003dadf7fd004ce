#include "trial.h"

#include <math.h>
#include <stdio.h>

#include "testing.h"

#define SUCCEEDS(call) assert_int_equal(call, CL_SUCCESS)

const image_kind image_kinds[KINDS] = {
    {"image2d_t", "xy", CL_MEM_OBJECT_IMAGE2D, 2, {23, 13, 1}},
    {"image1d_t", "x", CL_MEM_OBJECT_IMAGE1D, 1, {97, 1, 1}},
    {"image3d_t", "xyzw", CL_MEM_OBJECT_IMAGE3D, 3, {8, 7, 5}},
    {"image1d_array_t", "xy", CL_MEM_OBJECT_IMAGE1D_ARRAY, 1, {16, 5, 1}},
    {"image2d_array_t", "xyzw", CL_MEM_OBJECT_IMAGE2D_ARRAY, 2, {11, 1, 3}},
    {"image1d_buffer_t", "x", CL_MEM_OBJECT_IMAGE1D_BUFFER, 1, {300, 1, 1}},
};

channel_class class_of(cl_channel_type type) {
    if (type >= CL_SIGNED_INT8 && type <= CL_SIGNED_INT32)
        return SIGNED;
    return type >= CL_UNSIGNED_INT8 && type <= CL_UNSIGNED_INT32 ? UNSIGNED : FLOATS;
}

size_t channel_bytes(cl_channel_type type) {
    switch (type) {
    case CL_SNORM_INT8:
    case CL_UNORM_INT8:
    case CL_SIGNED_INT8:
    case CL_UNSIGNED_INT8: return 1;
    case CL_FLOAT:
    case CL_SIGNED_INT32:
    case CL_UNSIGNED_INT32: return 4;
    default: return 2;
    }
}

size_t channel_count(cl_channel_order order) {
    if (order == CL_RGBA || order == CL_BGRA || order == CL_ARGB)
        return 4;
    return order == CL_RG || order == CL_RA ? 2 : 1;
}

size_t pixel_count(const image_kind *kind) {
    return (size_t)kind->extents[0] * kind->extents[1] * kind->extents[2];
}

/* ---- Inputs ---- */

static uint32_t draw(uint64_t *seed) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 32);
}

static float draw_between(uint64_t *seed, float low, float high) {
    return low + (high - low) * (float)(draw(seed) >> 8) * 0x1p-24f;
}

/* Most are pixels' borders and centers, or just beside them, and most of those are at an edge. */
static float draw_position(uint64_t *seed, int extent) {
    float position = draw_between(seed, -2.5f * (float)extent, 3.5f * (float)extent);
    if (draw(seed) % 2)
        position = draw_between(seed, -2, 2) + (float)((int)(draw(seed) % 4) - 1) * (float)extent;
    else if (draw(seed) % 2)
        position = draw_between(seed, 0, (float)extent);
    if (draw(seed) % 3)
        position = roundf(2 * position) / 2 + (float)((int)(draw(seed) % 3) - 1) / 1024;
    return position;
}

static void make_coordinates(trial *self, uint64_t *seed) {
    for (int i = 0; i < ITEMS; i++) {
        for (int axis = 0, rest = i; axis < 3; axis++) {
            int extent = self->kind->extents[axis];
            float size = (float)extent, anywhere = draw_position(seed, extent);
            float points[] = {anywhere, fminf(fmaxf(anywhere, 0), size - 0x1p-10f),
                              fminf(fmaxf(anywhere, 0.5f), size - 0.5f)};
            for (int set = 0; set < SETS; set++)
                self->points[i][set][axis] =
                    axis >= self->kind->rank ? anywhere : points[set % 3] / (set < 3 ? 1 : size);
            self->places[i][0][axis] = rest % extent;
            self->places[i][1][axis] = (int32_t)floorf(anywhere);
            rest /= extent;
        }
    }
}

/* One channel in four is 0, all ones, or the least or greatest signed number. */
static uint32_t draw_channel(uint64_t *seed, cl_channel_type type) {
    uint32_t sign = 1U << (8 * channel_bytes(type) - 1), ends[] = {0, UINT32_MAX, sign, sign - 1};
    if (type == CL_FLOAT)
        return (channel){.real = draw_between(seed, -2, 2)}.bits;
    if (type == CL_HALF_FLOAT) /* under 2 */
        return draw(seed) & 0xbfff;
    return draw(seed) % 4 ? draw(seed) : ends[draw(seed) % 4];
}

/* Many lie beyond what the format holds. */
static channel draw_color(uint64_t *seed, cl_channel_type type) {
    static const float ends[] = {0, 1, -1, 0.5f, 1e-6f, 70000, INFINITY, -INFINITY};
    if (class_of(type) != FLOATS)
        return (channel){.bits = (uint32_t)((int32_t)draw(seed) >> draw(seed) % 32)};
    return (channel){.real =
                         draw(seed) % 4 ? draw_between(seed, -1.2f, 1.2f) : ends[draw(seed) % 8]};
}

void trial_make(trial *self, const image_kind *kind, cl_image_format format, uint64_t seed) {
    *self = (trial){kind, format, {0}, {{{0}}}, {{{0}}}, {{{0}}}};
    cl_channel_type type = format.image_channel_data_type;
    make_coordinates(self, &seed);
    for (size_t i = 0; i < 4 * (size_t)ITEMS; i++) {
        uint32_t bits = draw_channel(&seed, type);
        memcpy(self->pixels + i * channel_bytes(type), &bits, channel_bytes(type));
        self->colors[i / 4][i % 4] = draw_color(&seed, type);
    }
}

/* ---- Running ---- */

void runner_open(runner *self, cl_device_id device) {
    const cl_icd_dispatch *cl = ICD(device);
    cl_int status;
    *self = (runner){.device = device};
    SUCCEEDS(cl->clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof self->name, self->name, NULL));
    self->context = cl->clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    SUCCEEDS(status);
    self->queue = cl->clCreateCommandQueue(self->context, device, 0, &status);
    SUCCEEDS(status);
}

void runner_close(runner *self) {
    const cl_icd_dispatch *cl = ICD(self->device);
    for (size_t i = 0; i < (size_t)KINDS * CLASSES; i++)
        if (self->kernels[i / CLASSES][i % CLASSES])
            SUCCEEDS(cl->clReleaseKernel(self->kernels[i / CLASSES][i % CLASSES]));
    SUCCEEDS(cl->clReleaseCommandQueue(self->queue));
    SUCCEEDS(cl->clReleaseContext(self->context));
}

cl_uint runner_formats(runner *self, const image_kind *kind, cl_image_format *formats,
                       cl_uint most) {
    cl_uint count;
    SUCCEEDS(ICD(self->device)
                 ->clGetSupportedImageFormats(self->context, CL_MEM_READ_WRITE, kind->type, most,
                                              formats, &count));
    assert_in_range(count, 1, most);
    return count;
}

static cl_kernel build(runner *self, const image_kind *kind, channel_class class) {
    static const char *const suffixes[] = {"f", "i", "ui"}, *colors[] = {"float", "int", "uint"};
    const cl_icd_dispatch *cl = ICD(self->device);
    const char *source = "#include \"trial.cl\"\n";
    char text[4096];
    snprintf(text, sizeof text,
             "-I %s/tests/images -DWAYS=%d -DIMAGE=%s -DAXES=%s -DSUFFIX=%s -DCOLOR=%s4 "
             "-DSAMPLED=%d -DFILTERED=%d",
             QUOIN_SOURCE_DIR, WAYS, kind->name, kind->swizzle, suffixes[class], colors[class],
             kind->type != CL_MEM_OBJECT_IMAGE1D_BUFFER, class == FLOATS);
    cl_int status;
    cl_program program = cl->clCreateProgramWithSource(self->context, 1, &source, NULL, &status);
    SUCCEEDS(status);
    if (cl->clBuildProgram(program, 1, &self->device, text, NULL, NULL) != CL_SUCCESS) {
        cl->clGetProgramBuildInfo(program, self->device, CL_PROGRAM_BUILD_LOG, sizeof text, text,
                                  NULL);
        fail_msg("%s: %s", self->name, text);
    }
    cl_kernel kernel = cl->clCreateKernel(program, "trial", &status);
    SUCCEEDS(status);
    SUCCEEDS(cl->clReleaseProgram(program));
    return kernel;
}

static cl_mem make_buffer(runner *self, void *data, size_t size) {
    cl_int status;
    cl_mem buffer =
        ICD(self->device)->clCreateBuffer(self->context, CL_MEM_COPY_HOST_PTR, size, data, &status);
    SUCCEEDS(status);
    return buffer;
}

/* `buffer` holds the pixels, for the kind that needs one. */
static cl_mem make_image(runner *self, trial *input, cl_mem buffer) {
    const image_kind *kind = input->kind;
    bool is_buffer = kind->type == CL_MEM_OBJECT_IMAGE1D_BUFFER;
    cl_image_desc desc = {.image_type = kind->type,
                          .image_width = (size_t)kind->extents[0],
                          .image_height = kind->rank > 1 ? (size_t)kind->extents[1] : 0,
                          .image_depth = kind->rank > 2 ? (size_t)kind->extents[2] : 0,
                          .image_array_size =
                              kind->rank < 3 ? (size_t)kind->extents[kind->rank] : 0};
    desc.buffer = is_buffer ? buffer : NULL;
    cl_int status;
    cl_mem image =
        ICD(self->device)
            ->clCreateImage(self->context, is_buffer ? 0 : CL_MEM_COPY_HOST_PTR, &input->format,
                            &desc, is_buffer ? NULL : input->pixels, &status);
    SUCCEEDS(status);
    return image;
}

void runner_run(runner *self, trial *input, outcome *result) {
    const cl_icd_dispatch *cl = ICD(self->device);
    const image_kind *kind = input->kind;
    channel_class class = class_of(input->format.image_channel_data_type);
    cl_kernel *kernel = &self->kernels[kind - image_kinds][class];
    if (!*kernel)
        *kernel = build(self, kind, class);

    memset(result, 0, sizeof *result);
    cl_mem memory[8] = {make_buffer(self, result->read, sizeof result->read),
                        make_buffer(self, input->points, sizeof input->points),
                        make_buffer(self, input->places, sizeof input->places),
                        make_buffer(self, input->colors, sizeof input->colors)};
    for (size_t i = 4; i < 6; i++) {
        memory[i + 2] = make_buffer(self, input->pixels, sizeof input->pixels);
        memory[i] = make_image(self, input, memory[i + 2]);
    }
    cl_int status, pixels = (cl_int)pixel_count(kind);
    cl_sampler sampler =
        cl->clCreateSampler(self->context, CL_FALSE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST, &status);
    SUCCEEDS(status);
    for (cl_uint i = 0; i < 6; i++)
        SUCCEEDS(cl->clSetKernelArg(*kernel, i, sizeof(cl_mem), &memory[i]));
    SUCCEEDS(cl->clSetKernelArg(*kernel, 6, sizeof(cl_sampler), &sampler));
    SUCCEEDS(cl->clSetKernelArg(*kernel, 7, sizeof pixels, &pixels));

    SUCCEEDS(cl->clEnqueueNDRangeKernel(self->queue, *kernel, 1, NULL, &(size_t){ITEMS},
                                        &(size_t){64}, 0, NULL, NULL));
    SUCCEEDS(cl->clEnqueueReadBuffer(self->queue, memory[0], CL_TRUE, 0, sizeof result->read,
                                     result->read, 0, NULL, NULL));
    size_t region[] = {(size_t)kind->extents[0], (size_t)kind->extents[1],
                       (size_t)kind->extents[2]};
    SUCCEEDS(cl->clEnqueueReadImage(self->queue, memory[5], CL_TRUE, (size_t[3]){0}, region, 0, 0,
                                    result->written, 0, NULL, NULL));
    SUCCEEDS(cl->clReleaseSampler(sampler));
    for (size_t i = 0; i < 8; i++)
        SUCCEEDS(cl->clReleaseMemObject(memory[i]));
}
