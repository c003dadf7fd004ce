/* division.h: builds an integer division in a form that Apple's compiler gets right. */
#ifndef QUOIN_COMPILER_PASSES_GPU_DIVISION_H
#define QUOIN_COMPILER_PASSES_GPU_DIVISION_H

#include "compiler/ir/build.h"

/* Appends nodes that compute what the division does, and returns the last value. `ranges` bound its
 * two operands, and a variable divisor is never 0. `zero` is an I32 that holds 0, which the
 * vendor's compiler cannot know. */
quoin_ir_node *quoin_build_division(quoin_ir_builder *builder, const quoin_ir_node *division,
                                    const quoin_ir_interval ranges[2], quoin_ir_node *zero);

/* The same value, in a form about which the vendor's compiler knows too little to fold it. */
quoin_ir_node *quoin_build_hidden(quoin_ir_builder *builder, quoin_ir_node *value,
                                  quoin_ir_node *zero);

#endif
