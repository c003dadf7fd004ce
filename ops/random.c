/* random.c: fills a tensor with random numbers. */
#include "op.h"

enum { ITEMS = 256, COUNTER_BYTES = 16 };

static size_t significant_bits(quoin_type type) {
    switch (type) {
    case QUOIN_TYPE_HALF: return 11;
    case QUOIN_TYPE_BFLOAT: return 8;
    case QUOIN_TYPE_FLOAT: return 24;
    case QUOIN_TYPE_DOUBLE: return 53;
    default: return 0;
    }
}

static void fill(quoin_op *op, quoin_operand y, const quoin_random_desc *desc) {
    bool is_real = quoin_type_is_real(y.type);
    y = quoin_op_target(op, y, quoin_operand_is_packed(&y), NULL);
    y = is_real ? y : quoin_op_bits(op, y);
    size_t n = quoin_operand_count(&y);
    size_t drawn = COUNTER_BYTES / quoin_type_size(is_real ? quoin_type_for_sums(y.type) : y.type);
    quoin_op_kernel kernel = {.file = "random.cl", .name = "fill_randomly"};
    QUOIN_DEFINE_TYPE(&kernel, T, y.type);
    QUOIN_DEFINE(&kernel, DISTRIBUTION, desc->distribution);
    QUOIN_DEFINE(&kernel, DIGITS, significant_bits(y.type));
    QUOIN_DEFINE(&kernel, DRAWN, drawn);
    QUOIN_DEFINE(&kernel, ITEMS, ITEMS);
    quoin_op_launch(
        op, &kernel,
        &(quoin_launch_desc){QUOIN_GROUPS(quoin_cover(n, ITEMS * drawn)),
                             QUOIN_ARGS(quoin_out(y.buffer), n, desc->seed, desc->sequence)});
}

quoin_code quoin_ops_random(quoin_ops *ops, quoin_stream *stream, quoin_buffer *y,
                            const quoin_random_desc *desc) {
    static const quoin_random_desc defaults;
    desc = desc ? desc : &defaults;
    quoin_op op;
    quoin_op_begin(&op, ops, stream, "random", 0, y, NULL);
    QUOIN_OP_CHECK_RESERVED(&op, desc);
    QUOIN_OP_REQUIRE(&op, (unsigned)desc->distribution <= QUOIN_RANDOM_BITS,
                     "%d is no quoin_distribution", (int)desc->distribution);
    quoin_operand to = quoin_op_output(
        &op, y, "y", desc->distribution == QUOIN_RANDOM_BITS ? QUOIN_INTEGERS : QUOIN_REALS);
    if (!op.is_refused && quoin_operand_count(&to))
        fill(&op, to, desc);
    return quoin_op_end(&op);
}
