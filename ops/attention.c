/* attention.c: softmax(q k^T) v. Many queries go through the matrix unit in tiles. A few, as in
 * decoding, each get groups of their own. */
#include <math.h>

#include "team.h"

enum { SEQUENCE, HEAD, POSITION, SIZE, RANK };
enum { MAX_HEAD_SIZE = 256, MAX_LENGTH = 1 << 30, PANEL_STEP = 64, FEW_QUERIES = 4 };

typedef struct attention {
    quoin_operand y, q, k, v, query_lengths, key_lengths;
    bool causal;
    double scale; /* with log2(e) in it */
} attention;

/* The struct `extents` of the kernels. */
typedef struct extents {
    uint32_t heads, sharing, queries, keys;
} extents;

static extents extents_of(const attention *a) {
    return (extents){(uint32_t)a->q.shape[HEAD], (uint32_t)(a->q.shape[HEAD] / a->k.shape[HEAD]),
                     (uint32_t)a->q.shape[POSITION], (uint32_t)a->k.shape[POSITION]};
}

static quoin_op_kernel kernel_for(const attention *a, const char *file, const char *name) {
    quoin_op_kernel kernel = {.file = file, .name = name};
    QUOIN_DEFINE_TYPE(&kernel, T, a->q.type);
    QUOIN_DEFINE_TYPE(&kernel, ACC, quoin_type_for_sums(a->q.type));
    QUOIN_DEFINE(&kernel, CAUSAL, a->causal);
    QUOIN_DEFINE(&kernel, HAS_QUERY_LENGTHS, a->query_lengths.buffer != NULL);
    QUOIN_DEFINE(&kernel, HAS_KEY_LENGTHS, a->key_lengths.buffer != NULL);
    return kernel;
}

/* ---- In tiles ---- */

typedef struct tiling {
    size_t rows, keys, stages, key_size, value_size;
} tiling;

/* False if the smallest panels do not fit in local memory. */
static bool choose_tiling(const quoin_op *op, const attention *a, tiling *t) {
    size_t size = quoin_type_size(a->q.type), room = op->device->max_local_bytes;
    *t = (tiling){.key_size = quoin_cover(a->q.shape[SIZE], PANEL_STEP) * PANEL_STEP,
                  .value_size = quoin_cover(a->v.shape[SIZE], PANEL_STEP) * PANEL_STEP,
                  .stages = 1};
    if (op->on_cpu) {
        t->rows = t->keys = quoin_power_within(a->q.shape[POSITION], 32, 128);
    } else if (!op->on_cuda) {
        t->rows = 32, t->keys = 16;
        room /= 2; /* for Metal's validation */
    } else if (size == 2) {
        bool is_long = t->value_size > PANEL_STEP && a->q.shape[POSITION] > 64;
        t->rows = is_long ? 128 : 64, t->stages = 2;
        t->keys = t->value_size > 2 * (size_t)PANEL_STEP ? 64 : 128;
    } else {
        size_t queries = quoin_operand_count(&a->q) / a->q.shape[SIZE];
        t->rows = quoin_power_within(queries / 4 / op->device->compute_units, 16, 64);
        t->keys = 64, t->stages = 2;
    }
    while ((t->rows * t->key_size + t->stages * t->keys * (t->key_size + t->value_size)) * size >
           room - room / 16) {
        if (t->keys == 16 && t->rows == 16)
            return false;
        *(t->keys > t->rows ? &t->keys : &t->rows) /= 2;
    }
    return true;
}

