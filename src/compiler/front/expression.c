/* expression.c: the grammar of expressions, by recursive descent with precedence climbing for
 * binary operators. Each rule emits its IR as it goes, and gives a quoin_value. */
#include <string.h>

#include "compiler/front/call.h"
#include "compiler/front/clang.h"
#include "compiler/front/generic.h"
#include "compiler/front/hint.h"
#include "compiler/front/library.h"
#include "compiler/front/statement.h"

static const quoin_value *parse_unary(quoin_parser *p);

/* Takes a token, and makes its location that of the next nodes. */
static const quoin_token *take(quoin_parser *p) {
    p->builder.location = p->token->location;
    return quoin_advance(p);
}

static bool at_type_in_parentheses(const quoin_parser *p) {
    return quoin_at(p, QUOIN_TOKEN_LEFT_PAREN) && quoin_starts_type(p, p->token + 1);
}

/* ---- Primary expressions ---- */

static const quoin_value *use_symbol(quoin_parser *p, quoin_symbol *symbol) {
    quoin_location location = p->builder.location;
    if (symbol->kind == QUOIN_SYMBOL_TYPEDEF)
        QUOIN_RAISE(p, location, "expected a value, found the type '%s'", symbol->name->text);
    if (symbol->is_panel)
        QUOIN_RAISE(p, location,
                    "the panel '%s' can only be an argument of quoin_fetch or quoin_multiply",
                    symbol->name->text);
    if (symbol->kind == QUOIN_SYMBOL_STATIC) {
        if (!symbol->first_use.source)
            symbol->first_use = location;
        return quoin_value_in_root(p, symbol->declared, symbol->root);
    }
    quoin_value *value = quoin_value_clone(p, symbol->value);
    value->location = location;
    return value;
}

static bool names_own_function(const quoin_name *name) {
    return !strcmp(name->text, "__func__") || !strcmp(name->text, "__FUNCTION__") ||
           !strcmp(name->text, "__PRETTY_FUNCTION__");
}

static const quoin_value *parse_name(quoin_parser *p, const quoin_token *token);

/* Parses the operand that a construct chose, and returns to the construct's end. A lone name is
 * parsed as if it stood there, so that it may be a function that the next tokens call. */
static const quoin_value *parse_chosen(quoin_parser *p, const quoin_token *chosen) {
    const quoin_token *end = p->token;
    p->token = chosen;
    if (quoin_at_identifier(p) &&
        (chosen[1].kind == QUOIN_TOKEN_COMMA || chosen[1].kind == QUOIN_TOKEN_RIGHT_PAREN)) {
        p->token = end;
        quoin_nest(p);
        const quoin_value *value = parse_name(p, chosen);
        quoin_unnest(p);
        return value;
    }
    const quoin_value *value = quoin_parse_assignment(p);
    if (!quoin_at(p, QUOIN_TOKEN_COMMA))
        quoin_expect(p, QUOIN_TOKEN_RIGHT_PAREN);
    p->token = end;
    return value;
}

