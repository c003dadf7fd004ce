/* The integer builtins and the conversions, against arithmetic that has bits to spare. */
#include <math.h>
#include <stdio.h>

#include "columns.h"

__extension__ typedef __int128 wide;
__extension__ typedef unsigned __int128 unsigned_wide;

/* u is a without its sign, and bits the type's width. Results count modulo that width. */
/* clang-format off */
#define FUNCTIONS(X) \
    X("abs(a)",           a < 0 ? -a : a) \
    X("abs_diff(a, b)",   a < b ? b - a : a - b) \
    X("add_sat(a, b)",    saturate(f, a + b)) \
    X("sub_sat(a, b)",    saturate(f, a - b)) \
    X("hadd(a, b)",       (a + b) >> 1) \
    X("rhadd(a, b)",      (a + b + 1) >> 1) \
    X("clamp(a, min(b, c), max(b, c))", a + b + c - QUOIN_MIN(a, QUOIN_MIN(b, c)) - \
                                        QUOIN_MAX(a, QUOIN_MAX(b, c))) \
    X("clz(a)",           u ? __builtin_clzll(u) - (64 - bits) : bits) \
    X("ctz(a)",           u ? __builtin_ctzll(u) : bits) \
    X("popcount(a)",      __builtin_popcountll(u)) \
    X("mad_hi(a, b, c)",  (wide)((unsigned_wide)a * (unsigned_wide)b >> bits) + c) \
    X("mad_sat(a, b, c)", fabsl((real)a * (real)b) > 0x1p100L \
                              ? saturate(f, (wide)((a < 0) == (b < 0) ? 0x1p100L : -0x1p100L)) \
                              : saturate(f, a * b + c)) \
    X("rotate(a, b)",     ((wide)u << (b & (bits - 1))) | ((wide)u << (b & (bits - 1))) >> bits) \
    X("bitselect(a, b, c)", (a & ~c) | (b & c)) \
    X("select(a, b, c)",  c ? b : a)
/* clang-format on */

static const char *const expressions[] = {
#define X(expression, value) expression,
    FUNCTIONS(X)
#undef X
};

static wide saturate(const format *f, wide value) {
    return QUOIN_MIN(QUOIN_MAX(value, (wide)least_of(f)), (wide)greatest_of(f));
}

static real wrap(const format *f, wide value) {
    wide least = (wide)least_of(f), mask = ((wide)1 << 8 * f->size) - 1;
    return (real)((((value & mask) - least) & mask) + least);
}

static wide reference(size_t function, const format *f, wide a, wide b, wide c) {
    int bits = 8 * f->size;
    uint64_t u = (uint64_t)a & UINT64_MAX >> (64 - bits);
    size_t index = 0;
#define X(expression, value) \
    if (function == index++) \
        return value;
    FUNCTIONS(X)
#undef X
    return 0;
}

/* char and ushort stand for the narrow integers, and for both signs. */
static bool is_sampled(const format *f) {
    return is_thorough() || (f != &formats[UCHAR] && f != &formats[SHORT]);
}

static void integer_functions_are_exact(void **state) {
    fixture *t = *state;
    for (const format *f = formats; f <= &formats[ULONG]; f++) {
        if (!is_sampled(f))
            continue;
        table cases = given_table(t, f);
        for (size_t i = 0; i < QUOIN_COUNT(expressions); i++)
            add_column(&cases, f, expressions[i]);
        when_evaluated(t, &cases);
        for (size_t row = 0; row < cases.rows; row++) {
            wide a = (wide)cases.operands[0][row], b = (wide)cases.operands[1][row];
            wide c = (wide)cases.operands[2][row];
            for (size_t i = 0; i < cases.columns; i++) {
                real got = result_at(&cases, f, i, row), wanted = wrap(f, reference(i, f, a, b, c));
                if (got != wanted) {
                    report_row(&cases, expressions[i], row, got, wanted);
                    fail();
                }
            }
        }
    }
}

typedef struct conversion {
    const format *to;
    bool saturates;
    rounding mode;
    char expression[40];
} conversion;

enum { MODES = 5, MAX_CONVERSIONS = FORMATS * 2 * MODES, SAMPLED_ONE_IN = 5 };

/* False where OpenCL leaves the result open. */
static bool convert(const conversion *how, const format *from, real x, real *result) {
    if (how->to->precision) {
        *result = round_to_format(how->to, x, how->mode);
        return true;
    }
    real whole = round_to_whole(x, how->mode);
    real clamped = isnan(x) ? 0 : fminl(fmaxl(whole, least_of(how->to)), greatest_of(how->to));
    *result = wrap(how->to, (wide)(how->saturates || from->precision ? clamped : whole));
    return how->saturates || !from->precision || clamped == whole;
}

static size_t choose_conversions(fixture *t, const format *from, conversion *chosen) {
    static const char *const suffixes[MODES] = {"_rte", "_rtz", "_rtp", "_rtn", ""};
    bool has_double = quoin_device_describe(t->device)->features & QUOIN_FEATURE_DOUBLE;
    size_t count = 0;
    for (int to = 0; to < (has_double ? FORMATS : DOUBLE); to++) {
        bool is_float = formats[to].precision != 0;
        for (int form = 0; form < (is_float ? MODES : 2 * MODES); form++) {
            if (!is_thorough() && (to + form + (from - formats)) % SAMPLED_ONE_IN != 0)
                continue;
            int mode = form % MODES;
            conversion *how = &chosen[count++];
            *how = (conversion){.to = &formats[to], .saturates = form >= MODES};
            how->mode = mode <= DOWNWARD ? (rounding)mode : is_float ? TO_NEAREST : TO_ZERO;
            snprintf(how->expression, sizeof how->expression, "convert_%s%s%s(a)", how->to->name,
                     how->saturates ? "_sat" : "", suffixes[mode]);
        }
    }
    return count;
}

static void expect_conversions(fixture *t, const format *from) {
    table cases = given_table(t, from);
    conversion chosen[MAX_CONVERSIONS];
    size_t count = choose_conversions(t, from, chosen);
    for (size_t i = 0; i < count; i++)
        add_column(&cases, chosen[i].to, chosen[i].expression);
    when_evaluated(t, &cases);
    for (size_t i = 0; i < count; i++) {
        for (size_t row = 0; row < cases.rows; row++) {
            real x = cases.operands[0][row], got = result_at(&cases, chosen[i].to, i, row), wanted;
            if (!convert(&chosen[i], from, x, &wanted) || may_flush(t, from, x) ||
                may_flush(t, chosen[i].to, wanted))
                continue;
            if (isnan(wanted) ? !isnan(got) : got != wanted || !signbit(got) != !signbit(wanted)) {
                report_row(&cases, chosen[i].expression, row, got, wanted);
                fail();
            }
        }
    }
}

static void conversions_round_and_saturate(void **state) {
    for (int from = 0; from < DOUBLE; from++)
        if (is_sampled(&formats[from]))
            expect_conversions(*state, &formats[from]);
}

static void conversions_from_double_round_once(void **state) {
    expect_conversions(*state, &formats[DOUBLE]);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(integer_functions_are_exact),
        device_test(conversions_round_and_saturate),
        device_test(conversions_from_double_round_once),
    };
    fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
