/* doubt.c: finds whether a kernel's roles could depend on which calls and loops were kept.
 *
 * `if (store) *p = x` writes nothing where `store` is 0, but that shows only once the call is
 * inlined, or the loop unrolled. A value is *doubtful* if doing so could make it a constant. A
 * statement is doubtful if such a value decides whether it runs. A role is sure if some access that
 * is not doubtful gives it.
 *
 * Marks are only ever added, so a function is walked until none is new. Callers go first, since
 * they mark their callees' parameters.
 */
#include "compiler/passes/passes.h"

typedef quoin_ir_node node;

enum { MAX_WALKS = 8 };

typedef struct callee {
    bool is_surely_called;
    bool *doubtful_parameters;
} callee;

typedef struct doubter {
    quoin_job *job;
    callee *callees;      /* by function index */
    uint32_t *sure_roles; /* by root index */

    /* Of the function in hand: */
    const callee *own;
    bool *doubtful; /* by id: a value, a VAR, or the whole body of a LOOP or BLOCK */
    bool may_return, has_changed, is_last_walk;
} doubter;

static bool is_doubtful(const doubter *d, const node *value) {
    return !quoin_ir_is_const(value) && d->doubtful[value->id];
}

static void mark(doubter *d, bool *flag, bool value) {
    d->has_changed |= value && !*flag;
    *flag |= value;
}

static bool has_doubtful_value(const doubter *d, const node *n) {
    if (n->op == QUOIN_OP_PARAM)
        return d->own->doubtful_parameters[n->immediate];
    if (n->op == QUOIN_OP_GET)
        return is_doubtful(d, n->target);
    if (quoin_ir_calls_procedure(n))
        return true;
    if (quoin_ir_is_access(n) && n->root->kind != QUOIN_ROOT_TABLE)
        return n->root->kind == QUOIN_ROOT_PRIVATE;
    for (uint32_t i = 0; i < n->operand_count; i++)
        if (is_doubtful(d, n->operands[i]))
            return true;
    return false;
}

static void note_effects(doubter *d, const node *n, bool is_sure) {
    if (quoin_ir_is_access(n) && is_sure)
        d->sure_roles[n->root->index] |= (quoin_ir_has(n, QUOIN_IR_READS) ? QUOIN_ABI_READ : 0) |
                                         (quoin_ir_has(n, QUOIN_IR_WRITES) ? QUOIN_ABI_WRITTEN : 0);
    if (!quoin_ir_calls_procedure(n) || !is_sure)
        return;
    callee *called = &d->callees[n->callee->index];
    called->is_surely_called = true;
    for (uint32_t i = 0; i < n->operand_count; i++)
        called->doubtful_parameters[i] |=
            quoin_ir_is_const(n->operands[i]) || is_doubtful(d, n->operands[i]);
}

static void walk(doubter *d, const quoin_ir_block *block, bool in_doubt, bool in_spared_loop) {
    QUOIN_IR_EACH (n, block) {
        mark(d, &d->doubtful[n->id], has_doubtful_value(d, n));
        if (n->op == QUOIN_OP_SET)
            mark(d, &d->doubtful[n->target->id], in_doubt || in_spared_loop || is_doubtful(d, n));
        /* A spared loop is known to make its first trip. */
        else if (n->op == QUOIN_OP_EXIT)
            mark(d, &d->doubtful[n->target->id], in_doubt && !n->target->is_spared);
        else if (n->op == QUOIN_OP_RETURN)
            mark(d, &d->may_return, in_doubt);
        if (d->is_last_walk)
            note_effects(d, n, !in_doubt);
        walk(d, &n->body, in_doubt || is_doubtful(d, n), in_spared_loop || n->is_spared);
        walk(d, &n->otherwise, in_doubt || is_doubtful(d, n), in_spared_loop);
    }
}

static void find_sure_roles(doubter *d, const quoin_ir_function *function, const callee *own) {
    d->own = own;
    d->doubtful = QUOIN_NEW_ARRAY(d->job->arena, bool, function->node_count);
    d->may_return = d->is_last_walk = false;
    for (int i = 0; i < MAX_WALKS && !d->is_last_walk; i++) {
        d->has_changed = false;
        walk(d, &function->body, false, false);
        d->is_last_walk = !d->has_changed;
    }
    if (d->is_last_walk && !d->may_return)
        walk(d, &function->body, false, false);
}

bool quoin_roles_are_sure(quoin_job *job) {
    if (!job->procedures.count && !job->has_spared_loop)
        return true;
    const quoin_ir_program *program = &job->program;
    size_t count = program->functions.count;
    doubter d = {.job = job,
                 .callees = QUOIN_NEW_ARRAY(job->arena, callee, count),
                 .sure_roles = QUOIN_NEW_ARRAY(job->arena, uint32_t, program->roots.count)};
    for (size_t i = 0; i < count; i++)
        d.callees[i].doubtful_parameters =
            QUOIN_NEW_ARRAY(job->arena, bool, program->functions.items[i]->parameter_count);
    find_sure_roles(&d, program->entry, NULL);
    for (size_t i = count; i-- > 0;)
        if (d.callees[i].is_surely_called)
            find_sure_roles(&d, program->functions.items[i], &d.callees[i]);

    for (size_t i = 0; i < program->roots.count; i++) {
        const quoin_ir_root *root = program->roots.items[i];
        bool is_described = root->kind == QUOIN_ROOT_BUFFER || root->space == QUOIN_SPACE_LOCAL;
        if (is_described && d.sure_roles[i] != root->role)
            return false;
    }
    return true;
}
