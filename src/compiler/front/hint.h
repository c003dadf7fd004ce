/* hint.h: tells someone who wrote CUDA C, Metal or hosted C what the kernel language has instead.
 *
 * A hint is the end of an error's first line, from its "; " on, or "" if there is none.
 *
 * Invariant: hints only add to errors. None of their words is reserved, and a word that the program
 * has declared or defined gets no hint.
 */
#ifndef QUOIN_COMPILER_FRONT_HINT_H
#define QUOIN_COMPILER_FRONT_HINT_H

#include "compiler/front/parser.h"

/* For an error that says that the name is unknown. */
const char *quoin_hint_for_name(quoin_parser *p, quoin_name *name);
/* For an error that says that the current token is unexpected. */
const char *quoin_hint_for_syntax(quoin_parser *p);
/* For a header that was not found. Without a hint of its own, it gets the one about -I. */
const char *quoin_hint_for_header(quoin_arena *arena, const char *name);
/* For a call that fits no form of the function, and whose first argument has this type. Only the
 * functions that read and write images get a hint. */
const char *quoin_hint_for_call(quoin_parser *p, const char *name, const quoin_ctype *type);

/* Call it at the name that a declarator is about to take. Fails if that is another language's
 * qualifier, and what follows could not follow a name, as in `float __shared__ x`. */
void quoin_refuse_foreign_qualifier(quoin_parser *p);

#endif