/* What follows a name: [ '(' arguments ')' ] */
static const quoin_value *parse_name(quoin_parser *p, const quoin_token *token) {
    quoin_name *name = token->name;
    p->builder.location = token->location;
    quoin_symbol *symbol = quoin_symbol_find(p, name);
    bool is_call = quoin_at(p, QUOIN_TOKEN_LEFT_PAREN);
    /* Allow a call to a builtin, such as min, even where a variable has the same name. */
    if (symbol && symbol->kind != QUOIN_SYMBOL_FUNCTION &&
        !(is_call && quoin_library_find_function(p, name)))
        return use_symbol(p, symbol);

    const char *function = p->builder.function->name;
    if (function && names_own_function(name))
        return quoin_string_value(p, function, strlen(function), p->builder.location);
    if (!symbol && !strcmp(name->text, "_Generic"))
        return parse_chosen(p, quoin_choose_generic(p));
    if (!symbol && !strcmp(name->text, "__builtin_choose_expr"))
        return parse_chosen(p, quoin_choose_by_constant(p));
    const quoin_value *value = NULL;
    if (!symbol && p->in_library) {
        value = quoin_parse_primitive(p, name);
        quoin_symbol *table = value || is_call ? NULL : quoin_library_find_table(p, name);
        if (table)
            return use_symbol(p, table);
    }
    if (!symbol && !value)
        value = quoin_parse_intrinsic(p, name);
    if (!symbol && !value)
        value = quoin_parse_clang_builtin(p, name);
    if (!symbol && !value)
        value = quoin_parse_matrix_call(p, name);
    if (value)
        return value;

    bool is_visible =
        p->in_library || strncmp(name->text, "__", 2) != 0 || !strncmp(name->text, "__sync_", 7);
    bool is_function = symbol || (is_visible && quoin_library_find_function(p, name));
    if (!is_function && name->meaning && name->meaning->predefined)
        QUOIN_RAISE(p, p->builder.location, "expected a value, found the type '%s'", name->text);
    if (!is_function || (!is_call && !symbol))
        QUOIN_RAISE(p, p->builder.location, "'%s' is not declared%s", name->text,
                    quoin_hint_for_name(p, name));
    if (!is_call)
        QUOIN_RAISE(p, p->builder.location,
                    "'%s' is a function, and function pointers are unsupported", name->text);
    quoin_advance(p);
    return quoin_call(p, name, symbol ? name->meaning->functions : NULL, quoin_parse_arguments(p));
}

/* primary: number | character | string | 'true' | 'false' | name | '(' expression ')'
 *        | '(' block ')' */
static const quoin_value *parse_primary(quoin_parser *p) {
    p->builder.location = p->token->location;
    if (quoin_at(p, QUOIN_TOKEN_NUMBER))
        return quoin_parse_number(p);
    if (quoin_at(p, QUOIN_TOKEN_CHARACTER))
        return quoin_parse_character(p);
    if (quoin_at(p, QUOIN_TOKEN_STRING))
        return quoin_parse_string(p);
    if (quoin_at_identifier(p))
        return parse_name(p, quoin_advance(p));
    if (quoin_accept_keyword(p, QUOIN_KEYWORD_TRUE))
        return quoin_value_integer(p, QUOIN_C_BOOL, 1);
    if (quoin_accept_keyword(p, QUOIN_KEYWORD_FALSE))
        return quoin_value_integer(p, QUOIN_C_BOOL, 0);
    if (!quoin_accept(p, QUOIN_TOKEN_LEFT_PAREN))
        quoin_expected(p, "an expression");
    if (quoin_at_identifier(p) && p->token[1].kind == QUOIN_TOKEN_RIGHT_PAREN) {
        p->token += 2; /* (min)(a, b) calls the function, and not a macro of its name */
        return parse_name(p, p->token - 2);
    }
    const quoin_value *value = quoin_at(p, QUOIN_TOKEN_LEFT_BRACE)
                                   ? quoin_parse_statement_expression(p)
                                   : quoin_parse_expression(p);
    quoin_expect(p, QUOIN_TOKEN_RIGHT_PAREN);
    return value;
}

/* ---- Postfix operators ---- */

/* The lanes that lo, hi, even or odd name, or 0. A vector of three counts as four. */
static uint32_t half_lanes(const char *text, uint32_t width, uint8_t *lanes) {
    uint32_t count = (QUOIN_MIN(width, QUOIN_C_MAX_LANES) + 1) / 2;
    bool strides = !strcmp(text, "even") || !strcmp(text, "odd");
    if (!strides && strcmp(text, "lo") != 0 && strcmp(text, "hi") != 0)
        return 0;
    for (uint32_t i = 0; i < count; i++)
        lanes[i] = (uint8_t)(strides ? 2 * i + (text[0] == 'o') : i + (text[0] == 'h') * count);
    return count;
}

