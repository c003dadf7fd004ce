/* rewrite.c: a partial evaluator, which is the inline, unroll and simplify passes.
 *
 * One walk builds a new body for a function from its old one. On the way it simplifies and
 * value-numbers each operation, forwards the values of variables, decides constant branches, and
 * turns small branches into selects. The inline pass also walks into callees, and the unroll passes
 * walk a loop's body several times. Doing all this at once lets each step use the constants that
 * the others find.
 *
 * Invariants:
 * - A variable's known value, if it has one, is what it holds at the builder's position, and is in
 *   scope there. An undo log restores the known values at the end of each block.
 * - A new LOOP or BLOCK has a lower id than the nodes inside it. unroll.c relies on that.
 */
#include "compiler/ir/transform.h"
#include "compiler/passes/images.h"
#include "compiler/passes/procedures.h"
#include "compiler/passes/queries.h"
#include "compiler/passes/specialize.h"
#include "compiler/passes/unroll.h"

typedef quoin_ir_node node;

enum { MAX_SPECULATED_NODES = 12 };

typedef enum rewrite_mode {
    MODE_SIMPLIFY,
    MODE_INLINE,       /* the source calls the module's functions */
    MODE_UNROLL_INNER, /* loops without loops inside */
    MODE_UNROLL_OUTER  /* any loops */
} rewrite_mode;

/* Of a new node: a VAR's known value, or the number of EXITs from a LOOP or BLOCK. */
typedef struct node_state {
    node *known;
    uint32_t exits;
} node_state;

typedef struct undo_record {
    node *variable, *known;
} undo_record;

/* One function being copied: the source itself, or a callee being inlined. */
typedef struct frame {
    node **copies; /* by source id */
    node **arguments;
    node *returned; /* the BLOCK that a RETURN leaves; NULL in the source itself */
    node **results; /* variables */
    quoin_location call_location;
} frame;

typedef struct rewriter {
    quoin_job *job;
    rewrite_mode mode;
    quoin_unroll_policy unrolling;
    quoin_numbering numbering;
    frame *frame;
    quoin_ir_root **roots; /* by source index: a private root's copy in the present scope */
    size_t root_count;
    QUOIN_LIST(node_state) states;
    QUOIN_LIST(undo_record) undo;
    QUOIN_LIST(node *) assigned; /* the variable of every SET so far */
    node *guard;                 /* while a branch becomes selects: its condition */
    bool guard_negated;
    uint32_t epoch; /* for numbering loads: changes whenever memory may have changed */
    size_t source_nodes, steps, depth;
} rewriter;

/* The state at the start of a block, to restore at its end. */
typedef struct scope {
    size_t values, undo, assigned;
    node *last;
} scope;

static void copy_block(rewriter *r, const quoin_ir_block *block);

static quoin_ir_builder *builder(rewriter *r) {
    return &r->numbering.builder;
}

static node_state *state_of(rewriter *r, const node *n) {
    while (r->states.count <= n->id)
        QUOIN_PUSH(r->job->arena, r->states, (node_state){0});
    return &r->states.items[n->id];
}

static node *copy_of(rewriter *r, const node *source) {
    return quoin_ir_is_const(source)
               ? quoin_numbering_const(&r->numbering, source->type, source->immediate)
               : r->frame->copies[source->id];
}

static quoin_ir_root *root_of(rewriter *r, const quoin_ir_root *source) {
    quoin_ir_root *copy = source->index < r->root_count ? r->roots[source->index] : NULL;
    return copy ? copy : r->job->own.roots.items[source->index];
}

/* ---- Variables and scopes ---- */

static void know(rewriter *r, node *variable, node *value) {
    QUOIN_ASSERT(variable->op == QUOIN_OP_VAR && (!value || value->type == variable->type));
    node_state *state = state_of(r, variable);
    if (state->known != value)
        QUOIN_PUSH(r->job->arena, r->undo, (undo_record){variable, state->known});
    state->known = value;
}

static node *declare(rewriter *r, node *initial) {
    node *variable = quoin_ir_var(builder(r), initial);
    know(r, variable, initial);
    return variable;
}

