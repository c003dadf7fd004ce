/* claims.c: turns ranges into a proof's conditions, and removes what the variant has proved.
 *
 * Each place in the source has a claim, which it may share with others. A claim that fails costs a
 * compilation, and fails as a whole. So an access is claimed only if its offset is bounded in some
 * sample launch.
 *
 * Which conditions a claim has never depends on the variant's `proved`. So the proof of one variant
 * serves all that differ only in that.
 */
#include "compiler/ir/excerpt.h"
#include "compiler/ir/transform.h"
#include "compiler/proof/analysis.h"
#include "compiler/proof/obstacle.h"

typedef quoin_ir_node node;

/* The samples are so small that any offset outside this has no bound at all. */
static const quoin_ir_interval plausible = {-(1 << 30), 1 << 30, 0};

enum { INDEX_DEPTH = 16, BRIEF_OPERATIONS = 1 << 14 };

typedef struct narrowing {
    const quoin_ir_block *block;
    node *from[2], *to[2];
} narrowing;

struct quoin_claims {
    quoin_analysis *an;
    quoin_ir_function *entry;
    bool has_work, has_claim;
    bool *is_index;   /* by id: part of the sum that is an offset into a parameter */
    bool *is_divisor; /* by id */
    /* By id, in this variant: a CONFINE is needless, a SELECT never takes its first value, or a
     * division has small, natural operands. */
    bool *is_proved;
    uint8_t *claims; /* by place; 0 until it has one */
    uint32_t place_count;
    narrowing narrowed; /* the operands of the latest division */
};

/* ---- What is worth proving ---- */

static bool is_arithmetic(const node *n) {
    return n->op == QUOIN_OP_ADD || n->op == QUOIN_OP_SUB || n->op == QUOIN_OP_MUL ||
           n->op == QUOIN_OP_ZEXT;
}

static void mark_index(quoin_claims *c, const node *n, int depth) {
    if (quoin_ir_is_const(n) || c->is_index[n->id] || !depth)
        return;
    c->is_index[n->id] = true;
    if (n->op == QUOIN_OP_GET)
        c->is_index[n->target->id] = true;
    bool is_linear = is_arithmetic(n) || n->op == QUOIN_OP_SEXT || n->op == QUOIN_OP_SHL ||
                     n->op == QUOIN_OP_CONFINE;
    for (uint32_t i = 0; is_linear && i < n->operand_count; i++)
        mark_index(c, n->operands[i], depth - 1);
}

static void find_offsets(void *state, node *n) {
    quoin_claims *c = state;
    if (quoin_ir_is(n, QUOIN_CLASS_DIVISION) && !quoin_ir_is_const(n->operands[1]))
        c->is_divisor[n->operands[1]->id] = true;
    if (!quoin_ir_is_access(n) || quoin_ir_is(n, QUOIN_CLASS_REFERENCE))
        return;
    c->has_work |= n->access.checks != 0;
    if (n->root->parameter >= 0 && c->an->job->target_info->uses_never_wraps) {
        mark_index(c, n->operands[0], INDEX_DEPTH);
        c->has_work = true;
    }
}

static void find_counters(void *state, node *n) {
    quoin_claims *c = state;
    if (n->op == QUOIN_OP_SET && c->is_index[n->target->id])
        mark_index(c, n->operands[0], INDEX_DEPTH);
}

quoin_claims *quoin_claims_begin(quoin_analysis *an, quoin_ir_function *entry) {
    quoin_claims *c = QUOIN_NEW(an->arena, quoin_claims);
    *c = (quoin_claims){.an = an,
                        .entry = entry,
                        .is_index = QUOIN_NEW_ARRAY(an->arena, bool, entry->node_count),
                        .is_divisor = QUOIN_NEW_ARRAY(an->arena, bool, entry->node_count)};
    quoin_ir_walk(&entry->body, find_offsets, c);
    if (!c->has_work)
        return NULL;
    quoin_ir_walk(&entry->body, find_counters, c);
    c->is_proved = QUOIN_NEW_ARRAY(an->arena, bool, entry->node_count);
    c->claims = QUOIN_NEW_ARRAY(an->arena, uint8_t, an->job->module->places.count + 1);
    an->job->obstacles = QUOIN_NEW(an->arena, quoin_obstacles);
    *an->job->obstacles = (quoin_obstacles){
        QUOIN_NEW_ARRAY(an->arena, quoin_obstacle, entry->node_count), entry->node_count};
    return c;
}

/* ---- Claiming ---- */