static void attend_in_tiles(quoin_op *op, const attention *a, const tiling *t) {
    quoin_op_kernel kernel = kernel_for(a, "attention_tiles.cl", "attend_in_tiles");
    QUOIN_DEFINE(&kernel, ITEMS, 2 * t->rows);
    QUOIN_DEFINE(&kernel, ROWS, t->rows);
    QUOIN_DEFINE(&kernel, KEYS, t->keys);
    QUOIN_DEFINE(&kernel, STAGES, t->stages);
    QUOIN_DEFINE(&kernel, KEY_SIZE, t->key_size);
    QUOIN_DEFINE(&kernel, VALUE_SIZE, t->value_size);
    extents all = extents_of(a);
    size_t layers = a->q.shape[SEQUENCE] * a->q.shape[HEAD];
    quoin_op_launch(
        op, &kernel,
        &(quoin_launch_desc){
            QUOIN_GROUPS(layers * quoin_cover(all.queries, t->rows)),
            QUOIN_ARGS(quoin_out(quoin_op_tensor(op, &a->y)), quoin_in(quoin_op_tensor(op, &a->q)),
                       quoin_in(quoin_op_tensor(op, &a->k)), quoin_in(quoin_op_tensor(op, &a->v)),
                       quoin_op_read(&a->query_lengths), quoin_op_read(&a->key_lengths),
                       quoin_bytes(&all, sizeof all), layers, a->scale)});
}

/* ---- Singly ---- */

enum {
    MERGED = 4,                     /* elements that a sub-group of merge_parts finishes */
    MAX_PREFETCHED_BYTES = 16 << 20 /* more could be evicted before their use */
};

static quoin_arg strides_of(const quoin_operand *x) {
    _Static_assert(sizeof(size_t) == sizeof(uint64_t), "kernels take strides as ulong");
    return quoin_bytes(x->strides, SIZE * sizeof *x->strides);
}

static void attend_singly(quoin_op *op, const attention *a) {
    size_t width = quoin_operand_pack_width(&a->q, SIZE, quoin_widest_pack(op));
    width = quoin_operand_pack_width(&a->k, SIZE, quoin_operand_pack_width(&a->v, SIZE, width));
    size_t value_size = a->v.shape[SIZE],
           packs = quoin_greatest(a->q.shape[SIZE], value_size) / width;
    quoin_team team = {.size =
                           quoin_power_within(op->on_cpu ? SIZE_MAX : packs, 1, QUOIN_SUB_GROUP),
                       .items = op->on_cpu ? QUOIN_SUB_GROUP : 256,
                       .width = width};
    team.turns = quoin_cover(packs, team.size);
    size_t keys = quoin_greatest(4 / team.turns, 1);

    extents all = extents_of(a);
    size_t rows = quoin_operand_count(&a->y) / value_size, trip = team.items / team.size * keys;
    size_t trips = quoin_greatest(quoin_cover(all.keys, trip), 1), parts = 1;
    if (trips > (op->on_cpu ? 1024 : 4))
        parts =
            quoin_least(quoin_cover(4 * (size_t)op->device->compute_units, rows), QUOIN_SUB_GROUP);
    size_t span = quoin_cover(trips, parts) * trip;
    parts = quoin_greatest(quoin_cover(all.keys, span), 1);

    quoin_op_kernel kernel = kernel_for(a, "attention_single.cl", "attend_singly");
    quoin_team_define(&team, a->q.type, &kernel);
    QUOIN_DEFINE(&kernel, KEYS, keys);
    QUOIN_DEFINE(&kernel, IN_PARTS, parts > 1);
    quoin_op_define_index(
        &kernel, all.keys * quoin_greatest(a->k.strides[POSITION], a->v.strides[POSITION]));
    QUOIN_DEFINE(&kernel, MERGED, MERGED);
    size_t cached = quoin_operand_count(&a->k) + quoin_operand_count(&a->v);
    QUOIN_DEFINE(&kernel, PREFETCHES,
                 op->on_cuda && cached <= MAX_PREFETCHED_BYTES / quoin_type_size(a->k.type));
    size_t sum_size = quoin_type_size(quoin_type_for_sums(a->q.type));
    quoin_buffer *sums =
        parts > 1 ? quoin_op_scratch(op, rows * parts * (value_size + 2), sum_size) : NULL;
    quoin_op_launch(
        op, &kernel,
        &(quoin_launch_desc){QUOIN_GROUPS(rows, parts),
                             QUOIN_ARGS(parts > 1 ? quoin_null() : quoin_out(a->y.buffer),
                                        parts > 1 ? quoin_out(sums) : quoin_null(),
                                        quoin_in(a->q.buffer), quoin_in(a->k.buffer),
                                        quoin_in(a->v.buffer), quoin_op_read(&a->query_lengths),
                                        quoin_op_read(&a->key_lengths),
                                        quoin_bytes(&all, sizeof all), strides_of(&a->y),
                                        strides_of(&a->q), strides_of(&a->k), strides_of(&a->v),
                                        a->q.shape[SIZE], value_size, span, a->scale)});
    if (parts == 1)
        return;
    kernel.name = "merge_parts";
    quoin_op_launch(
        op, &kernel,
        &(quoin_launch_desc){
            QUOIN_GROUPS(rows, quoin_cover(value_size, team.items / QUOIN_SUB_GROUP * MERGED)),
            QUOIN_ARGS(quoin_out(a->y.buffer), quoin_in(sums), quoin_bytes(&all, sizeof all),
                       strides_of(&a->y), value_size, parts)});
}