/* The lanes that letters such as xyz or s01F name, or 0. */
static uint32_t listed_lanes(const char *text, uint32_t width, uint8_t *lanes) {
    bool is_numeric = text[0] == 's' || text[0] == 'S';
    const char *letters = is_numeric                ? "0123456789abcdef"
                          : strchr("rgba", text[0]) ? "rgba"
                                                    : "xyzw";
    uint32_t count = 0;
    for (text += is_numeric; *text; text++) {
        bool is_capital = is_numeric && *text >= 'A' && *text <= 'F';
        const char *found = strchr(letters, is_capital ? *text | 0x20 : *text);
        if (!found || found - letters >= width || count == QUOIN_C_MAX_LANES)
            return 0;
        lanes[count++] = (uint8_t)(found - letters);
    }
    return count <= 4 || count == 8 || count == 16 ? count : 0;
}

static const quoin_value *components(quoin_parser *p, const quoin_value *vector,
                                     const quoin_token *token) {
    uint8_t lanes[QUOIN_C_MAX_LANES];
    uint32_t count = half_lanes(token->name->text, vector->type->lanes, lanes);
    if (!count)
        count = listed_lanes(token->name->text, vector->type->lanes, lanes);
    if (!count)
        QUOIN_RAISE(p, token->location, "'%s' has no component '%s'", vector->type->name,
                    token->name->text);
    return quoin_value_swizzle(p, vector, lanes, count);
}

static const quoin_value *member(quoin_parser *p, const quoin_value *object,
                                 const quoin_token *token) {
    const quoin_ctype *type = object->type;
    if (type->lanes > 1)
        return components(p, object, token);
    if (quoin_c_is_record(type) && !type->alignment)
        QUOIN_RAISE(p, token->location, "'%s' is incomplete", type->name);
    const quoin_member *found =
        quoin_c_is_record(type) ? quoin_ctype_member(type, token->name) : NULL;
    if (!found)
        QUOIN_RAISE(p, token->location, "'%s' has no member '%s'%s", QUOIN_SPELL(p, type),
                    token->name->text, type->kind == QUOIN_C_POINTER ? "; use '->'" : "");
    quoin_value *part = quoin_value_part(p, object, found->declared.type, found->offset);
    part->qualifiers |= found->declared.qualifiers;
    return found->name ? part : member(p, part, token);
}

/* '[' expression ']' */
static const quoin_value *parse_subscript(quoin_parser *p, const quoin_value *base) {
    quoin_location location = take(p)->location;
    bool is_vector = base->type->lanes > 1;
    /* A member of a computed struct, as in (a = b).items[f()], has its value before the index. */
    if (!base->is_lvalue && !base->is_lane && base->space != QUOIN_SPACE_CONSTANT &&
        (is_vector || base->type->kind == QUOIN_C_ARRAY))
        base = quoin_value_capture(p, base);
    if (!is_vector)
        base = quoin_value_load(p, base);
    const quoin_value *index = quoin_value_load(p, quoin_parse_expression(p));
    quoin_expect(p, QUOIN_TOKEN_RIGHT_BRACKET);
    if (!is_vector && index->type->kind == QUOIN_C_POINTER) {
        const quoin_value *pointer = index;
        index = base;
        base = pointer;
    }
    if (!is_vector && base->type->kind != QUOIN_C_POINTER)
        QUOIN_RAISE(p, location, "'%s' is not an array, a pointer or a vector",
                    QUOIN_SPELL(p, base->type));
    if (!quoin_c_is_integer(index->type) || index->type->lanes > 1)
        QUOIN_RAISE(p, index->location, "an index must be an integer, not '%s'",
                    QUOIN_SPELL(p, index->type));
    p->builder.location = base->location;
    if (is_vector)
        return quoin_value_pick(p, base, index);
    return quoin_dereference(p, quoin_apply_binary(p, QUOIN_TOKEN_PLUS, base, index));
}

static const quoin_value *step(quoin_parser *p, const quoin_token *token, const quoin_value *place,
                               bool gives_old) {
    p->builder.location = token->location;
    const quoin_value *old = quoin_value_load(p, place);
    quoin_token_kind op =
        token->kind == QUOIN_TOKEN_INCREMENT ? QUOIN_TOKEN_PLUS : QUOIN_TOKEN_MINUS;
    const quoin_value *stepped = quoin_assign(
        p, place, quoin_apply_binary(p, op, old, quoin_value_integer(p, QUOIN_C_INT, 1)));
    return gives_old ? old : stepped;
}

