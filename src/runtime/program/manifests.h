/* manifests.h: what Quoin's own passes find out about a kernel, without compiling it. The disk
 * keeps each manifest, so that a warm start runs no optimiser.
 *
 * Threading: any thread. Threads that race for one manifest each make it, which does no harm.
 */
#ifndef QUOIN_RUNTIME_PROGRAM_MANIFESTS_H
#define QUOIN_RUNTIME_PROGRAM_MANIFESTS_H

#include "runtime/program/kernel.h"

/* Sets a new kernel's description. One that was quick to make may not be saved yet. */
QUOIN_UNLOCKED QUOIN_MUST_USE quoin_error *quoin_kernel_find_description(quoin_kernel *kernel);

/* Whether the disk has the description of one of the program's kernels. Runs no pass. */
QUOIN_UNLOCKED bool quoin_description_is_stored(const quoin_program *program, size_t index);

/* Saves it if that was put off. For a kernel that has turned out to be used. */
QUOIN_UNLOCKED void quoin_kernel_save_description(quoin_kernel *kernel);

/* The manifest that the common passes give for a variant, borrowed from the kernel, which is not
 * native. It lacks what a target adds, so a launch is packed by its pipeline's. An error is the one
 * that building the pipeline would give. Once warm, takes no lock and allocates nothing. */
QUOIN_UNLOCKED QUOIN_MUST_USE quoin_error *
quoin_kernel_variant_manifest(quoin_kernel *kernel, const quoin_variant *variant,
                              const quoin_manifest **manifest);

void quoin_kernel_drop_manifests(quoin_kernel *kernel);

#endif
