/* ranges.c: abstract interpretation over intervals.
 *
 * A variable has one interval, which covers every value that it is ever given. The function is
 * walked until none of those grows, with widening so that this ends soon. A last walk calls the
 * visitor.
 *
 * Inside each branch of an IF, the condition narrows the intervals of the values that it compares.
 * That is undone at the end of the branch, unless the other branch always exits.
 */
#include "compiler/passes/ranges.h"

#include "compiler/passes/interval.h"

typedef quoin_ir_interval interval;
typedef quoin_ir_node node;

/* A variable's interval grows exactly for EXACT_ROUNDS. After that, a bound that moves jumps to 0
 * or to the limit of its type. After MAX_ROUNDS, nothing is assumed of any variable. */
enum { EXACT_ROUNDS = 2, MAX_ROUNDS = 12, LOOK_DEPTH = 6 };

typedef struct saved_range {
    uint32_t id;
    interval range;
} saved_range;

struct quoin_ranges {
    quoin_arena *arena;
    interval *here; /* by id; for a VAR, all that it ever holds */
    bool *assigned; /* by a VAR's id */
    QUOIN_LIST(saved_range) saved;
    int round;
    bool changed;
    void (*visit)(void *state, quoin_ranges *ranges, node *n);
    void *state;
};

static bool is_derived(const node *n) {
    return quoin_ir_is(n, QUOIN_CLASSES_ALU) &&
           (quoin_ir_is_integer(n->type) || n->type == QUOIN_IR_BOOL);
}

static interval derive(quoin_ranges *r, const node *n, int depth);

/* A value's interval here. A condition may have narrowed its operands since it was computed, so
 * derive it again, up to this depth. */
static interval look(quoin_ranges *r, const node *n, int depth) {
    if (quoin_ir_is_const(n))
        return n->interval;
    return depth > 0 && is_derived(n)
               ? quoin_interval_intersect(r->here[n->id], derive(r, n, depth - 1))
               : r->here[n->id];
}

static interval derive(quoin_ranges *r, const node *n, int depth) {
    interval operands[3] = {0};
    for (uint32_t i = 0; i < n->operand_count; i++)
        operands[i] = look(r, n->operands[i], depth);
    return quoin_interval_derive(n->op, n->type, operands);
}

interval quoin_range_here(quoin_ranges *r, const node *value) {
    return look(r, value, LOOK_DEPTH);
}

static void bound(quoin_ranges *r, const node *n, int64_t min, int64_t max) {
    if (quoin_ir_is_const(n))
        return;
    QUOIN_PUSH(r->arena, r->saved, (saved_range){n->id, r->here[n->id]});
    r->here[n->id] = quoin_interval_intersect(r->here[n->id], (interval){min, max, 0});
    if (n->op == QUOIN_OP_SEXT || (n->op == QUOIN_OP_ZEXT && r->here[n->id].max <= INT32_MAX))
        bound(r, n->operands[0], r->here[n->id].min, r->here[n->id].max);
}

static void assume_less(quoin_ranges *r, const node *a, const node *b, bool strict,
                        bool is_signed) {
    interval low = look(r, a, 2), high = look(r, b, 2);
    if ((!is_signed && high.min < 0) || high.max == INT64_MIN || low.min == INT64_MAX)
        return;
    bound(r, a, is_signed ? INT64_MIN : 0, high.max - strict);
    bound(r, b, (is_signed ? low.min : QUOIN_MAX(low.min, 0)) + strict, INT64_MAX);
}

