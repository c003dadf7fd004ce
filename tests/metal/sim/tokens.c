#include "tokens.h"

#include <ctype.h>
#include <stdarg.h>

enum { PADDING = 8, MAX_NESTING = 1024 };

static const char *skip_blanks(const char *p) {
    for (;;) {
        if (isspace((unsigned char)*p) || (p[0] == '\\' && p[1] == '\n')) {
            p++;
        } else if (p[0] == '/' && p[1] == '/') {
            p += strcspn(p, "\n");
        } else if (p[0] == '/' && p[1] == '*') {
            const char *close = strstr(p + 2, "*/");
            p = close ? close + 2 : p + strlen(p);
        } else {
            return p;
        }
    }
}

static size_t token_size(const char *p) {
    size_t size = 1;
    if (*p == '#') {
        const char *word = p + 1 + strspn(p + 1, " \t");
        if (strncmp(word, "include", 7) == 0 || strncmp(word, "pragma", 6) == 0)
            return strcspn(p, "\n");
    } else if (*p == '"' || *p == '\'') {
        while (p[size] && p[size] != *p && p[size] != '\n')
            size += p[size] == '\\' && p[size + 1] ? 2 : 1;
        size += p[size] == *p;
    } else if (isalnum((unsigned char)*p) || *p == '_') {
        while (isalnum((unsigned char)p[size]) || p[size] == '_' ||
               (p[size] == '.' && isdigit((unsigned char)*p)))
            size++;
    }
    return size;
}

sim_tokens sim_tokenize(const char *text) {
    sim_tokens tokens = {.text = text};
    size_t count = 0, open[MAX_NESTING], depth = 0;
    for (const char *p = skip_blanks(text); *p; p = skip_blanks(p + token_size(p)))
        count++;
    tokens.end = count + 1;
    tokens.at = sim_alloc((tokens.end + PADDING) * sizeof *tokens.at);
    const char *p = text;
    for (size_t i = 0; i < tokens.end + PADDING; i++) {
        sim_token *token = &tokens.at[i];
        bool is_real = i > 0 && i < tokens.end;
        p = is_real ? skip_blanks(p) : p;
        *token = (sim_token){.text = p, .size = is_real ? token_size(p) : 0, .partner = i};
        token->is_word = is_real && (isalpha((unsigned char)*p) || *p == '_');
        if (is_real && strchr("([{", *p) && depth < MAX_NESTING)
            open[depth++] = i;
        else if (is_real && strchr(")]}", *p) && depth > 0)
            tokens.at[open[--depth]].partner = i;
        p += token->size;
    }
    return tokens;
}

void sim_tokens_finish(sim_tokens *tokens, FILE *out) {
    const char *written = tokens->text;
    for (sim_token *token = tokens->at; token < tokens->at + tokens->end + PADDING; token++) {
        fwrite(written, 1, (size_t)(token->text - written), out);
        if (token->before)
            fputs(token->before, out);
        if (!token->removed)
            fwrite(token->text, 1, token->size, out);
        if (token->after)
            fputs(token->after, out);
        written = token->text + token->size;
        free(token->before);
        free(token->after);
    }
    fprintf(out, "%s\n", written);
    free(tokens->at);
}

bool sim_token_is(const sim_token *token, const char *words) {
    while (token->size && *words) {
        size_t size = strcspn(words, " ");
        if (size == token->size && memcmp(words, token->text, size) == 0)
            return true;
        words += size + (words[size] == ' ');
    }
    return false;
}

void sim_add(char **text, const char *format, ...) {
    char *addition, *joined;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&addition, format, arguments);
    va_end(arguments);
    SIM_REQUIRE(size >= 0 && asprintf(&joined, "%s%s", *text ? *text : "", addition) >= 0,
                "the simulator is out of memory");
    free(addition);
    free(*text);
    *text = joined;
}

void sim_refuse(sim_token *token, const char *message) {
    sim_add(&token->before, " _Pragma(\"GCC error \\\"%s\\\"\") ", message);
}
