/* A C compiler that rejects the quick attempt still gives a working kernel. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "conformance/fixture.h"

enum { ITEMS = 100 };

static void a_compiler_without_the_builtins_gets_generic_code(void **state) {
    (void)state;
    char path[] = "picky-cc-XXXXXX", command[64], source[256];
    FILE *script = fdopen(mkstemp(path), "w");
    assert_non_null(script);
    fputs("#!/bin/sh\ncase \"$*\" in *-DGENERIC*) exec cc \"$@\" ;; esac\nexit 1\n", script);
    assert_int_equal(fclose(script), 0);
    assert_int_equal(chmod(path, 0700), 0);
    snprintf(command, sizeof command, "./%s", path);
    setenv("QUOIN_CC", command, 1);

    quoin_device *device;
    expect_success(quoin_device_open(&(quoin_device_desc){.name = "cpu"}, &device));
    snprintf(source, sizeof source,
             "/* %s */ kernel void roots(global float *x) {\n"
             "    int i = get_global_id(0);\n"
             "    if (i %% 3) x[i] = floor(sqrt((float)min(i * i, 2500)));\n"
             "}",
             path);
    quoin_program *program = quoin_program_create(device, &(quoin_program_desc){.source = source});
    quoin_kernel *kernel = quoin_kernel_create(program, "roots");
    quoin_stream *stream = quoin_device_stream(device);
    float found[ITEMS];
    quoin_buffer *x =
        quoin_buffer_create(stream, &(quoin_buffer_desc){.size = sizeof found, .zeroed = true});
    quoin_launch(stream, kernel, &(quoin_launch_desc){QUOIN_ITEMS(ITEMS), QUOIN_ARGS(x)});
    quoin_error *error = quoin_read(stream, x, 0, found, sizeof found);
    QUOIN_RELEASE(x, kernel, program, device);
    unlink(path);

    expect_success(error);
    for (int i = 0; i < ITEMS; i++)
        assert_true(found[i] == (float)(i % 3 == 0 ? 0 : i < 50 ? i : 50));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_compiler_without_the_builtins_gets_generic_code)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
