/* statement.c: statements, as structured control flow. */
#include "compiler/front/statement.h"

#include <string.h>

#include "compiler/front/hint.h"

/* In a longer chain of "else if", the IFs follow one another instead of nesting, so that its length
 * does not count against the limit on depth. */
enum { MAX_NESTED_ELSES = 8 };

static quoin_ir_node *make(quoin_parser *p, quoin_ir_op op) {
    return quoin_ir_make(&p->builder, op, QUOIN_IR_VOID, 0, NULL);
}

static void parse_into(quoin_parser *p, quoin_ir_block *block, quoin_ir_node *then_exit) {
    quoin_position outer = quoin_block_enter(p, block);
    quoin_parse_statement(p);
    if (then_exit)
        quoin_ir_exit(&p->builder, then_exit);
    quoin_block_leave(p, outer);
}

/* '(' expression ')' */
const quoin_value *quoin_parse_parenthesized(quoin_parser *p) {
    quoin_expect(p, QUOIN_TOKEN_LEFT_PAREN);
    const quoin_value *value = quoin_parse_expression(p);
    quoin_expect(p, QUOIN_TOKEN_RIGHT_PAREN);
    return value;
}

/* ---- if ---- */

/* Skips a statement without parsing it. The builtin library needs this for branches that are valid
 * only for other types. */
static void skip_statement(quoin_parser *p) {
    quoin_keyword keyword = quoin_keyword_of(p, p->token);
    if (quoin_accept(p, QUOIN_TOKEN_PRAGMA_UNROLL)) {
        while (!quoin_accept(p, QUOIN_TOKEN_PRAGMA_END))
            quoin_advance(p);
        skip_statement(p);
    } else if (quoin_at(p, QUOIN_TOKEN_LEFT_BRACE)) {
        quoin_skip_brackets(p);
    } else if (keyword >= QUOIN_KEYWORD_IF && keyword <= QUOIN_KEYWORD_SWITCH) {
        quoin_advance(p);
        if (keyword != QUOIN_KEYWORD_DO)
            quoin_skip_brackets(p);
        skip_statement(p);
        if (keyword == QUOIN_KEYWORD_DO ||
            (keyword == QUOIN_KEYWORD_IF && quoin_accept_keyword(p, QUOIN_KEYWORD_ELSE)))
            skip_statement(p);
    } else {
        while (!quoin_accept(p, QUOIN_TOKEN_SEMICOLON) && !quoin_at(p, QUOIN_TOKEN_END))
            quoin_advance(p);
    }
}

static void parse_decided_if(quoin_parser *p, bool is_true) {
    (is_true ? quoin_parse_statement : skip_statement)(p);
    if (quoin_accept_keyword(p, QUOIN_KEYWORD_ELSE))
        (is_true ? skip_statement : quoin_parse_statement)(p);
}

/* 'if' '(' expression ')' statement [ 'else' statement ] */
static void parse_if(quoin_parser *p) {
    quoin_position outer = {p->builder.block, p->storage, p->function};
    quoin_ir_node *chain = NULL;
    for (size_t count = 1;; count++) {
        quoin_ir_node *test = quoin_condition(p, quoin_parse_parenthesized(p));
        if (p->in_library && quoin_ir_is_const(test)) {
            parse_decided_if(p, test->immediate);
            break;
        }
        quoin_ir_node *node = quoin_ir_if(&p->builder, test);
        parse_into(p, &node->body, chain);
        if (!quoin_accept_keyword(p, QUOIN_KEYWORD_ELSE))
            break;
        if (!chain)
            quoin_block_enter(p, &node->otherwise);
        if (!quoin_accept_keyword(p, QUOIN_KEYWORD_IF)) {
            quoin_parse_statement(p);
            break;
        }
        if (count == MAX_NESTED_ELSES) {
            chain = quoin_ir_emit(&p->builder, QUOIN_OP_BLOCK, QUOIN_IR_VOID, 0, NULL);
            quoin_block_enter(p, &chain->body);
        }
    }
    quoin_block_leave(p, outer);
}

/* ---- Loops ---- */

static void exit_unless(quoin_parser *p, const quoin_value *condition, quoin_ir_node *loop) {
    quoin_ir_node *fails = quoin_ir_unary(&p->builder, QUOIN_OP_NOT, quoin_condition(p, condition));
    if (quoin_ir_is_const(fails) && !fails->immediate)
        return;
    quoin_position outer = quoin_block_enter(p, &quoin_ir_if(&p->builder, fails)->body);
    quoin_ir_exit(&p->builder, loop);
    quoin_block_leave(p, outer);
}