static node *get(rewriter *r, node *variable) {
    if (!state_of(r, variable)->known)
        know(r, variable, quoin_ir_get(builder(r), variable));
    return state_of(r, variable)->known;
}

static void set(rewriter *r, node *variable, node *value) {
    if (r->guard) {
        node *old = get(r, variable);
        value = quoin_simplify(&r->numbering, QUOIN_OP_SELECT, value->type, r->guard,
                               r->guard_negated ? old : value, r->guard_negated ? value : old);
    }
    if (state_of(r, variable)->known == value)
        return;
    quoin_ir_set(builder(r), variable, value);
    know(r, variable, value);
    QUOIN_PUSH(r->job->arena, r->assigned, variable);
}

static scope scope_open(rewriter *r) {
    return (scope){quoin_numbering_mark(&r->numbering), r->undo.count, r->assigned.count,
                   builder(r)->block->last};
}

static void scope_close(rewriter *r, scope s) {
    quoin_numbering_forget(&r->numbering, s.values);
    while (r->undo.count > s.undo) {
        undo_record record = r->undo.items[--r->undo.count];
        state_of(r, record.variable)->known = record.known;
    }
}

static void forget_assigned(rewriter *r, size_t first, size_t end) {
    for (size_t i = first; i < end; i++)
        know(r, r->assigned.items[i], NULL);
}

static void copy_scoped(rewriter *r, const quoin_ir_block *source, quoin_ir_block *into) {
    quoin_ir_block *outer = builder(r)->block;
    scope s = scope_open(r);
    builder(r)->block = into;
    copy_block(r, source);
    builder(r)->block = outer;
    scope_close(r, s);
}

/* ---- Blocks and exits ---- */

static void leave(rewriter *r, node *target) {
    quoin_ir_exit(builder(r), target);
    state_of(r, target)->exits++;
}

static node *block_create(rewriter *r) {
    return quoin_ir_make(builder(r), QUOIN_OP_BLOCK, QUOIN_IR_VOID, 0, NULL);
}

/* A BLOCK's nodes are first appended to the enclosing block. They move into the BLOCK here, but
 * only if some EXIT leaves it before its end. */
static void block_finish(rewriter *r, node *block, scope s) {
    quoin_ir_block *outer = builder(r)->block;
    node **link = s.last ? &s.last->next : &outer->first;
    if (*link && outer->last->op == QUOIN_OP_EXIT && outer->last->target == block) {
        node *last = s.last;
        for (node *n = *link; n->next; n = n->next)
            last = n;
        *(last ? &last->next : &outer->first) = NULL;
        outer->last = last;
        state_of(r, block)->exits--;
    }
    if (!state_of(r, block)->exits)
        return;

    QUOIN_ASSERT(*link && (*link)->id > block->id);
    block->body = (quoin_ir_block){*link, outer->last};
    *link = NULL;
    outer->last = s.last;
    quoin_ir_append(outer, block);
    scope_close(r, s);
    forget_assigned(r, s.assigned, r->assigned.count);
}

/* ---- Branches ---- */

static bool is_cheap(const node *n) {
    return quoin_ir_has(n, QUOIN_IR_PURE) && !quoin_ir_has(n, QUOIN_IR_SLOW);
}

static bool can_speculate(const quoin_ir_block *block, int *budget) {
    QUOIN_IR_EACH (n, block) {
        bool is_variable = n->op == QUOIN_OP_GET || n->op == QUOIN_OP_SET;
        if (is_variable ? quoin_ir_is_tile(n->target->type) : !is_cheap(n))
            return false;
        if (n->op != QUOIN_OP_GET && --*budget < 0)
            return false;
    }
    return true;
}

