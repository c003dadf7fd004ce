/* classify_loops.c: gives each LOOP its QUOIN_IR_LOOP_* flags, and tells the manifest.
 *
 * One walk over the program builds a graph of what depends on what. A value's vertex depends on its
 * operands. A variable's depends on all that it is ever given, and on the control of each SET. The
 * control of a block is the vertex of its IF, LOOP or BLOCK, which depends on the control around
 * it, on its condition, and on the control of each EXIT that leaves it. A search from the loads
 * then marks all that depends on memory, and one back from the loops finds the arguments that steer
 * them.
 *
 * That alone would mark the counter of every loop that data can end early. So inside its loop, a
 * counter has the vertex of its one SET, which depends only on its first value and its next.
 *
 * The same walk counts operations, multiplying by the trips of each loop, to find the short ones.
 * Every doubt is settled toward long, and toward depending on memory.
 */
#include "compiler/ir/product.h"
#include "compiler/ir/transform.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/trips.h"

typedef quoin_ir_node node;

enum {
    LOOK_DEPTH = 4,
    /* A constant limit this large stands for "no limit": the loop relies on another exit. */
    NOMINAL_LIMIT = 1 << 30
};

typedef struct edge {
    struct edge *next;
    struct vertex *to;
} edge;

typedef struct vertex {
    edge *dependents, *sources;
    bool depends_on_memory, steers_loop;
    const node *argument_load;
    uint32_t order; /* in the walk, from 1 */
    /* Of a VAR: */
    uint32_t write_count;
    const node *last_write;          /* the VAR or a SET */
    const struct scope *write_scope; /* of that */
    const node *counting_set;        /* in the innermost open loop that sets it at its top level */
    /* Of such a SET: */
    const node *loop, *first; /* a LOOP with a bound has the `first` of its counter too */
    const node *outer_set;    /* the variable's counting_set outside the loop */
    uint32_t writes_before;
} vertex;

/* One block, with the control that it runs under. */
typedef struct scope {
    vertex *control;
    const node *loop; /* the innermost around it, or NULL */
    bool is_open;
} scope;

/* What a block holds. */
typedef struct summary {
    uint64_t operations; /* that it runs at most, up to TOO_MANY */
    uint32_t flags;      /* QUOIN_IR_LOOP_CONVERGENT and QUOIN_IR_LOOP_BARRIER */
} summary;

enum { TOO_MANY = QUOIN_IR_SHORT_LOOP_OPERATIONS + 1 };

typedef struct function_graph {
    vertex *vertices; /* by id */
    vertex *parameters;
    vertex control, results;
    uint64_t operations;
} function_graph;

/* A loop, or one of its exits that tests a counter. */
typedef struct finding {
    node *loop;
    const vertex *vertex; /* of the loop, or of the comparison */
    bool is_nominal;
} finding;

typedef struct classifier {
    quoin_arena *arena;
    function_graph *functions, *current; /* by index, with the entry last */
    vertex memory;
    vertex scratch; /* private and local memory, which depends on all that is stored there */
    uint32_t order;
    QUOIN_LIST(finding) loops, counted_exits;
    QUOIN_LIST(const vertex *) depths; /* of MATMULs */
    bool has_matmul;
    bool runs_to_end; /* every loop of the current function does */
} classifier;

static vertex *vertex_of(const classifier *c, const node *n) {
    return &c->current->vertices[n->id];
}

static void depend(classifier *c, vertex *dependent, vertex *on) {
    edge *pair = QUOIN_NEW_ARRAY(c->arena, edge, 2);
    pair[0] = (edge){on->dependents, dependent};
    pair[1] = (edge){dependent->sources, on};
    on->dependents = &pair[0];
    dependent->sources = &pair[1];
}

static void depend_on_value(classifier *c, vertex *dependent, const node *value) {
    if (!quoin_ir_is_const(value))
        depend(c, dependent, vertex_of(c, value));
}

/* ---- Counters ---- */

/* Before the walk of a loop's body, takes each SET at its top level for that of a counter. */
static void open_counters(classifier *c, const node *loop, const scope *around) {
    QUOIN_IR_EACH (set, &loop->body) {
        if (set->op != QUOIN_OP_SET)
            continue;
        vertex *variable = vertex_of(c, set->target), *v = vertex_of(c, set);
        /* Skip a variable that is declared in the loop, and all but the first SET of any other. */
        if (!variable->order ||
            (variable->counting_set && vertex_of(c, variable->counting_set)->loop == loop))
            continue;
        const scope *written = variable->write_scope;
        if (written->is_open && written->loop == around->loop)
            v->first = variable->last_write->operands[0];
        v->loop = loop;
        v->writes_before = variable->write_count;
        v->outer_set = variable->counting_set;
        variable->counting_set = set;
    }
}

