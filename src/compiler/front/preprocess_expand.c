/* preprocess_expand.c: macro expansion, as in C99 6.10.3.
 *
 * When a macro's name is read, its arguments are collected, and each is expanded by itself where
 * the body needs that. They are substituted into a copy of the body, with # and ## applied. The
 * result is pushed as a frame, from which the next tokens are read and so rescanned.
 *
 * A macro is disabled while its frame is on the stack. If its name is read then, that token is
 * marked never to expand, which ends any recursion.
 */
#include "compiler/front/preprocess_state.h"

/* One use of a macro. */
typedef struct call {
    quoin_macro *macro;
    quoin_token name;
    size_t first_argument;
    quoin_tokens written, expanded; /* all the arguments' tokens */
    quoin_tokens result;
} call;

quoin_tokens quoin_preprocess_take_list(quoin_preprocessor *pp) {
    return pp->spare_lists.count ? pp->spare_lists.items[--pp->spare_lists.count]
                                 : (quoin_tokens){0};
}

void quoin_preprocess_give_list(quoin_preprocessor *pp, quoin_tokens list) {
    list.count = 0;
    if (list.capacity)
        QUOIN_PUSH(&pp->context->arena, pp->spare_lists, list);
}

void quoin_preprocess_charge(quoin_preprocessor *pp, quoin_location location, size_t amount) {
    pp->expansion += amount;
    if (pp->expansion > QUOIN_MAX_EXPANSION)
        quoin_raise(pp->context, location, "macro expansion passes the limit of %d tokens",
                    QUOIN_MAX_EXPANSION);
}

static void append(quoin_preprocessor *pp, quoin_tokens *list, const quoin_token *token) {
    quoin_preprocess_charge(pp, token->location, 1);
    QUOIN_PUSH(&pp->context->arena, *list, *token);
}

static void next_unexpanded(quoin_preprocessor *pp, quoin_token *token) {
    if (pp->lookahead.kind != QUOIN_TOKEN_END) {
        *token = pp->lookahead;
        pp->lookahead.kind = QUOIN_TOKEN_END;
        return;
    }
    for (;;) {
        if (!pp->frames.count) {
            if (quoin_preprocess_read(pp, token))
                return;
            continue;
        }
        quoin_macro_frame *frame = &pp->frames.items[pp->frames.count - 1];
        if (frame->next < frame->tokens.count) {
            *token = frame->tokens.items[frame->next++];
            const quoin_macro *macro = quoin_macro_find(pp, token);
            if (macro && macro->is_expanding)
                token->flags |= QUOIN_TOKEN_NEVER_EXPAND;
            return;
        }
        if (frame->is_closed) {
            *token = (quoin_token){.text = ""};
            return;
        }
        if (frame->macro)
            frame->macro->is_expanding = false;
        quoin_preprocess_give_list(pp, frame->tokens);
        pp->frames.count--;
    }
}

/* Reads up to the closing parenthesis. */
static void read_arguments(quoin_preprocessor *pp, call *use) {
    const quoin_macro *macro = use->macro;
    const char *name = use->name.name->text;
    size_t count = 0, depth = 0, start = 0;
    for (bool done = false; !done;) {
        quoin_token token;
        next_unexpanded(pp, &token);
        if (token.kind == QUOIN_TOKEN_END)
            quoin_raise(pp->context, use->name.location, "the call of macro '%s' has no ')'", name);
        done = depth == 0 && token.kind == QUOIN_TOKEN_RIGHT_PAREN;
        bool takes_commas =
            depth > 0 || (macro->is_variadic && count + 1 == macro->parameter_count);
        if (done || (token.kind == QUOIN_TOKEN_COMMA && !takes_commas)) {
            quoin_preprocess_charge(pp, token.location, 1);
            quoin_macro_argument argument = {.start = start, .count = use->written.count - start};
            if (count++ < macro->parameter_count)
                QUOIN_PUSH(&pp->context->arena, pp->arguments, argument);
            start = use->written.count;
            continue;
        }
        depth += token.kind == QUOIN_TOKEN_LEFT_PAREN;
        depth -= token.kind == QUOIN_TOKEN_RIGHT_PAREN;
        append(pp, &use->written, &token);
    }
    if (macro->is_variadic && count + 1 == macro->parameter_count)
        QUOIN_PUSH(&pp->context->arena, pp->arguments, (quoin_macro_argument){0});
    else if (count != macro->parameter_count &&
             !(macro->parameter_count == 0 && count == 1 && use->written.count == 0))
        quoin_raise(pp->context, use->name.location, "macro '%s' takes %zu argument%s, not %zu",
                    name, macro->parameter_count, macro->parameter_count == 1 ? "" : "s", count);
}

