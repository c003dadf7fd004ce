/* selftest.h: checks that a device works, with nothing but the library.
 *
 * Invariant: a check never stops the run. It notes what is wrong, and the report shows it. Checks
 * share no object but the device, which is replaced if one of them may have broken it.
 *
 * Threading: one thread runs the checks.
 */
#ifndef QUOIN_CLI_SELFTEST_H
#define QUOIN_CLI_SELFTEST_H

#include "cli.h"

/* How far a run has come: all that a new process needs to go on with it. */
typedef struct selftest_progress {
    size_t signal; /* that ended the last check begun, or the opening of the device; or 0 */
    size_t begun;  /* lines of the report, from the first check on */
    size_t passed, failed, skipped;
    size_t scratch; /* the number in the name of the run's temporary folder */
} selftest_progress;

typedef struct selftest {
    quoin_device_desc desc;
    quoin_device *device;
    double long_seconds;
    selftest_progress progress;
    size_t reached; /* checks so far; below progress.begun while a new process catches up */

    char *scratch;           /* the temporary folder; NULL if there is none */
    char *users_dump;        /* QUOIN_DUMP_DIR, as the user set it; NULL if not */
    const char *save_folder; /* for the sources of failed checks */

    /* Of the running check. The texts are NULL while they are empty. */
    quoin_stream *stream;
    char *problems;
    char *finding; /* a few words for its line */
    char *printed; /* by kernels */
    bool device_failed;
} selftest;

/* ---- Running checks: selftest_check.c ---- */

typedef void selftest_function(selftest *t, const void *context);

/* Runs one check and prints its line. It is skipped if the device lacks one of the features. */
void selftest_check(selftest *t, const char *name, uint32_t features, selftest_function *check,
                    const void *context);

/* The same for a fact about the system that Quoin does not rely on. It neither passes nor fails,
 * and is "not available" unless it has a finding. */
void selftest_note(selftest *t, const char *name, uint32_t features, selftest_function *check,
                   const void *context);

PRINTF_LIKE(2) void selftest_problem(selftest *t, const char *format, ...);

/* Consumes the error. If its code is another, notes a problem and returns false. */
bool selftest_expect(selftest *t, quoin_error *error, quoin_code code);

/* A kernel that is compiled anew for the running check, so that its source can be saved. */
quoin_kernel *selftest_kernel(selftest *t, quoin_program_desc desc, const char *name);

/* A buffer that holds the data, or zeros for NULL. */
quoin_buffer *selftest_buffer(selftest *t, const void *data, size_t size);

bool selftest_is_on_metal(const selftest *t);

/* The host's monotonic clock. */
double selftest_seconds(void);

/* ---- The report's sections, each in a file of its name ---- */

void selftest_runtime(selftest *t);
void selftest_builtins(selftest *t);
void selftest_miscompiles(selftest *t);
void selftest_matrices(selftest *t);
void selftest_speed(selftest *t);
void selftest_long(selftest *t);

/* The part of selftest_matrices that selftest_products.c has. */
void selftest_products(selftest *t);

/* ---- Data for matrix products: selftest_matrices.c ---- */

/* From -8 to 7, with no symmetry. Products of these sum exactly, in any order. */
int selftest_element(int matrix, size_t row, size_t column);

/* The bits of such a number as a half or a bfloat. */
uint16_t selftest_narrow(quoin_type type, int value);

/* ---- The report's head: selftest_system.c and selftest_probes.c ---- */

void selftest_print_host(void);
void selftest_print_device(const selftest *t);

/* Prints nothing unless the device was probed. Call it before the first check. */
void selftest_print_probes(selftest *t);

/* ---- What the vendor's compiler was given: selftest_sources.c ---- */

/* Makes the library write its sources into t->scratch. Call it before a device is opened. */
void selftest_sources_open(selftest *t);
void selftest_sources_close(selftest *t);

/* The path of a source whose name contains `part`, or NULL. The caller frees it. */
char *selftest_sources_find(const selftest *t, const char *part);

/* Both end a check, and leave t->scratch empty. Saving prints the files' names. */
void selftest_sources_save(selftest *t, const char *check_name);
void selftest_sources_drop(selftest *t);

/* ---- Going on in a new process: selftest_restart.c ---- */

/* Reads --resume into the progress, and catches the signals of crashes. Call it before the
 * environment changes. */
int selftest_restart_open(const call *c, selftest_progress *progress);

/* Until it is disarmed, a crash or a hang starts a new process from here. `work_seconds` is how
 * long the device is meant to be busy. */
void selftest_restart_arm(const selftest_progress *progress, double work_seconds);
void selftest_restart_disarm(void);

/* How the last process ended, such as "crashed: Aborted". The caller frees it. */
char *selftest_restart_cause(const selftest_progress *progress);

/* Returns only if the program cannot be started again. */
void selftest_restart(const selftest_progress *progress);

#endif
