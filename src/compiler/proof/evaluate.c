/* evaluate.c: the meaning of each step of a proof, and of its conditions.
 *
 * Where what a step is given cannot be true, no work-item gets there. Such a step gives a single
 * value, and never an empty interval.
 */
#include <string.h>

#include "compiler/ir/build.h"
#include "compiler/passes/interval.h"
#include "compiler/proof/proof.h"

typedef quoin_ir_interval interval;

/* A launch that never repeats its arguments pays for each step, and most steps are tiny. */
#define INLINE static inline __attribute__((always_inline))

enum { MAX_ZEROS = 64 };

INLINE interval exactly(int64_t value) {
    return (interval){value, value, value ? (uint32_t)__builtin_ctzll((uint64_t)value) : MAX_ZEROS};
}

interval quoin_proof_exactly(int64_t value) {
    return exactly(value);
}

INLINE interval full(uint32_t low_zeros) {
    return (interval){INT64_MIN, INT64_MAX, low_zeros};
}

INLINE bool is_full(interval a) {
    return a.min == INT64_MIN && a.max == INT64_MAX;
}

INLINE interval bounded(int64_t min, int64_t max, uint32_t low_zeros) {
    return min == max ? exactly(min) : (interval){min, max, low_zeros};
}

/* ---- Exact arithmetic ---- */

INLINE interval sum(interval a, interval b) {
    int64_t min, max;
    uint32_t zeros = QUOIN_MIN(a.low_zeros, b.low_zeros);
    if (is_full(a) || is_full(b) || __builtin_add_overflow(a.min, b.min, &min) ||
        __builtin_add_overflow(a.max, b.max, &max))
        return full(zeros);
    return bounded(min, max, zeros);
}

INLINE interval difference(interval a, interval b) {
    int64_t min, max;
    uint32_t zeros = QUOIN_MIN(a.low_zeros, b.low_zeros);
    if (is_full(a) || is_full(b) || __builtin_sub_overflow(a.min, b.max, &min) ||
        __builtin_sub_overflow(a.max, b.min, &max))
        return full(zeros);
    return bounded(min, max, zeros);
}

/* The full interval overflows with any factor but 0 and 1, so it needs no test. */
INLINE interval product(interval a, interval b) {
    int64_t w, x, y, z;
    uint32_t zeros = QUOIN_MIN(a.low_zeros + b.low_zeros, (uint32_t)MAX_ZEROS);
    if (__builtin_mul_overflow(a.min, b.min, &w) || __builtin_mul_overflow(a.max, b.max, &z))
        return full(zeros);
    if ((a.min | b.min) >= 0)
        return bounded(w, z, zeros);
    if (__builtin_mul_overflow(a.min, b.max, &x) || __builtin_mul_overflow(a.max, b.min, &y))
        return full(zeros);
    return bounded(QUOIN_MIN(QUOIN_MIN(w, x), QUOIN_MIN(y, z)),
                   QUOIN_MAX(QUOIN_MAX(w, x), QUOIN_MAX(y, z)), zeros);
}

static interval quotient(interval a, interval b) {
    if (b.min < 0) {
        a = difference(exactly(0), a);
        b = difference(exactly(0), b);
    }
    if (is_full(a) || b.min != b.max || b.min <= 0)
        return full(0);
    int64_t min = a.min / b.min + (a.min % b.min > 0), max = a.max / b.min - (a.max % b.min < 0);
    return bounded(QUOIN_MIN(min, max), max, 0);
}

INLINE interval wrap(interval a, quoin_ir_type type) {
    if (type == QUOIN_IR_I64 || quoin_interval_within(a, INT32_MIN, INT32_MAX))
        return a;
    return (interval){INT32_MIN, INT32_MAX, QUOIN_MIN(a.low_zeros, 32U)};
}

/* ---- Narrowing ---- */

