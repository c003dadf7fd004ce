/* Each paragraph of a .txt file here is a program. A line such as
 *
 *        ^ error: words
 *
 * is no part of it, and says what the compiler reports at that column of the line above.
 */
#include <quoin/quoin.h>

#include "compile.h"
#include "testing.h"

/* Appends what the compiler says of the source. */
typedef void reporter(const char *source, const void *target, quoin_text *said);

static void run_front_end(const char *source, const void *target, quoin_text *said) {
    compilation result;
    compile(&result, source, *(const quoin_target *)target);
    quoin_text_add(said, result.message);
    compilation_release(&result);
}

static void run_whole_compiler(const char *source, const void *output, quoin_text *said) {
    quoin_translation *translation;
    quoin_error *error = quoin_translate(
        &(quoin_program_desc){.source = source, .path = "input.cl"},
        &(quoin_translation_desc){.output = *(const quoin_output *)output}, &translation);
    quoin_text_add(said, error ? quoin_error_message(error) : quoin_translation_log(translation));
    QUOIN_RELEASE(error, translation);
}

/* Moves past the paragraph. Returns whether the compiler said just what it expects. */
static bool check_paragraph(const char **cursor, reporter *run, const void *target) {
    quoin_text source = {0}, expected = {0}, said = {0};
    const char *text = *cursor, *above = text;
    for (unsigned line = 0; *text && *text != '\n';) {
        int length = (int)strcspn(text, "\n"), indent = (int)strspn(text, " ");
        if (text[indent] == '^') {
            quoin_text_format(&expected, "input.cl:%u:%d:%.*s\n%.*s\n%*s^", line, indent + 1,
                              length - indent - 1, text + indent + 1, (int)strcspn(above, "\n"),
                              above, indent, "");
            quoin_text_add(&expected, strncmp(text + indent, "^ warning", 9) ? "" : "\n");
        } else {
            quoin_text_append(&source, text, (size_t)length + 1);
            above = text;
            line++;
        }
        text += length + 1;
    }
    *cursor = text + (*text == '\n');

    run(quoin_text_string(&source), target, &said);
    bool matches = strcmp(quoin_text_string(&said), quoin_text_string(&expected)) == 0;
    if (!matches)
        print_error("expected:\n%s\nfound:\n%s\n\n", quoin_text_string(&expected),
                    quoin_text_string(&said));
    quoin_text_release(&said);
    quoin_text_release(&source);
    quoin_text_release(&expected);
    return matches;
}

static void expect_diagnostics(const char *name, reporter *run, const void *target) {
    quoin_text file = read_input(name);
    size_t count = 0, wrong = 0;
    for (const char *text = file.data; *text; count++)
        wrong += !check_paragraph(&text, run, target);
    quoin_text_release(&file);
    assert_true(count > 0);
    assert_int_equal(wrong, 0);
}

static void mistakes_are_named_where_they_are(void **state) {
    (void)state;
    expect_diagnostics("mistakes.txt", run_front_end, &full_target);
}

static void what_is_unsupported_says_so(void **state) {
    (void)state;
    expect_diagnostics("unsupported.txt", run_front_end, &full_target);
}

static void words_of_other_languages_get_hints(void **state) {
    (void)state;
    expect_diagnostics("hints.txt", run_front_end, &full_target);
}

static void a_builtin_that_changes_its_argument_warns(void **state) {
    (void)state;
    expect_diagnostics("conversions.txt", run_front_end, &full_target);
}

static void such_a_warning_is_an_error_under_werror(void **state) {
    (void)state;
    quoin_translation *translation;
    quoin_error *error = quoin_translate(
        &(quoin_program_desc){.source = "kernel void k(global float *x) { x[0] = abs(x[1]); }",
                              .options = "-Werror"},
        &(quoin_translation_desc){0}, &translation);
    assert_non_null(error);
    assert_contains(quoin_error_message(error), "error: 'abs' takes this 'float' as 'int'");
    quoin_error_release(error);
}

/* front_dialect runs these on the devices that are present. */
static void gotos_and_extensions_compile_for_gpus(void **state) {
    (void)state;
    static const char *const paths[] = {QUOIN_SOURCE_DIR "/tests/front/jumps.cl",
                                        QUOIN_SOURCE_DIR "/tests/front/extensions.cl"};
    for (size_t i = 0; i < 2 * QUOIN_COUNT(paths); i++) {
        quoin_translation *translation;
        quoin_error *error = quoin_translate(
            &(quoin_program_desc){.path = paths[i / 2]},
            &(quoin_translation_desc){.output = i % 2 ? QUOIN_OUTPUT_CUDA : QUOIN_OUTPUT_METAL},
            &translation);
        if (error)
            fail_msg("%s", quoin_error_message(error));
        quoin_translation_release(translation);
    }
}

static void what_a_device_lacks_is_an_error(void **state) {
    (void)state;
    expect_diagnostics("features.txt", run_front_end, &bare_target);
}

static void misused_matrix_builtins_are_named(void **state) {
    (void)state;
    expect_diagnostics("matrices.txt", run_front_end, &full_target);
}

static void misused_images_are_named(void **state) {
    (void)state;
    expect_diagnostics("images.txt", run_whole_compiler, &(quoin_output){QUOIN_OUTPUT_CUDA});
}

/* The passes find these mistakes. The last programs only look like mistakes. */
static void every_target_refuses_the_same_products(void **state) {
    (void)state;
    static const quoin_output outputs[] = {QUOIN_OUTPUT_NONE, QUOIN_OUTPUT_CPU, QUOIN_OUTPUT_CUDA,
                                           QUOIN_OUTPUT_METAL};
    for (size_t i = 0; i < QUOIN_COUNT(outputs); i++)
        expect_diagnostics("products.txt", run_whole_compiler, &outputs[i]);
}

/* The last programs are valid. */
static void gotos_that_may_part_work_items_at_a_barrier_are_refused(void **state) {
    (void)state;
    static const quoin_output outputs[] = {QUOIN_OUTPUT_NONE, QUOIN_OUTPUT_CPU, QUOIN_OUTPUT_METAL};
    for (size_t i = 0; i < QUOIN_COUNT(outputs); i++)
        expect_diagnostics("partings.txt", run_whole_compiler, &outputs[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mistakes_are_named_where_they_are),
        cmocka_unit_test(what_is_unsupported_says_so),
        cmocka_unit_test(words_of_other_languages_get_hints),
        cmocka_unit_test(a_builtin_that_changes_its_argument_warns),
        cmocka_unit_test(such_a_warning_is_an_error_under_werror),
        cmocka_unit_test(gotos_and_extensions_compile_for_gpus),
        cmocka_unit_test(what_a_device_lacks_is_an_error),
        cmocka_unit_test(misused_matrix_builtins_are_named),
        cmocka_unit_test(misused_images_are_named),
        cmocka_unit_test(every_target_refuses_the_same_products),
        cmocka_unit_test(gotos_that_may_part_work_items_at_a_barrier_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
