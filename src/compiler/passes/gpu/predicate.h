/* predicate.h: what may stand inside a PREDICATED. */
#ifndef QUOIN_COMPILER_PASSES_GPU_PREDICATE_H
#define QUOIN_COMPILER_PASSES_GPU_PREDICATE_H

#include "compiler/ir/ir.h"

/* Of the node alone, and not of its blocks. */
bool quoin_can_be_predicated(const quoin_ir_node *node);

#endif
