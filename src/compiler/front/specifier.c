/* specifier.c: what precedes a declarator: base types, qualifiers, structs, unions and enums. */
#include <string.h>

#include "compiler/front/hint.h"
#include "compiler/front/image.h"
#include "compiler/front/syntax.h"

/* False if the token names no type. */
static bool find_type_name(const quoin_parser *p, const quoin_token *token,
                           quoin_qualified *found) {
    if (token->kind != QUOIN_TOKEN_NAME || !token->name->meaning)
        return false;
    const quoin_symbol *symbol = quoin_symbol_find(p, token->name);
    *found =
        symbol ? symbol->declared : (quoin_qualified){.type = token->name->meaning->predefined};
    return symbol ? symbol->kind == QUOIN_SYMBOL_TYPEDEF : found->type != NULL;
}

bool quoin_starts_type(const quoin_parser *p, const quoin_token *token) {
    quoin_keyword keyword = quoin_keyword_of(p, token);
    quoin_qualified found;
    return keyword ? keyword <= QUOIN_KEYWORD_READ_WRITE : find_type_name(p, token, &found);
}

static void set_space(quoin_parser *p, quoin_qualified *qualified, quoin_ir_space space,
                      quoin_location location) {
    if (qualified->has_space && qualified->space != space)
        QUOIN_RAISE(p, location, "one object cannot be both %s and %s",
                    quoin_space_name(qualified->space), quoin_space_name(space));
    qualified->space = (uint8_t)space;
    qualified->has_space = true;
}

bool quoin_parse_qualifier(quoin_parser *p, quoin_qualified *qualified) {
    quoin_keyword keyword = quoin_keyword_of(p, p->token);
    if (keyword < QUOIN_KEYWORD_CONST || keyword > QUOIN_KEYWORD_LOCAL)
        return false;
    if (keyword >= QUOIN_KEYWORD_PRIVATE)
        set_space(p, qualified, keyword - QUOIN_KEYWORD_PRIVATE, p->token->location);
    else
        qualified->qualifiers |= keyword == QUOIN_KEYWORD_CONST      ? QUOIN_ABI_CONST
                                 : keyword == QUOIN_KEYWORD_RESTRICT ? QUOIN_ABI_RESTRICT
                                                                     : QUOIN_ABI_VOLATILE;
    quoin_advance(p);
    return true;
}

/* ---- Structs and unions ---- */

/* What a member's own attributes ask for. Its real alignment also depends on the struct's
 * attributes, which may come after the closing brace. */
typedef struct member_request {
    uint32_t alignment;
    bool is_packed;
} member_request;

typedef QUOIN_LIST(member_request) member_requests;

static void add_member(quoin_parser *p, quoin_ctype *record, member_requests *requests,
                       const quoin_declaration *declaration) {
    const quoin_ctype *type = declaration->declared.type;
    quoin_refuse_image(p, type, "a member", declaration->location);
    bool is_flexible = type->kind == QUOIN_C_ARRAY && !type->length;
    if ((!type->alignment && !is_flexible) || type->has_tile)
        QUOIN_RAISE(p, declaration->location, "a member cannot have the %stype '%s'",
                    type->alignment ? "" : "incomplete ", QUOIN_SPELL(p, type));
    if (declaration->declared.space != QUOIN_SPACE_PRIVATE || declaration->storage)
        QUOIN_RAISE(p, declaration->location, "a member has no address space or storage class");
    QUOIN_PUSH(p->arena, record->members,
               (quoin_member){declaration->name, declaration->declared, 0, declaration->location});
    QUOIN_PUSH(
        p->arena, *requests,
        (member_request){declaration->attributes.alignment, declaration->attributes.is_packed});
}

