/* quoin selftest: the products of a group's matrices, with windows, panels and shares. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "selftest.h"

/* No tile is whole, but some steps of the depth are. Each row begins on 16 bytes. */
enum { M = 45, N = 61, DEPTH = 37, STRIDE = 40, PANEL_ROWS = 16 };

/* c = a w^T + x v, where v is the first rows of w, and x is made of a v^T and of its own places. */
static const char source[] =
    "kernel __attribute__((reqd_work_group_size(2 * ROWS, 1, 1))) void\n"
    "group_products(global float *c, global const INPUT *a, global const INPUT *w) {\n"
    "    local INPUT QUOIN_PANEL near_a[ROWS][64], v[16][64];\n"
    "    uint top = get_group_id(0) * ROWS;\n"
    "    float sum[2][16] = {0}, x[2][4];\n"
    "    quoin_fetch(near_a, quoin_window(a, top, 0));\n"
    "    quoin_fetch(v, quoin_window(w, 0, 0));\n"
    "    quoin_matmul(sum, quoin_window(a, top, 0), quoin_transposed(quoin_window(w, 0, 0)),\n"
    "                 quoin_shape(a, 1));\n"
    "    quoin_multiply(x, near_a, quoin_transposed(v));\n"
    "    for (uint r = 0; r < 2; r++)\n"
    "        for (uint j = 0; j < 4; j++)\n"
    "            x[r][j] = ((int)x[r][j] + 3 * (top + quoin_row(r)) + quoin_column(j)) & 63;\n"
    "    quoin_multiply_add(sum, x, v);\n"
    "    quoin_store(quoin_window(c, top, 0), sum);\n"
    "}\n";

typedef struct input {
    const char *name;
    quoin_type type;
    size_t size;
    size_t rows; /* of a group: as many as Metal's shader validation leaves room for */
} input;

static int dot(size_t row_of_a, size_t row_of_w) {
    int sum = 0;
    for (size_t k = 0; k < DEPTH; k++)
        sum += selftest_element(0, row_of_a, k) * selftest_element(1, row_of_w, k);
    return sum;
}

static int expected_at(size_t row, size_t column) {
    int sum = dot(row, column);
    for (size_t k = 0; k < PANEL_ROWS && column < DEPTH; k++)
        sum += (int)(((size_t)dot(row, k) + 3 * row + k) & 63) * selftest_element(1, k, column);
    return sum;
}

static quoin_buffer *make_tensor(selftest *t, const void *data, quoin_layout layout) {
    quoin_buffer *buffer =
        selftest_buffer(t, data, layout.shape[0] * layout.strides[0] * layout.element_size);
    quoin_buffer *tensor = quoin_buffer_tensor(buffer, &layout);
    quoin_buffer_release(buffer);
    return tensor;
}

/* NaNs lie between the rows. */
static quoin_buffer *make_operand(selftest *t, const input *in, int matrix, size_t rows) {
    char bytes[(size_t)N * STRIDE * sizeof(float)];
    memset(bytes, 0xff, sizeof bytes);
    for (size_t i = 0; i < rows * DEPTH; i++) {
        int value = selftest_element(matrix, i / DEPTH, i % DEPTH);
        float wide = (float)value;
        uint16_t narrow = selftest_narrow(in->type, value);
        memcpy(bytes + (i / DEPTH * STRIDE + i % DEPTH) * in->size,
               in->type == QUOIN_TYPE_FLOAT ? (void *)&wide : (void *)&narrow, in->size);
    }
    return make_tensor(t, bytes,
                       (quoin_layout){in->size, 2, {rows, DEPTH}, .strides = {STRIDE, 1}});
}

static void compare(selftest *t, const char *options, float results[M][N]) {
    for (size_t i = 0; i < (size_t)M * N; i++) {
        size_t row = i / N, column = i % N;
        int expected = expected_at(row, column);
        if (results[row][column] != (float)expected) {
            selftest_problem(t, "with %s,\n  row %zu has %g in column %zu, not %d", options, row,
                             results[row][column], column, expected);
            return;
        }
    }
}

static void check_with(selftest *t, const input *in, const char *option) {
    char *options = NULL;
    append(&options, "-D INPUT=%s -D ROWS=%zu%s", in->name, in->rows, option);
    quoin_kernel *kernel = selftest_kernel(
        t, (quoin_program_desc){.source = source, .options = options}, "group_products");
    float results[M][N];
    quoin_buffer *a = make_operand(t, in, 0, M), *w = make_operand(t, in, 1, N);
    quoin_buffer *c =
        make_tensor(t, NULL, (quoin_layout){sizeof(float), 2, {M, N}, .strides = {N, 1}});
    quoin_launch(
        t->stream, kernel,
        &(quoin_launch_desc){QUOIN_GROUPS((M + in->rows - 1) / in->rows), QUOIN_ARGS(c, a, w)});
    if (selftest_expect(t, quoin_read(t->stream, c, 0, results, sizeof results), QUOIN_OK))
        compare(t, options, results);
    QUOIN_RELEASE(kernel, a, w, c);
    free(options);
}

/* A probe that fails only makes products slower, so the path is read from the MSL. */
static void note_path(selftest *t) {
    static const char *const paths[][2] = {{"q_by_lanes", "matrices, set by lanes"},
                                           {"q_by_memory", "matrices, through memory"},
                                           {"q_fma_step", "FMAs"}};
    char *name = selftest_sources_find(t, "group_products");
    FILE *file = name ? fopen(name, "r") : NULL;
    for (char line[256]; file && !t->finding && fgets(line, sizeof line, file);)
        for (size_t i = 0; i < COUNT(paths) && !t->finding; i++)
            if (strstr(line, paths[i][0]))
                append(&t->finding, "%s", paths[i][1]);
    if (file)
        fclose(file);
    free(name);
}

static void check_products(selftest *t, const void *context) {
    check_with(t, context, "");
    if (!selftest_is_on_metal(t))
        return;
    note_path(t);
    if (quoin_device_describe(t->device)->features & QUOIN_FEATURE_TILES) {
        check_with(t, context, " -quoin-products=no-layout");
        check_with(t, context, " -quoin-products=fma");
    }
}

void selftest_products(selftest *t) {
    selftest_check(t, "a group's products of half", 0, check_products,
                   &(input){"half", QUOIN_TYPE_HALF, 2, 32});
    selftest_check(t, "a group's products of bfloat", 0, check_products,
                   &(input){"bfloat", QUOIN_TYPE_BFLOAT, 2, 32});
    selftest_check(t, "a group's products of float", 0, check_products,
                   &(input){"float", QUOIN_TYPE_FLOAT, 4, 16});
}