/* Once the loop's body has been walked. */
static bool is_only_set(const classifier *c, const node *set) {
    return vertex_of(c, set->target)->write_count == vertex_of(c, set)->writes_before + 1;
}

static void close_counters(classifier *c, const node *loop) {
    QUOIN_IR_EACH (set, &loop->body) {
        if (vertex_of(c, set)->loop != loop)
            continue;
        vertex *variable = vertex_of(c, set->target), *v = vertex_of(c, set);
        if (v->first && is_only_set(c, set))
            depend_on_value(c, v, v->first);
        else
            depend(c, v, variable);
        variable->counting_set = v->outer_set;
    }
}

static bool is_invariant(const classifier *c, const node *value, const node *loop, int depth) {
    uint32_t start = vertex_of(c, loop)->order;
    if (quoin_ir_is_const(value) || vertex_of(c, value)->order < start)
        return true;
    if (value->op == QUOIN_OP_GET)
        return vertex_of(c, vertex_of(c, value->target)->last_write)->order < start;
    bool is_argument = value->op == QUOIN_OP_LOAD && value->root->kind == QUOIN_ROOT_ARGUMENTS;
    if (!is_argument && !quoin_ir_has(value, QUOIN_IR_PURE))
        return false;
    for (uint32_t i = 0; i < value->operand_count; i++)
        if (!depth || !is_invariant(c, value->operands[i], loop, depth - 1))
            return false;
    return true;
}

static bool is_nominal(const node *comparison, const node *limit) {
    bool is_signed = comparison->op == QUOIN_OP_SLT || comparison->op == QUOIN_OP_SLE;
    if (!quoin_ir_is_const(limit))
        return false;
    int64_t value = quoin_ir_signed(limit);
    return value >= NOMINAL_LIMIT || value <= -NOMINAL_LIMIT || (value < 0 && !is_signed);
}

/* The GET that the value rises with, as in (i * 256 + id) * 4, or NULL. */
static const node *scaled_get(const classifier *c, const node *value, const node *loop, int depth) {
    if (value->op == QUOIN_OP_GET)
        return quoin_ir_is_integer(value->type) ? value : NULL;
    if (!depth)
        return NULL;
    node *const *operands = value->operands;
    bool is_scaled = (value->op == QUOIN_OP_MUL || value->op == QUOIN_OP_SHL) &&
                     quoin_ir_is_const(operands[1]) && quoin_ir_signed(operands[1]) > 0;
    if (is_scaled || quoin_ir_is_extension(value))
        return scaled_get(c, operands[0], loop, depth - 1);
    for (uint32_t i = 0; i < 2 && value->op == QUOIN_OP_ADD; i++)
        if (is_invariant(c, operands[i], loop, LOOK_DEPTH))
            return scaled_get(c, operands[!i], loop, depth - 1);
    return NULL;
}

static bool holds_at_top_level(const quoin_ir_block *block, const node *wanted) {
    QUOIN_IR_EACH (n, block)
        if (n == wanted)
            return true;
    return false;
}

/* `a && b` becomes `t = false; if (a) t = b` where b reads memory. If each trip does that with this
 * variable, returns a. Otherwise NULL. */
static const node *first_conjunct(const classifier *c, const node *loop, const node *variable) {
    const vertex *v = vertex_of(c, variable);
    const node *first = variable->operands[0];
    if (v->write_count != 2 || !quoin_ir_is_const(first) || first->immediate ||
        !holds_at_top_level(&loop->body, variable))
        return NULL;
    for (const node *n = variable->next; n; n = n->next)
        if (n->op == QUOIN_OP_IF && holds_at_top_level(&n->body, v->last_write))
            return n->operands[0];
    return NULL;
}

/* Whether the counter's next value comes from its value in this trip, and follows its test. */
static bool steps_after(const classifier *c, const node *loop, const node *set, const node *get) {
    const node *next = set->operands[0];
    for (uint32_t i = 0; i < next->operand_count; i++) {
        const node *operand = next->operands[i];
        if (operand->op == QUOIN_OP_GET && operand->target == set->target &&
            vertex_of(c, operand)->order < vertex_of(c, loop)->order)
            return false;
    }
    return vertex_of(c, get)->order < vertex_of(c, set)->order;
}

