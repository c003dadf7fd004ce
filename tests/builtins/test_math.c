/* Each math builtin keeps OpenCL's ulp limit and its special values, judged in long double. */
#include <limits.h>
#include <math.h>
#include <stdio.h>

#include "columns.h"

#define PI 3.14159265358979323846264338327950288L

enum {
    ANY_ZERO = 1 << 0, /* the sign of a zero is open */
    NEAR_16 = 1 << 1,  /* terms cancel: errors count in the ulps of 16 at least */
    NARROW = 1 << 2    /* also tested in half and bfloat, when not thorough */
};

/* n is b as an int, and f the format. 0.5 means correctly rounded. */
/* clang-format off */
#define FUNCTIONS(X) \
    X("acos(a)",        4,   0,        acosl(a)) \
    X("acosh(a)",       4,   0,        acoshl(a)) \
    X("acospi(a)",      5,   0,        acosl(a) / PI) \
    X("asin(a)",        4,   0,        asinl(a)) \
    X("asinh(a)",       4,   0,        asinhl(a)) \
    X("asinpi(a)",      5,   0,        asinl(a) / PI) \
    X("atan(a)",        5,   0,        atanl(a)) \
    X("atan2(a, b)",    6,   0,        atan2l(a, b)) \
    X("atanh(a)",       5,   0,        atanhl(a)) \
    X("atanpi(a)",      5,   0,        atanl(a) / PI) \
    X("atan2pi(a, b)",  6,   0,        atan2l(a, b) / PI) \
    X("cbrt(a)",        2,   0,        cbrtl(a)) \
    X("ceil(a)",        0,   0,        ceill(a)) \
    X("copysign(a, b)", 0,   NARROW,   copysignl(a, b)) \
    X("cos(a)",         4,   0,        cosl(a)) \
    X("cosh(a)",        4,   0,        coshl(a)) \
    X("cospi(a)",       4,   0,        cos_pi(a)) \
    X("degrees(a)",     2,   0,        a * 180 / PI) \
    X("erf(a)",         16,  0,        erfl(a)) \
    X("erfc(a)",        16,  0,        erfcl(a)) \
    X("exp(a)",         3,   NARROW,   expl(a)) \
    X("exp2(a)",        3,   0,        exp2l(a)) \
    X("exp10(a)",       3,   0,        powl(10, a)) \
    X("expm1(a)",       3,   0,        expm1l(a)) \
    X("fabs(a)",        0,   NARROW,   fabsl(a)) \
    X("fdim(a, b)",     0.5, 0,        fdiml(a, b)) \
    X("floor(a)",       0,   0,        floorl(a)) \
    X("fma(a, b, c)",   0.5, NARROW,   fmal(a, b, c)) \
    X("fmax(a, b)",     0,   ANY_ZERO, fmaxl(a, b)) \
    X("fmin(a, b)",     0,   ANY_ZERO, fminl(a, b)) \
    X("fmod(a, b)",     0,   0,        fmodl(a, b)) \
    X("hypot(a, b)",    4,   0,        hypotl(a, b)) \
    X("(T)ilogb(a)",    0.5, 0,        a == 0 ? INT_MIN : isnan(a) ? INT_MAX : ilogbl(a)) \
    X("ldexp(a, n)",    0.5, 0,        ldexpl(a, n)) \
    X("lgamma(a)",      16,  NEAR_16,  lgammal(a)) \
    X("lgamma(fabs(a))", 16, 0,        lgammal(fabsl(a))) \
    X("log(a)",         3,   0,        logl(a)) \
    X("log2(a)",        3,   0,        log2l(a)) \
    X("log10(a)",       3,   0,        log10l(a)) \
    X("log1p(a)",       2,   0,        log1pl(a)) \
    X("logb(a)",        0,   0,        logbl(a)) \
    X("maxmag(a, b)",   0,   ANY_ZERO, fabsl(a) > fabsl(b)   ? a \
                                       : fabsl(b) > fabsl(a) ? b : fmaxl(a, b)) \
    X("minmag(a, b)",   0,   ANY_ZERO, fabsl(a) < fabsl(b)   ? a \
                                       : fabsl(b) < fabsl(a) ? b : fminl(a, b)) \
    X("nextafter(a, b)", 0,  NARROW,   next_after(f, a, b)) \
    X("pow(a, b)",      16,  NARROW,   power(a, b)) \
    X("pown(a, n)",     16,  0,        powl(a, n)) \
    X("powr(a, b)",     16,  0,        pow_r(a, b)) \
    X("radians(a)",     2,   0,        a * PI / 180) \
    X("remainder(a, b)", 0,  0,        remainderl(a, b)) \
    X("rint(a)",        0,   0,        rintl(a)) \
    X("rootn(a, n)",    16,  0,        root_n(a, n)) \
    X("round(a)",       0,   0,        roundl(a)) \
    X("rsqrt(a)",       2,   0,        1 / sqrtl(a)) \
    X("sign(a)",        0,   0,        isnan(a) ? 0 : a == 0 ? a : copysignl(1, a)) \
    X("sin(a)",         4,   0,        sinl(a)) \
    X("sinh(a)",        4,   0,        sinhl(a)) \
    X("sinpi(a)",       4,   0,        sin_pi(a)) \
    X("sqrt(a)",        0.5, NARROW,   sqrtl(a)) \
    X("step(a, b)",     0,   0,        !(b < a)) \
    X("tan(a)",         5,   0,        tanl(a)) \
    X("tanh(a)",        5,   0,        tanhl(a)) \
    X("tanpi(a)",       6,   0,        sin_pi(a) / cos_pi(a)) \
    X("tgamma(a)",      16,  0,        tgammal(a)) \
    X("trunc(a)",       0,   0,        truncl(a)) \
    X("a / b",          0.5, NARROW,   a / b) \
    X("fract(a, &second)",  0.5, NARROW, fraction(f, a)) \
    X("second",             0,   NARROW, floorl(a)) \
    X("modf(a, &second)",   0,   NARROW, modfl(a, &(real){0})) \
    X("second",             0,   NARROW, truncl(a)) \
    X("sincos(a, &second)", 4,   0,      sinl(a)) \
    X("second",             4,   0,      cosl(a)) \
    X("frexp(a, &whole)",   0,   NARROW, frexpl(a, &(int){0})) \
    X("(T)whole",           0,   NARROW, a != 0 && isfinite(a) ? ilogbl(a) + 1 : 0) \
    X("remquo(a, b, &whole)", 0, 0,      remainderl(a, b)) \
    X("(T)whole",           0,   0,      low_quotient(a, b)) \
    X("(T)(lgamma_r(a, &whole), whole)", 0, 0, gamma_sign(a)) \
    X("length((T3)(a, b, c))", 4, 0,     sqrtl(a * a + b * b + c * c)) \
    X("normalize((T2)(a, b)).x", 4, 0,   unit_x(a, b)) \
    X("(T)(isnan(a) + 2 * isinf(a) + 4 * isfinite(a) + 8 * isnormal(a) + 16 * signbit(a))", \
      0, NARROW, classes(f, a)) \
    X("(T)(isless(a, b) + 2 * isgreaterequal(a, b) + 4 * islessgreater(a, b) + " \
      "8 * isunordered(a, b) + 16 * isnotequal(a, b))", 0, NARROW, \
      (a < b) + 2 * (a >= b) + 4 * (a < b || a > b) + 8 * (isnan(a) || isnan(b)) + 16 * (a != b))
