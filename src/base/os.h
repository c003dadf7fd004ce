/* os.h: the clock, threads and the environment, alike on Linux and macOS. */
#ifndef QUOIN_BASE_OS_H
#define QUOIN_BASE_OS_H

#include <pthread.h>
#include <signal.h>

#include "base/error.h"

/* A deadline that never comes. */
#define QUOIN_NEVER UINT64_MAX

/* Monotonic. */
uint64_t quoin_now_ns(void);

/* Keeps pthread_cancel from taking effect until the enclosing block is left. Whatever an
 * application's thread can reach needs this around each cancellation point: a wait, a sleep, a call
 * on a file, a vendor's call or a callback. It costs too much for every launch to do it. */
#define QUOIN_DEFER_CANCELLATION                                                                \
    __attribute__((cleanup(quoin_cancellation_restore), unused)) const int cancellation_state = \
        quoin_cancellation_disable()

static inline int quoin_cancellation_disable(void) {
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    return state;
}

static inline void quoin_cancellation_restore(const int *state) {
    int disabled;
    pthread_setcancelstate(*state, &disabled);
}

/* Prepares a condition for quoin_condition_wait. Destroy it with pthread_cond_destroy. */
void quoin_condition_init(pthread_cond_t *condition);

/* May wake early. False once quoin_now_ns has reached the deadline. No cancellation point. */
bool quoin_condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t deadline_ns);

/* Starts a joinable thread that takes none of the application's signals, and has the default
 * floating-point environment. A stack size of 0 is the system's. */
QUOIN_MUST_USE quoin_error *quoin_thread_start(pthread_t *thread, size_t stack_bytes,
                                               void *(*run)(void *), void *argument);

/* Between these two calls, a write by this thread to a pipe with no reader fails with EPIPE, and
 * the application gets no SIGPIPE. macOS cannot promise this: set F_SETNOSIGPIPE there. */
typedef struct quoin_pipe_guard {
    sigset_t mask;
    bool was_pending;
} quoin_pipe_guard;
quoin_pipe_guard quoin_pipe_guard_begin(void);
void quoin_pipe_guard_end(const quoin_pipe_guard *guard);

/* Whether the program has more rights than its caller, as a set-uid one has. */
bool quoin_is_privileged(void);

/* NULL in a privileged program, whose caller must not choose the code that it runs or the files
 * that it writes. */
const char *quoin_getenv(const char *name);

/* One step of a spin loop. */
static inline void quoin_spin_pause(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

#endif
