/* failures.c: the root causes that no exception has told of yet, which a synchronize raises.
 *
 * A stream reports only its first failure, and nobody may be left to ask it. So these come from the
 * devices' failure callback, on any thread.
 */
#include "binding.h"

#include <pthread.h>

/* For each device. Past this, a failure is only on the arrays that it spoils. */
enum { MAX_KEPT = 256 };

typedef struct failure {
    struct failure *next;
    uintptr_t device;
    quoin_error *error;
} failure;

static struct {
    pthread_mutex_t lock;
    failure *oldest; /* each cause once for each device */
} kept = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local quoin_error **catcher;

static bool have_one_cause(const quoin_error *a, const quoin_error *b) {
    const char *first = quoin_error_message(a), *second = quoin_error_message(b);
    size_t length = strcspn(first, "\n");
    return length == strcspn(second, "\n") && memcmp(first, second, length) == 0;
}

/* The link to the device's failure with that cause, or with no error, to its oldest; or else the
 * list's end. Counts the device's failures before that. */
static failure **find(uintptr_t device, const quoin_error *error, size_t *passed) {
    failure **link = &kept.oldest;
    for (*passed = 0; *link; link = &(*link)->next) {
        if ((*link)->device != device)
            continue;
        if (!error || have_one_cause((*link)->error, error))
            break;
        ++*passed;
    }
    return link;
}

/* A cancellation is the program's own doing, so it is no news. */
void qpy_failures_add(void *user, quoin_error *error) {
    if (catcher) {
        quoin_error_release(*catcher);
        *catcher = quoin_error_retain(error);
    }
    if (quoin_error_code(error) == QUOIN_CANCELLED)
        return;
    pthread_mutex_lock(&kept.lock);
    size_t count;
    failure **link = find((uintptr_t)user, error, &count);
    if (!*link && count < MAX_KEPT && (*link = malloc(sizeof **link)) != NULL)
        **link = (failure){.device = (uintptr_t)user, .error = quoin_error_retain(error)};
    pthread_mutex_unlock(&kept.lock);
}

quoin_error *qpy_failures_take(const qpy_device *device, const quoin_error *like) {
    pthread_mutex_lock(&kept.lock);
    size_t passed;
    failure **link = find(device->number, like, &passed), *found = *link;
    if (found)
        *link = found->next;
    pthread_mutex_unlock(&kept.lock);
    quoin_error *error = found ? found->error : NULL;
    free(found);
    return error;
}

size_t qpy_failures_drop(const qpy_device *device) {
    size_t count = 0;
    for (quoin_error *error; (error = qpy_failures_take(device, NULL)) != NULL; count++)
        quoin_error_release(error);
    return count;
}

void qpy_failures_catch(quoin_error **latest) {
    catcher = latest;
}

void qpy_failures_reset_in_child(void) {
    pthread_mutex_init(&kept.lock, NULL);
    kept.oldest = NULL;
}

PyObject *qpy_raise_once(const qpy_device *device, quoin_error *error) {
    quoin_error_release(qpy_failures_take(device, error));
    return qpy_raise(error);
}

bool qpy_failures_check(const qpy_device *device) {
    quoin_error *error = qpy_failures_take(device, NULL);
    if (!error)
        return true;
    size_t others = qpy_failures_drop(device);
    const char *format = others ? "%s\n  and other work failed too, for %zu more causes" : "%s";
    qpy_raise_text(quoin_error_code(error),
                   PyUnicode_FromFormat(format, quoin_error_message(error), others));
    quoin_error_release(error);
    return false;
}
