#include "compiler/front/generic.h"

void quoin_skip_operand(quoin_parser *p) {
    const quoin_token *first = p->token;
    size_t questions = 0; /* a comma between ? and : ends nothing */
    for (;;) {
        switch (p->token->kind) {
        case QUOIN_TOKEN_LEFT_PAREN:
        case QUOIN_TOKEN_LEFT_BRACKET:
        case QUOIN_TOKEN_LEFT_BRACE: quoin_skip_brackets(p); continue;
        case QUOIN_TOKEN_QUESTION: questions++; break;
        case QUOIN_TOKEN_COLON: questions -= questions > 0; break;
        case QUOIN_TOKEN_COMMA:
            if (questions)
                break;
            /* fall through */
        case QUOIN_TOKEN_RIGHT_PAREN:
        case QUOIN_TOKEN_RIGHT_BRACKET:
        case QUOIN_TOKEN_RIGHT_BRACE:
        case QUOIN_TOKEN_SEMICOLON:
        case QUOIN_TOKEN_END:
            if (p->token == first)
                quoin_expected(p, "an expression");
            return;
        default: break;
        }
        quoin_advance(p);
    }
}

const quoin_value *quoin_parse_unevaluated(quoin_parser *p) {
    quoin_location location = p->builder.location;
    quoin_position outer = quoin_block_discard(p);
    const quoin_value *value = quoin_value_load(p, quoin_parse_assignment(p));
    quoin_block_leave(p, outer);
    p->builder.location = location;
    return value;
}

bool quoin_types_are_compatible(const quoin_ctype *a, const quoin_ctype *b) {
    if (!quoin_ctype_same(a, b))
        return false;
    for (; a != b; a = a->target.type, b = b->target.type)
        if (a->target.qualifiers != b->target.qualifiers)
            return false;
    return true;
}

/* '(' assignment { ',' ( type-name | 'default' ) ':' assignment } ')'
 *
 * Some of C's types are one type here, such as long and long long. So the first match counts. */
const quoin_token *quoin_choose_generic(quoin_parser *p) {
    quoin_expect(p, QUOIN_TOKEN_LEFT_PAREN);
    const quoin_value *subject = quoin_parse_unevaluated(p);
    const quoin_token *matched = NULL, *otherwise = NULL;
    while (quoin_accept(p, QUOIN_TOKEN_COMMA)) {
        bool is_default = quoin_accept_keyword(p, QUOIN_KEYWORD_DEFAULT);
        if (is_default && otherwise)
            QUOIN_RAISE(p, p->token[-1].location, "this _Generic already has a default");
        quoin_qualified declared = is_default ? (quoin_qualified){0} : quoin_parse_type_name(p);
        quoin_expect(p, QUOIN_TOKEN_COLON);
        if (is_default)
            otherwise = p->token;
        else if (!matched && !declared.qualifiers &&
                 quoin_types_are_compatible(subject->type, declared.type))
            matched = p->token;
        quoin_skip_operand(p);
    }
    quoin_expect(p, QUOIN_TOKEN_RIGHT_PAREN);
    if (!matched && !otherwise)
        QUOIN_RAISE(p, subject->location, "this _Generic has no choice for '%s'",
                    QUOIN_SPELL(p, subject->type));
    return matched ? matched : otherwise;
}

/* '(' constant ',' assignment ',' assignment ')' */
const quoin_token *quoin_choose_by_constant(quoin_parser *p) {
    quoin_expect(p, QUOIN_TOKEN_LEFT_PAREN);
    bool is_true = quoin_parse_integer(p, "the condition of __builtin_choose_expr") != 0;
    const quoin_token *operands[2];
    for (size_t i = 0; i < QUOIN_COUNT(operands); i++) {
        quoin_expect(p, QUOIN_TOKEN_COMMA);
        operands[i] = p->token;
        quoin_skip_operand(p);
    }
    quoin_expect(p, QUOIN_TOKEN_RIGHT_PAREN);
    return operands[is_true ? 0 : 1];
}
