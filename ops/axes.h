/* axes.h: the axes that several operands share, merged into as few as their strides allow.
 *
 * A kernel takes them as the struct `axes` of kernels/ops/base.cl, and turns a flat index into each
 * operand's offset. So it serves any rank and any strides, and packed tensors need no division.
 */
#ifndef QUOIN_OPS_AXES_H
#define QUOIN_OPS_AXES_H

#include "operand.h"

enum { QUOIN_AXIS_OPERANDS = 6 };

typedef struct quoin_axis {
    uint64_t extent, strides[QUOIN_AXIS_OPERANDS];
} quoin_axis;

/* The fastest axis comes first. There is at least one, if only of extent 1. */
typedef struct quoin_axes {
    size_t rank;
    quoin_axis at[QUOIN_MAX_RANK];
} quoin_axes;

typedef enum quoin_axis_order {
    QUOIN_ORDER_ROW_MAJOR,
    QUOIN_ORDER_OF_MEMORY /* by the first operand's strides */
} quoin_axis_order;

/* Merges the operands' first `rank` axes, whose extents are the first operand's. The list ends in
 * NULL. */
quoin_axes quoin_axes_merge(const quoin_operand *const *operands, size_t rank,
                            quoin_axis_order order);

#define QUOIN_AXES(rank, order, ...) \
    quoin_axes_merge((const quoin_operand *const[]){__VA_ARGS__, NULL}, rank, order)

/* Removes an axis, and returns it. */
quoin_axis quoin_axes_take(quoin_axes *axes, size_t index);

/* x with these axes in place of its own, the fastest last. It was operand `which` of the merge. */
quoin_operand quoin_axes_operand(const quoin_axes *axes, quoin_operand x, size_t which);

size_t quoin_axes_count(const quoin_axes *axes);

/* For a kernel that is built with -D RANK as their rank. */
static inline quoin_arg quoin_axes_arg(const quoin_axes *axes) {
    return quoin_bytes(axes->at, axes->rank * sizeof *axes->at);
}

#endif