/* member-declaration: specifiers [ declarator { ',' declarator } ] ';' */
static void parse_member_declaration(quoin_parser *p, quoin_ctype *record,
                                     member_requests *requests) {
    quoin_declaration specifiers = quoin_parse_specifiers(p);
    specifiers.is_member = true;
    if (specifiers.is_panel)
        QUOIN_RAISE(p, specifiers.location, "QUOIN_PANEL is only for a kernel's local arrays");
    if (quoin_accept(p, QUOIN_TOKEN_SEMICOLON)) {
        const quoin_ctype *type = specifiers.declared.type;
        if (quoin_c_is_record(type) && type->is_anonymous && !specifiers.declared.alias)
            add_member(p, record, requests, &specifiers);
        return;
    }
    do {
        quoin_declaration declaration = specifiers;
        quoin_parse_declarator(p, &declaration);
        if (quoin_at(p, QUOIN_TOKEN_COLON))
            QUOIN_RAISE(p, p->token->location, "bit-fields are unsupported");
        if (!declaration.name)
            quoin_expected(p, "a member's name");
        add_member(p, record, requests, &declaration);
    } while (quoin_accept(p, QUOIN_TOKEN_COMMA));
    if (quoin_at(p, QUOIN_TOKEN_RIGHT_BRACE))
        quoin_warn(p->context, p->token->location, "a ';' is missing after the last member");
    else
        quoin_expect(p, QUOIN_TOKEN_SEMICOLON);
}

/* '{' { member-declaration } '}' attributes */
static void parse_members(quoin_parser *p, quoin_ctype *record, quoin_attributes *attributes) {
    uint32_t packing = p->token->packing;
    quoin_location location = quoin_advance(p)->location;
    if (record->is_defined)
        QUOIN_RAISE(p, location, "'%s' is already defined", record->name);
    record->is_defined = true;
    member_requests requests = {0};
    while (!quoin_accept(p, QUOIN_TOKEN_RIGHT_BRACE))
        if (!quoin_accept(p, QUOIN_TOKEN_SEMICOLON) && !quoin_parse_static_assert(p))
            parse_member_declaration(p, record, &requests);
    quoin_parse_attributes(p, attributes);

    for (size_t i = 0; i < requests.count; i++) {
        quoin_qualified *declared = &record->members.items[i].declared;
        bool is_packed = attributes->is_packed || requests.items[i].is_packed;
        uint32_t natural = is_packed ? 1 : quoin_qualified_alignment(*declared);
        if (!natural) /* a flexible array */
            natural = declared->type->target.type->alignment;
        declared->alignment = QUOIN_MAX(natural, requests.items[i].alignment);
        if (packing)
            declared->alignment = QUOIN_MIN(declared->alignment, packing);
    }
    const quoin_member *taken = quoin_ctype_lay_out(&p->types, record, attributes->alignment);
    if (taken)
        QUOIN_RAISE(p, taken->location, "there is already a member '%s'", taken->name->text);
    quoin_checked_type(p, record, location);
}

/* The existing tag that this name refers to, or NULL if it declares a new one here. */
static quoin_symbol *find_tag(quoin_parser *p, const quoin_token *tag, quoin_ckind kind) {
    quoin_symbol *symbol = tag ? quoin_tag_find(p, tag->name) : NULL;
    bool declares = quoin_at(p, QUOIN_TOKEN_LEFT_BRACE) || quoin_at(p, QUOIN_TOKEN_SEMICOLON);
    if (!symbol || (declares && symbol->scope != p->scope))
        return NULL;
    if ((symbol->record ? symbol->record->kind : QUOIN_C_INT) != kind)
        QUOIN_RAISE(p, tag->location, "'%s' was declared as another kind of tag", tag->name->text);
    return symbol;
}

static const quoin_token *parse_tag(quoin_parser *p, quoin_attributes *attributes, bool is_enum) {
    quoin_parse_attributes(p, attributes);
    if (quoin_at_identifier(p) && p->token[1].kind == QUOIN_TOKEN_LEFT_PAREN &&
        p->token[2].kind == QUOIN_TOKEN_NUMBER) /* as in struct __align__(16) */
        quoin_refuse_foreign_qualifier(p);
    const quoin_token *tag = quoin_at_identifier(p) ? quoin_advance(p) : NULL;
    if (!tag && !quoin_at(p, QUOIN_TOKEN_LEFT_BRACE) &&
        !(is_enum && quoin_at(p, QUOIN_TOKEN_COLON)))
        quoin_expected(p, "a tag or '{'");
    return tag;
}

