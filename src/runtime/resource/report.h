/* report.h: the heap's figures, for users. */
#ifndef QUOIN_RUNTIME_RESOURCE_REPORT_H
#define QUOIN_RUNTIME_RESOURCE_REPORT_H

#include "base/error.h"
#include "memory/heap.h"
#include "runtime/core/lock.h"

/* Why a request got no memory. The obstacle is borrowed, and may be NULL. */
QUOIN_LOCKED QUOIN_MUST_USE quoin_error *quoin_memory_refusal(const quoin_heap *heap, uint64_t size,
                                                              quoin_error *obstacle);

#endif
