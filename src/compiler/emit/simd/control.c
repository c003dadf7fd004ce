/* control.c: variables and control flow within one bundle.
 *
 * Uniform control flow is plain C. A divergent IF runs both branches, each under its own mask. A
 * divergent EXIT adds its lanes to gone<id> of its target, and they stay out of the mask until that
 * target ends.
 */
#include "compiler/emit/simd/simd.h"

/* A branch of at most this many cheap nodes costs less than the test for skipping it. */
enum { MAX_UNGUARDED_NODES = 6 };
enum { MAX_UNROLLED_TRIPS = 34, MAX_UNROLLED_STATEMENTS = 300 };
/* gcc's time for a basic block can grow with the square of its length, so none is much longer than
 * this much text. */
enum { STRETCH_BYTES = 16 << 10 };

/* ---- Variables ---- */

static void write_assignment(quoin_simd *e, const quoin_ir_node *node) {
    const quoin_ir_node *variable = node->op == QUOIN_OP_VAR ? node : node->target;
    const quoin_ir_node *value = node->operands[0];
    quoin_shape held = e->shapes[variable->id], given = quoin_shape_of(e->shapes, value);
    quoin_ir_type type = variable->type;
    uint32_t id = variable->id;
    bool declares = node == variable && !e->nodes[id].is_saved;
    bool is_partial = node != variable && e->shapes[node->id].is_divergent;
    if (held.kind == QUOIN_SHAPE_VARYING) {
        const char *prefix = declares ? TEXT("%s ", quoin_simd_vector_type(type)) : "";
        for (uint32_t k = 0; k < quoin_simd_piece_count(e, type); k++) {
            const char *name = TEXT("x%u_%u", id, k), *piece = quoin_simd_piece(e, value, k);
            LINE("%s%s = %s;", prefix, name,
                 is_partial ? quoin_simd_blend(e, type, k, piece, name) : piece);
        }
        return;
    }
    const char *prefix = declares ? TEXT("%s ", quoin_simd_scalar_type(type)) : "";
    if (held.kind == QUOIN_SHAPE_BITS) {
        const char *bits = quoin_simd_bits(e, value);
        if (is_partial)
            bits = TEXT("pick_M(%s, %s, x%u)", quoin_simd_mask_bits(e, e->mask), bits, id);
        LINE("%sx%u = %s;", prefix, id, bits);
    } else {
        /* The shapes differ only for an initial value that is never read. */
        LINE("%sx%u = %s;", prefix, id,
             given.kind == held.kind ? quoin_simd_scalar(e, value) : "0");
    }
}

static void write_get(quoin_simd *e, const quoin_ir_node *node) {
    uint32_t id = node->target->id;
    switch (quoin_simd_kind(e, node)) {
    case QUOIN_SHAPE_VARYING:
        for (uint32_t k = 0; k < quoin_simd_piece_count(e, node->type); k++)
            quoin_simd_define_piece(e, node, k, TEXT("x%u_%u", id, k));
        break;
    case QUOIN_SHAPE_BITS: quoin_simd_define_bits(e, node, TEXT("x%u", id)); break;
    default: quoin_simd_define_scalar(e, node, TEXT("x%u", id)); break;
    }
}

/* ---- Nodes without a body ---- */

static void write_exit(quoin_simd *e, const quoin_ir_node *node) {
    quoin_simd_node *target = &e->nodes[node->target->id];
    target->latest_exit = ++e->next_id;
    if (target->has_barrier) {
        quoin_simd_leave_phase(e, node);
    } else if (e->shapes[node->id].is_divergent) {
        LINE("gone%u |= %s;", node->target->id, quoin_simd_mask_bits(e, e->mask));
        target->exit_count++;
    } else {
        LINE("goto after%u;", node->target->id);
    }
}

static void write_parameter(quoin_simd *e, const quoin_ir_node *node) {
    uint32_t index = (uint32_t)node->immediate;
    if (quoin_simd_kind(e, node) != QUOIN_SHAPE_VARYING)
        quoin_simd_define_scalar(e, node, TEXT("a%u", index));
    else
        for (uint32_t k = 0; k < quoin_simd_piece_count(e, node->type); k++)
            quoin_simd_define_piece(e, node, k, TEXT("a%u_%u", index, k));
}

