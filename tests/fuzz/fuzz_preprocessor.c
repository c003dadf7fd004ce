/* The lexer and the preprocessor alone. The input is a file in the folder of this target's seeds.
 */
#include <string.h>

#include "compiler/front/preprocess.h"
#include "fuzz.h"

static void preprocess(quoin_context *context, void *source) {
    quoin_unit_desc desc = {.source = source,
                            .path = QUOIN_SOURCE_DIR "/tests/fuzz/preprocessor/input.cl"};
    quoin_options options = {0};
    quoin_names names = {0};
    quoin_text inputs = {.arena = &context->arena}, bytes = {.arena = &context->arena};
    quoin_options_parse(context, NULL, &options);
    quoin_tokens tokens = quoin_preprocess(
        quoin_preprocessor_create(context, &names, &options, &desc.target), &desc, &inputs);

    REQUIRE(tokens.count && tokens.items[tokens.count - 1].kind == QUOIN_TOKEN_END);
    for (const quoin_token *token = tokens.items; token->kind != QUOIN_TOKEN_END; token++) {
        quoin_location place = token->location;
        REQUIRE(place.source && place.offset <= place.source->size);
        REQUIRE(!token->name == (token->kind != QUOIN_TOKEN_NAME));
        if (token->kind == QUOIN_TOKEN_STRING || token->kind == QUOIN_TOKEN_CHARACTER)
            quoin_token_unescape(context, token, &bytes);
        else
            quoin_text_append(&bytes, token->text, token->length);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    quoin_text source = {0};
    quoin_text_append(&source, data, size);
    /* A run must not read outside that folder. A line splice can hide the directive's name. */
    const char *text = source.data;
    bool may_include = strstr(text, "include") || strstr(text, "\\\n") || strstr(text, "\\\r") ||
                       strstr(text, "?\?/");
    if (!may_include || !strchr(text, '/')) {
        quoin_context context = {0};
        quoin_error *error = quoin_context_run(&context, preprocess, source.data);
        REQUIRE(!error || (quoin_error_code(error) == QUOIN_COMPILE_FAILED &&
                           strstr(quoin_error_message(error), ": error: ")));
        quoin_error_release(error);
        quoin_arena_release(&context.arena);
    }
    quoin_text_release(&source);
    return 0;
}
