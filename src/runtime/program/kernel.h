/* kernel.h: one entry point of a program.
 *
 * Lifetime: pending commands point to a kernel and its pipelines without a reference. So the last
 * release leaves the freeing to a deferred task, which runs once they have retired.
 *
 * Threading: a kernel is immutable, but for what is atomic here.
 */
#ifndef QUOIN_RUNTIME_PROGRAM_KERNEL_H
#define QUOIN_RUNTIME_PROGRAM_KERNEL_H

#include "compiler/places.h"
#include "runtime/program/program.h"
#include "runtime/sched/task.h"

struct quoin_kernel {
    quoin_device *device; /* may be NULL if it has an error */
    const char *name;     /* never NULL */
    quoin_error *error;
    const quoin_manifest *manifest; /* for any group size; NULL if it failed or is native */
    quoin_program *program;
    _Atomic(struct quoin_prover *) provers; /* the launch layer's */

    /* The rest is private to this folder. */
    atomic_size_t refs;
    size_t index;          /* in the program's unit */
    quoin_digest identity; /* of what it reaches; for a native kernel, of its program */
    quoin_places places;
    quoin_manifest description;
    atomic_bool description_is_unsaved;
    quoin_kernel_info info;
    quoin_parameter_info *parameters;
    /* These lists only ever grow, at their heads. */
    _Atomic(struct quoin_kernel_variant *) variants;
    _Atomic(struct quoin_kernel_manifest *) manifests;
    quoin_task disposal;
};

/* Consumes the cause. */
static inline quoin_error *quoin_kernel_build_error(const quoin_kernel *kernel,
                                                    quoin_error *cause) {
    return quoin_error_wrap(cause, "building kernel '%s' for %s", kernel->name,
                            kernel->device->name);
}

#endif
