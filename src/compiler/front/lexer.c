#include "compiler/front/lexer.h"

#include <string.h>

enum { END_OF_TEXT = -1, LONGEST_PUNCTUATOR = 4 };

/* clang-format off */
static const struct {
    char spelling[LONGEST_PUNCTUATOR + 1];
    uint8_t kind;
} punctuators[] = {
#define X(id, spelling) {spelling, QUOIN_TOKEN_##id},
    QUOIN_PUNCTUATORS(X)
    X(LEFT_BRACKET, "<:") X(RIGHT_BRACKET, ":>") X(LEFT_BRACE, "<%") X(RIGHT_BRACE, "%>")
    X(HASH, "%:") X(HASH_HASH, "%:%:")
#undef X
};
/* clang-format on */

static bool is_digit(int c) {
    return c >= '0' && c <= '9';
}

static bool is_letter(int c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$';
}

static bool is_blank(int c) {
    return c == ' ' || c == '\t' || c == '\v' || c == '\f';
}

/* Reads the character at *at and advances it. Resolves trigraphs and line ends. */
static int read_physical(const quoin_lexer *lexer, uint32_t *at) {
    static const char trigraphs[] = "=(/)'<!>-", meanings[] = "#[\\]^{|}~";
    const char *text = lexer->place.source->text;
    if (*at == lexer->end)
        return END_OF_TEXT;
    int c = (unsigned char)text[(*at)++];
    if (c == '\r') {
        *at += *at < lexer->end && text[*at] == '\n';
        return '\n';
    }
    if (c == '?' && lexer->end - *at >= 2 && text[*at] == '?') {
        const char *found = memchr(trigraphs, text[*at + 1], sizeof trigraphs - 1);
        if (found) {
            *at += 2;
            return meanings[found - trigraphs];
        }
    }
    return c;
}

/* The same, past any line splices. Blanks may follow a splice's backslash. */
static int read_char(const quoin_lexer *lexer, uint32_t *at) {
    for (;;) {
        int c = read_physical(lexer, at);
        if (c != '\\')
            return c;
        uint32_t after = *at;
        do
            c = read_physical(lexer, &after);
        while (is_blank(c));
        if (c != '\n')
            return '\\';
        *at = after;
    }
}

static bool accept(const quoin_lexer *lexer, uint32_t *at, int wanted) {
    uint32_t after = *at;
    if (read_char(lexer, &after) != wanted)
        return false;
    *at = after;
    return true;
}

/* The location of an offset. Lines are counted incrementally, so offsets must not decrease. */
static quoin_location locate(quoin_lexer *lexer, uint32_t offset) {
    const char *text = lexer->place.source->text;
    for (uint32_t i = lexer->place.offset; i < offset; i++)
        if (text[i] == '\n' || (text[i] == '\r' && (i + 1 == lexer->end || text[i + 1] != '\n')))
            lexer->place.line++;
    lexer->place.offset = offset;
    return lexer->place;
}

static uint32_t end_of_line(const quoin_lexer *lexer, uint32_t at) {
    for (uint32_t after = at;; at = after) {
        int c = read_char(lexer, &after);
        if (c == '\n' || c == END_OF_TEXT)
            return at;
    }
}

static uint32_t end_of_comment(quoin_lexer *lexer, uint32_t at) {
    for (int c; (c = read_char(lexer, &at)) != END_OF_TEXT;)
        if (c == '*' && accept(lexer, &at, '/'))
            return at;
    quoin_raise(lexer->context, locate(lexer, lexer->at), "this comment has no end");
}

/* Skips white space and comments. Returns whether there were any. */
static bool skip_space(quoin_lexer *lexer) {
    for (bool skipped = false;; skipped = true) {
        uint32_t at = lexer->at;
        int c = read_char(lexer, &at);
        if (c == '\n' && !lexer->in_directive)
            lexer->within_line = false;
        else if (c == '/' && accept(lexer, &at, '/'))
            at = end_of_line(lexer, at);
        else if (c == '/' && accept(lexer, &at, '*'))
            at = end_of_comment(lexer, at);
        else if (!is_blank(c))
            return skipped;
        lexer->at = at;
    }
}

/* Whether a character past ASCII may be in a name. Spaces and signs, which come with text that is
 * pasted from a document, may not. */
static bool is_name_character(uint32_t code) {
    static const uint32_t refused[][2] = {{0x80, 0xa9},     {0xab, 0xb4},         {0xb6, 0xb9},
                                          {0xbb, 0xbf},     {0xd7, 0xd7},         {0xf7, 0xf7},
                                          {0x1680, 0x1680}, {0x180e, 0x180e},     {0x2000, 0x206f},
                                          {0x2190, 0x2bff}, {0x2e00, 0x2e7f},     {0x3000, 0x3003},
                                          {0x3008, 0x3020}, {0xd800, 0xf8ff},     {0xfeff, 0xff20},
                                          {0xfffe, 0xffff}, {0xf0000, UINT32_MAX}};
    for (size_t i = 0; i < QUOIN_COUNT(refused); i++)
        if (code >= refused[i][0] && code <= refused[i][1])
            return false;
    return true;
}

/* Whether the byte just read is a letter, or starts one in UTF-8. If so, moves past that. */
static bool accept_letter(const quoin_lexer *lexer, int first, uint32_t *at) {
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    if (first < 0xc0 || first >= 0xf8)
        return is_letter(first);
    int more = 1 + (first >= 0xe0) + (first >= 0xf0);
    uint32_t code = (uint32_t)first & 0x3fu >> more, after = *at;
    for (int i = 0; i < more; i++) {
        int c = read_char(lexer, &after);
        if (c < 0x80 || c >= 0xc0)
            return false;
        code = code << 6 | ((uint32_t)c & 0x3f);
    }
    if (code < least[more] || !is_name_character(code))
        return false;
    *at = after;
    return true;
}

