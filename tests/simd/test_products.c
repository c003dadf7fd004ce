/* The CPU's code for a group's matrices, in each instruction set: its blocks and their edges, the
 * layouts of private memory, and kernels in which the group might diverge. The elements are small
 * integers, so every sum is exact. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/base.h"
#include "conformance/fixture.h"

enum { TRIALS = 40, MAX_DEPTH = 600, UNTOUCHED = 0x55 };

typedef enum type { FLOAT, HALF, BFLOAT } type;

typedef struct tile {
    const char *kernel;
    type type;
    int items, r, columns;
    bool has_panels;
} tile;

/* A tensor, and a window's position in it. NaN lies between the elements of a source. */
typedef struct matrix {
    type type;
    int rows, columns, row, column;
    size_t strides[2], bytes;
    char *memory;
    double *values;
    quoin_buffer *buffer, *tensor;
} matrix;

static size_t size_of(type of) {
    return of == FLOAT ? 4 : 2;
}

static int below(uint64_t *seed, int limit) {
    return (int)(next_random(seed) >> 8 & INT32_MAX) % limit;
}

/* For an integer in the range of a half, an infinity or a NaN. */
static void put(char *to, type of, double value) {
    float single = (float)value;
    uint32_t bits;
    memcpy(&bits, &single, sizeof bits);
    uint32_t magnitude = bits & INT32_MAX;
    uint16_t narrow = (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
    if (of == HALF) {
        uint32_t finite = (magnitude - (112 << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
        narrow = (uint16_t)(bits >> 31 << 15 | (!magnitude        ? 0
                                                : isfinite(value) ? finite
                                                                  : magnitude >> 13 & 0x7fff));
    }
    memcpy(to, of == FLOAT ? (void *)&bits : &narrow, size_of(of));
}

static bool is_nan(const char *element, type of) {
    float single;
    uint16_t bits;
    memcpy(of == FLOAT ? (void *)&single : &bits, element, size_of(of));
    return of == FLOAT ? isnan(single) : (bits & 0x7fff) > (of == HALF ? 0x7c00 : 0x7f80);
}

static char *address_of(const matrix *m, char *memory, int i, int j) {
    return memory + ((size_t)i * m->strides[0] + (size_t)j * m->strides[1]) * size_of(m->type);
}

static void place_axis(uint64_t *seed, int wanted, int *extent, int *position) {
    int choice = below(seed, 16);
    *extent = wanted + 8;
    *position = below(seed, 8);
    if (choice < 4)
        *extent = 1 + below(seed, wanted + 1);
    else if (choice < 6)
        *position = -below(seed, wanted + 1);
    else if (choice == 6 && below(seed, 2))
        *position = below(seed, 2) ? INT32_MAX - below(seed, 4) : INT32_MIN + below(seed, 4);
}

static matrix given_matrix(fixture *t, uint64_t *seed, type of, int rows, int columns) {
    matrix m = {.type = of};
    place_axis(seed, rows, &m.rows, &m.row);
    place_axis(seed, columns, &m.columns, &m.column);
    int inner = below(seed, 2);
    m.strides[inner] = below(seed, 5) ? 1 : 3;
    m.strides[!inner] =
        m.strides[inner] * (size_t)(inner ? m.columns : m.rows) + (size_t)below(seed, 3);
    m.bytes = ((size_t)m.rows * m.strides[0] + (size_t)m.columns * m.strides[1]) * size_of(of);
    m.memory = given_memory(t, m.bytes);
    m.values = given_memory(t, (size_t)m.rows * (size_t)m.columns * sizeof(double));
    return m;
}

static void fill_source(matrix *m, uint64_t *seed, bool has_infinity) {
    memset(m->memory, 0xff, m->bytes);
    int count = m->rows * m->columns, infinite = has_infinity ? below(seed, count) : -1;
    for (int i = 0; i < count; i++) {
        m->values[i] = i == infinite ? INFINITY : (double)(below(seed, 9) - 4);
        put(address_of(m, m->memory, i / m->columns, i % m->columns), m->type, m->values[i]);
    }
}

static void upload(fixture *t, matrix *m) {
    quoin_layout layout = {.element_size = size_of(m->type),
                           .rank = 2,
                           .shape = {(size_t)m->rows, (size_t)m->columns},
                           .strides = {m->strides[0], m->strides[1]}};
    m->buffer = given_buffer(t, m->memory, m->bytes);
    m->tensor = keep_buffer(t, quoin_buffer_tensor(m->buffer, &layout));
}

static bool is_inside(const matrix *m, int64_t i, int64_t j) {
    return m->row + i >= 0 && m->row + i < m->rows && m->column + j >= 0 &&
           m->column + j < m->columns;
}

static double element(const matrix *m, int i, int j) {
    return is_inside(m, i, j) ? m->values[(m->row + i) * m->columns + m->column + j] : 0;
}

static quoin_kernel *given_tile_kernel(fixture *t, const tile *shape) {
    static const char *const names[] = {"float", "half", "bfloat"};
    char options[96];
    snprintf(options, sizeof options, "-D T=%s -D ITEMS=%d -D R=%d -D COLUMNS=%d",
             names[shape->type], shape->items, shape->r, shape->columns);
    quoin_program_desc desc = {.path = QUOIN_SOURCE_DIR "/tests/simd/products.cl",
                               .options = options};
    return given_kernel_from(t, &desc, shape->kernel);
}

static void expect_product(fixture *t, quoin_kernel *kernel, const tile *shape, int trial) {
    uint64_t seed = 0x9e3779b97f4a7c15 * (uint64_t)(trial + 1 + shape->columns * TRIALS);
    int rows = shape->r * shape->items / 4, columns = shape->columns;
    int depth = shape->has_panels ? columns : trial < 3 ? trial : below(&seed, MAX_DEPTH);
    matrix a = given_matrix(t, &seed, shape->type, rows, depth);
    matrix b = given_matrix(t, &seed, shape->type, depth, columns);
    matrix c = given_matrix(t, &seed, shape->type, rows, columns);
    fill_source(&a, &seed, !shape->has_panels && trial % 4 == 1);
    fill_source(&b, &seed, !shape->has_panels && trial % 4 == 3);
    memset(c.memory, UNTOUCHED, c.bytes);
    upload(t, &a);
    upload(t, &b);
    upload(t, &c);
    int32_t at[] = {a.row, a.column, b.row, b.column, c.row, c.column, depth, 0};
    quoin_buffer *places = given_buffer(t, at, sizeof at);
    quoin_launch(
        t->stream, kernel,
        &(quoin_launch_desc){QUOIN_GROUPS(1), QUOIN_ARGS(c.tensor, a.tensor, b.tensor, places)});
    char *found = when_read(t, c.buffer, c.bytes);

    for (int i = 0; i < rows; i++) {
        for (int j = 0; j < columns; j++) {
            if (!is_inside(&c, i, j))
                continue;
            double sum = 0;
            for (int k = 0; k < depth; k++)
                sum += element(&a, i, k) * element(&b, k, j);
            char *got = address_of(&c, found, c.row + i, c.column + j), wanted[4];
            put(wanted, c.type, sum);
            if (isnan(sum) ? !is_nan(got, c.type) : memcmp(got, wanted, size_of(c.type)) != 0)
                fail_msg("%s, trial %d: element (%d, %d) is not %g", shape->kernel, trial, i, j,
                         sum);
            memset(got, UNTOUCHED, size_of(c.type));
        }
    }
    assert_memory_equal(found, c.memory, c.bytes);
}

static void expect_products(fixture *t, tile shape) {
    quoin_kernel *kernel = given_tile_kernel(t, &shape);
    for (int trial = 0; trial < TRIALS; trial++)
        expect_product(t, kernel, &shape, trial);
}

static void windows_of_any_layout_are_clipped_at_every_edge(void **state) {
    expect_products(*state, (tile){"whole", FLOAT, .items = 96, .r = 4, .columns = 80});
    expect_products(*state, (tile){"whole", HALF, .items = 32, .r = 2, .columns = 512});
    expect_products(*state, (tile){"whole", BFLOAT, .items = 64, .r = 8, .columns = 16});
}

static void a_share_may_lie_inside_wider_granules(void **state) {
    expect_products(*state, (tile){"beside_a_double", FLOAT, .items = 64, .r = 2, .columns = 48});
}

static void a_group_that_might_diverge_multiplies_once(void **state) {
    expect_products(*state, (tile){"steered_by_memory", FLOAT, .items = 64, .r = 2, .columns = 32});
}

static void a_loop_that_chooses_a_share_is_unrolled_as_on_a_gpu(void **state) {
    expect_products(*state, (tile){"chosen_in_a_loop", FLOAT, .items = 32, .r = 2, .columns = 32});
}

static void a_panel_is_kept_in_each_form_that_is_multiplied(void **state) {
    expect_products(*state, (tile){"panels", FLOAT, 64, 2, 64, .has_panels = true});
    expect_products(*state, (tile){"panels", HALF, 32, 2, 128, .has_panels = true});
}

static void a_share_may_be_multiplied_in_place(void **state) {
    expect_products(*state, (tile){"in_place", BFLOAT, 64, 2, 64, .has_panels = true});
}

static void a_cancellation_ends_a_long_product(void **state) {
    enum { SIDE = 256 };
    fixture *t = *state;
    quoin_kernel *kernel = given_tile_kernel(t, &(tile){"deepest", FLOAT, 512, 2, .columns = SIDE});
    quoin_layout square = {.element_size = 4, .rank = 2, .shape = {SIDE, SIDE}};
    quoin_layout repeated = {
        .element_size = 4, .rank = 2, .shape = {SIDE, 1 << 30}, .strides = {1}};
    size_t bytes = sizeof(float) * SIDE * SIDE;
    quoin_buffer *c = keep_buffer(t, quoin_buffer_tensor(given_buffer(t, NULL, bytes), &square));
    quoin_buffer *a = keep_buffer(t, quoin_buffer_tensor(given_buffer(t, NULL, bytes), &repeated));
    quoin_launch(t->stream, kernel, &(quoin_launch_desc){QUOIN_GROUPS(1), QUOIN_ARGS(c, a)});
    expect_failure(t, quoin_buffer_wait_for(c, UINT64_C(200000000)), QUOIN_TIMED_OUT);

    quoin_stream_cancel(t->stream);

    expect_failure(t, quoin_stream_sync_for(t->stream, UINT64_C(30000000000)), QUOIN_CANCELLED);
}

/* Every pattern of a float's upper 19 bits, with lower bits on each side of a tie. */
static void a_store_rounds_as_a_cast_does(void **state) {
    enum { COUNT = 1 << 21 };
    static const uint32_t lows[] = {0, 1, 0x1000, 0x1001};
    fixture *t = *state;
    uint32_t *bits = given_memory(t, COUNT * sizeof *bits);
    for (uint32_t i = 0; i < COUNT; i++)
        bits[i] = i / 4 << 13 | lows[i % 4];
    quoin_buffer *floats = given_buffer(t, bits, COUNT * sizeof *bits);
    for (type of = HALF; of <= BFLOAT; of++) {
        size_t bytes = COUNT * size_of(of);
        quoin_buffer *stored = given_buffer(t, NULL, bytes), *cast = given_buffer(t, NULL, bytes);
        quoin_layout layout = {.element_size = 2, .rank = 2, .shape = {COUNT / 16, 16}};
        quoin_buffer *tensor = keep_buffer(t, quoin_buffer_tensor(stored, &layout));
        quoin_launch(
            t->stream, given_tile_kernel(t, &(tile){"narrow", of, 32, 2, .columns = 16}),
            &(quoin_launch_desc){QUOIN_GROUPS(COUNT / 256), QUOIN_ARGS(tensor, cast, floats)});
        char *found = when_read(t, stored, bytes), *wanted = when_read(t, cast, bytes);
        for (size_t i = 0; i < bytes; i += 2)
            if (is_nan(wanted + i, of) ? !is_nan(found + i, of)
                                       : memcmp(found + i, wanted + i, 2) != 0)
                fail_msg("the float with bits 0x%x is stored wrongly", bits[i / 2]);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        device_test(windows_of_any_layout_are_clipped_at_every_edge),
        device_test(a_share_may_lie_inside_wider_granules),
        device_test(a_group_that_might_diverge_multiplies_once),
        device_test(a_loop_that_chooses_a_share_is_unrolled_as_on_a_gpu),
        device_test(a_panel_is_kept_in_each_form_that_is_multiplied),
        device_test(a_share_may_be_multiplied_in_place),
        device_test(a_cancellation_ends_a_long_product),
        device_test(a_store_rounds_as_a_cast_does),
    };
    setenv("QUOIN_DEVICE", "cpu", 1);
    fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