static void copy_branch(rewriter *r, const node *source) {
    node *condition = copy_of(r, source->operands[0]);
    const quoin_ir_block *then = &source->body, *otherwise = &source->otherwise;
    int budget = MAX_SPECULATED_NODES;
    if (quoin_ir_is_const(condition)) {
        copy_block(r, condition->immediate ? then : otherwise);
        return;
    }
    if (can_speculate(then, &budget) && can_speculate(otherwise, &budget)) {
        QUOIN_ASSERT(!r->guard); /* a block that can be speculated holds no IF */
        r->guard = condition;
        r->guard_negated = false;
        copy_block(r, then);
        r->guard_negated = true;
        copy_block(r, otherwise);
        r->guard = NULL;
        return;
    }
    /* If one branch exits, make it the first. The other can then follow the IF, without nesting. */
    if (!then->first || (quoin_ir_block_ended(otherwise) && !quoin_ir_block_ended(then))) {
        condition =
            quoin_simplify(&r->numbering, QUOIN_OP_NOT, QUOIN_IR_BOOL, condition, NULL, NULL);
        then = &source->otherwise;
        otherwise = &source->body;
    }

    node *branch = quoin_ir_if(builder(r), condition);
    branch->jump = source->jump;
    size_t assigned = r->assigned.count;
    copy_scoped(r, then, &branch->body);
    if (quoin_ir_block_ended(&branch->body)) {
        copy_block(r, otherwise);
        return;
    }
    copy_scoped(r, otherwise, &branch->otherwise);
    forget_assigned(r, assigned, r->assigned.count);
}

/* ---- Loops ---- */

/* A variable that sink-variables moved into the loop looks older than it, but has no copy yet. */
static node *constant_now(void *state, const node *source) {
    rewriter *r = state;
    node *value = copy_of(r, source);
    if (value && source->op == QUOIN_OP_VAR)
        value = state_of(r, value)->known;
    return value && quoin_ir_is_const(value) ? value : NULL;
}

/* A variable that is declared inside the loop has no copy yet, or has the copy from an earlier
 * trip. Forgetting that one's value does no harm. */
static void forget_if_assigned(void *state, node *source) {
    rewriter *r = state;
    if (source->op == QUOIN_OP_SET && copy_of(r, source->target))
        know(r, copy_of(r, source->target), NULL);
}

static uint32_t trips_to_unroll(rewriter *r, const node *loop, bool is_sparing) {
    if (r->mode != MODE_UNROLL_INNER && r->mode != MODE_UNROLL_OUTER)
        return 0;
    quoin_unroll_policy policy = r->unrolling;
    policy.is_sparing = is_sparing;
    return quoin_unroll_count(loop, r->mode == MODE_UNROLL_OUTER, policy, constant_now, r);
}

/* For a loop that stays: whether a share needs it unrolled, and only its size stands in the way. */
static bool is_oversized(rewriter *r, const node *loop) {
    quoin_unroll_policy policy = r->unrolling;
    policy.has_no_limit = true;
    if (!policy.roles || (r->mode != MODE_UNROLL_INNER && r->mode != MODE_UNROLL_OUTER))
        return false;
    return policy.roles[loop->id] == QUOIN_LOOP_INDEXES_SHARE &&
           quoin_unroll_count(loop, r->mode == MODE_UNROLL_OUTER, policy, constant_now, r);
}

static void copy_loop(rewriter *r, const node *source) {
    uint32_t trips = trips_to_unroll(r, source, r->unrolling.is_sparing);
    bool is_spared = source->is_spared ||
                     (!trips && r->unrolling.is_sparing && trips_to_unroll(r, source, false));
    r->job->has_spared_loop |= is_spared;
    if (r->source_nodes + r->steps > QUOIN_MAX_INLINED_NODES / 4)
        trips = 0;
    bool is_too_large = source->is_oversized || (!trips && is_oversized(r, source));
    scope s = scope_open(r);
    node *peeled = trips ? block_create(r) : NULL;
    r->job->made_progress |= trips > 0;
    r->frame->copies[source->id] = peeled;
    for (uint32_t i = 0; i < trips; i++)
        copy_block(r, &source->body);

    /* The count is only a prediction. If the last copy did not exit, a loop runs the other
     * trips. */
    if (!quoin_ir_block_ended(builder(r)->block)) {
        quoin_ir_walk(&source->body, forget_if_assigned, r);
        node *loop = quoin_ir_emit(builder(r), QUOIN_OP_LOOP, QUOIN_IR_VOID, 0, NULL);
        loop->immediate = trips ? QUOIN_IR_NEVER_UNROLL : source->immediate;
        loop->jump = source->jump;
        loop->is_spared = is_spared;
        loop->is_oversized = is_too_large;
        r->frame->copies[source->id] = loop;
        r->epoch++;
        copy_scoped(r, &source->body, &loop->body);
    }
    if (peeled)
        block_finish(r, peeled, s);
}

