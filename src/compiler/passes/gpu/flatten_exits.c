/* flatten_exits.c: makes every EXIT a C break, since MSL has no goto.
 *
 * An EXIT that crosses other LOOPs or BLOCKs sets a flag that belongs to its target, and leaves
 * only the innermost. After each region that it crosses, a test of the flag leaves the next one
 * out.
 */
#include "compiler/passes/passes.h"

/* A LOOP or a BLOCK. */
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
        quoin_ir_begin_if(builder, leaving);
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

static void flatten_function(quoin_job *job, quoin_ir_function *function) {
    quoin_ir_builder builder = {.context = job->context, .function = function};
    flatten_block(&builder, &function->body, NULL);
}

void quoin_flatten_exits(quoin_job *job, quoin_ir_function *function) {
    for (size_t i = 0; i < job->program.functions.count; i++)
        flatten_function(job, job->program.functions.items[i]);
    flatten_function(job, function);
}