/* clang-format on */

static const struct {
    const char *expression;
    double ulps;
    int flags;
} functions[] = {
#define X(expression, ulps, flags, reference) {expression, ulps, flags},
    FUNCTIONS(X)
#undef X
};

static real sin_pi(real x) {
    real r = remainderl(x, 2);
    r = fabsl(r) > 0.5L ? copysignl(1, r) - r : r;
    return r == 0 ? copysignl(0, x) : sinl(PI * r);
}

static real cos_pi(real x) {
    return sinl(PI * (0.5L - fabsl(remainderl(x, 2))));
}

/* glibc's powl(-inf, -2^63) is infinite. */
static real power(real x, real y) {
    return powl(fmodl(y, 2) == 0 ? fabsl(x) : x, y);
}

static real pow_r(real x, real y) {
    bool is_open = y == 0 ? x == 0 || isinf(x) : x == 1 && isinf(y);
    return is_open || x < 0 || isnan(x) || isnan(y) ? NAN : powl(fabsl(x), y);
}

static real root_n(real x, int n) {
    real size = powl(fabsl(x), 1.0L / n);
    return n % 2 ? copysignl(size, x) : n == 0 || x < 0 ? NAN : size;
}

static real next_after(const format *f, real x, real y) {
    if (isnan(x) || isnan(y) || x == y)
        return isnan(x) ? x : y;
    real from = isinf(x) ? copysignl(ldexpl(1, f->max_exponent + 1), x) : x;
    real nudge = unit_in_last_place(f, from) / 4;
    return round_to_format(f, from + (y > x ? nudge : -nudge), y > x ? UPWARD : DOWNWARD);
}

