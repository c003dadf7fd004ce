/* verify.c: catches the compiler's own mistakes before they become wrong code. */
#include "compiler/ir/ir.h"

typedef struct verifier {
    quoin_context *context;
    const quoin_ir_function *function;
    const quoin_ir_node **visible; /* by id: the node, while it is in scope */
} verifier;

static void require(const verifier *v, const quoin_ir_node *node, bool holds, const char *what) {
    if (!holds)
        quoin_raise(v->context, node->location, "internal error in '%s': %%%u (%s) has %s",
                    v->function->name, node->id, quoin_ir_ops[node->op].name, what);
}

static bool is_visible(const verifier *v, const quoin_ir_node *node) {
    return node && node->id < v->function->node_count && v->visible[node->id] == node;
}

static bool within(quoin_ir_op op, quoin_ir_op first, quoin_ir_op last) {
    return op >= first && op <= last;
}

static bool operands_have(const quoin_ir_node *node, uint32_t first, quoin_ir_type type) {
    for (uint32_t i = first; i < node->operand_count; i++)
        if (node->operands[i]->type != type)
            return false;
    return true;
}

static bool operands_match(const quoin_ir_node *node, const quoin_ir_type *types, uint32_t count) {
    for (uint32_t i = 0; i < node->operand_count && i < count; i++)
        if (node->operands[i]->type != types[i])
            return false;
    return node->operand_count == count;
}

static bool types_agree(const verifier *v, const quoin_ir_node *node) {
    quoin_ir_op op = node->op;
    quoin_ir_type type = node->type;
    quoin_ir_type a = node->operand_count > 0 ? node->operands[0]->type : QUOIN_IR_VOID;
    quoin_ir_type b = node->operand_count > 1 ? node->operands[1]->type : QUOIN_IR_VOID;

    if (quoin_ir_is_access(node) && a != (node->root ? QUOIN_IR_I64 : QUOIN_IR_PTR))
        return false;
    if (within(op, QUOIN_OP_ADD, QUOIN_OP_POPCOUNT))
        return operands_have(node, 0, type) &&
               (quoin_ir_is_integer(type) ||
                (type == QUOIN_IR_BOOL && within(op, QUOIN_OP_AND, QUOIN_OP_XOR)));
    if (within(op, QUOIN_OP_FADD, QUOIN_OP_RINT))
        return operands_have(node, 0, type) && quoin_ir_is_float(type);
    if (within(op, QUOIN_OP_EQ, QUOIN_OP_ULE))
        return type == QUOIN_IR_BOOL && a == b &&
               (quoin_ir_is_integer(a) || (a == QUOIN_IR_BOOL && op <= QUOIN_OP_NE));
    if (within(op, QUOIN_OP_FEQ, QUOIN_OP_FLE))
        return type == QUOIN_IR_BOOL && a == b && quoin_ir_is_float(a);

    switch (op) {
    case QUOIN_OP_VAR: return a == type && type != QUOIN_IR_VOID;
    case QUOIN_OP_GET: return type == node->target->type;
    case QUOIN_OP_SET: return a == node->target->type;
    case QUOIN_OP_IF:
    case QUOIN_OP_BALLOT:
    case QUOIN_OP_NOT: return a == QUOIN_IR_BOOL;
    case QUOIN_OP_SELECT: return a == QUOIN_IR_BOOL && operands_have(node, 1, type);
    case QUOIN_OP_SEXT:
    case QUOIN_OP_ZEXT: return a == QUOIN_IR_I32 && type == QUOIN_IR_I64;
    case QUOIN_OP_TRUNC: return a == QUOIN_IR_I64 && type == QUOIN_IR_I32;
    case QUOIN_OP_STOF:
    case QUOIN_OP_UTOF: return quoin_ir_is_integer(a) && quoin_ir_is_float(type);
    case QUOIN_OP_FTOS:
    case QUOIN_OP_FTOU: return quoin_ir_is_float(a) && quoin_ir_is_integer(type);
    case QUOIN_OP_FCONV: return quoin_ir_is_float(a) && quoin_ir_is_float(type) && a != type;
    case QUOIN_OP_BITCAST: return a != type && quoin_ir_type_bits(a) == quoin_ir_type_bits(type);
    case QUOIN_OP_POINTER:
    case QUOIN_OP_INT_TO_PTR: return a == QUOIN_IR_I64 && type == QUOIN_IR_PTR;
    case QUOIN_OP_PTR_ADD: return a == QUOIN_IR_PTR && b == QUOIN_IR_I64 && type == QUOIN_IR_PTR;
    case QUOIN_OP_PTR_DIFF:
    case QUOIN_OP_PTR_TO_INT: return operands_have(node, 0, QUOIN_IR_PTR) && type == QUOIN_IR_I64;
    case QUOIN_OP_LOAD: return quoin_ir_is_access(node) && type > QUOIN_IR_BOOL;
    case QUOIN_OP_STORE:
        return node->operand_count == node->access.lanes + 1U && b > QUOIN_IR_BOOL &&
               operands_have(node, 1, b);
    case QUOIN_OP_ATOMIC: return quoin_ir_is_access(node) && operands_have(node, 1, type);
    case QUOIN_OP_SHUFFLE:
    case QUOIN_OP_SHUFFLE_XOR: return a == type && b == QUOIN_IR_I32;
    case QUOIN_OP_CALL:
        return operands_match(node, node->callee->parameter_types, node->callee->parameter_count);
    case QUOIN_OP_RETURN:
        return operands_match(node, v->function->result_types, v->function->result_count);
    case QUOIN_OP_PARAM:
        return node->immediate < v->function->parameter_count &&
               v->function->parameter_types[node->immediate] == type;
    default: return true;
    }
}

static void verify_node(const verifier *v, const quoin_ir_node *node) {
    int operand_count = quoin_ir_ops[node->op].operand_count;
    require(v, node, node->id < v->function->node_count, "another function's id");
    require(v, node, operand_count == QUOIN_IR_ANY || (int)node->operand_count == operand_count,
            "the wrong number of operands");
    for (uint32_t i = 0; i < node->operand_count; i++) {
        const quoin_ir_node *operand = node->operands[i];
        require(v, node, operand && (quoin_ir_is_const(operand) || is_visible(v, operand)),
                "an operand out of scope");
        require(v, node, operand->op != QUOIN_OP_VAR, "a variable as an operand");
    }
    if (node->op == QUOIN_OP_GET || node->op == QUOIN_OP_SET)
        require(v, node, is_visible(v, node->target) && node->target->op == QUOIN_OP_VAR,
                "a variable out of scope");
    if (node->op == QUOIN_OP_EXIT)
        require(v, node, is_visible(v, node->target) && !node->next, "a misplaced target");
    require(v, node, types_agree(v, node), "the wrong types");
}

static void verify_block(const verifier *v, const quoin_ir_block *block) {
    QUOIN_IR_EACH (node, block) {
        verify_node(v, node);
        v->visible[node->id] = node;
        verify_block(v, &node->body);
        verify_block(v, &node->otherwise);
        if (node->op == QUOIN_OP_LOOP || node->op == QUOIN_OP_BLOCK)
            v->visible[node->id] = NULL;
    }
    QUOIN_IR_EACH (node, block)
        v->visible[node->id] = NULL;
}

void quoin_ir_verify(quoin_context *context, const quoin_ir_function *function) {
    verifier v = {context, function,
                  QUOIN_NEW_ARRAY(&context->arena, const quoin_ir_node *, function->node_count)};
    verify_block(&v, &function->body);
}
