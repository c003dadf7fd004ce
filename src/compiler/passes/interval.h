/* interval.h: interval arithmetic for integers and booleans, with their known low zero bits. */
#ifndef QUOIN_COMPILER_PASSES_INTERVAL_H
#define QUOIN_COMPILER_PASSES_INTERVAL_H

#include "compiler/ir/ir.h"

/* The interval of a pure operation, from the intervals of its three operands. Unused ones are
 * ignored. */
quoin_ir_interval quoin_interval_derive(quoin_ir_op op, quoin_ir_type type,
                                        const quoin_ir_interval *operands);
/* The same for a node, from the intervals that are stored in its operands. */
quoin_ir_interval quoin_interval_of(const quoin_ir_node *node);

/* The least interval that contains both. */
quoin_ir_interval quoin_interval_union(quoin_ir_interval a, quoin_ir_interval b);
/* The overlap of both. If there is none, the code is unreachable, and this gives a. */
quoin_ir_interval quoin_interval_intersect(quoin_ir_interval a, quoin_ir_interval b);

static inline bool quoin_interval_within(quoin_ir_interval interval, int64_t min, int64_t max) {
    return interval.min >= min && interval.max <= max;
}

#endif
