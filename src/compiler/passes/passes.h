/* passes.h: from the front end's module to an emitter's program. pipeline.c gives the order.
 *
 * The module is shared between threads and only read. A job works on functions and roots of its
 * own, which the first rewrite copies from the module.
 */
#ifndef QUOIN_COMPILER_PASSES_PASSES_H
#define QUOIN_COMPILER_PASSES_PASSES_H

#include "compiler/compiler.h"
#include "compiler/ir/build.h"
#include "compiler/ir/program.h"

/* Limits on a kernel once its calls are inlined. */
enum { QUOIN_MAX_INLINED_NODES = 500000, QUOIN_MAX_INLINED_DEPTH = 600 };

/* Compiling one variant of one kernel. A group size of 0 is one that is not known yet. */
typedef struct quoin_job {
    quoin_context *context;
    quoin_arena *arena; /* the context's */
    const quoin_ir_module *module;
    const quoin_ir_kernel *kernel;
    quoin_checks checks;
    quoin_ir_program program;
    quoin_manifest *manifest;

    quoin_ir_module own; /* its roots begin with copies of the module's, at the same indices */
    quoin_ir_root *arguments;
    struct quoin_call_summary *calls; /* by the module's function index */
    QUOIN_LIST(quoin_abi_site) sites;
    quoin_location last_site;
    QUOIN_LIST(quoin_abi_format) formats;
} quoin_job;

/* pipeline.c */
void quoin_passes_run(quoin_job *job);
/* Inlines, folds, unrolls and promotes until little changes. Gives a new function. */
quoin_ir_function *quoin_optimize(quoin_job *job, const quoin_ir_function *source);

/* entry.c: the function that unpacks the argument block and calls the kernel. */
quoin_ir_function *quoin_entry_create(quoin_job *job);
quoin_ir_node *quoin_load_argument(quoin_job *job, quoin_ir_builder *builder, quoin_ir_type type,
                                   quoin_ir_node *offset);

/* outline.c: which calls stay calls. quoin_outlined gives NULL for a callee to inline. */
void quoin_calls_count(quoin_job *job);
quoin_ir_function *quoin_outlined(quoin_job *job, const quoin_ir_function *callee);

/* rewrite.c: copies a function, evaluating all that it can on the way. */
typedef enum quoin_rewrite_mode {
    QUOIN_REWRITE_PLAIN,
    QUOIN_REWRITE_INLINE,       /* the source calls the module's functions */
    QUOIN_REWRITE_UNROLL_INNER, /* loops without loops inside */
    QUOIN_REWRITE_UNROLL_OUTER
} quoin_rewrite_mode;
quoin_ir_function *quoin_rewrite(quoin_job *job, const quoin_ir_function *source,
                                 quoin_rewrite_mode mode, bool *unrolled);

/* dead_code.c: removes what has no effect. */
void quoin_remove_dead_code(quoin_job *job, quoin_ir_function *function);

/* sink.c: moves each variable into the innermost block that needs it. */
void quoin_sink_variables(quoin_job *job, quoin_ir_function *function);

/* exits.c: turns exits into else-branches where it can; then, into C's breaks. */
void quoin_simplify_exits(quoin_ir_function *function);
void quoin_flatten_exits(quoin_job *job, quoin_ir_function *function);

/* promote.c: private memory with constant offsets becomes variables. True if any did. */
bool quoin_promote_roots(quoin_job *job, quoin_ir_function *function);

/* pointers.c: gives every access its root, and removes PTR. */
void quoin_resolve_pointers(quoin_job *job, quoin_ir_function *function);

/* lower.c: expands what emitters need not know. */
void quoin_lower(quoin_job *job, quoin_ir_function *function);

/* checks.c: decides which accesses are checked, and numbers the sites. */
void quoin_place_checks(quoin_job *job, quoin_ir_function *function);
bool quoin_root_is_trusted(const quoin_ir_root *root);

/* tiles.c: gives each TILE_MAD the element type of its operands. */
void quoin_type_tiles(quoin_job *job, quoin_ir_function *function);

/* manifest.c: roles, flags and sizes, from the finished program. */
void quoin_manifest_finish(quoin_job *job);

#endif
