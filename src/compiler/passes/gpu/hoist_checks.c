/* hoist_checks.c: checks once, at a loop's entry, the accesses that follow its counter.
 *
 * The launch cannot bound `value[i]` where i runs between two loaded numbers, but the kernel can
 * once it has them. An offset that is linear in the counter is in bounds in all trips if it is so
 * in the first and in the last, and nothing wraps in those. The entry computes both in 64 bits.
 *
 * The loop is then written twice. A work-item that passes runs a copy without those checks. Any
 * other runs the loop as it was, and so finds the same fault.
 *
 * A gather, such as `x[column[i]]`, cannot be checked ahead, and noting its fault exactly takes
 * several instructions. But a loop that only reads can be run again. So there the fast copy clamps
 * each such index and keeps the greatest. If that was too great, the work-item starts the loop anew
 * in the checked copy.
 */
#include "compiler/ir/transform.h"
#include "compiler/passes/interval.h"
#include "compiler/proof/obstacle.h"

typedef quoin_ir_node node;

enum { MAX_NODES = 600, MAX_GATHERS = 8, MAX_SCALE = 1 << 16, MAX_TERMS = 4, RAGGED_UNROLL = 4 };
/* A fault goes unnoticed until the fast copy ends, so its counter may go only this far. */
enum { MAX_UNCHECKED_SPAN = 1 << 20 };

typedef enum kind { KIND_OUTSIDE, KIND_INVARIANT, KIND_LINEAR, KIND_OTHER } kind;

/* A load at index * scale + the sum of some terms that are the same in each trip. */
typedef struct gather {
    const node *load, *index, *terms[MAX_TERMS];
    size_t term_count;
    int64_t scale;
    node *base, *last_index; /* computed before the loop */
    node *greatest;          /* a VAR */
} gather;

typedef struct node_info {
    kind kind;
    uint32_t set_count; /* of a VAR, in the loop */
    bool is_hoisted;    /* of an access */
    gather *gather;
    bool is_after_test;
    node *ends[2]; /* of a linear node: its exact value in the first trip and in the last */
    node *early;   /* of an invariant one: its copy before the loop */
    node *copy;    /* in the unchecked loop */
} node_info;

typedef struct hoister {
    quoin_job *job;
    quoin_ir_builder builder;
    node_info *info; /* by id, for the nodes that were there at the start */
    uint32_t node_count;

    /* Of the present loop, which ends once the counter reaches or passes the limit: */
    size_t size;
    const node *loop;
    bool is_simple, can_repeat;
    gather gathers[MAX_GATHERS];
    size_t gather_count;
    QUOIN_LIST(node *) carried; /* the variables that it sets, and does not declare */
    const node *test, *variable, *limit, *next, *step;
    node *passes; /* the condition so far */
} hoister;

static node_info *info_of(const hoister *h, const node *n) {
    QUOIN_ASSERT(!quoin_ir_is_const(n) && n->id < h->node_count);
    return &h->info[n->id];
}

static kind kind_of(const hoister *h, const node *n) {
    return quoin_ir_is_const(n) ? KIND_OUTSIDE : info_of(h, n)->kind;
}

static bool is_fixed(const hoister *h, const node *n) {
    return kind_of(h, n) <= KIND_INVARIANT;
}

/* ---- The loop's shape ---- */

/* Work-items may choose different copies, so they must not need each other. */
static void survey_node(void *state, node *n) {
    hoister *h = state;
    h->size++;
    h->is_simple &= n->op != QUOIN_OP_LOOP && n->op != QUOIN_OP_CALL &&
                    n->op != QUOIN_OP_ALLOCATE && !quoin_ir_has(n, QUOIN_IR_CONVERGENT);
    info_of(h, n)->kind = KIND_OTHER;
    h->can_repeat &=
        !quoin_ir_has(n, QUOIN_IR_WRITES) && !quoin_ir_is(n, QUOIN_CLASS_REPORT) &&
        !(quoin_ir_is_access(n) && n->access.is_volatile) &&
        (n->op != QUOIN_OP_EXIT || n->target == h->loop || kind_of(h, n->target) != KIND_OUTSIDE);
    if (n->op == QUOIN_OP_SET && !info_of(h, n->target)->set_count++ &&
        kind_of(h, n->target) == KIND_OUTSIDE)
        QUOIN_PUSH(h->job->arena, h->carried, n->target);
}

