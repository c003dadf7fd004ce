/* parser.h: the state of the front end: its place in the tokens, its scopes and its output.
 *
 * The front end makes one pass and builds no syntax tree: each construct is checked and lowered as
 * it is parsed. Code that must be placed later (a loop's step, a branch of ?:) is built in a
 * detached block. Every recursive rule counts its depth with quoin_nest.
 */
#ifndef QUOIN_COMPILER_FRONT_PARSER_H
#define QUOIN_COMPILER_FRONT_PARSER_H

#include "compiler/front/preprocess.h"
#include "compiler/front/type.h"
#include "compiler/ir/build.h"

/* docs/language.md states these. */
enum {
    QUOIN_MAX_NESTING = 256,
    QUOIN_MAX_TYPE_DEPTH = 64,
    QUOIN_MAX_PARAMETERS = 1024,
    QUOIN_MAX_ALIGNMENT = 4096,
    QUOIN_MAX_OBJECT_BYTES = 1 << 30,
    QUOIN_MAX_CONSTANT_BYTES = 16 << 20,
    QUOIN_MAX_OPERATIONS = 2 << 20
};

typedef enum quoin_keyword {
    QUOIN_KEYWORD_NONE,
    /* The keywords from here to READ_WRITE begin a declaration. */
    QUOIN_KEYWORD_VOID,
    QUOIN_KEYWORD_BOOL,
    QUOIN_KEYWORD_CHAR,
    QUOIN_KEYWORD_SHORT,
    QUOIN_KEYWORD_INT,
    QUOIN_KEYWORD_LONG,
    QUOIN_KEYWORD_FLOAT,
    QUOIN_KEYWORD_DOUBLE,
    QUOIN_KEYWORD_SIGNED,
    QUOIN_KEYWORD_UNSIGNED,
    QUOIN_KEYWORD_STRUCT,
    QUOIN_KEYWORD_UNION,
    QUOIN_KEYWORD_ENUM,
    QUOIN_KEYWORD_CONST,
    QUOIN_KEYWORD_RESTRICT,
    QUOIN_KEYWORD_VOLATILE,
    QUOIN_KEYWORD_PRIVATE, /* the spaces are in quoin_ir_space's order */
    QUOIN_KEYWORD_GLOBAL,
    QUOIN_KEYWORD_CONSTANT,
    QUOIN_KEYWORD_LOCAL,
    QUOIN_KEYWORD_TYPEDEF,
    QUOIN_KEYWORD_EXTERN,
    QUOIN_KEYWORD_STATIC,
    QUOIN_KEYWORD_INLINE,
    QUOIN_KEYWORD_HINT, /* changes nothing: register, auto */
    QUOIN_KEYWORD_KERNEL,
    QUOIN_KEYWORD_ATTRIBUTE,
    QUOIN_KEYWORD_ALIGNAS,
    QUOIN_KEYWORD_STATIC_ASSERT,
    QUOIN_KEYWORD_TYPEOF,
    QUOIN_KEYWORD_AUTO_TYPE,
    QUOIN_KEYWORD_SIGNED_OF, /* these three in the builtin library alone */
    QUOIN_KEYWORD_UNSIGNED_OF,
    QUOIN_KEYWORD_WIDER,
    QUOIN_KEYWORD_READ_ONLY,
    QUOIN_KEYWORD_WRITE_ONLY,
    QUOIN_KEYWORD_READ_WRITE,
    QUOIN_KEYWORD_IF,
    QUOIN_KEYWORD_ELSE,
    QUOIN_KEYWORD_FOR,
    QUOIN_KEYWORD_WHILE,
    QUOIN_KEYWORD_DO,
    QUOIN_KEYWORD_SWITCH,
    QUOIN_KEYWORD_CASE,
    QUOIN_KEYWORD_DEFAULT,
    QUOIN_KEYWORD_BREAK,
    QUOIN_KEYWORD_CONTINUE,
    QUOIN_KEYWORD_RETURN,
    QUOIN_KEYWORD_GOTO,
    QUOIN_KEYWORD_ASM,
    QUOIN_KEYWORD_SIZEOF,
    QUOIN_KEYWORD_ALIGNOF,
    QUOIN_KEYWORD_VEC_STEP,
    QUOIN_KEYWORD_TRUE,
    QUOIN_KEYWORD_FALSE
} quoin_keyword;

