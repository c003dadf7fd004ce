/* serial.c: loops that run one lane at a time, in scalar code. choose_serial.c says which.
 *
 * Such a loop is written as a plain C loop inside a loop over the active lanes.
 *
 * The rest of the emitter writes the body. For that, all its nodes become uniform, and the mask
 * holds lane l alone. Values and variables from outside get scalar copies under their usual names,
 * and are uniform until the loop ends. An EXIT that leaves more than the loop stays divergent.
 *
 * A divergent counted loop is written twice. The first copy has no polls, and fewer checks: see
 * entry_check.c. If its trips are independent, it begins with several at a time: see along.c.
 */
#include "compiler/emit/simd/simd.h"
#include "compiler/ir/transform.h"

/* A value or a variable from outside the loop. */
typedef struct input {
    const quoin_ir_node *node;
    quoin_shape shape;
    quoin_simd_node state;
    const char *holder; /* a C array of its lanes, or its bits, or lane 0's scalar */
    const char *result; /* where the lanes leave an output */
} input;

typedef struct inputs {
    quoin_simd *e;
    const quoin_ir_node *loop;
    QUOIN_LIST(input) list;
} inputs;

static bool is_inside(const inputs *all, const quoin_ir_node *node) {
    return node == all->loop || all->e->nodes[node->id].inner_loop == all->loop;
}

static void add_input(inputs *all, const quoin_ir_node *node, bool is_output) {
    quoin_simd *e = all->e;
    if (quoin_ir_is_const(node) || is_inside(all, node))
        return;
    quoin_simd_node *own = &e->nodes[node->id];
    if (own->input_of != all->loop) {
        own->input_of = all->loop;
        own->is_output = false;
        QUOIN_PUSH(&e->context->arena, all->list, (input){.node = node});
    }
    own->is_output |= is_output;
}

/* In a divergent loop, a SET is divergent too if its variable is read afterwards: see shape.h. */
static void find_inputs(void *state, quoin_ir_node *node) {
    const inputs *all = state;
    for (uint32_t i = 0; i < node->operand_count; i++)
        add_input(state, node->operands[i], false);
    if (node->op == QUOIN_OP_GET || node->op == QUOIN_OP_SET)
        add_input(state, node->target,
                  node->op == QUOIN_OP_SET && (all->e->shapes[node->id].is_divergent ||
                                               !all->e->shapes[all->loop->id].is_divergent));
}

static void make_uniform(quoin_simd *e, const quoin_ir_node *node) {
    quoin_simd_node *own = &e->nodes[node->id];
    e->shapes[node->id] = (quoin_shape){.kind = QUOIN_SHAPE_UNIFORM};
    own->deferral = own->prediction_depth = 0;
    own->is_predicted = false;
    own->pieces_scope = own->bits_scope = NULL;
}

static void make_inner_uniform(void *state, quoin_ir_node *node) {
    const inputs *all = state;
    if (node->op != QUOIN_OP_EXIT || is_inside(all, node->target))
        make_uniform(all->e, node);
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
    if (in->shape.kind < QUOIN_SHAPE_BITS)
        LINE("%s = x%u%s;", in->result, in->node->id,
             in->shape.stride ? TEXT(" - l * 0x%" PRIx64 "ull", (uint64_t)in->shape.stride) : "");
    else if (in->node->type == QUOIN_IR_BOOL)
        LINE("%s = (%s & ~(1u << l)) | x%u << l;", in->result, in->result, in->node->id);
    else
        LINE("%s[l] = x%u;", in->result, in->node->id);
}

static void reload(quoin_simd *e, const input *in) {
    const quoin_ir_node *variable = in->node;
    if (in->shape.kind != QUOIN_SHAPE_VARYING) {
        LINE("x%u = %s;", variable->id, in->result);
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
    if (node->op == QUOIN_OP_BLOCK || node->op == QUOIN_OP_LOOP)
        LINE("__label__ after%u;", node->id);
}

/* The quick copy is for bundles that pass the check at the loop's entry. */
typedef enum copy { COPY_ONLY, COPY_QUICK, COPY_CAREFUL } copy;

static void write_one_lane(quoin_simd *e, const quoin_ir_node *loop, copy which) {
    quoin_simd_node *own = &e->nodes[loop->id], planned = *own;
    if (which == COPY_QUICK)
        quoin_simd_prefetch_rows(e, loop);
    bool is_short = which != COPY_CAREFUL && quoin_simd_write_along(e, loop);
    is_short |= which == COPY_QUICK;
    /* The poll before a loop in strips has been made for the whole bundle. */
    own->polls_before &= !is_short && !own->strip_exit;
    if (is_short) {
        own->polls_each_trip = false;
        own->strip_exit = NULL;
    }
    quoin_simd_mask *outer = e->mask;
    quoin_simd_keep_store(e, loop);
    if (which == COPY_QUICK)
        quoin_simd_widen_counter(e, loop);
    e->is_serial = true;
    e->mask = quoin_simd_mask_from_bits(e, "1u << l");
    OPEN("{");
    quoin_simd_write_nodes(e, loop, loop->next);
    CLOSE();
    e->mask = outer;
    e->is_serial = false;
    e->kept_store = e->wide_exit = NULL;
    *own = planned;
}

static void write_lanes(quoin_simd *e, const inputs *all, const char *opening, copy which) {
    const quoin_ir_node *loop = all->loop;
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
    write_one_lane(e, loop, which);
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

void quoin_simd_write_serially(quoin_simd *e, const quoin_ir_node *loop) {
    inputs all = {.e = e, .loop = loop};
    quoin_simd_include(e, QUOIN_SIMD_SERIAL);
    quoin_simd_mark_inside(e, loop);
    quoin_ir_walk(&loop->body, find_inputs, &all);
    input *first = all.list.items, *end = first + all.list.count;
    OPEN("{");
    quoin_simd_mask_bits(e, e->mask);
    for (input *in = first; in != end; in++)
        in->holder = (in->node->op == QUOIN_OP_VAR ? hold_variable : hold_value)(e, in->node);
    const char *test = e->shapes[loop->id].is_divergent && quoin_simd_find_steps(e, loop)
                           ? quoin_simd_check_at_entry(e, loop)
                           : NULL;
    for (input *in = first; in != end; in++) {
        in->shape = e->shapes[in->node->id];
        in->state = e->nodes[in->node->id];
        in->result =
            in->state.is_output && in->shape.kind < QUOIN_SHAPE_BITS
                ? quoin_simd_temporary(e, quoin_simd_scalar_type(in->node->type), in->holder)
                : in->holder;
    }
    make_uniform(e, loop);
    e->nodes[loop->id].inner_loop = loop;
    quoin_ir_walk(&loop->body, make_inner_uniform, &all);
    if (test) {
        write_lanes(e, &all, TEXT("if (LIKELY(%s)) ", test), COPY_QUICK);
        quoin_ir_walk(&loop->body, restore_check, e);
    }
    write_lanes(e, &all, test ? "else " : "", test ? COPY_CAREFUL : COPY_ONLY);
    for (const input *in = first; in != end; in++)
        if (in->state.is_output)
            reload(e, in);
    CLOSE();
    /* A copy that was found to be short has not polled. */
    quoin_simd_poll_if(e, test || e->nodes[loop->id].polls_each_trip);
}
