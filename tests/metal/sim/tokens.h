/* tokens.h: MSL text as tokens that can be edited in place, keeping every line where it is. */
#ifndef QUOIN_TESTS_METAL_SIM_TOKENS_H
#define QUOIN_TESTS_METAL_SIM_TOKENS_H

#include "sim.h"

/* A word, a number, a literal or one character. An #include or #pragma line is a single token. */
typedef struct sim_token {
    const char *text;
    size_t size;
    size_t partner; /* of an opening bracket, the closing one; otherwise the token itself */
    bool is_word, in_function, removed;
    char *before, *after; /* allocated */
} sim_token;

/* Tokens are numbered from 1 to end - 1. Empty ones stand before and after them. */
typedef struct sim_tokens {
    const char *text;
    sim_token *at;
    size_t end;
} sim_tokens;

sim_tokens sim_tokenize(const char *text);
/* Writes the edited text, and frees the tokens. */
void sim_tokens_finish(sim_tokens *tokens, FILE *out);

/* Whether the token is one of the words, which single spaces separate. */
bool sim_token_is(const sim_token *token, const char *words);
void sim_add(char **text, const char *format, ...) QUOIN_PRINTF(2, 3);
/* Makes the compiler report an error at the token, unless a condition leaves it out. */
void sim_refuse(sim_token *token, const char *message);

/* divisions.c: needs in_function. */
void sim_check_divisions(sim_tokens *tokens);
/* signature.c: turns the kernel whose name is this token into a plain function and an entry. */
void sim_rewrite_kernel(sim_tokens *tokens, size_t name);

#endif
