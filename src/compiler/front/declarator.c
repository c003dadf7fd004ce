/* declarator.c: pointers, arrays and parameter lists around a name. */
#include "compiler/front/hint.h"
#include "compiler/front/image.h"
#include "compiler/front/syntax.h"

const quoin_ctype *quoin_checked_type(quoin_parser *p, const quoin_ctype *type,
                                      quoin_location location) {
    if (type->depth > QUOIN_MAX_TYPE_DEPTH)
        QUOIN_RAISE(p, location, "this type is nested deeper than the limit of %d levels",
                    QUOIN_MAX_TYPE_DEPTH);
    if (type->size > QUOIN_MAX_OBJECT_BYTES)
        QUOIN_RAISE(p, location, "this type is larger than the limit of %d MiB",
                    QUOIN_MAX_OBJECT_BYTES >> 20);
    return type;
}

const quoin_ctype *quoin_checked_array(quoin_parser *p, quoin_qualified element, uint64_t length,
                                       quoin_location location) {
    quoin_refuse_image(p, element.type, "in an array", location);
    if (!element.type->alignment)
        QUOIN_RAISE(p, location, "an array cannot have elements of type '%s'",
                    QUOIN_SPELL(p, element.type));
    if (element.type->size % quoin_qualified_alignment(element))
        QUOIN_RAISE(p, location, "an array's elements cannot be aligned to more than their size");
    length = QUOIN_MIN(length, (uint64_t)QUOIN_MAX_OBJECT_BYTES + 1);
    return quoin_checked_type(p, quoin_ctype_array(&p->types, element, length), location);
}

/* The result has no qualifiers yet. */
static quoin_qualified pointer_to(quoin_parser *p, quoin_qualified target,
                                  quoin_location location) {
    quoin_refuse_image(p, target.type, "pointed to", location);
    if (target.type->kind == QUOIN_C_FUNCTION)
        QUOIN_RAISE(p, location, "function pointers are unsupported");
    if (target.type->has_tile && target.space != QUOIN_SPACE_PRIVATE)
        QUOIN_RAISE(p, location, "tiles exist in private memory alone");
    const quoin_ctype *type = quoin_ctype_pointer(&p->types, target);
    return (quoin_qualified){.type = quoin_checked_type(p, type, location)};
}

/* parameter: specifiers declarator */
static void parse_parameter(quoin_parser *p, quoin_ctype *function) {
    if (quoin_at(p, QUOIN_TOKEN_ELLIPSIS))
        QUOIN_RAISE(p, p->token->location, "functions with variable arguments are unsupported");
    if (function->members.count == QUOIN_MAX_PARAMETERS)
        QUOIN_RAISE(p, p->token->location, "more parameters than the limit of %d",
                    QUOIN_MAX_PARAMETERS);
    quoin_declaration parameter = quoin_parse_specifiers(p);
    quoin_parse_declarator(p, &parameter);
    if (parameter.is_panel)
        QUOIN_RAISE(p, parameter.location, "QUOIN_PANEL is only for a kernel's local arrays");
    quoin_qualified declared = parameter.declared;
    if (declared.type->kind == QUOIN_C_ARRAY) {
        declared.alias = declared.type->target.alias;
        declared.type = declared.type->target.type;
        declared.alignment = QUOIN_MIN(declared.alignment, declared.type->alignment);
        declared = pointer_to(p, declared, parameter.location);
    } else if (declared.type->kind == QUOIN_C_FUNCTION) {
        declared = pointer_to(p, declared, parameter.location);
    }
    if (declared.type->kind == QUOIN_C_VOID) {
        if (parameter.name || function->members.count || !quoin_at(p, QUOIN_TOKEN_RIGHT_PAREN))
            QUOIN_RAISE(p, parameter.location, "a parameter cannot be void");
        return;
    }
    /* Programs write "global image2d_t", which says where its pixels are. */
    if (declared.type->kind == QUOIN_C_IMAGE && declared.space == QUOIN_SPACE_GLOBAL)
        declared.space = QUOIN_SPACE_PRIVATE;
    if (declared.space != QUOIN_SPACE_PRIVATE)
        QUOIN_RAISE(p, parameter.location, "a parameter cannot be in %s memory; pass a pointer",
                    quoin_space_name(declared.space));
    function->depth = QUOIN_MAX(function->depth, declared.type->depth + 1);
    QUOIN_PUSH(p->arena, function->members,
               (quoin_member){parameter.name, declared, 0, parameter.location});
}

/* '(' [ parameter { ',' parameter } ] ')' */
static quoin_ctype *parse_parameters(quoin_parser *p) {
    quoin_ctype *function = QUOIN_NEW(p->arena, quoin_ctype);
    function->kind = QUOIN_C_FUNCTION;
    quoin_advance(p);
    if (quoin_accept(p, QUOIN_TOKEN_RIGHT_PAREN))
        return function;
    do
        parse_parameter(p, function);
    while (quoin_accept(p, QUOIN_TOKEN_COMMA));
    quoin_expect(p, QUOIN_TOKEN_RIGHT_PAREN);
    return function;
}

/* '[' { qualifier | 'static' } [ constant ] ']'. Gives 0 for no length, which a member
 * may also write as 0. */
