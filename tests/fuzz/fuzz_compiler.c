/* The whole compiler: options, preprocessor, front end, passes and emitters.
 *
 * The input is a program. If it starts with "//", the rest of that line is its build options. Its
 * length chooses the target, the checks and the variant. Any result is fine but an internal error.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/compiler.h"
#include "fuzz.h"

static void accept_error(quoin_error *error) {
    const char *message = error ? quoin_error_message(error) : "";
    const char *internal = strstr(message, "error: internal error");
    if (internal && internal < message + strcspn(message, "\n")) {
        fprintf(stderr, "%s\n", message);
        abort();
    }
    quoin_error_release(error);
}

static void compile_kernels(const quoin_unit *unit, uint32_t flags) {
    enum { MAX_KERNELS = 3 };
    for (size_t i = 0; i < quoin_unit_kernel_count(unit) && i < MAX_KERNELS; i++) {
        quoin_text emitted = {0};
        quoin_manifest manifest;
        quoin_error *error =
            quoin_unit_compile(unit, i, &(quoin_variant){{32, 2, 1}, flags}, &emitted, &manifest);
        if (!error)
            quoin_arena_release(&manifest.arena);
        accept_error(error);
        quoin_text_release(&emitted);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const quoin_target targets[] = {
        {QUOIN_TARGET_KIND_CPU, 0, QUOIN_ISA_AVX2, UINT32_MAX, 32},
        {QUOIN_TARGET_KIND_CUDA, 90, 0, UINT32_MAX, 32},
        {QUOIN_TARGET_KIND_METAL, 320, 0, QUOIN_TARGET_SUB_GROUPS | QUOIN_TARGET_TILES, 32}};
    quoin_text source = {0}, options = {0};
    quoin_text_append(&source, data, size);
    const char *text = quoin_text_string(&source);
    if (strncmp(text, "//", 2) == 0)
        quoin_text_append(&options, text + 2, strcspn(text + 2, "\n"));

    /* A run must not read whatever file the mutations happen to name. */
    if (!strstr(text, "include") && !strstr(text, "\\\n") && !strstr(text, "\\\r") &&
        !strstr(text, "?\?/")) {
        quoin_unit *unit;
        quoin_error *error = quoin_unit_create(&(quoin_unit_desc){.source = text,
                                                                  .options = options.data,
                                                                  .checks = size / 3 % 3,
                                                                  .target = targets[size % 3]},
                                               &unit);
        if (!error) {
            compile_kernels(unit, size / 9 % 2 ? QUOIN_VARIANT_LARGE | QUOIN_VARIANT_ORIGIN : 0);
            quoin_unit_destroy(unit);
        }
        accept_error(error);
    }
    quoin_text_release(&options);
    quoin_text_release(&source);
    return 0;
}
