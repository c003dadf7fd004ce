/* The host's calls on images and samplers. Kernels' reads and writes are tested elsewhere. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "rig.h"

static const cl_image_format words = {CL_R, CL_UNSIGNED_INT32};
static const size_t zero[3] = {0};

static size_t image_number(cl_mem image, cl_image_info name) {
    size_t value = 0;
    expect_ok(clGetImageInfo(image, name, sizeof value, &value, NULL));
    return value;
}

static cl_mem given_image(const rig *t, cl_mem_flags flags, cl_image_format format,
                          cl_image_desc desc, void *host) {
    cl_int status;
    cl_mem image = clCreateImage(t->context, flags, &format, &desc, host, &status);
    expect_ok(status);
    return image;
}

static cl_image_desc flat(size_t width, size_t height) {
    return (cl_image_desc){CL_MEM_OBJECT_IMAGE2D, width, .image_height = height};
}

/* ---- Seeded transfers, against a model ---- */

enum { WIDTH = 9, HEIGHT = 70, DEPTH = 3, ROW = 12, SLICE = ROW * 72, WORDS = SLICE * DEPTH };

static const struct shape {
    cl_mem_object_type type;
    size_t extents[3], strides[3]; /* of the host's memory, in words */
} shapes[] = {{CL_MEM_OBJECT_IMAGE1D, {WIDTH, 1, 1}, {1, ROW, SLICE}},
              {CL_MEM_OBJECT_IMAGE1D_BUFFER, {WIDTH, 1, 1}, {1, ROW, SLICE}},
              {CL_MEM_OBJECT_IMAGE1D_ARRAY, {WIDTH, DEPTH, 1}, {1, SLICE, 0}},
              {CL_MEM_OBJECT_IMAGE2D, {WIDTH, HEIGHT, 1}, {1, ROW, SLICE}},
              {CL_MEM_OBJECT_IMAGE2D_ARRAY, {WIDTH, HEIGHT, DEPTH}, {1, ROW, SLICE}},
              {CL_MEM_OBJECT_IMAGE3D, {WIDTH, HEIGHT, DEPTH}, {1, ROW, SLICE}}};

typedef struct subject {
    const struct shape *shape;
    cl_mem image;
    size_t slice_pitch; /* to give with a row pitch of ROW words */
    cl_uint host[WORDS], model[WORDS];
} subject;

static cl_uint draw(size_t limit) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (cl_uint)((state >> 33) % limit);
}

static void scramble(cl_uint *array) {
    for (size_t i = 0; i < WORDS; i++)
        array[i] = draw(1u << 31);
}

/* Half of the time, an axis is taken whole. */
static void draw_region(const subject *a, const subject *b, size_t *region) {
    for (size_t axis = 0; axis < 3; axis++) {
        size_t first = a->shape->extents[axis], second = b->shape->extents[axis];
        size_t most = first < second ? first : second;
        region[axis] = draw(2) ? most : 1 + draw(most);
    }
}

/* Returns the model's word there. */
static cl_uint *draw_origin(subject *s, const size_t *region, size_t *origin) {
    cl_uint *word = s->model;
    for (size_t axis = 0; axis < 3; axis++) {
        origin[axis] = draw(s->shape->extents[axis] - region[axis] + 1);
        word += origin[axis] * s->shape->strides[axis];
    }
    return word;
}

static void copy_box(cl_uint *to, const size_t *to_strides, const cl_uint *from,
                     const size_t *from_strides, const size_t *region) {
    for (size_t z = 0; z < region[2]; z++)
        for (size_t y = 0; y < region[1]; y++)
            for (size_t x = 0; x < region[0]; x++)
                to[x * to_strides[0] + y * to_strides[1] + z * to_strides[2]] =
                    from[x * from_strides[0] + y * from_strides[1] + z * from_strides[2]];
}

static void expect_box(const cl_uint *got, const size_t *got_strides, const subject *s,
                       const cl_uint *expected, const size_t *region) {
    cl_uint a[WORDS], b[WORDS];
    const size_t packed[3] = {1, region[0], region[0] * region[1]};
    copy_box(a, packed, got, got_strides, region);
    copy_box(b, packed, expected, s->shape->strides, region);
    assert_memory_equal(a, b, packed[2] * region[2] * 4);
}

