#include "runtime/resource/image.h"

#include <string.h>

#include "runtime/core/reserved.h"
#include "runtime/resource/buffer.h"

#define INVALID(...) quoin_error_create(QUOIN_INVALID_ARGUMENT, __VA_ARGS__)

_Static_assert(QUOIN_MAX_IMAGE_EXTENT == QUOIN_ABI_MAX_IMAGE_EXTENT, "kernels rely on the limit");

enum { WIDTH = 1 << 0, HEIGHT = 1 << 1, DEPTH = 1 << 2, LAYERS = 1 << 3 };

static const struct {
    const char *name;
    unsigned axes;
} kinds[] = {
    [QUOIN_IMAGE_2D] = {"a 2D image", WIDTH | HEIGHT},
    [QUOIN_IMAGE_1D] = {"a 1D image", WIDTH},
    [QUOIN_IMAGE_3D] = {"a 3D image", WIDTH | HEIGHT | DEPTH},
    [QUOIN_IMAGE_1D_ARRAY] = {"an array of 1D images", WIDTH | LAYERS},
    [QUOIN_IMAGE_2D_ARRAY] = {"an array of 2D images", WIDTH | HEIGHT | LAYERS},
};

/* Each `code` is OpenCL's constant. */
static const struct {
    uint32_t channels, code;
} orders[] = {
    [QUOIN_ORDER_RGBA] = {4, 0x10B5},      [QUOIN_ORDER_BGRA] = {4, 0x10B6},
    [QUOIN_ORDER_ARGB] = {4, 0x10B7},      [QUOIN_ORDER_R] = {1, 0x10B0},
    [QUOIN_ORDER_A] = {1, 0x10B1},         [QUOIN_ORDER_RG] = {2, 0x10B2},
    [QUOIN_ORDER_RA] = {2, 0x10B3},        [QUOIN_ORDER_INTENSITY] = {1, 0x10B8},
    [QUOIN_ORDER_LUMINANCE] = {1, 0x10B9},
};

static const struct {
    quoin_type stored;
    uint32_t code;
} types[] = {
    [QUOIN_CHANNEL_FLOAT] = {QUOIN_TYPE_FLOAT, 0x10DE},
    [QUOIN_CHANNEL_HALF] = {QUOIN_TYPE_HALF, 0x10DD},
    [QUOIN_CHANNEL_UNORM8] = {QUOIN_TYPE_UCHAR, 0x10D2},
    [QUOIN_CHANNEL_UNORM16] = {QUOIN_TYPE_USHORT, 0x10D3},
    [QUOIN_CHANNEL_SNORM8] = {QUOIN_TYPE_CHAR, 0x10D0},
    [QUOIN_CHANNEL_SNORM16] = {QUOIN_TYPE_SHORT, 0x10D1},
    [QUOIN_CHANNEL_INT8] = {QUOIN_TYPE_CHAR, 0x10D7},
    [QUOIN_CHANNEL_INT16] = {QUOIN_TYPE_SHORT, 0x10D8},
    [QUOIN_CHANNEL_INT32] = {QUOIN_TYPE_INT, 0x10D9},
    [QUOIN_CHANNEL_UINT8] = {QUOIN_TYPE_UCHAR, 0x10DA},
    [QUOIN_CHANNEL_UINT16] = {QUOIN_TYPE_USHORT, 0x10DB},
    [QUOIN_CHANNEL_UINT32] = {QUOIN_TYPE_UINT, 0x10DC},
};

const char *quoin_image_kind_name(quoin_image_kind kind) {
    return kinds[kind].name;
}

size_t quoin_pixel_size(quoin_channel_order order, quoin_channel_type type) {
    bool is_known = (unsigned)order < QUOIN_COUNT(orders) && (unsigned)type < QUOIN_COUNT(types);
    return is_known ? orders[order].channels * quoin_type_size(types[type].stored) : 0;
}

/* ---- Layouts ---- */

static quoin_error *resolve_extents(quoin_image_layout *layout) {
    static const char *const names[] = {"width", "height", "depth", "count of layers"};
    size_t *extents[] = {&layout->width, &layout->height, &layout->depth, &layout->layers};
    for (size_t i = 0; i < QUOIN_COUNT(extents); i++) {
        bool is_used = kinds[layout->kind].axes >> i & 1;
        if (!is_used && *extents[i] > 1)
            return INVALID("%s has no %s, but was given %zu", kinds[layout->kind].name, names[i],
                           *extents[i]);
        if (is_used && (!*extents[i] || *extents[i] > QUOIN_MAX_IMAGE_EXTENT))
            return INVALID("the %s is %zu; it must be from 1 to %d", names[i], *extents[i],
                           QUOIN_MAX_IMAGE_EXTENT);
        *extents[i] = QUOIN_MAX(*extents[i], 1);
    }
    return NULL;
}

