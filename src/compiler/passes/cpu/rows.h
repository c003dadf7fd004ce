/* rows.h: what rows.c and the SIMD emitter both need to know of a division. */
#ifndef QUOIN_COMPILER_PASSES_CPU_ROWS_H
#define QUOIN_COMPILER_PASSES_CPU_ROWS_H

#include "compiler/ir/ir.h"

/* A value that is the division's divisor whenever it is above 0, read as signed. This sees through
 * the lower pass's guard, which depends on the dividend and so differs between lanes. */
quoin_ir_node *quoin_unguarded_divisor(const quoin_ir_node *division);

#endif
