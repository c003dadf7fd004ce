/* rect.h: the 3-D regions of buffers, images and host memory. A plain range is a rect of one row.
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

/* From OpenCL's arguments, in which a pitch of 0 means packed. If they are invalid, the rect has no
 * span. */
rect rect_of_region(const size_t *origin, const size_t *region, size_t row_pitch,
                    size_t slice_pitch);

/* The same shape without gaps, from the offset. */
rect rect_packed(const rect *self, size_t offset);

static inline size_t rect_rows(const rect *self) {
    return self->shape[0] * self->shape[1];
}

static inline size_t rect_bytes(const rect *self) {
    return rect_rows(self) * self->shape[2];
}

/* Whether it has no gaps. */
static inline bool rect_is_flat(const rect *self) {
    return rect_bytes(self) == self->span;
}

bool rects_overlap(const rect *a, const rect *b);

/* A tensor over the rect. The caller releases it. */
quoin_buffer *rect_tensor(const rect *self, quoin_buffer *buffer);

/* Between an area of a buffer and one of the same shape, from the host pointer. */
quoin_code rect_write(quoin_stream *stream, quoin_buffer *buffer, const rect *area,
                      const char *host, const rect *at_host);
quoin_error *rect_read(quoin_stream *stream, quoin_buffer *buffer, const rect *area, char *host,
                       const rect *at_host);

#endif
