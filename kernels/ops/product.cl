/* product.cl: what all the matrix products share: c = epilogue(a b + bias + c).
 *
 *   T, OUT, BIAS  the types of a and b, of c, and of the bias
 *   ACC           the type of the sums
 *   HAS_BIAS      1 if there is one; BIAS_ROWS and BIAS_COLUMNS are 0 for axes that it repeats along
 *   ACCUMULATES   1 to add what c holds
 *
 * A product with too few results to fill the device cuts its depth into *parts*, along the grid's y.
 * Its c is then a temporary, with no bias or epilogue, and add_parts finishes it. */
#pragma once
#include "base.cl"

enum { C, A, B, OFFSETS }; /* the tensors of the batch's axes; the last is the bias */

/* c is m by n, and the depth is k, of which a part takes `span`. The rest are strides. */
typedef struct {
    ulong m, n, k, span;
    ulong c_part, c_row, c_column, a_row, a_depth, b_depth, b_column, bias_row, bias_column;
} product;

ACC epilogue(ACC x) {
    return (
#include "epilogue"
    );
}

/* What is added to the sum at this place, where c and bias point to their matrices. */
ACC addend(const global OUT *c, const global BIAS *bias, product p, size_t row, size_t column) {
    ACC sum = -0.0f;
    if (HAS_BIAS)
        sum += (ACC)bias[BIAS_ROWS * row * p.bias_row + BIAS_COLUMNS * column * p.bias_column];
    if (ACCUMULATES)
        sum += (ACC)c[row * p.c_row + column * p.c_column];
    return sum;
}

#define UNROLLED_PARTS 4

/* The parts are packed, as [count][batch][m][n]. */
OP_KERNEL void add_parts(global OUT *c, const global ACC *parts, const global BIAS *bias, axes batch,
                         product p, INDEX elements, uint count) {
    INDEX i = get_global_id(0), m = p.m, n = p.n, column = i % n, row = i / n % m;
    if (i >= elements)
        return;
    c += locate(batch, i / n / m, C);
    ACC extra = addend(c, bias + locate(batch, i / n / m, OFFSETS), p, row, column), sum = 0;
    for (uint first = 0; first < count; first += UNROLLED_PARTS) {
        ACC loaded[UNROLLED_PARTS] = {};
        EACH(t, UNROLLED_PARTS) if (first + t < count)
            loaded[t] = parts[(size_t)(first + t) * elements + i];
        sum += (loaded[0] + loaded[1]) + (loaded[2] + loaded[3]);
    }
    c[row * p.c_row + column * p.c_column] = (OUT)epilogue(sum + extra);
}