/* postfix: primary { '[' expression ']' | '.' name | '->' name | '++' | '--' } */
static const quoin_value *parse_postfix(quoin_parser *p, const quoin_value *value) {
    for (;;) {
        quoin_check_size(p);
        switch (p->token->kind) {
        case QUOIN_TOKEN_LEFT_BRACKET: value = parse_subscript(p, value); break;
        case QUOIN_TOKEN_ARROW:
        case QUOIN_TOKEN_DOT:
            p->builder.location = value->location;
            if (quoin_advance(p)->kind == QUOIN_TOKEN_ARROW)
                value = quoin_dereference(p, value);
            value = member(p, value, quoin_expect_identifier(p));
            break;
        case QUOIN_TOKEN_INCREMENT:
        case QUOIN_TOKEN_DECREMENT: value = step(p, quoin_advance(p), value, true); break;
        case QUOIN_TOKEN_LEFT_PAREN:
            QUOIN_RAISE(p, p->token->location, "a value of type '%s' cannot be called",
                        QUOIN_SPELL(p, value->type));
        default: return value;
        }
    }
}

const quoin_value *quoin_parse_members(quoin_parser *p, const quoin_value *object) {
    return parse_postfix(p, member(p, object, quoin_expect_identifier(p)));
}

/* ---- Casts, and the literals that look like them ---- */

/* compound-literal: '(' type-name ')' '{' ... '}' */
static const quoin_value *parse_compound_literal(quoin_parser *p, quoin_qualified declared) {
    quoin_location location = p->builder.location;
    quoin_initializer initializer = quoin_parse_initializer(p, declared.type);
    declared.type = initializer.type;
    p->builder.location = location;
    bool is_addressed = quoin_c_is_aggregate(declared.type) || p->function;
    if (declared.space == QUOIN_SPACE_CONSTANT || (is_addressed && !p->body)) {
        quoin_ir_root *root =
            quoin_ir_root_create(p->context, p->module, QUOIN_ROOT_TABLE, "a compound literal");
        root->location = location;
        root->alignment = declared.alignment;
        quoin_initialize_table(p, root, &initializer);
        declared.space = QUOIN_SPACE_CONSTANT;
        return quoin_value_in_root(p, declared, root);
    }
    if (declared.space != QUOIN_SPACE_PRIVATE)
        QUOIN_RAISE(p, location, "a compound literal cannot be in %s memory",
                    quoin_space_name(declared.space));
    if (!is_addressed) {
        quoin_block_splice(p, &initializer.parts.items[0].code);
        return initializer.parts.items[0].value;
    }
    return quoin_initialize_object(p, quoin_value_allocate(p, declared, "a compound literal"),
                                   &initializer);
}

/* vector-literal: '(' type-name ')' '(' assignment { ',' assignment } ')' */
static const quoin_value *parse_vector_literal(quoin_parser *p, const quoin_ctype *type) {
    quoin_advance(p);
    quoin_arguments parts = quoin_parse_arguments(p);
    if (parts.count == 1) {
        const quoin_value *only = parts.items[0];
        if (only->type == type)
            return parse_postfix(p, only);
        if (quoin_c_is_number(only->type) && only->type->lanes == 1)
            return parse_postfix(p, quoin_cast(p, only, type));
        return quoin_cast(p, parse_postfix(p, only), type);
    }
    quoin_value *vector = quoin_value_new(p, type);
    size_t count = 0;
    for (size_t i = 0; i < parts.count; i++) {
        uint32_t lanes = QUOIN_MAX(parts.items[i]->type->lanes, 1);
        const quoin_value *part =
            quoin_convert(p, parts.items[i], quoin_ctype_basic(&p->types, type->kind, lanes));
        for (uint32_t lane = 0; lane < lanes; lane++, count++)
            if (count < type->lanes)
                vector->lanes[count] = part->lanes[lane];
    }
    if (count != type->lanes)
        QUOIN_RAISE(p, vector->location, "'%s' takes %u components, not %zu", type->name,
                    type->lanes, count);
    return parse_postfix(p, vector);
}

