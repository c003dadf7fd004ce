/* allocate.h: gives storage its memory, and decides when the heap may grow. */
#ifndef QUOIN_RUNTIME_RESOURCE_ALLOCATE_H
#define QUOIN_RUNTIME_RESOURCE_ALLOCATE_H

#include "runtime/resource/storage.h"

/* Gives storage that is not empty its page and offset, and the pending uses of that memory. `queue`
 * is the one that will use it first, so uses on it cost no wait. NULL means that the host will, and
 * prefers memory with no pending use at all. */
QUOIN_WAITS QUOIN_MUST_USE quoin_error *
quoin_allocate_wait(quoin_storage *storage, quoin_allocation mode, const quoin_queue *queue);

#endif
