/* agreement.c: sees to it that the whole group reaches each product, with the same arguments.
 *
 * A GPU hangs if only some work-items come to a product. So one walk builds a graph of what depends
 * on what, and a search from each product finds all that *steers* it: whatever decides whether it
 * runs, and with which windows and panels. If that includes a value that differs between
 * work-items by nature, such as a local id, the kernel is refused.
 *
 * Two things could still divide the group at run time, and the pass removes both. Memory that the
 * kernel can change may give work-items different values, and so may a pure function, which returns
 * 0 if it is stopped. For those, the first work-item passes its value on to the others. And
 * work-items leave a long loop one by one when they are told to stop, so a loop that steers gets a
 * barrier, at which they vote instead.
 *
 * Barriers and tile operations hang a divided group too, but the language leaves it to the program
 * to reach them together. So a second search, from those, refuses nothing. It finds the loops and
 * calls that *precede* them: those whose half-computed values could decide whether they run.
 * guard_early_exit makes each of those safe.
 *
 * A variable has a vertex for each assignment, and one for each construct that assigns it, which
 * stands for all that it may hold in and after that construct.
 */
#include "compiler/ir/product.h"
#include "compiler/ir/transform.h"
#include "compiler/passes/passes.h"

typedef quoin_ir_node node;

typedef struct edge {
    struct edge *next;
    struct vertex *to;
} edge;

typedef struct vertex {
    edge *sources, *dependents;
    const node *node; /* whose value it is, or the LOOP whose trips it decides; or NULL */
    bool steers, precedes;
    bool varies; /* the compiler cannot prove that it is the same in the whole group */
} vertex;

/* Where a node is. */
typedef struct position {
    quoin_ir_block *block;
    const node *parent; /* the construct that has that block, or NULL */
    vertex *control;
    bool escapes; /* an EXIT inside it goes past its end */
    bool holds_barrier, holds_tile, has_vote;
} position;

/* An IF, LOOP or BLOCK that is being walked. */
typedef struct construct {
    struct construct *outer;
    const node *node;
    vertex *escapes; /* decides whether an EXIT goes past its end; NULL if none does */
} construct;

/* What a construct does to one variable. */
typedef struct merge {
    struct merge *next, *outer; /* of the same construct; of the same variable */
    const node *variable, *construct;
    vertex *before, *all;
} merge;

typedef struct product_call {
    const node *node;
    vertex *control, *arguments;
} product_call;

typedef struct agreement {
    quoin_job *job;
    vertex *vertices;    /* by id */
    position *positions; /* by id */
    vertex **values;     /* by a VAR's id: what it holds at this point of the walk */
    merge **merges;      /* likewise: the innermost that is open */
    vertex *stored;      /* by the index of a private root */
    bool *is_written;    /* by root index */
    bool *is_lent;       /* likewise: a procedure may write it */
    vertex memory;       /* all that reaches memory where the graph cannot follow it */
    vertex meetings;     /* all that decides how barriers and tile operations are reached */
    quoin_ir_root *slot; /* through which a value is passed on */
    QUOIN_LIST(product_call) products;
} agreement;

static vertex *vertex_create(agreement *a) {
    return QUOIN_NEW(a->job->arena, vertex);
}

static void depend(agreement *a, vertex *dependent, vertex *on) {
    edge *pair = QUOIN_NEW_ARRAY(a->job->arena, edge, 2);
    pair[0] = (edge){dependent->sources, on};
    pair[1] = (edge){on->dependents, dependent};
    dependent->sources = &pair[0];
    on->dependents = &pair[1];
}

static void depend_on_values(agreement *a, vertex *dependent, node *const *values, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (!quoin_ir_is_const(values[i]))
            depend(a, dependent, &a->vertices[values[i]->id]);
}

/* ---- Variables ---- */

static void assign(agreement *a, const node *variable, vertex *value) {
    a->values[variable->id] = value;
    if (a->merges[variable->id])
        depend(a, a->merges[variable->id]->all, value);
}

typedef struct opening {
    agreement *a;
    const node *construct;
    merge *merges;
} opening;

