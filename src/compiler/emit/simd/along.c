/* along.c: inside a loop that runs one lane at a time, puts consecutive trips in a register's
 * lanes.
 *
 * That suits a work-item that maps a row of its own, as y[i * n + k] = f(x[i * n + k]) does in a
 * loop over k. This loop goes first, for as long as a whole register of trips is left. The scalar
 * loop does the rest.
 *
 * The body must be straight, and no trip may depend on another. So its only assignments step its
 * counters, at its end, and each root that it writes is accessed at one offset, which moves on by
 * the access's size. A slow path would take a lane for a work-item, so no access may report a
 * fault.
 */
#include "compiler/emit/simd/simd.h"

enum { MAX_NODES = 96 };

static bool is_outside(const quoin_simd *e, const quoin_ir_node *loop, const quoin_ir_node *node) {
    return quoin_ir_is_const(node) || e->nodes[node->id].inner_loop != loop;
}

/* What each trip adds to the variable: 0 if it is not assigned, or else QUOIN_SIMD_NO_STEP. */
static int64_t step_of(const quoin_ir_node *loop, const quoin_ir_node *variable) {
    int64_t step = 0;
    QUOIN_IR_EACH (node, &loop->body) {
        if (node->target != variable)
            continue;
        if (step)
            return QUOIN_SIMD_NO_STEP;
        if (node->op != QUOIN_OP_SET)
            continue;
        const quoin_ir_node *next = node->operands[0];
        if (next->op != QUOIN_OP_ADD || next->operands[0]->op != QUOIN_OP_GET ||
            next->operands[0]->target != variable || !quoin_ir_is_const(next->operands[1]) ||
            next->operands[1]->immediate - 1 >= UINT16_MAX)
            return QUOIN_SIMD_NO_STEP;
        step = quoin_ir_signed(next->operands[1]);
    }
    return step;
}

/* A prediction is not enough: where one fails, several trips may share an element. */
static bool is_affine(const quoin_simd *e, const quoin_ir_node *offset) {
    while (!quoin_ir_is_const(offset) && e->nodes[offset->id].deferral)
        offset = offset->operands[quoin_simd_is_uniform(e, offset->operands[0])];
    return quoin_simd_kind(e, offset) == QUOIN_SHAPE_AFFINE;
}

static bool is_independent(const quoin_simd *e, const quoin_ir_node *loop,
                           const quoin_ir_node *access) {
    int32_t bytes = access->access.element_size * access->access.lanes;
    if (access->root->kind == QUOIN_ROOT_PRIVATE ||
        (access->site && !e->nodes[access->id].is_checked_at_entry))
        return false;
    if (access->root->is_invariant || access->root->kind == QUOIN_ROOT_ARGUMENTS)
        return true;
    bool may_alias = e->program->manifest->variant.flags & QUOIN_VARIANT_ALIASED;
    QUOIN_IR_EACH (node, &loop->body)
        if (node->op == QUOIN_OP_STORE && (node->root == access->root || may_alias) &&
            (node->root != access->root || node->operands[0] != access->operands[0] ||
             !is_affine(e, node->operands[0]) ||
             quoin_simd_lane_stride(e, node->operands[0]) != bytes))
            return false;
    return true;
}

/* Gives the body the shapes that it has from trip to trip. False if it is not straight. */
static bool find_shapes(quoin_simd *e, const quoin_ir_node *loop, const quoin_ir_node *exit) {
    bool has_passed_exit = false;
    QUOIN_IR_EACH (node, &loop->body) {
        quoin_shape *shape = &e->shapes[node->id];
        has_passed_exit |= node == exit;
        if (node->op == QUOIN_OP_GET || node->op == QUOIN_OP_SET) {
            int64_t step = step_of(loop, node->target);
            if (step == QUOIN_SIMD_NO_STEP ||
                (step && node->op == QUOIN_OP_SET &&
                 (!has_passed_exit || is_outside(e, loop, node->operands[0]) ||
                  is_outside(e, loop, node->operands[0]->operands[0]))))
                return false;
            if (step && node->op == QUOIN_OP_GET)
                *shape = (quoin_shape){.kind = QUOIN_SHAPE_AFFINE, .stride = step};
        } else if (quoin_ir_has(node, QUOIN_IR_PURE) || node->op == QUOIN_OP_LOAD) {
            if (node->operand_count)
                *shape = quoin_shape_from_operands(e->shapes, e->bundle, node);
            if (node->op == QUOIN_OP_LOAD && !has_passed_exit && !quoin_simd_is_uniform(e, node))
                return false;
        } else if (node != exit && (node->op != QUOIN_OP_STORE || !has_passed_exit)) {
            return false;
        }
        e->nodes[node->id].trip_step = 0;
        quoin_simd_plan_node(e, node);
    }
    return true;
}

