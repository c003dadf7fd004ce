/* facts.c: derives ranges, and learns from conditions.
 *
 * A comparison narrows each of its sides. What is learned of a form is kept as a fact about the sum
 * of its parts, and any later form that has those parts uses the fact in their place. If both sides
 * vary, their difference is a fact too: `i >= j` bounds `i - j`.
 */
#include "compiler/proof/analysis.h"

typedef quoin_symbol symbol;

enum {
    MAX_DEPTH = 48,      /* of the operations that a range looks through */
    MAX_SELECTS = 4,     /* nested, whose conditions are assumed */
    MAX_CONJUNCTS = 12,  /* nested, in one condition */
    MAX_BACKWARD = 6,    /* steps from a comparison back toward what it compares */
    MAX_FACTS = 64,      /* the latest, which a form is matched with */
    MAX_SOLVED_PARTS = 4 /* of a fact that is solved for each of its atoms */
};

static quoin_term step(quoin_analysis *an, quoin_step_op op, quoin_term a, quoin_term b) {
    return quoin_term_binary(&an->terms, op, a, b);
}

static quoin_term constant(quoin_analysis *an, int64_t value) {
    return quoin_term_constant(&an->terms, value);
}

/* ---- Contexts ---- */

void quoin_new_context(quoin_analysis *an) {
    an->context = ++an->last_context;
}

quoin_knowledge quoin_knowledge_now(const quoin_analysis *an) {
    return (quoin_knowledge){an->facts.count, an->guards.count, an->undo.count, an->reached,
                             an->context};
}

void quoin_forget_since(quoin_analysis *an, quoin_knowledge knowledge) {
    while (an->undo.count > knowledge.narrowing_count) {
        quoin_narrowing old = an->undo.items[--an->undo.count];
        old.symbol->narrowed = old.narrowed;
        old.symbol->narrowed_from = old.narrowed_from;
        old.symbol->narrowed_in = old.narrowed_in;
    }
    an->facts.count = knowledge.fact_count;
    an->guards.count = knowledge.guard_count;
    an->reached = knowledge.reached;
    an->context = knowledge.context;
}

/* ---- Ranges ---- */

/* The exact sum of the parts, each by its atom's range, but for part number `omitted`. The factors
 * of one atom are added first, since they may cancel. */
static quoin_term sum_of_parts(quoin_analysis *an, const quoin_form *form, uint32_t omitted) {
    quoin_term total = constant(an, 0);
    uint32_t done = 1U << omitted;
    for (uint32_t i = 0; i < form->count; i++) {
        if (done >> i & 1)
            continue;
        quoin_term factor = constant(an, 0);
        for (uint32_t j = i; j < form->count; j++) {
            if (j == omitted || form->parts[j].atom != form->parts[i].atom)
                continue;
            done |= 1U << j;
            factor = step(an, QUOIN_STEP_SUM, factor,
                          quoin_factor_times(an, form->parts[j].factor, constant(an, 1)));
        }
        quoin_term atom = quoin_range_of(an, form->parts[i].atom);
        total = step(an, QUOIN_STEP_SUM, total, step(an, QUOIN_STEP_PRODUCT, factor, atom));
    }
    return total;
}

static quoin_term range_of_fact(quoin_analysis *an, quoin_fact fact) {
    for (uint32_t i = 0; i < fact.form->count; i++)
        if (fact.form->parts[i].atom->narrowed_in > fact.context)
            return step(an, QUOIN_STEP_INTERSECTION, fact.range,
                        sum_of_parts(an, fact.form, QUOIN_FORM_PARTS));
    return fact.range;
}

/* The exact sum of the parts, without the constant. */
static quoin_term range_of_parts(quoin_analysis *an, const quoin_form *form) {
    quoin_form rest = *form;
    quoin_term total = constant(an, 0);
    size_t oldest = an->facts.count - QUOIN_MIN(an->facts.count, (size_t)MAX_FACTS);
    for (size_t i = an->facts.count; i-- > oldest && rest.count > 1;) {
        quoin_factor factor;
        while (quoin_form_take(an, &rest, an->facts.items[i].form, &factor))
            total = step(an, QUOIN_STEP_SUM, total,
                         quoin_factor_times(an, factor, range_of_fact(an, an->facts.items[i])));
    }
    return step(an, QUOIN_STEP_SUM, total, sum_of_parts(an, &rest, QUOIN_FORM_PARTS));
}

static quoin_term range_of_form(quoin_analysis *an, const quoin_form *form) {
    return step(an, QUOIN_STEP_SUM, range_of_parts(an, form), form->constant);
}

