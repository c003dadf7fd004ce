/* prove.c: the prove pass: walks the entry, and keeps the symbol of each value and variable.
 *
 * After an IF, a variable that a branch has set is a SELECT of the two. After a BLOCK or a LOOP, it
 * has the union of its ranges at the exits. A loop's body is walked twice: a survey finds what one
 * trip does to its variables, induction.c solves that, and then comes the real walk. A survey
 * enters an inner loop only to follow a variable that both carry.
 *
 * A GPU kernel that is told to stop may leave a loop between two trips, and go on after it. So the
 * start of a trip counts as an exit, and nothing after a loop relies on why it ended.
 */
#include "compiler/passes/interval.h"
#include "compiler/proof/analysis.h"

typedef quoin_ir_node node;
typedef quoin_symbol symbol;

enum { BASE_WORK = 200000, WORK_PER_NODE = 40 };

/* What the exits of a region have brought to one of its variables. */
typedef struct arrival {
    symbol *same; /* if all have brought the same */
    quoin_term range;
} arrival;

/* A LOOP or a BLOCK. */
typedef struct region {
    struct region *outer;
    const node *node;
    uint32_t start;                     /* in the order of the nodes */
    bool is_left_from_loop;             /* it has an exit in an inner loop */
    QUOIN_LIST(const node *) variables; /* that it sets, but does not declare */
    arrival *arrivals;                  /* NULL until the first */
    bool is_open, is_surveyed;
} region;

typedef struct node_state {
    symbol *symbol; /* of a VAR: its value at the walk's place */
    region *region;
    uint32_t last_write; /* of a VAR, in the order of the nodes */
    /* Of a VAR, while the IF with this mark is merged: its value after each branch. */
    uint32_t mark;
    symbol *after[2];
} node_state;

typedef struct assignment {
    const node *variable;
    symbol *value;
} assignment;

typedef QUOIN_LIST(assignment) assignments;

typedef struct walker {
    quoin_analysis an;
    quoin_claims *claims;
    node_state *nodes; /* by id */
    assignments undo;  /* with the old values */
    uint32_t order, last_mark;
    const region *surveyed; /* the innermost loop that is */
    /* In the innermost open loop, or outside all: the nodes so far, and what its inner loops run.
     */
    int64_t node_count;
    quoin_term looped;
} walker;

static bool is_tracked(quoin_ir_type type) {
    return quoin_ir_is_integer(type) || type == QUOIN_IR_BOOL;
}

static void find_exit(const region *around, region *left) {
    for (const region *r = around; r != left && !left->is_left_from_loop; r = r->outer)
        left->is_left_from_loop = r->node->op == QUOIN_OP_LOOP;
}

static void find_regions(walker *w, const quoin_ir_block *block, region *around) {
    QUOIN_IR_EACH (n, block) {
        node_state *state = &w->nodes[n->id];
        state->last_write = ++w->order;
        if (n->op == QUOIN_OP_SET && is_tracked(n->target->type)) {
            uint32_t *last_write = &w->nodes[n->target->id].last_write;
            for (region *r = around; r && r->start > *last_write; r = r->outer)
                QUOIN_PUSH(w->an.arena, r->variables, n->target);
            *last_write = w->order;
        }
        if (n->op == QUOIN_OP_LOOP || n->op == QUOIN_OP_BLOCK) {
            state->region = QUOIN_NEW(w->an.arena, region);
            *state->region = (region){.outer = around, .node = n, .start = w->order};
        }
        if (n->op == QUOIN_OP_EXIT)
            find_exit(around, w->nodes[n->target->id].region);
        find_regions(w, &n->body, state->region ? state->region : around);
        find_regions(w, &n->otherwise, around);
    }
}

/* ---- Values ---- */

static symbol *symbol_of(walker *w, const node *n) {
    if (!is_tracked(n->type))
        return NULL;
    if (!quoin_ir_is_const(n))
        return w->nodes[n->id].symbol;
    return quoin_symbol_uniform(&w->an, n->type,
                                quoin_term_constant(&w->an.terms, quoin_ir_signed(n)));
}

static void assign(walker *w, const node *variable, symbol *value) {
    QUOIN_PUSH(w->an.arena, w->undo, (assignment){variable, w->nodes[variable->id].symbol});
    w->nodes[variable->id].symbol = value;
}

