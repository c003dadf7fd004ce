/* The flags that a C compiler gets. One that rejects some still gives a working kernel. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backend/cpu/effort.h"
#include "base/text.h"
#include "conformance/fixture.h"

enum { ITEMS = 100 };

static void expect_kernel_works_with(const char *compiler_script) {
    char path[] = "picky-cc-XXXXXX", command[64], source[256];
    FILE *script = fdopen(mkstemp(path), "w");
    assert_non_null(script);
    fprintf(script, "#!/bin/sh\n%s\n", compiler_script);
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

static void a_compiler_without_the_builtins_gets_generic_code(void **state) {
    (void)state;
    expect_kernel_works_with("case \"$*\" in *-DGENERIC*) exec cc \"$@\" ;; esac; exit 1");
}

static void clang_under_another_name_still_gets_the_quick_code(void **state) {
    (void)state;
    expect_kernel_works_with("case \"$*\" in\n"
                             "*-DGENERIC*) exit 1 ;;\n"
                             "*-fno-tree-pta*) echo \"error: unknown argument\"; exit 1 ;;\n"
                             "esac; exec cc \"$@\"");
}

static bool gets_flag(const char *wanted, int functions, int lines) {
    quoin_text source = {0};
    for (int f = 0; f < functions; f++) {
        quoin_text_add(&source, "void f(void) {\n");
        for (int i = 0; i < lines; i++)
            quoin_text_add(&source, "  {\n  }\n");
        quoin_text_add(&source, "}\n");
    }
    const char *flags[QUOIN_CPU_MAX_EFFORT_FLAGS];
    size_t count = quoin_cpu_effort_flags(source.data, QUOIN_ISA_AVX2, flags);
    quoin_text_release(&source);
    while (count && strcmp(flags[count - 1], wanted) != 0)
        count--;
    return count > 0;
}

static void only_a_long_function_gets_less_of_the_optimiser(void **state) {
    (void)state;
    assert_false(gets_flag("-O1", 100, 50));
    assert_true(gets_flag("-O1", 1, 500));
    assert_false(gets_flag("-fira-region=one", 10, 500));
    assert_true(gets_flag("-fira-region=one", 1, 5000));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_compiler_without_the_builtins_gets_generic_code),
        cmocka_unit_test(clang_under_another_name_still_gets_the_quick_code),
        cmocka_unit_test(only_a_long_function_gets_less_of_the_optimiser)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
