/* image_format.c: which formats images may have, and how a color becomes a pixel. */
#include "image.h"

#include <CL/cl_half.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* The channel types that OpenCL allows with an order. */
typedef enum type_rule { ANY_TYPE, BYTE_TYPES, REAL_TYPES } type_rule;

static const struct order {
    cl_channel_order name;
    type_rule rule;
    size_t count;
    uint8_t components[4]; /* of a color, for each channel in memory */
} orders[] = {[QUOIN_ORDER_RGBA] = {CL_RGBA, ANY_TYPE, 4, {0, 1, 2, 3}},
              [QUOIN_ORDER_BGRA] = {CL_BGRA, BYTE_TYPES, 4, {2, 1, 0, 3}},
              [QUOIN_ORDER_ARGB] = {CL_ARGB, BYTE_TYPES, 4, {3, 0, 1, 2}},
              [QUOIN_ORDER_R] = {CL_R, ANY_TYPE, 1, {0}},
              [QUOIN_ORDER_A] = {CL_A, ANY_TYPE, 1, {3}},
              [QUOIN_ORDER_RG] = {CL_RG, ANY_TYPE, 2, {0, 1}},
              [QUOIN_ORDER_RA] = {CL_RA, ANY_TYPE, 2, {0, 3}},
              [QUOIN_ORDER_INTENSITY] = {CL_INTENSITY, REAL_TYPES, 1, {0}},
              [QUOIN_ORDER_LUMINANCE] = {CL_LUMINANCE, REAL_TYPES, 1, {0}}};

typedef enum number_kind { FLOATING, NORMALIZED, SIGNED, UNSIGNED } number_kind;

static const struct type {
    cl_channel_type name;
    number_kind kind;
    size_t size;
    int64_t least, most; /* as stored; none for a floating type */
} types[] = {[QUOIN_CHANNEL_FLOAT] = {CL_FLOAT, FLOATING, 4, 0, 0},
             [QUOIN_CHANNEL_HALF] = {CL_HALF_FLOAT, FLOATING, 2, 0, 0},
             [QUOIN_CHANNEL_UNORM8] = {CL_UNORM_INT8, NORMALIZED, 1, 0, UINT8_MAX},
             [QUOIN_CHANNEL_UNORM16] = {CL_UNORM_INT16, NORMALIZED, 2, 0, UINT16_MAX},
             [QUOIN_CHANNEL_SNORM8] = {CL_SNORM_INT8, NORMALIZED, 1, INT8_MIN, INT8_MAX},
             [QUOIN_CHANNEL_SNORM16] = {CL_SNORM_INT16, NORMALIZED, 2, INT16_MIN, INT16_MAX},
             [QUOIN_CHANNEL_INT8] = {CL_SIGNED_INT8, SIGNED, 1, INT8_MIN, INT8_MAX},
             [QUOIN_CHANNEL_INT16] = {CL_SIGNED_INT16, SIGNED, 2, INT16_MIN, INT16_MAX},
             [QUOIN_CHANNEL_INT32] = {CL_SIGNED_INT32, SIGNED, 4, INT32_MIN, INT32_MAX},
             [QUOIN_CHANNEL_UINT8] = {CL_UNSIGNED_INT8, UNSIGNED, 1, 0, UINT8_MAX},
             [QUOIN_CHANNEL_UINT16] = {CL_UNSIGNED_INT16, UNSIGNED, 2, 0, UINT16_MAX},
             [QUOIN_CHANNEL_UINT32] = {CL_UNSIGNED_INT32, UNSIGNED, 4, 0, UINT32_MAX}};

static bool is_allowed(size_t order, size_t type) {
    if (orders[order].rule == BYTE_TYPES)
        return types[type].size == 1;
    return orders[order].rule == ANY_TYPE || types[type].kind <= NORMALIZED;
}