/* ---- The call ---- */

static size_t batch_rank(const quoin_operand *x) {
    return x->rank > 3 ? x->rank - 3 : 0;
}

/* Whether x's sequences are one axis, and its heads run along memory. */
static bool suits(const quoin_operand *x) {
    return (x->rank <= RANK || QUOIN_AXES(batch_rank(x), QUOIN_ORDER_ROW_MAJOR, x).rank == 1) &&
           quoin_operand_runs_along(x, x->rank - 1);
}

static quoin_operand with_four_axes(quoin_operand x) {
    if (x.rank > RANK) {
        quoin_axis sequences = QUOIN_AXES(batch_rank(&x), QUOIN_ORDER_ROW_MAJOR, &x).at[0];
        while (x.rank > RANK)
            x = quoin_operand_without(x, 0);
        x.shape[SEQUENCE] = sequences.extent;
        x.strides[SEQUENCE] = sequences.strides[0];
    }
    while (x.rank < RANK)
        x = quoin_operand_with(x, 0);
    return x;
}

/* One query in each of a group of heads sees the same keys. As the queries of one head, they read
 * those only once. That needs enough groups to fill the device. */
static void group_heads(const quoin_op *op, attention *a) {
    size_t shared = a->k.shape[HEAD], sharing = a->q.shape[HEAD] / shared;
    if (a->q.shape[POSITION] > 1 || sharing < FEW_QUERIES || a->query_lengths.buffer ||
        2 * shared * a->q.shape[SEQUENCE] < op->device->compute_units)
        return;
    quoin_operand *by_query[] = {&a->q, &a->y};
    for (size_t i = 0; i < 2; i++) {
        quoin_operand *x = by_query[i];
        x->shape[POSITION] = sharing;
        x->strides[POSITION] = x->strides[HEAD];
        x->shape[HEAD] = shared;
        x->strides[HEAD] *= sharing;
    }
    a->causal = false;
}

static void attend(quoin_op *op, attention a) {
    a.y = with_four_axes(quoin_op_target(op, a.y, suits(&a.y), NULL));
    a.q = with_four_axes(quoin_op_source(op, a.q, suits(&a.q)));
    a.k = with_four_axes(quoin_op_source(op, a.k, suits(&a.k)));
    a.v = with_four_axes(quoin_op_source(op, a.v, suits(&a.v)));
    group_heads(op, &a);
    tiling t;
    if (a.q.shape[POSITION] >= FEW_QUERIES && a.k.shape[POSITION] &&
        a.q.type != QUOIN_TYPE_DOUBLE && choose_tiling(op, &a, &t))
        attend_in_tiles(op, &a, &t);
    else
        attend_singly(op, &a);
}

