/* program.h: one variant of one kernel, as the passes hand it to an emitter.
 *
 * Its functions are at QUOIN_STAGE_TARGET or later: ops.h has the promises of each stage. Also:
 * - Kernel parameters are LOADs from the argument block.
 * - A private root is accessed or lent only in the scope of its ALLOCATE, or else it is a view of
 * the function.
 * - Unless the kernel needs whole groups, the emitter must run the entry only for work-items whose
 *   GLOBAL_IDs are under the header's items.
 * - Other functions take numbers, and give their results, if any, in a RETURN that ends their body.
 *   They have no ids, tiles or convergent operations.
 * - A pure one has one result. It reads only tables, unchecked, calls only pure functions, and has
 *   no faults or ALLOCATEs.
 * - Any other is a procedure. It accesses its own roots, its views and its shared roots, and also
 *   tables and the argument block. Several views may be lent the same root.
 */
#ifndef QUOIN_COMPILER_IR_PROGRAM_H
#define QUOIN_COMPILER_IR_PROGRAM_H

#include "compiler/ir/ir.h"

typedef enum quoin_bundle_kind {
    QUOIN_BUNDLE_ROW,    /* consecutive x, with one y and z */
    QUOIN_BUNDLE_LINEAR, /* consecutive linear local ids, over several rows */
    QUOIN_BUNDLE_GROUP   /* the whole group: only for finding what all of its bundles agree on */
} quoin_bundle_kind;

/* The work-items that the CPU runs in lockstep, one in each SIMD lane. */
typedef struct quoin_bundle {
    quoin_bundle_kind kind;
    uint32_t width;       /* in work-items */
    uint32_t group_width; /* along x. A row's first bundle starts at a multiple of this */
    bool swaps_axes;      /* the kernel's y takes the place of x, and its x that of y */
} quoin_bundle;

enum { QUOIN_MAX_BUNDLE_WIDTH = 32 };

/* Turns an axis of the kernel into the bundle's, or the reverse. */
static inline uint32_t quoin_bundle_axis(quoin_bundle bundle, uint64_t axis) {
    return (uint32_t)axis ^ (bundle.swaps_axes && axis < 2);
}

/* How the CPU runs the entry. */
typedef struct quoin_simd_layout {
    uint32_t register_lanes; /* of 32 bits */
    quoin_bundle bundle;
    uint32_t group_size[3]; /* along the bundle's axes */
    /* 0 if the kernel cannot tell its groups apart, so that a bundle may span several. */
    uint32_t bundles_per_group;
    bool has_barriers;
} quoin_simd_layout;

typedef struct quoin_ir_program {
    quoin_target target;
    quoin_manifest *manifest;
    bool is_unchecked; /* built without checks, so that bad data could take it out of bounds */
    bool is_contained; /* an access that has a site faults only if it is misaligned */
    quoin_ir_function *entry;
    /* Optional. Prefetches of buffers, for a work-item to make before it waits for earlier kernels.
     * It has no blocks, and reads only the argument block. */
    quoin_ir_function *prologue;
    QUOIN_LIST(quoin_ir_function *) functions; /* without the entry; callees before callers */
    QUOIN_LIST(quoin_ir_root *) roots;         /* those that are accessed */

    /* Set by target passes, and otherwise zero. */
    quoin_ir_function *coarsened; /* does the entry's work for several work-items at once */
    quoin_simd_layout simd;
} quoin_ir_program;

void quoin_ir_print_program(const quoin_ir_program *program, quoin_text *out);

/* For IR that is not yet a program. Prints the functions, all that they call, and the roots that
 * any of those name. Each but the first is marked as a source function or an outlined one. */
void quoin_ir_print_functions(quoin_arena *arena, quoin_ir_function *const *functions, size_t count,
                              quoin_text *out);

#endif
