#include "compiler/ir/build.h"

#include <string.h>

quoin_ir_function *quoin_ir_function_create(quoin_context *context, quoin_ir_module *module,
                                            const char *name) {
    quoin_ir_function *function = QUOIN_NEW(&context->arena, quoin_ir_function);
    function->name = name;
    function->index = (uint32_t)module->functions.count;
    QUOIN_PUSH(&context->arena, module->functions, function);
    return function;
}

quoin_ir_root *quoin_ir_root_create(quoin_context *context, quoin_ir_module *module,
                                    quoin_ir_root_kind kind, const char *name) {
    static const quoin_ir_space spaces[] = {
        [QUOIN_ROOT_PRIVATE] = QUOIN_SPACE_PRIVATE,
        [QUOIN_ROOT_LOCAL] = QUOIN_SPACE_LOCAL,
        [QUOIN_ROOT_TABLE] = QUOIN_SPACE_CONSTANT,
        [QUOIN_ROOT_BUFFER] = QUOIN_SPACE_GLOBAL,
        [QUOIN_ROOT_LOCAL_ARGUMENT] = QUOIN_SPACE_LOCAL,
        [QUOIN_ROOT_ARGUMENTS] = QUOIN_SPACE_CONSTANT,
        [QUOIN_ROOT_PRINT] = QUOIN_SPACE_GLOBAL,
    };
    quoin_ir_root *root = QUOIN_NEW(&context->arena, quoin_ir_root);
    uint32_t index = (uint32_t)module->roots.count;
    /* Addresses lie far apart, and above any that a device gives to a buffer. */
    *root = (quoin_ir_root){.kind = kind,
                            .space = spaces[kind],
                            .name = name,
                            .alignment = 1,
                            .element_size = 1,
                            .address = (UINT64_C(1) << 57) + ((uint64_t)index << 32),
                            .index = index,
                            .parameter = -1};
    QUOIN_PUSH(&context->arena, module->roots, root);
    return root;
}

/* A zeroed node, followed in memory by a copy of the operands. */
static quoin_ir_node *allocate_node(quoin_ir_builder *builder, size_t operand_count,
                                    quoin_ir_node *const *operands) {
    size_t operand_bytes = operand_count * sizeof *operands;
    quoin_ir_node *node =
        quoin_arena_alloc(&builder->context->arena, 1, sizeof *node + operand_bytes);
    if (operand_count)
        memcpy(node + 1, operands, operand_bytes);
    return node;
}

quoin_ir_node *quoin_ir_make(quoin_ir_builder *builder, quoin_ir_op op, quoin_ir_type type,
                             size_t operand_count, quoin_ir_node *const *operands) {
    quoin_ir_node *node = allocate_node(builder, operand_count, operands);
    node->op = op;
    node->type = type;
    node->id = builder->function ? builder->function->node_count++ : 0;
    node->operand_count = (uint32_t)operand_count;
    node->operands = (quoin_ir_node **)(node + 1);
    node->interval = quoin_ir_full_interval(type);
    node->location = builder->location;
    return node;
}

void quoin_ir_append(quoin_ir_block *block, quoin_ir_node *node) {
    if (quoin_ir_block_ended(block))
        return;
    node->next = NULL;
    *(block->last ? &block->last->next : &block->first) = node;
    block->last = node;
}

quoin_ir_node *quoin_ir_emit(quoin_ir_builder *builder, quoin_ir_op op, quoin_ir_type type,
                             size_t operand_count, quoin_ir_node *const *operands) {
    quoin_ir_node *node = quoin_ir_make(builder, op, type, operand_count, operands);
    quoin_ir_append(builder->block, node);
    return node;
}

quoin_ir_node *quoin_ir_clone(quoin_ir_builder *builder, const quoin_ir_node *model) {
    quoin_ir_node *node = allocate_node(builder, model->operand_count, model->operands);
    *node = *model;
    node->id = builder->function->node_count++;
    node->operands = (quoin_ir_node **)(node + 1);
    node->body = node->otherwise = (quoin_ir_block){0};
    node->next = NULL;
    node->location = builder->location;
    quoin_ir_append(builder->block, node);
    return node;
}

quoin_ir_node *quoin_ir_const(quoin_ir_builder *builder, quoin_ir_type type, uint64_t bits) {
    quoin_ir_node *node = quoin_ir_make(builder, QUOIN_OP_CONST, type, 0, NULL);
    node->immediate = bits & quoin_ir_type_mask(type);
    if (quoin_ir_is_integer(type) || type == QUOIN_IR_BOOL) {
        int64_t value = quoin_ir_signed(node);
        uint32_t zeros = value ? (uint32_t)__builtin_ctzll(bits) : quoin_ir_type_bits(type);
        node->interval = (quoin_ir_interval){value, value, zeros};
    }
    return node;
}

