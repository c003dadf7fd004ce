/* induction.c: what the variables of a loop hold as any of its trips begins.
 *
 * A counter is a variable to which each trip adds the same step. It is first + step * n in trip n,
 * and all counters of a loop share that n. A guard that compares counters with something fixed
 * bounds n, if the launch shows that they cannot wrap around before the guard ends the loop.
 *
 * A variable drifts if the trips add different amounts from one interval, as when an inner loop
 * counts it up. It is then first + interval * n.
 *
 * For any other variable the launch checks a few guesses: an interval is right if it holds the
 * first value, and a trip that begins inside it also ends there.
 */
#include "compiler/proof/analysis.h"

typedef quoin_symbol symbol;

static quoin_term constant(quoin_analysis *an, int64_t value) {
    return quoin_term_constant(&an->terms, value);
}

static quoin_term step(quoin_analysis *an, quoin_step_op op, quoin_term a, quoin_term b) {
    return quoin_term_binary(&an->terms, op, a, b);
}

static quoin_term anything(quoin_analysis *an, quoin_ir_type type) {
    return quoin_term_interval(&an->terms, quoin_ir_full_interval(type));
}

/* ---- Counters ---- */

static quoin_term step_of(const quoin_carried *v) {
    const quoin_form *form = v->after->form;
    bool counts = form && v->after->type == v->before->type && form->count == 1 &&
                  form->parts[0].atom == v->before && form->parts[0].factor.scale == 1 &&
                  !form->parts[0].factor.base;
    return counts ? form->constant : 0;
}

static const quoin_carried *counter_of(const quoin_trip *trip, const symbol *atom) {
    for (size_t i = 0; i < trip->variable_count; i++)
        if (trip->variables[i].before == atom && trip->variables[i].step)
            return &trip->variables[i];
    return NULL;
}

/* A value that is first + slope * n in trip n, modulo its type. */
typedef struct line {
    symbol *first;
    quoin_term slope;
    bool is_unsigned; /* it is compared after an extension with zeros */
} line;

static bool line_of(quoin_analysis *an, const quoin_trip *trip, symbol *s, line *result) {
    result->is_unsigned = s->op == QUOIN_OP_ZEXT;
    s = result->is_unsigned ? s->operands[0] : s;
    quoin_form form = s->form ? *s->form : quoin_form_of_atom(an, s);
    quoin_form first = {.constant = form.constant};
    result->slope = constant(an, 0);
    for (uint32_t i = 0; i < form.count; i++) {
        symbol *atom = form.parts[i].atom;
        const quoin_carried *counter = counter_of(trip, atom);
        if (counter ? quoin_ir_type_bits(atom->type) < quoin_ir_type_bits(s->type)
                    : atom->level >= an->level)
            return false;
        quoin_form part = quoin_form_of(an, counter ? counter->first : atom, s->type);
        if (!quoin_form_add(an, &first, &part, form.parts[i].factor))
            return false;
        if (counter)
            result->slope = step(an, QUOIN_STEP_SUM, result->slope,
                                 quoin_factor_times(an, form.parts[i].factor, counter->step));
    }
    result->first = quoin_symbol_linear(an, s->type, &first);
    return true;
}

static quoin_term negated(quoin_analysis *an, quoin_term a) {
    return step(an, QUOIN_STEP_DIFFERENCE, constant(an, 0), a);
}

/* Half of a 64-bit range, so that distances to its ends can be computed. */
static quoin_ir_interval usable_range(quoin_ir_type type) {
    return type == QUOIN_IR_I64 ? (quoin_ir_interval){INT64_MIN / 2, INT64_MAX / 2, 0}
                                : quoin_ir_full_interval(type);
}

static quoin_term trips_to_equal(quoin_analysis *an, line counter, symbol *limit) {
    quoin_term gap = quoin_range_of_gap(an, counter.first, limit);
    quoin_term rising = step(an, QUOIN_STEP_TRIPS_TO_EQUAL, gap, counter.slope);
    gap = negated(an, gap);
    quoin_term falling = step(an, QUOIN_STEP_TRIPS_TO_EQUAL, gap, negated(an, counter.slope));
    quoin_term trips = quoin_term_if_natural(&an->terms, counter.slope, rising, falling);
    if (counter.is_unsigned)
        trips = quoin_term_if_natural(&an->terms, quoin_range_of(an, limit), trips,
                                      anything(an, QUOIN_IR_I64));
    /* A counter that is narrower than its limit may never equal it. */
    quoin_term range = quoin_range_of(an, limit);
    quoin_ir_interval type = usable_range(counter.first->type);
    if (quoin_ir_type_bits(limit->type) > quoin_ir_type_bits(counter.first->type)) {
        quoin_term above = step(an, QUOIN_STEP_DIFFERENCE, range, constant(an, type.min));
        quoin_term below = step(an, QUOIN_STEP_DIFFERENCE, constant(an, type.max), range);
        trips = quoin_term_if_natural(&an->terms, step(an, QUOIN_STEP_UNION, above, below), trips,
                                      anything(an, QUOIN_IR_I64));
    }
    return trips;
}