/* The part of a from min to max, rounded inward to multiples of 2^zeros. */
INLINE interval part(interval a, int64_t min, int64_t max, uint32_t zeros) {
    int64_t mask = (INT64_C(1) << QUOIN_MIN(zeros, 32U)) - 1;
    min = QUOIN_MAX(a.min, min);
    max = QUOIN_MIN(a.max, max);
    if (min == INT64_MIN && max == INT64_MAX)
        return full(zeros);
    max &= ~mask;
    if (min > max)
        return exactly(a.min);
    return bounded((min + mask) & ~mask, max, zeros);
}

INLINE interval intersection(interval a, interval b) {
    return part(a, b.min, b.max, QUOIN_MAX(a.low_zeros, b.low_zeros));
}

/* Two congruent integers are equal if they are closer than the modulus. */
INLINE interval congruent(interval a, interval b, quoin_ir_type type) {
    uint64_t span = (uint64_t)QUOIN_MAX(a.max, b.max) - (uint64_t)QUOIN_MIN(a.min, b.min);
    bool are_equal = type == QUOIN_IR_I64 ? !is_full(a) && !is_full(b) : span <= UINT32_MAX;
    return are_equal ? intersection(a, b) : a;
}

INLINE interval below(interval a, int64_t least, interval b, bool is_strict) {
    return b.max == INT64_MIN ? exactly(a.min) : part(a, least, b.max - is_strict, a.low_zeros);
}

INLINE interval above(interval a, interval b, bool is_strict) {
    return b.min == INT64_MAX ? exactly(a.max) : part(a, b.min + is_strict, INT64_MAX, a.low_zeros);
}

static interval unequal(interval a, interval b) {
    if (b.min != b.max || a.min == a.max)
        return a;
    return part(a, a.min + (a.min == b.min), a.max - (a.max == b.min), a.low_zeros);
}

/* ---- Loops ---- */

static interval trips(interval gap, interval step, interval room) {
    if (step.min <= 0 || step.max > room.min || gap.max == INT64_MAX)
        return full(0);
    return bounded(0, gap.max < 0 ? 0 : gap.max / step.min + 1, 0);
}

static interval trips_to_equal(interval gap, interval step) {
    bool lands =
        step.min == step.max && step.min > 0 && gap.min >= 0 &&
        (gap.min == gap.max ? gap.min % step.min == 0
                            : step.min >> step.low_zeros == 1 && gap.low_zeros >= step.low_zeros);
    return lands ? bounded(0, gap.max / step.min, 0) : full(0);
}

static interval induction(interval guess, interval next, interval first, quoin_ir_type type) {
    bool holds =
        quoin_interval_within(next, guess.min, guess.max) && next.low_zeros >= guess.low_zeros;
    return holds ? quoin_interval_union(first, next) : quoin_ir_full_interval(type);
}

/* ---- Operations of the IR ---- */

static int64_t fold(quoin_ir_op op, quoin_ir_type type, int64_t a, int64_t b) {
    uint64_t bits = op == QUOIN_OP_ZEXT ? (uint32_t)a : (uint64_t)a;
    /* Extending both sides of a comparison with their signs keeps their order, even unsigned. */
    quoin_ir_type of_operands = type == QUOIN_IR_I32 ? type : QUOIN_IR_I64;
    uint64_t mask = quoin_ir_type_mask(of_operands);
    quoin_ir_fold_integer(op, of_operands, (uint64_t)a & mask, (uint64_t)b & mask, &bits);
    return type == QUOIN_IR_I32 ? (int32_t)bits : (int64_t)bits;
}

static interval operation(quoin_ir_op op, quoin_ir_type type, interval a, interval b, interval c) {
    if (op == QUOIN_OP_SELECT)
        return a.min ? b : !a.max ? c : quoin_interval_union(b, c);
    if (a.min == a.max && b.min == b.max)
        return exactly(fold(op, type, a.min, b.min));
    interval result = quoin_interval_derive(op, type, (interval[]){a, b, c});
    return bounded(result.min, result.max, result.low_zeros);
}

/* ---- Steps and conditions ---- */