/* Such a load may be out of bounds, so a bound that needs it cannot be computed ahead of time. */
static bool indexes_arguments(const node *loop) {
    QUOIN_IR_EACH (n, &loop->body)
        if (n->op == QUOIN_OP_LOAD && n->root->kind == QUOIN_ROOT_ARGUMENTS &&
            (n->access.checks || !quoin_ir_is_const(n->operands[0])))
            return true;
    return false;
}

/* The loop is left when the condition has the value leaves_if. Returns a bound on its trips. */
static uint64_t study_exit(classifier *c, node *loop, const node *condition, bool leaves_if,
                           int depth) {
    uint64_t most = UINT64_MAX;
    if (depth && condition->op == QUOIN_OP_NOT)
        return study_exit(c, loop, condition->operands[0], !leaves_if, depth - 1);
    if (depth && condition->op == (leaves_if ? QUOIN_OP_OR : QUOIN_OP_AND)) {
        most = study_exit(c, loop, condition->operands[0], leaves_if, depth - 1);
        uint64_t other = study_exit(c, loop, condition->operands[1], leaves_if, depth - 1);
        return QUOIN_MIN(most, other);
    }
    if (depth && condition->op == QUOIN_OP_GET && !leaves_if) {
        const node *conjunct = first_conjunct(c, loop, condition->target);
        return conjunct ? study_exit(c, loop, conjunct, false, depth - 1) : most;
    }

    uint32_t start = vertex_of(c, loop)->order;
    for (uint32_t side = 0; side < 2 && quoin_ir_is(condition, QUOIN_CLASS_COMPARISON); side++) {
        const node *get = quoin_tested_get(condition->operands[side]);
        bool is_scaled = !get && condition->op != QUOIN_OP_EQ && condition->op != QUOIN_OP_NE;
        if (is_scaled)
            get = scaled_get(c, condition->operands[side], loop, 2 * LOOK_DEPTH);
        const node *set = get ? vertex_of(c, get->target)->counting_set : NULL;
        if (!set || vertex_of(c, set)->loop != loop || !is_only_set(c, set) ||
            vertex_of(c, get)->order < start)
            continue;
        quoin_counter counter = {set, vertex_of(c, set)->first};
        quoin_trips trips = quoin_trips_of(counter, condition, side, leaves_if);
        most = is_scaled ? most : QUOIN_MIN(most, trips.most);
        if (!trips.limit || !is_invariant(c, trips.limit, loop, LOOK_DEPTH) ||
            !is_invariant(c, trips.step, loop, LOOK_DEPTH))
            continue;
        finding exit = {loop, vertex_of(c, condition), is_nominal(condition, trips.limit)};
        QUOIN_PUSH(c->arena, c->counted_exits, exit);
        quoin_ir_bound bound;
        if (!loop->loop_bound && !is_scaled && !exit.is_nominal && steps_after(c, loop, set, get) &&
            !indexes_arguments(loop) &&
            quoin_bound_of(counter, condition, side, leaves_if, &bound)) {
            loop->loop_bound = QUOIN_NEW(c->arena, quoin_ir_bound);
            *loop->loop_bound = bound;
            vertex_of(c, loop)->first = counter.first;
        }
    }
    return most;
}

static void fix_inner_bounds(const classifier *c, const node *loop) {
    QUOIN_IR_EACH (inner, &loop->body) {
        quoin_ir_bound *bound = inner->loop_bound;
        const node *first = vertex_of(c, inner)->first;
        if (bound && first && is_invariant(c, first, loop, LOOK_DEPTH) &&
            is_invariant(c, bound->step, loop, LOOK_DEPTH) &&
            is_invariant(c, bound->limit, loop, LOOK_DEPTH))
            bound->fixed_first = first;
    }
}

/* ---- The walk ---- */

static summary walk_block(classifier *c, const quoin_ir_block *block, vertex *control,
                          const node *loop);

