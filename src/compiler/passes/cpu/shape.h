/* shape.h: how each value differs between the lanes that run together, and where they part.
 *
 * A bundle is `width` work-items that run in step. Lanes that do not take a branch, or have left a
 * loop, wait where they will join the others again. A variable that no waiting lane will read can
 * be overwritten whole, and so keeps a simple shape inside divergent code.
 */
#ifndef QUOIN_COMPILER_PASSES_CPU_SHAPE_H
#define QUOIN_COMPILER_PASSES_CPU_SHAPE_H

#include "compiler/ir/program.h"

typedef enum quoin_shape_kind {
    QUOIN_SHAPE_UNKNOWN, /* only while the analysis runs */
    QUOIN_SHAPE_UNIFORM, /* one scalar */
    QUOIN_SHAPE_AFFINE,  /* an integer: lane 0's scalar + lane * stride, wrapping */
    QUOIN_SHAPE_BITS,    /* a BOOL that scalar code computes, as a bit for each lane */
    QUOIN_SHAPE_VARYING  /* vectors */
} quoin_shape_kind;

typedef struct quoin_shape {
    quoin_shape_kind kind;
    int64_t stride;
    uint32_t low_zeros; /* of an affine value's lane 0 */
    /* IF: its condition differs. EXIT: lanes may stay behind. LOOP, BLOCK: such an EXIT names it.
     * SET: it must keep the other lanes' values. */
    bool is_divergent;
    bool loses_lanes; /* a LOOP that a divergent EXIT leaves */
} quoin_shape;

/* Indexed by node id. A VAR has the shape of its variable. Constants have no entry. */
quoin_shape *quoin_shapes_find(quoin_context *context, const quoin_ir_function *function,
                               quoin_bundle bundle);

static inline quoin_shape quoin_shape_of(const quoin_shape *shapes, const quoin_ir_node *node) {
    return quoin_ir_is_const(node) ? (quoin_shape){.kind = QUOIN_SHAPE_UNIFORM} : shapes[node->id];
}

#endif
