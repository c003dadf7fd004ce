/* cache_loads.c: chooses the loads that say that their buffer does not change.
 *
 * Such a load may be moved above a store, which keeps more of them in flight. But NVRTC treats it
 * as opaque, and computes its address anew in each trip. So in a loop that stores to no buffer, a
 * plain load is faster.
 */
#include "compiler/ir/transform.h"
#include "compiler/passes/passes.h"

/* Returns whether the block writes to global memory. Its loads are marked as if it did. */
static bool mark_block(const quoin_ir_block *block);

static void unmark(void *state, quoin_ir_node *node) {
    (void)state;
    node->access.is_cached = false;
}

static bool mark_node(quoin_ir_node *node) {
    if (node->op == QUOIN_OP_LOAD)
        node->access.is_cached = node->root->kind == QUOIN_ROOT_BUFFER && node->root->is_invariant;
    bool writes = mark_block(&node->body);
    writes |= mark_block(&node->otherwise);
    if (node->op == QUOIN_OP_LOOP && !writes)
        quoin_ir_walk(&node->body, unmark, NULL);
    return writes ||
           (quoin_ir_has(node, QUOIN_IR_WRITES) && node->root->space == QUOIN_SPACE_GLOBAL);
}

static bool mark_block(const quoin_ir_block *block) {
    bool writes = false;
    QUOIN_IR_EACH (node, block)
        writes |= mark_node(node);
    return writes;
}

void quoin_cache_loads(quoin_job *job, quoin_ir_function *entry) {
    mark_block(&entry->body);
    for (size_t i = 0; i < job->program.functions.count; i++)
        mark_block(&job->program.functions.items[i]->body);
}
