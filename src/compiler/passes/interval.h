/* interval.h: ranges and low zero bits of integers and booleans. */
#ifndef QUOIN_COMPILER_PASSES_INTERVAL_H
#define QUOIN_COMPILER_PASSES_INTERVAL_H

#include "compiler/ir/ir.h"

/* The interval of a pure node, from those of its first three operands. */
quoin_ir_interval quoin_interval_derive(const quoin_ir_node *node,
                                        const quoin_ir_interval *operands);
/* The same, from what the operands themselves carry. */
quoin_ir_interval quoin_interval_of(const quoin_ir_node *node);

/* What holds of a value that is one or the other. */
quoin_ir_interval quoin_interval_union(quoin_ir_interval a, quoin_ir_interval b);
/* What holds of a value of which both are true. If they contradict, a. */
quoin_ir_interval quoin_interval_intersect(quoin_ir_interval a, quoin_ir_interval b);

static inline bool quoin_interval_within(quoin_ir_interval interval, int64_t min, int64_t max) {
    return interval.min >= min && interval.max <= max;
}

#endif
