/* unroll.h: which loops are worth unrolling in full. */
#ifndef QUOIN_COMPILER_PASSES_UNROLL_H
#define QUOIN_COMPILER_PASSES_UNROLL_H

#include "compiler/passes/passes.h"

/* The constant that a node from before the loop has now, or for a VAR, holds now; else NULL. */
typedef quoin_ir_node *quoin_constant_lookup(void *state, const quoin_ir_node *node);

/* How many times the body of a loop in a rewritten function begins, or 0 to leave it a loop. */
uint32_t quoin_unroll_count(const quoin_ir_node *loop, bool allows_nested,
                            const quoin_target_info *target, quoin_constant_lookup *lookup,
                            void *state);

#endif
