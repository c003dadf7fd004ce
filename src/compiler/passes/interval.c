/* interval.c: each rule bounds an operation's exact result, in 64-bit signed arithmetic. If those
 * bounds do not fit the node's type, the result may wrap, so nothing is known of it. The low zero
 * bits survive wrapping, and are derived separately. */
#include "compiler/passes/interval.h"

#include "compiler/ir/offsets.h"

typedef quoin_ir_interval interval;

interval quoin_interval_union(interval a, interval b) {
    return (interval){QUOIN_MIN(a.min, b.min), QUOIN_MAX(a.max, b.max),
                      QUOIN_MIN(a.low_zeros, b.low_zeros)};
}

interval quoin_interval_intersect(interval a, interval b) {
    interval both = {QUOIN_MAX(a.min, b.min), QUOIN_MIN(a.max, b.max),
                     QUOIN_MAX(a.low_zeros, b.low_zeros)};
    return both.min <= both.max ? both : a;
}

static interval between(int64_t min, int64_t max) {
    return (interval){min, max, 0};
}

static interval unknown(void) {
    return between(INT64_MIN, INT64_MAX);
}

static interval truth(bool always, bool never) {
    return between(always, !never);
}

static interval sum(interval a, interval b, bool subtract) {
    interval r = {0};
    bool wraps = subtract ? __builtin_sub_overflow(a.min, b.max, &r.min) ||
                                __builtin_sub_overflow(a.max, b.min, &r.max)
                          : __builtin_add_overflow(a.min, b.min, &r.min) ||
                                __builtin_add_overflow(a.max, b.max, &r.max);
    return wraps ? unknown() : r;
}

static interval product(interval a, interval b) {
    interval r = between(INT64_MAX, INT64_MIN);
    for (int corner = 0; corner < 4; corner++) {
        int64_t value;
        if (__builtin_mul_overflow(corner & 1 ? a.max : a.min, corner & 2 ? b.max : b.min, &value))
            return unknown();
        r = quoin_interval_union(r, between(value, value));
    }
    return r;
}

/* The divisor is not negative, and 0 counts as 1. */
static interval quotient(interval a, interval b) {
    int64_t least = QUOIN_MAX(b.min, 1), most = QUOIN_MAX(b.max, 1);
    return between(a.min / (a.min < 0 ? least : most), a.max / (a.max < 0 ? most : least));
}

/* An AND with such a constant rounds down. */
static bool is_high_mask(interval a) {
    uint64_t low = ~(uint64_t)a.min;
    return a.min == a.max && a.min < 0 && !(low & (low + 1));
}

static uint64_t ones_covering(int64_t value) {
    return value ? UINT64_MAX >> __builtin_clzll((uint64_t)value) : 0;
}

/* The most that an OR or XOR of two values gives, if neither is negative. Each can change only the
 * bits that it may have itself. */
static int64_t most_of_either(interval a, interval b) {
    uint64_t in_a = (uint64_t)a.max | ones_covering(b.max);
    uint64_t in_b = (uint64_t)b.max | ones_covering(a.max);
    uint64_t most = QUOIN_MIN(in_a, in_b), total = (uint64_t)a.max + (uint64_t)b.max;
    return (int64_t)QUOIN_MIN(most, total);
}

static interval shifted(quoin_ir_op op, quoin_ir_type type, interval a, interval count) {
    int width = (int)quoin_ir_type_bits(type);
    if (!quoin_interval_within(count, 0, width - 1))
        count = between(0, width - 1);
    if (op == QUOIN_OP_SHL)
        return count.max > 62
                   ? unknown()
                   : product(a, between(INT64_C(1) << count.min, INT64_C(1) << count.max));
    if (op == QUOIN_OP_ASHR || a.min >= 0)
        return between(a.min >> (a.min < 0 ? count.min : count.max),
                       a.max >> (a.max < 0 ? count.max : count.min));
    return count.min ? between(0, (int64_t)(quoin_ir_type_mask(type) >> count.min)) : unknown();
}

