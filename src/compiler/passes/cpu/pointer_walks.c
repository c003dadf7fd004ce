/* pointer_walks.c: splits a pointer that all lanes move alike into its start and a shared distance.
 *
 * In `for (p = a + i * n, end = p + n; p < end; p++)`, p is a variable of 64-bit lanes, which hides
 * the form of its start from the accesses, and makes the loop seem divergent. As start + distance,
 * it is an offset like that of a[i * n + k], and the start cancels in the comparison.
 */
#include "compiler/ir/transform.h"
#include "compiler/passes/cpu/shape.h"
#include "compiler/passes/passes.h"

enum { MAX_DEPTH = 8 };

typedef quoin_ir_node node;

/* A value is base + distance, where the distance is uniform. */
typedef struct parts {
    node *base, *distance; /* a NULL distance is 0 */
    bool walks;            /* it comes from a variable that is split */
} parts;

typedef struct note {
    node *start; /* of a VAR that is split, which then holds how far it has moved */
    node *moved; /* of a GET of such a VAR: the GET that now reads that */
    parts parts;
} note;

typedef struct walker {
    const quoin_shape *shapes;
    uint32_t node_count; /* later nodes are the walker's own */
    note *notes;
    bool has_candidate;
} walker;

static bool is_uniform(const walker *w, const node *n) {
    return quoin_ir_is_const(n) ||
           (n->id < w->node_count && w->shapes[n->id].kind == QUOIN_SHAPE_UNIFORM);
}

/* Which operand a sum or difference moves by a uniform amount, or -1. */
static int moved_operand(const walker *w, const node *n) {
    if (n->op != QUOIN_OP_ADD && n->op != QUOIN_OP_SUB)
        return -1;
    if (is_uniform(w, n->operands[1]))
        return 0;
    return n->op == QUOIN_OP_ADD && is_uniform(w, n->operands[0]) ? 1 : -1;
}

/* A start that is loaded belongs to a ragged loop, whose code needs the counter as it is. */
static bool may_be_loaded(const walker *w, const node *n, uint32_t depth) {
    if (quoin_shape_of(w->shapes, n).kind != QUOIN_SHAPE_VARYING)
        return false;
    if (!depth || !quoin_ir_has(n, QUOIN_IR_PURE))
        return true;
    for (uint32_t i = 0; i < n->operand_count; i++)
        if (may_be_loaded(w, n->operands[i], depth - 1))
            return true;
    return false;
}

static bool is_shared_step(const walker *w, const node *set) {
    const node *value = set->operands[0];
    for (int moved; (moved = moved_operand(w, value)) >= 0;)
        value = value->operands[moved];
    return value->op == QUOIN_OP_GET && value->target == set->target &&
           !w->shapes[set->id].is_divergent;
}

static void find_walks(void *state, node *n) {
    walker *w = state;
    if (n->op == QUOIN_OP_VAR && n->type == QUOIN_IR_I64 &&
        quoin_shape_of(w->shapes, n->operands[0]).kind == QUOIN_SHAPE_VARYING &&
        !may_be_loaded(w, n->operands[0], MAX_DEPTH))
        w->notes[n->id].start = n->operands[0];
    else if (n->op == QUOIN_OP_SET && !is_shared_step(w, n))
        w->notes[n->target->id].start = NULL;
}

static void find_candidate(void *state, node *n) {
    walker *w = state;
    w->has_candidate |=
        n->op == QUOIN_OP_VAR && n->type == QUOIN_IR_I64 && !quoin_ir_is_const(n->operands[0]);
}

static parts parts_of(const walker *w, node *n) {
    return quoin_ir_is_const(n) || !w->notes[n->id].parts.base ? (parts){.base = n}
                                                               : w->notes[n->id].parts;
}

static node *distance_of(quoin_ir_builder *b, parts value) {
    return value.distance ? value.distance : quoin_ir_const(b, QUOIN_IR_I64, 0);
}

/* The value that a SET of a split variable assigns, less the start. */
static node *without_start(const walker *w, quoin_ir_builder *b, const node *value) {
    if (w->notes[value->id].moved)
        return w->notes[value->id].moved;
    int moved = moved_operand(w, value);
    QUOIN_ASSERT(moved >= 0);
    return quoin_ir_binary(b, value->op, without_start(w, b, value->operands[moved]),
                           value->operands[!moved]);
}

static void rewrite_get(walker *w, quoin_ir_builder *b, node *get, node *start) {
    note *own = &w->notes[get->id];
    own->moved = quoin_ir_get(b, get->target);
    own->parts = parts_of(w, start);
    own->parts.distance = quoin_ir_binary(b, QUOIN_OP_ADD, own->moved, distance_of(b, own->parts));
    own->parts.walks = true;
    get->op = QUOIN_OP_ADD;
    get->target = NULL;
    get->operand_count = 2;
    get->operands =
        quoin_arena_copy(&b->context->arena, (node *[]){start, own->moved}, 2 * sizeof(node *));
}

static void rewrite_binary(walker *w, quoin_ir_builder *b, node *n) {
    parts x = parts_of(w, n->operands[0]), y = parts_of(w, n->operands[1]);
    parts *own = &w->notes[n->id].parts;
    int moved = moved_operand(w, n);
    bool cancels = n->op == QUOIN_OP_SUB || n->op == QUOIN_OP_EQ || n->op == QUOIN_OP_NE;
    if (moved >= 0) {
        *own = moved ? y : x;
        own->distance = quoin_ir_binary(b, n->op, distance_of(b, *own), n->operands[!moved]);
    } else if (cancels && x.base == y.base && (x.walks || y.walks)) {
        n->operands[0] = distance_of(b, x);
        n->operands[1] = distance_of(b, y);
    }
}

/* Nodes change in place, so they keep their ids. Most distances end up as dead code. */
static node *rewrite(void *state, quoin_ir_builder *b, node *n) {
    walker *w = state;
    node *start = n->target ? w->notes[n->target->id].start : NULL;
    if (w->notes[n->id].start) {
        n->operands[0] = quoin_ir_const(b, QUOIN_IR_I64, 0);
        n->interval = quoin_ir_full_interval(QUOIN_IR_I64);
    } else if (start && n->op == QUOIN_OP_GET) {
        rewrite_get(w, b, n, start);
    } else if (start) {
        n->operands[0] = without_start(w, b, n->operands[0]);
    } else if (n->operand_count == 2 && n->operands[0]->type == QUOIN_IR_I64 && !is_uniform(w, n)) {
        rewrite_binary(w, b, n);
    }
    return n;
}

void quoin_split_walks(quoin_job *job, quoin_ir_function *entry) {
    walker w = {.node_count = entry->node_count};
    quoin_ir_walk(&entry->body, find_candidate, &w);
    if (!w.has_candidate)
        return;
    w.shapes = quoin_shapes_find(job->context, entry, job->program.simd.bundle);
    w.notes = QUOIN_NEW_ARRAY(job->arena, note, w.node_count);
    quoin_ir_walk(&entry->body, find_walks, &w);
    bool splits = false;
    for (uint32_t id = 0; id < w.node_count; id++)
        splits |= w.notes[id].start != NULL;
    if (!splits)
        return;
    quoin_ir_transform(job->context, entry, rewrite, &w);
    quoin_remove_dead_code(job, entry);
}