static void given_subject(const rig *t, subject *s, const struct shape *shape, cl_mem_flags flags) {
    bool sliced = shape->extents[1] == DEPTH || shape->extents[2] == DEPTH;
    s->shape = shape;
    s->slice_pitch = sliced ? SLICE * 4 : 0;
    scramble(s->host);
    cl_image_desc desc = {shape->type, WIDTH, HEIGHT, DEPTH, DEPTH, .image_row_pitch = 0};
    if (shape->type == CL_MEM_OBJECT_IMAGE1D_BUFFER) {
        cl_mem whole = clCreateBuffer(t->context, flags, sizeof s->host, s->host, NULL);
        desc.buffer = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                        &(cl_buffer_region){128, 128}, NULL);
        s->image = given_image(t, 0, words, desc, NULL);
        memcpy(s->model, s->host + 32, 128);
        assert_int_equal(image_number(s->image, CL_IMAGE_BUFFER), (uintptr_t)desc.buffer);
        clReleaseMemObject(whole), clReleaseMemObject(desc.buffer);
    } else {
        desc.image_row_pitch = (size_t)ROW * 4, desc.image_slice_pitch = s->slice_pitch;
        s->image = given_image(t, flags, words, desc, s->host);
        memcpy(s->model, s->host, sizeof s->host);
        assert_int_equal(image_number(s->image, CL_IMAGE_ROW_PITCH), ROW * 4);
    }
    assert_int_equal(image_number(s->image, CL_IMAGE_SLICE_PITCH), s->slice_pitch);
    assert_int_equal(image_number(s->image, CL_IMAGE_HEIGHT),
                     shape->extents[1] == HEIGHT ? HEIGHT : 0);
    assert_int_equal(image_number(s->image, CL_IMAGE_DEPTH) +
                         image_number(s->image, CL_IMAGE_ARRAY_SIZE),
                     sliced ? DEPTH : 0);
}

static void map_and_rewrite(const rig *t, subject *s, const size_t *region, const cl_uint *data) {
    size_t origin[3], row, slice;
    cl_uint *model = draw_origin(s, region, origin);
    cl_uint *mapped = clEnqueueMapImage(t->queue, s->image, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE,
                                        origin, region, &row, &slice, 0, NULL, NULL, NULL);
    void *host;
    expect_ok(clGetMemObjectInfo(s->image, CL_MEM_HOST_PTR, sizeof host, &host, NULL));
    if (host)
        assert_ptr_equal(mapped, (cl_uint *)host + (model - s->model));
    bool rows_are_layers = s->shape->type == CL_MEM_OBJECT_IMAGE1D_ARRAY;
    const size_t strides[3] = {1, (rows_are_layers ? slice : row) / 4, slice / 4};
    expect_box(mapped, strides, s, model, region);
    copy_box(mapped, strides, data, s->shape->strides, region);
    copy_box(model, s->shape->strides, data, s->shape->strides, region);
    expect_ok(clEnqueueUnmapMemObject(t->queue, s->image, mapped, 0, NULL, NULL));
}

static void take_a_step(const rig *t, subject *to, subject *from, cl_mem scratch) {
    static cl_uint data[WORDS];
    size_t region[3], at[3], source[3];
    const size_t *strides = to->shape->strides;
    cl_uint kind = draw(from == to ? 3 : 5);
    draw_region(to, kind < 3 ? to : from, region);
    cl_uint *model = draw_origin(to, region, at);
    scramble(data);
    if (kind == 0) {
        expect_ok(clEnqueueWriteImage(t->queue, to->image, CL_FALSE, at, region, (size_t)ROW * 4,
                                      to->slice_pitch, data, 0, NULL, NULL));
        copy_box(model, strides, data, strides, region);
    } else if (kind == 1) {
        expect_ok(clEnqueueFillImage(t->queue, to->image, data, at, region, 0, NULL, NULL));
        copy_box(model, strides, data, zero, region);
    } else if (kind == 2) {
        map_and_rewrite(t, to, region, data);
    } else {
        copy_box(model, strides, draw_origin(from, region, source), from->shape->strides, region);
    }
    if (kind == 3) {
        expect_ok(clEnqueueCopyImage(t->queue, from->image, to->image, source, at, region, 0, NULL,
                                     NULL));
    } else if (kind == 4) {
        expect_ok(clEnqueueCopyImageToBuffer(t->queue, from->image, scratch, source, region, 3, 0,
                                             NULL, NULL));
        expect_ok(
            clEnqueueCopyBufferToImage(t->queue, scratch, to->image, 3, at, region, 0, NULL, NULL));
    }

    static cl_uint got[WORDS];
    bool packs = draw(2);
    draw_region(to, to, region);
    model = draw_origin(to, region, at);
    expect_ok(clEnqueueReadImage(t->queue, to->image, draw(2), at, region, packs ? 0 : ROW * 4,
                                 packs ? 0 : to->slice_pitch, got, 0, NULL, NULL));
    expect_ok(clFinish(t->queue));
    expect_box(got, packs ? (size_t[]){1, region[0], region[0] * region[1]} : strides, to, model,
               region);
}

