/* copy_members.c: passes a procedure a copy of the part of a struct that it uses.
 *
 * A struct that holds pointers cannot be lent (lending.c), and a cipher's state often lies beside
 * the pointers to its tables. If the callee surely stays within the other members, those are copied
 * to a root of their own, and back after the call. No access to the copy can be out of bounds, so
 * no error changes. The struct itself may then become variables.
 */
#include "compiler/ir/transform.h"
#include "compiler/passes/interval.h"
#include "compiler/passes/procedures.h"

typedef quoin_ir_node node;

enum { MAX_STRUCT_BYTES = 4096 };

/* ---- What a procedure does with its pointers ---- */

/* A pointer that is a parameter plus an offset. */
typedef struct derivation {
    quoin_footprint *footprint; /* the parameter's; NULL for any other pointer */
    int64_t min, max;
} derivation;

typedef struct tracer {
    quoin_job *job;
    quoin_footprint *footprints;
    derivation *pointers; /* by id */
} tracer;

static void extend(derivation pointer, quoin_footprint use) {
    quoin_footprint *all = pointer.footprint;
    all->is_unknown |= use.is_unknown;
    if (!use.widest)
        return;
    int64_t begin = pointer.min + use.begin, end = pointer.max + use.end;
    all->begin = all->widest ? QUOIN_MIN(all->begin, begin) : begin;
    all->end = all->widest ? QUOIN_MAX(all->end, end) : end;
    all->widest = QUOIN_MAX(all->widest, use.widest);
    all->is_written |= use.is_written;
}

static quoin_footprint use_by(const tracer *t, const node *n, uint32_t operand) {
    if (quoin_ir_calls_procedure(n))
        return quoin_procedure_of(t->job, n->callee)->footprints[operand];
    if (operand > 0 || (n->op != QUOIN_OP_LOAD && n->op != QUOIN_OP_STORE))
        return (quoin_footprint){.is_unknown = true};
    return (quoin_footprint){.end = (int64_t)n->access.element_size * n->access.lanes,
                             .widest = n->access.element_size,
                             .is_written = n->op == QUOIN_OP_STORE};
}

static void trace(void *state, quoin_ranges *ranges, node *n) {
    tracer *t = state;
    if (n->op == QUOIN_OP_PARAM && n->type == QUOIN_IR_PTR)
        t->pointers[n->id].footprint = &t->footprints[n->immediate];
    for (uint32_t i = 0; i < n->operand_count; i++) {
        if (quoin_ir_is_const(n->operands[i]) || !t->pointers[n->operands[i]->id].footprint)
            continue;
        derivation pointer = t->pointers[n->operands[i]->id];
        quoin_ir_interval step = n->op == QUOIN_OP_PTR_ADD
                                     ? quoin_range_here(ranges, n->operands[1])
                                     : quoin_ir_full_interval(QUOIN_IR_I64);
        if (quoin_interval_within(step, -MAX_STRUCT_BYTES, MAX_STRUCT_BYTES))
            t->pointers[n->id] =
                (derivation){pointer.footprint, pointer.min + step.min, pointer.max + step.max};
        else
            extend(pointer, use_by(t, n, i));
    }
}

quoin_footprint *quoin_find_footprints(quoin_job *job, quoin_ir_function *function) {
    tracer t = {job, QUOIN_NEW_ARRAY(job->arena, quoin_footprint, function->parameter_count),
                QUOIN_NEW_ARRAY(job->arena, derivation, function->node_count)};
    quoin_ranges_walk(job, function, trace, &t);
    return t.footprints;
}

/* ---- Calls ---- */

typedef struct copier {
    quoin_job *job;
    quoin_points_to points_to;
    bool **pointer_bytes; /* by root index; NULL unless it is small and holds pointers */
} copier;

static void find_pointer_bytes(void *state, node *n) {
    copier *c = state;
    const quoin_ir_root *root = n->root;
    if (!quoin_moves_pointer(n) || !root || root->kind != QUOIN_ROOT_PRIVATE ||
        root->size > MAX_STRUCT_BYTES)
        return;
    bool **bytes = &c->pointer_bytes[root->index];
    if (!*bytes)
        *bytes = QUOIN_NEW_ARRAY(c->job->arena, bool, root->size + 1);
    quoin_ir_interval offset = n->operands[0]->interval;
    for (int64_t at = QUOIN_MAX(offset.min, 0);
         at < (int64_t)root->size && at - n->access.element_size < offset.max; at++)
        (*bytes)[at] = true;
}

/* The footprint of an operand, counted from the start of the root. It is unknown unless the operand
 * is a constant place in that root, and the footprint lies inside. */
static quoin_footprint footprint_in(const copier *c, const node *call, uint32_t operand,
                                    const quoin_ir_root *root) {
    const node *pointer = call->operands[operand];
    quoin_footprint footprint = quoin_procedure_of(c->job, call->callee)->footprints[operand];
    if (pointer->root != root || !quoin_ir_is_const(pointer->operands[0]) ||
        pointer->operands[0]->immediate > root->size || footprint.begin < 0)
        return (quoin_footprint){.is_unknown = true};
    footprint.begin += quoin_ir_signed(pointer->operands[0]);
    footprint.end += quoin_ir_signed(pointer->operands[0]);
    footprint.is_unknown |= footprint.end > (int64_t)root->size;
    return footprint;
}

