/* runs.h: iterates over some of a buffer's bytes, as runs that are contiguous both in the storage
 * and on the host. A plain buffer is one run. A tensor with gaps has one for each row.
 *
 * Invariant: the runs come in the order of the packed bytes, and are never empty. They all lie in
 * the span [begin, end).
 *
 * Threading: an iterator is a plain value. Copy it to go over the same bytes again.
 */
#ifndef QUOIN_RUNTIME_RESOURCE_RUNS_H
#define QUOIN_RUNTIME_RESOURCE_RUNS_H

#include "runtime/resource/storage.h"

typedef struct quoin_run {
    size_t offset;      /* in the storage */
    size_t host_offset; /* from the transfer's host pointer */
    size_t size;
} quoin_run;

typedef struct quoin_runs {
    quoin_storage *storage;
    size_t size;       /* of all the runs together */
    size_t begin, end; /* the span, in the storage */
    size_t left;       /* bytes still to come */

    size_t row_bytes, rank; /* a row is contiguous; the axes count rows, innermost first */
    size_t shape[QUOIN_MAX_RANK], strides[QUOIN_MAX_RANK], host_strides[QUOIN_MAX_RANK];
    size_t index[QUOIN_MAX_RANK];
    size_t row_offset, row_host_offset, column;
} quoin_runs;

/* A range of the buffer's packed bytes, which must fit. With host strides, it must be all of them.
 */
void quoin_runs_init(quoin_runs *runs, const quoin_buffer *buffer, size_t offset, size_t size,
                     const size_t *host_strides_bytes);

/* The first bytes of the buffer's span as one run, a tensor's gaps included. */
void quoin_runs_init_span(quoin_runs *runs, const quoin_buffer *buffer, size_t size);

/* A range of the bytes of an iterator that has not advanced, with the same host pointer. */
quoin_runs quoin_runs_part(const quoin_runs *runs, size_t offset, size_t size);

/* The next run, or its first `limit` bytes. False at the end. */
bool quoin_runs_next(quoin_runs *runs, size_t limit, quoin_run *run);

/* The next runs, as many as form a box: an iterator that covers each of its axes from end to end.
 * Any range is a few boxes, about two for each axis. False at the end. */
bool quoin_runs_next_box(quoin_runs *runs, quoin_runs *box);

/* Sets a box's size and span from its first row and its shape. */
void quoin_runs_measure_box(quoin_runs *box);

/* Writes an access for each run, at most quoin_runs_count of them, and returns their number. */
size_t quoin_runs_list_accesses(const quoin_runs *runs, uint32_t mode, quoin_access *accesses);

/* An upper bound on the number of runs, which is exact if there is only one. */
size_t quoin_runs_count(const quoin_runs *runs);

#endif
