/* snapshot.h: device bytes on their way to the host, through staging.
 *
 * Invariant: the pieces hold either the walk's packed bytes or its whole hull. Every piece but the
 * last is a full stage.
 *
 * Threading: a snapshot has one owner, and stays in place until its copies have retired.
 */
#ifndef QUOIN_RUNTIME_SNAPSHOT_H
#define QUOIN_RUNTIME_SNAPSHOT_H

#include "runtime/resource/runs.h"
#include "runtime/sched/queue.h"

typedef struct quoin_snapshot {
    quoin_walk walk;
    char *destination;
    bool whole_hull;
    quoin_piece *pieces, only_piece;
    size_t piece_count;
    quoin_point done;       /* of its last copy */
    uint64_t place;         /* of its last copy */
    quoin_failure *failure; /* final once `done` has retired */
} quoin_snapshot;

/* Whether the walk's runs are so many and so close that one copy of its hull costs less. */
bool quoin_snapshot_prefers_hull(const quoin_walk *walk);

/* Locked; waits, for back-pressure alone. The caller holds a ticket, and has looked for known
 * failures. Enqueues the copies. The destination may be NULL for a snapshot that is to be patched,
 * which is blind to failures of the bytes. */
void quoin_snapshot_take(quoin_snapshot *snapshot, quoin_queue *queue, const quoin_walk *walk,
                         void *destination);

/* Both need no lock, and a snapshot that has retired without a failure. `read_bytes` is the
 * size of the whole read, of which the snapshot may be a part. */
void quoin_snapshot_deliver(const quoin_snapshot *snapshot, size_t read_bytes);
void quoin_snapshot_patch(const quoin_snapshot *snapshot, const void *source);

/* Locked. */
void quoin_snapshot_release(quoin_snapshot *snapshot);

#endif
