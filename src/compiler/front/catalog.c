/* catalog.c: indexes the builtin library without parsing it.
 *
 * A scan of the lines finds where each definition starts and ends, its marks, and its name, which
 * may contain $ variables. To look a name up, each such pattern is matched against it, by trying
 * each word of each variable. builtins/README.md has the syntax.
 */
#include "compiler/front/catalog.h"

#include <string.h>

extern const quoin_embedded_file quoin_builtin_files[];

enum { UNCHOSEN = UINT8_MAX };

#define INTEGERS "int uint long ulong char uchar short ushort"
#define FLOATS "float double half bfloat"

static const struct {
    const char *name, *words;
} lists[] = {
    {"signed", "int long char short"},
    {"unsigned", "uint ulong uchar ushort"},
    {"integers", INTEGERS},
    {"floats", FLOATS},
    {"numbers", INTEGERS " " FLOATS},
    {"vectors", "2 3 4 8 16"},
    {"widths", "1 2 3 4 8 16"},
    {"writable", "global local private"},
    {"spaces", "global local private constant"},
};

bool quoin_word_is(quoin_word word, const char *text) {
    return strncmp(word.text, text, word.length) == 0 && !text[word.length];
}

quoin_word quoin_word_pasted(quoin_word word) {
    if (word.length == 1 && (word.text[0] == '-' || word.text[0] == '1'))
        word.length = 0;
    return word;
}

static bool starts_name(char c) {
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || c == '$';
}

static bool is_in_word(char c) {
    return starts_name(c) || (c >= '0' && c <= '9') || c == '-';
}

/* Skips white space, and takes the word after it, which may be empty. */
static quoin_word take_word(const char **cursor) {
    const char *start = *cursor;
    while (*start == ' ' || *start == '\n')
        start++;
    for (*cursor = start; is_in_word(**cursor);)
        ++*cursor;
    return (quoin_word){start, (size_t)(*cursor - start)};
}

/* ---- Scanning ---- */

static const char *past(const char *text, char c) {
    const char *found = strchr(text, c);
    return found ? found + 1 : text + strlen(text);
}

/* Returns what follows the marks. */
static const char *read_marks(quoin_definition *definition, const char *text) {
    for (;;) {
        quoin_word mark = take_word(&text);
        if (quoin_word_is(mark, "__lanewise")) {
            definition->is_lanewise = true;
        } else if (quoin_word_is(mark, "__relation")) {
            definition->is_relation = true;
        } else if (quoin_word_is(mark, "__inlined")) {
            definition->is_inlined = true;
        } else if (quoin_word_is(mark, "__yields")) {
            definition->yields = true;
        } else if (quoin_word_is(mark, "__for")) {
            definition->header = text + 1;
            text = past(text, ')');
        } else if (quoin_word_is(mark, "__specialized")) {
            definition->specialized_parameters = (uint32_t)(text[1] - '0');
            text = past(text, ')');
        } else if (quoin_word_is(mark, "__needs")) {
            text++;
            definition->needs = take_word(&text);
            text = past(text, ')');
        } else {
            return mark.text;
        }
    }
}

static void read_name(quoin_definition *definition, const char *text) {
    while (*text && *text != '[' && *text != '=') {
        quoin_word word = take_word(&text);
        if (word.length) {
            definition->name = word;
        } else if (*text == '*') {
            text++;
        } else if (*text == '(' && (quoin_word_is(definition->name, "__signed") ||
                                    quoin_word_is(definition->name, "__unsigned") ||
                                    quoin_word_is(definition->name, "__wider"))) {
            text = past(text, ')');
            text += strspn(text, ")");
        } else {
            break;
        }
    }
    definition->is_function = *text == '(';
}

static void scan_file(quoin_arena *arena, quoin_catalog *catalog, const quoin_embedded_file *file) {
    quoin_source *source = QUOIN_NEW(arena, quoin_source);
    *source = (quoin_source){file->name, file->text, file->size, true};
    bool is_open = false, follows_blank = false;
    uint32_t line = 1;
    for (const char *text = file->text; *text; text = past(text, '\n'), line++) {
        if (is_open && follows_blank && (starts_name(*text) || *text == '/')) {
            catalog->definitions.items[catalog->definitions.count - 1].end =
                (uint32_t)(text - file->text);
            is_open = false;
        }
        follows_blank = *text == '\n';
        if (is_open || !starts_name(*text))
            continue;
        quoin_definition definition = {.end = (uint32_t)file->size};
        for (const char *start = read_marks(&definition, text); text < start; text++)
            line += *text == '\n';
        definition.start = (quoin_location){source, (uint32_t)(text - file->text), line};
        read_name(&definition, text);
        QUOIN_PUSH(arena, catalog->definitions, definition);
        is_open = true;
    }
}

