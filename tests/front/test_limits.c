/* The whole compiler, on a thread with a 512 KiB stack: programs past a limit are refused by name,
 * and those within it compile for every target. */
#include <pthread.h>

#include "compile.h"
#include "testing.h"

#define KERNEL "int f(int a) { return a + 1; }\nkernel void k(global int *p, int x) {\n"

/* The source is head, count times open, middle, count times close, and tail. In open, '#' stands
 * for its number, and '@' for the next. */
typedef struct shape {
    const char *head, *open, *middle, *close, *tail;
} shape;

static quoin_text build(shape s, int count) {
    quoin_text text = {0};
    quoin_text_add(&text, s.head);
    for (int i = 0; i < count; i++)
        for (const char *c = s.open; *c; c++)
            if (*c == '#' || *c == '@')
                quoin_text_format(&text, "%d", i + (*c == '@'));
            else
                quoin_text_append(&text, c, 1);
    quoin_text_add(&text, s.middle);
    for (int i = 0; i < count; i++)
        quoin_text_add(&text, s.close);
    quoin_text_add(&text, s.tail);
    return text;
}

static quoin_error *compile_for(const char *source, quoin_target target) {
    quoin_unit *unit;
    quoin_error *error =
        quoin_unit_create(&(quoin_unit_desc){.source = source, .target = target}, &unit);
    if (error)
        return error;
    for (size_t i = 0; i < quoin_unit_kernel_count(unit) && !error; i++) {
        quoin_text emitted = {0};
        quoin_manifest manifest;
        error = quoin_unit_compile(unit, i, &(quoin_variant){.group_size = {32, 1, 1}}, &emitted,
                                   &manifest);
        if (!error)
            quoin_arena_release(&manifest.arena);
        quoin_text_release(&emitted);
    }
    quoin_unit_destroy(unit);
    return error;
}

static void *compile_for_all(void *source) {
    quoin_error *error = compile_for(source, full_target);
    return error ? error : compile_for(source, bare_target);
}

/* A NULL limit expects success. */
static void expect(shape s, int count, const char *limit) {
    quoin_text source = build(s, count);
    pthread_attr_t attributes;
    pthread_t thread;
    void *error;
    assert_int_equal(pthread_attr_init(&attributes), 0);
    assert_int_equal(pthread_attr_setstacksize(&attributes, SMALL_STACK_BYTES), 0);
    assert_int_equal(pthread_create(&thread, &attributes, compile_for_all, source.data), 0);
    assert_int_equal(pthread_join(thread, &error), 0);
    pthread_attr_destroy(&attributes);
    if (!error != !limit)
        fail_msg("%d times '%s': %s", count, s.open, error ? quoin_error_message(error) : "passed");
    if (limit) {
        assert_contains(quoin_error_message(error), limit);
        assert_contains(quoin_error_message(error), "<source>:");
    }
    quoin_error_release(error);
    quoin_text_release(&source);
}

static void nesting_is_limited(void **state) {
    (void)state;
    static const struct {
        shape shape;
        int allowed;
    } cases[] = {
        {{KERNEL "*p = ", "(", "x", ")", ";}"}, 250},
        {{KERNEL "*p = ", "- ", "x", "", ";}"}, 250},
        {{KERNEL "*p = ", "(int)", "x", "", ";}"}, 250},
        {{KERNEL "*p = ", "f(", "x", ")", ";}"}, 250},
        {{KERNEL "*p = ", "abs(", "x", ")", ";}"}, 250},
        {{KERNEL "*p = ", "p[", "x", "]", ";}"}, 250},
        {{KERNEL "*p = ", "x = ", "x", "", ";}"}, 250},
        {{KERNEL "*p = ", "x == # ? p[#] : ", "x", "", ";}"}, 250},
        {{KERNEL "*p = ", "p[#] && (", "x", ")", ";}"}, 120},
        {{KERNEL "*p = ", "(int2)(1, ", "x", ").y", ";}"}, 250},
        {{KERNEL "*p = ", "(int){", "x", "}", ";}"}, 120},
        {{KERNEL "*p = ", "sizeof(char[", "1", "])", ";}"}, 80},
        {{KERNEL "int ", "(", "y", ")", ";}"}, 250},
        {{KERNEL, "{", "*p = x;", "}", "}"}, 250},
        {{KERNEL, "if (p[#])", "*p = x;", "", "}"}, 250},
        {{KERNEL, "while (p[#])", "*p = x;", "", "}"}, 250},
        {{KERNEL, "switch (p[#]) case 1:", "*p = x;", "", "}"}, 250},
        {{KERNEL "*p = ", "({", "x", ";})", ";}"}, 120},
        {{KERNEL "if (x) goto in;", "while (p[#])", "in: *p = x;", "", "}"}, 250},
        {{"", "struct {", "int a;", "} a;", ""}, 0},
    };
    for (size_t i = 0; i < QUOIN_COUNT(cases); i++) {
        expect(cases[i].shape, 20000, "the limit of 256 levels");
        if (cases[i].allowed)
            expect(cases[i].shape, cases[i].allowed, NULL);
    }
}