static quoin_proof_condition between(quoin_claims *c, quoin_term value, int64_t least,
                                     int64_t most) {
    return (quoin_proof_condition){.least = least,
                                   .most = most,
                                   .value = value,
                                   .limit = quoin_term_constant(&c->an->terms, 0)};
}

static bool is_lost(const quoin_claims *c, const quoin_proof_condition *condition) {
    return quoin_terms_judge(&c->an->terms, condition) == QUOIN_HOLDS_NEVER;
}

static bool may_be_negative(quoin_claims *c, quoin_term value) {
    quoin_proof_condition above = between(c, value, 0, INT64_MAX);
    return is_lost(c, &above);
}

/* Returns whether the variant may rely on the condition. */
static bool claim(quoin_claims *c, uint32_t number, quoin_proof_condition condition) {
    quoin_analysis *an = c->an;
    c->has_claim = true;
    if (quoin_terms_judge(&an->terms, &condition) == QUOIN_HOLDS_ALWAYS) {
        number = QUOIN_CLAIM_CONSTANT;
    } else {
        condition.claim = (uint16_t)number;
        condition.reached = an->reached;
        quoin_terms_require(&an->terms, condition);
    }
    return an->job->manifest->variant.proved >> number & 1;
}

static uint32_t claim_of(quoin_claims *c, const node *access) {
    enum { ACCESS_CLAIMS = QUOIN_CLAIM_COUNT - QUOIN_CLAIM_FIRST_ACCESS };
    uint8_t *number = &c->claims[quoin_ir_place(c->an->job->module, access->location)];
    if (!*number)
        *number = QUOIN_CLAIM_FIRST_ACCESS + c->place_count++ % ACCESS_CLAIMS;
    return *number;
}

/* ---- Accesses ---- */

static bool is_plausible(quoin_claims *c, quoin_symbol *s) {
    return quoin_term_may_fit(&c->an->terms, quoin_range_of(c->an, s), plausible);
}

/* Follows what has no bound back to where it comes from. */
static const node *origin_of(quoin_claims *c, quoin_symbol *s) {
    for (int depth = 0; s && !s->given && depth < 4 * INDEX_DEPTH; depth++) {
        quoin_symbol *next = NULL;
        for (uint32_t i = 0; !next && s->form && i < s->form->count; i++)
            next = is_plausible(c, s->form->parts[i].atom) ? NULL : s->form->parts[i].atom;
        for (uint32_t i = 0; !next && i < 3 && s->operands[i]; i++)
            next = s->operands[i]->is_uniform || is_plausible(c, s->operands[i]) ? NULL
                                                                                 : s->operands[i];
        s = next;
    }
    return s ? s->origin : NULL;
}

/* The offsets of the first row of a tile and of its last. */
static quoin_term range_of_rows(quoin_claims *c, const node *tile, quoin_term first,
                                quoin_symbol *stride) {
    quoin_terms *t = &c->an->terms;
    quoin_term elements =
        quoin_term_operation(t, QUOIN_OP_ZEXT, QUOIN_IR_I64, quoin_range_of(c->an, stride), 0, 0);
    int64_t scale = (int64_t)(QUOIN_IR_TILE_SIDE - 1) * tile->access.element_size;
    quoin_term reach =
        quoin_term_binary(t, QUOIN_STEP_PRODUCT, elements, quoin_term_constant(t, scale));
    return quoin_term_binary(t, QUOIN_STEP_UNION, first,
                             quoin_term_binary(t, QUOIN_STEP_SUM, first, reach));
}

static void claim_bounds(quoin_claims *c, node *n, quoin_symbol *const *operands) {
    bool is_tile = quoin_ir_is(n, QUOIN_CLASS_TILE);
    int64_t elements = is_tile ? QUOIN_IR_TILE_SIDE : n->access.lanes;
    quoin_proof_condition inside = {.most = -elements * n->access.element_size,
                                    .value = quoin_range_of(c->an, operands[0]),
                                    .limit = quoin_size_of_root(c->an, n->root)};
    if (is_tile)
        inside.value = range_of_rows(c, n, inside.value, operands[1]);

    quoin_obstacle *obstacle = &c->an->job->obstacles->of[n->id];
    if (!quoin_term_may_fit(&c->an->terms, inside.value, plausible))
        *obstacle = (quoin_obstacle){
            .kind = QUOIN_OBSTACLE_UNBOUNDED,
            .origin = origin_of(c, operands[is_tile && is_plausible(c, operands[0])])};
    else if (is_lost(c, &inside))
        obstacle->kind =
            may_be_negative(c, inside.value) ? QUOIN_OBSTACLE_NEGATIVE : QUOIN_OBSTACLE_OUTSIDE;
    else if (claim(c, claim_of(c, n), inside))
        n->access.checks &= (uint8_t)~QUOIN_IR_CHECK_BOUNDS;
}

