/* scan.c: running sums, products, minima and maxima along an axis. */
#include "combine.h"
#include "team.h"

enum { GROUP_ITEMS = 256, COLUMN_TURNS = 8, MAX_TRIPS = 8 };

typedef struct scan {
    quoin_combiner combiner;
    bool exclusive;
    quoin_operand y, x; /* their last axis is scanned */
    quoin_axes others;
} scan;

static quoin_op_kernel kernel_for(const scan *s, const char *name, const quoin_team *team) {
    quoin_op_kernel kernel = {.file = "scan.cl", .name = name};
    quoin_combiner_define(&s->combiner, &kernel);
    quoin_team_define(team, s->x.type, &kernel);
    QUOIN_DEFINE(&kernel, EXCLUSIVE, s->exclusive);
    QUOIN_DEFINE(&kernel, RANK, s->others.rank);
    quoin_op_define_index(&kernel, s->x.shape[s->x.rank - 1]);
    return kernel;
}

static void scan_columns(quoin_op *op, const scan *s) {
    size_t last = s->x.rank - 1, columns = quoin_axes_count(&s->others);
    quoin_team team = {1, 2 * QUOIN_SUB_GROUP, COLUMN_TURNS, 1};
    quoin_op_kernel kernel = kernel_for(s, "scan_columns", &team);
    quoin_op_launch(
        op, &kernel,
        &(quoin_launch_desc){QUOIN_GROUPS(quoin_team_groups(&team, columns)),
                             QUOIN_ARGS(quoin_out(s->y.buffer), quoin_in(s->x.buffer),
                                        quoin_axes_arg(&s->others), columns, s->x.shape[last],
                                        s->y.strides[last], s->x.strides[last])});
}

static void scan_in_one_launch(quoin_op *op, const scan *s, size_t n, size_t width) {
    quoin_team team = {GROUP_ITEMS, GROUP_ITEMS, quoin_least(48 / width, 16), width};
    size_t rows = quoin_axes_count(&s->others), pieces = quoin_cover(n, quoin_team_piece(&team));
    size_t waves = pieces / (team.items - 1) + 1;
    quoin_buffer *slots = quoin_op_zeros(op, 1 + rows * waves * team.items, sizeof(uint64_t));
    quoin_op_kernel kernel = kernel_for(s, "scan_in_one_launch", &team);
    QUOIN_DEFINE(&kernel, IN_ONE_LAUNCH, 1);
    quoin_op_launch(op, &kernel,
                    &(quoin_launch_desc){QUOIN_GROUPS(rows * pieces),
                                         QUOIN_ARGS(quoin_out(s->y.buffer), quoin_inout(slots),
                                                    quoin_in(s->x.buffer),
                                                    quoin_axes_arg(&s->others), n, pieces)});
}

/* A wave is about as many groups as the device runs at once. */
static void scan_in_waves(quoin_op *op, const scan *s, size_t n, size_t width) {
    size_t rows = quoin_axes_count(&s->others), size = quoin_type_size(s->combiner.accumulator);
    quoin_team team = {GROUP_ITEMS, GROUP_ITEMS, quoin_greatest(64 / size / width, 1), width};
    if (op->on_cpu)
        team.turns = 8;
    size_t pieces = quoin_cover(n, quoin_team_piece(&team));
    size_t at_once = op->device->compute_units * (size_t)(op->on_cpu ? 32 : 4);
    size_t wave = quoin_least(quoin_greatest(at_once / rows, 1), pieces);
    quoin_buffer *totals[] = {quoin_op_scratch(op, rows * (1 + wave), size),
                              quoin_op_scratch(op, rows * (1 + wave), size)};
    quoin_op_kernel kernel = kernel_for(s, "scan_first_totals", &team);
    quoin_op_launch(op, &kernel,
                    &(quoin_launch_desc){QUOIN_GROUPS(wave, rows),
                                         QUOIN_ARGS(quoin_out(totals[0]), quoin_in(s->x.buffer),
                                                    quoin_axes_arg(&s->others), n)});
    kernel.name = "scan_in_waves";
    /* Each wave passes any failure on through the totals, so the last can vouch for all of y. */
    for (size_t first = 0, turn = 0; first < pieces; first += wave, turn ^= 1) {
        quoin_arg y = first + wave < pieces ? QUOIN_ARG(s->y.buffer) : quoin_out(s->y.buffer);
        quoin_op_launch(
            op, &kernel,
            &(quoin_launch_desc){QUOIN_GROUPS(wave, rows),
                                 QUOIN_ARGS(y, quoin_out(totals[turn ^ 1]), quoin_in(s->x.buffer),
                                            quoin_in(totals[turn]), quoin_axes_arg(&s->others), n,
                                            first)});
    }
}

