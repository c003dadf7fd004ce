/* preprocess.c: directives, and the preprocessor's entry points.
 *
 * Tokens are read from a stack of open files. A '#' at the start of a line is handled at once, with
 * the rest of that line. A stack of conditionals says whether the current group is skipped. All
 * other tokens go to preprocess_expand.c.
 */
#include <stdlib.h>

#include "compiler/front/preprocess_state.h"

enum { MAX_MESSAGE_BYTES = 1000 };

static quoin_open_file *top_file(quoin_preprocessor *pp) {
    return &pp->files[pp->file_count - 1];
}

static bool is_skipping(const quoin_preprocessor *pp) {
    return pp->conditionals.count && pp->conditionals.items[pp->conditionals.count - 1].is_skipping;
}

/* Replaces a line by its expansion, which also has an END after it. */
static void expand_line(quoin_preprocessor *pp, quoin_tokens *line) {
    quoin_tokens expanded = quoin_preprocess_take_list(pp);
    quoin_preprocess_expand(pp, line->items, line->count, &expanded);
    QUOIN_PUSH(&pp->context->arena, expanded, line->items[line->count]);
    expanded.count--;
    quoin_preprocess_give_list(pp, *line);
    *line = expanded;
}

static const char *spell_line(quoin_preprocessor *pp, const quoin_tokens *line) {
    quoin_text text = {.arena = &pp->context->arena};
    quoin_preprocess_spell(&text, line->items, line->count);
    return quoin_text_string(&text);
}

/* ---- Conditionals ---- */

static bool holds(quoin_preprocessor *pp, const quoin_token *directive, quoin_tokens *line) {
    if (strstr(directive->name->text, "def")) {
        bool wants_defined = !strstr(directive->name->text, "ndef");
        if (!line->items->name)
            quoin_raise(pp->context, line->items->location, "expected a macro's name");
        return (quoin_macro_find(pp, line->items) != NULL) == wants_defined;
    }
    pp->in_condition = true;
    expand_line(pp, line);
    pp->in_condition = false;
    return quoin_preprocess_condition(pp->context, line->items);
}

/* False for any other directive. */
static bool handle_conditional(quoin_preprocessor *pp, const quoin_token *directive,
                               quoin_tokens *line) {
    bool is_else = quoin_token_spells(directive, "else");
    bool is_end = quoin_token_spells(directive, "endif");
    if (quoin_token_spells(directive, "if") || quoin_token_spells(directive, "ifdef") ||
        quoin_token_spells(directive, "ifndef")) {
        quoin_conditional opened = {.location = directive->location, .is_settled = is_skipping(pp)};
        QUOIN_PUSH(&pp->context->arena, pp->conditionals, opened);
    } else if (!is_else && !is_end && !quoin_token_spells(directive, "elif") &&
               !quoin_token_spells(directive, "elifdef") &&
               !quoin_token_spells(directive, "elifndef")) {
        return false;
    }
    if (pp->conditionals.count == top_file(pp)->outer_conditionals)
        quoin_raise(pp->context, directive->location, "#%s without #if", directive->name->text);
    if (is_end) {
        pp->conditionals.count--;
        return true;
    }
    quoin_conditional *open = &pp->conditionals.items[pp->conditionals.count - 1];
    if (open->has_else)
        quoin_raise(pp->context, directive->location, "#%s after #else", directive->name->text);
    open->has_else = is_else;
    open->is_skipping = open->is_settled || !(is_else || holds(pp, directive, line));
    open->is_settled |= !open->is_skipping;
    return true;
}

/* ---- Pragmas ---- */

static void push_marker(quoin_preprocessor *pp, quoin_tokens *out, quoin_token_kind kind,
                        const char *text, quoin_location location) {
    quoin_token token = {.kind = (uint8_t)kind,
                         .length = (uint32_t)strlen(text),
                         .text = text,
                         .location = location};
    QUOIN_PUSH(&pp->context->arena, *out, token);
}

/* opencl: 'FP_CONTRACT' ( 'ON' | 'OFF' | 'DEFAULT' ) | 'EXTENSION' name ':' behaviour */
static void handle_opencl_pragma(quoin_preprocessor *pp, const quoin_token *words, size_t count,
                                 quoin_tokens *out) {
    if (quoin_token_spells(words, "FP_CONTRACT")) {
        if (quoin_token_spells(&words[1], "OFF"))
            push_marker(pp, out, QUOIN_TOKEN_CONTRACT_OFF, "#pragma", words->location);
        else if (quoin_token_spells(&words[1], "ON") || quoin_token_spells(&words[1], "DEFAULT"))
            push_marker(pp, out, QUOIN_TOKEN_CONTRACT_ON, "#pragma", words->location);
        else
            quoin_raise(pp->context, words[1].location, "expected ON, OFF or DEFAULT");
    } else if (quoin_token_spells(words, "EXTENSION") && count >= 4 && words[1].name &&
               quoin_token_spells(&words[3], "enable") && !quoin_token_spells(&words[1], "all")) {
        const quoin_macro *macro = words[1].name->macro;
        if (!macro || !macro->predefined)
            quoin_warn(pp->context, words[1].location, "this device has no extension '%s'",
                       words[1].name->text);
    }
}

