/* loops.c: adapts two kinds of loop to running in bundles. No work-item's result changes.
 *
 * A counter that is read after a divergent loop differs between lanes, only because they leave at
 * different times. The loop is given a copy to count in, which stays scalar. Each lane writes the
 * copy back as it leaves.
 *
 * In a grid-stride loop, a bundle that ran all its trips alone would use a small part of each of
 * many distant pages. A barrier at the top makes the group's bundles take each trip together.
 *
 * Both decide by the shapes of the loop as it was before either change.
 */
#include "compiler/ir/transform.h"
#include "compiler/passes/cpu/shape.h"
#include "compiler/passes/passes.h"

enum { MAX_PRIVATE_BYTES = 64 };

typedef struct rewriter {
    quoin_ir_builder builder;
    const quoin_shape *shapes;
    uint32_t shape_count; /* later nodes are the rewriter's own */
} rewriter;

static quoin_shape_kind kind_of(const rewriter *r, const quoin_ir_node *node) {
    if (!quoin_ir_is_const(node) && node->id >= r->shape_count)
        return QUOIN_SHAPE_UNKNOWN;
    return quoin_shape_of(r->shapes, node).kind;
}

/* Inserts the node at the link, and gives the link after it. */
static quoin_ir_node **insert(quoin_ir_node **link, quoin_ir_node *node) {
    node->interval = quoin_ir_full_interval(node->type);
    node->next = *link;
    *link = node;
    return &node->next;
}

/* The uniform amount that a SET adds to its variable or subtracts from it, or NULL. */
static const quoin_ir_node *step_of(const rewriter *r, const quoin_ir_node *set) {
    const quoin_ir_node *value = set->op == QUOIN_OP_SET ? set->operands[0] : NULL;
    if (!value || (value->op != QUOIN_OP_ADD && value->op != QUOIN_OP_SUB))
        return NULL;
    for (uint32_t i = 0; i < 2; i++)
        if (value->operands[i]->op == QUOIN_OP_GET && value->operands[i]->target == set->target &&
            kind_of(r, value->operands[!i]) == QUOIN_SHAPE_UNIFORM)
            return value->operands[!i];
    return NULL;
}

/* ---- Counters that outlive a divergent loop ---- */

static uint32_t count_sets(const quoin_ir_node *node, const quoin_ir_node *variable) {
    uint32_t count = node->op == QUOIN_OP_SET && node->target == variable;
    QUOIN_IR_EACH (inner, &node->body)
        count += count_sets(inner, variable);
    QUOIN_IR_EACH (inner, &node->otherwise)
        count += count_sets(inner, variable);
    return count;
}

/* The variable's value on entering the loop, or NULL if this block alone does not tell. */
static quoin_ir_node *entry_value(const quoin_ir_block *block, const quoin_ir_node *loop,
                                  const quoin_ir_node *variable) {
    quoin_ir_node *value = NULL;
    for (const quoin_ir_node *node = block->first; node != loop; node = node->next) {
        if (node == variable || (node->op == QUOIN_OP_SET && node->target == variable))
            value = node->operands[0];
        else if (value && count_sets(node, variable))
            value = NULL;
    }
    return value;
}

typedef struct enclosing {
    const struct enclosing *outer;
    const quoin_ir_node *node;
} enclosing;

static bool is_enclosed(const enclosing *inside, const quoin_ir_node *target) {
    while (inside && inside->node != target)
        inside = inside->outer;
    return inside != NULL;
}

static void use_copy(rewriter *r, quoin_ir_block *block, quoin_ir_node *variable,
                     quoin_ir_node *copy, const enclosing *inside) {
    for (quoin_ir_node **link = &block->first; *link; link = &(*link)->next) {
        quoin_ir_node *node = *link;
        if (node->target == variable)
            node->target = copy;
        use_copy(r, &node->body, variable, copy, &(enclosing){inside, node});
        use_copy(r, &node->otherwise, variable, copy, inside);
        if (node->op != QUOIN_OP_EXIT || is_enclosed(inside, node->target))
            continue;
        quoin_ir_node *get = quoin_ir_make(&r->builder, QUOIN_OP_GET, copy->type, 0, NULL);
        quoin_ir_node *set = quoin_ir_make(&r->builder, QUOIN_OP_SET, QUOIN_IR_VOID, 1, &get);
        get->target = copy;
        set->target = variable;
        link = insert(insert(link, get), set);
    }
}

