/* outline.c: chooses the functions that stay calls. All others are inlined.
 *
 * Sixteen copies of a sine cost the vendor's compiler much time, and gain little. So a function
 * stays a call if it is large, is called often, takes and gives only numbers, and is pure.
 *
 * Any other function that stays a call is a procedure (procedures.h). Such a call costs more, since
 * what it is lent must live in memory. So it must be larger still, and save much more code.
 *
 * One walk finds each function's size with its calls inlined. A second, from callers to callees,
 * counts its calls and picks the candidates. Each candidate is then optimized by itself, callees
 * first, to see what it is and how large. A last walk drops the procedures that are called seldom,
 * now that their callers exist once.
 */
#include "compiler/ir/transform.h"
#include "compiler/passes/procedures.h"

enum { MIN_OUTLINED_NODES = 40, MIN_OUTLINED_CALLS = 3, MIN_SAVED_NODES = 600 };
/* Unrolling is taken to make a function at most this many times larger. */
enum { MIN_PROCEDURE_NODES = 300, UNROLLED_GROWTH = 32 };
/* What it takes to pass a procedure its arguments, and to index private memory by a variable. */
enum { CALL_NODES = 16, INDEXING_NODES = 16 };
/* Code that folds away still takes time to inline. This many of its nodes count as one. */
enum { FOLDED_NODES = 64 };

/* What a function or its callees have. */
enum { HAS_LOOP = 1 << 0, NEEDS_ENTRY = 1 << 1 };

typedef struct quoin_call_summary {
    uint64_t nodes; /* with all calls inlined */
    uint64_t paths; /* the calls to it, if all other functions were inlined */
    uint64_t calls; /* the same, but functions that stay calls count once */
    unsigned traits;
    bool wanted;
    quoin_ir_function *outlined;
    quoin_procedure *procedure;
    uint64_t inlined_nodes; /* as `nodes`, but without the functions that may stay calls */
    uint64_t own_nodes;     /* of a procedure, once optimized */
} call_summary;

typedef struct counter {
    quoin_job *job;
    call_summary *caller;
    QUOIN_LIST(const quoin_ir_function *) order; /* callees before callers */
    size_t depth;
} counter;

static uint64_t capped_sum(uint64_t a, uint64_t b) {
    return QUOIN_MIN(a + b, UINT32_MAX);
}

/* Only the entry may involve other work-items, add to the argument block, or know an image's
 * format. */
static unsigned traits_of(const quoin_ir_node *node) {
    if (quoin_ir_has(node, QUOIN_IR_CONVERGENT) || quoin_ir_is_tile(node->type) ||
        quoin_ir_scope_of(node) == QUOIN_SCOPE_SUB_GROUP || node->op == QUOIN_OP_LAYOUT ||
        node->op == QUOIN_OP_IMAGE)
        return NEEDS_ENTRY;
    return node->op == QUOIN_OP_LOOP ? HAS_LOOP : 0;
}

static void measure(counter *c, const quoin_ir_function *function);

static void measure_block(counter *c, const quoin_ir_block *block) {
    c->depth++;
    if (block->first)
        quoin_ir_check_depth(c->job->context, c->depth, block->first->location);
    QUOIN_IR_EACH (node, block) {
        uint64_t nodes = !quoin_ir_is(node, QUOIN_CLASS_VALUE | QUOIN_CLASS_VARIABLE);
        if (node->op == QUOIN_OP_CALL) {
            measure(c, node->callee);
            nodes = c->job->calls[node->callee->index].nodes;
            c->caller->traits |= c->job->calls[node->callee->index].traits;
        }
        c->caller->traits |= traits_of(node);
        c->caller->nodes = capped_sum(c->caller->nodes, nodes);
        measure_block(c, &node->body);
        measure_block(c, &node->otherwise);
    }
    c->depth--;
}

static void measure(counter *c, const quoin_ir_function *function) {
    call_summary *caller = c->caller, *summary = &c->job->calls[function->index];
    if (summary->nodes)
        return;
    summary->nodes = 1;
    for (uint32_t i = 0; i < function->result_count; i++)
        summary->traits |= quoin_ir_is_tile(function->result_types[i]) ? NEEDS_ENTRY : 0;
    c->caller = summary;
    measure_block(c, &function->body);
    c->caller = caller;
    QUOIN_PUSH(c->job->arena, c->order, function);
}

static void count_call(void *state, quoin_ir_node *node) {
    counter *c = state;
    if (node->op == QUOIN_OP_CALL) {
        call_summary *callee = &c->job->calls[node->callee->index];
        callee->calls = capped_sum(callee->calls, c->caller->calls);
        callee->paths = capped_sum(callee->paths, c->caller->paths);
    }
}

