/* symbols.c: makes the symbol for each operation.
 *
 * An operation on uniform values is uniform, and the launch computes it exactly. Sums, and products
 * with a uniform value, become forms. A sign extension changes no signed value, so it is its
 * operand's symbol.
 */
#include "compiler/passes/interval.h"
#include "compiler/proof/analysis.h"

typedef quoin_symbol symbol;

/* Data in a wider interval than this is of no use as a term of an index. */
enum { TAME = 1 << 24 };

static symbol *make(quoin_analysis *an, quoin_ir_type type) {
    symbol *s = QUOIN_NEW(an->arena, symbol);
    s->type = type;
    an->work_left--;
    return s;
}

symbol *quoin_symbol_leaf(quoin_analysis *an, quoin_ir_type type, quoin_term given) {
    symbol *s = make(an, type);
    s->given = given;
    s->level = an->level;
    return s;
}

symbol *quoin_symbol_uniform(quoin_analysis *an, quoin_ir_type type, quoin_term value) {
    symbol *s = make(an, type);
    s->given = value;
    s->is_uniform = true;
    return s;
}

symbol *quoin_symbol_unknown(quoin_analysis *an, const quoin_ir_node *origin,
                             quoin_ir_interval interval) {
    symbol *s = quoin_symbol_leaf(an, origin->type, quoin_term_interval(&an->terms, interval));
    s->is_wild = !quoin_interval_within(interval, -TAME, TAME);
    s->origin = origin;
    return s;
}

symbol *quoin_symbol_linear(quoin_analysis *an, quoin_ir_type type, const quoin_form *form) {
    symbol *s = make(an, type);
    s->form = quoin_arena_copy(an->arena, form, sizeof *form);
    for (uint32_t i = 0; i < form->count; i++) {
        s->level = QUOIN_MAX(s->level, form->parts[i].atom->level);
        s->is_wild |= form->parts[i].atom->is_wild;
    }
    return s;
}

bool quoin_symbols_are_equal(const symbol *a, const symbol *b) {
    if (a == b || (a->is_uniform && b->is_uniform))
        return a->given == b->given;
    if (!a->form || !b->form || a->type != b->type || a->form->count != b->form->count ||
        a->form->constant != b->form->constant)
        return false;
    for (uint32_t i = 0; i < a->form->count; i++) {
        const quoin_form_part *part = &a->form->parts[i];
        const quoin_form_part *other = quoin_form_find(b->form, part);
        if (!other || other->factor.scale != part->factor.scale)
            return false;
    }
    return true;
}

/* ---- Linear operations ---- */

/* x - x / n * n is how people write a remainder. Putting x / n * n + x % n for x cancels the
 * quotient, though perhaps only once the launch has computed its factor. */
static void split_dividend(quoin_analysis *an, quoin_ir_type type, quoin_form *form,
                           symbol *quotient) {
    quoin_form dividend = quoin_form_of(an, quotient->operands[0], type), rest = *form;
    quoin_factor times;
    if (!quoin_form_take(an, &rest, &dividend, &times))
        return;
    symbol *remainder = quoin_symbol_operation(
        an, quotient->op == QUOIN_OP_SDIV ? QUOIN_OP_SREM : QUOIN_OP_UREM, type,
        quotient->operands[0], quoin_symbol_uniform(an, type, quotient->divisor), NULL);
    quoin_form split = quoin_form_of_atom(an, remainder), whole = quoin_form_of_atom(an, quotient);
    quoin_form_add(an, &split, &whole, quoin_factor_of(an, quotient->divisor));
    /* Taking the dividend out has left its constant behind. */
    split.constant =
        quoin_term_binary(&an->terms, QUOIN_STEP_DIFFERENCE, split.constant, dividend.constant);
    if (quoin_form_add(an, &rest, &split, times))
        *form = rest;
}

static symbol *sum(quoin_analysis *an, quoin_ir_type type, symbol *a, symbol *b, int64_t sign) {
    quoin_form total = quoin_form_of(an, a, type), other = quoin_form_of(an, b, type);
    if (!quoin_form_add(an, &total, &other, (quoin_factor){sign, 0})) {
        total = quoin_form_of_atom(an, a);
        other = quoin_form_of_atom(an, b);
        quoin_form_add(an, &total, &other, (quoin_factor){sign, 0});
    }
    symbol *subtracted = sign < 0 && other.count == 1 ? other.parts[0].atom : NULL;
    if (subtracted && subtracted->type == type && quoin_symbol_is_quotient(subtracted))
        split_dividend(an, type, &total, subtracted);
    return quoin_symbol_linear(an, type, &total);
}

static symbol *multiple(quoin_analysis *an, quoin_ir_type type, symbol *a, quoin_term by) {
    quoin_form total = {.constant = quoin_term_constant(&an->terms, 0)};
    quoin_form form = quoin_form_of(an, a, type);
    quoin_form_add(an, &total, &form, quoin_factor_of(an, by));
    return quoin_symbol_linear(an, type, &total);
}

static quoin_term power_of_two(quoin_analysis *an, quoin_ir_type type, const symbol *exponent) {
    return quoin_term_operation(&an->terms, QUOIN_OP_SHL, type, quoin_term_constant(&an->terms, 1),
                                exponent->given, 0);
}

