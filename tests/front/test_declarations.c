/* Declarations, within one translation unit and across several. */
#include <quoin/quoin.h>

#include "compile.h"
#include "testing.h"

static void clangs_declarations_compile_for_every_target(void **state) {
    (void)state;
    quoin_program_desc desc = {.path = QUOIN_SOURCE_DIR "/tests/front/declarations.cl",
                               .options = "-Werror"};
    for (quoin_output output = QUOIN_OUTPUT_METAL; output <= QUOIN_OUTPUT_CPU; output++) {
        quoin_translation *translation;
        quoin_error *error =
            quoin_translate(&desc, &(quoin_translation_desc){.output = output}, &translation);
        if (error)
            fail_msg("%s", quoin_error_message(error));
        quoin_translation_release(translation);
    }
}

static void names_in_utf8_reach_no_emitted_code(void **state) {
    (void)state;
    quoin_program_desc desc = {
        .source = "#define N(x) x ## \xc3\xa9\n"
                  "struct N(s) { int N(m); }; constant int N(t)[] = {1, 2};\n"
                  "int N(f)(int) __asm__(\"\xc3\xa9\"); int N(f)(int N(p)) { return N(t)[N(p)]; }\n"
                  "kernel void N(k)(global struct N(s) *N(o)) {\n"
                  "    local int N(l)[4]; int N(a)[4] = {0};\n"
                  "    N(l)[N(o)->N(m)] = N(a)[N(o)->N(m)]++; barrier(CLK_LOCAL_MEM_FENCE);\n"
                  "    N(o)->N(m) = N(f)(N(l)[1]) + N(a)[1];\n"
                  "}"};
    for (quoin_output output = QUOIN_OUTPUT_METAL; output <= QUOIN_OUTPUT_CPU; output++) {
        quoin_translation *translation;
        assert_null(
            quoin_translate(&desc, &(quoin_translation_desc){.output = output}, &translation));
        assert_null(strstr(quoin_translation_text(translation), "\xc3\xa9"));
        quoin_translation_release(translation);
    }
}

/* Each case has a first unit, a second one or NULL, and part of the error or NULL. */
static void expect_links(const char *const (*cases)[3], size_t count) {
    for (size_t i = 0; i < count; i++) {
        quoin_unit_desc descs[] = {{.source = cases[i][0], .target = full_target},
                                   {.source = cases[i][1], .target = full_target}};
        quoin_unit *unit;
        quoin_error *error = quoin_unit_link(descs, cases[i][1] ? 2 : 1, &unit);
        if (!error != !cases[i][2])
            fail_msg("case %zu: %s", i, error ? quoin_error_message(error) : "no error");
        if (error)
            assert_contains(quoin_error_message(error), cases[i][2]);
        quoin_error_release(error);
        quoin_unit_destroy(unit);
    }
}

static void bad_declarations_are_named(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"_Static_assert(sizeof(int) == 2, \"wi\" \"de\");", NULL, "assertion fails: wide"},
        {"enum { A = ULONG_MAX, B };", NULL, "the value of 'B' is too large"},
        {"enum { A = ULONG_MAX, B = -1 };", NULL, "'B' does not fit"},
        {"enum e : char { A = 127, B };", NULL, "'B' does not fit"},
        {"enum e : float { A };", NULL, "an enum cannot have the type 'float'"},
        {"_Alignas(3) constant int a = 0;", NULL, "a power of two, not 3"},
        {"typedef int v __attribute__((vector_size(12)));", NULL, "no vector of 'int'"},
        {"constant enum e a = 0;", NULL, "'enum e' is not defined"},
        {"enum e; enum e { A }; enum e { B };", NULL, "'e' is already"},
        {"typedef enum e t; enum e { A = -1 };", NULL, "before its definition is unsupported"},
        {"__auto_type a = 1;", NULL, "only for private variables"},
        {"void f(void) { __auto_type a = (void)0; }", NULL, "incomplete type 'void'"},
        {"void f(void) { const __auto_type a = 0; a = 1; }", NULL, "const"},
        {"int f(void); int f(void) __asm__(\"g\");", NULL, "without this asm label"},
        {"kernel void k(void) __asm__(\"g\");", NULL, "on a kernel is unsupported"},
    };
    expect_links(cases, QUOIN_COUNT(cases));
}

#define USE(value) " kernel void k(global int *o) { *o = " #value "; }"
#define OVERLOADABLE "__attribute__((overloadable)) "

