#include "compile.h"

#include <stdio.h>

#include "compiler/ir/verify.h"
#include "testing.h"

const quoin_target full_target = {QUOIN_TARGET_KIND_CPU, 0, QUOIN_ISA_AVX2, UINT32_MAX, 32};
const quoin_target bare_target = {QUOIN_TARGET_KIND_METAL, 240, 0, 0, 32};

static void run(quoin_context *context, void *argument) {
    compilation *out = argument;
    quoin_text inputs = {.arena = &context->arena};
    quoin_front_link(context, &out->desc, 1, &out->module, &inputs);
    quoin_ir_verify_module(context, &out->module);
}

void compile(compilation *out, const char *source, quoin_target target) {
    *out = (compilation){.desc = {.source = source, .path = "input.cl", .target = target}};
    quoin_error *error = quoin_context_run(&out->context, run, out);
    out->failed = error != NULL;
    out->message = error ? quoin_error_message(error) : quoin_text_string(&out->context.log);
}

void compilation_release(compilation *done) {
    quoin_error_release(done->context.error);
    quoin_arena_release(&done->context.arena);
}

quoin_text read_input(const char *name) {
    quoin_text path = {0}, text = {0};
    quoin_text_format(&path, "%s/tests/front/%s", QUOIN_SOURCE_DIR, name);
    FILE *file = fopen(quoin_text_string(&path), "rb");
    assert_non_null(file);
    char buffer[4096];
    for (size_t size; (size = fread(buffer, 1, sizeof buffer, file)) > 0;)
        quoin_text_append(&text, buffer, size);
    fclose(file);
    quoin_text_release(&path);
    return text;
}