quoin_ir_node *quoin_ir_real(quoin_ir_builder *builder, quoin_ir_type type, double value) {
    return quoin_ir_const(builder, type, quoin_ir_real_bits(type, value));
}

quoin_ir_type quoin_ir_result_type(quoin_ir_op op, quoin_ir_node *const *operands) {
    const quoin_ir_op_info *info = &quoin_ir_ops[op];
    if (info->result != QUOIN_IR_SET_T) {
        QUOIN_ASSERT((info->result & (info->result - 1)) == 0); /* the signature gives one type */
        return (quoin_ir_type)__builtin_ctz(info->result);
    }
    uint32_t first = 0;
    while (info->operands[first] != QUOIN_IR_SET_T)
        first++;
    return operands[first]->type;
}

static quoin_ir_node *fold_or_emit(quoin_ir_builder *builder, quoin_ir_op op, quoin_ir_type type,
                                   size_t operand_count, quoin_ir_node *const *operands) {
    uint64_t bits;
    if (quoin_ir_fold(op, type, operands, &bits))
        return quoin_ir_const(builder, type, bits);
    return quoin_ir_emit(builder, op, type, operand_count, operands);
}

quoin_ir_node *quoin_ir_unary(quoin_ir_builder *builder, quoin_ir_op op, quoin_ir_node *a) {
    quoin_ir_node *operands[3] = {a, a, a};
    return fold_or_emit(builder, op, quoin_ir_result_type(op, operands), 1, operands);
}

quoin_ir_node *quoin_ir_binary(quoin_ir_builder *builder, quoin_ir_op op, quoin_ir_node *a,
                               quoin_ir_node *b) {
    quoin_ir_node *operands[] = {a, b};
    return fold_or_emit(builder, op, quoin_ir_result_type(op, operands), 2, operands);
}

quoin_ir_node *quoin_ir_ternary(quoin_ir_builder *builder, quoin_ir_op op, quoin_ir_node *a,
                                quoin_ir_node *b, quoin_ir_node *c) {
    quoin_ir_node *operands[] = {a, b, c};
    return fold_or_emit(builder, op, quoin_ir_result_type(op, operands), 3, operands);
}

quoin_ir_node *quoin_ir_convert(quoin_ir_builder *builder, quoin_ir_op op, quoin_ir_type type,
                                quoin_ir_node *a) {
    return fold_or_emit(builder, op, type, 1, &a);
}

quoin_ir_node *quoin_ir_var(quoin_ir_builder *builder, quoin_ir_node *initial) {
    return quoin_ir_emit(builder, QUOIN_OP_VAR, initial->type, 1, &initial);
}

quoin_ir_node *quoin_ir_get(quoin_ir_builder *builder, quoin_ir_node *variable) {
    quoin_ir_node *node = quoin_ir_emit(builder, QUOIN_OP_GET, variable->type, 0, NULL);
    node->target = variable;
    return node;
}

void quoin_ir_set(quoin_ir_builder *builder, quoin_ir_node *variable, quoin_ir_node *value) {
    quoin_ir_emit(builder, QUOIN_OP_SET, QUOIN_IR_VOID, 1, &value)->target = variable;
}

quoin_ir_node *quoin_ir_if(quoin_ir_builder *builder, quoin_ir_node *condition) {
    return quoin_ir_emit(builder, QUOIN_OP_IF, QUOIN_IR_VOID, 1, &condition);
}

void quoin_ir_begin_if(quoin_ir_builder *builder, quoin_ir_node *condition) {
    builder->block = &quoin_ir_if(builder, condition)->body;
}

void quoin_ir_exit(quoin_ir_builder *builder, quoin_ir_node *target) {
    quoin_ir_emit(builder, QUOIN_OP_EXIT, QUOIN_IR_VOID, 0, NULL)->target = target;
}

quoin_ir_node *quoin_ir_extract(quoin_ir_builder *builder, quoin_ir_type type, quoin_ir_node *from,
                                uint32_t index) {
    quoin_ir_node *node = quoin_ir_emit(builder, QUOIN_OP_EXTRACT, type, 1, &from);
    node->immediate = index;
    return node;
}

void quoin_ir_check_depth(quoin_context *context, size_t depth, quoin_location location) {
    enum { MAX_DEPTH = 600 };
    if (depth > MAX_DEPTH)
        quoin_raise(context, location, "calls and statements nest deeper than the limit of %d",
                    MAX_DEPTH);
}
