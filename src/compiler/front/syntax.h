/* syntax.h: the rules of the grammar that call each other across files.
 *
 * Each starts at the parser's token, and stops at the first token that is not its own.
 */
#ifndef QUOIN_COMPILER_FRONT_SYNTAX_H
#define QUOIN_COMPILER_FRONT_SYNTAX_H

#include "compiler/front/value.h"

/* ---- literal.c ---- */

const quoin_value *quoin_parse_number(quoin_parser *p);
const quoin_value *quoin_parse_character(quoin_parser *p);
/* Joins neighbouring strings. */
quoin_text quoin_parse_string_bytes(quoin_parser *p);
const quoin_value *quoin_parse_string(quoin_parser *p);
const quoin_value *quoin_string_value(quoin_parser *p, const char *text, size_t size,
                                      quoin_location location);

/* ---- expression.c ---- */

const quoin_value *quoin_parse_expression(quoin_parser *p);
const quoin_value *quoin_parse_assignment(quoin_parser *p);
/* An integer constant expression; what names its purpose in an error. */
const quoin_value *quoin_parse_constant(quoin_parser *p, const char *what);
/* The same as a number. One of 2^63 or more gives INT64_MAX. */
int64_t quoin_parse_integer(quoin_parser *p, const char *what);
/* The operand of sizeof: a type in parentheses, or an expression that is not evaluated. */
quoin_qualified quoin_parse_type_operand(quoin_parser *p);

/* ---- attribute.c ---- */

typedef struct quoin_attributes {
    uint32_t alignment, vector_lanes, required_group_size[3];
    uint32_t unroll; /* as a LOOP's immediate */
    uint32_t vector_bytes;
    bool is_packed, is_overloadable, is_weak;
    const char *type_hint, *size_hint; /* vec_type_hint and work_group_size_hint, as written */
} quoin_attributes;

/* Adds those that stand here, if any. */
void quoin_parse_attributes(quoin_parser *p, quoin_attributes *attributes);
void quoin_parse_alignas(quoin_parser *p, quoin_attributes *attributes);
/* What follows a PRAGMA_UNROLL, as a LOOP's immediate. */
uint32_t quoin_parse_unroll_pragma(quoin_parser *p);
/* Obeys an FP_CONTRACT pragma, if one stands here. */
bool quoin_parse_contract_pragma(quoin_parser *p);

/* ---- specifier.c and declarator.c ---- */

typedef struct quoin_declaration {
    quoin_name *name; /* NULL in an abstract declarator */
    quoin_location location;
    quoin_qualified declared;
    quoin_attributes attributes;
    const char *asm_label; /* optional */
    quoin_keyword storage; /* TYPEDEF, EXTERN, STATIC or NONE */
    bool is_kernel, is_panel, is_inline, is_member;
} quoin_declaration;

bool quoin_starts_type(const quoin_parser *p, const quoin_token *token);
/* Takes one qualifier or address space, if one stands here. */
bool quoin_parse_qualifier(quoin_parser *p, quoin_qualified *qualified);
quoin_declaration quoin_parse_specifiers(quoin_parser *p);
/* Fails for a type that the target lacks. */
void quoin_check_supported(quoin_parser *p, const quoin_ctype *type, quoin_location location);
/* Turns specifiers into one of their declarations. */
void quoin_parse_declarator(quoin_parser *p, quoin_declaration *declaration);
quoin_qualified quoin_parse_type_name(quoin_parser *p);
/* These check the limits on types. */
const quoin_ctype *quoin_checked_type(quoin_parser *p, const quoin_ctype *type,
                                      quoin_location location);
const quoin_ctype *quoin_checked_array(quoin_parser *p, quoin_qualified element, uint64_t length,
                                       quoin_location location);

/* ---- matrix.c ---- */

/* Fails unless this can be declared with QUOIN_PANEL. */
void quoin_check_panels(quoin_parser *p, const quoin_qualified *declared, quoin_location location);

/* ---- initializer.c ---- */

typedef struct quoin_initial {
    uint64_t offset;
    const quoin_ctype *type;
    const quoin_value *value; /* loaded; NULL for zeros */
    /* Computes the value. It is kept out of the function until the earlier parts are stored, since
     * it may read them, or change the structs that they are copied from. */
    quoin_ir_block code;
} quoin_initial;

typedef struct quoin_initializer {
    const quoin_ctype *type; /* with the length that it gave to an incomplete array */
    QUOIN_LIST(quoin_initial) parts;
    bool has_designators;
} quoin_initializer;

quoin_initializer quoin_parse_initializer(quoin_parser *p, const quoin_ctype *type);
/* Gives the new object with its complete type. */
quoin_value *quoin_initialize_object(quoin_parser *p, const quoin_value *storage,
                                     const quoin_initializer *initializer);
void quoin_initialize_table(quoin_parser *p, quoin_ir_root *root,
                            const quoin_initializer *initializer);

/* ---- declaration.c, function.c and statement.c ---- */

/* At file scope or in a block; also a function's definition. */
void quoin_parse_declaration(quoin_parser *p);
/* Checks a _Static_assert, if one stands here. */
bool quoin_parse_static_assert(quoin_parser *p);
/* Fails if a redeclaration has another label than the first declaration, which may have none. */
void quoin_check_asm_label(quoin_parser *p, const quoin_declaration *declaration,
                           const char *earlier);
/* A table of the builtin library, after its declarator. */
quoin_symbol *quoin_declare_static(quoin_parser *p, const quoin_declaration *declaration);
/* A local variable: a kernel's own, or one that the builtin library's functions share. */
quoin_symbol *quoin_declare_local(quoin_parser *p, const quoin_declaration *declaration);
/* Makes storage for a variable or a parameter, and puts it in scope. */
quoin_symbol *quoin_declare_private(quoin_parser *p, quoin_name *name, quoin_qualified declared,
                                    quoin_location location);

quoin_function *quoin_declare_function(quoin_parser *p, const quoin_declaration *declaration);
/* type has the parameters' names. */
void quoin_parse_function_body(quoin_parser *p, quoin_function *function, const quoin_ctype *type);
quoin_ir_function *quoin_function_ir(quoin_parser *p, quoin_function *function);
quoin_ir_node *quoin_parameter_node(quoin_parser *p, uint32_t index);

/* A compound statement, in the scope that is open. */
void quoin_parse_block(quoin_parser *p);

#endif
