/* rows.c: runs a bundle one row at a time, where a kernel splits a flat id with / and %.
 *
 * Within a row, y = i / w is the same in all lanes, and x = i % w counts up. So the nodes that use
 * them, the region, are copied into a loop over the rows that the bundle touches, usually just one:
 *
 *     for (from = 0; from < width; from = to) {
 *         y = (i - lane + from) / w;
 *         to = min(width, the first lane of the next row);
 *         if (from <= lane && lane < to) { x = i - y * w; the region }
 *     }
 *
 * There y is uniform and x is affine, so accesses through them move whole registers. Several
 * divisions share one loop, whose trips end wherever any of their rows does. Short rows would leave
 * most lanes idle, so the original region stays, and the divisors choose between the two.
 *
 * The loop is right for each work-item by itself. Shapes decide only whether it is worth having.
 */
#include "compiler/passes/cpu/rows.h"

#include "compiler/ir/transform.h"
#include "compiler/passes/cpu/shape.h"
#include "compiler/passes/passes.h"

enum { MAX_CUTS = 6, MAX_ATTEMPTS = 8, MAX_DEPTH = 6 };
/* Sizes and costs are roughly in instructions for each register. The size limits the C compiler's
 * extra work, for the whole kernel. */
enum { MAX_SIZE = 400, ACCESS_SIZE = 4, CALL_COST = 32, GATHER_COST = 24 };
enum { GUESSED_TRIPS = 8, MAX_REPEATS = 512, MAX_BUNDLES_PER_ROW = 4 };

typedef quoin_ir_node node;

/* What a value will be within a row, from the most regular to the least. */
typedef enum form { FORM_UNCHANGED, FORM_UNIFORM, FORM_AFFINE, FORM_VARYING } form;

/* The divisions of one dividend by one divisor. */
typedef struct cut {
    node *dividend, *divisor;
    bool is_signed;
    node *quotient, *start; /* in the loop; start is the dividend at the beginning of the row */
} cut;

typedef struct note {
    bool is_inside; /* it comes after the region's start */
    form form;
    cut *cut;
    uint32_t place; /* of the node of the region's block that is or holds it, from 1 */
    node *copy;
} note;

typedef struct splitter {
    quoin_ir_builder builder;
    quoin_bundle bundle;
    const quoin_shape *shapes;
    uint32_t node_count; /* later nodes are the splitter's own */
    uint32_t attempts, total_size;

    /* Of the present attempt. */
    note *notes;
    cut cuts[MAX_CUTS];
    uint32_t cut_count, size;
    uint64_t cost, saving;
    bool has_quotient, is_unfit;
} splitter;

static bool rules_out_positive(const node *condition, const node *value, uint32_t depth) {
    if (!depth || condition->operand_count != 2)
        return false;
    const node *a = condition->operands[0], *b = condition->operands[1];
    if (condition->op == QUOIN_OP_EQ)
        return (a == value || (value->op == QUOIN_OP_SEXT && a == value->operands[0])) &&
               quoin_ir_is_const(b) && quoin_ir_signed(b) <= 0;
    int count = rules_out_positive(a, value, depth - 1) + rules_out_positive(b, value, depth - 1);
    return condition->op == QUOIN_OP_AND ? count > 0 : condition->op == QUOIN_OP_OR && count == 2;
}

node *quoin_unguarded_divisor(const node *division) {
    node *divisor = division->operands[1];
    return divisor->op == QUOIN_OP_SELECT &&
                   rules_out_positive(divisor->operands[0], divisor->operands[2], MAX_DEPTH)
               ? divisor->operands[2]
               : divisor;
}

static bool is_quotient(const node *n) {
    return n->op == QUOIN_OP_SDIV || n->op == QUOIN_OP_UDIV;
}

static bool is_inside(const splitter *s, const node *n) {
    return !quoin_ir_is_const(n) && s->notes[n->id].is_inside;
}

/* ---- Finding the divisions ---- */

static node *without_round_trip(node *n) {
    node *wide = n->op == QUOIN_OP_TRUNC ? n->operands[0] : NULL;
    return wide && quoin_ir_is_extension(wide) ? wide->operands[0] : n;
}

/* Whether the value can be computed where the region starts, and has this stride, 0 or 1, there.
 * With in_loop, it may use the divisions that are found so far. */