static summary walk_loop(classifier *c, node *loop, const scope *around) {
    open_counters(c, loop, around);
    summary body = walk_block(c, &loop->body, vertex_of(c, loop), loop);
    uint64_t trips = quoin_ir_block_ended(&loop->body) ? 1 : TOO_MANY;
    QUOIN_IR_EACH (n, &loop->body) {
        if (n->op == QUOIN_OP_IF && quoin_ir_block_ended(&n->body)) {
            uint64_t most = study_exit(c, loop, n->operands[0], true, LOOK_DEPTH);
            trips = QUOIN_MIN(trips, most);
        }
    }
    close_counters(c, loop);
    fix_inner_bounds(c, loop);

    /* Emitters let nobody leave a loop alone if it has a barrier. */
    if (loop->runs_to_end || c->runs_to_end)
        body.flags |= QUOIN_IR_LOOP_CONVERGENT | QUOIN_IR_LOOP_BARRIER;
    loop->trip_operations = (uint32_t)body.operations;
    body.operations = QUOIN_MIN(trips * (body.operations + 1), TOO_MANY);
    loop->loop_flags = (uint16_t)body.flags;
    if (body.operations < TOO_MANY) {
        QUOIN_ASSERT(trips <= UINT16_MAX);
        loop->loop_flags |= QUOIN_IR_LOOP_SHORT;
        loop->loop_trips = (uint16_t)trips;
    }
    QUOIN_PUSH(c->arena, c->loops, (finding){loop, vertex_of(c, loop), false});
    return body;
}

/* Private and local memory count too: they may be unset, and give zeros out of bounds. */
static bool reads_data(const node *n) {
    return quoin_ir_has(n, QUOIN_IR_READS) && n->root->kind != QUOIN_ROOT_PRINT &&
           (n->access.checks ||
            (n->root->kind != QUOIN_ROOT_ARGUMENTS && n->root->kind != QUOIN_ROOT_TABLE));
}

static void note_access(classifier *c, const node *access, const scope *here) {
    vertex *v = vertex_of(c, access);
    const quoin_ir_root *root = access->root;
    bool is_scratch = root->space == QUOIN_SPACE_LOCAL || root->kind == QUOIN_ROOT_PRIVATE;
    if (reads_data(access))
        depend(c, v, &c->memory);
    if (root->kind == QUOIN_ROOT_ARGUMENTS)
        v->argument_load = access;
    if (is_scratch && quoin_ir_has(access, QUOIN_IR_READS))
        depend(c, v, &c->scratch);
    if (is_scratch && quoin_ir_has(access, QUOIN_IR_WRITES)) {
        depend(c, &c->scratch, v);
        depend(c, &c->scratch, here->control);
    }
}

static void note_write(classifier *c, const node *write, const scope *here) {
    vertex *variable = vertex_of(c, write->op == QUOIN_OP_SET ? write->target : write);
    variable->write_count++;
    variable->last_write = write;
    variable->write_scope = here;
    if (write->op == QUOIN_OP_SET) {
        depend_on_value(c, variable, write->operands[0]);
        depend(c, variable, here->control);
    }
}

static uint64_t note_call(classifier *c, const node *call, const scope *here) {
    function_graph *callee = &c->functions[call->callee->index];
    QUOIN_ASSERT(callee < c->current);
    for (uint32_t i = 0; i < call->operand_count; i++)
        depend_on_value(c, &callee->parameters[i], call->operands[i]);
    depend(c, &callee->control, here->control);
    /* A pure function's result depends on this call's operands alone. */
    if (!call->callee->is_pure)
        depend(c, vertex_of(c, call), &callee->results);
    return callee->operations;
}

/* A matrix unit does the work of many operations at once. A MATMUL is a long loop of its own. */
static summary note_product(classifier *c, const node *n) {
    enum { MULTIPLY_OPERATIONS = 2 * QUOIN_ABI_LIGHT_OPERATIONS };
    const node *depth = quoin_ir_product_of(n).depth;
    if (depth && !quoin_ir_is_const(depth))
        QUOIN_PUSH(c->arena, c->depths, vertex_of(c, depth));
    c->has_matmul |= depth != NULL;
    return (summary){depth ? TOO_MANY : MULTIPLY_OPERATIONS,
                     QUOIN_IR_LOOP_CONVERGENT | QUOIN_IR_LOOP_BARRIER};
}

