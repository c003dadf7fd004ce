/* guest.h: a small kernel on a CPU device, for tests that change the state of the whole process. */
#ifndef QUOIN_TESTS_HOST_GUEST_H
#define QUOIN_TESTS_HOST_GUEST_H

#include "base/base.h"
#include "cache/folder.h"

/* Each test starts in a folder of its own, which is also its TMPDIR. Afterwards the working folder,
 * the variables, the locale, the umask and the limit on descriptors are as before. */
int guest_begin(void **state);
int guest_end(void **state);
#define guest_test(function) cmocka_unit_test_setup_teardown(function, guest_begin, guest_end)

#define RUN_ON_THE_CPU(argc, argv, tests)                     \
    (setenv("QUOIN_DEVICE", "cpu", 1), fixture_use_one_isa(), \
     RUN_ON_EVERY_DEVICE(argc, argv, tests))

/* With no disk cache, unless the descriptor names one. */
quoin_device *open_cpu(quoin_device_desc desc);

/* A kernel that writes the value. */
quoin_kernel *kernel_that_writes(quoin_device *device, int value);

/* Launches it, and if that succeeds, checks the value. */
quoin_error *run_kernel(quoin_device *device, quoin_kernel *kernel, int value);

/* The same, with a new kernel. */
quoin_error *run_new_kernel(quoin_device *device, int value);

/* Writes a shell script that can be run. */
void write_script(const char *path, const char *body);

/* How many files match a pattern. */
size_t count_files(const char *pattern);

/* Skips the test. */
void skip_because(const char *reason);

#endif