static quoin_term range_if(quoin_analysis *an, symbol *condition, bool holds, symbol *value) {
    if (value->is_uniform || condition->is_uniform || an->select_depth == MAX_SELECTS)
        return quoin_range_of(an, value);
    quoin_knowledge before = quoin_knowledge_now(an);
    an->select_depth++;
    quoin_assume(an, condition, holds);
    quoin_term range = quoin_range_of(an, value);
    an->select_depth--;
    quoin_forget_since(an, before);
    return range;
}

/* A pointer plus an index is a sum of two 32-bit sums. Modulo 2^32 it is one form, which a fact may
 * fit that fits neither. */
static quoin_term range_of_sum(quoin_analysis *an, const symbol *s) {
    const quoin_form *form = s->form;
    quoin_term range =
        quoin_term_typed(&an->terms, QUOIN_STEP_WRAP, s->type, range_of_form(an, form), 0);
    if (s->type != QUOIN_IR_I64 || form->count < 2 || !an->facts.count)
        return range;
    quoin_form whole = {.constant = form->constant};
    bool has_sum = false;
    for (uint32_t i = 0; i < form->count; i++) {
        quoin_form part = quoin_form_of(an, form->parts[i].atom, QUOIN_IR_I32);
        has_sum |= part.count > 1;
        if (!quoin_form_add(an, &whole, &part, form->parts[i].factor))
            return range;
    }
    return has_sum ? quoin_term_typed(&an->terms, QUOIN_STEP_CONGRUENT, QUOIN_IR_I32, range,
                                      range_of_form(an, &whole))
                   : range;
}

static quoin_term derive(quoin_analysis *an, const symbol *s) {
    if (s->form)
        return range_of_sum(an, s);
    quoin_term ranges[3] = {quoin_range_of(an, s->operands[0])};
    for (size_t i = 1; i < 3 && s->operands[i]; i++)
        ranges[i] = s->op == QUOIN_OP_SELECT ? range_if(an, s->operands[0], i == 1, s->operands[i])
                                             : quoin_range_of(an, s->operands[i]);
    return quoin_term_operation(&an->terms, s->op, s->type, ranges[0], ranges[1], ranges[2]);
}

quoin_term quoin_range_of(quoin_analysis *an, symbol *s) {
    if (s->given)
        return s->narrowed ? s->narrowed : s->given;
    if (s->range && s->range_context == an->context)
        return s->range;
    if (an->depth == MAX_DEPTH || --an->work_left < 0)
        return s->narrowed ? s->narrowed
                           : quoin_term_interval(&an->terms, quoin_ir_full_interval(s->type));
    an->depth++;
    quoin_term range = derive(an, s);
    an->depth--;
    if (s->narrowed)
        range = range == s->narrowed_from ? s->narrowed
                                          : step(an, QUOIN_STEP_INTERSECTION, s->narrowed, range);
    s->range_context = an->context;
    return s->range = range;
}

/* A form for b - a, and the type modulo whose width it holds. */
static bool form_of_gap(quoin_analysis *an, symbol *a, symbol *b, quoin_form *gap,
                        quoin_ir_type *type) {
    bool is_narrow = (a->form && a->type == QUOIN_IR_I32) || (b->form && b->type == QUOIN_IR_I32);
    *type = is_narrow ? QUOIN_IR_I32 : QUOIN_IR_I64;
    *gap = quoin_form_of(an, b, *type);
    quoin_form subtracted = quoin_form_of(an, a, *type);
    return !a->is_uniform && !b->is_uniform &&
           quoin_form_add(an, gap, &subtracted, (quoin_factor){-1, 0});
}

quoin_term quoin_range_of_gap(quoin_analysis *an, symbol *a, symbol *b) {
    quoin_term high = quoin_range_of(an, b);
    quoin_term plain = step(an, QUOIN_STEP_DIFFERENCE, high, quoin_range_of(an, a));
    quoin_form gap;
    quoin_ir_type type;
    if (!form_of_gap(an, a, b, &gap, &type))
        return plain;
    return quoin_term_typed(&an->terms, QUOIN_STEP_CONGRUENT, type, plain, range_of_form(an, &gap));
}

/* ---- Learning ---- */

static void narrow(quoin_analysis *an, symbol *s, quoin_term range, int depth);

static void add_fact(quoin_analysis *an, const quoin_form *form, quoin_term range) {
    quoin_new_context(an);
    quoin_fact fact = {quoin_arena_copy(an->arena, form, sizeof *form), range, an->context};
    QUOIN_PUSH(an->arena, an->facts, fact);
}

/* The range of a form's parts, given that the form equals a value in this range, modulo the type.
 */
static quoin_term parts_given(quoin_analysis *an, const quoin_form *form, quoin_ir_type type,
                              quoin_term range) {
    quoin_term so_far = range_of_parts(an, form);
    return quoin_term_typed(&an->terms, QUOIN_STEP_CONGRUENT, type, so_far,
                            step(an, QUOIN_STEP_DIFFERENCE, range, form->constant));
}

