/* parts.h: splits a large transfer into parts of one staging block, for several threads to copy. */
#ifndef QUOIN_RUNTIME_TRANSFER_PARTS_H
#define QUOIN_RUNTIME_TRANSFER_PARTS_H

#include "runtime/resource/runs.h"

enum { QUOIN_PARTS_MAX_THREADS = 12 };

typedef struct quoin_parts quoin_parts;

/* False when none is left, or a thread has failed. */
bool quoin_parts_next(quoin_parts *parts, quoin_runs *part);

/* Takes parts until none is left, or until it has a failure to return. */
typedef quoin_failure *quoin_parts_worker(quoin_parts *parts, void *context);

/* Runs the worker on this thread and, if the transfer is large, on others that it starts and joins.
 * Returns the first failure. */
QUOIN_UNLOCKED quoin_failure *quoin_parts_run(const quoin_runs *runs, size_t max_threads,
                                              quoin_parts_worker *worker, void *context);

#endif
