/* The atomics that OpenCL lacks: sums of doubles, and minima and maxima of floats and doubles. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "columns.h"

enum { ITEMS = 6000, GROUP = 100 };

static quoin_kernel *given_kernel_of(fixture *t, size_t size, const char *name) {
    if (size == sizeof(double))
        given_features(t, QUOIN_FEATURE_DOUBLE, "doubles");
    const quoin_program_desc desc = {.path = QUOIN_SOURCE_DIR "/tests/builtins/float_atomics.cl",
                                     .options =
                                         size == sizeof(double) ? "-DT=double" : "-DT=float"};
    return given_kernel_from(t, &desc, name);
}

/* The values as floats or doubles. A NaN keeps its sign. */
static const void *packed(fixture *t, size_t size, const double *values, size_t count) {
    if (size == sizeof(double))
        return values;
    float *narrow = given_memory(t, count * size);
    for (size_t i = 0; i < count; i++)
        narrow[i] = (float)values[i];
    return narrow;
}

static quoin_buffer *given_values(fixture *t, size_t size, const double *values, size_t count) {
    return given_buffer(t, packed(t, size, values, count), count * size);
}

static void expect_values(fixture *t, quoin_buffer *buffer, size_t size, const double *values,
                          size_t count) {
    expect_elements(t, buffer, packed(t, size, values, count), count, size);
}

static double *when_values_read(fixture *t, quoin_buffer *buffer, size_t size, size_t count) {
    void *bytes = when_read(t, buffer, count * size);
    if (size == sizeof(double))
        return bytes;
    double *values = given_memory(t, count * sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = ((const float *)bytes)[i];
    return values;
}

static int compare(const void *first, const void *second) {
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

/* ---- Minima and maxima ---- */

/* The numbers are in ascending order, so their positions say which is less. */
static void expect_every_pair(fixture *t, size_t size) {
    enum { NUMBERS = 14, VALUES = 16, PAIRS = VALUES * VALUES };
    bool is_wide = size == sizeof(double);
    double most = is_wide ? DBL_MAX : FLT_MAX, tiny = is_wide ? DBL_TRUE_MIN : FLT_TRUE_MIN;
    double over_1 = 1 + (is_wide ? DBL_EPSILON : FLT_EPSILON);
    const double values[VALUES] = {-INFINITY, -most, -3,     -over_1, -1,   -tiny,    -0.0, 0,
                                   tiny,      1,     over_1, 3,       most, INFINITY, NAN,  -NAN};
    double before[4 * PAIRS], after[4 * PAIRS], operands[PAIRS];
    for (size_t i = 0; i < QUOIN_COUNT(before); i++) {
        size_t stored = i / 4 / VALUES, given = i / 4 % VALUES;
        bool wins =
            given < NUMBERS && (stored >= NUMBERS || (i % 2 ? given > stored : given < stored));
        operands[i / 4] = values[given];
        before[i] = values[stored];
        after[i] = values[wins ? given : stored];
    }
    quoin_kernel *kernel = given_kernel_of(t, size, "pairs");
    quoin_buffer *cells = given_values(t, size, before, QUOIN_COUNT(before));
    quoin_buffer *in = given_values(t, size, operands, PAIRS);
    quoin_buffer *old = given_buffer(t, NULL, QUOIN_COUNT(before) * size);

    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(PAIRS), .group_size = {VALUES},
                                      QUOIN_ARGS(cells, in, old)});

    expect_values(t, cells, size, after, QUOIN_COUNT(after));
    expect_values(t, old, size, before, QUOIN_COUNT(before));
}

static void floats_are_ordered_with_signed_zeros_and_without_nans(void **state) {
    expect_every_pair(*state, sizeof(float));
}

static void doubles_are_ordered_with_signed_zeros_and_without_nans(void **state) {
    expect_every_pair(*state, sizeof(double));
}

/* The calls that raised the cell must form one chain, in which each found the value of the last.
 * Every other call must have found a value of that chain. */
