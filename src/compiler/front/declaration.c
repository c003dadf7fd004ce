/* declaration.c: typedefs and variables. */
#include <string.h>

#include "compiler/front/image.h"
#include "compiler/front/link.h"
#include "compiler/front/syntax.h"

static void declare_typedef(quoin_parser *p, const quoin_declaration *declaration) {
    quoin_qualified declared = declaration->declared;
    const quoin_attributes *attributes = &declaration->attributes;
    if (attributes->vector_lanes) {
        const quoin_ctype *lane = declared.type;
        if (!quoin_c_is_number(lane) || lane->kind == QUOIN_C_BOOL || lane->lanes > 1)
            QUOIN_RAISE(p, declaration->location, "there are no vectors of '%s'",
                        QUOIN_SPELL(p, lane));
        declared.type = quoin_ctype_basic(&p->types, lane->kind, attributes->vector_lanes);
    }
    if (attributes->alignment)
        declared.alignment = attributes->alignment;
    declared.alias = declaration->name->text;
    quoin_ctype *innermost = (quoin_ctype *)quoin_ctype_innermost(declared.type);
    if (innermost->is_anonymous && !innermost->typedef_name)
        innermost->typedef_name = declared.alias;

    const quoin_symbol *earlier = quoin_symbol_find(p, declaration->name);
    if (earlier && earlier->kind == QUOIN_SYMBOL_TYPEDEF && earlier->scope == p->scope &&
        quoin_ctype_same(earlier->declared.type, declared.type))
        return;
    quoin_symbol_add(p, QUOIN_SYMBOL_TYPEDEF, declaration->name, declaration->location)->declared =
        declared;
}

static void require_complete(quoin_parser *p, const quoin_name *name, const quoin_ctype *type,
                             quoin_location location) {
    if (!type->alignment && !(type->kind == QUOIN_C_ARRAY && quoin_at(p, QUOIN_TOKEN_ASSIGN)))
        QUOIN_RAISE(p, location, "'%s' has the incomplete type '%s'", name->text,
                    QUOIN_SPELL(p, type));
}

/* ---- Private variables ---- */

quoin_symbol *quoin_declare_private(quoin_parser *p, quoin_name *name, quoin_qualified declared,
                                    quoin_location location) {
    require_complete(p, name, declared.type, location);
    quoin_check_size(p);
    p->builder.location = location;
    quoin_symbol *symbol = quoin_symbol_add(p, QUOIN_SYMBOL_VALUE, name, location);
    bool needs_memory = !declared.type->lanes || name->meaning->address_taken_in == p->body;
    symbol->value = needs_memory ? quoin_value_allocate(p, declared, name->text)
                                 : quoin_value_variables(p, declared);
    return symbol;
}

/* Whether a private array can be one constant table for all work-items: it is const, has a constant
 * initializer, and is only ever indexed. */
static bool can_be_table(const quoin_parser *p, const quoin_symbol *symbol,
                         const quoin_initializer *initializer) {
    enum { MAX_BYTES = 16 << 10 };
    const quoin_ctype *type = initializer->type;
    bool can = type->kind == QUOIN_C_ARRAY && quoin_c_is_number(type->target.type) &&
               type->size <= MAX_BYTES && symbol->value->qualifiers == QUOIN_ABI_CONST &&
               symbol->name->meaning->used_whole_in != p->body;
    for (size_t i = 0; i < initializer->parts.count && can; i++)
        can = quoin_value_is_constant(initializer->parts.items[i].value);
    return can;
}

