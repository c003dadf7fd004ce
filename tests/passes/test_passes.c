/* What the passes make of small kernels. The conformance suite runs the results. */
#include <pthread.h>
#include <stdio.h>

#include <quoin/quoin.h>

#include "compiler/compiler.h"
#include "testing.h"

typedef struct compiled {
    quoin_error *error;
    quoin_text source, ir;
    quoin_manifest manifest;
} compiled;

static void forget(compiled *c) {
    quoin_error_release(c->error);
    quoin_text_release(&c->source);
    quoin_text_release(&c->ir);
    quoin_arena_release(&c->manifest.arena);
    *c = (compiled){0};
}

static int end(void **state) {
    forget(*state);
    return 0;
}

static void *compile(void *state) {
    compiled *c = state;
    quoin_variant variant = {.group_size = {64, 1, 1}};
    quoin_unit_desc desc = {.source = c->source.data,
                            .target = {QUOIN_TARGET_KIND_CUDA, 90, 0, QUOIN_TARGET_FMA, 32}};
    quoin_unit *unit;
    quoin_text text = {0};
    c->error = quoin_unit_create(&desc, &unit);
    if (!c->error)
        c->error = quoin_unit_compile(unit, 0, &variant, &text, &c->manifest);
    if (!c->error)
        c->error = quoin_unit_print_ir(unit, 0, &variant, NULL, &c->ir);
    quoin_text_release(&text);
    quoin_unit_destroy(unit);
    return NULL;
}

static void when_compiled(compiled *c, const char *source) {
    forget(c);
    quoin_text_add(&c->source, source);
    compile(c);
    assert_string_equal(quoin_error_message(c->error), "");
}

static void expect_count(const compiled *c, const char *word, int expected) {
    int count = 0;
    for (const char *at = c->ir.data; (at = strstr(at, word)); at++)
        count++;
    if (count != expected)
        fail_msg("expected \"%s\" %d times, not %d, in:\n%s", word, expected, count, c->ir.data);
}

static void expect_roles(const compiled *c, const char *roles) {
    for (size_t i = 0; roles[i]; i++)
        assert_int_equal("-rwb"[c->manifest.parameters[i].role], roles[i]);
}

static void roles_follow_pointers_through_helpers_structs_and_choices(void **state) {
    when_compiled(*state,
                  "typedef struct { global int *to, *from; } pair;\n"
                  "void move(pair *p) { *p->to = *p->from; }\n"
                  "kernel void k(global int *a, global int *b, global int *c, global int *d,\n"
                  "              global int *e, int which) {\n"
                  "    pair p = {which ? a : b, c};\n"
                  "    move(&p);\n"
                  "    atomic_inc(d);\n"
                  "    if (!e) *a = 0;\n"
                  "}\n");
    expect_roles(*state, "wwrb-");
}

static void a_pointer_that_walks_keeps_its_root(void **state) {
    when_compiled(*state, "kernel void k(global int *a, global int *b, int n) {\n"
                          "    for (global int *p = a, *end = a + n; p < end; p++) *p = 1;\n"
                          "}\n");
    expect_roles(*state, "w-");
    expect_count(*state, "store", 1);
    expect_count(*state, "fault", 0);
}

static void arrays_in_counted_loops_and_unions_become_variables(void **state) {
    compiled *c = *state;
    when_compiled(c, "kernel void k(global float *x) {\n"
                     "    float m[4][4];\n"
                     "    union { float f; uchar b[4]; } u = {x[20]};\n"
                     "    for (int i = 0; i < 4; i++) for (int j = 0; j <= i; j++)\n"
                     "        m[i][j] = x[4 * i + j];\n"
                     "    x[0] = m[3][2] + u.b[3];\n"
                     "}\n");
    assert_int_equal(c->manifest.private_bytes, 0);
    expect_count(c, "loop", 0);
    expect_count(c, "load.f32", 2);
}

static void checks_are_dropped_only_where_they_are_proved(void **state) {
    static const struct {
        const char *statement;
        int checks;
    } cases[] = {
        {"sum = s[l];", 0},
        {"sum = s[l + 1];", 1},
        {"if (l < 63) sum = s[l + 1];", 0},
        {"if (l <= 63) sum = s[l + 1];", 1},
        {"if (l > 0) sum = s[l - 1];", 0},
        {"if (l > 0 || n) sum = s[l - 1];", 1},
        {"sum = s[n & 63];", 0},
        {"sum = s[n % 64];", 1},
        {"sum = s[(uint)n % 64];", 0},
        {"sum = s[clamp(n, 0, 63)];", 0},
        {"if (n < 64) sum = s[n];", 1},
        {"if ((uint)n >= 64) return; sum = s[n];", 0},
        {"for (int i = 0; i < 64 && i < n; i++) sum += s[i];", 0},
        {"for (int i = 0; i < n; i++) sum += s[i];", 1},
        {"for (int i = 0; i < 64; i += n) sum += s[i];", 1},
        {"for (int d = 32; d > n; d >>= 1) if (l < d) sum += s[l + d];", 0},
        {"int i = 0; while (sum < n) { sum += s[i]; i = 64; }", 1},
    };
    for (size_t i = 0; i < QUOIN_COUNT(cases); i++) {
        char source[512];
        snprintf(source, sizeof source,
                 "kernel void k(global int *x, int n) { local int s[64]; int l = get_local_id(0);\n"
                 "s[l] = l; barrier(CLK_LOCAL_MEM_FENCE); int sum = 0; %s x[l] = sum; }",
                 cases[i].statement);
        when_compiled(*state, source);
        expect_count(*state, "check bounds", cases[i].checks + 1);
    }
}