/* ( 'struct' | 'union' ) attributes [ name ] [ members ] */
static const quoin_ctype *parse_record(quoin_parser *p, quoin_ckind kind) {
    const char *word = quoin_advance(p)->name->text;
    quoin_attributes attributes = {0};
    const quoin_token *tag = parse_tag(p, &attributes, false);
    const quoin_symbol *symbol = find_tag(p, tag, kind);
    quoin_ctype *record = symbol ? symbol->record : QUOIN_NEW(p->arena, quoin_ctype);
    if (!symbol) {
        record->kind = kind;
        record->is_anonymous = !tag;
        record->name = quoin_arena_format(p->arena, "%s %s", word, tag ? tag->name->text : "{...}");
        if (tag)
            quoin_symbol_add(p, QUOIN_SYMBOL_TAG, tag->name, tag->location)->record = record;
    }
    if (quoin_at(p, QUOIN_TOKEN_LEFT_BRACE))
        parse_members(p, record, &attributes);
    return record;
}

/* ---- Enums ---- */

/* The lowest and the highest of some integers, and of 0. */
typedef struct range {
    int64_t least;
    uint64_t most;
} range;

static bool holds(quoin_ckind kind, range values) {
    uint64_t half = UINT64_C(1) << (8 * quoin_ckind_size(kind) - 1);
    if (!quoin_ckind_is_signed(kind))
        return !values.least && values.most / 2 < half;
    return values.most < half && values.least >= -(int64_t)(half - 1) - 1;
}

static quoin_ckind kind_for_range(range values, bool is_packed) {
    uint32_t size = is_packed ? 1 : 4;
    while (size < 8 && !holds(quoin_ckind_integer(size, values.least < 0), values))
        size *= 2;
    return quoin_ckind_integer(size, values.least < 0);
}

/* [ '=' constant ]. Gives the range of that one value. `before` is NULL for the first. */
static range parse_enumerator_value(quoin_parser *p, const quoin_token *name, const range *before) {
    if (quoin_accept(p, QUOIN_TOKEN_ASSIGN)) {
        const quoin_value *value = quoin_parse_constant(p, "an enumerator");
        int64_t number = quoin_ir_signed(value->lanes[0]);
        return quoin_ckind_is_signed(value->type->kind) && number < 0
                   ? (range){number, 0}
                   : (range){0, value->lanes[0]->immediate};
    }
    if (!before)
        return (range){0};
    if (before->most == UINT64_MAX)
        QUOIN_RAISE(p, name->location, "the value of '%s' is too large", name->name->text);
    return before->least ? (range){before->least + 1, 0} : (range){0, before->most + 1};
}

/* '{' name [ '=' constant ] { ',' name [ '=' constant ] } [ ',' ] '}' attributes
 *
 * Without a fixed type, an enumerator is an int if it fits, and otherwise has the enum's type. */
static const quoin_ctype *parse_enumerators(quoin_parser *p, quoin_attributes *attributes,
                                            const quoin_ctype *fixed) {
    QUOIN_LIST(quoin_symbol *) wide = {0};
    range all = {0}, own = {0};
    const range *before = NULL;
    quoin_advance(p);
    do {
        const quoin_token *token = quoin_expect_identifier(p);
        quoin_parse_attributes(p, &(quoin_attributes){0});
        own = parse_enumerator_value(p, token, before);
        before = &own;
        all = (range){QUOIN_MIN(all.least, own.least), QUOIN_MAX(all.most, own.most)};
        if (!holds(fixed ? fixed->kind : kind_for_range(all, false), all))
            QUOIN_RAISE(p, token->location, "the value of '%s' does not fit the enum's type",
                        token->name->text);
        quoin_ckind kind = fixed                     ? fixed->kind
                           : holds(QUOIN_C_INT, own) ? QUOIN_C_INT
                                                     : kind_for_range(own, false);
        quoin_symbol *symbol =
            quoin_symbol_add(p, QUOIN_SYMBOL_VALUE, token->name, token->location);
        symbol->value = quoin_value_integer(p, kind, own.least ? (uint64_t)own.least : own.most);
        if (!fixed && kind != QUOIN_C_INT)
            QUOIN_PUSH(p->arena, wide, symbol);
    } while (quoin_accept(p, QUOIN_TOKEN_COMMA) && !quoin_at(p, QUOIN_TOKEN_RIGHT_BRACE));
    quoin_expect(p, QUOIN_TOKEN_RIGHT_BRACE);
    quoin_parse_attributes(p, attributes);
    quoin_ckind kind = fixed ? fixed->kind : kind_for_range(all, attributes->is_packed);
    for (size_t i = 0; i < wide.count; i++)
        wide.items[i]->value =
            quoin_value_integer(p, kind, wide.items[i]->value->lanes[0]->immediate);
    return quoin_scalar_type(p, kind);
}

