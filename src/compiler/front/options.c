#include "compiler/front/options.h"

#include <string.h>
#include <strings.h>

#include "compiler/ir/product.h"

enum { MAX_OPTIONS_BYTES = 1 << 20 };

/* Options that are accepted and ignored. Each permits an optimization that Quoin does not make, or
 * asks for what it always does, or is for another vendor's compiler. A '*' stands for any ending.
 */
static const char *const without_effect[] = {
    "-cl-denorms-are-zero",
    "-cl-finite-math-only",
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-cl-kernel-arg-info",
    "-cl-mad-enable",
    "-cl-no-signed-zeroes",
    "-cl-no-signed-zeros",
    "-cl-no-subgroup-ifp",
    "-cl-nv-*",
    "-cl-opt-disable",
    "-cl-strict-aliasing",
    "-cl-uniform-work-group-size",
    "-cl-unsafe-math-optimizations",
    "-fbin-*",
    "-fno-bin-*",
    "-g",
    "-g0",
    "-g1",
    "-g2",
    "-g3",
    "-gline-tables-only",
    "-O",
    "-O0",
    "-O1",
    "-O2",
    "-O3",
    "-O4",
    "-O5",
    "-Os",
    "-Oz",
    "-Wall",
    "-Wextra",
    "-Wno-*",
};

static _Noreturn void refuse(quoin_context *context, const char *option, const char *reason) {
    quoin_raise_error(context, quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                                  "build option '%.200s' %s", option, reason));
}

static bool is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

/* The next word, or NULL. Double quotes may enclose any part of a word. Single quotes count only
 * around a whole word, so that -DC='a' still defines a character. A backslash escapes a space, a
 * double quote or a backslash. */
static const char *next_word(quoin_context *context, const char **text) {
    const char *at = *text;
    while (is_space(*at))
        at++;
    if (!*at)
        return NULL;
    const char *start = at;
    quoin_text word = {.arena = &context->arena};
    char quote = 0;
    for (; *at && (quote || !is_space(*at)); at++) {
        if (quote ? *at == quote : *at == '"' || (*at == '\'' && at == start)) {
            quote = (char)(quote ? 0 : *at);
            continue;
        }
        if (*at == '\\' && quote != '\'' && (at[1] == ' ' || at[1] == '"' || at[1] == '\\'))
            at++;
        quoin_text_append(&word, at, 1);
    }
    if (quote)
        refuse(context, start, "has no closing quote");
    *text = at;
    return quoin_text_string(&word);
}

/* An option's value: the rest of its word, or else the next word. */
static const char *value_of(quoin_context *context, const char *option, const char *rest,
                            const char **text) {
    const char *value = *rest ? rest : next_word(context, text);
    if (!value || !*value)
        refuse(context, option, "needs a value");
    return value;
}

/* For -D or -U. */
static void add_definition(quoin_context *context, quoin_options *options, char letter,
                           const char *text) {
    size_t length =
        strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_$0123456789");
    if (length == 0 || (*text >= '0' && *text <= '9') ||
        !strchr(letter == 'D' ? "=(" : "", text[length]))
        refuse(context, quoin_arena_format(&context->arena, "-%c%s", letter, text),
               "does not start with a macro's name");
    QUOIN_PUSH(&context->arena, options->definitions,
               letter == 'D' ? text : quoin_arena_format(&context->arena, "-%s", text));
}

static uint32_t language_version(quoin_context *context, const char *option) {
    static const char *const known[] = {"-cl-std=CL1.0", "-cl-std=CL1.1", "-cl-std=CL1.2"};
    for (uint32_t i = 0; i < QUOIN_COUNT(known); i++)
        if (strcasecmp(option, known[i]) == 0)
            return 100 + 10 * i;
    refuse(context, option, "is unsupported: the versions are CL1.0, CL1.1 and CL1.2");
}

static uint32_t product_path(quoin_context *context, const char *option) {
    static const char *const names[] = {[QUOIN_PATH_BEST] = "best",
                                        [QUOIN_PATH_NO_MAPS] = "no-maps",
                                        [QUOIN_PATH_SUB_GROUP] = "sub-group",
                                        [QUOIN_PATH_NO_LAYOUT] = "no-layout",
                                        [QUOIN_PATH_FMA] = "fma"};
    for (uint32_t i = 0; i < QUOIN_COUNT(names); i++)
        if (strcmp(strchr(option, '=') + 1, names[i]) == 0)
            return i;
    refuse(context, option,
           "is unknown: the paths are best, no-maps, sub-group, no-layout and fma");
}

static uint32_t stage_count(quoin_context *context, const char *option) {
    enum { MOST = 16 };
    const char *digit = strchr(option, '=') + 1;
    uint32_t count = 0;
    for (; *digit >= '0' && *digit <= '9' && count <= MOST; digit++)
        count = count * 10 + (uint32_t)(*digit - '0');
    if (*digit || count < 1 || count > MOST)
        refuse(context, option, "needs a number from 1 to 16");
    return count;
}

static bool has_no_effect(const char *option) {
    for (size_t i = 0; i < QUOIN_COUNT(without_effect); i++) {
        size_t length = strcspn(without_effect[i], "*");
        if (strncmp(option, without_effect[i], length + !without_effect[i][length]) == 0)
            return true;
    }
    return false;
}

/* NVIDIA's options whose value may be the next word. */
static bool takes_ignored_value(const char *option) {
    return !strcmp(option, "-cl-nv-maxrregcount") || !strcmp(option, "-cl-nv-opt-level") ||
           !strcmp(option, "-cl-nv-arch");
}

void quoin_options_parse(quoin_context *context, const char *text, quoin_options *options) {
    options->language_version = 120;
    if (!text)
        return;
    if (strlen(text) > MAX_OPTIONS_BYTES)
        quoin_raise_error(context, quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                                      "the build options pass the limit of %d MiB",
                                                      MAX_OPTIONS_BYTES >> 20));
    for (const char *option; (option = next_word(context, &text));) {
        if (strncmp(option, "-D", 2) == 0 || strncmp(option, "-U", 2) == 0)
            add_definition(context, options, option[1],
                           value_of(context, option, option + 2, &text));
        else if (strncmp(option, "-I", 2) == 0)
            QUOIN_PUSH(&context->arena, options->include_paths,
                       value_of(context, option, option + 2, &text));
        else if (strncmp(option, "-cl-std=", 8) == 0)
            options->language_version = language_version(context, option);
        else if (strcmp(option, "-w") == 0)
            context->ignore_warnings = true;
        else if (strcmp(option, "-Werror") == 0)
            context->fail_on_warnings = true;
        else if (strcmp(option, "-cl-fast-relaxed-math") == 0)
            options->fast_math = true;
        else if (strcmp(option, "-cl-single-precision-constant") == 0)
            options->single_precision_constants = true;
        else if (strcmp(option, "-quoin-tf32") == 0)
            options->allows_tf32 = true;
        else if (strncmp(option, "-quoin-products=", 16) == 0)
            options->product_path = product_path(context, option);
        else if (strncmp(option, "-quoin-stages=", 14) == 0)
            options->stages = stage_count(context, option);
        else if (takes_ignored_value(option))
            value_of(context, option, "", &text);
        else if (!has_no_effect(option))
            refuse(context, option, "is unknown");
    }
}
