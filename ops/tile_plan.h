/* tile_plan.h: chooses the tile of a matrix product, and the parts of its depth. */
#ifndef QUOIN_OPS_TILE_PLAN_H
#define QUOIN_OPS_TILE_PLAN_H

#include "op.h"

typedef struct quoin_tile_job {
    size_t m, n, k, matrices, element_size;
    size_t b_is_turned;
} quoin_tile_job;

typedef struct quoin_tile_plan {
    size_t rows, columns, stages; /* a group has two work-items for each row */
    size_t span;                  /* of the depth, for each part */
} quoin_tile_plan;

/* A GPU's matrix unit takes many rows at once, but few columns. So a product of this few rows is
 * faster as its transpose. */
static inline bool quoin_tiles_prefer_transpose(const quoin_op *op, const quoin_tile_job *job) {
    return op->on_cuda && job->element_size == 2 && job->m <= 32 && job->m < job->n;
}

quoin_tile_plan quoin_tiles_plan(const quoin_op *op, const quoin_tile_job *job);

#endif