static void parse_private(quoin_parser *p, const quoin_declaration *declaration) {
    quoin_symbol *symbol =
        quoin_declare_private(p, declaration->name, declaration->declared, declaration->location);
    if (!quoin_accept(p, QUOIN_TOKEN_ASSIGN))
        return;
    quoin_initializer initializer = quoin_parse_initializer(p, declaration->declared.type);
    p->builder.location = declaration->location;
    if (can_be_table(p, symbol, &initializer)) {
        symbol->kind = QUOIN_SYMBOL_STATIC;
        symbol->declared = declaration->declared;
        symbol->declared.type = initializer.type;
        symbol->root =
            quoin_ir_root_create(p->context, p->module, QUOIN_ROOT_TABLE, symbol->name->text);
        symbol->root->location = declaration->location;
        symbol->root->alignment = symbol->value->alignment;
        quoin_initialize_table(p, symbol->root, &initializer);
        return;
    }
    quoin_value *variable = quoin_initialize_object(p, symbol->value, &initializer);
    if ((variable->qualifiers & ~QUOIN_ABI_RESTRICT) == QUOIN_ABI_CONST && variable->type->lanes &&
        quoin_value_is_constant(initializer.parts.items[0].value))
        variable->known = initializer.parts.items[0].value->lanes;
    symbol->value = variable;
}

/* qualifiers '__auto_type' qualifiers name '=' assignment { ',' name '=' assignment } ';'
 *
 * False if no such declaration stands here. */
static bool parse_deduced(quoin_parser *p) {
    const quoin_token *start = p->token;
    quoin_qualified declared = {0};
    while (quoin_parse_qualifier(p, &declared))
        continue;
    if (!quoin_accept_keyword(p, QUOIN_KEYWORD_AUTO_TYPE)) {
        p->token = start;
        return false;
    }
    while (quoin_parse_qualifier(p, &declared))
        continue;
    if (!p->body || declared.space != QUOIN_SPACE_PRIVATE)
        QUOIN_RAISE(p, start->location, "'__auto_type' is only for private variables");
    do {
        const quoin_token *name = quoin_expect_identifier(p);
        quoin_expect(p, QUOIN_TOKEN_ASSIGN);
        const quoin_value *value = quoin_value_load(p, quoin_parse_assignment(p));
        declared.type = value->type;
        quoin_refuse_image(p, declared.type, "a variable", name->location);
        quoin_value_store(p, quoin_declare_private(p, name->name, declared, name->location)->value,
                          value);
    } while (quoin_accept(p, QUOIN_TOKEN_COMMA));
    quoin_expect(p, QUOIN_TOKEN_SEMICOLON);
    return true;
}

/* ---- Local and constant variables ---- */

/* Headers define samplers without `static`, which Clang allows in any number of units. */
static bool is_external(const quoin_parser *p, const quoin_declaration *declaration) {
    if (declaration->storage)
        return declaration->storage == QUOIN_KEYWORD_EXTERN;
    return !p->scope && !p->in_library && !declaration->declared.type->is_sampler;
}

static quoin_symbol *add_static(quoin_parser *p, const quoin_declaration *declaration,
                                quoin_ir_root_kind kind) {
    quoin_symbol *symbol =
        quoin_symbol_add(p, QUOIN_SYMBOL_STATIC, declaration->name, declaration->location);
    symbol->declared = declaration->declared;
    symbol->asm_label = declaration->asm_label;
    symbol->is_external = kind == QUOIN_ROOT_TABLE && is_external(p, declaration);
    symbol->root = symbol->is_external
                       ? quoin_link_declare_variable(p->linker, symbol, declaration->location)
                       : quoin_ir_root_create(p->context, p->module, kind, declaration->name->text);
    if (!symbol->root->bytes)
        symbol->root->location = declaration->location;
    symbol->root->alignment =
        QUOIN_MAX(symbol->root->alignment, quoin_qualified_alignment(symbol->declared));
    return symbol;
}

quoin_symbol *quoin_declare_local(quoin_parser *p, const quoin_declaration *declaration) {
    const quoin_ctype *type = declaration->declared.type;
    if (!p->in_library && !p->function->is_kernel)
        QUOIN_RAISE(p, declaration->location,
                    "only a kernel can declare a local variable; pass a pointer to it");
    if (quoin_at(p, QUOIN_TOKEN_ASSIGN))
        QUOIN_RAISE(p, p->token->location, "a local variable cannot have an initializer");
    require_complete(p, declaration->name, type, declaration->location);
    quoin_symbol *symbol = add_static(p, declaration, QUOIN_ROOT_LOCAL);
    symbol->is_panel = declaration->is_panel;
    symbol->root->size = type->size;
    symbol->root->element_size = quoin_ctype_element_size(type);
    return symbol;
}