static void assume(quoin_ranges *r, const node *condition, bool holds, int depth) {
    if (!depth || !is_derived(condition))
        return;
    quoin_ir_op op = condition->op;
    const node *a = condition->operands[0], *b = condition->operands[condition->operand_count - 1];
    if (op == QUOIN_OP_NOT) {
        assume(r, a, !holds, depth - 1);
    } else if (op == (holds ? QUOIN_OP_AND : QUOIN_OP_OR)) {
        assume(r, a, holds, depth - 1);
        assume(r, b, holds, depth - 1);
    } else if (op == (holds ? QUOIN_OP_EQ : QUOIN_OP_NE)) {
        interval other = look(r, b, 2);
        bound(r, a, other.min, other.max);
    } else if (op == QUOIN_OP_SLT || op == QUOIN_OP_SLE || op == QUOIN_OP_ULT ||
               op == QUOIN_OP_ULE) {
        bool strict = op == QUOIN_OP_SLT || op == QUOIN_OP_ULT;
        bool is_signed = op == QUOIN_OP_SLT || op == QUOIN_OP_SLE;
        assume_less(r, holds ? a : b, holds ? b : a, strict == holds, is_signed);
    }
}

static void restore(quoin_ranges *r, size_t mark) {
    while (r->saved.count > mark) {
        saved_range saved = r->saved.items[--r->saved.count];
        r->here[saved.id] = saved.range;
    }
}

static void assign(quoin_ranges *r, const node *variable, const node *value) {
    interval all = quoin_ir_full_interval(variable->type), given = look(r, value, 2);
    interval *held = &r->here[variable->id];
    interval wider = r->assigned[variable->id] ? quoin_interval_union(*held, given) : given;
    if (r->round >= MAX_ROUNDS) {
        wider = all;
    } else if (r->round >= EXACT_ROUNDS) {
        if (wider.min < held->min)
            wider.min = wider.min >= 0 ? 0 : all.min;
        if (wider.max > held->max)
            wider.max = all.max;
    }
    r->changed |=
        wider.min != held->min || wider.max != held->max || wider.low_zeros != held->low_zeros;
    r->assigned[variable->id] = true;
    *held = wider;
}

static void walk_block(quoin_ranges *r, const quoin_ir_block *block);

static void walk_branch(quoin_ranges *r, const node *branch) {
    for (int holds = 1; holds >= 0; holds--) {
        size_t mark = r->saved.count;
        assume(r, branch->operands[0], holds, LOOK_DEPTH);
        walk_block(r, holds ? &branch->body : &branch->otherwise);
        restore(r, mark);
    }
    if (quoin_ir_block_ended(&branch->body) || quoin_ir_block_ended(&branch->otherwise))
        assume(r, branch->operands[0], !quoin_ir_block_ended(&branch->body), LOOK_DEPTH);
}

static void walk_block(quoin_ranges *r, const quoin_ir_block *block) {
    size_t mark = r->saved.count;
    QUOIN_IR_EACH (n, block) {
        if (n->op == QUOIN_OP_VAR || n->op == QUOIN_OP_SET)
            assign(r, n->op == QUOIN_OP_VAR ? n : n->target, n->operands[0]);
        else if (n->op == QUOIN_OP_GET)
            r->here[n->id] = r->here[n->target->id];
        else
            r->here[n->id] = is_derived(n) ? derive(r, n, 0) : n->interval;

        if (r->visit) {
            if (n->op == QUOIN_OP_GET)
                n->interval = r->here[n->id];
            else if (is_derived(n))
                n->interval = quoin_interval_of(n);
            r->visit(r->state, r, n);
        }
        if (n->op == QUOIN_OP_IF)
            walk_branch(r, n);
        else
            walk_block(r, &n->body);
    }
    restore(r, mark);
}

void quoin_ranges_walk(quoin_job *job, quoin_ir_function *function,
                       void (*visit)(void *state, quoin_ranges *ranges, node *n), void *state) {
    quoin_ranges r = {.arena = job->arena,
                      .here = QUOIN_NEW_ARRAY(job->arena, interval, function->node_count),
                      .assigned = QUOIN_NEW_ARRAY(job->arena, bool, function->node_count),
                      .changed = true,
                      .state = state};
    for (; r.changed || r.round < 2; r.round++) {
        r.changed = false;
        walk_block(&r, &function->body);
    }
    r.round--;
    r.visit = visit;
    walk_block(&r, &function->body);
}