static void open_merge(void *state, node *set) {
    opening *o = state;
    agreement *a = o->a;
    if (set->op != QUOIN_OP_SET || !a->values[set->target->id])
        return;
    merge **innermost = &a->merges[set->target->id];
    if (*innermost && (*innermost)->construct == o->construct)
        return;
    merge *m = QUOIN_NEW(a->job->arena, merge);
    *m = (merge){o->merges,       *innermost, set->target, o->construct, a->values[set->target->id],
                 vertex_create(a)};
    depend(a, m->all, m->before);
    o->merges = *innermost = m;
}

/* ---- The walk ---- */

static void walk_block(agreement *a, quoin_ir_block *block, vertex *control, construct *around);

/* Returns what decides whether the nodes after it run. */
static vertex *walk_construct(agreement *a, node *n, vertex *control, construct *around) {
    construct own = {around, n, NULL};
    vertex *inside = &a->vertices[n->id];
    opening o = {a, n, NULL};
    depend(a, inside, control);
    quoin_ir_walk(&n->body, open_merge, &o);
    quoin_ir_walk(&n->otherwise, open_merge, &o);
    for (const merge *m = o.merges; m && n->op == QUOIN_OP_LOOP; m = m->next)
        a->values[m->variable->id] = m->all;
    walk_block(a, &n->body, inside, &own);
    for (const merge *m = o.merges; m; m = m->next)
        a->values[m->variable->id] = m->before;
    walk_block(a, &n->otherwise, inside, &own);
    for (const merge *m = o.merges; m; m = m->next) {
        a->merges[m->variable->id] = m->outer;
        assign(a, m->variable, m->all);
    }
    if (!own.escapes)
        return control;
    a->positions[n->id].escapes = true;
    depend(a, own.escapes, control);
    return own.escapes;
}

static void follow_exit(agreement *a, const node *exit, vertex *control, construct *around) {
    for (;; around = around->outer) {
        if (around->node->op == QUOIN_OP_LOOP)
            depend(a, &a->vertices[around->node->id], control);
        if (around->node == exit->target)
            return;
        if (!around->escapes)
            around->escapes = vertex_create(a);
        depend(a, around->escapes, control);
    }
}

static void note_product(agreement *a, const node *n, vertex *control) {
    /* Its own vertex is that of its results. */
    vertex *arguments = vertex_create(a);
    quoin_ir_product product = quoin_ir_product_of(n);
    const quoin_ir_matrix *matrices[] = {&product.to, &product.a, &product.b};
    for (size_t i = 0; i < QUOIN_COUNT(matrices); i++)
        if (matrices[i]->kind != QUOIN_MATRIX_SHARE)
            depend_on_values(a, arguments, matrices[i]->values,
                             quoin_ir_matrix_value_count(matrices[i]));
    depend_on_values(a, arguments, &product.depth, product.depth != NULL);
    depend(a, &a->vertices[n->id], arguments);
    depend(a, &a->vertices[n->id], control);
    QUOIN_PUSH(a->job->arena, a->products, (product_call){n, control, arguments});
}

static void note_access(agreement *a, const node *n, vertex *control) {
    vertex *v = &a->vertices[n->id];
    a->is_written[n->root->index] |= quoin_ir_has(n, QUOIN_IR_WRITES);
    depend(a, v, control);
    bool is_private = n->root->kind == QUOIN_ROOT_PRIVATE;
    if (quoin_ir_has(n, QUOIN_IR_WRITES))
        depend(a, is_private ? &a->stored[n->root->index] : &a->memory, v);
    else if (is_private)
        depend(a, v, &a->stored[n->root->index]);
}

static void note_call(agreement *a, const node *call, vertex *control) {
    depend(a, &a->vertices[call->id], control);
    if (!call->callee->is_pure)
        depend(a, &a->memory, &a->vertices[call->id]);
    for (uint32_t i = 0; call->loans && i < call->callee->view_count; i++) {
        const quoin_ir_root *lent = call->loans[i].root;
        if (lent) {
            a->is_lent[lent->index] = true;
            depend(a, &a->stored[lent->index], &a->vertices[call->id]);
            depend(a, &a->memory, &a->stored[lent->index]);
        }
    }
}

