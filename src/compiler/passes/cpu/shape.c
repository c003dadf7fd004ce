/* shape.c: two fixed-point iterations. The first, backward, finds which variables are live after
 * each construct. The second, forward, finds each value's shape from those of its operands. A
 * variable's shape is the join of all that is assigned to it. Shapes only become less regular, so
 * this ends. */
#include "compiler/passes/cpu/shape.h"

#include <string.h>

enum { MAX_COMPARED_STRIDE = 1 << 16 };

/* A set of variables has a bit for each. */
typedef struct liveness {
    uint32_t variable; /* a VAR's bit */
    bool starts_live;  /* a VAR whose first value can be read */
    uint64_t *after;   /* live after an IF, LOOP or BLOCK */
    uint64_t *inside;  /* live where a LOOP's body, or an IF's otherwise, begins */
} liveness;

typedef struct enclosing {
    const struct enclosing *outer;
    const quoin_ir_node *node;
    bool is_otherwise;
} enclosing;

typedef struct analysis {
    quoin_arena *arena;
    quoin_bundle bundle;
    quoin_shape *shapes;
    const quoin_shape *parameters;
    liveness *lives;
    uint32_t variable_count;
    size_t set_bytes;
    bool changed;
} analysis;

static const quoin_shape uniform = {.kind = QUOIN_SHAPE_UNIFORM};
static const quoin_shape varying = {.kind = QUOIN_SHAPE_VARYING};
static const quoin_shape lane_bits = {.kind = QUOIN_SHAPE_BITS};

/* ---- Liveness ---- */

static void number_variables(analysis *a, const quoin_ir_block *block) {
    QUOIN_IR_EACH (node, block) {
        if (node->op == QUOIN_OP_VAR)
            a->lives[node->id].variable = a->variable_count++;
        number_variables(a, &node->body);
        number_variables(a, &node->otherwise);
    }
}

static bool set_has(const uint64_t *set, uint32_t bit) {
    return (set[bit / 64] >> bit % 64 & 1) != 0;
}

static bool set_merge(const analysis *a, uint64_t *to, const uint64_t *from) {
    uint64_t added = 0;
    for (size_t i = 0; i < a->set_bytes / sizeof *to; i++) {
        added |= from[i] & ~to[i];
        to[i] |= from[i];
    }
    return added != 0;
}

static void find_live(analysis *a, const quoin_ir_block *block, uint64_t *live);

static void find_live_in_construct(analysis *a, const quoin_ir_node *node, uint64_t *live) {
    liveness *own = &a->lives[node->id];
    if (!own->after) {
        own->after = quoin_arena_alloc(a->arena, 1, a->set_bytes);
        own->inside = quoin_arena_alloc(a->arena, 1, a->set_bytes);
    }
    memcpy(own->after, live, a->set_bytes);
    if (node->op == QUOIN_OP_LOOP)
        memcpy(live, own->inside, a->set_bytes);
    find_live(a, &node->body, live);
    if (node->op == QUOIN_OP_LOOP) {
        a->changed |= set_merge(a, own->inside, live);
    } else if (node->op == QUOIN_OP_IF) {
        memcpy(own->inside, own->after, a->set_bytes);
        find_live(a, &node->otherwise, own->inside);
        set_merge(a, live, own->inside);
    }
}

/* Turns the set that is live after the block into the one that is live before it. */
static void find_live(analysis *a, const quoin_ir_block *block, uint64_t *live) {
    size_t count = 0;
    QUOIN_IR_EACH (node, block)
        count++;
    const quoin_ir_node **nodes = QUOIN_NEW_ARRAY(a->arena, const quoin_ir_node *, count + 1);
    count = 0;
    QUOIN_IR_EACH (node, block)
        nodes[count++] = node;
    while (count--) {
        const quoin_ir_node *node = nodes[count];
        liveness *named = &a->lives[node->target ? node->target->id : node->id];
        uint64_t *word = &live[named->variable / 64], bit = UINT64_C(1) << named->variable % 64;
        switch (node->op) {
        case QUOIN_OP_VAR:
            named->starts_live = (*word & bit) != 0;
            *word &= ~bit;
            break;
        case QUOIN_OP_SET: *word &= ~bit; break;
        case QUOIN_OP_GET: *word |= bit; break;
        case QUOIN_OP_EXIT: memcpy(live, named->after, a->set_bytes); break;
        case QUOIN_OP_IF:
        case QUOIN_OP_LOOP:
        case QUOIN_OP_BLOCK: find_live_in_construct(a, node, live); break;
        default: break;
        }
    }
}

/* ---- Values ---- */

