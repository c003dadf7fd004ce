/* cache_loads.c: chooses the loads that say that their buffer does not change.
 *
 * Such a load may be moved above a store, which keeps more of them in flight. But NVRTC treats it
 * as opaque: it computes the address anew in each trip, and merges it with no plain load. So a load
 * says so only after a store, or in a loop that stores.
 */
#include "compiler/ir/transform.h"
#include "compiler/passes/passes.h"

static void find_store(void *state, quoin_ir_node *node) {
    *(bool *)state |=
        quoin_ir_has(node, QUOIN_IR_WRITES) && node->root->space == QUOIN_SPACE_GLOBAL;
}

/* Returns whether a store comes before the block's end. */
static bool mark_block(const quoin_ir_block *block, bool follows_store) {
    QUOIN_IR_EACH (node, block) {
        if (node->op == QUOIN_OP_LOAD)
            node->access.is_cached =
                follows_store && node->root->kind == QUOIN_ROOT_BUFFER && node->root->is_invariant;
        bool in_body = follows_store && node->op != QUOIN_OP_LOOP;
        if (node->op == QUOIN_OP_LOOP)
            quoin_ir_walk(&node->body, find_store, &in_body);
        in_body = mark_block(&node->body, in_body);
        follows_store = mark_block(&node->otherwise, follows_store) || in_body;
        find_store(&follows_store, node);
    }
    return follows_store;
}

void quoin_cache_loads(quoin_job *job, quoin_ir_function *entry) {
    mark_block(&entry->body, false);
    for (size_t i = 0; i < job->program.functions.count; i++)
        mark_block(&job->program.functions.items[i]->body, false);
}