static void note_meeting(agreement *a, const node *n, vertex *control, const construct *around) {
    bool is_tile = quoin_ir_is(n, QUOIN_CLASS_TILE);
    if (!is_tile && !quoin_ir_syncs_group(n))
        return;
    for (; around; around = around->outer) {
        a->positions[around->node->id].holds_tile |= is_tile;
        a->positions[around->node->id].holds_barrier |= !is_tile;
    }
    if (!quoin_ir_is(n, QUOIN_CLASS_PRODUCT))
        depend(a, &a->meetings, control);
    /* Its lanes check the address and the stride, and must come to the same answer. */
    if (is_tile && quoin_ir_is_access(n))
        depend_on_values(a, &a->meetings, n->operands, 2);
}

static void walk_block(agreement *a, quoin_ir_block *block, vertex *control, construct *around) {
    QUOIN_IR_EACH (n, block) {
        vertex *v = &a->vertices[n->id];
        v->node = n;
        a->positions[n->id] =
            (position){.block = block, .parent = around ? around->node : NULL, .control = control};
        note_meeting(a, n, control, around);
        if (quoin_ir_is(n, QUOIN_CLASS_PRODUCT)) {
            note_product(a, n, control);
            continue;
        }
        if (n->op == QUOIN_OP_UNIFORM) {
            depend(a, v, control);
            continue;
        }
        depend_on_values(a, v, n->operands, n->operand_count);
        if (quoin_ir_has(n, QUOIN_IR_BODY)) {
            control = walk_construct(a, n, control, around);
        } else if (n->op == QUOIN_OP_EXIT) {
            follow_exit(a, n, control, around);
        } else if (n->op == QUOIN_OP_VAR || n->op == QUOIN_OP_SET) {
            depend(a, v, control);
            assign(a, n->op == QUOIN_OP_VAR ? n : n->target, v);
        } else if (n->op == QUOIN_OP_GET) {
            depend(a, v, a->values[n->target->id]);
        } else if (quoin_ir_is_access(n)) {
            note_access(a, n, control);
        } else if (n->op == QUOIN_OP_CALL) {
            note_call(a, n, control);
        }
    }
}

/* ---- The search ---- */

/* Why the node's value may differ between work-items that give it the same operands, or NULL. */
static const char *why_it_varies(const node *n) {
    switch (n->op) {
    case QUOIN_OP_GLOBAL_ID:
    case QUOIN_OP_LOCAL_ID: return n->immediate ? NULL : "the work-item's id";
    case QUOIN_OP_LANE:
    case QUOIN_OP_SUB_GROUP_ID: return "the work-item's id";
    case QUOIN_OP_ATOMIC: return "the result of an atomic function";
    case QUOIN_OP_EXTRACT:
        return quoin_ir_is(n->operands[0], QUOIN_CLASS_PRODUCT) ? "an element of a share" : NULL;
    case QUOIN_OP_CALL: return n->callee->is_pure ? NULL : "a function that is not inlined";
    default:
        return quoin_ir_is(n, QUOIN_CLASS_COLLECTIVE | QUOIN_CLASS_TILE) ? "a sub-group function"
                                                                         : NULL;
    }
}

/* Marks all that steers `start`. Without a product to refuse, `start` must not vary. */
static void search(agreement *a, const node *product, vertex *start, const char *what) {
    QUOIN_LIST(vertex *) pending = {0};
    QUOIN_PUSH(a->job->arena, pending, start);
    while (pending.count) {
        vertex *v = pending.items[--pending.count];
        if (v->steers)
            continue;
        v->steers = true;
        const char *reason = product && v->node ? why_it_varies(v->node) : NULL;
        if (reason)
            quoin_raise(a->job->context, product->location,
                        "the whole group must call '%s' together, with the same arguments, but %s "
                        "on %s, at line %u",
                        quoin_ir_product_name(product), what, reason, v->node->location.line);
        for (const edge *e = v->sources; e; e = e->next)
            QUOIN_PUSH(a->job->arena, pending, e->to);
    }
}

static bool may_differ(const agreement *a, const node *load) {
    const quoin_ir_root *root = load->root;
    if (root->kind == QUOIN_ROOT_ARGUMENTS || root->kind == QUOIN_ROOT_TABLE)
        return false;
    return root->kind != QUOIN_ROOT_BUFFER || a->is_written[root->index] ||
           load->access.is_volatile || a->job->procedures.count ||
           a->job->manifest->variant.flags & QUOIN_VARIANT_ALIASED;
}

