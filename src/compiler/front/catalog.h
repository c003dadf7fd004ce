/* catalog.h: where each definition of the builtin library is, by a scan of its text. */
#ifndef QUOIN_COMPILER_FRONT_CATALOG_H
#define QUOIN_COMPILER_FRONT_CATALOG_H

#include "compiler/front/token.h"

enum { QUOIN_CATALOG_MAX_VARIABLES = 8 };

typedef struct quoin_word {
    const char *text; /* not NUL-terminated */
    size_t length;
} quoin_word;

/* One variable of a __for. */
typedef struct quoin_word_list {
    char letter;
    QUOIN_LIST(quoin_word) words;
} quoin_word_list;

typedef struct quoin_definition {
    quoin_location start; /* after the marks */
    uint32_t end;
    quoin_word name;    /* as written, with its $ variables */
    quoin_word needs;   /* empty without the mark */
    const char *header; /* the text after "__for(", until it is parsed into variables */
    QUOIN_LIST(quoin_word_list) variables;
    bool is_function, is_lanewise, is_relation, is_inlined, yields;
    uint32_t specialized_parameters;
    quoin_tokens tokens; /* filled by library.c */
} quoin_definition;

typedef struct quoin_catalog {
    QUOIN_LIST(quoin_definition) definitions;
} quoin_catalog;

quoin_catalog *quoin_catalog_create(quoin_arena *arena);
/* For the next unit: drops the tokens, which hold the last one's names. Accepts NULL. */
quoin_catalog *quoin_catalog_reuse(quoin_catalog *catalog);

/* For each variable of a definition, the position of its word. */
typedef struct quoin_choice {
    uint8_t words[QUOIN_CATALOG_MAX_VARIABLES];
} quoin_choice;

typedef QUOIN_LIST(quoin_choice) quoin_choices;

/* Fills variables from the header, once. */
void quoin_definition_read_variables(quoin_arena *arena, quoin_definition *definition);
/* Every combination of words that gives the definition this name, in the order written. */
quoin_choices quoin_definition_match(quoin_arena *arena, quoin_definition *definition,
                                     const char *name);
/* The variable's position, or -1. */
int quoin_definition_variable(const quoin_definition *definition, char letter);

bool quoin_word_is(quoin_word word, const char *text);
/* The word as it is pasted into a name: "-" and "1" become nothing. */
quoin_word quoin_word_pasted(quoin_word word);

#endif
