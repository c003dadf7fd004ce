/* hoist_loads.c: moves a load out of a loop's test, as in `i < start[row + 1]`.
 *
 * The limit is then the same in each trip, so the loop can be counted and its checks hoisted. Only
 * loads that the first trip is sure to make, before anything else that could fault, are moved. So
 * the kernel reports the same first fault.
 */
#include "compiler/ir/transform.h"
#include "compiler/passes/passes.h"

typedef quoin_ir_node node;

typedef struct hoister {
    bool *is_written;     /* by root index */
    uint32_t *changed_in; /* by id: 1 + the id of a loop in which the value may change */
    uint32_t mark;        /* that of the present loop */
} hoister;

static void find_write(void *state, node *n) {
    hoister *h = state;
    if (quoin_ir_has(n, QUOIN_IR_WRITES) || (quoin_ir_is_access(n) && n->access.is_volatile))
        h->is_written[n->root->index] = true;
}

static void find_change(void *state, node *n) {
    hoister *h = state;
    h->changed_in[n->op == QUOIN_OP_SET ? n->target->id : n->id] = h->mark;
}

static bool is_invariant(const hoister *h, const node *n) {
    for (uint32_t i = 0; i < n->operand_count; i++)
        if (!quoin_ir_is_const(n->operands[i]) && h->changed_in[n->operands[i]->id] == h->mark)
            return false;
    if (n->op == QUOIN_OP_GET)
        return h->changed_in[n->target->id] != h->mark;
    if (n->op != QUOIN_OP_LOAD)
        return quoin_ir_has(n, QUOIN_IR_PURE);
    return n->root->kind == QUOIN_ROOT_ARGUMENTS ||
           (n->root->kind == QUOIN_ROOT_BUFFER && !h->is_written[n->root->index]);
}

/* Marks the nodes before the loop's first exit that can move. Returns whether a buffer's load is
 * among them. */
static bool find_invariants(hoister *h, const node *loop) {
    const node *exit = loop->body.first;
    bool has_load = false;
    for (; exit && !quoin_ir_has(exit, QUOIN_IR_EFFECT | QUOIN_IR_CONVERGENT); exit = exit->next)
        has_load |= exit->op == QUOIN_OP_LOAD && exit->root->kind == QUOIN_ROOT_BUFFER;
    if (!has_load || !exit || exit->op != QUOIN_OP_IF || !quoin_ir_block_ended(&exit->body))
        return false;

    h->mark = loop->id + 1;
    quoin_ir_walk(&loop->body, find_change, h);
    has_load = false;
    for (const node *n = loop->body.first; n != exit; n = n->next) {
        if (is_invariant(h, n)) {
            h->changed_in[n->id] = 0;
            has_load |= n->op == QUOIN_OP_LOAD && n->root->kind == QUOIN_ROOT_BUFFER;
        } else if (quoin_ir_is_access(n)) {
            break;
        }
    }
    return has_load;
}

static void move_invariants(const hoister *h, node *loop, quoin_ir_block *before) {
    node *next = loop->body.first;
    loop->body = (quoin_ir_block){0};
    for (node *n = next; n; n = next) {
        next = n->next;
        bool moves = n->op != QUOIN_OP_SET && h->changed_in[n->id] != h->mark;
        quoin_ir_append(moves ? before : &loop->body, n);
    }
}

static void hoist_in(hoister *h, quoin_ir_block *block) {
    node *next = block->first;
    *block = (quoin_ir_block){0};
    for (node *n = next; n; n = next) {
        next = n->next;
        if (n->op == QUOIN_OP_LOOP && find_invariants(h, n))
            move_invariants(h, n, block);
        quoin_ir_append(block, n);
        hoist_in(h, &n->body);
        hoist_in(h, &n->otherwise);
    }
}

void quoin_hoist_loads(quoin_job *job, quoin_ir_function *entry) {
    if (job->manifest->variant.flags & QUOIN_VARIANT_ALIASED)
        return;
    hoister h = {.is_written = QUOIN_NEW_ARRAY(job->arena, bool, job->own.roots.count),
                 .changed_in = QUOIN_NEW_ARRAY(job->arena, uint32_t, entry->node_count)};
    quoin_ir_walk(&entry->body, find_write, &h);
    for (size_t i = 0; i < job->program.functions.count; i++)
        quoin_ir_walk(&job->program.functions.items[i]->body, find_write, &h);
    hoist_in(&h, &entry->body);
}
