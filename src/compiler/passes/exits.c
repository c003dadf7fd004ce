/* exits.c: reshapes early exits. */
#include "compiler/ir/transform.h"
#include "compiler/passes/passes.h"

/* ---- "if (c) exit; rest" becomes "if (!c) rest" ---- */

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

/* The end of the block is the end of the target. */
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

void quoin_simplify_exits(quoin_ir_function *function) {
    simplify_block(&function->body, 0);
}

/* ---- A far exit sets its target's flag, and each region on the way out tests it ---- */

typedef struct region {
    struct region *outer;
    quoin_ir_node *node, *flag;
    QUOIN_LIST(struct region *) passing; /* the targets of the exits that cross this one */
} region;

static void pass_through(quoin_ir_builder *builder, region *crossed, region *target) {
    for (size_t i = 0; i < crossed->passing.count; i++)
        if (crossed->passing.items[i] == target)
            return;
    QUOIN_PUSH(&builder->context->arena, crossed->passing, target);
}

static void flatten_exit(quoin_ir_builder *builder, quoin_ir_node *exit, region *innermost) {
    region *target = innermost;
    while (target->node != exit->target)
        target = target->outer;
    if (target == innermost)
        return;
    if (!target->flag) {
        quoin_ir_node *unset = quoin_ir_const(builder, QUOIN_IR_BOOL, 0);
        target->flag = quoin_ir_make(builder, QUOIN_OP_VAR, QUOIN_IR_BOOL, 1, &unset);
    }
    quoin_ir_set(builder, target->flag, quoin_ir_const(builder, QUOIN_IR_BOOL, 1));
    pass_through(builder, innermost, target);
    exit->target = innermost->node;
}

static void append_region(quoin_ir_builder *builder, quoin_ir_block *block, const region *inner) {
    if (inner->flag)
        quoin_ir_append(block, inner->flag);
    quoin_ir_append(block, inner->node);
    for (size_t i = 0; i < inner->passing.count; i++) {
        region *target = inner->passing.items[i];
        builder->block = block;
        quoin_ir_node *leaving = quoin_ir_get(builder, target->flag);
        builder->block = &quoin_ir_emit(builder, QUOIN_OP_IF, QUOIN_IR_VOID, 1, &leaving)->body;
        quoin_ir_exit(builder, inner->outer->node);
        if (target != inner->outer)
            pass_through(builder, inner->outer, target);
    }
}

static void flatten_block(quoin_ir_builder *builder, quoin_ir_block *block, region *innermost) {
    quoin_ir_node *next = block->first;
    *block = (quoin_ir_block){0};
    while (next) {
        quoin_ir_node *node = next;
        next = node->next;
        if (node->op == QUOIN_OP_LOOP || node->op == QUOIN_OP_BLOCK) {
            region inner = {.outer = innermost, .node = node};
            flatten_block(builder, &node->body, &inner);
            append_region(builder, block, &inner);
            continue;
        }
        builder->block = block;
        if (node->op == QUOIN_OP_EXIT)
            flatten_exit(builder, node, innermost);
        quoin_ir_append(block, node);
        flatten_block(builder, &node->body, innermost);
        flatten_block(builder, &node->otherwise, innermost);
    }
}

void quoin_flatten_exits(quoin_job *job, quoin_ir_function *function) {
    quoin_ir_builder builder = {.context = job->context, .function = function};
    flatten_block(&builder, &function->body, NULL);
}
