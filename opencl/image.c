/* image.c: making images, and what can be asked about them. */
#include "image.h"

#include "image_limits.h"

typedef struct image_type {
    const char *name;
    quoin_image_kind kind;
    size_t max_width, max_height, max_depth, max_layers; /* 0 for an extent that it lacks */
} image_type;

#define ROW(type) [(type)-CL_MEM_OBJECT_IMAGE2D]
static const image_type types[] = {
    ROW(CL_MEM_OBJECT_IMAGE1D) = {"image1d_t", QUOIN_IMAGE_1D, MAX_IMAGE_2D_EXTENT, 0, 0, 0},
    ROW(CL_MEM_OBJECT_IMAGE1D_BUFFER) = {"image1d_buffer_t", QUOIN_IMAGE_1D,
                                         MAX_IMAGE_BUFFER_PIXELS, 0, 0, 0},
    ROW(CL_MEM_OBJECT_IMAGE1D_ARRAY) = {"image1d_array_t", QUOIN_IMAGE_1D_ARRAY,
                                        MAX_IMAGE_2D_EXTENT, 0, 0, MAX_IMAGE_LAYERS},
    ROW(CL_MEM_OBJECT_IMAGE2D) = {"image2d_t", QUOIN_IMAGE_2D, MAX_IMAGE_2D_EXTENT,
                                  MAX_IMAGE_2D_EXTENT, 0, 0},
    ROW(CL_MEM_OBJECT_IMAGE2D_ARRAY) = {"image2d_array_t", QUOIN_IMAGE_2D_ARRAY,
                                        MAX_IMAGE_2D_EXTENT, MAX_IMAGE_2D_EXTENT, 0,
                                        MAX_IMAGE_LAYERS},
    ROW(CL_MEM_OBJECT_IMAGE3D) = {"image3d_t", QUOIN_IMAGE_3D, MAX_IMAGE_3D_EXTENT,
                                  MAX_IMAGE_3D_EXTENT, MAX_IMAGE_3D_EXTENT, 0}};

bool image_type_is_valid(cl_mem_object_type type) {
    return type - CL_MEM_OBJECT_IMAGE2D < sizeof types / sizeof *types;
}

static const image_type *type_of(cl_mem_object_type type) {
    return &types[type - CL_MEM_OBJECT_IMAGE2D];
}

const char *image_type_name(cl_mem image) {
    return type_of(image->type)->name;
}

static bool has_slices(const image_type *type) {
    return type->max_depth || type->max_layers;
}

bool image_has_slices(cl_mem image) {
    return has_slices(type_of(image->type));
}

/* The layers of a 1D array are the rows of its regions, but lie at the slice pitch. */
rect image_rect(cl_mem image, const size_t *origin, const size_t *region, size_t row_pitch,
                size_t slice_pitch) {
    size_t pixel_size = image->image.pixel_size, row_bytes = region[0] * pixel_size;
    if (image->type == CL_MEM_OBJECT_IMAGE1D_ARRAY && slice_pitch) {
        if (row_pitch && (row_pitch < row_bytes || slice_pitch < row_pitch))
            return (rect){0};
        row_pitch = slice_pitch;
    }
    bool uses_slice_pitch = image_has_slices(image) && image->type != CL_MEM_OBJECT_IMAGE1D_ARRAY;
    return rect_of_region((size_t[]){origin[0] * pixel_size, origin[1], origin[2]},
                          (size_t[]){row_bytes, region[1], region[2]}, row_pitch,
                          uses_slice_pitch ? slice_pitch : 0);
}

quoin_buffer *image_view(cl_mem image) {
    if (!image->origin)
        return quoin_buffer_image(image->root->buffer, &image->image.layout);
    quoin_buffer *range = quoin_buffer_view(image->root->buffer, image->origin, image->size);
    quoin_buffer *view = quoin_buffer_image(range, &image->image.layout);
    quoin_buffer_release(range);
    return view;
}

