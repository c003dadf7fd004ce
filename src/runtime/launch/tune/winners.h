/* winners.h: remembers which candidate won each tuning, in memory and in the cache's folder.
 *
 * Threading: any thread, with no lock. A race can only make a winner be looked up again.
 */
#ifndef QUOIN_RUNTIME_LAUNCH_TUNE_WINNERS_H
#define QUOIN_RUNTIME_LAUNCH_TUNE_WINNERS_H

#include "runtime/launch/tune/trial.h"

enum { QUOIN_MAX_CANDIDATES = 0xffff };

#define QUOIN_NO_WINNER SIZE_MAX

/* Sets device->winners. Closing accepts a device that has none. */
QUOIN_MUST_USE quoin_error *quoin_winners_open(quoin_device *device);
void quoin_winners_close(quoin_device *device);

/* A hash of the key and the candidates, cheap enough for every launch. */
uint64_t quoin_tune_fingerprint(const quoin_tune_desc *desc);

/* The fingerprint of the same tuning without one candidate. */
uint64_t quoin_tune_fingerprint_without(uint64_t fingerprint, size_t candidate);

/* The index of a candidate, or QUOIN_NO_WINNER. */
QUOIN_UNLOCKED size_t quoin_winners_find(quoin_device *device, const quoin_tune_desc *desc,
                                         uint64_t fingerprint);

/* The file also gets the time of each trial. */
QUOIN_UNLOCKED void quoin_winners_store(quoin_device *device, const quoin_tune_desc *desc,
                                        uint64_t fingerprint, const quoin_trial *trials,
                                        size_t winner);

#endif
