/* attribute.c: attributes and pragmas. */
#include <string.h>

#include "compiler/front/syntax.h"

/* The defaults for "aligned" and for an unroll hint, when they have no argument. */
enum { LARGEST_ALIGNMENT = 128, FULL_UNROLL = INT32_MAX };

/* Whether the name is word or __word__. */
static bool is_named(const quoin_name *name, const char *word) {
    size_t length = strlen(word);
    if (name->length == length + 4 && !strncmp(name->text, "__", 2) &&
        !strcmp(name->text + length + 2, "__"))
        return !strncmp(name->text + 2, word, length);
    return !strcmp(name->text, word);
}

static uint32_t parse_positive(quoin_parser *p, const char *what, uint32_t limit) {
    quoin_location location = p->token->location;
    int64_t value = quoin_parse_integer(p, what);
    if (value < 1 || value > limit)
        QUOIN_RAISE(p, location, "%s must be from 1 to %u, not %lld", what, limit,
                    (long long)value);
    return (uint32_t)value;
}

/* [ '(' constant ')' ] */
static uint32_t parse_argument(quoin_parser *p, const char *what, uint32_t limit,
                               uint32_t without) {
    if (!quoin_accept(p, QUOIN_TOKEN_LEFT_PAREN))
        return without;
    uint32_t value = parse_positive(p, what, limit);
    quoin_expect(p, QUOIN_TOKEN_RIGHT_PAREN);
    return value;
}

static void require_alignment(quoin_parser *p, quoin_attributes *attributes, uint32_t bytes,
                              quoin_location location) {
    if (bytes & (bytes - 1))
        QUOIN_RAISE(p, location, "an alignment must be a power of two, not %u", bytes);
    attributes->alignment = QUOIN_MAX(attributes->alignment, bytes);
}

/* '_Alignas' '(' ( type-name | constant ) ')' */
void quoin_parse_alignas(quoin_parser *p, quoin_attributes *attributes) {
    quoin_location location = quoin_advance(p)->location;
    quoin_expect(p, QUOIN_TOKEN_LEFT_PAREN);
    int64_t bytes = quoin_starts_type(p, p->token)
                        ? quoin_qualified_alignment(quoin_parse_type_name(p))
                        : quoin_parse_integer(p, "an alignment");
    if (bytes < 0 || bytes > QUOIN_MAX_ALIGNMENT)
        QUOIN_RAISE(p, location, "an alignment must be from 0 to %d, not %lld", QUOIN_MAX_ALIGNMENT,
                    (long long)bytes);
    require_alignment(p, attributes, (uint32_t)bytes, location);
    quoin_expect(p, QUOIN_TOKEN_RIGHT_PAREN);
}

/* Skips a hint's arguments, and gives its text. Only a space between two words is kept. */
static const char *parse_hint(quoin_parser *p, const char *name) {
    const quoin_token *first = p->token;
    if (quoin_at(p, QUOIN_TOKEN_LEFT_PAREN))
        quoin_skip_brackets(p);
    quoin_text text = {.arena = p->arena};
    quoin_text_add(&text, name);
    for (const quoin_token *token = first; token < p->token; token++) {
        quoin_text_add(&text, token->name && token[-1].name ? " " : "");
        quoin_text_append(&text, token->text, token->length);
    }
    return text.data;
}

/* attribute: name [ '(' ... ')' ] */
static void parse_attribute(quoin_parser *p, quoin_attributes *attributes) {
    const quoin_token *token = quoin_expect(p, QUOIN_TOKEN_NAME);
    const quoin_name *name = token->name;
    if (is_named(name, "aligned")) {
        uint32_t bytes = parse_argument(p, "an alignment", QUOIN_MAX_ALIGNMENT, LARGEST_ALIGNMENT);
        require_alignment(p, attributes, bytes, token->location);
    } else if (is_named(name, "vec_type_hint")) {
        attributes->type_hint = parse_hint(p, "vec_type_hint");
    } else if (is_named(name, "work_group_size_hint")) {
        attributes->size_hint = parse_hint(p, "work_group_size_hint");
    } else if (is_named(name, "vector_size")) {
        attributes->vector_bytes = parse_argument(p, "a vector's size", LARGEST_ALIGNMENT, 1);
    } else if (is_named(name, "reqd_work_group_size")) {
        for (int axis = 0; axis < 3; axis++) {
            quoin_expect(p, axis ? QUOIN_TOKEN_COMMA : QUOIN_TOKEN_LEFT_PAREN);
            attributes->required_group_size[axis] = parse_positive(p, "a group size", INT32_MAX);
        }
        quoin_expect(p, QUOIN_TOKEN_RIGHT_PAREN);
    } else if (is_named(name, "ext_vector_type")) {
        uint32_t lanes = parse_argument(p, "a vector's width", QUOIN_C_MAX_LANES, 1);
        if (lanes < 2 || (lanes > 4 && lanes % 8))
            QUOIN_RAISE(p, token->location, "a vector has 2, 3, 4, 8 or 16 components");
        attributes->vector_lanes = lanes;
    } else if (is_named(name, "opencl_unroll_hint")) {
        attributes->unroll = parse_argument(p, "an unroll count", INT32_MAX, FULL_UNROLL);
    } else if (is_named(name, "mode") || is_named(name, "address_space") ||
               is_named(name, "cleanup")) {
        /* To ignore these would silently change a type, or drop a call. */
        QUOIN_RAISE(p, token->location, "the attribute '%s' is unsupported", name->text);
    } else {
        attributes->is_packed |= is_named(name, "packed");
        attributes->is_weak |= is_named(name, "weak");
        attributes->is_overloadable |= is_named(name, "overloadable");
        if (quoin_at(p, QUOIN_TOKEN_LEFT_PAREN))
            quoin_skip_brackets(p);
    }
}

/* attributes: { '__attribute__' '(' '(' [ attribute ] { ',' [ attribute ] } ')' ')' } */
void quoin_parse_attributes(quoin_parser *p, quoin_attributes *attributes) {
    while (quoin_accept_keyword(p, QUOIN_KEYWORD_ATTRIBUTE)) {
        quoin_expect(p, QUOIN_TOKEN_LEFT_PAREN);
        quoin_expect(p, QUOIN_TOKEN_LEFT_PAREN);
        do {
            if (quoin_at(p, QUOIN_TOKEN_NAME))
                parse_attribute(p, attributes);
        } while (quoin_accept(p, QUOIN_TOKEN_COMMA));
        quoin_expect(p, QUOIN_TOKEN_RIGHT_PAREN);
        quoin_expect(p, QUOIN_TOKEN_RIGHT_PAREN);
    }
}

uint32_t quoin_parse_unroll_pragma(quoin_parser *p) {
    int64_t count = FULL_UNROLL;
    if (!quoin_at(p, QUOIN_TOKEN_PRAGMA_END))
        count = quoin_parse_integer(p, "an unroll count");
    quoin_expect(p, QUOIN_TOKEN_PRAGMA_END);
    return (uint32_t)QUOIN_MAX(QUOIN_MIN(count, FULL_UNROLL), QUOIN_IR_NEVER_UNROLL);
}

bool quoin_parse_contract_pragma(quoin_parser *p) {
    if (!quoin_at(p, QUOIN_TOKEN_CONTRACT_ON) && !quoin_at(p, QUOIN_TOKEN_CONTRACT_OFF))
        return false;
    p->contracts = quoin_advance(p)->kind == QUOIN_TOKEN_CONTRACT_ON;
    return true;
}