static void write_return(quoin_simd *e, const quoin_ir_node *node) {
    const quoin_ir_node *value = node->operands[0];
    const char *first = quoin_simd_piece(e, value, 0);
    if (quoin_simd_is_wide(value->type))
        LINE("return (PAIR){(VL)%s, (VL)%s};", first, quoin_simd_piece(e, value, 1));
    else
        LINE("return %s;", first);
}

/* A LOAD or CALL leaves value number i in the C variables w<id>_<i>, or w<id>_<i>_<piece>. */
static void write_extract(quoin_simd *e, const quoin_ir_node *node) {
    const char *name = TEXT("w%u_%u", node->operands[0]->id, (uint32_t)node->immediate);
    if (quoin_simd_is_uniform(e, node))
        quoin_simd_define_scalar(e, node, name);
    else
        for (uint32_t k = 0; k < quoin_simd_piece_count(e, node->type); k++)
            quoin_simd_define_piece(e, node, k, TEXT("%s_%u", name, k));
}

static void write_fault(quoin_simd *e, const quoin_ir_node *node) {
    const char *place = quoin_simd_first_place(e, node);
    LINE("fault(%s, %u, %s);", place, node->site, quoin_simd_first(e, node->operands[0]));
}

void quoin_simd_write_simple(quoin_simd *e, const quoin_ir_node *node) {
    switch (node->op) {
    case QUOIN_OP_PARAM: write_parameter(e, node); break;
    case QUOIN_OP_CALL:
        (node->callee->is_pure ? quoin_simd_write_pure : quoin_simd_call_procedure)(e, node);
        break;
    case QUOIN_OP_EXTRACT: write_extract(e, node); break;
    case QUOIN_OP_VAR:
    case QUOIN_OP_SET: write_assignment(e, node); break;
    case QUOIN_OP_GET: write_get(e, node); break;
    case QUOIN_OP_EXIT: write_exit(e, node); break;
    case QUOIN_OP_RETURN:
        (e->function->is_pure ? write_return : quoin_simd_write_results)(e, node);
        break;
    case QUOIN_OP_ALLOCATE: e->roots[node->root->index].declared_under = e->mask; break;
    case QUOIN_OP_MATRIX_IN:
    case QUOIN_OP_MATRIX_OUT:
    case QUOIN_OP_SUB_BARRIER: break;
    case QUOIN_OP_LOAD:
    case QUOIN_OP_STORE:
    case QUOIN_OP_ATOMIC: quoin_simd_write_access(e, node); break;
    case QUOIN_OP_FENCE: LINE("__atomic_thread_fence(__ATOMIC_SEQ_CST);"); break;
    case QUOIN_OP_FAULT: write_fault(e, node); break;
    case QUOIN_OP_GLOBAL_ID:
    case QUOIN_OP_LOCAL_ID:
    case QUOIN_OP_GROUP_ID:
    case QUOIN_OP_GROUP_COUNT:
    case QUOIN_OP_LANE:
    case QUOIN_OP_SUB_GROUP_ID: quoin_simd_write_id(e, node); break;
    default:
        if (quoin_ir_has(node, QUOIN_IR_CONVERGENT))
            quoin_simd_write_collective(e, node);
        else
            quoin_simd_write_pure(e, node);
        break;
    }
}

/* ---- Constructs ---- */

static void write_scope(quoin_simd *e, const quoin_ir_block *block, quoin_simd_mask *mask) {
    quoin_simd_mask *outer = e->mask;
    e->mask = mask;
    quoin_simd_write_nodes(e, block->first, NULL);
    e->mask = outer;
    CLOSE();
}

/* Whether the block is short, and harmless when no lane is active. */
static bool can_run_idle(const quoin_simd *e, const quoin_ir_block *block) {
    uint32_t count = 0;
    QUOIN_IR_EACH (node, block) {
        switch (node->op) {
        case QUOIN_OP_GET:
        case QUOIN_OP_EXIT: continue;
        case QUOIN_OP_SET:
            if (quoin_simd_kind(e, node->target) < QUOIN_SHAPE_BITS)
                return false;
            break;
        default:
            if (!quoin_ir_has(node, QUOIN_IR_PURE) || quoin_ir_has(node, QUOIN_IR_SLOW))
                return false;
        }
        count++;
    }
    return count <= MAX_UNGUARDED_NODES;
}

