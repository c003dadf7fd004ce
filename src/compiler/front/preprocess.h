/* preprocess.h: source text -> tokens, with directives obeyed and macros expanded. */
#ifndef QUOIN_COMPILER_FRONT_PREPROCESS_H
#define QUOIN_COMPILER_FRONT_PREPROCESS_H

#include "compiler/compiler.h"
#include "compiler/front/options.h"
#include "compiler/front/token.h"

typedef struct quoin_preprocessor quoin_preprocessor;

/* names, options and target must last as long as the preprocessor is used. */
quoin_preprocessor *quoin_preprocessor_create(quoin_context *context, quoin_names *names,
                                              const quoin_options *options,
                                              const quoin_target *target);

/* The whole program that desc's source or path gives, ending in an END token. Appends the name
 * and text of every file that it reads to inputs, each after its length. Keeps no pointer into
 * desc. Called once. */
quoin_tokens quoin_preprocess(quoin_preprocessor *preprocessor, const quoin_unit_desc *desc,
                              quoin_text *inputs);

/* One definition of the builtin library: the bytes from start up to the offset end, and an END
 * token. It sees the predefined macros, whatever the program has defined or undefined, and no
 * others. Called any number of times, after quoin_preprocess. */
quoin_tokens quoin_preprocess_builtin(quoin_preprocessor *preprocessor, quoin_location start,
                                      uint32_t end);

#endif
