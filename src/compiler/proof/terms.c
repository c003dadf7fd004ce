#include "compiler/proof/terms.h"

#include <string.h>

#include "compiler/passes/interval.h"

typedef quoin_ir_interval interval;

/* In the order of their slots. */
typedef enum term_kind { TERM_INPUT, TERM_CONSTANT, TERM_STEP } term_kind;

/* What makes two terms equal. It has no padding. */
typedef struct term_key {
    int64_t min, max; /* of a constant */
    uint32_t low_zeros, kind;
    quoin_proof_step step;
    quoin_proof_input input;
    uint32_t unused;
} term_key;

typedef struct quoin_term_info {
    term_key key;
    interval enclosure, samples[QUOIN_SAMPLE_COUNT];
    quoin_term next;         /* in its bucket */
    uint32_t last_condition; /* 1 + the index of the latest that has it as its value */
} term_info;

/* ---- The table ---- */

static uint32_t *bucket_of(const quoin_terms *t, const term_key *key) {
    uint64_t words[sizeof *key / sizeof(uint64_t)], hash = 0;
    memcpy(words, key, sizeof words);
    for (size_t i = 0; i < QUOIN_COUNT(words); i++)
        hash = (hash ^ hash >> 29 ^ words[i]) * UINT64_C(0x9e3779b97f4a7c15);
    return &t->buckets[hash >> 32 & (t->bucket_count - 1)];
}

static void add_to_bucket(quoin_terms *t, quoin_term term) {
    uint32_t *bucket = bucket_of(t, &t->all.items[term].key);
    t->all.items[term].next = *bucket;
    *bucket = term;
}

static quoin_term find(const quoin_terms *t, const term_key *key) {
    quoin_term term = t->buckets ? *bucket_of(t, key) : 0;
    while (term && memcmp(&t->all.items[term].key, key, sizeof *key) != 0)
        term = t->all.items[term].next;
    return term;
}

static quoin_term add(quoin_terms *t, const term_info *info) {
    enum { FIRST_BUCKETS = 256 };
    if (!t->all.count)
        QUOIN_PUSH(t->arena, t->all, (term_info){0});
    if (t->all.count >= t->bucket_count) {
        t->bucket_count = QUOIN_MAX(4 * t->bucket_count, FIRST_BUCKETS);
        t->buckets = QUOIN_NEW_ARRAY(t->arena, uint32_t, t->bucket_count);
        for (quoin_term term = 1; term < t->all.count; term++)
            add_to_bucket(t, term);
    }
    quoin_term term = (quoin_term)t->all.count;
    QUOIN_PUSH(t->arena, t->all, *info);
    add_to_bucket(t, term);
    return term;
}

/* ---- Questions ---- */

interval quoin_term_enclosure(const quoin_terms *t, quoin_term term) {
    return t->all.items[term].enclosure;
}

/* If so, its enclosure is its interval. */
static bool needs_no_input(const quoin_terms *t, quoin_term term) {
    return t->all.items[term].key.kind == TERM_CONSTANT;
}

bool quoin_term_is(const quoin_terms *t, quoin_term term, int64_t value) {
    return quoin_interval_within(quoin_term_enclosure(t, term), value, value);
}

static bool contains(interval outer, interval a) {
    return quoin_interval_within(a, outer.min, outer.max) && a.low_zeros >= outer.low_zeros;
}

bool quoin_term_may_fit(const quoin_terms *t, quoin_term term, interval wanted) {
    for (size_t i = 0; i < QUOIN_SAMPLE_COUNT; i++)
        if (contains(wanted, t->all.items[term].samples[i]))
            return true;
    return false;
}

/* ---- Making terms ---- */

quoin_term quoin_term_interval(quoin_terms *t, interval value) {
    if (value.min == value.max)
        value = quoin_proof_exactly(value.min);
    term_key key = {
        .min = value.min, .max = value.max, .low_zeros = value.low_zeros, .kind = TERM_CONSTANT};
    quoin_term term = find(t, &key);
    return term ? term
                : add(t, &(term_info){
                             .key = key, .enclosure = value, .samples = {value, value, value}});
}

