/* ranges.h: the ranges of values at each point of a function, using the conditions that hold
 * there and all that each variable is ever given. */
#ifndef QUOIN_COMPILER_PASSES_RANGES_H
#define QUOIN_COMPILER_PASSES_RANGES_H

#include "compiler/passes/passes.h"

typedef struct quoin_ranges quoin_ranges;

/* Visits each node in order, and improves the interval of what is read from variables. */
void quoin_ranges_walk(quoin_job *job, quoin_ir_function *function,
                       void (*visit)(void *state, quoin_ranges *ranges, quoin_ir_node *node),
                       void *state);

/* What holds of a value at the node being visited. */
quoin_ir_interval quoin_range_here(quoin_ranges *ranges, const quoin_ir_node *value);

#endif
