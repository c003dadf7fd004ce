/* entry_check.c: checks a ragged loop's walking accesses once for the bundle, before the loop.
 *
 * The loop must begin with `if (limit <= counter) break`, and add a constant to the counter in each
 * trip. If no lane's counter starts below 0, it stays between 0 and the greatest limit. An offset
 * that is built from it and from values outside the loop, by adding and by scaling, is greatest
 * when they all are. All are read as unsigned, so a negative one fails the test. If that greatest
 * offset is inside a root of under 2 GiB, no step on the way has wrapped.
 *
 * The test also bounds the trips, so that a loop which passes it need not poll. And it shows
 * that the counter is never negative, so a copy of it in 64 bits, `trip`, can index memory without
 * being extended in each trip.
 */
#include "compiler/emit/simd/simd.h"
#include "compiler/ir/transform.h"

enum { MAX_TRIPS = 1 << 14, MAX_SCALE = 1 << 20, MAX_OFFSET_NODES = 12 };

typedef struct bounder {
    quoin_simd *e;
    const quoin_ir_node *loop, *counter, *limit;
    const char *test, *last_counter;
} bounder;

static bool is_inside(const bounder *b, const quoin_ir_node *node) {
    return !quoin_ir_is_const(node) && b->e->nodes[node->id].inner_loop == b->loop;
}

static bool is_counted_by(const quoin_simd *e, const quoin_ir_node *loop,
                          const quoin_ir_node *counter) {
    QUOIN_IR_EACH (node, &loop->body)
        if (node->op == QUOIN_OP_SET && node->target == counter->target)
            return quoin_simd_trip_step(e, counter) > 0 && node->operands[0]->op == QUOIN_OP_ADD &&
                   node->operands[0]->operands[0] == counter;
    return false;
}

/* Gives the IF that ends the loop, if nothing with an effect or an access comes before it. */
static const quoin_ir_node *find_exit(bounder *b) {
    const quoin_ir_node *exit = b->loop->body.first;
    while (exit && (exit->op == QUOIN_OP_GET || quoin_ir_has(exit, QUOIN_IR_PURE)))
        exit = exit->next;
    if (!exit || exit->op != QUOIN_OP_IF || exit->otherwise.first ||
        !quoin_ir_block_ended(&exit->body) || !is_inside(b, exit->operands[0]) ||
        (exit->operands[0]->op != QUOIN_OP_SLE && exit->operands[0]->op != QUOIN_OP_ULE))
        return NULL;
    b->limit = exit->operands[0]->operands[0];
    b->counter = exit->operands[0]->operands[1];
    return !is_inside(b, b->limit) && is_inside(b, b->counter) && b->counter->op == QUOIN_OP_GET &&
                   is_counted_by(b->e, b->loop, b->counter)
               ? exit
               : NULL;
}

static const char *piece_of(quoin_simd *e, const quoin_ir_node *node, uint32_t k) {
    if (node->op != QUOIN_OP_VAR)
        return quoin_simd_piece(e, node, k);
    quoin_shape shape = e->shapes[node->id];
    if (shape.kind == QUOIN_SHAPE_VARYING)
        return TEXT("x%u_%u", node->id, k);
    const char *type = quoin_simd_scalar_type(node->type);
    return TEXT("(x%u + RAMP_%s(%uu, 1u) * (%s)%" PRId64 "ll)", node->id,
                quoin_simd_vector_type(node->type), k * quoin_simd_piece_lanes(e, node->type), type,
                shape.stride);
}

/* Piece k of a value or a variable, saturated to 32 bits, with 0 in the idle lanes. */
static const char *active_piece(quoin_simd *e, const quoin_ir_node *node, uint32_t k) {
    const char *piece;
    if (quoin_simd_is_wide(node->type)) {
        const char *low = piece_of(e, node, 2 * k);
        piece = TEXT("EVEN(umin_VL(%s, SPLAT_VL(~0u)), umin_VL(%s, SPLAT_VL(~0u)))", low,
                     piece_of(e, node, 2 * k + 1));
    } else {
        piece = piece_of(e, node, k);
    }
    return quoin_simd_temporary(
        e, "VI", quoin_simd_blend(e, QUOIN_IR_I32, k, TEXT("(VI)%s", piece), "(VI){0}"));
}

static const char *greatest(quoin_simd *e, const quoin_ir_node *node) {
    if (quoin_simd_is_uniform(e, node))
        return TEXT("umin_u64((u64)%s, 0xffffffffull)", quoin_simd_scalar(e, node));
    const char *most = active_piece(e, node, 0);
    for (uint32_t k = 1; k < quoin_simd_piece_count(e, QUOIN_IR_I32); k++)
        most =
            quoin_simd_temporary(e, "VI", TEXT("umax_VI(%s, %s)", most, active_piece(e, node, k)));
    return quoin_simd_temporary(e, "u64", TEXT("greatest_lane(%s)", most));
}

/* Whether every lane's counter and limit are under 2^30, and few trips apart. */
static const char *is_short(const bounder *b) {
    quoin_simd *e = b->e;
    const char *excess = "0";
    for (uint32_t k = 0; k < quoin_simd_piece_count(e, QUOIN_IR_I32); k++) {
        const char *first = active_piece(e, b->counter->target, k);
        const char *limit = active_piece(e, b->limit, k);
        excess = TEXT("%s | (%s | %s) >> 30 | (umax_VI(%s, %s) - %s) / %uu", excess, first, limit,
                      first, limit, first, MAX_TRIPS);
    }
    return TEXT("!BITS(IS_VI(%s, NE, (VI){0}))", excess);
}

