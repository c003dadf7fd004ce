/* program.h: checked source, in the kernel language or a vendor's.
 *
 * Threading: a program is immutable, but for its count and its log. Nothing here needs the device
 * lock.
 */
#ifndef QUOIN_RUNTIME_PROGRAM_PROGRAM_H
#define QUOIN_RUNTIME_PROGRAM_PROGRAM_H

#include "base/sha256.h"
#include "compiler/compiler.h"
#include "runtime/core/device.h"

struct quoin_program {
    atomic_size_t refs;
    quoin_device *device; /* may be NULL if it has an error */
    quoin_error *error;
    struct quoin_unit *unit; /* NULL if it failed or is native */
    quoin_text native_source;
    quoin_digest identity;                   /* of everything that it was made from */
    _Atomic(struct quoin_log_edition *) log; /* the latest; NULL while the unit's is all there is */
};

/* NULL if the descriptor can be used. */
QUOIN_MUST_USE quoin_error *quoin_program_check_desc(const quoin_program_desc *desc);

/* For a descriptor that has passed that check. */
quoin_unit_desc quoin_program_unit_desc(const quoin_program_desc *desc, quoin_target target);

/* Adds a warning about a kernel to the program's log and the device's, unless the program has -w or
 * its log has that already. If the host is out of memory, the warning is lost. */
QUOIN_UNLOCKED void quoin_program_warn(quoin_program *program, const char *kernel,
                                       const char *warning);

/* The index of a kernel, or an error that lists the unit's kernels. */
QUOIN_MUST_USE quoin_error *quoin_program_find_kernel(const struct quoin_unit *unit,
                                                      const char *name, size_t *index);

#endif
