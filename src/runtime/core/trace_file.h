/* trace_file.h: a file that holds a JSON list of events, and is whole however the process ends.
 *
 * Invariant: a regular file is valid JSON between any two writes, and holds every event that has
 * been flushed. A pipe or a terminal gets the closing brackets only at the end.
 *
 * Threading: the caller keeps other threads out.
 */
#ifndef QUOIN_RUNTIME_CORE_TRACE_FILE_H
#define QUOIN_RUNTIME_CORE_TRACE_FILE_H

#include "base/base.h"

enum { QUOIN_TRACE_PAGE_BYTES = 4096 };

typedef struct quoin_trace_file {
    int descriptor; /* -1 once it is finished */
    int failure;    /* the errno that stopped the writing, or 0 */
    bool is_regular, has_event;
    uint64_t page_offset, closing_offset; /* in the file */
    size_t flushed, event_start, used;    /* in the page */
    char page[QUOIN_TRACE_PAGE_BYTES];
} quoin_trace_file;

/* Takes over the descriptor, and empties a regular file. */
void quoin_trace_file_start(quoin_trace_file *file, int descriptor, bool is_regular);

/* Ends the previous event, if any. The calls below then give the next one's text. */
void quoin_trace_file_next_event(quoin_trace_file *file);
void quoin_trace_file_append(quoin_trace_file *file, const void *bytes, size_t size);
void quoin_trace_file_add(quoin_trace_file *file, const char *string);

/* For less than 128 bytes. */
void quoin_trace_file_format(quoin_trace_file *file, const char *format, ...) QUOIN_PRINTF(2, 3);

/* The last event must be complete. */
void quoin_trace_file_flush(quoin_trace_file *file);

/* Closes the descriptor, unless that is done. Returns the failure. */
int quoin_trace_file_finish(quoin_trace_file *file);

#endif
