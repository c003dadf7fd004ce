#include "compiler/ir/verify.h"

#include "compiler/ir/product.h"

typedef quoin_ir_verifier verifier;

static void require(const verifier *v, const quoin_ir_node *node, bool holds, const char *what) {
    if (!holds)
        quoin_raise(v->context, node->location, "internal error in '%s' after %s: %%%u (%s) has %s",
                    v->function->name, v->after, node->id, quoin_ir_ops[node->op].name, what);
}

static bool is_visible(const verifier *v, const quoin_ir_node *node) {
    return node && node->id < v->function->node_count && v->visible[node->id] == node;
}

/* ---- Types ---- */

/* The first T of a node sets *t, which is VOID until then. */
static bool allows(const quoin_ir_node *node, quoin_ir_type_set set, quoin_ir_type type,
                   quoin_ir_type *t) {
    if (set == QUOIN_IR_SET_ADDRESS)
        return type == (node->root ? QUOIN_IR_I64 : QUOIN_IR_PTR);
    if (set != QUOIN_IR_SET_T)
        return (set & QUOIN_IR_SET_OF(type)) != 0;
    if (*t != QUOIN_IR_VOID)
        return type == *t;
    *t = type;
    return (quoin_ir_ops[node->op].t & QUOIN_IR_SET_OF(type)) != 0;
}

static bool matches_signature(const quoin_ir_node *node) {
    const quoin_ir_op_info *info = &quoin_ir_ops[node->op];
    quoin_ir_type t = QUOIN_IR_VOID;
    for (uint32_t i = 0; i < node->operand_count; i++)
        if (!allows(node, info->operands[QUOIN_MIN(i, info->operand_count - 1)],
                    node->operands[i]->type, &t))
            return false;
    return allows(node, info->result, node->type, &t);
}

static bool operands_match(const quoin_ir_node *node, const quoin_ir_type *types, uint32_t count) {
    for (uint32_t i = 0; i < node->operand_count && i < count; i++)
        if (node->operands[i]->type != types[i])
            return false;
    return node->operand_count == count;
}

static bool can_extract(const quoin_ir_node *from, uint64_t index, quoin_ir_type type) {
    if (from->op == QUOIN_OP_CALL)
        return index < from->callee->result_count && from->callee->result_types[index] == type;
    if (quoin_ir_is(from, QUOIN_CLASS_PRODUCT)) {
        quoin_ir_matrix to = quoin_ir_product_of(from).to;
        return !to.reference && index < quoin_ir_matrix_value_count(&to) && type == QUOIN_IR_F32;
    }
    return from->op == QUOIN_OP_LOAD && index < from->access.lanes && from->type == type;
}

/* The rules that a signature cannot state, as they relate a node to something else. */
static bool matches_context(const verifier *v, const quoin_ir_node *node) {
    quoin_ir_type type = node->type;
    quoin_ir_type a = node->operand_count ? node->operands[0]->type : QUOIN_IR_VOID;
    switch (node->op) {
    case QUOIN_OP_GET: return type == node->target->type;
    case QUOIN_OP_SET: return a == node->target->type;
    case QUOIN_OP_EXTRACT: return can_extract(node->operands[0], node->immediate, type);
    case QUOIN_OP_FCONV: return a != type;
    case QUOIN_OP_BITCAST: return a != type && quoin_ir_type_bits(a) == quoin_ir_type_bits(type);
    case QUOIN_OP_STORE: return node->operand_count == 1U + node->access.lanes;
    case QUOIN_OP_ATOMIC:
        return node->operand_count == (node->immediate == QUOIN_COMBINE_COMPARE_EXCHANGE ? 3 : 2);
    case QUOIN_OP_CALL:
        return node->callee &&
               operands_match(node, node->callee->parameter_types, node->callee->parameter_count);
    case QUOIN_OP_RETURN:
        return operands_match(node, v->function->result_types, v->function->result_count);
    case QUOIN_OP_PARAM:
        return node->immediate < v->function->parameter_count &&
               v->function->parameter_types[node->immediate] == type;
    default: return true;
    }
}

/* ---- Stages ---- */

static void verify_access_stage(const verifier *v, const quoin_ir_node *node) {
    quoin_ir_stage stage = v->function->stage;
    require(v, node, stage < QUOIN_STAGE_RESOLVED || node->root, "no root");
    if (node->op != QUOIN_OP_LOAD && node->op != QUOIN_OP_STORE)
        return;
    require(v, node,
            stage < QUOIN_STAGE_LOWERED || !quoin_ir_is_misaligned(node) ||
                (node->op == QUOIN_OP_LOAD && v->loads_misaligned),
            "misaligned elements");
    const quoin_ir_node *moved = node->op == QUOIN_OP_STORE ? node->operands[1] : node;
    require(v, node, stage < QUOIN_STAGE_TARGET || !quoin_ir_is_tile(moved->type),
            "a tile in memory");
}

