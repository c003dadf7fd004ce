/* A kernel is keyed by what it reaches: any edit of that is seen, no other is, and errors give the
 * lines of the text at hand. */
#include <stdio.h>

#include "base/alloc.h"
#include "base/file.h"
#include "compiler/compiler.h"
#include "compiler/target.h"
#include "folder.h"

/* ---- The compiler's digest ---- */

#define HELPERS                                             \
    "#define SCALE 3\n"                                     \
    "constant int table[3] = {1, 2, 3};\n"                  \
    "constant int first[2] = {4, 5}, second[2] = {6, 7};\n" \
    "typedef struct { constant int *row; } rows;\n"         \
    "constant rows inner = {second};\n"                     \
    "constant rows outer[2] = {{first}, inner};\n"          \
    "float helper(float x, int i) { return tan(x) * table[i] + SCALE; }\n"
#define KERNEL                                                                     \
    "kernel void k(global float *out, global const int *in, uint n) {\n"           \
    "    local int shared[8];\n"                                                   \
    "    int mine[4] = {n, 1};\n"                                                  \
    "    assert(n > 0);\n"                                                         \
    "    for (uint i = 0; i < n; i++) shared[i] = in[i];\n"                        \
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"                                          \
    "    constant int *p = n > 2 ? table : first;\n"                               \
    "    out[0] = helper(out[1], shared[n]) + mine[n] + outer[n].row[1] + p[n];\n" \
    "    out[2] = out[3] * out[4] + (ulong)mine;\n"                                \
    "    printf(\"%u\\n\", n);\n"                                                  \
    "}\n"

typedef struct outcome {
    quoin_digest digest, code;
} outcome;

static outcome outcome_of(quoin_unit_desc desc, uint32_t target) {
    desc.target = quoin_target_info_of(target)->default_target;
    quoin_unit *unit;
    expect_success(quoin_unit_create(&desc, &unit));
    size_t kernel;
    assert_true(quoin_unit_find_kernel(unit, "k", &kernel));
    outcome result;
    quoin_places places;
    expect_success(quoin_unit_identify_kernel(unit, kernel, &result.digest, &places));
    quoin_free(places.locations);

    quoin_text code = {0};
    quoin_manifest manifest;
    expect_success(quoin_unit_compile(unit, kernel, &(quoin_variant){.group_size = {8, 1, 1}},
                                      &code, &manifest));
    for (uint32_t i = 0; i < manifest.site_count; i++)
        quoin_text_format(&code, " %u", manifest.sites[i].place);
    result.code = quoin_sha256_of(code.data, code.size);
    quoin_text_release(&code);
    quoin_arena_release(&manifest.arena);
    quoin_unit_destroy(unit);
    return result;
}

static void what_a_kernel_does_not_reach_changes_neither_key_nor_code(void **state) {
    (void)state;
    static const quoin_unit_desc same[] = {
        {.source = "/* A comment. */\n\n" HELPERS "\n  // Another.\n   " KERNEL},
        {.source = HELPERS KERNEL, .path = "elsewhere.cl", .options = "-D UNUSED=1 -w"},
        {.source =
             HELPERS KERNEL "constant struct { int id; constant char *name; } e = {1, \"e\"};\n"
                            "kernel void other(global int *x) { *x = e.id; }\n"},
        {.source = "constant int unused[2] = {1, 2};\n"
                   "kernel void other(global float *x) {\n"
                   "    local float l[2];\n"
                   "    float p[3];\n"
                   "    *x = l[1] + p[(int)*x] + log(*x) + tan(*x) + \"text\"[(int)*x];\n"
                   "}\n" HELPERS KERNEL},
        {.source = HELPERS "constant int *constant unused[1] = {table};\n" KERNEL
                           "float later(int i) { return helper(1, i); }\n"},
    };
    for (uint32_t target = 0; target < QUOIN_TARGET_KIND_COUNT; target++) {
        outcome expected = outcome_of((quoin_unit_desc){.source = HELPERS KERNEL}, target);
        for (size_t i = 0; i < QUOIN_COUNT(same); i++) {
            outcome found = outcome_of(same[i], target);
            if (memcmp(&found, &expected, sizeof found) != 0)
                fail_msg("program %zu differs for target %u", i, target);
        }
    }
}

static void every_edit_of_what_it_reaches_changes_the_key(void **state) {
    (void)state;
    static const char source[] = HELPERS KERNEL;
    static const char *const edits[][2] = {
        {"SCALE 3", "SCALE 4"},
        {"{1, 2, 3}", "{1, 2, 4}"},
        {"table[3]", "table[4]"},
        {"{6, 7}", "{6, 8}"}, /* reached only through a copy of a table that points to it */
        {"{{first}, inner}", "{inner, {first}}"},
        {"tan(x)", "sin(x)"},
        {"(x) * table", "(x) / table"},
        {"global const int *in", "global int *in"},
        {"global const int *in", "global const volatile int *in"},
        {"global const int *in", "constant int *in"},
        {"global const int *in", "global const short *in"},
        {"global float *out", "global float *restrict out"},
        {"uint n) {", "uint n, int unused) {"},
        {"kernel void", "kernel __attribute__((reqd_work_group_size(8, 1, 1))) void"},
        {"shared[8]", "shared[9]"},
        {"shared[8]", "shared[8] __attribute__((aligned(64)))"},
        {"mine[4]", "mine[5]"},
        {"n > 0", "n > 0x0"}, /* only the message differs */
        {"    for (", "#pragma unroll 2\n    for ("},
        {"LOCAL_MEM", "GLOBAL_MEM"},
        {"table : first", "first : table"},
        {"kernel void", "#pragma OPENCL FP_CONTRACT OFF\nkernel void"},
        {"%u", "%x"},
    };
    const quoin_unit_desc others[] = {{.source = source},
                                      {.source = source, .options = "-cl-fast-relaxed-math"},
                                      {.source = source, .checks = QUOIN_CHECKS_CONTAIN},
                                      {.source = source, .checks = QUOIN_CHECKS_OFF}};
    quoin_digest digests[QUOIN_COUNT(edits) + QUOIN_COUNT(others) + 1];
    size_t count = 0;
    for (size_t i = 0; i < QUOIN_COUNT(edits); i++) {
        const char *at = strstr(source, edits[i][0]);
        assert_non_null(at);
        char edited[2 * sizeof source];
        snprintf(edited, sizeof edited, "%.*s%s%s", (int)(at - source), source, edits[i][1],
                 at + strlen(edits[i][0]));
        digests[count++] =
            outcome_of((quoin_unit_desc){.source = edited}, QUOIN_TARGET_KIND_CUDA).digest;
    }
    for (size_t i = 0; i < QUOIN_COUNT(others); i++)
        digests[count++] = outcome_of(others[i], QUOIN_TARGET_KIND_CUDA).digest;
    digests[count++] = outcome_of(others[0], QUOIN_TARGET_KIND_METAL).digest;
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < i; j++)
            if (!memcmp(&digests[i], &digests[j], sizeof *digests))
                fail_msg("programs %zu and %zu have one key", j, i);
}

