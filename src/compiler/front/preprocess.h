/* preprocess.h: source text -> tokens, with directives handled and macros expanded. */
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

/* Preprocesses the whole program, and ends it with an END token. inputs and desc are as for
 * quoin_front_link. Call it once. */
quoin_tokens quoin_preprocess(quoin_preprocessor *preprocessor, const quoin_unit_desc *desc,
                              quoin_text *inputs);

/* The headers and files that the program has included or asked about. */
quoin_unit_headers quoin_preprocess_headers(const quoin_preprocessor *preprocessor);

/* The tokens that the program's macros have copied. Ask before any builtin is preprocessed. */
size_t quoin_preprocess_expansion(const quoin_preprocessor *preprocessor);

/* One definition of the builtin library: the bytes from start up to the offset end, and an END
 * token. It sees the predefined macros, whatever the program has defined or undefined, and no
 * others. Called any number of times, after quoin_preprocess. */
quoin_tokens quoin_preprocess_builtin(quoin_preprocessor *preprocessor, quoin_location start,
                                      uint32_t end);

#endif
