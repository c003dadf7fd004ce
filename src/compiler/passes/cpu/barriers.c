/* barriers.c: prepares a kernel with barriers for emit/simd/phase.c, which cuts it at each one.
 *
 * split-tails: an EXIT from a BLOCK that holds a barrier is costly, since it concerns the whole
 * group. But after the BLOCK's last barrier, each bundle can leave by itself. So that tail becomes
 * a BLOCK of its own, which its EXITs leave instead.
 *
 * hoist-extracts: the emitter can carry a single value across a barrier, but not a LOAD of several
 * lanes. So each EXTRACT moves up to its LOAD.
 */
#include "compiler/passes/passes.h"

static bool retarget(const quoin_ir_block *block, const quoin_ir_node *from, quoin_ir_node *to) {
    bool found = false;
    QUOIN_IR_EACH (node, block) {
        if (node->op == QUOIN_OP_EXIT && node->target == from) {
            node->target = to;
            found = true;
        }
        found |= retarget(&node->body, from, to);
        found |= retarget(&node->otherwise, from, to);
    }
    return found;
}

/* Gives the block's last node that is or holds a barrier, or NULL. */
static quoin_ir_node *split_tails(quoin_ir_builder *builder, const quoin_ir_block *block) {
    quoin_ir_node *last = NULL;
    QUOIN_IR_EACH (node, block) {
        quoin_ir_node *inner = split_tails(builder, &node->body);
        if (split_tails(builder, &node->otherwise) || inner || quoin_ir_syncs_group(node))
            last = node;
        if (node->op != QUOIN_OP_BLOCK || !inner || !inner->next)
            continue;
        quoin_ir_node *tail = quoin_ir_make(builder, QUOIN_OP_BLOCK, QUOIN_IR_VOID, 0, NULL);
        tail->body = (quoin_ir_block){inner->next, node->body.last};
        if (retarget(&tail->body, node, tail))
            inner->next = node->body.last = tail;
    }
    return last;
}

void quoin_split_tails(quoin_job *job, quoin_ir_function *function) {
    quoin_ir_builder builder = {.context = job->context, .function = function};
    if (job->program.simd.has_barriers)
        split_tails(&builder, &function->body);
}

static void hoist_extracts(quoin_ir_block *block) {
    quoin_ir_node *previous = NULL;
    for (quoin_ir_node *node = block->first, *next; node; node = next) {
        next = node->next;
        if (node->op != QUOIN_OP_EXTRACT || node->operands[0] == previous) {
            hoist_extracts(&node->body);
            hoist_extracts(&node->otherwise);
            previous = node;
            continue;
        }
        *(previous ? &previous->next : &block->first) = next;
        if (!next)
            block->last = previous;
        node->next = node->operands[0]->next;
        node->operands[0]->next = node;
    }
}

void quoin_hoist_extracts(quoin_job *job, quoin_ir_function *function) {
    if (job->program.simd.has_barriers)
        hoist_extracts(&function->body);
}