static void narrow_form(quoin_analysis *an, const quoin_form *form, quoin_ir_type type,
                        quoin_term range, int depth) {
    quoin_term parts = parts_given(an, form, type, range);
    for (uint32_t i = 0; i < form->count && form->count <= MAX_SOLVED_PARTS; i++) {
        const quoin_form_part *part = &form->parts[i];
        quoin_term share = step(an, QUOIN_STEP_DIFFERENCE, parts, sum_of_parts(an, form, i));
        quoin_term solved = step(an, QUOIN_STEP_QUOTIENT, share,
                                 quoin_factor_times(an, part->factor, constant(an, 1)));
        narrow(an, part->atom,
               step(an, QUOIN_STEP_INTERSECTION, quoin_range_of(an, part->atom), solved), depth);
    }
    if (form->count > 1)
        add_fact(an, form, parts);
}

static void narrow_congruent(quoin_analysis *an, symbol *s, quoin_ir_type type, quoin_term range,
                             int depth) {
    narrow(an, s,
           quoin_term_typed(&an->terms, QUOIN_STEP_CONGRUENT, type, quoin_range_of(an, s), range),
           depth);
}

static bool is_signed_division(const symbol *s) {
    return s->op == QUOIN_OP_SDIV || s->op == QUOIN_OP_SREM;
}

/* The range of the quotient or the remainder of the division that gave s. */
static quoin_term range_of_result(quoin_analysis *an, symbol *s, bool wants_quotient) {
    symbol *dividend = s->operands[0];
    symbol *result = wants_quotient == quoin_symbol_is_quotient(s) ? s
                     : wants_quotient                              ? dividend->quotient
                                                                   : dividend->remainder;
    if (result && result->divisor == s->divisor && result->type == s->type &&
        is_signed_division(result) == is_signed_division(s))
        return quoin_range_of(an, result);
    static const quoin_ir_op ops[2][2] = {{QUOIN_OP_UREM, QUOIN_OP_UDIV},
                                          {QUOIN_OP_SREM, QUOIN_OP_SDIV}};
    return quoin_term_operation(&an->terms, ops[is_signed_division(s)][wants_quotient], s->type,
                                quoin_range_of(an, dividend), s->divisor, 0);
}

/* x - (x & mask) is x & ~mask, and x - x % n is x / n * n. */
static quoin_term range_without(quoin_analysis *an, symbol *s) {
    if (s->op != QUOIN_OP_AND)
        return step(an, QUOIN_STEP_PRODUCT, s->divisor, range_of_result(an, s, true));
    quoin_term others =
        step(an, QUOIN_STEP_DIFFERENCE, constant(an, -1), quoin_range_of(an, s->operands[1]));
    return quoin_term_operation(&an->terms, QUOIN_OP_AND, s->type,
                                quoin_range_of(an, s->operands[0]), others, 0);
}

void quoin_learn_rest(quoin_analysis *an, symbol *s) {
    bool masks = s->op == QUOIN_OP_AND && s->type != QUOIN_IR_BOOL && !s->operands[0]->is_wild;
    if (!masks && (!s->divisor || quoin_symbol_is_quotient(s)))
        return;
    quoin_form form = quoin_form_of(an, s->operands[0], s->type), taken = quoin_form_of_atom(an, s);
    if (quoin_form_add(an, &form, &taken, (quoin_factor){-1, 0}) && form.count > 1)
        add_fact(an, &form, parts_given(an, &form, s->type, range_without(an, s)));
}

static void narrow_dividend(quoin_analysis *an, symbol *s, int depth) {
    quoin_term remainder = range_of_result(an, s, false);
    quoin_term whole = step(an, QUOIN_STEP_PRODUCT, s->divisor, range_of_result(an, s, true));
    narrow_congruent(an, s->operands[0], s->type, step(an, QUOIN_STEP_SUM, whole, remainder),
                     depth);
}

static void narrow(quoin_analysis *an, symbol *s, quoin_term range, int depth) {
    quoin_term before = quoin_range_of(an, s);
    if (s->is_uniform || range == before)
        return;
    QUOIN_PUSH(an->arena, an->undo,
               (quoin_narrowing){s, s->narrowed, s->narrowed_from, s->narrowed_in});
    quoin_new_context(an);
    s->narrowed_from = s->narrowed ? s->narrowed_from : before;
    s->narrowed = range;
    s->narrowed_in = an->context;
    if (!depth || an->work_left < 0)
        return;
    if (s->form)
        narrow_form(an, s->form, s->type, range, depth - 1);
    else if (s->op == QUOIN_OP_ZEXT)
        narrow_congruent(an, s->operands[0], QUOIN_IR_I32, range, depth - 1);
    else if (s->divisor)
        narrow_dividend(an, s, depth - 1);
}

