#include "compiler/front/token.h"

#include <string.h>

enum { FIRST_BUCKET_COUNT = 1024 };

static void grow(quoin_context *context, quoin_names *names) {
    size_t count = names->bucket_count ? names->bucket_count * 4 : FIRST_BUCKET_COUNT;
    quoin_name **buckets = QUOIN_NEW_ARRAY(&context->arena, quoin_name *, count);
    for (size_t i = 0; i < names->bucket_count; i++) {
        for (quoin_name *name = names->buckets[i], *next; name; name = next) {
            next = name->next;
            name->next = buckets[name->hash & (count - 1)];
            buckets[name->hash & (count - 1)] = name;
        }
    }
    names->buckets = buckets;
    names->bucket_count = count;
}

static uint32_t hash_of(const char *text, size_t length) {
    uint32_t hash = 2166136261U; /* FNV-1a */
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)text[i]) * 16777619U;
    return hash ^ hash >> 16;
}

static quoin_name *find_in(quoin_name *name, uint32_t hash, const char *text, size_t length) {
    for (; name; name = name->next)
        if (name->hash == hash && name->length == length && memcmp(name->text, text, length) == 0)
            return name;
    return NULL;
}

quoin_name *quoin_name_find(const quoin_names *names, const char *text, size_t length) {
    uint32_t hash = hash_of(text, length);
    return names->count
               ? find_in(names->buckets[hash & (names->bucket_count - 1)], hash, text, length)
               : NULL;
}

quoin_name *quoin_name_intern(quoin_context *context, quoin_names *names, const char *text,
                              size_t length) {
    if (names->count == names->bucket_count)
        grow(context, names);
    uint32_t hash = hash_of(text, length);
    quoin_name **bucket = &names->buckets[hash & (names->bucket_count - 1)];
    quoin_name *known = find_in(*bucket, hash, text, length);
    if (known)
        return known;

    quoin_name *name = QUOIN_NEW(&context->arena, quoin_name);
    name->text = quoin_arena_copy(&context->arena, text, length);
    name->length = (uint32_t)length;
    name->hash = hash;
    name->next = *bucket;
    *bucket = name;
    names->count++;
    return name;
}

/* Reads up to limit digits. The value stops growing once it is too large for any escape. */
static size_t read_digits(const char **at, const char *end, uint32_t base, size_t limit,
                          uint32_t *value) {
    static const char digits[] = "0123456789abcdef";
    size_t count = 0;
    for (*value = 0; *at < end && count < limit; ++*at, count++) {
        int c = **at >= 'A' && **at <= 'F' ? **at - 'A' + 'a' : **at;
        const char *digit = memchr(digits, c, base);
        if (!digit)
            break;
        if (*value < 1U << 24)
            *value = *value * base + (uint32_t)(digit - digits);
    }
    return count;
}

static void append_byte(quoin_text *bytes, uint32_t value) {
    quoin_text_append(bytes, &(unsigned char){(unsigned char)value}, 1);
}

void quoin_append_utf8(quoin_text *bytes, uint32_t code) {
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    append_byte(bytes, leads[more] | code >> 6 * more);
    while (more-- > 0)
        append_byte(bytes, 0x80 | (code >> 6 * more & 0x3f));
}

void quoin_token_unescape(quoin_context *context, const quoin_token *token, quoin_text *bytes) {
    static const char letters[] = "abefnrtv\\'\"?", meanings[] = "\a\b\033\f\n\r\t\v\\'\"?";
    const char *at = token->text + 1, *end = token->text + token->length - 1;
    while (at < end) {
        if (*at != '\\') {
            quoin_text_append(bytes, at++, 1);
            continue;
        }
        char c = *++at;
        const char *letter = memchr(letters, c, sizeof letters - 1);
        uint32_t value = 0;
        if (letter) {
            quoin_text_append(bytes, &meanings[letter - letters], 1);
            at++;
        } else if (c == 'u' || c == 'U') {
            size_t count = c == 'u' ? 4 : 8;
            at++;
            if (read_digits(&at, end, 16, count, &value) != count || value > 0x10ffff ||
                (value >= 0xd800 && value < 0xe000))
                quoin_raise(context, token->location, "invalid universal character name");
            quoin_append_utf8(bytes, value);
        } else {
            at += c == 'x';
            if (!read_digits(&at, end, c == 'x' ? 16 : 8, c == 'x' ? SIZE_MAX : 3, &value))
                quoin_raise(context, token->location, "invalid escape sequence '\\%c'", c);
            if (value > 0xff)
                quoin_raise(context, token->location, "escape sequence out of range");
            append_byte(bytes, value);
        }
    }
}