/* The loop goes on while the counter is below the limit, or if it does not rise, above it. */
static quoin_term trips_to_pass(quoin_analysis *an, line counter, symbol *limit, bool rises,
                                bool is_strict, bool is_unsigned) {
    quoin_ir_interval type = usable_range(counter.first->type);
    quoin_term margin = constant(an, is_strict), range = quoin_range_of(an, limit);
    quoin_term gap = rises ? quoin_range_of_gap(an, counter.first, limit)
                           : quoin_range_of_gap(an, limit, counter.first);
    /* From the last value that passes the test to the end of the counter's range. */
    quoin_term room =
        rises ? step(an, QUOIN_STEP_DIFFERENCE, constant(an, type.max), range)
              : step(an, QUOIN_STEP_DIFFERENCE, range, constant(an, is_unsigned ? 0 : type.min));

    quoin_proof_step trips = {QUOIN_STEP_TRIPS, 0, QUOIN_IR_I64, {0}};
    trips.operands[0] = step(an, QUOIN_STEP_DIFFERENCE, gap, margin);
    trips.operands[1] = rises ? counter.slope : negated(an, counter.slope);
    trips.operands[2] = step(an, QUOIN_STEP_SUM, room, margin);
    quoin_term result = quoin_term_step(&an->terms, trips);
    if (!is_unsigned)
        return result;
    quoin_term greater = rises ? range : quoin_range_of(an, counter.first);
    return quoin_term_if_natural(&an->terms, greater, result, anything(an, QUOIN_IR_I64));
}

/* The range of n by one side of a guard, or 0. */
static quoin_term trips_by(quoin_analysis *an, const quoin_trip *trip, quoin_guard guard,
                           size_t side) {
    quoin_ir_op op = guard.comparison->op;
    symbol *tested = guard.comparison->operands[side], *limit = guard.comparison->operands[!side];
    bool is_fixed = limit->level < an->level;
    line counter;
    if (tested->level < an->level || !line_of(an, trip, tested, &counter))
        return 0;
    if (op == QUOIN_OP_EQ || op == QUOIN_OP_NE)
        return is_fixed && guard.holds == (op == QUOIN_OP_NE) ? trips_to_equal(an, counter, limit)
                                                              : 0;
    /* A limit may change, since its range here holds in all trips. */
    bool is_strict = (op == QUOIN_OP_SLT || op == QUOIN_OP_ULT) == guard.holds;
    bool is_unsigned = counter.is_unsigned || op == QUOIN_OP_ULT || op == QUOIN_OP_ULE;
    return trips_to_pass(an, counter, limit, (side == 0) == guard.holds, is_strict, is_unsigned);
}

/* The number of the trip. A full range stands for any number, and so do forms that have it. */
static symbol *trip_number(quoin_analysis *an, const quoin_trip *trip) {
    quoin_term range = anything(an, QUOIN_IR_I64);
    for (size_t i = 0; i < 2 * trip->guard_count; i++) {
        quoin_term by_guard = trips_by(an, trip, trip->guards[i / 2], i % 2);
        range = by_guard ? step(an, QUOIN_STEP_INTERSECTION, range, by_guard) : range;
        an->work_left -= (int64_t)trip->variable_count;
    }
    symbol *number = quoin_symbol_leaf(an, QUOIN_IR_I64, range);
    number->origin = trip->loop;
    return number;
}

/* The first value, plus number * stride. */
static symbol *advance(quoin_analysis *an, const quoin_carried *v, symbol *number,
                       quoin_term stride) {
    quoin_ir_type type = v->before->type;
    quoin_form form = quoin_form_of(an, v->first, type), trips = quoin_form_of_atom(an, number);
    if (form.count == QUOIN_FORM_PARTS)
        form = quoin_form_of_atom(an, v->first);
    quoin_form_add(an, &form, &trips, quoin_factor_of(an, stride));
    return quoin_symbol_linear(an, type, &form);
}

/* What a trip adds to the variable, or 0 if that is not a sum. */
static quoin_term drift_of(quoin_analysis *an, const quoin_carried *v) {
    const quoin_form *form = v->after->form;
    quoin_form own = quoin_form_of_atom(an, v->before);
    if (!form || v->after->type != v->before->type || !quoin_form_find(form, own.parts))
        return 0;
    quoin_form rest = *form;
    quoin_form_add(an, &rest, &own, (quoin_factor){.scale = -1});
    return quoin_range_of(an, quoin_symbol_linear(an, v->before->type, &rest));
}

