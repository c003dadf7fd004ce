/* Which helpers stay calls, and what the manifest says of them, on every target.
 * tests/conformance/test_calls.c runs the results. */
#include <stdio.h>

#include <quoin/quoin.h>

#include "compiler/compiler.h"
#include "compiler/target.h"
#include "testing.h"

static const uint32_t kinds[] = {QUOIN_TARGET_KIND_CPU, QUOIN_TARGET_KIND_CUDA,
                                 QUOIN_TARGET_KIND_METAL};

typedef struct compiled {
    quoin_text source, ir;
    quoin_manifest manifest;
} compiled;

static void forget(compiled *c) {
    quoin_text_release(&c->source);
    quoin_text_release(&c->ir);
    quoin_arena_release(&c->manifest.arena);
    *c = (compiled){0};
}

static int end(void **state) {
    forget(*state);
    return 0;
}

/* The program is the conformance suite's, followed by `more`. */
static void when_compiled(compiled *c, uint32_t kind, const char *options, const char *more,
                          const char *name) {
    forget(c);
    quoin_text text = {0};
    quoin_text_format(&text, "#include \"%s/tests/conformance/calls.cl\"\n%s", QUOIN_SOURCE_DIR,
                      more);
    quoin_unit_desc desc = {.source = text.data,
                            .options = options,
                            .target = quoin_target_info_of(kind)->default_target};
    quoin_unit *unit;
    assert_string_equal(quoin_error_message(quoin_unit_create(&desc, &unit)), "");
    size_t kernel = 0;
    while (strcmp(quoin_unit_kernel_name(unit, kernel), name) != 0)
        kernel++;
    quoin_variant variant = {.group_size = {64, 1, 1}};
    quoin_error *error = quoin_unit_compile(unit, kernel, &variant, &c->source, &c->manifest);
    if (!error)
        error = quoin_unit_print_ir(unit, kernel, &variant, NULL, &c->ir);
    quoin_unit_destroy(unit);
    quoin_text_release(&text);
    assert_string_equal(quoin_error_message(error), "");
}

static int count_of(const compiled *c, const char *word) {
    int count = 0;
    for (const char *at = c->ir.data; (at = strstr(at, word)); at++)
        count++;
    return count;
}

static void expect_versions(const compiled *c, const char *function, int expected) {
    char word[64];
    snprintf(word, sizeof word, "function %s.", function);
    if (count_of(c, word) != expected)
        fail_msg("expected %d versions of %s in:\n%s", expected, function, c->ir.data);
}

static void the_conformance_helpers_stay_calls(void **state) {
    static const struct {
        const char *kernel, *function;
        int versions;
    } cases[] = {
        {"run_hashes", "compress", 1},
        {"run_hashes", "update", 1},
        {"run_aliases", "blend", 1},
        {"run_widths", "add_byte", 1},
        {"run_widths", "widen", 1},
        {"run_tables", "look_up", 1},
        {"run_tables", "sum_two", 1},
        {"run_tables", "exceeds", 1},
        {"run_members", "encrypt", 1},
        {"run_vectors", "turn", 1},
        {"run_groups", "publish", 1},
        {"run_buffers", "put", 1},
        {"run_stored_pointers", "bump", 1},
        {"run_stored_pointers", "advance", 0},
        {"stray", "peek", 1},
        {"stray", "relay", 1},
        {"stray", "poke_pair", 1},
        {"stray", "fetch", 1},
        {"search", "find", 1},
        {"spin_until_stopped", "spin", 1},
    };
    for (size_t k = 0; k < QUOIN_COUNT(kinds); k++) {
        for (size_t i = 0; i < QUOIN_COUNT(cases); i++) {
            if (!i || strcmp(cases[i].kernel, cases[i - 1].kernel) != 0)
                when_compiled(*state, kinds[k], NULL, "", cases[i].kernel);
            expect_versions(*state, cases[i].function, cases[i].versions);
        }
        when_compiled(*state, kinds[k], "-DINLINED", "", "stray");
        assert_int_equal(count_of(*state, "function "), 1);
    }
}

static void small_and_seldom_called_helpers_are_inlined(void **state) {
    static const char source[] =
        "void tiny(uint *p) { *p += 1; }\n"
        "void once(uint *p) { LARGE; OFTEN(tiny(p)); *p *= 3; }\n"
        "void twice(uint *p) { LARGE; *p *= 5; }\n"
        "void outer(uint *p) { LARGE; once(p); }\n"
        "kernel void k(global uint *o) { uint x = *o; OFTEN(outer(&x)); outer(&x); *o = x; }\n"
        "kernel void few(global uint *o) { uint x = *o; twice(&x); twice(&x); *o = x; }\n";
    for (size_t k = 0; k < QUOIN_COUNT(kinds); k++) {
        when_compiled(*state, kinds[k], NULL, source, "k");
        expect_versions(*state, "outer", 1);
        assert_int_equal(count_of(*state, "function "), 2);
        when_compiled(*state, kinds[k], NULL, source, "few");
        assert_int_equal(count_of(*state, "function "), 1);
    }
}

