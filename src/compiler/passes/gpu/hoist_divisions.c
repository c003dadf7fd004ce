/* hoist_divisions.c: moves the divisions in a loop's bound to just before the loop.
 *
 * To look ahead, an emitter repeats the few nodes that compute a loop's limit and step. A division
 * that has been expanded is too many nodes for that, and may hold a branch. The parts of a bound
 * never change while the loop runs, and can be computed at any time, so they are free to move.
 */
#include "compiler/passes/passes.h"

typedef quoin_ir_node node;

typedef struct hoister {
    const node **owners; /* by id: the LOOP that has the node at its top level */
    bool *moves;         /* by id */
} hoister;

static void mark(hoister *h, const node *loop, const node *value, bool is_divided) {
    if (quoin_ir_is_const(value) || h->owners[value->id] != loop)
        return;
    is_divided |= quoin_ir_is(value, QUOIN_CLASS_DIVISION);
    h->moves[value->id] |= is_divided;
    for (uint32_t i = 0; i < value->operand_count; i++)
        mark(h, loop, value->operands[i], is_divided);
}

/* A part of an inner loop's bound reaches the outer loop's top level through the inner one's. */
static void mark_through(hoister *h, const node *loop, const node *inner, const node *value) {
    if (quoin_ir_is_const(value) || h->owners[value->id] != inner) {
        mark(h, loop, value, false);
        return;
    }
    for (uint32_t i = 0; i < value->operand_count; i++)
        mark_through(h, loop, inner, value->operands[i]);
}

static void mark_bounds(hoister *h, const node *loop) {
    QUOIN_IR_EACH (n, &loop->body)
        h->owners[n->id] = loop;
    mark(h, loop, loop->loop_bound->limit, false);
    mark(h, loop, loop->loop_bound->step, false);
    QUOIN_IR_EACH (inner, &loop->body) {
        const quoin_ir_bound *bound = inner->loop_bound;
        if (!bound || !bound->fixed_first)
            continue;
        mark_through(h, loop, inner, bound->fixed_first);
        mark_through(h, loop, inner, bound->limit);
        mark_through(h, loop, inner, bound->step);
    }
}

static void move_marked(hoister *h, quoin_ir_block *from, quoin_ir_block *to) {
    node *next = from->first;
    *from = (quoin_ir_block){0};
    while (next) {
        node *n = next;
        next = n->next;
        quoin_ir_append(h->moves[n->id] ? to : from, n);
        h->moves[n->id] = false;
    }
}

static void hoist_in_block(hoister *h, quoin_ir_block *block) {
    node *next = block->first;
    *block = (quoin_ir_block){0};
    while (next) {
        node *n = next;
        next = n->next;
        hoist_in_block(h, &n->body);
        hoist_in_block(h, &n->otherwise);
        if (n->loop_bound) {
            mark_bounds(h, n);
            move_marked(h, &n->body, block);
        }
        quoin_ir_append(block, n);
    }
}

static void hoist_in_function(quoin_job *job, quoin_ir_function *function) {
    hoister h = {QUOIN_NEW_ARRAY(job->arena, const node *, function->node_count),
                 QUOIN_NEW_ARRAY(job->arena, bool, function->node_count)};
    hoist_in_block(&h, &function->body);
}

void quoin_hoist_divisions(quoin_job *job, quoin_ir_function *function) {
    for (size_t i = 0; i < job->program.functions.count; i++)
        hoist_in_function(job, job->program.functions.items[i]);
    hoist_in_function(job, function);
}