static void forget_node(void *state, node *n) {
    hoister *h = state;
    *info_of(h, n) = (node_info){0};
    if (n->op == QUOIN_OP_SET)
        info_of(h, n->target)->set_count = 0;
}

static bool find_test(hoister *h, const node *loop) {
    const node *n = loop->body.first;
    while (n && !quoin_ir_has(n, QUOIN_IR_EFFECT))
        n = n->next;
    if (!n || n->op != QUOIN_OP_IF || !quoin_ir_block_ended(&n->body))
        return false;
    h->test = n->operands[0];
    quoin_ir_op op = h->test->op;
    if (op != QUOIN_OP_SLE && op != QUOIN_OP_SLT && op != QUOIN_OP_ULE && op != QUOIN_OP_ULT)
        return false;
    const node *counter = h->test->operands[1];
    if (counter->op != QUOIN_OP_GET || kind_of(h, counter) == KIND_OUTSIDE)
        return false;
    h->variable = counter->target;
    h->limit = h->test->operands[0];
    for (n = n->next; n; n = n->next)
        info_of(h, n)->is_after_test = true;
    return kind_of(h, h->variable) == KIND_OUTSIDE && info_of(h, h->variable)->set_count == 1;
}

static kind classify(const hoister *h, const node *n) {
    if (n->op == QUOIN_OP_GET && n->target == h->variable)
        return h->next ? KIND_OTHER : KIND_LINEAR;
    if (n->op == QUOIN_OP_GET)
        return kind_of(h, n->target) == KIND_OUTSIDE && !info_of(h, n->target)->set_count
                   ? KIND_INVARIANT
                   : KIND_OTHER;
    uint32_t linear_count = 0;
    for (uint32_t i = 0; i < n->operand_count; i++) {
        if (kind_of(h, n->operands[i]) == KIND_OTHER)
            return KIND_OTHER;
        linear_count += kind_of(h, n->operands[i]) == KIND_LINEAR;
    }
    if (n->op == QUOIN_OP_LOAD)
        return n->root->kind == QUOIN_ROOT_ARGUMENTS && quoin_ir_is_const(n->operands[0])
                   ? KIND_INVARIANT
                   : KIND_OTHER;
    if (!linear_count)
        return quoin_ir_has(n, QUOIN_IR_PURE) && n->op != QUOIN_OP_NATIVE ? KIND_INVARIANT
                                                                          : KIND_OTHER;
    switch (n->op) {
    case QUOIN_OP_ADD:
    case QUOIN_OP_SUB:
    case QUOIN_OP_SEXT:
    case QUOIN_OP_ZEXT:
    case QUOIN_OP_TRUNC:
    case QUOIN_OP_CONFINE: return KIND_LINEAR;
    case QUOIN_OP_MUL: return linear_count == 1 ? KIND_LINEAR : KIND_OTHER;
    case QUOIN_OP_SHL:
        return quoin_ir_is_const(n->operands[1]) && n->operands[1]->immediate < 31 ? KIND_LINEAR
                                                                                   : KIND_OTHER;
    default: return KIND_OTHER;
    }
}

/* Any index must keep the load aligned, since the clamp may give any. */
static bool match_gather(const hoister *h, const node *load, gather *g) {
    const node *n = load->operands[0];
    *g = (gather){.load = load, .scale = 1};
    while (n->op == QUOIN_OP_ADD && g->term_count < MAX_TERMS &&
           (is_fixed(h, n->operands[0]) || is_fixed(h, n->operands[1]))) {
        bool is_second = is_fixed(h, n->operands[1]);
        g->terms[g->term_count++] = n->operands[is_second];
        n = n->operands[!is_second];
    }
    if (n->op == QUOIN_OP_MUL && quoin_ir_is_const(n->operands[1])) {
        g->scale = quoin_ir_signed(n->operands[1]);
        n = n->operands[0];
    }
    if (n->op != QUOIN_OP_SEXT && n->op != QUOIN_OP_ZEXT)
        return false;
    g->index = n->operands[0];
    return load->op == QUOIN_OP_LOAD && load->access.checks == QUOIN_IR_CHECK_BOUNDS &&
           g->scale > 0 && g->scale <= MAX_SCALE && g->scale % load->access.alignment == 0;
}