static void units_share_only_their_external_names(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"typedef int t; struct s { t a; }; enum { E }; static int f(void) { return 1; }",
         "typedef float t; struct s { t b; }; enum { E }; int f(void) { return 2; }", NULL},
        {"inline int f(void) { return 1; }", "inline int f(void) { return 1; }" USE(f()), NULL},
        {"#include <quoin/random.cl>\n",
         "#include <quoin/random.cl>\n" USE(quoin_random_bits(1, 2, 3).x), NULL},
        {"struct s; int f(struct s *);" USE(f(0)),
         "struct s { struct s *next; }; int f(struct s *p) { return !p; }", NULL},
        {OVERLOADABLE "int f(int); " OVERLOADABLE "int f(float x) { return 1; }" USE(f(1)),
         OVERLOADABLE "int f(int x) { return 2; }", NULL},
        {"typedef struct { int a; } s; typedef struct { int a; } t;" OVERLOADABLE
         "void f(s x) {}" OVERLOADABLE "void f(t x) {}",
         NULL, NULL},
        {"int f(void); extern constant int a; int g(void) { return f(); }"
         "int h(void) { if (0) return a; else return 0 && g(); }" USE(1 ? h() : f()),
         NULL, NULL},
        {"int f(void);" USE(0 ? 1 : f()), NULL, "'f' is declared, but never defined"},
        {"extern constant int a[];" USE(a[1]), "constant int a[2] = {1, 2};", NULL},
        {"const sampler_t s = 0; int f(read_only image2d_t i) { return get_image_width(i); }",
         "const sampler_t s = 0; int f(read_only image2d_t);"
         "kernel void k(global int *o, read_only image2d_t i) { *o = f(i); }",
         NULL},
        {"int f(write_only image2d_t i) { return 1; }",
         "int f(read_only image2d_t); kernel void k(read_only image2d_t i) { f(i); }",
         "does not have the type"},
        {"int f(void);" USE(f()), "static int f(void) { return 1; }",
         "1:50: error: 'f' is declared, but never defined"},
        {"extern constant int a;" USE(a), "static constant int a = 1;", "'a' is declared, but"},
        {"extern constant int a; constant int *constant p = &a;", "", "'a' is declared, but"},
        {"\nint f(void) { return 1; }", "int f(void) { return 1; }",
         "1:13: error: 'f' in unit 2 repeats its definition in unit 1, at <source>:2:13"},
        {"constant int a = 1;", "constant int a = 1;", "'a' in unit 2 repeats"},
        {"constant int a = 1;", "void a(void) {}", "'a' in unit 2 repeats"},
        {"inline" USE(1), "inline" USE(1), "'k' in unit 2 repeats"},
        {"int f(int);" USE(f(1)), "int f(float x) { return 1; }",
         "'f' in unit 1 does not have the type of its definition in unit 2"},
        {"struct s { int a; }; int f(struct s *);" USE(f(0)),
         "struct s { float a; }; int f(struct s *p) { return 1; }", "does not have the type"},
        {"struct t { int a, b; }; struct s { struct s *s; struct t *t; }; int f(struct s);" USE(
             f((struct s){0})),
         "struct t { int b, a; }; struct s { struct s *s; struct t *t; };"
         "int f(struct s v) { return v.t->a; }",
         "does not have the type"},
        {"struct s { struct s *s; struct t *t; }; int f(struct s);" USE(f((struct s){0})),
         "struct t { struct s *s; }; struct s { struct s *s; struct t *t; };"
         "int f(struct s v) { return !v.t; }",
         NULL},
        {"extern constant int a[3];", "constant int a[] = {1, 2};", "does not have the type"},
        {"int a(void);" USE(a()), "constant int a = 1;", "does not have the type"},
        {"void g(void); void f(void) { g(); }", "void f(void); void g(void) { f(); }",
         "recursion is unsupported"},
    };
    expect_links(cases, QUOIN_COUNT(cases));
}

static void expect_refusal(quoin_unit_desc each, const char *limit) {
    enum { COUNT = 200 };
    quoin_unit_desc descs[COUNT];
    each.target = full_target;
    for (size_t i = 0; i < COUNT; i++)
        descs[i] = each;
    quoin_unit *unit;
    quoin_error *error = quoin_unit_link(descs, COUNT, &unit);
    assert_non_null(error);
    assert_contains(quoin_error_message(error), limit);
    quoin_error_release(error);
}

static void units_within_their_own_limits_may_pass_one_together(void **state) {
    (void)state;
    enum { HEADER_BYTES = 16 << 20 };
    char *spaces = calloc(HEADER_BYTES + 1, 1);
    assert_non_null(spaces);
    quoin_unit_header header = {.name = "h", .source = memset(spaces, ' ', HEADER_BYTES)};
    expect_refusal((quoin_unit_desc){.source = "#if __has_include(<h>)\n#endif",
                                     .headers = &header,
                                     .header_count = 1},
                   "more memory than the limit of 1024 MiB");
    expect_refusal((quoin_unit_desc){.source = "", .options = spaces}, "options");
    free(spaces);

    quoin_text source = {0};
    quoin_text_format(&source,
                      "#define SPELL(x) #x #x #x #x #x #x #x\n#define DROP(x)\n"
                      "#define EXPAND(x) DROP(x)\nEXPAND(SPELL(%01000000d))",
                      0);
    expect_refusal((quoin_unit_desc){.source = source.data}, "the limit of 64000000 tokens");
    quoin_text_release(&source);
}

static void a_definition_may_ask_for_more_alignment_than_its_declaration(void **state) {
    (void)state;
    compilation result;
    compile(&result, "extern constant char t[2]; _Alignas(64) constant char t[2] = {1};",
            full_target);
    assert_string_equal(result.message, "");
    assert_int_equal(result.module.roots.items[0]->alignment, 64);
    compilation_release(&result);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clangs_declarations_compile_for_every_target),
        cmocka_unit_test(names_in_utf8_reach_no_emitted_code),
        cmocka_unit_test(bad_declarations_are_named),
        cmocka_unit_test(a_definition_may_ask_for_more_alignment_than_its_declaration),
        cmocka_unit_test(units_share_only_their_external_names),
        cmocka_unit_test(units_within_their_own_limits_may_pass_one_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