static bool is_early(const splitter *s, node *n, int64_t stride, bool in_loop, uint32_t depth) {
    n = without_round_trip(n);
    if (!is_inside(s, n)) {
        quoin_shape shape = quoin_shape_of(s->shapes, n);
        return shape.kind <= QUOIN_SHAPE_AFFINE && shape.stride == stride;
    }
    if (s->notes[n->id].cut)
        return in_loop && stride == !is_quotient(n);
    if (!depth || !quoin_ir_is(n, QUOIN_CLASSES_ALU) || quoin_ir_has(n, QUOIN_IR_SLOW))
        return false;
    if (stride && n->op != QUOIN_OP_ADD && n->op != QUOIN_OP_SUB && n->op != QUOIN_OP_TRUNC)
        return false;
    bool is_swapped =
        stride && n->op == QUOIN_OP_ADD && is_early(s, n->operands[0], 0, in_loop, depth - 1);
    for (uint32_t i = 0; i < n->operand_count; i++)
        if (!is_early(s, n->operands[i], i == is_swapped ? stride : 0, in_loop, depth - 1))
            return false;
    return true;
}

static bool has_long_rows(const splitter *s, const node *divisor) {
    return !quoin_ir_is_const(divisor) || quoin_ir_signed(divisor) >= s->bundle.width;
}

static bool are_equal(const node *a, const node *b, uint32_t depth) {
    if (a == b || a->op != b->op || a->type != b->type)
        return a == b;
    if (quoin_ir_is_const(a))
        return a->immediate == b->immediate;
    bool matches = depth && quoin_ir_is(a, QUOIN_CLASSES_ALU);
    for (uint32_t i = 0; matches && i < a->operand_count; i++)
        matches = are_equal(a->operands[i], b->operands[i], depth - 1);
    return matches;
}

static cut *find_cut(splitter *s, const node *division) {
    node *dividend = without_round_trip(division->operands[0]);
    node *divisor = quoin_unguarded_divisor(division);
    bool is_signed = division->op == QUOIN_OP_SDIV || division->op == QUOIN_OP_SREM;
    for (cut *c = s->cuts; c < s->cuts + s->cut_count; c++)
        if (c->is_signed == is_signed && are_equal(c->dividend, dividend, MAX_DEPTH) &&
            are_equal(c->divisor, divisor, MAX_DEPTH))
            return c;
    if (s->cut_count == MAX_CUTS || !has_long_rows(s, divisor) ||
        !is_early(s, dividend, 1, true, MAX_DEPTH) || !is_early(s, divisor, 0, false, MAX_DEPTH))
        return NULL;
    s->cuts[s->cut_count] = (cut){.dividend = dividend, .divisor = divisor, .is_signed = is_signed};
    return &s->cuts[s->cut_count++];
}

/* ---- Choosing the region ---- */

static form form_of(const splitter *s, const node *n) {
    if (!quoin_ir_is_const(n) && s->notes[n->id].form)
        return s->notes[n->id].form;
    quoin_shape_kind kind = quoin_shape_of(s->shapes, n).kind;
    return kind == QUOIN_SHAPE_UNIFORM  ? FORM_UNIFORM
           : kind == QUOIN_SHAPE_AFFINE ? FORM_AFFINE
                                        : FORM_VARYING;
}

/* A guess, from the node's operands. It takes a predicted stride for an affine one. */
static form guess_form(const splitter *s, const node *n) {
    if (n->op == QUOIN_OP_GET)
        return s->notes[n->target->id].form;
    bool is_division = quoin_ir_is(n, QUOIN_CLASS_DIVISION), changes = false;
    form widest = FORM_UNIFORM;
    for (uint32_t i = 0; i < n->operand_count; i++) {
        const node *operand = is_division && i ? quoin_unguarded_divisor(n) : n->operands[i];
        changes |= is_inside(s, operand) && s->notes[operand->id].form;
        widest = QUOIN_MAX(widest, form_of(s, operand));
    }
    if (!changes || widest != FORM_AFFINE)
        return changes ? widest : FORM_UNCHANGED;
    bool scales = n->op == QUOIN_OP_MUL || n->op == QUOIN_OP_SHL;
    return quoin_ir_is_access(n) || quoin_ir_is_float(n->type) ||
                   (scales && !quoin_ir_is_const(n->operands[1]))
               ? FORM_VARYING
               : FORM_AFFINE;
}

static bool gains(const splitter *s, const node *n) {
    if (!quoin_ir_is_access(n) || !is_inside(s, n->operands[0]))
        return false;
    form offset = s->notes[n->operands[0]->id].form;
    return offset == FORM_UNIFORM || offset == FORM_AFFINE;
}

