/* natives.h: the builtins that a target has as functions of its own. */
#ifndef QUOIN_COMPILER_FRONT_NATIVES_H
#define QUOIN_COMPILER_FRONT_NATIVES_H

#include "base/abi.h"

/* The text of a NATIVE node that replaces the body of the builtin function name, whose first
 * parameter has the scalar type that is spelled type ("float", "uint"); or NULL. */
const char *quoin_native_find(const quoin_target *target, const char *name, const char *type,
                              bool fast_math);

#endif
