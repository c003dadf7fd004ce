/* walk.h: a range of a buffer's packed bytes, as runs that are contiguous on both the device and
 * the host.
 *
 * Invariant: the runs come in packed order, are never empty, and lie inside the hull.
 *
 * Threading: a walk is a value. What touches its storage's failures is locked.
 */
#ifndef QUOIN_RUNTIME_WALK_H
#define QUOIN_RUNTIME_WALK_H

#include "runtime/resource/storage.h"

typedef struct quoin_run {
    size_t offset;      /* in the storage */
    size_t host_offset; /* from the transfer's host pointer */
    size_t size;
} quoin_run;

typedef struct quoin_walk {
    quoin_storage *storage;
    size_t size;       /* packed bytes */
    size_t begin, end; /* the hull, in the storage */
    size_t left;       /* packed bytes not yet walked */

    size_t row_bytes, rank; /* a row is contiguous; the axes count rows, innermost first */
    size_t shape[QUOIN_MAX_RANK], strides[QUOIN_MAX_RANK], host_strides[QUOIN_MAX_RANK];
    size_t index[QUOIN_MAX_RANK];
    size_t row_offset, row_host_offset, column;
} quoin_walk;

/* The range must fit the buffer. With host strides, it is the whole of it. */
void quoin_walk_start(quoin_walk *walk, const quoin_buffer *buffer, size_t offset, size_t size,
                      const size_t *host_strides_bytes);

/* Some of a fresh walk's bytes, as a fresh walk with the same host pointer. */
quoin_walk quoin_walk_part(const quoin_walk *walk, size_t offset, size_t size);

/* The next run, or its first `limit` bytes. False at the end. */
bool quoin_walk_next(quoin_walk *walk, size_t limit, quoin_run *run);

/* At least the number of runs, and 1 if there is only one. */
size_t quoin_walk_run_count(const quoin_walk *walk);

/* Locked. As for quoin_failures, over a fresh walk's bytes. Very many runs fail as their hull. */
quoin_failure *quoin_walk_find_failure(const quoin_walk *walk);
void quoin_walk_fail(const quoin_walk *walk, uint64_t place, quoin_failure *failure);
void quoin_walk_heal(const quoin_walk *walk);

/* Locked. For work that promises to overwrite the buffer: a tensor's elements heal, unless they may
 * overlap, and what lies between them does not. */
void quoin_buffer_heal(const quoin_buffer *buffer);

/* False only if no two elements can share a byte. */
bool quoin_layout_may_overlap(const quoin_layout *layout);

#endif
