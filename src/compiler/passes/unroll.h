/* unroll.h: which loops are worth unrolling in full. */
#ifndef QUOIN_COMPILER_PASSES_UNROLL_H
#define QUOIN_COMPILER_PASSES_UNROLL_H

#include "compiler/passes/passes.h"

/* Given a node from before the loop, returns its value on entering the loop if that is a constant,
 * and else NULL. For a VAR, that is the value that it holds. */
typedef quoin_ir_node *quoin_constant_lookup(void *state, const quoin_ir_node *node);

/* How many copies of its body to make, or 0 to leave the loop as it is. Loops that contain loops
 * are considered only if allows_nested. */
uint32_t quoin_unroll_count(const quoin_ir_node *loop, bool allows_nested,
                            const quoin_target_info *target, quoin_constant_lookup *lookup,
                            void *state);

#endif
