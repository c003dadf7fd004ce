/* facts.h: ranges and low zero bits of integers and booleans. */
#ifndef QUOIN_COMPILER_PASSES_FACTS_H
#define QUOIN_COMPILER_PASSES_FACTS_H

#include "compiler/ir/ir.h"

/* The facts of a pure node, from those of its first three operands. */
quoin_ir_facts quoin_facts_derive(const quoin_ir_node *node, const quoin_ir_facts *operands);
/* The same, from what the operands themselves carry. */
quoin_ir_facts quoin_facts_of(const quoin_ir_node *node);

/* What holds of a value that is one or the other. */
quoin_ir_facts quoin_facts_either(quoin_ir_facts a, quoin_ir_facts b);
/* What holds of a value of which both are true. If they contradict, a. */
quoin_ir_facts quoin_facts_both(quoin_ir_facts a, quoin_ir_facts b);

static inline bool quoin_facts_within(quoin_ir_facts facts, int64_t min, int64_t max) {
    return facts.min >= min && facts.max <= max;
}

#endif
