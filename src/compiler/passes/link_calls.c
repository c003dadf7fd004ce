/* link_calls.c: settles what each procedure takes from its callers.
 *
 * From callees to callers, a procedure drops the parameters that it does not use, and gains one for
 * each id of the work-item that it asks for. It also lists the shared roots that it needs. So an
 * emitter passes nothing but numbers and roots.
 *
 * A view and the roots that it is lent must have one layout, so they join a family.
 */
#include "compiler/ir/transform.h"
#include "compiler/passes/passes.h"

typedef quoin_ir_node node;

/* How a procedure's parameters have changed. */
typedef struct signature {
    QUOIN_LIST(uint32_t) kept; /* their old numbers */
    QUOIN_LIST(node) queries;  /* these follow */
} signature;

typedef struct linker {
    quoin_job *job;
    signature *signatures; /* by function index */
    QUOIN_LIST(quoin_ir_root *) lent;

    /* Of the function in hand: */
    quoin_ir_function *function;
    QUOIN_LIST(quoin_ir_type) types;
    QUOIN_LIST(quoin_ir_root *) shared;
} linker;

/* ---- Parameters ---- */

static node *adapt_call(void *state, quoin_ir_builder *b, node *n) {
    linker *l = state;
    if (!quoin_ir_calls_procedure(n))
        return n;
    const signature *s = &l->signatures[n->callee->index];
    node **operands = QUOIN_NEW_ARRAY(l->job->arena, node *, n->callee->parameter_count);
    for (size_t i = 0; i < s->kept.count; i++)
        operands[i] = n->operands[s->kept.items[i]];
    for (size_t i = 0; i < s->queries.count; i++)
        operands[s->kept.count + i] = quoin_ir_clone(b, &s->queries.items[i]);
    n->operands = operands;
    n->operand_count = n->callee->parameter_count;
    return n;
}

static void keep_parameter(void *state, node *n) {
    linker *l = state;
    if (n->op != QUOIN_OP_PARAM)
        return;
    signature *s = &l->signatures[l->function->index];
    size_t at = 0;
    while (at < s->kept.count && s->kept.items[at] != n->immediate)
        at++;
    if (at == s->kept.count) {
        QUOIN_PUSH(l->job->arena, s->kept, (uint32_t)n->immediate);
        QUOIN_PUSH(l->job->arena, l->types, n->type);
    }
    n->immediate = at;
}

static bool ask_the_same(const node *a, const node *b) {
    return a->op == b->op && a->type == b->type && a->immediate == b->immediate;
}

static void receive_query(void *state, node *n) {
    linker *l = state;
    if (!quoin_ir_is(n, QUOIN_CLASS_QUERY))
        return;
    signature *s = &l->signatures[l->function->index];
    size_t at = 0;
    while (at < s->queries.count && !ask_the_same(&s->queries.items[at], n))
        at++;
    if (at == s->queries.count) {
        QUOIN_PUSH(l->job->arena, s->queries, *n);
        QUOIN_PUSH(l->job->arena, l->types, n->type);
    }
    n->op = QUOIN_OP_PARAM;
    n->immediate = s->kept.count + at;
}

/* ---- Roots ---- */

static void share(linker *l, quoin_ir_root *root) {
    if (root->kind == QUOIN_ROOT_PRIVATE || root->kind == QUOIN_ROOT_TABLE ||
        root->kind == QUOIN_ROOT_ARGUMENTS)
        return;
    for (size_t i = 0; i < l->shared.count; i++)
        if (l->shared.items[i] == root)
            return;
    QUOIN_PUSH(l->job->arena, l->shared, root);
}

static quoin_ir_root *head_of_family(linker *l, quoin_ir_root *root) {
    if (!root->family) {
        root->family = root;
        QUOIN_PUSH(l->job->arena, l->lent, root);
    }
    for (; root->family != root; root = root->family)
        root->family = root->family->family;
    return root;
}

static void note_roots(void *state, node *n) {
    linker *l = state;
    if (quoin_ir_is_access(n))
        share(l, n->root);
    if (!quoin_ir_calls_procedure(n))
        return;
    for (uint32_t i = 0; i < n->callee->shared_count; i++)
        share(l, n->callee->shared[i]);
    for (uint32_t i = 0; i < n->callee->view_count; i++) {
        if (!n->loans[i].root)
            continue;
        quoin_ir_root *head = head_of_family(l, n->callee->views[i]);
        head_of_family(l, n->loans[i].root)->family = head;
    }
}

static void link_function(linker *l, quoin_ir_function *function) {
    *l =
        (linker){.job = l->job, .signatures = l->signatures, .lent = l->lent, .function = function};
    quoin_ir_transform(l->job->context, function, adapt_call, l);
    quoin_remove_dead_code(l->job, function);
    quoin_ir_walk(&function->body, note_roots, l);
    if (function == l->job->program.entry)
        return;
    quoin_ir_walk(&function->body, keep_parameter, l);
    quoin_ir_walk(&function->body, receive_query, l);
    function->parameter_types = l->types.items;
    function->parameter_count = (uint32_t)l->types.count;
    function->shared = l->shared.items;
    function->shared_count = (uint32_t)l->shared.count;
}

void quoin_link_calls(quoin_job *job, quoin_ir_function *entry) {
    size_t count = job->program.functions.count;
    linker l = {.job = job, .signatures = QUOIN_NEW_ARRAY(job->arena, signature, count)};
    for (size_t i = 0; i < count; i++)
        if (!job->program.functions.items[i]->is_pure)
            link_function(&l, job->program.functions.items[i]);
    link_function(&l, entry);
    for (size_t i = 0; i < l.lent.count; i++)
        l.lent.items[i]->family = head_of_family(&l, l.lent.items[i]);
}
