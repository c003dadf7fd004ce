/* pipeline.h: from a kernel and a variant to something that the device can run. */
#ifndef QUOIN_RUNTIME_PROGRAM_PIPELINE_H
#define QUOIN_RUNTIME_PROGRAM_PIPELINE_H

#include "runtime/program/manifests.h"
#include "runtime/program/reason.h"

/* The pipeline of one variant, compiled or loaded on first use, and borrowed from the kernel. A
 * native kernel has one for all variants. The request has QUOIN_REQUEST_* bits, for the log. Once
 * warm, takes no lock and allocates nothing. */
QUOIN_UNLOCKED QUOIN_MUST_USE quoin_error *quoin_kernel_pipeline(quoin_kernel *kernel,
                                                                 const quoin_variant *variant,
                                                                 uint32_t request,
                                                                 const quoin_pipeline **pipeline);

/* Whether the variant is loaded, or has an entry on disk. Compiles and loads nothing, but may ask
 * the file system. An entry can still turn out to be unusable. */
QUOIN_UNLOCKED bool quoin_kernel_has_pipeline(quoin_kernel *kernel, const quoin_variant *variant);

/* Gives up the kernel's pipelines, which no command may still use. */
QUOIN_UNLOCKED void quoin_kernel_drop_pipelines(quoin_kernel *kernel);

#endif
