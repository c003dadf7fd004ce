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

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"

/* Formats one value, and returns what follows its conversion. The format given to the C library
 * is built here from known characters, with a length and a letter that suit the value. */
static const char *print_value(quoin_text *text, const char *conversion, char type, uint64_t word) {
    size_t head = 1 + strspn(conversion + 1, "-+ #0");
    head += strspn(conversion + head, "0123456789");
    if (conversion[head] == '.')
        head += 1 + strspn(conversion + head + 1, "0123456789");
    size_t shorts = strspn(conversion + head, "h");
    char letter = conversion[head + shorts];
    if (!letter)
        return conversion + head + shorts;

    char format[48];
    int kept = head + 4 < sizeof format ? (int)head : 1;
    if (type == 'f' || type == 'd') {
        float narrow;
        double value;
        uint32_t bits = (uint32_t)word;
        memcpy(&narrow, &bits, sizeof narrow);
        memcpy(&value, &word, sizeof value);
        snprintf(format, sizeof format, "%.*s%c", kept, conversion,
                 strchr("aAeEfFgG", letter) ? letter : 'g');
        quoin_text_format(text, format, type == 'f' ? (double)narrow : value);
    } else if (letter == 'c') {
        snprintf(format, sizeof format, "%.*sc", kept, conversion);
        quoin_text_format(text, format, (int)(unsigned char)word);
    } else if (letter == 'p') {
        quoin_text_format(text, "0x%llx", (unsigned long long)word);
    } else {
        unsigned bits = shorts > 1 ? 8 : shorts ? 16 : type == 'l' ? 64 : 32;
        uint64_t sign = 1ull << (bits - 1), value = word & (sign | (sign - 1));
        bool is_signed = !strchr("ouxX", letter);
        snprintf(format, sizeof format, "%.*sll%c", kept, conversion, is_signed ? 'd' : letter);
        if (is_signed)
            quoin_text_format(text, format, (long long)((value ^ sign) - sign));
        else
            quoin_text_format(text, format, (unsigned long long)value);
    }
    return conversion + head + shorts + 1;
}

#pragma GCC diagnostic pop

static void print_call(quoin_text *text, const quoin_abi_format *format, const uint64_t *words) {
    const char *types = format->types;
    for (const char *rest = format->text; *rest;) {
        size_t plain = strcspn(rest, "%");
        quoin_text_append(text, rest, plain);
        rest += plain;
        if (*rest && (rest[1] == '%' || !*types)) {
            quoin_text_add(text, "%");
            rest += rest[1] == '%' ? 2 : 1;
        } else if (*rest) {
            rest = print_value(text, rest, *types++, *words++);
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
        print_call(&text, format, words + at);
        at += values;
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
