/* failure.h: why some bytes are wrong: a root cause, and the skipped calls that led from it.
 *
 * Invariant: a failure's chain has a bounded length, however many skips it passes through.
 *
 * Threading: a failure is immutable. Any thread may use it, with or without the device lock.
 */
#ifndef QUOIN_RUNTIME_CORE_FAILURE_H
#define QUOIN_RUNTIME_CORE_FAILURE_H

#include "base/error.h"

typedef struct quoin_failure quoin_failure;

/* A root cause. Consumes the error. Never NULL. */
quoin_failure *quoin_failure_create(quoin_error *cause);

/* One more skip on the way from a cause, which is borrowed. Never NULL. */
quoin_failure *quoin_failure_extend(quoin_failure *cause, const char *format, ...)
    QUOIN_PRINTF(2, 3);

/* Both accept NULL. */
quoin_failure *quoin_failure_retain(quoin_failure *failure);
void quoin_failure_release(quoin_failure *failure);

quoin_code quoin_failure_code(const quoin_failure *failure);

/* The whole chain as an error for the application. NULL for NULL. */
QUOIN_MUST_USE quoin_error *quoin_failure_to_error(const quoin_failure *failure);

#endif