/* ---- Making ---- */

/* An extent that the type lacks is 1, whatever the descriptor says. */
static cl_int take_extents(image_fields *self, const cl_image_desc *desc) {
    const image_type *type = type_of(desc->image_type);
    const size_t given[] = {desc->image_width, desc->image_height, desc->image_depth,
                            desc->image_array_size};
    const size_t most[] = {type->max_width, type->max_height, type->max_depth, type->max_layers};
    quoin_image_layout *layout = &self->layout;
    size_t *extents[] = {&layout->width, &layout->height, &layout->depth, &layout->layers};
    layout->kind = type->kind;
    self->extents[1] = self->extents[2] = 1;
    for (size_t i = 0, axis = 0; i < 4; i++) {
        *extents[i] = most[i] ? given[i] : 1;
        if (!most[i])
            continue;
        if (!given[i] || given[i] > most[i])
            return CL_INVALID_IMAGE_SIZE;
        self->extents[axis++] = given[i];
    }
    return CL_SUCCESS;
}

static bool take_pitches(image_fields *self, const cl_image_desc *desc, const void *host) {
    bool is_sliced = has_slices(type_of(desc->image_type));
    size_t row_pitch = desc->buffer ? 0 : desc->image_row_pitch;
    size_t slice_pitch = is_sliced ? desc->image_slice_pitch : 0;
    size_t row_bytes = self->layout.width * self->pixel_size, slice_bytes;
    self->row_pitch = row_pitch ? row_pitch : row_bytes;
    if (__builtin_mul_overflow(self->row_pitch, self->layout.height, &slice_bytes))
        return false;
    self->slice_pitch = slice_pitch ? slice_pitch : is_sliced ? slice_bytes : 0;
    return (host || (!row_pitch && !slice_pitch)) && self->row_pitch >= row_bytes &&
           self->row_pitch % self->pixel_size == 0 &&
           (!slice_pitch || (slice_pitch >= slice_bytes && slice_pitch % self->row_pitch == 0));
}

static bool descriptor_is_valid(cl_context context, const cl_image_desc *desc) {
    if (!desc || !image_type_is_valid(desc->image_type) || desc->num_mip_levels ||
        desc->num_samples)
        return false;
    if (desc->image_type != CL_MEM_OBJECT_IMAGE1D_BUFFER)
        return !desc->buffer;
    return is_buffer(desc->buffer) && desc->buffer->base.context == context;
}

cl_mem clCreateImage(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                     const cl_image_desc *desc, void *host, cl_int *result) {
    image_fields fields = {0};
    if (!object_is(context, KIND_CONTEXT))
        return created(NULL, CL_INVALID_CONTEXT, result);
    if (!memory_flags_are_valid(flags))
        return created(NULL, CL_INVALID_VALUE, result);
    cl_int status = format_translate(format, &fields.layout);
    if (status)
        return created(NULL, status, result);
    if (!descriptor_is_valid(context, desc))
        return created(NULL, CL_INVALID_IMAGE_DESCRIPTOR, result);
    cl_mem buffer = desc->buffer;
    bool needs_host = flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR);
    if (buffer && !memory_inherit_flags(buffer->flags, &flags))
        return created(NULL, CL_INVALID_VALUE, result);
    if (!host != !needs_host)
        return created(NULL, CL_INVALID_HOST_PTR, result);
    if ((status = take_extents(&fields, desc)))
        return created(NULL, status, result);
    fields.format = *format;
    fields.pixel_size = quoin_pixel_size(fields.layout.order, fields.layout.type);
    size_t size = fields.extents[0] * fields.extents[1] * fields.extents[2] * fields.pixel_size;
    if (!take_pitches(&fields, desc, host) || (buffer && size > buffer->size))
        return created(NULL, CL_INVALID_IMAGE_DESCRIPTOR, result);
    if (!memory_fits(context, size))
        return created(NULL, CL_MEM_OBJECT_ALLOCATION_FAILURE, result);

    cl_mem self = memory_create(context, desc->image_type, flags, size, buffer);
    if (!self)
        return created(NULL, CL_OUT_OF_HOST_MEMORY, result);
    self->image = fields;
    if (buffer)
        return created(self, CL_SUCCESS, result);
    self->host = flags & CL_MEM_USE_HOST_PTR ? host : NULL;
    rect at_host =
        image_rect(self, (size_t[3]){0}, fields.extents, fields.row_pitch, fields.slice_pitch);
    status = at_host.span ? memory_allocate(self, host, &at_host) : CL_INVALID_IMAGE_DESCRIPTOR;
    return created(self, status, result);
}

