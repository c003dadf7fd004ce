/* contract.h: asserts that the runtime keeps its side of backend.h, alike for every back end.
 *
 * Invariant: when assertions are on, a back end's queue begins with a quoin_contract, so that these
 * checks can reach it from any queue pointer. In a release there is none, and they do nothing.
 *
 * Threading: that of the operation being checked. The counters are relaxed, so that they add no
 * ordering that could hide a race from ThreadSanitizer.
 */
#ifndef QUOIN_BACKEND_CONTRACT_H
#define QUOIN_BACKEND_CONTRACT_H

#include <stdatomic.h>

#include "backend/backend.h"
#include "base/assert.h"

/* The latest serial given to each operation. It starts zeroed. */
typedef struct quoin_contract {
    _Atomic uint64_t submitted, collected;
} quoin_contract;

/* These two are for assertions alone. */
static inline uint64_t quoin_contract_submitted(void *queue) {
    return atomic_load_explicit(&((quoin_contract *)queue)->submitted, memory_order_relaxed);
}

static inline uint64_t quoin_contract_collected(void *queue) {
    return atomic_load_explicit(&((quoin_contract *)queue)->collected, memory_order_relaxed);
}

/* A back end calls each of these first in the operation of the same name. */
#if QUOIN_ASSERTIONS
void quoin_contract_submit(void *queue, const quoin_batch *batch);
void quoin_contract_collect(void *queue, const quoin_batch *batch);
#else
#define quoin_contract_submit(queue, batch) ((void)(queue), (void)(batch))
#define quoin_contract_collect(queue, batch) ((void)(queue), (void)(batch))
#endif

static inline void quoin_contract_wait(void *queue, uint64_t serial) {
    QUOIN_ASSERT(serial <= quoin_contract_submitted(queue));
}

#endif
