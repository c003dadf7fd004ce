/* The forms for a constant divisor agree with C, for many divisors and ranges of the dividend. The
 * builder folds operations on constants, so a form that is built on a constant dividend gives its
 * value. tests/conformance runs the emitted forms. */
#include "compiler/passes/gpu/division.h"
#include "conformance/fixture.h"

typedef struct trial {
    quoin_ir_builder builder;
    quoin_ir_type type;
    bool is_signed;
    quoin_ir_interval range; /* of the dividend */
    uint64_t divisor;
} trial;

/* Sign-extends the bits, as intervals hold them. */
static int64_t as_signed(const trial *t, uint64_t bits) {
    return t->type == QUOIN_IR_I32 ? (int32_t)bits : (int64_t)bits;
}

static uint64_t expected_of(const trial *t, uint64_t a, bool is_remainder) {
    uint64_t mask = quoin_ir_type_mask(t->type);
    int64_t x = as_signed(t, a), y = as_signed(t, t->divisor);
    if (!t->is_signed)
        return is_remainder ? (a & mask) % t->divisor : (a & mask) / t->divisor;
    if (y == -1)
        return is_remainder ? 0 : -a & mask;
    return (uint64_t)(is_remainder ? x % y : x / y) & mask;
}

static void expect_dividend(trial *t, uint64_t dividend) {
    static const quoin_ir_op ops[2][2] = {{QUOIN_OP_UDIV, QUOIN_OP_UREM},
                                          {QUOIN_OP_SDIV, QUOIN_OP_SREM}};
    if (as_signed(t, dividend) < t->range.min || as_signed(t, dividend) > t->range.max)
        return;
    quoin_ir_builder *b = &t->builder;
    quoin_ir_node *operands[] = {quoin_ir_const(b, t->type, dividend),
                                 quoin_ir_const(b, t->type, t->divisor)};
    const quoin_ir_interval ranges[] = {t->range, operands[1]->interval};
    for (int is_remainder = 0; is_remainder < 2; is_remainder++) {
        const quoin_ir_node division = {.op = ops[t->is_signed][is_remainder],
                                        .operands = operands};
        const quoin_ir_node *result =
            quoin_build_division(b, &division, ranges, quoin_ir_const(b, QUOIN_IR_I32, 0));
        if (!quoin_ir_is_const(result) || result->type != t->type ||
            result->immediate != expected_of(t, dividend, is_remainder))
            fail_msg("%s of %#llx by %#llx in %u bits, from %lld to %lld, gives %#llx",
                     quoin_ir_ops[division.op].name, (unsigned long long)dividend,
                     (unsigned long long)t->divisor, quoin_ir_type_bits(t->type),
                     (long long)t->range.min, (long long)t->range.max,
                     (unsigned long long)result->immediate);
    }
}

/* A reciprocal's error grows with the dividend, and shows first just below a multiple. */
static void expect_near_end(trial *t, uint64_t end, bool is_negative) {
    bool negates = t->is_signed && as_signed(t, t->divisor) < 0;
    uint64_t step = negates ? -(uint64_t)as_signed(t, t->divisor) : t->divisor;
    const uint64_t magnitudes[] = {end, end / step * step, end / step * step - 1, step - 1, step};
    for (size_t i = 0; i < QUOIN_COUNT(magnitudes); i++)
        expect_dividend(t, is_negative ? -magnitudes[i] : magnitudes[i]);
}

static void expect_range(trial *t, int64_t min, int64_t max) {
    t->range = (quoin_ir_interval){min, max, 0};
    expect_near_end(t, !t->is_signed && min < 0 ? quoin_ir_type_mask(t->type) : (uint64_t)max,
                    false);
    if (t->is_signed && min < 0)
        expect_near_end(t, -(uint64_t)min, true);
}

static void expect_divisor(uint64_t divisor, uint64_t *seed) {
    quoin_context context = {0};
    for (int form = 0; form < 4; form++) {
        trial t = {.builder.context = &context,
                   .type = form & 1 ? QUOIN_IR_I64 : QUOIN_IR_I32,
                   .is_signed = form & 2};
        t.divisor = divisor & quoin_ir_type_mask(t.type);
        if (!t.divisor)
            continue;
        quoin_ir_interval all = quoin_ir_full_interval(t.type);
        uint32_t shift = (uint32_t)(next_random(seed) % quoin_ir_type_bits(t.type));
        int64_t part = (int64_t)(next_random(seed) & (uint64_t)all.max) >> shift;
        expect_range(&t, all.min, all.max);
        expect_range(&t, 0, all.max >> shift);
        expect_range(&t, all.min >> shift, all.max >> shift);
        expect_range(&t, t.is_signed ? -part : 0, part);
    }
    quoin_arena_release(&context.arena);
}

static void small_divisors_agree_with_c(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int64_t divisor = -200; divisor <= 1500; divisor++)
        expect_divisor((uint64_t)divisor, &seed);
}

static void divisors_near_powers_of_two_agree_with_c(void **state) {
    (void)state;
    uint64_t seed = 2;
    for (int power = 0; power < 64; power++) {
        for (int64_t gap = -3; gap <= 3; gap++) {
            expect_divisor((UINT64_C(1) << power) + (uint64_t)gap, &seed);
            expect_divisor(-(UINT64_C(1) << power) + (uint64_t)gap, &seed);
        }
    }
}

static void seeded_divisors_agree_with_c(void **state) {
    (void)state;
    uint64_t seed = 3;
    for (int i = 0; i < 3000; i++)
        expect_divisor((uint64_t)((int64_t)next_random(&seed) >> i % 60), &seed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_divisors_agree_with_c),
        cmocka_unit_test(divisors_near_powers_of_two_agree_with_c),
        cmocka_unit_test(seeded_divisors_agree_with_c),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
