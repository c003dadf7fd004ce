/* program.h: what a launch needs of a kernel.
 *
 * Lifetime: commands in flight point to a kernel and its pipelines without a reference. The last
 * release hands them to quoin_service_defer, and then releases the device.
 *
 * Threading: the fields below are constant. Nothing here needs the device's lock.
 */
#ifndef QUOIN_RUNTIME_PROGRAM_H
#define QUOIN_RUNTIME_PROGRAM_H

#include "runtime/device.h"

struct quoin_kernel {
    quoin_device *device; /* may be NULL if it carries a failure */
    const char *name;     /* never NULL */
    quoin_error *error;
    const quoin_manifest *manifest; /* for any group size; NULL if it failed or is native */
};

/* The pipeline of one variant, compiled or loaded on first use, and borrowed from the kernel. A
 * native kernel has one for all variants. Once warm, takes no lock and allocates nothing. */
QUOIN_MUST_USE quoin_error *quoin_kernel_pipeline(quoin_kernel *kernel,
                                                  const quoin_variant *variant,
                                                  const quoin_pipeline **pipeline);

/* Sets device->cache. The folder is quoin_device_desc's cache_dir. */
QUOIN_MUST_USE quoin_error *quoin_cache_open(quoin_device *device, const char *folder);
/* Accepts a device whose cache was never opened. */
void quoin_cache_close(quoin_device *device);

#endif
