/* arrivals.c: fails the launch if only some work-items arrive at a call that needs them all.
 *
 * A *meeting* is a barrier of a work-group function. The compiler often cannot rule out that a
 * group splits before one: `if (i >= n) return;` splits it only for some n. So wherever it may, the
 * group first votes on whether all go the same way. A variable says whether it is still whole.
 * While it is not, there are no votes, and a meeting is a fault instead of a barrier. So no device
 * waits for a work-item that will not come. Where the paths join, the variable gets its earlier
 * value back. A kernel that provably stays whole gets none of this.
 *
 * quoin_row_max and quoin_row_sum need only their row. Where the group may have split, or may
 * end inside a row, their shuffles look whether the other lane is there.
 */
#include "compiler/ir/product.h"
#include "compiler/ir/transform.h"
#include "compiler/passes/passes.h"

typedef quoin_ir_node node;

/* What is known of a node, and of all that it holds. */
typedef struct facts {
    uint32_t depth; /* how many constructs are around it */
    bool meets;
    bool escapes; /* an EXIT goes past its end */
    bool parts;   /* one that only some work-items may take */
} facts;

typedef struct checker {
    quoin_job *job;
    quoin_ir_function *entry;
    const node *const *causes;
    facts *facts;         /* by id */
    uint32_t node_count;  /* later nodes are the pass's own */
    quoin_ir_block start; /* goes before all other code */
    quoin_ir_root *slots; /* NULL until the first vote */
    node *is_whole, *known_dissents, *is_first;
    bool has_products; /* so the group is a multiple of 32 work-items */
    bool is_tested;    /* by some meeting */
    uint32_t splits;   /* how many assignments may have cleared is_whole */
} checker;

static bool is_meeting(const node *n) {
    return n->op == QUOIN_OP_BARRIER && n->operand_count;
}

static bool is_row_shuffle(const node *n) {
    return n->op == QUOIN_OP_SHUFFLE_XOR && n->immediate == QUOIN_IR_SHUFFLE_IN_ROW;
}

static bool varies(const checker *c, const node *n) {
    return !quoin_ir_is_const(n) && c->causes[n->id];
}

/* ---- The survey ---- */

typedef struct nest {
    const struct nest *outer;
    const node *construct;
} nest;

static void survey(checker *c, const quoin_ir_block *block, const nest *around, uint32_t depth) {
    QUOIN_IR_EACH (n, block) {
        c->facts[n->id] = (facts){.depth = depth, .meets = is_meeting(n)};
        for (const nest *in = around; in && is_meeting(n); in = in->outer)
            c->facts[in->construct->id].meets = true;
        for (const nest *in = around; n->op == QUOIN_OP_EXIT && in->construct != n->target;
             in = in->outer) {
            c->facts[in->construct->id].escapes = true;
            c->facts[in->construct->id].parts |= varies(c, n);
        }
        const nest inside = {around, n};
        survey(c, &n->body, &inside, depth + 1);
        survey(c, &n->otherwise, &inside, depth + 1);
    }
}

static bool only_falls_through(const checker *c, const quoin_ir_block *block) {
    QUOIN_IR_EACH (n, block)
        if (n->op == QUOIN_OP_EXIT || c->facts[n->id].escapes)
            return false;
    return true;
}

/* Whether it is an IF whose condition alone decides who comes to its end. */
static bool is_guard(const checker *c, const node *n) {
    return n->op == QUOIN_OP_IF &&
           ((quoin_ir_block_ended(&n->body) && only_falls_through(c, &n->otherwise)) ||
            (quoin_ir_block_ended(&n->otherwise) && only_falls_through(c, &n->body)));
}

/* ---- Votes and faults ---- */

static void fail_if(quoin_ir_builder b, node *condition, const char *assertion) {
    quoin_ir_begin_if(&b, condition);
    node *offset = quoin_ir_const(&b, QUOIN_IR_I64, 0);
    quoin_ir_emit(&b, QUOIN_OP_FAULT, QUOIN_IR_VOID, 1, &offset)->text = assertion;
}

