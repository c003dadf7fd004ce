/* failure.h: why some bytes are wrong, and which bytes.
 *
 * Invariant: a set's ranges are sorted, disjoint and not empty. A set may come to cover more than
 * it was told to, when the host is out of memory, but never less. A failure's story has a bounded
 * length, however many skips it passes through.
 *
 * Threading: a failure is immutable, and any thread may retain, release or tell it. A set is
 * guarded by its device's lock.
 */
#ifndef QUOIN_RUNTIME_FAILURE_H
#define QUOIN_RUNTIME_FAILURE_H

#include "base/error.h"

/* A root cause, and the skipped work that led from it to here. No maker returns NULL. */
typedef struct quoin_failure quoin_failure;

/* Consumes the error. */
quoin_failure *quoin_failure_create(quoin_error *cause);
/* Borrows the cause. */
quoin_failure *quoin_failure_extend(quoin_failure *cause, const char *format, ...)
    QUOIN_PRINTF(2, 3);
quoin_failure *quoin_failure_retain(quoin_failure *failure);
void quoin_failure_release(quoin_failure *failure);
quoin_code quoin_failure_code(const quoin_failure *failure);
QUOIN_MUST_USE quoin_error *quoin_failure_tell(const quoin_failure *failure);

typedef struct quoin_failed_range {
    size_t begin, end;
    uint64_t place; /* in the log, of the call that failed it */
    quoin_failure *failure;
} quoin_failed_range;

/* A zeroed set is empty. */
typedef struct quoin_failures {
    size_t count, capacity;
    quoin_failed_range *many; /* NULL while `one` is enough */
    quoin_failed_range one;
} quoin_failures;

static inline quoin_failed_range *quoin_failures_ranges(quoin_failures *set) {
    return set->many ? set->many : &set->one;
}

/* The failure of the first failed byte in the range, borrowed; or NULL. */
quoin_failure *quoin_failures_find(quoin_failures *set, size_t begin, size_t end);
/* Displaces the failures of earlier places, and leaves those of later ones. Borrows the failure. */
void quoin_failures_add(quoin_failures *set, quoin_failed_range range);
void quoin_failures_heal(quoin_failures *set, size_t begin, size_t end);
void quoin_failures_clear(quoin_failures *set);

#endif
