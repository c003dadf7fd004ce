/* library.h: finds and instantiates definitions of the builtin library.
 *
 * builtins/README.md describes the files. At the first call to a name, its overloads are made, and
 * only their signatures are parsed. The bodies of the overloads that were called are parsed after
 * the end of the program.
 */
#ifndef QUOIN_COMPILER_FRONT_LIBRARY_H
#define QUOIN_COMPILER_FRONT_LIBRARY_H

#include "compiler/front/catalog.h"
#include "compiler/front/parser.h"

/* One combination of a definition's words. */
typedef struct quoin_instance {
    quoin_definition *definition;
    quoin_choice choice;
    bool is_lanewise, is_relation;
    uint32_t lanes;      /* the one width at which a lanewise function applies, or 0 */
    const char *missing; /* what it needs and the target lacks, or NULL */
} quoin_instance;

/* The first overload, or NULL. */
quoin_function *quoin_library_find_function(quoin_parser *p, quoin_name *name);
/* A constant table or a local array, or NULL. */
quoin_symbol *quoin_library_find_table(quoin_parser *p, quoin_name *name);
/* Parses the body of each builtin that was called, and of those that they call in turn. */
void quoin_library_define_called(quoin_parser *p);

#endif