/* After a clamped load, any other check could find a fault that the checked copy does not. */
static void find_gather(void *state, node *n) {
    hoister *h = state;
    if (!quoin_ir_is_access(n) || !n->access.checks || !h->can_repeat ||
        (info_of(h, n)->is_hoisted && n->access.checks == QUOIN_IR_CHECK_BOUNDS))
        return;
    h->can_repeat =
        h->gather_count < MAX_GATHERS && match_gather(h, n, &h->gathers[h->gather_count++]);
}

static void classify_node(void *state, node *n) {
    hoister *h = state;
    info_of(h, n)->kind = classify(h, n);
}

/* Only an access that each trip makes is hoisted: the branch around another may be what keeps it in
 * bounds. Returns whether the loop has a check to hoist or to clamp. */
static bool classify_body(hoister *h, const node *loop) {
    bool has_access = false;
    h->next = NULL;
    QUOIN_IR_EACH (n, &loop->body) {
        node_info *info = info_of(h, n);
        classify_node(h, n);
        quoin_ir_walk(&n->body, classify_node, h);
        quoin_ir_walk(&n->otherwise, classify_node, h);
        if (n->op == QUOIN_OP_SET && n->target == h->variable)
            h->next = n->operands[0];
        info->is_hoisted = info->is_after_test && quoin_ir_is(n, QUOIN_CLASS_MEMORY) &&
                           n->access.checks & QUOIN_IR_CHECK_BOUNDS &&
                           kind_of(h, n->operands[0]) != KIND_OTHER;
        has_access |= info->is_hoisted;
    }
    h->gather_count = 0;
    quoin_ir_walk(&loop->body, find_gather, h);
    h->gather_count = h->can_repeat ? h->gather_count : 0;
    if (!(has_access || h->gather_count) || !h->next || h->next->op != QUOIN_OP_ADD ||
        kind_of(h, h->next) != KIND_LINEAR || !is_fixed(h, h->limit))
        return false;
    bool is_first = h->next->operands[0]->op == QUOIN_OP_GET && !is_fixed(h, h->next->operands[0]);
    h->step = h->next->operands[is_first];
    return h->next->operands[!is_first]->op == QUOIN_OP_GET && is_fixed(h, h->step);
}

/* ---- The condition ---- */

static node *binary(hoister *h, quoin_ir_op op, node *a, node *b) {
    node *result = quoin_ir_binary(&h->builder, op, a, b);
    if (!quoin_ir_is_const(result))
        result->interval = quoin_interval_of(result);
    return result;
}

static node *word(hoister *h, int64_t value) {
    return quoin_ir_const(&h->builder, QUOIN_IR_I64, (uint64_t)value);
}

static void require(hoister *h, node *condition) {
    if (!condition->interval.min)
        h->passes = binary(h, QUOIN_OP_AND, h->passes, condition);
}

static void require_within(hoister *h, node *value, int64_t least) {
    if (quoin_interval_within(value->interval, least, INT32_MAX))
        return;
    node *above = binary(h, QUOIN_OP_ADD, value, word(h, -least));
    require(h, binary(h, QUOIN_OP_ULE, above, word(h, INT32_MAX - least)));
}

static node *before_loop(hoister *h, const node *n) {
    if (kind_of(h, n) == KIND_OUTSIDE)
        return (node *)n;
    node_info *info = info_of(h, n);
    if (!info->early) {
        node *operands[QUOIN_IR_LISTED_OPERANDS];
        QUOIN_ASSERT(n->operand_count <= QUOIN_COUNT(operands));
        for (uint32_t i = 0; i < n->operand_count; i++)
            operands[i] = before_loop(h, n->operands[i]);
        info->early = quoin_ir_clone(&h->builder, n);
        info->early->never_wraps = false; /* that was proved only of where it stood */
        for (uint32_t i = 0; i < n->operand_count; i++)
            info->early->operands[i] = operands[i];
    }
    return info->early;
}