/* Undoes the assignments since the mark. Gives them, the latest first. */
static assignments roll_back(walker *w, size_t mark) {
    assignments undone = {0};
    while (w->undo.count > mark) {
        assignment old = w->undo.items[--w->undo.count];
        symbol **value = &w->nodes[old.variable->id].symbol;
        QUOIN_PUSH(w->an.arena, undone, (assignment){old.variable, *value});
        *value = old.value;
        w->an.work_left--;
    }
    return undone;
}

static symbol *any_value(walker *w, const node *variable) {
    return quoin_symbol_unknown(&w->an, variable, quoin_ir_full_interval(variable->type));
}

static symbol *compute(walker *w, const node *n, symbol *const *operands) {
    if (n->op == QUOIN_OP_GET)
        return w->nodes[n->target->id].symbol;
    if (n->op == QUOIN_OP_ZEXT && n->operands[0]->interval.min >= 0)
        return operands[0];
    bool is_derived = quoin_ir_is(n, QUOIN_CLASSES_ALU);
    for (uint32_t i = 0; is_derived && i < n->operand_count; i++)
        is_derived = operands[i] != NULL;
    symbol *s = is_derived ? quoin_symbol_operation(&w->an, n->op, n->type, operands[0],
                                                    operands[1], operands[2])
                           : quoin_symbol_of_input(&w->an, n);
    if (!s)
        return quoin_symbol_unknown(&w->an, n, n->interval);
    if (is_derived && s != operands[0] && !w->an.is_surveying)
        quoin_learn_rest(&w->an, s);
    return s;
}

/* ---- Control flow ---- */

static void walk_nodes(walker *w, const quoin_ir_block *block);

static void merge_branches(walker *w, symbol *condition, const assignments changes[2]) {
    uint32_t mark = ++w->last_mark;
    QUOIN_LIST(const node *) variables = {0};
    for (size_t branch = 0; branch < 2; branch++) {
        for (size_t i = changes[branch].count; i-- > 0;) {
            assignment change = changes[branch].items[i];
            node_state *v = &w->nodes[change.variable->id];
            if (v->mark != mark && v->symbol) { /* else the branch declares it */
                v->mark = mark;
                v->after[0] = v->after[1] = v->symbol;
                QUOIN_PUSH(w->an.arena, variables, change.variable);
            }
            v->after[branch] = change.value;
        }
    }
    for (size_t i = 0; i < variables.count; i++) {
        const node *variable = variables.items[i];
        symbol *const *after = w->nodes[variable->id].after;
        assign(w, variable,
               quoin_symbols_are_equal(after[0], after[1])
                   ? after[0]
                   : quoin_symbol_operation(&w->an, QUOIN_OP_SELECT, variable->type, condition,
                                            after[0], after[1]));
    }
}

static assignments walk_branch(walker *w, const quoin_ir_block *block, symbol *condition,
                               bool holds) {
    if (!block->first)
        return (assignments){0};
    size_t mark = w->undo.count;
    quoin_knowledge before = quoin_knowledge_now(&w->an);
    quoin_assume(&w->an, condition, holds);
    walk_nodes(w, block);
    quoin_forget_since(&w->an, before);
    return roll_back(w, mark);
}

static void walk_if(walker *w, const node *n, symbol *condition) {
    bool then_ends = quoin_ir_block_ended(&n->body);
    if (then_ends || quoin_ir_block_ended(&n->otherwise)) {
        walk_branch(w, then_ends ? &n->body : &n->otherwise, condition, then_ends);
        quoin_assume(&w->an, condition, !then_ends);
        walk_nodes(w, then_ends ? &n->otherwise : &n->body);
        return;
    }
    assignments changes[2];
    changes[0] = walk_branch(w, &n->body, condition, true);
    changes[1] = walk_branch(w, &n->otherwise, condition, false);
    merge_branches(w, condition, changes);
}

