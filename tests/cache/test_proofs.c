/* Which code a launch compiles, by what its arguments prove. */
#include "folder.h"

enum { ITEMS = 8, INPUTS = 3, ALL_SHORT = (1 << INPUTS) - 1 };

static const char source[] = "kernel void k(global int *out, global const int *a, global const int "
                             "*b, global const int *c) {\n"
                             "    size_t i = get_global_id(0);\n"
                             "    out[i] = a[i] + b[i] + c[i];\n"
                             "}\n";

typedef struct process {
    quoin_device *device;
    quoin_stream *stream;
    quoin_kernel *kernel;
} process;

static process begin(fixture *t, bool dry_run) {
    process s = {.device = open_with_cache(t, "cache")};
    expect_success(
        quoin_stream_create(s.device, &(quoin_stream_desc){.dry_run = dry_run}, &s.stream));
    quoin_program *program =
        quoin_program_create(s.device, &(quoin_program_desc){.source = source});
    s.kernel = quoin_kernel_create(program, "k");
    quoin_program_release(program);
    return s;
}

/* Gives the count of compilations. */
static uint64_t end(process s) {
    uint64_t compilations = quoin_device_stats(s.device).compilations;
    QUOIN_RELEASE(s.kernel, s.stream, s.device);
    return compilations;
}

/* Each bit of `are_short` makes one input an element too short. */
static quoin_code launch(process s, unsigned are_short) {
    quoin_buffer *buffers[1 + INPUTS];
    for (unsigned i = 0; i <= INPUTS; i++) {
        size_t length = ITEMS - (i && are_short >> (i - 1) & 1);
        buffers[i] = quoin_buffer_create(
            s.stream, &(quoin_buffer_desc){.size = length * sizeof(int), .zeroed = true});
    }
    quoin_launch(s.stream, s.kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(ITEMS),
                                      QUOIN_ARGS(buffers[0], buffers[1], buffers[2], buffers[3])});
    quoin_error *error = quoin_stream_sync(s.stream);
    quoin_code code = quoin_error_code(error);
    QUOIN_RELEASE(error, buffers[0], buffers[1], buffers[2], buffers[3]);
    return code;
}

static void launch_every_way(process s) {
    for (unsigned are_short = 0; are_short <= ALL_SHORT; are_short++)
        assert_int_equal(launch(s, are_short), are_short ? QUOIN_OUT_OF_BOUNDS : QUOIN_OK);
}

static void a_launch_in_bounds_compiles_only_the_proved_code(void **state) {
    process s = begin(*state, false);
    assert_int_equal(launch(s, 0), QUOIN_OK);
    assert_int_equal(end(s), 1);
}

static void expect_dry_run_serves_all(fixture *t, unsigned are_short) {
    process dry = begin(t, true);
    assert_int_equal(launch(dry, are_short), QUOIN_OK);
    assert_int_equal(end(dry), are_short ? 3 : 2);
    process s = begin(t, false);
    launch_every_way(s);
    assert_int_equal(end(s), 0);
}

static void a_dry_run_in_bounds_serves_every_outcome(void **state) {
    expect_dry_run_serves_all(*state, 0);
}

static void a_dry_run_out_of_bounds_serves_every_outcome(void **state) {
    expect_dry_run_serves_all(*state, 2);
}

static void only_a_few_partial_proofs_get_code_of_their_own(void **state) {
    enum { PROVED = 1, PARTIAL = 4, CHECKED = 1 };
    process s = begin(*state, false);
    launch_every_way(s);
    launch_every_way(s);
    assert_int_equal(end(s), PROVED + PARTIAL + CHECKED);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        folder_test(a_launch_in_bounds_compiles_only_the_proved_code),
        folder_test(a_dry_run_in_bounds_serves_every_outcome),
        folder_test(a_dry_run_out_of_bounds_serves_every_outcome),
        folder_test(only_a_few_partial_proofs_get_code_of_their_own),
    };
    return RUN_ONCE_ON_EVERY_DEVICE(argc, argv, tests);
}