static uint8_t read_packing(quoin_preprocessor *pp, const quoin_token *number) {
    static const char *const spellings[] = {"0", "1", "2", "4", "8", "16"};
    for (size_t i = 0; i < QUOIN_COUNT(spellings); i++)
        if (number->length == strlen(spellings[i]) &&
            !memcmp(number->text, spellings[i], number->length))
            return (uint8_t)((1u << i) / 2);
    quoin_raise(pp->context, number->location, "#pragma pack takes 1, 2, 4, 8 or 16 bytes");
}

/* pack: '(' [ number | ( 'push' | 'pop' ) [ ',' number ] ] ')' */
static void handle_pack_pragma(quoin_preprocessor *pp, const quoin_token *word) {
    if (word->kind != QUOIN_TOKEN_LEFT_PAREN)
        quoin_raise(pp->context, word->location, "expected '(' after #pragma pack");
    word++;
    bool pushes = quoin_token_spells(word, "push");
    if (pushes || quoin_token_spells(word, "pop")) {
        if (pushes)
            QUOIN_PUSH(&pp->context->arena, pp->pushed_packings, pp->packing);
        else if (pp->pushed_packings.count)
            pp->packing = pp->pushed_packings.items[--pp->pushed_packings.count];
        if ((++word)->kind == QUOIN_TOKEN_COMMA) {
            pp->packing = read_packing(pp, word + 1);
            word += 2;
        }
    } else {
        pp->packing = word->kind == QUOIN_TOKEN_RIGHT_PAREN ? 0 : read_packing(pp, word++);
    }
    if (word->kind != QUOIN_TOKEN_RIGHT_PAREN)
        quoin_raise(pp->context, word->location, "expected ')' in #pragma pack");
}

/* A pragma that concerns the parser leaves tokens for it. They are pushed as a frame, so that they
 * stay in position even inside a macro's argument, and so that their macros expand. */
static void handle_pragma(quoin_preprocessor *pp, quoin_tokens *line) {
    const quoin_token *words = line->items;
    quoin_tokens out = quoin_preprocess_take_list(pp);
    bool never_unroll = quoin_token_spells(words, "nounroll");
    if (never_unroll || quoin_token_spells(words, "unroll")) {
        push_marker(pp, &out, QUOIN_TOKEN_PRAGMA_UNROLL, "#pragma unroll", words->location);
        if (never_unroll)
            push_marker(pp, &out, QUOIN_TOKEN_NUMBER, "1", words->location);
        for (size_t i = 1; !never_unroll && i < line->count; i++)
            QUOIN_PUSH(&pp->context->arena, out, words[i]);
        push_marker(pp, &out, QUOIN_TOKEN_PRAGMA_END, "", words[line->count].location);
    } else if (quoin_token_spells(words, "OPENCL") || quoin_token_spells(words, "STDC")) {
        handle_opencl_pragma(pp, words + 1, line->count - 1, &out);
    } else if (quoin_token_spells(words, "pack")) {
        line->items->name = NULL; /* a macro called pack must not expand */
        line->items->kind = QUOIN_TOKEN_OTHER;
        expand_line(pp, line);
        handle_pack_pragma(pp, line->items + 1);
    } else if (quoin_token_spells(words, "push_macro") || quoin_token_spells(words, "pop_macro")) {
        quoin_macro_save_or_restore(pp, words);
    } else if (quoin_token_spells(words, "once")) {
        top_file(pp)->identity->is_once = true;
    }
    QUOIN_PUSH(&pp->context->arena, pp->frames, (quoin_macro_frame){.tokens = out});
}

