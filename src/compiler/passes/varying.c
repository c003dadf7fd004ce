/* varying.c: finds what may differ between the work-items of a group.
 *
 * One walk builds a graph of what depends on what, and then all that depends on a work-item's id is
 * marked. A value *varies* if it may differ among the work-items that compute it together. So a
 * variable that is set under a varying condition begins to vary only where the paths join.
 */
#include "compiler/ir/transform.h"
#include "compiler/passes/passes.h"

typedef quoin_ir_node node;

typedef struct vertex {
    QUOIN_LIST(struct vertex *) dependents;
    const node *cause; /* why it varies; NULL if it does not */
} vertex;

/* An IF, LOOP or BLOCK. Its own vertex varies if work-items may take different ways to its end. */
typedef struct construct {
    struct construct *outer;
    const node *node;
    struct merge *merges;
    vertex ways;  /* varies if its own vertex does, or that of any construct around it */
    bool is_left; /* by an EXIT that the walk has passed */
} construct;

/* All that a variable may hold in a construct that sets it. */
typedef struct merge {
    struct merge *next, *outer; /* of the same construct; of the same variable */
    const construct *construct;
    const node *variable;
    vertex *before, all, after;
    bool depends_on_way; /* false if a BLOCK sets it only before its first EXIT */
} merge;

typedef struct finder {
    const quoin_job *job;
    quoin_arena *arena;
    vertex *vertices; /* by id */
    vertex **values;  /* by a VAR's id: what it holds at this point of the walk */
    merge **merges;   /* likewise: the innermost that is open */
    vertex *stored;   /* by the index of a private root */
    vertex stored_anywhere, stored_unseen; /* in any private root; in one that is not known */
    construct *around;
    QUOIN_LIST(vertex *) varying;
} finder;

static vertex *vertex_of(finder *f, const node *n) {
    return &f->vertices[n->id];
}

static void depend(finder *f, vertex *dependent, vertex *on) {
    QUOIN_PUSH(f->arena, on->dependents, dependent);
}

static void assign(finder *f, const node *variable, vertex *value) {
    f->values[variable->id] = value;
    merge *m = f->merges[variable->id];
    if (!m)
        return;
    depend(f, &m->all, value);
    m->depends_on_way = m->construct->node->op != QUOIN_OP_BLOCK || m->construct->is_left;
}

static void open_merge(void *state, node *set) {
    finder *f = state;
    if (set->op != QUOIN_OP_SET || !f->values[set->target->id])
        return;
    merge **innermost = &f->merges[set->target->id];
    if (*innermost && (*innermost)->construct == f->around)
        return;
    merge *m = QUOIN_NEW(f->arena, merge);
    *m = (merge){f->around->merges, *innermost, f->around, set->target,
                 .before = f->values[set->target->id]};
    depend(f, &m->all, m->before);
    f->around->merges = *innermost = m;
}

static void follow_exit(finder *f, const node *exit) {
    construct *in = f->around;
    for (; in->node != exit->target; in = in->outer)
        depend(f, vertex_of(f, exit), vertex_of(f, in->node));
    depend(f, vertex_of(f, exit->target), vertex_of(f, exit));
    in->is_left = true;
}

static void walk(finder *f, const quoin_ir_block *block);

static void walk_construct(finder *f, const node *n) {
    construct *outer = f->around, *own = f->around = QUOIN_NEW(f->arena, construct);
    *own = (construct){.outer = outer, .node = n};
    depend(f, &own->ways, vertex_of(f, n));
    if (outer)
        depend(f, &own->ways, &outer->ways);
    quoin_ir_walk(&n->body, open_merge, f);
    quoin_ir_walk(&n->otherwise, open_merge, f);
    for (merge *m = own->merges; m && n->op == QUOIN_OP_LOOP; m = m->next)
        f->values[m->variable->id] = &m->all;
    walk(f, &n->body);
    for (const merge *m = own->merges; m; m = m->next)
        f->values[m->variable->id] = m->before;
    walk(f, &n->otherwise);
    for (merge *m = own->merges; m; m = m->next) {
        f->merges[m->variable->id] = m->outer;
        depend(f, &m->after, &m->all);
        if (m->depends_on_way)
            depend(f, &m->after, vertex_of(f, n));
        assign(f, m->variable, &m->after);
    }
    f->around = outer;
}