static void a_cast_to_a_wider_type_is_checked_for_alignment(void **state) {
    when_compiled(*state, "kernel void k(global float4 *y, global float *x, int n) {\n"
                          "    y[n] = *(global float4 *)(x + n);\n"
                          "}\n");
    expect_count(*state, "check alignment", 1);
}

static void a_large_pure_function_used_often_stays_a_call(void **state) {
    compiled *c = *state;
    quoin_text_add(&c->source, "uint mix(uint x) {");
    for (int i = 0; i < 30; i++)
        quoin_text_format(&c->source, "x = (x ^ x >> 7) * %du;", 2 * i + 3);
    quoin_text_add(&c->source, "return x; } kernel void k(global uint *x) {");
    for (int i = 0; i < 16; i++)
        quoin_text_format(&c->source, "x[%d] = mix(x[%d]);", i, i);
    quoin_text_add(&c->source, "}");
    compile(c);
    assert_null(c->error);
    expect_count(c, "function", 2);
    expect_count(c, "call", 16);
}

/* Each helper calls the one before it, once or twice. */
static void when_a_chain_is_compiled_on_a_small_stack(compiled *c, int length, const char *calls) {
    quoin_text_add(&c->source, "#define ONCE(f) f(x);\n"
                               "#define TWICE(f) f(x); barrier(0); f(x + 1);\n"
                               "void f0(global int *x) { ++*x; }\n");
    for (int i = 1; i <= length; i++)
        quoin_text_format(&c->source, "void f%d(global int *x) { if (*x) { %s(f%d) } }\n", i, calls,
                          i - 1);
    quoin_text_format(&c->source, "kernel void k(global int *x) { f%d(x); }\n", length);

    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SMALL_STACK_BYTES);
    assert_int_equal(pthread_create(&thread, &attributes, compile, c), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}

static void calls_nest_up_to_a_limit(void **state) {
    compiled *c = *state;
    when_a_chain_is_compiled_on_a_small_stack(c, 100, "ONCE");
    assert_null(c->error);
    forget(c);
    when_a_chain_is_compiled_on_a_small_stack(c, 5000, "ONCE");
    assert_contains(quoin_error_message(c->error), "limit");
}

static void inlining_stops_at_its_limit(void **state) {
    compiled *c = *state;
    when_a_chain_is_compiled_on_a_small_stack(c, 40, "TWICE");
    assert_contains(quoin_error_message(c->error), "kernel 'k' passes the limit of 500000");
}

static void expect_translation(quoin_translation_desc desc, quoin_code code, const char *part) {
    const quoin_program_desc program = {.source = "kernel void k(global int *x) { *x = 1; }"};
    quoin_translation *translation;
    quoin_error *error = quoin_translate(&program, &desc, &translation);
    assert_int_equal(quoin_error_code(error), code);
    assert_contains(error ? quoin_error_message(error) : quoin_translation_text(translation), part);
    quoin_error_release(error);
    quoin_translation_release(translation);
}

static void a_translation_takes_its_ir_fields_only_for_the_ir(void **state) {
    (void)state;
    quoin_translation_desc desc = {
        .output = QUOIN_OUTPUT_IR, .ir_after = "coarsen", .ir_target = QUOIN_OUTPUT_CUDA};
    expect_translation(desc, QUOIN_OK, "coarsened function k");
    desc.ir_target = QUOIN_OUTPUT_METAL;
    expect_translation(desc, QUOIN_INVALID_ARGUMENT, "no pass 'coarsen' for metal");
    desc.ir_target = QUOIN_OUTPUT_IR;
    expect_translation(desc, QUOIN_INVALID_ARGUMENT, "no target");
    desc = (quoin_translation_desc){.output = QUOIN_OUTPUT_CUDA, .ir_after = "inline"};
    expect_translation(desc, QUOIN_INVALID_ARGUMENT, "need QUOIN_OUTPUT_IR");
    desc = (quoin_translation_desc){.ir_target = QUOIN_OUTPUT_CUDA};
    expect_translation(desc, QUOIN_INVALID_ARGUMENT, "need QUOIN_OUTPUT_IR");
    desc = (quoin_translation_desc){.output = QUOIN_OUTPUT_IR, .flags = QUOIN_TRANSLATE_EXPLAIN};
    expect_translation(desc, QUOIN_INVALID_ARGUMENT, "needs a target");
    desc.flags = 4;
    expect_translation(desc, QUOIN_INVALID_ARGUMENT, "the flags 0x4 are unknown");
}

int main(void) {
    static compiled c;
#define pass_test(function) cmocka_unit_test_prestate_setup_teardown(function, NULL, end, &c)
    const struct CMUnitTest tests[] = {
        pass_test(roles_follow_pointers_through_helpers_structs_and_choices),
        pass_test(a_pointer_that_walks_keeps_its_root),
        pass_test(arrays_in_counted_loops_and_unions_become_variables),
        pass_test(checks_are_dropped_only_where_they_are_proved),
        pass_test(a_cast_to_a_wider_type_is_checked_for_alignment),
        pass_test(a_large_pure_function_used_often_stays_a_call),
        pass_test(calls_nest_up_to_a_limit),
        pass_test(inlining_stops_at_its_limit),
        pass_test(a_translation_takes_its_ir_fields_only_for_the_ir),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
