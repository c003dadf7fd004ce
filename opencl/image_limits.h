/* image_limits.h: the largest images, in pixels and layers. They are the same on every device. */
#ifndef QUOIN_OPENCL_IMAGE_LIMITS_H
#define QUOIN_OPENCL_IMAGE_LIMITS_H

#include <quoin/quoin.h>

enum {
    MAX_IMAGE_2D_EXTENT = 32768, /* also the width of a 1D image */
    MAX_IMAGE_3D_EXTENT = 16384,
    MAX_IMAGE_LAYERS = 2048,
    MAX_IMAGE_BUFFER_PIXELS = QUOIN_MAX_IMAGE_EXTENT
};

#endif
