/* The back end's selectors and constants agree with Apple's declarations.
 *
 * QUOIN_METAL_DATA names a folder with two tab-separated files, each with a header line:
 *   metal-abi.tsv        receiver, kind, selector, return, args, ownership, min_macos,
 *                        receiver_is, inherits, ...
 *   metal-constants.tsv  name, value, ...
 */
#include <stdio.h>
#include <stdlib.h>

#include "backend/metal/api.h"
#include "testing.h"

enum { RECEIVER, KIND, SELECTOR, RESULT, ARGUMENTS, OWNERSHIP, SINCE, IS, INHERITS, COLUMNS };

typedef struct record {
    char line[1024];
    const char *columns[COLUMNS];
} record;

/* The first record that has `first` in column 0 and, unless that is NULL, `selector` in its. */
static bool find(const char *file_name, const char *first, const char *selector, record *r) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("QUOIN_METAL_DATA"), file_name);
    FILE *file = fopen(path, "r");
    if (!file)
        fail_msg("cannot read %s", path);
    bool found = false;
    while (!found && fgets(r->line, sizeof r->line, file)) {
        char *rest = r->line;
        for (size_t i = 0; i < COLUMNS; i++)
            r->columns[i] = rest ? strsep(&rest, "\t\n") : "";
        found = strcmp(r->columns[0], first) == 0 &&
                (!selector || strcmp(r->columns[SELECTOR], selector) == 0);
    }
    fclose(file);
    return found;
}

static void find_method(const char *receiver, const char *selector, record *r) {
    char ancestor[256];
    snprintf(ancestor, sizeof ancestor, "%s", receiver);
    while (!find("metal-abi.tsv", ancestor, selector, r)) {
        if (!find("metal-abi.tsv", ancestor, NULL, r))
            fail_msg("%s has no selector %s", receiver, selector);
        snprintf(ancestor, sizeof ancestor, "%s", r->columns[INHERITS]);
    }
}

/* Compares C types, apart from spaces. */
static void expect_types(const char *selector, const char *ours, const char *theirs) {
    static const char block[] = "quoin_metal_block *";
    char plain[2][256] = {{0}};
    const char *texts[] = {ours, theirs};
    for (size_t side = 0; side < 2; side++) {
        size_t size = 0;
        for (const char *p = texts[side]; *p; p++) {
            if (strncmp(p, block, strlen(block)) == 0) {
                size += (size_t)snprintf(plain[side] + size, sizeof "block", "block");
                p += strlen(block) - 1;
            } else if (*p != ' ') {
                plain[side][size++] = *p;
            }
        }
    }
    if (strcmp(plain[0], plain[1]) != 0)
        fail_msg("%s: the table has %s, and Apple %s", selector, ours, theirs);
}

static void every_selector_has_apples_types_and_version(void **state) {
    (void)state;
    for (size_t i = 0; i < QUOIN_METAL_SELECTOR_COUNT; i++) {
        const quoin_metal_row *row = &quoin_metal_rows[i];
        bool is_class_method = row->selector[0] == '+';
        const char *selector = row->selector + is_class_method;
        record r;
        find_method(row->receiver, selector, &r);
        assert_string_equal(r.columns[KIND], is_class_method ? "class" : "instance");
        expect_types(selector, row->result, r.columns[RESULT]);
        char parameters[256];
        bool has_none = strcmp(r.columns[ARGUMENTS], "-") == 0;
        snprintf(parameters, sizeof parameters, "(id,SEL%s%s)", has_none ? "" : ",",
                 has_none ? "" : r.columns[ARGUMENTS]);
        expect_types(selector, row->parameters, parameters);

        /* Foundation's oldest methods have no version. A minor version would need its own probe. */
        double since = r.columns[SINCE][0] == '?' ? 10 : strtod(r.columns[SINCE], NULL);
        if ((int)since != row->since || (since > 11 && since != row->since))
            fail_msg("%s came with macOS %s, not %d", selector, r.columns[SINCE], row->since);
        bool is_owned = strncmp(selector, "new", 3) == 0 || strcmp(selector, "retain") == 0;
        assert_int_equal(strcmp(r.columns[OWNERSHIP], "+1") == 0, is_owned);
    }
}

static void every_constant_has_apples_value(void **state) {
    (void)state;
    static const struct {
        const char *name;
        long long value;
    } constants[] = {
#define X(name, value) {#name, name},
        QUOIN_METAL_CONSTANTS(X)
#undef X
    };
    for (size_t i = 0; i < QUOIN_COUNT(constants); i++) {
        record r;
        if (!find("metal-constants.tsv", constants[i].name, NULL, &r))
            fail_msg("Apple has no constant %s", constants[i].name);
        assert_int_equal(constants[i].value, strtoll(r.columns[1], NULL, 10));
    }
}

int main(void) {
    const char *folder = getenv("QUOIN_METAL_DATA");
    if (!folder || !*folder) {
        puts("skipped: QUOIN_METAL_DATA names no folder of Apple's declarations");
        return 77;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_selector_has_apples_types_and_version),
        cmocka_unit_test(every_constant_has_apples_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
