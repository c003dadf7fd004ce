/* preprocess_define.c: #define and #undef. */
#include "compiler/front/preprocess_state.h"

typedef struct parameter_names {
    quoin_name *items[QUOIN_MAX_MACRO_PARAMETERS];
} parameter_names;

quoin_tokens quoin_preprocess_line(quoin_preprocessor *pp, quoin_lexer *lexer) {
    quoin_tokens line = quoin_preprocess_take_list(pp);
    quoin_token token;
    lexer->in_directive = true;
    do {
        quoin_lexer_next(lexer, &token);
        token.flags &= (uint8_t)~QUOIN_TOKEN_STARTS_LINE;
        if (line.count > QUOIN_MAX_TOKENS)
            quoin_raise(pp->context, token.location, "this line passes the limit of %d tokens",
                        QUOIN_MAX_TOKENS);
        QUOIN_PUSH(&pp->context->arena, line, token);
    } while (token.kind != QUOIN_TOKEN_END);
    lexer->in_directive = false;
    line.count--;
    return line;
}

quoin_macro *quoin_macro_find(const quoin_preprocessor *pp, const quoin_token *token) {
    quoin_macro *macro = token->name ? token->name->macro : NULL;
    if (macro && pp->in_library)
        macro = macro->predefined;
    return macro && macro->kind != QUOIN_MACRO_UNDEFINED ? macro : NULL;
}

static int find_parameter(const quoin_macro *macro, const parameter_names *names,
                          const quoin_name *name) {
    for (size_t i = 0; name && i < macro->parameter_count; i++)
        if (names->items[i] == name)
            return (int)i;
    return QUOIN_NO_PARAMETER;
}

/* parameters: '(' [ name { ',' name } [ [ ',' ] '...' ] | '...' ] ')' */
static const quoin_token *read_parameters(quoin_preprocessor *pp, quoin_macro *macro,
                                          parameter_names *names, const quoin_token *token) {
    if (token[1].kind == QUOIN_TOKEN_RIGHT_PAREN)
        return token + 2;
    do {
        quoin_name *name = (++token)->name;
        if (token->kind == QUOIN_TOKEN_ELLIPSIS)
            name = quoin_name_intern(pp->context, pp->names, "__VA_ARGS__", 11);
        if (!name)
            quoin_raise(pp->context, token->location, "expected a macro parameter's name");
        if (find_parameter(macro, names, name) >= 0)
            quoin_raise(pp->context, token->location, "two parameters are named '%s'", name->text);
        if (macro->parameter_count == QUOIN_MAX_MACRO_PARAMETERS)
            quoin_raise(pp->context, token->location,
                        "this macro passes the limit of %d parameters", QUOIN_MAX_MACRO_PARAMETERS);
        names->items[macro->parameter_count++] = name;
        token += token->kind == QUOIN_TOKEN_NAME;
        macro->is_variadic = token->kind == QUOIN_TOKEN_ELLIPSIS;
        token += macro->is_variadic;
    } while (token->kind == QUOIN_TOKEN_COMMA && !macro->is_variadic);
    if (token->kind != QUOIN_TOKEN_RIGHT_PAREN)
        quoin_raise(pp->context, token->location, "expected ')' after the macro's parameters");
    return token + 1;
}

/* option: '__VA_OPT__' '(' tokens ')'. Marks its two ends. */
static void mark_option(quoin_preprocessor *pp, quoin_macro *macro, size_t start) {
    const quoin_token *body = macro->body;
    size_t end = start, depth = 0;
    do {
        end++;
        depth += body[end].kind == QUOIN_TOKEN_LEFT_PAREN;
        if (!depth || end == macro->body_count || quoin_token_spells(&body[end], "__VA_OPT__"))
            quoin_raise(pp->context, body[start].location,
                        "'__VA_OPT__' takes tokens in parentheses, and cannot be nested");
        depth -= body[end].kind == QUOIN_TOKEN_RIGHT_PAREN;
    } while (depth);
    if (body[start + 2].kind == QUOIN_TOKEN_HASH_HASH ||
        body[end - 1].kind == QUOIN_TOKEN_HASH_HASH)
        quoin_raise(pp->context, body[start].location, "'##' cannot start or end '__VA_OPT__'");
    macro->parameters[start] = QUOIN_VA_OPT_START;
    macro->parameters[end] = QUOIN_VA_OPT_END;
}

