/* quoin_kernels.h, against double arithmetic, at sizes that fit nothing. Every
 * buffer is exactly as large as its data, so the bounds checks see any access outside it. */
#include <math.h>

#include "../../kernels/quoin_kernels.h"
#include "conformance/fixture.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

static quoin_kernels kernels;

static const size_t lengths[] = {1, 3, 1024, 70004};
static const struct { size_t rows, columns; } shapes[] = {{1, 1}, {130, 67}, {8, 4100}};

static int begin(void **state) {
    int result = fixture_begin(state);
    if (result == 0)
        kernels = quoin_kernels_load(((fixture *)*state)->device, QUOIN_SOURCE_DIR "/kernels");
    return result;
}

static int end(void **state) {
    quoin_kernels_release(&kernels);
    return fixture_end(state);
}

typedef struct array {
    float *host;
    quoin_buffer *buffer;
} array;

/* Multiples of 1/16 within 4 of the centre: around 0, they are exact in every input format. */
static array given_random(fixture *t, size_t n, uint64_t seed, float centre) {
    array made = {.host = given_memory(t, (n + 1) * sizeof(float))};
    for (size_t i = 0; i < n; i++)
        made.host[i] = centre + (float)((int)(next_random(&seed) >> 20 & 127) - 64) / 16;
    made.buffer = given_buffer(t, made.host, n * sizeof(float));
    return made;
}

static quoin_buffer *given_poison(fixture *t, size_t n) {
    quoin_buffer *buffer = given_buffer(t, NULL, n * sizeof(float));
    quoin_fill(t->stream, buffer, 0, n * sizeof(float), &(float){NAN}, sizeof(float));
    return buffer;
}

static double *given_doubles(fixture *t, size_t n) {
    return given_memory(t, n * sizeof(double));
}

static void expect_near(fixture *t, quoin_buffer *buffer, const double *expected, size_t n,
                        double absolute, double relative) {
    const float *found = when_read(t, buffer, n * sizeof(float));
    for (size_t i = 0; i < n; i++)
        if (!(fabs(found[i] - expected[i]) <= absolute + relative * fabs(expected[i])))
            fail_msg("element %zu of %zu is %.9g, not %.9g", i, n, found[i], expected[i]);
}

static void add_is_exact_in_views_that_begin_anywhere(void **state) {
    fixture *t = *state;
    for (size_t c = 0; c < COUNT(lengths); c++) {
        size_t n = lengths[c], shift = c % 4;
        array a = given_random(t, n + shift, 1, 0), b = given_random(t, n, 2, 0);
        quoin_buffer *y = keep_buffer(t, quoin_buffer_view(given_poison(t, n + 1), 4, n * 4));
        quoin_buffer *view = keep_buffer(t, quoin_buffer_view(a.buffer, shift * 4, n * 4));
        double *expected = given_doubles(t, n);
        for (size_t i = 0; i < n; i++)
            expected[i] = a.host[i + shift] + b.host[i];
        quoin_kernels_add(&kernels, t->stream, y, view, b.buffer, n);
        expect_near(t, y, expected, n, 0, 0);
    }
}

static void gelu_follows_erf(void **state) {
    fixture *t = *state;
    for (size_t c = 0; c < COUNT(lengths); c++) {
        size_t n = lengths[c];
        array x = given_random(t, n, 3, 0);
        quoin_buffer *y = given_poison(t, n);
        double *expected = given_doubles(t, n);
        for (size_t i = 0; i < n; i++)
            expected[i] = 0.5 * x.host[i] * (1 + erf(x.host[i] / sqrt(2)));
        quoin_kernels_gelu(&kernels, t->stream, y, x.buffer, n);
        expect_near(t, y, expected, n, 2e-6, 2e-6);
    }
}

static void sum_counts_every_element_once(void **state) {
    fixture *t = *state;
    given_features(t, QUOIN_FEATURE_SUB_GROUPS, "sub-groups");
    for (size_t c = 0; c <= COUNT(lengths); c++) {
        size_t n = c ? lengths[c - 1] : 0;
        array x = given_random(t, n, 4, 0);
        quoin_buffer *y = given_poison(t, 1);
        double expected = 0;
        for (size_t i = 0; i < n; i++)
            expected += x.host[i];
        quoin_kernels_sum(&kernels, t->stream, y, x.buffer, n);
        expect_near(t, y, &expected, 1, 0, 0);
    }
}

static void scan_works_in_place(void **state) {
    fixture *t = *state;
    given_features(t, QUOIN_FEATURE_SUB_GROUPS, "sub-groups");
    for (size_t c = 0; c < COUNT(lengths); c++) {
        size_t n = lengths[c];
        array x = given_random(t, n, 5, 0);
        quoin_buffer *y = given_poison(t, n);
        double *expected = given_doubles(t, n);
        for (size_t i = 0; i < n; i++)
            expected[i] = (i ? expected[i - 1] : 0) + x.host[i];
        quoin_kernels_scan(&kernels, t->stream, y, x.buffer, n);
        expect_near(t, y, expected, n, 0, 0);
        quoin_kernels_scan(&kernels, t->stream, x.buffer, x.buffer, n);
        expect_near(t, x.buffer, expected, n, 0, 0);
    }
}

