#include "product.h"

enum { ITEMS = 256 };

static quoin_operand transposed(quoin_operand x) {
    return quoin_operand_moved(x, QUOIN_ROWS, QUOIN_COLUMNS);
}

quoin_product quoin_product_transposed(quoin_product p) {
    return (quoin_product){transposed(p.c),    transposed(p.b), transposed(p.a),
                           transposed(p.bias), p.accumulates,   p.epilogue};
}

quoin_axes quoin_product_batch(const quoin_product *p) {
    return QUOIN_AXES(QUOIN_ROWS, QUOIN_ORDER_ROW_MAJOR, &p->c, &p->a, &p->b, &p->bias);
}

quoin_product_sizes quoin_product_sizes_of(const quoin_product *p, size_t span) {
    return (quoin_product_sizes){.m = p->c.shape[QUOIN_ROWS],
                                 .n = p->c.shape[QUOIN_COLUMNS],
                                 .k = p->a.shape[QUOIN_COLUMNS],
                                 .span = span,
                                 .c_part = quoin_operand_count(&p->c),
                                 .c_row = p->c.strides[QUOIN_ROWS],
                                 .c_column = p->c.strides[QUOIN_COLUMNS],
                                 .a_row = p->a.strides[QUOIN_ROWS],
                                 .a_depth = p->a.strides[QUOIN_COLUMNS],
                                 .b_depth = p->b.strides[QUOIN_ROWS],
                                 .b_column = p->b.strides[QUOIN_COLUMNS],
                                 .bias_row = p->bias.strides[QUOIN_ROWS],
                                 .bias_column = p->bias.strides[QUOIN_COLUMNS]};
}

quoin_op_kernel quoin_product_kernel(const quoin_product *p, const char *file, const char *name,
                                     const quoin_axes *batch, size_t items) {
    quoin_op_kernel kernel = {file, name, .epilogue = p->epilogue ? p->epilogue : "x"};
    quoin_type sums = quoin_type_for_sums(p->a.type);
    kernel.is_double = sums == QUOIN_TYPE_DOUBLE;
    /* Otherwise a literal such as 0.5 would make a float epilogue compute in double. */
    if (!kernel.is_double)
        quoin_op_set(&kernel, "-cl-single-precision-constant", "", 0);
    QUOIN_DEFINE_TYPE(&kernel, T, p->a.type);
    QUOIN_DEFINE_TYPE(&kernel, OUT, p->c.type);
    QUOIN_DEFINE_TYPE(&kernel, BIAS, p->bias.buffer ? p->bias.type : sums);
    QUOIN_DEFINE_TYPE(&kernel, ACC, sums);
    QUOIN_DEFINE(&kernel, HAS_BIAS, p->bias.buffer != NULL);
    QUOIN_DEFINE(&kernel, BIAS_ROWS, p->bias.strides[QUOIN_ROWS] != 0);
    QUOIN_DEFINE(&kernel, BIAS_COLUMNS, p->bias.strides[QUOIN_COLUMNS] != 0);
    QUOIN_DEFINE(&kernel, ACCUMULATES, p->accumulates);
    QUOIN_DEFINE(&kernel, RANK, batch->rank);
    QUOIN_DEFINE(&kernel, ITEMS, items);
    quoin_op_define_index(&kernel, quoin_operand_count(&p->c));
    return kernel;
}

static quoin_arg result_of(const quoin_product *p) {
    return p->accumulates ? quoin_inout(p->c.buffer) : quoin_out(p->c.buffer);
}

void quoin_product_launch(quoin_op *op, const quoin_product *p, const quoin_op_kernel *kernel,
                          const quoin_axes *batch, const quoin_product_sizes *sizes, size_t groups,
                          size_t parts) {
    quoin_op_launch(
        op, kernel,
        &(quoin_launch_desc){QUOIN_GROUPS(groups, parts),
                             QUOIN_ARGS(result_of(p), quoin_in(p->a.buffer), quoin_in(p->b.buffer),
                                        quoin_op_read(&p->bias), quoin_axes_arg(batch),
                                        quoin_bytes(sizes, sizeof *sizes))});
}

quoin_product quoin_product_in_parts(quoin_op *op, const quoin_product *p, size_t parts) {
    quoin_product plain = {p->c, p->a, p->b, .bias.rank = QUOIN_PRODUCT_RANK};
    plain.c.type = quoin_type_for_sums(p->a.type);
    quoin_operand_pack(&plain.c, 1);
    plain.c.buffer =
        quoin_op_scratch(op, quoin_operand_count(&p->c), parts * quoin_type_size(plain.c.type));
    return plain;
}

void quoin_product_add_parts(quoin_op *op, const quoin_product *p, quoin_buffer *sums,
                             size_t parts) {
    size_t elements = quoin_operand_count(&p->c);
    quoin_axes batch = quoin_product_batch(p);
    quoin_product_sizes sizes = quoin_product_sizes_of(p, 0);
    quoin_op_kernel kernel = quoin_product_kernel(p, "product.cl", "add_parts", &batch, ITEMS);
    quoin_op_launch(
        op, &kernel,
        &(quoin_launch_desc){QUOIN_GROUPS(quoin_cover(elements, ITEMS)),
                             QUOIN_ARGS(result_of(p), quoin_in(sums), quoin_op_read(&p->bias),
                                        quoin_axes_arg(&batch), quoin_bytes(&sizes, sizeof sizes),
                                        elements, parts)});
}