quoin_catalog *quoin_catalog_create(quoin_arena *arena) {
    quoin_catalog *catalog = QUOIN_NEW(arena, quoin_catalog);
    for (const quoin_embedded_file *file = quoin_builtin_files; file->name; file++)
        scan_file(arena, catalog, file);
    return catalog;
}

quoin_catalog *quoin_catalog_reuse(quoin_catalog *catalog) {
    for (size_t i = 0; catalog && i < catalog->definitions.count; i++)
        catalog->definitions.items[i].tokens = (quoin_tokens){0};
    return catalog;
}

/* ---- Variables ---- */

/* Returns what follows the words. */
static const char *read_words(quoin_arena *arena, quoin_word_list *variable, const char *text) {
    for (quoin_word word = take_word(&text); word.length; word = take_word(&text)) {
        size_t i = 0;
        while (i < QUOIN_COUNT(lists) && !quoin_word_is(word, lists[i].name))
            i++;
        if (i < QUOIN_COUNT(lists))
            read_words(arena, variable, lists[i].words);
        else
            QUOIN_PUSH(arena, variable->words, word);
    }
    return text;
}

void quoin_definition_read_variables(quoin_arena *arena, quoin_definition *definition) {
    const char *text = definition->header;
    definition->header = NULL;
    while (text && definition->variables.count < QUOIN_CATALOG_MAX_VARIABLES) {
        quoin_word_list variable = {.letter = take_word(&text).text[0]};
        text = read_words(arena, &variable, past(text, ':'));
        QUOIN_PUSH(arena, definition->variables, variable);
        text = *text == ',' ? text + 1 : NULL;
    }
}

int quoin_definition_variable(const quoin_definition *definition, char letter) {
    for (size_t i = 0; i < definition->variables.count; i++)
        if (definition->variables.items[i].letter == letter)
            return (int)i;
    return -1;
}

/* ---- Matching ---- */

typedef struct matcher {
    quoin_arena *arena;
    const quoin_definition *definition;
    quoin_choices found;
} matcher;

/* Adds a match for every combination of words for the variables, from this one on, that the name
 * does not determine. */
static void complete(matcher *m, quoin_choice choice, size_t variable) {
    if (variable == m->definition->variables.count) {
        QUOIN_PUSH(m->arena, m->found, choice);
    } else if (choice.words[variable] != UNCHOSEN) {
        complete(m, choice, variable + 1);
    } else {
        for (size_t i = 0; i < m->definition->variables.items[variable].words.count; i++) {
            choice.words[variable] = (uint8_t)i;
            complete(m, choice, variable + 1);
        }
    }
}

static void match(matcher *m, quoin_choice choice, size_t at, const char *name) {
    quoin_word pattern = m->definition->name;
    for (; at < pattern.length && pattern.text[at] != '$'; at++)
        if (pattern.text[at] != *name++)
            return;
    if (at >= pattern.length) {
        if (!*name)
            complete(m, choice, 0);
        return;
    }
    int variable = quoin_definition_variable(m->definition, pattern.text[at + 1]);
    if (variable < 0)
        return;
    const quoin_word_list *list = &m->definition->variables.items[variable];
    uint8_t chosen = choice.words[variable];
    for (size_t i = 0; i < list->words.count; i++) {
        quoin_word word = quoin_word_pasted(list->words.items[i]);
        if ((chosen == UNCHOSEN || chosen == i) && !strncmp(name, word.text, word.length)) {
            choice.words[variable] = (uint8_t)i;
            match(m, choice, at + 2, name + word.length);
        }
    }
}

quoin_choices quoin_definition_match(quoin_arena *arena, quoin_definition *definition,
                                     const char *name) {
    matcher m = {arena, definition, {0}};
    quoin_word pattern = definition->name;
    size_t at = 0;
    while (at < pattern.length && pattern.text[at] != '$' && pattern.text[at] == name[at])
        at++;
    if (at == pattern.length ? name[at] != '\0' : pattern.text[at] != '$')
        return m.found;
    quoin_definition_read_variables(arena, definition);
    quoin_choice choice;
    memset(&choice, UNCHOSEN, sizeof choice);
    match(&m, choice, 0, name);
    return m.found;
}