static void write_branch(quoin_simd *e, const quoin_ir_block *block, quoin_simd_mask *mask) {
    if (!block->first)
        return;
    if (can_run_idle(e, block))
        OPEN("{");
    else
        OPEN("if (%s) {", quoin_simd_mask_any(e, mask));
    write_scope(e, block, mask);
}

static uint32_t count_exits(const quoin_simd *e) {
    uint32_t count = 0;
    for (const quoin_simd_target *target = e->targets; target; target = target->outer)
        count += e->nodes[target->node->id].exit_count;
    return count;
}

/* The mask without the lanes that have left the enclosing constructs since next_id had this value.
 */
static quoin_simd_mask *without_gone(quoin_simd *e, uint32_t since) {
    const char *bits = quoin_simd_mask_bits(e, e->mask);
    for (const quoin_simd_target *target = e->targets; target; target = target->outer) {
        const quoin_simd_node *node = &e->nodes[target->node->id];
        if (node->exit_count && node->latest_exit > since)
            bits = TEXT("%s & ~gone%u%s", bits, target->node->id, node->has_barrier ? "[p]" : "");
    }
    quoin_simd_mask *mask = quoin_simd_mask_from_bits(e, bits);
    mask->follows_data = true;
    return mask;
}

/* If one branch always exits, returns the other's mask, which then holds after the IF. Else
 * NULL. */
static quoin_simd_mask *write_if(quoin_simd *e, const quoin_ir_node *node) {
    const quoin_ir_node *condition = node->operands[0];
    if (!e->shapes[node->id].is_divergent) {
        bool ends_strip = e->targets && e->nodes[e->targets->node->id].strip_exit == node;
        if (ends_strip)
            quoin_simd_open_strip_end(e, node);
        OPEN("if (%s) {", quoin_simd_scalar(e, condition));
        write_scope(e, &node->body, e->mask);
        if (ends_strip)
            quoin_simd_close_strip_end(e, node);
        if (node->otherwise.first) {
            OPEN("else {");
            write_scope(e, &node->otherwise, e->mask);
        }
        return NULL;
    }
    quoin_simd_mask *taken = quoin_simd_mask_where(e, condition, true);
    quoin_simd_mask *other = quoin_simd_mask_where(e, condition, false);
    uint32_t before = count_exits(e);
    write_branch(e, &node->body, taken);
    uint32_t between = count_exits(e);
    write_branch(e, &node->otherwise, other);
    if (quoin_ir_block_ended(&node->body) && between == count_exits(e))
        return other;
    return quoin_ir_block_ended(&node->otherwise) && before == between ? taken : NULL;
}

static bool write_sequence(quoin_simd *e, const quoin_ir_node *first, const quoin_ir_node *end,
                           const char *label);

/* An upper bound on the trips of a small, straight loop that is worth unrolling whole; else 0. */
static uint32_t unrolled_trips(const quoin_simd *e, const quoin_ir_node *loop) {
    uint64_t statements = 0, trips = 0;
    QUOIN_IR_EACH (node, &loop->body) {
        if (node->op == QUOIN_OP_IF && node->body.first && node->body.first->op == QUOIN_OP_EXIT &&
            !node->otherwise.first)
            continue;
        if (node->body.first || node->otherwise.first || node->access.checks ||
            (quoin_ir_is_access(node) && !e->mask->is_full))
            return 0;
        if (node->op != QUOIN_OP_GET && quoin_simd_kind(e, node) == QUOIN_SHAPE_VARYING)
            statements += quoin_simd_piece_count(e, node->type);
        const quoin_ir_node *next = node->op == QUOIN_OP_SET ? node->operands[0] : NULL;
        if (next && next->op == QUOIN_OP_ADD && quoin_simd_is_uniform(e, node->target) &&
            next->operands[0]->target == node->target && quoin_ir_is_const(next->operands[1]) &&
            next->operands[1]->immediate == 1)
            trips = (uint64_t)next->interval.max - (uint64_t)next->interval.min + 2;
    }
    bool is_small = trips <= MAX_UNROLLED_TRIPS && trips * statements <= MAX_UNROLLED_STATEMENTS;
    return is_small && loop->immediate != QUOIN_IR_NEVER_UNROLL ? (uint32_t)trips : 0;
}