static void a_helper_with_a_barrier_is_inlined(void **state) {
    when_compiled(*state, QUOIN_TARGET_KIND_CPU, NULL,
                  "void f(uint *p) { LARGE; barrier(CLK_LOCAL_MEM_FENCE); bump(p); }\n"
                  "kernel void k(global uint *o) { uint x = *o; OFTEN(f(&x)); f(&x); *o = x; }",
                  "k");
    expect_versions(*state, "f", 0);
    expect_versions(*state, "bump", 1);
}

static void many_look_ups_earn_a_version_for_each_table(void **state) {
    when_compiled(*state, QUOIN_TARGET_KIND_CPU, NULL,
                  "uint f(constant uint *t, uint x) {\n"
                  "    LARGE; TIMES4(TIMES4(TIMES4(x += t[x % 4];))) return x; }\n"
                  "kernel void k(global uint *o) {\n"
                  "    OFTEN(f(primes, 0)); *o = f(primes, f(squares, f(primes, *o))); }",
                  "k");
    expect_versions(*state, "f", 2);
}

static void accesses_that_fit_every_call_have_no_checks(void **state) {
    static const char source[] = "void f(uint *p) { LARGE; p[0] += p[3]; }\n"
                                 "void g(uint *p) { LARGE; OFTEN(f(p)); f(p); f(p + 2); }\n"
                                 "kernel void k(uint i) { uint a[6] = {i}, b[40] = {i};\n"
                                 "    OFTEN(g(a)); g(a); g(b + 30 + i % REACH); }";
    when_compiled(*state, QUOIN_TARGET_KIND_CUDA, "-DREACH=5", source, "k");
    expect_versions(*state, "f", 1);
    assert_int_equal(count_of(*state, "check"), 0);
    when_compiled(*state, QUOIN_TARGET_KIND_CUDA, "-DREACH=6", source, "k");
    assert_int_equal(count_of(*state, "check"), 1);
}

static void the_manifest_sees_into_helpers(void **state) {
    compiled *c = *state;
    when_compiled(c, QUOIN_TARGET_KIND_CUDA, NULL, "", "run_buffers");
    for (int i = 0; i < 4; i++)
        assert_int_equal(c->manifest.parameters[i].role,
                         i < 3 ? QUOIN_ABI_WRITTEN : QUOIN_ABI_READ);

    static const char source[] =
        "uint load(global uint *p) { LARGE; return *p; }\n"
        "void repeat(uint *x, uint n) { LARGE; for (uint i = 0; i < n; i++) *x *= *x; }\n"
        "kernel void by_data(global uint *o) { OFTEN(load(o)); uint x = 3;\n"
        "    for (uint i = load(o); i; i--) x *= x;\n"
        "    *o = x; }\n"
        "kernel void by_argument(global uint *o, uint n, uint x) {\n"
        "    OFTEN(repeat(&x, n)); repeat(&x, n); *o = x; }\n";
    when_compiled(c, QUOIN_TARGET_KIND_CUDA, NULL, source, "by_data");
    expect_versions(c, "load", 1);
    assert_true(c->manifest.flags & QUOIN_MANIFEST_NEEDS_GUARD);
    when_compiled(c, QUOIN_TARGET_KIND_CUDA, NULL, source, "by_argument");
    expect_versions(c, "repeat", 1);
    assert_true(c->manifest.flags & QUOIN_MANIFEST_LONG_LOOPS);
    assert_false(c->manifest.flags & QUOIN_MANIFEST_NEEDS_GUARD);
    assert_true(c->manifest.parameters[1].qualifiers & QUOIN_ABI_STEERS_LOOP);
    assert_false(c->manifest.parameters[2].qualifiers & QUOIN_ABI_STEERS_LOOP);
}

/* These are compiled with no description before them, as when that comes from the cache. */
static void a_variant_has_no_role_that_inlining_would_remove(void **state) {
    static const char *const names[] = {"off_by_argument", "off_by_memory", "off_by_result",
                                        "off_by_counter"};
    compiled *c = *state;
    for (size_t k = 0; k < QUOIN_COUNT(kinds); k++) {
        for (size_t i = 0; i < QUOIN_COUNT(names); i++) {
            when_compiled(c, kinds[k], NULL, "", names[i]);
            assert_int_equal(c->manifest.parameters[1].role, QUOIN_ABI_READ);
            assert_false(c->manifest.flags & QUOIN_MANIFEST_WHOLE_GROUPS);
        }
    }
}