typedef struct quoin_function quoin_function;

typedef struct quoin_call_site {
    quoin_function *callee;
    quoin_location location;
} quoin_call_site;

struct quoin_function {
    quoin_name *name;
    const quoin_ctype *type;
    quoin_location location;
    quoin_function *next_overload;
    quoin_ir_function *ir;           /* made when it is first called or defined */
    struct quoin_instance *instance; /* of a function of the builtin library */
    QUOIN_LIST(quoin_call_site) calls;
    uint32_t required_group_size[3];
    const char *type_hint, *size_hint; /* as in quoin_attributes */
    const char *asm_label;             /* optional: its name in other units */
    quoin_location body;               /* of its definition */
    bool is_kernel, is_overloadable, is_defined;
    bool is_static, is_inline, is_weak; /* in any of its declarations */
    bool is_extern;                     /* one says so, or at file scope lacks `inline` */
};

typedef enum quoin_symbol_kind {
    QUOIN_SYMBOL_VALUE, /* a variable, or an enumeration's constant */
    QUOIN_SYMBOL_STATIC,
    QUOIN_SYMBOL_FUNCTION,
    QUOIN_SYMBOL_TYPEDEF,
    QUOIN_SYMBOL_TAG
} quoin_symbol_kind;

typedef struct quoin_symbol {
    quoin_symbol_kind kind;
    quoin_name *name;
    uint32_t scope; /* 0 is the file's */
    bool is_builtin;
    bool is_external, is_initialized; /* of a STATIC: other units see it; this one defines it */
    bool is_forward;                  /* an enum's tag, before its enumerators */
    bool is_panel;                    /* a STATIC that was declared with QUOIN_PANEL */
    struct quoin_symbol *hidden;      /* what the name meant before */
    struct quoin_symbol *previous;    /* in order of declaration */
    quoin_qualified declared;
    const struct quoin_value *value;
    quoin_ir_root *root;      /* of a STATIC: a local or constant variable */
    quoin_ctype *record;      /* of a struct's or union's tag */
    quoin_location first_use; /* of a STATIC, or of a forward tag's type */
    const char *asm_label;    /* of a STATIC; optional: its name in other units */
} quoin_symbol;

typedef struct quoin_meaning {
    quoin_keyword keyword;
    quoin_symbol *symbol, *tag;
    const quoin_ctype *predefined;        /* the built-in type of this name: uint, float4 */
    quoin_function *functions, *builtins; /* the program's overloads, and the library's */
    quoin_symbol *table;                  /* the library's table of this name */
    struct quoin_label *label;
    bool knows_builtins;
    bool was_declared; /* by the program, in any scope so far */
    /* For survey_names: the last function body in which the name may have its address taken, and
     * the last in which it is used other than to read an element. */
    const quoin_token *address_taken_in, *used_whole_in;
} quoin_meaning;

typedef struct quoin_parser {
    quoin_context *context;
    quoin_arena *arena;
    quoin_ir_module *module;
    quoin_target target;
    quoin_options options;
    quoin_names names;
    quoin_ctypes types;
    quoin_preprocessor *preprocessor;
    struct quoin_catalog *catalog;
    struct quoin_linker *linker;

    const quoin_token *first_token; /* of the program */
    const quoin_token *token;
    bool in_library; /* the tokens are the builtin library's */
    bool contracts;  /* FP_CONTRACT */
    uint32_t nesting, scope;
    quoin_symbol *symbols;

    quoin_ir_builder builder;
    /* The block in which variables and temporaries are declared. Usually it is the builder's. While
     * the builder fills a detached block, it is the one that will enclose that. */
    quoin_ir_block *storage;
    quoin_function *function;  /* NULL at file scope, and where nothing is evaluated */
    const quoin_token *body;   /* the function's opening brace */
    quoin_ir_node *result;     /* where the function returns a struct */
    struct quoin_jumps *jumps; /* the innermost loop or switch */
    struct quoin_flow *flow;   /* the function's labels and gotos */

    QUOIN_LIST(quoin_function *) functions; /* those that have IR */
    uint64_t operation_count;               /* of the finished functions */
    uint64_t constant_bytes;
} quoin_parser;