/* In 64 bits. The condition keeps it within 32, so that no sum or product of two overflows. */
static node *widened(hoister *h, node *value) {
    node *wide = value;
    if (value->type == QUOIN_IR_I32) {
        wide = quoin_ir_convert(&h->builder, QUOIN_OP_SEXT, QUOIN_IR_I64, value);
        wide->interval = value->interval;
    }
    require_within(h, wide, INT32_MIN);
    return wide;
}

static node *exact_value(hoister *h, const node *n, int end, bool is_offset);

static node *compute(hoister *h, const node *n, int end, bool is_offset) {
    node *a = exact_value(h, n->operands[0], end, false), *value;
    switch (n->op) {
    case QUOIN_OP_ZEXT: require_within(h, a, 0); return a;
    case QUOIN_OP_SEXT:
    case QUOIN_OP_TRUNC:
    case QUOIN_OP_CONFINE: return a;
    case QUOIN_OP_SHL:
        value = binary(h, QUOIN_OP_MUL, a, word(h, INT64_C(1) << n->operands[1]->immediate));
        break;
    default: value = binary(h, n->op, a, exact_value(h, n->operands[1], end, false));
    }
    if (!is_offset)
        require_within(h, value, INT32_MIN);
    return value;
}

/* An offset need not be kept within 32 bits, since it is compared with its root's size. */
static node *exact_value(hoister *h, const node *n, int end, bool is_offset) {
    if (is_fixed(h, n))
        return is_offset ? before_loop(h, n) : widened(h, before_loop(h, n));
    node_info *info = info_of(h, n->op == QUOIN_OP_GET ? h->variable : n);
    if (info->ends[end])
        return info->ends[end];
    node *value = compute(h, n, end, is_offset);
    if (!is_offset)
        info->ends[end] = value;
    return value;
}

static void bound_counter(hoister *h, node *first) {
    bool is_signed = h->test->op == QUOIN_OP_SLE || h->test->op == QUOIN_OP_SLT;
    bool admits_limit = h->test->op == QUOIN_OP_SLT || h->test->op == QUOIN_OP_ULT;
    node **ends = info_of(h, h->variable)->ends;
    node *limit = exact_value(h, h->limit, 0, false), *step = exact_value(h, h->step, 0, false);
    ends[0] = widened(h, first);
    ends[1] = admits_limit ? limit : binary(h, QUOIN_OP_ADD, limit, word(h, -1));
    if (!is_signed) {
        require_within(h, ends[0], 0);
        require_within(h, limit, 0);
    }
    require_within(h, step, 1);
    require_within(h, binary(h, QUOIN_OP_ADD, ends[1], step), INT32_MIN);
}

/* The greatest offset at which the access fits. */
static node *last_offset(hoister *h, const node *access) {
    const quoin_ir_root *root = access->root;
    node *size = word(h, (int64_t)root->size);
    if (root->parameter >= 0) {
        uint32_t span = h->job->manifest->parameters[root->parameter].offset;
        size = quoin_load_argument(h->job, &h->builder, QUOIN_IR_I64,
                                   word(h, span + (int64_t)offsetof(quoin_abi_span, size)));
    }
    int64_t bytes = (int64_t)access->access.lanes * access->access.element_size;
    return binary(h, QUOIN_OP_ADD, size, word(h, -bytes));
}

static void require_in_bounds(hoister *h, const node *access) {
    node *last = last_offset(h, access);
    for (int end = 0; end < 2; end++) {
        node *offset = exact_value(h, access->operands[0], end, true);
        require(h, binary(h, QUOIN_OP_SLE, word(h, 0), offset));
        require(h, binary(h, QUOIN_OP_SLE, offset, last));
    }
}