static void barrier(quoin_ir_builder *b) {
    quoin_ir_emit(b, QUOIN_OP_BARRIER, QUOIN_IR_VOID, 0, NULL)->immediate = QUOIN_IR_FENCE_LOCAL;
}

/* The first work-item's value, and a count of all dissents in the group's votes so far. */
typedef enum slot { PROPOSAL, DISSENTS, SLOT_COUNT } slot;

static node *access_slot(const checker *c, quoin_ir_builder *b, slot which, node *value) {
    node *offset = quoin_ir_const(b, QUOIN_IR_I64, which * sizeof(uint32_t));
    return quoin_ir_access_element(b, c->slots, offset, sizeof(uint32_t), QUOIN_IR_I32, value);
}

static void prepare_votes(checker *c, quoin_ir_builder b) {
    b.block = &c->start;
    c->slots = quoin_ir_root_create(b.context, &c->job->own, QUOIN_ROOT_LOCAL, "votes");
    c->slots->alignment = c->slots->element_size = sizeof(uint32_t);
    c->slots->size = SLOT_COUNT * sizeof(uint32_t);
    node *zero = quoin_ir_const(&b, QUOIN_IR_I32, 0), *ids = NULL;
    for (uint32_t axis = 0; axis < 3; axis++) {
        node *id = quoin_ir_emit(&b, QUOIN_OP_LOCAL_ID, QUOIN_IR_I32, 0, NULL);
        id->immediate = axis;
        ids = ids ? quoin_ir_binary(&b, QUOIN_OP_OR, ids, id) : id;
    }
    c->is_first = quoin_ir_binary(&b, QUOIN_OP_EQ, ids, zero);
    c->known_dissents = quoin_ir_var(&b, zero);
    quoin_ir_begin_if(&b, c->is_first);
    access_slot(c, &b, DISSENTS, zero);
}

/* For a whole group. Gives whether all its work-items have the same value. */
static node *vote(checker *c, quoin_ir_builder *b, node *value) {
    if (!c->slots)
        prepare_votes(c, *b);
    node *one = quoin_ir_const(b, QUOIN_IR_I32, 1);
    if (value->type == QUOIN_IR_BOOL)
        value = quoin_ir_ternary(b, QUOIN_OP_SELECT, value, one, quoin_ir_const(b, one->type, 0));
    quoin_ir_builder first = *b, dissenter = *b;
    quoin_ir_begin_if(&first, c->is_first);
    access_slot(c, &first, PROPOSAL, value);
    barrier(b);

    node *proposal = access_slot(c, b, PROPOSAL, NULL);
    quoin_ir_begin_if(&dissenter, quoin_ir_binary(b, QUOIN_OP_NE, value, proposal));
    node *count = access_slot(c, &dissenter, DISSENTS, one);
    count->op = QUOIN_OP_ATOMIC;
    count->type = QUOIN_IR_I32;
    count->immediate = QUOIN_COMBINE_ADD;
    barrier(b);

    node *before = quoin_ir_get(b, c->known_dissents), *now = access_slot(c, b, DISSENTS, NULL);
    quoin_ir_set(b, c->known_dissents, now);
    return quoin_ir_binary(b, QUOIN_OP_EQ, before, now);
}

/* The work-items that are here go different ways if they differ in this value. */
static void note_split(checker *c, quoin_ir_builder b, node *way, bool may_be_split) {
    if (may_be_split)
        quoin_ir_begin_if(&b, quoin_ir_get(&b, c->is_whole));
    quoin_ir_set(&b, c->is_whole, vote(c, &b, way));
    c->splits++;
}