/* Gives whether the node is or holds an access that gains. */
static bool survey(splitter *s, const node *n, uint32_t place) {
    note *own = &s->notes[n->id];
    own->is_inside = true;
    own->place = place;
    if (quoin_ir_is(n, QUOIN_CLASS_DIVISION))
        own->cut = find_cut(s, n);
    own->form = !own->cut ? guess_form(s, n) : is_quotient(n) ? FORM_UNIFORM : FORM_AFFINE;
    if (n->op == QUOIN_OP_SET)
        s->notes[n->target->id].form = QUOIN_MAX(s->notes[n->target->id].form, own->form);
    bool found = gains(s, n);
    QUOIN_IR_EACH (inner, &n->body)
        found |= survey(s, inner, place);
    QUOIN_IR_EACH (inner, &n->otherwise)
        found |= survey(s, inner, place);
    return found;
}

/* Whether the node needs anything that the first `count` nodes of the region declare. */
static bool uses_region(const splitter *s, const node *n, uint32_t count) {
    bool found = n->target && is_inside(s, n->target) && s->notes[n->target->id].place <= count;
    for (uint32_t i = 0; i < n->operand_count; i++)
        found |= is_inside(s, n->operands[i]) && s->notes[n->operands[i]->id].place <= count;
    QUOIN_IR_EACH (inner, &n->body)
        found |= uses_region(s, inner, count);
    QUOIN_IR_EACH (inner, &n->otherwise)
        found |= uses_region(s, inner, count);
    return found;
}

/* Gives the last node of the region that begins here, or NULL if no access would gain. */
static node *find_region(splitter *s, node *first) {
    node *last = NULL;
    uint32_t place = 0, count = 0;
    for (node *n = first; n; n = n->next)
        if (survey(s, n, ++place))
            last = n, count = place;
    for (node *n = last; n; n = n->next)
        if (uses_region(s, n, count))
            last = n, count = s->notes[n->id].place;
    return last;
}

/* Whether the node would make a variable or a construct outside the region less regular. */
static bool spreads_divergence(const splitter *s, const node *n) {
    if (!n->target || is_inside(s, n->target))
        return false;
    return n->op == QUOIN_OP_EXIT
               ? !s->shapes[n->id].is_divergent
               : n->op == QUOIN_OP_SET && s->shapes[n->target->id].kind < QUOIN_SHAPE_BITS;
}

static void weigh(splitter *s, const node *n, uint64_t repeats) {
    uint32_t size = quoin_ir_is_access(n) ? ACCESS_SIZE * n->access.lanes : 1;
    s->size += size;
    s->is_unfit |= quoin_ir_has(n, QUOIN_IR_CONVERGENT) || quoin_ir_calls_procedure(n) ||
                   spreads_divergence(s, n);
    s->has_quotient |= s->notes[n->id].cut && is_quotient(n);
    if (gains(s, n))
        s->saving += repeats * GATHER_COST * n->access.lanes;
    else if (form_of(s, n) == FORM_VARYING && !quoin_ir_is(n, QUOIN_CLASS_VARIABLE))
        s->cost += repeats * (quoin_ir_is(n, QUOIN_CLASS_CALL) ? CALL_COST : size);
    if (n->op == QUOIN_OP_LOOP)
        repeats = QUOIN_MIN(repeats * GUESSED_TRIPS, MAX_REPEATS);
    QUOIN_IR_EACH (inner, &n->body)
        weigh(s, inner, repeats);
    QUOIN_IR_EACH (inner, &n->otherwise)
        weigh(s, inner, repeats);
}

/* The least divisor for which the loop pays, or 0. Each row costs about one extra trip. A remainder
 * alone is left to the emitter's predictions, which copy no code. */
static uint64_t shortest_row(splitter *s, const node *first, const node *last) {
    for (const node *n = first; n != last->next; n = n->next)
        weigh(s, n, 1);
    uint64_t width = s->bundle.width;
    uint64_t length = QUOIN_MAX(width / 2, width * s->cost / s->saving);
    bool pays = s->has_quotient && length <= MAX_BUNDLES_PER_ROW * width;
    return pays && !s->is_unfit && s->total_size + s->size <= MAX_SIZE ? length : 0;
}

/* ---- Writing ---- */

/* Computes a value of which is_early is true. A node's interval holds only where it stood. */
static node *early_copy(splitter *s, node *n) {
    quoin_ir_builder *b = &s->builder;
    n = without_round_trip(n);
    if (!is_inside(s, n))
        return n;
    const cut *c = s->notes[n->id].cut;
    if (c)
        return is_quotient(n)
                   ? c->quotient
                   : quoin_ir_binary(b, QUOIN_OP_SUB, early_copy(s, c->dividend), c->start);
    node *operands[QUOIN_IR_LISTED_OPERANDS];
    for (uint32_t i = 0; i < n->operand_count; i++)
        operands[i] = early_copy(s, n->operands[i]);
    return quoin_ir_emit(b, n->op, n->type, n->operand_count, operands);
}

