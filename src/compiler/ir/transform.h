/* transform.h: walking a function, and replacing its nodes in place. */
#ifndef QUOIN_COMPILER_IR_TRANSFORM_H
#define QUOIN_COMPILER_IR_TRANSFORM_H

#include "compiler/ir/build.h"

/* Visits every node in order, a node before its blocks. */
void quoin_ir_walk(const quoin_ir_block *block, void (*visit)(void *state, quoin_ir_node *node),
                   void *state);

/* At any depth, but not in callees. */
bool quoin_ir_has_loop(const quoin_ir_block *block);

/* Called for each node, after its operands have been replaced. Returns the node itself to keep it.
 * To replace it, builds other nodes and returns the new value, or NULL if it has no value. */
typedef quoin_ir_node *quoin_ir_replacer(void *state, quoin_ir_builder *builder,
                                         quoin_ir_node *node);
void quoin_ir_transform(quoin_context *context, quoin_ir_function *function,
                        quoin_ir_replacer *replace, void *state);

/* Moves the nodes of `start` to the front of the block. */
void quoin_ir_prepend(quoin_ir_block *block, quoin_ir_block start);

/* A TUPLE, in no block. */
quoin_ir_node *quoin_ir_tuple(quoin_ir_builder *builder, size_t count,
                              quoin_ir_node *const *values);

/* One lane of a LOAD: an EXTRACT, or the LOAD itself if it has a single lane. */
quoin_ir_node *quoin_ir_lane_of(quoin_ir_builder *builder, quoin_ir_node *load, uint32_t index);
/* The replacement for a LOAD that gives these lanes: a TUPLE, or the single lane. */
quoin_ir_node *quoin_ir_from_lanes(quoin_ir_builder *builder, size_t count,
                                   quoin_ir_node *const *lanes);

/* The same bits as another type: truncated, or extended with zeros. */
quoin_ir_node *quoin_ir_recast(quoin_ir_builder *builder, quoin_ir_node *value, quoin_ir_type type);

/* An operation whose second operand is a constant. */
quoin_ir_node *quoin_ir_with_const(quoin_ir_builder *builder, quoin_ir_op op, quoin_ir_node *a,
                                   uint64_t b);

/* An access to one aligned element of a root: a LOAD if value is NULL, else a STORE. */
quoin_ir_node *quoin_ir_access_element(quoin_ir_builder *builder, quoin_ir_root *root,
                                       quoin_ir_node *offset, uint32_t size, quoin_ir_type type,
                                       quoin_ir_node *value);

/* Whether the access is legal on the root. A cast through an integer or a union can aim a store at
 * constant memory, or an atomic at private memory. */
static inline bool quoin_ir_root_allows(const quoin_ir_root *root, const quoin_ir_node *access) {
    if (root->space == QUOIN_SPACE_CONSTANT)
        return !quoin_ir_has(access, QUOIN_IR_WRITES);
    return root->space != QUOIN_SPACE_PRIVATE || access->op != QUOIN_OP_ATOMIC;
}

#endif