/* operator: '_Pragma' '(' string ')' */
static void handle_pragma_operator(quoin_preprocessor *pp, quoin_location location) {
    static const uint8_t kinds[] = {QUOIN_TOKEN_LEFT_PAREN, QUOIN_TOKEN_STRING,
                                    QUOIN_TOKEN_RIGHT_PAREN};
    quoin_token tokens[3];
    for (size_t i = 0; i < 3; i++) {
        quoin_preprocess_next(pp, &tokens[i]);
        if (tokens[i].kind != kinds[i])
            quoin_raise(pp->context, location, "_Pragma takes one string in parentheses");
    }
    quoin_preprocess_charge(pp, location, tokens[1].length);
    char *text = quoin_arena_alloc(&pp->context->arena, tokens[1].length, 1), *to = text;
    for (const char *at = tokens[1].text + 1; at < tokens[1].text + tokens[1].length - 1; at++) {
        at += *at == '\\' && (at[1] == '"' || at[1] == '\\');
        *to++ = *at;
    }
    quoin_lexer lexer = quoin_lexer_of_text(pp->context, pp->names, "<_Pragma>", text);
    quoin_tokens line = quoin_preprocess_line(pp, &lexer);
    for (size_t i = 0; i <= line.count; i++)
        line.items[i].location = location;
    handle_pragma(pp, &line);
    quoin_preprocess_give_list(pp, line);
}

/* ---- The other directives ---- */

/* If the line does not start with a header's name, its macros must expand to one. */
static void handle_include(quoin_preprocessor *pp, quoin_token *header, quoin_tokens *line,
                           bool is_next) {
    if (header->kind == QUOIN_TOKEN_END) {
        quoin_location location = line->items->location;
        expand_line(pp, line);
        quoin_lexer lexer =
            quoin_lexer_of_text(pp->context, pp->names, "<#include>", spell_line(pp, line));
        if (!quoin_lexer_header_name(&lexer, header))
            quoin_raise(pp->context, location, "expected \"file\" or <file>");
        header->location = location;
    }
    quoin_preprocess_include(pp, header, is_next);
}

/* line: digits [ string ] */
static void handle_line(quoin_preprocessor *pp, quoin_tokens *line) {
    quoin_arena *arena = &pp->context->arena;
    expand_line(pp, line);
    const quoin_token *words = line->items;
    const char *digits = quoin_arena_copy(arena, words->text, words->length);
    char *end;
    unsigned long long number = strtoull(digits, &end, 10);
    if (words->kind != QUOIN_TOKEN_NUMBER || *end || number > INT32_MAX)
        quoin_raise(pp->context, words->location, "expected a line number");

    quoin_location *place = &top_file(pp)->lexer.place;
    place->line = (uint32_t)number - 1;
    if (line->count == 1)
        return;
    if (words[1].kind != QUOIN_TOKEN_STRING)
        quoin_raise(pp->context, words[1].location, "expected a file's name in quotes");
    quoin_text name = {.arena = arena};
    quoin_preprocess_charge(pp, words[1].location, words[1].length);
    quoin_token_unescape(pp->context, &words[1], &name);
    quoin_source *renamed = quoin_arena_copy(arena, place->source, sizeof *renamed);
    renamed->name = quoin_text_string(&name);
    place->source = renamed;
}

static void handle_directive(quoin_preprocessor *pp) {
    quoin_lexer *lexer = &top_file(pp)->lexer, before = *lexer;
    quoin_token directive, header = {0};
    lexer->in_directive = true;
    quoin_lexer_next(lexer, &directive);
    bool is_next = quoin_token_spells(&directive, "include_next");
    bool includes = is_next || quoin_token_spells(&directive, "include");
    if (directive.kind == QUOIN_TOKEN_NUMBER)
        *lexer = before; /* another preprocessor's output: "# 12" means "#line 12" */
    else if (includes)
        quoin_lexer_header_name(lexer, &header);
    quoin_tokens line = quoin_preprocess_line(pp, lexer);

    if (handle_conditional(pp, &directive, &line) || is_skipping(pp) ||
        directive.kind == QUOIN_TOKEN_END) {
        quoin_preprocess_give_list(pp, line);
        return;
    }
    if (quoin_token_spells(&directive, "define"))
        quoin_macro_define(pp, line.items, line.count);
    else if (quoin_token_spells(&directive, "undef"))
        quoin_macro_undefine(pp, line.items);
    else if (includes)
        handle_include(pp, &header, &line, is_next);
    else if (quoin_token_spells(&directive, "pragma"))
        handle_pragma(pp, &line);
    else if (quoin_token_spells(&directive, "line") || directive.kind == QUOIN_TOKEN_NUMBER)
        handle_line(pp, &line);
    else if (quoin_token_spells(&directive, "error"))
        quoin_raise(pp->context, directive.location, "#error %.*s", MAX_MESSAGE_BYTES,
                    spell_line(pp, &line));
    else if (quoin_token_spells(&directive, "warning"))
        quoin_warn(pp->context, directive.location, "#warning %.*s", MAX_MESSAGE_BYTES,
                   spell_line(pp, &line));
    else if (!quoin_token_spells(&directive, "ident"))
        quoin_raise(pp->context, directive.location, "unknown directive '#%.*s'",
                    (int)QUOIN_MIN(directive.length, MAX_MESSAGE_BYTES), directive.text);
    quoin_preprocess_give_list(pp, line);
}