/* ---- Calls ---- */

static node *inline_call(rewriter *r, const quoin_ir_function *callee, node **arguments) {
    quoin_arena *arena = r->job->arena;
    frame *caller = r->frame;
    frame inlined = {.copies = QUOIN_NEW_ARRAY(arena, node *, callee->node_count),
                     .arguments = arguments,
                     .results = QUOIN_NEW_ARRAY(arena, node *, callee->result_count),
                     .call_location = builder(r)->location};
    r->steps += callee->node_count / 16;
    for (uint32_t i = 0; i < callee->result_count; i++)
        inlined.results[i] =
            declare(r, quoin_numbering_const(&r->numbering, callee->result_types[i], 0));

    scope s = scope_open(r);
    inlined.returned = block_create(r);
    r->frame = &inlined;
    copy_block(r, &callee->body);
    r->frame = caller;
    block_finish(r, inlined.returned, s);

    for (uint32_t i = 0; i < callee->result_count; i++)
        inlined.results[i] = get(r, inlined.results[i]);
    return quoin_ir_from_lanes(builder(r), callee->result_count, inlined.results);
}

/* ---- Nodes ---- */

/* A model for the copy of a node: the node with its operands and root replaced. */
static node translate(rewriter *r, const node *source) {
    node model = *source;
    model.operands = QUOIN_NEW_ARRAY(r->job->arena, node *, source->operand_count);
    for (uint32_t i = 0; i < source->operand_count; i++)
        model.operands[i] = copy_of(r, source->operands[i]);
    model.root = source->root ? root_of(r, source->root) : NULL;
    if (source->loans) {
        uint32_t count = source->callee->view_count;
        model.loans = quoin_arena_copy(r->job->arena, source->loans, count * sizeof *model.loans);
        for (uint32_t i = 0; i < count; i++)
            model.loans[i].root = model.loans[i].root ? root_of(r, model.loans[i].root) : NULL;
    }
    return model;
}

static node *append(rewriter *r, const node *model) {
    node *copy = quoin_ir_clone(builder(r), model);
    r->epoch += quoin_ir_has(copy, QUOIN_IR_EFFECT) || copy->access.is_volatile;
    return copy;
}

static node *read_table(rewriter *r, const node *load) {
    size_t size = load->access.element_size, lanes = load->access.lanes;
    uint64_t offset = load->operands[0]->immediate;
    if (!load->root || load->root->kind != QUOIN_ROOT_TABLE || !load->root->bytes ||
        load->type == QUOIN_IR_PTR || !quoin_ir_is_const(load->operands[0]) ||
        offset > load->root->size || size * lanes > load->root->size - offset)
        return NULL;
    node *values[16];
    for (size_t lane = 0; lane < lanes; lane++) {
        uint64_t bits = 0;
        for (size_t byte = 0; byte < size; byte++)
            bits |= (uint64_t)load->root->bytes[offset + lane * size + byte] << (8 * byte);
        values[lane] = quoin_numbering_const(&r->numbering, load->type, bits);
    }
    return quoin_ir_from_lanes(builder(r), lanes, values);
}

static node *copy_access(rewriter *r, node *model) {
    node *pointer = model->operands[0];
    if (pointer->op == QUOIN_OP_POINTER && quoin_ir_root_allows(pointer->root, model)) {
        model->root = pointer->root;
        model->access.space = pointer->root->space;
        model->operands[0] = pointer->operands[0];
    }
    if (model->op != QUOIN_OP_LOAD || model->access.is_volatile)
        return append(r, model);

    if (model->access.element_size < 4)
        model->interval = (quoin_ir_interval){0, (1 << (8 * model->access.element_size)) - 1, 0};
    node *folded = read_table(r, model);
    uint32_t epoch = model->access.space == QUOIN_SPACE_CONSTANT ? 0 : r->epoch;
    return folded ? folded : quoin_numbering_intern(&r->numbering, model, epoch);
}

