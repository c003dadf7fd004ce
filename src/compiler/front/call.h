/* call.h: calls to the program's functions, to the builtin library and to primitives. */
#ifndef QUOIN_COMPILER_FRONT_CALL_H
#define QUOIN_COMPILER_FRONT_CALL_H

#include "compiler/front/value.h"

/* The arguments of a call, all loaded. */
typedef struct quoin_arguments {
    const quoin_value **items;
    size_t count;
} quoin_arguments;

/* ---- call.c ---- */

/* Parses the arguments after the opening parenthesis, and the closing one. The builder's location
 * does not change. */
quoin_arguments quoin_parse_arguments(quoin_parser *p);
void quoin_expect_arguments(quoin_parser *p, const char *name, quoin_arguments arguments,
                            size_t count);
/* Calls the best of the program's overloads, if any, and the library's. */
const quoin_value *quoin_call(quoin_parser *p, quoin_name *name, quoin_function *own,
                              quoin_arguments arguments);
/* Calls the library's function, and shows another name in messages. */
const quoin_value *quoin_call_as(quoin_parser *p, const char *shown, quoin_name *name,
                                 quoin_arguments arguments);
/* Says that a builtin takes the argument as a type that may not hold its value. */
void quoin_warn_of_conversion(quoin_parser *p, const char *name, const quoin_value *argument,
                              const quoin_ctype *to);

/* ---- intrinsic.c, matrix.c and primitive.c ---- */

/* Called after a name that is not declared. If they do not know it either, they return NULL and
 * take no tokens. */
const quoin_value *quoin_parse_intrinsic(quoin_parser *p, const quoin_name *name);
const quoin_value *quoin_parse_matrix_call(quoin_parser *p, const quoin_name *name);
const quoin_value *quoin_parse_primitive(quoin_parser *p, const quoin_name *name);

/* ---- expression.c ---- */

/* The part of the object that a member's name, and the postfix operators after it, lead to. */
const quoin_value *quoin_parse_members(quoin_parser *p, const quoin_value *object);

/* ---- printf.c ---- */

const quoin_value *quoin_printf(quoin_parser *p, quoin_arguments arguments);

#endif