static uint32_t end_of_word(const quoin_lexer *lexer, uint32_t at, bool is_number) {
    int last = 0;
    for (uint32_t after = at;; at = after) {
        int c = read_char(lexer, &after);
        bool is_sign = (c == '+' || c == '-') && (last == 'e' || last == 'p');
        if (!accept_letter(lexer, c, &after) && !is_digit(c) &&
            !(is_number && (c == '.' || is_sign)))
            return at;
        last = is_letter(c) ? c | 0x20 : 0;
    }
}

/* Stops past the closing character, or else at the end of the line. */
static bool skip_quoted(const quoin_lexer *lexer, uint32_t *at, int closing, bool has_escapes) {
    bool is_escaped = false;
    for (uint32_t after = *at;;) {
        int c = read_char(lexer, &after);
        if (c == '\n' || c == END_OF_TEXT)
            return false;
        *at = after;
        if (c == closing && !is_escaped)
            return true;
        is_escaped = has_escapes && c == '\\' && !is_escaped;
    }
}

/* The longest punctuator that starts with the character just read. */
static quoin_token_kind read_punctuator(const quoin_lexer *lexer, int first, uint32_t *at) {
    quoin_token_kind kind = QUOIN_TOKEN_OTHER;
    uint32_t start = *at;
    for (size_t i = 0; i < QUOIN_COUNT(punctuators); i++) {
        const char *rest = punctuators[i].spelling;
        if (*rest++ != first)
            continue;
        uint32_t after = start;
        while (*rest && accept(lexer, &after, *rest))
            rest++;
        if (!*rest && after >= *at) {
            kind = punctuators[i].kind;
            *at = after;
        }
    }
    return kind;
}

/* Sets the token's text to the bytes up to end, without line splices, and moves past them. */
static void take(quoin_lexer *lexer, quoin_token *token, uint32_t end) {
    token->location = locate(lexer, lexer->at);
    token->text = lexer->place.source->text + lexer->at;
    token->length = end - lexer->at;
    bool is_plain = true;
    for (uint32_t i = 0; i < token->length; i++)
        is_plain &= token->text[i] != '\\' && token->text[i] != '?';
    if (!is_plain && token->length > 1) {
        char *text = quoin_arena_alloc(&lexer->context->arena, token->length, 1);
        token->text = text;
        token->length = 0;
        while (lexer->at < end)
            text[token->length++] = (char)read_char(lexer, &lexer->at);
    }
    lexer->at = end;
}

quoin_lexer quoin_lexer_start(quoin_context *context, quoin_names *names, quoin_location start,
                              size_t end) {
    return (quoin_lexer){.context = context,
                         .names = names,
                         .place = start,
                         .at = start.offset,
                         .end = (uint32_t)end};
}

quoin_lexer quoin_lexer_of_text(quoin_context *context, quoin_names *names, const char *name,
                                const char *text) {
    quoin_source *source = QUOIN_NEW(&context->arena, quoin_source);
    *source = (quoin_source){.name = name, .text = text, .size = strlen(text)};
    return quoin_lexer_start(context, names, (quoin_location){source, 0, 1}, source->size);
}

void quoin_lexer_next(quoin_lexer *lexer, quoin_token *token) {
    *token = (quoin_token){.flags = skip_space(lexer) ? QUOIN_TOKEN_AFTER_SPACE : 0};
    if (!lexer->within_line)
        token->flags |= QUOIN_TOKEN_STARTS_LINE;
    lexer->within_line = true;

    uint32_t at = lexer->at;
    int c = read_char(lexer, &at);
    if (c == END_OF_TEXT || c == '\n') {
        take(lexer, token, lexer->at);
        return;
    }
    /* A token after a splice lies on the later line. */
    if (lexer->place.source->text[lexer->at] == '\\' && lexer->place.source->text[at - 1] == c)
        lexer->at = at - 1;

    uint32_t second = at;
    if (accept_letter(lexer, c, &at)) {
        token->kind = QUOIN_TOKEN_NAME;
        at = end_of_word(lexer, at, false);
    } else if (is_digit(c) || (c == '.' && is_digit(read_char(lexer, &second)))) {
        token->kind = QUOIN_TOKEN_NUMBER;
        at = end_of_word(lexer, at, true);
    } else if (c == '"' || c == '\'') {
        token->kind = c == '"' ? QUOIN_TOKEN_STRING : QUOIN_TOKEN_CHARACTER;
        if (!skip_quoted(lexer, &at, c, true))
            token->kind = QUOIN_TOKEN_OTHER;
    } else {
        token->kind = (uint8_t)read_punctuator(lexer, c, &at);
    }
    take(lexer, token, at);
    if (token->kind == QUOIN_TOKEN_NAME)
        token->name = quoin_name_intern(lexer->context, lexer->names, token->text, token->length);
}

bool quoin_lexer_header_name(quoin_lexer *lexer, quoin_token *token) {
    skip_space(lexer);
    uint32_t at = lexer->at;
    int c = read_char(lexer, &at);
    if ((c != '"' && c != '<') || !skip_quoted(lexer, &at, c == '<' ? '>' : '"', false))
        return false;
    *token = (quoin_token){.kind = QUOIN_TOKEN_STRING};
    take(lexer, token, at);
    return true;
}
