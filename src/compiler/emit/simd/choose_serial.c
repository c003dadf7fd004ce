/* choose_serial.c: which loops run one lane at a time (serial.c).
 *
 * They are loops in which each lane walks through memory of its own, with too little arithmetic to
 * pay for the gathers and scatters of lockstep:
 * - A ragged loop, whose trips depend on data. A gather costs as much for one active lane as for
 * all, and the longest run would set the number of trips.
 * - A loop along a row for each lane, unless it only reads the row, through a window (gather.c).
 * - A loop around divergent ones of those, if it gathers too.
 */
#include "compiler/emit/simd/simd.h"
#include "compiler/ir/transform.h"

enum {
    MAX_WALK_STEP = 32,   /* bytes from trip to trip */
    MAX_NEAR_STRIDE = 16, /* bytes from lane to lane */
    /* A gather of one register takes about as long as scalar code needs for this many operations
     * in each lane, if half of the lanes are active. A scatter counts as two. */
    OPERATIONS_PER_GATHER = 8,
    LOOP_OPERATIONS = 2 /* the test and the step */
};

/* The counts leave out inner loops. */
typedef struct survey {
    quoin_simd *e;
    const quoin_ir_node *loop;
    bool is_ragged;
    uint32_t gathers, operations;
    bool walks, has_atomic, is_unfit;
} survey;

static bool is_inside(const survey *s, const quoin_ir_node *node) {
    return node == s->loop || s->e->nodes[node->id].inner_loop == s->loop;
}

static void note_inside(void *state, quoin_ir_node *node) {
    const survey *s = state;
    s->e->nodes[node->id].inner_loop = s->loop;
}

void quoin_simd_mark_inside(quoin_simd *e, const quoin_ir_node *loop) {
    quoin_ir_walk(&loop->body, note_inside, &(survey){.e = e, .loop = loop});
}

static void check_fitness(void *state, quoin_ir_node *node) {
    survey *s = state;
    /* Such as an id, whose scalar form is that of lane 0. */
    bool is_source = quoin_ir_has(node, QUOIN_IR_PURE) && !node->operand_count &&
                     !quoin_simd_is_uniform(s->e, node);
    s->is_unfit |= is_source || quoin_ir_has(node, QUOIN_IR_CONVERGENT) ||
                   node->op == QUOIN_OP_CALL || quoin_ir_is_tile(node->type) ||
                   (node->op == QUOIN_OP_EXTRACT && !is_inside(s, node->operands[0]));
    for (uint32_t i = 0; i < node->operand_count; i++)
        s->is_unfit |= quoin_ir_is_tile(node->operands[i]->type);
    /* Such a loop's variables may be scalars, so every lane must take all of its trips. */
    if (node->op == QUOIN_OP_EXIT && !s->e->shapes[s->loop->id].is_divergent)
        s->is_unfit |= !is_inside(s, node->target);
    s->has_atomic |= node->op == QUOIN_OP_ATOMIC;
    if (quoin_ir_is_access(node))
        s->is_unfit |= node->op == QUOIN_OP_ATOMIC ? node->root->kind == QUOIN_ROOT_PRIVATE
                                                   : node->access.is_volatile;
}

static bool is_gather(const survey *s, const quoin_ir_node *node) {
    int64_t stride = quoin_simd_lane_stride(s->e, node->operands[0]);
    if (s->is_ragged)
        return stride == QUOIN_SIMD_NO_STEP;
    int64_t near = QUOIN_MAX(MAX_NEAR_STRIDE, node->access.element_size * node->access.lanes);
    return (stride < -near || stride > near) && !quoin_simd_suits_window(s->e, node);
}

static void survey_access(survey *s, const quoin_ir_node *node) {
    int32_t step = quoin_simd_trip_step(s->e, node->operands[0]);
    if (!is_gather(s, node)) {
        s->operations += 2u * node->access.lanes;
        return;
    }
    bool is_double =
        node->op == QUOIN_OP_STORE || (node->access.lanes > 1 && !quoin_simd_has_quads(node));
    s->gathers += is_double ? 2 : 1;
    s->walks |= step && step >= -MAX_WALK_STEP && step <= MAX_WALK_STEP &&
                node->root->kind != QUOIN_ROOT_PRIVATE;
}

static bool is_ragged(const quoin_simd *e, const quoin_ir_node *loop) {
    return e->shapes[loop->id].is_divergent && loop->loop_flags & QUOIN_IR_LOOP_DATA_DEPENDENT;
}

static void survey_block(survey *s, const quoin_ir_block *block) {
    QUOIN_IR_EACH (node, block) {
        if (node->op == QUOIN_OP_LOOP) {
            s->walks = true;
            s->is_unfit = s->is_unfit || s->has_atomic || !s->e->shapes[node->id].is_divergent ||
                          !quoin_simd_suits_serial(s->e, node);
            continue;
        }
        if (quoin_ir_is_access(node))
            survey_access(s, node);
        else if (quoin_ir_has(node, QUOIN_IR_PURE) && node->op != QUOIN_OP_EXTRACT &&
                 !s->e->nodes[node->id].deferral)
            s->operations++;
        survey_block(s, &node->body);
        survey_block(s, &node->otherwise);
    }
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

bool quoin_simd_suits_serial(quoin_simd *e, const quoin_ir_node *loop) {
    if (e->is_serial)
        return false;
    quoin_simd_find_steps(e, loop);
    survey s = {.e = e, .loop = loop, .is_ragged = is_ragged(e, loop)};
    quoin_simd_mark_inside(e, loop);
    quoin_ir_walk(&loop->body, check_fitness, &s);
    quoin_simd_target target = {e->targets, loop};
    e->targets = &target;
    survey_block(&s, &loop->body);
    e->targets = target.outer;
    return s.walks && s.gathers && !s.is_unfit &&
           s.operations <= OPERATIONS_PER_GATHER * s.gathers + LOOP_OPERATIONS &&
           (!s.has_atomic || (s.is_ragged && is_counted(&s)));
}
