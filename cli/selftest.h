/* selftest.h: checks that a device works, with nothing but the library.
 *
 * Invariant: a check never stops the run. It notes what is wrong, and the report shows it.
 *
 * Threading: one thread runs the checks.
 */
#ifndef QUOIN_CLI_SELFTEST_H
#define QUOIN_CLI_SELFTEST_H

#include "cli.h"

typedef struct selftest {
    quoin_device *device;
    quoin_stream *stream;
    char *problems; /* of the running check; NULL if it has none */
    char *printed;  /* by kernels */
    size_t passed, failed, skipped;
} selftest;

/* Runs one check and prints its line. It is skipped if the device lacks one of the features. */
void selftest_check(selftest *t, const char *name, uint32_t features,
                    void (*check)(selftest *, const void *), const void *context);

PRINTF_LIKE(2) void selftest_problem(selftest *t, const char *format, ...);

/* Consumes the error. If its code is another, notes a problem and returns false. */
bool selftest_expect(selftest *t, quoin_error *error, quoin_code code);

void selftest_builtins(selftest *t);
void selftest_runtime(selftest *t);

#endif