static void scan_rows(quoin_op *op, const scan *s) {
    size_t last = s->x.rank - 1, rows = quoin_axes_count(&s->others);
    size_t width = quoin_operand_pack_width(&s->x, last, quoin_widest_pack(op));
    width = quoin_operand_pack_width(&s->y, last, width);
    size_t n = s->x.shape[last] / width;
    quoin_team team = quoin_team_for(op, n, width, QUOIN_SUB_GROUP);
    if (n > MAX_TRIPS * quoin_team_piece(&team) && rows * team.size < quoin_op_busy_items(op) / 4) {
        bool fits_a_word = quoin_type_size(s->combiner.accumulator) == sizeof(uint32_t);
        (op->on_cuda && fits_a_word ? scan_in_one_launch : scan_in_waves)(op, s, n, width);
        return;
    }
    quoin_op_kernel kernel = kernel_for(s, "scan_rows", &team);
    quoin_op_launch(op, &kernel,
                    &(quoin_launch_desc){QUOIN_GROUPS(quoin_team_groups(&team, rows)),
                                         QUOIN_ARGS(quoin_out(s->y.buffer), quoin_in(s->x.buffer),
                                                    quoin_axes_arg(&s->others), rows, n)});
}

void quoin_op_scan_counts(quoin_op *op, quoin_buffer *counts, size_t n) {
    quoin_operand list = {counts, "counts", QUOIN_TYPE_UINT, 1, {n}, {1}};
    scan_rows(op, &(scan){quoin_combiner_for(QUOIN_REDUCE_SUM, list.type, list.type), true, list,
                          list, QUOIN_AXES(0, QUOIN_ORDER_ROW_MAJOR, &list)});
}

/* An axis that does not run along memory is scanned where it lies, if there are enough columns or
 * they are short. Otherwise it is transposed into rows first. */
static void plan(quoin_op *op, scan s) {
    size_t last = s.x.rank - 1, n = s.x.shape[last], others = quoin_operand_count(&s.x) / n;
    bool by_columns = !quoin_operand_runs_along(&s.x, last) &&
                      (n <= MAX_TRIPS * COLUMN_TURNS || others >= quoin_op_busy_items(op) / 32);
    s.y = quoin_op_target(op, s.y, by_columns || quoin_operand_runs_along(&s.y, last), &s.x);
    s.x = quoin_op_source(op, s.x, by_columns || quoin_operand_runs_along(&s.x, last));
    s.others = QUOIN_AXES(last, QUOIN_ORDER_OF_MEMORY, &s.x, &s.y);
    (by_columns ? scan_columns : scan_rows)(op, &s);
}

quoin_code quoin_ops_scan(quoin_ops *ops, quoin_stream *stream, quoin_buffer *y, quoin_buffer *x,
                          quoin_reduction reduction, int32_t axis, bool exclusive) {
    quoin_op op;
    quoin_op_begin(&op, ops, stream, "scan", QUOIN_FEATURE_SUB_GROUPS, y, NULL);
    QUOIN_OP_REQUIRE(&op, !quoin_reduction_finds(reduction),
                     "there is no scan by argmin or argmax");
    QUOIN_OP_REQUIRE(&op, axis != QUOIN_ALL_AXES, "it takes one axis, and not QUOIN_ALL_AXES");
    scan s = {.exclusive = exclusive, .x = quoin_op_input(&op, x, "x", QUOIN_SCALARS)};
    s.y = quoin_op_output(&op, y, "y", quoin_combiner_outputs(&op, reduction, s.x.type));
    quoin_op_check_shape(&op, &s.y, &s.x);
    size_t along = quoin_op_axis(&op, &s.x, axis);
    if (!op.is_refused && quoin_operand_count(&s.y)) {
        s.combiner = quoin_combiner_for(reduction, s.x.type, s.y.type);
        s.x = quoin_operand_moved(s.x, along, s.x.rank - 1);
        s.y = quoin_operand_moved(s.y, along, s.y.rank - 1);
        plan(&op, s);
    }
    return quoin_op_end(&op);
}
