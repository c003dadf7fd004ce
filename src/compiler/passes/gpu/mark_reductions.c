/* mark_reductions.c: marks the atomics on buffers whose results nothing uses.
 *
 * The memory need not answer those. ptxas finds that by itself only in a kernel without a fence,
 * and a loop that polls has one.
 */
#include "compiler/ir/transform.h"
#include "compiler/passes/passes.h"

static void mark(void *state, quoin_ir_node *node) {
    (void)state;
    node->access.is_reduction =
        node->op == QUOIN_OP_ATOMIC && node->root->kind == QUOIN_ROOT_BUFFER &&
        node->immediate != QUOIN_COMBINE_EXCHANGE &&
        node->immediate != QUOIN_COMBINE_COMPARE_EXCHANGE && !quoin_ir_keeps_extreme_float(node);
    for (uint32_t i = 0; i < node->operand_count; i++)
        if (node->operands[i]->op == QUOIN_OP_ATOMIC)
            node->operands[i]->access.is_reduction = false;
}

void quoin_mark_reductions(quoin_job *job, quoin_ir_function *entry) {
    quoin_ir_walk(&entry->body, mark, NULL);
    for (size_t i = 0; i < job->program.functions.count; i++)
        quoin_ir_walk(&job->program.functions.items[i]->body, mark, NULL);
}
