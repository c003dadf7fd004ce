/* The kernels of examples/matrices, as they are, against the host. */
#include <math.h>

#include "variants.h"

static const char products[] = "../../examples/matrices/products.cl";
static const char attentions[] = "../../examples/matrices/attention.cl";

static size_t tiles_in(size_t extent, size_t tile) {
    return (extent + tile - 1) / tile;
}

static double unit_of(element type) {
    return ldexp(1, 1 - element_precision(type));
}

static void scale(tensor *x, int exponent) {
    for (size_t i = 0; i < x->count; i++)
        x->values[i] = ldexp(x->values[i], exponent);
}

/* ---- matmul and linear ---- */

typedef struct problem {
    size_t m, n, k;
    placement a, b, c;
} problem;

typedef struct product {
    const variant *v;
    quoin_kernel *kernel;
    size_t rows, columns; /* of a tile */
    window a, b, c;
    problem size;
} product;

static product given_product(fixture *t, const variant *v, const char *name) {
    return (product){v, given_variant(t, v, products, name), given_macro(t, v, products, "ROWS"),
                     .columns = given_macro(t, v, products, "COLUMNS")};
}

static window given_operand(fixture *t, element type, placement where, size_t rows, size_t columns,
                            int bits, bool is_transposed) {
    extents size = {is_transposed ? columns : rows, .columns = is_transposed ? rows : columns};
    return (window){given_input(t, type, where, size, bits), .is_transposed = is_transposed};
}

static void given_operands(fixture *t, product *p, problem size, int a_bits, int b_bits) {
    element type = p->v->type;
    p->size = size;
    p->a = given_operand(t, type, size.a, size.m, size.k, a_bits, p->v->flags & TRANSPOSE_A);
    p->b = given_operand(t, type, size.b, size.k, size.n, b_bits, p->v->flags & TRANSPOSE_B);
    p->c = (window){.of = given_output(t, type, size.c, (extents){size.m, .columns = size.n})};
}

static double *operand_at(window w, size_t i, size_t j) {
    return w.is_transposed ? element_at(w.of, 0, j, i) : element_at(w.of, 0, i, j);
}

/* Returns the product, from the host. */
static matrix when_multiplied(fixture *t, product *p, quoin_buffer *bias) {
    const quoin_arg args[] = {
        QUOIN_ARG_LIST(upload(t, p->c.of), upload(t, p->a.of), upload(t, p->b.of), bias)};
    size_t groups = tiles_in(p->size.m, p->rows) * tiles_in(p->size.n, p->columns);
    quoin_launch(
        t->stream, p->kernel,
        &(quoin_launch_desc){QUOIN_GROUPS(groups), .args = args, .arg_count = bias ? 4 : 3});
    matrix sum = model_zeros(t, p->size.m, p->size.n);
    model_matmul(t, sum, p->a, p->b, p->size.k);
    return sum;
}

static void check_product(fixture *t, const product *p, matrix result, tolerance allowed,
                          const char *numbers) {
    const problem *size = &p->size;
    model_store(p->c, result);
    check_tensor_within(t, p->c.of, allowed,
                        text_of(t, "%s, m %zu, n %zu, k %zu, a %s, b %s, c %s", numbers, size->m,
                                size->n, size->k, placement_name(size->a), placement_name(size->b),
                                placement_name(size->c)));
}

static void check_matmul(fixture *t, product *p, const char *numbers) {
    check_product(t, p, when_multiplied(t, p, NULL), (tolerance){0, 0}, numbers);
}

/* One operand has every bit of its type. The other only picks from it, and halves or negates. */
static void check_every_bit(fixture *t, product *p, bool of_a) {
    const problem size = {.m = 40, .n = 40, .k = 72};
    int bits = element_precision(p->v->type);
    given_operands(t, p, size, bits, bits);
    for (size_t i = 0; i < size.m; i++)
        for (size_t k = 0; k < size.k; k++)
            *(of_a ? operand_at(p->b, k, i) : operand_at(p->a, i, k)) =
                k == i * 7 % size.k ? (i % 2 ? -1 : 0.5) : 0;
    tolerance allowed = {0, p->v->allows_tf32 ? 0x1p-10 : 0};
    check_product(t, p, when_multiplied(t, p, NULL), allowed,
                  of_a ? "every bit of a" : "every bit of b");
}

static void check_extremes(fixture *t, product *p) {
    const problem size = {.m = 24, .n = 40, .k = 72};
    given_operands(t, p, size, 8, 2);
    *operand_at(p->a, 3, 70) = NAN;
    *operand_at(p->a, 9, 0) = INFINITY;
    *operand_at(p->b, 71, 5) = -INFINITY;
    *operand_at(p->b, 17, 39) = NAN;
    check_matmul(t, p, "infinities and NaNs");

    /* Subnormal halves, or else numbers far outside half's range. */
    given_operands(t, p, size, 8, 2);
    scale(p->a.of, p->v->type == HALF ? -22 : -100);
    scale(p->b.of, p->v->type == HALF ? 4 : 120);
    check_matmul(t, p, "tiny numbers times large ones");

    given_operands(t, p, size, 8, 8);
    scale(p->a.of, 2);
    check_matmul(t, p, "sums that overflow a half");
}

