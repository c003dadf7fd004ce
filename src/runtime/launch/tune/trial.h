/* trial.h: times candidates without touching what the application can see.
 *
 * Invariant: trials run on a stream of their own. Any storage that some candidate may write is
 * replaced in all arguments by a scratch buffer. Each run first copies into that what it will read.
 */
#ifndef QUOIN_RUNTIME_LAUNCH_TUNE_TRIAL_H
#define QUOIN_RUNTIME_LAUNCH_TUNE_TRIAL_H

#include "runtime/core/device.h"

typedef struct quoin_trial {
    uint64_t best_ns;
    quoin_error *error; /* why the candidate cannot run */
} quoin_trial;

/* Fills in a trial for each candidate that has no error yet. Fails, with none run, if there is no
 * stream or no memory for the copies. If a wait times out, that becomes every trial's error. */
QUOIN_UNLOCKED QUOIN_MUST_USE quoin_error *
quoin_trials_run(quoin_device *device, const quoin_tune_desc *desc, quoin_trial *trials);

#endif