static uint32_t least(uint32_t x, uint32_t y) {
    return x < y ? x : y;
}

static uint32_t trailing_zeros(uint64_t bits) {
    return bits ? (uint32_t)__builtin_ctzll(bits) : 64;
}

static quoin_shape affine(const quoin_ir_node *node, uint64_t stride, uint32_t low_zeros) {
    int64_t wrapped = node->type == QUOIN_IR_I32 ? (int32_t)stride : (int64_t)stride;
    if (wrapped == 0)
        return uniform;
    return (quoin_shape){.kind = QUOIN_SHAPE_AFFINE,
                         .stride = wrapped,
                         .low_zeros = least(low_zeros, quoin_ir_type_bits(node->type) - 1)};
}

static quoin_shape operand(const analysis *a, const quoin_ir_node *node, uint32_t index) {
    const quoin_ir_node *value = node->operands[index];
    quoin_shape shape = quoin_shape_of(a->shapes, value);
    if (shape.kind == QUOIN_SHAPE_UNIFORM)
        shape.low_zeros =
            quoin_ir_is_const(value) ? trailing_zeros(value->immediate) : value->interval.low_zeros;
    return shape;
}

static quoin_shape_kind widest_operand(const analysis *a, const quoin_ir_node *node) {
    quoin_shape_kind kind = QUOIN_SHAPE_UNIFORM;
    for (uint32_t i = 0; i < node->operand_count; i++)
        if (operand(a, node, i).kind > kind)
            kind = operand(a, node, i).kind;
    return kind;
}

/* How many low bits differ between the lanes of an affine value. Gives 64 unless adding a lane's
 * offset never carries into the higher bits. */
static uint32_t lane_bit_count(const analysis *a, quoin_shape shape) {
    if (shape.stride <= 0 || shape.stride > INT32_MAX)
        return 64;
    uint32_t count = 64 - (uint32_t)__builtin_clzll((uint64_t)shape.stride * (a->bundle.width - 1));
    return count <= shape.low_zeros ? count : 64;
}

/* An extended value stays affine if lane 0's value, which is extrapolated from any active lane,
 * cannot have wrapped. */
static quoin_shape extension_shape(const analysis *a, const quoin_ir_node *node) {
    quoin_shape x = operand(a, node, 0);
    quoin_ir_interval interval = node->operands[0]->interval;
    int64_t span = x.stride * (a->bundle.width - 1);
    bool is_exact =
        x.stride > 0 ? interval.min - span >= INT32_MIN : interval.max - span <= INT32_MAX;
    if (!is_exact || (node->op == QUOIN_OP_ZEXT && interval.min < 0))
        return varying;
    return affine(node, (uint64_t)x.stride, x.low_zeros);
}

/* For an operation with an affine operand, whose other operands are affine or uniform. */
static quoin_shape affine_shape(const analysis *a, const quoin_ir_node *node) {
    quoin_shape x = operand(a, node, 0);
    if (quoin_ir_is_extension(node))
        return extension_shape(a, node);
    if (node->op == QUOIN_OP_TRUNC)
        return affine(node, (uint64_t)x.stride, x.low_zeros);
    if (node->operand_count != 2)
        return varying;
    quoin_shape y = operand(a, node, 1);
    const quoin_ir_node *right = node->operands[1];
    if (quoin_ir_has(node, QUOIN_IR_COMMUTES) && x.kind == QUOIN_SHAPE_UNIFORM) {
        y = x;
        x = operand(a, node, 1);
        right = node->operands[0];
    }
    uint64_t stride = (uint64_t)x.stride, constant = right->immediate;
    uint32_t zeros = least(x.low_zeros, y.low_zeros), differing = lane_bit_count(a, x);
    switch (node->op) {
    case QUOIN_OP_ADD: return affine(node, stride + (uint64_t)y.stride, zeros);
    case QUOIN_OP_SUB: return affine(node, stride - (uint64_t)y.stride, zeros);
    case QUOIN_OP_EQ:
    case QUOIN_OP_NE: return x.stride == 1 && y.stride == 0 ? lane_bits : varying;
    case QUOIN_OP_SLT:
    case QUOIN_OP_SLE:
    case QUOIN_OP_ULT:
    case QUOIN_OP_ULE:
        return (x.stride == 0 || y.stride == 0) &&
                       (uint64_t)(x.stride | y.stride) <= MAX_COMPARED_STRIDE
                   ? lane_bits
                   : varying;
    default: break;
    }
    if (!quoin_ir_is_const(right))
        return varying;
    switch (node->op) {
    case QUOIN_OP_MUL: return affine(node, stride * constant, x.low_zeros + y.low_zeros);
    case QUOIN_OP_SHL:
        return affine(node, stride << (constant & 63), x.low_zeros + (uint32_t)(constant & 63));
    case QUOIN_OP_CONFINE:
        /* Lane 0 decides for all, if the lanes are close together for a limit this large. */
        return stride + (constant >> 12) <= constant >> 11
                   ? affine(node, stride, least(x.low_zeros, y.low_zeros))
                   : varying;
    case QUOIN_OP_LSHR:
    case QUOIN_OP_ASHR: return constant >= differing ? uniform : varying;
    case QUOIN_OP_AND:
        if (differing == 64)
            return varying;
        if (y.low_zeros >= differing)
            return uniform;
        return trailing_zeros(~constant) >= differing ? affine(node, stride, x.low_zeros) : varying;
    default: return varying;
    }
}