/* The pitch must make room for `count` steps of `step` bytes. */
static quoin_error *resolve_pitch(const char *name, size_t *pitch, size_t step, size_t count,
                                  size_t pixel) {
    size_t least;
    if (__builtin_mul_overflow(step, count, &least))
        return INVALID("the %s pitch overflows", name);
    *pitch = *pitch ? *pitch : least;
    if (*pitch < least || *pitch % pixel)
        return INVALID("the %s pitch is %zu bytes; it must be at least %zu, and a multiple of %zu",
                       name, *pitch, least, pixel);
    return NULL;
}

/* Checks the layout, and fills in its defaults. */
static quoin_error *resolve(quoin_image_layout *layout, size_t *span) {
    size_t pixel = quoin_pixel_size(layout->order, layout->type), slices;
    if ((unsigned)layout->kind >= QUOIN_COUNT(kinds) || !pixel)
        return INVALID("its kind, channel order or channel type is unknown");
    quoin_error *error = QUOIN_CHECK_RESERVED(layout, "quoin_image_layout");
    if (!error)
        error = resolve_extents(layout);
    if (!error)
        error = resolve_pitch("row", &layout->row_pitch, pixel, layout->width, pixel);
    if (!error)
        error =
            resolve_pitch("slice", &layout->slice_pitch, layout->row_pitch, layout->height, pixel);
    if (error)
        return error;
    if (__builtin_mul_overflow(layout->slice_pitch, layout->depth * layout->layers, &slices))
        return INVALID("its size overflows");
    *span = slices - layout->slice_pitch + (layout->height - 1) * layout->row_pitch +
            layout->width * pixel;
    return NULL;
}

size_t quoin_image_span(const quoin_image_layout *layout) {
    quoin_image_layout resolved = *layout;
    size_t span = 0;
    quoin_error_release(resolve(&resolved, &span));
    return span;
}

static quoin_abi_image pack(const quoin_image_layout *layout) {
    size_t pixel = quoin_pixel_size(layout->order, layout->type);
    bool is_flat = layout->kind == QUOIN_IMAGE_1D_ARRAY;
    uint32_t slices = (uint32_t)(layout->depth * layout->layers);
    return (quoin_abi_image){
        {(uint32_t)layout->width, is_flat ? slices : (uint32_t)layout->height,
         is_flat ? 1 : slices},
        QUOIN_ABI_IMAGE_FORMAT(orders[layout->order].code, types[layout->type].code),
        {(is_flat ? layout->slice_pitch : layout->row_pitch) / pixel, layout->slice_pitch / pixel}};
}

static quoin_layout as_tensor(const quoin_image *image) {
    const quoin_image_layout *layout = &image->layout;
    size_t axes = (size_t)__builtin_popcount(kinds[layout->kind].axes);
    size_t channels = orders[layout->order].channels;
    quoin_layout tensor = {.rank = axes + 1, .type = types[layout->type].stored};
    for (size_t axis = 0; axis < axes; axis++) {
        tensor.shape[axes - 1 - axis] = image->packed.extents[axis];
        tensor.strides[axes - 1 - axis] = channels * (axis ? image->packed.pitches[axis - 1] : 1);
    }
    tensor.shape[axes] = channels;
    tensor.strides[axes] = 1;
    return tensor;
}

/* ---- Views ---- */

static quoin_error *shape_image(quoin_buffer *view, quoin_buffer *parent,
                                const quoin_image_layout *given) {
    quoin_image image = {.layout = given ? *given : (quoin_image_layout){0}};
    size_t span = 0;
    quoin_error *error = resolve(&image.layout, &span);
    if (error)
        return error;
    if (span > parent->span)
        return INVALID("its pixels span %zu bytes; the buffer has %zu", span, parent->span);
    size_t pixel = quoin_pixel_size(image.layout.order, image.layout.type);
    if (quoin_buffer_alignment(parent) < pixel)
        return INVALID("its address must be a multiple of the pixel's %zu bytes", pixel);
    image.packed = pack(&image.layout);
    quoin_layout tensor = as_tensor(&image);
    error = quoin_view_shape(view, &tensor, span);
    if (!error)
        view->image = memcpy((quoin_layout *)(view + 1) + 1, &image, sizeof image);
    return error;
}

quoin_buffer *quoin_buffer_image(quoin_buffer *buffer, const quoin_image_layout *layout) {
    quoin_buffer *view = quoin_view_create(buffer, sizeof(quoin_layout) + sizeof(quoin_image));
    if (view)
        quoin_view_fail(view, "an image", shape_image(view, buffer, layout));
    return view;
}

quoin_image_layout quoin_buffer_image_layout(quoin_buffer *buffer) {
    return buffer && buffer->image ? buffer->image->layout : (quoin_image_layout){0};
}