/* Bounds the exact result. The caller checks whether that can wrap. */
static interval range_of(quoin_ir_op op, quoin_ir_type type, interval a, interval b, interval c) {
    bool natural = a.min >= 0 && b.min >= 0;
    bool apart = a.max < b.min || b.max < a.min, same = a.min == b.max && a.max == b.min;
    /* An upper bound for the unsigned minimum of a and b, or -1. Only an operand that is not
     * negative gives one. */
    int64_t ceiling = natural      ? QUOIN_MIN(a.max, b.max)
                      : a.min >= 0 ? a.max
                      : b.min >= 0 ? b.max
                                   : -1;

    switch (op) {
    case QUOIN_OP_ADD: return sum(a, b, false);
    case QUOIN_OP_SUB: return sum(a, b, true);
    case QUOIN_OP_MUL: return product(a, b);
    case QUOIN_OP_SDIV: return b.min >= 0 ? quotient(a, b) : unknown();
    case QUOIN_OP_UDIV: return natural ? quotient(a, b) : unknown();
    case QUOIN_OP_SREM:
        if (b.min >= 0 && b.max > 0)
            return between(a.min < 0 ? 1 - b.max : 0, QUOIN_MIN(QUOIN_MAX(a.max, 0), b.max - 1));
        return a.min >= 0 ? between(0, a.max) : unknown();
    case QUOIN_OP_UREM:
        if (b.min >= 0 && b.max > 0)
            return between(0, QUOIN_MIN(ceiling, b.max - 1));
        return a.min >= 0 ? between(0, a.max) : unknown();
    case QUOIN_OP_AND:
        if (is_high_mask(b))
            return between(a.min & b.min, a.max & b.min);
        return ceiling >= 0 ? between(0, ceiling) : unknown();
    case QUOIN_OP_UMIN: return ceiling >= 0 ? between(0, ceiling) : unknown();
    case QUOIN_OP_OR:
        return natural ? between(QUOIN_MAX(a.min, b.min), most_of_either(a, b)) : unknown();
    case QUOIN_OP_XOR: return natural ? between(0, most_of_either(a, b)) : unknown();
    case QUOIN_OP_SHL:
    case QUOIN_OP_LSHR:
    case QUOIN_OP_ASHR: return shifted(op, type, a, b);
    case QUOIN_OP_SMIN: return between(QUOIN_MIN(a.min, b.min), QUOIN_MIN(a.max, b.max));
    case QUOIN_OP_SMAX: return between(QUOIN_MAX(a.min, b.min), QUOIN_MAX(a.max, b.max));
    case QUOIN_OP_UMAX: return quoin_interval_union(a, b);
    case QUOIN_OP_CONFINE:
        if (quoin_interval_within(a, -b.min, b.min - 1))
            return a;
        return between(QUOIN_MIN(QUOIN_MAX(a.min, -b.min), b.min), quoin_ir_overflowed(b.min));
    case QUOIN_OP_CLZ:
    case QUOIN_OP_POPCOUNT: return between(0, quoin_ir_type_bits(type));
    case QUOIN_OP_NOT: return between(!a.max, !a.min);
    case QUOIN_OP_EQ: return truth(same, apart);
    case QUOIN_OP_NE: return truth(apart, same);
    case QUOIN_OP_ULT: return natural ? truth(a.max < b.min, a.min >= b.max) : unknown();
    case QUOIN_OP_SLT: return truth(a.max < b.min, a.min >= b.max);
    case QUOIN_OP_ULE: return natural ? truth(a.max <= b.min, a.min > b.max) : unknown();
    case QUOIN_OP_SLE: return truth(a.max <= b.min, a.min > b.max);
    case QUOIN_OP_SELECT: return a.min ? b : !a.max ? c : quoin_interval_union(b, c);
    case QUOIN_OP_ZEXT: return a.min >= 0 ? a : between(0, UINT32_MAX);
    case QUOIN_OP_SEXT:
    case QUOIN_OP_TRUNC: return a;
    default: return unknown();
    }
}

static uint32_t low_zeros_of(quoin_ir_op op, quoin_ir_type type, interval a, interval b,
                             interval c) {
    switch (op) {
    case QUOIN_OP_ADD:
    case QUOIN_OP_SUB:
    case QUOIN_OP_OR:
    case QUOIN_OP_XOR:
    case QUOIN_OP_SMIN:
    case QUOIN_OP_SMAX:
    case QUOIN_OP_UMIN:
    case QUOIN_OP_UMAX:
    case QUOIN_OP_CONFINE: return QUOIN_MIN(a.low_zeros, b.low_zeros);
    case QUOIN_OP_MUL: return a.low_zeros + b.low_zeros;
    case QUOIN_OP_AND: return QUOIN_MAX(a.low_zeros, b.low_zeros);
    case QUOIN_OP_SHL:
        return a.low_zeros +
               (quoin_interval_within(b, 0, quoin_ir_type_bits(type) - 1) ? (uint32_t)b.min : 0);
    case QUOIN_OP_SELECT: return QUOIN_MIN(b.low_zeros, c.low_zeros);
    case QUOIN_OP_SEXT:
    case QUOIN_OP_ZEXT:
    case QUOIN_OP_TRUNC: return a.low_zeros;
    default: return 0;
    }
}

interval quoin_interval_derive(quoin_ir_op op, quoin_ir_type type, const interval *operands) {
    interval all = quoin_ir_full_interval(type);
    if (!quoin_ir_is_integer(type) && type != QUOIN_IR_BOOL)
        return all;
    interval result = range_of(op, type, operands[0], operands[1], operands[2]);
    if (!quoin_interval_within(result, all.min, all.max))
        result = all;
    QUOIN_ASSERT(result.min <= result.max);
    uint32_t zeros = low_zeros_of(op, type, operands[0], operands[1], operands[2]);
    result.low_zeros = QUOIN_MIN(zeros, quoin_ir_type_bits(type));
    return result;
}

interval quoin_interval_of(const quoin_ir_node *node) {
    interval operands[3] = {0};
    for (uint32_t i = 0; i < node->operand_count && i < 3; i++)
        operands[i] = node->operands[i]->interval;
    return quoin_interval_derive(node->op, node->type, operands);
}
