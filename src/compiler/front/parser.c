#include "compiler/front/parser.h"

#include <string.h>

#include "compiler/front/hint.h"
#include "compiler/front/image.h"

/* clang-format off */
static const struct {
    const char *text;
    quoin_keyword keyword;
} keywords[] = {
#define K(text, id) {text, QUOIN_KEYWORD_##id}
    K("void", VOID), K("bool", BOOL), K("_Bool", BOOL), K("char", CHAR), K("short", SHORT),
    K("int", INT), K("long", LONG), K("float", FLOAT), K("double", DOUBLE), K("signed", SIGNED),
    K("unsigned", UNSIGNED), K("struct", STRUCT), K("union", UNION), K("enum", ENUM),
    K("const", CONST), K("__const", CONST), K("__const__", CONST),
    K("restrict", RESTRICT), K("__restrict", RESTRICT), K("__restrict__", RESTRICT),
    K("volatile", VOLATILE), K("__volatile", VOLATILE), K("__volatile__", VOLATILE),
    K("private", PRIVATE), K("__private", PRIVATE), K("global", GLOBAL), K("__global", GLOBAL),
    K("constant", CONSTANT), K("__constant", CONSTANT), K("local", LOCAL), K("__local", LOCAL),
    K("typedef", TYPEDEF), K("extern", EXTERN), K("static", STATIC),
    K("inline", INLINE), K("__inline", INLINE), K("__inline__", INLINE), K("register", HINT),
    K("_Noreturn", HINT), K("_Alignas", ALIGNAS), K("_Static_assert", STATIC_ASSERT),
    K("auto", HINT), K("kernel", KERNEL), K("__kernel", KERNEL),
    K("__attribute__", ATTRIBUTE), K("__attribute", ATTRIBUTE),
    K("__typeof__", TYPEOF), K("__typeof", TYPEOF), K("__auto_type", AUTO_TYPE),
    K("__signed", SIGNED_OF), K("__unsigned", UNSIGNED_OF), K("__wider", WIDER),
    K("read_only", READ_ONLY), K("__read_only", READ_ONLY),
    K("write_only", WRITE_ONLY), K("__write_only", WRITE_ONLY),
    K("read_write", READ_WRITE), K("__read_write", READ_WRITE),
    K("if", IF), K("else", ELSE), K("for", FOR), K("while", WHILE), K("do", DO),
    K("switch", SWITCH), K("case", CASE), K("default", DEFAULT), K("break", BREAK),
    K("continue", CONTINUE), K("return", RETURN), K("goto", GOTO),
    K("__asm", ASM), K("__asm__", ASM), K("sizeof", SIZEOF),
    K("_Alignof", ALIGNOF), K("__alignof", ALIGNOF), K("__alignof__", ALIGNOF),
    K("vec_step", VEC_STEP), K("true", TRUE), K("false", FALSE),
#undef K
};
/* clang-format on */

static const struct {
    const char *text;
    quoin_ckind kind;
} aliases[] = {
    {"size_t", QUOIN_C_ULONG},    {"ptrdiff_t", QUOIN_C_LONG}, {"intptr_t", QUOIN_C_LONG},
    {"uintptr_t", QUOIN_C_ULONG}, {"event_t", QUOIN_C_UINT},   {"cl_mem_fence_flags", QUOIN_C_UINT},
};

void quoin_predefine(quoin_parser *p, const char *text, const quoin_ctype *type) {
    quoin_meaning_of(p, quoin_intern(p, text))->predefined = type;
}

static void add_keywords(quoin_parser *p) {
    static const uint8_t widths[] = {1, 2, 3, 4, 8, 16};
    for (size_t i = 0; i < QUOIN_COUNT(keywords); i++)
        quoin_meaning_of(p, quoin_intern(p, keywords[i].text))->keyword = keywords[i].keyword;
    for (size_t i = 0; i < QUOIN_COUNT(aliases); i++)
        quoin_predefine(p, aliases[i].text, quoin_scalar_type(p, aliases[i].kind));
    for (quoin_ckind kind = QUOIN_C_CHAR; kind < QUOIN_C_IMAGE; kind++) {
        size_t count = kind <= QUOIN_C_DOUBLE ? QUOIN_COUNT(widths) : 1;
        for (size_t i = 0; i < count; i++) {
            const quoin_ctype *type = quoin_ctype_basic(&p->types, kind, widths[i]);
            quoin_predefine(p, type->name, type);
        }
    }
    quoin_predefine_images(p);
}

