/* emit.h: a program -> its target's source. The text grows in the context's arena. */
#ifndef QUOIN_COMPILER_EMIT_EMIT_H
#define QUOIN_COMPILER_EMIT_EMIT_H

#include "compiler/ir/program.h"

/* The *.prelude files under emit/, by file name. */
extern const quoin_embedded_file quoin_prelude_files[];

void quoin_emit_simd(quoin_context *context, quoin_ir_program *program, quoin_text *out);
void quoin_emit_cuda(quoin_context *context, quoin_ir_program *program, quoin_text *out);
void quoin_emit_msl(quoin_context *context, quoin_ir_program *program, quoin_text *out);

#endif
