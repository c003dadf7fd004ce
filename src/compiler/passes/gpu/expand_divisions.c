/* expand_divisions.c: replaces each integer division by one of the forms of division.c. The
 * source may write a remainder as x - x / 5 * 5, so a quotient's constant factor is hidden too.
 *
 * They need a zero that is only known at run time. The entry gets it from the argument block, and
 * each function that divides, or calls one that does, takes it as a last parameter. No pass may
 * simplify the result, since that is what the forms are made to prevent.
 */
#include "compiler/ir/transform.h"
#include "compiler/passes/gpu/division.h"
#include "compiler/passes/interval.h"
#include "compiler/passes/ranges.h"

typedef quoin_ir_node node;

typedef struct node_record {
    quoin_ir_interval ranges[2]; /* of a division's operands */
    node *replacement;
    bool scales_quotient;
} node_record;

typedef struct expander {
    quoin_job *job;
    bool *takes_zero; /* by a function's index */
    /* Of the function in hand: */
    bool needs_zero;
    node *zero;
    node_record *records; /* by id */
} expander;

static bool passes_zero(const expander *e, const node *n) {
    return n->op == QUOIN_OP_CALL && e->takes_zero[n->callee->index];
}

static void find_need(void *state, node *n) {
    expander *e = state;
    e->needs_zero |= quoin_ir_is(n, QUOIN_CLASS_DIVISION) || passes_zero(e, n);
}

/* Whether the node is x / d * c, for a constant c that is no power of two. */
static bool scales_quotient(const node *n) {
    if (n->op != QUOIN_OP_MUL)
        return false;
    const node *quotient = n->operands[0], *factor = n->operands[1];
    while (quoin_ir_is(quotient, QUOIN_CLASS_CONVERSION))
        quotient = quotient->operands[0];
    return quoin_ir_is(quotient, QUOIN_CLASS_DIVISION) && quoin_ir_is_const(factor) &&
           (factor->immediate & (factor->immediate - 1));
}

/* A quotient or a remainder is no larger than its dividend, whatever the divisor. So i / w % h
 * needs only 32 bits if i does. */
static quoin_ir_interval range_of_operand(const expander *e, quoin_ranges *ranges, node *operand) {
    quoin_ir_interval range = quoin_range_here(ranges, operand);
    if (!quoin_ir_is(operand, QUOIN_CLASS_DIVISION))
        return range;
    quoin_ir_interval dividend = e->records[operand->id].ranges[0];
    if (dividend.min < 0)
        return range;
    int64_t least = operand->op == QUOIN_OP_SDIV ? -dividend.max : 0;
    return quoin_interval_intersect(range, (quoin_ir_interval){least, dividend.max, 0});
}

static void record_node(void *state, quoin_ranges *ranges, node *n) {
    expander *e = state;
    e->records[n->id].scales_quotient = scales_quotient(n);
    for (int i = 0; i < 2 && quoin_ir_is(n, QUOIN_CLASS_DIVISION); i++)
        e->records[n->id].ranges[i] = range_of_operand(e, ranges, n->operands[i]);
}

/* ---- The zero ---- */

/* A launch has at most 3 dimensions, which the vendor's compiler does not know. */
static node *load_zero(quoin_job *job, quoin_ir_builder *b) {
    quoin_ir_root *arguments = job->arguments;
    if (!arguments->role) { /* the manifest pass has listed only the roots that were accessed */
        arguments->role = QUOIN_ABI_READ;
        arguments->index = (uint32_t)job->program.roots.count;
        QUOIN_PUSH(job->arena, job->program.roots, arguments);
    }
    node *offset = quoin_ir_const(b, QUOIN_IR_I64, offsetof(quoin_abi_header, dimensions));
    node *dimensions =
        quoin_ir_access_element(b, arguments, offset, sizeof(uint32_t), QUOIN_IR_I32, NULL);
    return quoin_ir_with_const(b, QUOIN_OP_LSHR, dimensions, 2);
}

static node *receive_zero(quoin_job *job, quoin_ir_builder *b) {
    quoin_ir_function *function = b->function;
    uint32_t last = function->parameter_count++;
    quoin_ir_type *types = QUOIN_NEW_ARRAY(job->arena, quoin_ir_type, last + 1);
    for (uint32_t i = 0; i < last; i++)
        types[i] = function->parameter_types[i];
    types[last] = QUOIN_IR_I32;
    function->parameter_types = types;
    node *parameter = quoin_ir_emit(b, QUOIN_OP_PARAM, QUOIN_IR_I32, 0, NULL);
    parameter->immediate = last;
    return parameter;
}

static void pass_zero(expander *e, node *call) {
    node **operands = QUOIN_NEW_ARRAY(e->job->arena, node *, call->operand_count + 1);
    for (uint32_t i = 0; i < call->operand_count; i++)
        operands[i] = call->operands[i];
    operands[call->operand_count++] = e->zero;
    call->operands = operands;
}

/* ---- Replacing ---- */

static node *expand_node(void *state, quoin_ir_builder *b, node *n) {
    expander *e = state;
    if (passes_zero(e, n))
        pass_zero(e, n);
    node_record *record = &e->records[n->id];
    if (record->scales_quotient)
        n->operands[1] = quoin_build_hidden(b, n->operands[1], e->zero);
    if (!quoin_ir_is(n, QUOIN_CLASS_DIVISION))
        return n;
    uint32_t first_new = b->function->node_count;
    node *result = record->replacement = quoin_build_division(b, n, record->ranges, e->zero);
    /* Emitters narrow addresses by this. */
    if (result->id >= first_new)
        result->interval = quoin_interval_intersect(result->interval, n->interval);
    return result;
}

static void update(const expander *e, const node **part) {
    if (*part && quoin_ir_is(*part, QUOIN_CLASS_DIVISION))
        *part = e->records[(*part)->id].replacement;
}

static void update_bound(void *state, node *n) {
    if (!n->loop_bound)
        return;
    update(state, &n->loop_bound->limit);
    update(state, &n->loop_bound->step);
    update(state, &n->loop_bound->fixed_first);
}

/* Returns whether the function needs the zero. */
static bool expand_function(expander *e, quoin_ir_function *function) {
    quoin_job *job = e->job;
    e->needs_zero = false;
    quoin_ir_walk(&function->body, find_need, e);
    if (!e->needs_zero)
        return false;
    quoin_ir_block start = {0};
    quoin_ir_builder b = {job->context, function, &start, function->location};
    e->zero = function == job->program.entry ? load_zero(job, &b) : receive_zero(job, &b);
    e->zero->next = function->body.first;
    function->body.first = start.first;

    e->records = QUOIN_NEW_ARRAY(job->arena, node_record, function->node_count);
    quoin_ranges_walk(job, function, record_node, e);
    quoin_ir_transform(job->context, function, expand_node, e);
    quoin_ir_walk(&function->body, update_bound, e);
    return true;
}

void quoin_expand_divisions(quoin_job *job, quoin_ir_function *function) {
    size_t count = job->program.functions.count;
    expander e = {.job = job, .takes_zero = QUOIN_NEW_ARRAY(job->arena, bool, count)};
    for (size_t i = 0; i < count; i++)
        e.takes_zero[i] = expand_function(&e, job->program.functions.items[i]);
    expand_function(&e, function);
}
