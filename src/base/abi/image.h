/* image.h: how a launch describes its images and samplers to a kernel.
 *
 * An image parameter is a global buffer, whose quoin_abi_span is followed by a quoin_abi_image. The
 * launch vouches that every pixel of that lies in the span and is aligned to its size. The builtin
 * library tests coordinates against it, so the accesses themselves need no checks.
 *
 * A sampler parameter is a uint, with OpenCL's CLK_* bits.
 */
#ifndef QUOIN_BASE_ABI_IMAGE_H
#define QUOIN_BASE_ABI_IMAGE_H

#include "base/abi.h"

/* A parameter's `image`. Less one, the order is that of the public quoin_image_kind. */
typedef enum quoin_abi_image_kind {
    QUOIN_ABI_NO_IMAGE,
    QUOIN_ABI_IMAGE_2D,
    QUOIN_ABI_IMAGE_1D,
    QUOIN_ABI_IMAGE_3D,
    QUOIN_ABI_IMAGE_1D_ARRAY,
    QUOIN_ABI_IMAGE_2D_ARRAY
} quoin_abi_image_kind;

/* An array's layers are its last axis. The axes that a kind lacks have the extent 1. */
typedef struct quoin_abi_image {
    uint32_t extents[3];
    uint32_t format;     /* as QUOIN_ABI_IMAGE_FORMAT gives it */
    uint64_t pitches[2]; /* pixels from one step to the next, along the second and third axes */
} quoin_abi_image;

enum { QUOIN_ABI_MAX_IMAGE_EXTENT = 1 << 28 };

/* The bytes of a variant's `formats`, which are never 0. The arguments of the first are OpenCL's
 * constants, such as CLK_RGBA and CLK_FLOAT. builtins/images.cl takes it apart. */
#define QUOIN_ABI_IMAGE_FORMAT(order, type) (((order) % 16 + 1) * 16 + (type) % 16)
enum { QUOIN_ABI_SAMPLER_FORMAT = 128 /* plus the sampler's bits */ };

/* The access_size of a site whose parameter is an image. It says what the fault's offset holds. */
typedef enum quoin_abi_image_fault {
    QUOIN_ABI_OUTSIDE_SLICE,     /* the first coordinate in its low half, and then the second */
    QUOIN_ABI_OUTSIDE_DEPTH,     /* the third coordinate */
    QUOIN_ABI_WRONG_CHANNEL_TYPE /* nothing: the builtin does not suit the image */
} quoin_abi_image_fault;

static inline bool quoin_abi_has_format(const quoin_abi_parameter *parameter) {
    return parameter->image || parameter->qualifiers & QUOIN_ABI_SAMPLER;
}

/* What the parameter takes up at its offset in the argument block. */
static inline uint32_t quoin_abi_parameter_bytes(const quoin_abi_parameter *parameter) {
    if (parameter->kind == QUOIN_ABI_VALUE)
        return parameter->size;
    return sizeof(quoin_abi_span) + (parameter->image ? sizeof(quoin_abi_image) : 0);
}

#endif
