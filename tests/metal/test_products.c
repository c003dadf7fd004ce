/* What is Metal's own in a group's products. tests/matrix checks their values at every edge. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <quoin/quoin.h>

#include "base/alloc.h"
#include "compiler/compiler.h"
#include "metal/rig.h"
#include "runtime/core/device.h"

#define PRODUCTS QUOIN_SOURCE_DIR "/tests/metal/products.cl"
#define EXAMPLES QUOIN_SOURCE_DIR "/examples/matrices/"

enum { ROWS = 32, SIDE = 16, ERROR_PAGE_FAULT = 3, ERROR_OUT_OF_MEMORY = 8 };
enum { TILES = QUOIN_TARGET_FMA | QUOIN_TARGET_SUB_GROUPS | QUOIN_TARGET_TILES };

static const char by_lanes[] = "q_by_lanes q_unit", by_memory[] = "q_by_memory<",
                  by_fma[] = "q_fma_step(q_to";

/* ---- A device whose last MSL can be read ---- */

static struct {
    quoin_device *device;
    quoin_stream *stream;
    quoin_metal_new_library_method new_library;
    quoin_text msl, log;
} gpu;

static void keep_message(void *user, quoin_log_level level, const char *message) {
    (void)user, (void)level;
    quoin_text_add(&gpu.log, message);
}

static id keep_source(id device, SEL selector, id source, id options, id *error) {
    quoin_text_release(&gpu.msl);
    quoin_text_add(&gpu.msl, quoin_metal_text(source));
    return gpu.new_library(device, selector, source, options, error);
}

static void given_gpu(const char *profile, bool has_other_lanes) {
    quoin_sim_use_profile(profile);
    quoin_sim_use_other_lanes(has_other_lanes);
    const quoin_device_desc desc = {
        .name = "metal", .cache_dir = "", .log = keep_message, .log_level = QUOIN_LOG_WARNING};
    expect_success(quoin_device_open(&desc, &gpu.device));
    expect_success(quoin_stream_create(gpu.device, NULL, &gpu.stream));
    gpu.new_library = QUOIN_METAL_METHOD(new_library);
    quoin_metal.calls[QUOIN_METAL_new_library].send = (void (*)(void))keep_source;
}

static void close_gpu(void) {
    QUOIN_RELEASE(gpu.stream, gpu.device);
    quoin_metal.calls[QUOIN_METAL_new_library].send = (void (*)(void))gpu.new_library;
    quoin_text_release(&gpu.msl);
    quoin_text_release(&gpu.log);
}

static quoin_kernel *given_kernel(const char *name, const char *options) {
    quoin_program *program = quoin_program_create(
        gpu.device, &(quoin_program_desc){.path = PRODUCTS, .options = options});
    expect_success(quoin_program_check(program));
    quoin_kernel *kernel = quoin_kernel_create(program, name);
    quoin_program_release(program);
    return kernel;
}

/* Of SIDE columns. With no data, it holds zeros. */
static quoin_buffer *given_matrix(const void *data, size_t rows, size_t element_size) {
    quoin_buffer *buffer = quoin_buffer_create(
        gpu.stream,
        &(quoin_buffer_desc){.size = rows * SIDE * element_size, .data = data, .zeroed = !data});
    quoin_buffer *tensor = quoin_buffer_tensor(
        buffer, &(quoin_layout){.element_size = element_size, .rank = 2, .shape = {rows, SIDE}});
    quoin_buffer_release(buffer);
    return tensor;
}

/* ---- Each path ---- */

/* 0, 1 or 2, so that even a bfloat holds every sum. */
static unsigned element(size_t row, size_t column) {
    return (unsigned)((row * row + 5 * column + row * column / 3) % 3);
}

