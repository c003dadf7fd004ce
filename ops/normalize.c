/* normalize.c: softmax and layer norm. */
#include "team.h"

enum {
    GROUP_ITEMS = 256,
    CPU_PIECE = 4096,   /* elements, which stay in its first cache */
    MAX_KEPT_WORDS = 32 /* in each work-item's registers */
};

typedef struct rows {
    bool is_layer_norm;
    quoin_operand y, x, weight, bias;
    double epsilon;
} rows;

static quoin_op_kernel kernel_for(const rows *r, const char *name, const quoin_team *team,
                                  const quoin_axes *others) {
    quoin_op_kernel kernel = {.file = "normalize.cl", .name = name};
    QUOIN_DEFINE(&kernel, LAYER_NORM, r->is_layer_norm);
    QUOIN_DEFINE_TYPE(&kernel, T, r->x.type);
    QUOIN_DEFINE_TYPE(&kernel, ACC, quoin_type_for_sums(r->x.type));
    QUOIN_DEFINE_TYPE(&kernel, PARAMETER,
                      r->weight.buffer ? r->weight.type
                      : r->bias.buffer ? r->bias.type
                                       : r->x.type);
    QUOIN_DEFINE(&kernel, HAS_WEIGHT, r->weight.buffer != NULL);
    QUOIN_DEFINE(&kernel, HAS_BIAS, r->bias.buffer != NULL);
    quoin_team_define(team, r->x.type, &kernel);
    QUOIN_DEFINE(&kernel, RANK, others->rank);
    quoin_op_define_index(&kernel, r->x.shape[r->x.rank - 1]);
    return kernel;
}

/* A team whose piece holds a whole row of n packs, if the device has room for one. */
static quoin_team choose_team(const quoin_op *op, size_t n, size_t width, size_t sum_size) {
    quoin_team usual = quoin_team_for(op, n, width, GROUP_ITEMS), team = usual;
    if (op->on_cpu) {
        team.turns = quoin_power_within(quoin_cover(n, team.size), 1, CPU_PIECE / team.size);
        return team;
    }
    if (!op->on_cuda || n <= quoin_team_piece(&usual))
        return usual;
    team.turns = MAX_KEPT_WORDS * sizeof(float) / sum_size / width;
    team.items = team.size =
        quoin_power_within(quoin_cover(n, team.turns), team.size, op->device->max_group_items);
    team.turns = quoin_least(team.turns, quoin_cover(n, team.size));
    return n <= quoin_team_piece(&team) ? team : usual;
}

static void normalize(quoin_op *op, rows r) {
    size_t last = r.x.rank - 1, sum_size = quoin_type_size(quoin_type_for_sums(r.x.type));
    r.y = quoin_op_target(op, r.y, quoin_operand_runs_along(&r.y, last), &r.x);
    r.x = quoin_op_source(op, r.x, quoin_operand_runs_along(&r.x, last));
    size_t width = quoin_operand_pack_width(&r.x, last, quoin_widest_pack(op));
    width = quoin_operand_pack_width(&r.y, last, width);
    width = quoin_operand_pack_width(&r.weight, 0, quoin_operand_pack_width(&r.bias, 0, width));
    quoin_axes others = QUOIN_AXES(last, QUOIN_ORDER_OF_MEMORY, &r.x, &r.y);
    size_t n = r.x.shape[last] / width, count = quoin_axes_count(&others);
    quoin_team team = choose_team(op, n, width, sum_size);
    size_t pieces = quoin_cover(n, quoin_team_piece(&team));
    quoin_op_kernel kernel = kernel_for(&r, "normalize_rows", &team, &others);
    if (pieces == 1) {
        quoin_op_launch(
            op, &kernel,
            &(quoin_launch_desc){QUOIN_GROUPS(quoin_team_groups(&team, count)),
                                 QUOIN_ARGS(quoin_out(r.y.buffer), quoin_in(r.x.buffer),
                                            quoin_op_read(&r.weight), quoin_op_read(&r.bias),
                                            quoin_axes_arg(&others), count, n, r.epsilon)});
        return;
    }

    size_t span = quoin_cover(pieces, team.items) * quoin_team_piece(&team);
    size_t spans = quoin_cover(n, span);
    quoin_buffer *summaries = quoin_op_scratch(op, count * spans, 2 * sum_size);
    kernel.name = "summarize_spans";
    quoin_op_launch(op, &kernel,
                    &(quoin_launch_desc){QUOIN_GROUPS(count * spans),
                                         QUOIN_ARGS(quoin_out(summaries), quoin_in(r.x.buffer),
                                                    quoin_axes_arg(&others), n, span, spans)});
    kernel.name = "scale_pieces";
    quoin_op_launch(
        op, &kernel,
        &(quoin_launch_desc){QUOIN_GROUPS(count * pieces),
                             QUOIN_ARGS(quoin_out(r.y.buffer), quoin_in(r.x.buffer),
                                        quoin_op_read(&r.weight), quoin_op_read(&r.bias),
                                        quoin_in(summaries), quoin_axes_arg(&others), n, span,
                                        spans, r.epsilon)});
}

