/* program.h: what a launch needs of a kernel.
 *
 * Lifetime: commands in flight point to a kernel and its pipelines without a reference. The last
 * release hands them to quoin_service_defer, and then releases the device.
 *
 * Threading: the fields below are constant. Nothing here needs the device's lock.
 */
#ifndef QUOIN_RUNTIME_PROGRAM_H
#define QUOIN_RUNTIME_PROGRAM_H

#include "base/sha256.h"
#include "runtime/core/device.h"

struct quoin_program {
    atomic_size_t refs;
    quoin_device *device; /* may be NULL if it carries a failure */
    quoin_error *error;
    struct quoin_unit *unit; /* NULL if it failed or is native */
    quoin_text native_source;
    quoin_digest identity; /* of everything that it was made from */
};

struct quoin_kernel {
    quoin_device *device; /* may be NULL if it carries a failure */
    const char *name;     /* never NULL */
    quoin_error *error;
    const quoin_manifest *manifest; /* for any group size; NULL if it failed or is native */

    /* The rest is private to kernel.c and pipeline.c. */
    atomic_size_t refs;
    quoin_program *program;
    size_t index; /* in the program's unit */
    quoin_manifest description;
    quoin_kernel_info info;
    quoin_parameter_info *parameters;
    _Atomic(struct quoin_kernel_variant *) variants; /* only ever grows, at its head */
    quoin_task disposal;
};

/* The pipeline of one variant, compiled or loaded on first use, and borrowed from the kernel. A
 * native kernel has one for all variants. Once warm, takes no lock and allocates nothing. */
QUOIN_MUST_USE quoin_error *quoin_kernel_pipeline(quoin_kernel *kernel,
                                                  const quoin_variant *variant,
                                                  const quoin_pipeline **pipeline);

/* Gives up the kernel's pipelines, once no command uses them. */
void quoin_kernel_drop_pipelines(quoin_kernel *kernel);

/* NULL if the descriptor can be used. */
QUOIN_MUST_USE quoin_error *quoin_program_check_desc(const quoin_program_desc *desc);

/* The index of a kernel, or an error that lists the unit's kernels. */
QUOIN_MUST_USE quoin_error *quoin_program_find_kernel(const struct quoin_unit *unit,
                                                      const char *name, size_t *index);

/* Sets device->cache. The folder is quoin_device_desc's cache_dir. */
QUOIN_MUST_USE quoin_error *quoin_cache_open(quoin_device *device, const char *folder);
/* Accepts a device whose cache was never opened. */
void quoin_cache_close(quoin_device *device);

#endif
