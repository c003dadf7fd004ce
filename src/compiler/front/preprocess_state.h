/* preprocess_state.h: what the preprocessor's files share.
 *
 * A frame holds the tokens of one macro expansion. Tokens come from the top frame, or from the top
 * file if there is no frame. A macro is marked as expanding exactly while its frame is on the
 * stack. Only macro arguments and #if expressions recurse, each to a limited depth.
 */
#ifndef QUOIN_COMPILER_FRONT_PREPROCESS_STATE_H
#define QUOIN_COMPILER_FRONT_PREPROCESS_STATE_H

#include <string.h>

#include "compiler/front/lexer.h"
#include "compiler/front/preprocess.h"

enum {
    QUOIN_MAX_SOURCE_BYTES = 32 << 20, /* a file counts each time that it is included */
    QUOIN_MAX_INCLUDES = 10000,
    QUOIN_MAX_INCLUDE_DEPTH = 64,
    QUOIN_MAX_TOKENS = 4000000,    /* of the program, and of all macros' definitions */
    QUOIN_MAX_EXPANSION = 8000000, /* tokens copied, and bytes made by # and ## */
    QUOIN_MAX_MACRO_NESTING = 200, /* of calls in arguments, and of #if expressions */
    QUOIN_MAX_MACRO_PARAMETERS = 256
};

typedef enum quoin_macro_kind {
    QUOIN_MACRO_UNDEFINED,
    QUOIN_MACRO_OBJECT,
    QUOIN_MACRO_FUNCTION,
    QUOIN_MACRO_FILE,
    QUOIN_MACRO_LINE,
    QUOIN_MACRO_COUNTER,
    QUOIN_MACRO_QUERY /* __has_include and its like */
} quoin_macro_kind;

typedef struct quoin_macro {
    quoin_macro_kind kind;
    bool is_variadic, is_expanding;
    bool yields;        /* predefined, but a program may define it again without a warning */
    const char *unread; /* a predefined one's definition, until its first use */
    struct quoin_macro *predefined; /* what its name meant before the program began, if anything */
    struct quoin_macro *saved;      /* what "#pragma pop_macro" would give its name */
    size_t parameter_count, body_count;
    quoin_token *body;
    int16_t *parameters; /* for each token of the body: the parameter that it names, or one below */
} quoin_macro;

enum {
    QUOIN_NO_PARAMETER = -1,
    QUOIN_VA_OPT_START = -2, /* the name __VA_OPT__ */
    QUOIN_VA_OPT_END = -3    /* its closing parenthesis */
};

typedef struct quoin_macro_frame {
    quoin_tokens tokens;
    size_t next;
    quoin_macro *macro; /* optional */
    /* It borrows its tokens, and reading past its end gives END instead of the tokens below it. */
    bool is_closed;
} quoin_macro_frame;

/* Where an argument lies among its call's tokens, as written and once expanded. */
typedef struct quoin_macro_argument {
    size_t start, count, expanded_start, expanded_count;
    bool is_expanded;
} quoin_macro_argument;

typedef struct quoin_conditional {
    quoin_location location;
    bool is_skipping, is_settled, has_else; /* settled: no later group is taken */
} quoin_conditional;

/* What all the paths of one file share. */
typedef struct quoin_file_identity {
    bool is_once;    /* it has had a "#pragma once" */
    uint64_t number; /* as a quoin_unit_header's `file`; 0 until it is listed */
} quoin_file_identity;

typedef struct quoin_open_file {
    quoin_lexer lexer;
    const char *path; /* which #line does not change */
    quoin_file_identity *identity;
    size_t outer_conditionals;
    size_t next_folder; /* of the -I folders, where its #include_next starts */
} quoin_open_file;

struct quoin_preprocessor {
    const quoin_unit_desc *desc;
    quoin_context *context;
    quoin_names *names;
    const quoin_options *options;
    bool in_library; /* only predefined macros are seen */
    bool in_condition;

