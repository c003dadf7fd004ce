/* quoin selftest: tile products, and where Metal keeps a matrix's elements. */
#include <stdlib.h>
#include <string.h>

#include "selftest.h"

enum { SIDE = 16, LANES = 32, A_STRIDE = 32, B_STRIDE = 48, C_STRIDE = 24, FORMS = 4 };

/* In form f, bit 0 transposes a and the addend, and bit 1 transposes b and the result. Each
 * operand comes from global memory in two forms, one of them transposed, and from local memory in
 * the others. */
static const char products[] =
    "#define FORM(f, one, two, a, b) \\\n"
    "    quoin_tile_store##two(out + f * 16 * 24, 24, \\\n"
    "        quoin_tile_mad(quoin_tile_load_a##one(a, 32), quoin_tile_load_b##two(b, 48), \\\n"
    "                       quoin_tile_load_c##one(c, 24)))\n"
    "kernel void products(global float *out, global const INPUT *a, global const INPUT *b,\n"
    "                     global const float *c) {\n"
    "    local INPUT near_a[16 * 32] __attribute__((aligned(32)));\n"
    "    local INPUT near_b[16 * 48] __attribute__((aligned(32)));\n"
    "    for (uint i = get_local_id(0); i < 16 * 48; i += 32) {\n"
    "        if (i < 16 * 32)\n"
    "            near_a[i] = a[i];\n"
    "        near_b[i] = b[i];\n"
    "    }\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    FORM(0, , , a, near_b);\n"
    "    FORM(1, _transposed, , near_a, b);\n"
    "    FORM(2, , _transposed, near_a, b);\n"
    "    FORM(3, _transposed, _transposed, a, near_b);\n"
    "}\n";

uint16_t selftest_narrow(quoin_type type, int value) {
    float real = (float)value;
    uint32_t bits;
    memcpy(&bits, &real, sizeof bits);
    if (type == QUOIN_TYPE_BFLOAT || value == 0)
        return (uint16_t)(bits >> 16);
    return (uint16_t)((bits >> 16 & 0x8000) | ((bits & 0x7fffffff) - ((127 - 15) << 23)) >> 13);
}

int selftest_element(int matrix, size_t row, size_t column) {
    uint32_t mixed = ((uint32_t)row * 8191 + (uint32_t)column * 3 + (uint32_t)matrix) * 0x9e3779b9u;
    return (int)((mixed ^ mixed >> 15) * 0x85ebca6bu >> 28) - 8;
}

static int element(int matrix, bool is_transposed, size_t row, size_t column) {
    return is_transposed ? selftest_element(matrix, column, row)
                         : selftest_element(matrix, row, column);
}

static void compare_form(selftest *t, int form, float results[SIDE][C_STRIDE]) {
    bool one = form & 1, two = form & 2;
    for (size_t i = 0; i < (size_t)SIDE * SIDE; i++) {
        size_t row = i / SIDE, column = i % SIDE;
        int expected = element(2, one, row, column);
        for (size_t k = 0; k < SIDE; k++)
            expected += element(0, one, row, k) * element(1, two, k, column);
        float got = two ? results[column][row] : results[row][column];
        if (got != (float)expected) {
            selftest_problem(t,
                             "with a and the addend %s, and b and the result %s,\n"
                             "  row %zu has %g in column %zu, not %d",
                             one ? "transposed" : "plain", two ? "transposed" : "plain", row, got,
                             column, expected);
            return;
        }
    }
}