/* [ ':' specifiers ]. NULL without. */
static const quoin_ctype *parse_fixed_type(quoin_parser *p) {
    if (!quoin_at(p, QUOIN_TOKEN_COLON) || !quoin_starts_type(p, p->token + 1))
        return NULL;
    quoin_advance(p);
    quoin_declaration specifiers = quoin_parse_specifiers(p);
    const quoin_ctype *type = specifiers.declared.type;
    if (!quoin_c_is_integer(type) || type->kind == QUOIN_C_BOOL || type->lanes > 1)
        QUOIN_RAISE(p, specifiers.location, "an enum cannot have the type '%s'",
                    QUOIN_SPELL(p, type));
    return type;
}

/* Until its enumerators come, an enum is taken to have its fixed type, or else the usual one. */
static quoin_symbol *declare_enum(quoin_parser *p, const quoin_token *tag,
                                  const quoin_ctype *fixed) {
    quoin_symbol *symbol = quoin_symbol_add(p, QUOIN_SYMBOL_TAG, tag->name, tag->location);
    symbol->declared.type = fixed ? fixed : quoin_scalar_type(p, QUOIN_C_UINT);
    symbol->is_forward = true;
    return symbol;
}

static void define_enum(quoin_parser *p, const quoin_token *tag, const quoin_ctype *type) {
    quoin_symbol *symbol = quoin_tag_find(p, tag->name);
    if (!symbol || !symbol->is_forward || symbol->scope != p->scope)
        symbol = declare_enum(p, tag, type);
    if (symbol->first_use.source && symbol->declared.type != type)
        QUOIN_RAISE(p, symbol->first_use,
                    "using 'enum %s' before its definition is unsupported, since its type is '%s'; "
                    "define it first",
                    tag->name->text, type->name);
    symbol->declared.type = type;
    symbol->is_forward = false;
}

/* 'enum' attributes [ name ] [ fixed-type ] [ enumerators ] */
static const quoin_ctype *parse_enum(quoin_parser *p, bool in_typedef) {
    quoin_advance(p);
    quoin_attributes attributes = {0};
    const quoin_token *tag = parse_tag(p, &attributes, true);
    const quoin_ctype *fixed = parse_fixed_type(p);
    quoin_symbol *symbol = find_tag(p, tag, QUOIN_C_INT);
    if (quoin_at(p, QUOIN_TOKEN_LEFT_BRACE)) {
        const quoin_ctype *type = parse_enumerators(p, &attributes, fixed);
        if (tag)
            define_enum(p, tag, type);
        return type;
    }
    bool is_alone = quoin_at(p, QUOIN_TOKEN_SEMICOLON);
    if (!tag || (fixed && !is_alone))
        quoin_expected(p, "'{'");
    if (!symbol && !is_alone && !in_typedef && !quoin_at(p, QUOIN_TOKEN_STAR))
        QUOIN_RAISE(p, tag->location, "'enum %s' is not defined", tag->name->text);
    if (!symbol)
        symbol = declare_enum(p, tag, fixed);
    if (!is_alone && !symbol->first_use.source)
        symbol->first_use = tag->location;
    return symbol->declared.type;
}

