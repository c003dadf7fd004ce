/* box.h: the rectangular regions of transfers. A plain range is a box of one row. */
#ifndef QUOIN_OPENCL_BOX_H
#define QUOIN_OPENCL_BOX_H

#include "driver.h"

typedef struct box {
    size_t offset, span; /* of its first byte; from there to its last */
    size_t shape[3];     /* slices, rows, and bytes in a row */
    size_t strides[3];   /* bytes */
} box;

box box_of_range(size_t offset, size_t size);

/* From OpenCL's arguments, in which a pitch of 0 means packed. False if they are invalid. */
bool box_from_rect(box *self, const size_t *origin, const size_t *region, size_t row_pitch,
                   size_t slice_pitch);

static inline size_t box_rows(const box *self) {
    return self->shape[0] * self->shape[1];
}

size_t box_row_offset(const box *self, size_t row);
bool boxes_overlap(const box *a, const box *b);

/* A tensor over the box. The caller releases it. */
quoin_buffer *box_tensor(const box *self, quoin_buffer *buffer);

#endif
