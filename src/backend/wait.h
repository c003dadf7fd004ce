/* wait.h: the sleeping half of a wait, for back ends whose threads announce each completion.
 *
 * A wait spins and then sleeps. How to spin is each back end's own choice: the CPU's waiter yields,
 * since it competes for cores with the work that it waits for, and Metal's does not. CUDA announces
 * nothing, so its waiter polls instead.
 *
 * Invariant: whoever raises the completed serial holds the mutex, and broadcasts the condition.
 *
 * Threading: any number of waiters, none of which holds the mutex.
 */
#ifndef QUOIN_BACKEND_WAIT_H
#define QUOIN_BACKEND_WAIT_H

#include <stdatomic.h>

#include "base/os.h"

/* Returns whether the serial has completed by the deadline. */
static inline bool quoin_sleep_until_completed(const _Atomic uint64_t *completed, uint64_t serial,
                                               pthread_cond_t *condition, pthread_mutex_t *mutex,
                                               uint64_t deadline_ns) {
    pthread_mutex_lock(mutex);
    while (*completed < serial && quoin_condition_wait(condition, mutex, deadline_ns)) {
    }
    pthread_mutex_unlock(mutex);
    return *completed >= serial;
}

#endif
