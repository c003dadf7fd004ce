#include "worker.h"

#include <signal.h>

/* As large as a main thread's, since it compiles kernels and calls the application. */
enum { STACK_BYTES = 8 << 20 };

struct worker {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool woken, ended;
    void (*function)(void *handle);
    void *handle;
};

static _Thread_local bool in_worker;

static void worker_destroy(worker *self) {
    pthread_mutex_destroy(&self->lock);
    pthread_cond_destroy(&self->changed);
    free(self);
}

/* False once the worker has ended. */
static bool await_wake(worker *self) {
    pthread_mutex_lock(&self->lock);
    while (!self->woken && !self->ended)
        pthread_cond_wait(&self->changed, &self->lock);
    bool woken = self->woken;
    self->woken = false;
    pthread_mutex_unlock(&self->lock);
    return woken;
}

static void *run(void *argument) {
    worker *self = argument;
    in_worker = true;
    while (await_wake(self)) {
        self->function(self->handle);
        release(self->handle);
    }
    worker_destroy(self);
    return NULL;
}

/* The thread takes none of the application's signals, but for those of its own faults. */
static bool start_thread(worker *self) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes))
        return false;
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    pthread_t thread;
    bool started = !pthread_create(&thread, &attributes, run, self);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

bool worker_start(worker **self, void (*function)(void *handle), void *handle) {
    if (*self)
        return true;
    worker *made = malloc(sizeof *made);
    if (!made)
        return false;
    *made = (worker){.function = function, .handle = handle};
    pthread_mutex_init(&made->lock, NULL);
    pthread_cond_init(&made->changed, NULL);
    if (start_thread(made))
        *self = made;
    else
        worker_destroy(made);
    return *self != NULL;
}

void worker_wake(worker *self) {
    pthread_mutex_lock(&self->lock);
    if (!self->woken)
        retain(self->handle);
    self->woken = true;
    pthread_cond_signal(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

void worker_end(worker *self) {
    if (!self)
        return;
    pthread_mutex_lock(&self->lock);
    self->ended = true;
    pthread_cond_signal(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

bool is_worker_thread(void) {
    return in_worker;
}
