/* matmul.c: checks a matrix product, reduces its batch to two axes, and picks a way to compute it.
 */
#include <string.h>

#include "product.h"

enum { MAX_EPILOGUE_BYTES = 4096, MAX_EXTENT = 1 << 30 };
enum { BIAS = QUOIN_OF_B + 1 };

/* The compiler checks the rest. This only keeps the text from reaching outside its parentheses. */
static void check_epilogue(quoin_op *op, const char *text) {
    size_t length = strnlen(text, MAX_EPILOGUE_BYTES + 1), depth = 0;
    if (length > MAX_EPILOGUE_BYTES) {
        quoin_op_refuse(op, QUOIN_RESOURCE_LIMIT, "the epilogue passes the limit of %d bytes",
                        MAX_EPILOGUE_BYTES);
        return;
    }
    QUOIN_OP_REQUIRE(op, text[strspn(text, " \t\r\n")], "the epilogue is empty");
    static const char *const marks[] = {";",  "{",  "}",  "#",  "\"", "'",
                                        "\\", "//", "/*", "%:", "?\?"};
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
        QUOIN_OP_REQUIRE(op, !strstr(text, marks[i]),
                         "the epilogue must be one expression in x, but has '%s'", marks[i]);
    for (size_t i = 0; i < length && depth != SIZE_MAX; i++)
        depth += (size_t)((text[i] == '(') - (text[i] == ')'));
    QUOIN_OP_REQUIRE(op, depth == 0, "the epilogue's parentheses do not match");
}

/* The shape that NumPy gives the product of two batches of matrices. */
static quoin_operand product_shape(quoin_op *op, const quoin_operand *a, const quoin_operand *b) {
    quoin_operand c = a->rank > b->rank ? *a : *b;
    const quoin_operand *other = a->rank > b->rank ? b : a;
    for (size_t back = 3; back <= other->rank; back++) {
        size_t *extent = &c.shape[c.rank - back], given = other->shape[other->rank - back];
        QUOIN_OP_REQUIRE(op, *extent == given || *extent == 1 || given == 1,
                         "the batches of 'a', %s, and of 'b', %s, do not broadcast",
                         QUOIN_SHAPE_OF(a), QUOIN_SHAPE_OF(b));
        *extent = *extent == 1 ? given : *extent;
    }
    c.shape[c.rank - 2] = a->shape[a->rank - 2];
    c.shape[c.rank - 1] = b->shape[b->rank - 1];
    return c;
}

static void broadcast_batch(quoin_operand *x, quoin_operand c) {
    c.shape[c.rank - 2] = x->shape[x->rank - 2];
    c.shape[c.rank - 1] = x->shape[x->rank - 1];
    quoin_operand_broadcast(x, c.rank, c.shape);
}

/* Leaves all four with one rank, and the same batch axes. A vector becomes a matrix. */
static void check_shapes(quoin_op *op, quoin_product *p) {
    quoin_op_check_rank(op, &p->a, 1, QUOIN_MAX_RANK);
    quoin_op_check_rank(op, &p->b, 1, QUOIN_MAX_RANK);
    if (op->is_refused)
        return;
    bool has_rows = p->a.rank > 1, has_columns = p->b.rank > 1;
    quoin_operand a = has_rows ? p->a : quoin_operand_with(p->a, 0);
    quoin_operand b = has_columns ? p->b : quoin_operand_with(p->b, 1);
    QUOIN_OP_REQUIRE(op, a.shape[a.rank - 1] == b.shape[b.rank - 2],
                     "the depths of 'a', %s, and of 'b', %s, differ", QUOIN_SHAPE_OF(&p->a),
                     QUOIN_SHAPE_OF(&p->b));
    quoin_operand whole = product_shape(op, &a, &b), expected = whole;
    size_t rows = whole.rank - 2, columns = rows + 1;
    expected = has_columns ? expected : quoin_operand_without(expected, columns);
    expected = has_rows ? expected : quoin_operand_without(expected, rows);
    quoin_op_check_shape(op, &p->c, &expected);
    QUOIN_OP_REQUIRE(op, quoin_operand_broadcast(&p->bias, p->c.rank, p->c.shape),
                     "'bias' has the shape %s, which does not broadcast to c's %s",
                     QUOIN_SHAPE_OF(&p->bias), QUOIN_SHAPE_OF(&p->c));
    quoin_op_check_limit(op, &a, whole.shape[rows], "rows", MAX_EXTENT);
    quoin_op_check_limit(op, &a, a.shape[a.rank - 1], "columns", MAX_EXTENT);
    quoin_op_check_limit(op, &b, whole.shape[columns], "columns", MAX_EXTENT);
    if (op->is_refused)
        return;
    quoin_operand *results[] = {&p->c, &p->bias};
    for (size_t i = 0; i < 2; i++) {
        *results[i] = has_rows ? *results[i] : quoin_operand_with(*results[i], rows);
        *results[i] = has_columns ? *results[i] : quoin_operand_with(*results[i], columns);
    }
    broadcast_batch(&a, whole);
    broadcast_batch(&b, whole);
    p->a = a;
    p->b = b;
}

/* The batch's axes. If b repeats along the last of them, and the other strides allow, that becomes
 * part of the rows. */