INLINE interval apply(const quoin_proof_step *step, const interval *slots) {
    interval a = slots[step->operands[0]], b = slots[step->operands[1]];
    const interval *c = &slots[step->operands[2]];
    quoin_ir_type type = (quoin_ir_type)step->type;
    switch ((quoin_step_op)step->op) {
    case QUOIN_STEP_SUM: return sum(a, b);
    case QUOIN_STEP_DIFFERENCE: return difference(a, b);
    case QUOIN_STEP_PRODUCT: return product(a, b);
    case QUOIN_STEP_QUOTIENT: return quotient(a, b);
    case QUOIN_STEP_WRAP: return wrap(a, type);
    case QUOIN_STEP_CONGRUENT: return congruent(a, b, type);
    case QUOIN_STEP_INTERSECTION: return intersection(a, b);
    case QUOIN_STEP_UNION: return quoin_interval_union(a, b);
    case QUOIN_STEP_BELOW: return below(a, INT64_MIN, b, step->detail);
    case QUOIN_STEP_BELOW_UNSIGNED: return b.min < 0 ? a : below(a, 0, b, step->detail);
    case QUOIN_STEP_ABOVE: return above(a, b, step->detail);
    case QUOIN_STEP_UNEQUAL: return unequal(a, b);
    case QUOIN_STEP_AT_LEAST: return is_full(a) ? a : part(a, step->detail, INT64_MAX, a.low_zeros);
    case QUOIN_STEP_INDEX: return bounded(0, QUOIN_MAX(a.max, 1) - 1, 0);
    case QUOIN_STEP_ADDRESS: return a.max ? full(a.low_zeros) : a;
    case QUOIN_STEP_TRIPS: return trips(a, b, *c);
    case QUOIN_STEP_TRIPS_TO_EQUAL: return trips_to_equal(a, b);
    case QUOIN_STEP_GUESS: return a;
    case QUOIN_STEP_INDUCTION: return induction(a, b, *c, type);
    case QUOIN_STEP_IR: return operation((quoin_ir_op)step->detail, type, a, b, *c);
    case QUOIN_STEP_COUNT: break;
    }
    return full(0);
}

interval quoin_proof_apply(const quoin_proof_step *step, const interval *slots) {
    return apply(step, slots);
}

INLINE bool meets(const quoin_proof_condition *condition, const interval *value,
                  const interval *limit) {
    int64_t most;
    return !__builtin_add_overflow(limit->min, condition->most, &most) &&
           quoin_interval_within(*value, condition->least, most) &&
           value->low_zeros >= condition->low_zeros;
}

bool quoin_proof_meets(const quoin_proof_condition *condition, const interval *value,
                       const interval *limit) {
    return meets(condition, value, limit);
}

static void run_steps(const quoin_proof *proof, uint32_t begin, uint32_t end, interval *slots) {
    const quoin_proof_step *steps = quoin_proof_steps(proof);
    interval *results = slots + proof->input_count + proof->constant_count;
    for (uint32_t i = begin; i < end; i++) {
        /* Field by field: a wider copy of what was just stored would stall the processor. */
        interval result = apply(&steps[i], slots);
        volatile interval *slot = &results[i];
        slot->min = result.min;
        slot->max = result.max;
        slot->low_zeros = result.low_zeros;
    }
}

uint32_t quoin_proof_evaluate(const quoin_proof *proof, const int64_t *inputs, interval *slots) {
    for (uint32_t i = 0; i < proof->input_count; i++)
        slots[i] = exactly(inputs[i]);
    memcpy(slots + proof->input_count, quoin_proof_constants(proof),
           proof->constant_count * sizeof *slots);
    uint32_t done = proof->early_step_count, proved = QUOIN_ALL_CLAIMS;
    run_steps(proof, 0, done, slots);

    const quoin_proof_condition *conditions = quoin_proof_conditions(proof);
    for (const quoin_proof_condition *c = conditions; c < conditions + proof->condition_count;
         c++) {
        if (meets(c, &slots[c->value], &slots[c->limit]))
            continue;
        run_steps(proof, done, proof->step_count, slots);
        done = proof->step_count;
        if (slots[c->reached].max)
            proved &= ~(UINT32_C(1) << c->claim);
    }
    return proved;
}
