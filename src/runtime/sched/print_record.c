#include "runtime/sched/print_record.h"

#include <stdio.h>
#include <string.h>

#include "base/modes.h"
#include "runtime/sched/staging.h"

enum { PRINT_WORDS = (QUOIN_PRINT_BYTES - sizeof(quoin_abi_print)) / sizeof(uint64_t) };

void quoin_print_record_start(quoin_region record) {
    memset(quoin_region_host(record), 0, record.size);
    ((quoin_abi_print *)quoin_region_host(record))->capacity = PRINT_WORDS;
}

void quoin_print_record_discard(const quoin_dispatch *dispatch) {
    if (dispatch->print.page)
        ((quoin_abi_print *)quoin_region_host(dispatch->print))->used = 0;
}

/* What is left to print of one call: its values with their types, and the bytes of its strings. */
typedef struct call {
    const char *types;
    const uint64_t *values, *strings, *end;
} call;

/* Reads a width or a precision. A '*' takes a value, unless the conversion needs the last one. */
static int read_count(call *c, const char **cursor) {
    long count;
    if (**cursor == '*') {
        ++*cursor;
        count = c->types[1] ? (int32_t)*c->values++ : 0;
        c->types += c->types[1] != 0;
    } else {
        for (count = 0; **cursor >= '0' && **cursor <= '9'; ++*cursor)
            count = QUOIN_MIN(count * 10 + (**cursor - '0'), QUOIN_ABI_MAX_FIELD_BYTES);
    }
    return (int)QUOIN_MAX(QUOIN_MIN(count, QUOIN_ABI_MAX_FIELD_BYTES), -QUOIN_ABI_MAX_FIELD_BYTES);
}

static void print_string(quoin_text *text, call *c, int width, uint64_t length) {
    length = QUOIN_MIN(length, QUOIN_ABI_MAX_FIELD_BYTES);
    length = QUOIN_MIN(length, (size_t)(c->end - c->strings) * sizeof *c->strings);
    quoin_text_format(text, "%*.*s", width, (int)length, length ? (const char *)c->strings : "");
    c->strings += (length + sizeof *c->strings - 1) / sizeof *c->strings;
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"

/* Formats one value, and returns what follows its conversion. The format given to the C library
 * is built here from known characters, with a length and a letter that suit the value. */
static const char *print_value(quoin_text *text, const char *conversion, call *c) {
    enum { MAX_HEAD = 20 };
    size_t head = 1 + strspn(conversion + 1, "-+ #0");
    const char *rest = conversion + head;
    int width = read_count(c, &rest), precision = -1;
    if (*rest == '.') {
        rest++;
        precision = read_count(c, &rest);
    }
    size_t shorts = strspn(rest, "h");
    char letter = rest[shorts], type = *c->types++;
    uint64_t word = *c->values++;
    if (!letter)
        return rest + shorts;

    char format[MAX_HEAD + sizeof "*.*lld"];
    int kept = (int)QUOIN_MIN(head, MAX_HEAD);
    if (width > 0 && memchr(conversion, '-', head))
        width = -width;
    if (type == 'f' || type == 'd') {
        float narrow;
        double value;
        uint32_t bits = (uint32_t)word;
        memcpy(&narrow, &bits, sizeof narrow);
        memcpy(&value, &word, sizeof value);
        snprintf(format, sizeof format, "%.*s*.*%c", kept, conversion,
                 strchr("aAeEfFgG", letter) ? letter : 'g');
        quoin_text_format(text, format, width, precision, type == 'f' ? (double)narrow : value);
    } else if (letter == 's') {
        print_string(text, c, width, (uint32_t)word);
    } else if (letter == 'c') {
        quoin_text_format(text, "%*c", width, (int)(unsigned char)word);
    } else if (letter == 'p') {
        quoin_text_format(text, "0x%llx", (unsigned long long)word);
    } else {
        unsigned bits = shorts > 1 ? 8 : shorts ? 16 : type == 'l' ? 64 : 32;
        uint64_t sign = 1ull << (bits - 1), value = word & (sign | (sign - 1));
        bool is_signed = !strchr("ouxX", letter);
        snprintf(format, sizeof format, "%.*s*.*ll%c", kept, conversion, is_signed ? 'd' : letter);
        if (is_signed)
            quoin_text_format(text, format, width, precision, (long long)((value ^ sign) - sign));
        else
            quoin_text_format(text, format, width, precision, (unsigned long long)value);
    }
    return rest + shorts + 1;
}

#pragma GCC diagnostic pop

static void print_call(quoin_text *text, const char *format, call *c) {
    for (const char *rest = format; *rest;) {
        size_t plain = strcspn(rest, "%");
        quoin_text_append(text, rest, plain);
        rest += plain;
        if (*rest && (rest[1] == '%' || !*c->types)) {
            quoin_text_add(text, "%");
            rest += rest[1] == '%' ? 2 : 1;
        } else if (*rest) {
            rest = print_value(text, rest, c);
        }
    }
}

void quoin_print_record_deliver(quoin_device *device, const quoin_dispatch *dispatch,
                                const char *kernel) {
    quoin_assert_unlocked();
    if (!dispatch->print.page)
        return;
    const quoin_manifest *manifest = dispatch->pipeline->manifest;
    const quoin_abi_print *record = (const quoin_abi_print *)quoin_region_host(dispatch->print);
    const uint64_t *words = (const uint64_t *)(record + 1);
    size_t count = QUOIN_MIN(record->used, PRINT_WORDS);
    if (!count)
        return;

    quoin_text text = {0};
    quoin_modes modes = quoin_modes_reset(); /* widening a float could flush it, or trap */
    for (size_t at = 0; at < count && words[at] && words[at] <= manifest->format_count;) {
        const quoin_abi_format *format = &manifest->formats[words[at++] - 1];
        size_t values = strlen(format->types);
        if (values > count - at)
            break;
        call c = {format->types, words + at, words + at + values, words + count};
        print_call(&text, format->text, &c);
        at = (size_t)(c.strings - words);
    }
    quoin_modes_restore(&modes);
    QUOIN_DEFER_CANCELLATION;
    if (text.size)
        device->print(device->user, text.data, text.size);
    if (text.failed || record->used > PRINT_WORDS)
        quoin_log(device, QUOIN_LOG_WARNING, "some output of kernel '%s' was dropped: %s", kernel,
                  text.failed ? "the host is out of memory" : "it printed too much in one launch");
    quoin_text_release(&text);
}
