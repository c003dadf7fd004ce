#include "base/os.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#ifndef __APPLE__
#include <sys/auxv.h>
#endif

#define NS_PER_SECOND UINT64_C(1000000000)

static struct timespec timespec_from_ns(uint64_t ns) {
    return (struct timespec){.tv_sec = (time_t)(ns / NS_PER_SECOND),
                             .tv_nsec = (long)(ns % NS_PER_SECOND)};
}

uint64_t quoin_now_ns(void) {
    struct timespec now;
#ifdef __APPLE__
    /* There, CLOCK_MONOTONIC counts whole microseconds, and runs on through sleep. */
    clock_gettime(CLOCK_UPTIME_RAW, &now);
#else
    clock_gettime(CLOCK_MONOTONIC, &now);
#endif
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

void quoin_condition_init(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
#ifndef __APPLE__
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
#endif
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool quoin_condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t deadline_ns) {
    QUOIN_DEFER_CANCELLATION;
    if (deadline_ns == QUOIN_NEVER) {
        pthread_cond_wait(condition, mutex);
        return true;
    }
    uint64_t now_ns = quoin_now_ns();
    if (now_ns >= deadline_ns)
        return false;
#ifdef __APPLE__
    struct timespec span = timespec_from_ns(deadline_ns - now_ns);
    return pthread_cond_timedwait_relative_np(condition, mutex, &span) != ETIMEDOUT;
#else
    struct timespec deadline = timespec_from_ns(deadline_ns);
    return pthread_cond_timedwait(condition, mutex, &deadline) != ETIMEDOUT;
#endif
}

static bool pipe_signal_is_pending(void) {
    sigset_t pending;
    return !sigpending(&pending) && sigismember(&pending, SIGPIPE);
}

static sigset_t pipe_signal(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    return set;
}

quoin_pipe_guard quoin_pipe_guard_begin(void) {
    quoin_pipe_guard guard = {.was_pending = pipe_signal_is_pending()};
    sigset_t set = pipe_signal();
    pthread_sigmask(SIG_BLOCK, &set, &guard.mask);
    return guard;
}

void quoin_pipe_guard_end(const quoin_pipe_guard *guard) {
#ifndef __APPLE__ /* which sends the signal to the process, so that no thread can be sure of it */
    sigset_t set = pipe_signal();
    if (!guard->was_pending && pipe_signal_is_pending())
        sigtimedwait(&set, NULL, &(struct timespec){0});
#endif
    pthread_sigmask(SIG_SETMASK, &guard->mask, NULL);
}

bool quoin_is_privileged(void) {
#ifdef __APPLE__
    return issetugid();
#else
    return getauxval(AT_SECURE);
#endif
}

const char *quoin_getenv(const char *name) {
    return quoin_is_privileged() ? NULL : getenv(name);
}