/* The loop's `if (limit <= counter) break`, or the same with <. Else NULL. */
static const quoin_ir_node *find_exit(const quoin_ir_node *loop) {
    const quoin_ir_node *exit = loop->body.first;
    while (exit && exit->op != QUOIN_OP_IF)
        exit = exit->next;
    if (!exit || exit->otherwise.first || !quoin_ir_block_ended(&exit->body))
        return NULL;
    quoin_ir_op test = exit->operands[0]->op;
    return test == QUOIN_OP_SLE || test == QUOIN_OP_SLT || test == QUOIN_OP_ULE ||
                   test == QUOIN_OP_ULT
               ? exit
               : NULL;
}

static bool suits(quoin_simd *e, const quoin_ir_node *loop, const quoin_ir_node *exit) {
    const quoin_ir_node *test = exit->operands[0];
    if (is_outside(e, loop, test) || !find_shapes(e, loop, exit) ||
        !quoin_simd_is_uniform(e, test->operands[0]) ||
        quoin_shape_of(e->shapes, test->operands[1]).stride != 1)
        return false;
    QUOIN_IR_EACH (node, &loop->body)
        if (quoin_ir_is_access(node) && !is_independent(e, loop, node))
            return false;
    return true;
}

static void write_loop(quoin_simd *e, const quoin_ir_node *loop, const quoin_ir_node *exit) {
    const quoin_ir_node *test = exit->operands[0];
    OPEN("for (; 1;) {");
    QUOIN_IR_EACH (node, &loop->body) {
        if (node == exit) {
            const char *limit = quoin_simd_scalar(e, test->operands[0]);
            const char *counter = quoin_simd_scalar(e, test->operands[1]);
            LINE("if (%s || %s - %s < %u) break;", quoin_simd_scalar_value(e, test), limit, counter,
                 e->lanes);
        } else if (node->op == QUOIN_OP_SET) {
            LINE("x%u += %" PRId64 "u;", node->target->id, step_of(loop, node->target) * e->lanes);
        } else if (!quoin_simd_is_lazy(e, node)) {
            quoin_simd_write_simple(e, node);
        }
    }
    quoin_simd_poll_if(e, !(loop->loop_flags & QUOIN_IR_LOOP_SHORT));
    CLOSE();
}

bool quoin_simd_write_along(quoin_simd *e, const quoin_ir_node *loop) {
    const quoin_ir_node *exit = find_exit(loop);
    uint32_t count = 0;
    QUOIN_IR_EACH (node, &loop->body)
        count++;
    if (!exit || count > MAX_NODES ||
        (loop->loop_flags & QUOIN_IR_LOOP_SHORT && loop->loop_trips <= e->lanes))
        return false;
    quoin_simd_node *states = QUOIN_NEW_ARRAY(&e->context->arena, quoin_simd_node, count);
    quoin_shape *shapes = QUOIN_NEW_ARRAY(&e->context->arena, quoin_shape, count);
    count = 0;
    QUOIN_IR_EACH (node, &loop->body) {
        states[count] = e->nodes[node->id];
        shapes[count++] = e->shapes[node->id];
    }
    quoin_simd_mask *mask = e->mask;
    uint32_t width = e->bundle.width;
    e->bundle.width = e->lanes;
    e->mask = quoin_simd_mask_full(e);
    bool is_written = suits(e, loop, exit);
    if (is_written)
        write_loop(e, loop, exit);
    e->bundle.width = width;
    e->mask = mask;
    count = 0;
    QUOIN_IR_EACH (node, &loop->body) {
        e->nodes[node->id] = states[count];
        e->shapes[node->id] = shapes[count++];
    }
    return is_written;
}
