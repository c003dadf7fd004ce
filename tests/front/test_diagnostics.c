/* Each paragraph of a .txt file here is a program. A line such as
 *
 *        ^ error: words
 *
 * is no part of it, and says what the compiler reports at that column of the line above.
 */
#include "compile.h"
#include "testing.h"

/* Moves past the paragraph. Returns whether the compiler said just what it expects. */
static bool check_paragraph(const char **cursor, quoin_target target) {
    quoin_text source = {0}, expected = {0};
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

    compilation result;
    compile(&result, quoin_text_string(&source), target);
    bool matches = strcmp(result.message, quoin_text_string(&expected)) == 0;
    if (!matches)
        print_error("expected:\n%s\nfound:\n%s\n\n", quoin_text_string(&expected), result.message);
    compilation_release(&result);
    quoin_text_release(&source);
    quoin_text_release(&expected);
    return matches;
}

static void expect_diagnostics(const char *name, quoin_target target) {
    quoin_text file = read_input(name);
    size_t count = 0, wrong = 0;
    for (const char *text = file.data; *text; count++)
        wrong += !check_paragraph(&text, target);
    quoin_text_release(&file);
    assert_true(count > 0);
    assert_int_equal(wrong, 0);
}

static void mistakes_are_named_where_they_are(void **state) {
    (void)state;
    expect_diagnostics("mistakes.txt", full_target);
}

static void what_is_unsupported_says_so(void **state) {
    (void)state;
    expect_diagnostics("unsupported.txt", full_target);
}

static void what_a_device_lacks_is_an_error(void **state) {
    (void)state;
    expect_diagnostics("features.txt", bare_target);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mistakes_are_named_where_they_are),
        cmocka_unit_test(what_is_unsupported_says_so),
        cmocka_unit_test(what_a_device_lacks_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
