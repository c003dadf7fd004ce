/* error.h: result codes and error objects. Include <quoin/quoin.h>, not this file. */
#ifndef QUOIN_ERROR_H
#define QUOIN_ERROR_H

#if defined(__GNUC__)
#define QUOIN_API __attribute__((visibility("default")))
#define QUOIN_MUST_USE __attribute__((warn_unused_result))
#else
#define QUOIN_API
#define QUOIN_MUST_USE
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef enum quoin_code {
    QUOIN_OK = 0,
    QUOIN_INVALID_ARGUMENT = 1,
    QUOIN_UNSUPPORTED = 2,
    QUOIN_NO_DEVICE = 3,
    QUOIN_COMPILE_FAILED = 4,
    QUOIN_RESOURCE_LIMIT = 5,
    QUOIN_OUT_OF_MEMORY = 6,
    QUOIN_OUT_OF_BOUNDS = 7,
    QUOIN_ASSERTION_FAILED = 8,
    QUOIN_DEVICE_FAULT = 9,
    QUOIN_WATCHDOG = 10,
    QUOIN_DEVICE_LOST = 11,
    QUOIN_TIMED_OUT = 12,
    QUOIN_IO_FAILED = 13,
    QUOIN_CANCELLED = 14
} quoin_code;

/* A failure and the chain of its causes. Immutable and reference-counted. NULL means success;
 * whoever receives an error releases it. */
typedef struct quoin_error quoin_error;

/* The enumerator's spelling, such as "QUOIN_OUT_OF_BOUNDS". Static; never NULL. */
QUOIN_API const char *quoin_code_name(quoin_code code);

/* The root cause's code. NULL gives QUOIN_OK. */
QUOIN_API quoin_code quoin_error_code(const quoin_error *error);

/* The first line is the root cause, and a compiler's diagnostic may go on below it. Indented lines
 * then say what followed, in order: the work that was skipped, and last the call that observed it.
 * Valid while the error lives. NULL gives "". */
QUOIN_API const char *quoin_error_message(const quoin_error *error);

/* Both accept NULL. Retain returns its argument. */
QUOIN_API quoin_error *quoin_error_retain(quoin_error *error);
QUOIN_API void quoin_error_release(quoin_error *error);

#ifdef __cplusplus
}
#endif

#endif