bool quoin_preprocess_read(quoin_preprocessor *pp, quoin_token *token) {
    while (!pp->frames.count) {
        quoin_open_file *file = top_file(pp);
        quoin_lexer_next(&file->lexer, token);
        if (token->kind == QUOIN_TOKEN_END) {
            if (pp->conditionals.count > file->outer_conditionals)
                quoin_raise(pp->context,
                            pp->conditionals.items[pp->conditionals.count - 1].location,
                            "this conditional has no #endif");
            if (pp->file_count == 1)
                return true;
            pp->file_count--;
        } else if (token->kind == QUOIN_TOKEN_HASH && (token->flags & QUOIN_TOKEN_STARTS_LINE)) {
            handle_directive(pp);
        } else if (!is_skipping(pp)) {
            return true;
        }
    }
    return false;
}

/* ---- Entry points ---- */

static quoin_tokens read_all(quoin_preprocessor *pp) {
    quoin_tokens out = {0};
    quoin_token token;
    do {
        quoin_preprocess_next(pp, &token);
        if (quoin_token_spells(&token, "_Pragma")) {
            handle_pragma_operator(pp, token.location);
            continue;
        }
        if (token.kind == QUOIN_TOKEN_OTHER && (*token.text == '"' || *token.text == '\''))
            quoin_raise(pp->context, token.location, "this quote has no end on its line");
        if (out.count > QUOIN_MAX_TOKENS)
            quoin_raise(pp->context, token.location, "the program passes the limit of %d tokens",
                        QUOIN_MAX_TOKENS);
        token.packing = pp->in_library ? 0 : pp->packing;
        QUOIN_PUSH(&pp->context->arena, out, token);
    } while (token.kind != QUOIN_TOKEN_END);
    pp->file_count = 0;
    return out;
}

static void define_option(quoin_preprocessor *pp, const char *definition) {
    if (*definition == '-') {
        quoin_name *name =
            quoin_name_intern(pp->context, pp->names, definition + 1, strlen(definition + 1));
        quoin_macro_undefine(pp, &(quoin_token){.name = name});
        return;
    }
    const char *equals = strchr(definition, '=');
    int length = (int)(equals ? (size_t)(equals - definition) : strlen(definition));
    char *text = quoin_arena_format(&pp->context->arena, "%.*s %s", length, definition,
                                    equals ? equals + 1 : "1");
    for (char *at = text; (at = strpbrk(at, "\r\n"));)
        *at = ' ';
    quoin_lexer lexer = quoin_lexer_of_text(pp->context, pp->names, "<-D option>", text);
    quoin_tokens line = quoin_preprocess_line(pp, &lexer);
    quoin_macro_define(pp, line.items, line.count);
    quoin_preprocess_give_list(pp, line);
}

quoin_preprocessor *quoin_preprocessor_create(quoin_context *context, quoin_names *names,
                                              const quoin_options *options,
                                              const quoin_target *target) {
    quoin_preprocessor *pp = QUOIN_NEW(&context->arena, quoin_preprocessor);
    pp->context = context;
    pp->names = names;
    pp->options = options;
    quoin_preprocess_predefine(pp, target);
    return pp;
}

quoin_tokens quoin_preprocess(quoin_preprocessor *preprocessor, const quoin_unit_desc *desc,
                              quoin_text *inputs) {
    preprocessor->inputs = inputs;
    for (size_t i = 0; i < preprocessor->options->definitions.count; i++)
        define_option(preprocessor, preprocessor->options->definitions.items[i]);
    quoin_preprocess_open(preprocessor, desc);
    return read_all(preprocessor);
}

size_t quoin_preprocess_expansion(const quoin_preprocessor *preprocessor) {
    return preprocessor->expansion;
}

quoin_tokens quoin_preprocess_builtin(quoin_preprocessor *preprocessor, quoin_location start,
                                      uint32_t end) {
    preprocessor->in_library = true;
    preprocessor->expansion = preprocessor->defined_tokens = 0;
    preprocessor->files[preprocessor->file_count++] = (quoin_open_file){
        .lexer = quoin_lexer_start(preprocessor->context, preprocessor->names, start, end),
        .path = start.source->name};
    return read_all(preprocessor);
}
