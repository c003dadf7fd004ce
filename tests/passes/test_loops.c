/* How loops are classified, and what the manifest says of them. */
#include <quoin/quoin.h>

#include "compiler/compiler.h"
#include "testing.h"

enum { LONG = QUOIN_MANIFEST_LONG_LOOPS, GUARD = QUOIN_MANIFEST_NEEDS_GUARD };

/* `helper` is large enough to stay a call if it is called four times. */
static const char preamble[] =
    "#define TEN(x) x x x x x x x x x x\n"
    "uint helper(uint x, int n) {\n"
    "    for (int i = 0; i < n; i++) { TEN(TEN(x = (x ^ 5) * 3;)) }\n"
    "    return x;\n"
    "}\n"
    "kernel void k(global int *a, global float *f, local int *l, int n, ulong big) {\n"
    "    int g = get_global_id(0), s = 0, i = 0;\n";

enum { N = 1 << 3, BIG = 1 << 4 }; /* by their places among the parameters */

typedef struct findings {
    uint32_t flags, steering;
    bool tests_step, tests_magnitudes; /* before the copy that may be unrolled */
} findings;

static findings findings_of(const char *statements, quoin_checks checks) {
    quoin_text source = {0}, text = {0};
    quoin_text_format(&source, "%s%s\n    a[g] = s + i;\n}\n", preamble, statements);
    quoin_unit_desc desc = {.source = source.data,
                            .checks = checks,
                            .target = {QUOIN_TARGET_KIND_CUDA, 90, 0,
                                       QUOIN_TARGET_DOUBLE | QUOIN_TARGET_SUB_GROUPS, 32}};
    quoin_unit *unit;
    quoin_manifest manifest = {0};
    assert_string_equal(quoin_error_message(quoin_unit_create(&desc, &unit)), "");
    quoin_variant variant = {.group_size = {64, 1, 1}};
    assert_string_equal(
        quoin_error_message(quoin_unit_compile(unit, 0, &variant, &text, &manifest)), "");
    findings found = {manifest.flags & (LONG | GUARD), 0, strstr(text.data, "q_step <= ") != NULL,
                      strstr(text.data, " + 536870912u <= ") != NULL};
    for (uint32_t i = 0; i < manifest.parameter_count; i++)
        found.steering |= manifest.parameters[i].qualifiers & QUOIN_ABI_STEERS_LOOP ? 1U << i : 0;
    quoin_arena_release(&manifest.arena);
    quoin_unit_destroy(unit);
    quoin_text_release(&text);
    quoin_text_release(&source);
    return found;
}

static uint32_t flags_of(const char *statements, quoin_checks checks) {
    return findings_of(statements, checks).flags;
}

static void expect_flags(const char *const *cases, size_t count, uint32_t expected) {
    for (size_t i = 0; i < count; i++) {
        uint32_t flags = flags_of(cases[i], QUOIN_CHECKS_REPORT);
        if (flags != expected)
            fail_msg("flags %#x, not %#x, for: %s", flags, expected, cases[i]);
    }
}

static void loops_with_small_bounds_need_nothing(void **state) {
    (void)state;
    static const char *const cases[] = {
        "s = a[1];",
        "for (; i < 300; i++) s += a[i];",
        "for (i = 300; i >= 0; i -= 3) s += a[i];",
        "for (uint u = 300; u > 0; u--) s += a[u];",
        "for (; i != 300; i += 2) s += a[i];",
        "do s += a[i]; while (++i < 300);",
        "for (i = 300; i > 0 && a[i - 1] > n; i--) s++;",
        "for (i = get_local_id(0); i < 4096; i += get_local_size(0)) s += a[i];",
        "for (i = n; i > 0; i >>= 1) s += a[i];",
        "for (uint u = a[0]; u; u /= 10) s++;",
        "for (i = 1; i < 64; i *= 2) barrier(CLK_LOCAL_MEM_FENCE);",
        "for (; i < (a[0] & 63); i++) s += a[i];",
        "for (; i < 40; i++) for (int j = 0; j < 40; j++) s += a[i * j];",
        "f[0] = fmod(f[1], f[2]) + remainder((double)f[3], (double)f[4]);",
        "f[0] = tgamma(f[1]) + lgamma(f[2]) + sin(f[3]) + cbrt(f[4]);",
        "printf(\"%d %v2d\\n\", a[0], (int2)(a[1]));",
        "s = sub_group_scan_inclusive_add(a[g]) + sub_group_reduce_max(a[g]);",
    };
    expect_flags(cases, QUOIN_COUNT(cases), 0);
}

