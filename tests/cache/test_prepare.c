/* quoin_program_prepare and quoin_kernel_prepare. */
#include "folder.h"

#define SIZED(name)                                                                           \
    "kernel __attribute__((reqd_work_group_size(4, 1, 1))) void " #name "(global int *o) {\n" \
    "    o[get_global_id(0)] = 7;\n"                                                          \
    "}\n"

static const char source[] = "kernel void unsized(global int *o) { *o = 1; }\n" SIZED(sized);

static uint64_t compilations(quoin_device *device) {
    return quoin_device_stats(device).compilations;
}

static void release_all(quoin_program *program, quoin_kernel **kernels) {
    for (size_t i = 0; i < quoin_program_kernel_count(program); i++)
        quoin_kernel_release(kernels[i]);
    quoin_program_release(program);
}

static void a_kernel_with_a_required_size_is_compiled_before_its_launch(void **state) {
    quoin_device *device = open_with_cache(*state, "cache");
    quoin_program *program = quoin_program_create(device, &(quoin_program_desc){.source = source});
    quoin_kernel *kernels[2];
    expect_success(quoin_program_prepare(program, kernels));
    assert_int_equal(compilations(device), 1);

    int values[8] = {0};
    quoin_stream *stream = quoin_device_stream(device);
    quoin_buffer *out = quoin_buffer_create(stream, &(quoin_buffer_desc){.size = sizeof values});
    quoin_launch(stream, kernels[1], &(quoin_launch_desc){QUOIN_ITEMS(8), QUOIN_ARGS(out)});
    expect_success(quoin_read(stream, out, 0, values, sizeof values));
    assert_int_equal(values[7], 7);
    assert_int_equal(compilations(device), 1);
    quoin_buffer_release(out);
    release_all(program, kernels);
    quoin_device_release(device);
}

static void of_many_kernels_only_those_asked_for_are_compiled(void **state) {
    quoin_device *device = open_with_cache(*state, "cache");
    quoin_program *program = quoin_program_create(
        device, &(quoin_program_desc){.source = SIZED(a) SIZED(b) SIZED(c) SIZED(d) SIZED(e)});
    quoin_kernel *kernels[5];
    expect_success(quoin_program_prepare(program, kernels));
    assert_int_equal(compilations(device), 0);
    expect_success(quoin_kernel_prepare(kernels[3]));
    assert_int_equal(compilations(device), 1);
    release_all(program, kernels);
    quoin_device_release(device);
}

/* Returns the error. */
static quoin_error *when_preparing(fixture *t, const char *cc, const char *logged) {
    quoin_device *device;
    expect_success(quoin_device_open(
        &(quoin_device_desc){.name = "cpu", .cache_dir = path_to(t, "cache"), .cc = cc}, &device));
    quoin_program *program = quoin_program_create(device, &(quoin_program_desc){.source = source});
    quoin_kernel *kernels[2];
    quoin_error *error = quoin_program_prepare(program, kernels);
    assert_contains(quoin_program_log(program), logged);
    release_all(program, kernels);
    quoin_device_release(device);
    return error;
}

static void a_missing_compiler_is_an_error_unless_the_cache_knows_the_program(void **state) {
    for (int turn = 0; turn < 2; turn++) { /* a failure leaves nothing in the cache */
        quoin_error *error = when_preparing(*state, "absent-cc", "");
        assert_int_equal(quoin_error_code(error), QUOIN_COMPILE_FAILED);
        assert_contains(quoin_error_message(error), "the C compiler 'absent-cc' was not found");
        quoin_error_release(error);
    }
    expect_success(when_preparing(*state, NULL, ""));
    expect_success(when_preparing(*state, "absent-cc", "'absent-cc' was not found"));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        folder_test(a_kernel_with_a_required_size_is_compiled_before_its_launch),
        folder_test(of_many_kernels_only_those_asked_for_are_compiled),
        folder_test(a_missing_compiler_is_an_error_unless_the_cache_knows_the_program),
    };
    return RUN_ONCE_ON_EVERY_DEVICE(argc, argv, tests);
}