static uint64_t parse_length(quoin_parser *p, bool is_member) {
    quoin_advance(p);
    quoin_qualified ignored = {0};
    while (quoin_parse_qualifier(p, &ignored) || quoin_accept_keyword(p, QUOIN_KEYWORD_STATIC))
        continue;
    if (quoin_accept(p, QUOIN_TOKEN_RIGHT_BRACKET))
        return 0;
    quoin_location location = p->token->location;
    int64_t length =
        quoin_parse_integer(p, "variable-length arrays are unsupported: an array's length");
    if (length < !is_member)
        QUOIN_RAISE(p, location, "an array's length must be positive, not %lld", (long long)length);
    quoin_expect(p, QUOIN_TOKEN_RIGHT_BRACKET);
    return (uint64_t)length;
}

/* suffixes: { length | parameters } */
static void parse_suffixes(quoin_parser *p, quoin_qualified *declared, bool is_member) {
    quoin_location location = p->token->location;
    quoin_nest(p);
    if (quoin_at(p, QUOIN_TOKEN_LEFT_BRACKET)) {
        uint64_t length = parse_length(p, is_member);
        parse_suffixes(p, declared, false);
        declared->type = quoin_checked_array(p, *declared, length, location);
    } else if (quoin_at(p, QUOIN_TOKEN_LEFT_PAREN)) {
        quoin_ctype *function = parse_parameters(p);
        parse_suffixes(p, declared, false);
        if (declared->type->kind == QUOIN_C_ARRAY || declared->type->kind == QUOIN_C_FUNCTION)
            QUOIN_RAISE(p, location, "a function cannot return '%s'",
                        QUOIN_SPELL(p, declared->type));
        quoin_refuse_image(p, declared->type, "returned", location);
        function->target.type = declared->type;
        *declared = (quoin_qualified){.type = quoin_checked_type(p, function, location)};
    }
    quoin_unnest(p);
}

/* Whether this parenthesis encloses a declarator, as opposed to a list of parameters. */
static bool at_group(const quoin_parser *p) {
    return quoin_at(p, QUOIN_TOKEN_LEFT_PAREN) && p->token[1].kind != QUOIN_TOKEN_RIGHT_PAREN &&
           !quoin_starts_type(p, p->token + 1);
}

/* GNU's vector_size makes a vector of a scalar, wherever that is declared. */
static void apply_vector_size(quoin_parser *p, quoin_declaration *declaration) {
    const quoin_ctype *lane = declaration->declared.type;
    uint32_t bytes = declaration->attributes.vector_bytes;
    if (!bytes)
        return;
    bool is_scalar = quoin_c_is_number(lane) && lane->kind != QUOIN_C_BOOL && lane->lanes == 1;
    if (!is_scalar || bytes & (bytes - 1) || bytes < 2 * lane->size ||
        bytes > QUOIN_C_MAX_LANES * lane->size)
        QUOIN_RAISE(p, declaration->location, "there is no vector of '%s' that has %u bytes",
                    QUOIN_SPELL(p, lane), bytes);
    declaration->declared.type =
        quoin_ctype_basic(&p->types, lane->kind, bytes / (uint32_t)lane->size);
    declaration->declared.alias = NULL;
    declaration->attributes.vector_bytes = 0;
}

/* declarator: { '*' { qualifier } } [ name | '(' declarator ')' ] suffixes attributes */
void quoin_parse_declarator(quoin_parser *p, quoin_declaration *declaration) {
    quoin_nest(p);
    quoin_qualified *declared = &declaration->declared;
    quoin_parse_attributes(p, &declaration->attributes);
    while (quoin_at(p, QUOIN_TOKEN_STAR)) {
        *declared = pointer_to(p, *declared, quoin_advance(p)->location);
        do
            quoin_parse_attributes(p, &declaration->attributes);
        while (quoin_parse_qualifier(p, declared));
    }
    if (at_group(p)) {
        /* In (declarator) suffixes, the suffixes apply to the type first. So parse them, and then
         * go back for the inner declarator. */
        const quoin_token *group = p->token;
        quoin_skip_brackets(p);
        parse_suffixes(p, declared, false);
        const quoin_token *end = p->token;
        p->token = group + 1;
        quoin_parse_declarator(p, declaration);
        quoin_expect(p, QUOIN_TOKEN_RIGHT_PAREN);
        p->token = end;
    } else {
        if (quoin_at_identifier(p)) {
            quoin_refuse_foreign_qualifier(p);
            declaration->name = p->token->name;
            declaration->location = quoin_advance(p)->location;
        }
        parse_suffixes(p, declared, declaration->is_member);
    }
    quoin_parse_attributes(p, &declaration->attributes);
    apply_vector_size(p, declaration);
    quoin_unnest(p);
}

/* type-name: specifiers declarator, without a name */
quoin_qualified quoin_parse_type_name(quoin_parser *p) {
    quoin_declaration declaration = quoin_parse_specifiers(p);
    quoin_parse_declarator(p, &declaration);
    if (declaration.name || declaration.storage)
        QUOIN_RAISE(p, declaration.location, "expected a type alone, found a declaration");
    return declaration.declared;
}