static void parse_loop_body(quoin_parser *p, quoin_ir_node *loop) {
    quoin_jumps *jumps = QUOIN_NEW(p->arena, quoin_jumps);
    *jumps =
        (quoin_jumps){.outer = p->jumps, .on_break = loop, .on_continue = make(p, QUOIN_OP_BLOCK)};
    p->jumps = jumps;
    parse_into(p, &jumps->on_continue->body, NULL);
    p->jumps = jumps->outer;
    if (jumps->continues)
        quoin_ir_append(p->builder.block, jumps->on_continue);
    else
        quoin_block_splice(p, &jumps->on_continue->body);
}

/* [ expression ] end */
static const quoin_value *parse_optional(quoin_parser *p, quoin_token_kind end) {
    const quoin_value *value = quoin_at(p, end) ? NULL : quoin_parse_expression(p);
    quoin_expect(p, end);
    return value;
}

/* 'while' '(' expression ')' statement
 * 'do' statement 'while' '(' expression ')' ';'
 * 'for' '(' ( declaration | [ expression ] ';' ) [ expression ] ';' [ expression ] ')' statement */
static void parse_loop(quoin_parser *p, quoin_keyword keyword, uint32_t unroll) {
    quoin_ir_node *loop = make(p, QUOIN_OP_LOOP);
    loop->immediate = unroll;
    quoin_scope_enter(p);
    if (keyword == QUOIN_KEYWORD_FOR) {
        quoin_expect(p, QUOIN_TOKEN_LEFT_PAREN);
        if (quoin_starts_type(p, p->token))
            quoin_parse_declaration(p);
        else
            parse_optional(p, QUOIN_TOKEN_SEMICOLON);
    }
    quoin_ir_append(p->builder.block, loop);
    quoin_position outer = quoin_block_enter(p, &loop->body);
    quoin_ir_block step = {0};
    quoin_jumps head = {.outer = p->jumps};
    p->jumps = &head;
    if (keyword == QUOIN_KEYWORD_FOR) {
        const quoin_value *condition = parse_optional(p, QUOIN_TOKEN_SEMICOLON);
        if (condition)
            exit_unless(p, condition, loop);
        quoin_position body = quoin_block_enter(p, &step);
        parse_optional(p, QUOIN_TOKEN_RIGHT_PAREN);
        quoin_block_leave(p, body);
    } else if (keyword == QUOIN_KEYWORD_WHILE) {
        exit_unless(p, quoin_parse_parenthesized(p), loop);
    }
    parse_loop_body(p, loop);
    quoin_block_splice(p, &step);
    if (keyword == QUOIN_KEYWORD_DO) {
        quoin_keep_unreachable(p);
        if (!quoin_accept_keyword(p, QUOIN_KEYWORD_WHILE))
            quoin_expected(p, "'while'");
        exit_unless(p, quoin_parse_parenthesized(p), loop);
        quoin_expect(p, QUOIN_TOKEN_SEMICOLON);
    }
    p->jumps = head.outer;
    quoin_block_leave(p, outer);
    quoin_scope_leave(p);
}

/* ---- Jumps ---- */

/* ( 'break' | 'continue' ) ';' */
static void parse_jump(quoin_parser *p, bool is_break) {
    quoin_jumps *jumps = p->jumps;
    while (jumps && !is_break && jumps->cases)
        jumps = jumps->outer;
    if (jumps && !jumps->on_break)
        QUOIN_RAISE(p, p->builder.location, "'%s' in a loop's condition or step is unsupported",
                    is_break ? "break" : "continue");
    if (!jumps)
        QUOIN_RAISE(p, p->builder.location, "%s",
                    is_break ? "'break' is outside any loop or switch"
                             : "'continue' is outside any loop");
    jumps->continues |= !is_break;
    quoin_ir_exit(&p->builder, is_break ? jumps->on_break : jumps->on_continue);
    quoin_expect(p, QUOIN_TOKEN_SEMICOLON);
}

