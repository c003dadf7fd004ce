/* pace.h: estimates how long a GPU will take, to decide which launches are sliced, how large the
 * slices are, and how much a queue may have in flight. Private to the scheduler.
 *
 * All three bound the time for which a GPU runs without hearing from the host: a cancellation waits
 * that long, and a watchdog allows only a few seconds.
 */
#ifndef QUOIN_RUNTIME_SCHED_PACE_H
#define QUOIN_RUNTIME_SCHED_PACE_H

#include "runtime/sched/state.h"

/* How long a slice, or a batch, should take. A queue has about twice this in flight. */
#define QUOIN_PACE_NS UINT64_C(25000000)

/* Sets scheduler->paces, unless the back end can stop at any moment and run any grid. */
QUOIN_MUST_USE quoin_error *quoin_pace_open(quoin_device *device);
void quoin_pace_close(quoin_device *device);

typedef struct quoin_pace {
    uint64_t cost_ns; /* of a command that is not sliced; too low, unless it was measured */
    bool is_sliced;
} quoin_pace;

QUOIN_LOCKED quoin_pace quoin_pace_command(quoin_device *device, const quoin_command *command);

/* Forgets all measurements, since a watchdog has proved one of them wrong. */
QUOIN_LOCKED void quoin_pace_forget(quoin_device *device);

/* ---- The slices of one launch ---- */

typedef struct quoin_slice_size {
    uint64_t groups; /* for the next slice */
    uint64_t least_groups, fastest_ns, measured_groups, measured_ns;
} quoin_slice_size;

QUOIN_LOCKED quoin_slice_size quoin_pace_first_slice(quoin_device *device,
                                                     const quoin_dispatch *dispatch);
void quoin_pace_measure_slice(quoin_slice_size *size, uint64_t groups, uint64_t time_ns);

/* Keeps what the slices have shown, for later launches of the kind. */
QUOIN_LOCKED void quoin_pace_remember(quoin_device *device, const quoin_dispatch *dispatch,
                                      const quoin_slice_size *size);

#endif