quoin_term quoin_term_constant(quoin_terms *t, int64_t value) {
    return quoin_term_interval(t, (interval){value, value, 0});
}

quoin_term quoin_term_input(quoin_terms *t, quoin_proof_input input, interval enclosure,
                            const int64_t samples[QUOIN_SAMPLE_COUNT]) {
    term_info info = {.key = {.kind = TERM_INPUT, .input = input}, .enclosure = enclosure};
    for (size_t i = 0; i < QUOIN_SAMPLE_COUNT; i++)
        info.samples[i] = quoin_proof_exactly(samples[i]);
    quoin_term term = find(t, &info.key);
    return term ? term : add(t, &info);
}

static bool is_full(interval a) {
    return a.min == INT64_MIN && a.max == INT64_MAX && !a.low_zeros;
}

/* Whether narrowing by this term gains nothing, because it is a constant that holds all of a. */
static bool always_contains(const quoin_terms *t, quoin_term outer, interval a) {
    return needs_no_input(t, outer) && contains(quoin_term_enclosure(t, outer), a);
}

static quoin_term simplify_operation(const quoin_terms *t, const quoin_proof_step *step) {
    quoin_term a = step->operands[0], b = step->operands[1], c = step->operands[2];
    interval x = quoin_term_enclosure(t, a);
    switch (step->detail) {
    case QUOIN_OP_SELECT: return b == c || x.min ? b : !x.max ? c : 0;
    case QUOIN_OP_AND:
        if (step->type != QUOIN_IR_BOOL)
            return 0;
        return x.min ? b : quoin_term_is(t, b, 1) ? a : 0;
    case QUOIN_OP_ZEXT: return x.min >= 0 ? a : 0;
    case QUOIN_OP_CONFINE: {
        int64_t limit = quoin_term_enclosure(t, b).min;
        return quoin_interval_within(x, -limit, limit - 1) ? a : 0;
    }
    default: return 0;
    }
}

/* An operand that can stand for the step, or 0. */
static quoin_term simplify(const quoin_terms *t, const quoin_proof_step *step) {
    quoin_term a = step->operands[0], b = step->operands[1];
    interval x = quoin_term_enclosure(t, a), y = quoin_term_enclosure(t, b);
    switch (step->op) {
    case QUOIN_STEP_SUM: return quoin_term_is(t, b, 0) ? a : quoin_term_is(t, a, 0) ? b : 0;
    case QUOIN_STEP_DIFFERENCE: return quoin_term_is(t, b, 0) ? a : 0;
    case QUOIN_STEP_PRODUCT: return quoin_term_is(t, b, 1) ? a : quoin_term_is(t, a, 1) ? b : 0;
    case QUOIN_STEP_QUOTIENT: return quoin_term_is(t, b, 1) ? a : 0;
    case QUOIN_STEP_WRAP:
        return step->type == QUOIN_IR_I64 || quoin_interval_within(x, INT32_MIN, INT32_MAX) ? a : 0;
    case QUOIN_STEP_CONGRUENT: return a == b || always_contains(t, b, x) ? a : 0;
    case QUOIN_STEP_INTERSECTION:
        return a == b || always_contains(t, b, x) ? a : always_contains(t, a, y) ? b : 0;
    case QUOIN_STEP_UNION: return a == b ? a : 0;
    case QUOIN_STEP_BELOW: return x.max < y.min || (is_full(y) && needs_no_input(t, b)) ? a : 0;
    case QUOIN_STEP_ABOVE: return x.min > y.max || (is_full(y) && needs_no_input(t, b)) ? a : 0;
    case QUOIN_STEP_IR: return simplify_operation(t, step);
    default: return 0;
    }
}