/* Index 0 must be in bounds. A negative index counts as too great. */
static void prepare_gather(hoister *h, gather *g) {
    g->base = word(h, 0);
    for (size_t i = 0; i < g->term_count; i++)
        g->base = binary(h, QUOIN_OP_ADD, g->base, widened(h, before_loop(h, g->terms[i])));
    node *room = binary(h, QUOIN_OP_SUB, last_offset(h, g->load), g->base);
    require(h, binary(h, QUOIN_OP_SLE, word(h, 0), g->base));
    require(h, binary(h, QUOIN_OP_SLE, word(h, 0), room));
    room = quoin_ir_recast(&h->builder, room, QUOIN_IR_I32);
    g->last_index = quoin_ir_with_const(&h->builder, QUOIN_OP_UDIV, room, (uint64_t)g->scale);
    g->greatest = quoin_ir_var(&h->builder, quoin_ir_const(&h->builder, QUOIN_IR_I32, 0));
    info_of(h, g->load)->gather = g;
}

/* ---- The fast copy ---- */

static node *copy_of(const hoister *h, node *n) {
    return !quoin_ir_is_const(n) && info_of(h, n)->copy ? info_of(h, n)->copy : n;
}

static node *clamped_offset(hoister *h, const gather *g) {
    quoin_ir_builder *b = &h->builder;
    node *index = copy_of(h, (node *)g->index);
    quoin_ir_set(b, g->greatest, binary(h, QUOIN_OP_UMAX, quoin_ir_get(b, g->greatest), index));
    index = quoin_ir_recast(b, binary(h, QUOIN_OP_UMIN, index, g->last_index), QUOIN_IR_I64);
    node *offset =
        binary(h, QUOIN_OP_ADD, binary(h, QUOIN_OP_MUL, index, word(h, g->scale)), g->base);
    offset->interval.low_zeros = QUOIN_MIN((uint32_t)__builtin_ctzll((uint64_t)g->scale),
                                           g->load->operands[0]->interval.low_zeros);
    return offset;
}

static void copy_node(hoister *h, node *n, quoin_ir_block *block) {
    node_info *info = info_of(h, n);
    bool is_exact = info->is_after_test && (info->ends[0] || n == h->next);
    if (is_exact && n->op == QUOIN_OP_CONFINE) {
        info->copy = copy_of(h, n->operands[0]);
        return;
    }
    h->builder.block = block;
    h->builder.location = n->location;
    node *offset = info->gather ? clamped_offset(h, info->gather) : NULL;
    node *copy = info->copy = quoin_ir_clone(&h->builder, n);
    for (uint32_t i = 0; i < n->operand_count; i++)
        copy->operands[i] = copy_of(h, n->operands[i]);
    if (n->target)
        copy->target = copy_of(h, n->target);
    bool may_say_so =
        n->op == QUOIN_OP_ZEXT || (n->type == QUOIN_IR_I32 && quoin_ir_has(n, QUOIN_IR_MODULAR));
    copy->never_wraps |= is_exact && may_say_so && h->job->target_info->uses_never_wraps;
    if (offset)
        copy->operands[0] = offset;
    if (offset || info->is_hoisted)
        copy->access.checks &= (uint8_t)~QUOIN_IR_CHECK_BOUNDS;
    if (info->is_hoisted)
        h->job->obstacles->of[n->id].is_hoisted = true;
    QUOIN_IR_EACH (inner, &n->body)
        copy_node(h, inner, &copy->body);
    QUOIN_IR_EACH (inner, &n->otherwise)
        copy_node(h, inner, &copy->otherwise);
}

/* ---- The pass ---- */

/* The counter's value at the end of the block, whose nodes after `branch` hold no blocks. A
 * constant stays one, so the loop stays short. */
static node *first_value(hoister *h, const quoin_ir_block *block, const node *branch) {
    node *value = NULL;
    for (const node *n = branch ? branch->next : block->first; n; n = n->next)
        if (n == h->variable || (n->op == QUOIN_OP_SET && n->target == h->variable))
            value = n->operands[0];
    return value ? value : quoin_ir_get(&h->builder, (node *)h->variable);
}

/* Both write the fast copy, and give the block for the checked one. */
static quoin_ir_block *write_choice(hoister *h, node *loop) {
    node *choice = quoin_ir_if(&h->builder, h->passes);
    copy_node(h, loop, &choice->body);
    /* Rows are often short, and each size of unrolled block is one more wait for memory. */
    bool is_same_for_all = quoin_ir_is_const(h->limit) || h->limit->root == h->job->arguments;
    if (!loop->immediate && !is_same_for_all)
        choice->body.last->immediate = RAGGED_UNROLL;
    return &choice->otherwise;
}

