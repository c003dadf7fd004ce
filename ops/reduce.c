/* reduce.c: reduces a tensor along one axis, or all.
 *
 * If the axis runs along memory, teams reduce rows. If another axis does, groups reduce columns.
 * When there are too few of those to fill the device, or the axis is very long, a pass cuts it into
 * spans, and the next pass reduces the spans' results.
 */
#include "combine.h"
#include "team.h"

enum { X, Y };
enum {
    GROUP_ITEMS = 256,
    MAX_SPANS = 65535,
    MAX_TRIPS = 256,     /* of a work-item's loop, which also bounds its rounding error */
    MAX_LOCAL_BYTES = 32 /* for each work-item */
};

typedef struct pass {
    quoin_combiner combiner;
    size_t length;      /* bounds the indices along and across the original axis */
    quoin_operand x, y; /* x's last axis is reduced, and y has the others */
    bool from_partials;
    quoin_team team;
    size_t across; /* work-items side by side in a group; 0 for rows */
} pass;

static size_t partial_size(const pass *p) {
    size_t size = quoin_type_size(p->combiner.accumulator);
    if (!quoin_reduction_finds(p->combiner.reduction))
        return size;
    return 2 * quoin_greatest(size, quoin_op_index_size(p->length));
}

static size_t pack_width(const quoin_op *op, const pass *p, size_t axis, size_t most) {
    bool is_struct = p->from_partials && quoin_reduction_finds(p->combiner.reduction);
    return is_struct || op->on_cpu ? 1 : quoin_operand_pack_width(&p->x, axis, most);
}

/* How many of the n steps along the axis one span takes. A trip of the kernel's loop takes `piece`
 * of them, and the launch has `items` work-items for each span. */
static size_t choose_span(const quoin_op *op, size_t n, size_t piece, size_t items, size_t trips) {
    size_t pieces = quoin_cover(n, piece);
    /* A further launch costs more than a few trips do. Groups finish evenly if they all run at
     * once, or if they come in many waves. */
    size_t busy = quoin_op_busy_items(op), spans = 1;
    if (pieces > 8)
        spans = items <= busy / 8 ? busy / 2 / items : quoin_cover(6 * busy, items);
    size_t most = pieces * items <= busy / 8 ? pieces : pieces / 2;
    spans = quoin_greatest(quoin_least(spans, most), quoin_cover(pieces, trips));
    return quoin_greatest(quoin_cover(pieces, quoin_least(quoin_greatest(spans, 1), MAX_SPANS)),
                          1) *
           piece;
}

static quoin_op_kernel kernel_for(const pass *p, const char *name, const quoin_axes *kept,
                                  bool to_partials) {
    quoin_op_kernel kernel = {.file = "reduce.cl", .name = name};
    quoin_combiner combiner = p->combiner;
    combiner.input = p->x.type;
    combiner.output = to_partials ? combiner.accumulator : combiner.output;
    quoin_combiner_define(&combiner, &kernel);
    quoin_team_define(&p->team, p->x.type, &kernel);
    if (quoin_reduction_finds(combiner.reduction)) {
        QUOIN_DEFINE(&kernel, FINDS, 1);
        QUOIN_DEFINE(&kernel, FROM_PARTIALS, p->from_partials);
        QUOIN_DEFINE(&kernel, TO_PARTIALS, to_partials);
    }
    QUOIN_DEFINE(&kernel, ACROSS, p->across ? p->across : 1);
    QUOIN_DEFINE(&kernel, RANK, kept->rank);
    quoin_op_define_index(&kernel, p->length);
    return kernel;
}

/* Room for the spans' results, with the spans as axis `place`, which is then moved to the end. */
static quoin_operand make_partials(quoin_op *op, const pass *p, size_t spans, size_t place) {
    size_t last = p->x.rank - 1;
    quoin_operand partials = p->x;
    partials.type = p->combiner.accumulator;
    partials.shape[last] = spans;
    partials = quoin_operand_moved(partials, last, place);
    quoin_operand_pack(&partials, 1);
    partials.buffer = quoin_op_scratch(op, quoin_operand_count(&partials), partial_size(p));
    return quoin_operand_moved(partials, place, last);
}

