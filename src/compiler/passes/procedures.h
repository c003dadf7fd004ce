/* procedures.h: large functions that stay calls although they take pointers, or have effects.
 *
 * outline.c chooses them. Until its caller's pointers are resolved, a CALL names the procedure's
 * source. From then on it names a stub, and passes each pointer as four numbers and a loan. Once
 * all callers are finished, procedures.c makes the versions that those calls need, and
 * link_calls.c settles what each version takes.
 *
 * The entry goes through the passes first, and each procedure after all its callers, so it knows
 * the constants and intervals that hold in every call. A call *lends* it the private roots that its
 * pointers lead into, and a *view* is its name for them, so one version serves all private roots.
 * For any other root, a version serves those that it was made for.
 *
 * A pass that runs after resolve-pointers must allow for three things:
 * - A call may read and write any root in its `loans` or its callee's `shared`, and may fault. It
 *   changes none of the caller's variables.
 * - Two views may be the same memory.
 * - A view's `size` is only the least that it can have. A check uses the size that the call passed.
 *
 * Threading: all of this belongs to one job.
 */
#ifndef QUOIN_COMPILER_PASSES_PROCEDURES_H
#define QUOIN_COMPILER_PASSES_PROCEDURES_H

#include "compiler/passes/points_to.h"
#include "compiler/passes/ranges.h"

/* The immediate of a CALL that is inlined even if its callee is a procedure. */
enum { QUOIN_CALL_INLINED = 1 };

/* The parameters that stand for a pointer. The last two describe the lent root, and are 0 without
 * one. */
enum {
    QUOIN_POINTER_TAG,
    QUOIN_POINTER_OFFSET,
    QUOIN_POINTER_ADDRESS,
    QUOIN_POINTER_SIZE,
    QUOIN_POINTER_PARTS
};

/* The tag of a pointer into the lent root. Any other is as in pointers.c. */
#define QUOIN_TAG_LENT UINT32_MAX

/* A procedure takes and gives a BOOL as an I32. These convert any value to and from that. */
quoin_ir_node *quoin_pass_value(quoin_ir_builder *builder, quoin_ir_node *value);
quoin_ir_node *quoin_receive_value(quoin_ir_builder *builder, quoin_ir_node *value,
                                   quoin_ir_type type);

/* The bytes that a function may access through one of its parameters, counted from that pointer. */
typedef struct quoin_footprint {
    int64_t begin, end;
    uint32_t widest; /* element; 0 if there is no access */
    bool is_written;
    bool is_unknown; /* it may go further, or do more with the pointer than load and store */
} quoin_footprint;

typedef struct quoin_procedure {
    const quoin_ir_function *source;
    quoin_ir_function *stub;
    const quoin_footprint *footprints; /* by the source's parameter */
    /* Once optimized, and with those of the procedures that it calls: its nodes, and how many of
     * them access shared memory through a pointer. */
    uint64_t nodes, shared_accesses;
    QUOIN_LIST(struct quoin_procedure_call) calls;
} quoin_procedure;

/* ---- outline.c ---- */

/* For a function of the module, or its stub. NULL if it is not a procedure. */
quoin_procedure *quoin_procedure_of(const quoin_job *job, const quoin_ir_function *function);

/* ---- copy_members.c ---- */

/* For an optimized function whose pointers are not resolved. */
quoin_footprint *quoin_find_footprints(quoin_job *job, quoin_ir_function *function);
/* Whether the copy-members pass is worth running. */
bool quoin_may_copy_members(const quoin_ir_function *function);

/* ---- lending.c ---- */

/* Whether the node loads or stores a pointer. */
bool quoin_moves_pointer(const quoin_ir_node *node);
/* Marks the calls whose pointers cannot be passed as QUOIN_CALL_INLINED. Returns whether there are
 * any. */
bool quoin_refuse_calls(quoin_job *job, const quoin_ir_function *function);
/* Whether an optimized function has no pointers but those that a procedure can have. */
bool quoin_has_only_plain_pointers(quoin_job *job, const quoin_ir_function *function);

/* ---- procedures.c ---- */

quoin_procedure *quoin_procedure_create(quoin_job *job, const quoin_ir_function *source);

/* Ends a function with an inlined call of the source, and returns its results. */
void quoin_build_wrapper(quoin_job *job, quoin_ir_builder *builder, const quoin_ir_function *source,
                         quoin_ir_node *const *arguments);

/* Makes a version of each procedure that the finished entry reaches, has `compile` finish it, and
 * adds it to the program. Returns whether there are any. */
bool quoin_compile_procedures(quoin_job *job, quoin_ir_function *entry,
                              void (*compile)(quoin_job *job, quoin_ir_function *function));

/* How many bytes of a root with a known size, or of a view, surely lie at and after an offset. */
uint64_t quoin_room_at(quoin_ranges *ranges, const quoin_ir_root *root,
                       const quoin_ir_node *offset);

#endif