quoin_term quoin_term_step(quoin_terms *t, quoin_proof_step step) {
    bool is_known = true;
    for (size_t i = 0; i < 3; i++) {
        step.operands[i] = step.operands[i] ? step.operands[i] : step.operands[0];
        is_known &= needs_no_input(t, step.operands[i]);
    }
    bool commutes = step.op == QUOIN_STEP_SUM || step.op == QUOIN_STEP_PRODUCT;
    if (commutes && step.operands[0] > step.operands[1])
        step = (quoin_proof_step){
            step.op, 0, step.type, {step.operands[1], step.operands[0], step.operands[1]}};
    term_info info = {.key = {.kind = TERM_STEP, .step = step}};
    quoin_term term = is_known ? 0 : simplify(t, &step);
    if (term || (term = find(t, &info.key)))
        return term;

    quoin_proof_step local = {step.op, step.detail, step.type, {0, 1, 2}};
    const term_info *a = &t->all.items[step.operands[0]], *b = &t->all.items[step.operands[1]];
    const term_info *c = &t->all.items[step.operands[2]];
    info.enclosure =
        quoin_proof_apply(&local, (interval[]){a->enclosure, b->enclosure, c->enclosure});
    /* A launch checks its own guess, and nothing checks the enclosure of that. */
    if (step.op == QUOIN_STEP_GUESS && !is_known)
        info.enclosure = quoin_ir_full_interval((quoin_ir_type)step.type);
    if (is_known || info.enclosure.min == info.enclosure.max)
        return quoin_term_interval(t, info.enclosure);
    for (size_t i = 0; i < QUOIN_SAMPLE_COUNT; i++)
        info.samples[i] =
            quoin_proof_apply(&local, (interval[]){a->samples[i], b->samples[i], c->samples[i]});
    return add(t, &info);
}

quoin_term quoin_term_typed(quoin_terms *t, quoin_step_op op, quoin_ir_type type, quoin_term a,
                            quoin_term b) {
    return quoin_term_step(t, (quoin_proof_step){(uint8_t)op, 0, (uint16_t)type, {a, b, 0}});
}

quoin_term quoin_term_binary(quoin_terms *t, quoin_step_op op, quoin_term a, quoin_term b) {
    return quoin_term_typed(t, op, QUOIN_IR_I64, a, b);
}

quoin_term quoin_term_operation(quoin_terms *t, quoin_ir_op op, quoin_ir_type type, quoin_term a,
                                quoin_term b, quoin_term c) {
    return quoin_term_step(
        t, (quoin_proof_step){QUOIN_STEP_IR, (uint8_t)op, (uint16_t)type, {a, b, c}});
}

quoin_term quoin_term_if_natural(quoin_terms *t, quoin_term test, quoin_term yes, quoin_term no) {
    quoin_term is_natural =
        quoin_term_operation(t, QUOIN_OP_SLE, QUOIN_IR_BOOL, quoin_term_constant(t, 0), test, 0);
    return quoin_term_operation(t, QUOIN_OP_SELECT, QUOIN_IR_I64, is_natural, yes, no);
}

/* ---- Conditions ---- */

quoin_verdict quoin_terms_judge(const quoin_terms *t, const quoin_proof_condition *condition) {
    const term_info *value = &t->all.items[condition->value];
    const term_info *limit = &t->all.items[condition->limit];
    if (quoin_proof_meets(condition, &value->enclosure, &limit->enclosure))
        return QUOIN_HOLDS_ALWAYS;
    interval widest = quoin_proof_exactly(limit->enclosure.max);
    bool is_lost = value->key.kind == TERM_CONSTANT &&
                   !quoin_proof_meets(condition, &value->enclosure, &widest);
    return is_lost ? QUOIN_HOLDS_NEVER : QUOIN_HOLDS_SOMETIMES;
}

void quoin_terms_require(quoin_terms *t, quoin_proof_condition condition) {
    uint32_t *last = &t->all.items[condition.value].last_condition;
    quoin_proof_condition *same = *last ? &t->conditions.items[*last - 1] : NULL;
    if (same && same->limit == condition.limit && same->reached == condition.reached &&
        same->claim == condition.claim) {
        same->least = QUOIN_MAX(same->least, condition.least);
        same->most = QUOIN_MIN(same->most, condition.most);
        same->low_zeros = QUOIN_MAX(same->low_zeros, condition.low_zeros);
        return;
    }
    QUOIN_PUSH(t->arena, t->conditions, condition);
    *last = (uint32_t)t->conditions.count;
}