/* These two return the partial results, or y. */
static quoin_operand reduce_rows(quoin_op *op, pass *p) {
    size_t last = p->x.rank - 1, rows = quoin_operand_count(&p->y);
    size_t width = pack_width(op, p, last, 16), n = p->x.shape[last] / width;
    p->across = 0;
    p->team = quoin_team_for(op, n, width, GROUP_ITEMS);
    size_t span = choose_span(op, n, quoin_team_piece(&p->team), rows * p->team.size, MAX_TRIPS);
    size_t spans = quoin_greatest(quoin_cover(n, span), 1);
    quoin_operand to = spans > 1 ? make_partials(op, p, spans, last) : p->y;
    quoin_axes kept = QUOIN_AXES(last, QUOIN_ORDER_OF_MEMORY, &p->x, &to);
    quoin_op_kernel kernel = kernel_for(p, "reduce_rows", &kept, spans > 1);
    quoin_op_launch(op, &kernel,
                    &(quoin_launch_desc){QUOIN_GROUPS(quoin_team_groups(&p->team, rows), spans),
                                         QUOIN_ARGS(quoin_out(to.buffer), quoin_in(p->x.buffer),
                                                    quoin_axes_arg(&kept), rows, n, span)});
    return to;
}

/* The last of y's axes runs along x's memory. */
static quoin_operand reduce_columns(quoin_op *op, pass *p) {
    size_t last = p->x.rank - 1, inner = last - 1, n = p->x.shape[last];
    size_t width = pack_width(op, p, inner, MAX_LOCAL_BYTES / partial_size(p));
    size_t packs = p->x.shape[inner] / width;
    size_t matrices = quoin_operand_count(&p->y) / p->x.shape[inner];
    size_t items = op->on_cpu ? QUOIN_SUB_GROUP : GROUP_ITEMS, turns = width > 1 ? 4 : 8;
    size_t across =
        quoin_greatest(QUOIN_SUB_GROUP, items / quoin_power_within(n / turns, 1, GROUP_ITEMS));
    /* A last pass has no spans to spread over the device, so its bands are narrow. */
    if (p->from_partials && !op->on_cpu)
        while (across * width > 8 && items / across * turns < n &&
               packs * matrices < across * op->device->compute_units)
            across /= 2;
    p->across = quoin_power_within(packs, 1, across);
    p->team = (quoin_team){1, items, turns, width};

    size_t groups = quoin_cover(packs, p->across) * matrices;
    /* The CPU prefetches along a few dozen rows at once, and no more. */
    size_t span = choose_span(op, n, items / p->across * turns, groups * items,
                              op->on_cpu && packs > QUOIN_SUB_GROUP ? 4 : MAX_TRIPS);
    size_t spans = quoin_greatest(quoin_cover(n, span), 1);
    quoin_operand to = spans > 1 ? make_partials(op, p, spans, inner) : p->y;
    quoin_axes kept = QUOIN_AXES(inner, QUOIN_ORDER_OF_MEMORY, &p->x, &to);
    quoin_op_kernel kernel = kernel_for(p, "reduce_columns", &kept, spans > 1);
    quoin_op_launch(op, &kernel,
                    &(quoin_launch_desc){QUOIN_GROUPS(groups, spans),
                                         QUOIN_ARGS(quoin_out(to.buffer), quoin_in(p->x.buffer),
                                                    quoin_axes_arg(&kept), packs, to.strides[inner],
                                                    n, p->x.strides[last], span)});
    return to;
}

/* Gives x and y their merged axes, so that the last of y's is the one with x's least stride. */
static void merge_kept_axes(pass *p) {
    size_t last = p->x.rank - 1, n = p->x.shape[last], step = p->x.strides[last];
    quoin_axes kept = QUOIN_AXES(last, QUOIN_ORDER_OF_MEMORY, &p->x, &p->y);
    p->x = quoin_operand_with(quoin_axes_operand(&kept, p->x, X), kept.rank);
    p->y = quoin_axes_operand(&kept, p->y, Y);
    p->x.shape[kept.rank] = n;
    p->x.strides[kept.rank] = step;
}

