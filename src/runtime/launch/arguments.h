/* arguments.h: checks a launch's arguments against the kernel's manifest. */
#ifndef QUOIN_RUNTIME_LAUNCH_ARGUMENTS_H
#define QUOIN_RUNTIME_LAUNCH_ARGUMENTS_H

#include "runtime/launch/plan.h"

/* Fills in the part of the plan that comes from the arguments. */
QUOIN_MUST_USE quoin_error *quoin_launch_plan_arguments(quoin_launch_plan *plan);

/* The checks that need addresses and the pipeline: alignment and, for a native kernel, those of its
 * back end. The context is the plan. */
QUOIN_LOCKED QUOIN_MUST_USE quoin_error *quoin_launch_check_addresses(const void *context);

#endif
