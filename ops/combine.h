/* combine.h: the types and the operator of a reduction or a scan, for kernels/ops/combine.cl. */
#ifndef QUOIN_OPS_COMBINE_H
#define QUOIN_OPS_COMBINE_H

#include "op.h"

typedef struct quoin_combiner {
    quoin_reduction reduction;
    quoin_type input, output, accumulator;
} quoin_combiner;

static inline bool quoin_reduction_finds(quoin_reduction reduction) {
    return reduction == QUOIN_REDUCE_ARGMIN || reduction == QUOIN_REDUCE_ARGMAX;
}

/* The set of types that the output may have. Refuses an unknown reduction. */
uint32_t quoin_combiner_outputs(quoin_op *op, quoin_reduction reduction, quoin_type input);

quoin_combiner quoin_combiner_for(quoin_reduction reduction, quoin_type input, quoin_type output);

/* Defines T, OUT, ACC, HOW and IDENTITY. */
void quoin_combiner_define(const quoin_combiner *combiner, quoin_op_kernel *kernel);

#endif
