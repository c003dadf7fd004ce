/* product_narrow.c: products of a few rows, which read b once. */
#include "product.h"

enum { MAX_ROWS = 8, MAX_PARTS = 4096, CPU_SUMS = 16384, LONG_ROW = 2048, SMALL_MATRIX = 4 << 20 };

typedef struct plan {
    size_t rows, columns, width, turns, items;
    size_t across, team; /* one is 0 */
    size_t span;         /* of the depth, in the kernel's steps */
} plan;

static size_t spread_of(const plan *by) {
    return by->across ? by->across * by->columns * by->width : by->items / by->team * by->columns;
}

static size_t groups_for(const quoin_product *p, const plan *by) {
    return quoin_cover(p->c.shape[QUOIN_COLUMNS], spread_of(by)) * quoin_product_matrices(p);
}

/* Cuts the depth, in whole trips, only if that saves more than the further launch costs. */
static size_t choose_span(const quoin_op *op, size_t groups, size_t depth, size_t trip) {
    size_t trips = quoin_cover(depth, trip), units = op->device->compute_units;
    bool cuts = trips > 2 && 3 * groups < 2 * units;
    return quoin_cover(trips, cuts ? quoin_least(2 * units / groups, trips) : 1) * trip;
}

/* For a b whose columns run along memory. */
static plan plan_columns(const quoin_op *op, const quoin_product *p, size_t rows) {
    plan by = {
        .rows = rows, .columns = rows > 2 ? 2 : 1, .width = 1, .turns = 1, .team = QUOIN_SUB_GROUP};
    size_t depth = p->b.shape[QUOIN_ROWS];
    by.items = by.team;
    if (!op->on_cpu) {
        by.width = quoin_operand_pack_width(&p->a, QUOIN_COLUMNS, 8);
        by.width = quoin_operand_pack_width(&p->b, QUOIN_ROWS, by.width);
        depth /= by.width;
        size_t columns = p->c.shape[QUOIN_COLUMNS] * quoin_product_matrices(p);
        size_t busy = quoin_op_busy_items(op) / (rows == 1 ? 2 : 5);
        /* Each of a team's columns uses the same loads of a. */
        by.columns = rows > 2 && op->on_cuda && columns * 128 > busy * 2 ? 4 : 2;
        by.columns -= rows == 1 && columns <= 1024 && depth >= 512;
        by.turns = rows * by.columns > 16 ? 1 : 2;
        size_t largest = quoin_power_within(busy * by.columns / columns, QUOIN_SUB_GROUP, 256);
        by.team = quoin_power_within(rows == 1 ? depth / 4 + 1 : quoin_cover(depth, by.turns), 4,
                                     largest);
        by.turns *= rows == 1 && depth > by.team * by.turns ? 2 : 1;
        by.items = quoin_greatest(by.team, 128);
    }
    by.span = choose_span(op, groups_for(p, &by), depth, by.team * by.turns);
    return by;
}

/* For a b whose rows run along memory, on the CPU. Sweeping several at once saves loads and
 * stores of the sums, which pays if those are many. Short parts also round less. */
static plan plan_sweeps(const quoin_op *op, const quoin_product *p, size_t rows) {
    plan by = {rows,       CPU_SUMS / rows / QUOIN_SUB_GROUP, .width = 1,
               .turns = 1, .items = QUOIN_SUB_GROUP,          .across = QUOIN_SUB_GROUP};
    if (rows > 1 || p->c.shape[QUOIN_COLUMNS] >= LONG_ROW)
        by.turns = 4;
    size_t depth = p->b.shape[QUOIN_ROWS], groups = groups_for(p, &by);
    size_t parts =
        quoin_least(quoin_cover(4 * (size_t)op->device->compute_units, groups), depth / 16);
    parts = quoin_least(quoin_greatest(parts, quoin_cover(depth, 256)), MAX_PARTS);
    by.span = quoin_cover(depth, parts);
    return by;
}