static void mark_what_varies(agreement *a, uint32_t count) {
    QUOIN_LIST(vertex *) pending = {0};
    for (uint32_t id = 0; id < count; id++) {
        const node *n = a->vertices[id].node;
        if (n && why_it_varies(n))
            QUOIN_PUSH(a->job->arena, pending, &a->vertices[id]);
    }
    while (pending.count) {
        vertex *v = pending.items[--pending.count];
        for (const edge *e = v->varies ? NULL : v->dependents; e; e = e->next)
            QUOIN_PUSH(a->job->arena, pending, e->to);
        v->varies = true;
    }
}

static bool reads_changing_memory(const agreement *a, const node *n) {
    if (!quoin_ir_has(n, QUOIN_IR_READS))
        return quoin_ir_calls_procedure(n);
    return n->root->kind == QUOIN_ROOT_PRIVATE ? a->is_lent[n->root->index] : may_differ(a, n);
}

/* The search ends at whatever steers, since the group is made to agree on that. */
static void mark_what_precedes(agreement *a) {
    QUOIN_LIST(vertex *) pending = {0};
    QUOIN_PUSH(a->job->arena, pending, &a->meetings);
    while (pending.count) {
        vertex *v = pending.items[--pending.count];
        if (v->precedes || v->steers)
            continue;
        v->precedes = true;
        if (v->node && reads_changing_memory(a, v->node))
            QUOIN_PUSH(a->job->arena, pending, &a->memory);
        for (const edge *e = v->sources; e; e = e->next)
            QUOIN_PUSH(a->job->arena, pending, e->to);
    }
}

/* ---- Removing what could divide the group ---- */

static node *barrier(quoin_ir_builder *b) {
    node *added = quoin_ir_emit(b, QUOIN_OP_BARRIER, QUOIN_IR_VOID, 0, NULL);
    added->immediate = QUOIN_IR_FENCE_LOCAL;
    return added;
}

/* With no node to follow, it goes first in the block. */
static node *insert_barrier(quoin_ir_builder b, quoin_ir_block *block, node *after) {
    quoin_ir_block apart = {0};
    b.block = &apart;
    node *added = barrier(&b), **link = after ? &after->next : &block->first;
    added->next = *link;
    *link = added;
    if (!added->next)
        block->last = added;
    return added;
}

static node *pass_on(agreement *a, quoin_ir_builder *b, node *value) {
    uint32_t size = quoin_ir_type_bits(value->type) / 8;
    if (!a->slot) {
        a->slot = quoin_ir_root_create(b->context, &a->job->own, QUOIN_ROOT_LOCAL, "agreement");
        a->slot->size = a->slot->alignment = a->slot->element_size = sizeof(uint64_t);
    }
    node *start = quoin_ir_const(b, QUOIN_IR_I64, 0);
    node *id = quoin_ir_emit(b, QUOIN_OP_LOCAL_ID, QUOIN_IR_I32, 0, NULL);
    node *is_first = quoin_ir_with_const(b, QUOIN_OP_EQ, id, 0);
    quoin_ir_block *outer = b->block;
    quoin_ir_begin_if(b, is_first);
    quoin_ir_access_element(b, a->slot, start, size, value->type, value);
    b->block = outer;
    barrier(b);
    node *agreed = quoin_ir_access_element(b, a->slot, start, size, value->type, NULL);
    barrier(b);
    return agreed;
}

static node *replace_source(void *state, quoin_ir_builder *b, node *n) {
    agreement *a = state;
    /* Its operand was not searched, and is uniform only if the whole group computed it. */
    if (n->op == QUOIN_OP_UNIFORM && a->vertices[n->id].steers)
        return pass_on(a, b, n->operands[0]);
    if (n->op == QUOIN_OP_CALL && a->vertices[n->id].steers)
        return pass_on(a, b, quoin_ir_clone(b, n));
    if (n->op != QUOIN_OP_LOAD || !a->vertices[n->id].steers || !may_differ(a, n))
        return n;
    node *load = quoin_ir_clone(b, n), *lanes[16];
    for (uint32_t i = 0; i < n->access.lanes; i++)
        lanes[i] = pass_on(a, b, quoin_ir_lane_of(b, load, i));
    return quoin_ir_from_lanes(b, n->access.lanes, lanes);
}

