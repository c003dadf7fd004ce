/* trips.c: bounds a loop's trips by the intervals of its counter's first value, step and limit.
 *
 * A counter rises by adding or doubling, or falls by subtracting or halving. A bound holds only if
 * the counter cannot wrap around before it passes the limit. All the values must therefore be far
 * from the ends of their type, and not negative where they are compared as unsigned.
 */
#include "compiler/passes/trips.h"

#include "compiler/passes/interval.h"

typedef quoin_ir_node node;

enum { MAX_MAGNITUDE = 1 << 24, MAX_FACTOR = 16, MAX_OFFSET = 1 << 16 };

typedef enum motion { MOTION_UNKNOWN, MOTION_ADDS, MOTION_MULTIPLIES, MOTION_DIVIDES } motion;

/* The loop goes on while the counter plus the offset is below, above, or other than the limit. */
typedef enum relation { RELATION_BELOW, RELATION_ABOVE, RELATION_OTHER } relation;

typedef struct test {
    relation relation;
    bool is_unsigned, admits_limit;
    int64_t offset;
    quoin_ir_interval first, limit;
} test;

static bool adds_offset(const node *n) {
    return (n->op == QUOIN_OP_ADD || n->op == QUOIN_OP_SUB) && quoin_ir_is_const(n->operands[1]) &&
           quoin_interval_within(n->operands[1]->interval, -MAX_OFFSET, MAX_OFFSET);
}

const node *quoin_tested_get(const node *value) {
    if (quoin_ir_is_extension(value))
        value = value->operands[0];
    if (adds_offset(value))
        value = value->operands[0];
    return value->op == QUOIN_OP_GET && quoin_ir_is_integer(value->type) ? value : NULL;
}

static bool reads(const node *value, const node *variable) {
    return value->op == QUOIN_OP_GET && value->target == variable;
}

/* The other operand of the operation that gives the counter its next value, or NULL. */
static const node *step_of(const node *set) {
    const node *next = set->operands[0];
    if (next->operand_count != 2)
        return NULL;
    if (reads(next->operands[0], set->target))
        return next->operands[1];
    bool commutes = quoin_ir_has(next, QUOIN_IR_COMMUTES);
    return commutes && reads(next->operands[1], set->target) ? next->operands[0] : NULL;
}

static motion motion_of(quoin_ir_op op, quoin_ir_interval step) {
    switch (op) {
    case QUOIN_OP_ADD:
    case QUOIN_OP_SUB: return MOTION_ADDS;
    case QUOIN_OP_MUL:
        return quoin_interval_within(step, 2, MAX_FACTOR) ? MOTION_MULTIPLIES : MOTION_UNKNOWN;
    case QUOIN_OP_SHL:
        return quoin_interval_within(step, 1, 4) ? MOTION_MULTIPLIES : MOTION_UNKNOWN;
    case QUOIN_OP_LSHR:
    case QUOIN_OP_ASHR: return quoin_interval_within(step, 1, 31) ? MOTION_DIVIDES : MOTION_UNKNOWN;
    case QUOIN_OP_UDIV:
    case QUOIN_OP_SDIV: return step.min >= 2 ? MOTION_DIVIDES : MOTION_UNKNOWN;
    default: return MOTION_UNKNOWN;
    }
}

static test test_of(quoin_counter counter, const node *comparison, uint32_t side, bool leaves_if) {
    quoin_ir_op op = comparison->op;
    const node *tested = comparison->operands[side];
    test t = {.relation = (side == 0) != leaves_if ? RELATION_BELOW : RELATION_ABOVE,
              .is_unsigned =
                  op == QUOIN_OP_ULT || op == QUOIN_OP_ULE || tested->op == QUOIN_OP_ZEXT,
              .admits_limit = (op == QUOIN_OP_SLE || op == QUOIN_OP_ULE) != leaves_if,
              .first = counter.first ? counter.first->interval
                                     : quoin_ir_full_interval(counter.set->target->type),
              .limit = comparison->operands[!side]->interval};
    if (op == QUOIN_OP_EQ || op == QUOIN_OP_NE)
        t.relation = RELATION_OTHER;
    if (quoin_ir_is_extension(tested))
        tested = tested->operands[0];
    if (adds_offset(tested))
        t.offset = quoin_ir_signed(tested->operands[1]) * (tested->op == QUOIN_OP_SUB ? -1 : 1);
    return t;
}

