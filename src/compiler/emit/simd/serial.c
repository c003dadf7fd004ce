/* serial.c: ragged loops, which run one lane at a time, in scalar code.
 *
 * In a loop over a sparse matrix's row, or a vertex's edges, each lane walks through a run of
 * memory of its own length. In lockstep every load would be a gather, which costs as much for one
 * active lane as for all, and the longest run would set the number of trips. So such a loop is
 * written as a plain C loop inside a loop over the active lanes, unless it has enough arithmetic to
 * pay for that.
 *
 * The rest of the emitter writes the body. For that, all its nodes become uniform, and the mask
 * holds lane l alone. Values and variables from outside get scalar copies under their usual names,
 * and are uniform until the loop ends. An EXIT that leaves more than the loop stays divergent.
 *
 * A counted loop is written twice. The first copy has no polls, and fewer checks: see
 * entry_check.c.
 */
#include "compiler/emit/simd/simd.h"
#include "compiler/ir/transform.h"

enum {
    MAX_WALK_STEP = 32, /* bytes */
    /* A gather of one register takes about as long as scalar code needs for this many operations
     * in each lane, if half of the lanes are active. */
    OPERATIONS_PER_GATHER = 8,
    LOOP_OPERATIONS = 2 /* the test and the step */
};

/* ---- Choosing ---- */

typedef struct survey {
    quoin_simd *e;
    const quoin_ir_node *loop;
    uint32_t gathers, operations;
    bool walks, has_atomic, is_unfit;
} survey;

static bool is_inside(const survey *s, const quoin_ir_node *node) {
    return node == s->loop || s->e->nodes[node->id].inner_loop == s->loop;
}

static void survey_access(survey *s, const quoin_ir_node *node) {
    const quoin_ir_node *offset = node->operands[0];
    int32_t step = quoin_simd_trip_step(s->e, offset);
    s->has_atomic |= node->op == QUOIN_OP_ATOMIC;
    s->is_unfit |= node->op == QUOIN_OP_ATOMIC ? node->root->kind == QUOIN_ROOT_PRIVATE
                                               : node->access.is_volatile;
    if (quoin_simd_kind(s->e, offset) != QUOIN_SHAPE_VARYING ||
        quoin_simd_is_predicted_offset(s->e, offset)) {
        s->operations += 2u * node->access.lanes;
        return;
    }
    s->gathers += node->access.lanes > 1 && !quoin_simd_has_quads(node) ? 2 : 1;
    s->walks |= step && step >= -MAX_WALK_STEP && step <= MAX_WALK_STEP &&
                node->root->kind != QUOIN_ROOT_PRIVATE;
}

static void survey_node(void *state, quoin_ir_node *node) {
    survey *s = state;
    s->e->nodes[node->id].inner_loop = s->loop;
    /* Such as an id, whose scalar form is that of lane 0. */
    bool is_source = quoin_ir_has(node, QUOIN_IR_PURE) && !node->operand_count &&
                     !quoin_simd_is_uniform(s->e, node);
    s->is_unfit |= is_source || quoin_ir_has(node, QUOIN_IR_CONVERGENT) ||
                   node->op == QUOIN_OP_CALL || quoin_ir_is_tile(node->type) ||
                   (node->op == QUOIN_OP_EXTRACT && !is_inside(s, node->operands[0]));
    for (uint32_t i = 0; i < node->operand_count; i++)
        s->is_unfit |= quoin_ir_is_tile(node->operands[i]->type);
    if (quoin_ir_is_access(node))
        survey_access(s, node);
    else if (quoin_ir_has(node, QUOIN_IR_PURE) && node->op != QUOIN_OP_EXTRACT &&
             !s->e->nodes[node->id].deferral)
        s->operations++;
}

/* Whether the loop ends when a counter reaches a limit that the loop does not compute. Otherwise,
 * with atomics, one lane might be waiting for another. */
static bool is_counted(const survey *s) {
    QUOIN_IR_EACH (node, &s->loop->body) {
        const quoin_ir_node *test = node->op == QUOIN_OP_IF ? node->operands[0] : NULL;
        if (!test || !quoin_ir_block_ended(&node->body) ||
            !quoin_ir_is(test, QUOIN_CLASS_COMPARISON))
            continue;
        int32_t x = quoin_simd_trip_step(s->e, test->operands[0]);
        int32_t y = quoin_simd_trip_step(s->e, test->operands[1]);
        if (x != y && x != QUOIN_SIMD_NO_STEP && y != QUOIN_SIMD_NO_STEP)
            return true;
    }
    return false;
}

