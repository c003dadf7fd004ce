/* exits.c: turns "if (c) exit; rest" into "if (c) {} else { rest }".
 *
 * This applies where the end of the rest is also the end of the BLOCK that the exit leaves, as
 * after an early return or a continue. The next rewrite then drops a BLOCK that has no exits left,
 * and may turn the branch into selects.
 */
#include "compiler/ir/transform.h"
#include "compiler/passes/passes.h"

/* No else-branch is made below this depth, so a long run of exits stays flat. */
enum { MAX_ELSE_DEPTH = 24 };

static bool ends_by_leaving(const quoin_ir_block *block, const quoin_ir_node *target) {
    return block->last && block->last->op == QUOIN_OP_EXIT && block->last->target == target;
}

static void drop_last(quoin_ir_block *block) {
    quoin_ir_node *previous = NULL;
    for (quoin_ir_node *node = block->first; node->next; node = node->next)
        previous = node;
    *(previous ? &previous->next : &block->first) = NULL;
    block->last = previous;
}

typedef struct redirection {
    quoin_ir_node *from, *to;
} redirection;

static void redirect(void *state, quoin_ir_node *node) {
    const redirection *r = state;
    if (node->op == QUOIN_OP_EXIT && node->target == r->from)
        node->target = r->to;
}

/* Reaching the end of this block is the same as leaving the target. */
static void simplify_tail(quoin_ir_block *block, quoin_ir_node *target, int depth) {
    if (ends_by_leaving(block, target))
        drop_last(block);
    for (quoin_ir_node *node = block->first; node && depth < MAX_ELSE_DEPTH; node = node->next) {
        if (node->op == QUOIN_OP_IF && node->next && !node->otherwise.first &&
            ends_by_leaving(&node->body, target)) {
            node->otherwise = (quoin_ir_block){node->next, block->last};
            node->next = NULL;
            block->last = node;
        }
    }

    quoin_ir_node *last = block->last;
    if (last && last->op == QUOIN_OP_IF) {
        simplify_tail(&last->body, target, depth + 1);
        simplify_tail(&last->otherwise, target, depth + 1);
    } else if (last && (last->op == QUOIN_OP_LOOP || last->op == QUOIN_OP_BLOCK)) {
        quoin_ir_walk(&last->body, redirect, &(redirection){target, last});
    }
}

static void simplify_block(quoin_ir_block *block, int depth) {
    QUOIN_IR_EACH (node, block) {
        if (node->op == QUOIN_OP_BLOCK)
            simplify_tail(&node->body, node, depth);
        simplify_block(&node->body, depth + 1);
        simplify_block(&node->otherwise, depth + 1);
    }
}

void quoin_simplify_exits(quoin_job *job, quoin_ir_function *function) {
    (void)job;
    simplify_block(&function->body, 0);
}