/* Each trip adds from `least` to `most`, which are negative for a counter that falls. */
static uint64_t bound_adding(const test *t, int64_t least, int64_t most) {
    int64_t span = MAX_MAGNITUDE;
    if (t->relation == RELATION_BELOW && least > 0 &&
        quoin_interval_within(t->first, -span, INT32_MAX / 2) && t->limit.max <= span &&
        !(t->is_unsigned && t->limit.min < 0))
        return (uint64_t)(QUOIN_MAX(t->limit.max - t->first.min - t->offset, 0) / least + 2);

    if (t->relation == RELATION_ABOVE && most < 0 && t->first.max <= span &&
        quoin_interval_within(t->limit, -span, INT32_MAX)) {
        bool may_wrap = t->is_unsigned ? t->first.min < QUOIN_MAX(-t->offset, 0) ||
                                             t->limit.min + !t->admits_limit + least < 0
                                       : t->first.min < INT32_MIN / 2 && t->offset;
        if (!may_wrap)
            return (uint64_t)(QUOIN_MAX(t->first.max + t->offset - t->limit.min, 0) / -most + 2);
    }

    if (t->relation == RELATION_OTHER && least == most && least &&
        quoin_interval_within(t->first, t->is_unsigned ? 0 : -span, span) &&
        quoin_interval_within(t->limit, t->is_unsigned ? 0 : -span, span)) {
        int64_t low = t->limit.min - t->first.max - t->offset;
        int64_t high = t->limit.max - t->first.min - t->offset;
        bool lands = least == 1 || least == -1 || (low == high && low % least == 0);
        if (lands && (least > 0 ? low >= 0 : high <= 0))
            return (uint64_t)((least > 0 ? high : low) / least + 2);
    }
    return UINT64_MAX;
}

static uint64_t bit_length(uint64_t value) {
    uint64_t bits = 0;
    for (; value; value >>= 1)
        bits++;
    return bits;
}

static uint64_t bound_multiplying(const test *t) {
    bool ends = !t->offset && quoin_interval_within(t->first, 1, MAX_MAGNITUDE) &&
                quoin_interval_within(t->limit, t->is_unsigned ? 0 : INT64_MIN, MAX_MAGNITUDE);
    return ends ? bit_length((uint64_t)QUOIN_MAX(t->limit.max, 0)) + 2 : UINT64_MAX;
}

/* The counter comes to rest at 0, or at -1 if a negative one is shifted with its sign. */
static uint64_t bound_dividing(const test *t, const node *next) {
    bool stops_at_zero = t->relation == RELATION_OTHER ? quoin_interval_within(t->limit, 0, 0)
                                                       : t->limit.min >= t->admits_limit;
    bool may_stay_negative = next->op == QUOIN_OP_ASHR && t->first.min < 0 &&
                             (t->is_unsigned || t->relation == RELATION_OTHER);
    if (t->offset || !stops_at_zero || may_stay_negative)
        return UINT64_MAX;
    return (t->first.min < 0 ? quoin_ir_type_bits(next->type)
                             : bit_length((uint64_t)t->first.max)) +
           2;
}

quoin_trips quoin_trips_of(quoin_counter counter, const node *comparison, uint32_t side,
                           bool leaves_if) {
    const quoin_trips unknown = {.most = UINT64_MAX};
    const node *next = counter.set->operands[0], *step = step_of(counter.set);
    if (!step || comparison->op == (leaves_if ? QUOIN_OP_NE : QUOIN_OP_EQ))
        return unknown;
    test t = test_of(counter, comparison, side, leaves_if);
    quoin_trips trips = {comparison->operands[!side], step, UINT64_MAX};

    switch (motion_of(next->op, step->interval)) {
    case MOTION_ADDS: {
        bool subtracts = next->op == QUOIN_OP_SUB;
        quoin_ir_interval by = step->interval;
        bool may_rise = subtracts ? by.min < 0 : by.max > 0;
        bool may_fall = subtracts ? by.max > 0 : by.min < 0;
        if (quoin_interval_within(by, -MAX_MAGNITUDE, MAX_MAGNITUDE))
            trips.most =
                subtracts ? bound_adding(&t, -by.max, -by.min) : bound_adding(&t, by.min, by.max);
        bool approaches = t.relation == RELATION_BELOW   ? may_rise
                          : t.relation == RELATION_ABOVE ? may_fall
                                                         : quoin_interval_within(by, 1, 1) ||
                                                               quoin_interval_within(by, -1, -1);
        return approaches || trips.most != UINT64_MAX ? trips : unknown;
    }
    case MOTION_MULTIPLIES:
        trips.most = bound_multiplying(&t);
        return t.relation == RELATION_BELOW ? trips : unknown;
    case MOTION_DIVIDES:
        trips.most = bound_dividing(&t, next);
        return t.relation == RELATION_BELOW ? unknown : trips;
    case MOTION_UNKNOWN: break;
    }
    return unknown;
}

bool quoin_bound_of(quoin_counter counter, const node *comparison, uint32_t side, bool leaves_if,
                    quoin_ir_bound *bound) {
    const node *next = counter.set->operands[0], *step = step_of(counter.set);
    if (motion_of(next->op, step->interval) != MOTION_ADDS)
        return false;
    test t = test_of(counter, comparison, side, leaves_if);
    bool subtracts = next->op == QUOIN_OP_SUB, rises = t.relation == RELATION_BELOW;
    if (t.relation == RELATION_OTHER) {
        bool is_one = quoin_interval_within(step->interval, 1, 1);
        if (!(is_one || quoin_interval_within(step->interval, -1, -1)) ||
            quoin_ir_is_extension(comparison->operands[side]))
            return false;
        rises = is_one != subtracts;
    }
    *bound = (quoin_ir_bound){.test = comparison,
                              .counter = comparison->operands[side],
                              .limit = comparison->operands[!side],
                              .step = step,
                              .variable = counter.set->target,
                              .leaves_if = leaves_if,
                              .rises = rises,
                              .admits_limit = t.admits_limit && t.relation != RELATION_OTHER,
                              .negates_step = rises == subtracts};
    return true;
}
