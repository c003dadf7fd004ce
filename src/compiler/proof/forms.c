/* forms.c: the algebra of linear forms. Factors are exact integers, which never wrap. */
#include "compiler/proof/analysis.h"

static quoin_term constant(quoin_analysis *an, int64_t value) {
    return quoin_term_constant(&an->terms, value);
}

/* ---- Factors ---- */

quoin_factor quoin_factor_of(quoin_analysis *an, quoin_term value) {
    quoin_ir_interval known = quoin_term_enclosure(&an->terms, value);
    return known.min == known.max ? (quoin_factor){known.min, 0} : (quoin_factor){1, value};
}

static quoin_term term_of(quoin_analysis *an, quoin_factor f) {
    quoin_term scale = constant(an, f.scale);
    return f.base ? quoin_term_binary(&an->terms, QUOIN_STEP_PRODUCT, scale, f.base) : scale;
}

quoin_term quoin_factor_times(quoin_analysis *an, quoin_factor factor, quoin_term term) {
    return quoin_term_binary(&an->terms, QUOIN_STEP_PRODUCT, term_of(an, factor), term);
}

/* A form matters only modulo 2^64, so its scales may wrap. Then it is still some exact sum. */
static quoin_factor multiply(quoin_analysis *an, quoin_factor a, quoin_factor b) {
    quoin_term base = a.base && b.base
                          ? quoin_term_binary(&an->terms, QUOIN_STEP_PRODUCT, a.base, b.base)
                          : a.base | b.base;
    return (quoin_factor){(int64_t)((uint64_t)a.scale * (uint64_t)b.scale), base};
}

/* Finds a / b, if that is plainly a factor. */
static bool divide(quoin_factor a, quoin_factor b, quoin_factor *quotient) {
    if ((b.base && b.base != a.base) || a.scale == INT64_MIN || a.scale % b.scale)
        return false;
    *quotient = (quoin_factor){a.scale / b.scale, b.base ? 0 : a.base};
    return true;
}

/* ---- Forms ---- */

quoin_form quoin_form_of_atom(quoin_analysis *an, quoin_symbol *atom) {
    if (atom->is_uniform)
        return (quoin_form){.constant = atom->given};
    return (quoin_form){.constant = constant(an, 0), .count = 1, .parts = {{atom, {1, 0}}}};
}

quoin_form quoin_form_of(quoin_analysis *an, quoin_symbol *symbol, quoin_ir_type type) {
    bool expands = symbol->form && !symbol->is_wild &&
                   quoin_ir_type_bits(symbol->type) >= quoin_ir_type_bits(type);
    return expands ? *symbol->form : quoin_form_of_atom(an, symbol);
}

const quoin_form_part *quoin_form_find(const quoin_form *form, const quoin_form_part *like) {
    for (uint32_t i = 0; i < form->count; i++)
        if (form->parts[i].atom == like->atom && form->parts[i].factor.base == like->factor.base)
            return &form->parts[i];
    return NULL;
}

static void remove_part(quoin_form *form, const quoin_form_part *part) {
    form->count--;
    for (size_t i = (size_t)(part - form->parts); i < form->count; i++)
        form->parts[i] = form->parts[i + 1];
}

bool quoin_form_add(quoin_analysis *an, quoin_form *sum, const quoin_form *form,
                    quoin_factor factor) {
    sum->constant = quoin_term_binary(&an->terms, QUOIN_STEP_SUM, sum->constant,
                                      quoin_factor_times(an, factor, form->constant));
    for (uint32_t i = 0; i < form->count; i++) {
        quoin_form_part part = {form->parts[i].atom, multiply(an, form->parts[i].factor, factor)};
        const quoin_form_part *like = quoin_form_find(sum, &part);
        if (like) {
            part.factor.scale =
                (int64_t)((uint64_t)part.factor.scale + (uint64_t)like->factor.scale);
            remove_part(sum, like);
        }
        if (!part.factor.scale)
            continue;
        if (sum->count == QUOIN_FORM_PARTS)
            return false;
        sum->parts[sum->count++] = part;
    }
    return true;
}

/* Whether b can be taken from a, without turning its sign. */
static bool holds(int64_t a, int64_t b) {
    return a < 0 ? a <= b && b < 0 : a >= b && b > 0;
}

static bool take_times(quoin_analysis *an, quoin_form *form, const quoin_form *inner,
                       quoin_factor factor) {
    quoin_form rest = *form;
    for (uint32_t i = 0; i < inner->count; i++) {
        quoin_form_part taken = inner->parts[i];
        int64_t scale;
        if (__builtin_mul_overflow(taken.factor.scale, factor.scale, &scale))
            return false;
        taken.factor = multiply(an, taken.factor, factor);
        const quoin_form_part *part = quoin_form_find(&rest, &taken);
        if (!part || !holds(part->factor.scale, scale))
            return false;
        if (!(rest.parts[part - rest.parts].factor.scale -= scale))
            remove_part(&rest, part);
    }
    *form = rest;
    return true;
}

static bool has_atom(const quoin_form *form, const quoin_symbol *atom) {
    for (uint32_t i = 0; i < form->count; i++)
        if (form->parts[i].atom == atom)
            return true;
    return false;
}

bool quoin_form_take(quoin_analysis *an, quoin_form *form, const quoin_form *inner,
                     quoin_factor *factor) {
    for (uint32_t i = 0; i < inner->count; i++)
        if (!has_atom(form, inner->parts[i].atom))
            return false;
    for (uint32_t i = 0; i < inner->count; i++)
        for (uint32_t j = 0; j < form->count; j++)
            if (form->parts[j].atom == inner->parts[i].atom &&
                divide(form->parts[j].factor, inner->parts[i].factor, factor) &&
                take_times(an, form, inner, *factor))
                return true;
    return false;
}