/* 'return' [ expression ] ';' */
static void parse_return(quoin_parser *p) {
    quoin_location location = p->builder.location;
    const quoin_ctype *type = p->function->type->target.type;
    const quoin_value *value = parse_optional(p, QUOIN_TOKEN_SEMICOLON);
    p->builder.location = location;
    if (!value)
        value = quoin_value_void(p);
    if ((value->type->kind == QUOIN_C_VOID) != (type->kind == QUOIN_C_VOID))
        QUOIN_RAISE(p, location, "'%s' must return %s", p->function->name->text,
                    type->kind == QUOIN_C_VOID ? "nothing" : "a value");
    value = quoin_convert(p, value, type);
    if (p->result)
        quoin_value_store(p, quoin_value_at(p, (quoin_qualified){.type = type}, p->result), value);
    quoin_ir_emit(&p->builder, QUOIN_OP_RETURN, QUOIN_IR_VOID, type->lanes, value->lanes);
}

/* '__asm__' [ 'volatile' ] '(' string { ':' [ operand { ',' operand } ] } ')' ';'
 *
 * Only without instructions or results, as programs use it to restrain an optimizer. The clobber
 * "memory" becomes a fence. */
static void parse_empty_assembly(quoin_parser *p, const quoin_token *keyword) {
    quoin_accept_keyword(p, QUOIN_KEYWORD_VOLATILE);
    quoin_expect(p, QUOIN_TOKEN_LEFT_PAREN);
    bool is_empty = quoin_at(p, QUOIN_TOKEN_STRING) && !quoin_parse_string_bytes(p).size;
    while (is_empty && (quoin_accept(p, QUOIN_TOKEN_COLON) || quoin_accept(p, QUOIN_TOKEN_COMMA))) {
        quoin_text constraint = quoin_parse_string_bytes(p);
        is_empty = quoin_text_string(&constraint)[0] != '=';
        if (quoin_at(p, QUOIN_TOKEN_LEFT_PAREN))
            quoin_parse_parenthesized(p);
        else if (!strcmp(quoin_text_string(&constraint), "memory"))
            quoin_ir_emit(&p->builder, QUOIN_OP_FENCE, QUOIN_IR_VOID, 0, NULL)->immediate =
                QUOIN_IR_FENCE_LOCAL | QUOIN_IR_FENCE_GLOBAL;
    }
    if (!is_empty)
        QUOIN_RAISE(p, keyword->location, "inline assembly is unsupported");
    quoin_expect(p, QUOIN_TOKEN_RIGHT_PAREN);
    quoin_expect(p, QUOIN_TOKEN_SEMICOLON);
}

/* ---- Any statement ---- */

/* Labels, and hints that may belong to a loop. Returns the LOOP's immediate. */
static uint32_t parse_prefixes(quoin_parser *p) {
    quoin_attributes attributes = {0};
    for (;;) {
        const quoin_token *token = p->token;
        quoin_keyword keyword = quoin_keyword_of(p, token);
        if (keyword == QUOIN_KEYWORD_CASE || keyword == QUOIN_KEYWORD_DEFAULT) {
            quoin_parse_case(p);
        } else if (quoin_at_identifier(p) && token[1].kind == QUOIN_TOKEN_COLON) {
            quoin_parse_label(p);
        } else if (quoin_accept(p, QUOIN_TOKEN_PRAGMA_UNROLL)) {
            attributes.unroll = quoin_parse_unroll_pragma(p);
        } else if (keyword == QUOIN_KEYWORD_ATTRIBUTE) {
            quoin_parse_attributes(p, &attributes);
            if (quoin_starts_type(p, p->token)) {
                p->token = token;
                break;
            }
        } else if (!quoin_parse_contract_pragma(p)) {
            break;
        }
    }
    return attributes.unroll;
}

static void parse_keyword_statement(quoin_parser *p, quoin_keyword keyword, uint32_t unroll) {
    const quoin_token *token = quoin_advance(p);
    switch (keyword) {
    case QUOIN_KEYWORD_IF: parse_if(p); break;
    case QUOIN_KEYWORD_ELSE: QUOIN_RAISE(p, token->location, "this 'else' has no 'if'");
    case QUOIN_KEYWORD_FOR:
    case QUOIN_KEYWORD_WHILE:
    case QUOIN_KEYWORD_DO: parse_loop(p, keyword, unroll); break;
    case QUOIN_KEYWORD_SWITCH: quoin_parse_switch(p); break;
    case QUOIN_KEYWORD_BREAK:
    case QUOIN_KEYWORD_CONTINUE: parse_jump(p, keyword == QUOIN_KEYWORD_BREAK); break;
    case QUOIN_KEYWORD_RETURN: parse_return(p); break;
    case QUOIN_KEYWORD_GOTO: quoin_parse_goto(p); break;
    default: parse_empty_assembly(p, token); break;
    }
}

