/* failed_bytes.h: finds, sets and heals the failures of a buffer's bytes. The gaps in a tensor are
 * left alone. Pass the runs before any call of quoin_runs_next. */
#ifndef QUOIN_RUNTIME_RESOURCE_FAILED_BYTES_H
#define QUOIN_RUNTIME_RESOURCE_FAILED_BYTES_H

#include "runtime/resource/runs.h"

/* The failure of the first failed byte, borrowed; or NULL. */
QUOIN_LOCKED quoin_failure *quoin_runs_find_failure(const quoin_runs *runs);

/* Why the bytes cannot be trusted, as far as is known now: the device is lost, or one has failed.
 */
QUOIN_LOCKED QUOIN_MUST_USE quoin_error *quoin_runs_check(const quoin_runs *runs);

/* Borrows the failure. If the runs are very many, their whole span fails. */
QUOIN_LOCKED void quoin_runs_fail(const quoin_runs *runs, quoin_failure *failure);

QUOIN_LOCKED void quoin_runs_heal(const quoin_runs *runs);

/* For work that promises to overwrite the buffer. Does nothing if its elements may overlap. */
QUOIN_LOCKED void quoin_buffer_heal(const quoin_buffer *buffer);

#endif
