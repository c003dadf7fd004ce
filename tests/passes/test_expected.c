/* Each pass gives the IR that is kept in its folder. README.md says how to write it again. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "compiler/compiler.h"
#include "compiler/target.h"
#include "testing.h"

#define FOLDER QUOIN_SOURCE_DIR "/tests/passes/"

/* A missing file gives "". */
static quoin_text read_file(const char *path) {
    quoin_text text = {0};
    char buffer[4096];
    FILE *file = fopen(path, "rb");
    for (size_t size; file && (size = fread(buffer, 1, sizeof buffer, file)) > 0;)
        quoin_text_append(&text, buffer, size);
    if (file)
        fclose(file);
    return text;
}

static void write_file(const char *path, const quoin_text *text) {
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(text->data, 1, text->size, file), text->size);
    assert_int_equal(fclose(file), 0);
}

/* What follows the label in the source. */
static const char *setting(const char *source, const char *label, const char *otherwise) {
    const char *found = strstr(source, label);
    return found ? found + strlen(label) : otherwise;
}

static quoin_target target_of(const char *source) {
    const char *name = setting(source, "// target: ", "cpu");
    for (uint32_t kind = 0; kind < QUOIN_TARGET_KIND_COUNT; kind++) {
        const quoin_target_info *row = quoin_target_info_of(kind);
        if (strncmp(name, row->name, strlen(row->name)) == 0)
            return row->default_target;
    }
    fail_msg("unknown target in:\n%s", source);
    return (quoin_target){0};
}

static quoin_text ir_after_every_pass(const char *source) {
    char *rest;
    quoin_variant variant = {{0, 0, 1},
                             .proved = strstr(source, "// proved") ? QUOIN_ALL_CLAIMS : 0};
    variant.group_size[0] = (uint32_t)strtoul(setting(source, "// group: ", "64 1"), &rest, 10);
    variant.group_size[1] = (uint32_t)strtoul(rest, NULL, 10);

    quoin_unit *unit;
    quoin_text text = {0};
    quoin_error *error =
        quoin_unit_create(&(quoin_unit_desc){.source = source, .target = target_of(source)}, &unit);
    if (!error)
        error = quoin_unit_print_ir(unit, 0, &variant, "all", &text);
    assert_string_equal(quoin_error_message(error), "");
    quoin_unit_destroy(unit);
    return text;
}

/* The IR after one run of a pass: a heading line, and then lines without a blank one. */
typedef struct section {
    const char *heading, *body, *end;
} section;

static section section_at(const char *heading) {
    const char *blank = strstr(heading, "\n\n");
    return (section){heading, strchr(heading, '\n') + 1,
                     blank ? blank + 1 : heading + strlen(heading)};
}

/* Appends the case's sections. Returns whether the pass changed anything. */
static bool show_pass(const char *pass, const char *source, quoin_text *shown) {
    char heading[64];
    snprintf(heading, sizeof heading, "; after %s:%lu\n", pass,
             strtoul(setting(source, "// run: ", "1"), NULL, 10));
    quoin_text all = ir_after_every_pass(source);
    assert_contains(all.data, heading);

    section before = {"", "", NULL}, after = section_at(all.data);
    while (strncmp(after.heading, heading, strlen(heading)) != 0) {
        before = after;
        after = section_at(after.end + 1);
    }
    size_t size = (size_t)(after.end - after.body);
    bool changed = !before.end || (size_t)(before.end - before.body) != size ||
                   memcmp(before.body, after.body, size) != 0;
    const char *first =
        !before.end || strstr(source, "// after only") ? after.heading : before.heading;
    quoin_text_append(shown, first, (size_t)(after.end - first));
    quoin_text_release(&all);
    return changed;
}

static void report_first_difference(const char *path, const char *expected, const char *found) {
    size_t line = 1, start = 0;
    for (size_t i = 0; expected[i] == found[i]; i++) {
        if (expected[i] == '\n') {
            line++;
            start = i + 1;
        }
    }
    print_error("%s:%zu:\n  expected: %.*s\n  found:    %.*s\n", path, line,
                (int)strcspn(expected + start, "\n"), expected + start,
                (int)strcspn(found + start, "\n"), found + start);
}

static bool matches_its_file(const char *input_path, const quoin_text *shown) {
    quoin_text path = {0};
    quoin_text_format(&path, "%.*s.ir", (int)(strlen(input_path) - strlen(".cl")), input_path);
    if (getenv("QUOIN_TEST_UPDATE"))
        write_file(path.data, shown);
    quoin_text expected = read_file(path.data);
    bool matches = strcmp(quoin_text_string(&expected), shown->data) == 0;
    if (!matches)
        report_first_difference(path.data, quoin_text_string(&expected), shown->data);
    quoin_text_release(&expected);
    quoin_text_release(&path);
    return matches;
}

static void the_pass_gives_its_expected_ir(void **state) {
    const char *pass = *state;
    quoin_text pattern = {0};
    quoin_text_format(&pattern, "%s/*.cl", pass);
    glob_t inputs;
    if (glob(pattern.data, 0, NULL, &inputs) != 0)
        fail_msg("the pass has no case in " FOLDER "%s", pass);

    bool all_match = true, changed = false;
    for (size_t i = 0; i < inputs.gl_pathc; i++) {
        quoin_text source = read_file(inputs.gl_pathv[i]), shown = {0};
        changed |= show_pass(pass, quoin_text_string(&source), &shown);
        all_match &= matches_its_file(inputs.gl_pathv[i], &shown);
        quoin_text_release(&shown);
        quoin_text_release(&source);
    }
    globfree(&inputs);
    quoin_text_release(&pattern);
    if (!all_match)
        fail_msg("the IR differs; if that is meant, see " FOLDER "README.md");
    if (!changed)
        fail_msg("no case shows the pass changing anything");
}

static int enter_folder(void **state) {
    (void)state;
    return chdir(FOLDER);
}

int main(void) {
    const struct CMUnitTest tests[] = {
#define X(id, name, ...) {name, the_pass_gives_its_expected_ir, NULL, NULL, name},
        QUOIN_PASSES(X)
#undef X
    };
    return cmocka_run_group_tests(tests, enter_folder, NULL);
}