/* A loop that loses lanes keeps its mask both as bits and as vectors. The C compiler drops
 * whichever is unused. */
static void write_loop(quoin_simd *e, const quoin_ir_node *node) {
    quoin_simd_mask *outer = e->mask, *live = NULL;
    uint32_t pieces = quoin_simd_piece_count(e, QUOIN_IR_BOOL);
    if (e->shapes[node->id].loses_lanes) {
        live = quoin_simd_mask_from_bits(e, quoin_simd_mask_bits(e, outer));
        for (uint32_t k = 0; k < pieces; k++)
            LINE("M m%u_%u = %s;", live->id, k, quoin_simd_mask_piece(e, outer, k));
        live->pieces_scope = e->scope;
        live->follows_data = outer->follows_data;
        live->is_carried = true;
        e->mask = live;
    }
    if (e->nodes[node->id].strip_exit)
        quoin_simd_begin_strip(e, e->nodes[node->id].strip_exit);
    uint32_t trips = live ? 0 : unrolled_trips(e, node);
    if (trips > 1)
        LINE("_Pragma(\"GCC unroll %u\")", trips);
    OPEN("%s {", quoin_simd_loop_head(e));
    write_sequence(e, node->body.first, NULL, TEXT("after%u", node->id));
    if (quoin_ir_block_ended(&node->body)) {
        LINE("break;");
    } else if (live) {
        const char *bits = quoin_simd_mask_bits(e, e->mask);
        for (uint32_t k = 0; k < pieces; k++)
            LINE("m%u_%u = %s;", live->id, k, quoin_simd_mask_piece(e, e->mask, k));
        LINE("m%u = %s;", live->id, bits);
    }
    quoin_simd_poll_if(e, e->nodes[node->id].polls_each_trip);
    CLOSE();
    e->mask = outer;
}

static void write_target(quoin_simd *e, const quoin_ir_node *node) {
    quoin_simd_target target = {e->targets, node};
    e->targets = &target;
    OPEN("{");
    if (e->shapes[node->id].is_divergent)
        LINE("u32 gone%u = 0;", node->id);
    if (node->op == QUOIN_OP_LOOP) {
        write_loop(e, node);
        CLOSE();
    } else {
        write_scope(e, &node->body, e->mask);
    }
    LINE("after%u:;", node->id);
    e->targets = target.outer;
}

/* The code jumps to the label once no lane is active. Returns whether it has any such jump. */
static bool write_sequence(quoin_simd *e, const quoin_ir_node *first, const quoin_ir_node *end,
                           const char *label) {
    bool jumps = false;
    for (const quoin_ir_node *node = first; node != end; node = node->next) {
        quoin_simd_poll_if(e, e->nodes[node->id].polls_before);
        if (!quoin_ir_has(node, QUOIN_IR_BODY)) {
            size_t stretch = e->body.size / STRETCH_BYTES;
            if (!quoin_simd_is_lazy(e, node))
                quoin_simd_write_simple(e, node);
            if (e->body.size / STRETCH_BYTES != stretch)
                LINE("END_BASIC_BLOCK;");
            quoin_simd_poll_if(e, e->nodes[node->id].polls_after);
            if (e->nodes[node->id].is_saved && node->op != QUOIN_OP_VAR)
                quoin_simd_save(e, node);
            continue;
        }
        uint32_t before = count_exits(e), since = e->next_id;
        quoin_simd_mask *rest = NULL;
        if (node->op == QUOIN_OP_IF)
            rest = write_if(e, node);
        else if (node->op == QUOIN_OP_LOOP && quoin_simd_suits_serial(e, node))
            quoin_simd_write_serially(e, node);
        else
            write_target(e, node);
        if (count_exits(e) != before) {
            e->mask = rest ? rest : without_gone(e, since);
            LINE("if (!%s) goto %s;", quoin_simd_mask_any(e, e->mask), label);
            jumps = true;
        }
    }
    return jumps;
}

void quoin_simd_write_nodes(quoin_simd *e, const quoin_ir_node *first, const quoin_ir_node *end) {
    const char *label = TEXT("idle%u", e->next_id++);
    if (write_sequence(e, first, end, label))
        LINE("%s:;", label);
}
