/* Kernels whose x is a matrix's row, so that the CPU lays their lanes along y. */
#include <stdio.h>

#include "conformance/fixture.h"

enum { ROWS = 37, COLUMNS = 53, LAYERS = 3, WORDS = ROWS * COLUMNS * LAYERS };

static quoin_kernel *given_kernel_along_y(fixture *t, const char *value, const uint32_t *group) {
    enum { SOURCE_BYTES = 1024 };
    char *source = given_memory(t, SOURCE_BYTES);
    (void)snprintf(source, SOURCE_BYTES,
                   "__attribute__((reqd_work_group_size(%u, %u, %u)))\n"
                   "kernel void run(global uint *out, int rows, int columns) {\n"
                   "    int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);\n"
                   "    if (x < rows && y < columns) out[(z * rows + x) * columns + y] = %s;\n"
                   "}",
                   group[0], group[1], group[2], value);
    quoin_program_desc program = {.source = source};
    quoin_translation *translation;
    expect_success(quoin_translate(&program, &(quoin_translation_desc){.output = QUOIN_OUTPUT_CPU},
                                   &translation));
    bool is_swapped = strstr(quoin_translation_text(translation), "#define AXIS0 1") != NULL;
    quoin_translation_release(translation);
    assert_true(is_swapped);
    return given_kernel_from(t, &program, "run");
}

static quoin_buffer *when_run(fixture *t, quoin_kernel *kernel, size_t rows, size_t columns,
                              size_t words) {
    quoin_buffer *out = given_buffer(t, NULL, 4 * words);
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(rows, columns, LAYERS),
                                      QUOIN_ARGS(out, (int)ROWS, (int)COLUMNS)});
    return out;
}

static void expect_last_item_named(fixture *t, quoin_kernel *kernel, size_t rows, size_t columns) {
    quoin_buffer *out = when_run(t, kernel, rows, columns, WORDS - 1);
    assert_contains(expect_failure(t, quoin_buffer_wait(out), QUOIN_OUT_OF_BOUNDS), "36, 52, 2");
}

static void each_work_item_runs_once_with_its_own_ids(void **state) {
    fixture *t = *state;
    quoin_kernel *kernel = given_kernel_along_y(t, "x + 100 * y + 10000 * z + get_num_groups(0)",
                                                (const uint32_t[]){4, 16, 1});
    static uint32_t expected[WORDS];
    for (uint32_t i = 0; i < WORDS; i++)
        expected[i] = i / COLUMNS % ROWS + 100 * (i % COLUMNS) + 10000 * (i / COLUMNS / ROWS) + 10;
    expect_array(t, when_run(t, kernel, ROWS, COLUMNS, WORDS), expected);
    expect_last_item_named(t, kernel, ROWS, COLUMNS);
}

static void groups_keep_their_ids(void **state) {
    static const uint32_t groups[][3] = {{2, 32, 1}, {5, 8, 3}};
    fixture *t = *state;
    for (size_t g = 0; g < 2; g++) {
        const uint32_t *size = groups[g];
        quoin_kernel *kernel = given_kernel_along_y(
            t,
            "get_local_id(0) + (get_local_id(1) << 6) + (get_group_id(0) << 12) + "
            "(get_group_id(1) << 18) + (get_num_groups(1) << 24)",
            size);
        uint32_t across = (ROWS + size[0] - 1) / size[0], down = (COLUMNS + size[1] - 1) / size[1];
        static uint32_t expected[WORDS];
        for (uint32_t i = 0; i < WORDS; i++) {
            uint32_t x = i / COLUMNS % ROWS, y = i % COLUMNS;
            expected[i] = x % size[0] + (y % size[1] << 6) + (x / size[0] << 12) +
                          (y / size[1] << 18) + (down << 24);
        }
        size_t rows = (size_t)across * size[0], columns = (size_t)down * size[1];
        expect_array(t, when_run(t, kernel, rows, columns, WORDS), expected);
        expect_last_item_named(t, kernel, rows, columns);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {device_test(each_work_item_runs_once_with_its_own_ids),
                                       device_test(groups_keep_their_ids)};
    fixture_use_one_isa();
    return RUN_ON_EVERY_DEVICE(argc, argv, tests);
}
