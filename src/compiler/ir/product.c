#include "compiler/ir/product.h"

/* The bits of the constant that describes a matrix, and of the node's immediate. */
enum { TYPE_SHIFT = 4, ROWS_SHIFT = 16, COLUMNS_SHIFT = 32, TRANSPOSED = 1 << 8, SPREAD = 1 << 9 };
enum { ADDS = 1 << 0, ALLOWS_TF32 = 1 << 1, PATH_SHIFT = 2, PATH_MASK = 7, STAGES_SHIFT = 5 };

static bool has_b(quoin_ir_op op) {
    return op == QUOIN_OP_MATMUL || op == QUOIN_OP_MULTIPLY;
}

uint32_t quoin_ir_matrix_value_count(const quoin_ir_matrix *matrix) {
    switch (matrix->kind) {
    case QUOIN_MATRIX_SHARE: return matrix->reference ? 0 : matrix->rows * matrix->columns;
    case QUOIN_MATRIX_WINDOW: return QUOIN_WINDOW_VALUES;
    case QUOIN_MATRIX_PANEL: return 1;
    default: return 0;
    }
}

static quoin_ir_matrix take_matrix(quoin_ir_node *const **next) {
    uint64_t bits = (*(*next)++)->immediate;
    quoin_ir_matrix matrix = {.kind = (quoin_ir_matrix_kind)(bits & 15),
                              .type = (quoin_abi_type)(bits >> TYPE_SHIFT & 15),
                              .is_transposed = (bits & TRANSPOSED) != 0,
                              .rows = (uint16_t)(bits >> ROWS_SHIFT),
                              .columns = (uint16_t)(bits >> COLUMNS_SHIFT)};
    matrix.reference = bits & SPREAD ? NULL : *(*next)++;
    matrix.values = *next;
    *next += quoin_ir_matrix_value_count(&matrix);
    return matrix;
}

quoin_ir_product quoin_ir_product_of(const quoin_ir_node *node) {
    QUOIN_ASSERT(quoin_ir_is(node, QUOIN_CLASS_PRODUCT));
    quoin_ir_node *const *next = node->operands;
    quoin_ir_product product = {
        .adds = (node->immediate & ADDS) != 0,
        .allows_tf32 = (node->immediate & ALLOWS_TF32) != 0,
        .path = (quoin_ir_product_path)(node->immediate >> PATH_SHIFT & PATH_MASK),
        .stages = (uint32_t)(node->immediate >> STAGES_SHIFT)};
    product.to = take_matrix(&next);
    product.a = take_matrix(&next);
    if (has_b(node->op))
        product.b = take_matrix(&next);
    if (node->op == QUOIN_OP_MATMUL)
        product.depth = *next++;
    QUOIN_ASSERT(next == node->operands + node->operand_count);
    return product;
}

typedef QUOIN_LIST(quoin_ir_node *) node_list;

static void put_matrix(quoin_ir_builder *b, node_list *operands, const quoin_ir_matrix *matrix) {
    quoin_arena *arena = &b->context->arena;
    uint64_t bits = matrix->kind | matrix->type << TYPE_SHIFT |
                    (matrix->is_transposed ? TRANSPOSED : 0) | (matrix->reference ? 0 : SPREAD) |
                    (uint64_t)matrix->rows << ROWS_SHIFT |
                    (uint64_t)matrix->columns << COLUMNS_SHIFT;
    QUOIN_PUSH(arena, *operands, quoin_ir_const(b, QUOIN_IR_I64, bits));
    if (matrix->reference)
        QUOIN_PUSH(arena, *operands, matrix->reference);
    for (uint32_t i = 0; i < quoin_ir_matrix_value_count(matrix); i++)
        QUOIN_PUSH(arena, *operands, matrix->values[i]);
}

quoin_ir_node *quoin_ir_emit_product(quoin_ir_builder *builder, quoin_ir_op op,
                                     const quoin_ir_product *product) {
    node_list operands = {0};
    put_matrix(builder, &operands, &product->to);
    put_matrix(builder, &operands, &product->a);
    if (has_b(op))
        put_matrix(builder, &operands, &product->b);
    if (op == QUOIN_OP_MATMUL)
        QUOIN_PUSH(&builder->context->arena, operands, product->depth);
    quoin_ir_node *node = quoin_ir_emit(builder, op, QUOIN_IR_VOID, operands.count, operands.items);
    node->immediate = (product->adds ? ADDS : 0) | (product->allows_tf32 ? ALLOWS_TF32 : 0) |
                      product->path << PATH_SHIFT | product->stages << STAGES_SHIFT;
    return node;
}

const char *quoin_ir_product_name(const quoin_ir_node *node) {
    switch (node->op) {
    case QUOIN_OP_MATMUL: return "quoin_matmul";
    case QUOIN_OP_FETCH: return "quoin_fetch";
    case QUOIN_OP_DEPOSIT: return "quoin_store";
    default: return node->immediate & ADDS ? "quoin_multiply_add" : "quoin_multiply";
    }
}

quoin_ir_extents quoin_ir_matrix_extents(const quoin_ir_matrix *matrix, uint32_t group_items) {
    if (matrix->kind == QUOIN_MATRIX_SHARE)
        return (quoin_ir_extents){matrix->rows * (group_items / QUOIN_IR_ROW_ITEMS),
                                  matrix->columns * QUOIN_IR_ROW_ITEMS};
    return matrix->is_transposed ? (quoin_ir_extents){matrix->columns, matrix->rows}
                                 : (quoin_ir_extents){matrix->rows, matrix->columns};
}

bool quoin_ir_has_products(const quoin_ir_block *block) {
    QUOIN_IR_EACH (node, block)
        if (quoin_ir_is(node, QUOIN_CLASS_PRODUCT) || quoin_ir_has_products(&node->body) ||
            quoin_ir_has_products(&node->otherwise))
            return true;
    return false;
}