/* The operand gives its value to the first member that has its type. */
static const quoin_value *cast_to_union(quoin_parser *p, const quoin_value *operand,
                                        const quoin_ctype *type) {
    const quoin_value *value = quoin_value_load(p, operand);
    for (size_t i = 0; i < type->members.count; i++) {
        if (!quoin_ctype_same(type->members.items[i].declared.type, value->type))
            continue;
        const quoin_value *whole = quoin_value_temporary(p, type);
        quoin_value_clear(p, whole);
        quoin_value_store(p, quoin_value_part(p, whole, value->type, 0), value);
        return quoin_value_load(p, whole);
    }
    return quoin_cast(p, value, type);
}

/* What follows '(' type-name ')'. */
static const quoin_value *parse_cast_operand(quoin_parser *p, quoin_qualified declared,
                                             quoin_location location) {
    p->builder.location = location;
    if (quoin_at(p, QUOIN_TOKEN_LEFT_BRACE))
        return parse_postfix(p, parse_compound_literal(p, declared));
    if (declared.type->lanes > 1 && quoin_at(p, QUOIN_TOKEN_LEFT_PAREN) &&
        !at_type_in_parentheses(p) && p->token[1].kind != QUOIN_TOKEN_LEFT_BRACE)
        return parse_vector_literal(p, declared.type);
    const quoin_value *operand = parse_unary(p);
    p->builder.location = location;
    if (declared.type->kind == QUOIN_C_UNION && p->body)
        return cast_to_union(p, operand, declared.type);
    return quoin_cast(p, operand, declared.type);
}

static quoin_qualified parse_type_in_parentheses(quoin_parser *p) {
    quoin_advance(p);
    quoin_qualified declared = quoin_parse_type_name(p);
    quoin_expect(p, QUOIN_TOKEN_RIGHT_PAREN);
    return declared;
}

quoin_qualified quoin_parse_type_operand(quoin_parser *p) {
    quoin_location location = p->token->location, outer_location = p->builder.location;
    quoin_position outer = quoin_block_discard(p);
    quoin_qualified declared = {0};
    if (at_type_in_parentheses(p)) {
        declared = parse_type_in_parentheses(p);
        if (quoin_at(p, QUOIN_TOKEN_LEFT_BRACE) ||
            (declared.type->lanes > 1 && quoin_at(p, QUOIN_TOKEN_LEFT_PAREN)))
            declared = (quoin_qualified){.type = parse_cast_operand(p, declared, location)->type};
    } else {
        declared.type = parse_unary(p)->type;
    }
    quoin_block_leave(p, outer);
    p->builder.location = outer_location;
    return declared;
}

/* ( 'sizeof' | '_Alignof' | 'vec_step' ) ( unary | '(' type-name ')' ) */
static const quoin_value *parse_measure(quoin_parser *p, quoin_keyword keyword) {
    const quoin_token *token = take(p);
    quoin_qualified operand = quoin_parse_type_operand(p);
    const quoin_ctype *type = operand.type;
    if (keyword == QUOIN_KEYWORD_VEC_STEP ? !quoin_c_is_number(type)
                                          : !type->alignment || type->has_tile)
        QUOIN_RAISE(p, token->location, "'%s' does not apply to '%s'", token->name->text,
                    QUOIN_SPELL(p, type));
    if (keyword == QUOIN_KEYWORD_VEC_STEP)
        return quoin_value_integer(p, QUOIN_C_INT, type->lanes == 3 ? 4 : type->lanes);
    return quoin_value_integer(
        p, QUOIN_C_ULONG,
        keyword == QUOIN_KEYWORD_SIZEOF ? type->size : quoin_qualified_alignment(operand));
}

