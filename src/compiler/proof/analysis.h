/* analysis.h: what the files of the prove pass share.
 *
 * The pass walks the entry once. Each integer or boolean gets a symbol, which says how it is
 * computed. A symbol's range is the term for its interval at the place that the walk has reached,
 * given the conditions that hold there.
 *
 * Sums and multiples are kept as forms, so that a guard on x + dx also bounds y * w + x + dx. A
 * form equals its symbol modulo the width of the symbol's type. That holds however often the
 * arithmetic wraps, so the pass never has to assume that it does not.
 *
 * A wrong proof corrupts memory, so the rules assume little. Nothing is assumed of loaded data, and
 * a range that does not fit its type becomes the whole type. Sample launches and the budget of work
 * decide only what is attempted. The proof is the same whichever claims the variant relies on.
 *
 * A new rule needs a pattern in tests/proof/generate.c. Loosen the rule by one, and see proof_model
 * fail.
 */
#ifndef QUOIN_COMPILER_PROOF_ANALYSIS_H
#define QUOIN_COMPILER_PROOF_ANALYSIS_H

#include "compiler/passes/passes.h"
#include "compiler/proof/terms.h"

typedef struct quoin_symbol quoin_symbol;

/* scale * base, where the base is a single value in each launch. No base stands for 1. */
typedef struct quoin_factor {
    int64_t scale;
    quoin_term base;
} quoin_factor;

typedef struct quoin_form_part {
    quoin_symbol *atom;
    quoin_factor factor;
} quoin_form_part;

enum { QUOIN_FORM_PARTS = 12 };

/* The constant, plus each atom's signed value times its factor. No two parts have the same atom and
 * base. */
typedef struct quoin_form {
    quoin_term constant;
    uint32_t count;
    quoin_form_part parts[QUOIN_FORM_PARTS];
} quoin_form;

/* A symbol is a leaf with a given term, a form, or an operation on other symbols. */
struct quoin_symbol {
    quoin_ir_type type;
    quoin_term given;
    const quoin_form *form;
    quoin_ir_op op;
    quoin_symbol *operands[3];

    bool is_uniform; /* a leaf that has one value in each launch */
    /* It follows from data that nothing bounds, so it stays whole in other symbols' forms. */
    bool is_wild;
    uint32_t level;              /* it is the same in all trips of a loop that is deeper */
    const quoin_ir_node *origin; /* of a leaf that is not bounded, for explanations */

    quoin_term divisor;                 /* of a quotient or a remainder, if that is uniform */
    quoin_symbol *quotient, *remainder; /* of the latest such division of this symbol */

    /* What the conditions around the walk's place say, and the range that they said it of. */
    quoin_term narrowed, narrowed_from;
    uint32_t narrowed_in;
    quoin_term range; /* remembered for one context */
    uint32_t range_context;
};

/* The exact sum of a form's parts is in this range. */
typedef struct quoin_fact {
    const quoin_form *form;
    quoin_term range;
    uint32_t context; /* in which it was learned */
} quoin_fact;

/* A comparison, and the value that it has. */
typedef struct quoin_guard {
    quoin_symbol *comparison;
    bool holds;
} quoin_guard;

typedef struct quoin_narrowing {
    quoin_symbol *symbol;
    quoin_term narrowed, narrowed_from;
    uint32_t narrowed_in;
} quoin_narrowing;

/* How much was known at some place, so that what was learned since can be forgotten. */
typedef struct quoin_knowledge {
    size_t fact_count, guard_count, narrowing_count;
    quoin_term reached;
    uint32_t context;
} quoin_knowledge;

typedef struct quoin_analysis {
    quoin_job *job;
    quoin_arena *arena;
    quoin_terms terms;
    uint32_t level; /* the loops around the walk's place */
    /* The walk is only finding out what one trip of a loop does, and derives no ranges. */
    bool is_surveying;
    int64_t work_left; /* once it is spent, the rest of the kernel keeps its checks */

    /* What is known at the walk's place. Each change makes a new context. */
    QUOIN_LIST(quoin_fact) facts;
    QUOIN_LIST(quoin_guard) guards;
    QUOIN_LIST(quoin_narrowing) undo;
    quoin_term reached; /* a boolean, which is false if no work-item can get here */
    uint32_t context, last_context;
    uint32_t depth, select_depth; /* of the recursion that derives a range */

    quoin_symbol *global_ids[3], *local_ids[3], *group_ids[3];
} quoin_analysis;

/* ---- symbols.c ---- */

quoin_symbol *quoin_symbol_leaf(quoin_analysis *analysis, quoin_ir_type type, quoin_term given);
quoin_symbol *quoin_symbol_uniform(quoin_analysis *analysis, quoin_ir_type type, quoin_term value);
/* A leaf that stands for the value of this node, of which only an interval is known. */
quoin_symbol *quoin_symbol_unknown(quoin_analysis *analysis, const quoin_ir_node *origin,
                                   quoin_ir_interval interval);
