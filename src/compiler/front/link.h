/* link.h: joins the translation units of a program.
 *
 * Each unit has a parser of its own, and so its own options, macros, types and names. All of them
 * fill one module. Units that declare a constant variable share its root from the start, since a
 * table may hold its address. Calls are bound to their definitions after the last unit.
 */
#ifndef QUOIN_COMPILER_FRONT_LINK_H
#define QUOIN_COMPILER_FRONT_LINK_H

#include "compiler/front/parser.h"

typedef struct quoin_linker quoin_linker;

quoin_linker *quoin_linker_create(quoin_context *context, quoin_ir_module *module);

/* For the unit that is being parsed. The first gives the root that has the symbol's name. */
quoin_ir_root *quoin_link_declare_variable(quoin_linker *linker, const quoin_symbol *symbol,
                                           quoin_location location);
void quoin_link_define_variable(quoin_linker *linker, const quoin_symbol *symbol,
                                quoin_location location);
/* Takes the unit's functions. Later declarations belong to the next unit. */
void quoin_link_end_unit(quoin_linker *linker, const quoin_parser *p);

/* Binds the calls, and refuses mismatched declarations and recursion. */
void quoin_link(quoin_linker *linker);
/* After that: drops dead branches, and refuses an undefined name that a kernel still reaches. */
void quoin_link_check_defined(quoin_linker *linker);

#endif