/* Each inlined or unrolled copy of a declaration is an object of its own. */
static node *copy_allocation(rewriter *r, const node *source) {
    quoin_ir_root *root =
        quoin_ir_root_create(r->job->context, &r->job->own, QUOIN_ROOT_PRIVATE, source->root->name);
    root->location = source->root->location;
    root->size = source->root->size;
    root->alignment = source->root->alignment;
    root->element_size = source->root->element_size;
    r->roots[source->root->index] = root;
    quoin_ir_emit(builder(r), QUOIN_OP_ALLOCATE, QUOIN_IR_VOID, 0, NULL)->root = root;
    return source->type == QUOIN_IR_PTR
               ? quoin_numbering_pointer(&r->numbering, root,
                                         quoin_numbering_const(&r->numbering, QUOIN_IR_I64, 0))
               : NULL;
}

/* A shuffle from lane ^ constant is a fixed permutation, which needs no lookup. */
static void recognize_butterfly(node *shuffle) {
    const node *from = shuffle->operands[1];
    if (from->op == QUOIN_OP_XOR && from->operands[0]->op == QUOIN_OP_LANE &&
        quoin_ir_is_const(from->operands[1]) && from->operands[1]->immediate < 32) {
        shuffle->op = QUOIN_OP_SHUFFLE_XOR;
        shuffle->operands[1] = from->operands[1];
    }
}

/* Not inlined, so that its locals do not enlarge the stack frames of the recursive walk. */
__attribute__((noinline)) static node *copy_operation(rewriter *r, const node *source) {
    if (quoin_ir_is(source, QUOIN_CLASSES_ALU | QUOIN_CLASS_POINTER)) {
        node *operands[3] = {0};
        for (uint32_t i = 0; i < source->operand_count; i++)
            operands[i] = copy_of(r, source->operands[i]);
        return quoin_simplify(&r->numbering, source->op, source->type, operands[0], operands[1],
                              operands[2]);
    }
    node model = translate(r, source);
    if (quoin_ir_is_access(source))
        return copy_access(r, &model);
    if (source->op == QUOIN_OP_IMAGE || source->op == QUOIN_OP_IMAGE_FAULT)
        return quoin_resolve_image(r->job, &r->numbering, &model);
    if (source->op == QUOIN_OP_SHUFFLE)
        recognize_butterfly(&model);
    if (source->op == QUOIN_OP_EXTRACT) {
        node *whole = model.operands[0];
        if (whole->op == QUOIN_OP_TUPLE)
            return whole->operands[source->immediate];
        if (whole->op == QUOIN_OP_LOAD)
            model.interval = whole->interval;
    }
    if (source->op == QUOIN_OP_CALL && r->mode == MODE_INLINE &&
        quoin_outlined(r->job, source->callee))
        model.callee = quoin_outlined(r->job, source->callee);
    if ((source->op == QUOIN_OP_CALL && model.callee->is_pure) || source->op == QUOIN_OP_PARAM)
        return quoin_numbering_intern(&r->numbering, &model, 0);
    if (!quoin_ir_has(source, QUOIN_IR_PURE))
        return append(r, &model);
    return source->operand_count || source->op == QUOIN_OP_NATIVE
               ? quoin_numbering_intern(&r->numbering, &model, 0)
               : quoin_query_value(r->job, &r->numbering, source);
}

static bool needs_lane_check(rewriter *r, const node *check) {
    quoin_ir_interval index = copy_of(r, check->operands[0])->interval;
    return r->job->checks == QUOIN_CHECKS_REPORT &&
           (index.min < 0 || index.max >= quoin_ir_signed(check->operands[1]));
}

static node *copy_call(rewriter *r, const node *source) {
    if (r->mode != MODE_INLINE || quoin_outlined(r->job, source->callee) ||
        (quoin_procedure_of(r->job, source->callee) && source->immediate != QUOIN_CALL_INLINED))
        return copy_operation(r, source);
    node **arguments = QUOIN_NEW_ARRAY(r->job->arena, node *, source->operand_count);
    for (uint32_t i = 0; i < source->operand_count; i++)
        arguments[i] = copy_of(r, source->operands[i]);
    const quoin_ir_function *callee = source->callee;
    if (callee->specialized_parameters && source->immediate != QUOIN_CALL_INLINED)
        callee = quoin_specialize(r->job, callee, arguments, &r->steps);
    return inline_call(r, callee, arguments);
}