static void softmax_survives_large_inputs(void **state) {
    fixture *t = *state;
    given_features(t, QUOIN_FEATURE_SUB_GROUPS, "sub-groups");
    for (size_t c = 0; c < COUNT(shapes); c++) {
        size_t rows = shapes[c].rows, columns = shapes[c].columns, n = rows * columns;
        array x = given_random(t, n, 6, 500);
        quoin_buffer *y = given_poison(t, n);
        double *expected = given_doubles(t, n);
        for (size_t row = 0; row < n; row += columns) {
            double total = 0;
            for (size_t i = row; i < row + columns; i++)
                total += exp(x.host[i] - 500.0);
            for (size_t i = row; i < row + columns; i++)
                expected[i] = exp(x.host[i] - 500.0) / total;
        }
        quoin_kernels_softmax(&kernels, t->stream, y, x.buffer, rows, columns);
        expect_near(t, y, expected, n, 0, 1e-5);
    }
}

static void layer_norm_survives_a_large_mean(void **state) {
    fixture *t = *state;
    given_features(t, QUOIN_FEATURE_SUB_GROUPS, "sub-groups");
    for (size_t c = 0; c < COUNT(shapes); c++) {
        size_t rows = shapes[c].rows, columns = shapes[c].columns, n = rows * columns;
        array x = given_random(t, n, 7, 100);
        array weight = given_random(t, columns, 8, 0), bias = given_random(t, columns, 9, 0);
        quoin_buffer *y = given_poison(t, n);
        double *expected = given_doubles(t, n);
        for (size_t row = 0; row < n; row += columns) {
            double mean = 0, variance = 0;
            for (size_t i = 0; i < columns; i++)
                mean += x.host[row + i] / (double)columns;
            for (size_t i = 0; i < columns; i++)
                variance += pow(x.host[row + i] - mean, 2) / (double)columns;
            for (size_t i = 0; i < columns; i++)
                expected[row + i] =
                    (x.host[row + i] - mean) / sqrt(variance + 0.25) * weight.host[i] +
                    bias.host[i];
        }
        quoin_kernels_layer_norm(&kernels, t->stream, y, x.buffer, weight.buffer, bias.buffer, rows,
                                 columns, 0.25F);
        expect_near(t, y, expected, n, 1e-4, 1e-5);
    }
}

static void transpose_moves_every_element(void **state) {
    fixture *t = *state;
    for (size_t c = 0; c < COUNT(shapes); c++) {
        size_t rows = shapes[c].rows, columns = shapes[c].columns, n = rows * columns;
        array x = given_random(t, n, 10, 0);
        quoin_buffer *y = given_poison(t, n);
        double *expected = given_doubles(t, n);
        for (size_t i = 0; i < n; i++)
            expected[i % columns * rows + i / columns] = x.host[i];
        quoin_kernels_transpose(&kernels, t->stream, y, x.buffer, rows, columns);
        expect_near(t, y, expected, n, 0, 0);
    }
}

/* The values are exact in both formats, and none is subnormal. */
static quoin_buffer *given_as(fixture *t, quoin_type type, array floats, size_t n) {
    if (type == QUOIN_TYPE_FLOAT)
        return floats.buffer;
    uint16_t *narrow = given_memory(t, (n + 1) * sizeof *narrow);
    for (size_t i = 0; i < n; i++) {
        uint32_t bits;
        memcpy(&bits, &floats.host[i], sizeof bits);
        if (type == QUOIN_TYPE_BFLOAT)
            narrow[i] = (uint16_t)(bits >> 16);
        else if (bits)
            narrow[i] =
                (uint16_t)((bits >> 16 & 0x8000) | ((bits & INT32_MAX) - (112 << 23)) >> 13);
    }
    return given_buffer(t, narrow, n * sizeof *narrow);
}

static void expect_products(fixture *t, quoin_type type) {
    static const size_t sizes[][3] = {{5, 3, 0}, {131, 149, 45}};
    for (size_t s = 0; s < COUNT(sizes); s++) {
        size_t m = sizes[s][0], n = sizes[s][1], k = sizes[s][2];
        array a = given_random(t, m * k, 11, 0), b = given_random(t, k * n, 12, 0);
        quoin_buffer *c = given_poison(t, m * n);
        double *expected = given_doubles(t, m * n);
        for (size_t i = 0; i < m * n; i++)
            for (size_t d = 0; d < k; d++)
                expected[i] += (double)a.host[i / n * k + d] * b.host[d * n + i % n];
        quoin_kernels_matmul(&kernels, t->stream, type, c, given_as(t, type, a, m * k),
                             given_as(t, type, b, k * n), m, n, k);
        expect_near(t, c, expected, m * n, 0, 0);
    }
}

static void float_matrices_multiply(void **state) {
    expect_products(*state, QUOIN_TYPE_FLOAT);
}

static void half_matrices_multiply(void **state) {
    expect_products(*state, QUOIN_TYPE_HALF);
}

