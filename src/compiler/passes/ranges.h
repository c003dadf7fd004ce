/* ranges.h: range analysis: the interval of each value at each point of a function. */
#ifndef QUOIN_COMPILER_PASSES_RANGES_H
#define QUOIN_COMPILER_PASSES_RANGES_H

#include "compiler/passes/passes.h"

typedef struct quoin_ranges quoin_ranges;

/* Visits each node in order. Also tightens the intervals stored in the nodes, by what is known of
 * the variables that they read. */
void quoin_ranges_walk(quoin_job *job, quoin_ir_function *function,
                       void (*visit)(void *state, quoin_ranges *ranges, quoin_ir_node *node),
                       void *state);

/* A value's interval at the node being visited, given the conditions that hold there. */
quoin_ir_interval quoin_range_here(quoin_ranges *ranges, const quoin_ir_node *value);

#endif
