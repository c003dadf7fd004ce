/* specialize.h: simplifies a builtin once for the arguments that decide its path.
 *
 * The general code of read_imagef has thousands of nodes, of which an image and a sampler leave a
 * few dozen. Inlining a copy that is already reduced makes each read cost only those.
 */
#ifndef QUOIN_COMPILER_PASSES_SPECIALIZE_H
#define QUOIN_COMPILER_PASSES_SPECIALIZE_H

#include "compiler/passes/passes.h"

/* Gives a function to inline in place of the callee, for a call with these arguments. Making a new
 * one adds to the caller's count of steps. */
const quoin_ir_function *quoin_specialize(quoin_job *job, const quoin_ir_function *callee,
                                          quoin_ir_node *const *arguments, size_t *steps);

#endif
