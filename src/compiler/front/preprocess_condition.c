/* preprocess_condition.c: the arithmetic of #if, in 64 bits. */
#include <errno.h>
#include <stdlib.h>

#include "compiler/front/preprocess_state.h"

typedef struct number {
    uint64_t bits;
    bool is_unsigned;
} number;

typedef struct reader {
    quoin_context *context;
    const quoin_token *token;
    int depth;
} reader;

static const uint8_t precedences[QUOIN_TOKEN_KIND_COUNT] = {
    [QUOIN_TOKEN_QUESTION] = 1,   [QUOIN_TOKEN_OR] = 2,          [QUOIN_TOKEN_AND] = 3,
    [QUOIN_TOKEN_BAR] = 4,        [QUOIN_TOKEN_CARET] = 5,       [QUOIN_TOKEN_AMPERSAND] = 6,
    [QUOIN_TOKEN_EQUAL] = 7,      [QUOIN_TOKEN_NOT_EQUAL] = 7,   [QUOIN_TOKEN_LESS] = 8,
    [QUOIN_TOKEN_GREATER] = 8,    [QUOIN_TOKEN_LESS_EQUAL] = 8,  [QUOIN_TOKEN_GREATER_EQUAL] = 8,
    [QUOIN_TOKEN_SHIFT_LEFT] = 9, [QUOIN_TOKEN_SHIFT_RIGHT] = 9, [QUOIN_TOKEN_PLUS] = 10,
    [QUOIN_TOKEN_MINUS] = 10,     [QUOIN_TOKEN_STAR] = 11,       [QUOIN_TOKEN_SLASH] = 11,
    [QUOIN_TOKEN_PERCENT] = 11,
};
enum { ANY_OPERATOR = 1, NO_OPERATOR = 12 };

static number read_expression(reader *r, int lowest, bool is_evaluated);

static number truth(bool value) {
    return (number){value, false};
}

static void expect(reader *r, quoin_token_kind kind, const char *what) {
    if (r->token->kind != kind)
        quoin_raise(r->context, r->token->location, "expected %s in the condition", what);
    r->token++;
}

static number read_integer(reader *r, const quoin_token *token) {
    const char *text = quoin_arena_copy(&r->context->arena, token->text, token->length);
    char *suffix;
    errno = 0;
    bool is_binary = text[0] == '0' && (text[1] | ' ') == 'b' && (text[2] | 1) == '1';
    uint64_t bits = is_binary ? strtoull(text + 2, &suffix, 2) : strtoull(text, &suffix, 0);
    bool is_unsigned = strpbrk(suffix, "uU") != NULL;
    size_t longs = strspn(suffix + (*suffix == 'u' || *suffix == 'U'), "lL");
    if (errno || longs > 2 || strlen(suffix) != longs + is_unsigned)
        quoin_raise(r->context, token->location, "'%.80s' is not a 64-bit integer", text);
    return (number){bits, is_unsigned || bits > INT64_MAX};
}

static number read_character(reader *r, const quoin_token *token) {
    quoin_text bytes = {.arena = &r->context->arena};
    quoin_token_unescape(r->context, token, &bytes);
    if (bytes.size != 1)
        quoin_raise(r->context, token->location, "a character constant must hold one byte");
    return (number){(uint64_t)(int64_t)(int8_t)bytes.data[0], false};
}

/* operand: number | character | name | '(' expression ')' | ( '+' | '-' | '~' | '!' ) operand */
static number read_operand(reader *r, bool is_evaluated) {
    const quoin_token *token = r->token++;
    number value;
    switch (token->kind) {
    case QUOIN_TOKEN_NUMBER: return read_integer(r, token);
    case QUOIN_TOKEN_CHARACTER: return read_character(r, token);
    case QUOIN_TOKEN_NAME: return truth(quoin_token_spells(token, "true"));
    case QUOIN_TOKEN_LEFT_PAREN:
        value = read_expression(r, ANY_OPERATOR, is_evaluated);
        expect(r, QUOIN_TOKEN_RIGHT_PAREN, "')'");
        return value;
    case QUOIN_TOKEN_BANG: return truth(!read_expression(r, NO_OPERATOR, is_evaluated).bits);
    case QUOIN_TOKEN_PLUS: return read_expression(r, NO_OPERATOR, is_evaluated);
    case QUOIN_TOKEN_MINUS:
    case QUOIN_TOKEN_TILDE:
        value = read_expression(r, NO_OPERATOR, is_evaluated);
        value.bits = ~value.bits + (token->kind == QUOIN_TOKEN_MINUS);
        return value;
    default: quoin_raise(r->context, token->location, "expected a value in the condition");
    }
}

