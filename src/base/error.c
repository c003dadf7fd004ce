#include "base/error.h"

#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/assert.h"

struct quoin_error {
    atomic_size_t refs;
    quoin_code code;
    const char *message; /* follows the struct in the same block */
    quoin_error *root;   /* owned; NULL at the root */
};

static quoin_error no_memory = {.code = QUOIN_OUT_OF_MEMORY,
                                .message = "the host is out of memory"};

/* The message is the earlier one, the joint, and the formatted text. NULL if memory runs out. */
QUOIN_PRINTF(4, 0)
static quoin_error *error_format(quoin_code code, const char *earlier, const char *joint,
                                 const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (length < 0)
        return NULL;

    size_t kept = strlen(earlier);
    while (kept && earlier[kept - 1] == '\n') /* a compiler's log ends with one */
        kept--;
    size_t start = kept + strlen(joint);
    quoin_error *error = quoin_alloc(sizeof *error + start + (size_t)length + 1);
    if (!error)
        return NULL;
    char *message = (char *)(error + 1);
    snprintf(message, kept + 1, "%s", earlier);
    snprintf(message + kept, start - kept + 1, "%s", joint);
    vsnprintf(message + start, (size_t)length + 1, format, arguments);
    *error = (quoin_error){.refs = 1, .code = code, .message = message};
    return error;
}

quoin_error *quoin_error_create(quoin_code code, const char *format, ...) {
    QUOIN_ASSERT(code != QUOIN_OK);
    va_list arguments;
    va_start(arguments, format);
    quoin_error *error = error_format(code, "", "", format, arguments);
    va_end(arguments);
    return error ? error : &no_memory;
}

/* The first line that reports an error, or else the first of all. */
static const char *telling_line(const char *log) {
    const char *line = strstr(log, "error:");
    if (!line)
        return log;
    while (line > log && line[-1] != '\n')
        line--;
    return line;
}

quoin_error *quoin_error_quote_log(quoin_error *error, const char *log, size_t max_bytes) {
    log += strspn(log, "\n");
    if (!*log || error == &no_memory)
        return error;
    const char *line = telling_line(log);
    int size = (int)strnlen(log, QUOIN_MIN(max_bytes, INT_MAX));
    int line_size = line == log ? 0 : (int)QUOIN_MIN(strcspn(line, "\n"), (size_t)size);
    quoin_error *quoting = quoin_error_create(error->code, "%s: %.*s%s%.*s", error->message,
                                              line_size, line, line_size ? "\n" : "", size, log);
    if (quoting == &no_memory)
        return error;
    quoin_error_release(error);
    return quoting;
}

QUOIN_PRINTF(3, 0)
static quoin_error *add_line(quoin_error *cause, const char *joint, const char *format,
                             va_list arguments) {
    quoin_error *error = error_format(cause->code, cause->message, joint, format, arguments);
    if (!error)
        return cause;
    error->root = quoin_error_retain(quoin_error_root(cause));
    quoin_error_release(cause);
    return error;
}

quoin_error *quoin_error_wrap(quoin_error *cause, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    quoin_error *error = add_line(cause, "\n  while ", format, arguments);
    va_end(arguments);
    return error;
}

quoin_error *quoin_error_follow(quoin_error *cause, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    quoin_error *error = add_line(cause, "\n  so ", format, arguments);
    va_end(arguments);
    return error;
}

quoin_error *quoin_error_no_memory(void) {
    return &no_memory;
}

quoin_error *quoin_error_root(quoin_error *error) {
    return error->root ? error->root : error;
}

quoin_code quoin_error_code(const quoin_error *error) {
    return error ? error->code : QUOIN_OK;
}

const char *quoin_error_message(const quoin_error *error) {
    return error ? error->message : "";
}

quoin_error *quoin_error_retain(quoin_error *error) {
    if (error && error != &no_memory)
        atomic_fetch_add_explicit(&error->refs, 1, memory_order_relaxed);
    return error;
}

void quoin_error_release(quoin_error *error) {
    if (!error || error == &no_memory || atomic_fetch_sub(&error->refs, 1) != 1)
        return;
    quoin_error_release(error->root);
    quoin_free(error);
}

const char *quoin_code_name(quoin_code code) {
#define NAME(code) [code] = #code
    static const char *const names[] = {
        NAME(QUOIN_OK),
        NAME(QUOIN_INVALID_ARGUMENT),
        NAME(QUOIN_UNSUPPORTED),
        NAME(QUOIN_NO_DEVICE),
        NAME(QUOIN_COMPILE_FAILED),
        NAME(QUOIN_RESOURCE_LIMIT),
        NAME(QUOIN_OUT_OF_MEMORY),
        NAME(QUOIN_OUT_OF_BOUNDS),
        NAME(QUOIN_ASSERTION_FAILED),
        NAME(QUOIN_DEVICE_FAULT),
        NAME(QUOIN_WATCHDOG),
        NAME(QUOIN_DEVICE_LOST),
        NAME(QUOIN_TIMED_OUT),
        NAME(QUOIN_IO_FAILED),
        NAME(QUOIN_CANCELLED),
    };
#undef NAME
    return (size_t)code < QUOIN_COUNT(names) ? names[code] : "an unknown code";
}