/* For a format that the tables lack. OpenCL 1.2 has three packed types, for two orders only. */
static bool is_valid_elsewhere(const cl_image_format *format, bool is_known_type) {
    cl_channel_order order = format->image_channel_order;
    cl_channel_type type = format->image_channel_data_type;
    if (order == CL_RGB || order == CL_RGBx)
        return type == CL_UNORM_SHORT_565 || type == CL_UNORM_SHORT_555 ||
               type == CL_UNORM_INT_101010;
    return is_known_type && (order == CL_Rx || order == CL_RGx);
}

cl_int format_translate(const cl_image_format *format, quoin_image_layout *layout) {
    if (!format)
        return CL_INVALID_IMAGE_FORMAT_DESCRIPTOR;
    size_t order = 0, type = 0;
    while (order < COUNT(orders) && orders[order].name != format->image_channel_order)
        order++;
    while (type < COUNT(types) && types[type].name != format->image_channel_data_type)
        type++;
    if (order == COUNT(orders) || type == COUNT(types) || !is_allowed(order, type))
        return is_valid_elsewhere(format, type < COUNT(types)) ? CL_IMAGE_FORMAT_NOT_SUPPORTED
                                                               : CL_INVALID_IMAGE_FORMAT_DESCRIPTOR;
    layout->order = (quoin_channel_order)order;
    layout->type = (quoin_channel_type)type;
    return CL_SUCCESS;
}

cl_int clGetSupportedImageFormats(cl_context context, cl_mem_flags flags,
                                  cl_mem_object_type image_type, cl_uint capacity,
                                  cl_image_format *formats, cl_uint *count) {
    if (!object_is(context, KIND_CONTEXT))
        return CL_INVALID_CONTEXT;
    if (!memory_flags_are_valid(flags) || !image_type_is_valid(image_type) ||
        (formats && !capacity))
        return CL_INVALID_VALUE;
    cl_uint found = 0;
    for (size_t order = 0; order < COUNT(orders); order++) {
        for (size_t type = 0; type < COUNT(types); type++) {
            if (!is_allowed(order, type))
                continue;
            if (formats && found < capacity)
                formats[found] = (cl_image_format){orders[order].name, types[type].name};
            found++;
        }
    }
    if (count)
        *count = found;
    return CL_SUCCESS;
}

/* ---- Colors ---- */

static int64_t clamp(int64_t value, const struct type *type) {
    return value < type->least ? type->least : value > type->most ? type->most : value;
}

/* Rounds to the nearest, and a tie to even. A NaN gives 0. */
static int64_t normalize(float value, const struct type *type) {
    if (!(value > -2 && value < 2))
        return value > 0 ? type->most : value < 0 ? type->least : 0;
    float scaled = (value < 0 ? -value : value) * (float)type->most;
    int64_t whole = (int64_t)scaled;
    float rest = scaled - (float)whole;
    whole += rest > 0.5f || (rest == 0.5f && whole % 2);
    return clamp(value < 0 ? -whole : whole, type);
}

/* The channel is in the low bytes of the result. */
static uint32_t convert(uint32_t bits, const struct type *type) {
    float real;
    memcpy(&real, &bits, sizeof real);
    switch (type->kind) {
    case FLOATING: return type->size == 2 ? cl_half_from_float(real, CL_HALF_RTE) : bits;
    case NORMALIZED: return (uint32_t)normalize(real, type);
    case SIGNED: return (uint32_t)clamp((int32_t)bits, type);
    default: return (uint32_t)clamp(bits, type);
    }
}

/* Quoin's hosts and devices are all little-endian. */
void format_pack(const quoin_image_layout *layout, const void *color, char *pixel) {
    const struct order *order = &orders[layout->order];
    const struct type *type = &types[layout->type];
    uint32_t components[4];
    memcpy(components, color, sizeof components);
    for (size_t i = 0; i < order->count; i++) {
        uint32_t channel = convert(components[order->components[i]], type);
        memcpy(pixel + i * type->size, &channel, type->size);
    }
}
