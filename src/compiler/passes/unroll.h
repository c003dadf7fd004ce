/* unroll.h: which loops are worth unrolling in full. */
#ifndef QUOIN_COMPILER_PASSES_UNROLL_H
#define QUOIN_COMPILER_PASSES_UNROLL_H

#include "compiler/passes/passes.h"

/* Given a node from before the loop, returns its value on entering the loop if that is a constant,
 * and else NULL. For a VAR, that is the value that it holds. */
typedef quoin_ir_node *quoin_constant_lookup(void *state, const quoin_ir_node *node);

typedef struct quoin_unroll_policy {
    uint32_t private_nodes; /* the size to which a loop that indexes private memory may grow */
    bool is_sparing;        /* a pragma raises no limit, and accesses count for more */
} quoin_unroll_policy;

quoin_unroll_policy quoin_unroll_policy_for(const quoin_job *job,
                                            const quoin_ir_function *function);

/* How many copies of its body to make, or 0 to leave the loop as it is. Loops that contain loops
 * are considered only if allows_nested. */
uint32_t quoin_unroll_count(const quoin_ir_node *loop, bool allows_nested,
                            quoin_unroll_policy policy, quoin_constant_lookup *lookup, void *state);

#endif
