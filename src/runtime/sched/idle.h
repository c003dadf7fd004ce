/* idle.h: keeps the device idle during a call of its driver that would otherwise wait for that.
 *
 * NVIDIA's driver frees memory, and loads or unloads a kernel, only once the running kernels have
 * ended. Meanwhile it blocks the calls of all other threads. Behind an endless kernel, those could
 * neither time out nor go on to cancel it. So the runtime makes that wait itself, and holds new
 * batches on the host until the driver's call has returned.
 *
 * Invariant: between a begin that succeeds and its end, the back end has no unfinished batch.
 */
#ifndef QUOIN_RUNTIME_SCHED_IDLE_H
#define QUOIN_RUNTIME_SCHED_IDLE_H

#include "runtime/core/device.h"

/* False if the deadline came first. Otherwise the caller must call quoin_idle_end, and must not
 * wait for any work before that. These may nest, and overlap on several threads. */
QUOIN_WAITS QUOIN_MUST_USE bool quoin_idle_begin_wait(quoin_device *device, uint64_t deadline_ns);
QUOIN_LOCKED void quoin_idle_end(quoin_device *device);

/* The same around calls of page_free. They do nothing on a device that frees without waiting. */
QUOIN_WAITS QUOIN_MUST_USE static inline bool quoin_frees_begin_wait(quoin_device *device,
                                                                     uint64_t deadline_ns) {
    return !device->limits.page_free_waits || quoin_idle_begin_wait(device, deadline_ns);
}

QUOIN_LOCKED static inline void quoin_frees_end(quoin_device *device) {
    if (device->limits.page_free_waits)
        quoin_idle_end(device);
}

#endif