static bool may_point_into(const copier *c, const node *value, const quoin_ir_root *root) {
    return value->type == QUOIN_IR_PTR && !quoin_ir_is_const(value) &&
           quoin_root_set_has(&c->points_to.sets[value->id], root);
}

static bool conflict(quoin_footprint a, quoin_footprint b) {
    return a.is_unknown || b.is_unknown ||
           ((a.is_written || b.is_written) && a.begin < b.end && b.begin < a.end);
}

static bool can_copy(const copier *c, const node *call, uint32_t operand) {
    const node *pointer = call->operands[operand];
    const quoin_ir_root *root = pointer->root;
    if (pointer->op != QUOIN_OP_POINTER || !c->pointer_bytes[root->index] ||
        quoin_root_set_has(&c->points_to.escaped, root))
        return false;
    quoin_footprint own = footprint_in(c, call, operand, root);
    if (own.is_unknown)
        return false;
    for (int64_t at = own.begin; at < own.end; at++)
        if (c->pointer_bytes[root->index][at])
            return false;
    for (uint32_t i = 0; i < call->operand_count; i++)
        if (i != operand && may_point_into(c, call->operands[i], root) &&
            conflict(own, footprint_in(c, call, i, root)))
            return false;
    return true;
}

/* Between the pointer's root and the start of the copy. */
static void copy_footprint(quoin_ir_builder *b, const node *pointer, quoin_ir_root *copy,
                           quoin_footprint footprint, bool goes_back) {
    int64_t start = quoin_ir_signed(pointer->operands[0]);
    uint32_t size = QUOIN_MAX(footprint.widest, 1);
    while ((start | footprint.begin | footprint.end) & (size - 1))
        size /= 2;
    quoin_ir_type type = size > 4 ? QUOIN_IR_I64 : QUOIN_IR_I32;
    quoin_ir_root *roots[] = {pointer->root, copy};
    for (int64_t at = footprint.begin; at < footprint.end; at += size) {
        node *offsets[] = {quoin_ir_const(b, QUOIN_IR_I64, (uint64_t)(start + at)),
                           quoin_ir_const(b, QUOIN_IR_I64, (uint64_t)at)};
        node *value =
            quoin_ir_access_element(b, roots[goes_back], offsets[goes_back], size, type, NULL);
        quoin_ir_access_element(b, roots[!goes_back], offsets[!goes_back], size, type, value);
    }
}

/* Gives a pointer to the copy. */
static node *copy_in(copier *c, quoin_ir_builder *b, const node *pointer,
                     quoin_footprint footprint) {
    quoin_ir_root *copy =
        quoin_ir_root_create(b->context, &c->job->own, QUOIN_ROOT_PRIVATE, pointer->root->name);
    copy->location = pointer->root->location;
    copy->size = (uint64_t)QUOIN_MAX(footprint.end, 1);
    copy->alignment = pointer->root->alignment;
    quoin_ir_emit(b, QUOIN_OP_ALLOCATE, QUOIN_IR_VOID, 0, NULL)->root = copy;
    copy_footprint(b, pointer, copy, footprint, false);
    node *start = quoin_ir_const(b, QUOIN_IR_I64, 0);
    node *result = quoin_ir_emit(b, QUOIN_OP_POINTER, QUOIN_IR_PTR, 1, &start);
    result->root = copy;
    return result;
}

static node *copy_around(void *state, quoin_ir_builder *b, node *n) {
    copier *c = state;
    if (!quoin_ir_calls_procedure(n))
        return n;
    const quoin_footprint *footprints = quoin_procedure_of(c->job, n->callee)->footprints;
    node **operands = QUOIN_NEW_ARRAY(c->job->arena, node *, n->operand_count);
    for (uint32_t i = 0; i < n->operand_count; i++) {
        bool copies = can_copy(c, n, i);
        operands[i] = copies ? copy_in(c, b, n->operands[i], footprints[i]) : n->operands[i];
        c->job->made_progress |= copies;
    }
    node *call = quoin_ir_emit(b, QUOIN_OP_CALL, n->type, n->operand_count, operands);
    call->callee = n->callee;
    for (uint32_t i = 0; i < n->operand_count; i++)
        if (operands[i] != n->operands[i] && footprints[i].is_written)
            copy_footprint(b, n->operands[i], operands[i]->root, footprints[i], true);
    return call;
}

typedef struct finding {
    bool has_call, has_holder;
} finding;

static void find_need(void *state, node *n) {
    finding *found = state;
    found->has_call |= quoin_ir_calls_procedure(n);
    found->has_holder |= quoin_moves_pointer(n) && n->root && n->root->kind == QUOIN_ROOT_PRIVATE;
}

bool quoin_may_copy_members(const quoin_ir_function *function) {
    finding found = {0};
    quoin_ir_walk(&function->body, find_need, &found);
    return found.has_call && found.has_holder;
}

void quoin_copy_members(quoin_job *job, quoin_ir_function *function) {
    copier c = {.job = job,
                .points_to = quoin_points_to_find(job, function),
                .pointer_bytes = QUOIN_NEW_ARRAY(job->arena, bool *, job->own.roots.count)};
    quoin_ir_walk(&function->body, find_pointer_bytes, &c);
    quoin_ir_transform(job->context, function, copy_around, &c);
}