static quoin_buffer *given_operand(const char *options, size_t first_row, size_t rows) {
    float wide[(ROWS + SIDE) * SIDE];
    uint16_t narrow[(ROWS + SIDE) * SIDE];
    const uint16_t bits[] = {0, strstr(options, "half") ? 0x3c00 : 0x3f80, 0x4000};
    for (size_t i = 0; i < rows * SIDE; i++) {
        wide[i] = (float)element(first_row + i / SIDE, i % SIDE);
        narrow[i] = bits[(int)wide[i]];
    }
    return strstr(options, "T=float") ? given_matrix(wide, rows, sizeof *wide)
                                      : given_matrix(narrow, rows, sizeof *narrow);
}

static float expected_at(size_t row, size_t column) {
    size_t sum = 0;
    for (size_t j = 0; j < SIDE; j++) {
        size_t x = row + 2 * j;
        for (size_t k = 0; k < SIDE; k++)
            x += (size_t)element(row, k) * element(ROWS + k, j);
        sum += x * element(ROWS + j, column);
    }
    return (float)sum;
}

static void expect_results(quoin_buffer *c, const char *options) {
    float results[ROWS * SIDE];
    expect_success(quoin_read(gpu.stream, c, 0, results, sizeof results));
    for (size_t i = 0; i < QUOIN_COUNT(results); i++)
        if (results[i] != expected_at(i / SIDE, i % SIDE))
            fail_msg("with %s, element %zu is %g", options, i, results[i]);
}

/* Consumes the kernel. */
static void expect_right_kernel(quoin_kernel *kernel, const char *options, const char *path) {
    quoin_buffer *a = given_operand(options, 0, ROWS), *b = given_operand(options, ROWS, SIDE);
    quoin_buffer *c = given_matrix(NULL, ROWS, sizeof(float));

    quoin_launch(gpu.stream, kernel,
                 &(quoin_launch_desc){QUOIN_GROUPS(1), QUOIN_ARGS(c, a, b, (uint32_t)SIDE)});

    expect_results(c, options);
    const char *msl = quoin_text_string(&gpu.msl);
    assert_non_null(strstr(msl, path));
    assert_int_equal(strstr(msl, "thread_elements") != NULL, path == by_lanes);
    assert_int_equal(strstr(msl, "simdgroup_") != NULL, path != by_fma);
    QUOIN_RELEASE(kernel, a, b, c);
}

static void expect_right_products(const char *options, const char *path) {
    expect_right_kernel(given_kernel("twice", options), options, path);
}

static void each_gpu_takes_the_best_path_that_it_has(void **state) {
    (void)state;
    const struct {
        const char *profile;
        bool has_other_lanes;
        const char *options, *path;
    } cases[] = {
        {"macos15", false, "-D T=half", by_lanes},
        {"macos15", false, "-D T=float -quoin-products=no-layout", by_memory},
        {"macos15", false, "-D T=half -quoin-products=fma", by_fma},
        {"macos15", true, "-D T=half", by_memory},
        {"macos14", true, "-D T=bfloat", by_memory},
        {"macos13", false, "-D T=bfloat", by_lanes},
        {"macos13", true, "-D T=bfloat", by_fma},
        {"paravirtual-simd", false, "-D T=half", by_lanes},
        {"paravirtual", false, "-D T=float", by_fma},
    };
    for (size_t i = 0; i < QUOIN_COUNT(cases); i++) {
        given_gpu(cases[i].profile, cases[i].has_other_lanes);
        expect_right_products(cases[i].options, cases[i].path);
        close_gpu();
    }
}

