/* partings.c: refuses a kernel whose gotos may bring work-items to a barrier in different trips.
 *
 * Every target runs a loop's trips in step, so a barrier waits only for the work-items that reach
 * it in the same trip. OpenCL asks that of a loop in the source. It says nothing of gotos, whose
 * loops and blocks are the compiler's choice. So these constructs are *watched*:
 *
 * - any that lies in a LOOP which gotos made;
 * - any that has a `jump`, and lies in a LOOP.
 *
 * No work-item may pass over a barrier in one of them, unless all do.
 */
#include "compiler/ir/transform.h"
#include "compiler/passes/passes.h"

typedef quoin_ir_node node;

/* An IF, LOOP or BLOCK. */
typedef struct construct {
    const struct construct *outer;
    const node *node;
    bool is_in_loop;
    const quoin_location *loop_jump;   /* of the innermost LOOP around it that gotos made */
    size_t first_barrier, end_barrier; /* those inside it */
} construct;

/* Only some work-items may reach the construct's barriers from this one on. */
typedef struct parting {
    const node *cause;
    const construct *construct;
    size_t first_barrier;
    quoin_location jump;
} parting;

typedef struct checker {
    quoin_arena *arena;
    const node *const *causes;
    QUOIN_LIST(const node *) barriers;
    QUOIN_LIST(parting) partings;
} checker;

/* An EXIT of a goto's own BLOCK is that goto. */
static void note_parting(checker *c, const construct *in, const node *n, size_t first_barrier) {
    const quoin_location *own = in->is_in_loop ? in->node->jump : NULL;
    const quoin_location *jump = own ? own : in->loop_jump;
    if (own && in->node->op == QUOIN_OP_BLOCK)
        jump = &n->location;
    if (jump && c->causes[n->id])
        QUOIN_PUSH(c->arena, c->partings, (parting){c->causes[n->id], in, first_barrier, *jump});
}

/* To leave a LOOP is also to pass over the earlier barriers of its later trips. */
static void follow_exit(checker *c, const node *exit, const construct *in) {
    size_t first_barrier = c->barriers.count;
    for (;; in = in->outer) {
        if (in->node->op == QUOIN_OP_LOOP)
            first_barrier = in->first_barrier;
        if (in->node == exit->target)
            break;
    }
    note_parting(c, in, exit, first_barrier);
}

static void walk(checker *c, const quoin_ir_block *block, const construct *around);

static void walk_construct(checker *c, const node *n, const construct *outer) {
    construct *own = QUOIN_NEW(c->arena, construct);
    *own = (construct){outer, n, .first_barrier = c->barriers.count};
    if (outer) {
        bool is_loop = outer->node->op == QUOIN_OP_LOOP;
        own->is_in_loop = is_loop || outer->is_in_loop;
        own->loop_jump = is_loop && outer->node->jump ? outer->node->jump : outer->loop_jump;
    }
    if (n->op == QUOIN_OP_IF)
        note_parting(c, own, n, own->first_barrier);
    walk(c, &n->body, own);
    walk(c, &n->otherwise, own);
    own->end_barrier = c->barriers.count;
}

static void walk(checker *c, const quoin_ir_block *block, const construct *around) {
    QUOIN_IR_EACH (n, block) {
        if (quoin_ir_has(n, QUOIN_IR_BODY))
            walk_construct(c, n, around);
        else if (n->op == QUOIN_OP_EXIT)
            follow_exit(c, n, around);
        else if (n->op == QUOIN_OP_BARRIER)
            QUOIN_PUSH(c->arena, c->barriers, n);
    }
}

static void refuse_partings(quoin_job *job, const quoin_ir_function *function) {
    checker c = {.arena = job->arena, .causes = quoin_find_what_varies(job, function)};
    walk(&c, &function->body, NULL);
    for (size_t i = 0; i < c.partings.count; i++) {
        const parting *p = &c.partings.items[i];
        if (p->first_barrier < p->construct->end_barrier)
            quoin_raise(job->context, p->jump,
                        "this jump may bring work-items to the barrier at line %u in different "
                        "trips of a loop, since their paths depend on a value from line %u that "
                        "differs between them",
                        c.barriers.items[p->first_barrier]->location.line, p->cause->location.line);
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
