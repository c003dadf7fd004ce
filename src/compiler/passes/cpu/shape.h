/* shape.h: divergence analysis: how each value differs between the lanes of a bundle, and where
 * control flow diverges.
 *
 * A bundle is `width` work-items that run in lockstep. A lane that does not take a branch, or has
 * left a loop, is inactive: it waits at the point where it will rejoin the others. An assignment
 * normally has to keep the values of inactive lanes, which makes its variable varying. But if no
 * waiting lane will read the variable, all lanes can be overwritten, and it keeps its simple shape.
 */
#ifndef QUOIN_COMPILER_PASSES_CPU_SHAPE_H
#define QUOIN_COMPILER_PASSES_CPU_SHAPE_H

#include "compiler/ir/program.h"

/* In order, from the most regular to the least. */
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
    /* For an IF: its condition differs between lanes. For an EXIT: only some lanes may take it. For
     * a LOOP or BLOCK: such an EXIT leaves it. For a SET: it must keep the inactive lanes'
     * values. */
    bool is_divergent;
    bool loses_lanes; /* a LOOP that a divergent EXIT leaves */
} quoin_shape;

/* Indexed by node id. A VAR has the shape of its variable. Constants have no entry. */
quoin_shape *quoin_shapes_find(quoin_context *context, const quoin_ir_function *function,
                               quoin_bundle bundle);

/* The same, with the shapes of the function's parameters. If that is NULL, they are varying. */
quoin_shape *quoin_shapes_find_given(quoin_context *context, const quoin_ir_function *function,
                                     quoin_bundle bundle, const quoin_shape *parameters);

/* The shape of a pure node or a LOAD, from those that its operands have in `shapes`. */
quoin_shape quoin_shape_from_operands(quoin_shape *shapes, quoin_bundle bundle,
                                      const quoin_ir_node *node);

static inline quoin_shape quoin_shape_of(const quoin_shape *shapes, const quoin_ir_node *node) {
    return quoin_ir_is_const(node) ? (quoin_shape){.kind = QUOIN_SHAPE_UNIFORM} : shapes[node->id];
}

#endif
