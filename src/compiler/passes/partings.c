/* partings.c: refuses a kernel whose gotos may bring work-items to a barrier in different trips.
 *
 * Every target runs a loop's trips in step, so a barrier waits only for the work-items that reach
 * it in the same trip. OpenCL asks that of a loop in the source. It says nothing of gotos, whose
 * loops and blocks are the compiler's choice. So these constructs are *watched*:
 *
 * - any that lies in a LOOP which gotos made;
 * - any that has a `jump`, and lies in a LOOP.
 *
 * No work-item may pass over a barrier in one of them, unless all do. One walk builds a graph of
 * what depends on what, and then all that depends on a work-item's id is marked. A value *varies*
 * if it may differ among the work-items that compute it together. So a variable that is set under a
 * varying condition begins to vary only where the paths join.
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
    vertex ways; /* varies if its own vertex does, or that of any construct around it */
    bool is_in_loop, is_left;          /* the second: by an EXIT that the walk has passed */
    const quoin_location *loop_jump;   /* of the innermost LOOP around it that gotos made */
    size_t first_barrier, end_barrier; /* those inside it */
} construct;

/* All that a variable may hold in a construct that sets it. */
typedef struct merge {
    struct merge *next, *outer; /* of the same construct; of the same variable */
    const construct *construct;
    const node *variable;
    vertex *before, all, after;
    bool depends_on_way; /* false if a BLOCK sets it only before its first EXIT */
} merge;

/* If `decides` varies, only some work-items reach the construct's barriers from this one on. */
typedef struct parting {
    const vertex *decides;
    const construct *construct;
    size_t first_barrier;
    quoin_location jump;
} parting;

typedef struct checker {
    quoin_arena *arena;
    vertex *vertices; /* by id */
    vertex **values;  /* by a VAR's id: what it holds at this point of the walk */
    merge **merges;   /* likewise: the innermost that is open */
    vertex *stored;   /* by the index of a private root */
    vertex stored_anywhere, stored_unseen; /* in any private root; in one that is not known */
    construct *around;
    QUOIN_LIST(vertex *) varying;
    QUOIN_LIST(const node *) barriers;
    QUOIN_LIST(parting) partings;
} checker;

static vertex *vertex_of(checker *c, const node *n) {
    return &c->vertices[n->id];
}

static void depend(checker *c, vertex *dependent, vertex *on) {
    QUOIN_PUSH(c->arena, on->dependents, dependent);
}

static void assign(checker *c, const node *variable, vertex *value) {
    c->values[variable->id] = value;
    merge *m = c->merges[variable->id];
    if (!m)
        return;
    depend(c, &m->all, value);
    m->depends_on_way = m->construct->node->op != QUOIN_OP_BLOCK || m->construct->is_left;
}

static void open_merge(void *state, node *set) {
    checker *c = state;
    if (set->op != QUOIN_OP_SET || !c->values[set->target->id])
        return;
    merge **innermost = &c->merges[set->target->id];
    if (*innermost && (*innermost)->construct == c->around)
        return;
    merge *m = QUOIN_NEW(c->arena, merge);
    *m = (merge){c->around->merges, *innermost, c->around, set->target,
                 .before = c->values[set->target->id]};
    depend(c, &m->all, m->before);
    c->around->merges = *innermost = m;
}

/* An EXIT of a goto's own BLOCK is that goto. */
static void note_parting(checker *c, const construct *in, const node *n, size_t first_barrier) {
    const quoin_location *own = in->is_in_loop ? in->node->jump : NULL;
    const quoin_location *jump = own ? own : in->loop_jump;
    if (own && in->node->op == QUOIN_OP_BLOCK)
        jump = &n->location;
    if (jump)
        QUOIN_PUSH(c->arena, c->partings, (parting){vertex_of(c, n), in, first_barrier, *jump});
}

/* To leave a LOOP is also to pass over the earlier barriers of its later trips. */
static void follow_exit(checker *c, const node *exit) {
    size_t first_barrier = c->barriers.count;
    construct *in = c->around;
    for (;; in = in->outer) {
        if (in->node->op == QUOIN_OP_LOOP)
            first_barrier = in->first_barrier;
        if (in->node == exit->target)
            break;
        depend(c, vertex_of(c, exit), vertex_of(c, in->node));
    }
    depend(c, vertex_of(c, exit->target), vertex_of(c, exit));
    in->is_left = true;
    note_parting(c, in, exit, first_barrier);
}

static void walk(checker *c, const quoin_ir_block *block);

static void walk_construct(checker *c, const node *n) {
    construct *outer = c->around, *own = c->around = QUOIN_NEW(c->arena, construct);
    *own = (construct){outer, n, .first_barrier = c->barriers.count};
    depend(c, &own->ways, vertex_of(c, n));
    if (outer) {
        depend(c, &own->ways, &outer->ways);
        bool is_loop = outer->node->op == QUOIN_OP_LOOP;
        own->is_in_loop = is_loop || outer->is_in_loop;
        own->loop_jump = is_loop && outer->node->jump ? outer->node->jump : outer->loop_jump;
    }
    if (n->op == QUOIN_OP_IF)
        note_parting(c, own, n, own->first_barrier);
    quoin_ir_walk(&n->body, open_merge, c);
    quoin_ir_walk(&n->otherwise, open_merge, c);
    for (merge *m = own->merges; m && n->op == QUOIN_OP_LOOP; m = m->next)
        c->values[m->variable->id] = &m->all;
    walk(c, &n->body);
    for (const merge *m = own->merges; m; m = m->next)
        c->values[m->variable->id] = m->before;
    walk(c, &n->otherwise);
    for (merge *m = own->merges; m; m = m->next) {
        c->merges[m->variable->id] = m->outer;
        depend(c, &m->after, &m->all);
        if (m->depends_on_way)
            depend(c, &m->after, vertex_of(c, n));
        assign(c, m->variable, &m->after);
    }
    own->end_barrier = c->barriers.count;
    c->around = outer;
}

