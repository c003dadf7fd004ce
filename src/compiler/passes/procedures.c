/* procedures.c: makes the versions of each procedure that its calls need.
 *
 * Procedures are taken from callers to callees, so all calls of one are known when its turn comes.
 * A version is the source, inlined into a function that rebuilds the pointers from its parameters.
 * It knows what holds in all of its calls: constants, intervals, and the roots of each pointer.
 *
 * All private roots that a parameter is lent share one view, so they need no versions of their own.
 * A view knows the least size of those roots, and the least room after the pointer. That removes
 * most checks.
 *
 * The other roots are shared: they exist once, and a version names them as the entry does. Calls
 * that pass different ones get a version each. If that would be larger, they get one version, in
 * which the pointer's tag selects the root at each access.
 */
#include "compiler/passes/procedures.h"

#include "compiler/ir/transform.h"
#include "compiler/passes/interval.h"

typedef quoin_ir_node node;

/* What an access adds to a function, in nodes, for each root that it may have. */
enum { CASE_NODES = 8 };

typedef struct quoin_procedure_call {
    node *node;
    quoin_ir_interval *intervals; /* of its operands */
    uint64_t *rooms;              /* of its loans */
    size_t group;                 /* the index of the first call that shares its version */
} call;

node *quoin_pass_value(quoin_ir_builder *b, node *value) {
    if (value->type != QUOIN_IR_BOOL)
        return value;
    node *one = quoin_ir_const(b, QUOIN_IR_I32, 1);
    return quoin_ir_ternary(b, QUOIN_OP_SELECT, value, one, quoin_ir_const(b, QUOIN_IR_I32, 0));
}

node *quoin_receive_value(quoin_ir_builder *b, node *value, quoin_ir_type type) {
    return type == QUOIN_IR_BOOL ? quoin_ir_with_const(b, QUOIN_OP_NE, value, 0) : value;
}

/* That of a pointer's tag comes first among its parts. */
static quoin_ir_type passed_type(quoin_ir_type type) {
    return type == QUOIN_IR_BOOL || type == QUOIN_IR_PTR ? QUOIN_IR_I32 : type;
}

quoin_procedure *quoin_procedure_create(quoin_job *job, const quoin_ir_function *source) {
    quoin_procedure *procedure = QUOIN_NEW(job->arena, quoin_procedure);
    procedure->source = source;
    quoin_ir_function *stub = procedure->stub =
        quoin_arena_copy(job->arena, source, sizeof *source);
    stub->stage = QUOIN_STAGE_RESOLVED;
    stub->body = (quoin_ir_block){0};
    stub->node_count = 0;

    QUOIN_LIST(quoin_ir_type) types = {0};
    for (uint32_t i = 0; i < source->parameter_count; i++) {
        quoin_ir_type type = source->parameter_types[i];
        stub->view_count += type == QUOIN_IR_PTR;
        QUOIN_PUSH(job->arena, types, passed_type(type));
        for (int part = 1; type == QUOIN_IR_PTR && part < QUOIN_POINTER_PARTS; part++)
            QUOIN_PUSH(job->arena, types, QUOIN_IR_I64);
    }
    stub->parameter_types = types.items;
    stub->parameter_count = (uint32_t)types.count;
    stub->result_types = QUOIN_NEW_ARRAY(job->arena, quoin_ir_type, source->result_count);
    for (uint32_t i = 0; i < source->result_count; i++)
        stub->result_types[i] = passed_type(source->result_types[i]);
    return procedure;
}

void quoin_build_wrapper(quoin_job *job, quoin_ir_builder *b, const quoin_ir_function *source,
                         node *const *arguments) {
    uint32_t count = source->result_count;
    node *whole =
        quoin_ir_emit(b, QUOIN_OP_CALL, count == 1 ? source->result_types[0] : QUOIN_IR_VOID,
                      source->parameter_count, arguments);
    whole->callee = job->module->functions.items[source->index];
    whole->immediate = QUOIN_CALL_INLINED;
    node **results = QUOIN_NEW_ARRAY(job->arena, node *, count);
    for (uint32_t i = 0; i < count; i++) {
        results[i] = count == 1 ? whole : quoin_ir_extract(b, source->result_types[i], whole, i);
        if (results[i]->type != b->function->result_types[i])
            results[i] = quoin_pass_value(b, results[i]);
    }
    if (count)
        quoin_ir_emit(b, QUOIN_OP_RETURN, QUOIN_IR_VOID, count, results);
}

