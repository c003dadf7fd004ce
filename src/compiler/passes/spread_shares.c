/* spread_shares.c: passes a product each element of its shares, in place of their addresses.
 *
 * The promote pass can then turn the shares into variables. The CPU keeps them in memory, where
 * loops over them need no unrolling. But a kernel's description spreads them on every target, so
 * that a share which no GPU could keep in registers is an error on the CPU too.
 */
#include "compiler/ir/product.h"
#include "compiler/ir/transform.h"
#include "compiler/passes/passes.h"

typedef quoin_ir_node node;

bool quoin_spreads_shares(const quoin_job *job) {
    return !job->target_info->keeps_shares_in_memory || !job->manifest->variant.group_size[0];
}

bool quoin_is_misaligned_share(const node *n) {
    return quoin_ir_moves_share(n) && quoin_ir_is_const(n->operands[0]) &&
           n->operands[0]->immediate % sizeof(float);
}

static bool is_unspread(const quoin_ir_matrix *matrix) {
    return matrix->kind == QUOIN_MATRIX_SHARE && matrix->reference;
}

/* Loads the element if value is NULL, and else stores it. */
static node *access_element(quoin_ir_builder *b, const node *reference, uint32_t index,
                            node *value) {
    node *offset = quoin_ir_const(b, QUOIN_IR_I64, index * sizeof(float));
    node *operands[] = {reference->operands[0], offset};
    operands[0] = reference->root ? quoin_ir_binary(b, QUOIN_OP_ADD, operands[0], offset)
                                  : quoin_ir_emit(b, QUOIN_OP_PTR_ADD, QUOIN_IR_PTR, 2, operands);
    operands[1] = value;
    node *access = value ? quoin_ir_emit(b, QUOIN_OP_STORE, QUOIN_IR_VOID, 2, operands)
                         : quoin_ir_emit(b, QUOIN_OP_LOAD, QUOIN_IR_F32, 1, operands);
    access->root = reference->root;
    access->access = reference->access;
    access->immediate = QUOIN_IR_OF_SHARE;
    return access;
}

static void spread(quoin_ir_builder *b, quoin_ir_matrix *share, bool is_read) {
    uint32_t count = share->rows * share->columns;
    node **values = QUOIN_NEW_ARRAY(&b->context->arena, node *, count);
    for (uint32_t i = 0; i < count; i++)
        values[i] = is_read ? access_element(b, share->reference, i, NULL)
                            : quoin_ir_const(b, QUOIN_IR_F32, 0);
    share->values = values;
    share->reference = NULL;
}

static node *replace(void *state, quoin_ir_builder *b, node *n) {
    quoin_job *job = state;
    /* The product still needs a share's reference for its address, but it leaves the block. */
    if (quoin_ir_is(n, QUOIN_CLASS_REFERENCE) && n->access.space == QUOIN_SPACE_PRIVATE)
        return quoin_arena_copy(job->arena, n, sizeof *n);
    if (!quoin_ir_is(n, QUOIN_CLASS_PRODUCT))
        return n;
    quoin_ir_product product = quoin_ir_product_of(n);
    const node *written = is_unspread(&product.to) ? product.to.reference : NULL;
    if (!written && !is_unspread(&product.a))
        return n;
    if (is_unspread(&product.a))
        spread(b, &product.a, true);
    if (written)
        spread(b, &product.to, product.adds);
    node *spread_product = quoin_ir_emit_product(b, n->op, &product);
    for (uint32_t i = 0; written && i < product.to.rows * product.to.columns; i++)
        access_element(b, written, i, quoin_ir_extract(b, QUOIN_IR_F32, spread_product, i));
    job->made_progress = true;
    return NULL;
}

void quoin_spread_shares(quoin_job *job, quoin_ir_function *function) {
    if (quoin_spreads_shares(job) && quoin_ir_has_products(&function->body))
        quoin_ir_transform(job->context, function, replace, job);
}
