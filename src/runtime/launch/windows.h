/* windows.h: tensors that a kernel opens windows on. */
#ifndef QUOIN_RUNTIME_LAUNCH_WINDOWS_H
#define QUOIN_RUNTIME_LAUNCH_WINDOWS_H

#include "runtime/launch/plan.h"

/* Checks the argument of a parameter that has windows, once it is known to be a usable buffer or a
 * null pointer. May add QUOIN_VARIANT_UNMAPPED to the plan's flags. */
QUOIN_MUST_USE quoin_error *quoin_launch_plan_windows(quoin_launch_plan *plan, size_t index);

/* Whether each of the pipeline's maps can describe its argument. The check above goes by the
 * kernel's description, but a variant can map a tensor that only dead code writes, or reads. */
bool quoin_launch_suits_maps(const quoin_launch_plan *plan);

/* An argument that the check would refuse gets no layers. */
void quoin_launch_pack_matrices(quoin_abi_matrices *packed, const quoin_arg *arg);

#endif