static void a_tree_of_calls_grows_with_its_depth(void **state) {
    compiled *c = *state;
    for (size_t k = 0; k < QUOIN_COUNT(kinds); k++) {
        when_compiled(c, kinds[k], "-DTREE=tree20", "", "run_tree");
        size_t half_as_deep = c->source.size;
        when_compiled(c, kinds[k], "-DTREE=tree40", "", "run_tree");
        assert_in_range(c->source.size, 1, 4 * half_as_deep);
        assert_true(c->manifest.flags & QUOIN_MANIFEST_LONG_LOOPS);
    }
}

static void a_tree_of_branches_spends_little_on_each_level(void **state) {
    enum { MOST_NODES_PER_LEVEL = 250, LEVELS = 24 };
    int nodes[2];
    for (int i = 0; i < 2; i++) {
        quoin_text source = {0};
        quoin_text_add(&source, "void b0(global int *p, int n) { p[n]++; }\n");
        for (int level = 1; level <= (i + 1) * LEVELS; level++)
            quoin_text_format(&source,
                              "void b%d(global int *p, int n) "
                              "{ if (p[n]) { b%d(p, n / 3); b%d(p, n * 5); } }\n",
                              level, level - 1, level - 1);
        quoin_text_format(&source, "kernel void k(global int *p, int n) { b%d(p, n); }",
                          (i + 1) * LEVELS);
        when_compiled(*state, QUOIN_TARGET_KIND_CUDA, NULL, source.data, "k");
        quoin_text_release(&source);
        nodes[i] = count_of(*state, "\n");
    }
    assert_in_range(nodes[1], 1, nodes[0] + LEVELS * MOST_NODES_PER_LEVEL);
}

static void a_tree_of_calls_that_do_nothing_is_accepted(void **state) {
    when_compiled(*state, QUOIN_TARGET_KIND_CPU, NULL,
                  "void n0(uint *p) {}\n"
                  "DOUBLE4(n4, n0) DOUBLE4(n8, n4) DOUBLE4(n12, n8) DOUBLE4(n16, n12)\n"
                  "DOUBLE4(n20, n16) DOUBLE4(n24, n20) kernel void k(uint x) { n24(&x); }",
                  "k");
    assert_int_equal(count_of(*state, "store"), 1);
}

static void a_helper_that_prefetches_may_stay_a_call(void **state) {
    static const char source[] =
        "void ask(global uint *o, uint *p) { quoin_group_prefetch(o, 64); LARGE; *p += *o; }\n"
        "kernel void k(global uint *o) { uint x = 1; OFTEN(ask(o, &x)); ask(o, &x); *o = x; }\n"
        "kernel void once(global uint *o) { uint x = 1; ask(o, &x); *o = x; }\n";
    for (size_t k = 0; k < QUOIN_COUNT(kinds); k++) {
        when_compiled(*state, kinds[k], NULL, source, "k");
        expect_versions(*state, "ask", 1);
        assert_int_equal(count_of(*state, "prefetch"), 0);
        when_compiled(*state, kinds[k], NULL, source, "once");
        assert_int_equal(count_of(*state, "prefetch @"), 1);
    }
}

static void a_kernel_keeps_at_most_32_prefetches(void **state) {
    when_compiled(*state, QUOIN_TARGET_KIND_CUDA, NULL,
                  "kernel void k(global uint *o) {\n#pragma unroll\n"
                  "    for (int i = 0; i < 40; i++) quoin_group_prefetch(o + 64 * i, 256);\n"
                  "    *o = 1; }\n",
                  "k");
    assert_int_equal(count_of(*state, "prefetch @"), 32);
}

static void a_prefetch_of_an_unused_buffer_leaves_no_prologue(void **state) {
    when_compiled(*state, QUOIN_TARGET_KIND_CUDA, NULL,
                  "kernel void k(global uint *o, global uint *unused, uint n) {\n"
                  "    quoin_group_prefetch(unused, n); *o = 1; }\n",
                  "k");
    assert_int_equal(count_of(*state, "prologue"), 0);
}

int main(int argc, char **argv) {
    static compiled c;
#define TEST(function) cmocka_unit_test_prestate_setup_teardown(function, NULL, end, &c)
    const struct CMUnitTest tests[] = {
        TEST(the_conformance_helpers_stay_calls),
        TEST(small_and_seldom_called_helpers_are_inlined),
        TEST(a_helper_with_a_barrier_is_inlined),
        TEST(many_look_ups_earn_a_version_for_each_table),
        TEST(accesses_that_fit_every_call_have_no_checks),
        TEST(the_manifest_sees_into_helpers),
        TEST(a_variant_has_no_role_that_inlining_would_remove),
        TEST(a_tree_of_calls_grows_with_its_depth),
        TEST(a_tree_of_branches_spends_little_on_each_level),
        TEST(a_tree_of_calls_that_do_nothing_is_accepted),
        TEST(a_helper_that_prefetches_may_stay_a_call),
        TEST(a_kernel_keeps_at_most_32_prefetches),
        TEST(a_prefetch_of_an_unused_buffer_leaves_no_prologue),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