static rows take_rows(quoin_op *op, quoin_buffer *y, quoin_buffer *x) {
    rows r = {.x = quoin_op_input(op, x, "x", QUOIN_REALS)};
    r.y = quoin_op_output(op, y, "y", 1U << r.x.type);
    quoin_op_check_rank(op, &r.x, 1, QUOIN_MAX_RANK);
    quoin_op_check_shape(op, &r.y, &r.x);
    return r;
}

quoin_code quoin_ops_softmax(quoin_ops *ops, quoin_stream *stream, quoin_buffer *y,
                             quoin_buffer *x) {
    quoin_op op;
    quoin_op_begin(&op, ops, stream, "softmax", QUOIN_FEATURE_SUB_GROUPS, y, NULL);
    rows r = take_rows(&op, y, x);
    if (!op.is_refused && quoin_operand_count(&r.y))
        normalize(&op, r);
    return quoin_op_end(&op);
}

static quoin_operand take_parameter(quoin_op *op, const quoin_operand *x, quoin_buffer *tensor,
                                    const char *name, uint32_t types) {
    if (!tensor || op->is_refused)
        return (quoin_operand){0};
    quoin_operand parameter = quoin_op_input(op, tensor, name, types);
    quoin_op_check_shape(op, &parameter, &(quoin_operand){QUOIN_SHAPE(x->shape[x->rank - 1])});
    return quoin_op_source(op, parameter, quoin_operand_is_packed(&parameter));
}

quoin_code quoin_ops_layer_norm(quoin_ops *ops, quoin_stream *stream, quoin_buffer *y,
                                quoin_buffer *x, const quoin_layer_norm_desc *desc) {
    static const quoin_layer_norm_desc defaults;
    desc = desc ? desc : &defaults;
    quoin_op op;
    quoin_op_begin(&op, ops, stream, "layer_norm", QUOIN_FEATURE_SUB_GROUPS, y, NULL);
    QUOIN_OP_CHECK_RESERVED(&op, desc);
    QUOIN_OP_REQUIRE(&op, desc->epsilon >= 0 && desc->epsilon <= 1e30,
                     "epsilon must lie between 0 and 1e30");
    rows r = take_rows(&op, y, x);
    r.is_layer_norm = true;
    r.epsilon = desc->epsilon > 0 ? desc->epsilon : 1e-5;
    uint32_t types = 1U << r.x.type | 1U << quoin_type_for_sums(r.x.type);
    r.weight = take_parameter(&op, &r.x, desc->weight, "weight", types);
    r.bias = take_parameter(&op, &r.x, desc->bias, "bias",
                            r.weight.buffer ? 1U << r.weight.type : types);
    if (!op.is_refused && quoin_operand_count(&r.y))
        normalize(&op, r);
    return quoin_op_end(&op);
}