/* ---- Room ---- */

/* Whether the offset is that of the view's pointer plus terms, and if so the sum of those. */
static bool follows_pointer(quoin_ranges *ranges, const quoin_ir_root *view, const node *offset,
                            int depth, quoin_ir_interval *terms) {
    if (offset->op == QUOIN_OP_PARAM) {
        *terms = (quoin_ir_interval){0};
        return offset->immediate == view->first_parameter + QUOIN_POINTER_OFFSET;
    }
    for (int i = 0; depth && offset->op == QUOIN_OP_ADD && i < 2; i++) {
        if (!follows_pointer(ranges, view, offset->operands[i], depth - 1, terms))
            continue;
        quoin_ir_interval term = quoin_range_here(ranges, offset->operands[!i]);
        if (!quoin_interval_within(term, INT32_MIN, INT32_MAX))
            return false;
        terms->min += term.min;
        terms->max += term.max;
        return true;
    }
    return false;
}

static uint64_t room_in(uint64_t size, quoin_ir_interval offset) {
    return quoin_interval_within(offset, 0, (int64_t)size) ? size - (uint64_t)offset.max : 0;
}

uint64_t quoin_room_at(quoin_ranges *ranges, const quoin_ir_root *root, const node *offset) {
    enum { MAX_TERMS = 6 };
    uint64_t room = room_in(root->size, quoin_range_here(ranges, offset));
    quoin_ir_interval terms;
    if (root->is_view && follows_pointer(ranges, root, offset, MAX_TERMS, &terms))
        room = QUOIN_MAX(room, room_in(root->room, terms));
    return room;
}

/* ---- Calls ---- */

static void note_call(void *state, quoin_ranges *ranges, node *n) {
    quoin_job *job = state;
    if (!quoin_ir_calls_procedure(n))
        return;
    quoin_procedure *procedure = quoin_procedure_of(job, n->callee);
    call noted = {.node = n,
                  .intervals = QUOIN_NEW_ARRAY(job->arena, quoin_ir_interval, n->operand_count),
                  .rooms = QUOIN_NEW_ARRAY(job->arena, uint64_t, n->callee->view_count)};
    for (uint32_t i = 0; i < n->operand_count; i++)
        noted.intervals[i] = quoin_range_here(ranges, n->operands[i]);
    for (uint32_t i = 0, at = 0, loan = 0; i < procedure->source->parameter_count; i++) {
        if (procedure->source->parameter_types[i] != QUOIN_IR_PTR) {
            at++;
            continue;
        }
        const quoin_ir_root *root = n->loans[loan].root;
        if (root)
            noted.rooms[loan] = quoin_room_at(ranges, root, n->operands[at + QUOIN_POINTER_OFFSET]);
        at += QUOIN_POINTER_PARTS;
        loan++;
    }
    QUOIN_PUSH(job->arena, procedure->calls, noted);
}

/* Adds what the loan may point to besides a private root. */
static void add_shared(quoin_job *job, quoin_root_set *to, const quoin_ir_loan *loan) {
    if (loan->root)
        return;
    to->null |= loan->others->null;
    for (size_t i = 0; i < loan->others->roots.count; i++) {
        quoin_ir_root *root = loan->others->roots.items[i];
        if (root->kind != QUOIN_ROOT_PRIVATE && !quoin_root_set_has(to, root))
            QUOIN_PUSH(job->arena, to->roots, root);
    }
}

static bool shares_no_more(const quoin_ir_loan *a, const quoin_ir_loan *b) {
    for (size_t i = 0; !a->root && i < a->others->roots.count; i++) {
        const quoin_ir_root *root = a->others->roots.items[i];
        if (root->kind != QUOIN_ROOT_PRIVATE && (b->root || !quoin_root_set_has(b->others, root)))
            return false;
    }
    return true;
}