/* ---- On a device ---- */

static quoin_kernel *kernel_of(quoin_device *device, const char *path, const char *source) {
    quoin_program *program =
        quoin_program_create(device, &(quoin_program_desc){.source = source, .path = path});
    quoin_kernel *kernel = quoin_kernel_create(program, "k");
    quoin_program_release(program);
    return kernel;
}

/* Releases the kernel while its launch is pending. */
static quoin_error *run(quoin_device *device, quoin_kernel *kernel, int index, int *value) {
    quoin_stream *stream = quoin_device_stream(device);
    quoin_buffer *out =
        quoin_buffer_create(stream, &(quoin_buffer_desc){.size = sizeof(int), .zeroed = true});
    quoin_launch(stream, kernel,
                 &(quoin_launch_desc){QUOIN_ITEMS(1), .group_size = {1}, QUOIN_ARGS(out, index)});
    quoin_kernel_release(kernel);
    quoin_error *error = quoin_read(stream, out, 0, value, sizeof *value);
    quoin_buffer_release(out);
    return error;
}

static void expect_error_at(fixture *t, quoin_device *device, quoin_kernel *kernel, int index,
                            quoin_code code, const char *place) {
    int value;
    assert_contains(expect_failure(t, run(device, kernel, index, &value), code), place);
}

#define PUT "void put(global int *out, int i) {\nout[i] = 1; }\n"
#define USE "kernel void k(global int *out, int i) {\nassert(i); put(out, i); }\n"

static void programs_that_share_code_each_report_their_own_lines(void **state) {
    fixture *t = *state;
    static const char moved[] = "void put(global int *out, int i);\n\n" USE "#line 40 \"put.h\"\n"
                                "void put(global int *out, int i) {   out[i] = 1; }\n";
    for (int is_warm = 0; is_warm < 2; is_warm++) {
        quoin_device *device = open_with_cache(t, "cache");
        for (int i = 0; i < 2; i++) {
            bool is_moved = i != is_warm;
            quoin_kernel *kernel =
                is_moved ? kernel_of(device, "b.cl", moved) : kernel_of(device, "a.cl", PUT USE);
            expect_error_at(t, device, quoin_kernel_retain(kernel), 0, QUOIN_ASSERTION_FAILED,
                            is_moved ? "b.cl:4:1: " : "a.cl:4:1: ");
            expect_error_at(t, device, kernel, 1, QUOIN_OUT_OF_BOUNDS,
                            is_moved ? "put.h:40:38: " : "a.cl:2:1: ");
        }
        /* One launch is proved in bounds, and the other is not. */
        assert_int_equal(quoin_device_stats(device).compilations, is_warm ? 0 : 2);
        quoin_device_release(device);
    }
}

