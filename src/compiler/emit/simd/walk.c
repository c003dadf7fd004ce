/* walk.c: finds the accesses that walk through memory, a constant step in each trip of an innermost
 * loop.
 *
 * The steps only choose between ways to write an access or a loop, each of which is always right.
 * So this may ignore wrapping, and branches around an assignment.
 */
#include "compiler/emit/simd/simd.h"
#include "compiler/ir/transform.h"

enum { MAX_STEP = 1 << 16 };

const quoin_ir_node *quoin_simd_innermost_loop(const quoin_simd *e) {
    const quoin_simd_target *target = e->targets;
    while (target && target->node->op != QUOIN_OP_LOOP)
        target = target->outer;
    return target ? target->node : NULL;
}

int32_t quoin_simd_trip_step(const quoin_simd *e, const quoin_ir_node *node) {
    return quoin_ir_is_const(node) ? 0 : e->nodes[node->id].trip_step;
}

static bool is_small_constant(const quoin_ir_node *node) {
    return quoin_ir_is_const(node) && quoin_ir_signed(node) >= -MAX_STEP &&
           quoin_ir_signed(node) <= MAX_STEP;
}

/* A variable has a step if the loop's only assignment adds a constant to it. */
static void find_variable_step(void *state, quoin_ir_node *node) {
    quoin_simd *e = state;
    if (node->op == QUOIN_OP_VAR)
        e->nodes[node->id].trip_step = QUOIN_SIMD_NO_STEP;
    if (node->op != QUOIN_OP_SET)
        return;
    int32_t *step = &e->nodes[node->target->id].trip_step;
    const quoin_ir_node *value = node->operands[0];
    if (value->op == QUOIN_OP_CONFINE)
        value = value->operands[0];
    bool counts = value->op == QUOIN_OP_ADD && value->operands[0]->target == node->target &&
                  is_small_constant(value->operands[1]);
    *step = counts && !*step ? (int32_t)quoin_ir_signed(value->operands[1]) : QUOIN_SIMD_NO_STEP;
}

static void forget_variable_step(void *state, quoin_ir_node *node) {
    quoin_simd *e = state;
    if (node->op == QUOIN_OP_SET)
        e->nodes[node->target->id].trip_step = 0;
}

static int64_t step_of(const quoin_simd *e, const quoin_ir_node *node) {
    if (node->op == QUOIN_OP_GET)
        return quoin_simd_trip_step(e, node->target);
    bool changes = node->op == QUOIN_OP_ATOMIC || node->op == QUOIN_OP_VAR;
    for (uint32_t i = 0; i < node->operand_count; i++) {
        if (quoin_simd_trip_step(e, node->operands[i]) == QUOIN_SIMD_NO_STEP)
            return QUOIN_SIMD_NO_STEP;
        changes |= quoin_simd_trip_step(e, node->operands[i]) != 0;
    }
    if (!changes)
        return 0;
    const quoin_ir_node *last = node->operands[node->operand_count - 1];
    int64_t x = quoin_simd_trip_step(e, node->operands[0]), y = quoin_simd_trip_step(e, last);
    switch (node->op) {
    case QUOIN_OP_SEXT:
    case QUOIN_OP_ZEXT:
    case QUOIN_OP_TRUNC:
    case QUOIN_OP_CONFINE: return x;
    case QUOIN_OP_ADD: return x + y;
    case QUOIN_OP_SUB: return x - y;
    case QUOIN_OP_MUL:
        return is_small_constant(last) ? x * quoin_ir_signed(last) : QUOIN_SIMD_NO_STEP;
    case QUOIN_OP_SHL:
        return quoin_ir_is_const(last) && last->immediate <= 16 ? x * (1 << last->immediate)
                                                                : QUOIN_SIMD_NO_STEP;
    default: return QUOIN_SIMD_NO_STEP;
    }
}

static void find_value_step(void *state, quoin_ir_node *node) {
    quoin_simd *e = state;
    int64_t step = step_of(e, node);
    e->nodes[node->id].trip_step =
        step >= -MAX_STEP && step <= MAX_STEP ? (int32_t)step : QUOIN_SIMD_NO_STEP;
}

static bool steps_apart(const quoin_simd *e, const quoin_ir_block *block) {
    QUOIN_IR_EACH (node, block)
        if ((node->op == QUOIN_OP_SET && e->shapes[node->id].is_divergent &&
             quoin_simd_trip_step(e, node->target) != QUOIN_SIMD_NO_STEP) ||
            steps_apart(e, &node->body) || steps_apart(e, &node->otherwise))
            return true;
    return false;
}

static uint32_t count_vector_accesses(const quoin_simd *e, const quoin_ir_block *block) {
    uint32_t count = 0;
    QUOIN_IR_EACH (node, block)
        count += (quoin_ir_is_access(node) && !quoin_simd_is_uniform(e, node->operands[0])) +
                 count_vector_accesses(e, &node->body) + count_vector_accesses(e, &node->otherwise);
    return count;
}

bool quoin_simd_find_steps(quoin_simd *e, const quoin_ir_node *loop) {
    if (quoin_ir_has_loop(&loop->body))
        return false;
    quoin_ir_walk(&loop->body, find_variable_step, e);
    quoin_ir_walk(&loop->body, find_value_step, e);
    e->nodes[loop->id].steps_apart = steps_apart(e, &loop->body);
    e->nodes[loop->id].vector_accesses = count_vector_accesses(e, &loop->body);
    quoin_ir_walk(&loop->body, forget_variable_step, e);
    return true;
}
