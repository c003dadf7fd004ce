/* Products among other code: local memory, loops, returns, and tensors that the kernel writes. */
#include "variants.h"

enum { K = 340, COLUMNS = 64 };

/* Every group computes the same, into a layer of its own. */
typedef struct operands {
    tensor *a, *b, *c;
} operands;

static operands given_operands(fixture *t, const variant *v, size_t c_columns) {
    return (operands){
        given_input(t, v->type, ALIGNED, (extents){v->rows, .columns = K}, 3),
        given_input(t, v->type, ALIGNED, (extents){K, .columns = COLUMNS}, 2),
        given_output(t, FLOAT, ALIGNED, (extents){v->rows, c_columns, many_groups(t), 0})};
}

/* The kernel has the variant's title, and takes the last argument if it has four parameters. */
static void when_run(fixture *t, const variant *v, operands x, quoin_arg last) {
    quoin_kernel *kernel = given_variant(t, v, "uses.cl", v->title);
    const quoin_arg args[] = {QUOIN_ARG_LIST(upload(t, x.c), upload(t, x.a), upload(t, x.b), last)};
    quoin_launch(t->stream, kernel,
                 &(quoin_launch_desc){QUOIN_GROUPS(x.c->layers), .args = args,
                                      .arg_count = quoin_kernel_describe(kernel)->parameter_count});
}

static void check_every_layer(fixture *t, tensor *c, matrix expected) {
    for (size_t layer = 0; layer < c->layers; layer++)
        model_store((window){c, .layer = (int64_t)layer}, expected);
    check_tensor(t, c, "a layer for each group");
}

static void add_part(fixture *t, matrix sum, operands x, int64_t first, size_t depth) {
    model_matmul(t, sum, (window){x.a, .column = first}, (window){x.b, .row = first}, depth);
}

static void mixed(fixture *t, const variant *v) {
    operands in = given_operands(t, v, COLUMNS);
    when_run(t, v, in, quoin_local(v->rows * sizeof(float)));

    matrix x = model_zeros(t, v->rows, COLUMNS), y = model_zeros(t, v->rows, COLUMNS);
    add_part(t, x, in, 0, 330);
    model_matmul(t, y, (window){in.a, .column = 64},
                 (window){in.a, .row = 8, .is_transposed = true}, 70);
    model_multiply_add(x, model_round(t, model_numbered(t, v->rows, 16), v->type),
                       model_fetch(t, (window){in.b, .row = 32}, 16, COLUMNS));
    for (size_t i = 0; i < v->rows; i++)
        for (size_t j = 0; j < COLUMNS; j++)
            AT(x, i, j) += 2 * AT(y, i, j) + (double)(i + 3 * (v->rows - 1 - i) + 2 * j);
    check_every_layer(t, in.c, x);
}

static void looped(fixture *t, const variant *v) {
    enum { TRIPS = 7 };
    operands in = given_operands(t, v, TRIPS * COLUMNS);
    when_run(t, v, in, QUOIN_ARG(TRIPS));

    matrix sum = model_zeros(t, v->rows, COLUMNS);
    for (int64_t trip = 0; trip < TRIPS; trip++) {
        add_part(t, sum, in, 8 * trip, 56 * (size_t)trip);
        for (int64_t group = 0; group < (int64_t)in.c->layers; group++)
            if (group % 3 != 1)
                model_store((window){in.c, group, .column = trip * COLUMNS}, sum);
        for (size_t i = 0; i < v->rows * COLUMNS; i++)
            sum.values[i] = -sum.values[i];
    }
    check_tensor(t, in.c, "a layer for each group, and 64 columns for each trip");
}

static void alternating(fixture *t, const variant *v) {
    operands in = given_operands(t, v, COLUMNS);
    tensor *f = given_input(t, FLOAT, ALIGNED, (extents){v->rows, .columns = 40}, 5);
    when_run(t, v, in, QUOIN_ARG(upload(t, f)));

    matrix wide = model_zeros(t, v->rows, COLUMNS), narrow = model_zeros(t, v->rows, 16);
    for (int64_t i = 0; i < 3; i++) {
        model_matmul(t, narrow, (window){in.a, .column = 8 * i}, (window){in.b, .column = 16}, 150);
        model_matmul(t, wide, (window){.of = in.a}, (window){in.b, .row = 8 * i}, 200);
        model_matmul(t, wide, (window){.of = f}, (window){f, .row = i, .is_transposed = true}, 40);
    }
    for (size_t i = 0; i < v->rows; i++)
        for (size_t j = 0; j < narrow.columns; j++)
            AT(wide, i, j) += AT(narrow, i, j);
    check_every_layer(t, in.c, wide);
}

static void most_panels(fixture *t, const variant *v) {
    size_t count = given_macro(t, v, "uses.cl", "PANELS");
    operands in = given_operands(t, v, COLUMNS);
    when_run(t, v, in, quoin_null());

    matrix sum = model_zeros(t, v->rows, COLUMNS);
    for (size_t panel = 0; panel < count; panel++)
        for (size_t i = 0; i < v->rows; i++)
            for (size_t j = 0; j < COLUMNS; j++)
                AT(sum, i, j) += *element_at(in.b, 0, 5 * (count + panel) + (i + panel) % 16, j);
    check_every_layer(t, in.c, sum);
}