static void transfers_on_every_type_match_a_model(void **state) {
    rig *t = *state;
    enum { COUNT = 2 * sizeof shapes / sizeof *shapes };
    subject *subjects = calloc(COUNT, sizeof *subjects);
    cl_mem scratch = given_buffer(t, (size_t)WORDS * 4);
    for (size_t i = 0; i < COUNT; i++)
        given_subject(t, &subjects[i], &shapes[i / 2],
                      i % 2 ? CL_MEM_USE_HOST_PTR : CL_MEM_COPY_HOST_PTR);
    for (int step = 0; step < 400; step++)
        take_a_step(t, &subjects[draw(COUNT)], &subjects[draw(COUNT)], scratch);
    for (size_t i = 0; i < COUNT; i++)
        clReleaseMemObject(subjects[i].image);
    clReleaseMemObject(scratch);
    free(subjects);
}

/* ---- Formats ---- */

static void expect_pixel(const rig *t, cl_image_format format, const void *color,
                         const void *expected) {
    const size_t one[3] = {1, 1, 1};
    char pixel[16];
    cl_mem image = given_image(t, 0, format, flat(1, 1), NULL);
    expect_ok(clEnqueueFillImage(t->queue, image, color, zero, one, 0, NULL, NULL));
    expect_ok(clEnqueueReadImage(t->queue, image, CL_TRUE, zero, one, 0, 0, pixel, 0, NULL, NULL));
    assert_memory_equal(pixel, expected, image_number(image, CL_IMAGE_ELEMENT_SIZE));
    clReleaseMemObject(image);
}

static void a_fill_rounds_saturates_and_orders_its_color(void **state) {
    rig *t = *state;
    const float real[] = {0.5f, -3, 1.25f, 0.1f}, odd[] = {NAN, INFINITY, -1, 65520};
    const cl_int whole[] = {-200, 100, 70000, -1};
    expect_pixel(t, (cl_image_format){CL_RGBA, CL_UNORM_INT8}, real, (cl_uchar[]){128, 0, 255, 26});
    expect_pixel(t, (cl_image_format){CL_BGRA, CL_UNORM_INT8}, real, (cl_uchar[]){255, 0, 128, 26});
    expect_pixel(t, (cl_image_format){CL_ARGB, CL_SNORM_INT8}, real,
                 (cl_char[]){13, 64, -128, 127});
    expect_pixel(t, (cl_image_format){CL_RGBA, CL_SNORM_INT16}, odd,
                 (cl_short[]){0, 32767, -32767, 32767});
    expect_pixel(t, (cl_image_format){CL_RA, CL_HALF_FLOAT}, real, (cl_ushort[]){0x3800, 0x2e66});
    expect_pixel(t, (cl_image_format){CL_A, CL_HALF_FLOAT}, odd, (cl_ushort[]){0x7c00});
    expect_pixel(t, (cl_image_format){CL_LUMINANCE, CL_UNORM_INT16}, real, (cl_ushort[]){32768});
    expect_pixel(t, (cl_image_format){CL_RG, CL_FLOAT}, real, real);
    expect_pixel(t, (cl_image_format){CL_RGBA, CL_SIGNED_INT8}, whole,
                 (cl_char[]){-128, 100, 127, -1});
    expect_pixel(t, (cl_image_format){CL_RGBA, CL_UNSIGNED_INT16}, whole,
                 (cl_ushort[]){65535, 100, 65535, 65535});
}

