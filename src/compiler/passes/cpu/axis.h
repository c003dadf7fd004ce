/* axis.h: chooses the axis of the grid along which a bundle's lanes lie. */
#ifndef QUOIN_COMPILER_PASSES_CPU_AXIS_H
#define QUOIN_COMPILER_PASSES_CPU_AXIS_H

#include "compiler/ir/program.h"

/* Whether the entry's accesses would be clearly cheaper along y than along x. */
bool quoin_prefers_lanes_along_y(quoin_context *context, const quoin_ir_function *entry);

#endif