static real fraction(const format *f, real x) {
    if (x == 0 || !isfinite(x))
        return isnan(x) ? x : copysignl(0, x);
    return fminl(x - floorl(x), next_after(f, 1, 0));
}

static int low_quotient(real x, real y) {
    if (!isfinite(x) || !isfinite(y) || y == 0)
        return 0;
    real rest = fmodl(fabsl(x), 128 * fabsl(y));
    int count = (int)rintl((rest - remainderl(rest, fabsl(y))) / fabsl(y)) % 128;
    return (x < 0) == (y < 0) ? count : -count;
}

static int gamma_sign(real x) {
    return x > 0 ? 1 : isnan(x) || x == floorl(x) ? 0 : fmodl(floorl(x), 2) == 0 ? 1 : -1;
}

static real unit_x(real x, real y) {
    if (isnan(x) || isnan(y))
        return NAN;
    if (isinf(x) || isinf(y))
        return copysignl(isinf(x) ? sqrtl(isinf(y) ? 0.5L : 1) : 0, x);
    return x == 0 ? x : x / hypotl(x, y);
}

static int classes(const format *f, real x) {
    bool is_normal = isfinite(x) && fabsl(x) >= ldexpl(1, 1 - f->max_exponent);
    return (isnan(x) ? 1 : isinf(x) ? 2 : 4) + 8 * is_normal + (signbit(x) ? 16 : 0);
}

static real reference(size_t function, const format *f, real a, real b, real c) {
    int n = isnan(b) ? 0 : (int)fminl(fmaxl(b, INT_MIN), INT_MAX);
    size_t index = 0;
#define X(expression, ulps, flags, value) \
    if (function == index++)              \
        return value;
    FUNCTIONS(X)
#undef X
    return NAN;
}

/* Infinity counts as the number after the greatest. */
static real error_in_ulps(const format *f, int flags, real got, real wanted) {
    if (isnan(got) || isnan(wanted))
        return isnan(got) && isnan(wanted) ? 0 : INFINITY;
    if ((wanted == 0 || isinf(wanted)) && !(flags & ANY_ZERO))
        return got == wanted && !signbit(got) == !signbit(wanted) ? 0 : INFINITY;
    real end = ldexpl(1, f->max_exponent + 1);
    real difference = fminl(fmaxl(got, -end), end) - fminl(fmaxl(wanted, -end), end);
    return fabsl(difference) /
           unit_in_last_place(f, flags & NEAR_16 ? fmaxl(fabsl(wanted), 16) : wanted);
}

/* 0.5 gets the slack of the reference's own rounding. The narrow formats round a float's result. */
static bool keeps_its_limit(fixture *t, const table *cases, size_t function, size_t column) {
    const format *f = cases->type;
    real limit = functions[function].ulps, worst = 0;
    if (limit > 0.5L && f->size == 2)
        limit = 0.51L;
    for (size_t row = 0; row < cases->rows; row++) {
        real a = cases->operands[0][row], b = cases->operands[1][row], c = cases->operands[2][row];
        real got = result_at(cases, f, column, row), wanted = reference(function, f, a, b, c);
        if (may_flush(t, f, a) || may_flush(t, f, b) || may_flush(t, f, c) ||
            (got == 0 && may_flush(t, f, wanted)))
            continue;
        real error = error_in_ulps(f, functions[function].flags, got, wanted);
        worst = fmaxl(worst, error);
        if (error > limit + (limit == 0.5L ? 0x1p-10L : 0)) {
            report_row(cases, functions[function].expression, row, got, wanted);
            return false;
        }
    }
    if (is_thorough() && limit > 1)
        print_message("%s %s: %.2Lf ulp\n", f->name, functions[function].expression, worst);
    return true;
}