/* The extern declaration that this one repeats or defines, or NULL. */
static quoin_symbol *find_earlier(quoin_parser *p, const quoin_declaration *declaration) {
    quoin_symbol *earlier = quoin_symbol_find(p, declaration->name);
    if (!earlier || earlier->kind != QUOIN_SYMBOL_STATIC || earlier->scope > 0 ||
        (p->scope > 0 && declaration->storage != QUOIN_KEYWORD_EXTERN) ||
        (earlier->is_initialized && quoin_at(p, QUOIN_TOKEN_ASSIGN)))
        return NULL;
    if (!quoin_ctype_same(earlier->declared.type, declaration->declared.type))
        QUOIN_RAISE(p, declaration->location, "'%s' was declared with the type '%s'",
                    earlier->name->text, QUOIN_SPELL(p, earlier->declared.type));
    quoin_check_asm_label(p, declaration, earlier->asm_label);
    earlier->root->alignment = QUOIN_MAX(earlier->root->alignment, declaration->declared.alignment);
    if (!earlier->declared.type->alignment)
        earlier->declared.type = declaration->declared.type;
    return earlier;
}

quoin_symbol *quoin_declare_static(quoin_parser *p, const quoin_declaration *declaration) {
    quoin_symbol *symbol = find_earlier(p, declaration);
    if (!symbol)
        symbol = add_static(p, declaration, QUOIN_ROOT_TABLE);
    if (!quoin_accept(p, QUOIN_TOKEN_ASSIGN)) {
        if (declaration->storage != QUOIN_KEYWORD_EXTERN)
            QUOIN_RAISE(p, declaration->location, "the constant '%s' needs an initializer",
                        declaration->name->text);
        return symbol;
    }
    symbol->is_initialized = true;
    if (symbol->is_external)
        quoin_link_define_variable(p->linker, symbol, declaration->location);
    const quoin_token *body = p->body;
    p->body = NULL;
    quoin_position outer = quoin_block_discard(p);
    const quoin_ctype *type = symbol->declared.type;
    quoin_initializer initializer =
        quoin_parse_initializer(p, type->alignment ? type : declaration->declared.type);
    quoin_initialize_table(p, symbol->root, &initializer);
    symbol->declared.type = initializer.type;
    quoin_block_leave(p, outer);
    p->body = body;
    return symbol;
}

static void declare_variable(quoin_parser *p, quoin_declaration *declaration) {
    quoin_qualified *declared = &declaration->declared;
    const char *name = declaration->name->text;
    if (declaration->is_kernel)
        QUOIN_RAISE(p, declaration->location, "'%s' is no function, and cannot be a kernel", name);
    quoin_refuse_image(p, declared->type, "a variable", declaration->location);
    if (declaration->attributes.alignment > quoin_qualified_alignment(*declared))
        declared->alignment = declaration->attributes.alignment;

    bool is_static = !p->function || declaration->storage;
    if (is_static && !declared->has_space && (declared->qualifiers & QUOIN_ABI_CONST))
        declared->space = QUOIN_SPACE_CONSTANT;
    if (declared->type->has_tile && declared->space != QUOIN_SPACE_PRIVATE)
        QUOIN_RAISE(p, declaration->location, "tiles exist in private memory alone");
    if (declared->space == QUOIN_SPACE_CONSTANT)
        quoin_declare_static(p, declaration);
    else if (is_static)
        QUOIN_RAISE(p, declaration->location, "'%s' outlives a function, so it must be constant",
                    name);
    else if (declared->space == QUOIN_SPACE_GLOBAL)
        QUOIN_RAISE(p, declaration->location, "the variable '%s' cannot be in global memory", name);
    else if (declared->space == QUOIN_SPACE_LOCAL)
        quoin_declare_local(p, declaration);
    else
        parse_private(p, declaration);
}