/* Reads what follows the macro's name, which is the first token. */
static void read_definition(quoin_preprocessor *pp, quoin_macro *macro, const quoin_token *tokens,
                            size_t count) {
    quoin_arena *arena = &pp->context->arena;
    parameter_names names;
    const quoin_token *body = tokens + 1;
    macro->kind = QUOIN_MACRO_OBJECT;
    if (body->kind == QUOIN_TOKEN_LEFT_PAREN && !(body->flags & QUOIN_TOKEN_AFTER_SPACE)) {
        macro->kind = QUOIN_MACRO_FUNCTION;
        body = read_parameters(pp, macro, &names, body);
    }
    pp->defined_tokens += count;
    if (pp->defined_tokens > QUOIN_MAX_TOKENS)
        quoin_raise(pp->context, tokens->location, "macro definitions pass the limit of %d tokens",
                    QUOIN_MAX_TOKENS);

    macro->body_count = count - (size_t)(body - tokens);
    macro->body = quoin_arena_copy(arena, body, (macro->body_count + 1) * sizeof *body);
    macro->body->flags = 0;
    macro->parameters = QUOIN_NEW_ARRAY(arena, int16_t, macro->body_count + 1);
    for (size_t i = 0; i <= macro->body_count; i++)
        macro->parameters[i] = (int16_t)find_parameter(macro, &names, body[i].name);
    for (size_t i = 0; i < macro->body_count; i++) {
        if (macro->is_variadic && quoin_token_spells(&body[i], "__VA_OPT__"))
            mark_option(pp, macro, i);
        if (body[i].kind == QUOIN_TOKEN_HASH_HASH && (i == 0 || i + 1 == macro->body_count))
            quoin_raise(pp->context, body[i].location, "'##' cannot start or end a macro");
        if (body[i].kind == QUOIN_TOKEN_HASH && macro->kind == QUOIN_MACRO_FUNCTION &&
            macro->parameters[i + 1] < 0)
            quoin_raise(pp->context, body[i].location, "'#' must come before a macro parameter");
    }
}

void quoin_macro_read(quoin_preprocessor *pp, quoin_macro *macro) {
    if (!macro->unread)
        return;
    quoin_lexer lexer = quoin_lexer_of_text(pp->context, pp->names, "<predefined>", macro->unread);
    quoin_tokens line = quoin_preprocess_line(pp, &lexer);
    macro->unread = NULL;
    read_definition(pp, macro, line.items, line.count);
    quoin_preprocess_give_list(pp, line);
}

static bool are_alike(const quoin_macro *a, const quoin_macro *b) {
    if (a->kind != b->kind || a->is_variadic != b->is_variadic ||
        a->parameter_count != b->parameter_count || a->body_count != b->body_count)
        return false;
    for (size_t i = 0; i < a->body_count; i++) {
        const quoin_token *x = &a->body[i], *y = &b->body[i];
        if (a->parameters[i] != b->parameters[i] || x->flags != y->flags ||
            x->length != y->length || memcmp(x->text, y->text, x->length) != 0)
            return false;
    }
    return true;
}

/* Gives the name a new macro, not yet defined. The old one is left intact, since a call to it may
 * be in progress. */
static quoin_macro *replace(quoin_preprocessor *pp, const quoin_token *name) {
    if (!name->name)
        quoin_raise(pp->context, name->location, "expected a macro's name");
    if (quoin_token_spells(name, "defined"))
        quoin_raise(pp->context, name->location, "'defined' cannot be a macro's name");
    quoin_macro *macro = QUOIN_NEW(&pp->context->arena, quoin_macro);
    macro->predefined = name->name->macro ? name->name->macro->predefined : NULL;
    macro->saved = name->name->macro ? name->name->macro->saved : NULL;
    name->name->macro = macro;
    return macro;
}

void quoin_macro_define(quoin_preprocessor *pp, const quoin_token *tokens, size_t count) {
    quoin_macro *old = quoin_macro_find(pp, tokens), *macro = replace(pp, tokens);
    read_definition(pp, macro, tokens, count);
    if (!old || old->yields)
        return;
    quoin_macro_read(pp, old);
    if (!are_alike(old, macro))
        quoin_warn(pp->context, tokens->location, "macro '%s' is redefined", tokens->name->text);
}

void quoin_macro_undefine(quoin_preprocessor *pp, const quoin_token *tokens) {
    replace(pp, tokens);
}

/* ( 'push_macro' | 'pop_macro' ) '(' string ')' */
void quoin_macro_save_or_restore(quoin_preprocessor *pp, const quoin_token *words) {
    if (words[1].kind != QUOIN_TOKEN_LEFT_PAREN || words[2].kind != QUOIN_TOKEN_STRING ||
        words[3].kind != QUOIN_TOKEN_RIGHT_PAREN)
        quoin_raise(pp->context, words->location, "expected a macro's name, as in %s(\"NAME\")",
                    words->name->text);
    quoin_token name = words[2];
    name.name = quoin_name_intern(pp->context, pp->names, name.text + 1, name.length - 2);
    quoin_macro *macro = name.name->macro ? name.name->macro : replace(pp, &name);
    if (quoin_token_spells(words, "push_macro")) {
        macro->saved = quoin_arena_copy(&pp->context->arena, macro, sizeof *macro);
        macro->saved->is_expanding = false;
    } else if (macro->saved) {
        name.name->macro = macro->saved;
    }
}