static node *copy_of(const splitter *s, node *n) {
    return n && is_inside(s, n) ? s->notes[n->id].copy : n;
}

static void copy_block(splitter *s, const quoin_ir_block *from, quoin_ir_block *to) {
    quoin_ir_builder *b = &s->builder;
    QUOIN_IR_EACH (n, from) {
        note *own = &s->notes[n->id];
        b->block = to;
        b->location = n->location;
        if (own->cut && is_quotient(n)) {
            own->copy = own->cut->quotient;
        } else if (own->cut) {
            own->copy =
                quoin_ir_binary(b, QUOIN_OP_SUB, copy_of(s, n->operands[0]), own->cut->start);
            own->copy->interval = n->interval;
            if (!own->cut->is_signed && n->interval.min < 0) /* it is under a positive divisor */
                own->copy->interval =
                    (quoin_ir_interval){0, quoin_ir_full_interval(n->type).max, 0};
        } else {
            node *copy = own->copy = quoin_ir_clone(b, n);
            for (uint32_t i = 0; i < n->operand_count; i++)
                copy->operands[i] = copy_of(s, n->operands[i]);
            copy->target = copy_of(s, n->target);
            copy->loop_bound = NULL;
            copy_block(s, &n->body, &copy->body);
            copy_block(s, &n->otherwise, &copy->otherwise);
        }
        n->has_short_rows = own->cut != NULL;
    }
}

/* For a number of lanes. */
static node *as_type(splitter *s, node *count, quoin_ir_type type) {
    count->interval = (quoin_ir_interval){0, s->bundle.width, 0};
    return quoin_ir_recast(&s->builder, count, type);
}

static node *in_lane_0(splitter *s, const cut *c, node *lane) {
    node *dividend = early_copy(s, c->dividend);
    return quoin_ir_binary(&s->builder, QUOIN_OP_SUB, dividend, as_type(s, lane, dividend->type));
}

/* Whether a bundle that counts up from this value stays at or above 0, read as signed. */
static node *stays_natural(splitter *s, node *value) {
    uint64_t greatest = (uint64_t)quoin_ir_full_interval(value->type).max;
    return quoin_ir_with_const(&s->builder, QUOIN_OP_ULE, value, greatest - s->bundle.width);
}

static node *rows_are_long(splitter *s, node *lane, uint64_t shortest) {
    quoin_ir_builder *b = &s->builder;
    node *all = stays_natural(s, in_lane_0(s, s->cuts, lane));
    for (cut *c = s->cuts; c < s->cuts + s->cut_count; c++) {
        c->divisor = early_copy(s, c->divisor);
        node *least = quoin_ir_const(b, c->divisor->type, shortest);
        all = quoin_ir_binary(b, QUOIN_OP_AND, all,
                              quoin_ir_binary(b, QUOIN_OP_SLE, least, c->divisor));
    }
    return all;
}

/* Divides in lane `from`, and gives how many lanes from there share the quotient, up to `most`.
 * Where a dividend could be negative, each lane has a trip of its own. */
static node *begin_row(splitter *s, cut *c, node *lane, node *from, node *most) {
    quoin_ir_builder *b = &s->builder;
    quoin_ir_type type = c->divisor->type;
    node *first = in_lane_0(s, c, lane);
    first = quoin_ir_binary(b, QUOIN_OP_ADD, first, as_type(s, from, type));
    c->quotient =
        quoin_ir_binary(b, c->is_signed ? QUOIN_OP_SDIV : QUOIN_OP_UDIV, first, c->divisor);
    c->start = quoin_ir_binary(b, QUOIN_OP_MUL, c->quotient, c->divisor);
    node *rest = quoin_ir_binary(b, QUOIN_OP_SUB, c->divisor,
                                 quoin_ir_binary(b, QUOIN_OP_SUB, first, c->start));
    node *is_natural = stays_natural(s, first);
    rest = quoin_ir_ternary(b, QUOIN_OP_SELECT, is_natural, rest, quoin_ir_const(b, type, 1));
    rest = quoin_ir_binary(b, QUOIN_OP_UMIN, rest, as_type(s, most, type));
    return quoin_ir_recast(b, rest, QUOIN_IR_I32);
}

