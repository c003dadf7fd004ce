/* outline.c: chooses the functions that stay calls. All others are inlined.
 *
 * Sixteen copies of a sine cost the vendor's compiler much time, and gain little. So a function
 * stays a call if it is large, is called often, takes and gives only numbers, and is pure.
 *
 * One walk finds each function's size with its calls inlined. A second, from callers to callees,
 * counts its calls and picks the candidates. Each candidate is then optimized by itself, and kept
 * if the result is pure.
 */
#include "compiler/ir/transform.h"
#include "compiler/passes/passes.h"

enum { MIN_OUTLINED_NODES = 40, MIN_OUTLINED_CALLS = 3, MIN_SAVED_NODES = 600 };

typedef struct quoin_call_summary {
    uint64_t nodes; /* with all calls inlined */
    uint64_t calls; /* to it, if all its callers were inlined */
    bool wanted;
    quoin_ir_function *outlined;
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

static void measure(counter *c, const quoin_ir_function *function);

static void measure_block(counter *c, const quoin_ir_block *block) {
    if (++c->depth > QUOIN_MAX_INLINED_DEPTH && block->first)
        quoin_raise(c->job->context, block->first->location,
                    "calls and statements nest deeper than the limit of %d",
                    QUOIN_MAX_INLINED_DEPTH);
    QUOIN_IR_EACH (node, block) {
        uint64_t nodes = !quoin_ir_is(node, QUOIN_CLASS_VALUE | QUOIN_CLASS_VARIABLE);
        if (node->op == QUOIN_OP_CALL) {
            measure(c, node->callee);
            nodes = c->job->calls[node->callee->index].nodes;
        }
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
    }
}

static bool is_number(quoin_ir_type type) {
    return quoin_ir_is_integer(type) || quoin_ir_is_float(type);
}

static bool is_worth_outlining(const quoin_ir_function *function, const call_summary *summary) {
    for (uint32_t i = 0; i < function->parameter_count; i++)
        if (!is_number(function->parameter_types[i]))
            return false;
    return function->result_count == 1 && is_number(function->result_types[0]) &&
           summary->nodes >= MIN_OUTLINED_NODES && summary->calls >= MIN_OUTLINED_CALLS &&
           summary->nodes * (summary->calls - 1) >= MIN_SAVED_NODES;
}

static void check_purity(void *state, quoin_ir_node *node) {
    bool pure = quoin_ir_is(node, QUOIN_CLASSES_ALU | QUOIN_CLASS_VALUE | QUOIN_CLASS_VARIABLE |
                                      QUOIN_CLASS_CONTROL | QUOIN_CLASS_CALL) ||
                (node->op == QUOIN_OP_LOAD && node->root && node->root->kind == QUOIN_ROOT_TABLE &&
                 quoin_root_is_trusted(node->root));
    *(bool *)state &= pure && node->type != QUOIN_IR_PTR;
}

/* An optimized copy of the function, or NULL if that turns out not to be pure. */
static quoin_ir_function *outline(quoin_job *job, const quoin_ir_function *function) {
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
    quoin_ir_node *call = quoin_ir_emit(&b, QUOIN_OP_CALL, function->result_types[0],
                                        function->parameter_count, arguments);
    call->callee = job->module->functions.items[function->index];
    quoin_ir_emit(&b, QUOIN_OP_RETURN, QUOIN_IR_VOID, 1, &call);

    quoin_optimize(job, wrapper);
    bool pure = true;
    quoin_ir_walk(&wrapper->body, check_purity, &pure);
    return pure ? wrapper : NULL;
}

void quoin_outline(quoin_job *job, quoin_ir_function *function) {
    (void)function; /* the entry calls only the kernel */
    job->calls = QUOIN_NEW_ARRAY(job->arena, call_summary, job->module->functions.count);
    counter c = {.job = job};
    measure(&c, job->kernel->function);
    job->calls[job->kernel->function->index].calls = 1;

    /* The body of an outlined function exists once, however often it is called. */
    for (size_t i = c.order.count; i-- > 0;) {
        call_summary *summary = &job->calls[c.order.items[i]->index];
        summary->wanted = is_worth_outlining(c.order.items[i], summary);
        c.caller = summary->wanted ? &(call_summary){.calls = 1} : summary;
        quoin_ir_walk(&c.order.items[i]->body, count_call, &c);
    }
    for (size_t i = 0; i < c.order.count; i++) {
        call_summary *summary = &job->calls[c.order.items[i]->index];
        if (summary->wanted)
            summary->outlined = outline(job, c.order.items[i]);
    }
}

quoin_ir_function *quoin_outlined(quoin_job *job, const quoin_ir_function *callee) {
    return job->calls[callee->index].outlined;
}