quoin_parser *quoin_parser_create(quoin_context *context, const quoin_unit_desc *desc,
                                  quoin_ir_module *module, quoin_text *inputs) {
    quoin_parser *p = QUOIN_NEW(&context->arena, quoin_parser);
    p->context = context;
    p->arena = p->types.arena = &context->arena;
    p->module = module;
    p->target = desc->target;
    p->contracts = true;
    /* Code outside any function, such as a constant initializer, goes into a scratch function. */
    p->builder.context = context;
    p->builder.function = QUOIN_NEW(p->arena, quoin_ir_function);
    quoin_block_enter(p, &p->builder.function->body);

    quoin_options_parse(context, desc->options, &p->options);
    p->preprocessor = quoin_preprocessor_create(context, &p->names, &p->options, &p->target);
    p->first_token = p->token = quoin_preprocess(p->preprocessor, desc, inputs).items;
    add_keywords(p);
    return p;
}

/* ---- Tokens ---- */

const quoin_token *quoin_advance(quoin_parser *p) {
    return quoin_at(p, QUOIN_TOKEN_END) ? p->token : p->token++;
}

bool quoin_accept(quoin_parser *p, quoin_token_kind kind) {
    if (!quoin_at(p, kind))
        return false;
    quoin_advance(p);
    return true;
}

void quoin_expected(quoin_parser *p, const char *what) {
    enum { MAX_SHOWN_BYTES = 40 };
    const quoin_token *token = p->token;
    if (token->kind == QUOIN_TOKEN_END)
        QUOIN_RAISE(p, token->location, "expected %s, found the end of the source", what);
    if (token->kind >= QUOIN_TOKEN_PRAGMA_UNROLL && token->kind <= QUOIN_TOKEN_CONTRACT_OFF)
        QUOIN_RAISE(p, token->location, "expected %s, found a pragma", what);
    unsigned char first = (unsigned char)token->text[0];
    if (first < ' ' || first > '~')
        QUOIN_RAISE(p, token->location, "expected %s, found the byte 0x%02x", what, first);
    QUOIN_RAISE(p, token->location, "expected %s, found '%.*s'%s", what,
                (int)QUOIN_MIN(token->length, MAX_SHOWN_BYTES), token->text,
                quoin_hint_for_syntax(p));
}

const quoin_token *quoin_expect(quoin_parser *p, quoin_token_kind kind) {
    static const char *const spellings[QUOIN_TOKEN_KIND_COUNT] = {[QUOIN_TOKEN_NAME] = "a name",
                                                                  [QUOIN_TOKEN_PRAGMA_END] =
                                                                      "the end of the pragma",
#define X(id, spelling) [QUOIN_TOKEN_##id] = "'" spelling "'",
                                                                  QUOIN_PUNCTUATORS(X)
#undef X
    };
    if (!quoin_at(p, kind))
        quoin_expected(p, spellings[kind]);
    return quoin_advance(p);
}

quoin_keyword quoin_keyword_of(const quoin_parser *p, const quoin_token *token) {
    if (token->kind != QUOIN_TOKEN_NAME || !token->name->meaning)
        return QUOIN_KEYWORD_NONE;
    quoin_keyword keyword = token->name->meaning->keyword;
    bool is_private = keyword >= QUOIN_KEYWORD_SIGNED_OF && keyword <= QUOIN_KEYWORD_WIDER;
    return is_private && !p->in_library ? QUOIN_KEYWORD_NONE : keyword;
}

bool quoin_accept_keyword(quoin_parser *p, quoin_keyword keyword) {
    return quoin_keyword_of(p, p->token) == keyword && quoin_accept(p, QUOIN_TOKEN_NAME);
}

bool quoin_at_identifier(const quoin_parser *p) {
    return quoin_at(p, QUOIN_TOKEN_NAME) && !quoin_keyword_of(p, p->token);
}

const quoin_token *quoin_expect_identifier(quoin_parser *p) {
    if (!quoin_at_identifier(p))
        quoin_expected(p, "a name");
    return quoin_advance(p);
}

void quoin_skip_brackets(quoin_parser *p) {
    const quoin_token *first = p->token;
    size_t depth = 0;
    do {
        switch (quoin_advance(p)->kind) {
        case QUOIN_TOKEN_LEFT_PAREN:
        case QUOIN_TOKEN_LEFT_BRACKET:
        case QUOIN_TOKEN_LEFT_BRACE: depth++; break;
        case QUOIN_TOKEN_RIGHT_PAREN:
        case QUOIN_TOKEN_RIGHT_BRACKET:
        case QUOIN_TOKEN_RIGHT_BRACE: depth--; break;
        case QUOIN_TOKEN_END: QUOIN_RAISE(p, first->location, "this bracket is never closed");
        default: break;
        }
    } while (depth);
}