static quoin_shape id_shape(const analysis *a, const quoin_ir_node *node) {
    uint32_t zeros = trailing_zeros(a->bundle.width);
    if (a->bundle.kind == QUOIN_BUNDLE_GROUP)
        return varying;
    if (node->op == QUOIN_OP_SUB_GROUP_ID)
        return uniform;
    if (node->op == QUOIN_OP_LANE)
        return affine(node, 1, 31);
    if (a->bundle.kind == QUOIN_BUNDLE_LINEAR)
        return varying;
    if (node->op == QUOIN_OP_GLOBAL_ID)
        zeros = least(zeros, trailing_zeros(a->bundle.group_width));
    return affine(node, quoin_bundle_axis(a->bundle, node->immediate) == 0, zeros);
}

static quoin_shape value_shape(const analysis *a, const quoin_ir_node *node) {
    bool is_group = a->bundle.kind == QUOIN_BUNDLE_GROUP;
    quoin_shape_kind widest = widest_operand(a, node);
    switch (node->op) {
    case QUOIN_OP_PARAM: return a->parameters ? a->parameters[node->immediate] : varying;
    case QUOIN_OP_ATOMIC: return varying;
    case QUOIN_OP_GLOBAL_ID:
    case QUOIN_OP_LOCAL_ID:
    case QUOIN_OP_LANE:
    case QUOIN_OP_SUB_GROUP_ID: return id_shape(a, node);
    case QUOIN_OP_BALLOT:
    case QUOIN_OP_REDUCE:
    case QUOIN_OP_TILE_FILL:
    case QUOIN_OP_TILE_LOAD:
    case QUOIN_OP_TILE_MAD: return is_group ? varying : uniform;
    case QUOIN_OP_SHUFFLE:
        return !is_group && operand(a, node, 1).kind == QUOIN_SHAPE_UNIFORM ? uniform : varying;
    case QUOIN_OP_LOAD:
        if (node->root->kind == QUOIN_ROOT_PRIVATE ||
            (is_group && !node->root->is_invariant && node->root->kind != QUOIN_ROOT_ARGUMENTS))
            return varying;
        return widest == QUOIN_SHAPE_UNIFORM ? uniform : varying;
    default: break;
    }
    if (quoin_ir_calls_procedure(node))
        return varying;
    /* Its value depends on which work-items run it, and not only on its operands. */
    if (quoin_ir_ops[node->op].flags & QUOIN_IR_CONVERGENT && node->type != QUOIN_IR_VOID)
        return varying;
    if (widest == QUOIN_SHAPE_UNIFORM)
        return uniform;
    if (widest == QUOIN_SHAPE_VARYING || node->op == QUOIN_OP_CALL || node->op == QUOIN_OP_NATIVE)
        return varying;
    if (widest == QUOIN_SHAPE_BITS)
        return node->type == QUOIN_IR_BOOL ? lane_bits : varying;
    if (node->op != QUOIN_OP_SELECT)
        return affine_shape(a, node);
    quoin_shape x = operand(a, node, 1), y = operand(a, node, 2);
    return x.stride == y.stride ? affine(node, (uint64_t)x.stride, 0) : varying;
}

quoin_shape quoin_shape_from_operands(quoin_shape *shapes, quoin_bundle bundle,
                                      const quoin_ir_node *node) {
    return value_shape(&(analysis){.bundle = bundle, .shapes = shapes}, node);
}

/* ---- Variables and control ---- */

static void raise_flag(analysis *a, bool *flag) {
    a->changed |= !*flag;
    *flag = true;
}

