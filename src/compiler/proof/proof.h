/* proof.h: what a launch must show to run without some of its kernel's checks.
 *
 * A proof is a straight-line program over intervals. Its inputs are numbers that the launch knows:
 * the grid, the scalar arguments and the sizes of the buffers. Its steps compute an interval for
 * each offset, and its conditions compare those with the sizes. The conditions are grouped in up to
 * 32 claims, and a variant leaves out the checks of the claims that hold.
 *
 * Invariant: if a work-item reaches the place that a value belongs to, the value is in its
 * interval. The interval of a place that none reaches means nothing.
 *
 * Threading: a proof is immutable.
 */
#ifndef QUOIN_COMPILER_PROOF_PROOF_H
#define QUOIN_COMPILER_PROOF_PROOF_H

#include "compiler/ir/ir.h"

/* The claims from QUOIN_CLAIM_FIRST_ACCESS on are each about one place in the source, or about
 * several if a kernel has more places than there are claims. */
enum {
    QUOIN_CLAIM_CONSTANT,   /* has no conditions: it covers what holds in every launch */
    QUOIN_CLAIM_ARITHMETIC, /* indices do not overflow, and records are well aligned */
    /* A work-item runs few operations, as far as the launch can count. No variant depends on it. */
    QUOIN_CLAIM_BRIEF,
    QUOIN_CLAIM_FIRST_ACCESS,
    QUOIN_CLAIM_COUNT = 32
};

typedef enum quoin_proof_input_kind {
    QUOIN_INPUT_HEADER,    /* bytes of the quoin_abi_header, before `fault` */
    QUOIN_INPUT_SCALAR,    /* bytes of a value parameter that has at most 8 */
    QUOIN_INPUT_SIZE,      /* the bytes in a buffer or in a local argument */
    QUOIN_INPUT_RECORD,    /* bytes of a larger value parameter */
    QUOIN_INPUT_LAYOUT,    /* bytes of a buffer's quoin_abi_layout */
    QUOIN_INPUT_ALIGNMENT, /* a power of two that divides a buffer's address; 0 if that is 0 */
    QUOIN_INPUT_IMAGE      /* bytes of an image's quoin_abi_image */
} quoin_proof_input_kind;

/* Four or eight bytes are read as signed, and fewer as unsigned. */
typedef struct quoin_proof_input {
    uint16_t kind, size;
    uint32_t parameter, offset;
} quoin_proof_input;

/* The operands are a, b and c. The first four steps are exact: they do not wrap. One whose result
 * may not fit in 64 bits gives the full interval, which therefore stands for any integer. */
typedef enum quoin_step_op {
    QUOIN_STEP_SUM,
    QUOIN_STEP_DIFFERENCE,
    QUOIN_STEP_PRODUCT,
    QUOIN_STEP_QUOTIENT,  /* of x, given that x * b is in a */
    QUOIN_STEP_WRAP,      /* a, reduced to the type */
    QUOIN_STEP_CONGRUENT, /* a, given that it equals b modulo the width of the type */
    QUOIN_STEP_INTERSECTION,
    QUOIN_STEP_UNION,
    /* a, given how it compares with b. `detail` is 1 if the comparison is strict. Both are values
     * of the kernel, and not results of exact steps: these take a full interval for 64 bits. */
    QUOIN_STEP_BELOW,
    QUOIN_STEP_BELOW_UNSIGNED,
    QUOIN_STEP_ABOVE,
    QUOIN_STEP_UNEQUAL,
    QUOIN_STEP_AT_LEAST, /* an exact a, given that it is at least `detail` */
    QUOIN_STEP_INDEX,    /* from 0 to a - 1 */
    QUOIN_STEP_ADDRESS,  /* whose QUOIN_INPUT_ALIGNMENT is a */
    /* From 0 to the trips of a loop that moves by b while it has gone at most a. It is full unless
     * b is positive and at most c, beyond which the counter would wrap. */
    QUOIN_STEP_TRIPS,
    QUOIN_STEP_TRIPS_TO_EQUAL, /* the same for a loop that ends when it has gone exactly a */
    QUOIN_STEP_GUESS,          /* a, as the interval that a variable may keep in a loop */
    /* A variable that starts in c, and that a trip takes from the guess a to b. It has the whole
     * range of the type unless the guess was right. */
    QUOIN_STEP_INDUCTION,
    QUOIN_STEP_IR, /* the quoin_ir_op in `detail` */
    QUOIN_STEP_COUNT
} quoin_step_op;

/* Operands are slots. The inputs have the first slots, then the constants, and then the steps. */
typedef struct quoin_proof_step {
    uint8_t op, detail;
    uint16_t type; /* a quoin_ir_type */
    uint32_t operands[3];
} quoin_proof_step;

/* least <= value <= limit + most, and the value has that many low zero bits; or else `reached` is
 * 0. The three are slots. */
typedef struct quoin_proof_condition {
    int64_t least, most;
    uint32_t value, limit, reached;
    uint16_t low_zeros, claim;
} quoin_proof_condition;

/* Followed by the constants, as quoin_ir_intervals, and then by the conditions, the steps and the
 * inputs. The steps from early_step_count on serve only `reached`, so they seldom run. */
typedef struct quoin_proof {
    uint32_t input_count, constant_count, step_count, early_step_count, condition_count;
    uint32_t unused;
} quoin_proof;

static inline const quoin_ir_interval *quoin_proof_constants(const quoin_proof *proof) {
    return (const quoin_ir_interval *)(proof + 1);
}

static inline const quoin_proof_condition *quoin_proof_conditions(const quoin_proof *proof) {
    return (const quoin_proof_condition *)(quoin_proof_constants(proof) + proof->constant_count);
}

static inline const quoin_proof_step *quoin_proof_steps(const quoin_proof *proof) {
    return (const quoin_proof_step *)(quoin_proof_conditions(proof) + proof->condition_count);
}

static inline const quoin_proof_input *quoin_proof_inputs(const quoin_proof *proof) {
    return (const quoin_proof_input *)(quoin_proof_steps(proof) + proof->step_count);
}

static inline size_t quoin_proof_slot_count(const quoin_proof *proof) {
    return (size_t)proof->input_count + proof->constant_count + proof->step_count;
}

size_t quoin_proof_size(const quoin_proof *proof);

/* The manifest's proof, or NULL if it has none, or one that names a slot or an argument that does
 * not exist. */
const quoin_proof *quoin_proof_of(const quoin_manifest *manifest);

/* A variant's `proved`: all claims but those that fail. `slots` is scratch memory. */
uint32_t quoin_proof_evaluate(const quoin_proof *proof, const int64_t *inputs,
                              quoin_ir_interval *slots);

/* ---- For building proofs ---- */

quoin_ir_interval quoin_proof_exactly(int64_t value);
quoin_ir_interval quoin_proof_apply(const quoin_proof_step *step, const quoin_ir_interval *slots);
/* Ignores `reached`. */
bool quoin_proof_meets(const quoin_proof_condition *condition, const quoin_ir_interval *value,
                       const quoin_ir_interval *limit);

#endif