void quoin_nest(quoin_parser *p) {
    if (++p->nesting > QUOIN_MAX_NESTING && !p->in_library)
        QUOIN_RAISE(p, p->token->location,
                    "statements and expressions are nested deeper than the limit of %d levels",
                    QUOIN_MAX_NESTING);
    quoin_check_size(p);
}

void quoin_check_size(quoin_parser *p) {
    if (p->operation_count + p->builder.function->node_count > QUOIN_MAX_OPERATIONS &&
        !p->in_library)
        QUOIN_RAISE(p, p->token->location, "the program is larger than the limit of %d operations",
                    QUOIN_MAX_OPERATIONS);
}

void quoin_count_constant(quoin_parser *p, uint64_t bytes, quoin_location location) {
    p->constant_bytes += bytes;
    if (p->constant_bytes > QUOIN_MAX_CONSTANT_BYTES && !p->in_library)
        QUOIN_RAISE(p, location, "the program's constants are larger than the limit of %d MiB",
                    QUOIN_MAX_CONSTANT_BYTES >> 20);
}

/* ---- Scopes ---- */

quoin_name *quoin_intern(quoin_parser *p, const char *text) {
    return quoin_name_intern(p->context, &p->names, text, strlen(text));
}

quoin_meaning *quoin_meaning_of(quoin_parser *p, quoin_name *name) {
    if (!name->meaning)
        name->meaning = QUOIN_NEW(p->arena, quoin_meaning);
    return name->meaning;
}

static quoin_symbol **binding(quoin_meaning *meaning, quoin_symbol_kind kind) {
    return kind == QUOIN_SYMBOL_TAG ? &meaning->tag : &meaning->symbol;
}

void quoin_scope_enter(quoin_parser *p) {
    p->scope++;
}

void quoin_scope_leave(quoin_parser *p) {
    QUOIN_ASSERT(p->scope > 0);
    for (; p->symbols && p->symbols->scope == p->scope; p->symbols = p->symbols->previous)
        *binding(p->symbols->name->meaning, p->symbols->kind) = p->symbols->hidden;
    p->scope--;
}

/* The library and the program do not see each other's names. */
static quoin_symbol *visible(const quoin_parser *p, quoin_symbol *symbol) {
    return symbol && symbol->is_builtin == p->in_library ? symbol : NULL;
}

quoin_symbol *quoin_symbol_find(const quoin_parser *p, const quoin_name *name) {
    return name->meaning ? visible(p, name->meaning->symbol) : NULL;
}

quoin_symbol *quoin_tag_find(const quoin_parser *p, const quoin_name *name) {
    return name->meaning ? visible(p, name->meaning->tag) : NULL;
}

quoin_symbol *quoin_symbol_add(quoin_parser *p, quoin_symbol_kind kind, quoin_name *name,
                               quoin_location location) {
    quoin_symbol **slot = binding(quoin_meaning_of(p, name), kind);
    if (visible(p, *slot) && (*slot)->scope == p->scope)
        QUOIN_RAISE(p, location, "'%s' is already declared in this scope", name->text);
    name->meaning->was_declared |= !p->in_library;
    quoin_symbol *symbol = QUOIN_NEW(p->arena, quoin_symbol);
    *symbol = (quoin_symbol){.kind = kind,
                             .name = name,
                             .scope = p->scope,
                             .is_builtin = p->in_library,
                             .hidden = *slot,
                             .previous = p->symbols};
    return *slot = p->symbols = symbol;
}

/* ---- Blocks ---- */

quoin_position quoin_block_enter(quoin_parser *p, quoin_ir_block *block) {
    quoin_position outer = {p->builder.block, p->storage, p->function};
    p->builder.block = p->storage = block;
    return outer;
}

quoin_position quoin_block_discard(quoin_parser *p) {
    quoin_position outer = quoin_block_enter(p, QUOIN_NEW(p->arena, quoin_ir_block));
    p->function = NULL;
    return outer;
}

void quoin_block_leave(quoin_parser *p, quoin_position outer) {
    p->builder.block = outer.block;
    p->storage = outer.storage;
    p->function = outer.function;
}

void quoin_block_splice(quoin_parser *p, const quoin_ir_block *block) {
    quoin_ir_block *to = p->builder.block;
    if (!block->first || quoin_ir_block_ended(to))
        return;
    *(to->last ? &to->last->next : &to->first) = block->first;
    to->last = block->last;
}