bool quoin_simd_is_ragged(quoin_simd *e, const quoin_ir_node *loop) {
    /* Writing a loop serially changes its shapes for good, so it cannot be written again. */
    QUOIN_ASSERT(e->is_serial || !e->nodes[loop->id].inner_loop);
    if (!e->shapes[loop->id].is_divergent || !(loop->loop_flags & QUOIN_IR_LOOP_DATA_DEPENDENT))
        return false;
    survey s = {.e = e, .loop = loop};
    quoin_ir_walk(&loop->body, survey_node, &s);
    return s.walks && !s.is_unfit &&
           s.operations <= OPERATIONS_PER_GATHER * s.gathers + LOOP_OPERATIONS &&
           (!s.has_atomic || is_counted(&s));
}

/* ---- Writing ---- */

/* A value or a variable from outside the loop. */
typedef struct input {
    const quoin_ir_node *node;
    quoin_shape shape;
    quoin_simd_node state;
    const char *holder; /* a C array of its lanes, or its bits, or lane 0's scalar */
} input;

typedef struct inputs {
    survey around;
    QUOIN_LIST(input) list;
} inputs;

static void add_input(inputs *all, const quoin_ir_node *node, bool is_output) {
    quoin_simd *e = all->around.e;
    if (quoin_ir_is_const(node) || is_inside(&all->around, node))
        return;
    quoin_simd_node *own = &e->nodes[node->id];
    if (own->input_of != all->around.loop) {
        own->input_of = all->around.loop;
        own->is_output = false;
        QUOIN_PUSH(&e->context->arena, all->list, (input){.node = node});
    }
    own->is_output |= is_output;
}

/* The loop is divergent, so a SET is too if its variable is read afterwards: see shape.h. */
static void find_inputs(void *state, quoin_ir_node *node) {
    const inputs *all = state;
    for (uint32_t i = 0; i < node->operand_count; i++)
        add_input(state, node->operands[i], false);
    if (node->op == QUOIN_OP_GET || node->op == QUOIN_OP_SET)
        add_input(state, node->target,
                  node->op == QUOIN_OP_SET && all->around.e->shapes[node->id].is_divergent);
}

static void make_uniform(quoin_simd *e, const quoin_ir_node *node) {
    quoin_simd_node *own = &e->nodes[node->id];
    e->shapes[node->id] = (quoin_shape){.kind = QUOIN_SHAPE_UNIFORM};
    own->deferral = own->prediction_depth = 0;
    own->is_predicted = false;
}

static void make_inner_uniform(void *state, quoin_ir_node *node) {
    const survey *around = state;
    if (node->op != QUOIN_OP_EXIT || is_inside(around, node->target))
        make_uniform(around->e, node);
}

static const char *hold_value(quoin_simd *e, const quoin_ir_node *node) {
    if (quoin_simd_is_uniform(e, node))
        return quoin_simd_scalar(e, node);
    return node->type == QUOIN_IR_BOOL ? quoin_simd_bits(e, node) : quoin_simd_array(e, node);
}

static const char *hold_variable(quoin_simd *e, const quoin_ir_node *variable) {
    const char *type = quoin_simd_scalar_type(variable->type);
    uint32_t count = quoin_simd_piece_count(e, variable->type);
    if (quoin_simd_kind(e, variable) != QUOIN_SHAPE_VARYING)
        return quoin_simd_temporary(e, type, TEXT("x%u", variable->id));
    if (variable->type == QUOIN_IR_BOOL) {
        const char *bits = "0";
        for (uint32_t k = 0; k < count; k++)
            bits = TEXT("%s | BITS(x%u_%u) << %u", bits, variable->id, k, k * e->lanes);
        return quoin_simd_temporary(e, type, bits);
    }
    const char *name = TEXT("t%u", e->next_id++);
    LINE("%s %s[%u];", type, name, e->bundle.width);
    e->stack_bytes += e->bundle.width * quoin_ir_type_bits(variable->type) / 8;
    for (uint32_t k = 0; k < count; k++)
        LINE("STORE4((UV *)%s + %u, x%u_%u);", name, k, variable->id, k);
    return name;
}

static void copy_in(quoin_simd *e, const input *in) {
    const quoin_ir_node *node = in->node;
    bool is_variable = node->op == QUOIN_OP_VAR;
    const char *value = TEXT("%s[l]", in->holder);
    if (in->shape.kind == QUOIN_SHAPE_UNIFORM)
        value = in->holder;
    else if (node->type == QUOIN_IR_BOOL)
        value = TEXT("%s >> l & 1", in->holder);
    else if (is_variable && in->shape.kind == QUOIN_SHAPE_AFFINE)
        value = TEXT("%s + l * 0x%" PRIx64 "ull", in->holder, (uint64_t)in->shape.stride);
    make_uniform(e, node);
    if (is_variable)
        LINE("%s x%u = %s;", quoin_simd_scalar_type(node->type), node->id, value);
    else if (in->shape.kind != QUOIN_SHAPE_UNIFORM)
        quoin_simd_define_scalar(e, node, value);
}