static void expect_limits(fixture *t, const format *f) {
    enum { FUNCTION_COUNT = QUOIN_COUNT(functions) };
    char options[128];
    snprintf(options, sizeof options, "-D n=convert_int_sat(b) -D T2=%s2 -D T3=%s3", f->name,
             f->name);
    table cases = given_table(t, f);
    cases.options = options;
    size_t chosen[FUNCTION_COUNT], failures = 0;
    for (size_t i = 0; i < FUNCTION_COUNT; i++) {
        if (f->size > 2 || is_thorough() || (functions[i].flags & NARROW)) {
            chosen[cases.columns] = i;
            add_column(&cases, f, functions[i].expression);
        }
    }
    when_evaluated(t, &cases);
    for (size_t column = 0; column < cases.columns; column++)
        failures += !keeps_its_limit(t, &cases, chosen[column], column);
    assert_int_equal(failures, 0);
}

static void float_functions_keep_their_limits(void **state) {
    expect_limits(*state, &formats[FLOAT]);
}

static void double_functions_keep_their_limits(void **state) {
    expect_limits(*state, &formats[DOUBLE]);
}

static void half_functions_keep_their_limits(void **state) {
    expect_limits(*state, &formats[HALF]);
}

static void bfloat_functions_keep_their_limits(void **state) {
    expect_limits(*state, &formats[BFLOAT]);
}

/* OpenCL sets no limit for these. Near 1, every target's forms give at least 13 bits. */
static void relaxed_functions_stay_close(void **state) {
    fixture *t = *state;
    static const char *const expressions[] = {
        "native_sin(a)",       "native_cos(a)",   "native_tan(a)",   "native_exp(a)",
        "native_exp2(a)",      "native_exp10(a)", "native_log(a)",   "native_log2(a)",
        "native_log10(a)",     "native_sqrt(a)",  "native_rsqrt(a)", "native_powr(a, a)",
        "native_divide(3, a)", "half_recip(a)",   "exp(a) + log(a)", "erfc(a) + tgamma(a)"};
    const format *f = &formats[FLOAT];
    table cases = given_table(t, f);
    cases.options = "-cl-fast-relaxed-math";
    for (size_t row = 0; row < cases.rows; row++)
        cases.operands[0][row] = round_to_format(f, 0.25L + (real)row / cases.rows, TO_NEAREST);
    for (size_t i = 0; i < QUOIN_COUNT(expressions); i++)
        add_column(&cases, f, expressions[i]);
    when_evaluated(t, &cases);
    for (size_t row = 0; row < cases.rows; row++) {
        real a = cases.operands[0][row];
        const real wanted[] = {sinl(a),   cosl(a),     tanl(a),           expl(a),
                               exp2l(a),  powl(10, a), logl(a),           log2l(a),
                               log10l(a), sqrtl(a),    1 / sqrtl(a),      powl(a, a),
                               3 / a,     1 / a,       expl(a) + logl(a), erfcl(a) + tgammal(a)};
        for (size_t i = 0; i < QUOIN_COUNT(expressions); i++) {
            real got = result_at(&cases, f, i, row);
            if (!(fabsl(got - wanted[i]) <= 0x1p-13L * (1 + fabsl(wanted[i])))) {
                report_row(&cases, expressions[i], row, got, wanted[i]);
                fail();
            }
        }
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(float_functions_keep_their_limits),
        device_test(double_functions_keep_their_limits),
        device_test(half_functions_keep_their_limits),
        device_test(bfloat_functions_keep_their_limits),
        device_test(relaxed_functions_stay_close),
    };
    if (!getenv("QUOIN_TEST_THOROUGH"))
        fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