quoin_symbol *quoin_symbol_linear(quoin_analysis *analysis, quoin_ir_type type,
                                  const quoin_form *form);
/* An operation of the IR. Unused operands are NULL. */
quoin_symbol *quoin_symbol_operation(quoin_analysis *analysis, quoin_ir_op op, quoin_ir_type type,
                                     quoin_symbol *a, quoin_symbol *b, quoin_symbol *c);
bool quoin_symbols_are_equal(const quoin_symbol *a, const quoin_symbol *b);

static inline bool quoin_symbol_is_quotient(const quoin_symbol *symbol) {
    return symbol->divisor && symbol->op != QUOIN_OP_AND && symbol->op != QUOIN_OP_UREM &&
           symbol->op != QUOIN_OP_SREM;
}

/* ---- forms.c ---- */

quoin_form quoin_form_of_atom(quoin_analysis *analysis, quoin_symbol *atom);
/* A form that equals the symbol modulo the width of this type. */
quoin_form quoin_form_of(quoin_analysis *analysis, quoin_symbol *symbol, quoin_ir_type type);
/* Adds factor * form to the sum. Gives false, and spoils the sum, if there are too many parts. */
bool quoin_form_add(quoin_analysis *analysis, quoin_form *sum, const quoin_form *form,
                    quoin_factor factor);
/* The part with the same atom and base, or NULL. */
const quoin_form_part *quoin_form_find(const quoin_form *form, const quoin_form_part *like);
/* If the form holds the parts of `inner`, all times one factor, takes those out and gives the
 * factor. At least one part leaves the form. */
bool quoin_form_take(quoin_analysis *analysis, quoin_form *form, const quoin_form *inner,
                     quoin_factor *factor);

quoin_factor quoin_factor_of(quoin_analysis *analysis, quoin_term value);
quoin_term quoin_factor_times(quoin_analysis *analysis, quoin_factor factor, quoin_term term);

/* ---- facts.c ---- */

quoin_term quoin_range_of(quoin_analysis *analysis, quoin_symbol *symbol);
/* The range of the exact difference b - a. */
quoin_term quoin_range_of_gap(quoin_analysis *analysis, quoin_symbol *a, quoin_symbol *b);

/* Learns that the boolean has this value. */
void quoin_assume(quoin_analysis *analysis, quoin_symbol *condition, bool holds);
/* If a new symbol is a remainder or an AND, learns what is left of its first operand without it. */
void quoin_learn_rest(quoin_analysis *analysis, quoin_symbol *symbol);
/* Call it after changing a leaf's given term. */
void quoin_new_context(quoin_analysis *analysis);

quoin_knowledge quoin_knowledge_now(const quoin_analysis *analysis);
void quoin_forget_since(quoin_analysis *analysis, quoin_knowledge knowledge);

/* ---- inputs.c ---- */

/* Before the walk. */
void quoin_declare_ids(quoin_analysis *analysis, const quoin_ir_function *entry);
/* The symbol of an id, or of a value from the argument block or a small table; NULL for any other
 * node. */
quoin_symbol *quoin_symbol_of_input(quoin_analysis *analysis, const quoin_ir_node *node);
quoin_term quoin_size_of_root(quoin_analysis *analysis, const quoin_ir_root *root);
quoin_term quoin_address_of_buffer(quoin_analysis *analysis, uint32_t parameter);

/* ---- induction.c ---- */

/* A variable that a loop sets. `before` is a leaf for its value as a trip begins, and `after` is
 * its value as that trip ends. */
typedef struct quoin_carried {
    quoin_symbol *first, *before, *after;
    quoin_term step; /* if each trip adds the same amount */
    quoin_symbol *in_any_trip;
} quoin_carried;

/* One trip of a loop, as a survey found it. The guards hold whenever another trip follows. */
typedef struct quoin_trip {
    const quoin_ir_node *loop;
    quoin_carried *variables;
    size_t variable_count;
    quoin_guard *guards;
    size_t guard_count;
} quoin_trip;

/* At the loop's entry, but with the level of its body: sets each variable's in_any_trip. Gives
 * the range of the number of trips that end before the last begins. */
quoin_term quoin_solve_loop(quoin_analysis *analysis, const quoin_trip *trip);
/* The same, but only for the variables that count or drift. */
quoin_term quoin_solve_counters(quoin_analysis *analysis, const quoin_trip *trip);

/* ---- claims.c ---- */

typedef struct quoin_claims quoin_claims;

/* NULL if the entry has nothing to prove. */
quoin_claims *quoin_claims_begin(quoin_analysis *analysis, quoin_ir_function *entry);
/* For each node as the walk reaches it, with the symbols of its first three operands. */
void quoin_claims_visit(quoin_claims *claims, quoin_ir_node *node, quoin_symbol *const *operands);
/* Gives the manifest its proof. The term estimates the operations of a work-item's loops. */
void quoin_claims_end(quoin_claims *claims, quoin_term operations);

#endif
