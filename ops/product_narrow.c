/* product_narrow.c: products of a few rows, which read b once. */
#include "product.h"

enum { MAX_PARTS = 4096 };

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
    size_t parts = trips > 8 && groups < units ? quoin_least(4 * units / groups, trips / 2) : 1;
    return quoin_cover(trips, parts) * trip;
}

/* For a b whose columns run along memory. */
static plan plan_columns(const quoin_op *op, const quoin_product *p, size_t rows) {
    plan by = {.rows = rows, .columns = 4, .width = 1, .turns = 1, .team = QUOIN_SUB_GROUP};
    size_t depth = p->b.shape[QUOIN_ROWS];
    by.items = by.team;
    if (!op->on_cpu) {
        by.width = quoin_operand_pack_width(&p->a, QUOIN_COLUMNS, 8);
        by.width = quoin_operand_pack_width(&p->b, QUOIN_ROWS, by.width);
        depth /= by.width;
        by.columns = rows == 1 ? 1 : rows == 2 || !op->on_cuda ? 2 : 4;
        by.turns = rows == 1 ? 4 : rows <= 4 ? 2 : 1;
        size_t teams =
            quoin_cover(p->c.shape[QUOIN_COLUMNS], by.columns) * quoin_product_matrices(p);
        size_t largest = quoin_power_within(quoin_op_busy_items(op) / teams, QUOIN_SUB_GROUP, 256);
        by.team = quoin_power_within(quoin_cover(depth, by.turns), 4, largest);
        by.items = quoin_greatest(by.team, 128);
    }
    by.span = choose_span(op, groups_for(p, &by), depth, by.team * by.turns);
    return by;
}

/* For a b whose rows run along memory. */
static plan plan_rows(const quoin_op *op, const quoin_product *p, size_t rows) {
    size_t depth = p->b.shape[QUOIN_ROWS], n = p->c.shape[QUOIN_COLUMNS];
    if (op->on_cpu) {
        /* Successive groups go along the same few rows, which the processor prefetches. */
        return (plan){.rows = rows,
                      .columns = quoin_power_within(n / QUOIN_SUB_GROUP, 1, rows > 2 ? 1 : 4),
                      .width = 1,
                      .turns = 1,
                      .items = QUOIN_SUB_GROUP,
                      .across = QUOIN_SUB_GROUP,
                      .span = quoin_greatest(32 * rows, quoin_cover(depth, MAX_PARTS))};
    }
    plan by = {.rows = rows, .columns = 1, .turns = rows > 2 ? 4 : 8};
    by.width = quoin_operand_pack_width(&p->b, QUOIN_COLUMNS, rows > 2 ? 4 : 8);
    size_t packs = n / by.width, down = quoin_power_within(depth / by.turns, 1, 256);
    by.across = quoin_power_within(packs, 1, 32 / by.width);
    /* Narrower bands, down to a sector, make more groups. */
    for (; by.across * by.width > 8; by.across /= 2)
        if (groups_for(p, &by) * 3 >= op->device->compute_units * (size_t)2)
            break;
    by.items = quoin_power_within(by.across * down, QUOIN_SUB_GROUP, 256);
    by.span = choose_span(op, groups_for(p, &by), depth, by.items / by.across * by.turns);
    return by;
}

void quoin_multiply_narrow(quoin_op *op, quoin_product p) {
    size_t rows = quoin_power_within(p.c.shape[QUOIN_ROWS], 1, QUOIN_NARROW_ROWS);
    bool by_rows = p.b.strides[QUOIN_COLUMNS] == 1 && p.b.shape[QUOIN_COLUMNS] > 1;
    bool by_columns = !by_rows && quoin_operand_runs_along(&p.b, QUOIN_ROWS);
    p.a = quoin_op_aligned(op, p.a);
    if (!op->on_cpu || !(by_rows || by_columns))
        p.b = quoin_op_source(op, quoin_op_aligned(op, p.b), by_rows || by_columns);
    if (by_columns)
        p.a = quoin_op_source(op, p.a, quoin_operand_runs_along(&p.a, QUOIN_COLUMNS));
    plan by = by_columns ? plan_columns(op, &p, rows) : plan_rows(op, &p, rows);

    size_t depth = p.b.shape[QUOIN_ROWS] / (by_columns ? by.width : 1);
    size_t parts = quoin_cover(depth, by.span);
    quoin_product first = parts > 1 ? quoin_product_in_parts(op, &p, parts) : p;
    quoin_axes batch = quoin_product_batch(&first);
    quoin_product_sizes sizes = quoin_product_sizes_of(&first, by.span);
    sizes.k = depth;
    quoin_op_kernel kernel =
        quoin_product_kernel(&first, "product_narrow.cl",
                             by_columns ? "multiply_columns" : "multiply_rows", &batch, by.items);
    quoin_op_define(&kernel, "ROWS", by.rows);
    quoin_op_define(&kernel, "COLUMNS", by.columns);
    quoin_op_define_pack(&kernel, p.b.type, by.width);
    quoin_op_define(&kernel, "TURNS", by.turns);
    quoin_op_define(&kernel, by_columns ? "TEAM" : "ACROSS", by_columns ? by.team : by.across);
    quoin_product_launch(op, &first, &kernel, &batch, &sizes, groups_for(&p, &by), parts);
    if (parts > 1)
        quoin_product_add_parts(op, &p, first.c.buffer, parts);
}