static void check_shapes(quoin_op *op, const attention *a) {
    quoin_op_check_rank(op, &a->q, 2, QUOIN_MAX_RANK);
    quoin_op_check_rank(op, &a->k, a->q.rank, a->q.rank);
    quoin_op_check_rank(op, &a->v, a->q.rank, a->q.rank);
    if (op->is_refused)
        return;
    size_t size = a->q.rank - 1, position = size - 1;
    quoin_operand expected = a->q;
    expected.shape[size] = a->v.shape[size];
    quoin_op_check_shape(op, &a->y, &expected);
    expected.shape[position] = a->k.shape[position];
    if (position > 0) {
        size_t heads = a->q.shape[position - 1], shared = a->k.shape[position - 1];
        QUOIN_OP_REQUIRE(op, shared ? heads % shared == 0 : !heads,
                         "the %zu heads of 'q' are no multiple of the %zu of 'k'", heads, shared);
        quoin_op_check_limit(op, &a->q, heads, "heads", MAX_LENGTH);
        expected.shape[position - 1] = shared;
    }
    quoin_op_check_shape(op, &a->v, &expected);
    expected.shape[size] = a->q.shape[size];
    quoin_op_check_shape(op, &a->k, &expected);
    QUOIN_OP_REQUIRE(op, a->q.shape[size], "the heads of 'q' are empty");
    quoin_op_check_limit(op, &a->q, a->q.shape[size], "elements in a head", MAX_HEAD_SIZE);
    quoin_op_check_limit(op, &a->v, a->v.shape[size], "elements in a head", MAX_HEAD_SIZE);
    quoin_op_check_limit(op, &a->q, a->q.shape[position], "queries", MAX_LENGTH);
    quoin_op_check_limit(op, &a->k, a->k.shape[position], "keys", MAX_LENGTH);
}

static quoin_operand take_lengths(quoin_op *op, quoin_operand q, quoin_buffer *tensor,
                                  const char *name) {
    if (!tensor)
        return (quoin_operand){0};
    quoin_operand lengths = quoin_op_input(op, tensor, name, 1 << QUOIN_TYPE_INT);
    q.rank = batch_rank(&q);
    if (q.rank || quoin_operand_count(&lengths) != 1)
        quoin_op_check_shape(op, &lengths, &q);
    return quoin_op_source(op, lengths, quoin_operand_is_packed(&lengths));
}

quoin_code quoin_ops_attention(quoin_ops *ops, quoin_stream *stream, quoin_buffer *y,
                               quoin_buffer *q, quoin_buffer *k, quoin_buffer *v,
                               const quoin_attention_desc *desc) {
    static const quoin_attention_desc defaults;
    desc = desc ? desc : &defaults;
    quoin_op op;
    quoin_op_begin(&op, ops, stream, "attention", QUOIN_FEATURE_SUB_GROUPS, y, NULL);
    QUOIN_OP_CHECK_RESERVED(&op, desc);
    QUOIN_OP_REQUIRE(&op, desc->scale == 0 || (desc->scale >= 1e-30 && desc->scale <= 1e30),
                     "the scale must lie between 1e-30 and 1e30");
    attention a = {.causal = desc->causal, .q = quoin_op_input(&op, q, "q", QUOIN_REALS)};
    a.k = quoin_op_input(&op, k, "k", 1U << a.q.type);
    a.v = quoin_op_input(&op, v, "v", 1U << a.q.type);
    a.y = quoin_op_output(&op, y, "y", 1U << a.q.type);
    check_shapes(&op, &a);
    a.query_lengths = take_lengths(&op, a.q, desc->query_lengths, "query_lengths");
    a.key_lengths = take_lengths(&op, a.q, desc->key_lengths, "key_lengths");
    if (!op.is_refused && quoin_operand_count(&a.y)) {
        double size = (double)a.q.shape[a.q.rank - 1];
        a.scale = (desc->scale > 0 ? desc->scale : 1 / sqrt(size)) * M_LOG2E;
        attend(&op, a);
    }
    return quoin_op_end(&op);
}