/* ---- Specifiers ---- */

/* ( '__signed' | '__unsigned' | '__wider' ) '(' type-name ')' */
static const quoin_ctype *parse_related_type(quoin_parser *p, quoin_keyword keyword) {
    quoin_advance(p);
    const quoin_ctype *type = quoin_parse_type_operand(p).type;
    uint32_t size = quoin_ckind_size(type->kind);
    quoin_ckind kind = keyword == QUOIN_KEYWORD_WIDER
                           ? quoin_ckind_integer(2 * size, quoin_ckind_is_signed(type->kind))
                           : quoin_ckind_integer(size, keyword == QUOIN_KEYWORD_SIGNED_OF);
    return quoin_ctype_basic(&p->types, kind, type->lanes);
}

/* Parses a struct, union, enum or typedef name, if one comes next. */
static bool parse_named_type(quoin_parser *p, quoin_keyword keyword, quoin_keyword storage,
                             quoin_qualified *named) {
    switch (keyword) {
    case QUOIN_KEYWORD_STRUCT: named->type = parse_record(p, QUOIN_C_STRUCT); return true;
    case QUOIN_KEYWORD_UNION: named->type = parse_record(p, QUOIN_C_UNION); return true;
    case QUOIN_KEYWORD_ENUM:
        named->type = parse_enum(p, storage == QUOIN_KEYWORD_TYPEDEF);
        return true;
    case QUOIN_KEYWORD_SIGNED_OF:
    case QUOIN_KEYWORD_UNSIGNED_OF:
    case QUOIN_KEYWORD_WIDER: named->type = parse_related_type(p, keyword); return true;
    case QUOIN_KEYWORD_TYPEOF:
        quoin_advance(p);
        *named = quoin_parse_type_operand(p);
        return true;
    default: break;
    }
    quoin_qualified found;
    if (keyword || !find_type_name(p, p->token, &found))
        return false;
    *named = found;
    quoin_advance(p);
    return true;
}

#define WORD(id) (1u << QUOIN_KEYWORD_##id)

/* words has a bit for each keyword from void to unsigned. */
static const quoin_ctype *type_of_words(quoin_parser *p, uint32_t words, quoin_location location) {
    uint32_t sign = words & (WORD(SIGNED) | WORD(UNSIGNED));
    quoin_ckind kind = QUOIN_C_POINTER;
    switch (words & ~sign) {
    case WORD(VOID): kind = QUOIN_C_VOID; break;
    case WORD(BOOL): kind = QUOIN_C_BOOL; break;
    case WORD(CHAR): kind = QUOIN_C_CHAR; break;
    case WORD(SHORT):
    case WORD(SHORT) | WORD(INT): kind = QUOIN_C_SHORT; break;
    case 0:
    case WORD(INT): kind = QUOIN_C_INT; break;
    case WORD(LONG):
    case WORD(LONG) | WORD(INT): kind = QUOIN_C_LONG; break;
    case WORD(FLOAT): kind = QUOIN_C_FLOAT; break;
    case WORD(DOUBLE): kind = QUOIN_C_DOUBLE; break;
    case WORD(LONG) | WORD(DOUBLE): QUOIN_RAISE(p, location, "'long double' is unsupported");
    default: break;
    }
    bool takes_sign = kind >= QUOIN_C_CHAR && kind <= QUOIN_C_LONG;
    if (kind == QUOIN_C_POINTER || (sign && !takes_sign) || (sign & (sign - 1)))
        QUOIN_RAISE(p, location, "these words do not make a type");
    return quoin_scalar_type(p, kind + (sign == WORD(UNSIGNED)));
}

void quoin_check_supported(quoin_parser *p, const quoin_ctype *type, quoin_location location) {
    if (type->kind == QUOIN_C_DOUBLE && !(p->target.features & QUOIN_TARGET_DOUBLE))
        QUOIN_RAISE(p, location, "'%s' is unsupported: this device has no double precision",
                    type->name);
    if (type->has_tile && !(p->target.features & QUOIN_TARGET_TILES) && !p->in_library)
        QUOIN_RAISE(p, location, "'%s' is unsupported: this device has no tiles",
                    QUOIN_SPELL(p, type));
}

