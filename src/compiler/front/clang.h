/* clang.h: the __builtin_ functions that kernels written for Clang's drivers use. */
#ifndef QUOIN_COMPILER_FRONT_CLANG_H
#define QUOIN_COMPILER_FRONT_CLANG_H

#include <stdbool.h>

struct quoin_parser;
struct quoin_name;

/* For __has_builtin. */
bool quoin_is_clang_builtin(const char *name);
/* Called after a name that is not declared. If that is no such builtin, returns NULL and takes no
 * tokens. */
const struct quoin_value *quoin_parse_clang_builtin(struct quoin_parser *p,
                                                    const struct quoin_name *name);

#endif