static void write_loop(splitter *s, const quoin_ir_block *region, node *lane) {
    quoin_ir_builder *b = &s->builder;
    node *width = quoin_ir_const(b, QUOIN_IR_I32, s->bundle.width);
    node *next = quoin_ir_var(b, quoin_ir_const(b, QUOIN_IR_I32, 0));
    node *loop = quoin_ir_emit(b, QUOIN_OP_LOOP, QUOIN_IR_VOID, 0, NULL);
    loop->immediate = QUOIN_IR_NEVER_UNROLL;
    loop->loop_flags = QUOIN_IR_LOOP_COUNTED;
    b->block = &loop->body;
    node *from = quoin_ir_get(b, next), *count = quoin_ir_binary(b, QUOIN_OP_SUB, width, from);
    for (cut *c = s->cuts; c < s->cuts + s->cut_count; c++)
        count = begin_row(s, c, lane, from, count);
    node *to = quoin_ir_binary(b, QUOIN_OP_ADD, from, count);
    node *has_begun = quoin_ir_binary(b, QUOIN_OP_ULE, from, lane);
    node *row = quoin_ir_if(
        b, quoin_ir_binary(b, QUOIN_OP_AND, has_begun, quoin_ir_binary(b, QUOIN_OP_ULT, lane, to)));
    node *is_done = quoin_ir_if(b, quoin_ir_binary(b, QUOIN_OP_EQ, to, width));
    quoin_ir_set(b, next, to);
    b->block = &is_done->body;
    quoin_ir_exit(b, loop);
    copy_block(s, region, &row->body);
}

/* A root has only one ALLOCATE, so both versions of the region must share it. */
static void move_allocations(quoin_ir_block *from, quoin_ir_block *to) {
    node *next = from->first;
    *from = (quoin_ir_block){0};
    while (next) {
        node *n = next;
        next = n->next;
        quoin_ir_append(n->op == QUOIN_OP_ALLOCATE ? to : from, n);
        move_allocations(&n->body, to);
        move_allocations(&n->otherwise, to);
    }
}

/* Tries the region that begins at *link. Gives the node that replaces its last one, or NULL. */
static node *split(splitter *s, quoin_ir_block *block, node **link) {
    quoin_ir_builder *b = &s->builder;
    s->notes = QUOIN_NEW_ARRAY(&b->context->arena, note, s->node_count);
    s->cut_count = s->size = 0;
    s->cost = s->saving = 0;
    s->has_quotient = s->is_unfit = false;
    node *first = *link, *last = find_region(s, first);
    uint64_t shortest = last && s->notes[first->id].cut ? shortest_row(s, first, last) : 0;
    if (!shortest)
        return NULL;
    s->total_size += s->size;

    quoin_ir_block replacement = {0}, region = {first, last};
    node *rest = last->next;
    last->next = NULL;
    move_allocations(&region, &replacement);
    b->block = &replacement;
    b->location = first->location;
    node *lane = quoin_ir_emit(b, QUOIN_OP_LANE, QUOIN_IR_I32, 0, NULL);
    node *choice = quoin_ir_if(&s->builder, rows_are_long(s, lane, shortest));
    *link = replacement.first;
    choice->next = rest;
    if (!rest)
        block->last = choice;
    choice->otherwise = region;
    b->block = &choice->body;
    write_loop(s, &choice->otherwise, lane);
    return choice;
}

static bool may_begin_region(const splitter *s, const node *n) {
    if (!quoin_ir_is(n, QUOIN_CLASS_DIVISION))
        return false;
    const node *divisor = quoin_unguarded_divisor(n);
    return quoin_shape_of(s->shapes, n->operands[0]).stride == 1 && has_long_rows(s, divisor) &&
           quoin_shape_of(s->shapes, divisor).kind == QUOIN_SHAPE_UNIFORM;
}

static void split_block(splitter *s, quoin_ir_block *block) {
    for (node **link = &block->first; *link && s->attempts < MAX_ATTEMPTS;) {
        node *n = *link, *choice = NULL;
        if (may_begin_region(s, n)) {
            s->attempts++;
            choice = split(s, block, link);
        }
        split_block(s, &n->body);
        split_block(s, &n->otherwise);
        link = choice ? &choice->next : &n->next;
    }
}

static void find_quotient(void *state, node *n) {
    *(bool *)state |= is_quotient(n);
}

void quoin_split_rows(quoin_job *job, quoin_ir_function *entry) {
    quoin_bundle bundle = job->program.simd.bundle;
    bool divides = false;
    quoin_ir_walk(&entry->body, find_quotient, &divides);
    if (!divides || bundle.kind != QUOIN_BUNDLE_ROW)
        return;
    splitter s = {.builder = {.context = job->context, .function = entry},
                  .bundle = bundle,
                  .shapes = quoin_shapes_find(job->context, entry, bundle),
                  .node_count = entry->node_count};
    split_block(&s, &entry->body);
}
