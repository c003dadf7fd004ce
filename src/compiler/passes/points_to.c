/* points_to.c: a flow-insensitive points-to analysis.
 *
 * Each PTR value and variable has a set of roots, which includes the sets of all that flows into
 * it. The function is walked until no set grows. A pointer that is stored to memory or cast to an
 * integer escapes. One that is loaded or cast back is raw, and may point into any root that has
 * escaped.
 */
#include "compiler/passes/points_to.h"

#include "compiler/ir/transform.h"

enum { MAX_TARGETS = 4000000, MAX_RECORD_BYTES = 4096 };

typedef struct analysis {
    quoin_job *job;
    quoin_points_to result;
    bool changed, buffers_have_escaped;
    bool *is_marked; /* by root index; all false between calls */
    size_t target_count;
} analysis;

static void add_new_root(analysis *a, quoin_root_set *set, quoin_ir_root *root) {
    QUOIN_PUSH(a->job->arena, set->roots, root);
    a->target_count++;
    a->changed = true;
}

static void add_root(analysis *a, quoin_root_set *set, quoin_ir_root *root) {
    if (!quoin_root_set_has(set, root))
        add_new_root(a, set, root);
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
    for (size_t i = 0; i < set->roots.count; i++)
        a->is_marked[set->roots.items[i]->index] = true;
    for (size_t i = 0; i < from->roots.count; i++)
        if (!a->is_marked[from->roots.items[i]->index])
            add_new_root(a, set, from->roots.items[i]);
    for (size_t i = 0; i < set->roots.count; i++)
        a->is_marked[set->roots.items[i]->index] = false;
    if (a->target_count > MAX_TARGETS)
        quoin_raise(a->job->context, pointer->location,
                    "the pointers of kernel '%s' pass the limit of %d possible targets in all",
                    a->job->manifest->name, MAX_TARGETS);
    raise_flag(a, &set->null, from->null);
    raise_flag(a, &set->raw, from->raw);
}

/* An earlier kernel may have stored a pointer into any buffer. */
static void let_buffers_escape(analysis *a) {
    const quoin_ir_module *own = &a->job->own;
    if (a->buffers_have_escaped)
        return;
    a->buffers_have_escaped = true;
    for (size_t i = 0; i < own->roots.count; i++)
        if (own->roots.items[i]->kind == QUOIN_ROOT_BUFFER)
            add_root(a, &a->result.escaped, own->roots.items[i]);
}

static void find_arrays(void *state, quoin_ir_node *node) {
    quoin_points_to *result = state;
    if (node->op == QUOIN_OP_ALLOCATE) {
        result->arrays[node->root->index] = node;
        result->sets[node->id].null = true; /* an out-of-bounds read of it gives null */
    } else if (node->root) {
        const quoin_ir_node *moved = node->op == QUOIN_OP_STORE ? node->operands[1] : node;
        if (moved->type != QUOIN_IR_PTR || node->access.alignment < sizeof(uint64_t))
            result->arrays[node->root->index] = NULL;
    }
}

typedef struct record_survey {
    const quoin_ir_node *allocation;
    bool gives_pointer, takes_pointer, is_refused;
} record_survey;

static void survey_record(void *state, quoin_ir_node *node) {
    if (!node->root)
        return;
    record_survey *survey = (record_survey *)state + node->root->index;
    bool stores = node->op == QUOIN_OP_STORE;
    if (node->op == QUOIN_OP_ALLOCATE) {
        survey->allocation = node;
    } else if (!stores && node->op != QUOIN_OP_LOAD) {
        survey->is_refused = true;
    } else if ((stores ? node->operands[1] : node)->type == QUOIN_IR_PTR) {
        *(stores ? &survey->takes_pointer : &survey->gives_pointer) = true;
        survey->is_refused |= node->access.alignment < sizeof(uint64_t);
    }
}

static void find_records(analysis *a, const quoin_ir_function *function) {
    size_t count = a->job->own.roots.count;
    record_survey *surveys = QUOIN_NEW_ARRAY(a->job->arena, record_survey, count);
    a->result.records = QUOIN_NEW_ARRAY(a->job->arena, const quoin_ir_node *, count);
    quoin_ir_walk(&function->body, survey_record, surveys);
    for (size_t i = 0; i < count; i++) {
        const record_survey *survey = &surveys[i];
        if (survey->allocation && survey->gives_pointer && survey->takes_pointer &&
            !survey->is_refused && !a->result.arrays[i] &&
            survey->allocation->root->size <= MAX_RECORD_BYTES)
            a->result.records[i] = survey->allocation;
    }
}

static void visit(void *state, quoin_ir_node *node) {
    analysis *a = state;
    quoin_root_set *set = &a->result.sets[node->id];
    const quoin_ir_node *holder =
        node->target ? node->target : quoin_pointer_array(&a->result, node);
    const quoin_ir_node *record = quoin_pointer_record(&a->result, node);
    if (record && node->op == QUOIN_OP_STORE && node->operands[1]->type == QUOIN_IR_PTR)
        add_all(a, &a->result.sets[record->id], node->operands[1]);
    else if (record && node->type == QUOIN_IR_PTR)
        add_all(a, set, record);

    if (node->op == QUOIN_OP_SET || (node->op == QUOIN_OP_STORE && holder))
        set = &a->result.sets[holder->id];
    else if (node->op == QUOIN_OP_STORE || node->op == QUOIN_OP_PTR_TO_INT)
        set = &a->result.escaped;
    else if (node->type != QUOIN_IR_PTR)
        return;

    if (node->op == QUOIN_OP_POINTER) {
        add_root(a, set, node->root);
    } else if (node->op == QUOIN_OP_GET || (node->op == QUOIN_OP_LOAD && holder)) {
        add_all(a, set, holder);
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
                  .is_marked = QUOIN_NEW_ARRAY(job->arena, bool, job->own.roots.count),
                  .result.sets = QUOIN_NEW_ARRAY(job->arena, quoin_root_set, function->node_count)};
    a.result.arrays = QUOIN_NEW_ARRAY(job->arena, const quoin_ir_node *, job->own.roots.count);
    quoin_ir_walk(&function->body, find_arrays, &a.result);
    find_records(&a, function);
    for (size_t i = 0; i < job->own.roots.count; i++)
        if (job->own.roots.items[i]->address_is_stored)
            add_root(&a, &a.result.escaped, job->own.roots.items[i]);
    do {
        a.changed = false;
        quoin_ir_walk(&function->body, visit, &a);
    } while (a.changed);
    return a.result;
}