/* The argument's tokens, or NULL if it has none. */
static quoin_token *argument_tokens(quoin_preprocessor *pp, call *use, int parameter,
                                    bool as_written, size_t *count) {
    size_t index = use->first_argument + (size_t)parameter;
    quoin_macro_argument argument = pp->arguments.items[index];
    *count = argument.count;
    if (argument.count == 0)
        return NULL;
    if (as_written)
        return use->written.items + argument.start;
    if (!argument.is_expanded) {
        argument.is_expanded = true;
        argument.expanded_start = use->expanded.count;
        quoin_preprocess_expand(pp, use->written.items + argument.start, argument.count,
                                &use->expanded);
        argument.expanded_count = use->expanded.count - argument.expanded_start;
        pp->arguments.items[index] = argument;
    }
    *count = argument.expanded_count;
    return *count ? use->expanded.items + argument.expanded_start : NULL;
}

void quoin_preprocess_spell(quoin_text *text, const quoin_token *tokens, size_t count) {
    for (size_t i = 0; i < count && text->size <= QUOIN_MAX_SOURCE_BYTES; i++) {
        if (i > 0 && (tokens[i].flags & QUOIN_TOKEN_AFTER_SPACE))
            quoin_text_add(text, " ");
        quoin_text_append(text, tokens[i].text, tokens[i].length);
    }
}

static void append_escaped(quoin_text *text, const char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '"' || bytes[i] == '\\')
            quoin_text_add(text, "\\");
        quoin_text_append(text, &bytes[i], 1);
    }
}

/* Turns the token into the one that the text spells, if it spells exactly one. */
static bool respell(quoin_preprocessor *pp, quoin_token *token, const quoin_text *text) {
    quoin_preprocess_charge(pp, token->location, text->size);
    quoin_source source = {.text = text->data, .size = text->size};
    quoin_lexer lexer =
        quoin_lexer_start(pp->context, pp->names, (quoin_location){&source, 0, 1}, source.size);
    if (strncmp(source.text, "/*", 2) == 0)
        return false;
    quoin_token made;
    quoin_lexer_next(&lexer, &made);
    made.flags = token->flags & QUOIN_TOKEN_AFTER_SPACE;
    made.location = token->location;
    *token = made;
    return lexer.at == lexer.end && made.kind != QUOIN_TOKEN_END && made.kind != QUOIN_TOKEN_OTHER;
}

static void stringize(quoin_preprocessor *pp, const quoin_token *tokens, size_t count,
                      quoin_token *result) {
    quoin_text text = {.arena = &pp->context->arena};
    quoin_text_add(&text, "\"");
    for (size_t i = 0; i < count && text.size <= QUOIN_MAX_EXPANSION; i++) {
        if (i > 0 && (tokens[i].flags & QUOIN_TOKEN_AFTER_SPACE))
            quoin_text_add(&text, " ");
        if (tokens[i].kind == QUOIN_TOKEN_STRING || tokens[i].kind == QUOIN_TOKEN_CHARACTER)
            append_escaped(&text, tokens[i].text, tokens[i].length);
        else
            quoin_text_append(&text, tokens[i].text, tokens[i].length);
    }
    quoin_text_add(&text, "\"");
    if (!respell(pp, result, &text))
        quoin_raise(pp->context, result->location, "'#' makes %.80s, which is no string",
                    text.data);
}

static void paste(quoin_preprocessor *pp, quoin_token *left, const quoin_token *right) {
    quoin_text text = {.arena = &pp->context->arena};
    quoin_text_append(&text, left->text, left->length);
    quoin_text_append(&text, right->text, right->length);
    if (!respell(pp, left, &text))
        quoin_raise(pp->context, left->location, "'##' makes '%.80s', which is not one token",
                    text.data);
}

