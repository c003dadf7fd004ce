/* dead_code.c: removes the nodes that cannot affect the result, by mark and sweep.
 *
 * A node with an effect is live. So are its operands, and the constructs around it. An assignment
 * to a variable, or a store to private memory, is live only if a live node reads that variable or
 * root, or lends the root to a procedure.
 */
#include "compiler/passes/passes.h"

typedef struct mark {
    quoin_ir_node *parent;
    quoin_ir_node *next_write; /* from a VAR or ALLOCATE: the list of writes to it */
    bool kept;
} mark;

typedef struct pruner {
    quoin_arena *arena;
    mark *marks;                 /* by id */
    quoin_ir_node **allocations; /* by root index */
    QUOIN_LIST(quoin_ir_node *) pending;
} pruner;

static void keep(pruner *p, quoin_ir_node *node) {
    if (!node || quoin_ir_is_const(node) || p->marks[node->id].kept)
        return;
    p->marks[node->id].kept = true;
    QUOIN_PUSH(p->arena, p->pending, node);
}

static quoin_ir_node *declaration_of(const pruner *p, const quoin_ir_node *node) {
    if (node->op == QUOIN_OP_GET || node->op == QUOIN_OP_SET)
        return node->target;
    return node->root ? p->allocations[node->root->index] : NULL;
}

static bool has_effect(const quoin_ir_node *node) {
    if (node->op == QUOIN_OP_CALL)
        return !node->callee->is_pure;
    /* An IF or a BLOCK is live if its contents are. */
    if (node->op == QUOIN_OP_IF || node->op == QUOIN_OP_BLOCK)
        return false;
    return quoin_ir_has(node, QUOIN_IR_EFFECT) ||
           (node->access.is_volatile && node->access.space != QUOIN_SPACE_PRIVATE);
}

/* Whether a write matters only to those who read it. A store that may be out of bounds does not
 * qualify, since it must be reported. */
static bool is_plain_write(const quoin_ir_node *node) {
    if (node->op != QUOIN_OP_STORE)
        return node->op == QUOIN_OP_SET;
    quoin_ir_interval offset = node->operands[0]->interval;
    int64_t size = node->access.element_size * node->access.lanes;
    return offset.min >= 0 && offset.max <= (int64_t)node->root->size - size;
}

static void survey(pruner *p, const quoin_ir_block *block, quoin_ir_node *parent) {
    QUOIN_IR_EACH (node, block) {
        p->marks[node->id].parent = parent;
        if (node->op == QUOIN_OP_ALLOCATE)
            p->allocations[node->root->index] = node;
        quoin_ir_node *declaration = declaration_of(p, node);
        if (declaration && is_plain_write(node)) {
            p->marks[node->id].next_write = p->marks[declaration->id].next_write;
            p->marks[declaration->id].next_write = node;
        } else if (has_effect(node)) {
            keep(p, node);
        }
        if (quoin_ir_has(node, QUOIN_IR_BODY)) {
            survey(p, &node->body, node);
            survey(p, &node->otherwise, node);
        }
    }
}

static void sweep(const pruner *p, quoin_ir_block *block) {
    quoin_ir_node *next = block->first;
    *block = (quoin_ir_block){0};
    while (next) {
        quoin_ir_node *node = next;
        next = node->next;
        if (!p->marks[node->id].kept)
            continue;
        quoin_ir_append(block, node);
        sweep(p, &node->body);
        sweep(p, &node->otherwise);
    }
}

void quoin_remove_dead_code(quoin_job *job, quoin_ir_function *function) {
    pruner p = {.arena = job->arena,
                .marks = QUOIN_NEW_ARRAY(job->arena, mark, function->node_count),
                .allocations = QUOIN_NEW_ARRAY(job->arena, quoin_ir_node *, job->own.roots.count)};
    survey(&p, &function->body, NULL);
    while (p.pending.count) {
        quoin_ir_node *node = p.pending.items[--p.pending.count];
        keep(&p, p.marks[node->id].parent);
        keep(&p, p.marks[node->id].next_write);
        keep(&p, declaration_of(&p, node));
        for (uint32_t i = 0; i < node->operand_count; i++)
            keep(&p, node->operands[i]);
        for (uint32_t i = 0; node->loans && i < node->callee->view_count; i++)
            if (node->loans[i].root)
                keep(&p, p.allocations[node->loans[i].root->index]);
    }
    sweep(&p, &function->body);
}
