/* axis.c: many kernels take get_global_id(0) as a matrix's row. Neighbours along x are then a whole
 * row apart in memory, and neighbours along y are consecutive.
 *
 * So this estimates, for each axis, what every value gains from one work-item to the next, and from
 * that the cost of the accesses. Either axis gives the right results, so the estimate may ignore
 * wrapping, clamping and control flow.
 */
#include "compiler/passes/cpu/axis.h"

#include "compiler/ir/transform.h"

enum { FAR = 1 << 12 }; /* a step that is at least this, or irregular */
enum { GATHER_COST = 8, SCATTER_COST = 24, GUESSED_TRIPS = 8, MAX_REPEATS = 1 << 12 };

typedef struct estimate {
    uint32_t axis;
    uint32_t *steps; /* by node, without their signs */
} estimate;

static uint32_t step_of(const estimate *s, const quoin_ir_node *node) {
    return quoin_ir_is_const(node) ? 0 : s->steps[node->id];
}

static uint64_t find_step(const estimate *s, const quoin_ir_node *node) {
    uint64_t most = 0;
    for (uint32_t i = 0; i < node->operand_count; i++)
        most = QUOIN_MAX(most, step_of(s, node->operands[i]));
    const quoin_ir_node *factor = node->operand_count > 1 ? node->operands[1] : node;
    bool is_small = quoin_ir_is_const(factor) && factor->immediate < FAR;
    switch (node->op) {
    case QUOIN_OP_GLOBAL_ID:
    case QUOIN_OP_LOCAL_ID: return node->immediate == s->axis;
    case QUOIN_OP_VAR: return QUOIN_MAX(most, step_of(s, node));
    case QUOIN_OP_GET: return step_of(s, node->target);
    case QUOIN_OP_MUL: return most * (is_small ? factor->immediate : FAR);
    case QUOIN_OP_SHL:
        return is_small && factor->immediate < 32 ? most << factor->immediate : most * FAR;
    case QUOIN_OP_SELECT:
        return QUOIN_MAX(step_of(s, node->operands[1]), step_of(s, node->operands[2]));
    case QUOIN_OP_ATOMIC: return FAR;
    case QUOIN_OP_LOAD: return node->root->kind == QUOIN_ROOT_PRIVATE ? FAR : most * FAR;
    default: return quoin_ir_is(node, QUOIN_CLASSES_ALU) ? most : most * FAR;
    }
}

static uint64_t access_cost(const estimate *s, const quoin_ir_node *node) {
    uint32_t step = step_of(s, node->operands[0]);
    if (node->op == QUOIN_OP_ATOMIC)
        return SCATTER_COST;
    if (node->root->kind == QUOIN_ROOT_PRIVATE
            ? !step
            : step <= 4u * node->access.element_size * node->access.lanes)
        return 1;
    return node->op == QUOIN_OP_STORE ? SCATTER_COST : GATHER_COST;
}

static uint64_t block_cost(estimate *s, const quoin_ir_block *block, uint64_t repeats) {
    uint64_t cost = 0;
    QUOIN_IR_EACH (node, block) {
        uint64_t step = find_step(s, node);
        s->steps[node->id] = (uint32_t)QUOIN_MIN(step, FAR);
        if (node->op == QUOIN_OP_SET)
            s->steps[node->target->id] = QUOIN_MAX(step_of(s, node->target), step_of(s, node));
        if (quoin_ir_is_access(node) && node->root->kind != QUOIN_ROOT_ARGUMENTS)
            cost += repeats * access_cost(s, node);
        bool repeats_more = node->op == QUOIN_OP_LOOP && repeats < MAX_REPEATS;
        cost += block_cost(s, &node->body, repeats_more ? repeats * GUESSED_TRIPS : repeats);
        cost += block_cost(s, &node->otherwise, repeats);
    }
    return cost;
}

static uint64_t cost_along(quoin_context *context, const quoin_ir_function *entry, uint32_t axis) {
    estimate s = {axis, QUOIN_NEW_ARRAY(&context->arena, uint32_t, entry->node_count + 1)};
    block_cost(&s, &entry->body, 1); /* so that variables have the steps of later trips too */
    return block_cost(&s, &entry->body, 1);
}

static void note_y(void *state, quoin_ir_node *node) {
    *(bool *)state |=
        (node->op == QUOIN_OP_GLOBAL_ID || node->op == QUOIN_OP_LOCAL_ID) && node->immediate == 1;
}

bool quoin_prefers_lanes_along_y(quoin_context *context, const quoin_ir_function *entry) {
    bool uses_y = false;
    quoin_ir_walk(&entry->body, note_y, &uses_y);
    return uses_y && 3 * cost_along(context, entry, 1) < 2 * cost_along(context, entry, 0);
}