static bool pass_same_shared_roots(const node *a, const node *b) {
    for (uint32_t i = 0; i < a->callee->view_count; i++)
        if (!shares_no_more(&a->loans[i], &b->loans[i]) ||
            !shares_no_more(&b->loans[i], &a->loans[i]))
            return false;
    return true;
}

/* The most versions that are together no larger than one for all calls. */
static uint64_t most_versions(quoin_job *job, const quoin_procedure *procedure) {
    uint64_t roots = 0;
    for (uint32_t loan = 0; loan < procedure->stub->view_count; loan++) {
        quoin_root_set all = {0};
        for (size_t i = 0; i < procedure->calls.count; i++)
            add_shared(job, &all, &procedure->calls.items[i].node->loans[loan]);
        roots = QUOIN_MAX(roots, all.roots.count);
    }
    return 1 + procedure->shared_accesses * roots * CASE_NODES / QUOIN_MAX(procedure->nodes, 1);
}

static void group_calls(quoin_job *job, quoin_procedure *procedure) {
    call *calls = procedure->calls.items;
    QUOIN_LIST(size_t) firsts = {0};
    uint64_t most = most_versions(job, procedure);
    for (size_t i = 0; i < procedure->calls.count && firsts.count <= most; i++) {
        size_t group = 0;
        while (group < firsts.count &&
               !pass_same_shared_roots(calls[firsts.items[group]].node, calls[i].node))
            group++;
        if (group == firsts.count)
            QUOIN_PUSH(job->arena, firsts, i);
        calls[i].group = firsts.items[group];
    }
    for (size_t i = 0; firsts.count > most && i < procedure->calls.count; i++)
        calls[i].group = 0;
}

/* ---- Versions ---- */

typedef struct version {
    quoin_job *job;
    quoin_ir_builder builder;
    QUOIN_LIST(const call *) calls;
} version;

/* The parameter, or the constant that all calls give it. */
static node *receive(version *v, uint32_t index) {
    const call *first = v->calls.items[0];
    const node *given = first->node->operands[index];
    quoin_ir_interval interval = first->intervals[index];
    bool is_constant = true;
    for (size_t i = 0; i < v->calls.count; i++) {
        const node *other = v->calls.items[i]->node->operands[index];
        is_constant &= quoin_ir_is_const(other) && other->immediate == given->immediate;
        interval = quoin_interval_union(interval, v->calls.items[i]->intervals[index]);
    }
    if (is_constant)
        return quoin_ir_const(&v->builder, given->type, given->immediate);
    node *parameter = quoin_ir_emit(&v->builder, QUOIN_OP_PARAM, given->type, 0, NULL);
    parameter->immediate = index;
    if (quoin_ir_is_integer(given->type))
        parameter->interval = interval;
    return parameter;
}

/* NULL if no call lends a root. */
static quoin_ir_root *create_view(version *v, uint32_t loan, uint32_t first_parameter) {
    quoin_ir_root *view = NULL;
    for (size_t i = 0; i < v->calls.count; i++) {
        const quoin_ir_root *lent = v->calls.items[i]->node->loans[loan].root;
        if (!lent)
            continue;
        if (!view) {
            view =
                quoin_ir_root_create(v->job->context, &v->job->own, QUOIN_ROOT_PRIVATE, lent->name);
            view->is_view = true;
            view->first_parameter = first_parameter;
            view->size = view->room = UINT64_MAX;
        }
        if (view->name != lent->name)
            view->name = "private memory";
        view->size = QUOIN_MIN(view->size, lent->size);
        view->room = QUOIN_MIN(view->room, v->calls.items[i]->rooms[loan]);
    }
    return view;
}

/* A pointer into the root if the tag is this one, or if there is no other pointer. */
static node *point_if(quoin_ir_builder *b, node *tag, uint32_t wanted, quoin_ir_root *root,
                      node *offset, node *other) {
    node *pointer = quoin_ir_emit(b, QUOIN_OP_POINTER, QUOIN_IR_PTR, 1, &offset);
    pointer->root = root;
    if (!other)
        return pointer;
    node *matches = quoin_ir_with_const(b, QUOIN_OP_EQ, tag, wanted);
    return quoin_ir_ternary(b, QUOIN_OP_SELECT, matches, pointer, other);
}

