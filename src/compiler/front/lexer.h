/* lexer.h: bytes -> preprocessing tokens.
 *
 * Line splices, trigraphs and the three kinds of line end are resolved while reading, so a
 * location's offset is always one into the text as the user wrote it.
 */
#ifndef QUOIN_COMPILER_FRONT_LEXER_H
#define QUOIN_COMPILER_FRONT_LEXER_H

#include "compiler/front/token.h"

/* A token's flags. */
enum {
    QUOIN_TOKEN_AFTER_SPACE = 1 << 0,
    QUOIN_TOKEN_STARTS_LINE = 1 << 1,
    QUOIN_TOKEN_NEVER_EXPAND = 1 << 2 /* a macro's name, met while that macro was expanding */
};

typedef struct quoin_lexer {
    quoin_context *context;
    quoin_names *names;
    quoin_location place; /* the last location whose line was counted */
    uint32_t at, end;
    bool within_line;  /* a token has been read from the current line */
    bool in_directive; /* the end of the line gives an END token, and stays unread */
} quoin_lexer;

/* Reads the source's bytes from start up to the offset end. */
quoin_lexer quoin_lexer_start(quoin_context *context, quoin_names *names, quoin_location start,
                              size_t end);

/* Reads a NUL-terminated text, as a source of its own. Both strings must last. */
quoin_lexer quoin_lexer_of_text(quoin_context *context, quoin_names *names, const char *name,
                                const char *text);

/* An unclosed quote gives an OTHER token, which holds the rest of the line. */
void quoin_lexer_next(quoin_lexer *lexer, quoin_token *token);

/* Reads "name" or <name> as one STRING, if that comes next. */
bool quoin_lexer_header_name(quoin_lexer *lexer, quoin_token *token);

#endif
