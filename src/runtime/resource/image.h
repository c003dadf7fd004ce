/* image.h: images, which are tensors with a pixel format. */
#ifndef QUOIN_RUNTIME_RESOURCE_IMAGE_H
#define QUOIN_RUNTIME_RESOURCE_IMAGE_H

#include "base/abi/image.h"
#include "runtime/resource/storage.h"

typedef struct quoin_image {
    quoin_image_layout layout; /* filled in */
    quoin_abi_image packed;
} quoin_image;

/* The bytes from the first pixel to the end of the last. 0 for a layout that is invalid. */
size_t quoin_image_span(const quoin_image_layout *layout);

/* Such as "a 2D image". */
const char *quoin_image_kind_name(quoin_image_kind kind);

#endif