static void types_are_limited(void **state) {
    (void)state;
    shape pointers = {"typedef int ", "*", "t", "", ";"};
    expect(pointers, 64, NULL);
    expect(pointers, 65, "the limit of 64 levels");
    expect((shape){"typedef char t0;", "typedef struct { t# a; } t@;", "", "", ""}, 100,
           "the limit of 64 levels");
    expect((shape){"typedef char t0;", "typedef struct { t# a, b; } t@;", "", "", ""}, 40,
           "the limit of 1024 MiB");
    expect((shape){"typedef long16 t", "[0x7fffffffffffffff]", "", "", ";"}, 2,
           "the limit of 1024 MiB");
    expect((shape){"void f(", "int a#, ", "int b", "", ");"}, 1024, "the limit of 1024");
    expect((shape){"", "constant char a#[10 << 20] = {0};", "", "", ""}, 2, "the limit of 16 MiB");
}

static void the_size_of_a_program_is_limited(void **state) {
    (void)state;
    expect((shape){"typedef struct { int a[250], b[250]; } s; void f(s a, s b) {", "a = b;", "", "",
                   "}"},
           10000, "operations");
}

static void length_costs_no_depth(void **state) {
    (void)state;
    expect((shape){KERNEL "*p = ", "p[#] + ", "x", "", ";}"}, 3000, NULL);
    expect((shape){KERNEL "*p = ", "p[#] || ", "x", "", ";}"}, 1000, NULL);
    expect((shape){KERNEL, "if (x == #) p[#] = 1; else ", "*p = 2;", "", "}"}, 1000, NULL);
    expect((shape){KERNEL "switch (x) {", "case #: p[#] = 1; break;", "}", "", "}"}, 1000, NULL);
    expect((shape){KERNEL "switch (x) {", "case #: ", "*p = 1; }", "", "}"}, 3000, NULL);
    expect((shape){"int f0(void) { return 0; }", "int f@(void) { return f#(); }", "", "", ""}, 5000,
           NULL);
}

static void gotos_cost_little_depth(void **state) {
    (void)state;
    expect((shape){KERNEL, "if (x & 1) goto L@; L#: x += #;", "L650: *p = x;", "", "}"}, 650, NULL);
    expect((shape){KERNEL "L0:", "L@: if (x-- & 1) goto L#;", "*p = x;", "", "}"}, 650, NULL);
    expect((shape){KERNEL "switch (x) while (*p) {", "case #: x ^= x >> 3;", "*p = x; }", "", "}"},
           650, NULL);
    shape deep = {KERNEL, "while (*p) { A#: B#: if (p[1]) goto A#; if (p[2]) { goto B#;", "", "}}",
                  "}"};
    expect(deep, 60, NULL);
    deep.open = "while (*p) { A#: B#: C#: D#: E#: if (p[1]) goto A#; if (p[2]) { if (p[3]) goto B#;"
                "if (p[4]) goto C#; if (p[5]) goto D#; if (p[6]) goto E#;";
    expect(deep, 60, "the limit of 600");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nesting_is_limited),
        cmocka_unit_test(types_are_limited),
        cmocka_unit_test(the_size_of_a_program_is_limited),
        cmocka_unit_test(length_costs_no_depth),
        cmocka_unit_test(gotos_cost_little_depth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
