/* operand.h: a tensor's type, shape and strides, as plain values that an operation may rearrange.
 *
 * Rearranging an operand makes no object. Its buffer gives only the address of the first element,
 * and kernels are told the strides.
 */
#ifndef QUOIN_OPS_OPERAND_H
#define QUOIN_OPS_OPERAND_H

#include <quoin/quoin.h>

typedef struct quoin_operand {
    quoin_buffer *buffer; /* borrowed; NULL for an optional tensor that was left out */
    const char *name;
    quoin_type type;
    size_t rank, shape[QUOIN_MAX_RANK], strides[QUOIN_MAX_RANK];
} quoin_operand;

static inline size_t quoin_least(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline size_t quoin_greatest(size_t a, size_t b) {
    return a > b ? a : b;
}

/* How many parts of this size cover n. */
static inline size_t quoin_cover(size_t n, size_t each) {
    return n / each + (n % each != 0);
}

/* The least power of two from low on that is at least n, but at most high. */
static inline size_t quoin_power_within(size_t n, size_t low, size_t high) {
    while (low < n && low < high)
        low *= 2;
    return low;
}

size_t quoin_operand_count(const quoin_operand *x);
bool quoin_operand_is_packed(const quoin_operand *x);

/* Whether the elements along an axis are next to each other. */
static inline bool quoin_operand_runs_along(const quoin_operand *x, size_t axis) {
    return x->shape[axis] <= 1 || x->strides[axis] == 1;
}

/* False only if no two elements can share a byte. */
bool quoin_operand_may_overlap(const quoin_operand *x);

/* Gives x row-major strides, with each row padded to a multiple of so many elements. An earlier
 * axis of extent 1 gets a stride of 0, so that it can be repeated. */
void quoin_operand_pack(quoin_operand *x, size_t row_multiple);

/* These move one axis, remove one, or insert one of extent 1. */
quoin_operand quoin_operand_moved(quoin_operand x, size_t from, size_t to);
quoin_operand quoin_operand_without(quoin_operand x, size_t axis);
quoin_operand quoin_operand_with(quoin_operand x, size_t axis);

/* Repeats x to this shape by NumPy's rules, with strides of 0. False if it cannot. */
bool quoin_operand_broadcast(quoin_operand *x, size_t rank, const size_t *shape);

/* Whether it begins on a multiple of its element's size. */
bool quoin_operand_is_aligned(const quoin_operand *x);

/* The most elements along the axis, up to `most` and to 16 bytes, that a kernel can move as one
 * aligned vector: a *pack*. `most` is a power of two, which an absent operand returns. */
size_t quoin_operand_pack_width(const quoin_operand *x, size_t axis, size_t most);

typedef struct quoin_shape_text {
    char text[QUOIN_MAX_RANK * 22 + 3];
} quoin_shape_text;

/* "[2, 3]" */
quoin_shape_text quoin_operand_shape_text(const quoin_operand *x);

#endif