static void matmul(fixture *t, const variant *v) {
    product p = given_product(t, v, "matmul");
    const problem problems[] = {
        {1, 1, 1, ALIGNED, ALIGNED, ALIGNED},
        {p.rows, p.columns, 64, DENSE, DENSE, DENSE},
        {p.rows + 3, p.columns + 5, 77, ALIGNED, ALIGNED, ALIGNED},
        {35, 41, 3 * 4 * 64 + 71, ALIGNED, ALIGNED, ALIGNED},
        {p.rows + 1, 23, 4 * 64 + 67, UNALIGNED, UNALIGNED, UNALIGNED},
        /* The rest are for a thorough run. */
        {1, 1, 1, UNALIGNED, UNALIGNED, UNALIGNED},
        {2 * p.rows, 2 * p.columns, 4 * 64, DENSE, DENSE, DENSE},
        {p.rows, p.columns, 17 * 64, ALIGNED, ALIGNED, ALIGNED},
        {p.rows - 1, p.columns - 1, 3 * 4 * 64 + 1, DENSE, DENSE, DENSE},
        {17 * p.rows + 9, p.columns + 8, 24, ALIGNED, ALIGNED, ALIGNED}, /* a second band */
        {1, p.columns + 1, 130, ALIGNED, ALIGNED, ALIGNED},
        {p.rows + 1, 1, 130, ALIGNED, ALIGNED, ALIGNED},
        {70, 90, 1, ALIGNED, ALIGNED, ALIGNED},
    };
    int many = v->type == BFLOAT ? 8 : 11;
    for (size_t i = 0; i < (is_thorough() ? QUOIN_COUNT(problems) : 5); i++) {
        given_operands(t, &p, problems[i], i % 2 ? many : 2, i % 2 ? 2 : many);
        check_matmul(t, &p, "exact sums");
    }
    check_every_bit(t, &p, true);
    check_every_bit(t, &p, false);
    check_extremes(t, &p);
}

/* So deep that a product pauses on the way, to look for a cancellation. */
static void deep_matmul(fixture *t, const variant *v) {
    product p = given_product(t, v, "matmul");
    given_operands(t, &p, (problem){3, 5, (1 << 17) + 77, ALIGNED, ALIGNED, ALIGNED}, 1, 1);
    check_matmul(t, &p, "exact sums");
}

static double gelu(double x) {
    return x / 2 * (1 + tanh(sqrt(2 / acos(-1)) * (x + 0.044715 * x * x * x)));
}

static void linear(fixture *t, const variant *v) {
    product p = given_product(t, v, "linear");
    const problem problems[] = {
        {1, 1, 1, ALIGNED, ALIGNED, ALIGNED},
        {p.rows + 3, p.columns + 5, 77, ALIGNED, ALIGNED, ALIGNED},
        {p.rows, 2 * p.columns, 13 * 64, DENSE, DENSE, DENSE},
        {37, p.columns + 1, 333, UNALIGNED, UNALIGNED, UNALIGNED},
    };
    for (size_t i = 0; i < (is_thorough() ? QUOIN_COUNT(problems) : 2); i++) {
        given_operands(t, &p, problems[i], 2, 2);
        tensor *bias = given_input(t, FLOAT, DENSE, (extents){1, .columns = p.size.n}, 3);
        matrix y = when_multiplied(t, &p, upload(t, bias));
        for (size_t row = 0; row < y.rows; row++)
            for (size_t j = 0; j < y.columns; j++)
                AT(y, row, j) = gelu(AT(y, row, j) + *element_at(bias, 0, 0, j));
        check_product(t, &p, y, (tolerance){1e-5, 1e-5 + unit_of(v->type)}, "gelu");
    }
}

/* ---- attention ---- */

static void model_attention(fixture *t, tensor *out, tensor *const inputs[3], int64_t head) {
    size_t n = out->rows, width = out->columns;
    matrix weights = model_zeros(t, n, n), result = model_zeros(t, n, width);
    model_matmul(t, weights, (window){inputs[0], .layer = head},
                 (window){inputs[1], head, .is_transposed = true}, width);
    for (size_t i = 0; i < n; i++) {
        double total = 0;
        for (size_t j = 0; j < n; j++)
            total += AT(weights, i, j) = j <= i ? exp(AT(weights, i, j) / sqrt((double)width)) : 0;
        for (size_t j = 0; j <= i; j++)
            AT(weights, i, j) /= total;
    }
    model_multiply_add(result, weights,
                       model_fetch(t, (window){inputs[2], .layer = head}, n, width));
    model_store((window){out, .layer = head}, result);
}

