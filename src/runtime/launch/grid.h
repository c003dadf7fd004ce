/* grid.h: checks a launch's grid, chooses its group size, and so settles its variant. */
#ifndef QUOIN_RUNTIME_LAUNCH_GRID_H
#define QUOIN_RUNTIME_LAUNCH_GRID_H

#include "runtime/launch/plan.h"

/* Call it after the arguments are planned. If Quoin chooses the group size, it has at most
 * max_items work-items. */
QUOIN_MUST_USE quoin_error *quoin_launch_plan_grid(quoin_launch_plan *plan, uint32_t max_items);

#endif