/* The result replaces the first rows of a, and b is its last. The origin makes the launch large. */
static void windows_may_be_volatile_and_have_wide_offsets(void **state) {
    (void)state;
    const char *options = "-D T=float";
    const size_t row_bytes = SIDE * sizeof(float);
    given_gpu("macos15", false);
    quoin_kernel *kernel = given_kernel("twice", options);
    quoin_buffer *all = given_operand(options, 0, ROWS + SIDE);
    quoin_buffer *rest = quoin_buffer_view(all, ROWS * row_bytes, SIDE * row_bytes);
    quoin_buffer *b = quoin_buffer_tensor(
        rest, &(quoin_layout){.element_size = sizeof(float), .rank = 2, .shape = {SIDE, SIDE}});

    quoin_launch(gpu.stream, kernel,
                 &(quoin_launch_desc){QUOIN_GROUPS(1), .origin = {(size_t)1 << 31},
                                      QUOIN_ARGS(all, all, b, (uint32_t)SIDE)});

    expect_results(all, options);
    assert_non_null(strstr(quoin_text_string(&gpu.msl), "q_window_of<q_f32, ulong, true>"));
    QUOIN_RELEASE(kernel, all, rest, b);
    close_gpu();
}

/* ---- The probe ---- */

static void only_the_first_program_with_products_probes(void **state) {
    (void)state;
    given_gpu("macos15", false);
    quoin_program_release(quoin_program_create(
        gpu.device, &(quoin_program_desc){.source = "kernel void f(global int *x) { *x = 1; }"}));
    assert_int_equal(quoin_sim_calls("commit"), 0);
    quoin_kernel_release(given_kernel("twice", "-D T=half"));
    quoin_kernel_release(given_kernel("twice", "-D T=float"));
    assert_int_equal(quoin_sim_calls("commit"), 1);
    close_gpu();
}

static quoin_metal_lanes *lanes(void) {
    return &((quoin_metal_device *)gpu.device->native)->lanes;
}

static void when_the_pause_ends(void) {
    lanes()->retry_ns = 0;
}

/* Makes a program, which must log these words from its probe. With NULL, it must not probe. */
static void expect_probe(const char *words) {
    uint64_t commits = quoin_sim_calls("commit");
    quoin_text_release(&gpu.log);
    quoin_kernel_release(given_kernel("twice", "-D T=half"));
    const char *log = quoin_text_string(&gpu.log);
    if (words ? !strstr(log, words) : *log)
        fail_msg("the log has: %s", log);
    if (!words)
        assert_int_equal(quoin_sim_calls("commit"), commits);
}

static void another_layout_is_logged_and_remembered(void **state) {
    (void)state;
    given_gpu("macos15", true);
    expect_probe("other results");
    when_the_pause_ends();
    expect_probe(NULL);
    close_gpu();
}

static void programs_on_either_side_of_a_late_answer_keep_their_paths(void **state) {
    (void)state;
    const char *options = "-D T=half";
    given_gpu("macos15", false);
    quoin_sim_inject_fault(ERROR_PAGE_FAULT, 0);
    quoin_kernel *early = given_kernel("twice", options);
    assert_non_null(strstr(quoin_text_string(&gpu.log), "the GPU failed a command buffer"));

    when_the_pause_ends();
    quoin_kernel *late = given_kernel("twice", options);

    expect_right_kernel(early, options, by_memory);
    expect_right_kernel(late, options, by_lanes);
    close_gpu();
}

static void a_lack_of_memory_is_never_the_answer(void **state) {
    (void)state;
    given_gpu("macos15", false);
    quoin_sim_inject_nil("newBufferWithLength:options:", 0);
    expect_probe("Metal gave no buffer");
    for (int i = 0; i < 2; i++) {
        when_the_pause_ends();
        quoin_sim_inject_fault(ERROR_OUT_OF_MEMORY, 0);
        expect_probe("ran out of memory");
    }
    when_the_pause_ends();
    expect_right_products("-D T=half", by_lanes);
    close_gpu();
}

static void a_probe_that_faults_twice_is_not_run_again(void **state) {
    (void)state;
    given_gpu("macos15", false);
    for (int i = 0; i < 2; i++) {
        quoin_sim_inject_fault(ERROR_PAGE_FAULT, 0);
        expect_probe(i ? "on this device" : "in the next 1 s");
        when_the_pause_ends();
    }
    expect_probe(NULL);
    close_gpu();
}

