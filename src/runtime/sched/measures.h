/* measures.h: remembers how long launches took. Private to the scheduler.
 *
 * Launches are of one kind if they have the same pipeline, and their grids are within a factor of
 * two. For a kernel that is not light, so must be the sizes of its buffers, the rows and columns of
 * the tensors that have windows, and the numbers that steer its loops. The table keeps the kinds
 * that were used last.
 *
 * Threading: callers hold the device lock.
 */
#ifndef QUOIN_RUNTIME_SCHED_MEASURES_H
#define QUOIN_RUNTIME_SCHED_MEASURES_H

#include "backend/backend.h"

typedef struct quoin_measure {
    uint64_t groups, time_ns; /* of a whole launch; the time may be too high */
    /* What its slices showed, as in quoin_slice_size. All are 0 if it ran whole. */
    uint64_t slice_groups, group_ns, parts;
} quoin_measure;

enum { QUOIN_MEASURE_SETS = 256, QUOIN_MEASURE_WAYS = 4 };

/* Empty when zeroed. */
typedef struct quoin_measures {
    uint64_t uses;
    struct quoin_kept_measure {
        uint64_t kind, last_use; /* last_use is 0 in a free place */
        quoin_measure measure;
    } sets[QUOIN_MEASURE_SETS][QUOIN_MEASURE_WAYS];
} quoin_measures;

/* Whether each work-item is known to do little. */
static inline bool quoin_launch_is_light(const quoin_dispatch *dispatch) {
    const quoin_manifest *manifest = dispatch->pipeline->manifest;
    return manifest && !(manifest->flags & QUOIN_MANIFEST_HEAVY);
}

/* An indirect launch counts as one, since the host does not know better. */
static inline uint64_t quoin_launch_groups(const quoin_dispatch *dispatch) {
    return dispatch->indirect.page ? 1 : quoin_volume(dispatch->groups);
}

/* NULL if no launch of the kind is remembered. Valid until the next one is. */
const quoin_measure *quoin_measures_recall(quoin_measures *table, const quoin_dispatch *dispatch);
void quoin_measures_remember(quoin_measures *table, const quoin_dispatch *dispatch,
                             quoin_measure measure);

#endif