static void bfloat_matrices_multiply(void **state) {
    expect_products(*state, QUOIN_TYPE_BFLOAT);
}

static void doubles_multiply_as_doubles(void **state) {
    fixture *t = *state;
    given_features(t, QUOIN_FEATURE_DOUBLE, "double");
    const double values[] = {1, 2, 3, 1 + 0x1p-40}, identity[] = {1, 0, 0, 1};
    quoin_buffer *c = given_buffer(t, NULL, sizeof values);
    quoin_kernels_matmul(&kernels, t->stream, QUOIN_TYPE_DOUBLE, c,
                         given_buffer(t, values, sizeof values),
                         given_buffer(t, identity, sizeof identity), 2, 2, 2);
    expect_array(t, c, values);
}

static quoin_buffer *transposed(fixture *t, quoin_buffer *square) {
    quoin_layout layout = {.element_size = 4, QUOIN_SHAPE(2, 2), .strides = {1, 2}};
    return keep_buffer(t, quoin_buffer_tensor(square, &layout));
}

static void a_tensors_elements_count_in_row_major_order(void **state) {
    fixture *t = *state;
    const float values[] = {1, 2, 3, 4}, identity[] = {1, 0, 0, 1};
    quoin_buffer *a = given_buffer(t, values, sizeof values), *c = given_poison(t, 4);
    quoin_kernels_matmul(&kernels, t->stream, QUOIN_TYPE_FLOAT, c, transposed(t, a),
                         given_buffer(t, identity, sizeof identity), 2, 2, 2);
    expect_array(t, c, ((float[]){1, 3, 2, 4}));
    quoin_kernels_add(&kernels, t->stream, transposed(t, c), a, a, 4);
    expect_array(t, c, ((float[]){2, 6, 4, 8}));
}

static void vectors_padded_rows_and_part_of_a_tensor_will_do(void **state) {
    fixture *t = *state;
    quoin_buffer *x = given_buffer(t, (float[]){1, 2, 3, 4}, 16), *y = given_poison(t, 4);
    quoin_buffer *pairs =
        keep_buffer(t, quoin_buffer_tensor(x, &(quoin_layout){8, QUOIN_SHAPE(2)}));
    quoin_kernels_add(&kernels, t->stream, y, pairs, pairs, 4);
    expect_array(t, y, ((float[]){2, 4, 6, 8}));

    quoin_layout ends = {4, QUOIN_SHAPE(2, 1), .strides = {3, 1}};
    quoin_buffer *padded = keep_buffer(t, quoin_buffer_tensor(y, &ends));
    quoin_kernels_add(&kernels, t->stream, padded, padded, x, 4);
    expect_array(t, y, ((float[]){3, 6, 9, 12}));

    quoin_kernels_add(&kernels, t->stream, transposed(t, y), x, x, 2);
    expect_array(t, y, ((float[]){2, 6, 4, 12}));
}

static void what_does_not_fit_is_refused_and_a_good_call_heals(void **state) {
    fixture *t = *state;
    quoin_buffer *x = given_buffer(t, NULL, 16), *y = given_poison(t, 4);
    const quoin_layout others[] = {{QUOIN_SHAPE(4), .type = QUOIN_TYPE_INT},
                                   {QUOIN_SHAPE(2), .type = QUOIN_TYPE_DOUBLE}};
    for (size_t i = 0; i < COUNT(others); i++) {
        quoin_kernels_gelu(&kernels, t->stream, y,
                           keep_buffer(t, quoin_buffer_tensor(x, &others[i])), 4);
        assert_contains(expect_failure(t, quoin_buffer_wait(y), QUOIN_INVALID_ARGUMENT),
                        "'x' is a tensor of another type");
        quoin_kernels_gelu(&kernels, t->stream, y, x, 4);
        expect_array(t, y, ((float[]){0, 0, 0, 0}));
    }
    quoin_kernels_transpose(&kernels, t->stream, y, x, 2, 3);
    assert_contains(expect_failure(t, quoin_buffer_wait(y), QUOIN_OUT_OF_BOUNDS),
                    "'y' is too small");
    expect_failure(t, quoin_stream_sync(t->stream), QUOIN_INVALID_ARGUMENT);
}

#define kernel_test(function) cmocka_unit_test_setup_teardown(function, begin, end)

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        kernel_test(add_is_exact_in_views_that_begin_anywhere),
        kernel_test(gelu_follows_erf),
        kernel_test(sum_counts_every_element_once),
        kernel_test(scan_works_in_place),
        kernel_test(softmax_survives_large_inputs),
        kernel_test(layer_norm_survives_a_large_mean),
        kernel_test(transpose_moves_every_element),
        kernel_test(float_matrices_multiply),
        kernel_test(half_matrices_multiply),
        kernel_test(bfloat_matrices_multiply),
        kernel_test(doubles_multiply_as_doubles),
        kernel_test(a_tensors_elements_count_in_row_major_order),
        kernel_test(vectors_padded_rows_and_part_of_a_tensor_will_do),
        kernel_test(what_does_not_fit_is_refused_and_a_good_call_heals),
    };
    fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
