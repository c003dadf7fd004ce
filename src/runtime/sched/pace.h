/* pace.h: estimates how long a GPU will take, to decide where batches end, which launches are
 * sliced, how large the slices are, and how much a queue may have in flight. Private to the
 * scheduler.
 *
 * All these bound the time for which a GPU runs without hearing from the host: a cancellation waits
 * that long, and a watchdog allows a few seconds at most.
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
    /* At most QUOIN_PACE_NS. With a watchdog a doubtful one is too high, and without, too low. */
    uint64_t cost_ns;
    bool is_sliced;
    bool is_guess;   /* no launch of the kind has been measured, and a later answer may differ */
    bool wants_time; /* its batch should be measured */
} quoin_pace;

QUOIN_LOCKED quoin_pace quoin_pace_command(quoin_device *device, const quoin_command *command);

/* Whether the time of a batch that is not sliced could change an estimate that matters. */
static inline bool quoin_pace_wants_time(const quoin_device *device,
                                         const quoin_sched_batch *batch) {
    return device->limits.has_watchdog &&
           (batch->wants_time || batch->cost_ns >= QUOIN_PACE_NS / 4);
}

/* A device that gives no times took at most as long as the host has waited since `issued_ns`. */
static inline uint64_t quoin_outcome_ns(const quoin_outcome *outcome, uint64_t issued_ns) {
    return outcome->end_ns ? outcome->end_ns - outcome->start_ns : quoin_now_ns() - issued_ns;
}

/* A batch whose time was wanted has run all its commands to their ends, in this time. */
QUOIN_LOCKED void quoin_pace_measure_batch(quoin_device *device, const quoin_sched_batch *batch,
                                           uint64_t time_ns);

/* Forgets all measurements, since a watchdog has stopped a batch that they made seem short. */
QUOIN_LOCKED void quoin_pace_forget(quoin_device *device);

/* ---- The slices of one launch ---- */

typedef struct quoin_slice_size {
    uint64_t groups; /* for the next slice */
    uint64_t least_groups, most_groups;
    uint64_t parts;       /* that most_groups was chosen to give */
    uint64_t group_ns;    /* the time of a slice that leaves the device room; 0 if unknown */
    uint64_t slowest_fit; /* the groups that a slice could hold, at the worst rate so far */
    uint64_t measured_groups, measured_ns;
} quoin_slice_size;

/* `groups` is the launch's whole count, which an indirect dispatch does not hold. */
QUOIN_LOCKED quoin_slice_size quoin_pace_first_slice(quoin_device *device,
                                                     const quoin_dispatch *dispatch,
                                                     uint64_t groups);
void quoin_pace_measure_slice(quoin_slice_size *size, uint64_t groups, uint64_t time_ns);

/* Keeps what the slices have shown, for later launches of the kind. */
QUOIN_LOCKED void quoin_pace_remember(quoin_device *device, const quoin_dispatch *dispatch,
                                      const quoin_slice_size *size);
/* Likewise, once the watchdog has stopped one of them: the next launch gets smaller ones. */
QUOIN_LOCKED void quoin_pace_remember_stop(quoin_device *device, const quoin_dispatch *dispatch,
                                           const quoin_slice_size *size);

#endif
