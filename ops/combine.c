#include "combine.h"

/* An integer's 32-bit or 64-bit type, and its limits as the kernel language spells them. */
static const struct {
    quoin_type widened, widest;
    const char *least, *greatest;
} types[] = {
    [QUOIN_TYPE_CHAR] = {QUOIN_TYPE_INT, QUOIN_TYPE_LONG, "CHAR_MIN", "CHAR_MAX"},
    [QUOIN_TYPE_UCHAR] = {QUOIN_TYPE_UINT, QUOIN_TYPE_ULONG, "0", "UCHAR_MAX"},
    [QUOIN_TYPE_SHORT] = {QUOIN_TYPE_INT, QUOIN_TYPE_LONG, "SHRT_MIN", "SHRT_MAX"},
    [QUOIN_TYPE_USHORT] = {QUOIN_TYPE_UINT, QUOIN_TYPE_ULONG, "0", "USHRT_MAX"},
    [QUOIN_TYPE_INT] = {QUOIN_TYPE_INT, QUOIN_TYPE_LONG, "INT_MIN", "INT_MAX"},
    [QUOIN_TYPE_UINT] = {QUOIN_TYPE_UINT, QUOIN_TYPE_ULONG, "0", "UINT_MAX"},
    [QUOIN_TYPE_LONG] = {QUOIN_TYPE_LONG, QUOIN_TYPE_LONG, "LONG_MIN", "LONG_MAX"},
    [QUOIN_TYPE_ULONG] = {QUOIN_TYPE_ULONG, QUOIN_TYPE_ULONG, "0", "ULONG_MAX"},
    [QUOIN_TYPE_HALF] = {QUOIN_TYPE_FLOAT, QUOIN_TYPE_FLOAT, "-INFINITY", "INFINITY"},
    [QUOIN_TYPE_BFLOAT] = {QUOIN_TYPE_FLOAT, QUOIN_TYPE_FLOAT, "-INFINITY", "INFINITY"},
    [QUOIN_TYPE_FLOAT] = {QUOIN_TYPE_FLOAT, QUOIN_TYPE_FLOAT, "-INFINITY", "INFINITY"},
    [QUOIN_TYPE_DOUBLE] = {QUOIN_TYPE_DOUBLE, QUOIN_TYPE_DOUBLE, "-INFINITY", "INFINITY"},
};

uint32_t quoin_combiner_outputs(quoin_op *op, quoin_reduction reduction, quoin_type input) {
    QUOIN_OP_REQUIRE(op, (unsigned)reduction <= QUOIN_REDUCE_ARGMAX, "%d is no quoin_reduction",
                     (int)reduction);
    if (quoin_reduction_finds(reduction))
        return QUOIN_INDICES;
    if (reduction == QUOIN_REDUCE_MIN || reduction == QUOIN_REDUCE_MAX)
        return 1U << input;
    return 1U << input | 1U << types[input].widened | 1U << types[input].widest;
}

quoin_combiner quoin_combiner_for(quoin_reduction reduction, quoin_type input, quoin_type output) {
    quoin_type combined = quoin_reduction_finds(reduction) ? input : output;
    return (quoin_combiner){reduction, input, output, types[combined].widened};
}

void quoin_combiner_define(const quoin_combiner *combiner, quoin_op_kernel *kernel) {
    const char *how = "SUM", *identity = "0";
    switch (combiner->reduction) {
    case QUOIN_REDUCE_SUM: break;
    case QUOIN_REDUCE_PRODUCT: how = "PRODUCT", identity = "1"; break;
    case QUOIN_REDUCE_MIN:
    case QUOIN_REDUCE_ARGMIN: how = "MIN", identity = types[combiner->input].greatest; break;
    case QUOIN_REDUCE_MAX:
    case QUOIN_REDUCE_ARGMAX: how = "MAX", identity = types[combiner->input].least; break;
    }
    QUOIN_DEFINE_TYPE(kernel, T, combiner->input);
    QUOIN_DEFINE_TYPE(kernel, OUT, combiner->output);
    QUOIN_DEFINE_TYPE(kernel, ACC, combiner->accumulator);
    QUOIN_DEFINE_TEXT(kernel, HOW, how);
    QUOIN_DEFINE_TEXT(kernel, IDENTITY, identity);
}