/* The same on a GPU. */
static plan plan_rows(const quoin_op *op, const quoin_product *p, size_t rows) {
    size_t depth = p->b.shape[QUOIN_ROWS], n = p->c.shape[QUOIN_COLUMNS];
    plan by = {.rows = rows == 2 ? 4 : rows, .columns = 1, .turns = rows > 1 ? 4 : 8};
    by.width = quoin_operand_pack_width(&p->b, QUOIN_COLUMNS, rows > 1 ? 4 : 8);
    /* Without wide packs, several columns share each load of a, if that leaves enough groups. */
    if (by.width == 1 && op->on_cuda && n >= 128 * (size_t)op->device->compute_units) {
        by.columns = 4, by.across = QUOIN_SUB_GROUP, by.items = rows > 4 ? 128 : 256;
        by.span = depth;
        return by;
    }
    size_t most = op->on_cuda ? 512 : 256, down = quoin_power_within(depth / by.turns, 1, most);
    size_t band =
        quoin_greatest(rows == 1 && by.width > 2 ? 4 : 32 / by.width, QUOIN_SUB_GROUP / down);
    by.across = quoin_power_within(n / by.width, 1, band);
    by.items = quoin_power_within(by.across * down, QUOIN_SUB_GROUP, most);
    by.span = choose_span(op, groups_for(p, &by), depth, by.items / by.across * by.turns);
    return by;
}

static bool runs_along_rows(const quoin_operand *b) {
    return b->strides[QUOIN_COLUMNS] == 1 && b->shape[QUOIN_COLUMNS] > 1;
}

/* On CUDA, tiles take over sooner for 16-bit types, and for a large b with aligned rows. */
bool quoin_product_is_narrow(const quoin_op *op, const quoin_product *p) {
    size_t most = MAX_ROWS, size = quoin_type_size(p->b.type);
    if (op->on_cuda && size < sizeof(double)) {
        bool is_slower = runs_along_rows(&p->b) && quoin_operand_count(&p->b) > SMALL_MATRIX &&
                         p->b.strides[QUOIN_ROWS] * size % 16 == 0;
        most = size == sizeof(float) ? (is_slower ? 4 : 8) : (is_slower ? 1 : 4);
    }
    return p->c.shape[QUOIN_ROWS] <= most && op->device->features & QUOIN_FEATURE_SUB_GROUPS;
}

void quoin_multiply_narrow(quoin_op *op, quoin_product p) {
    size_t rows = quoin_power_within(p.c.shape[QUOIN_ROWS], 1, MAX_ROWS);
    bool by_rows = runs_along_rows(&p.b);
    bool by_columns = !by_rows && quoin_operand_runs_along(&p.b, QUOIN_ROWS);
    p.a = quoin_op_aligned(op, p.a);
    /* Except on CUDA, a misaligned b is read in place: it may be part of a mapped file. */
    if (op->on_cuda || !(by_rows || by_columns))
        p.b = quoin_op_source(op, quoin_op_aligned(op, p.b), by_rows || by_columns);
    if (by_columns)
        p.a = quoin_op_source(op, p.a, quoin_operand_runs_along(&p.a, QUOIN_COLUMNS));
    plan by = by_columns   ? plan_columns(op, &p, rows)
              : op->on_cpu ? plan_sweeps(op, &p, rows)
                           : plan_rows(op, &p, rows);

    size_t depth = p.b.shape[QUOIN_ROWS] / (by_columns ? by.width : 1);
    size_t parts = quoin_cover(depth, by.span);
    quoin_product first = parts > 1 ? quoin_product_in_parts(op, &p, parts) : p;
    quoin_axes batch = quoin_product_batch(&first);
    quoin_product_sizes sizes = quoin_product_sizes_of(&first, by.span);
    sizes.k = depth;
    quoin_op_kernel kernel =
        quoin_product_kernel(&first, "product_narrow.cl",
                             by_columns ? "multiply_columns" : "multiply_rows", &batch, by.items);
    QUOIN_DEFINE(&kernel, ROWS, by.rows);
    QUOIN_DEFINE(&kernel, COLUMNS, by.columns);
    quoin_op_define_pack(&kernel, p.b.type, by.width);
    QUOIN_DEFINE(&kernel, TURNS, by.turns);
    if (!quoin_operand_is_aligned(&p.b))
        QUOIN_DEFINE(&kernel, MISALIGNED, 1);
    if (by_columns)
        QUOIN_DEFINE(&kernel, TEAM, by.team);
    else
        QUOIN_DEFINE(&kernel, ACROSS, by.across);
    quoin_product_launch(op, &first, &kernel, &batch, &sizes, groups_for(&p, &by), parts);
    if (parts > 1)
        quoin_product_add_parts(op, &p, first.c.buffer, parts);
}