static void arrive(walker *w, region *r) {
    quoin_analysis *an = &w->an;
    if (!r->is_open || r->is_surveyed != an->is_surveying)
        return;
    bool is_first = !r->arrivals;
    if (is_first)
        r->arrivals = QUOIN_NEW_ARRAY(an->arena, arrival, r->variables.count + 1);
    for (size_t i = 0; i < r->variables.count; i++, an->work_left--) {
        symbol *value = w->nodes[r->variables.items[i]->id].symbol;
        arrival *a = &r->arrivals[i];
        a->same = is_first || (a->same && quoin_symbols_are_equal(a->same, value)) ? value : NULL;
        if (an->is_surveying)
            continue;
        quoin_term range = quoin_range_of(an, value);
        a->range =
            is_first ? range : quoin_term_binary(&an->terms, QUOIN_STEP_UNION, a->range, range);
    }
}

static void open_region(walker *w, region *r) {
    r->is_open = true;
    r->is_surveyed = w->an.is_surveying;
    r->arrivals = NULL;
}

static void close_region(walker *w, region *r) {
    r->is_open = false;
    /* A survey has not seen the exits in inner loops. */
    bool is_complete = r->arrivals && !(w->an.is_surveying && r->is_left_from_loop);
    for (size_t i = 0; i < r->variables.count; i++) {
        const node *variable = r->variables.items[i];
        arrival a = is_complete ? r->arrivals[i] : (arrival){0};
        symbol *value = a.same ? a.same : any_value(w, variable);
        if (!a.same && a.range) {
            value->given = a.range;
            value->is_wild = false;
        }
        assign(w, variable, value);
    }
}

static void walk_block(walker *w, const node *block) {
    region *r = w->nodes[block->id].region;
    quoin_knowledge before = quoin_knowledge_now(&w->an);
    open_region(w, r);
    walk_nodes(w, &block->body);
    if (!quoin_ir_block_ended(&block->body))
        arrive(w, r);
    quoin_forget_since(&w->an, before);
    close_region(w, r);
}

static quoin_trip survey(walker *w, const node *loop, const region *r) {
    quoin_analysis *an = &w->an;
    quoin_trip trip = {.loop = loop,
                       .variables = QUOIN_NEW_ARRAY(an->arena, quoin_carried, r->variables.count),
                       .variable_count = r->variables.count};
    size_t mark = w->undo.count;
    for (size_t i = 0; i < trip.variable_count; i++) {
        const node *variable = r->variables.items[i];
        quoin_carried *v = &trip.variables[i];
        *v = (quoin_carried){.first = w->nodes[variable->id].symbol,
                             .before = any_value(w, variable)};
        v->before->is_wild = false;
        assign(w, variable, v->before);
    }
    quoin_knowledge before = quoin_knowledge_now(an);
    const region *outer = w->surveyed;
    w->surveyed = r;
    an->is_surveying = true;
    walk_nodes(w, &loop->body);
    an->is_surveying = outer != NULL;
    w->surveyed = outer;

    for (size_t i = 0; i < trip.variable_count; i++)
        trip.variables[i].after = w->nodes[r->variables.items[i]->id].symbol;
    trip.guard_count = an->guards.count - before.guard_count;
    if (trip.guard_count)
        trip.guards = quoin_arena_copy(an->arena, an->guards.items + before.guard_count,
                                       trip.guard_count * sizeof *trip.guards);
    quoin_forget_since(an, before);
    roll_back(w, mark);
    return trip;
}

/* The count is only an estimate, for QUOIN_CLAIM_BRIEF. */
static void walk_and_count(walker *w, const quoin_ir_block *body, quoin_term trips) {
    enum { TYPICAL_TRIPS = 16, COUNTED_TRIPS = 1 << 30 };
    quoin_terms *t = &w->an.terms;
    int64_t outer_count = w->node_count;
    quoin_term outer = w->looped;
    w->node_count = 0;
    w->looped = quoin_term_constant(t, 0);
    walk_nodes(w, body);

    if (!quoin_term_may_fit(t, trips, (quoin_ir_interval){0, COUNTED_TRIPS, 0}))
        trips = quoin_term_constant(t, TYPICAL_TRIPS);
    quoin_term trip =
        quoin_term_binary(t, QUOIN_STEP_SUM, w->looped, quoin_term_constant(t, w->node_count));
    w->looped = quoin_term_binary(t, QUOIN_STEP_SUM, outer,
                                  quoin_term_binary(t, QUOIN_STEP_PRODUCT, trips, trip));
    w->node_count = outer_count;
}

