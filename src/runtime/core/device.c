#include "runtime/core/device.h"

#if QUOIN_ASSERTIONS
_Thread_local quoin_lock_state quoin_thread_lock;
#endif

bool quoin_device_flush_log_wait(quoin_device *device) {
    if (!device->log.backlog)
        return false;
    quoin_device_unlock(device);
    quoin_device_lock(device);
    return true;
}

bool quoin_device_condition_wait(quoin_device *device, pthread_cond_t *condition,
                                 uint64_t deadline_ns) {
    quoin_assert_locked(device);
    quoin_assert_may_unlock();
    /* A signal sent while the log is flushed would be missed, so that counts as an early return. */
    return quoin_device_flush_log_wait(device) ||
           quoin_condition_wait(condition, &device->lock, deadline_ns);
}

/* ---- Interrupting a wait ---- */

enum { ROUND_NS = 50000000, NESTED_LIMIT_NS = 1000000000 };

/* A round's end carries over from one wait to the next, so that a long series of short waits is
 * interrupted too. */
static _Thread_local struct {
    uint64_t round_ns;
    bool was_interrupted, is_in_callback;
    const atomic_bool *leader; /* stands in for the callback */
} waiter;

uint64_t quoin_wait_round(const quoin_device *device, uint64_t deadline_ns) {
    return device->interrupt ? QUOIN_MIN(QUOIN_MAX(waiter.round_ns, 1), deadline_ns) : deadline_ns;
}

bool quoin_wait_goes_on(quoin_device *device, uint64_t round_ns, uint64_t deadline_ns) {
    quoin_assert_unlocked();
    if (round_ns == deadline_ns) {
        waiter.was_interrupted = false;
        return false;
    }
    QUOIN_DEFER_CANCELLATION;
    bool is_nested = waiter.is_in_callback;
    waiter.is_in_callback = true;
    /* A wait inside the callback has a round of its own, or it would call that again at once. */
    waiter.round_ns = quoin_now_ns() + ROUND_NS;
    waiter.was_interrupted = waiter.leader ? *waiter.leader : device->interrupt(device->user);
    waiter.is_in_callback = is_nested;
    waiter.round_ns = waiter.was_interrupted ? 0 : quoin_now_ns() + ROUND_NS;
    return !waiter.was_interrupted;
}

bool quoin_wait_was_interrupted(void) {
    return waiter.was_interrupted;
}

bool quoin_wait_is_nested(void) {
    return waiter.is_in_callback;
}

void quoin_wait_follow(const atomic_bool *is_interrupted) {
    waiter.leader = is_interrupted;
}

/* Inside the callback, the change may be one that only this thread's interrupted call can make. */
bool quoin_device_change_wait(quoin_device *device, uint64_t deadline_ns) {
    if (waiter.is_in_callback) {
        uint64_t limit_ns = quoin_deadline_after(NESTED_LIMIT_NS);
        return quoin_device_condition_wait(device, &device->changed,
                                           QUOIN_MIN(deadline_ns, limit_ns));
    }
    uint64_t round_ns = quoin_wait_round(device, deadline_ns);
    if (quoin_device_condition_wait(device, &device->changed, round_ns))
        return true;
    if (!device->interrupt)
        return false;
    quoin_device_unlock(device);
    bool goes_on = quoin_wait_goes_on(device, round_ns, deadline_ns);
    quoin_device_lock(device);
    return goes_on;
}

uint64_t quoin_deadline_after(uint64_t limit_ns) {
    if (limit_ns == 0 || limit_ns == QUOIN_NEVER)
        return limit_ns;
    uint64_t now_ns = quoin_now_ns();
    return limit_ns < QUOIN_NEVER / 4 ? now_ns + limit_ns : QUOIN_NEVER;
}

quoin_error *quoin_inherited_error(const quoin_device *device) {
    return quoin_error_create(QUOIN_DEVICE_LOST,
                              "device '%s' was inherited across a fork, and works only in the "
                              "parent process; the child must open a device of its own",
                              device->name);
}

quoin_device *quoin_device_retain(quoin_device *device) {
    if (device)
        atomic_fetch_add_explicit(&device->refs, 1, memory_order_relaxed);
    return device;
}

void quoin_device_release(quoin_device *device) {
    quoin_assert_unlocked();
    if (device && atomic_fetch_sub(&device->refs, 1) == 1 && !quoin_device_is_inherited(device))
        device->close(device);
}

const quoin_device_info *quoin_device_describe(quoin_device *device) {
    return device ? &device->info : NULL;
}
