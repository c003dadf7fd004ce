/* product.h: a batch of matrix products, as matmul.c hands it to one of the ways to compute it. */
#ifndef QUOIN_OPS_PRODUCT_H
#define QUOIN_OPS_PRODUCT_H

#include "op.h"

/* The axes of a product's operands. */
enum { QUOIN_OUTER, QUOIN_INNER, QUOIN_ROWS, QUOIN_COLUMNS, QUOIN_PRODUCT_RANK };

/* The operands of its batch's axes, as in kernels/ops/product.cl. */
enum { QUOIN_OF_C, QUOIN_OF_A, QUOIN_OF_B };

/* c is not empty, and overlaps no input. a and b have an extent of 1, and a stride of 0, along a
 * batch axis that they repeat. Both may be misaligned. The bias is optional, and has c's shape. */
typedef struct quoin_product {
    quoin_operand c, a, b, bias;
    bool accumulates;
    const char *epilogue; /* or NULL */
} quoin_product;

static inline size_t quoin_product_matrices(const quoin_product *p) {
    return p->c.shape[QUOIN_OUTER] * p->c.shape[QUOIN_INNER];
}

/* The same results, as c^T = b^T a^T. */
quoin_product quoin_product_transposed(quoin_product p);

quoin_axes quoin_product_batch(const quoin_product *p);

/* The struct `product` of the kernels. */
typedef struct quoin_product_sizes {
    uint64_t m, n, k, span;
    uint64_t c_part, c_row, c_column, a_row, a_depth, b_depth, b_column, bias_row, bias_column;
} quoin_product_sizes;

/* For a depth that is cut into parts of this span. */
quoin_product_sizes quoin_product_sizes_of(const quoin_product *p, size_t span);

/* A kernel of a file that includes product.cl. */
quoin_op_kernel quoin_product_kernel(const quoin_product *p, const char *file, const char *name,
                                     const quoin_axes *batch, size_t items);

/* Launches such a kernel, which takes c, a, b, the bias, the batch and the sizes. */
void quoin_product_launch(quoin_op *op, const quoin_product *p, const quoin_op_kernel *kernel,
                          const quoin_axes *batch, const quoin_product_sizes *sizes, size_t groups,
                          size_t parts);

/* The plain product of p's factors. Its c is the first of so many packed parts, in a temporary. */
quoin_product quoin_product_in_parts(quoin_op *op, const quoin_product *p, size_t parts);

/* Finishes p from such parts. */
void quoin_product_add_parts(quoin_op *op, const quoin_product *p, quoin_buffer *sums,
                             size_t parts);

/* ---- The ways, each in its own file. The depth is not 0. ---- */

/* Whether it has few enough rows for quoin_multiply_narrow to be the fastest way. */
bool quoin_product_is_narrow(const quoin_op *op, const quoin_product *p);

void quoin_multiply_narrow(quoin_op *op, quoin_product p);
void quoin_multiply_in_tiles(quoin_op *op, quoin_product p); /* of any type but double */
void quoin_multiply_in_blocks(quoin_op *op, quoin_product p);

#endif
