/* rect.h: the 3-D regions of clEnqueue*BufferRect. A plain range is a rect of one row.
 *
 * Invariant: a rect's rows are in ascending order, and do not overlap.
 *
 * Threading: a rect is a plain value.
 */
#ifndef QUOIN_OPENCL_RECT_H
#define QUOIN_OPENCL_RECT_H

#include "driver.h"

typedef struct rect {
    size_t offset, span; /* bytes before its first byte; bytes from there to its end */
    size_t shape[3];     /* slices, rows, and bytes in a row */
    size_t strides[3];   /* bytes */
} rect;

rect rect_of_range(size_t offset, size_t size);

/* From OpenCL's arguments, in which a pitch of 0 means packed. False if they are invalid. */
bool rect_from_region(rect *self, const size_t *origin, const size_t *region, size_t row_pitch,
                      size_t slice_pitch);

static inline size_t rect_rows(const rect *self) {
    return self->shape[0] * self->shape[1];
}

size_t rect_row_offset(const rect *self, size_t row);
bool rects_overlap(const rect *a, const rect *b);

/* A tensor over the rect. The caller releases it. */
quoin_buffer *rect_tensor(const rect *self, quoin_buffer *buffer);

#endif