static bool carries(const region *r, const node *variable) {
    for (size_t i = 0; i < r->variables.count; i++)
        if (r->variables.items[i] == variable)
            return true;
    return false;
}

/* In the survey of an outer loop. A counter that both carry gets its value after the inner one, if
 * each exit leaves it as the trip found it. */
static void pass_inner_loop(walker *w, const node *loop, region *r) {
    quoin_analysis *an = &w->an;
    bool shares = false;
    for (size_t i = 0; i < r->variables.count && !shares && an->work_left > 0; i++) {
        shares = carries(w->surveyed, r->variables.items[i]);
        an->work_left -= (int64_t)w->surveyed->variables.count;
    }
    open_region(w, r);
    if (shares && !r->is_left_from_loop) {
        an->level++;
        quoin_trip trip = survey(w, loop, r);
        quoin_solve_counters(an, &trip);
        an->level--;
        for (size_t i = 0; r->arrivals && i < trip.variable_count; i++) {
            const quoin_carried *v = &trip.variables[i];
            r->arrivals[i].same = r->arrivals[i].same == v->before ? v->in_any_trip : NULL;
        }
    }
    close_region(w, r);
}

static void walk_loop(walker *w, const node *loop) {
    quoin_analysis *an = &w->an;
    region *r = w->nodes[loop->id].region;
    if (an->is_surveying) {
        pass_inner_loop(w, loop, r);
        return;
    }
    an->level++;
    quoin_trip trip = survey(w, loop, r);
    quoin_term trips = quoin_solve_loop(an, &trip);
    for (size_t i = 0; i < trip.variable_count; i++)
        assign(w, r->variables.items[i], trip.variables[i].in_any_trip);

    quoin_knowledge before = quoin_knowledge_now(an);
    open_region(w, r);
    arrive(w, r);
    walk_and_count(w, &loop->body, trips);
    quoin_forget_since(an, before);
    an->level--;
    close_region(w, r);
}

/* What it learns holds until its caller forgets that. Once the work is spent it walks nothing more,
 * so no claim rests on a walk that was cut short. */
static void walk_nodes(walker *w, const quoin_ir_block *block) {
    for (node *n = block->first; n && w->an.work_left > 0; n = n->next) {
        symbol *operands[3] = {0};
        for (uint32_t i = 0; i < n->operand_count && i < QUOIN_COUNT(operands); i++)
            operands[i] = symbol_of(w, n->operands[i]);
        if (!w->an.is_surveying) {
            quoin_claims_visit(w->claims, n, operands);
            w->node_count++;
        }
        switch (n->op) {
        case QUOIN_OP_IF: walk_if(w, n, operands[0]); break;
        case QUOIN_OP_BLOCK: walk_block(w, n); break;
        case QUOIN_OP_LOOP: walk_loop(w, n); break;
        case QUOIN_OP_EXIT: arrive(w, w->nodes[n->target->id].region); break;
        case QUOIN_OP_VAR:
        case QUOIN_OP_SET:
            if (operands[0])
                assign(w, n->op == QUOIN_OP_VAR ? n : n->target, operands[0]);
            break;
        default: w->nodes[n->id].symbol = is_tracked(n->type) ? compute(w, n, operands) : NULL;
        }
    }
}

void quoin_prove(quoin_job *job, quoin_ir_function *function) {
    walker w = {.an = {.job = job,
                       .arena = job->arena,
                       .terms = {.arena = job->arena},
                       .work_left = BASE_WORK + (int64_t)WORK_PER_NODE * function->node_count}};
    /* Without a group size, the job only describes the kernel. */
    if (!job->manifest->variant.group_size[0] || !(w.claims = quoin_claims_begin(&w.an, function)))
        return;
    w.nodes = QUOIN_NEW_ARRAY(job->arena, node_state, function->node_count);
    w.an.reached = quoin_term_constant(&w.an.terms, 1);
    w.looped = quoin_term_constant(&w.an.terms, 0);
    find_regions(&w, &function->body, NULL);
    quoin_declare_ids(&w.an, function);
    walk_nodes(&w, &function->body);
    quoin_claims_end(w.claims, w.looped);
}