static uint64_t never_ends(id commands, SEL selector) {
    (void)commands, (void)selector;
    return MTLCommandBufferStatusCompleted - 1;
}

static void a_probe_that_times_out_pauses_for_longer_each_time(void **state) {
    (void)state;
    given_gpu("macos15", false);
    void (*status)(void) = quoin_metal.calls[QUOIN_METAL_commands_status].send;
    quoin_metal.calls[QUOIN_METAL_commands_status].send = (void (*)(void))never_ends;
    lanes()->limit_ns = 1000000;
    for (int i = 0; i < 2; i++) {
        expect_probe(i ? "in the next 120 s" : "did not finish a probe in 1 ms");
        expect_probe(NULL);
        when_the_pause_ends();
    }
    quoin_metal.calls[QUOIN_METAL_commands_status].send = status;
    lanes()->limit_ns = QUOIN_METAL_PROBE_LIMIT_NS;
    quoin_sim_wait_until_quiet();
    expect_right_products("-D T=half", by_lanes);
    close_gpu();
}

/* The caches find a kernel by this digest, and must not give it code for another layout. */
static void the_layout_is_part_of_a_kernels_identity(void **state) {
    (void)state;
    quoin_digest kernels[2], programs[2];
    for (size_t i = 0; i < 2; i++) {
        const quoin_unit_desc desc = {.path = PRODUCTS,
                                      .options = "-D T=half",
                                      .target = {QUOIN_TARGET_KIND_METAL, 320, 0, TILES, 32}};
        quoin_unit *unit;
        quoin_places places;
        size_t size;
        expect_success(quoin_unit_create(&desc, &unit));
        quoin_unit_add_features(unit, i ? QUOIN_TARGET_LANE_LAYOUT : 0);
        expect_success(quoin_unit_identify_kernel(unit, 0, &kernels[i], &places));
        const void *identity = quoin_unit_identity(unit, &size);
        programs[i] = quoin_sha256_of(identity, size);
        quoin_free(places.locations);
        quoin_unit_destroy(unit);
    }
    assert_memory_not_equal(&kernels[0], &kernels[1], sizeof *kernels);
    assert_memory_not_equal(&programs[0], &programs[1], sizeof *programs);
}

/* ---- Local memory ---- */

static void padding_and_the_stage_count_as_local_memory(void **state) {
    (void)state;
    const struct {
        const char *kernel;
        size_t element_size;
        const char *words;
    } cases[] = {{"padded", 2, "33792 bytes of local memory, counting"},
                 {"staged", 4, "42240 bytes of local memory, counting"}};
    given_gpu("macos15", false);
    for (size_t i = 0; i < QUOIN_COUNT(cases); i++) {
        quoin_kernel *kernel = given_kernel(cases[i].kernel, "-D T=half");
        quoin_buffer *a = given_matrix(NULL, ROWS, cases[i].element_size);
        quoin_buffer *c = given_matrix(NULL, ROWS, sizeof(float));
        quoin_launch(gpu.stream, kernel, &(quoin_launch_desc){QUOIN_GROUPS(1), QUOIN_ARGS(c, a)});
        expect_error(quoin_stream_sync(gpu.stream), QUOIN_RESOURCE_LIMIT, cases[i].words);
        QUOIN_RELEASE(kernel, a, c);
    }
    close_gpu();
}

static uint64_t declared_bytes(const char *msl) {
    static const char declaration[] = "\n  threadgroup uint4 ";
    uint64_t bytes = 0;
    for (msl = strstr(msl, "kernel void"); (msl = strstr(msl, declaration)); msl++)
        bytes += 16 * strtoull(strchr(msl, '[') + 1, NULL, 10);
    return bytes;
}