static const quoin_value *parse_prefixed(quoin_parser *p) {
    const quoin_token *token = quoin_advance(p);
    const quoin_value *operand = parse_unary(p);
    p->builder.location = token->location;
    switch (token->kind) {
    case QUOIN_TOKEN_INCREMENT:
    case QUOIN_TOKEN_DECREMENT: return step(p, token, operand, false);
    case QUOIN_TOKEN_AMPERSAND: return quoin_address_of(p, operand);
    case QUOIN_TOKEN_STAR: return quoin_dereference(p, operand);
    default: return quoin_apply_unary(p, token->kind, operand);
    }
}

static bool is_prefix(quoin_token_kind kind) {
    return kind == QUOIN_TOKEN_INCREMENT || kind == QUOIN_TOKEN_DECREMENT ||
           kind == QUOIN_TOKEN_AMPERSAND || kind == QUOIN_TOKEN_STAR || kind == QUOIN_TOKEN_PLUS ||
           kind == QUOIN_TOKEN_MINUS || kind == QUOIN_TOKEN_TILDE || kind == QUOIN_TOKEN_BANG;
}

/* unary: postfix | prefix-operator unary | measure | '(' type-name ')' unary */
static const quoin_value *parse_unary(quoin_parser *p) {
    quoin_nest(p);
    const quoin_token *token = p->token;
    quoin_keyword keyword = quoin_keyword_of(p, token);
    const quoin_value *value;
    if (is_prefix(token->kind))
        value = parse_prefixed(p);
    else if (keyword >= QUOIN_KEYWORD_SIZEOF && keyword <= QUOIN_KEYWORD_VEC_STEP)
        value = parse_measure(p, keyword);
    else if (at_type_in_parentheses(p))
        value = parse_cast_operand(p, parse_type_in_parentheses(p), token->location);
    else
        value = parse_postfix(p, parse_primary(p));
    quoin_unnest(p);
    return value;
}

/* ---- Binary operators ---- */

static const uint8_t precedences[QUOIN_TOKEN_KIND_COUNT] = {
    [QUOIN_TOKEN_OR] = 1,          [QUOIN_TOKEN_AND] = 2,           [QUOIN_TOKEN_BAR] = 3,
    [QUOIN_TOKEN_CARET] = 4,       [QUOIN_TOKEN_AMPERSAND] = 5,     [QUOIN_TOKEN_EQUAL] = 6,
    [QUOIN_TOKEN_NOT_EQUAL] = 6,   [QUOIN_TOKEN_LESS] = 7,          [QUOIN_TOKEN_GREATER] = 7,
    [QUOIN_TOKEN_LESS_EQUAL] = 7,  [QUOIN_TOKEN_GREATER_EQUAL] = 7, [QUOIN_TOKEN_SHIFT_LEFT] = 8,
    [QUOIN_TOKEN_SHIFT_RIGHT] = 8, [QUOIN_TOKEN_PLUS] = 9,          [QUOIN_TOKEN_MINUS] = 9,
    [QUOIN_TOKEN_STAR] = 10,       [QUOIN_TOKEN_SLASH] = 10,        [QUOIN_TOKEN_PERCENT] = 10,
};

/* The operator that each compound assignment applies. */
static const uint8_t compounds[QUOIN_TOKEN_KIND_COUNT] = {
    [QUOIN_TOKEN_STAR_ASSIGN] = QUOIN_TOKEN_STAR,
    [QUOIN_TOKEN_SLASH_ASSIGN] = QUOIN_TOKEN_SLASH,
    [QUOIN_TOKEN_PERCENT_ASSIGN] = QUOIN_TOKEN_PERCENT,
    [QUOIN_TOKEN_PLUS_ASSIGN] = QUOIN_TOKEN_PLUS,
    [QUOIN_TOKEN_MINUS_ASSIGN] = QUOIN_TOKEN_MINUS,
    [QUOIN_TOKEN_SHIFT_LEFT_ASSIGN] = QUOIN_TOKEN_SHIFT_LEFT,
    [QUOIN_TOKEN_SHIFT_RIGHT_ASSIGN] = QUOIN_TOKEN_SHIFT_RIGHT,
    [QUOIN_TOKEN_AMPERSAND_ASSIGN] = QUOIN_TOKEN_AMPERSAND,
    [QUOIN_TOKEN_CARET_ASSIGN] = QUOIN_TOKEN_CARET,
    [QUOIN_TOKEN_BAR_ASSIGN] = QUOIN_TOKEN_BAR,
};

