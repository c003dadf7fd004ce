/* passes.h: from the front end's module to an emitter's program. list.h names the passes.
 *
 * The module is only read. A job changes only its own functions and roots, which the inline pass
 * copies from the module.
 */
#ifndef QUOIN_COMPILER_PASSES_PASSES_H
#define QUOIN_COMPILER_PASSES_PASSES_H

#include "compiler/compiler.h"
#include "compiler/ir/build.h"
#include "compiler/ir/verify.h"
#include "compiler/target.h"

/* The limit on a kernel once its calls are inlined. */
enum { QUOIN_MAX_INLINED_NODES = 500000 };

/* Which runs of which passes print their result. */
typedef struct quoin_pass_printer {
    quoin_text *text; /* NULL: none */
    quoin_pass pass;  /* NONE: all */
    uint32_t run;     /* from 1; 0: all */
    uint32_t run_counts[QUOIN_PASS_COUNT];
} quoin_pass_printer;

/* Compiling one variant of one kernel. A group size of 0 is one that is not known yet. */
typedef struct quoin_job {
    quoin_context *context;
    quoin_arena *arena;            /* the context's */
    const quoin_ir_module *module; /* the kernel's excerpt */
    const quoin_ir_kernel *kernel;
    const quoin_target_info *target_info;
    quoin_checks checks;
    quoin_ir_program program; /* has no entry until link-calls or lift-prefetches */
    quoin_manifest *manifest;
    bool expands_all; /* keep no procedure, and spare no loop */
    /* Set by the passes. If neither is, expands_all gives the same program. */
    bool has_tried_procedure, has_spared_loop;
    bool calls_run_to_end; /* set by agreement.c: no function may return early to stop */

    quoin_ir_verifier verifier;
    quoin_pass_printer printer;
    bool made_progress; /* set by a pass whose result may let earlier passes do more */

    quoin_ir_module own; /* its roots begin with copies of the module's, at the same indices */
    quoin_ir_root *arguments;
    struct quoin_call_summary *calls;                /* by the module's function index */
    QUOIN_LIST(struct quoin_procedure *) procedures; /* callers before callees */
    QUOIN_LIST(struct quoin_specialization *) specializations;
    QUOIN_LIST(quoin_abi_site) sites;
    QUOIN_LIST(quoin_abi_format) formats;
    struct quoin_obstacles *obstacles; /* to proofs; NULL if there was nothing to prove */
} quoin_job;

#define X(id, name, run, stage) void run(quoin_job *job, quoin_ir_function *function);
QUOIN_PASSES(X)
#undef X

/* ---- run.c ---- */

/* The only way to run a pass. It verifies the result if assertions are on, and prints it if that
 * was asked for. Returns whether the pass set made_progress. */
bool quoin_pass_run(quoin_job *job, quoin_pass pass, quoin_ir_function *function);

/* Verifies the whole program, whether or not assertions are on. */
void quoin_passes_verify(quoin_job *job);

/* Has the IR appended to text after the runs that the selector names: "PASS" for each run of that
 * pass, "PASS:N" for its Nth, or "all". Ends the run if the job's target has no such pass. */
void quoin_passes_print_after(quoin_job *job, const char *selector, quoin_text *text);
/* After the last pass: ends the run if the selected pass did not run that often. */
void quoin_passes_check_printed(quoin_job *job);

/* ---- pipeline.c ---- */

/* Makes the program, and fills the manifest. */
void quoin_passes_run_common(quoin_job *job);
/* Then prepares the program for its emitter. Needs a known group size. */
void quoin_passes_run_target(quoin_job *job);
/* Inlines, folds, unrolls and promotes, until that gains nothing more. */
void quoin_optimize(quoin_job *job, quoin_ir_function *function);

/* ---- doubt.c ---- */

/* After the common passes: whether expands_all is known to give the same roles. */
bool quoin_roles_are_sure(quoin_job *job);

/* ---- What passes ask of each other ---- */

/* entry.c: a LOAD from the argument block. */
quoin_ir_node *quoin_load_argument(quoin_job *job, quoin_ir_builder *builder, quoin_ir_type type,
                                   quoin_ir_node *offset);

/* outline.c: the pure function to call in place of one of the module, or NULL. */
quoin_ir_function *quoin_outlined(quoin_job *job, const quoin_ir_function *callee);

/* spread_shares.c: whether this job's shares become variables. */
bool quoin_spreads_shares(const quoin_job *job);
/* For shares that stay in memory, once pointers are resolved: makes them start at zero. */
void quoin_clear_shares(quoin_job *job, quoin_ir_function *function);
/* Whether the node moves an element of a share that is not aligned in its root. The CPU could not
 * address that share, so it is kept from becoming variables, and check-products refuses it. */
bool quoin_is_misaligned_share(const quoin_ir_node *node);

/* agreement.c: for an entry that has products. */
void quoin_make_group_agree(quoin_job *job, quoin_ir_function *entry);

/* varying.c: for a function that is inlined and promoted. Gives, by id, why a node may differ among
 * the work-items that run it together: a node that differs by nature, or NULL if it cannot. An IF,
 * LOOP or BLOCK varies if they may take different ways to its end. An EXIT varies if only some of
 * those in its target may take it. */
const quoin_ir_node *const *quoin_find_what_varies(const quoin_job *job,
                                                   const quoin_ir_function *function);

/* partings.c: for a function that is inlined and promoted, but not yet unrolled. */
void quoin_check_partings(quoin_job *job, quoin_ir_function *function);

/* checks.c: whether only Quoin's own code indexes the root, so that it needs no checks. */
bool quoin_root_is_trusted(const quoin_ir_root *root);

#endif
