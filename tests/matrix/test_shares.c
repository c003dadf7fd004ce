/* Shares without products: where their elements lie, their rows' maxima and sums, and stores. */
#include <float.h>
#include <math.h>

#include "variants.h"

static void rows_and_columns_cover_the_matrix_once(fixture *t, const variant *v) {
    given_features(t, QUOIN_FEATURE_SUB_GROUPS, "sub-groups");
    const extents size = {v->rows, .columns = v->columns};
    tensor *in = given_input(t, FLOAT, DENSE, size, 12);
    tensor *greatest = given_output(t, FLOAT, DENSE, size),
           *sums = given_output(t, FLOAT, DENSE, size);
    size_t count = v->rows * v->columns;
    quoin_buffer *holders = given_buffer(t, NULL, count * sizeof(uint32_t));
    /* Three of the four work-items that hold row 1 have only NaNs, and row 2 is all negative. */
    for (size_t j = 0; j < v->columns; j++) {
        *element_at(in, 0, 1, j) = j == 5 ? -7 : NAN;
        *element_at(in, 0, 2, j) -= 2048;
    }

    quoin_launch(t->stream, given_variant(t, v, "shares.cl", "rows"),
                 &(quoin_launch_desc){QUOIN_GROUPS(1), QUOIN_ARGS(holders, upload(t, greatest),
                                                                  upload(t, sums), upload(t, in))});

    uint32_t *ones = given_memory(t, count * sizeof *ones);
    for (size_t i = 0; i < v->rows; i++) {
        double high = -INFINITY, sum = 0;
        for (size_t j = 0; j < v->columns; j++) {
            high = fmax(high, *element_at(in, 0, i, j));
            sum += *element_at(in, 0, i, j);
        }
        for (size_t j = 0; j < v->columns; j++) {
            *element_at(greatest, 0, i, j) = high;
            *element_at(sums, 0, i, j) = sum;
            ones[i * v->columns + j] = 1;
        }
    }
    check_tensor(t, greatest, "quoin_row_max");
    check_tensor(t, sums, "quoin_row_sum");
    expect_elements(t, holders, ones, count, sizeof *ones);
}

static void stores_round_to_the_nearest_even(fixture *t, const variant *v) {
    enum { GROUPS = 9 };
    /* Ties of half and of bfloat, their neighbours, and the ends of each range. */
    static const double sizes[] = {1 + 0x1p-11, 1 + 0x3p-11, 1 + 0x1p-11 + 0x1p-23,
                                   1 + 0x1p-8,  1 + 0x3p-8,  1 + 0x1p-8 + 0x1p-23,
                                   65504,       65519,       65520,
                                   0x1p-24,     0x1p-25,     0x3p-25,
                                   FLT_MIN,     FLT_MAX,     INFINITY,
                                   NAN};
    tensor *in = given_input(t, FLOAT, DENSE, (extents){v->rows, .columns = v->columns}, 17);
    for (size_t i = 0; i < QUOIN_COUNT(sizes); i++) {
        *element_at(in, 0, 0, i) = sizes[i];
        *element_at(in, 0, i, 1) = -sizes[QUOIN_COUNT(sizes) - 1 - i];
    }
    matrix values = model_fetch(t, (window){.of = in}, v->rows, v->columns);
    quoin_kernel *kernel = given_variant(t, v, "stores.cl", "convert");
    for (placement where = ALIGNED; where <= DENSE; where++) {
        tensor *outs[ELEMENTS];
        for (element type = HALF; type < ELEMENTS; type++)
            outs[type] =
                given_output(t, type, where, (extents){v->rows - 1, v->columns + 3, GROUPS, 0});
        quoin_launch(t->stream, kernel,
                     &(quoin_launch_desc){QUOIN_GROUPS(GROUPS),
                                          QUOIN_ARGS(upload(t, outs[HALF]), upload(t, outs[BFLOAT]),
                                                     upload(t, outs[FLOAT]), upload(t, in))});
        for (element type = HALF; type < ELEMENTS; type++) {
            for (int64_t group = 0; group < GROUPS; group++)
                model_store((window){outs[type], group, .column = group}, values);
            check_tensor(t, outs[type],
                         text_of(t, "%s, %s", element_name(type), placement_name(where)));
        }
    }
}

static tensor *when_partly_written(fixture *t, const variant *v, quoin_kernel *kernel,
                                   uint32_t absent) {
    tensor *out = given_output(t, FLOAT, DENSE, (extents){v->rows, v->columns, many_groups(t), 0});
    quoin_launch(
        t->stream, kernel,
        &(quoin_launch_desc){QUOIN_GROUPS(out->layers), QUOIN_ARGS(upload(t, out), absent)});
    return out;
}

static void unwritten_elements_are_zero_and_rows_must_be_whole(fixture *t, const variant *v) {
    given_features(t, QUOIN_FEATURE_SUB_GROUPS, "sub-groups");
    quoin_kernel *kernel = given_variant(t, v, "shares.cl", "partly");
    /* On every device, work-items 16 to 31 hold rows 4 to 7. */
    tensor *out = when_partly_written(t, v, kernel, 16);
    for (size_t layer = 0; layer < out->layers; layer++)
        for (size_t i = 0; i < v->rows; i++)
            for (size_t j = 0; j < v->columns; j++)
                *element_at(out, layer, i, j) = i < 4 && j < 8 && j % 2 == 0 ? 4 : layer ? 0 : 7;
    check_tensor(t, out, "with whole rows left out");

    /* A row's work-items differ in bit 0, and in bit 1 or bit 3. */
    static const uint32_t absent[] = {1, 2 | 8};
    for (size_t i = 0; i < QUOIN_COUNT(absent); i++) {
        out = when_partly_written(t, v, kernel, absent[i]);
        const char *message =
            expect_failure(t, quoin_buffer_wait(out->buffer), QUOIN_ASSERTION_FAILED);
        assert_non_null(strstr(message, "shares.cl:32:"));
    }
}

static void list(void) {
    add_variant((variant){VARIANT(unwritten_elements_are_zero_and_rows_must_be_whole), FLOAT, 32,
                          16, 16, .sample = ON_ALL});
    static const size_t shapes[][3] = {{96, 96, 16},  {32, 16, 256},  {32, 64, 48},   {64, 32, 192},
                                       {128, 64, 80}, {128, 256, 64}, {256, 256, 128}};
    for (size_t i = 0; i < QUOIN_COUNT(shapes); i++) {
        const size_t *s = shapes[i];
        add_variant((variant){VARIANT(rows_and_columns_cover_the_matrix_once), FLOAT, s[0], s[1],
                              s[2], .sample = i ? 0 : ON_ALL});
        if (i % 2 == 0 && s[1] * s[2] <= 64 * s[0])
            add_variant((variant){VARIANT(stores_round_to_the_nearest_even), FLOAT, s[0], s[1],
                                  s[2], .sample = i ? 0 : ON_ALL});
    }
}

int main(int argc, char **argv) {
    return run_variants(argc, argv, list);
}
