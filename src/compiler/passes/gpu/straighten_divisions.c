/* straighten_divisions.c: divides floats without a branch, in loops that gather.
 *
 * CUDA's correctly rounded division has a slow path, and no load is moved across the branch to it.
 * So the trips of a loop that divides wait for memory one after another. Where they wait for a
 * gather, a longer sequence in double precision is faster. It gives the same bits.
 */
#include "compiler/passes/passes.h"

static bool loads_buffer(const quoin_ir_node *node) {
    return node->op == QUOIN_OP_LOAD && node->root->kind == QUOIN_ROOT_BUFFER;
}

/* `is_loaded`, by id, marks the values that follow from a load of the same trip. */
static bool gathers(const quoin_ir_block *block, bool *is_loaded) {
    bool found = false;
    QUOIN_IR_EACH (node, block) {
        for (uint32_t i = 0; i < node->operand_count; i++)
            is_loaded[node->id] |=
                !quoin_ir_is_const(node->operands[i]) && is_loaded[node->operands[i]->id];
        found |= loads_buffer(node) && is_loaded[node->id];
        is_loaded[node->id] |= loads_buffer(node);
        if (node->op != QUOIN_OP_LOOP) {
            found |= gathers(&node->body, is_loaded);
            found |= gathers(&node->otherwise, is_loaded);
        }
    }
    return found;
}

static void forget(const quoin_ir_block *block, bool *is_loaded) {
    QUOIN_IR_EACH (node, block) {
        is_loaded[node->id] = false;
        if (node->op != QUOIN_OP_LOOP) {
            forget(&node->body, is_loaded);
            forget(&node->otherwise, is_loaded);
        }
    }
}

static void straighten(const quoin_ir_block *block, bool is_wanted, bool *is_loaded) {
    QUOIN_IR_EACH (node, block) {
        if (is_wanted && node->op == QUOIN_OP_FDIV && node->type == QUOIN_IR_F32) {
            node->op = QUOIN_OP_NATIVE;
            node->text = "q_divide($0, $1)";
        }
        bool is_wanted_inside = is_wanted;
        if (node->op == QUOIN_OP_LOOP) {
            is_wanted_inside = node->loop_bound && node->immediate != QUOIN_IR_NEVER_UNROLL &&
                               gathers(&node->body, is_loaded);
            forget(&node->body, is_loaded);
        }
        straighten(&node->body, is_wanted_inside, is_loaded);
        straighten(&node->otherwise, is_wanted, is_loaded);
    }
}

/* Only the GPUs for data centres compute doubles at half the rate of floats. */
static bool has_fast_doubles(const quoin_target *target) {
    return target->version == 70 || target->version == 80 || target->version == 90 ||
           target->version == 100;
}

void quoin_straighten_divisions(quoin_job *job, quoin_ir_function *entry) {
    if (has_fast_doubles(&job->program.target) && !job->module->fast_math)
        straighten(&entry->body, false, QUOIN_NEW_ARRAY(job->arena, bool, entry->node_count));
}