static const quoin_value *parse_block(quoin_parser *p, bool wants_value);

/* Parses a statement, or in a block, a declaration. Gives an expression's value, or else NULL. */
static const quoin_value *parse_item(quoin_parser *p, bool is_in_block) {
    const quoin_value *value = NULL;
    quoin_nest(p);
    uint32_t unroll = parse_prefixes(p);
    quoin_keep_unreachable(p);
    quoin_keyword keyword = quoin_keyword_of(p, p->token);
    p->builder.location = p->token->location;
    if (quoin_at(p, QUOIN_TOKEN_LEFT_BRACE)) {
        quoin_scope_enter(p);
        parse_block(p, false);
        quoin_scope_leave(p);
    } else if (keyword >= QUOIN_KEYWORD_IF && keyword <= QUOIN_KEYWORD_ASM) {
        parse_keyword_statement(p, keyword, unroll);
    } else if (quoin_starts_type(p, p->token)) {
        if (!is_in_block)
            QUOIN_RAISE(p, p->token->location, "a declaration needs braces around it here");
        quoin_parse_declaration(p);
    } else if (quoin_at_identifier(p) && p->token[1].kind == QUOIN_TOKEN_NAME &&
               !quoin_symbol_find(p, p->token->name)) {
        QUOIN_RAISE(p, p->token->location, "'%s' is not a type%s", p->token->name->text,
                    quoin_hint_for_name(p, p->token->name));
    } else if (!is_in_block || !quoin_at(p, QUOIN_TOKEN_RIGHT_BRACE)) {
        value = parse_optional(p, QUOIN_TOKEN_SEMICOLON);
    }
    quoin_unnest(p);
    return value;
}

void quoin_parse_statement(quoin_parser *p) {
    parse_item(p, false);
}

/* block: '{' { '__label__' names ';' } { declaration | statement } '}'
 *
 * The value is that of the last statement but for empty ones, loaded, or NULL if it has none. */
static const quoin_value *parse_block(quoin_parser *p, bool wants_value) {
    const quoin_token *brace = quoin_expect(p, QUOIN_TOKEN_LEFT_BRACE);
    const quoin_value *value = NULL;
    bool contracts = p->contracts;
    struct quoin_label *local_labels = quoin_parse_local_labels(p);
    while (!quoin_accept(p, QUOIN_TOKEN_RIGHT_BRACE)) {
        if (quoin_at(p, QUOIN_TOKEN_END))
            QUOIN_RAISE(p, brace->location, "this brace is never closed");
        if (p->in_library && !p->jumps && quoin_ir_block_ended(p->builder.block))
            skip_statement(p);
        else if (!quoin_accept(p, QUOIN_TOKEN_SEMICOLON))
            value = parse_item(p, true);
    }
    quoin_forget_labels(local_labels);
    p->contracts = contracts;
    return value && wants_value ? quoin_value_load(p, value) : NULL;
}

const quoin_value *quoin_parse_statement_expression(quoin_parser *p) {
    quoin_location location = p->builder.location;
    if (!p->body || !p->flow)
        QUOIN_RAISE(p, location, "statements cannot be part of a constant's initializer");
    quoin_flow *flow = p->flow;
    quoin_function *function = p->function;
    /* Where nothing is evaluated, a copy of the function takes the calls. */
    if (!function) {
        p->function = QUOIN_NEW(p->arena, quoin_function);
        p->function->name = flow->function->name;
        p->function->type = flow->function->type;
        p->function->is_kernel = flow->function->is_kernel;
    }
    quoin_enclosure *enclosure = QUOIN_NEW(p->arena, quoin_enclosure), *outer = flow->enclosure;
    enclosure->first = p->token;
    flow->enclosure = enclosure;
    quoin_scope_enter(p);
    const quoin_value *last = parse_block(p, true);
    quoin_scope_leave(p);
    enclosure->end = p->token;
    flow->enclosure = outer;
    p->function = function;
    quoin_keep_unreachable(p);

    p->builder.location = location;
    quoin_value *value = last ? quoin_value_clone(p, last) : quoin_value_void(p);
    value->is_product = false;
    return value;
}

void quoin_parse_block(quoin_parser *p) {
    quoin_flow flow, *outer = p->flow;
    quoin_flow_begin(p, &flow);
    parse_block(p, false);
    quoin_flow_end(p);
    p->flow = outer;
}
