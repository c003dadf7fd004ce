/* wait_limit.h: finds the limit on a device's waits, from its descriptor or QUOIN_WAIT_LIMIT. */
#ifndef QUOIN_RUNTIME_CORE_WAIT_LIMIT_H
#define QUOIN_RUNTIME_CORE_WAIT_LIMIT_H

#include "base/error.h"

/* `asked_ns` is the descriptor's field. Gives QUOIN_NEVER if there is no limit, and never 0. */
QUOIN_MUST_USE quoin_error *quoin_wait_limit_resolve(uint64_t asked_ns, uint64_t *limit_ns);

#endif
