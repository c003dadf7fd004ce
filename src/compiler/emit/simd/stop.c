/* stop.c: where a kernel polls its fault record, so that it stops soon after that is claimed.
 *
 * A poll is a load and a branch, so it goes only where much work passes between two:
 * - at the end of each trip of a loop, unless the loop is short and all its trips cost little;
 * - before a costly call or short loop;
 * - after a product, and between the blocks of a MATMUL's depth (simd_products.prelude);
 * - before each bundle, if the entry is costly;
 * - after each group, or run of groups (grid.c).
 *
 * A small loop that counts up by 1 would feel even that, so it runs in strips. Each trip compares
 * the counter with the strip's end instead of the limit, and only at that end does it do more.
 *
 * A poll that finds the record claimed returns at once, so no code runs on what a loop left half
 * done. A function then gives a meaningless value, and its caller polls again before anything uses
 * that. No poll is inside a printf, whose words are therefore written whole or not at all.
 */
#include "compiler/emit/simd/simd.h"

/* Costs are roughly in instructions for each register of a bundle. */
enum { ACCESS_COST = 8, LANE_BY_LANE_COST = 64, TILE_COST = 256, MAX_COST = 1 << 30 };
enum { COSTLY_BUNDLE = 256, COSTLY_NODE = 1 << 10, COSTLY_LOOP = 1 << 20 };
enum { COSTLY_TRIP = 128, STRIP_TRIPS = 1024 };

typedef struct planner {
    quoin_simd *e;
    bool polls;
} planner;

/* ---- Strips ---- */

static bool is_at_top_level(const quoin_ir_node *loop, const quoin_ir_node *wanted) {
    QUOIN_IR_EACH (node, &loop->body)
        if (node == wanted)
            return true;
    return false;
}

static uint32_t count_sets(const quoin_ir_block *block, const quoin_ir_node *variable) {
    uint32_t count = 0;
    QUOIN_IR_EACH (node, block)
        count += (node->op == QUOIN_OP_SET && node->target == variable) +
                 count_sets(&node->body, variable) + count_sets(&node->otherwise, variable);
    return count;
}

/* Whether the value is read from a variable in each trip, which then adds 1 to it. */
static bool counts_up(const quoin_ir_node *loop, const quoin_ir_node *get) {
    if (get->op != QUOIN_OP_GET || !is_at_top_level(loop, get))
        return false;
    QUOIN_IR_EACH (node, &loop->body) {
        if (node->op != QUOIN_OP_SET || node->target != get->target)
            continue;
        const quoin_ir_node *next = node->operands[0];
        return next->op == QUOIN_OP_ADD && next->operands[0] == get &&
               quoin_ir_is_const(next->operands[1]) && next->operands[1]->immediate == 1 &&
               count_sets(&loop->body, get->target) == 1;
    }
    return false;
}

static const quoin_ir_node *limit_of(const quoin_ir_node *exit) {
    return exit->operands[0]->operands[0];
}

static const quoin_ir_node *counter_of(const quoin_ir_node *exit) {
    return exit->operands[0]->operands[1];
}

/* The loop's uniform `if (limit <= counter) break`, whose limit it cannot change; or NULL. */
static const quoin_ir_node *find_counted_exit(const quoin_simd *e, const quoin_ir_node *loop) {
    QUOIN_IR_EACH (node, &loop->body) {
        if (node->op != QUOIN_OP_IF || node->otherwise.first || e->shapes[node->id].is_divergent ||
            !quoin_ir_block_ended(&node->body))
            continue;
        const quoin_ir_node *test = node->operands[0];
        if ((test->op == QUOIN_OP_SLE || test->op == QUOIN_OP_ULE) &&
            quoin_simd_is_uniform(e, limit_of(node)) && !is_at_top_level(loop, limit_of(node)) &&
            quoin_simd_is_uniform(e, counter_of(node)) && counts_up(loop, counter_of(node)))
            return node;
    }
    return NULL;
}

static const char *comparison_type(const quoin_ir_node *exit) {
    quoin_ir_type type = counter_of(exit)->type;
    if (exit->operands[0]->op == QUOIN_OP_ULE)
        return quoin_simd_scalar_type(type);
    return quoin_simd_is_wide(type) ? "i64" : "i32";
}