static bool is_number(quoin_ir_type type) {
    return quoin_ir_is_integer(type) || quoin_ir_is_float(type);
}

/* A function with the source's signature, and nothing in it but an inlined call of that. */
static quoin_ir_function *optimized_copy(quoin_job *job, const quoin_ir_function *function) {
    quoin_ir_function *wrapper = quoin_arena_copy(job->arena, function, sizeof *function);
    wrapper->node_count = 0;
    wrapper->body = (quoin_ir_block){0};
    quoin_ir_builder b = {job->context, wrapper, &wrapper->body, function->location};
    quoin_ir_node **arguments =
        QUOIN_NEW_ARRAY(job->arena, quoin_ir_node *, function->parameter_count);
    for (uint32_t i = 0; i < function->parameter_count; i++) {
        arguments[i] = quoin_ir_emit(&b, QUOIN_OP_PARAM, function->parameter_types[i], 0, NULL);
        arguments[i]->immediate = i;
    }
    quoin_build_wrapper(job, &b, function, arguments);
    quoin_optimize(job, wrapper);
    return wrapper;
}

/* ---- Pure functions ---- */

static bool is_worth_outlining(const quoin_ir_function *function, const call_summary *summary) {
    for (uint32_t i = 0; i < function->parameter_count; i++)
        if (!is_number(function->parameter_types[i]))
            return false;
    return !function->is_inlined && function->result_count == 1 &&
           is_number(function->result_types[0]) && summary->nodes >= MIN_OUTLINED_NODES &&
           summary->calls >= MIN_OUTLINED_CALLS &&
           summary->nodes * (summary->calls - 1) >= MIN_SAVED_NODES;
}

static void check_purity(void *state, quoin_ir_node *node) {
    bool pure = quoin_ir_is(node, QUOIN_CLASSES_ALU | QUOIN_CLASS_VALUE | QUOIN_CLASS_VARIABLE |
                                      QUOIN_CLASS_CONTROL | QUOIN_CLASS_CALL) ||
                (node->op == QUOIN_OP_LOAD && node->root && node->root->kind == QUOIN_ROOT_TABLE &&
                 quoin_root_is_trusted(node->root));
    *(bool *)state &= pure && node->type != QUOIN_IR_PTR && !quoin_ir_calls_procedure(node);
}

/* An optimized copy of the function, or NULL if that turns out not to be pure. */
static quoin_ir_function *outline(quoin_job *job, const quoin_ir_function *function) {
    quoin_ir_function *copy = optimized_copy(job, function);
    copy->is_pure = true;
    quoin_ir_walk(&copy->body, check_purity, &copy->is_pure);
    return copy->is_pure ? copy : NULL;
}

/* ---- Procedures ---- */

static bool saves_enough(const quoin_job *job, uint64_t nodes, uint64_t calls) {
    return nodes >= MIN_PROCEDURE_NODES && calls > 1 &&
           QUOIN_MIN(nodes, UINT32_MAX) * (calls - 1) >= job->target_info->procedure_saving_nodes;
}

/* A builtin's faults are reported at the line of its call, so it must be inlined. */
static bool may_be_procedure(const quoin_job *job, const quoin_ir_function *function,
                             const call_summary *summary) {
    for (uint32_t i = 0; i < function->result_count; i++)
        if (function->result_types[i] == QUOIN_IR_PTR)
            return false;
    uint64_t most = summary->nodes * (summary->traits & HAS_LOOP ? UNROLLED_GROWTH : 1);
    return function->location.source && !function->location.source->is_builtin &&
           !(summary->traits & NEEDS_ENTRY) && saves_enough(job, most, summary->paths);
}

static void count_inlined(void *state, quoin_ir_node *node) {
    counter *c = state;
    const call_summary *callee = node->callee ? &c->job->calls[node->callee->index] : NULL;
    bool is_inlined = callee && !callee->outlined && !callee->procedure;
    c->caller->inlined_nodes =
        capped_sum(c->caller->inlined_nodes, 1 + (is_inlined ? callee->inlined_nodes : 0));
}

static bool indexes_private_memory(const quoin_ir_node *node) {
    if (!quoin_ir_is_access(node) || node->access.space != QUOIN_SPACE_PRIVATE)
        return false;
    const quoin_ir_node *address = node->operands[0];
    while (address->op == QUOIN_OP_PTR_ADD && quoin_ir_is_const(address->operands[1]))
        address = address->operands[0];
    return !quoin_ir_is_const(address) && address->op != QUOIN_OP_PARAM;
}

