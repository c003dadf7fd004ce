/* overhead.h: what a device holds of the host's, outside its budget: scratch, staging, threads. */
#ifndef QUOIN_RUNTIME_RESOURCE_OVERHEAD_H
#define QUOIN_RUNTIME_RESOURCE_OVERHEAD_H

#include <quoin/memory.h>

#include "runtime/core/lock.h"

/* Fills in those three fields. */
QUOIN_LOCKED void quoin_overhead_report(quoin_device *device, quoin_memory_usage *usage);

/* For the service thread: lets the back end give back what has been idle for a while. Returns when
 * to call it again at the latest, or QUOIN_NEVER. */
QUOIN_WAITS uint64_t quoin_overhead_trim_wait(quoin_device *device, uint64_t now_ns);

/* Gives back what is idle now. */
QUOIN_WAITS void quoin_overhead_cleanup_wait(quoin_device *device);

#endif
