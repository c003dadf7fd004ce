/* convert.c: a strided copy that may change the type. */
#include "op.h"

enum { Y, X };
enum { ITEMS = 256, SIDE = 64, MIN_SIDE = 8 };

static quoin_op_kernel kernel_for(const char *name, const quoin_operand *y, const quoin_operand *x,
                                  const quoin_axes *axes, size_t width, size_t longest) {
    quoin_op_kernel kernel = {.file = "convert.cl", .name = name};
    QUOIN_DEFINE_TYPE(&kernel, T, x->type);
    QUOIN_DEFINE_TYPE(&kernel, OUT, y->type);
    QUOIN_DEFINE(&kernel, SATURATES, quoin_type_is_real(x->type) && !quoin_type_is_real(y->type));
    QUOIN_DEFINE(&kernel, ITEMS, ITEMS);
    quoin_op_define_pack(&kernel, x->type, width);
    QUOIN_DEFINE(&kernel, RANK, axes->rank);
    quoin_op_define_index(&kernel, longest);
    return kernel;
}

/* y runs along the first axis, and x along the one that is given. */
static void transpose(quoin_op *op, const quoin_operand *y, const quoin_operand *x, quoin_axes axes,
                      size_t x_axis) {
    size_t width = quoin_operand_pack_width(y, y->rank - 1, op->on_cpu ? 1 : 4);
    width = quoin_operand_pack_width(x, x->rank - 1 - x_axis, width);
    quoin_axis columns = quoin_axes_take(&axes, x_axis), rows = quoin_axes_take(&axes, 0);
    size_t squares = quoin_cover(rows.extent, SIDE) * quoin_cover(columns.extent, SIDE);
    quoin_op_kernel kernel = kernel_for("convert_squares", y, x, &axes, width,
                                        quoin_greatest(rows.extent, columns.extent));
    quoin_op_launch(
        op, &kernel,
        &(quoin_launch_desc){QUOIN_GROUPS(squares * quoin_axes_count(&axes)),
                             QUOIN_ARGS(quoin_out(y->buffer), quoin_in(x->buffer),
                                        quoin_axes_arg(&axes), columns.strides[Y], rows.strides[X],
                                        rows.extent, columns.extent, squares)});
}

static void copy(quoin_op *op, const quoin_operand *y, const quoin_operand *x, quoin_axes axes) {
    size_t width = quoin_operand_pack_width(y, y->rank - 1, op->on_cpu ? 1 : 16);
    width = quoin_operand_pack_width(x, x->rank - 1, width);
    quoin_axis row = quoin_axes_take(&axes, 0);
    size_t n = row.extent / width, rows = quoin_axes_count(&axes);
    size_t turns = op->on_cpu ? 4 : quoin_power_within(32 / width / quoin_type_size(x->type), 2, 8);
    size_t team = quoin_power_within(op->on_cpu ? n : n / turns, 1, op->on_cpu ? ITEMS : 64);
    turns = quoin_power_within(quoin_cover(n, team), 1, turns);
    quoin_op_kernel kernel = kernel_for("convert_rows", y, x, &axes, width, n);
    QUOIN_DEFINE(&kernel, DENSE, row.strides[Y] == 1 && row.strides[X] == 1);
    QUOIN_DEFINE(&kernel, TEAM, team);
    QUOIN_DEFINE(&kernel, TURNS, turns);
    size_t groups = quoin_cover(rows * quoin_cover(n, team * turns), ITEMS / team);
    quoin_op_launch(op, &kernel,
                    &(quoin_launch_desc){QUOIN_GROUPS(groups),
                                         QUOIN_ARGS(quoin_out(y->buffer), quoin_in(x->buffer),
                                                    quoin_axes_arg(&axes), rows, n, row.strides[Y],
                                                    row.strides[X])});
}

void quoin_op_convert(quoin_op *op, quoin_operand y, quoin_operand x) {
    if (op->is_refused || !quoin_operand_count(&y))
        return;
    if (x.type == y.type) {
        y = quoin_op_bits(op, y);
        x = quoin_op_bits(op, x);
    }
    quoin_axes axes = QUOIN_AXES(y.rank, QUOIN_ORDER_OF_MEMORY, &y, &x);
    y = quoin_axes_operand(&axes, y, Y);
    x = quoin_axes_operand(&axes, x, X);
    if (axes.at[0].strides[Y] == 1 && axes.at[0].strides[X] > 1 && axes.at[0].extent >= MIN_SIDE)
        for (size_t axis = 1; axis < axes.rank; axis++)
            if (axes.at[axis].strides[X] == 1 && axes.at[axis].extent >= MIN_SIDE) {
                transpose(op, &y, &x, axes, axis);
                return;
            }
    copy(op, &y, &x, axes);
}

quoin_code quoin_ops_convert(quoin_ops *ops, quoin_stream *stream, quoin_buffer *y,
                             quoin_buffer *x) {
    quoin_op op;
    quoin_op_begin(&op, ops, stream, "convert", 0, y, NULL);
    quoin_operand from = quoin_op_input(&op, x, "x", QUOIN_SCALARS);
    quoin_operand to = quoin_op_output(&op, y, "y", QUOIN_SCALARS);
    QUOIN_OP_REQUIRE(&op, quoin_operand_broadcast(&from, to.rank, to.shape),
                     "'x' has the shape %s, which does not broadcast to y's %s",
                     QUOIN_SHAPE_OF(&from), QUOIN_SHAPE_OF(&to));
    if (!op.is_refused)
        quoin_op_convert(&op, quoin_op_target(&op, to, true, &from), from);
    return quoin_op_end(&op);
}