/* From a __VA_OPT__, gives the position of its first token. If it has none, or the variable
 * arguments expand to nothing, gives that of its end, which then acts as an empty argument. */
static size_t enter_option(quoin_preprocessor *pp, call *use, size_t start) {
    size_t count, at = start + 2;
    argument_tokens(pp, use, (int)use->macro->parameter_count - 1, false, &count);
    while (!count && use->macro->parameters[at] != QUOIN_VA_OPT_END)
        at++;
    quoin_preprocess_charge(pp, use->name.location, at - start);
    return at;
}

/* Fills the call's result with the macro's body, its arguments in place. */
static void substitute(quoin_preprocessor *pp, call *use) {
    const quoin_macro *macro = use->macro;
    quoin_tokens *out = &use->result;
    size_t left_start = 0; /* where the left operand of the next ## begins */
    uint8_t space = use->name.flags & QUOIN_TOKEN_AFTER_SPACE;
    quoin_preprocess_charge(pp, use->name.location, 1);
    for (size_t i = 0; i < macro->body_count; i++) {
        bool joins = macro->body[i].kind == QUOIN_TOKEN_HASH_HASH;
        i += joins;
        uint8_t own_space = macro->body[i].flags & QUOIN_TOKEN_AFTER_SPACE;
        bool opens = macro->parameters[i] == QUOIN_VA_OPT_START;
        if (opens)
            i = enter_option(pp, use, i);
        quoin_token own = macro->body[i], *tokens = &own;
        own.location = use->name.location;
        int parameter = macro->parameters[i];
        size_t count = parameter != QUOIN_VA_OPT_END;
        if (own.kind == QUOIN_TOKEN_HASH && macro->kind == QUOIN_MACRO_FUNCTION) {
            const quoin_token *written =
                argument_tokens(pp, use, macro->parameters[++i], true, &count);
            stringize(pp, written, count, &own);
            count = 1;
        } else if (parameter >= 0) {
            bool as_written = (joins && !opens) || macro->body[i + 1].kind == QUOIN_TOKEN_HASH_HASH;
            tokens = argument_tokens(pp, use, parameter, as_written, &count);
            quoin_preprocess_charge(pp, use->name.location, count == 0);
        }
        i += macro->parameters[i + 1] == QUOIN_VA_OPT_END;

        size_t next = 0;
        if (!joins) {
            left_start = out->count;
            space |= own_space;
        } else if (out->count > left_start) {
            /* As in GNU C, ", ## __VA_ARGS__" loses its comma when no arguments follow. */
            quoin_token *left = &out->items[out->count - 1];
            if (left->kind == QUOIN_TOKEN_COMMA && macro->is_variadic &&
                parameter == (int)macro->parameter_count - 1)
                out->count -= count == 0;
            else if (count > 0)
                paste(pp, left, &tokens[next++]);
        }
        for (; next < count; next++) {
            quoin_token token = tokens[next];
            if (out->count == left_start)
                token.flags = (token.flags & QUOIN_TOKEN_NEVER_EXPAND) | space;
            space = 0;
            append(pp, out, &token);
        }
    }
}

/* Pushes the macro's expansion. False if it takes arguments, and none follow. */
static bool invoke(quoin_preprocessor *pp, quoin_macro *macro, const quoin_token *name) {
    call use = {.macro = macro, .name = *name, .first_argument = pp->arguments.count};
    if (macro->kind == QUOIN_MACRO_FUNCTION) {
        quoin_token next;
        next_unexpanded(pp, &next);
        if (next.kind != QUOIN_TOKEN_LEFT_PAREN) {
            pp->lookahead = next;
            return false;
        }
        use.written = quoin_preprocess_take_list(pp);
        use.expanded = quoin_preprocess_take_list(pp);
        read_arguments(pp, &use);
    }
    use.result = quoin_preprocess_take_list(pp);
    substitute(pp, &use);
    quoin_preprocess_give_list(pp, use.expanded);
    quoin_preprocess_give_list(pp, use.written);
    pp->arguments.count = use.first_argument;
    macro->is_expanding = true;
    QUOIN_PUSH(&pp->context->arena, pp->frames,
               (quoin_macro_frame){.tokens = use.result, .macro = macro});
    return true;
}

