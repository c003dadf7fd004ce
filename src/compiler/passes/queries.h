/* queries.h: specializes queries of work-item ids and grid sizes for the variant. */
#ifndef QUOIN_COMPILER_PASSES_QUERIES_H
#define QUOIN_COMPILER_PASSES_QUERIES_H

#include "compiler/passes/numbering.h"
#include "compiler/passes/passes.h"

/* The value of a QUERY that has no operands: a constant, a load from the argument block's header,
 * or the query itself with its interval. */
quoin_ir_node *quoin_query_value(quoin_job *job, quoin_numbering *numbering,
                                 const quoin_ir_node *query);

/* A load from the argument block, of a value that is known to lie from min to max. */
quoin_ir_node *quoin_argument_field(quoin_job *job, quoin_numbering *numbering, quoin_ir_type type,
                                    size_t offset, int64_t min, int64_t max);

#endif
