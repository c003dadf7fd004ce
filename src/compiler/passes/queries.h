/* queries.h: what a variant knows of work-item ids and grid sizes. */
#ifndef QUOIN_COMPILER_PASSES_QUERIES_H
#define QUOIN_COMPILER_PASSES_QUERIES_H

#include "compiler/passes/numbering.h"
#include "compiler/passes/passes.h"

/* The value of a pure node that has no operands and is no constant or parameter. */
quoin_ir_node *quoin_query_value(quoin_job *job, quoin_numbering *values,
                                 const quoin_ir_node *query);

#endif
