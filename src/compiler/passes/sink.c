/* sink.c: moves each variable's declaration to just before its first use, in the innermost block
 * that holds all its uses. If that use is an assignment, it becomes the initial value.
 *
 * On the CPU, a variable with a narrow scope is more often uniform, needs fewer blends, and crosses
 * fewer barriers.
 *
 * Nodes are numbered in walking order, so that "all uses are inside this block" is a comparison of
 * two ranges of numbers.
 */
#include "compiler/ir/transform.h"
#include "compiler/passes/passes.h"

/* A range of positions in walking order. A node and everything inside it form one. */
typedef struct span {
    uint32_t first, last;
} span;

typedef struct node_info {
    span whole;
    uint32_t otherwise; /* where an IF's second block begins */
    span uses;          /* of a VAR */
    quoin_ir_node *parent, *first_use;
    quoin_ir_node *declared_before; /* the list of VARs that move before this node */
    quoin_ir_node *next_declared;
    bool dropped;
} node_info;

typedef struct sinker {
    node_info *places; /* by id */
    uint32_t position;
} sinker;

static void number(sinker *n, const quoin_ir_block *block, quoin_ir_node *parent) {
    QUOIN_IR_EACH (node, block) {
        node_info *place = &n->places[node->id];
        place->parent = parent;
        place->whole.first = ++n->position;
        if (node->op == QUOIN_OP_GET || node->op == QUOIN_OP_SET) {
            node_info *variable = &n->places[node->target->id];
            if (!variable->first_use) {
                variable->first_use = node;
                variable->uses.first = n->position;
            }
            variable->uses.last = n->position;
        }
        number(n, &node->body, node);
        place->otherwise = n->position + 1;
        number(n, &node->otherwise, node);
        place->whole.last = n->position;
    }
}

static bool one_block_holds(const node_info *place, span uses) {
    return uses.last <= place->whole.last &&
           (uses.first < place->otherwise) == (uses.last < place->otherwise);
}

static void place_variable(void *state, quoin_ir_node *node) {
    sinker *n = state;
    node_info *variable = &n->places[node->id];
    if (node->op != QUOIN_OP_VAR || !variable->first_use)
        return;

    quoin_ir_node *anchor = variable->first_use, *parent;
    while ((parent = n->places[anchor->id].parent) != variable->parent &&
           !one_block_holds(&n->places[parent->id], variable->uses))
        anchor = parent;

    if (anchor->op == QUOIN_OP_SET) {
        node->operands[0] = anchor->operands[0];
        n->places[anchor->id].dropped = true;
    } else {
        /* The variable may carry a value from one trip to the next, so it must stay outside
         * loops. */
        for (; parent != variable->parent; parent = n->places[parent->id].parent)
            if (parent->op == QUOIN_OP_LOOP)
                anchor = parent;
    }
    variable->dropped = true;
    variable->next_declared = n->places[anchor->id].declared_before;
    n->places[anchor->id].declared_before = node;
}

/* Declarations only move forward. So the walk has already read the next link of one by the time it
 * is appended in its new place. */
static void rebuild(const sinker *n, quoin_ir_block *block) {
    quoin_ir_node *next = block->first;
    *block = (quoin_ir_block){0};
    while (next) {
        quoin_ir_node *node = next;
        next = node->next;
        const node_info *place = &n->places[node->id];
        for (quoin_ir_node *v = place->declared_before; v; v = n->places[v->id].next_declared)
            quoin_ir_append(block, v);
        if (place->dropped)
            continue;
        quoin_ir_append(block, node);
        rebuild(n, &node->body);
        rebuild(n, &node->otherwise);
    }
}

void quoin_sink_variables(quoin_job *job, quoin_ir_function *function) {
    sinker n = {.places = QUOIN_NEW_ARRAY(job->arena, node_info, function->node_count)};
    number(&n, &function->body, NULL);
    quoin_ir_walk(&function->body, place_variable, &n);
    rebuild(&n, &function->body);
}