static void onto_itself(fixture *t, const variant *v) {
    operands in = given_operands(t, v, COLUMNS);
    when_run(t, v, in, quoin_null());

    matrix first = model_zeros(t, v->rows, COLUMNS), x = model_zeros(t, v->rows, COLUMNS);
    add_part(t, first, in, 0, 16);
    model_multiply_add(x, model_round(t, first, v->type),
                       model_fetch(t, (window){.of = in.b}, COLUMNS, COLUMNS));
    model_multiply_add(x, model_round(t, x, v->type),
                       model_fetch(t, (window){in.b, .is_transposed = true}, COLUMNS, COLUMNS));
    check_every_layer(t, in.c, x);
}

static void steered(fixture *t, const variant *v) {
    enum { TRIPS = 5 };
    operands in = given_operands(t, v, COLUMNS);
    uint32_t *wishes = given_memory(t, v->items * sizeof *wishes);
    wishes[0] = 1;
    wishes[v->items - 3] = TRIPS;
    when_run(t, v, in, QUOIN_ARG(given_buffer(t, wishes, v->items * sizeof *wishes)));

    matrix sum = model_zeros(t, v->rows, COLUMNS);
    for (size_t trip = 0; trip < TRIPS; trip++)
        add_part(t, sum, in, 8 * ((int64_t)trip + 1), 20 + trip);
    check_every_layer(t, in.c, sum);
}

/* c is also a, and holds the same matrix in each layer. b moves and negates columns, so that sums
 * stay exact however often they are multiplied. */
static operands given_one_tensor(fixture *t, const variant *v) {
    tensor *x = given_input(t, v->type, DENSE, (extents){v->rows, COLUMNS, many_groups(t), 0}, 5);
    tensor *b = given_input(t, v->type, ALIGNED, (extents){COLUMNS, .columns = COLUMNS}, 0);
    matrix first = model_fetch(t, (window){.of = x}, v->rows, COLUMNS);
    for (size_t layer = 1; layer < x->layers; layer++)
        model_store((window){x, .layer = (int64_t)layer}, first);
    for (size_t k = 0; k < COLUMNS; k++)
        *element_at(b, 0, k, (k * 5 + 3) % COLUMNS) = k % 3 ? 1 : -1;
    return (operands){x, b, x};
}

static void reread(fixture *t, const variant *v) {
    enum { TRIPS = 3 };
    operands in = given_one_tensor(t, v);
    when_run(t, v, in, QUOIN_ARG(TRIPS));

    const window own = {.of = in.c};
    for (size_t trip = 0; trip < TRIPS; trip++) {
        matrix x = model_fetch(t, own, v->rows, COLUMNS), sum = model_zeros(t, v->rows, COLUMNS);
        for (size_t i = 0; i < v->rows * COLUMNS; i++)
            x.values[i] = 1 - x.values[i];
        model_store(own, x);
        add_part(t, sum, in, 0, COLUMNS);
        model_store(own, sum);
        for (size_t i = 0; i < v->rows; i++)
            for (size_t j = 0; j < COLUMNS; j++)
                AT(sum, i, j) += *element_at(in.c, 0, v->rows - 16 + i % 16, j);
        model_store(own, sum);
    }
    check_every_layer(t, in.c, model_fetch(t, own, v->rows, COLUMNS));
}

static void in_place(fixture *t, const variant *v) {
    operands in = given_one_tensor(t, v);
    when_run(t, v, in, quoin_null());

    matrix sum = model_zeros(t, v->rows, COLUMNS);
    add_part(t, sum, in, 0, COLUMNS);
    check_every_layer(t, in.c, sum);
}

/* Each use runs in a large group, and in a small one of another type or with another lowering. */
static void list(void) {
    const variant uses[] = {
        {VARIANT(mixed), .sample = ON_ALL},       {VARIANT(looped), .sample = ON_ALL},
        {VARIANT(onto_itself), .sample = ON_ALL}, {VARIANT(steered), .sample = ON_ALL},
        {VARIANT(reread), .sample = ON_ALL},      {VARIANT(reread), .options = "-DSAME=same"},
        {VARIANT(in_place), .sample = ON_CPU},    {VARIANT(alternating), .sample = ON_CPU},
    };
    for (size_t i = 0; i < QUOIN_COUNT(uses); i++) {
        variant v = uses[i];
        v.items = 128;
        v.rows = v.columns = COLUMNS;
        add_variant(v);
        v.sample = 0;
        v.type = BFLOAT;
        for (v.path = NO_MAPS; v.path < LOWERINGS; v.path++)
            if ((i + v.path) % 2)
                add_variant(v);
        v.path = BEST;
        v.items = 256;
        v.rows = 128;
        add_variant(v);
        v.type = FLOAT;
        v.items = 64;
        v.rows = 32;
        add_variant(v);
    }
    add_variant((variant){VARIANT(most_panels), HALF, 128, 64, COLUMNS, .options = "-DPANELS=32",
                          .only = ON_CPU | ON_CUDA});
}

int main(int argc, char **argv) {
    return run_variants(argc, argv, list);
}