/* The barrier follows the loop's first exit, so that its trips can still be counted ahead. */
static void add_barrier(quoin_job *job, quoin_ir_function *function, node *loop) {
    node *first_exit = NULL;
    QUOIN_IR_EACH (n, &loop->body) {
        if (quoin_ir_syncs_group(n))
            return;
        if (!first_exit && n->op == QUOIN_OP_IF && quoin_ir_block_ended(&n->body))
            first_exit = n;
    }
    insert_barrier((quoin_ir_builder){job->context, function, NULL, loop->location}, &loop->body,
                   first_exit);
}

/* For a loop or a call that precedes a barrier or a tile operation, and that a work-item may leave
 * alone. Any barrier that is added must itself be reached by the whole group.
 *
 * Its *region* is the nearest node around it, or itself, that the whole group provably enters, and
 * leaves at its end. Mostly the group can vote after that, and return if anyone left early. That is
 * too late for a barrier or a tile operation inside the region. Then the node is treated as one
 * that steers, if the whole group runs it alike. Failing that, nobody may leave it early. */
static void guard_early_exit(agreement *a, quoin_ir_function *entry, node *n) {
    const position *own = &a->positions[n->id];
    /* A loop with a barrier is left only by a vote of the group. */
    if (own->holds_barrier)
        return;
    const node *region = n;
    position *at = &a->positions[n->id];
    while (at->escapes || at->control->varies) {
        region = at->parent;
        at = &a->positions[region->id];
    }
    /* The lanes of a sub-group leave a loop with tile operations together. */
    if (!at->holds_barrier && (!at->holds_tile || own->holds_tile)) {
        quoin_ir_builder b = {a->job->context, entry, NULL, region->location};
        if (!at->has_vote)
            insert_barrier(b, at->block, (node *)region)->immediate |= QUOIN_IR_BARRIER_VOTES;
        at->has_vote = true;
        search(a, NULL, at->control, NULL);
    } else if (!a->vertices[n->id].varies) {
        search(a, NULL, &a->vertices[n->id], NULL);
    } else if (n->op == QUOIN_OP_LOOP) {
        n->runs_to_end = true;
    } else {
        a->job->calls_run_to_end = true;
    }
}

void quoin_make_group_agree(quoin_job *job, quoin_ir_function *entry) {
    uint32_t count = entry->node_count;
    agreement a = {job,
                   QUOIN_NEW_ARRAY(job->arena, vertex, count),
                   QUOIN_NEW_ARRAY(job->arena, position, count),
                   QUOIN_NEW_ARRAY(job->arena, vertex *, count),
                   QUOIN_NEW_ARRAY(job->arena, merge *, count),
                   QUOIN_NEW_ARRAY(job->arena, vertex, job->own.roots.count),
                   .is_written = QUOIN_NEW_ARRAY(job->arena, bool, job->own.roots.count),
                   .is_lent = QUOIN_NEW_ARRAY(job->arena, bool, job->own.roots.count)};
    walk_block(&a, &entry->body, vertex_create(&a), NULL);
    for (size_t i = 0; i < a.products.count; i++) {
        product_call call = a.products.items[i];
        search(&a, call.node, call.control, "whether it runs depends");
        search(&a, call.node, call.arguments, "they depend");
    }
    mark_what_varies(&a, count);
    mark_what_precedes(&a);
    for (uint32_t id = 0; id < count; id++) {
        const vertex *v = &a.vertices[id];
        if (v->precedes && !v->steers &&
            (v->node->op == QUOIN_OP_LOOP || v->node->op == QUOIN_OP_CALL))
            guard_early_exit(&a, entry, (node *)v->node);
    }
    quoin_ir_transform(job->context, entry, replace_source, &a);
    for (uint32_t id = 0; id < count; id++)
        if (a.vertices[id].steers && a.vertices[id].node->op == QUOIN_OP_LOOP)
            add_barrier(job, entry, (node *)a.vertices[id].node);
}