/* ---- The proof ---- */

typedef enum need { NEEDED_NEVER, NEEDED_LATE, NEEDED_EARLY } need;

static uint8_t *find_needs(const quoin_terms *t) {
    uint8_t *needs = QUOIN_NEW_ARRAY(t->arena, uint8_t, t->all.count);
    for (size_t i = 0; i < t->conditions.count; i++) {
        const quoin_proof_condition *condition = &t->conditions.items[i];
        needs[condition->value] = needs[condition->limit] = NEEDED_EARLY;
        needs[condition->reached] = QUOIN_MAX(needs[condition->reached], (uint8_t)NEEDED_LATE);
    }
    for (size_t term = t->all.count; term-- > 1;) {
        const term_key *key = &t->all.items[term].key;
        for (size_t i = 0; key->kind == TERM_STEP && i < 3; i++)
            needs[key->step.operands[i]] = QUOIN_MAX(needs[key->step.operands[i]], needs[term]);
    }
    return needs;
}

/* Gives slots, from `first` on, to the terms of one kind whose need is from `least` to `most`.
 * Returns how many there are. */
static uint32_t assign_slots(const quoin_terms *t, const uint8_t *needs, term_kind kind, need least,
                             need most, uint32_t first, uint32_t *slots) {
    uint32_t count = 0;
    for (size_t term = 1; term < t->all.count; term++)
        if (t->all.items[term].key.kind == kind && needs[term] >= least && needs[term] <= most)
            slots[term] = first + count++;
    return count;
}

const quoin_proof *quoin_terms_finish(quoin_terms *t, quoin_arena *arena) {
    const uint8_t *needs = find_needs(t);
    uint32_t *slots = QUOIN_NEW_ARRAY(t->arena, uint32_t, t->all.count);
    quoin_proof counts = {.condition_count = (uint32_t)t->conditions.count};
    counts.input_count = assign_slots(t, needs, TERM_INPUT, NEEDED_LATE, NEEDED_EARLY, 0, slots);
    counts.constant_count =
        assign_slots(t, needs, TERM_CONSTANT, NEEDED_LATE, NEEDED_EARLY, counts.input_count, slots);
    uint32_t given = counts.input_count + counts.constant_count;
    counts.early_step_count =
        assign_slots(t, needs, TERM_STEP, NEEDED_EARLY, NEEDED_EARLY, given, slots);
    counts.step_count =
        counts.early_step_count + assign_slots(t, needs, TERM_STEP, NEEDED_LATE, NEEDED_LATE,
                                               given + counts.early_step_count, slots);

    quoin_proof *proof = quoin_arena_alloc(arena, 1, quoin_proof_size(&counts));
    *proof = counts;
    interval *constants = (interval *)(proof + 1);
    quoin_proof_condition *conditions =
        (quoin_proof_condition *)(constants + counts.constant_count);
    quoin_proof_step *steps = (quoin_proof_step *)(conditions + counts.condition_count);
    quoin_proof_input *inputs = (quoin_proof_input *)(steps + counts.step_count);
    for (size_t term = 1; term < t->all.count; term++) {
        const term_key *key = &t->all.items[term].key;
        if (!needs[term])
            continue;
        if (key->kind == TERM_INPUT) {
            inputs[slots[term]] = key->input;
        } else if (key->kind == TERM_CONSTANT) {
            /* Field by field, so that the padding stays zero in the cache's entry. */
            interval *constant = &constants[slots[term] - counts.input_count];
            constant->min = key->min;
            constant->max = key->max;
            constant->low_zeros = key->low_zeros;
        } else {
            quoin_proof_step *step = &steps[slots[term] - given];
            *step = key->step;
            for (size_t i = 0; i < 3; i++)
                step->operands[i] = slots[step->operands[i]];
        }
    }
    for (size_t i = 0; i < t->conditions.count; i++) {
        conditions[i] = t->conditions.items[i];
        conditions[i].value = slots[conditions[i].value];
        conditions[i].limit = slots[conditions[i].limit];
        conditions[i].reached = slots[conditions[i].reached];
    }
    return proof;
}
