/* Floating-point operators and the everyday builtins, against the host's long double. */
#include <float.h>
#include <math.h>

#include "fixture.h"
#include "math.cl"

enum { ITEMS = 500, MAX_CASES = 40 };

typedef struct comparison {
    const void *results;
    bool doubles;
    size_t item, row;
    bool wrong[MAX_CASES];
    int wrong_count;
} comparison;

static void compare(comparison *c, const char *text, double allowed_ulps, long double expected) {
    assert_true(c->row < MAX_CASES);
    size_t row = c->row++, at = row * ITEMS + c->item;
    double got = c->doubles ? ((const double *)c->results)[at] : ((const float *)c->results)[at];
    int exponent;
    frexpl(expected, &exponent);
    long double ulp = ldexpl(1, exponent - (c->doubles ? DBL_MANT_DIG : FLT_MANT_DIG));
    /* Where long double is double, the expected value is rounded too. */
    if (c->doubles && LDBL_MANT_DIG == DBL_MANT_DIG && allowed_ulps > 0.5)
        allowed_ulps++;
    if (c->wrong[row] || fabsl(got - expected) <= allowed_ulps * ulp)
        return;
    print_error("%s is %.17g, not %.17Lg, in work-item %zu\n", text, got, expected, c->item);
    c->wrong[row] = true;
    c->wrong_count++;
}

#define COMPARE(ulps, expression, expected) compare(&c, #expression, ulps, expected);

#define EXPECT_CASES(real, name, CASES)                                                     \
    real xs[ITEMS], ys[ITEMS];                                                              \
    uint64_t seed = 2;                                                                      \
    for (int i = 0; i < ITEMS; i++) {                                                       \
        xs[i] = (real)(i < 33 ? i * 0.5 - 8 : (double)next_random(&seed) * 0x1p-60 - 8);    \
        ys[i] = (real)(0.25 + (double)next_random(&seed) * 0x1p-64 * 7.75);                 \
    }                                                                                       \
    quoin_buffer *out = given_buffer(t, NULL, MAX_CASES * sizeof xs);                       \
    quoin_buffer *first = given_buffer(t, xs, sizeof xs);                                   \
    quoin_buffer *second = given_buffer(t, ys, sizeof ys);                                  \
    quoin_launch(t->stream, given_kernel(t, "conformance/math.cl", name),                   \
                 &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), QUOIN_ARGS(out, first, second)}); \
    comparison c = {.results = when_read(t, out, MAX_CASES * sizeof xs),                    \
                    .doubles = sizeof(real) == 8};                                          \
    for (; c.item < ITEMS; c.item++, c.row = 0) {                                           \
        long double x = xs[c.item], y = ys[c.item];                                         \
        CASES(COMPARE)                                                                      \
    }                                                                                       \
    assert_int_equal(c.wrong_count, 0)

static void floats_keep_within_their_error_bounds(void **state) {
    fixture *t = *state;
    EXPECT_CASES(float, "floats", FLOAT_CASES);
}

static void doubles_keep_within_their_error_bounds(void **state) {
    fixture *t = *state;
    given_features(t, QUOIN_FEATURE_DOUBLE, "double");
    EXPECT_CASES(double, "doubles", EVERYDAY_CASES);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(floats_keep_within_their_error_bounds),
        device_test(doubles_keep_within_their_error_bounds),
    };
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