/* Returns what the node holds, without the node itself. */
static summary walk_node(classifier *c, node *n, const scope *here) {
    vertex *v = vertex_of(c, n);
    v->order = ++c->order;
    for (uint32_t i = 0; i < n->operand_count; i++)
        depend_on_value(c, v, n->operands[i]);
    if (quoin_ir_has(n, QUOIN_IR_BODY | QUOIN_IR_CONVERGENT))
        depend(c, v, here->control);
    if (quoin_ir_is_access(n))
        note_access(c, n, here);

    switch (n->op) {
    case QUOIN_OP_VAR:
    case QUOIN_OP_SET: note_write(c, n, here); break;
    case QUOIN_OP_GET: {
        const node *set = vertex_of(c, n->target)->counting_set;
        depend_on_value(c, v, set ? set : n->target);
        break;
    }
    case QUOIN_OP_PARAM: depend(c, v, &c->current->parameters[n->immediate]); break;
    case QUOIN_OP_RETURN: depend(c, &c->current->results, v); break;
    case QUOIN_OP_EXIT: depend(c, vertex_of(c, n->target), here->control); break;
    case QUOIN_OP_CALL: return (summary){.operations = note_call(c, n, here)};
    case QUOIN_OP_LOOP: return walk_loop(c, n, here);
    case QUOIN_OP_MATMUL:
    case QUOIN_OP_MULTIPLY: return note_product(c, n);
    case QUOIN_OP_IF:
    case QUOIN_OP_BLOCK: {
        summary body = walk_block(c, &n->body, v, here->loop);
        summary otherwise = walk_block(c, &n->otherwise, v, here->loop);
        return (summary){body.operations + otherwise.operations, body.flags | otherwise.flags};
    }
    default: break;
    }
    return (summary){.flags =
                         (quoin_ir_has(n, QUOIN_IR_CONVERGENT) ? QUOIN_IR_LOOP_CONVERGENT : 0) |
                         (quoin_ir_syncs_group(n) ? QUOIN_IR_LOOP_BARRIER : 0)};
}

static summary walk_block(classifier *c, const quoin_ir_block *block, vertex *control,
                          const node *loop) {
    summary all = {0};
    scope *here = QUOIN_NEW(c->arena, scope);
    *here = (scope){control, loop, true};
    QUOIN_IR_EACH (n, block) {
        summary held = walk_node(c, n, here);
        all.operations = QUOIN_MIN(all.operations + held.operations + 1, TOO_MANY);
        all.flags |= held.flags;
    }
    here->is_open = false;
    return all;
}

static void walk_function(classifier *c, const quoin_ir_function *function, size_t index) {
    function_graph *graph = c->current = &c->functions[index];
    graph->vertices = QUOIN_NEW_ARRAY(c->arena, vertex, function->node_count);
    graph->parameters = QUOIN_NEW_ARRAY(c->arena, vertex, function->parameter_count);
    graph->operations = walk_block(c, &function->body, &graph->control, NULL).operations;
}

/* ---- The result ---- */

static void mark_dependents_of_memory(classifier *c) {
    QUOIN_LIST(vertex *) pending = {0};
    QUOIN_PUSH(c->arena, pending, &c->memory);
    while (pending.count) {
        for (const edge *e = pending.items[--pending.count]->dependents; e; e = e->next) {
            if (!e->to->depends_on_memory)
                QUOIN_PUSH(c->arena, pending, e->to);
            e->to->depends_on_memory = true;
        }
    }
}

/* A load whose offset is not constant may read any parameter. */
static void mark_parameters(quoin_manifest *manifest, const node *load) {
    const node *offset = load->operands[0];
    uint64_t end = offset->immediate + (uint64_t)load->access.element_size * load->access.lanes;
    for (uint32_t i = 0; i < manifest->parameter_count; i++) {
        quoin_abi_parameter *parameter = &manifest->parameters[i];
        if (parameter->kind == QUOIN_ABI_VALUE &&
            (!quoin_ir_is_const(offset) ||
             (parameter->offset < end && offset->immediate < parameter->offset + parameter->size)))
            parameter->qualifiers |= QUOIN_ABI_STEERS_LOOP;
    }
}

static void mark_sources_of_loops(classifier *c, quoin_manifest *manifest) {
    QUOIN_LIST(const vertex *) pending = {0};
    for (size_t i = 0; i < c->loops.count; i++)
        QUOIN_PUSH(c->arena, pending, c->loops.items[i].vertex);
    for (size_t i = 0; i < c->depths.count; i++)
        QUOIN_PUSH(c->arena, pending, c->depths.items[i]);
    while (pending.count) {
        const vertex *v = pending.items[--pending.count];
        if (v->argument_load)
            mark_parameters(manifest, v->argument_load);
        for (const edge *e = v->sources; e; e = e->next) {
            if (!e->to->steers_loop)
                QUOIN_PUSH(c->arena, pending, e->to);
            e->to->steers_loop = true;
        }
    }
}

