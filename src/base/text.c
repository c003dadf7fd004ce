#include "base/text.h"

#include <string.h>

#include "base/alloc.h"
#include "base/assert.h"
#include "base/modes.h"

/* Ensures capacity for extra bytes and a NUL. */
static bool text_reserve(quoin_text *text, size_t extra) {
    QUOIN_ASSERT(text->data ? text->size < text->capacity : text->size == 0);
    if (text->failed)
        return false;
    if (extra < text->capacity - text->size)
        return true;

    char *data = NULL;
    size_t capacity = QUOIN_MAX(2 * text->capacity, text->size + extra + 64);
    if (extra < SIZE_MAX / 4)
        data = text->arena ? quoin_arena_alloc(text->arena, capacity, 1)
                           : quoin_realloc(text->data, capacity);
    if (!data) {
        text->failed = true;
        return false;
    }
    if (text->arena && text->size)
        memcpy(data, text->data, text->size);
    text->data = data;
    text->capacity = capacity;
    return true;
}

void quoin_text_append(quoin_text *text, const void *bytes, size_t size) {
    if (!text_reserve(text, size))
        return;
    if (size)
        memcpy(text->data + text->size, bytes, size);
    text->size += size;
    text->data[text->size] = '\0';
}

void quoin_text_add(quoin_text *text, const char *string) {
    quoin_text_append(text, string, strlen(string));
}

void quoin_text_vformat(quoin_text *text, const char *format, va_list arguments) {
    if (!text_reserve(text, 0))
        return;
    size_t available = text->capacity - text->size;
    va_list first;
    va_copy(first, arguments);
    int length = quoin_vformat(text->data + text->size, available, format, first);
    va_end(first);

    if (length >= 0 && (size_t)length >= available && text_reserve(text, (size_t)length))
        quoin_vformat(text->data + text->size, (size_t)length + 1, format, arguments);
    text->failed |= length < 0;
    if (!text->failed)
        text->size += (size_t)length;
    text->data[text->size] = '\0';
}

void quoin_text_format(quoin_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    quoin_text_vformat(text, format, arguments);
    va_end(arguments);
}

const char *quoin_text_string(const quoin_text *text) {
    return text->data ? text->data : "";
}

void quoin_text_release(quoin_text *text) {
    if (!text->arena)
        quoin_free(text->data);
    *text = (quoin_text){.arena = text->arena};
}