static void check_meeting(checker *c, quoin_ir_builder b, node *meeting, bool may_be_split) {
    if (may_be_split) {
        c->is_tested = true;
        node *is_whole = quoin_ir_get(&b, c->is_whole);
        fail_if(b, quoin_ir_unary(&b, QUOIN_OP_NOT, is_whole),
                "the whole group calls this work-group function");
        quoin_ir_begin_if(&b, is_whole);
    }
    if (varies(c, meeting->operands[0]))
        fail_if(b, quoin_ir_unary(&b, QUOIN_OP_NOT, vote(c, &b, meeting->operands[0])),
                "the whole group broadcasts from the same work-item");
    meeting->operand_count = 0;
    quoin_ir_append(b.block, meeting);
}

static void check_row(quoin_ir_builder *b, const node *shuffle) {
    node *yes = quoin_ir_const(b, QUOIN_IR_BOOL, true);
    node *present = quoin_ir_emit(b, QUOIN_OP_BALLOT, QUOIN_IR_I64, 1, &yes);
    node *lane = quoin_ir_emit(b, QUOIN_OP_LANE, QUOIN_IR_I32, 0, NULL);
    node *other = quoin_ir_binary(b, QUOIN_OP_XOR, lane, shuffle->operands[1]);
    present = quoin_ir_binary(b, QUOIN_OP_LSHR, quoin_ir_recast(b, present, QUOIN_IR_I32), other);
    fail_if(
        *b,
        quoin_ir_with_const(b, QUOIN_OP_EQ, quoin_ir_with_const(b, QUOIN_OP_AND, present, 1), 0),
        "all four work-items of the row call this function");
}

/* ---- Funnels ----
 *
 * Work-items that leave a construct cannot vote with those that stay. So a BLOCK is put around it,
 * at whose end all arrive. A variable has the way that each goes from there: 0 to stay, and else 1
 * more than the depth of its EXIT's target. */

typedef struct funnel {
    node *block, *way;
    uint32_t depth; /* of the construct */
    node **targets; /* by depth */
} funnel;

static void redirect_exits(const checker *c, const funnel *f, quoin_ir_block *block) {
    node **link = &block->first;
    for (; *link && (*link)->op != QUOIN_OP_EXIT; link = &(*link)->next) {
        redirect_exits(c, f, &(*link)->body);
        redirect_exits(c, f, &(*link)->otherwise);
    }
    node *exit = *link;
    if (!exit || exit->target->id >= c->node_count || c->facts[exit->target->id].depth >= f->depth)
        return;
    uint32_t depth = c->facts[exit->target->id].depth;
    f->targets[depth] = exit->target;
    exit->target = f->block;
    quoin_ir_block apart = {0};
    quoin_ir_builder b = {c->job->context, c->entry, &apart, exit->location};
    quoin_ir_set(&b, f->way, quoin_ir_const(&b, QUOIN_IR_I32, depth + 1));
    apart.last->next = exit;
    *link = apart.first;
}

static funnel add_funnel(const checker *c, quoin_ir_builder *b, node *construct) {
    funnel f = {.way = quoin_ir_var(b, quoin_ir_const(b, QUOIN_IR_I32, 0)),
                .depth = c->facts[construct->id].depth};
    f.targets = QUOIN_NEW_ARRAY(c->job->arena, node *, f.depth);
    f.block = quoin_ir_emit(b, QUOIN_OP_BLOCK, QUOIN_IR_VOID, 0, NULL);
    quoin_ir_append(&f.block->body, construct);
    redirect_exits(c, &f, &f.block->body);
    return f;
}

static void leave_funnel(checker *c, quoin_ir_builder *b, const funnel *f, bool may_be_split) {
    node *way = quoin_ir_get(b, f->way);
    note_split(c, *b, way, may_be_split);
    for (uint32_t depth = 0; depth < f->depth; depth++) {
        if (!f->targets[depth])
            continue;
        quoin_ir_builder leaver = *b;
        quoin_ir_begin_if(&leaver, quoin_ir_with_const(b, QUOIN_OP_EQ, way, depth + 1));
        quoin_ir_exit(&leaver, f->targets[depth]);
    }
}