static void loops_that_data_cannot_prolong_are_only_long(void **state) {
    (void)state;
    static const char *const cases[] = {
        "for (;;) {}",
        "for (; i < n; i++) s += a[i];",
        "for (ulong u = 0; u < big; u++) s += a[u];",
        "for (i = g; i < n; i += get_global_size(0)) s += a[i];",
        "for (; i < 1000; i++) for (int j = 0; j < 1000; j++) s += a[i * j];",
        "for (; i < n; i++) if (a[i] == 7) break;",
        "for (; i < n && a[i] != 7; i++) s++;",
        "for (; (i * 64 + g) * 4 < n; i++) if (a[i] == 7) break;",
        "for (; i < n; i++) { if (a[i]) continue; a[i] = 1; }",
        "for (float x = f[g]; i < n && x < 4; i++) x *= x;",
        "if (a[0]) for (; i < n; i++) for (int j = i; j < n; j++) s += a[j];",
        "for (i = 0; i < n; i++) if (a[i]) break; s = i; for (i = 0; i < n; i++) s += a[i];",
        "for (global int *p = a; p < a + n; p++) s += *p;",
        "for (i = n; i != 1; s++) i = i & 1 ? 3 * i + 1 : i / 2;",
        "for (uint u = 300; u >= 0; u--) s += a[u];",
        "for (uint u = 301; u > 0; u -= 2) s += a[u];",
        "for (; i != 301; i += 2) s += a[i];",
        "for (i = n; i; i >>= 1) s++;",
        "for (i = n & 1; i < 64; i *= 2) s++;",
        "for (uchar c = 0; c < 300; c++) s += a[c];",
        "for (; i < 10; i++) if (n) i--;",
        "s = helper(a[0], n) + helper(a[1], n) + helper(a[2], n) + helper(a[3], n);",
    };
    expect_flags(cases, QUOIN_COUNT(cases), LONG);
}

static void loops_that_data_can_prolong_need_a_guard(void **state) {
    (void)state;
    static const char *const cases[] = {
        "while (a[i] != n) i++;",
        "for (; i < 300 || a[i]; i++) s++;",
        "for (;; i++) if (i >= 300 && a[i]) break;",
        "for (bool go = false;; i++) { if (i < 300) go = a[i]; if (!go) break; }",
        "for (i = a[g]; i < a[g + 1]; i++) s++;",
        "for (i = a[g]; i < n; i++) s++;",
        "for (; i < n; i += a[0]) s++;",
        "for (s = a[0]; i * 4 + s < n; i++) a[i] = 0;",
        "for (; i * 4 != n; i++) if (a[i]) break;",
        "for (; i * -4 < n; i++) if (a[i]) break;",
        "for (; i < n; i++) if (a[i]) i = 0;",
        "while (i < n) if (a[i]) i++;",
        "for (; i < n; i++) if (a[i]) n++;",
        "if (a[0]) { n = -1; a[1] = 0; } for (uint u = 0; u < n; u++) s++;",
        "for (; i < n; i++) if (a[i]) break; for (uint u = 0; u < i - 1; u++) s++;",
        "for (;; i++) { if (n == 5) break; if (a[i]) break; }",
        "for (; i < INT_MAX; i++) if (a[i]) break;",
        "for (ulong u = 0; u < ULONG_MAX; u++) if (a[u]) break;",
        "if (!a[0]) for (;;) {}",
        "for (;;) for (int j = 0; j < n; j++) if (a[j]) return;",
        "while (atomic_cmpxchg(a, 0, 1)) {}",
        "while (l[0]) barrier(CLK_LOCAL_MEM_FENCE);",
        "int p[99]; p[n] = a[0]; for (; i < p[g]; i++) s++;",
        "for (n = sub_group_reduce_add(a[g]); i < n; i++) s++;",
        "if (a[g]) for (n = sub_group_reduce_add(n); i < n; i++) s++;",
        "for (float x = f[0]; x < 1; x *= 2) s++;",
        "s = helper(1, n) + helper(2, n) + helper(3, n) + helper(4, a[0]);",
        "n = helper(a[0], 1) + helper(g, 1) + helper(n, 1) + helper(3, 1); while (i < n) i++;",
    };
    expect_flags(cases, QUOIN_COUNT(cases), LONG | GUARD);
}

