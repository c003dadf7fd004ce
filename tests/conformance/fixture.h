/* fixture.h: runs a cmocka group on every device, through the public API alone.
 *
 *     static void it_adds(void **state) { fixture *t = *state; ... }
 *
 *     int main(int argc, char **argv) {
 *         const struct CMUnitTest tests[] = {device_test(it_adds)};
 *         return RUN_ON_EVERY_DEVICE(argc, argv, tests);
 *     }
 *
 * The devices are all that are present, or QUOIN_DEVICE's alone. The CPU counts once for each
 * instruction set, or for QUOIN_CPU_ISA's alone. A program's argument is a pattern of test names.
 *
 * Invariant: each test has a stream of its own, and whatever a given_ or keep_ call returns is
 * released when that test ends. Threading: for the test's own thread.
 */
#ifndef QUOIN_TESTS_CONFORMANCE_FIXTURE_H
#define QUOIN_TESTS_CONFORMANCE_FIXTURE_H

#include <quoin/quoin.h>

#include "errors.h"

typedef struct fixture {
    quoin_device *device;
    quoin_stream *stream;
    struct fixture_object *objects;
} fixture;

int fixture_begin(void **state);
int fixture_end(void **state);
int fixture_run(int argc, char **argv, const struct CMUnitTest *tests, size_t count);

#define device_test(function) cmocka_unit_test_setup_teardown(function, fixture_begin, fixture_end)
#define RUN_ON_EVERY_DEVICE(argc, argv, tests) \
    fixture_run(argc, argv, tests, sizeof(tests) / sizeof *(tests))

/* For tests that are slow to compile: call it first, and the CPU counts once, as Quoin opens it. */
void fixture_use_one_isa(void);

/* Skips the test, with the reason, unless the device has all of these QUOIN_FEATURE_ flags. */
void given_features(fixture *t, uint32_t features, const char *description);

/* What a kernel may declare: the device's limit, or half of it under Metal's shader validation. */
size_t usable_local_bytes(fixture *t);

/* A kernel of a program that must compile. The file is relative to tests/. */
quoin_kernel *given_kernel(fixture *t, const char *file, const char *name);
quoin_kernel *given_unchecked_kernel(fixture *t, const char *file, const char *name);
quoin_kernel *given_kernel_from(fixture *t, const quoin_program_desc *desc, const char *name);

/* With no data, the buffer holds zeros. */
quoin_buffer *given_buffer(fixture *t, const void *data, size_t size);
quoin_buffer *keep_buffer(fixture *t, quoin_buffer *buffer);

/* Zeroed host memory. */
void *given_memory(fixture *t, size_t size);

/* The same sequence for the same seed, which must not be 0. */
uint64_t next_random(uint64_t *seed);

/* The buffer's first bytes, from a read that must succeed. */
void *when_read(fixture *t, quoin_buffer *buffer, size_t size);

/* The buffer's failure, if any. Ends the process after a minute, since a kernel that still runs
 * would hold up every later test, and the closing of the device. */
quoin_error *when_waited_for(quoin_buffer *buffer);

/* Consumes the error, and returns its message. */
const char *expect_failure(fixture *t, quoin_error *error, quoin_code code);

/* Compares elements bit for bit, and names the first that differs. */
void expect_elements(fixture *t, quoin_buffer *buffer, const void *expected, size_t count,
                     size_t element_size);
#define expect_array(t, buffer, array) \
    expect_elements(t, buffer, array, sizeof(array) / sizeof *(array), sizeof *(array))

#endif