enum { HAS_LOOP = 1 << 0, READS_BUFFER = 1 << 1 };

static void find_loop_or_read(void *state, node *n) {
    *(uint32_t *)state |=
        n->op == QUOIN_OP_LOOP || quoin_ir_is(n, QUOIN_CLASS_PRODUCT) ? HAS_LOOP : 0;
    if (quoin_ir_has(n, QUOIN_IR_READS) && n->root->kind == QUOIN_ROOT_BUFFER)
        *(uint32_t *)state |= READS_BUFFER;
}

/* The nodes of a block and of all its calls, up to TOO_MANY. */
static uint64_t count_nodes(const quoin_ir_block *block, const uint64_t *callees) {
    uint64_t count = 0;
    QUOIN_IR_EACH (n, block)
        count += 1 + count_nodes(&n->body, callees) + count_nodes(&n->otherwise, callees) +
                 (n->op == QUOIN_OP_CALL ? callees[n->callee->index] : 0);
    return QUOIN_MIN(count, TOO_MANY);
}

/* A tree of calls can run for as long as any loop. */
static void find_long_functions(quoin_job *job) {
    uint64_t *counts = QUOIN_NEW_ARRAY(job->arena, uint64_t, job->program.functions.count);
    for (size_t i = 0; i < job->program.functions.count; i++) {
        quoin_ir_function *function = job->program.functions.items[i];
        counts[i] = count_nodes(&function->body, counts);
        function->is_long = counts[i] == TOO_MANY && !job->calls_run_to_end;
        if (counts[i] == TOO_MANY)
            job->manifest->flags |= QUOIN_MANIFEST_LONG_LOOPS | QUOIN_MANIFEST_HEAVY;
    }
}

void quoin_classify_loops(quoin_job *job, quoin_ir_function *entry) {
    const quoin_ir_program *program = &job->program;
    size_t count = program->functions.count;
    uint32_t found = 0;
    for (size_t i = 0; i <= count; i++)
        quoin_ir_walk(&(i < count ? program->functions.items[i] : entry)->body, find_loop_or_read,
                      &found);
    if (job->checks == QUOIN_CHECKS_OFF && (found & READS_BUFFER))
        job->manifest->flags |= QUOIN_MANIFEST_NEEDS_GUARD;
    find_long_functions(job);
    if (!(found & HAS_LOOP))
        return;

    classifier c = {.arena = job->arena,
                    .functions = QUOIN_NEW_ARRAY(job->arena, function_graph, count + 1)};
    for (size_t i = 0; i <= count; i++) {
        c.runs_to_end = i < count && job->calls_run_to_end;
        walk_function(&c, i < count ? program->functions.items[i] : entry, i);
    }
    mark_dependents_of_memory(&c);
    mark_sources_of_loops(&c, job->manifest);
    if (c.functions[count].operations > QUOIN_ABI_LIGHT_OPERATIONS)
        job->manifest->flags |= QUOIN_MANIFEST_HEAVY;
    if (c.has_matmul)
        job->manifest->flags |= QUOIN_MANIFEST_LONG_LOOPS;

    for (size_t i = 0; i < c.loops.count; i++) {
        node *loop = c.loops.items[i].loop;
        if (!(loop->loop_flags & QUOIN_IR_LOOP_SHORT) && c.loops.items[i].vertex->depends_on_memory)
            loop->loop_flags |= QUOIN_IR_LOOP_DATA_DEPENDENT;
    }
    for (size_t i = 0; i < c.counted_exits.count; i++) {
        finding exit = c.counted_exits.items[i];
        if (exit.vertex->depends_on_memory)
            continue;
        exit.loop->loop_flags |= QUOIN_IR_LOOP_COUNTED;
        if (!exit.is_nominal)
            exit.loop->loop_flags &= (uint16_t)~QUOIN_IR_LOOP_DATA_DEPENDENT;
    }
    for (size_t i = 0; i < c.loops.count; i++) {
        uint32_t flags = c.loops.items[i].loop->loop_flags;
        if (!(flags & QUOIN_IR_LOOP_SHORT))
            job->manifest->flags |= QUOIN_MANIFEST_LONG_LOOPS;
        if (flags & QUOIN_IR_LOOP_DATA_DEPENDENT)
            job->manifest->flags |= QUOIN_MANIFEST_NEEDS_GUARD;
    }
}
