/* image.h: images and their formats. */
#ifndef QUOIN_OPENCL_IMAGE_H
#define QUOIN_OPENCL_IMAGE_H

#include "memory.h"

enum { MAX_PIXEL_BYTES = 16 };

/* ---- image.c ---- */

bool image_type_is_valid(cl_mem_object_type type);
/* As the kernel language has it. */
const char *image_type_name(cl_mem image);
/* Whether it is a 3D image or an array. */
bool image_has_slices(cl_mem image);
/* A region of pixels that lie at these pitches, which are 0 if they are packed. The region is not
 * checked against the image's size. */
rect image_rect(cl_mem image, const size_t *origin, const size_t *region, size_t row_pitch,
                size_t slice_pitch);
/* For a user of the image's root. The caller releases the view. */
quoin_buffer *image_view(cl_mem image);

/* ---- image_format.c ---- */

/* Sets the layout's order and type, or gives the code for an invalid or unsupported format. */
cl_int format_translate(const cl_image_format *format, quoin_image_layout *layout);
/* Converts four floats or 32-bit integers to a pixel, as a kernel's write would. */
void format_pack(const quoin_image_layout *layout, const void *color, char *pixel);

#endif