static void copy_out(quoin_simd *e, const input *in) {
    if (in->node->type == QUOIN_IR_BOOL)
        LINE("%s = (%s & ~(1u << l)) | x%u << l;", in->holder, in->holder, in->node->id);
    else
        LINE("%s[l] = x%u;", in->holder, in->node->id);
}

static void reload(quoin_simd *e, const input *in) {
    const quoin_ir_node *variable = in->node;
    if (in->shape.kind == QUOIN_SHAPE_BITS) {
        LINE("x%u = %s;", variable->id, in->holder);
        return;
    }
    for (uint32_t k = 0; k < quoin_simd_piece_count(e, variable->type); k++) {
        if (variable->type == QUOIN_IR_BOOL)
            LINE("x%u_%u = MASK(%s, %u);", variable->id, k, in->holder, k * e->lanes);
        else
            LINE("x%u_%u = (%s)LOAD4((UV *)%s + %u);", variable->id, k,
                 quoin_simd_vector_type(variable->type), in->holder, k);
    }
}

static void declare_label(void *state, quoin_ir_node *node) {
    quoin_simd *e = state;
    if (node->op == QUOIN_OP_BLOCK)
        LINE("__label__ after%u;", node->id);
}

static void write_lanes(quoin_simd *e, const inputs *all, const char *opening) {
    const quoin_ir_node *loop = all->around.loop;
    const input *first = all->list.items, *end = first + all->list.count;
    quoin_simd_mask *outer = e->mask;
    const char *lanes = quoin_simd_mask_bits(e, outer);
    /* Counting is quicker than finding the next bit, unless the idle lanes are hard to predict. */
    if (outer->follows_data)
        OPEN("%s{ FOR_LANES(%s) {", opening, lanes);
    else
        OPEN("%s{ ROLLED for (u64 l = 0; l < %u; l++) if (LIKELY(%s >> l & 1)) {", opening,
             e->bundle.width, lanes);
    LINE("__label__ after%u;", loop->id);
    quoin_ir_walk(&loop->body, declare_label, e);
    for (const input *in = first; in != end; in++)
        copy_in(e, in);
    e->is_serial = true;
    e->mask = quoin_simd_mask_from_bits(e, "1u << l");
    OPEN("{");
    quoin_simd_write_nodes(e, loop, loop->next);
    CLOSE();
    e->mask = outer;
    e->is_serial = false;
    for (const input *in = first; in != end; in++) {
        if (in->state.is_output)
            copy_out(e, in);
        e->shapes[in->node->id] = in->shape;
        e->nodes[in->node->id] = in->state;
    }
    CLOSE();
    LINE("}");
}

static void restore_check(void *state, quoin_ir_node *node) {
    quoin_simd *e = state;
    e->nodes[node->id].is_checked_at_entry = false;
}

/* The copy for bundles that pass the check at the loop's entry. It does not poll. */
static void write_quick_lanes(quoin_simd *e, const inputs *all, const char *test) {
    quoin_simd_node *own = &e->nodes[all->around.loop->id], planned = *own;
    own->polls_before = own->polls_each_trip = false;
    own->strip_exit = NULL;
    write_lanes(e, all, TEXT("if (LIKELY(%s)) ", test));
    *own = planned;
    quoin_ir_walk(&all->around.loop->body, restore_check, e);
}

void quoin_simd_write_serially(quoin_simd *e, const quoin_ir_node *loop) {
    inputs all = {.around = {.e = e, .loop = loop}};
    quoin_simd_include(e, QUOIN_SIMD_SERIAL);
    quoin_ir_walk(&loop->body, find_inputs, &all);
    input *first = all.list.items, *end = first + all.list.count;
    OPEN("{");
    quoin_simd_mask_bits(e, e->mask);
    for (input *in = first; in != end; in++)
        in->holder = (in->node->op == QUOIN_OP_VAR ? hold_variable : hold_value)(e, in->node);
    const char *test = quoin_simd_check_at_entry(e, loop);
    for (input *in = first; in != end; in++) {
        in->shape = e->shapes[in->node->id];
        in->state = e->nodes[in->node->id];
    }
    make_uniform(e, loop);
    e->nodes[loop->id].inner_loop = loop;
    quoin_ir_walk(&loop->body, make_inner_uniform, &all.around);
    if (test)
        write_quick_lanes(e, &all, test);
    write_lanes(e, &all, test ? "else " : "");
    for (const input *in = first; in != end; in++)
        if (in->state.is_output)
            reload(e, in);
    CLOSE();
    quoin_simd_poll_if(e, test != NULL);
}
