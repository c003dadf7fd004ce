#include <stdio.h>

#include "conformance/fixture.h"
#include "runtime/core/failure.h"
#include "runtime/sched/fault_record.h"

/* Consumes the error. */
static void expect_message(quoin_error *error, const char *message) {
    assert_string_equal(quoin_error_message(error), message);
    quoin_error_release(error);
}

static void the_root_cause_comes_first(void **state) {
    (void)state;
    quoin_error *error = quoin_error_create(QUOIN_WATCHDOG, "the GPU gave up");
    error = quoin_error_follow(error, "batch %d failed", 7);
    error = quoin_error_wrap(error, "reading buffer '%s'", "x");
    assert_int_equal(quoin_error_code(error), QUOIN_WATCHDOG);
    assert_string_equal(quoin_error_message(quoin_error_root(error)), "the GPU gave up");
    expect_message(error, "the GPU gave up\n  so batch 7 failed\n  while reading buffer 'x'");
}

static void a_diagnostic_keeps_its_lines_together(void **state) {
    (void)state;
    quoin_error *error =
        quoin_error_create(QUOIN_COMPILE_FAILED, "a.cl:1:2: error: no\n x\n ^\n\n");
    expect_message(quoin_error_wrap(error, "building kernel 'k'"),
                   "a.cl:1:2: error: no\n x\n ^\n  while building kernel 'k'");
}

static quoin_error *error_with_log(const char *log, size_t max_bytes) {
    return quoin_error_quote_log(quoin_error_create(QUOIN_COMPILE_FAILED, "cc failed"), log,
                                 max_bytes);
}

static void the_first_error_of_a_log_is_on_the_first_line(void **state) {
    (void)state;
    expect_message(error_with_log("", SIZE_MAX), "cc failed");
    expect_message(error_with_log("\nno space\nleft", SIZE_MAX), "cc failed: no space\nleft");
    expect_message(error_with_log("1: error: a\n2: error: b", SIZE_MAX),
                   "cc failed: 1: error: a\n2: error: b");
    expect_message(error_with_log("1: warning: a\n2: error: b\n", 13),
                   "cc failed: 2: error: b\n1: warning: a");
}

/* ---- Skips ---- */

static quoin_failure *given_root(void) {
    return quoin_failure_create(quoin_error_create(QUOIN_DEVICE_FAULT, "root"));
}

static void when_skipped(quoin_failure **failure, bool is_launch, const char *name,
                         const char *input) {
    quoin_failure *next = quoin_failure_skip(*failure, is_launch, name, input);
    quoin_failure_release(*failure);
    *failure = next;
}

static void a_loop_of_skips_folds_into_a_line_for_each_kernel(void **state) {
    (void)state;
    quoin_failure *failure = given_root();
    when_skipped(&failure, true, "copy", "");
    quoin_failure *early = quoin_failure_retain(failure);
    for (int i = 0; i < 5000; i++) {
        when_skipped(&failure, true, "relax", "even");
        when_skipped(&failure, true, "relax", "odd");
        when_skipped(&failure, false, "copy", "even");
    }
    when_skipped(&failure, true, "sum", "odd");
    expect_message(quoin_failure_to_error(failure),
                   "root\n"
                   "  so kernel 'copy' was skipped: it needs a buffer\n"
                   "  so kernel 'relax' was skipped 10000 times: it needs buffer 'even' the first "
                   "time, and buffer 'odd' the last\n"
                   "  so a copy was skipped 5000 times: it needs buffer 'even'\n"
                   "  so kernel 'sum' was skipped: it needs buffer 'odd'");
    expect_message(quoin_failure_to_error(early),
                   "root\n  so kernel 'copy' was skipped: it needs a buffer");
    quoin_failure_release(early);
    quoin_failure_release(failure);
}

static void many_different_skips_keep_the_first_and_the_latest(void **state) {
    (void)state;
    quoin_failure *failure = given_root();
    for (int i = 0; i < 1000; i++) {
        char name[16];
        snprintf(name, sizeof name, "k%d", i);
        when_skipped(&failure, true, name, "x");
    }
    quoin_error *error = quoin_failure_to_error(failure);
    assert_contains(quoin_error_message(error), "root\n  so kernel 'k0' was skipped");
    assert_contains(quoin_error_message(error),
                    "  so kernel 'k14' was skipped: it needs buffer 'x'\n"
                    "  so 984 more calls were skipped\n"
                    "  so kernel 'k999' was skipped");
    quoin_error_release(error);
    quoin_failure_release(failure);
}

/* ---- Work-items ---- */

static quoin_error *error_of_record(uint32_t kind, uint32_t dimensions) {
    quoin_abi_site site = {.kind = kind,
                           .file = "a.cl",
                           .line = 2,
                           .column = 3,
                           .text = "t",
                           .parameter = -1,
                           .root_size = 8,
                           .element_size = 4,
                           .access_size = 4};
    const quoin_manifest manifest = {.sites = &site, .site_count = 1};
    const quoin_pipeline pipeline = {.manifest = &manifest};
    const quoin_abi_header header = {.dimensions = dimensions};
    quoin_command launch = {.dispatch = {.pipeline = &pipeline, .arguments = &header}};
    quoin_abi_fault fault = {.site = 1, .offset = 8, .item = {UINT64_C(5000000000), 0, 7}};
    quoin_entry entry = {.name = "k"};
    entry.batch = &(quoin_sched_batch){.commands = &launch, .entries = &entry, .records = &fault};
    return quoin_fault_record_describe(&entry);
}

static void a_work_item_has_a_coordinate_for_each_dimension(void **state) {
    (void)state;
    expect_message(error_of_record(QUOIN_ABI_SITE_ASSERT, 1),
                   "a.cl:2:3: work-item 5000000000 of kernel 'k' failed the assertion 't'");
    expect_message(error_of_record(QUOIN_ABI_SITE_ASSERT, 2),
                   "a.cl:2:3: work-item (5000000000, 0) of kernel 'k' failed the assertion 't'");
    expect_message(
        error_of_record(QUOIN_ABI_SITE_WRITE, 3),
        "a.cl:2:3: work-item (5000000000, 0, 7) of kernel 'k' wrote t[2], out of bounds: "
        "'t' has 2 elements");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_root_cause_comes_first),
        cmocka_unit_test(a_diagnostic_keeps_its_lines_together),
        cmocka_unit_test(the_first_error_of_a_log_is_on_the_first_line),
        cmocka_unit_test(a_loop_of_skips_folds_into_a_line_for_each_kernel),
        cmocka_unit_test(many_different_skips_keep_the_first_and_the_latest),
        cmocka_unit_test(a_work_item_has_a_coordinate_for_each_dimension),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
