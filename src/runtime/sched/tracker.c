#include "runtime/sched/tracker.h"

#include "runtime/sched/state.h"

/* ---- The host lock ---- */

bool quoin_host_trylock(quoin_tracker *tracker, quoin_host_access how) {
    quoin_assert_locked(tracker->device);
    quoin_host_lock *lock = &tracker->host_lock;
    /* Readers give way to a waiting writer, or a series of them could hold it off for ever. */
    if (lock->writer || (how == QUOIN_HOST_WRITE ? lock->readers : lock->waiting_writers))
        return false;
    if (how == QUOIN_HOST_WRITE)
        lock->writer = true;
    else
        lock->readers++;
    return true;
}

QUOIN_LOCKED static void announce_release(quoin_tracker *tracker) {
    quoin_device_announce_change(tracker->device);
    if (tracker->on_release)
        QUOIN_KEEP_LOCK(tracker->on_release(tracker));
}

bool quoin_host_lock_wait(quoin_tracker *tracker, quoin_host_access how, uint64_t deadline_ns) {
    while (!quoin_host_trylock(tracker, how)) {
        if (!deadline_ns)
            return false;
        tracker->host_lock.waiting_writers += how == QUOIN_HOST_WRITE;
        bool in_time = quoin_device_change_wait(tracker->device, deadline_ns);
        tracker->host_lock.waiting_writers -= how == QUOIN_HOST_WRITE;
        if (!in_time) {
            announce_release(tracker); /* readers may have been giving way to this thread */
            return false;
        }
    }
    return true;
}

void quoin_host_unlock(quoin_tracker *tracker, quoin_host_access how) {
    quoin_assert_locked(tracker->device);
    quoin_host_lock *lock = &tracker->host_lock;
    QUOIN_ASSERT(how == QUOIN_HOST_WRITE ? lock->writer : lock->readers > 0);
    if (how == QUOIN_HOST_WRITE)
        lock->writer = false;
    else
        lock->readers--;
    announce_release(tracker);
}

/* Never holds one host lock while it waits for the other. */
bool quoin_host_lock_pair_wait(quoin_tracker *to, quoin_tracker *from, uint64_t deadline_ns) {
    while (quoin_host_lock_wait(to, QUOIN_HOST_WRITE, deadline_ns)) {
        if (from == to || quoin_host_trylock(from, QUOIN_HOST_READ))
            return true;
        quoin_host_unlock(to, QUOIN_HOST_WRITE);
        if (!quoin_host_lock_wait(from, QUOIN_HOST_READ, deadline_ns))
            break;
        quoin_host_unlock(from, QUOIN_HOST_READ);
    }
    return false;
}

void quoin_host_unlock_pair(quoin_tracker *to, quoin_tracker *from) {
    if (from != to)
        quoin_host_unlock(from, QUOIN_HOST_READ);
    quoin_host_unlock(to, QUOIN_HOST_WRITE);
}

/* ---- Failures ---- */

void quoin_tracker_fail(quoin_tracker *tracker, size_t begin, size_t end, quoin_failure *failure) {
    quoin_assert_locked(tracker->device);
    /* With the next sequence number, it outranks a late fault of any pending command. A fault of
     * the next command has the same number, and wins the tie by being added later. */
    uint64_t sequence = tracker->device->scheduler->sequence + 1;
    if (!tracker->read_only)
        quoin_failure_map_add(&tracker->failures,
                              (quoin_failed_range){begin, end, sequence, failure});
}

quoin_failure *quoin_tracker_skip(const quoin_tracker *input, quoin_failure *cause, bool is_launch,
                                  const char *name) {
    quoin_log_locked(input->device, QUOIN_LOG_DEBUG, "skipping '%s': " QUOIN_NAMED " has failed",
                     name, QUOIN_NAME_BY(input->label));
    return quoin_failure_skip(cause, is_launch, name, input->label);
}
