/* limits.h: whether a kernel fits a device. The runtime checks this before it enqueues a launch. A
 * back end whose vendor counts differently checks again, with its own figures. */
#ifndef QUOIN_BACKEND_LIMITS_H
#define QUOIN_BACKEND_LIMITS_H

#include "backend/backend.h"

/* Each returns NULL, or a QUOIN_RESOURCE_LIMIT that gives both figures. */

/* The limit is a pipeline's own. */
QUOIN_MUST_USE quoin_error *quoin_limits_check_group(uint64_t items, uint32_t limit);

/* The manifest, which may be NULL, names the largest variable. */
QUOIN_MUST_USE quoin_error *quoin_limits_check_local(uint64_t bytes, uint64_t limit,
                                                     const quoin_manifest *manifest);

/* All that a compiled variant needs, whatever its launch. */
QUOIN_MUST_USE quoin_error *quoin_limits_check_manifest(const quoin_manifest *manifest,
                                                        const quoin_backend_info *limits);

#endif