static uint64_t divide(uint64_t a, uint64_t b, bool is_unsigned) {
    if (b == 0)
        return 0;
    if (is_unsigned)
        return a / b;
    return b == UINT64_MAX ? 0 - a : (uint64_t)((int64_t)a / (int64_t)b);
}

static number shift_right(number a, uint64_t count) {
    uint64_t fill = !a.is_unsigned && a.bits > INT64_MAX ? UINT64_MAX : 0;
    return (number){count < 64 ? ((a.bits ^ fill) >> count) ^ fill : fill, a.is_unsigned};
}

static number apply(quoin_token_kind kind, number left, number right) {
    bool is_unsigned = left.is_unsigned || right.is_unsigned;
    uint64_t a = left.bits, b = right.bits;
    bool is_less = is_unsigned ? a < b : (int64_t)a < (int64_t)b;
    switch (kind) {
    case QUOIN_TOKEN_OR: return truth(a || b);
    case QUOIN_TOKEN_AND: return truth(a && b);
    case QUOIN_TOKEN_EQUAL: return truth(a == b);
    case QUOIN_TOKEN_NOT_EQUAL: return truth(a != b);
    case QUOIN_TOKEN_LESS: return truth(is_less);
    case QUOIN_TOKEN_GREATER: return truth(!is_less && a != b);
    case QUOIN_TOKEN_LESS_EQUAL: return truth(is_less || a == b);
    case QUOIN_TOKEN_GREATER_EQUAL: return truth(!is_less);
    case QUOIN_TOKEN_SHIFT_LEFT: return (number){b < 64 ? a << b : 0, left.is_unsigned};
    case QUOIN_TOKEN_SHIFT_RIGHT: return shift_right(left, b);
    case QUOIN_TOKEN_BAR: return (number){a | b, is_unsigned};
    case QUOIN_TOKEN_CARET: return (number){a ^ b, is_unsigned};
    case QUOIN_TOKEN_AMPERSAND: return (number){a & b, is_unsigned};
    case QUOIN_TOKEN_PLUS: return (number){a + b, is_unsigned};
    case QUOIN_TOKEN_MINUS: return (number){a - b, is_unsigned};
    case QUOIN_TOKEN_STAR: return (number){a * b, is_unsigned};
    case QUOIN_TOKEN_SLASH: return (number){divide(a, b, is_unsigned), is_unsigned};
    default: return (number){a - b * divide(a, b, is_unsigned), is_unsigned};
    }
}

/* expression: operand { operator expression | '?' expression ':' expression } */
static number read_expression(reader *r, int lowest, bool is_evaluated) {
    if (++r->depth > QUOIN_MAX_MACRO_NESTING)
        quoin_raise(r->context, r->token->location, "this condition passes the nesting limit of %d",
                    QUOIN_MAX_MACRO_NESTING);
    number left = read_operand(r, is_evaluated);
    while (precedences[r->token->kind] >= lowest) {
        const quoin_token *token = r->token++;
        if (token->kind == QUOIN_TOKEN_QUESTION) {
            number yes = read_expression(r, ANY_OPERATOR, is_evaluated && left.bits);
            expect(r, QUOIN_TOKEN_COLON, "':'");
            number no = read_expression(r, ANY_OPERATOR, is_evaluated && !left.bits);
            left = (number){left.bits ? yes.bits : no.bits, yes.is_unsigned || no.is_unsigned};
            continue;
        }
        bool is_decided = token->kind == (left.bits ? QUOIN_TOKEN_OR : QUOIN_TOKEN_AND);
        number right =
            read_expression(r, precedences[token->kind] + 1, is_evaluated && !is_decided);
        bool divides = token->kind == QUOIN_TOKEN_SLASH || token->kind == QUOIN_TOKEN_PERCENT;
        if (divides && is_evaluated && right.bits == 0)
            quoin_raise(r->context, token->location, "division by zero in the condition");
        left = apply(token->kind, left, right);
    }
    r->depth--;
    return left;
}

bool quoin_preprocess_condition(quoin_context *context, const quoin_token *tokens) {
    reader r = {.context = context, .token = tokens};
    number value = read_expression(&r, ANY_OPERATOR, true);
    expect(&r, QUOIN_TOKEN_END, "an operator");
    return value.bits != 0;
}
