/* The build options, and the macros that they define. The input is the options. */
#include <string.h>

#include "compiler/front/preprocess.h"
#include "fuzz.h"

static void preprocess(quoin_context *context, void *text) {
    quoin_unit_desc desc = {.source = "first A B(1) C(x, (y, z))\n#if N > 1\nN\n#endif\n"};
    quoin_options options = {0};
    quoin_names names = {0};
    quoin_text inputs = {.arena = &context->arena};
    quoin_options_parse(context, text, &options);
    quoin_tokens tokens = quoin_preprocess(
        quoin_preprocessor_create(context, &names, &options, &desc.target), &desc, &inputs);

    /* An option defines a macro, but adds no text and no directive to the program. */
    REQUIRE(inputs.size == 2 * sizeof(uint64_t) + strlen("<source>") + strlen(desc.source));
    for (size_t i = 0; i + 1 < tokens.count; i++)
        REQUIRE(!strcmp(tokens.items[i].location.source->name, "<source>"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    quoin_text options = {0};
    quoin_text_append(&options, data, size);
    quoin_context context = {0};
    quoin_error *error = quoin_context_run(&context, preprocess, options.data);
    quoin_code code = quoin_error_code(error);
    REQUIRE(code == QUOIN_OK || code == QUOIN_INVALID_ARGUMENT || code == QUOIN_COMPILE_FAILED);
    quoin_error_release(error);
    quoin_arena_release(&context.arena);
    quoin_text_release(&options);
    return 0;
}
