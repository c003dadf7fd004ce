/* target.h: all that the compiler knows about each kind of target, in one row.
 *
 * A quoin_target, which a back end gives, describes one device. Its kind selects the row. No other
 * file of the compiler tests the kind.
 */
#ifndef QUOIN_COMPILER_TARGET_H
#define QUOIN_COMPILER_TARGET_H

#include "compiler/ir/program.h"
#include "compiler/passes/list.h"

/* A function of the builtin library that the target has as one of its own. List a precise function
 * only if its vendor documents an error within OpenCL's limit. */
typedef struct quoin_native {
    const char *name;
    const char *type; /* of the first parameter: "float", "uint" */
    const char *text; /* of the NATIVE node that replaces the function's body */
} quoin_native;

enum { QUOIN_MAX_TARGET_PASSES = 9 };

typedef struct quoin_target_info {
    const char *name;  /* the builtin library tests it as __is_NAME */
    const char *macro; /* predefined as 1 */
    /* The device that is assumed when there is none. */
    quoin_target default_target;
    /* Code runs on the compiling machine, so the CPU back end can give a better default. */
    bool is_host;
    const quoin_native *natives; /* up to a NULL name */
    /* The size, in nodes, to which a loop that indexes private memory may be unrolled. */
    uint32_t private_unroll_nodes;
    bool unrolls_sparingly;      /* see passes/unroll.c */
    bool keeps_shares_in_memory; /* see passes/spread_shares.c */
    bool uses_never_wraps;       /* its emitter does, so that is worth proving */
    bool loads_misaligned;       /* one element of a buffer, from any address */
    bool asks_if_brief;          /* its back end does: see QUOIN_CLAIM_BRIEF */
    /* A second copy of a loop costs it little. The CPU would often run both, under masks. */
    bool hoists_checks;
    /* How many nodes a procedure must save over inlining. */
    uint32_t procedure_saving_nodes;
    quoin_pass passes[QUOIN_MAX_TARGET_PASSES]; /* after the common ones, up to the first NONE */
    void (*emit)(quoin_context *context, const quoin_ir_program *program, quoin_text *out);
} quoin_target_info;

const quoin_target_info *quoin_target_info_of(uint32_t kind);

/* The text of the native that replaces this builtin function, or NULL. */
const char *quoin_native_find(const quoin_target *target, const char *name, const char *type,
                              bool fast_math);

#endif
