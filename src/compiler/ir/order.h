/* order.h: a weak topological order of a graph.
 *
 * In that order an edge leads backward only inside a cycle, and the vertices of each cycle are
 * consecutive, with an entry first. The same holds for the cycles that remain without that entry.
 */
#ifndef QUOIN_COMPILER_IR_ORDER_H
#define QUOIN_COMPILER_IR_ORDER_H

#include "base/arena.h"

/* A vertex's successors. */
typedef QUOIN_LIST(uint32_t) quoin_ir_edges;

/* Gives the vertices 0 to count - 1. They keep their own order where all edges lead forward, and
 * inside cycles that are nested `depth` deep. Vertex 0 stays first if no edge leads to it, and the
 * last stays last if none leaves it. The time is linear, for each level of depth. */
uint32_t *quoin_ir_weak_order(quoin_arena *arena, const quoin_ir_edges *edges, uint32_t count,
                              uint32_t depth);

#endif
