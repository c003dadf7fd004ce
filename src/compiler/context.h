/* context.h: one run of the compiler: its memory, its warnings and its way out.
 *
 * Everything that a run makes lives in its arena, so the first error simply jumps back to
 * quoin_context_run, and so does running out of memory. Code inside a run checks no allocation,
 * and must hold nothing else (a file, heap memory) across a call that can allocate or fail.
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

/* Lines and columns count from 1; a column counts bytes. A NULL source is no place. */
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

/* Calls run on a zeroed or earlier-used context. The caller releases the arena, whatever came. */
QUOIN_MUST_USE quoin_error *quoin_context_run(quoin_context *context,
                                              void (*run)(quoin_context *, void *), void *argument);

/* Ends the run with "file:line:column: error: ...", the source line and a caret. */
_Noreturn void quoin_raise(quoin_context *context, quoin_location location, const char *format, ...)
    QUOIN_PRINTF(3, 4);
/* Ends the run with an error that has another code than QUOIN_COMPILE_FAILED. Consumes it. */
_Noreturn void quoin_raise_error(quoin_context *context, quoin_error *error);
void quoin_warn(quoin_context *context, quoin_location location, const char *format, ...)
    QUOIN_PRINTF(3, 4);

uint32_t quoin_location_column(quoin_location location);

#endif