/* ---- The walk ---- */

static void check_block(checker *c, quoin_ir_block *block, bool may_be_split, bool meets_again);

/* `meets_later`: a meeting may follow before the end of the construct around it. */
static void check_construct(checker *c, quoin_ir_builder *b, node *n, bool may_be_split,
                            bool meets_later) {
    const facts own = c->facts[n->id];
    bool guards = is_guard(c, n), branches = n->op == QUOIN_OP_IF && varies(c, n);
    bool repeats = n->op == QUOIN_OP_LOOP;
    bool may_split_inside = may_be_split || branches || (repeats && (own.parts || varies(c, n)));
    uint32_t splits = c->splits;
    check_block(c, &n->body, may_split_inside, repeats && own.meets);
    check_block(c, &n->otherwise, may_split_inside, false);

    bool votes = branches && (own.meets || (guards && meets_later));
    node *was_whole =
        !guards && (votes || c->splits > splits) ? quoin_ir_get(b, c->is_whole) : NULL;
    if (votes)
        note_split(c, *b, n->operands[0], may_be_split);
    funnel f = {0};
    if (own.parts && meets_later && !guards)
        f = add_funnel(c, b, n);
    else
        quoin_ir_append(b->block, n);
    if (was_whole)
        quoin_ir_set(b, c->is_whole, was_whole);
    if (f.block)
        leave_funnel(c, b, &f, may_be_split);
}

/* `meets_again`: the block is the body of a loop that holds a meeting. */
static void check_block(checker *c, quoin_ir_block *block, bool may_be_split, bool meets_again) {
    uint32_t meetings_left = 0;
    QUOIN_IR_EACH (n, block)
        meetings_left += c->facts[n->id].meets;
    node *next = block->first;
    *block = (quoin_ir_block){0};
    while (next) {
        node *n = next;
        next = n->next;
        quoin_ir_builder b = {c->job->context, c->entry, block, n->location};
        meetings_left -= c->facts[n->id].meets;
        if (quoin_ir_has(n, QUOIN_IR_BODY)) {
            check_construct(c, &b, n, may_be_split, meets_again || meetings_left);
            may_be_split |= c->facts[n->id].parts;
        } else if (is_meeting(n)) {
            check_meeting(c, b, n, may_be_split);
        } else {
            if (is_row_shuffle(n) && (may_be_split || !c->has_products))
                check_row(&b, n);
            if (is_row_shuffle(n))
                n->immediate = 0;
            quoin_ir_append(block, n);
        }
    }
}

static void find_call(void *state, node *n) {
    *(bool *)state |= is_meeting(n) || is_row_shuffle(n);
}

static node *remove_uniform(void *state, quoin_ir_builder *b, node *n) {
    (void)state, (void)b;
    return n->op == QUOIN_OP_UNIFORM ? n->operands[0] : n;
}

void quoin_check_arrivals(quoin_job *job, quoin_ir_function *entry) {
    bool has_call = false;
    quoin_ir_walk(&entry->body, find_call, &has_call);
    if (!has_call)
        return;
    checker c = {.job = job,
                 .entry = entry,
                 .causes = quoin_find_what_varies(job, entry),
                 .facts = QUOIN_NEW_ARRAY(job->arena, facts, entry->node_count),
                 .node_count = entry->node_count,
                 .has_products = quoin_ir_has_products(&entry->body)};
    survey(&c, &entry->body, NULL, 0);
    quoin_ir_builder b = {job->context, entry, &c.start, entry->location};
    c.is_whole = quoin_ir_var(&b, quoin_ir_const(&b, QUOIN_IR_BOOL, true));
    check_block(&c, &entry->body, false, false);
    if (c.slots || c.is_tested) {
        c.start.last->next = entry->body.first;
        entry->body.first = c.start.first;
    }
    quoin_ir_transform(job->context, entry, remove_uniform, NULL);
}
