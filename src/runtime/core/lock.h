/* lock.h: annotations that say what a function or a field needs of the device lock.
 *
 * clang checks them (-Wthread-safety). A thread never holds the locks of two devices, so one
 * capability stands for whichever it holds. A second one is the right to drop that lock: only the
 * function that took the lock, and the QUOIN_WAITS functions that it calls, have it.
 * docs/internals.md has the rules.
 */
#ifndef QUOIN_RUNTIME_CORE_LOCK_H
#define QUOIN_RUNTIME_CORE_LOCK_H

#ifdef __clang__
#define QUOIN_LOCK_ATTRIBUTE(...) __attribute__((__VA_ARGS__))
#else
#define QUOIN_LOCK_ATTRIBUTE(...)
#endif

/* Declared for the analysis, and never defined. */
struct QUOIN_LOCK_ATTRIBUTE(capability("mutex")) quoin_capability;
extern struct quoin_capability quoin_the_device_lock, quoin_the_right_to_unlock;

/* The caller holds the lock, and the function keeps it throughout. */
#define QUOIN_LOCKED QUOIN_LOCK_ATTRIBUTE(requires_capability(quoin_the_device_lock))

/* The caller holds the lock, and the function may drop it and take it again, so anything that the
 * lock guards may have changed when it returns. Its name ends in _wait. */
#define QUOIN_WAITS \
    QUOIN_LOCK_ATTRIBUTE(requires_capability(quoin_the_device_lock, quoin_the_right_to_unlock))

/* The caller must not hold the lock: the function takes it, blocks, or calls the application. */
#define QUOIN_UNLOCKED QUOIN_LOCK_ATTRIBUTE(locks_excluded(quoin_the_device_lock))

/* The device is opening or closing. No other thread can reach it, so no lock is needed. */
#define QUOIN_UNSHARED QUOIN_LOCK_ATTRIBUTE(no_thread_safety_analysis)

/* After a field's name: it is read and written only under the lock. */
#define QUOIN_GUARDED QUOIN_LOCK_ATTRIBUTE(guarded_by(quoin_the_device_lock))

/* For the functions that implement the lock. */
#define QUOIN_ACQUIRES                                                                         \
    QUOIN_LOCK_ATTRIBUTE(acquire_capability(quoin_the_device_lock, quoin_the_right_to_unlock), \
                         no_thread_safety_analysis)
#define QUOIN_RELEASES                                                                         \
    QUOIN_LOCK_ATTRIBUTE(release_capability(quoin_the_device_lock, quoin_the_right_to_unlock), \
                         no_thread_safety_analysis)

#endif
