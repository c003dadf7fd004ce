/* failure.h: why some bytes are wrong: a root cause, and the skipped calls that led from it.
 *
 * Invariant: a failure has a bounded size, however many skips it passes through.
 *
 * Threading: a failure is immutable. Any thread may use it, with or without the device lock.
 */
#ifndef QUOIN_RUNTIME_CORE_FAILURE_H
#define QUOIN_RUNTIME_CORE_FAILURE_H

#include "base/error.h"

/* Names an allocation in a message: "reading " QUOIN_NAMED, QUOIN_NAME_BY(label). */
#define QUOIN_NAMED "%s%s%s"
#define QUOIN_NAME_BY(label) *(label) ? "buffer '" : "a buffer", (label), *(label) ? "'" : ""

/* Names work in a message in the same way: "kernel 'saxpy'", or "a copy". */
#define QUOIN_NAME_WORK(is_launch, name) \
    (is_launch) ? "kernel '" : "a ", (name), (is_launch) ? "'" : ""

typedef struct quoin_failure quoin_failure;

/* A root cause. Consumes the error. Never NULL. */
quoin_failure *quoin_failure_create(quoin_error *cause);

/* One more skip on the way from a cause, which is borrowed: the named work needed the buffer whose
 * label is `input`. Copies both strings. Never NULL. */
quoin_failure *quoin_failure_skip(quoin_failure *cause, bool is_launch, const char *name,
                                  const char *input);

/* Both accept NULL. */
quoin_failure *quoin_failure_retain(quoin_failure *failure);
void quoin_failure_release(quoin_failure *failure);

quoin_code quoin_failure_code(const quoin_failure *failure);

/* The root cause and the skips, as an error for the application. NULL for NULL. */
QUOIN_MUST_USE quoin_error *quoin_failure_to_error(const quoin_failure *failure);

#endif
