/* memory.h: what the rest of the runtime asks of the heap's policy.
 *
 * Threading: see device.h.
 */
#ifndef QUOIN_RUNTIME_MEMORY_H
#define QUOIN_RUNTIME_MEMORY_H

#include "runtime/resource/storage.h"

/* Sets device->memory, with the budget in device->info.memory_budget. */
QUOIN_MUST_USE quoin_error *quoin_memory_open(quoin_device *device);

/* Everything has been released and has retired, and every task has run. Accepts a device whose
 * heap was never opened. No lock is held. */
void quoin_memory_close(quoin_device *device);

/* Locked; waits. Gives storage that is not empty its page and offset, and the pending uses of
 * that memory. Those on the queue that will use it first cost nothing; an upload names no queue,
 * and so prefers memory without any. */
QUOIN_MUST_USE quoin_error *quoin_memory_place(quoin_storage *storage, quoin_allocation mode,
                                               const quoin_queue *queue);

/* Locked, and keeps the lock. Placed storage has lost its last buffer and has no ticket out: its
 * memory may be reused by whatever inherits storage->uses. */
void quoin_memory_vacate(quoin_storage *storage);

/* Locked, and keeps the lock. After vacate, at once or later: the last command that names the
 * storage has retired, and the struct is about to be freed. Uses that it inherited, and never
 * touched, may still be pending. */
void quoin_memory_forget(quoin_storage *storage);

/* Locked; waits. The service thread calls it each time it looks. Returns when to call it again at
 * the latest, or QUOIN_NEVER. */
uint64_t quoin_memory_tend(quoin_device *device, uint64_t now_ns);

#endif
