/* transfer.h: what writes, reads, copies and fills have in common.
 *
 * Threading: none of these is called with the lock, unless it says so.
 */
#ifndef QUOIN_RUNTIME_TRANSFER_H
#define QUOIN_RUNTIME_TRANSFER_H

#include "runtime/resource/runs.h"
#include "runtime/sched/queue.h"
#include "runtime/stream/stream.h"

/* Whether the stream may read, or write, this range of the buffer. */
QUOIN_MUST_USE quoin_error *quoin_transfer_check(const quoin_stream *stream,
                                                 const quoin_buffer *buffer, size_t offset,
                                                 size_t size, bool write);

/* Puts a root cause, which came up while `doing` something to the buffer, on as much of the range
 * as the buffer has, and tells the stream. Either may be NULL. Consumes the error, and returns its
 * code. */
quoin_code quoin_transfer_refuse(quoin_stream *stream, quoin_buffer *buffer, size_t offset,
                                 size_t size, quoin_error *error, const char *doing);

/* Locked. Whether the host can reach the storage in place. */
static inline bool quoin_storage_is_mapped(const quoin_storage *storage) {
    return storage->page->host != NULL;
}

/* Copies from the source into the storage, or else from the storage to the destination, in place.
 * The caller holds a ticket, and has awaited the uses. */
void quoin_transfer_in_place(const quoin_walk *walk, const void *source, void *destination);

/* Hands out a walk's stage-sized parts to the threads that move them. */
typedef struct quoin_ring quoin_ring;

/* False when none is left, or a thread has failed. */
bool quoin_ring_next(quoin_ring *ring, quoin_walk *part);

enum { QUOIN_RING_THREADS = 12 }; /* the most that may be asked for */

/* Runs the worker on several threads if the walk is large, and else on this one. Each takes parts
 * until none is left or it fails. Returns the first failure. */
typedef quoin_failure *quoin_ring_worker(quoin_ring *ring, void *context);
quoin_failure *quoin_ring_run(const quoin_walk *walk, size_t most_threads,
                              quoin_ring_worker *worker, void *context);

#endif
