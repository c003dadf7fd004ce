/* coarsen.c: thread coarsening: one thread of a short kernel runs several work-items at once.
 *
 * A kernel like y[i] = a[i] + b[i] has too few bytes in flight to fill the memory bus, and its
 * groups end as fast as the GPU can start them. So one block takes several groups along x.
 *
 * This pass makes a second entry that has one copy of each node for each of a thread's work-items.
 * The copies are adjacent, which puts all their loads before the first use. Each IF becomes a
 * PREDICATED. Work-items have no order among themselves, so results do not change. The emitter
 * writes both entries, and the back end picks one for each launch by the size of its grid.
 */
#include "base/abi/cuda.h"
#include "compiler/passes/gpu/predicate.h"
#include "compiler/passes/passes.h"

enum { ITEMS = QUOIN_ABI_CUDA_COARSENING };
enum { MAX_NODES = 128, MAX_LOADED_BYTES = 36, MIN_GROUP_WIDTH = 16 };

typedef struct cost {
    size_t nodes, loaded_bytes;
} cost;

/* A load from a record brings in the rest of it. */
static size_t fetched_bytes(const quoin_ir_node *load) {
    return QUOIN_MAX((size_t)load->access.lanes * load->access.element_size,
                     load->access.alignment);
}

static bool is_math_function(const quoin_ir_node *node) {
    return node->op == QUOIN_OP_NATIVE &&
           (quoin_ir_is_float(node->type) || quoin_ir_is_float(node->operands[0]->type));
}

static bool is_short(const quoin_ir_block *block, cost *total) {
    enum { MATH_FUNCTION_NODES = 24 };
    QUOIN_IR_EACH (node, block) {
        total->nodes += is_math_function(node) ? MATH_FUNCTION_NODES : 1;
        if (node->op == QUOIN_OP_LOAD && node->root->kind == QUOIN_ROOT_BUFFER)
            total->loaded_bytes += fetched_bytes(node);
        if (total->nodes > MAX_NODES || total->loaded_bytes > MAX_LOADED_BYTES ||
            !quoin_can_be_predicated(node) || !is_short(&node->body, total) ||
            !is_short(&node->otherwise, total))
            return false;
    }
    return true;
}

static bool is_worth_coarsening(const quoin_manifest *manifest, const quoin_ir_function *entry) {
    return !(manifest->flags & (QUOIN_MANIFEST_WHOLE_GROUPS | QUOIN_MANIFEST_SUB_GROUPS)) &&
           !(manifest->variant.flags & QUOIN_VARIANT_INDIRECT) &&
           manifest->variant.group_size[0] >= MIN_GROUP_WIDTH && is_short(&entry->body, &(cost){0});
}

typedef struct coarsener {
    quoin_ir_builder builder;
    uint32_t plain_count;   /* of the plain entry's nodes */
    quoin_ir_node **copies; /* by id */
} coarsener;

/* Ids follow from the plain entry's, so that the two are easy to compare. */
static uint32_t copy_id(const coarsener *c, const quoin_ir_node *plain, uint32_t item) {
    return plain->id + item * c->plain_count;
}

static quoin_ir_node *copy_of(const coarsener *c, quoin_ir_node *plain, uint32_t item) {
    return quoin_ir_is_const(plain) ? plain : c->copies[copy_id(c, plain, item)];
}

static void copy_node(coarsener *c, const quoin_ir_node *plain, uint32_t item) {
    quoin_ir_node *copy = quoin_ir_clone(&c->builder, plain);
    copy->id = copy_id(c, plain, item);
    copy->item = item;
    for (uint32_t i = 0; i < copy->operand_count; i++)
        copy->operands[i] = copy_of(c, plain->operands[i], item);
    if (plain->target)
        copy->target = copy_of(c, plain->target, item);
    c->copies[copy->id] = copy;
}

static void copy_block(coarsener *c, const quoin_ir_block *plain, quoin_ir_block *block) {
    QUOIN_IR_EACH (node, plain) {
        c->builder.block = block;
        c->builder.location = node->location;
        if (node->op != QUOIN_OP_IF) {
            for (uint32_t item = 0; item < ITEMS; item++)
                copy_node(c, node, item);
            continue;
        }
        quoin_ir_node *conditions[ITEMS];
        for (uint32_t item = 0; item < ITEMS; item++)
            conditions[item] = copy_of(c, node->operands[0], item);
        quoin_ir_node *branch =
            quoin_ir_emit(&c->builder, QUOIN_OP_PREDICATED, QUOIN_IR_VOID, ITEMS, conditions);
        branch->id = node->id;
        copy_block(c, &node->body, &branch->body);
        copy_block(c, &node->otherwise, &branch->otherwise);
    }
}

void quoin_coarsen(quoin_job *job, quoin_ir_function *function) {
    if (!is_worth_coarsening(job->manifest, function))
        return;
    quoin_ir_function *coarsened = quoin_arena_copy(job->arena, function, sizeof *function);
    coarsened->body = (quoin_ir_block){0};
    uint32_t node_count = ITEMS * function->node_count;
    coarsener c = {.builder = {.context = job->context, .function = coarsened},
                   .plain_count = function->node_count,
                   .copies = QUOIN_NEW_ARRAY(job->arena, quoin_ir_node *, node_count)};
    copy_block(&c, &function->body, &coarsened->body);
    coarsened->node_count = node_count;
    job->program.coarsened = coarsened;
    job->manifest->flags |= QUOIN_MANIFEST_COARSENED;
}
