/* The simulator runs MSL as the specification says, and refuses what that does not allow. */
#include <stdio.h>

#include "metal/rig.h"

static void expect_refusal(rig *t, const char *source, const char *words) {
    quoin_pipeline *pipeline;
    quoin_error *error = rig_load(t, source, "f", NULL, &pipeline);
    if (!error)
        fail_msg("accepted:\n%s", source);
    expect_error(error, QUOIN_COMPILE_FAILED, words);
}

#define BODY(text) MSL "kernel void f(device int *x, constant int *c) { " text " }"

static void it_refuses_what_metal_refuses(void **state) {
    rig *t = given_device(state);
    static const struct {
        const char *source, *words;
    } cases[] = {
        {BODY("double d = 1;"), "keyword"},
        {BODY("goto end; end:;"), "keyword"},
        {BODY("long long n = 1;"), "long long"},
        {BODY("int vertex = 1;"), "reserved"},
        {BODY("int *p = x;"), "address space"},
        {BODY("threadgroup int *p = (threadgroup int *)x;"), "address space"},
        {BODY("*c = 1;"), "read-only"},
        {BODY("static int n = 1;"), "static"},
        {BODY("int none[0];"), "zero size"},
        {BODY("float8 v;"), "float8"},
        {BODY("float4 v = int4(1);"), "cannot initialize"},
        {BODY("*x = as_type<int>(1L);"), "one size"},
        {BODY("*x = erf(1.0f);"), "erf"},
        {BODY("*x = min(1, 2u);"), "ambiguous"},
        {BODY("*x = precise::sin(1.0h);"), "deleted"},
        {BODY("*x = simd_sum(1L);"), "simd_sum"},
        {BODY("bfloat b = 1.0f;"), "bfloat"},
        {BODY("atomic_load_explicit((device atomic_int *)x, memory_order_seq_cst);"), "relaxed"},
        {BODY("atomic_fetch_max_explicit((device atomic_float *)x, 1.0f, memory_order_relaxed);"),
         "atomic_fetch_max_explicit"},
        {BODY("if constexpr (true) {}"), "C++17"},
        {MSL "int total = 0; kernel void f() {}", "constant address space"},
        {MSL "void g() { threadgroup int t[4]; } kernel void f() {}", "local address space"},
        {MSL "kernel void f(device int *x [[buffer(31)]]) {}", "between 0 and 30"},
        {MSL "kernel void f(int n [[buffer(0)]]) {}", "suits its type"},
        {MSL "kernel void f(uint i [[thread_position_in_grid]],"
             "              uint3 n [[threads_per_grid]]) {}",
         "one vector width"},
        {"kernel void f(device float *x) { *x = metal::sin(*x); }", "<metal_stdlib>"},
    };
    for (size_t i = 0; i < QUOIN_COUNT(cases); i++)
        expect_refusal(t, cases[i].source, cases[i].words);
}

#define DIVIDES(text) \
    MSL "kernel void f(device uint *x, uint i [[thread_position_in_grid]]) { " text " }"

static void it_refuses_the_divisions_that_are_reported_to_go_wrong(void **state) {
    rig *t = given_device(state);
    expect_refusal(t, DIVIDES("x[i] = (i / 65536) % 6;"), "(x / 65536) % 6");
    expect_refusal(t, DIVIDES("x[i] = 1 + x[i + 1] / 0x10000u % 7u;"), "(x / 65536) % 6");
    expect_refusal(t, DIVIDES("uint n = 6, y = i >> 16u; *x = (int)y % n;"), "(x / 65536) % 6");
    expect_refusal(t, DIVIDES("i = i >> 16; i %= 3; *x = i;"), "(x / 65536) % 6");
    expect_refusal(t, DIVIDES("*x = 4294967294u % *x;"), "4294967294 % d");
    expect_refusal(t, DIVIDES("ulong a = 0xfffffffe; *x = uint(a) % (i + 1);"), "4294967294 % d");
}

static void it_accepts_other_divisions(void **state) {
    given_native(given_device(state),
                 DIVIDES("volatile uint guarded = i / 65536;"
                         "uint changed = i >> 16;"
                         "changed += *x;"
                         "*x = guarded % 6 + changed % 6 + i / 65536 % 8 + i / 65536 % *x +"
                         "     i / 256 % 6 + (i + i / 65536) % 6 + (i ^ i >> 16) % 6 +"
                         "     1000 % *x + 4294967294u % 3 + i * 4294967294u % *x;"),
                 "f");
}

static void an_older_system_or_gpu_lacks_what_came_later(void **state) {
    quoin_sim_use_profile("macos13");
    expect_refusal(given_device(state), BODY("bfloat b;"), "bfloat");
    rig_close(*state);
    quoin_sim_use_profile("paravirtual");
    expect_refusal(given_device(state), BODY("*x = simd_sum(1);"), "simd_sum");
    expect_refusal(*state,
                   BODY("atomic_thread_fence(mem_flags::mem_device, memory_order_relaxed);"),
                   "atomic_thread_fence");
}

/* Each of a kernel's threads stores the line of its first CHECK that fails, or -1. */
static void expect_checks_hold(void **state, const char *kernel, uint32_t threads) {
    static char source[16384];
    FILE *file = fopen(QUOIN_SOURCE_DIR "/tests/metal/language.metal", "r");
    assert_non_null(file);
    size_t size = fread(source, 1, sizeof source - 1, file);
    fclose(file);
    assert_in_range(size, 1, sizeof source - 2);

    rig *t = given_device(state);
    quoin_region buffers[] = {given_page(t, 4 * (size_t)threads), given_page(t, 4096)};
    expect_success(
        when_run(t, native_dispatch(given_native(t, source, kernel), 1, threads, buffers, 2)));
    for (uint32_t i = 0; i < threads; i++)
        if (HOST(int, buffers[0])[i] != -1)
            fail_msg("thread %u fails at language.metal:%d", i, HOST(int, buffers[0])[i]);
}

static void numbers_and_vectors_follow_the_specification(void **state) {
    expect_checks_hold(state, "numbers", 1);
}

static void barriers_and_atomics_join_a_threadgroup(void **state) {
    expect_checks_hold(state, "sharing", 1000);
}

static void simd_operations_see_the_lanes_that_reach_them(void **state) {
    expect_checks_hold(state, "lanes", 40);
}

static void simd_group_matrices_multiply(void **state) {
    expect_checks_hold(state, "matrices", 32);
}

int main(void) {
    rig_select_simulator();
    const struct CMUnitTest tests[] = {
        rig_test(it_refuses_what_metal_refuses),
        rig_test(it_refuses_the_divisions_that_are_reported_to_go_wrong),
        rig_test(it_accepts_other_divisions),
        rig_test(an_older_system_or_gpu_lacks_what_came_later),
        rig_test(numbers_and_vectors_follow_the_specification),
        rig_test(barriers_and_atomics_join_a_threadgroup),
        rig_test(simd_operations_see_the_lanes_that_reach_them),
        rig_test(simd_group_matrices_multiply),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
