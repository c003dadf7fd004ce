/* relocate.h: frees pages, by moving buffers out of them if need be. */
#ifndef QUOIN_RUNTIME_RESOURCE_RELOCATE_H
#define QUOIN_RUNTIME_RESOURCE_RELOCATE_H

#include "runtime/core/device.h"

typedef struct quoin_reclaim_goal {
    uint64_t target_bytes; /* stop once no more than this is reserved */
    double min_waste;      /* empty only the pages of which more than this fraction is spare */
    uint64_t deadline_ns;  /* when to stop waiting for other work, with no error */
    bool urgent;           /* a request depends on it */
} quoin_reclaim_goal;

/* Waits until no thread is reclaiming, and those that came here earlier have had their turn. */
QUOIN_WAITS QUOIN_MUST_USE quoin_error *quoin_memory_turn_wait(quoin_device *device);

/* Not reaching the target is no error, unless the device's wait limit was in the way. A copy that
 * fails is one. Either way, every buffer keeps its bytes. */
QUOIN_WAITS QUOIN_MUST_USE quoin_error *quoin_memory_reclaim_wait(quoin_device *device,
                                                                  const quoin_reclaim_goal *goal);

#endif