static void weigh_node(void *state, quoin_ir_node *node) {
    counter *c = state;
    quoin_procedure *own = c->caller->procedure;
    uint64_t nodes = !quoin_ir_is(node, QUOIN_CLASS_VALUE | QUOIN_CLASS_VARIABLE);
    uint64_t accesses =
        quoin_ir_is_access(node) && !node->root && node->access.space != QUOIN_SPACE_PRIVATE;
    c->caller->own_nodes += indexes_private_memory(node) ? INDEXING_NODES : nodes;
    if (quoin_ir_calls_procedure(node)) {
        const quoin_procedure *callee = quoin_procedure_of(c->job, node->callee);
        c->caller->own_nodes += CALL_NODES;
        nodes = callee->nodes;
        accesses = callee->shared_accesses;
    }
    own->nodes = capped_sum(own->nodes, nodes);
    own->shared_accesses = capped_sum(own->shared_accesses, accesses);
}

/* The trial knows nothing of the variant, so that all variants have the same procedures. */
static void try_procedure(counter *c, const quoin_ir_function *function, call_summary *summary) {
    quoin_job *job = c->job;
    job->has_tried_procedure = true;
    quoin_variant variant = job->manifest->variant;
    job->manifest->variant = (quoin_variant){.flags = QUOIN_VARIANT_LARGE | QUOIN_VARIANT_ORIGIN};
    quoin_ir_function *copy = optimized_copy(job, function);
    job->manifest->variant = variant;

    summary->procedure = quoin_procedure_create(job, function);
    c->caller = summary;
    quoin_ir_walk(&copy->body, weigh_node, c);
    summary->own_nodes = QUOIN_MAX(summary->own_nodes, summary->inlined_nodes / FOLDED_NODES);
    if (!saves_enough(job, summary->own_nodes, summary->paths) ||
        !quoin_has_only_plain_pointers(job, copy))
        summary->procedure = NULL;
    else
        summary->procedure->footprints = quoin_find_footprints(job, copy);
}

/* In a deep tree of calls, every few levels could otherwise spend the target's whole allowance. */
static bool stays_procedure(const quoin_job *job, const call_summary *summary) {
    return saves_enough(job, summary->own_nodes, summary->calls) ||
           (summary->calls > 1 && summary->own_nodes * summary->paths >= QUOIN_MAX_INLINED_NODES);
}

/* ---- The choice ---- */

/* The body of a function that stays a call exists once, however often it is called. */
static void count_calls_from(counter *c, const quoin_ir_function *function, bool stays) {
    call_summary caller = c->job->calls[function->index];
    caller.calls = stays ? 1 : caller.calls;
    c->caller = &caller;
    quoin_ir_walk(&function->body, count_call, c);
    c->caller = NULL;
}

static void begin_counting(counter *c) {
    for (size_t i = 0; i < c->order.count; i++) {
        call_summary *summary = &c->job->calls[c->order.items[i]->index];
        summary->calls = summary->paths = c->order.items[i] == c->job->kernel->function;
    }
}

void quoin_outline(quoin_job *job, quoin_ir_function *function) {
    (void)function; /* the entry calls only the kernel */
    job->calls = QUOIN_NEW_ARRAY(job->arena, call_summary, job->module->functions.count);
    counter c = {.job = job};
    measure(&c, job->kernel->function);

    begin_counting(&c);
    for (size_t i = c.order.count; i-- > 0;) {
        call_summary *summary = &job->calls[c.order.items[i]->index];
        summary->wanted = is_worth_outlining(c.order.items[i], summary);
        count_calls_from(&c, c.order.items[i], summary->wanted);
    }

    bool has_procedure = false;
    for (size_t i = 0; i < c.order.count; i++) {
        call_summary *summary = &job->calls[c.order.items[i]->index];
        c.caller = summary;
        quoin_ir_walk(&c.order.items[i]->body, count_inlined, &c);
        if (summary->wanted)
            summary->outlined = outline(job, c.order.items[i]);
        if (!summary->outlined && !job->expands_all &&
            may_be_procedure(job, c.order.items[i], summary))
            try_procedure(&c, c.order.items[i], summary);
        has_procedure |= summary->procedure != NULL;
    }

    begin_counting(&c);
    for (size_t i = c.order.count; has_procedure && i-- > 0;) {
        call_summary *summary = &job->calls[c.order.items[i]->index];
        if (!stays_procedure(job, summary))
            summary->procedure = NULL;
        if (summary->procedure)
            QUOIN_PUSH(job->arena, job->procedures, summary->procedure);
        count_calls_from(&c, c.order.items[i], summary->procedure || summary->outlined);
    }
}

quoin_ir_function *quoin_outlined(quoin_job *job, const quoin_ir_function *callee) {
    return job->calls[callee->index].outlined;
}

quoin_procedure *quoin_procedure_of(const quoin_job *job, const quoin_ir_function *function) {
    return job->calls[function->index].procedure;
}
