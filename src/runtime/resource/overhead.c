#include "runtime/resource/overhead.h"

#include "runtime/sched/idle.h"
#include "runtime/sched/scheduler.h"
#include "runtime/sched/staging.h"

enum { SERVICE_THREADS = 1, MAX_STAGING_TRIMS = 3 };

static quoin_overhead backend_overhead(const quoin_device *device) {
    return device->ops->overhead ? device->ops->overhead(device->native)
                                 : (quoin_overhead){.trim_ns = QUOIN_NEVER};
}

QUOIN_WAITS static void trim_backend_wait(quoin_device *device, bool all) {
    quoin_device_unlock(device);
    device->ops->trim(device->native, all);
    quoin_device_lock(device);
}

void quoin_overhead_report(quoin_device *device, quoin_memory_usage *usage) {
    quoin_overhead overhead = backend_overhead(device);
    usage->scratch_bytes = overhead.scratch_bytes;
    usage->staging_bytes = quoin_staging_bytes(device);
    usage->threads = SERVICE_THREADS + overhead.threads;
}

uint64_t quoin_overhead_trim_wait(quoin_device *device, uint64_t now_ns) {
    if (now_ns >= backend_overhead(device).trim_ns)
        trim_backend_wait(device, false);
    return backend_overhead(device).trim_ns;
}

void quoin_overhead_cleanup_wait(quoin_device *device) {
    if (device->ops->trim)
        trim_backend_wait(device, true);
    /* Staging is not worth a time-out. */
    if (!quoin_frees_begin_wait(device, quoin_waits_can_end(device) ? 0 : QUOIN_NEVER))
        return;
    quoin_scheduler_trim_wait(device);
    /* Trim staging as if its time had come. Other threads may keep adding to it. */
    uint64_t due_ns = quoin_now_ns();
    for (int i = 0; i < MAX_STAGING_TRIMS && due_ns != QUOIN_NEVER; i++)
        due_ns = quoin_staging_trim_wait(device, due_ns);
    quoin_frees_end(device);
}