static quoin_ir_block *write_repeatable(hoister *h, node *loop) {
    quoin_ir_builder *b = &h->builder;
    quoin_ir_block *around = b->block;
    node *const *ends = info_of(h, h->variable)->ends;
    node *span = binary(h, QUOIN_OP_SUB, ends[1], ends[0]);
    require(h, binary(h, QUOIN_OP_SLT, span, word(h, MAX_UNCHECKED_SPAN)));
    node **saved = QUOIN_NEW_ARRAY(h->job->arena, node *, h->carried.count);
    for (size_t i = 0; i < h->carried.count; i++)
        saved[i] = quoin_ir_get(b, h->carried.items[i]);
    write_choice(h, loop);

    b->block = around;
    for (const gather *g = h->gathers; g < h->gathers + h->gather_count; g++)
        require(h, binary(h, QUOIN_OP_ULE, quoin_ir_get(b, g->greatest), g->last_index));
    node *failed = quoin_ir_unary(b, QUOIN_OP_NOT, h->passes);
    quoin_ir_begin_if(b, failed);
    for (size_t i = 0; i < h->carried.count; i++)
        if (h->carried.items[i] != h->variable)
            quoin_ir_set(b, h->carried.items[i], saved[i]);
    return b->block;
}

static void write_twice(hoister *h, node *loop, quoin_ir_block *block, const node *branch) {
    h->builder.block = block;
    h->builder.location = loop->location;
    h->passes = quoin_ir_const(&h->builder, QUOIN_IR_BOOL, 1);
    node *first = first_value(h, block, branch);
    bound_counter(h, first);
    QUOIN_IR_EACH (n, &loop->body)
        if (info_of(h, n)->is_hoisted)
            require_in_bounds(h, n);

    for (size_t i = 0; i < h->gather_count; i++)
        prepare_gather(h, &h->gathers[i]);
    quoin_ir_block *checked = h->gather_count ? write_repeatable(h, loop) : write_choice(h, loop);
    h->builder.block = checked;
    quoin_ir_set(&h->builder, (node *)h->variable, first);
    loop->immediate = QUOIN_IR_NEVER_UNROLL;
    quoin_ir_append(checked, loop);
    *info_of(h, h->variable) = (node_info){0};
}

static bool try_loop(hoister *h, node *loop, quoin_ir_block *block, const node *branch) {
    h->size = 0;
    h->loop = loop;
    h->is_simple = true;
    h->can_repeat = true;
    h->carried.count = 0;
    quoin_ir_walk(&loop->body, survey_node, h);
    bool hoists =
        h->is_simple && h->size <= MAX_NODES && find_test(h, loop) && classify_body(h, loop);
    if (hoists)
        write_twice(h, loop, block, branch);
    quoin_ir_walk(&loop->body, forget_node, h);
    return hoists;
}

static void hoist_in(hoister *h, quoin_ir_block *block) {
    node *next = block->first;
    *block = (quoin_ir_block){0};
    const node *branch = NULL; /* the latest node that has blocks */
    for (node *n = next; n; n = next) {
        next = n->next;
        if (n->op != QUOIN_OP_LOOP || !try_loop(h, n, block, branch)) {
            quoin_ir_append(block, n);
            hoist_in(h, &n->body);
            hoist_in(h, &n->otherwise);
        }
        branch = quoin_ir_has(n, QUOIN_IR_BODY) ? block->last : branch;
    }
}

/* The fully checked code stays as it is, and so does that for buffers which 32 bits cannot index.
 */
void quoin_hoist_checks(quoin_job *job, quoin_ir_function *entry) {
    const quoin_variant *variant = &job->manifest->variant;
    if (!job->target_info->hoists_checks || !job->manifest->proof || !variant->proved ||
        variant->flags & QUOIN_VARIANT_LARGE)
        return;
    hoister h = {.job = job,
                 .builder = {.context = job->context, .function = entry},
                 .info = QUOIN_NEW_ARRAY(job->arena, node_info, entry->node_count),
                 .node_count = entry->node_count};
    hoist_in(&h, &entry->body);
}
