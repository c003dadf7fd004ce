/* context.h: one run of the compiler: its memory, its warnings and its errors.
 *
 * Everything that a run makes lives in its arena. So the first error simply longjmps back to
 * quoin_context_run, and so does running out of memory. Code inside a run therefore checks no
 * allocation. It must not hold a file or heap memory across a call that can allocate or raise.
 */
#ifndef QUOIN_COMPILER_CONTEXT_H
#define QUOIN_COMPILER_CONTEXT_H

#include "base/error.h"
#include "base/text.h"

typedef struct quoin_source {
    const char *name, *text;
    size_t size;
    bool is_builtin;
} quoin_source;

/* Lines and columns count from 1, and a column counts bytes. A NULL source means "unknown". */
typedef struct quoin_location {
    const quoin_source *source;
    uint32_t offset; /* of the byte in the source's text */
    uint32_t line;
} quoin_location;

typedef struct quoin_context {
    quoin_arena arena;
    quoin_text log; /* warnings */
    bool ignore_warnings, fail_on_warnings;
    quoin_error *error;
} quoin_context;

/* Calls run. The context is zeroed, or was used before. The caller releases its arena, whether the
 * run succeeded or not. */
QUOIN_MUST_USE quoin_error *quoin_context_run(quoin_context *context,
                                              void (*run)(quoin_context *, void *), void *argument);

/* Ends the run with "file:line:column: error: ...", the source line and a caret. */
_Noreturn void quoin_raise(quoin_context *context, quoin_location location, const char *format, ...)
    QUOIN_PRINTF(3, 4);
/* Ends the run with this error, which it consumes. For codes other than QUOIN_COMPILE_FAILED. */
_Noreturn void quoin_raise_error(quoin_context *context, quoin_error *error);
void quoin_warn(quoin_context *context, quoin_location location, const char *format, ...)
    QUOIN_PRINTF(3, 4);

uint32_t quoin_location_column(quoin_location location);

#endif