/* The calls of OpenCL 1.1 have one code for all that is wrong with a size or a pitch. */
static cl_mem create_as_in_1_1(cl_context context, cl_mem_flags flags,
                               const cl_image_format *format, cl_image_desc desc, void *host,
                               cl_int *result) {
    cl_int status;
    cl_mem self = clCreateImage(context, flags, format, &desc, host, &status);
    if (status == CL_INVALID_IMAGE_DESCRIPTOR ||
        (!status && desc.image_type == CL_MEM_OBJECT_IMAGE3D && desc.image_depth < 2))
        status = CL_INVALID_IMAGE_SIZE;
    return created(self, status, result);
}

cl_mem clCreateImage2D(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                       size_t width, size_t height, size_t row_pitch, void *host, cl_int *result) {
    cl_image_desc desc = {.image_type = CL_MEM_OBJECT_IMAGE2D,
                          .image_width = width,
                          .image_height = height,
                          .image_row_pitch = row_pitch};
    return create_as_in_1_1(context, flags, format, desc, host, result);
}

cl_mem clCreateImage3D(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                       size_t width, size_t height, size_t depth, size_t row_pitch,
                       size_t slice_pitch, void *host, cl_int *result) {
    cl_image_desc desc = {.image_type = CL_MEM_OBJECT_IMAGE3D,
                          .image_width = width,
                          .image_height = height,
                          .image_depth = depth,
                          .image_row_pitch = row_pitch,
                          .image_slice_pitch = slice_pitch};
    return create_as_in_1_1(context, flags, format, desc, host, result);
}

cl_int clGetImageInfo(cl_mem self, cl_image_info name, size_t capacity, void *value, size_t *size) {
    info_out to = {capacity, value, size};
    if (!is_image(self))
        return CL_INVALID_MEM_OBJECT;
    const image_type *type = type_of(self->type);
    const image_fields *image = &self->image;
    switch (name) {
    case CL_IMAGE_FORMAT: return put_info(to, &image->format, sizeof image->format);
    case CL_IMAGE_ELEMENT_SIZE: return PUT_INFO(to, size_t, image->pixel_size);
    case CL_IMAGE_ROW_PITCH: return PUT_INFO(to, size_t, image->row_pitch);
    case CL_IMAGE_SLICE_PITCH: return PUT_INFO(to, size_t, image->slice_pitch);
    case CL_IMAGE_WIDTH: return PUT_INFO(to, size_t, image->layout.width);
    case CL_IMAGE_HEIGHT: return PUT_INFO(to, size_t, type->max_height ? image->layout.height : 0);
    case CL_IMAGE_DEPTH: return PUT_INFO(to, size_t, type->max_depth ? image->layout.depth : 0);
    case CL_IMAGE_ARRAY_SIZE:
        return PUT_INFO(to, size_t, type->max_layers ? image->layout.layers : 0);
    case CL_IMAGE_BUFFER: return PUT_INFO(to, cl_mem, self->parent);
    case CL_IMAGE_NUM_MIP_LEVELS:
    case CL_IMAGE_NUM_SAMPLES: return PUT_INFO(to, cl_uint, 0);
    default: return CL_INVALID_VALUE;
    }
}
