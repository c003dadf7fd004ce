#include "runtime/resource/await.h"

#include "runtime/sched/timeout.h"

quoin_error *quoin_storage_lock_wait(quoin_storage *storage, quoin_host_access how,
                                     quoin_time_limit limit) {
    quoin_device *device = storage->tracker.device;
    if (quoin_host_lock_wait(&storage->tracker, how, limit.deadline_ns))
        return NULL;
    return quoin_error_wrap(quoin_timeout_error(device, NULL, limit.length_ns),
                            "waiting for another thread's call on the buffer");
}

quoin_error *quoin_storage_uses_wait(quoin_storage *storage, quoin_use_filter filter,
                                     quoin_time_limit limit) {
    quoin_uses *uses = &storage->tracker.uses;
    if (quoin_uses_wait(uses, filter, limit.deadline_ns))
        return NULL;
    quoin_queue *queue = quoin_uses_pending_write(uses).queue;
    if (!queue && quoin_uses_prune(uses))
        queue = quoin_uses_items(uses)->queue;
    return quoin_timeout_error(storage->tracker.device, queue, limit.length_ns);
}
