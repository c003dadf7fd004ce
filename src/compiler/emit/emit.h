/* emit.h: a program -> its target's source. The text grows in the context's arena. */
#ifndef QUOIN_COMPILER_EMIT_EMIT_H
#define QUOIN_COMPILER_EMIT_EMIT_H

#include "compiler/target.h"

/* The *.prelude files under emit/, by file name. */
extern const quoin_embedded_file quoin_prelude_files[];

extern const quoin_native quoin_cuda_natives[], quoin_msl_natives[];

/* An emitter leaves the IR as it is. It tells the manifest of the memory that it adds. */
void quoin_emit_simd(quoin_context *context, const quoin_ir_program *program, quoin_text *out);
void quoin_emit_cuda(quoin_context *context, const quoin_ir_program *program, quoin_text *out);
void quoin_emit_msl(quoin_context *context, const quoin_ir_program *program, quoin_text *out);

#endif
