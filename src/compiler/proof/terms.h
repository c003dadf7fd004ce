/* terms.h: builds a proof. A term is an interval that a launch can compute.
 *
 * Equal terms are one term, and what needs no input is computed at once. Each term also has:
 * - an enclosure, which contains its value in every launch, and so shows a step to be needless;
 * - its intervals in a few sample launches. Those only guide the choice of what to try to prove.
 */
#ifndef QUOIN_COMPILER_PROOF_TERMS_H
#define QUOIN_COMPILER_PROOF_TERMS_H

#include "compiler/proof/proof.h"

typedef uint32_t quoin_term; /* 0 is none */

enum { QUOIN_SAMPLE_COUNT = 3 };

typedef struct quoin_terms {
    quoin_arena *arena;
    QUOIN_LIST(struct quoin_term_info) all;
    uint32_t *buckets;
    size_t bucket_count;
    QUOIN_LIST(quoin_proof_condition) conditions; /* with terms for slots */
} quoin_terms;

quoin_term quoin_term_interval(quoin_terms *terms, quoin_ir_interval value);
quoin_term quoin_term_constant(quoin_terms *terms, int64_t value);
quoin_term quoin_term_input(quoin_terms *terms, quoin_proof_input input,
                            quoin_ir_interval enclosure, const int64_t samples[QUOIN_SAMPLE_COUNT]);

/* The step's operands are terms, and unused ones are 0. */
quoin_term quoin_term_step(quoin_terms *terms, quoin_proof_step step);

/* Shorthands: a step that needs no type, one that does, and an operation of the IR. */
quoin_term quoin_term_binary(quoin_terms *terms, quoin_step_op op, quoin_term a, quoin_term b);
quoin_term quoin_term_typed(quoin_terms *terms, quoin_step_op op, quoin_ir_type type, quoin_term a,
                            quoin_term b);
quoin_term quoin_term_operation(quoin_terms *terms, quoin_ir_op op, quoin_ir_type type,
                                quoin_term a, quoin_term b, quoin_term c);

/* `yes` in a launch where `test` cannot be negative. In any other, it includes `no`. */
quoin_term quoin_term_if_natural(quoin_terms *terms, quoin_term test, quoin_term yes,
                                 quoin_term no);

quoin_ir_interval quoin_term_enclosure(const quoin_terms *terms, quoin_term term);
bool quoin_term_is(const quoin_terms *terms, quoin_term term, int64_t value);
/* Whether any sample launch keeps it within this interval, and gives it the low zero bits. */
bool quoin_term_may_fit(const quoin_terms *terms, quoin_term term, quoin_ir_interval wanted);

typedef enum quoin_verdict {
    QUOIN_HOLDS_ALWAYS,
    QUOIN_HOLDS_SOMETIMES,
    QUOIN_HOLDS_NEVER
} quoin_verdict;

/* Both take a condition whose slots are terms. */
quoin_verdict quoin_terms_judge(const quoin_terms *terms, const quoin_proof_condition *condition);
void quoin_terms_require(quoin_terms *terms, quoin_proof_condition condition);

/* The conditions, with the steps that they need. */
const quoin_proof *quoin_terms_finish(quoin_terms *terms, quoin_arena *arena);

#endif