static void claim_alignment(quoin_claims *c, node *n, quoin_symbol *offset) {
    quoin_ir_interval wanted = quoin_ir_full_interval(QUOIN_IR_I64);
    wanted.low_zeros = (uint32_t)__builtin_ctz(n->access.alignment);
    quoin_proof_condition aligned =
        between(c, quoin_range_of(c->an, offset), wanted.min, wanted.max);
    aligned.low_zeros = (uint16_t)wanted.low_zeros;
    if (!quoin_term_may_fit(&c->an->terms, aligned.value, wanted))
        return;
    bool holds = claim(c, claim_of(c, n), aligned);
    if (n->root->alignment < n->access.alignment) {
        QUOIN_ASSERT(n->root->kind == QUOIN_ROOT_BUFFER);
        aligned.value = quoin_address_of_buffer(c->an, (uint32_t)n->root->parameter);
        holds &= claim(c, claim_of(c, n), aligned);
    }
    if (holds)
        n->access.checks &= (uint8_t)~QUOIN_IR_CHECK_ALIGNMENT;
}

/* ---- Arithmetic ---- */

static bool claim_range(quoin_claims *c, quoin_term value, int64_t least, int64_t most) {
    quoin_ir_interval likely = {QUOIN_MAX(least, plausible.min), QUOIN_MIN(most, plausible.max), 0};
    return quoin_term_may_fit(&c->an->terms, value, likely) &&
           claim(c, QUOIN_CLAIM_ARITHMETIC, between(c, value, least, most));
}

static void claim_no_wrap(quoin_claims *c, node *n, quoin_symbol *const *operands) {
    if (n->op == QUOIN_OP_ZEXT) {
        if (!operands[0]->is_uniform && !quoin_ir_has(n->operands[0], QUOIN_IR_READS) &&
            n->operands[0]->interval.min < 0)
            n->never_wraps = claim_range(c, quoin_range_of(c->an, operands[0]), 0, INT32_MAX);
        return;
    }
    if (n->type != QUOIN_IR_I32 || (operands[0]->is_uniform && operands[1]->is_uniform))
        return;
    quoin_step_op op = n->op == QUOIN_OP_ADD   ? QUOIN_STEP_SUM
                       : n->op == QUOIN_OP_SUB ? QUOIN_STEP_DIFFERENCE
                                               : QUOIN_STEP_PRODUCT;
    quoin_term a = quoin_range_of(c->an, operands[0]), b = quoin_range_of(c->an, operands[1]);
    n->never_wraps =
        claim_range(c, quoin_term_binary(&c->an->terms, op, a, b), INT32_MIN, INT32_MAX);
}

/* The fields of a record, and the lanes of a vload, can be moved together if the buffer is as well
 * aligned as their offset. */
static void claim_wider_alignment(quoin_claims *c, node *n) {
    enum { WIDEST_LOG2 = 4 };
    const node *offset = n->operands[0];
    uint32_t low_zeros = QUOIN_MIN(offset->interval.low_zeros, (uint32_t)WIDEST_LOG2);
    if (!quoin_ir_is(n, QUOIN_CLASS_MEMORY) || n->root->kind != QUOIN_ROOT_BUFFER ||
        n->access.is_volatile || quoin_ir_is_const(offset) ||
        1U << low_zeros <= n->access.alignment)
        return;
    quoin_proof_condition aligned = between(
        c, quoin_address_of_buffer(c->an, (uint32_t)n->root->parameter), INT64_MIN, INT64_MAX);
    aligned.low_zeros = (uint16_t)low_zeros;
    /* A checked field stands behind its own guard, and so has no neighbour to move with. */
    bool gains =
        !n->access.checks || (n->access.checks == QUOIN_IR_CHECK_BOUNDS && n->access.lanes > 1);
    if (claim(c, QUOIN_CLAIM_ARITHMETIC, aligned) && gains)
        n->access.alignment = (uint16_t)(1U << low_zeros);
}

static bool claim_natural_division(quoin_claims *c, const node *n, quoin_symbol *const *operands) {
    bool is_wide = n->type == QUOIN_IR_I64;
    if ((operands[0]->is_uniform && operands[1]->is_uniform) ||
        (!is_wide &&
         (quoin_ir_is_const(n->operands[1]) || !c->an->job->target_info->uses_never_wraps)))
        return false;
    quoin_term range = quoin_range_of(c->an, operands[1]);
    if (is_wide || n->op == QUOIN_OP_SDIV || n->op == QUOIN_OP_SREM)
        range = quoin_term_binary(&c->an->terms, QUOIN_STEP_UNION, range,
                                  quoin_range_of(c->an, operands[0]));
    return claim_range(c, range, 0, INT32_MAX);
}

