/* launch.h: a launch between its descriptor and its command.
 *
 * Invariant: once arguments and grid have been checked, packing cannot fail.
 *
 * Threading: a plan lives on its caller's stack. Only what looks at addresses is locked.
 */
#ifndef QUOIN_RUNTIME_LAUNCH_H
#define QUOIN_RUNTIME_LAUNCH_H

#include "runtime/program/program.h"
#include "runtime/sched/queue.h"

enum { QUOIN_MAX_ARGUMENTS = 256 };

typedef struct quoin_plan {
    quoin_device *device;
    quoin_kernel *kernel;
    const quoin_launch_desc *desc;

    /* From the arguments. */
    size_t access_count;
    uint64_t local_bytes;
    uint32_t native_bytes, native_bindings, native_fields;
    uint32_t argument_flags; /* QUOIN_VARIANT_* */
    bool heals_tensor;       /* a quoin_out has gaps, so its access does not heal */

    /* From the grid. */
    quoin_abi_header header;
    quoin_variant variant;
    bool empty, chosen; /* chosen: the group size is Quoin's */

    const quoin_pipeline *pipeline;
    quoin_access accesses[QUOIN_MAX_ARGUMENTS + 1]; /* the last for an indirect count */
    uint64_t scalars[QUOIN_MAX_ARGUMENTS];          /* converted; the low bytes count */
} quoin_plan;

static inline bool quoin_arg_is_buffer(const quoin_arg *arg) {
    return arg->kind == QUOIN_ARG_BUFFER || arg->kind == QUOIN_ARG_RANGE;
}

/* These four take an argument that has a buffer. */
static inline bool quoin_arg_fits(const quoin_arg *arg) {
    return arg->kind != QUOIN_ARG_RANGE ||
           (arg->offset <= arg->buffer->span && arg->size <= arg->buffer->span - arg->offset);
}

/* In the buffer's storage. */
static inline size_t quoin_arg_begin(const quoin_arg *arg) {
    return arg->buffer->offset + (arg->kind == QUOIN_ARG_RANGE ? arg->offset : 0);
}

static inline size_t quoin_arg_size(const quoin_arg *arg) {
    return arg->kind == QUOIN_ARG_RANGE ? arg->size : arg->buffer->span;
}

static inline const quoin_layout *quoin_arg_layout(const quoin_arg *arg) {
    return arg->kind == QUOIN_ARG_BUFFER ? arg->buffer->layout : NULL;
}

/* Takes the lock. Fails whatever the launch may have been meant to write. The kernel may be NULL.
 */
void quoin_launch_fail_outputs(const quoin_kernel *kernel, const quoin_launch_desc *desc,
                               quoin_failure *failure);

QUOIN_MUST_USE quoin_error *quoin_plan_arguments(quoin_plan *plan);

/* Follows the arguments. A group size that Quoin chooses has at most this many work-items. */
QUOIN_MUST_USE quoin_error *quoin_plan_grid(quoin_plan *plan, uint32_t most_items);

/* Locked. For a native kernel, its back end checks the arguments too. */
QUOIN_MUST_USE quoin_error *quoin_plan_check_alignment(const quoin_plan *plan);

/* Locked. Packing fills in the slot's command, from this much of its room. */
size_t quoin_plan_room(const quoin_plan *plan);
void quoin_plan_pack(const quoin_plan *plan, const quoin_slot *slot, quoin_region print);

/* A scalar argument as the bits of a parameter's type. False if it does not fit. */
bool quoin_scalar_convert(const quoin_arg *arg, quoin_type type, uint64_t *bits);
uint32_t quoin_scalar_size(quoin_type type);
bool quoin_scalar_is_real(quoin_type type);
bool quoin_scalar_is_negative(const quoin_arg *arg); /* of an integer */

#endif
