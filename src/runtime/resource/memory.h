/* memory.h: a device's heap, and how memory goes back to it and from it to the driver. */
#ifndef QUOIN_RUNTIME_RESOURCE_MEMORY_H
#define QUOIN_RUNTIME_RESOURCE_MEMORY_H

#include "runtime/resource/storage.h"

/* Sets device->memory, with the budget in device->info.memory_budget. Only a default budget may
 * rise later. */
QUOIN_MUST_USE quoin_error *quoin_memory_open(quoin_device *device, bool budget_is_default);

/* All storage has been released, and all work has retired. Accepts a device that has no heap. */
void quoin_memory_close(quoin_device *device);

/* For the service thread: frees the pages that have been empty for long enough. Returns when to
 * call it again at the latest, or QUOIN_NEVER. */
QUOIN_WAITS uint64_t quoin_memory_trim_wait(quoin_device *device, uint64_t now_ns);

/* Returns the storage's slice to the heap, with its pending uses, which the next owner inherits. If
 * those are too many, the release is deferred, and storage->slice stays set. */
QUOIN_LOCKED void quoin_memory_release(quoin_storage *storage);

/* Ends a deferred release, once the storage's own commands have retired. */
QUOIN_LOCKED void quoin_memory_release_deferred(quoin_storage *storage);

/* Returns a slice that the storage has not used itself. */
QUOIN_LOCKED void quoin_memory_release_unused(quoin_storage *storage);

/* Counts, and traces, a slice that has been allocated or released. */
QUOIN_LOCKED void quoin_memory_note_change(quoin_device *device);

#endif