static void verify_stage(const verifier *v, const quoin_ir_node *node,
                         const quoin_ir_node *innermost) {
    quoin_ir_stage stage = v->function->stage, removed_at = quoin_ir_ops[node->op].removed_at;
    require(v, node, !removed_at || stage < removed_at, "outlived the pass that removes it");
    require(v, node, stage < QUOIN_STAGE_RESOLVED || node->type != QUOIN_IR_PTR, "a pointer");
    if (quoin_ir_is_access(node))
        verify_access_stage(v, node);
    else if (node->op == QUOIN_OP_CALL)
        require(v, node,
                (stage < QUOIN_STAGE_RESOLVED || node->callee->stage != QUOIN_STAGE_SOURCE) &&
                    !node->loans == !node->callee->view_count,
                "a callee that should be inlined");
    else if (node->op == QUOIN_OP_RETURN)
        require(v, node, node->operand_count > 0, "no place in a function without results");
    else if (node->op == QUOIN_OP_EXIT && stage >= QUOIN_STAGE_FLATTENED)
        require(v, node, node->target == innermost, "a target that is not the innermost");
}

/* ---- Structure ---- */

static void verify_operands(const verifier *v, const quoin_ir_node *node) {
    uint32_t listed = quoin_ir_ops[node->op].operand_count;
    require(v, node,
            quoin_ir_has(node, QUOIN_IR_VARIADIC) ? node->operand_count + 1 >= listed
                                                  : node->operand_count == listed,
            "the wrong number of operands");
    for (uint32_t i = 0; i < node->operand_count; i++) {
        const quoin_ir_node *operand = node->operands[i];
        if (operand && quoin_ir_is_const(operand))
            continue;
        require(v, node, is_visible(v, operand), "an operand out of scope");
        require(v, node, operand->op != QUOIN_OP_VAR, "a variable as an operand");
    }
}

/* What passes assume of the fields that have no type. */
static void verify_form(const verifier *v, const quoin_ir_node *node) {
    require(v, node, !v->visible[node->id], "the id of another node");
    require(v, node, node->op != QUOIN_OP_CONST && node->op != QUOIN_OP_TUPLE,
            "no place in a block");
    require(v, node, !node->next || !quoin_ir_has(node, QUOIN_IR_ENDS), "a node after it");
    require(v, node,
            quoin_ir_has(node, QUOIN_IR_BODY) || !(node->body.first || node->otherwise.first),
            "a block");
    require(v, node, quoin_ir_is_access(node) == (node->access.lanes != 0),
            "an access that its operation does not match");
    require(v, node, node->root || !quoin_ir_is(node, QUOIN_CLASS_ROOT), "no root");
    require(v, node,
            !node->target || !quoin_ir_is(node, QUOIN_CLASS_VARIABLE) ||
                node->target->item == node->item,
            "another work-item's variable");
    for (uint32_t i = 0; i < node->operand_count; i++) {
        uint32_t item = node->op == QUOIN_OP_PREDICATED ? i : node->item;
        require(v, node, quoin_ir_is_const(node->operands[i]) || node->operands[i]->item == item,
                "another work-item's operand");
    }
}

static bool is_exit_target(const quoin_ir_node *node) {
    return node->op == QUOIN_OP_LOOP || node->op == QUOIN_OP_BLOCK;
}

static void verify_node(const verifier *v, const quoin_ir_node *node,
                        const quoin_ir_node *innermost) {
    require(v, node, node->id < v->function->node_count, "another function's id");
    verify_operands(v, node);
    if (node->op == QUOIN_OP_GET || node->op == QUOIN_OP_SET)
        require(v, node, is_visible(v, node->target) && node->target->op == QUOIN_OP_VAR,
                "a variable out of scope");
    if (node->op == QUOIN_OP_EXIT) {
        require(v, node, is_visible(v, node->target) && is_exit_target(node->target),
                "a target that does not enclose it");
        require(v, node, !node->next, "a node after it");
    }
    require(v, node, matches_signature(node) && matches_context(v, node), "the wrong types");
    if (QUOIN_ASSERTIONS)
        verify_form(v, node);
    if (QUOIN_ASSERTIONS && v->function->stage != QUOIN_STAGE_SOURCE)
        verify_stage(v, node, innermost);
}

/* innermost is the LOOP or BLOCK around the block, if there is one. */
static void verify_block(const verifier *v, const quoin_ir_block *block,
                         const quoin_ir_node *innermost) {
    QUOIN_IR_EACH (node, block) {
        verify_node(v, node, innermost);
        require(v, node, node->next || block->last == node, "a block that ends elsewhere");
        v->visible[node->id] = node;
        if (node->body.first || node->otherwise.first) {
            verify_block(v, &node->body, is_exit_target(node) ? node : innermost);
            verify_block(v, &node->otherwise, innermost);
        }
        if (is_exit_target(node))
            v->visible[node->id] = NULL;
    }
    QUOIN_IR_EACH (node, block)
        v->visible[node->id] = NULL;
}

void quoin_ir_verify(verifier *v, const quoin_ir_function *function) {
    /* A walk that succeeds leaves the table empty, so it can be used again. */
    if (function->node_count > v->capacity) {
        v->capacity = QUOIN_MAX(function->node_count, 2 * v->capacity);
        v->visible = QUOIN_NEW_ARRAY(&v->context->arena, const quoin_ir_node *, v->capacity);
    }
    v->function = function;
    verify_block(v, &function->body, NULL);
}

void quoin_ir_verify_module(quoin_context *context, const quoin_ir_module *module) {
    verifier v = {.context = context, .after = "the front end"};
    for (size_t i = 0; i < module->functions.count; i++)
        quoin_ir_verify(&v, module->functions.items[i]);
}
