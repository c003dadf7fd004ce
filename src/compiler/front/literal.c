/* literal.c: numbers, characters and strings. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/front/syntax.h"

static unsigned digit_value(char c) {
    if (c >= '0' && c <= '9')
        return (unsigned)(c - '0');
    c |= 0x20;
    return c >= 'a' && c <= 'f' ? (unsigned)(c - 'a' + 10) : 16;
}

static _Noreturn void refuse(quoin_parser *p, const char *text, const char *problem) {
    QUOIN_RAISE(p, p->builder.location, "the number '%.40s' %s", text, problem);
}

static const quoin_value *integer(quoin_parser *p, const char *text, const char *digits,
                                  unsigned base) {
    uint64_t value = 0;
    const char *next = digits;
    for (; digit_value(*next) < base; next++) {
        if (value > (UINT64_MAX - digit_value(*next)) / base)
            refuse(p, text, "does not fit in 64 bits");
        value = value * base + digit_value(*next);
    }
    bool is_unsigned = false, is_long = false, is_valid = next != digits;
    for (; *next && is_valid; next++) {
        bool *flag = (*next | 0x20) == 'u' ? &is_unsigned : (*next | 0x20) == 'l' ? &is_long : NULL;
        is_valid = flag && !*flag;
        if (is_valid)
            *flag = true;
        next += flag == &is_long && next[1] == next[0];
    }
    if (!is_valid)
        refuse(p, text, "is malformed");

    quoin_ckind kind = !is_unsigned && value <= INT64_MAX ? QUOIN_C_LONG : QUOIN_C_ULONG;
    if (!is_long && !is_unsigned && value <= INT32_MAX)
        kind = QUOIN_C_INT;
    else if (!is_long && (is_unsigned || base != 10) && value <= UINT32_MAX)
        kind = QUOIN_C_UINT;
    return quoin_value_integer(p, kind, value);
}

/* Rewrites the number so that it has no decimal point, since strtod reads that by the process's
 * locale. Returns the suffix. */
static const char *remove_point(quoin_parser *p, const char *text, bool is_hex, quoin_text *out) {
    enum { MAX_EXPONENT = 100000000 };
    const char *next = text + (is_hex ? 2 : 0);
    long long exponent = 0;
    bool has_point = false;
    quoin_text_add(out, is_hex ? "0x" : "");
    size_t prefix = out->size;
    for (; digit_value(*next) < (is_hex ? 16u : 10u) || (*next == '.' && !has_point); next++) {
        if (*next == '.') {
            has_point = true;
            continue;
        }
        quoin_text_append(out, next, 1);
        exponent -= has_point ? (is_hex ? 4 : 1) : 0;
    }
    bool has_exponent = (*next | 0x20) == (is_hex ? 'p' : 'e');
    if (out->size == prefix || (is_hex && !has_exponent))
        refuse(p, text, "is malformed");
    if (has_exponent) {
        bool is_negative = *++next == '-';
        next += *next == '-' || *next == '+';
        if (digit_value(*next) >= 10)
            refuse(p, text, "has no digits in its exponent");
        long long written = 0;
        for (; digit_value(*next) < 10; next++)
            written = QUOIN_MIN(written * 10 + digit_value(*next), MAX_EXPONENT);
        exponent += is_negative ? -written : written;
    }
    quoin_text_format(out, "%c%lld", is_hex ? 'p' : 'e', exponent);
    return next;
}

static const quoin_value *real(quoin_parser *p, const char *text, bool is_hex) {
    quoin_text plain = {.arena = p->arena};
    const char *suffix = remove_point(p, text, is_hex, &plain);
    int letter = *suffix ? *suffix | 0x20 : 0;
    if (letter && (suffix[1] || !strchr("fhl", letter)))
        refuse(p, text, "is malformed");
    if (letter == 'l') {
        quoin_warn(p->context, p->builder.location,
                   "'%.40s' is read without its suffix, since 'long double' is unsupported", text);
        letter = 0;
    }

    bool has_double = (p->target.features & QUOIN_TARGET_DOUBLE) &&
                      (p->in_library || !p->options.single_precision_constants);
    bool is_float = letter == 'f' || (!letter && !has_double);
    double value = is_float ? strtof(plain.data, NULL) : strtod(plain.data, NULL);
    if (isinf(value) && !p->in_library)
        quoin_warn(p->context, p->builder.location, "'%.40s' is too large for a %s", text,
                   is_float ? "float" : "double");
    const quoin_ctype *type = quoin_scalar_type(p, is_float ? QUOIN_C_FLOAT : QUOIN_C_DOUBLE);
    const quoin_value *result =
        quoin_value_of(p, type, quoin_ir_real(&p->builder, quoin_ctype_ir(type), value));
    return letter == 'h' ? quoin_convert(p, result, quoin_scalar_type(p, QUOIN_C_HALF)) : result;
}

const quoin_value *quoin_parse_number(quoin_parser *p) {
    const quoin_token *token = quoin_advance(p);
    const char *text = quoin_arena_copy(p->arena, token->text, token->length);
    int prefix = text[0] == '0' ? text[1] | 0x20 : 0;
    if (strpbrk(text, prefix == 'x' ? ".pP" : ".eE"))
        return real(p, text, prefix == 'x');
    if (prefix == 'x' || prefix == 'b')
        return integer(p, text, text + 2, prefix == 'x' ? 16 : 2);
    return integer(p, text, text, text[0] == '0' ? 8 : 10);
}

const quoin_value *quoin_parse_character(quoin_parser *p) {
    const quoin_token *token = quoin_advance(p);
    quoin_text bytes = {.arena = p->arena};
    quoin_token_unescape(p->context, token, &bytes);
    if (bytes.size == 0 || bytes.size > 4)
        QUOIN_RAISE(p, token->location, "a character constant holds 1 to 4 bytes, not %zu",
                    bytes.size);
    uint32_t value = 0;
    for (size_t i = 0; i < bytes.size; i++)
        value = value << 8 | (unsigned char)bytes.data[i];
    if (bytes.size == 1 && value >= 0x80)
        value -= 0x100;
    return quoin_value_integer(p, QUOIN_C_INT, value);
}

quoin_text quoin_parse_string_bytes(quoin_parser *p) {
    quoin_text bytes = {.arena = p->arena};
    while (quoin_at(p, QUOIN_TOKEN_STRING))
        quoin_token_unescape(p->context, quoin_advance(p), &bytes);
    return bytes;
}

const quoin_value *quoin_string_value(quoin_parser *p, const char *text, size_t size,
                                      quoin_location location) {
    quoin_ir_root *root = quoin_ir_root_create(p->context, p->module, QUOIN_ROOT_TABLE, "a string");
    root->location = location;
    quoin_qualified declared = {.type = quoin_scalar_type(p, QUOIN_C_CHAR),
                                .space = QUOIN_SPACE_CONSTANT};
    declared.type = quoin_ctype_array(&p->types, declared, size + 1);
    uint8_t *bytes;
    quoin_table_reserve(p, root, declared.type, &bytes);
    memcpy(bytes, text, size);
    return quoin_value_in_root(p, declared, root);
}

const quoin_value *quoin_parse_string(quoin_parser *p) {
    quoin_location location = p->token->location;
    quoin_text text = quoin_parse_string_bytes(p);
    return quoin_string_value(p, quoin_text_string(&text), text.size, location);
}
