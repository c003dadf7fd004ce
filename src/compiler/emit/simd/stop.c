/* stop.c: where a kernel polls its fault record, so that it stops soon after that is claimed.
 *
 * A poll is a load and a branch, so it goes only where much work passes between two:
 * - at the end of each trip of a loop, unless the loop is short and all its trips cost little;
 * - before a costly call or short loop;
 * - before each bundle, if the entry is costly;
 * - after each group, or run of groups (grid.c).
 *
 * A poll that finds the record claimed returns at once, so no code runs on what a loop left half
 * done. A function then gives a meaningless value, and its caller polls again before anything uses
 * that. No poll is inside a printf, whose words are therefore written whole or not at all.
 */
#include "compiler/emit/simd/simd.h"

/* Costs are roughly in instructions for each register of a bundle. */
enum { ACCESS_COST = 8, LANE_BY_LANE_COST = 64, TILE_COST = 256, MAX_COST = 1 << 30 };
enum { COSTLY_BUNDLE = 256, COSTLY_NODE = 1 << 10, COSTLY_LOOP = 1 << 20 };

typedef struct planner {
    quoin_simd *e;
    bool polls;
} planner;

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

static uint64_t plan_block(planner *p, const quoin_ir_block *block);

/* Returns the node's cost. That of a loop that polls is the cost of one trip. */
static uint64_t plan_node(planner *p, const quoin_ir_node *node) {
    quoin_simd_node *own = &p->e->nodes[node->id];
    uint64_t cost = own_cost(p->e, node) + plan_block(p, &node->body);
    cost += plan_block(p, &node->otherwise);
    if (node->op == QUOIN_OP_LOOP) {
        uint64_t bundles = node->loop_flags & QUOIN_IR_LOOP_BARRIER ? p->e->bundle_count : 1;
        own->polls_each_trip = !(node->loop_flags & QUOIN_IR_LOOP_SHORT) ||
                               cost * node->loop_trips * bundles >= COSTLY_LOOP;
        if (!own->polls_each_trip) {
            cost *= node->loop_trips;
            own->polls_before = cost >= COSTLY_NODE;
        }
    } else if (node->op == QUOIN_OP_CALL) {
        own->polls_before = cost >= COSTLY_NODE;
        own->polls_after = p->e->functions[node->callee->index].polls;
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