/* Gives NULL if the drift has no useful bound. */
static symbol *accumulate(quoin_analysis *an, const quoin_carried *v, symbol *number) {
    quoin_term drift = drift_of(an, v);
    quoin_term total = drift ? step(an, QUOIN_STEP_PRODUCT, number->given, drift) : 0;
    if (!total || !quoin_term_may_fit(&an->terms, total, quoin_ir_full_interval(QUOIN_IR_I32)))
        return NULL;
    /* As a product, the total narrows with the number, inside the loop's guard. But it is no
     * multiple of the number, so that must not lend it any low zeros. */
    symbol *natural = quoin_symbol_leaf(
        an, QUOIN_IR_I64, quoin_term_interval(&an->terms, (quoin_ir_interval){0, INT64_MAX, 0}));
    symbol *up_to = quoin_symbol_operation(an, QUOIN_OP_SMIN, QUOIN_IR_I64, number, natural, NULL);
    symbol *mean = quoin_symbol_leaf(an, QUOIN_IR_I64, drift);
    return advance(an, v, quoin_symbol_operation(an, QUOIN_OP_MUL, QUOIN_IR_I64, up_to, mean, NULL),
                   constant(an, 1));
}

/* ---- Other variables ---- */

static void give(quoin_analysis *an, symbol *leaf, quoin_term range) {
    leaf->given = range;
    quoin_new_context(an);
}

static void settle(quoin_analysis *an, quoin_carried *v, symbol *in_any_trip) {
    v->in_any_trip = in_any_trip;
    if (in_any_trip)
        give(an, v->before, quoin_range_of(an, in_any_trip));
}

/* Where a trip takes the variable from this range. */
static quoin_term after_trip(quoin_analysis *an, const quoin_trip *trip, const quoin_carried *v,
                             quoin_term range) {
    give(an, v->before, range);
    quoin_knowledge before = quoin_knowledge_now(an);
    for (size_t i = 0; i < trip->guard_count && an->work_left > 0; i++)
        quoin_assume(an, trip->guards[i].comparison, trip->guards[i].holds);
    quoin_term after = quoin_range_of(an, v->after);
    quoin_forget_since(an, before);
    return after;
}

static quoin_term guess_range(quoin_analysis *an, const quoin_trip *trip, const quoin_carried *v) {
    quoin_ir_type type = v->before->type;
    quoin_term first = quoin_range_of(an, v->first), range = anything(an, type);
    /* It takes values that owe nothing to its own, it falls toward 0, or it rises. */
    quoin_term ends[] = {after_trip(an, trip, v, first),
                         quoin_term_interval(&an->terms, (quoin_ir_interval){0, 1, 0}),
                         constant(an, quoin_ir_full_interval(type).max)};
    for (size_t i = 0; i < QUOIN_COUNT(ends); i++) {
        quoin_term guess = quoin_term_typed(&an->terms, QUOIN_STEP_GUESS, type,
                                            step(an, QUOIN_STEP_UNION, first, ends[i]), 0);
        quoin_proof_step check = {QUOIN_STEP_INDUCTION, 0, (uint16_t)type, {guess, 0, first}};
        check.operands[1] = after_trip(an, trip, v, guess);
        quoin_term checked = quoin_term_step(&an->terms, check);
        quoin_ir_interval useful = quoin_ir_full_interval(type);
        useful.min++;
        if (quoin_term_may_fit(&an->terms, checked, useful))
            range = step(an, QUOIN_STEP_INTERSECTION, range, checked);
    }
    return range;
}

quoin_term quoin_solve_counters(quoin_analysis *an, const quoin_trip *trip) {
    quoin_carried *variables = trip->variables, *end = variables + trip->variable_count;
    for (quoin_carried *v = variables; v < end; v++)
        v->step = step_of(v);
    symbol *number = trip_number(an, trip);
    for (quoin_carried *v = variables; v < end; v++)
        if (v->step)
            settle(an, v, advance(an, v, number, v->step));
    for (quoin_carried *v = variables; v < end; v++)
        if (!v->step)
            settle(an, v, accumulate(an, v, number));
    return number->given;
}

quoin_term quoin_solve_loop(quoin_analysis *an, const quoin_trip *trip) {
    quoin_term trips = quoin_solve_counters(an, trip);
    for (quoin_carried *v = trip->variables; v < trip->variables + trip->variable_count; v++) {
        if (v->in_any_trip)
            continue;
        bool is_hopeless = v->after->is_wild || v->first->is_wild || an->work_left < 0;
        if (!is_hopeless && v->before->type != QUOIN_IR_BOOL)
            give(an, v->before, guess_range(an, trip, v));
        v->before->is_wild = is_hopeless;
        v->in_any_trip = v->before;
    }
    return trips;
}
