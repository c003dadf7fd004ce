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

/* ---- Shares that nothing has written ---- */

typedef struct nest {
    const struct nest *outer;
    const node *construct;
} nest;

typedef struct write_survey {
    quoin_job *job;
    bool *is_written;          /* by root index: on some path to this point of the walk */
    const nest **declarations; /* likewise: what is around its ALLOCATE */
} write_survey;

/* The root that the node may give a value of its own, or NULL. A product that adds gives none. A
 * pointer may lead to any write. */
static const quoin_ir_root *root_written_by(const node *n) {
    if (!quoin_ir_is(n, QUOIN_CLASS_PRODUCT))
        return n->op == QUOIN_OP_STORE || n->op == QUOIN_OP_TILE_STORE || n->op == QUOIN_OP_POINTER
                   ? n->root
                   : NULL;
    quoin_ir_product product = quoin_ir_product_of(n);
    return is_unspread(&product.to) && !product.adds ? product.to.reference->root : NULL;
}

static void note_write(void *state, node *n) {
    write_survey *s = state;
    const quoin_ir_root *root = root_written_by(n);
    if (root)
        s->is_written[root->index] = true;
}

/* A later write counts if it is in a loop whose first trip may skip the product. */
static bool is_written_by_earlier_trip(const write_survey *s, const quoin_ir_root *root,
                                       const nest *around) {
    write_survey trips = {.is_written =
                              QUOIN_NEW_ARRAY(s->job->arena, bool, s->job->own.roots.count)};
    for (const nest *n = around; n && n != s->declarations[root->index]; n = n->outer)
        if (n != around && n->construct->op == QUOIN_OP_LOOP)
            quoin_ir_walk(&n->construct->body, note_write, &trips);
    return trips.is_written[root->index];
}

static void check_read(const write_survey *s, const node *call, const quoin_ir_matrix *share,
                       const nest *around) {
    const quoin_ir_root *root = is_unspread(share) ? share->reference->root : NULL;
    if (root && !s->is_written[root->index] && !is_written_by_earlier_trip(s, root, around))
        quoin_raise(s->job->context, call->location,
                    "'%s' reads the share '%s' before anything is written to it; start it at zero, "
                    "with '= {0}'",
                    quoin_ir_product_name(call), root->name);
}

static void refuse_unwritten(write_survey *s, const quoin_ir_block *block, const nest *around) {
    QUOIN_IR_EACH (n, block) {
        if (n->op == QUOIN_OP_ALLOCATE)
            s->declarations[n->root->index] = around;
        if (quoin_ir_is(n, QUOIN_CLASS_PRODUCT)) {
            quoin_ir_product product = quoin_ir_product_of(n);
            check_read(s, n, &product.a, around);
            if (product.adds)
                check_read(s, n, &product.to, around);
        }
        note_write(s, n);
        const nest inside = {around, n};
        refuse_unwritten(s, &n->body, &inside);
        refuse_unwritten(s, &n->otherwise, &inside);
    }
}

/* ---- Shares that are partly written ----
 *
 * Variables start at zero, so shares that stay in memory must too. */

static void note_share(void *state, node *n) {
    bool *is_share = state;
    if (quoin_ir_is(n, QUOIN_CLASS_REFERENCE) && n->root->kind == QUOIN_ROOT_PRIVATE)
        is_share[n->root->index] = true;
}

static node *clear_share(void *state, quoin_ir_builder *b, node *n) {
    const bool *is_share = state;
    if (n->op != QUOIN_OP_ALLOCATE || !is_share[n->root->index])
        return n;
    quoin_ir_clone(b, n);
    node *counter = quoin_ir_var(b, quoin_ir_const(b, QUOIN_IR_I32, 0));
    node *loop = quoin_ir_emit(b, QUOIN_OP_LOOP, QUOIN_IR_VOID, 0, NULL);
    b->block = &loop->body;
    node *index = quoin_ir_get(b, counter);
    node *is_done = quoin_ir_binary(
        b, QUOIN_OP_SLE, quoin_ir_const(b, QUOIN_IR_I32, n->root->size / sizeof(float)), index);
    quoin_ir_builder leaver = *b;
    leaver.block = &quoin_ir_if(b, is_done)->body;
    quoin_ir_exit(&leaver, loop);
    node *offset = quoin_ir_with_const(b, QUOIN_OP_MUL, quoin_ir_recast(b, index, QUOIN_IR_I64),
                                       sizeof(float));
    quoin_ir_access_element(b, n->root, offset, sizeof(float), QUOIN_IR_F32,
                            quoin_ir_real(b, QUOIN_IR_F32, 0));
    quoin_ir_set(b, counter, quoin_ir_with_const(b, QUOIN_OP_ADD, index, 1));
    return NULL;
}

void quoin_clear_shares(quoin_job *job, quoin_ir_function *function) {
    bool *is_share = QUOIN_NEW_ARRAY(job->arena, bool, job->own.roots.count);
    quoin_ir_walk(&function->body, note_share, is_share);
    quoin_ir_transform(job->context, function, clear_share, is_share);
}

/* ---- Spreading ---- */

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
    if (!quoin_spreads_shares(job) || !quoin_ir_has_products(&function->body))
        return;
    size_t count = job->own.roots.count;
    write_survey s = {job, QUOIN_NEW_ARRAY(job->arena, bool, count),
                      QUOIN_NEW_ARRAY(job->arena, const nest *, count)};
    refuse_unwritten(&s, &function->body, NULL);
    quoin_ir_transform(job->context, function, replace, job);
}