static void make_number(quoin_preprocessor *pp, quoin_token *token, uint32_t value) {
    quoin_text text = {.arena = &pp->context->arena};
    quoin_text_format(&text, "%u", value);
    respell(pp, token, &text);
}

static void make_file_name(quoin_preprocessor *pp, quoin_token *token) {
    const char *name = token->location.source->name;
    quoin_text text = {.arena = &pp->context->arena};
    quoin_text_add(&text, "\"");
    for (; *name; name++) {
        if ((unsigned char)*name < ' ' || *name == '?')
            quoin_text_format(&text, "\\%03o", (unsigned)*name);
        else
            append_escaped(&text, name, 1);
    }
    quoin_text_add(&text, "\"");
    respell(pp, token, &text);
}

/* defined: 'defined' name | 'defined' '(' name ')' */
static void read_defined(quoin_preprocessor *pp, quoin_token *token) {
    quoin_token name, closing = {.kind = QUOIN_TOKEN_RIGHT_PAREN};
    next_unexpanded(pp, &name);
    if (name.kind == QUOIN_TOKEN_LEFT_PAREN) {
        next_unexpanded(pp, &name);
        next_unexpanded(pp, &closing);
    }
    if (!name.name || closing.kind != QUOIN_TOKEN_RIGHT_PAREN)
        quoin_raise(pp->context, token->location, "'defined' takes one macro's name");
    make_number(pp, token, quoin_macro_find(pp, &name) != NULL);
}

/* query: name '(' tokens ')'. Only a header's name may come from a macro. */
static void read_query(quoin_preprocessor *pp, quoin_token *token) {
    quoin_macro form = {.parameter_count = 1, .is_variadic = true};
    call use = {.macro = &form, .name = *token, .first_argument = pp->arguments.count};
    quoin_token opening;
    next_unexpanded(pp, &opening);
    if (opening.kind != QUOIN_TOKEN_LEFT_PAREN)
        quoin_raise(pp->context, token->location, "expected '(' after '%s'", token->name->text);
    use.written = quoin_preprocess_take_list(pp);
    use.expanded = quoin_preprocess_take_list(pp);
    read_arguments(pp, &use);
    pp->arguments.count = use.first_argument;
    bool expands =
        quoin_token_spells(token, "__has_include") && use.written.count && use.written.items->name;
    if (expands)
        quoin_preprocess_expand(pp, use.written.items, use.written.count, &use.expanded);
    make_number(pp, token,
                quoin_preprocess_query(pp, token, expands ? &use.expanded : &use.written));
    quoin_preprocess_give_list(pp, use.expanded);
    quoin_preprocess_give_list(pp, use.written);
}

void quoin_preprocess_next(quoin_preprocessor *pp, quoin_token *token) {
    for (;;) {
        next_unexpanded(pp, token);
        if (pp->in_condition && quoin_token_spells(token, "defined"))
            read_defined(pp, token);
        quoin_macro *macro = quoin_macro_find(pp, token);
        if (!macro || (token->flags & QUOIN_TOKEN_NEVER_EXPAND))
            return;
        quoin_macro_read(pp, macro);
        switch (macro->kind) {
        case QUOIN_MACRO_FILE: make_file_name(pp, token); return;
        case QUOIN_MACRO_LINE: make_number(pp, token, token->location.line); return;
        case QUOIN_MACRO_COUNTER: make_number(pp, token, pp->counter++); return;
        case QUOIN_MACRO_QUERY: read_query(pp, token); return;
        default:
            if (!invoke(pp, macro, token))
                return;
        }
    }
}

void quoin_preprocess_expand(quoin_preprocessor *pp, quoin_token *tokens, size_t count,
                             quoin_tokens *out) {
    if (++pp->nesting > QUOIN_MAX_MACRO_NESTING)
        quoin_raise(pp->context, tokens->location, "macro calls pass the nesting limit of %d",
                    QUOIN_MAX_MACRO_NESTING);
    QUOIN_PUSH(&pp->context->arena, pp->frames,
               (quoin_macro_frame){.tokens = {tokens, count, count}, .is_closed = true});
    quoin_token token;
    for (quoin_preprocess_next(pp, &token); token.kind != QUOIN_TOKEN_END;
         quoin_preprocess_next(pp, &token))
        append(pp, out, &token);
    pp->frames.count--;
    pp->nesting--;
}
