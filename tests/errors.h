/* errors.h: what tests do with a quoin_error. Each function releases it. */
#ifndef QUOIN_TESTS_ERRORS_H
#define QUOIN_TESTS_ERRORS_H

#include <stdio.h>

#include <quoin/quoin.h>

#include "testing.h"

enum { EXIT_SKIPPED = 77 };

static inline void expect_success(quoin_error *error) {
    if (!error)
        return;
    print_error("%s: %s\n", quoin_code_name(quoin_error_code(error)), quoin_error_message(error));
    quoin_error_release(error);
    fail();
}

static inline void expect_error(quoin_error *error, quoin_code code, const char *part) {
    assert_non_null(error);
    assert_contains(quoin_error_message(error), part);
    assert_int_equal(quoin_error_code(error), code);
    quoin_error_release(error);
}

/* The exit status of a test whose device did not open. It fails unless the device is absent. */
static inline int status_without_device(quoin_error *error) {
    printf("skipped: %s\n", quoin_error_message(error));
    int status = quoin_error_code(error) == QUOIN_NO_DEVICE ? EXIT_SKIPPED : EXIT_FAILURE;
    quoin_error_release(error);
    return status;
}

#endif
