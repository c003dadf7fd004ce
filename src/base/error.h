/* error.h: making errors. None of these returns NULL.
 *
 * Invariant: an error never changes once it has been returned, and a root has no cause.
 *
 * Threading: any thread, with no lock.
 */
#ifndef QUOIN_BASE_ERROR_H
#define QUOIN_BASE_ERROR_H

#include <quoin/error.h>

#include "base/base.h"

/* A root cause, whose first line must make sense alone. Out of memory, returns
 * quoin_error_no_memory(). */
QUOIN_MUST_USE quoin_error *quoin_error_create(quoin_code code, const char *format, ...)
    QUOIN_PRINTF(2, 3);

/* Consumes a root cause of one line, and returns it with up to max_bytes of another compiler's log.
 * The log's first error goes on the first line. Out of memory, returns the error as it was. */
QUOIN_MUST_USE quoin_error *quoin_error_quote_log(quoin_error *error, const char *log,
                                                  size_t max_bytes);

/* Consumes cause, keeps its code, and adds a line to its message: "while", and then the text, which
 * names an activity, as "reading buffer 'x'" does. Out of memory, returns cause. The result copies
 * the message and retains only the root, so the errors in between can be freed. */
QUOIN_MUST_USE quoin_error *quoin_error_wrap(quoin_error *cause, const char *format, ...)
    QUOIN_PRINTF(2, 3);

/* The same for a consequence. The line is "so", and then a clause: "kernel 'k' was skipped". */
QUOIN_MUST_USE quoin_error *quoin_error_follow(quoin_error *cause, const char *format, ...)
    QUOIN_PRINTF(2, 3);

/* The static error for a host that is out of memory. Releasing it does nothing. */
quoin_error *quoin_error_no_memory(void);

/* The error that began the chain; borrowed. Two errors share a cause if they share a root. */
quoin_error *quoin_error_root(quoin_error *error);

#endif
