/* prove.h: picks the code for a launch, by what its arguments prove about its accesses. */
#ifndef QUOIN_RUNTIME_LAUNCH_PROVE_H
#define QUOIN_RUNTIME_LAUNCH_PROVE_H

#include "runtime/launch/plan.h"

/* Which code to pick: what the arguments allow, or for a dry run, either extreme. */
typedef enum quoin_wanted_code {
    QUOIN_WANTS_OWN,
    QUOIN_WANTS_PROVED,
    QUOIN_WANTS_CHECKED
} quoin_wanted_code;

/* Once the arguments and the grid are planned: sets the variant's `proved`, the pipeline and
 * is_lengthy. When warm, it allocates nothing. */
QUOIN_UNLOCKED QUOIN_MUST_USE quoin_error *quoin_launch_plan_pipeline(quoin_launch_plan *plan,
                                                                      quoin_wanted_code wanted);

#endif