static symbol *as_linear(quoin_analysis *an, quoin_ir_op op, quoin_ir_type type, symbol *a,
                         symbol *b) {
    switch (op) {
    case QUOIN_OP_ADD: return sum(an, type, a, b, 1);
    case QUOIN_OP_SUB: return sum(an, type, a, b, -1);
    case QUOIN_OP_MUL:
        if (a->is_uniform)
            return multiple(an, type, b, a->given);
        return b->is_uniform ? multiple(an, type, a, b->given) : NULL;
    case QUOIN_OP_SHL:
        return b->is_uniform ? multiple(an, type, a, power_of_two(an, type, b)) : NULL;
    case QUOIN_OP_TRUNC: return multiple(an, type, a, quoin_term_constant(&an->terms, 1));
    default: return NULL;
    }
}

/* ---- Other operations ---- */

/* What the operation divides by, or takes the remainder by; or 0. */
static quoin_term divisor_of(quoin_analysis *an, const symbol *s) {
    const symbol *b = s->operands[1];
    if (!b || !b->is_uniform || s->operands[0]->is_wild || s->type == QUOIN_IR_BOOL)
        return 0;
    if (quoin_ir_ops[s->op].op_class == QUOIN_CLASS_DIVISION)
        return b->given;
    if (s->op == QUOIN_OP_LSHR || s->op == QUOIN_OP_ASHR)
        return power_of_two(an, s->type, b);
    quoin_ir_interval mask = quoin_term_enclosure(&an->terms, b->given);
    bool is_low_mask = mask.min == mask.max && mask.min > 0 && mask.min < INT32_MAX &&
                       !(mask.min & (mask.min + 1));
    return s->op == QUOIN_OP_AND && is_low_mask ? quoin_term_constant(&an->terms, mask.min + 1) : 0;
}

static bool may_tame(quoin_ir_op op) {
    return op == QUOIN_OP_SMIN || op == QUOIN_OP_SMAX || op == QUOIN_OP_UMIN ||
           op == QUOIN_OP_SREM || op == QUOIN_OP_UREM || op == QUOIN_OP_AND ||
           op == QUOIN_OP_LSHR || op == QUOIN_OP_SELECT;
}

static bool is_constant(const quoin_analysis *an, const symbol *s, int64_t value) {
    return s->is_uniform && quoin_term_is(&an->terms, s->given, value);
}

/* `t = false; if (a) t = b` is how `a && b` looks where b reads memory. */
static symbol *as_logic(quoin_analysis *an, symbol *a, symbol *b, symbol *c) {
    if (is_constant(an, c, false))
        return quoin_symbol_operation(an, QUOIN_OP_AND, QUOIN_IR_BOOL, a, b, NULL);
    if (is_constant(an, b, true))
        return quoin_symbol_operation(an, QUOIN_OP_OR, QUOIN_IR_BOOL, a, c, NULL);
    if (!is_constant(an, b, false) && !is_constant(an, c, true))
        return NULL;
    symbol *opposite = quoin_symbol_operation(an, QUOIN_OP_NOT, QUOIN_IR_BOOL, a, NULL, NULL);
    return as_logic(an, opposite, c, b);
}

/* The lower pass makes a signed divisor depend on its dividend, by `a == MIN && d == -1 ? 1 : d`.
 * That is what a division means anyway, so this leaves it out, and the divisor can be uniform. */
static symbol *plain_divisor(quoin_analysis *an, quoin_ir_type type, const symbol *a, symbol *b) {
    if (b->op != QUOIN_OP_SELECT || b->operands[0]->op != QUOIN_OP_OR ||
        !is_constant(an, b->operands[1], 1))
        return b;
    symbol *is_zero = b->operands[0]->operands[0], *d = b->operands[2];
    const symbol *overflows = b->operands[0]->operands[1];
    if (overflows->op != QUOIN_OP_AND || !d->is_uniform)
        return b;
    const symbol *is_least = overflows->operands[0];
    quoin_term is_minus_one = quoin_term_operation(&an->terms, QUOIN_OP_EQ, QUOIN_IR_BOOL, d->given,
                                                   quoin_term_constant(&an->terms, -1), 0);
    bool matches = is_least->op == QUOIN_OP_EQ && is_least->operands[0] == a &&
                   is_constant(an, is_least->operands[1], quoin_ir_full_interval(type).min) &&
                   overflows->operands[1]->is_uniform &&
                   overflows->operands[1]->given == is_minus_one;
    return matches ? quoin_symbol_operation(an, QUOIN_OP_SELECT, type, is_zero, b->operands[1], d)
                   : b;
}

symbol *quoin_symbol_operation(quoin_analysis *an, quoin_ir_op op, quoin_ir_type type, symbol *a,
                               symbol *b, symbol *c) {
    if (op == QUOIN_OP_SDIV || op == QUOIN_OP_SREM)
        b = plain_divisor(an, type, a, b);
    if (op == QUOIN_OP_SEXT || (op == QUOIN_OP_TRUNC && a->type == type))
        return a;
    if (a->is_uniform && (!b || b->is_uniform) && (!c || c->is_uniform))
        return quoin_symbol_uniform(an, type,
                                    quoin_term_operation(&an->terms, op, type, a->given,
                                                         b ? b->given : 0, c ? c->given : 0));
    symbol *s = op == QUOIN_OP_SELECT && type == QUOIN_IR_BOOL ? as_logic(an, a, b, c)
                                                               : as_linear(an, op, type, a, b);
    if (s)
        return s;

    s = make(an, type);
    s->op = op;
    s->operands[0] = a;
    s->operands[1] = b;
    s->operands[2] = c;
    for (size_t i = 0; i < 3 && s->operands[i]; i++) {
        s->level = QUOIN_MAX(s->level, s->operands[i]->level);
        s->is_wild |= s->operands[i]->is_wild && !may_tame(op);
    }
    s->divisor = divisor_of(an, s);
    if (s->divisor)
        *(quoin_symbol_is_quotient(s) ? &a->quotient : &a->remainder) = s;
    return s;
}
