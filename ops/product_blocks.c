/* product_blocks.c: products of double, which no matrix builtin takes. */
#include "product.h"

enum { SIDE = 128 };

/* x with packed matrices. */
static quoin_operand with_packed_matrices(quoin_op *op, quoin_operand x) {
    quoin_operand matrix = quoin_operand_without(quoin_operand_without(x, 0), 0);
    return quoin_op_source(op, quoin_op_aligned(op, x), quoin_operand_is_packed(&matrix));
}

void quoin_multiply_in_blocks(quoin_op *op, quoin_product p) {
    p.a = with_packed_matrices(op, p.a);
    p.b = with_packed_matrices(op, p.b);
    quoin_product plain = quoin_product_in_parts(op, &p, 1);
    quoin_axes batch = quoin_product_batch(&plain);
    quoin_product_sizes sizes = quoin_product_sizes_of(&plain, 0);
    size_t squares = quoin_cover(sizes.m, SIDE) * quoin_cover(sizes.n, SIDE);
    quoin_op_kernel kernel = {.file = "product_blocks.cl", .name = "multiply_blocks"};
    quoin_op_set(&kernel, "-DREAL=double -DREAL4=double4 -DIN_QUARTERS", "", 0);
    QUOIN_DEFINE(&kernel, RANK, batch.rank);
    quoin_op_launch(op, &kernel,
                    &(quoin_launch_desc){QUOIN_GROUPS(squares * quoin_product_matrices(&p)),
                                         QUOIN_ARGS(quoin_out(plain.c.buffer), quoin_in(p.a.buffer),
                                                    quoin_in(p.b.buffer), quoin_axes_arg(&batch),
                                                    sizes.m, sizes.n, sizes.k, squares)});
    quoin_product_add_parts(op, &p, plain.c.buffer, 1);
}