static void expect_one_order(fixture *t, const double *operands, const double *old) {
    double(*raises)[2] = given_memory(t, ITEMS * sizeof *raises);
    size_t count = 0;
    for (size_t i = 0; i < ITEMS; i++) {
        if (!isnan(operands[i]) && !(operands[i] <= old[i])) {
            raises[count][0] = operands[i];
            raises[count++][1] = old[i];
        }
    }
    qsort(raises, count, sizeof *raises, compare);
    assert_true(count > 0 && isnan(raises[0][1]));
    for (size_t i = 1; i < count; i++)
        assert_true(raises[i][1] == raises[i - 1][0]);
    for (size_t i = 0; i < ITEMS; i++)
        assert_true(isnan(old[i]) || bsearch(&old[i], raises, count, sizeof *raises, compare));
}

/* The values tend to rise through 0, so that many calls change the maximum. */
static void expect_contention(fixture *t, size_t size) {
    const double start[] = {NAN, NAN, -NAN, INFINITY, NAN, -NAN};
    double *operands = given_memory(t, ITEMS * sizeof *operands), end[QUOIN_COUNT(start)];
    memcpy(end, start, sizeof start);
    uint64_t seed = 11;
    for (size_t i = 0; i < ITEMS; i++) {
        double whole = (double)(i + next_random(&seed) % 50) - ITEMS / 2.0 + 0.5;
        double x = size == sizeof(double) ? whole + ldexp((double)(i % 7), -38) : whole;
        operands[i] = x = i % 13 ? x : NAN;
        end[0] = fmax(end[0], x);
        end[1 + i % 3] = fmin(end[1 + i % 3], x);
        end[4] = x < 0 ? fmax(end[4], x) : end[4];
        end[5] = fmin(end[5], x);
    }
    quoin_kernel *kernel = given_kernel_of(t, size, "contend");
    quoin_buffer *cells = given_values(t, size, start, QUOIN_COUNT(start));
    quoin_buffer *in = given_values(t, size, operands, ITEMS);
    quoin_buffer *old = given_buffer(t, NULL, ITEMS * size);

    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), .group_size = {GROUP},
                                      QUOIN_ARGS(cells, in, old)});

    expect_values(t, cells, size, end, QUOIN_COUNT(end));
    expect_one_order(t, operands, when_values_read(t, old, size, ITEMS));
}

static void contending_floats_take_effect_one_by_one(void **state) {
    expect_contention(*state, sizeof(float));
}

static void contending_doubles_take_effect_one_by_one(void **state) {
    expect_contention(*state, sizeof(double));
}

/* ---- Sums ---- */

/* The sums are exact in a double, in any order, and far from exact in a float. */
static void doubles_add_subtract_and_exchange(void **state) {
    fixture *t = *state;
    const double step = 0x1p25 + 1, total = step * ITEMS * (ITEMS + 1) / 2;
    quoin_kernel *kernel = given_kernel_of(t, sizeof step, "sums");
    quoin_buffer *cells = given_buffer(t, NULL, 5 * sizeof step);
    quoin_buffer *old = given_buffer(t, NULL, ITEMS * sizeof step);

    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), .group_size = {GROUP},
                                      QUOIN_ARGS(cells, old, step)});

    const double *end = when_values_read(t, cells, sizeof step, 5);
    assert_true(end[0] == step * ITEMS);
    assert_true(end[1] == -total);
    assert_true(end[2] == 2 * total);
    assert_true(end[3] > 0 && end[3] + end[4] == 2 * total);
    double *found = when_values_read(t, old, sizeof step, ITEMS);
    qsort(found, ITEMS, sizeof *found, compare);
    for (size_t i = 0; i < ITEMS; i++)
        assert_true(found[i] == step * (double)i);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(floats_are_ordered_with_signed_zeros_and_without_nans),
        device_test(doubles_are_ordered_with_signed_zeros_and_without_nans),
        device_test(contending_floats_take_effect_one_by_one),
        device_test(contending_doubles_take_effect_one_by_one),
        device_test(doubles_add_subtract_and_exchange),
    };
    if (!is_thorough())
        fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