void quoin_claims_visit(quoin_claims *c, node *n, quoin_symbol *const *operands) {
    if (quoin_ir_is_access(n) && n->access.checks) {
        c->an->job->obstacles->of[n->id].kind = QUOIN_OBSTACLE_ALIGNMENT;
        if (n->access.checks & QUOIN_IR_CHECK_BOUNDS)
            claim_bounds(c, n, operands);
        if (n->access.checks & QUOIN_IR_CHECK_ALIGNMENT)
            claim_alignment(c, n, operands[0]);
    }
    if (quoin_ir_is_access(n)) {
        if (c->an->job->target_info->uses_never_wraps && !quoin_ir_is(n, QUOIN_CLASS_REFERENCE))
            claim_wider_alignment(c, n);
    } else if (n->op == QUOIN_OP_CONFINE) {
        int64_t limit = quoin_ir_signed(n->operands[1]);
        c->is_proved[n->id] = claim_range(c, quoin_range_of(c->an, operands[0]), -limit, limit - 1);
    } else if (n->op == QUOIN_OP_SELECT && c->is_divisor[n->id]) {
        /* The guard of a signed division depends on the dividend, so the reciprocal would too. */
        c->is_proved[n->id] =
            !operands[0]->is_uniform && claim_range(c, quoin_range_of(c->an, operands[0]), 0, 0);
    } else if (quoin_ir_is(n, QUOIN_CLASS_DIVISION)) {
        c->is_proved[n->id] = claim_natural_division(c, n, operands);
    } else if (is_arithmetic(n) && c->is_index[n->id]) {
        claim_no_wrap(c, n, operands);
    }
}

/* A quotient and its remainder share these, so that a target can compute both at once. */
static void narrow_operands(quoin_claims *c, quoin_ir_builder *builder, node *a, node *b) {
    narrowing *last = &c->narrowed;
    if (last->block == builder->block && last->from[0] == a && last->from[1] == b)
        return;
    *last = (narrowing){builder->block, {a, b}, {quoin_ir_recast(builder, a, QUOIN_IR_I32)}};
    /* A work-item that does not need the result may compute it all the same, and must not trap. */
    last->to[1] =
        quoin_ir_with_const(builder, QUOIN_OP_SMAX, quoin_ir_recast(builder, b, QUOIN_IR_I32), 1);
    if (!quoin_ir_is_const(last->to[1]))
        last->to[1]->interval = (quoin_ir_interval){1, INT32_MAX, 0};
}

static node *divide_naturally(quoin_claims *c, quoin_ir_builder *builder, const node *n) {
    bool is_quotient = n->op == QUOIN_OP_SDIV || n->op == QUOIN_OP_UDIV;
    node *divisor = n->operands[1];
    if (divisor->op == QUOIN_OP_SELECT && c->is_proved[divisor->id])
        divisor = divisor->operands[2];
    narrow_operands(c, builder, n->operands[0], divisor);
    node *a = c->narrowed.to[0], *b = c->narrowed.to[1];
    node *result = quoin_ir_binary(builder, is_quotient ? QUOIN_OP_UDIV : QUOIN_OP_UREM, a, b);
    result = quoin_ir_recast(builder, result, n->type);
    if (!quoin_ir_is_const(result)) {
        result->interval = n->interval;
        result->interval.min = QUOIN_MIN(n->interval.min, 0); /* where the proof does not reach */
    }
    return result;
}

static node *use_proof(void *state, quoin_ir_builder *builder, node *n) {
    quoin_claims *c = state;
    if (!c->is_proved[n->id] || n->op == QUOIN_OP_SELECT)
        return n;
    return n->op == QUOIN_OP_CONFINE ? n->operands[0] : divide_naturally(c, builder, n);
}

void quoin_claims_end(quoin_claims *c, quoin_term operations) {
    if (!c->has_claim)
        return;
    quoin_job *job = c->an->job;
    if (job->target_info->asks_if_brief)
        claim(c, QUOIN_CLAIM_BRIEF, between(c, operations, INT64_MIN, BRIEF_OPERATIONS));
    const quoin_proof *proof = quoin_terms_finish(&c->an->terms, &job->manifest->arena);
    job->manifest->proof = proof;
    job->manifest->proof_size = quoin_proof_size(proof);
    QUOIN_ASSERT(quoin_proof_of(job->manifest));
    quoin_ir_transform(job->context, c->entry, use_proof, c);
}