static cl_int creation_code(const rig *t, cl_mem_flags flags, cl_image_format format,
                            cl_image_desc desc, void *host) {
    cl_int status;
    cl_mem image = clCreateImage(t->context, flags, &format, &desc, host, &status);
    assert_int_equal(!image, status != CL_SUCCESS);
    clReleaseMemObject(image);
    return status;
}

static void exactly_the_listed_formats_can_be_made(void **state) {
    rig *t = *state;
    cl_image_format listed[200];
    cl_uint count, made = 0;
    expect_ok(clGetSupportedImageFormats(t->context, CL_MEM_WRITE_ONLY, CL_MEM_OBJECT_IMAGE3D, 200,
                                         listed, &count));
    assert_int_equal(count, 5 * 12 + 2 * 4 + 2 * 6);
    for (cl_uint i = 0; i < count; i++)
        expect_ok(creation_code(t, 0, listed[i], flat(1, 1), NULL));
    for (cl_uint order = CL_R; order <= CL_RGBx; order++)
        for (cl_uint type = CL_SNORM_INT8; type <= CL_FLOAT; type++)
            made += !creation_code(t, 0, (cl_image_format){order, type}, flat(1, 1), NULL);
    assert_int_equal(made, count);
    assert_int_equal(
        creation_code(t, 0, (cl_image_format){CL_RGB, CL_UNORM_SHORT_565}, flat(1, 1), NULL),
        CL_IMAGE_FORMAT_NOT_SUPPORTED);
    assert_int_equal(creation_code(t, 0, (cl_image_format){CL_BGRA, CL_FLOAT}, flat(1, 1), NULL),
                     CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);
    assert_int_equal(
        clGetSupportedImageFormats(t->context, 0, CL_MEM_OBJECT_BUFFER, 0, NULL, &count),
        CL_INVALID_VALUE);
}

/* ---- Mistakes ---- */

