#include "base/library.h"

#include <time.h>

#include "base/fork.h"
#include "base/os.h"

/* The thread that forks may hold the loader's lock, in a library's constructor. Then the calls that
 * it waits for cannot return, so it does not wait for ever. */
static const uint64_t patience_ns = 5000000000;

static struct {
    pthread_mutex_t mutex; /* held across the fork itself */
    pthread_cond_t changed;
    uint32_t calls, forks;
} gate = {.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

static void enter(void) {
    pthread_mutex_lock(&gate.mutex);
    while (gate.forks)
        quoin_condition_wait(&gate.changed, &gate.mutex, QUOIN_NEVER);
    gate.calls++;
    pthread_mutex_unlock(&gate.mutex);
}

static void leave(void) {
    pthread_mutex_lock(&gate.mutex);
    gate.calls -= gate.calls > 0; /* 0 if the library's constructor has forked */
    pthread_mutex_unlock(&gate.mutex);
}

static void before_fork(void) {
    QUOIN_DEFER_CANCELLATION;
    uint64_t deadline_ns = quoin_now_ns() + patience_ns;
    pthread_mutex_lock(&gate.mutex);
    gate.forks++;
    while (gate.calls && quoin_now_ns() < deadline_ns) {
        pthread_mutex_unlock(&gate.mutex);
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
        pthread_mutex_lock(&gate.mutex);
    }
}

static void in_parent(void) {
    gate.forks--;
    pthread_cond_broadcast(&gate.changed);
    pthread_mutex_unlock(&gate.mutex);
}

static void in_child(void) {
    gate.calls = gate.forks = 0;
    gate.changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    pthread_mutex_unlock(&gate.mutex);
}

QUOIN_AT_FORK(before_fork, in_parent, in_child)

void *quoin_library_open(const char *path, int flags) {
    QUOIN_DEFER_CANCELLATION;
    enter();
    void *library = dlopen(path, flags);
    leave();
    return library;
}

void quoin_library_close(void *library) {
    QUOIN_DEFER_CANCELLATION;
    enter();
    dlclose(library);
    leave();
}
