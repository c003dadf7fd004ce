/* compile.h: runs the front end alone. */
#ifndef QUOIN_TESTS_FRONT_COMPILE_H
#define QUOIN_TESTS_FRONT_COMPILE_H

#include "compiler/front/front.h"

typedef struct compilation {
    quoin_unit_desc desc;
    quoin_context context;
    quoin_ir_module module;
    const char *message; /* the error, or else the warnings */
    bool failed;
} compilation;

extern const quoin_target full_target, bare_target;

/* Also verifies the IR. The source is named "input.cl". Any thread may call these. */
void compile(compilation *out, const char *source, quoin_target target);
void compilation_release(compilation *done);

/* A file of this folder, which the caller releases. */
quoin_text read_input(const char *name);

#endif