/* The constant by which a MUL or SHL scales its first operand, or 0. */
static uint64_t scale_of(const quoin_ir_node *node) {
    const quoin_ir_node *factor = node->operands[1];
    if (!quoin_ir_is_const(factor) ||
        factor->immediate > (node->op == QUOIN_OP_SHL ? 31 : MAX_SCALE))
        return 0;
    return node->op == QUOIN_OP_SHL ? UINT64_C(1) << factor->immediate : factor->immediate;
}

/* `scale` is what the node is multiplied by, which is limited so that no bound overflows. */
static bool can_bound(const bounder *b, const quoin_ir_node *node, uint64_t scale,
                      uint32_t *budget) {
    if (!scale || scale > MAX_SCALE || !*budget)
        return false;
    --*budget;
    if (quoin_ir_is_const(node))
        return quoin_ir_signed(node) >= 0;
    if (node == b->counter || !is_inside(b, node))
        return true;
    switch (node->op) {
    case QUOIN_OP_CONFINE:
        return node->operands[1]->immediate > INT32_MAX &&
               can_bound(b, node->operands[0], scale, budget);
    case QUOIN_OP_SEXT:
    case QUOIN_OP_ZEXT: return can_bound(b, node->operands[0], scale, budget);
    case QUOIN_OP_ADD:
        return can_bound(b, node->operands[0], scale, budget) &&
               can_bound(b, node->operands[1], scale, budget);
    case QUOIN_OP_MUL:
    case QUOIN_OP_SHL: return can_bound(b, node->operands[0], scale * scale_of(node), budget);
    default: return false;
    }
}

static const char *bound_of(const bounder *b, const quoin_ir_node *node) {
    quoin_simd *e = b->e;
    if (node == b->counter)
        return b->last_counter;
    if (!is_inside(b, node))
        return greatest(e, node);
    const char *first = bound_of(b, node->operands[0]);
    if (node->op == QUOIN_OP_ADD)
        return TEXT("(%s + %s)", first, bound_of(b, node->operands[1]));
    if (node->op == QUOIN_OP_MUL || node->op == QUOIN_OP_SHL)
        return TEXT("%s * %" PRIu64 "u", first, scale_of(node));
    return first;
}

static void check_access(void *state, quoin_ir_node *node) {
    bounder *b = state;
    quoin_simd *e = b->e;
    uint32_t budget = MAX_OFFSET_NODES;
    if (!quoin_ir_is_access(node) || node->access.checks != QUOIN_IR_CHECK_BOUNDS ||
        !quoin_simd_is_small(e, node->root) || node->root->is_view ||
        quoin_simd_trip_step(e, node->operands[0]) <= 0 ||
        !can_bound(b, node->operands[0], 1, &budget))
        return;
    if (!b->last_counter)
        b->last_counter =
            quoin_simd_temporary(e, "u64", TEXT("umax_u64(%s, 1) - 1", greatest(e, b->limit)));
    const char *bound = quoin_simd_temporary(e, "u64", bound_of(b, node->operands[0]));
    b->test = TEXT("%s && %s < LIMIT(size%u, %u)", b->test, bound, node->root->index,
                   node->access.element_size * node->access.lanes);
    e->nodes[node->id].is_checked_at_entry = true;
}

const char *quoin_simd_check_at_entry(quoin_simd *e, const quoin_ir_node *loop) {
    bounder b = {.e = e, .loop = loop};
    const quoin_ir_node *exit = find_exit(&b);
    if (!exit)
        return NULL;
    b.test = is_short(&b);
    quoin_ir_walk(&(quoin_ir_block){exit->next, loop->body.last}, check_access, &b);
    return quoin_simd_temporary(e, "int", b.test);
}

/* ---- The wide counter ---- */

static const quoin_ir_node *wide_counter(const quoin_simd *e) {
    return e->wide_exit->operands[0]->operands[1];
}

void quoin_simd_widen_counter(quoin_simd *e, const quoin_ir_node *loop) {
    bounder b = {.e = e, .loop = loop};
    const quoin_ir_node *exit = find_exit(&b);
    QUOIN_ASSERT(exit);
    e->wide_exit = b.counter->type == QUOIN_IR_I32 ? exit : NULL;
}

const char *quoin_simd_loop_head(quoin_simd *e) {
    if (!e->wide_exit)
        return "for (; 1;)";
    return TEXT("for (u64 trip = x%u; 1; trip += %d)", wide_counter(e)->target->id,
                quoin_simd_trip_step(e, wide_counter(e)));
}

const char *quoin_simd_wide_value(quoin_simd *e, const quoin_ir_node *node) {
    if (!e->wide_exit)
        return NULL;
    if (node == e->wide_exit->operands[0])
        return TEXT("%s <= trip", quoin_simd_scalar(e, node->operands[0]));
    return quoin_ir_is_extension(node) && node->operands[0] == wide_counter(e) ? "trip" : NULL;
}