static void an_unchecked_kernel_needs_a_guard_if_it_reads_a_buffer(void **state) {
    (void)state;
    assert_int_equal(flags_of("s = a[a[0]];", QUOIN_CHECKS_OFF), GUARD);
    assert_int_equal(flags_of("s = n;", QUOIN_CHECKS_OFF), 0);
    assert_int_equal(flags_of("s = a[a[0]];", QUOIN_CHECKS_CONTAIN), 0);
    assert_int_equal(flags_of("while (a[i]) i++;", QUOIN_CHECKS_CONTAIN), LONG | GUARD);
}

static void the_manifest_names_the_values_that_steer_a_loop(void **state) {
    (void)state;
    static const struct {
        const char *statements;
        uint32_t steering;
    } cases[] = {
        {"s = n * big;", 0},
        {"for (; i < 9999; i++) s = s * n + big;", 0},
        {"for (; i < n; i++) s = s * big + 1;", N},
        {"for (i = big; i < 9999; i += n) s += a[i];", N | BIG},
        {"if (big) for (; i < 9999; i++) s = s * n + 1;", BIG},
        {"if (big) return; for (; i < 9999; i++) s = s * n + 1;", BIG},
        {"for (; s != 77; i++) s = s * n + 1; i += big;", N},
        {"while (a[i + n]) i++; s = big;", N},
        {"l[g] = big; barrier(CLK_LOCAL_MEM_FENCE); for (; i < l[0]; i++) s = s * n + 1;", BIG},
        {"l[g] = big; for (; i < a[0]; i++) s += l[i];", 0},
        {"s = helper(big, n) + helper(g, n) + helper(2, n) + helper(3, n);", N},
    };
    for (size_t i = 0; i < QUOIN_COUNT(cases); i++) {
        uint32_t steering = findings_of(cases[i].statements, QUOIN_CHECKS_REPORT).steering;
        if (steering != cases[i].steering)
            fail_msg("%#x, not %#x, for: %s", steering, cases[i].steering, cases[i].statements);
    }
}

/* tests/cuda/test_emitted.c runs such loops. */
static void a_loop_that_ptxas_could_miscount_tests_its_values(void **state) {
    (void)state;
    static const struct {
        const char *statements;
        bool tests_step, tests_magnitudes;
    } cases[] = {
        {"for (i = g; i < n; i += 3) s = s * 3 + i;", false, false},
        {"for (uint k = g; k < n; k += big) s = s * 3 + k;", false, false},
        {"for (i = g; i < n; i += 1 << 24) s = s * 3 + i;", true, false},
        {"for (i = g; i < n; i += (int)big) s = s * 3 + i;", true, false},
        {"i = g; do s = s * 3 + i; while ((i += 3) < n);", false, true},
        {"for (i = g; i < n && big; i += 1 << 30) s = s * 3 + i;", true, true},
    };
    for (size_t i = 0; i < QUOIN_COUNT(cases); i++) {
        findings found = findings_of(cases[i].statements, QUOIN_CHECKS_REPORT);
        if (found.tests_step != cases[i].tests_step ||
            found.tests_magnitudes != cases[i].tests_magnitudes)
            fail_msg("the wrong tests for: %s", cases[i].statements);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loops_with_small_bounds_need_nothing),
        cmocka_unit_test(loops_that_data_cannot_prolong_are_only_long),
        cmocka_unit_test(loops_that_data_can_prolong_need_a_guard),
        cmocka_unit_test(an_unchecked_kernel_needs_a_guard_if_it_reads_a_buffer),
        cmocka_unit_test(the_manifest_names_the_values_that_steer_a_loop),
        cmocka_unit_test(a_loop_that_ptxas_could_miscount_tests_its_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