/* Learns that the symbol is in the range, which is no wider than its range so far. */
static void learn_range(quoin_analysis *an, symbol *s, quoin_term range) {
    narrow(an, s, range, MAX_BACKWARD);
}

/* ---- Conditions ---- */

static quoin_term compared(quoin_analysis *an, quoin_step_op op, bool is_strict, quoin_term a,
                           quoin_term b) {
    return quoin_term_step(&an->terms,
                           (quoin_proof_step){(uint8_t)op, is_strict, QUOIN_IR_I64, {a, b, 0}});
}

/* Learns that b - a is in this range. */
static void narrow_gap(quoin_analysis *an, symbol *a, symbol *b, quoin_term range) {
    quoin_form gap;
    quoin_ir_type type;
    if (form_of_gap(an, a, b, &gap, &type) && gap.count)
        narrow_form(an, &gap, type, range, 1);
}

/* An unsigned comparison orders the signed values only if the greater is not negative. */
static void assume_less(quoin_analysis *an, symbol *a, symbol *b, bool is_strict, bool is_signed) {
    quoin_term low = quoin_range_of(an, a), high = quoin_range_of(an, b);
    quoin_term gap = quoin_range_of_gap(an, a, b);
    quoin_term new_low = compared(an, is_signed ? QUOIN_STEP_BELOW : QUOIN_STEP_BELOW_UNSIGNED,
                                  is_strict, low, high);
    quoin_term new_high = compared(an, QUOIN_STEP_ABOVE, is_strict, high, new_low);
    quoin_term new_gap = compared(an, QUOIN_STEP_AT_LEAST, is_strict, gap, 0);
    if (!is_signed) {
        new_high = quoin_term_if_natural(&an->terms, high, new_high, high);
        new_gap = quoin_term_if_natural(&an->terms, high, new_gap, gap);
    }
    learn_range(an, b, new_high);
    learn_range(an, a, step(an, QUOIN_STEP_INTERSECTION, new_low, quoin_range_of(an, a)));
    narrow_gap(an, a, b, new_gap);
}

static void assume_equality(quoin_analysis *an, symbol *a, symbol *b, bool are_equal) {
    quoin_step_op op = are_equal ? QUOIN_STEP_INTERSECTION : QUOIN_STEP_UNEQUAL;
    quoin_term gap = quoin_range_of_gap(an, a, b);
    for (int side = 0; side < 2; side++) {
        quoin_term own = quoin_range_of(an, side ? b : a);
        learn_range(an, side ? b : a, step(an, op, own, quoin_range_of(an, side ? a : b)));
    }
    narrow_gap(an, a, b, step(an, op, gap, constant(an, 0)));
}

static void assume_comparison(quoin_analysis *an, symbol *comparison, bool holds) {
    quoin_ir_op op = comparison->op;
    symbol *a = comparison->operands[0], *b = comparison->operands[1];
    if (op == QUOIN_OP_EQ || op == QUOIN_OP_NE) {
        assume_equality(an, a, b, holds == (op == QUOIN_OP_EQ));
        return;
    }
    bool is_strict = op == QUOIN_OP_SLT || op == QUOIN_OP_ULT;
    assume_less(an, holds ? a : b, holds ? b : a, is_strict == holds,
                op == QUOIN_OP_SLT || op == QUOIN_OP_SLE);
}

static void assume(quoin_analysis *an, symbol *condition, bool holds, int depth) {
    quoin_ir_op op = condition->given ? QUOIN_OP_CONST : condition->op;
    if (depth && op == QUOIN_OP_NOT) {
        assume(an, condition->operands[0], !holds, depth - 1);
        return;
    }
    if (depth && op == (holds ? QUOIN_OP_AND : QUOIN_OP_OR) && an->work_left-- > 0) {
        assume(an, condition->operands[0], holds, depth - 1);
        assume(an, condition->operands[1], holds, depth - 1);
        return;
    }
    bool compares = quoin_ir_ops[op].op_class == QUOIN_CLASS_COMPARISON &&
                    condition->operands[0]->type != QUOIN_IR_BOOL;
    if (compares)
        QUOIN_PUSH(an->arena, an->guards, (quoin_guard){condition, holds});
    if (an->is_surveying)
        return;

    quoin_term value = quoin_range_of(an, condition);
    if (!holds)
        value = quoin_term_operation(&an->terms, QUOIN_OP_NOT, QUOIN_IR_BOOL, value, 0, 0);
    an->reached =
        quoin_term_operation(&an->terms, QUOIN_OP_AND, QUOIN_IR_BOOL, an->reached, value, 0);
    narrow(an, condition, constant(an, holds), 0);
    if (compares)
        assume_comparison(an, condition, holds);
}

void quoin_assume(quoin_analysis *an, symbol *condition, bool holds) {
    assume(an, condition, holds, MAX_CONJUNCTS);
}