/* It is no keyword, since a program may have a variable of that name. */
static bool at_panel_mark(const quoin_parser *p) {
    return quoin_at_identifier(p) && strcmp(p->token->name->text, "QUOIN_PANEL") == 0 &&
           p->token[1].kind == QUOIN_TOKEN_NAME &&
           quoin_keyword_of(p, p->token + 1) != QUOIN_KEYWORD_ATTRIBUTE;
}

/* Takes one specifier that is no type, if one stands here. */
static bool parse_modifier(quoin_parser *p, quoin_keyword keyword, quoin_declaration *specifiers) {
    switch (keyword) {
    case QUOIN_KEYWORD_ATTRIBUTE: quoin_parse_attributes(p, &specifiers->attributes); return true;
    case QUOIN_KEYWORD_ALIGNAS: quoin_parse_alignas(p, &specifiers->attributes); return true;
    case QUOIN_KEYWORD_INLINE: specifiers->is_inline = true; break;
    case QUOIN_KEYWORD_TYPEDEF:
    case QUOIN_KEYWORD_EXTERN:
    case QUOIN_KEYWORD_STATIC:
        if (specifiers->storage)
            QUOIN_RAISE(p, p->token->location, "a declaration takes one storage class");
        specifiers->storage = keyword;
        break;
    case QUOIN_KEYWORD_KERNEL: specifiers->is_kernel = true; break;
    case QUOIN_KEYWORD_HINT: break;
    default:
        if (!at_panel_mark(p))
            return quoin_parse_qualifier(p, &specifiers->declared);
        specifiers->is_panel = true;
        break;
    }
    quoin_advance(p);
    return true;
}

/* specifiers: { type | qualifier | storage-class | 'kernel' | 'inline' | attributes } */
quoin_declaration quoin_parse_specifiers(quoin_parser *p) {
    quoin_nest(p);
    quoin_declaration specifiers = {.location = p->token->location};
    quoin_location location = specifiers.location;
    quoin_qualified named = {0};
    const quoin_token *access = NULL;
    uint32_t words = 0;
    for (;;) {
        const quoin_token *token = p->token;
        quoin_keyword keyword = quoin_keyword_of(p, token);
        bool is_word = keyword >= QUOIN_KEYWORD_VOID && keyword <= QUOIN_KEYWORD_UNSIGNED;
        if (is_word && (named.type || (words >> keyword & 1 && keyword != QUOIN_KEYWORD_LONG)))
            QUOIN_RAISE(p, token->location, "'%s' cannot follow another type%s", token->name->text,
                        named.type ? "; is a ';' missing?" : "");
        if (is_word) {
            words |= 1u << keyword;
            location = quoin_advance(p)->location;
        } else if (keyword >= QUOIN_KEYWORD_READ_ONLY && keyword <= QUOIN_KEYWORD_READ_WRITE) {
            if (access && quoin_keyword_of(p, access) != keyword)
                QUOIN_RAISE(p, token->location, "an image is either read_only or write_only");
            access = quoin_advance(p);
        } else if (!words && !named.type &&
                   parse_named_type(p, keyword, specifiers.storage, &named)) {
            location = token->location;
        } else if (!parse_modifier(p, keyword, &specifiers)) {
            break;
        }
    }
    if (!words && !named.type && quoin_at_identifier(p))
        QUOIN_RAISE(p, p->token->location, "'%s' is not a type%s", p->token->name->text,
                    quoin_hint_for_name(p, p->token->name));
    if (!words && !named.type)
        quoin_expected(p, "a type");
    if (words)
        named.type = type_of_words(p, words, location);
    quoin_check_supported(p, named.type, location);
    if (access)
        named.type = quoin_image_with_access(p, named.type, access);

    named.qualifiers |= specifiers.declared.qualifiers;
    if (specifiers.declared.has_space)
        set_space(p, &named, specifiers.declared.space, location);
    specifiers.declared = named;
    quoin_unnest(p);
    return specifiers;
}
