/* Every overload of every builtin parses, and lowers to valid IR, on every kind of target. */
#include "compile.h"
#include "testing.h"

#include "compiler/front/library.h"
#include "compiler/front/link.h"
#include "compiler/front/syntax.h"
#include "compiler/ir/verify.h"

typedef struct job {
    quoin_unit_desc desc;
    size_t definition, definition_count, overload_count;
} job;

/* Uses every overload of the definition whose name begins with the prefix. */
static void use_names(quoin_parser *p, job *work, const quoin_definition *definition, size_t at,
                      const char *prefix) {
    quoin_word pattern = definition->name;
    if (at == pattern.length) {
        quoin_function *function = quoin_library_find_function(p, quoin_intern(p, prefix));
        for (; function; function = function->next_overload) {
            if (function->instance->definition != definition || function->instance->missing)
                continue;
            quoin_function_ir(p, function);
            work->overload_count++;
        }
    } else if (pattern.text[at] != '$') {
        use_names(p, work, definition, at + 1,
                  quoin_arena_format(p->arena, "%s%c", prefix, pattern.text[at]));
    } else {
        int variable = quoin_definition_variable(definition, pattern.text[at + 1]);
        assert_true(variable >= 0);
        const quoin_word_list *list = &definition->variables.items[variable];
        /* A lanewise function has the same body at every width. */
        bool is_width = definition->is_lanewise && list->letter == 'N';
        for (size_t i = 0; i < (is_width ? 1 : list->words.count); i++) {
            quoin_word word = quoin_word_pasted(list->words.items[i]);
            use_names(p, work, definition, at + 2,
                      quoin_arena_format(p->arena, "%s%.*s", prefix, (int)word.length, word.text));
        }
    }
}

static void lower_definition(quoin_context *context, void *argument) {
    job *work = argument;
    quoin_ir_module module = {0};
    quoin_text inputs = {.arena = &context->arena};
    quoin_parser *p = quoin_parser_create(context, &work->desc, &module, &inputs);
    p->catalog = quoin_catalog_create(p->arena);
    work->definition_count = p->catalog->definitions.count;
    quoin_definition *definition = &p->catalog->definitions.items[work->definition];
    if (!definition->is_function)
        return;
    quoin_definition_read_variables(p->arena, definition);
    use_names(p, work, definition, 0, "");
    quoin_library_define_called(p);
    quoin_linker *linker = quoin_linker_create(context, &module);
    quoin_link_end_unit(linker, p);
    quoin_link(linker);
    quoin_ir_verify_module(context, &module);
}

static void expect_library_lowers(quoin_target target, const char *options) {
    job work = {.desc = {.source = "", .options = options, .target = target}};
    size_t failures = 0;
    do {
        quoin_context context = {0};
        quoin_error *error = quoin_context_run(&context, lower_definition, &work);
        if (error) {
            print_error("%s\n", quoin_error_message(error));
            failures++;
        }
        quoin_error_release(error);
        quoin_arena_release(&context.arena);
    } while (++work.definition < work.definition_count);
    assert_int_equal(failures, 0);
    assert_true(work.overload_count > 1000);
}

static void the_library_lowers_for_the_cpu(void **state) {
    (void)state;
    expect_library_lowers(full_target, "-Werror");
}

static void the_library_lowers_for_cuda_with_fast_math(void **state) {
    (void)state;
    expect_library_lowers((quoin_target){QUOIN_TARGET_KIND_CUDA, 90, 0, UINT32_MAX, 32},
                          "-Werror -cl-fast-relaxed-math");
}

static void the_library_lowers_for_metal_without_features(void **state) {
    (void)state;
    expect_library_lowers(bare_target, "-Werror");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_library_lowers_for_the_cpu),
        cmocka_unit_test(the_library_lowers_for_cuda_with_fast_math),
        cmocka_unit_test(the_library_lowers_for_metal_without_features),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
