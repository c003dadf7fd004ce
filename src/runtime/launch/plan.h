/* plan.h: a launch between its descriptor and its command.
 *
 * Invariant: once the arguments and the grid have been checked, packing cannot fail.
 *
 * Threading: a plan lives on its caller's stack. Only what looks at addresses needs the lock.
 */
#ifndef QUOIN_RUNTIME_LAUNCH_PLAN_H
#define QUOIN_RUNTIME_LAUNCH_PLAN_H

#include "runtime/launch/arg.h"
#include "runtime/program/kernel.h"

enum { QUOIN_MAX_ARGUMENTS = 256, QUOIN_INDIRECT_BYTES = 3 * sizeof(uint32_t) };

typedef struct quoin_launch_plan {
    quoin_device *device;
    quoin_kernel *kernel;
    const quoin_launch_desc *desc;

    /* From the arguments. */
    size_t access_count;
    uint64_t local_bytes;
    uint32_t native_bytes, native_bindings, native_fields;
    uint32_t argument_flags; /* QUOIN_VARIANT_* */
    uint32_t format_count;   /* of variant.formats, which the arguments also give */

    /* From the grid. */
    quoin_abi_header header;
    quoin_variant variant;
    bool empty;
    bool group_size_chosen; /* by Quoin, and not by the caller or the kernel */

    const quoin_pipeline *pipeline;
    bool is_lengthy;                                /* as in quoin_dispatch */
    quoin_access accesses[QUOIN_MAX_ARGUMENTS + 1]; /* one more for an indirect count */
    /* For each argument: a value of up to 8 bytes, in its parameter's type and the low bytes; or
     * the size of a buffer or of local memory. */
    uint64_t scalars[QUOIN_MAX_ARGUMENTS];
} quoin_launch_plan;

#endif