static void assign(analysis *a, const quoin_ir_node *variable, quoin_shape value, bool is_partial) {
    quoin_shape *held = &a->shapes[variable->id];
    quoin_shape joined = {.kind = value.kind, .stride = value.stride};
    if (quoin_ir_is_tile(variable->type)) {
        joined = a->bundle.kind == QUOIN_BUNDLE_GROUP ? varying : uniform;
    } else if (variable->type == QUOIN_IR_BOOL) {
        if (is_partial && joined.kind == QUOIN_SHAPE_UNIFORM)
            joined = a->bundle.kind == QUOIN_BUNDLE_GROUP ? varying : lane_bits;
        if (held->kind > joined.kind)
            joined = *held;
    } else if (is_partial || (held->kind != QUOIN_SHAPE_UNKNOWN &&
                              (held->kind != value.kind || held->stride != value.stride))) {
        joined = varying;
    }
    a->changed |= held->kind != joined.kind;
    *held = joined;
}

static bool waiting_lanes_read(const analysis *a, const enclosing *around, uint32_t variable) {
    for (; around; around = around->outer) {
        const quoin_ir_node *node = around->node;
        if (!a->shapes[node->id].is_divergent)
            continue;
        const liveness *own = &a->lives[node->id];
        bool is_then = node->op == QUOIN_OP_IF && !around->is_otherwise;
        if (set_has(is_then ? own->inside : own->after, variable))
            return true;
    }
    return false;
}

static void follow_exit(analysis *a, const quoin_ir_node *exit, const enclosing *around) {
    bool is_divergent = false;
    for (const enclosing *e = around; e->node != exit->target; e = e->outer)
        is_divergent |= a->shapes[e->node->id].is_divergent;
    if (!is_divergent)
        return;
    a->shapes[exit->id].is_divergent = true;
    raise_flag(a, &a->shapes[exit->target->id].is_divergent);
    for (const enclosing *e = around; e->node != exit->target; e = e->outer)
        a->shapes[e->node->id].loses_lanes = true;
    a->shapes[exit->target->id].loses_lanes = true;
}

static void find_shapes(analysis *a, const quoin_ir_block *block, const enclosing *around) {
    QUOIN_IR_EACH (node, block) {
        quoin_shape *own = &a->shapes[node->id];
        switch (node->op) {
        case QUOIN_OP_VAR:
            if (a->lives[node->id].starts_live)
                assign(a, node, operand(a, node, 0), false);
            break;
        case QUOIN_OP_SET:
            own->is_divergent = waiting_lanes_read(a, around, a->lives[node->target->id].variable);
            assign(a, node->target, operand(a, node, 0), own->is_divergent);
            break;
        case QUOIN_OP_GET:
            /* A variable can be read before any assignment only in unreachable code. */
            if (a->shapes[node->target->id].kind == QUOIN_SHAPE_UNKNOWN)
                assign(a, node->target, uniform, false);
            *own = a->shapes[node->target->id];
            break;
        case QUOIN_OP_EXIT: follow_exit(a, node, around); break;
        case QUOIN_OP_IF:
        case QUOIN_OP_LOOP:
        case QUOIN_OP_BLOCK:
            if (node->op == QUOIN_OP_IF && operand(a, node, 0).kind != QUOIN_SHAPE_UNIFORM)
                raise_flag(a, &own->is_divergent);
            find_shapes(a, &node->body, &(enclosing){around, node, false});
            find_shapes(a, &node->otherwise, &(enclosing){around, node, true});
            break;
        default: *own = value_shape(a, node); break;
        }
    }
}

quoin_shape *quoin_shapes_find(quoin_context *context, const quoin_ir_function *function,
                               quoin_bundle bundle) {
    return quoin_shapes_find_given(context, function, bundle, NULL);
}

quoin_shape *quoin_shapes_find_given(quoin_context *context, const quoin_ir_function *function,
                                     quoin_bundle bundle, const quoin_shape *parameters) {
    analysis a = {.arena = &context->arena, .bundle = bundle, .parameters = parameters};
    a.shapes = QUOIN_NEW_ARRAY(a.arena, quoin_shape, function->node_count + 1);
    a.lives = QUOIN_NEW_ARRAY(a.arena, liveness, function->node_count + 1);
    number_variables(&a, &function->body);
    a.set_bytes = (a.variable_count / 64 + 1) * sizeof(uint64_t);
    do {
        a.changed = false;
        find_live(&a, &function->body, quoin_arena_alloc(a.arena, 1, a.set_bytes));
    } while (a.changed);
    do {
        a.changed = false;
        find_shapes(&a, &function->body, NULL);
    } while (a.changed);
    for (uint32_t id = 0; id < function->node_count; id++)
        if (a.shapes[id].kind == QUOIN_SHAPE_UNKNOWN)
            a.shapes[id].kind = QUOIN_SHAPE_UNIFORM;
    return a.shapes;
}