static void attention(fixture *t, const variant *v) {
    given_features(t, QUOIN_FEATURE_SUB_GROUPS, "sub-groups");
    quoin_kernel *kernel = given_variant(t, v, attentions, "attention");
    size_t rows = given_macro(t, v, attentions, "ROWS"),
           keys = given_macro(t, v, attentions, "KEYS");
    size_t width = given_macro(t, v, attentions, "HEAD");
    const struct {
        extents size;
        placement where;
    } problems[] = {
        {{1, width, 1, 0}, ALIGNED},
        {{2 * keys + 21, width, 2, 0}, ALIGNED},
        /* The rest are for a thorough run. */
        {{rows, width, 3, 0}, DENSE},
        {{6 * keys + 1, width, 1, 0}, ALIGNED},
        {{keys + 7, width, 3, 2}, INTERLEAVED},
        {{4 * keys + 33, width, 2, 0}, UNALIGNED},
    };
    for (size_t i = 0; i < (is_thorough() ? QUOIN_COUNT(problems) : 2); i++) {
        extents size = problems[i].size;
        placement where = problems[i].where;
        /* Scores of about 3 either way, so that a few keys decide each row. */
        tensor *inputs[] = {given_input(t, v->type, where, size, 4),
                            given_input(t, v->type, where, size, 3),
                            given_input(t, v->type, where, size, 2)};
        tensor *out = given_output(t, v->type, where, size);
        quoin_launch(
            t->stream, kernel,
            &(quoin_launch_desc){
                QUOIN_GROUPS(size.inner, tiles_in(size.rows, rows), out->layers / size.inner),
                QUOIN_ARGS(upload(t, out), upload(t, inputs[0]), upload(t, inputs[1]),
                           upload(t, inputs[2]), 1 / (log(2) * sqrt((double)width)))});
        for (size_t head = 0; head < out->layers; head++)
            model_attention(t, out, inputs, head);
        /* The weights are rounded to the type, and no value is above 1. */
        double unit = unit_of(v->allows_tf32 ? HALF : v->type);
        check_tensor_within(
            t, out, (tolerance){1e-5 + unit, unit},
            text_of(t, "%zu heads of %zu, %s", out->layers, size.rows, placement_name(where)));
    }
}

/* ---- The variants ---- */

static void list_products(void) {
    for (lowering path = BEST; path < LOWERINGS; path++) {
        for (element type = HALF; type < ELEMENTS; type++)
            for (unsigned flags = 0; flags <= (TRANSPOSE_A | TRANSPOSE_B); flags++) {
                unsigned sample = flags == (type + 2) % 3 ? ON_ALL : 0;
                if (path == BEST || (flags + path) % ELEMENTS == type)
                    add_variant((variant){VARIANT(matmul), type, .flags = flags, .path = path,
                                          .sample = path == BEST ? sample : 0});
            }
        add_variant((variant){VARIANT(linear), (element)(path % ELEMENTS), .flags = TRANSPOSE_B,
                              .path = path, .sample = path == BEST ? ON_ALL : 0});
    }
    add_variant((variant){VARIANT(linear), BFLOAT, .flags = TRANSPOSE_B});
    add_variant((variant){VARIANT(linear), FLOAT, .flags = TRANSPOSE_B});
    for (unsigned flags = 0; flags <= (TRANSPOSE_A | TRANSPOSE_B); flags++)
        add_variant((variant){VARIANT(matmul), FLOAT, .flags = flags, .allows_tf32 = true,
                              .only = flags ? ON_CUDA : ON_ALL});
    add_variant((variant){VARIANT(matmul), FLOAT, .path = SUB_GROUP, .allows_tf32 = true});
}

static void list_deep_products(void) {
    add_variant((variant){VARIANT(deep_matmul), HALF, 32, 16, 16, .sample = ON_CPU});
    add_variant((variant){VARIANT(deep_matmul), HALF, 128, 64, 64, .only = ON_CUDA});
    add_variant((variant){VARIANT(deep_matmul), FLOAT, 32, 16, 64, .only = ON_CPU | ON_CUDA});
}

static void list_attention(void) {
    static const char *const heads[] = {"-DHEAD=64", "-DHEAD=128"};
    for (lowering path = BEST; path < LOWERINGS; path++)
        for (element type = HALF; type < ELEMENTS; type++)
            for (unsigned i = 0; i < QUOIN_COUNT(heads); i++)
                if (path == BEST || type == (i + path) % 2)
                    add_variant((variant){VARIANT(attention), type, .options = heads[i],
                                          .path = path,
                                          .sample = path == BEST && type == i ? ON_ALL : 0});
    add_variant((variant){VARIANT(attention), FLOAT, .options = heads[0], .allows_tf32 = true});
    add_variant((variant){VARIANT(attention), HALF, .options = heads[1], .is_unchecked = true});
    /* Sizes of our own, in place of those that the source chooses. */
    add_variant(
        (variant){VARIANT(attention), FLOAT, 32, 16, .options = "-DHEAD=128 -DKEYS=16 -DSTAGES=1"});
    add_variant(
        (variant){VARIANT(attention), HALF, 64, 32, .options = "-DHEAD=64 -DKEYS=16 -DSTAGES=3"});
}

static void list(void) {
    list_products();
    list_deep_products();
    list_attention();
}

int main(int argc, char **argv) {
    return run_variants(argc, argv, list);
}