/* Shared memory gives the same value to all that read the same address, unless they race. */
static void note_private_access(finder *f, const node *n) {
    const node *address = n->operands[0];
    while (address->op == QUOIN_OP_PTR_ADD)
        address = address->operands[0];
    const quoin_ir_root *root = address->op == QUOIN_OP_POINTER ? address->root : n->root;
    vertex *v = vertex_of(f, n);
    if (!quoin_ir_has(n, QUOIN_IR_WRITES)) {
        depend(f, v, root ? &f->stored[root->index] : &f->stored_anywhere);
        depend(f, v, &f->stored_unseen);
        return;
    }
    if (f->around)
        depend(f, v, &f->around->ways);
    depend(f, root ? &f->stored[root->index] : &f->stored_unseen, v);
    depend(f, &f->stored_anywhere, v);
}

/* Whether the node's value may differ between work-items that give it the same operands. */
static bool varies_by_nature(const finder *f, const node *n) {
    if (n->op == QUOIN_OP_GLOBAL_ID || n->op == QUOIN_OP_LOCAL_ID)
        return f->job->manifest->variant.group_size[n->immediate] != 1 &&
               f->job->kernel->required_group_size[n->immediate] != 1;
    return n->op == QUOIN_OP_LANE || n->op == QUOIN_OP_SUB_GROUP_ID || n->op == QUOIN_OP_ATOMIC ||
           quoin_ir_calls_procedure(n) ||
           quoin_ir_is(n, QUOIN_CLASS_COLLECTIVE | QUOIN_CLASS_TILE | QUOIN_CLASS_PRODUCT);
}

static void walk(finder *f, const quoin_ir_block *block) {
    QUOIN_IR_EACH (n, block) {
        vertex *v = vertex_of(f, n);
        for (uint32_t i = 0; i < n->operand_count && n->op != QUOIN_OP_UNIFORM; i++) {
            if (!quoin_ir_is_const(n->operands[i]))
                depend(f, v, vertex_of(f, n->operands[i]));
            if (quoin_ir_calls_procedure(n) && n->operands[i]->type == QUOIN_IR_PTR)
                depend(f, &f->stored_unseen, v);
        }
        for (uint32_t i = 0; n->loans && i < n->callee->view_count; i++)
            if (n->loans[i].root)
                depend(f, &f->stored[n->loans[i].root->index], v);
        if (varies_by_nature(f, n)) {
            v->cause = n;
            QUOIN_PUSH(f->arena, f->varying, v);
        }
        if (quoin_ir_has(n, QUOIN_IR_BODY))
            walk_construct(f, n);
        else if (n->op == QUOIN_OP_EXIT)
            follow_exit(f, n);
        else if (n->op == QUOIN_OP_VAR || n->op == QUOIN_OP_SET)
            assign(f, n->op == QUOIN_OP_VAR ? n : n->target, v);
        else if (n->op == QUOIN_OP_GET)
            depend(f, v, f->values[n->target->id]);
        else if (quoin_ir_is_access(n) && n->access.space == QUOIN_SPACE_PRIVATE)
            note_private_access(f, n);
    }
}

static void mark_what_varies(finder *f) {
    while (f->varying.count) {
        const vertex *v = f->varying.items[--f->varying.count];
        for (size_t i = 0; i < v->dependents.count; i++) {
            vertex *dependent = v->dependents.items[i];
            if (!dependent->cause) {
                dependent->cause = v->cause;
                QUOIN_PUSH(f->arena, f->varying, dependent);
            }
        }
    }
}

const node *const *quoin_find_what_varies(const quoin_job *job, const quoin_ir_function *function) {
    quoin_arena *arena = job->arena;
    finder f = {.job = job,
                .arena = arena,
                .vertices = QUOIN_NEW_ARRAY(arena, vertex, function->node_count),
                .values = QUOIN_NEW_ARRAY(arena, vertex *, function->node_count),
                .merges = QUOIN_NEW_ARRAY(arena, merge *, function->node_count),
                .stored = QUOIN_NEW_ARRAY(arena, vertex, job->own.roots.count)};
    walk(&f, &function->body);
    mark_what_varies(&f);
    const node **causes = QUOIN_NEW_ARRAY(arena, const node *, function->node_count);
    for (uint32_t id = 0; id < function->node_count; id++)
        causes[id] = f.vertices[id].cause;
    return causes;
}