static node *receive_pointer(version *v, uint32_t loan, uint32_t first_parameter) {
    quoin_ir_builder *b = &v->builder;
    quoin_ir_root *view = b->function->views[loan] = create_view(v, loan, first_parameter);
    quoin_root_set shared = {0};
    for (size_t i = 0; i < v->calls.count; i++)
        add_shared(v->job, &shared, &v->calls.items[i]->node->loans[loan]);

    node *tag = receive(v, first_parameter + QUOIN_POINTER_TAG);
    node *offset = receive(v, first_parameter + QUOIN_POINTER_OFFSET), *pointer = NULL;
    if (shared.null || (!view && !shared.roots.count))
        pointer = quoin_ir_emit(b, QUOIN_OP_PTR_ADD, QUOIN_IR_PTR, 2,
                                (node *[]){quoin_ir_const(b, QUOIN_IR_PTR, 0), offset});
    for (size_t i = 0; i < shared.roots.count; i++) {
        quoin_ir_root *root = shared.roots.items[i];
        pointer = point_if(b, tag, root->index + 1, root, offset, pointer);
    }
    return view ? point_if(b, tag, QUOIN_TAG_LENT, view, offset, pointer) : pointer;
}

static quoin_ir_function *create_version(quoin_job *job, const quoin_procedure *procedure,
                                         size_t group) {
    const quoin_ir_function *source = procedure->source;
    quoin_ir_function *function = quoin_arena_copy(job->arena, procedure->stub, sizeof *function);
    function->stage = QUOIN_STAGE_SOURCE;
    function->views = QUOIN_NEW_ARRAY(job->arena, quoin_ir_root *, function->view_count);
    version v = {.job = job,
                 .builder = {job->context, function, &function->body, source->location}};
    for (size_t i = group; i < procedure->calls.count; i++) {
        const call *c = &procedure->calls.items[i];
        if (c->group == group) {
            QUOIN_PUSH(job->arena, v.calls, c);
            c->node->callee = function;
        }
    }

    node **arguments = QUOIN_NEW_ARRAY(job->arena, node *, source->parameter_count);
    for (uint32_t i = 0, at = 0, loan = 0; i < source->parameter_count; i++) {
        quoin_ir_type type = source->parameter_types[i];
        arguments[i] = type == QUOIN_IR_PTR
                           ? receive_pointer(&v, loan++, at)
                           : quoin_receive_value(&v.builder, receive(&v, at), type);
        at += type == QUOIN_IR_PTR ? QUOIN_POINTER_PARTS : 1;
    }
    quoin_build_wrapper(job, &v.builder, source, arguments);
    return function;
}

bool quoin_compile_procedures(quoin_job *job, quoin_ir_function *entry,
                              void (*compile)(quoin_job *job, quoin_ir_function *function)) {
    if (!job->procedures.count)
        return false;
    QUOIN_LIST(quoin_ir_function *) versions = {0};
    uint64_t nodes = 0;
    quoin_ranges_walk(job, entry, note_call, job);
    for (size_t i = 0; i < job->procedures.count; i++) {
        quoin_procedure *procedure = job->procedures.items[i];
        group_calls(job, procedure);
        for (size_t group = 0; group < procedure->calls.count; group++) {
            if (procedure->calls.items[group].group != group)
                continue;
            quoin_ir_function *function = create_version(job, procedure, group);
            compile(job, function);
            quoin_ranges_walk(job, function, note_call, job);
            QUOIN_PUSH(job->arena, versions, function);
            nodes += function->node_count;
            if (nodes > 2 * QUOIN_MAX_INLINED_NODES)
                quoin_raise(job->context, function->location,
                            "the functions that kernel '%s' calls pass the limit of %d operations",
                            job->manifest->name, 2 * QUOIN_MAX_INLINED_NODES);
        }
    }
    for (size_t i = versions.count; i-- > 0;) {
        versions.items[i]->index = (uint32_t)job->program.functions.count;
        QUOIN_PUSH(job->arena, job->program.functions, versions.items[i]);
    }
    entry->index = (uint32_t)job->program.functions.count;
    return versions.count > 0;
}