    quoin_open_file files[QUOIN_MAX_INCLUDE_DEPTH + 1];
    size_t file_count, include_count;
    size_t source_bytes, read_bytes; /* of each inclusion, and of each path or name */
    quoin_text *inputs;
    quoin_names headers, paths, identities; /* their entries are preprocess_files.c's */
    uint64_t numbered_files;
    quoin_unit_headers used;
    QUOIN_LIST(quoin_conditional) conditionals;

    QUOIN_LIST(quoin_macro_frame) frames;
    QUOIN_LIST(quoin_macro_argument) arguments; /* of the calls in progress */
    QUOIN_LIST(quoin_tokens) spare_lists;
    quoin_token lookahead; /* END: none */
    size_t expansion, nesting, defined_tokens;
    uint32_t counter;
    uint8_t packing; /* as in a token */
    QUOIN_LIST(uint8_t) pushed_packings;
};

/* ---- preprocess.c ---- */

/* Reads the next token of the open files, and handles directives. Returns false, with no token, if
 * a directive has pushed a frame that must be read first. */
bool quoin_preprocess_read(quoin_preprocessor *pp, quoin_token *token);

/* ---- preprocess_files.c ---- */

void quoin_preprocess_open(quoin_preprocessor *pp, const quoin_unit_desc *desc);
/* The header's name has its quotes or angle brackets. is_next is for #include_next. */
void quoin_preprocess_include(quoin_preprocessor *pp, const quoin_token *header, bool is_next);
bool quoin_preprocess_has_include(quoin_preprocessor *pp, const quoin_token *header);

/* ---- preprocess_query.c ---- */

/* The value of a QUERY macro. */
bool quoin_preprocess_query(quoin_preprocessor *pp, const quoin_token *query,
                            const quoin_tokens *argument);

/* ---- preprocess_define.c ---- */

/* NULL unless the token names a macro that is defined. */
quoin_macro *quoin_macro_find(const quoin_preprocessor *pp, const quoin_token *token);
/* Each takes the tokens after the directive's name, with an END after them. */
void quoin_macro_define(quoin_preprocessor *pp, const quoin_token *tokens, size_t count);
void quoin_macro_undefine(quoin_preprocessor *pp, const quoin_token *tokens);
/* Takes the words of "#pragma push_macro" or "#pragma pop_macro". */
void quoin_macro_save_or_restore(quoin_preprocessor *pp, const quoin_token *words);
/* Gives a predefined macro its body. */
void quoin_macro_read(quoin_preprocessor *pp, quoin_macro *macro);
/* The lexer's remaining tokens. An END follows them, which is not counted. The caller returns the
 * list with quoin_preprocess_give_list. */
quoin_tokens quoin_preprocess_line(quoin_preprocessor *pp, quoin_lexer *lexer);

/* ---- preprocess_expand.c ---- */

/* Counts work toward QUOIN_MAX_EXPANSION. */
void quoin_preprocess_charge(quoin_preprocessor *pp, quoin_location location, size_t amount);
/* An empty list that reuses the memory of those given back. */
quoin_tokens quoin_preprocess_take_list(quoin_preprocessor *pp);
void quoin_preprocess_give_list(quoin_preprocessor *pp, quoin_tokens list);
/* Appends the tokens' spellings, with a space where they had any. */
void quoin_preprocess_spell(quoin_text *text, const quoin_token *tokens, size_t count);
/* The next token, with macros expanded. */
void quoin_preprocess_next(quoin_preprocessor *pp, quoin_token *token);
/* Expands the tokens in isolation from what follows them, and appends the result. */
void quoin_preprocess_expand(quoin_preprocessor *pp, quoin_token *tokens, size_t count,
                             quoin_tokens *out);

/* ---- preprocess_condition.c ---- */

/* The value of an expanded #if expression, which ends in an END token. */
bool quoin_preprocess_condition(quoin_context *context, const quoin_token *tokens);

/* ---- preprocess_predefined.c ---- */

void quoin_preprocess_predefine(quoin_preprocessor *pp, const quoin_target *target);

static inline bool quoin_token_spells(const quoin_token *token, const char *word) {
    return token->name && *token->name->text == *word && strcmp(token->name->text, word) == 0;
}

#endif