static void check_products(selftest *t, const void *context) {
    quoin_type type = *(const quoin_type *)context;
    uint16_t a[SIDE][A_STRIDE], b[SIDE][B_STRIDE];
    float c[SIDE][C_STRIDE], results[FORMS][SIDE][C_STRIDE];
    for (size_t row = 0; row < SIDE; row++) {
        for (size_t column = 0; column < A_STRIDE; column++)
            a[row][column] = selftest_narrow(type, selftest_element(0, row, column));
        for (size_t column = 0; column < B_STRIDE; column++)
            b[row][column] = selftest_narrow(type, selftest_element(1, row, column));
        for (size_t column = 0; column < C_STRIDE; column++)
            c[row][column] = (float)selftest_element(2, row, column);
    }
    const char *options = type == QUOIN_TYPE_HALF ? "-D INPUT=half" : "-D INPUT=bfloat";
    quoin_kernel *kernel = selftest_kernel(
        t, (quoin_program_desc){.source = products, .options = options}, "products");
    quoin_buffer *out = selftest_buffer(t, NULL, sizeof results);
    quoin_buffer *in[] = {selftest_buffer(t, a, sizeof a), selftest_buffer(t, b, sizeof b),
                          selftest_buffer(t, c, sizeof c)};
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_GROUPS(1), .group_size = {LANES},
                                      QUOIN_ARGS(out, in[0], in[1], in[2])});
    if (selftest_expect(t, quoin_read(t->stream, out, 0, results, sizeof results), QUOIN_OK))
        for (int form = 0; form < FORMS; form++)
            compare_form(t, form, results[form]);
    QUOIN_RELEASE(kernel, out, in[0], in[1], in[2]);
}

/* Loads an 8x8 matrix whose elements are their own places, and shows each lane's two. */
static const char layout[] =
    "#include <metal_stdlib>\n"
    "using namespace metal;\n"
    "kernel void layout(device float *out [[buffer(0)]], const device float *in [[buffer(1)]],\n"
    "                   uint lane [[thread_index_in_simdgroup]]) {\n"
    "    simdgroup_float8x8 matrix;\n"
    "    simdgroup_load(matrix, in, 8);\n"
    "    out[2 * lane] = matrix.thread_elements()[0];\n"
    "    out[2 * lane + 1] = matrix.thread_elements()[1];\n"
    "}\n";

/* Apple does not promise this layout, but MLX relies on it. Quoin's products probe for it. */
static int usual_place(int lane) {
    int quad = lane / 4, row = (quad & 4) + lane / 2 % 4, column = (quad & 2) * 2 + lane % 2 * 2;
    return 8 * row + column;
}

static void note_layout(selftest *t, const void *context) {
    (void)context;
    float places[2 * LANES];
    for (int i = 0; i < 2 * LANES; i++)
        places[i] = (float)i;
    quoin_kernel *kernel = selftest_kernel(
        t, (quoin_program_desc){.source = layout, .language = QUOIN_LANGUAGE_MSL}, "layout");
    quoin_buffer *in = selftest_buffer(t, places, sizeof places);
    quoin_buffer *out = selftest_buffer(t, NULL, sizeof places);
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_GROUPS(1), .group_size = {LANES},
                                      QUOIN_ARGS(out, quoin_in(in))});
    if (selftest_expect(t, quoin_read(t->stream, out, 0, places, sizeof places), QUOIN_OK)) {
        bool matches = true;
        char *table = NULL;
        for (int i = 0; i < 2 * LANES; i++) {
            int usual = usual_place(i / 2) + i % 2;
            matches &= places[i] == (float)usual;
            append(&table, "%2g%s", places[i], i % 16 == 15 ? "\n" : i % 2 ? ", " : " ");
        }
        append(&t->finding, matches ? "matches MLX's layout" : "differs from MLX's layout");
        if (!matches)
            selftest_problem(t, "lanes 0 to 31 hold these elements, as 8 * row + column:\n%s",
                             table);
        free(table);
    }
    QUOIN_RELEASE(kernel, in, out);
}

void selftest_matrices(selftest *t) {
    selftest_check(t, "half tiles, in each transposition", QUOIN_FEATURE_TILES, check_products,
                   &(quoin_type){QUOIN_TYPE_HALF});
    selftest_check(t, "bfloat tiles, in each transposition", QUOIN_FEATURE_TILES, check_products,
                   &(quoin_type){QUOIN_TYPE_BFLOAT});
    selftest_products(t);
    if (selftest_is_on_metal(t))
        selftest_note(t, "which lane holds which element of a simdgroup_matrix",
                      QUOIN_FEATURE_TILES, note_layout, NULL);
}