/* Preprocesses the program, and stands at its first token. The arguments are quoin_front_link's. */
quoin_parser *quoin_parser_create(quoin_context *context, const quoin_unit_desc *desc,
                                  quoin_ir_module *module, quoin_text *inputs);

#define QUOIN_RAISE(p, location, ...) quoin_raise((p)->context, location, __VA_ARGS__)
#define QUOIN_SPELL(p, type) quoin_ctype_spell(&(p)->types, type)

static inline const quoin_ctype *quoin_scalar_type(quoin_parser *p, quoin_ckind kind) {
    return quoin_ctype_basic(&p->types, kind, 1);
}

/* ---- Tokens ---- */

static inline bool quoin_at(const quoin_parser *p, quoin_token_kind kind) {
    return p->token->kind == kind;
}

/* Takes the current token. At the END, it stays there. */
const quoin_token *quoin_advance(quoin_parser *p);
bool quoin_accept(quoin_parser *p, quoin_token_kind kind);
const quoin_token *quoin_expect(quoin_parser *p, quoin_token_kind kind);
_Noreturn void quoin_expected(quoin_parser *p, const char *what);
quoin_keyword quoin_keyword_of(const quoin_parser *p, const quoin_token *token);
bool quoin_accept_keyword(quoin_parser *p, quoin_keyword keyword);
/* A name that is no keyword. */
bool quoin_at_identifier(const quoin_parser *p);
const quoin_token *quoin_expect_identifier(quoin_parser *p);
/* From an opening bracket of any kind to just after its partner. */
void quoin_skip_brackets(quoin_parser *p);

/* ---- Limits. The builtin library is known to be small, and is never refused. ---- */

/* Fails if the program has too many operations. Call it wherever few tokens can make many. */
void quoin_check_size(quoin_parser *p);
void quoin_count_constant(quoin_parser *p, uint64_t bytes, quoin_location location);
/* Counts one more level of recursion, and fails past the limit. Also calls quoin_check_size. */
void quoin_nest(quoin_parser *p);
static inline void quoin_unnest(quoin_parser *p) {
    QUOIN_ASSERT(p->nesting > 0);
    p->nesting--;
}

/* ---- Scopes ---- */

quoin_name *quoin_intern(quoin_parser *p, const char *text);
quoin_meaning *quoin_meaning_of(quoin_parser *p, quoin_name *name);
/* Makes the text a built-in name for the type. */
void quoin_predefine(quoin_parser *p, const char *text, const quoin_ctype *type);
void quoin_scope_enter(quoin_parser *p);
void quoin_scope_leave(quoin_parser *p);
quoin_symbol *quoin_symbol_find(const quoin_parser *p, const quoin_name *name);
quoin_symbol *quoin_tag_find(const quoin_parser *p, const quoin_name *name);
/* Fails if the scope has the name already. */
quoin_symbol *quoin_symbol_add(quoin_parser *p, quoin_symbol_kind kind, quoin_name *name,
                               quoin_location location);

/* ---- Blocks ---- */

typedef struct quoin_position {
    quoin_ir_block *block, *storage;
    quoin_function *function;
} quoin_position;

/* Sends code and declarations to the block until quoin_block_leave. */
quoin_position quoin_block_enter(quoin_parser *p, quoin_ir_block *block);
/* Likewise, for code that is checked but never runs. */
quoin_position quoin_block_discard(quoin_parser *p);
void quoin_block_leave(quoin_parser *p, quoin_position outer);
/* Moves a detached block's nodes to the end of the builder's. */
void quoin_block_splice(quoin_parser *p, const quoin_ir_block *block);

#endif
