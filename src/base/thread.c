/* This file defines one function, so a test that links its own version can refuse threads. */
#include <errno.h>

#include "base/modes.h"
#include "base/os.h"

quoin_error *quoin_thread_start(pthread_t *thread, size_t stack_bytes, void *(*run)(void *),
                                void *argument) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    int status = stack_bytes ? pthread_attr_setstacksize(&attributes, stack_bytes) : 0;

    /* Signals that a thread raises by its own faults stay open, for the application's handlers. */
    sigset_t blocked, previous;
    sigfillset(&blocked);
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    for (size_t i = 0; i < QUOIN_COUNT(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    quoin_modes modes = quoin_modes_reset();
    if (!status)
        status = pthread_create(thread, &attributes, run, argument);
    quoin_modes_restore(&modes);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);

    if (!status)
        return NULL;
    return quoin_error_create(
        QUOIN_RESOURCE_LIMIT, "cannot start a thread: %s%s", quoin_errno_text(status),
        status == EAGAIN ? " (there are too many threads, or there is no memory for a stack)" : "");
}