/* Shared memory gives the same value to all that read the same address, unless they race. */
static void note_private_access(checker *c, const node *n) {
    const node *address = n->operands[0];
    while (address->op == QUOIN_OP_PTR_ADD)
        address = address->operands[0];
    const quoin_ir_root *root = address->op == QUOIN_OP_POINTER ? address->root : n->root;
    vertex *v = vertex_of(c, n);
    if (!quoin_ir_has(n, QUOIN_IR_WRITES)) {
        depend(c, v, root ? &c->stored[root->index] : &c->stored_anywhere);
        depend(c, v, &c->stored_unseen);
        return;
    }
    if (c->around)
        depend(c, v, &c->around->ways);
    depend(c, root ? &c->stored[root->index] : &c->stored_unseen, v);
    depend(c, &c->stored_anywhere, v);
}

/* Whether the node's value may differ between work-items that give it the same operands. */
static bool varies_by_nature(const node *n) {
    return n->op == QUOIN_OP_GLOBAL_ID || n->op == QUOIN_OP_LOCAL_ID || n->op == QUOIN_OP_LANE ||
           n->op == QUOIN_OP_SUB_GROUP_ID || n->op == QUOIN_OP_ATOMIC ||
           quoin_ir_calls_procedure(n) ||
           quoin_ir_is(n, QUOIN_CLASS_COLLECTIVE | QUOIN_CLASS_TILE | QUOIN_CLASS_PRODUCT);
}

static void walk(checker *c, const quoin_ir_block *block) {
    QUOIN_IR_EACH (n, block) {
        vertex *v = vertex_of(c, n);
        for (uint32_t i = 0; i < n->operand_count && n->op != QUOIN_OP_UNIFORM; i++) {
            if (!quoin_ir_is_const(n->operands[i]))
                depend(c, v, vertex_of(c, n->operands[i]));
            if (quoin_ir_calls_procedure(n) && n->operands[i]->type == QUOIN_IR_PTR)
                depend(c, &c->stored_unseen, v);
        }
        if (varies_by_nature(n)) {
            v->cause = n;
            QUOIN_PUSH(c->arena, c->varying, v);
        }
        if (quoin_ir_has(n, QUOIN_IR_BODY))
            walk_construct(c, n);
        else if (n->op == QUOIN_OP_EXIT)
            follow_exit(c, n);
        else if (n->op == QUOIN_OP_VAR || n->op == QUOIN_OP_SET)
            assign(c, n->op == QUOIN_OP_VAR ? n : n->target, v);
        else if (n->op == QUOIN_OP_GET)
            depend(c, v, c->values[n->target->id]);
        else if (n->op == QUOIN_OP_BARRIER)
            QUOIN_PUSH(c->arena, c->barriers, n);
        else if (quoin_ir_is_access(n) && n->access.space == QUOIN_SPACE_PRIVATE)
            note_private_access(c, n);
    }
}

static void mark_what_varies(checker *c) {
    while (c->varying.count) {
        const vertex *v = c->varying.items[--c->varying.count];
        for (size_t i = 0; i < v->dependents.count; i++) {
            vertex *dependent = v->dependents.items[i];
            if (!dependent->cause) {
                dependent->cause = v->cause;
                QUOIN_PUSH(c->arena, c->varying, dependent);
            }
        }
    }
}

static void refuse_partings(quoin_job *job, const quoin_ir_function *function) {
    quoin_arena *arena = job->arena;
    checker c = {.arena = arena,
                 .vertices = QUOIN_NEW_ARRAY(arena, vertex, function->node_count),
                 .values = QUOIN_NEW_ARRAY(arena, vertex *, function->node_count),
                 .merges = QUOIN_NEW_ARRAY(arena, merge *, function->node_count),
                 .stored = QUOIN_NEW_ARRAY(arena, vertex, job->own.roots.count)};
    walk(&c, &function->body);
    mark_what_varies(&c);
    for (size_t i = 0; i < c.partings.count; i++) {
        const parting *p = &c.partings.items[i];
        if (p->decides->cause && p->first_barrier < p->construct->end_barrier)
            quoin_raise(job->context, p->jump,
                        "this jump may bring work-items to the barrier at line %u in different "
                        "trips of a loop, since their paths depend on a value from line %u that "
                        "differs between them",
                        c.barriers.items[p->first_barrier]->location.line,
                        p->decides->cause->location.line);
    }
}

typedef struct survey {
    bool has_jump, has_barrier;
} survey;

static void look_at(void *state, node *n) {
    survey *found = state;
    found->has_jump |= n->jump != NULL;
    found->has_barrier |= n->op == QUOIN_OP_BARRIER;
}

static void forget_jump(void *state, node *n) {
    (void)state;
    n->jump = NULL;
}

void quoin_check_partings(quoin_job *job, quoin_ir_function *function) {
    survey found = {0};
    quoin_ir_walk(&function->body, look_at, &found);
    if (found.has_jump && found.has_barrier)
        refuse_partings(job, function);
    if (found.has_jump)
        quoin_ir_walk(&function->body, forget_jump, NULL);
}
