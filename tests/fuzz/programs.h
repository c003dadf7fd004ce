/* programs.h: what the targets that compile programs share, with a mutator that suits source. */
#ifndef QUOIN_TESTS_FUZZ_PROGRAMS_H
#define QUOIN_TESTS_FUZZ_PROGRAMS_H

#include "compiler/compiler.h"

/* Links the units, sealed, and compiles a few kernels. Any result is fine but an internal error.
 * The number chooses the target, the checks and the variants. Gives NULL if the link fails. */
quoin_unit *try_program(quoin_unit_desc *units, size_t count, size_t choice);

#endif