/* '_Static_assert' '(' constant [ ',' string ] ')' ';' */
bool quoin_parse_static_assert(quoin_parser *p) {
    quoin_location location = p->token->location;
    if (!quoin_accept_keyword(p, QUOIN_KEYWORD_STATIC_ASSERT))
        return false;
    quoin_expect(p, QUOIN_TOKEN_LEFT_PAREN);
    bool holds = quoin_parse_integer(p, "a static assertion") != 0;
    quoin_text message = {0};
    if (quoin_accept(p, QUOIN_TOKEN_COMMA)) {
        if (!quoin_at(p, QUOIN_TOKEN_STRING))
            quoin_expected(p, "a string");
        message = quoin_parse_string_bytes(p);
    }
    quoin_expect(p, QUOIN_TOKEN_RIGHT_PAREN);
    quoin_expect(p, QUOIN_TOKEN_SEMICOLON);
    if (!holds)
        QUOIN_RAISE(p, location, "the static assertion fails%s%.1000s", message.size ? ": " : "",
                    quoin_text_string(&message));
    return true;
}

/* asm-label: '__asm__' '(' string ')' attributes */
static void parse_asm_label(quoin_parser *p, quoin_declaration *declaration) {
    if (!quoin_accept_keyword(p, QUOIN_KEYWORD_ASM))
        return;
    quoin_expect(p, QUOIN_TOKEN_LEFT_PAREN);
    if (!quoin_at(p, QUOIN_TOKEN_STRING))
        quoin_expected(p, "a string");
    quoin_text label = quoin_parse_string_bytes(p);
    declaration->asm_label = quoin_text_string(&label);
    quoin_expect(p, QUOIN_TOKEN_RIGHT_PAREN);
    quoin_parse_attributes(p, &declaration->attributes);
}

void quoin_check_asm_label(quoin_parser *p, const quoin_declaration *declaration,
                           const char *earlier) {
    if (declaration->asm_label && (!earlier || strcmp(earlier, declaration->asm_label) != 0))
        QUOIN_RAISE(p, declaration->location, "'%s' was first declared without this asm label",
                    declaration->name->text);
}

/* declaration: specifiers [ declarator [ asm-label ] [ '=' initializer ] { ',' ... } ] ';'
 *            | specifiers declarator block
 *            | static-assertion | deduced-declaration */
void quoin_parse_declaration(quoin_parser *p) {
    if (quoin_parse_static_assert(p) || parse_deduced(p))
        return;
    quoin_declaration specifiers = quoin_parse_specifiers(p);
    if (quoin_accept(p, QUOIN_TOKEN_SEMICOLON))
        return;
    do {
        quoin_declaration declaration = specifiers;
        quoin_parse_declarator(p, &declaration);
        if (!declaration.name)
            quoin_expected(p, "a name");
        parse_asm_label(p, &declaration);
        if (declaration.is_panel && declaration.storage)
            QUOIN_RAISE(p, declaration.location, "QUOIN_PANEL is only for a kernel's local arrays");
        if (declaration.is_panel)
            quoin_check_panels(p, &declaration.declared, declaration.location);
        if (declaration.storage == QUOIN_KEYWORD_TYPEDEF) {
            declare_typedef(p, &declaration);
        } else if (declaration.declared.type->kind != QUOIN_C_FUNCTION) {
            declare_variable(p, &declaration);
        } else {
            quoin_function *function = quoin_declare_function(p, &declaration);
            if (quoin_at(p, QUOIN_TOKEN_LEFT_BRACE) && !p->function) {
                quoin_parse_function_body(p, function, declaration.declared.type);
                return;
            }
        }
    } while (quoin_accept(p, QUOIN_TOKEN_COMMA));
    quoin_expect(p, QUOIN_TOKEN_SEMICOLON);
}