/* binary: unary { operator unary }, for operators that bind more tightly than floor */
static const quoin_value *parse_binary(quoin_parser *p, int floor) {
    const quoin_value *left = parse_unary(p);
    while (precedences[p->token->kind] > floor) {
        const quoin_token *token = quoin_advance(p);
        bool is_logical = token->kind == QUOIN_TOKEN_AND || token->kind == QUOIN_TOKEN_OR;
        left = quoin_value_load(p, left);
        quoin_branch right = {0};
        quoin_ir_block *outer = p->builder.block;
        if (is_logical)
            p->builder.block = &right.code;
        quoin_nest(p);
        right.value = quoin_value_load(p, parse_binary(p, precedences[token->kind]));
        quoin_unnest(p);
        p->builder.block = outer;
        p->builder.location = token->location;
        left = is_logical ? quoin_apply_logical(p, token->kind, left, &right)
                          : quoin_apply_binary(p, token->kind, left, right.value);
    }
    return left;
}

/* conditional: binary [ '?' [ expression ] ':' conditional ] */
static const quoin_value *parse_conditional(quoin_parser *p) {
    const quoin_value *condition = parse_binary(p, 0);
    if (!quoin_at(p, QUOIN_TOKEN_QUESTION))
        return condition;
    condition = quoin_value_load(p, condition);
    const quoin_token *token = quoin_advance(p);
    quoin_branch *branches = QUOIN_NEW_ARRAY(p->arena, quoin_branch, 2);
    quoin_ir_block *outer = p->builder.block;
    quoin_nest(p);
    p->builder.block = &branches[0].code;
    branches[0].value =
        quoin_at(p, QUOIN_TOKEN_COLON) ? condition : quoin_value_load(p, quoin_parse_expression(p));
    quoin_expect(p, QUOIN_TOKEN_COLON);
    p->builder.block = &branches[1].code;
    branches[1].value = quoin_value_load(p, parse_conditional(p));
    quoin_unnest(p);
    p->builder.block = outer;
    p->builder.location = token->location;
    return quoin_choose(p, condition, branches);
}

/* assignment: conditional [ assignment-operator assignment ] */
const quoin_value *quoin_parse_assignment(quoin_parser *p) {
    const quoin_value *place = parse_conditional(p);
    if (!quoin_at(p, QUOIN_TOKEN_ASSIGN) && !compounds[p->token->kind])
        return place;
    const quoin_token *token = quoin_advance(p);
    quoin_nest(p);
    const quoin_value *value = quoin_parse_assignment(p);
    quoin_unnest(p);
    p->builder.location = token->location;
    if (compounds[token->kind])
        value = quoin_apply_binary(p, compounds[token->kind], place, value);
    return quoin_assign(p, place, value);
}

/* expression: assignment { ',' assignment } */
const quoin_value *quoin_parse_expression(quoin_parser *p) {
    const quoin_value *value = quoin_parse_assignment(p);
    while (quoin_accept(p, QUOIN_TOKEN_COMMA))
        value = quoin_value_load(p, quoin_parse_assignment(p));
    return value;
}

const quoin_value *quoin_parse_constant(quoin_parser *p, const char *what) {
    quoin_location location = p->token->location;
    quoin_position outer = quoin_block_discard(p);
    const quoin_value *value = quoin_value_promote(p, parse_conditional(p));
    quoin_block_leave(p, outer);
    if (!quoin_c_is_integer(value->type) || value->type->lanes > 1 ||
        !quoin_value_is_constant(value))
        QUOIN_RAISE(p, location, "%s must be an integer constant", what);
    return value;
}

int64_t quoin_parse_integer(quoin_parser *p, const char *what) {
    const quoin_value *value = quoin_parse_constant(p, what);
    if (quoin_ckind_is_signed(value->type->kind))
        return quoin_ir_signed(value->lanes[0]);
    return (int64_t)QUOIN_MIN(value->lanes[0]->immediate, INT64_MAX);
}