static void split_counters(rewriter *r, quoin_ir_block *block) {
    for (quoin_ir_node **link = &block->first; *link; link = &(*link)->next) {
        quoin_ir_node *loop = *link;
        split_counters(r, &loop->body);
        split_counters(r, &loop->otherwise);
        if (loop->op != QUOIN_OP_LOOP || !r->shapes[loop->id].loses_lanes)
            continue;
        QUOIN_IR_EACH (set, &loop->body) {
            if (!step_of(r, set) || kind_of(r, set->target) != QUOIN_SHAPE_VARYING)
                continue;
            quoin_ir_node *first = entry_value(block, loop, set->target);
            if (!first || kind_of(r, first) == QUOIN_SHAPE_VARYING ||
                count_sets(loop, set->target) != 1)
                continue;
            quoin_ir_node *copy = quoin_ir_make(&r->builder, QUOIN_OP_VAR, first->type, 1, &first);
            link = insert(link, copy);
            use_copy(r, &loop->body, set->target, copy, NULL);
        }
    }
}

/* ---- Loops that stride over the grid ---- */

static bool is_derived_from_grid_size(const quoin_ir_node *node, uint32_t depth) {
    if (node->op == QUOIN_OP_GROUP_COUNT)
        return true;
    if (node->op == QUOIN_OP_LOAD)
        return node->root->kind == QUOIN_ROOT_ARGUMENTS && quoin_ir_is_const(node->operands[0]) &&
               node->operands[0]->immediate < sizeof(quoin_abi_header);
    for (uint32_t i = 0; depth && i < node->operand_count; i++)
        if (is_derived_from_grid_size(node->operands[i], depth - 1))
            return true;
    return false;
}

static void synchronize_strides(rewriter *r, const quoin_ir_block *block) {
    enum { DEPTH = 4 };
    QUOIN_IR_EACH (node, block) {
        synchronize_strides(r, &node->body);
        synchronize_strides(r, &node->otherwise);
        if (node->op != QUOIN_OP_LOOP || quoin_ir_has_loop(&node->body))
            continue;
        QUOIN_IR_EACH (set, &node->body) {
            const quoin_ir_node *step = step_of(r, set);
            if (step && kind_of(r, set->target) == QUOIN_SHAPE_AFFINE &&
                is_derived_from_grid_size(step, DEPTH)) {
                insert(&node->body.first,
                       quoin_ir_make(&r->builder, QUOIN_OP_BARRIER, QUOIN_IR_VOID, 0, NULL));
                node->loop_flags |= QUOIN_IR_LOOP_CONVERGENT | QUOIN_IR_LOOP_BARRIER;
                break;
            }
        }
    }
}

void quoin_adapt_loops(quoin_job *job, quoin_ir_function *entry) {
    if (!quoin_ir_has_loop(&entry->body))
        return;
    quoin_bundle bundle = {
        .kind = QUOIN_BUNDLE_ROW, .width = QUOIN_MAX_BUNDLE_WIDTH, .group_width = 1};
    rewriter r = {.builder = {.context = job->context, .function = entry},
                  .shapes = quoin_shapes_find(job->context, entry, bundle),
                  .shape_count = entry->node_count};
    split_counters(&r, &entry->body);
    /* A barrier helps only a group of several bundles, and each then needs its own private arrays.
     */
    const uint32_t *size = job->manifest->variant.group_size;
    if (size[0] > QUOIN_MAX_BUNDLE_WIDTH && job->manifest->private_bytes <= MAX_PRIVATE_BYTES)
        synchronize_strides(&r, &entry->body);
}
