/* products.c: checks what the front end cannot know of a kernel's products: their shapes in a
 * group of its size, where their windows come from, and that their shares became variables. Then
 * has agreement.c see to it that the whole group makes each call. */
#include "compiler/ir/product.h"
#include "compiler/ir/transform.h"
#include "compiler/passes/passes.h"

typedef quoin_ir_node node;

enum { SUB_GROUP_ITEMS = 32 };

typedef struct checker {
    quoin_job *job;
    uint32_t panel_count;
    const node **variable_indices; /* by root index: the first access that has one */
    const node *share_access;      /* the first that is left */
    const node *first_call;
} checker;

static uint32_t group_items(const checker *c, const node *call) {
    const uint32_t *size = c->job->kernel->required_group_size;
    if (!size[0] || size[0] % SUB_GROUP_ITEMS || size[1] != 1 || size[2] != 1)
        quoin_raise(c->job->context, call->location,
                    "'%s' needs kernel '%s' to have reqd_work_group_size(N, 1, 1), with N a "
                    "multiple of %d",
                    quoin_ir_product_name(call), c->job->manifest->name, SUB_GROUP_ITEMS);
    return size[0];
}

static void check_shapes(const checker *c, const node *call, const quoin_ir_product *product) {
    uint32_t items = group_items(c, call);
    if (call->op != QUOIN_OP_MULTIPLY)
        return;
    quoin_ir_extents to = quoin_ir_matrix_extents(&product->to, items);
    quoin_ir_extents a = quoin_ir_matrix_extents(&product->a, items);
    quoin_ir_extents b = quoin_ir_matrix_extents(&product->b, items);
    if (a.columns != b.rows)
        quoin_raise(c->job->context, call->location,
                    "'%s' cannot multiply a matrix of %u by %u and one of %u by %u",
                    quoin_ir_product_name(call), a.rows, a.columns, b.rows, b.columns);
    if (to.rows != a.rows || to.columns != b.columns)
        quoin_raise(c->job->context, call->location,
                    "'%s' gives a matrix of %u by %u, but the shares of %u work-items hold one of "
                    "%u by %u",
                    quoin_ir_product_name(call), a.rows, b.columns, items, to.rows, to.columns);
}

static void check_window(const checker *c, const node *call, const quoin_ir_matrix *window) {
    const quoin_ir_root *root = window->reference->root;
    const node *offset = window->reference->operands[0];
    if (root->kind != QUOIN_ROOT_BUFFER || !quoin_ir_is_const(offset) || offset->immediate)
        quoin_raise(c->job->context, call->location,
                    "a window needs a tensor parameter itself, with nothing added to it; choose a "
                    "matrix with the layer in quoin_window(tensor, layer, row, column)");
    const quoin_abi_parameter *parameter = &c->job->manifest->parameters[root->parameter];
    if (parameter->type != window->type || parameter->lanes != 1)
        quoin_raise(c->job->context, call->location,
                    "a window needs the type of its tensor, but '%s' is a %s", parameter->name,
                    parameter->type_name);
}

static void count_panels(checker *c, const quoin_ir_matrix *panel) {
    quoin_ir_root *root = panel->reference->root;
    if (root->panel_count)
        return;
    root->panel_count = (uint32_t)(root->size / quoin_ir_panel_bytes(panel));
    c->panel_count += root->panel_count;
    if (c->panel_count > QUOIN_IR_MAX_PANELS)
        quoin_raise(c->job->context, root->location,
                    "with '%s', kernel '%s' passes the limit of %d panels", root->name,
                    c->job->manifest->name, QUOIN_IR_MAX_PANELS);
}

/* An emitter plans one kernel's products together. Only linked units can differ in this. */
static void check_options(checker *c, const node *call, const quoin_ir_product *product) {
    if (!c->first_call)
        c->first_call = call;
    quoin_ir_product first = quoin_ir_product_of(c->first_call);
    if (product->path != first.path || product->stages != first.stages)
        quoin_raise(c->job->context, call->location,
                    "all matrix builtins in kernel '%s' must be built with the same "
                    "-quoin-products and -quoin-stages",
                    c->job->manifest->name);
}

static void check_node(void *state, node *n) {
    checker *c = state;
    if (quoin_is_misaligned_share(n))
        quoin_raise(c->job->context, n->location,
                    "a share must start at a multiple of 4 bytes, but this one in '%s' does not",
                    n->root->name);
    if (quoin_ir_is(n, QUOIN_CLASS_MEMORY) && n->access.space == QUOIN_SPACE_PRIVATE) {
        if (quoin_ir_moves_share(n) && !c->share_access)
            c->share_access = n;
        if (!quoin_ir_is_const(n->operands[0]) && !c->variable_indices[n->root->index])
            c->variable_indices[n->root->index] = n;
    }
    if (!quoin_ir_is(n, QUOIN_CLASS_PRODUCT))
        return;
    quoin_ir_product product = quoin_ir_product_of(n);
    check_shapes(c, n, &product);
    check_options(c, n, &product);
    const quoin_ir_matrix *matrices[] = {&product.to, &product.a, &product.b};
    for (size_t i = 0; i < QUOIN_COUNT(matrices); i++) {
        if (matrices[i]->kind == QUOIN_MATRIX_WINDOW)
            check_window(c, n, matrices[i]);
        else if (matrices[i]->kind == QUOIN_MATRIX_PANEL)
            count_panels(c, matrices[i]);
    }
}

/* Whether the block holds the node. Sets the innermost loop around it, and the outermost one that
 * is too large to unroll. */
static bool find_loops(const quoin_ir_block *block, const node *wanted, const node **innermost,
                       const node **oversized) {
    QUOIN_IR_EACH (n, block) {
        if (n != wanted && !find_loops(&n->body, wanted, innermost, oversized) &&
            !find_loops(&n->otherwise, wanted, innermost, oversized))
            continue;
        if (n->op == QUOIN_OP_LOOP && !*innermost)
            *innermost = n;
        if (n->is_oversized)
            *oversized = n;
        return true;
    }
    return false;
}

static _Noreturn void refuse_share(const checker *c, const quoin_ir_function *function) {
    const quoin_ir_root *root = c->share_access->root;
    const node *indexed = c->variable_indices[root->index], *loop = NULL, *oversized = NULL;
    find_loops(&function->body, indexed, &loop, &oversized);
    if (oversized)
        quoin_raise(c->job->context, oversized->location,
                    "the share '%s' must live in registers, but this loop over it is too large to "
                    "unroll; do less in each trip, or make the share smaller",
                    root->name);
    quoin_raise(
        c->job->context, (indexed ? indexed : c->share_access)->location,
        "the share '%s' must live in registers, so every index into it must be in range, "
        "and constant once its loops are unrolled%s",
        root->name,
        loop ? "; give each loop constant bounds, and make any other test with 'if' inside it"
             : "");
}

void quoin_check_products(quoin_job *job, quoin_ir_function *function) {
    if (!quoin_ir_has_products(&function->body))
        return;
    checker c = {job, .variable_indices =
                          QUOIN_NEW_ARRAY(job->arena, const node *, job->own.roots.count)};
    quoin_ir_walk(&function->body, check_node, &c);
    if (c.share_access)
        refuse_share(&c, function);
    /* The CPU's variants need no agreement: they run each product once for the group, with the
     * first work-item's arguments. The kernel's description has already been checked. */
    if (quoin_spreads_shares(job))
        quoin_make_group_agree(job, function);
    else
        quoin_clear_shares(job, function);
}