static void expect_to_fit(const char *path, const char *options, uint32_t features,
                          uint64_t limit) {
    const quoin_unit_desc desc = {.path = path,
                                  .options = options,
                                  .target = {QUOIN_TARGET_KIND_METAL, 320, 0, features, 32}};
    quoin_unit *unit;
    expect_success(quoin_unit_create(&desc, &unit));
    for (size_t i = 0; i < quoin_unit_kernel_count(unit); i++) {
        const quoin_variant variant = {
            .group_size = {*quoin_unit_required_group_size(unit, i), 1, 1}};
        quoin_text msl = {0};
        quoin_manifest manifest;
        expect_success(quoin_unit_compile(unit, i, &variant, &msl, &manifest));
        assert_int_equal(manifest.local_bytes, declared_bytes(quoin_text_string(&msl)));
        assert_in_range(manifest.local_bytes, 1, limit);
        quoin_arena_release(&manifest.arena);
        quoin_text_release(&msl);
    }
    quoin_unit_destroy(unit);
}

/* Without the layout, they need the most. Shader validation leaves 16 KiB. */
static void the_examples_fit_and_their_manifests_are_exact(void **state) {
    (void)state;
    const char *const types[] = {"half", "bfloat", "float"};
    for (size_t i = 0; i < 2 * QUOIN_COUNT(types); i++) {
        char options[64];
        snprintf(options, sizeof options, "-D T=%s -D HEAD=%s", types[i / 2],
                 i % 2 ? "128 -D TRANSPOSE_B" : "64");
        bool is_largest = i + 1 == 2 * QUOIN_COUNT(types);
        expect_to_fit(EXAMPLES "products.cl", options, TILES, 16 << 10);
        expect_to_fit(EXAMPLES "attention.cl", options, TILES, is_largest ? 26 << 10 : 16 << 10);
    }
}

/* ---- Stopping ---- */

/* The simulator reports work-items that wait at different barriers. */
static void a_whole_group_leaves_a_cancelled_matmul(void **state) {
    (void)state;
    given_gpu("macos15", false);
    quoin_kernel *kernel = given_kernel("twice", "-D T=half");
    quoin_buffer *a = given_matrix(NULL, ROWS, 2), *c = given_matrix(NULL, ROWS, sizeof(float));
    quoin_buffer *deep = quoin_buffer_tensor(
        a, &(quoin_layout){.element_size = 2, .rank = 2, .shape = {ROWS, 1 << 30}, .strides = {1}});
    quoin_launch(gpu.stream, kernel,
                 &(quoin_launch_desc){QUOIN_GROUPS(1), QUOIN_ARGS(c, deep, a, UINT32_C(1) << 30)});
    quoin_stream_flush(gpu.stream);
    nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);

    quoin_stream_cancel(gpu.stream);

    expect_error(quoin_buffer_wait(c), QUOIN_CANCELLED, "cancel");
    quoin_sim_wait_until_quiet();
    QUOIN_RELEASE(kernel, deep, a, c);
    close_gpu();
}

int main(void) {
    rig_select_simulator();
    const struct CMUnitTest tests[] = {
        rig_test(each_gpu_takes_the_best_path_that_it_has),
        rig_test(windows_may_be_volatile_and_have_wide_offsets),
        rig_test(only_the_first_program_with_products_probes),
        rig_test(another_layout_is_logged_and_remembered),
        rig_test(programs_on_either_side_of_a_late_answer_keep_their_paths),
        rig_test(a_lack_of_memory_is_never_the_answer),
        rig_test(a_probe_that_faults_twice_is_not_run_again),
        rig_test(a_probe_that_times_out_pauses_for_longer_each_time),
        rig_test(the_layout_is_part_of_a_kernels_identity),
        rig_test(padding_and_the_stage_count_as_local_memory),
        rig_test(the_examples_fit_and_their_manifests_are_exact),
        rig_test(a_whole_group_leaves_a_cancelled_matmul),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