static quoin_axes find_batch(const quoin_product *p, quoin_axis *rows) {
    size_t axis = p->c.rank - 2;
    quoin_operand b = p->b;
    b.strides[axis] = 0;
    quoin_axes batch = QUOIN_AXES(axis + 1, QUOIN_ORDER_ROW_MAJOR, &p->c, &p->a, &b, &p->bias);
    if (batch.at[0].strides[QUOIN_OF_B] == 0 && batch.at[0].extent <= MAX_EXTENT) {
        *rows = quoin_axes_take(&batch, 0);
        return batch;
    }
    *rows = (quoin_axis){p->c.shape[axis],
                         {p->c.strides[axis], p->a.strides[axis], 0, p->bias.strides[axis]}};
    return QUOIN_AXES(axis, QUOIN_ORDER_ROW_MAJOR, &p->c, &p->a, &p->b, &p->bias);
}

static quoin_operand with_batch(quoin_operand x, const quoin_axes *batch, const quoin_axis *rows,
                                size_t which) {
    quoin_operand made = x;
    made.rank = QUOIN_PRODUCT_RANK;
    for (size_t i = 0; i < 2; i++) {
        size_t stride = i < batch->rank ? batch->at[i].strides[which] : 0;
        bool repeats = !stride && (which == QUOIN_OF_A || which == QUOIN_OF_B);
        made.shape[QUOIN_INNER - i] = i < batch->rank && !repeats ? batch->at[i].extent : 1;
        made.strides[QUOIN_INNER - i] = stride;
    }
    made.shape[QUOIN_ROWS] = which == QUOIN_OF_B ? x.shape[x.rank - 2] : rows->extent;
    made.strides[QUOIN_ROWS] = which == QUOIN_OF_B ? x.strides[x.rank - 2] : rows->strides[which];
    made.shape[QUOIN_COLUMNS] = x.shape[x.rank - 1];
    made.strides[QUOIN_COLUMNS] = x.strides[x.rank - 1];
    return made;
}

/* Packed operands have a batch of one axis, so packing is the answer to more than two. */
static quoin_product reduce_batch(quoin_op *op, quoin_product p) {
    quoin_axis rows;
    quoin_axes batch = find_batch(&p, &rows);
    quoin_operand c = quoin_op_target(op, p.c, batch.rank <= 2, NULL);
    if (c.buffer != p.c.buffer) {
        if (p.accumulates)
            quoin_op_convert(op, c, p.c);
        p.c = c;
        batch = find_batch(&p, &rows);
    }
    if (batch.rank > 2) {
        p.a = quoin_op_source(op, quoin_op_aligned(op, p.a), false);
        p.b = quoin_op_source(op, quoin_op_aligned(op, p.b), false);
        p.bias = quoin_op_source(op, p.bias, !p.bias.buffer);
        batch = find_batch(&p, &rows);
    }
    p.c = with_batch(p.c, &batch, &rows, QUOIN_OF_C);
    p.a = with_batch(p.a, &batch, &rows, QUOIN_OF_A);
    p.b = with_batch(p.b, &batch, &rows, QUOIN_OF_B);
    p.bias = with_batch(p.bias, &batch, &rows, BIAS);
    return p;
}

static void multiply(quoin_op *op, quoin_product p) {
    bool is_tall = p.c.shape[QUOIN_ROWS] > p.c.shape[QUOIN_COLUMNS];
    quoin_product wide = is_tall ? quoin_product_transposed(p) : p;
    if (!p.b.shape[QUOIN_ROWS])
        quoin_product_add_parts(op, &p, quoin_op_scratch(op, 0, 0), 0);
    else if (quoin_product_is_narrow(op, &wide))
        quoin_multiply_narrow(op, wide);
    else if (p.a.type == QUOIN_TYPE_DOUBLE)
        quoin_multiply_in_blocks(op, p);
    else
        quoin_multiply_in_tiles(op, p);
}

quoin_code quoin_ops_matmul(quoin_ops *ops, quoin_stream *stream, quoin_buffer *c, quoin_buffer *a,
                            quoin_buffer *b, const quoin_matmul_desc *desc) {
    static const quoin_matmul_desc defaults;
    desc = desc ? desc : &defaults;
    quoin_op op;
    quoin_op_begin(&op, ops, stream, "matmul", 0, c, NULL);
    QUOIN_OP_CHECK_RESERVED(&op, desc);
    quoin_product p = {.accumulates = desc->accumulate, .epilogue = desc->epilogue};
    if (p.epilogue)
        check_epilogue(&op, p.epilogue);
    p.a = quoin_op_input_as_it_lies(&op, a, "a", QUOIN_REALS);
    p.b = quoin_op_input_as_it_lies(&op, b, "b", 1U << p.a.type);
    uint32_t results = 1U << p.a.type | 1U << quoin_type_for_sums(p.a.type);
    p.c = quoin_op_output(&op, c, "c", results);
    if (desc->bias)
        p.bias = quoin_op_input(&op, desc->bias, "bias", results);
    check_shapes(&op, &p);
    if (!op.is_refused && quoin_operand_count(&p.c))
        multiply(&op, reduce_batch(&op, p));
    return quoin_op_end(&op);
}
