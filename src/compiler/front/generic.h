/* generic.h: expressions that choose an operand at compile time, and leave the others unparsed. */
#ifndef QUOIN_COMPILER_FRONT_GENERIC_H
#define QUOIN_COMPILER_FRONT_GENERIC_H

#include "compiler/front/syntax.h"

/* Each stands at the opening parenthesis after its name. It stops after the closing one, and gives
 * the first token of the operand that it chose. */
const quoin_token *quoin_choose_generic(quoin_parser *p);
const quoin_token *quoin_choose_by_constant(quoin_parser *p);

/* Stops at the comma or closing bracket that ends an assignment expression or an initializer. */
void quoin_skip_operand(quoin_parser *p);
/* An assignment expression that is checked, but never runs. Gives it loaded. */
const quoin_value *quoin_parse_unevaluated(quoin_parser *p);
/* As quoin_ctype_same, but what pointers point to must have the same qualifiers too. */
bool quoin_types_are_compatible(const quoin_ctype *a, const quoin_ctype *b);

#endif
