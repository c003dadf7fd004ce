#include "compiler/context.h"

#include "base/assert.h"
#include "base/modes.h"

/* A longer line is shown in part, around the caret. */
enum { MAX_SHOWN_BYTES = 160, MAX_LOG_BYTES = 64 << 10 };

static bool ends_line(char c) {
    return c == '\n' || c == '\r';
}

static size_t line_start(quoin_location location) {
    size_t start = location.offset;
    while (start > 0 && !ends_line(location.source->text[start - 1]))
        start--;
    return start;
}

uint32_t quoin_location_column(quoin_location location) {
    return location.source ? (uint32_t)(location.offset - line_start(location) + 1) : 0;
}

static void show_line(quoin_text *out, quoin_location location) {
    const char *text = location.source->text;
    size_t start = line_start(location), end = location.offset;
    if (end - start > MAX_SHOWN_BYTES)
        start = end - MAX_SHOWN_BYTES / 2;
    while (end < location.source->size && end - start < MAX_SHOWN_BYTES && text[end] &&
           !ends_line(text[end]))
        end++;

    quoin_text_format(out, "\n%.*s\n", (int)(end - start), text + start);
    for (size_t i = start; i < location.offset; i++) {
        bool continues_utf8 = ((unsigned char)text[i] & 0xc0) == 0x80;
        if (!continues_utf8)
            quoin_text_add(out, text[i] == '\t' ? "\t" : " ");
    }
    quoin_text_add(out, "^");
}

QUOIN_PRINTF(4, 0)
static void describe(quoin_text *out, quoin_location location, const char *severity,
                     const char *format, va_list arguments) {
    if (location.source)
        quoin_text_format(out, "%s:%u:%u: ", location.source->name, location.line,
                          quoin_location_column(location));
    quoin_text_format(out, "%s: ", severity);
    quoin_text_vformat(out, format, arguments);
    if (location.source)
        show_line(out, location);
}

/* Consumes the message. */
static _Noreturn void fail_with_message(quoin_context *context, quoin_text *message) {
    quoin_error *error = message->failed
                             ? quoin_error_no_memory()
                             : quoin_error_create(QUOIN_COMPILE_FAILED, "%s", message->data);
    quoin_text_release(message);
    quoin_raise_error(context, error);
}

void quoin_raise_error(quoin_context *context, quoin_error *error) {
    QUOIN_ASSERT(error && context->arena.escape); /* only inside quoin_context_run */
    context->error = error;
    longjmp(*context->arena.escape, 1);
}

void quoin_raise(quoin_context *context, quoin_location location, const char *format, ...) {
    quoin_text message = {0};
    va_list arguments;
    va_start(arguments, format);
    describe(&message, location, "error", format, arguments);
    va_end(arguments);
    fail_with_message(context, &message);
}

void quoin_warn(quoin_context *context, quoin_location location, const char *format, ...) {
    if (context->ignore_warnings || context->log.size > MAX_LOG_BYTES)
        return;
    quoin_text message = {0};
    va_list arguments;
    va_start(arguments, format);
    if (context->fail_on_warnings)
        describe(&message, location, "error", format, arguments);
    else
        describe(&context->log, location, "warning", format, arguments);
    va_end(arguments);
    if (context->fail_on_warnings)
        fail_with_message(context, &message);
    quoin_text_add(&context->log, "\n");
}

quoin_error *quoin_context_run(quoin_context *context, void (*run)(quoin_context *, void *),
                               void *argument) {
    jmp_buf escape;
    context->arena.escape = &escape;
    context->log.arena = &context->arena;
    context->error = NULL;
    const quoin_modes modes = quoin_modes_reset(); /* constants are folded by the host */
    if (setjmp(escape) == 0)
        run(context, argument);
    else if (!context->error)
        context->error = quoin_error_no_memory();
    quoin_modes_restore(&modes);
    context->arena.escape = NULL;
    return context->error;
}
