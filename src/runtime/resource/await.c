#include "runtime/resource/await.h"

#include "runtime/sched/timeout.h"

QUOIN_LOCKED static quoin_error *lock_timeout(const quoin_storage *storage,
                                              quoin_time_limit limit) {
    return quoin_error_wrap(quoin_timeout_error(storage->tracker.device, NULL, limit.length_ns),
                            "waiting for another thread's call on the buffer");
}

quoin_error *quoin_storage_lock_wait(quoin_storage *storage, quoin_host_access how,
                                     quoin_time_limit limit) {
    if (!storage->waiters && quoin_host_trylock(&storage->tracker, how))
        return NULL;
    quoin_device *device = storage->tracker.device;
    quoin_waiter self;
    quoin_turns_join(&storage->waiters, &self);
    bool in_time = true;
    while (in_time && storage->waiters != &self)
        in_time = quoin_device_change_wait(device, limit.deadline_ns);
    in_time = in_time && quoin_host_lock_wait(&storage->tracker, how, limit.deadline_ns);
    quoin_turns_leave(device, &storage->waiters, &self);
    return in_time ? NULL : lock_timeout(storage, limit);
}

/* Lets the calls that are waiting for the host lock have it first. */
QUOIN_WAITS static quoin_error *give_way_wait(quoin_storage *storage, quoin_host_access how,
                                              quoin_time_limit limit) {
    if (!storage->waiters)
        return NULL;
    quoin_error *error = quoin_storage_lock_wait(storage, how, limit);
    if (!error)
        quoin_host_unlock(&storage->tracker, how);
    return error;
}

quoin_error *quoin_storage_lock_pair_wait(quoin_storage *to, quoin_storage *from,
                                          quoin_time_limit limit) {
    quoin_error *error = give_way_wait(from, QUOIN_HOST_READ, limit);
    if (!error)
        error = give_way_wait(to, QUOIN_HOST_WRITE, limit);
    if (!error && !quoin_host_lock_pair_wait(&to->tracker, &from->tracker, limit.deadline_ns))
        error = lock_timeout(to, limit);
    return error;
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
