/* image.h: images and samplers. Include <quoin/quoin.h>, not this file.
 *
 * An image is a view of a buffer, with a size and a pixel format. It is a quoin_buffer, so it is
 * ordered, moved, failed and released like any other. It is also a typed tensor, whose axes are the
 * layer or depth, the row, the column and the channel, without those that its kind lacks. So
 * transfers see its pixels packed, and a kernel may take it as a pointer too.
 */
#ifndef QUOIN_IMAGE_H
#define QUOIN_IMAGE_H

#include <quoin/buffer.h>
#include <quoin/launch.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The most pixels along an axis, and the most layers. */
#define QUOIN_MAX_IMAGE_EXTENT (1 << 28)

typedef enum quoin_image_kind {
    QUOIN_IMAGE_2D = 0,       /* image2d_t */
    QUOIN_IMAGE_1D = 1,       /* image1d_t and image1d_buffer_t */
    QUOIN_IMAGE_3D = 2,       /* image3d_t */
    QUOIN_IMAGE_1D_ARRAY = 3, /* image1d_array_t */
    QUOIN_IMAGE_2D_ARRAY = 4  /* image2d_array_t */
} quoin_image_kind;

/* The channels of a pixel, as they lie in memory. A read gives 0 for a missing color, and 1 for a
 * missing alpha. */
typedef enum quoin_channel_order {
    QUOIN_ORDER_RGBA = 0,
    QUOIN_ORDER_BGRA = 1,
    QUOIN_ORDER_ARGB = 2,
    QUOIN_ORDER_R = 3,
    QUOIN_ORDER_A = 4,
    QUOIN_ORDER_RG = 5,
    QUOIN_ORDER_RA = 6,
    QUOIN_ORDER_INTENSITY = 7, /* one value, for the colors and alpha */
    QUOIN_ORDER_LUMINANCE = 8  /* one value, for the colors */
} quoin_channel_order;

typedef enum quoin_channel_type {
    /* For read_imagef and write_imagef. UNORM stands for 0 to 1, and SNORM for -1 to 1. */
    QUOIN_CHANNEL_FLOAT = 0,
    QUOIN_CHANNEL_HALF = 1,
    QUOIN_CHANNEL_UNORM8 = 2,
    QUOIN_CHANNEL_UNORM16 = 3,
    QUOIN_CHANNEL_SNORM8 = 4,
    QUOIN_CHANNEL_SNORM16 = 5,
    /* For read_imagei and write_imagei. */
    QUOIN_CHANNEL_INT8 = 6,
    QUOIN_CHANNEL_INT16 = 7,
    QUOIN_CHANNEL_INT32 = 8,
    /* For read_imageui and write_imageui. */
    QUOIN_CHANNEL_UINT8 = 9,
    QUOIN_CHANNEL_UINT16 = 10,
    QUOIN_CHANNEL_UINT32 = 11
} quoin_channel_type;

/* Any order goes with any type. */
typedef struct quoin_image_layout {
    quoin_image_kind kind;
    quoin_channel_order order;
    quoin_channel_type type;
    size_t width, height, depth, layers; /* those that the kind lacks are 0 or 1 */
    /* Bytes from a row to the next, and from a layer or a 3D image's slice to the next. Each is a
     * multiple of the pixel's size. 0: packed. */
    size_t row_pitch, slice_pitch;
    uint64_t reserved[4];
} quoin_image_layout;

/* A new image. The last four fields are as for a buffer; data lies as the pitches say. */
typedef struct quoin_image_desc {
    quoin_image_layout layout;
    const void *data;
    bool zeroed;
    const char *label;
    quoin_allocation allocation;
    uint64_t reserved[4];
} quoin_image_desc;

/* Makes a buffer as quoin_buffer_create does, and returns it as an image. */
QUOIN_API quoin_buffer *quoin_image_create(quoin_stream *stream, const quoin_image_desc *desc);

/* A view as an image, from the buffer's first byte, whose address must be a multiple of the pixel's
 * size. A layout that is invalid or does not fit gives a failed buffer. */
QUOIN_API quoin_buffer *quoin_buffer_image(quoin_buffer *buffer, const quoin_image_layout *layout);

/* The layout, with its pitches filled in and 1 for the extents that its kind lacks. All zero for a
 * buffer that is no image. */
QUOIN_API quoin_image_layout quoin_buffer_image_layout(quoin_buffer *buffer);

/* In bytes. 0 if the order or the type is unknown. */
QUOIN_API size_t quoin_pixel_size(quoin_channel_order order, quoin_channel_type type);

/* Each is one bit. A launch refuses more than one of the four addressing modes. With none, a read
 * outside the image is an out-of-bounds access. */
typedef enum quoin_sampler_flag {
    QUOIN_SAMPLER_NORMALIZED = 1, /* coordinates run from 0 to 1 */
    QUOIN_SAMPLER_CLAMP_TO_EDGE = 2,
    QUOIN_SAMPLER_CLAMP_TO_BORDER = 4, /* OpenCL's CLK_ADDRESS_CLAMP */
    QUOIN_SAMPLER_MIRRORED_REPEAT = 8,
    QUOIN_SAMPLER_REPEAT = 16,
    QUOIN_SAMPLER_LINEAR = 32 /* interpolates, instead of taking the nearest pixel */
} quoin_sampler_flag;

/* The argument for a sampler_t parameter, from quoin_sampler_flag values. */
QUOIN_API quoin_arg quoin_sampler(uint32_t flags);

#ifdef __cplusplus
}
#endif

#endif
