/* select.c: keeps the elements whose flags are set. */
#include "op.h"

enum { ITEMS = 256, TURNS = 16, CPU_TURNS = 4 };

static void select_flagged(quoin_op *op, quoin_operand y, quoin_operand count, quoin_operand x,
                           quoin_operand flags) {
    size_t n = quoin_operand_count(&x), turns = op->on_cpu ? CPU_TURNS : TURNS;
    y = quoin_op_bits(op, quoin_op_target(op, y, quoin_operand_is_packed(&y), NULL));
    count = quoin_op_bits(op, quoin_op_target(op, count, true, NULL));
    x = quoin_op_bits(op, quoin_op_source(op, x, quoin_operand_is_packed(&x)));
    flags = quoin_op_bits(op, quoin_op_source(op, flags, quoin_operand_is_packed(&flags)));
    size_t groups = quoin_greatest(quoin_cover(n, ITEMS * turns), 1);
    size_t stretches = groups * (ITEMS / QUOIN_SUB_GROUP);
    quoin_buffer *starts = quoin_op_scratch(op, stretches, sizeof(uint32_t));

    quoin_op_kernel kernel = {.file = "select.cl", .name = "count_flags"};
    QUOIN_DEFINE_TYPE(&kernel, T, x.type);
    QUOIN_DEFINE_TYPE(&kernel, FLAG, flags.type);
    QUOIN_DEFINE_TYPE(&kernel, COUNT, count.type);
    QUOIN_DEFINE(&kernel, ITEMS, ITEMS);
    QUOIN_DEFINE(&kernel, TURNS, turns);
    quoin_op_launch(op, &kernel,
                    &(quoin_launch_desc){QUOIN_GROUPS(groups),
                                         QUOIN_ARGS(quoin_out(starts), quoin_in(flags.buffer), n)});
    quoin_op_scan_counts(op, starts, stretches);
    kernel.name = "move_flagged";
    quoin_op_launch(
        op, &kernel,
        &(quoin_launch_desc){QUOIN_GROUPS(groups),
                             QUOIN_ARGS(quoin_out(y.buffer), quoin_out(count.buffer),
                                        quoin_in(x.buffer), quoin_in(flags.buffer),
                                        quoin_in(starts), n, quoin_least(y.shape[0], n))});
}

quoin_code quoin_ops_select(quoin_ops *ops, quoin_stream *stream, quoin_buffer *y,
                            quoin_buffer *count, quoin_buffer *x, quoin_buffer *flags) {
    quoin_op op;
    quoin_op_begin(&op, ops, stream, "select", QUOIN_FEATURE_SUB_GROUPS, y, count);
    quoin_operand from = quoin_op_input(&op, x, "x", QUOIN_SCALARS);
    quoin_operand by = quoin_op_input(&op, flags, "flags", QUOIN_INTEGERS);
    quoin_operand to = quoin_op_output(&op, y, "y", 1U << from.type);
    quoin_operand number = quoin_op_output(&op, count, "count", QUOIN_INDICES);
    quoin_op_check_shape(&op, &by, &from);
    quoin_op_check_rank(&op, &to, 1, 1);
    QUOIN_OP_REQUIRE(&op, quoin_operand_count(&number) == 1,
                     "'count' has the shape %s, but must have one element",
                     QUOIN_SHAPE_OF(&number));
    QUOIN_OP_REQUIRE(&op, !quoin_buffer_overlap(y, count), "'y' and 'count' overlap");
    quoin_op_check_limit(&op, &from, quoin_operand_count(&from), "elements", INT32_MAX);
    if (!op.is_refused)
        select_flagged(&op, to, number, from, by);
    return quoin_op_end(&op);
}
