/* preprocess_query.c: Clang's __has_include, __has_builtin, __has_attribute, __has_feature and
 * __has_extension. Each answers for Quoin, so a program takes its fallback for what Quoin lacks. */
#include "compiler/front/clang.h"
#include "compiler/front/preprocess_state.h"

/* Those that attribute.c obeys, and hints that mean the same when they are ignored. */
static const char attributes[] =
    "aligned always_inline cold const deprecated endian ext_vector_type fallthrough hot noinline "
    "noreturn nosvm opencl_unroll_hint overloadable packed pure reqd_work_group_size unused used "
    "vec_type_hint vector_size weak work_group_size_hint ";

static const char features[] = "attribute_ext_vector_type attribute_overloadable ";
static const char extensions[] = "c_alignas c_alignof c_generic_selections c_static_assert ";

/* A space follows each word of the list. The name may also be written as __name__. */
static bool is_listed(const char *list, const quoin_name *name) {
    const char *text = name->text;
    size_t length = name->length;
    if (length > 4 && !strncmp(text, "__", 2) && !strcmp(text + length - 2, "__")) {
        text += 2;
        length -= 4;
    }
    for (; *list; list = strchr(list, ' ') + 1)
        if (!strncmp(list, text, length) && list[length] == ' ')
            return true;
    return false;
}

static bool has_include(quoin_preprocessor *pp, quoin_location location,
                        const quoin_tokens *argument) {
    quoin_text text = {.arena = &pp->context->arena};
    quoin_preprocess_spell(&text, argument->items, argument->count);
    quoin_preprocess_charge(pp, location, text.size);
    quoin_lexer lexer =
        quoin_lexer_of_text(pp->context, pp->names, "<__has_include>", quoin_text_string(&text));
    quoin_token header;
    if (!quoin_lexer_header_name(&lexer, &header))
        quoin_raise(pp->context, location, "expected \"file\" or <file>");
    header.location = location;
    return quoin_preprocess_has_include(pp, &header);
}

bool quoin_preprocess_query(quoin_preprocessor *pp, const quoin_token *query,
                            const quoin_tokens *argument) {
    if (quoin_token_spells(query, "__has_include"))
        return has_include(pp, query->location, argument);
    if (argument->count != 1 || !argument->items->name)
        quoin_raise(pp->context, query->location, "'%s' takes one name", query->name->text);
    const quoin_name *name = argument->items->name;
    if (quoin_token_spells(query, "__has_builtin"))
        return quoin_is_clang_builtin(name->text);
    if (quoin_token_spells(query, "__has_attribute"))
        return is_listed(attributes, name);
    return is_listed(features, name) ||
           (quoin_token_spells(query, "__has_extension") && is_listed(extensions, name));
}
