/* unroll.h: which loops are worth unrolling in full. */
#ifndef QUOIN_COMPILER_PASSES_UNROLL_H
#define QUOIN_COMPILER_PASSES_UNROLL_H

#include "compiler/passes/passes.h"

/* Given a node from before the loop, returns its value on entering the loop if that is a constant,
 * and else NULL. For a VAR, that is the value that it holds. */
typedef quoin_ir_node *quoin_constant_lookup(void *state, const quoin_ir_node *node);

/* What a loop means to the shares that still have variable indices. */
typedef enum quoin_loop_role {
    QUOIN_LOOP_UNRELATED,
    QUOIN_LOOP_INDEXES_SHARE, /* its own counter reaches such an index, so it must be unrolled */
    QUOIN_LOOP_WAITS          /* it is inside or around such a loop, which goes first */
} quoin_loop_role;

typedef struct quoin_unroll_policy {
    /* By a LOOP's id, a quoin_loop_role. NULL if no share has to become variables. */
    const uint8_t *roles;
    bool has_no_limit;      /* for a loop that indexes a share */
    uint32_t private_nodes; /* the size to which a loop that indexes private memory may grow */
    bool is_sparing;        /* a pragma raises no limit, and accesses count for more */
} quoin_unroll_policy;

/* share_loops.c: the roles of the function's loops, by id. */
const uint8_t *quoin_find_loop_roles(const quoin_job *job, const quoin_ir_function *function);

quoin_unroll_policy quoin_unroll_policy_for(const quoin_job *job,
                                            const quoin_ir_function *function);

/* How many copies of its body to make, or 0 to leave the loop as it is. Loops that contain loops
 * are considered only if allows_nested. */
uint32_t quoin_unroll_count(const quoin_ir_node *loop, bool allows_nested,
                            quoin_unroll_policy policy, quoin_constant_lookup *lookup, void *state);

#endif