static node *copy_node(rewriter *r, const node *source) {
    frame *f = r->frame;
    switch (source->op) {
    case QUOIN_OP_VAR: return declare(r, copy_of(r, source->operands[0]));
    case QUOIN_OP_GET: return get(r, copy_of(r, source->target));
    case QUOIN_OP_SET: set(r, copy_of(r, source->target), copy_of(r, source->operands[0])); break;
    case QUOIN_OP_IF: copy_branch(r, source); break;
    case QUOIN_OP_LOOP: copy_loop(r, source); break;
    case QUOIN_OP_BLOCK: {
        scope s = scope_open(r);
        node *block = f->copies[source->id] = block_create(r);
        block->jump = source->jump;
        copy_block(r, &source->body);
        block_finish(r, block, s);
        break;
    }
    case QUOIN_OP_EXIT: leave(r, copy_of(r, source->target)); break;
    case QUOIN_OP_RETURN:
        if (!f->returned)
            return copy_operation(r, source);
        for (uint32_t i = 0; i < source->operand_count; i++)
            set(r, f->results[i], copy_of(r, source->operands[i]));
        leave(r, f->returned);
        break;
    case QUOIN_OP_PARAM:
        return f->returned ? f->arguments[source->immediate] : copy_operation(r, source);
    case QUOIN_OP_CALL: return copy_call(r, source);
    case QUOIN_OP_CHECK_LANE: return needs_lane_check(r, source) ? copy_operation(r, source) : NULL;
    case QUOIN_OP_ALLOCATE: return copy_allocation(r, source);
    default: return copy_operation(r, source);
    }
    return NULL;
}

static void copy_block(rewriter *r, const quoin_ir_block *block) {
    quoin_ir_check_depth(r->job->context, ++r->depth, builder(r)->location);
    for (const node *source = block->first; source && !quoin_ir_block_ended(builder(r)->block);
         source = source->next) {
        /* Users see the line of their call, not the inside of a builtin. */
        bool is_users = source->location.source && !source->location.source->is_builtin;
        builder(r)->location = is_users ? source->location : r->frame->call_location;
        if (++r->steps > QUOIN_MAX_INLINED_NODES && r->mode == MODE_INLINE)
            quoin_raise(r->job->context, builder(r)->location,
                        "with its calls inlined, kernel '%s' passes the limit of %d operations",
                        r->job->manifest->name, QUOIN_MAX_INLINED_NODES);
        node *copy = copy_node(r, source);
        r->frame->copies[source->id] = copy;
    }
    r->depth--;
}

static void rewrite(quoin_job *job, quoin_ir_function *function, rewrite_mode mode) {
    const quoin_ir_function source = *function;
    function->node_count = 0;
    function->body = (quoin_ir_block){0};

    frame top = {.copies = QUOIN_NEW_ARRAY(job->arena, node *, source.node_count),
                 .call_location = source.location};
    rewriter r = {.job = job,
                  .mode = mode,
                  .unrolling = quoin_unroll_policy_for(job, &source),
                  .numbering.builder = {job->context, function, &function->body, source.location},
                  .frame = &top,
                  .roots = QUOIN_NEW_ARRAY(job->arena, quoin_ir_root *, job->own.roots.count),
                  .root_count = job->own.roots.count,
                  .epoch = 1,
                  .source_nodes = source.node_count};
    copy_block(&r, &source.body);
}

void quoin_inline(quoin_job *job, quoin_ir_function *function) {
    rewrite(job, function, MODE_INLINE);
}

void quoin_unroll_inner(quoin_job *job, quoin_ir_function *function) {
    rewrite(job, function, MODE_UNROLL_INNER);
}

void quoin_unroll_outer(quoin_job *job, quoin_ir_function *function) {
    rewrite(job, function, MODE_UNROLL_OUTER);
}

void quoin_simplify_function(quoin_job *job, quoin_ir_function *function) {
    rewrite(job, function, MODE_SIMPLIFY);
}
