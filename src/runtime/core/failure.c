#include "runtime/core/failure.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/alloc.h"

/* A chain keeps the first skips after its root, and the latest one. */
enum { MAX_LINKS = 8 };

struct quoin_failure {
    atomic_size_t refs;
    quoin_error *cause;    /* at the root alone */
    quoin_failure *parent; /* owned; NULL at the root */
    uint64_t skips;        /* between the root and here, this one included */
    char text[];
};

static quoin_failure no_memory;

quoin_failure *quoin_failure_create(quoin_error *cause) {
    quoin_failure *failure = quoin_alloc_zeroed(1, sizeof *failure);
    if (!failure) {
        quoin_error_release(cause);
        return &no_memory;
    }
    atomic_init(&failure->refs, 1);
    failure->cause = cause;
    return failure;
}

quoin_failure *quoin_failure_extend(quoin_failure *cause, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    quoin_failure *failure =
        length < 0 ? NULL : quoin_alloc_zeroed(1, sizeof *failure + (size_t)length + 1);
    if (!failure)
        return quoin_failure_retain(cause);

    atomic_init(&failure->refs, 1);
    failure->skips = cause->skips + 1;
    failure->parent = quoin_failure_retain(cause->skips < MAX_LINKS ? cause : cause->parent);
    va_start(arguments, format);
    vsnprintf(failure->text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return failure;
}

quoin_failure *quoin_failure_retain(quoin_failure *failure) {
    if (failure && failure != &no_memory)
        atomic_fetch_add_explicit(&failure->refs, 1, memory_order_relaxed);
    return failure;
}

void quoin_failure_release(quoin_failure *failure) {
    if (!failure || failure == &no_memory || atomic_fetch_sub(&failure->refs, 1) != 1)
        return;
    quoin_failure_release(failure->parent);
    quoin_error_release(failure->cause);
    quoin_free(failure);
}

quoin_code quoin_failure_code(const quoin_failure *failure) {
    while (failure->parent)
        failure = failure->parent;
    return failure->cause ? quoin_error_code(failure->cause) : QUOIN_OUT_OF_MEMORY;
}

quoin_error *quoin_failure_to_error(const quoin_failure *failure) {
    if (!failure)
        return NULL;
    if (!failure->parent)
        return failure->cause ? quoin_error_retain(failure->cause) : quoin_error_no_memory();
    quoin_error *error = quoin_failure_to_error(failure->parent);
    unsigned long long omitted = failure->skips - failure->parent->skips - 1;
    if (omitted)
        error = quoin_error_wrap(error, "%llu more %s skipped in between", omitted,
                                 omitted == 1 ? "call was" : "calls were");
    return quoin_error_wrap(error, "%s", failure->text);
}