/* Never past the limit. */
static const char *strip_end(quoin_simd *e, const quoin_ir_node *exit, const char *counter) {
    const char *type = comparison_type(exit), *limit = quoin_simd_scalar(e, limit_of(exit));
    return TEXT("(%s)%s < (%s)%s && %s - %s > %u ? %s + %u : %s", type, counter, type, limit, limit,
                counter, STRIP_TRIPS, counter, STRIP_TRIPS, limit);
}

void quoin_simd_begin_strip(quoin_simd *e, const quoin_ir_node *exit) {
    const char *end = strip_end(e, exit, TEXT("x%u", counter_of(exit)->target->id));
    LINE("%s strip%u = %s;", comparison_type(exit), exit->id, end);
}

void quoin_simd_open_strip_end(quoin_simd *e, const quoin_ir_node *exit) {
    const char *counter = quoin_simd_scalar(e, counter_of(exit));
    OPEN("if ((%s)%s >= strip%u) {", comparison_type(exit), counter, exit->id);
}

void quoin_simd_close_strip_end(quoin_simd *e, const quoin_ir_node *exit) {
    quoin_simd_poll_if(e, true);
    const char *end = strip_end(e, exit, quoin_simd_scalar(e, counter_of(exit)));
    LINE("strip%u = %s;", exit->id, end);
    CLOSE();
}

/* ---- The plan ---- */

static uint64_t own_cost(const quoin_simd *e, const quoin_ir_node *node) {
    if (node->op == QUOIN_OP_CALL)
        return e->functions[node->callee->index].cost;
    if (quoin_ir_is(node, QUOIN_CLASS_TILE))
        return TILE_COST;
    if (node->op == QUOIN_OP_ATOMIC || node->op == QUOIN_OP_NATIVE)
        return LANE_BY_LANE_COST;
    if (quoin_ir_is_access(node))
        return (uint64_t)ACCESS_COST * node->access.lanes;
    return 1;
}

/* Returns the loop's cost. That of a loop that polls is the cost of one trip. */
static uint64_t plan_loop(quoin_simd *e, const quoin_ir_node *loop, uint64_t trip_cost) {
    quoin_simd_node *own = &e->nodes[loop->id];
    bool has_barrier = loop->loop_flags & QUOIN_IR_LOOP_BARRIER;
    uint64_t cost = trip_cost * loop->loop_trips;
    if (loop->loop_flags & QUOIN_IR_LOOP_SHORT &&
        cost * (has_barrier ? e->bundle_count : 1) < COSTLY_LOOP) {
        own->polls_before = cost >= COSTLY_NODE;
        return cost;
    }
    if (!has_barrier && trip_cost < COSTLY_TRIP)
        own->strip_exit = find_counted_exit(e, loop);
    own->polls_before = own->strip_exit != NULL;
    own->polls_each_trip = !own->strip_exit;
    return trip_cost;
}

static uint64_t plan_block(planner *p, const quoin_ir_block *block);

/* Returns the node's cost. */
static uint64_t plan_node(planner *p, const quoin_ir_node *node) {
    quoin_simd_node *own = &p->e->nodes[node->id];
    uint64_t cost = own_cost(p->e, node) + plan_block(p, &node->body);
    cost += plan_block(p, &node->otherwise);
    if (node->op == QUOIN_OP_LOOP) {
        cost = plan_loop(p->e, node, cost);
    } else if (node->op == QUOIN_OP_CALL) {
        own->polls_before = cost >= COSTLY_NODE;
        own->polls_after = p->e->functions[node->callee->index].polls;
    } else if (quoin_ir_is(node, QUOIN_CLASS_PRODUCT)) {
        own->polls_after = true;
    }
    p->polls |= own->polls_before || own->polls_after || own->polls_each_trip;
    return cost;
}

static uint64_t plan_block(planner *p, const quoin_ir_block *block) {
    uint64_t cost = 0;
    QUOIN_IR_EACH (node, block)
        cost += plan_node(p, node);
    return QUOIN_MIN(cost, MAX_COST);
}

void quoin_simd_plan_polls(quoin_simd *e, const quoin_ir_function *function) {
    planner p = {.e = e};
    uint64_t cost = plan_block(&p, &function->body);
    if (function == e->program->entry)
        e->polls_each_bundle = cost >= COSTLY_BUNDLE;
    else
        e->functions[function->index] = (quoin_simd_function){(uint32_t)cost, p.polls};
}

void quoin_simd_poll_if(quoin_simd *e, bool is_planned) {
    if (is_planned)
        LINE("if (STOPPED) %s;", e->abandon);
}