static void reduce(quoin_op *op, pass p) {
    merge_kept_axes(&p);
    size_t last = p.x.rank - 1;
    bool by_columns = p.x.strides[last - 1] == 1 && (p.x.strides[last] != 1 || p.x.shape[last] < 2);
    if (!by_columns)
        p.x = quoin_op_source(op, p.x, quoin_operand_runs_along(&p.x, last));
    p.length = quoin_greatest(p.x.shape[last], p.x.shape[last - 1]);
    while (!op->is_refused) {
        p.x = by_columns ? reduce_columns(op, &p) : reduce_rows(op, &p);
        if (p.x.rank == p.y.rank)
            return;
        p.from_partials = true;
    }
}

/* x as one axis. Only a search needs the elements in their order. */
static quoin_operand flatten(quoin_op *op, quoin_operand x, quoin_reduction reduction) {
    quoin_axis_order order =
        quoin_reduction_finds(reduction) ? QUOIN_ORDER_ROW_MAJOR : QUOIN_ORDER_OF_MEMORY;
    quoin_axes axes = QUOIN_AXES(x.rank, order, &x);
    x = quoin_op_source(op, quoin_axes_operand(&axes, x, 0), axes.rank == 1);
    x.strides[0] = x.strides[x.rank - 1];
    x.shape[0] = quoin_operand_count(&x);
    x.rank = 1;
    return x;
}

static void check_length(quoin_op *op, quoin_reduction reduction, size_t n, quoin_type output) {
    QUOIN_OP_REQUIRE(op, n || reduction <= QUOIN_REDUCE_PRODUCT,
                     "an empty axis has no least or greatest element");
    size_t greatest = output == QUOIN_TYPE_INT    ? INT32_MAX
                      : output == QUOIN_TYPE_UINT ? UINT32_MAX
                                                  : SIZE_MAX;
    QUOIN_OP_REQUIRE(op, !quoin_reduction_finds(reduction) || n - 1 <= greatest,
                     "'y' holds %s, which cannot hold every index of %zu elements",
                     quoin_type_name(output), n);
}

quoin_code quoin_ops_reduce(quoin_ops *ops, quoin_stream *stream, quoin_buffer *y, quoin_buffer *x,
                            quoin_reduction reduction, int32_t axis) {
    quoin_op op;
    quoin_op_begin(&op, ops, stream, "reduce", QUOIN_FEATURE_SUB_GROUPS, y, NULL);
    pass p = {.x = quoin_op_input(&op, x, "x", QUOIN_SCALARS)};
    p.y = quoin_op_output(&op, y, "y", quoin_combiner_outputs(&op, reduction, p.x.type));
    size_t along = axis == QUOIN_ALL_AXES ? 0 : quoin_op_axis(&op, &p.x, axis);
    if (op.is_refused)
        return quoin_op_end(&op);

    if (axis == QUOIN_ALL_AXES) {
        QUOIN_OP_REQUIRE(&op, quoin_operand_count(&p.y) == 1,
                         "'y' has the shape %s, but must have one element", QUOIN_SHAPE_OF(&p.y));
        p.x = flatten(&op, p.x, reduction);
        p.y.rank = 0;
    } else {
        bool keeps_axis = p.y.rank == p.x.rank && p.y.shape[along] == 1;
        quoin_operand expected = quoin_operand_without(p.x, along);
        if (keeps_axis)
            expected = quoin_operand_with(expected, along);
        quoin_op_check_shape(&op, &p.y, &expected);
        if (keeps_axis)
            p.y = quoin_operand_without(p.y, along);
        p.x = quoin_operand_moved(p.x, along, p.x.rank - 1);
    }
    check_length(&op, reduction, p.x.shape[p.x.rank - 1], p.y.type);
    if (!op.is_refused && quoin_operand_count(&p.y)) {
        p.combiner = quoin_combiner_for(reduction, p.x.type, p.y.type);
        p.y = quoin_op_target(&op, p.y, true, NULL);
        reduce(&op, p);
    }
    return quoin_op_end(&op);
}
