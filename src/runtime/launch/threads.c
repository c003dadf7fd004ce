#include "runtime/launch/threads.h"

#include "base/alloc.h"

/* As much as a main thread usually has, since the vendors' compilers run here too. */
enum { STACK_BYTES = 8 << 20 };

typedef struct shared_work {
    void (*run)(void *context, size_t index);
    void *context;
    size_t count;
    atomic_size_t next;
} shared_work;

static void *take_work(void *argument) {
    shared_work *work = argument;
    for (size_t i; (i = work->next++) < work->count;)
        work->run(work->context, i);
    return NULL;
}

/* A thread that cannot be had only leaves more for the others. */
void quoin_run_on_threads(quoin_device *device, size_t thread_count, size_t count,
                          void (*run)(void *context, size_t index), void *context) {
    shared_work work = {run, context, count, 0};
    thread_count = QUOIN_MIN(thread_count, count);
    pthread_t *threads = quoin_alloc_zeroed(thread_count, sizeof *threads);
    size_t started = 0;
    quoin_error *shortage = NULL;
    while (threads && started + 1 < thread_count &&
           !(shortage = quoin_thread_start(&threads[started], STACK_BYTES, take_work, &work)))
        started++;
    if (shortage)
        quoin_log(device, QUOIN_LOG_WARNING, "compiling on fewer threads: %s",
                  quoin_error_message(shortage));
    quoin_error_release(shortage);
    take_work(&work);
    for (size_t i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    quoin_free((void *)threads);
}
