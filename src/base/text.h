/* text.h: a growing string or byte sequence. A zeroed one is empty, and grows on the heap.
 * Formatting gives the same text in every locale and floating-point mode.
 *
 * Invariant: data is NULL, or holds size bytes and a NUL within its capacity.
 *
 * Threading: one thread at a time.
 */
#ifndef QUOIN_BASE_TEXT_H
#define QUOIN_BASE_TEXT_H

#include <stdarg.h>

#include "base/arena.h"

typedef struct quoin_text {
    char *data; /* NUL-terminated; NULL until the first append */
    size_t size, capacity;
    quoin_arena *arena; /* optional: grow here, and need no release */
    bool failed;        /* memory ran out, and later appends did nothing: check once, at the end */
} quoin_text;

void quoin_text_append(quoin_text *text, const void *bytes, size_t size);
void quoin_text_add(quoin_text *text, const char *string);
void quoin_text_format(quoin_text *text, const char *format, ...) QUOIN_PRINTF(2, 3);
void quoin_text_vformat(quoin_text *text, const char *format, va_list arguments) QUOIN_PRINTF(2, 0);

/* Never NULL. */
const char *quoin_text_string(const quoin_text *text);
void quoin_text_release(quoin_text *text);

#endif
