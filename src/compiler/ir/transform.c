#include "compiler/ir/transform.h"

void quoin_ir_walk(const quoin_ir_block *block, void (*visit)(void *state, quoin_ir_node *node),
                   void *state) {
    QUOIN_IR_EACH (node, block) {
        visit(state, node);
        if (node->body.first)
            quoin_ir_walk(&node->body, visit, state);
        if (node->otherwise.first)
            quoin_ir_walk(&node->otherwise, visit, state);
    }
}

bool quoin_ir_has_loop(const quoin_ir_block *block) {
    QUOIN_IR_EACH (node, block)
        if (node->op == QUOIN_OP_LOOP || quoin_ir_has_loop(&node->body) ||
            quoin_ir_has_loop(&node->otherwise))
            return true;
    return false;
}

typedef struct transformer {
    quoin_ir_builder builder;
    quoin_ir_node **replacements; /* by the id of a node that was there at the start */
    quoin_ir_replacer *replace;
    void *state;
} transformer;

static void transform_block(transformer *t, quoin_ir_block *block) {
    quoin_ir_node *next = block->first;
    *block = (quoin_ir_block){0};
    while (next) {
        quoin_ir_node *node = next;
        next = node->next;
        for (uint32_t i = 0; i < node->operand_count; i++)
            if (!quoin_ir_is_const(node->operands[i]))
                node->operands[i] = t->replacements[node->operands[i]->id];

        t->builder.block = block;
        t->builder.location = node->location;
        bool unpacks = node->op == QUOIN_OP_EXTRACT && node->operands[0]->op == QUOIN_OP_TUPLE;
        quoin_ir_node *result = unpacks ? node->operands[0]->operands[node->immediate]
                                        : t->replace(t->state, &t->builder, node);
        t->replacements[node->id] = result;
        if (result == node) {
            quoin_ir_append(block, node);
            if (quoin_ir_has(node, QUOIN_IR_BODY)) {
                transform_block(t, &node->body);
                transform_block(t, &node->otherwise);
            }
        }
    }
}

void quoin_ir_transform(quoin_context *context, quoin_ir_function *function,
                        quoin_ir_replacer *replace, void *state) {
    transformer t = {{.context = context, .function = function},
                     QUOIN_NEW_ARRAY(&context->arena, quoin_ir_node *, function->node_count),
                     replace,
                     state};
    transform_block(&t, &function->body);
}

void quoin_ir_prepend(quoin_ir_block *block, quoin_ir_block start) {
    if (!start.first)
        return;
    start.last->next = block->first;
    *block = (quoin_ir_block){start.first, block->last ? block->last : start.last};
}

quoin_ir_node *quoin_ir_tuple(quoin_ir_builder *builder, size_t count,
                              quoin_ir_node *const *values) {
    return quoin_ir_make(builder, QUOIN_OP_TUPLE, QUOIN_IR_VOID, count, values);
}

quoin_ir_node *quoin_ir_lane_of(quoin_ir_builder *builder, quoin_ir_node *load, uint32_t index) {
    return load->access.lanes > 1 ? quoin_ir_extract(builder, load->type, load, index) : load;
}

quoin_ir_node *quoin_ir_from_lanes(quoin_ir_builder *builder, size_t count,
                                   quoin_ir_node *const *lanes) {
    return count == 1 ? lanes[0] : quoin_ir_tuple(builder, count, lanes);
}

static quoin_ir_type integer_like(quoin_ir_type type) {
    return quoin_ir_type_bits(type) == 32 ? QUOIN_IR_I32 : QUOIN_IR_I64;
}

quoin_ir_node *quoin_ir_recast(quoin_ir_builder *builder, quoin_ir_node *value,
                               quoin_ir_type type) {
    if (value->type == type)
        return value;
    quoin_ir_type from = integer_like(value->type), to = integer_like(type);
    if (value->type != from)
        value = quoin_ir_convert(
            builder, value->type == QUOIN_IR_PTR ? QUOIN_OP_PTR_TO_INT : QUOIN_OP_BITCAST, from,
            value);
    if (from != to)
        value = quoin_ir_convert(builder, to == QUOIN_IR_I64 ? QUOIN_OP_ZEXT : QUOIN_OP_TRUNC, to,
                                 value);
    if (type != to)
        value = quoin_ir_convert(
            builder, type == QUOIN_IR_PTR ? QUOIN_OP_INT_TO_PTR : QUOIN_OP_BITCAST, type, value);
    return value;
}

quoin_ir_node *quoin_ir_with_const(quoin_ir_builder *builder, quoin_ir_op op, quoin_ir_node *a,
                                   uint64_t b) {
    return quoin_ir_binary(builder, op, a, quoin_ir_const(builder, a->type, b));
}

quoin_ir_node *quoin_ir_access_element(quoin_ir_builder *builder, quoin_ir_root *root,
                                       quoin_ir_node *offset, uint32_t size, quoin_ir_type type,
                                       quoin_ir_node *value) {
    quoin_ir_node *operands[] = {offset, value};
    quoin_ir_node *node = value ? quoin_ir_emit(builder, QUOIN_OP_STORE, QUOIN_IR_VOID, 2, operands)
                                : quoin_ir_emit(builder, QUOIN_OP_LOAD, type, 1, operands);
    node->root = root;
    node->access = (quoin_ir_access){.space = root->space,
                                     .element_size = (uint8_t)size,
                                     .lanes = 1,
                                     .alignment = (uint16_t)size};
    return node;
}
