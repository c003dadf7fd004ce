/* pending.h: looks through the commands that have not retired. The cost grows with their number. */
#ifndef QUOIN_RUNTIME_SCHED_PENDING_H
#define QUOIN_RUNTIME_SCHED_PENDING_H

#include "runtime/sched/tracker.h"

/* Listing this many accesses costs about as much as the search of quoin_pending_writes_split. */
enum { QUOIN_PENDING_SEARCH_ACCESSES = 512 };

/* Whether this many more commands surely meet no back-pressure, so that the lock is kept. */
QUOIN_LOCKED bool quoin_pending_has_room(const quoin_queue *queue, size_t commands);

/* Waits for each of the device's queues in turn. False if the deadline came first. */
QUOIN_WAITS bool quoin_pending_wait(quoin_device *device, uint64_t deadline_ns);

/* For a caller that stops waiting for its work on the queue. The `report` that it gave in
 * quoin_work is never touched again, and no stream is told in its place. */
QUOIN_LOCKED void quoin_pending_drop_report(quoin_queue *queue, quoin_failure *const *report);

/* Whether a pending command writes some of the range, but not all. If none does, a late fault fails
 * either the whole range or none of it. */
QUOIN_LOCKED bool quoin_pending_writes_split(const quoin_tracker *tracker, size_t begin,
                                             size_t end);

#endif
