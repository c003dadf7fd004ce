#include "compiler/passes/points_to.h"

#include "compiler/passes/transform.h"

typedef struct analysis {
    quoin_job *job;
    quoin_points_to result;
    bool changed;
} analysis;

bool quoin_root_set_has(const quoin_root_set *set, const quoin_ir_root *root) {
    for (size_t i = 0; i < set->roots.count; i++)
        if (set->roots.items[i] == root)
            return true;
    return false;
}

static void add_root(analysis *a, quoin_root_set *set, quoin_ir_root *root) {
    if (quoin_root_set_has(set, root))
        return;
    QUOIN_PUSH(a->job->arena, set->roots, root);
    a->changed = true;
}

static void raise_flag(analysis *a, bool *flag, bool value) {
    a->changed |= value && !*flag;
    *flag |= value;
}

static void add_all(analysis *a, quoin_root_set *set, const quoin_ir_node *pointer) {
    if (quoin_ir_is_const(pointer)) {
        raise_flag(a, pointer->immediate ? &set->raw : &set->null, true);
        return;
    }
    const quoin_root_set *from = &a->result.sets[pointer->id];
    for (size_t i = 0; i < from->roots.count; i++)
        add_root(a, set, from->roots.items[i]);
    raise_flag(a, &set->null, from->null);
    raise_flag(a, &set->raw, from->raw);
}

/* An earlier kernel may have stored a pointer into any buffer. */
static void let_buffers_escape(analysis *a) {
    const quoin_ir_module *own = &a->job->own;
    for (size_t i = 0; i < own->roots.count; i++)
        if (own->roots.items[i]->kind == QUOIN_ROOT_BUFFER)
            add_root(a, &a->result.escaped, own->roots.items[i]);
}

static void visit(void *state, quoin_ir_node *node) {
    analysis *a = state;
    quoin_root_set *set = &a->result.sets[node->id];
    if (node->op == QUOIN_OP_SET)
        set = &a->result.sets[node->target->id];
    else if (node->op == QUOIN_OP_STORE || node->op == QUOIN_OP_PTR_TO_INT)
        set = &a->result.escaped;
    else if (node->type != QUOIN_IR_PTR)
        return;

    if (node->op == QUOIN_OP_POINTER) {
        add_root(a, set, node->root);
    } else if (node->op == QUOIN_OP_GET) {
        add_all(a, set, node->target);
    } else if (node->op == QUOIN_OP_LOAD || node->op == QUOIN_OP_INT_TO_PTR) {
        if (!set->raw && node->access.space == QUOIN_SPACE_GLOBAL)
            let_buffers_escape(a);
        raise_flag(a, &set->raw, true);
    } else {
        for (uint32_t i = node->op == QUOIN_OP_STORE; i < node->operand_count; i++)
            if (node->operands[i]->type == QUOIN_IR_PTR)
                add_all(a, set, node->operands[i]);
    }
}

quoin_points_to quoin_points_to_find(quoin_job *job, const quoin_ir_function *function) {
    analysis a = {.job = job,
                  .result.sets = QUOIN_NEW_ARRAY(job->arena, quoin_root_set, function->node_count)};
    for (size_t i = 0; i < job->own.roots.count; i++)
        if (job->own.roots.items[i]->address_is_stored)
            add_root(&a, &a.result.escaped, job->own.roots.items[i]);
    do {
        a.changed = false;
        quoin_walk(&function->body, visit, &a);
    } while (a.changed);
    return a.result;
}