static void a_bad_image_is_refused_with_its_code(void **state) {
    rig *t = *state;
    cl_uint host[64] = {0};
    cl_mem buffer = clCreateBuffer(t->context, CL_MEM_READ_ONLY, 64, NULL, NULL);
    const cl_mem_flags copy = CL_MEM_COPY_HOST_PTR;
    const cl_mem_object_type d2 = CL_MEM_OBJECT_IMAGE2D, d3 = CL_MEM_OBJECT_IMAGE3D,
                             view = CL_MEM_OBJECT_IMAGE1D_BUFFER;
    const struct {
        cl_int code;
        cl_mem_flags flags;
        cl_image_desc desc;
    } cases[] = {
        {CL_INVALID_VALUE, CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, flat(1, 1)},
        {CL_INVALID_VALUE, CL_MEM_WRITE_ONLY, {view, 4, .buffer = buffer}},
        {CL_INVALID_IMAGE_SIZE, 0, flat(0, 1)},
        {CL_INVALID_IMAGE_SIZE, 0, flat(1, SIZE_MAX)},
        {CL_INVALID_IMAGE_SIZE, 0, {CL_MEM_OBJECT_IMAGE1D_ARRAY, 1, .image_array_size = 1 << 20}},
        {CL_MEM_OBJECT_ALLOCATION_FAILURE, 0, {d3, 16384, 16384, .image_depth = 16384}},
        {CL_INVALID_IMAGE_DESCRIPTOR, 0, {CL_MEM_OBJECT_BUFFER, .image_width = 1}},
        {CL_INVALID_IMAGE_DESCRIPTOR, 0, {d2, 1, 1, .num_mip_levels = 1}},
        {CL_INVALID_IMAGE_DESCRIPTOR, 0, {d2, 1, 1, .buffer = buffer}},
        {CL_INVALID_IMAGE_DESCRIPTOR, 0, {view, .image_width = 4}},
        {CL_INVALID_IMAGE_DESCRIPTOR, 0, {view, 17, .buffer = buffer}},
        {CL_INVALID_IMAGE_DESCRIPTOR, 0, {d2, 2, 2, .image_row_pitch = 8}},
        {CL_INVALID_IMAGE_DESCRIPTOR, copy, {d2, 2, 2, .image_row_pitch = 4}},
        {CL_INVALID_IMAGE_DESCRIPTOR, copy, {d2, 2, 2, .image_row_pitch = 10}},
        {CL_INVALID_IMAGE_DESCRIPTOR, copy, {d2, 2, 8, .image_row_pitch = SIZE_MAX - 3}},
        {CL_INVALID_IMAGE_DESCRIPTOR, copy, {d3, 2, 2, 2, .image_slice_pitch = 8}},
        {CL_INVALID_IMAGE_DESCRIPTOR, copy, {d3, 2, 2, 2, .image_slice_pitch = 20}}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_int_equal(creation_code(t, cases[i].flags, words, cases[i].desc,
                                       cases[i].flags == copy ? host : NULL),
                         cases[i].code);
    assert_int_equal(creation_code(t, 0, words, flat(1, 1), host), CL_INVALID_HOST_PTR);
    cl_int status;
    assert_null(clCreateImage2D(t->context, copy, &words, 2, 2, 4, host, &status));
    assert_int_equal(status, CL_INVALID_IMAGE_SIZE);
    assert_null(clCreateImage3D(t->context, 0, &words, 2, 2, 1, 0, 0, NULL, &status));
    assert_int_equal(status, CL_INVALID_IMAGE_SIZE);
    clReleaseMemObject(buffer);
}

static void a_bad_command_is_refused_with_its_code(void **state) {
    rig *t = *state;
    cl_command_queue q = t->queue;
    cl_mem a = given_image(t, CL_MEM_HOST_WRITE_ONLY, words, flat(4, 4), NULL),
           b = given_image(t, 0, (cl_image_format){CL_R, CL_FLOAT}, flat(4, 4), NULL),
           buffer = given_buffer(t, 16);
    const size_t two[3] = {2, 2, 1}, deep[3] = {2, 2, 2}, one[3] = {1, 1, 0}, far[3] = {3, 0, 0};
    cl_uint host[16];
    const cl_int codes[][2] = {
        {clEnqueueReadImage(q, a, 1, zero, two, 0, 0, host, 0, NULL, NULL), CL_INVALID_OPERATION},
        {clEnqueueReadImage(q, b, 1, zero, deep, 0, 0, host, 0, NULL, NULL), CL_INVALID_VALUE},
        {clEnqueueReadImage(q, b, 1, far, two, 0, 0, host, 0, NULL, NULL), CL_INVALID_VALUE},
        {clEnqueueReadImage(q, b, 1, zero, one, 0, 0, host, 0, NULL, NULL), CL_INVALID_VALUE},
        {clEnqueueReadImage(q, b, 1, zero, two, 4, 0, host, 0, NULL, NULL), CL_INVALID_VALUE},
        {clEnqueueReadImage(q, b, 1, zero, two, 0, 0, NULL, 0, NULL, NULL), CL_INVALID_VALUE},
        {clEnqueueFillImage(q, buffer, host, zero, two, 0, NULL, NULL), CL_INVALID_MEM_OBJECT},
        {clEnqueueReadBuffer(q, b, 1, 0, 4, host, 0, NULL, NULL), CL_INVALID_MEM_OBJECT},
        {clEnqueueCopyImage(q, a, b, zero, zero, two, 0, NULL, NULL), CL_IMAGE_FORMAT_MISMATCH},
        {clEnqueueCopyImage(q, a, a, zero, one, two, 0, NULL, NULL), CL_MEM_COPY_OVERLAP},
        {clEnqueueCopyImageToBuffer(q, a, buffer, zero, two, 1, 0, NULL, NULL), CL_INVALID_VALUE},
        {clEnqueueCopyBufferToImage(q, b, a, 0, zero, two, 0, NULL, NULL), CL_INVALID_MEM_OBJECT},
        {clGetImageInfo(buffer, CL_IMAGE_WIDTH, 0, NULL, NULL), CL_INVALID_MEM_OBJECT}};
    for (size_t i = 0; i < sizeof codes / sizeof *codes; i++)
        assert_int_equal(codes[i][0], codes[i][1]);
    clReleaseMemObject(a), clReleaseMemObject(b), clReleaseMemObject(buffer);
}

/* ---- Arguments ---- */

static const char source[] =
    "kernel void shift(read_only image2d_t from, sampler_t sampler,\n"
    "                  write_only image1d_buffer_t to) {\n"
    "    int x = get_global_id(0);\n"
    "    write_imageui(to, x, read_imageui(from, sampler, (int2)(x + 1, 1)));\n"
    "}\n";

static cl_uint argument_number(cl_kernel kernel, cl_uint index, cl_kernel_arg_info name) {
    cl_uint value;
    expect_ok(clGetKernelArgInfo(kernel, index, name, sizeof value, &value, NULL));
    return value;
}

static void images_and_samplers_are_arguments(void **state) {
    rig *t = *state;
    cl_kernel shift = given_kernel(t, source, "shift");
    cl_mem whole = given_buffer(t, 256);
    cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                    &(cl_buffer_region){128, 8}, NULL);
    cl_mem to = given_image(t, 0, words,
                            (cl_image_desc){CL_MEM_OBJECT_IMAGE1D_BUFFER, 2, .buffer = part}, NULL);
    cl_mem from = given_image(t, CL_MEM_COPY_HOST_PTR, words, flat(2, 2), (cl_uint[]){1, 2, 3, 4});
    cl_mem unreadable = given_image(t, CL_MEM_WRITE_ONLY, words, flat(2, 2), NULL), none = NULL;
    cl_sampler sampler =
        clCreateSampler(t->context, CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST, NULL);
    const size_t size = sizeof(void *), items = 2;
    assert_int_equal(clSetKernelArg(shift, 0, size, &whole), CL_INVALID_MEM_OBJECT);
    assert_int_equal(clSetKernelArg(shift, 0, size, &to), CL_INVALID_MEM_OBJECT);
    assert_int_equal(clSetKernelArg(shift, 0, size, &none), CL_INVALID_MEM_OBJECT);
    assert_int_equal(clSetKernelArg(shift, 0, size, &unreadable), CL_INVALID_ARG_VALUE);
    assert_int_equal(clSetKernelArg(shift, 1, size, &from), CL_INVALID_SAMPLER);
    assert_int_equal(clSetKernelArg(shift, 1, 4, &sampler), CL_INVALID_ARG_SIZE);
    assert_int_equal(argument_number(shift, 0, CL_KERNEL_ARG_ACCESS_QUALIFIER),
                     CL_KERNEL_ARG_ACCESS_READ_ONLY);
    assert_int_equal(argument_number(shift, 2, CL_KERNEL_ARG_ACCESS_QUALIFIER),
                     CL_KERNEL_ARG_ACCESS_WRITE_ONLY);
    assert_int_equal(argument_number(shift, 1, CL_KERNEL_ARG_ADDRESS_QUALIFIER),
                     CL_KERNEL_ARG_ADDRESS_PRIVATE);

    expect_ok(clSetKernelArg(shift, 0, size, &from));
    expect_ok(clSetKernelArg(shift, 1, size, &sampler));
    expect_ok(clSetKernelArg(shift, 2, size, &to));
    expect_ok(clEnqueueNDRangeKernel(t->queue, shift, 1, NULL, &items, NULL, 0, NULL, NULL));
    for (size_t i = 31; i < 35; i++)
        assert_int_equal(word_at(t->queue, whole, i), i == 32 || i == 33 ? 4 : 0);
    clReleaseMemObject(whole), clReleaseMemObject(part), clReleaseMemObject(to);
    clReleaseMemObject(from), clReleaseMemObject(unreadable);
    clReleaseSampler(sampler), clReleaseKernel(shift);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(transfers_on_every_type_match_a_model),
        cmocka_unit_test(a_fill_rounds_saturates_and_orders_its_color),
        cmocka_unit_test(exactly_the_listed_formats_can_be_made),
        cmocka_unit_test(a_bad_image_is_refused_with_its_code),
        cmocka_unit_test(a_bad_command_is_refused_with_its_code),
        cmocka_unit_test(images_and_samplers_are_arguments),
    };
    return rig_run(tests, sizeof tests / sizeof *tests);
}
