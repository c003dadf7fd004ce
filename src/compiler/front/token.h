/* token.h: what the lexer and the preprocessor hand to the parser. All of it lives in the arena. */
#ifndef QUOIN_COMPILER_FRONT_TOKEN_H
#define QUOIN_COMPILER_FRONT_TOKEN_H

#include "compiler/context.h"

/* One identifier's spelling: equal spellings are the same object. */
typedef struct quoin_name {
    const char *text; /* NUL-terminated */
    uint32_t length, hash;
    struct quoin_name *next;       /* in its hash bucket */
    struct quoin_macro *macro;     /* the preprocessor's */
    struct quoin_meaning *meaning; /* the parser's */
    void *entry;                   /* in a table of other things than identifiers */
} quoin_name;

/* A zeroed table is empty. */
typedef struct quoin_names {
    quoin_name **buckets;
    size_t bucket_count, count;
} quoin_names;

quoin_name *quoin_name_intern(quoin_context *context, quoin_names *names, const char *text,
                              size_t length);
/* NULL if it was never interned. */
quoin_name *quoin_name_find(const quoin_names *names, const char *text, size_t length);

/* clang-format off */
#define QUOIN_PUNCTUATORS(X) \
    X(LEFT_PAREN, "(")     X(RIGHT_PAREN, ")")     X(LEFT_BRACKET, "[")   X(RIGHT_BRACKET, "]") \
    X(LEFT_BRACE, "{")     X(RIGHT_BRACE, "}")     X(DOT, ".")            X(ARROW, "->") \
    X(INCREMENT, "++")     X(DECREMENT, "--")      X(TILDE, "~")          X(BANG, "!") \
    X(STAR, "*")           X(SLASH, "/")           X(PERCENT, "%")        X(PLUS, "+") \
    X(MINUS, "-")          X(SHIFT_LEFT, "<<")     X(SHIFT_RIGHT, ">>")   X(AMPERSAND, "&") \
    X(CARET, "^")          X(BAR, "|")             X(LESS, "<")           X(GREATER, ">") \
    X(LESS_EQUAL, "<=")    X(GREATER_EQUAL, ">=")  X(EQUAL, "==")         X(NOT_EQUAL, "!=") \
    X(AND, "&&")           X(OR, "||")             X(QUESTION, "?")       X(COLON, ":") \
    X(SEMICOLON, ";")      X(COMMA, ",")           X(ELLIPSIS, "...")     X(ASSIGN, "=") \
    X(STAR_ASSIGN, "*=")   X(SLASH_ASSIGN, "/=")   X(PERCENT_ASSIGN, "%=") \
    X(PLUS_ASSIGN, "+=")   X(MINUS_ASSIGN, "-=")   X(SHIFT_LEFT_ASSIGN, "<<=") \
    X(SHIFT_RIGHT_ASSIGN, ">>=")                   X(AMPERSAND_ASSIGN, "&=") \
    X(CARET_ASSIGN, "^=")  X(BAR_ASSIGN, "|=")     X(HASH, "#")           X(HASH_HASH, "##")

typedef enum quoin_token_kind {
    QUOIN_TOKEN_END,
    QUOIN_TOKEN_NAME,      /* keywords too; '$' counts as a letter */
    QUOIN_TOKEN_NUMBER,    /* a preprocessing number, not yet checked */
    QUOIN_TOKEN_CHARACTER, /* with its quotes and escapes */
    QUOIN_TOKEN_STRING,    /* likewise; the parser joins neighbours */
    QUOIN_TOKEN_OTHER,     /* a byte that begins no token: the parser refuses it */
    /* "#pragma unroll" or its _Pragma. The count's tokens follow, if any, with macros expanded,
     * and then PRAGMA_END. "#pragma nounroll" has the count 1. */
    QUOIN_TOKEN_PRAGMA_UNROLL,
    QUOIN_TOKEN_PRAGMA_END,
    /* "#pragma OPENCL FP_CONTRACT": ON or DEFAULT, and OFF. No other pragma leaves a token. */
    QUOIN_TOKEN_CONTRACT_ON,
    QUOIN_TOKEN_CONTRACT_OFF,
#define X(id, spelling) QUOIN_TOKEN_##id,
    QUOIN_PUNCTUATORS(X)
#undef X
    QUOIN_TOKEN_KIND_COUNT
} quoin_token_kind;
/* clang-format on */

typedef struct quoin_token {
    uint8_t kind;            /* quoin_token_kind */
    uint8_t flags;           /* the preprocessor's */
    uint8_t packing;         /* the bytes of the "#pragma pack" in force, or 0 */
    uint32_t length;         /* of text */
    const char *text;        /* the spelling, without line splices; not NUL-terminated */
    quoin_name *name;        /* of a NAME, else NULL */
    quoin_location location; /* a token from a macro's body has the place of the macro's use */
} quoin_token;

typedef QUOIN_LIST(quoin_token) quoin_tokens;

void quoin_append_utf8(quoin_text *bytes, uint32_t code);
/* Appends the bytes that a CHARACTER or STRING stands for, or ends the run at a bad escape. */
void quoin_token_unescape(quoin_context *context, const quoin_token *token, quoin_text *bytes);

#endif
