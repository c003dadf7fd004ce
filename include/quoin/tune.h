/* tune.h: autotuning. Include <quoin/quoin.h>, not this file. */
#ifndef QUOIN_TUNE_H
#define QUOIN_TUNE_H

#include <quoin/launch.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One way to do the job: a kernel, built with its own options, and its own grid and arguments. */
typedef struct quoin_candidate {
    quoin_kernel *kernel;
    const quoin_launch_desc *launch; /* its flags and error are ignored */
    const char *label;               /* for errors and the log; NULL: the kernel's name */
    uint64_t reserved[4];
} quoin_candidate;

typedef struct quoin_tune_desc {
    /* Names the job and whatever affects the choice, such as a rounded size. A winner holds
     * for one key, one kind of device, and one list of kernels and group sizes. Required. */
    const char *key;
    const quoin_candidate *candidates;
    size_t candidate_count; /* 1 to 65,535 */
    size_t *chosen;         /* optional: receives the index launched, or SIZE_MAX */
    quoin_error **error;    /* optional: as in quoin_launch_desc */
    uint64_t reserved[6];
} quoin_tune_desc;

/* Launches exactly one candidate. The first call with a key waits while it times them all, on
 * scratch copies of what they write; the winner is kept in the cache, for later processes too.
 *
 * A candidate that cannot run is left out, and so is a stored winner that does not fit these
 * arguments. If none can run, their outputs fail with an error that gives every reason. A dry-run
 * stream compiles every candidate and times none.
 *
 * No winner is kept if a shortage, a missing compiler, a time-out or a cancellation kept a
 * candidate out: the best of the rest runs, and the next call times them all again. Without memory
 * for the scratch copies, the first candidate that fits runs. If a trial reaches the wait limit,
 * nothing is launched, and the outputs fail with QUOIN_TIMED_OUT. */
QUOIN_API quoin_code quoin_tune(quoin_stream *stream, const quoin_tune_desc *desc);

#ifdef __cplusplus
}
#endif

#endif