#define TOO_LARGE(space)                        \
    "kernel void k(global int *out, int i) {\n" \
    "    " space " int big[1 << 20];\n"         \
    "    big[i] = 1; *out = big[*out];\n"       \
    "}\n"

/* Local memory is refused by the description, and private memory by the build. */
static void a_kernel_that_is_too_large_is_told_so_at_todays_line(void **state) {
    static const char *const sources[] = {"\n\n" TOO_LARGE("local"), "\n\n" TOO_LARGE("private")};
    quoin_device *device = open_with_cache(*state, "cache");
    for (size_t i = 0; i < QUOIN_COUNT(sources); i++) {
        expect_error_at(*state, device, kernel_of(device, "a.cl", sources[i] + 2), 0,
                        QUOIN_RESOURCE_LIMIT, "'big' at a.cl:2");
        expect_error_at(*state, device, kernel_of(device, "b.cl", sources[i]), 0,
                        QUOIN_RESOURCE_LIMIT, "'big' at b.cl:4");
    }
    quoin_device_release(device);
}

static void addresses_in_tables_lead_where_they_did(void **state) {
    static const char source[] =
        "constant int unused[1] = {1}, a[2] = {10, 20}, b[2] = {300, 400}, c[1] = {5000};\n"
        "typedef struct { constant int *row; } rows;\n"
        "constant rows inner = {b}, outer[2] = {{a}, inner};\n"
        "constant rows last = {c};\n"
        "constant union { rows copy; ulong bits; } pun = {last};\n"
        "constant ulong bits = pun.bits;\n"
        "kernel void k(global int *out, int i) {\n"
        "    *out = outer[i - 1].row[i] + outer[i].row[0] + *(constant int *)bits +\n"
        "           (outer[i - 1].row == a);\n"
        "}\n";
    fixture *t = *state;
    int value = 0;
    expect_success(run(t->device, kernel_of(t->device, NULL, source), 1, &value));
    assert_int_equal(value, 5321);
}

/* ---- A warm start ---- */

/* Creates `count` kernels, and launches the last. Returns how often the optimiser ran without
 * compiling. */
static size_t optimiser_runs(fixture *t, int count) {
    quoin_text source = {0}, trace = {0};
    for (int i = 0; i < count; i++)
        quoin_text_format(&source, "kernel void k%d(global int *out, int i) { *out = i; }\n", i);
    quoin_device *device;
    const char *path = path_to(t, "trace.json");
    setenv("QUOIN_TRACE", path, 1);
    device = open_with_cache(t, "cache");
    unsetenv("QUOIN_TRACE");
    quoin_program *program =
        quoin_program_create(device, &(quoin_program_desc){.source = source.data});
    for (int i = 0; i < count; i++) {
        quoin_kernel *kernel = quoin_kernel_create(program, quoin_program_kernel_name(program, i));
        assert_int_equal(quoin_kernel_parameter(kernel, 0)->role, QUOIN_ROLE_OUT);
        int value;
        if (i == count - 1)
            expect_success(run(device, kernel, 1, &value));
        else
            quoin_kernel_release(kernel);
    }
    QUOIN_RELEASE(program, device);

    expect_success(quoin_file_read(path, &trace));
    assert_int_equal(remove(path), 0);
    size_t runs = 0;
    for (const char *at = trace.data; (at = strstr(at, "optimise")); at++)
        runs++;
    quoin_text_release(&source);
    quoin_text_release(&trace);
    return runs;
}

static void a_warm_start_runs_no_optimiser(void **state) {
    assert_true(optimiser_runs(*state, 3) >= 3);
    assert_int_equal(optimiser_runs(*state, 3), 0);
}

static void many_trivial_kernels_are_saved_over_a_few_starts(void **state) {
    assert_true(optimiser_runs(*state, 300) >= 300);
    assert_in_range(optimiser_runs(*state, 300), 0, 300 - 256 - 1);
    assert_int_equal(optimiser_runs(*state, 300), 0);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_a_kernel_does_not_reach_changes_neither_key_nor_code),
        cmocka_unit_test(every_edit_of_what_it_reaches_changes_the_key),
        folder_test(programs_that_share_code_each_report_their_own_lines),
        folder_test(a_kernel_that_is_too_large_is_told_so_at_todays_line),
        folder_test(addresses_in_tables_lead_where_they_did),
        folder_test(a_warm_start_runs_no_optimiser),
        folder_test(many_trivial_kernels_are_saved_over_a_few_starts),
    };
    return RUN_ONCE_ON_EVERY_DEVICE(argc, argv, tests);
}
