/* The lexer, the preprocessor and the build options, seen through the tokens that they give. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os.h"
#include "compiler/front/preprocess.h"
#include "testing.h"

typedef struct job {
    quoin_unit_desc desc;
    const char *library; /* optional: preprocessed after the program, as a builtin */
    quoin_text result;   /* the tokens with spaces between them, or the error */
    quoin_text log, inputs;
    quoin_code code;
} job;

static void preprocess(quoin_context *context, void *argument) {
    job *j = argument;
    quoin_options options = {0};
    quoin_names names = {0};
    quoin_options_parse(context, j->desc.options, &options);
    quoin_preprocessor *pp = quoin_preprocessor_create(context, &names, &options, &j->desc.target);
    quoin_tokens tokens = quoin_preprocess(pp, &j->desc, &j->inputs);
    quoin_source library = {.name = "library", .text = j->library};
    if (j->library)
        tokens = quoin_preprocess_builtin(pp, (quoin_location){&library, 0, 1},
                                          (uint32_t)strlen(j->library));
    for (const quoin_token *token = tokens.items; token->kind != QUOIN_TOKEN_END; token++) {
        quoin_text_add(&j->result, token == tokens.items ? "" : " ");
        if (token->kind == QUOIN_TOKEN_PRAGMA_END)
            quoin_text_add(&j->result, "<end>");
        else if (token->kind == QUOIN_TOKEN_CONTRACT_ON || token->kind == QUOIN_TOKEN_CONTRACT_OFF)
            quoin_text_add(&j->result, token->kind == QUOIN_TOKEN_CONTRACT_ON ? "<on>" : "<off>");
        else if (token->kind == QUOIN_TOKEN_CHARACTER)
            quoin_token_unescape(context, token, &j->result);
        else
            quoin_text_append(&j->result, token->text, token->length);
    }
}

static void *run_job(void *argument) {
    job *j = argument;
    quoin_context context = {0};
    quoin_error *error = quoin_context_run(&context, preprocess, j);
    j->code = quoin_error_code(error);
    if (error)
        quoin_text_add(&j->result, quoin_error_message(error));
    quoin_text_add(&j->log, quoin_text_string(&context.log));
    quoin_error_release(error);
    quoin_arena_release(&context.arena);
    return NULL;
}

/* Runs on a small stack. Success gives exactly the text, and a failure contains it. */
static void expect(job j, quoin_code code, const char *text, const char *warning) {
    pthread_t thread;
    assert_null(quoin_thread_start(&thread, SMALL_STACK_BYTES, run_job, &j));
    pthread_join(thread, NULL);
    if (code == QUOIN_OK)
        assert_string_equal(quoin_text_string(&j.result), text);
    assert_contains(quoin_text_string(&j.result), text);
    assert_int_equal(j.code, code);
    if (warning)
        assert_contains(quoin_text_string(&j.log), warning);
    else
        assert_string_equal(quoin_text_string(&j.log), "");
    quoin_text_release(&j.result);
    quoin_text_release(&j.log);
    quoin_text_release(&j.inputs);
}

static job of(const char *source, const char *options) {
    return (job){.desc = {.source = source, .options = options}};
}

static void gives(const char *source, const char *tokens) {
    expect(of(source, NULL), QUOIN_OK, tokens, NULL);
}

static void fails(const char *source, const char *message) {
    expect(of(source, NULL), QUOIN_COMPILE_FAILED, message, NULL);
}

static void tokens_are_the_longest_possible(void **state) {
    (void)state;
    gives("a+++b>>=c..d...1.e+5f 0x1p-3-2 .5.x->y",
          "a ++ + b >>= c . . d ... 1.e+5f 0x1p-3 - 2 .5.x -> y");
    gives("a/**/b//c\n\"/*\\\"\"@", "a b \"/*\\\"\" @");
    gives("%:define A(x) x%:%:1\nA(b) a?\?(0?\?)", "b1 a [ 0 ]");
    gives("'\\x41' '\\101' '\\'' '\\u00e9'", "A A ' \xc3\xa9");
    gives("", "");
    gives("#define \xcf\x80 3\n\xcf\x80*caf\xc3\xa9\xf0\x9d\x9c\x8b",
          "3 * caf\xc3\xa9\xf0\x9d\x9c\x8b");
    gives("x\xc2\xa0 x\xc1\x81 x\xc3", "x \xc2 \xa0 x \xc1 \x81 x \xc3"); /* a space; not UTF-8 */
}

static void every_kind_of_file_reads_like_a_clean_one(void **state) {
    (void)state;
    gives("\xef\xbb\xbf#define A 1 \\\r\n + 2\r\nA /* caf\xe9 */ __LINE__\r\n", "1 + 2 3");
    gives("#if 1\ra\r#endif\r__LINE__ // no last newline", "a 4");
    gives("#if 1\nlo\\\nng +\\ \n= // more \\\n comment\n\\\n__LINE__\n#endif", "long += 7");
}

/* The examples of C99 6.10.3.5. */
static void rescanning_follows_the_standard(void **state) {
    (void)state;
    gives("#define x 3\n#define f(a) f(x * (a))\n#undef x\n#define x 2\n#define g f\n"
          "#define z z[0]\n#define h g(~\n#define m(a) a(w)\n#define w 0,1\n#define t(a) a\n"
          "#define p() int\n#define q(x) x\n#define r(x,y) x ## y\n#define str(x) # x\n"
          "f(y+1) + f(f(z)) % t(t(g)(0) + t)(1);\ng(x+(3,4)-w) | h 5) & m\n(f)^m(m);\n"
          "p() i[q()] = { q(1), r(2,3), r(4,), r(,5), r(,) }; str(hello) str()",
          "f ( 2 * ( y + 1 ) ) + f ( 2 * ( f ( 2 * ( z [ 0 ] ) ) ) ) % f ( 2 * ( 0 ) ) + t ( 1 ) ; "
          "f ( 2 * ( 2 + ( 3 , 4 ) - 0 , 1 ) ) | f ( 2 * ( ~ 5 ) ) & f ( 2 * ( 0 , 1 ) ) ^ "
          "m ( 0 , 1 ) ; int i [ ] = { 1 , 23 , 4 , 5 , } ; \"hello\" \"\"");
    gives("#define t(x,y,z) x ## y ## z\nt(1,2,3) t(,4,5) t(6,,7) t(8,9,) t(10,,) t(,11,) t(,,12) "
          "t(,,)",
          "123 45 67 89 10 11 12");
    gives("#define hh # ## #\n#define s(a) # a\n#define i(a) s(a)\n#define j(c, d) i(c hh d)\nj(x, "
          "y)",
          "\"x ## y\"");
    gives("#define s(a) #a\ns( f(\"a\\0\",\n'\\4')  /* */ == 0 )",
          "\"f(\\\"a\\\\0\\\", '\\\\4') == 0\"");
    gives("#define a b\n#define b a\n#define f(x) x\na b f(f)(1) f", "a b f ( 1 ) f");
}

static void variadic_macros_take_any_number_of_arguments(void **state) {
    (void)state;
    gives("#define f(a, ...) a(__VA_ARGS__) #__VA_ARGS__\nf(x, 1, (2, 3)) f(y)",
          "x ( 1 , ( 2 , 3 ) ) \"1, (2, 3)\" y ( ) \"\"");
    gives("#define f(a, rest...) g(a, ## rest)\nf(1) f(1, 2, 3)", "g ( 1 ) g ( 1 , 2 , 3 )");
    gives("#define E\n#define f(a, ...) g(a __VA_OPT__(,) __VA_ARGS__)\nf(1) f(1, 2) f(1, E)",
          "g ( 1 ) g ( 1 , 2 ) g ( 1 )");
    gives(
        "#define N 1\n#define f(a, ...) x ## __VA_OPT__(a (#a) a) ## y __VA_OPT__()\nf(N) f(N, 0)",
        "xy x1 ( \"N\" ) 1y");
    fails("#define f(...) __VA_OPT__", "'__VA_OPT__' takes tokens in parentheses");
    fails("#define f(...) __VA_OPT__(()", "'__VA_OPT__' takes tokens in parentheses");
    fails("#define f(...) __VA_OPT__(__VA_OPT__())", "cannot be nested");
    fails("#define f(...) __VA_OPT__(a ##)", "'##' cannot start or end '__VA_OPT__'");
}

static void conditions_compute_in_64_bits(void **state) {
    (void)state;
    static const char *const truths[] = {
        "1 + 2 * 3 == 7 && 8 - 2 - 1 == 5",
        "-1 < 0 && -1 > 0u && -7 / 2 == -3 && -7 % 2 == -1 && -8 >> 1 == -4",
        "1L << 40 == 0x10000000000 && 010 == 8 && 'a' == 97 && '\\377' < 0 && ~0 == -1",
        "(1 || 1 / 0) && !(0 && 1 % 0) && (1 ? 2 : 1 / 0) == 2 && (0 ? 1u : -1) > 0",
        "defined INT_MAX && defined(M_PI) && !defined(other) && other == 0 && true",
        "LONG_MIN / -1 == LONG_MIN && ULONG_MAX > 0 && __OPENCL_C_VERSION__ == CL_VERSION_1_2",
    };
    char source[256];
    for (size_t i = 0; i < QUOIN_COUNT(truths); i++) {
        snprintf(source, sizeof source, "#if %s\nyes\n#else\nno\n#endif", truths[i]);
        gives(source, "yes");
    }
    gives(
        "#if 0\n#if 1/0\n#bad don't\n#else\na\n#endif\n#elif 1\nb\n#elif 1/0\nc\n#else\nd\n#endif",
        "b");
    gives("#define f(x) [x]\nf(\n#ifndef f\n1\n#else\n2\n#undef f\n#endif\n) f(3)",
          "[ 2 ] f ( 3 )");
}

static void pragmas_leave_tokens_in_their_place(void **state) {
    (void)state;
    gives("#define N 4\n#define f(x) x\nf\n#pragma unroll N\na\n#pragma nounroll\n#pragma other\n",
          "f #pragma unroll 4 <end> a #pragma unroll 1 <end>");
    gives("#define P(x) _Pragma(#x)\n#define f(x) x x\nf(a P(unroll))",
          "a #pragma unroll <end> a #pragma unroll <end>");
    gives("#pragma OPENCL FP_CONTRACT OFF\n_Pragma(\"OPENCL FP_CONTRACT DEFAULT\")\n"
          "#pragma OPENCL EXTENSION cl_khr_fp16 : enable",
          "<off> <on>");
    expect(of("#pragma OPENCL EXTENSION cl_khr_fp64 : enable", NULL), QUOIN_OK, "",
           "no extension 'cl_khr_fp64'");
}

static void line_directives_rename_places(void **state) {
    (void)state;
    gives("#define L __LINE__\n#line 40 \"a\\\\b.cl\"\nL __FILE__\n# 7\nL __COUNTER__ __COUNTER__",
          "40 \"a\\\\b.cl\" 7 0 1");
    fails("#line 9 \"x.cl\"\n\n  #error no  good", "x.cl:10:4: error: #error no good");
}

static void mistakes_are_named_at_their_place(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"a\n /* b", "2:2: error: this comment has no end"},
        {"a \"b\nc\"", "1:3: error: this quote has no end"},
        {"'\\q'", "invalid escape sequence '\\q'"},
        {"'\\x100'", "out of range"},
        {"\n#if 1\n", "2:2: error: this conditional has no #endif"},
        {"#endif", "#endif without #if"},
        {"#if 1\n#else\n#elif 1\n#endif", "#elif after #else"},
        {"#if\n#endif", "expected a value"},
        {"#if 1 2\n#endif", "expected an operator"},
        {"#if (1\n#endif", "expected ')'"},
        {"#if 1.5\n#endif", "'1.5' is not a 64-bit integer"},
        {"#if 1 / 0\n#endif", "division by zero"},
        {"#if defined(\n#endif", "'defined' takes one"},
        {"#ifdef\n#endif", "expected a macro's name"},
        {"#define", "expected a macro's name"},
        {"#define f(a, a)", "two parameters are named 'a'"},
        {"#define f(a", "expected ')'"},
        {"#define f(a) #b", "'#' must come before"},
        {"#define f a ##", "'##' cannot start or end"},
        {"#define f(a, b) a ## b\nf(/, *)", "'##' makes '/*'"},
        {"#define f(a, b)\n f(1)", "2:2: error: macro 'f' takes 2 arguments, not 1"},
        {"#define f(a)\nf(1", "has no ')'"},
        {"#include", "expected \"file\" or <file>"},
        {"#include <absent.h>", "1:10: error: cannot find 'absent.h'"},
        {"#line x", "expected a line number"},
        {"#frobnicate", "unknown directive '#frobnicate'"},
        {"_Pragma(1)", "_Pragma takes one string"},
    };
    for (size_t i = 0; i < QUOIN_COUNT(cases); i++)
        fails(cases[i][0], cases[i][1]);
}

static void options_define_macros_and_govern_warnings(void **state) {
    (void)state;
    expect(of("A B C D F(2) E", "-DA -D B=x+1 -DC=\"1 2\" '-DD=\"s t\"' -DF(x)=x*x -DE='e' -g"),
           QUOIN_OK, "1 x + 1 1 2 \"s t\" 2 * 2 e", NULL);
    expect(of("__OPENCL_C_VERSION__ __FAST_RELAXED_MATH__",
              " -cl-std=CL1.1\t-cl-fast-relaxed-math -cl-mad-enable "),
           QUOIN_OK, "110 1", NULL);
    const char *twice = "#define A 1\n#define A  1\n#define A 2\nA";
    expect(of(twice, NULL), QUOIN_OK, "2", "3:9: warning: macro 'A' is redefined");
    expect(of(twice, "-w"), QUOIN_OK, "2", NULL);
    expect(of(twice, "-Werror"), QUOIN_COMPILE_FAILED, "3:9: error: macro 'A'", NULL);

    expect(of("", "-fplugin=x"), QUOIN_INVALID_ARGUMENT, "'-fplugin=x' is unknown", NULL);
    expect(of("", "-cl-std=CL2.0"), QUOIN_INVALID_ARGUMENT, "is unsupported", NULL);
    expect(of("", "-quoin-stages=17"), QUOIN_INVALID_ARGUMENT, "from 1 to 16", NULL);
    expect(of("", "-quoin-stages=2x"), QUOIN_INVALID_ARGUMENT, "from 1 to 16", NULL);
    expect(of("", "-I"), QUOIN_INVALID_ARGUMENT, "needs a value", NULL);
    expect(of("", "-D1=2"), QUOIN_INVALID_ARGUMENT, "a macro's name", NULL);
    expect(of("", "-DA=\"b"), QUOIN_INVALID_ARGUMENT, "no closing quote", NULL);
}

static void options_of_other_compilers_are_taken(void **state) {
    (void)state;
    expect(of("A B __QUOIN__", "-DA -UA -U B -DB=2 -U__QUOIN__"), QUOIN_OK, "A 2 __QUOIN__", NULL);
    expect(of("A", "-cl-uniform-work-group-size -cl-nv-verbose -cl-nv-maxrregcount=64 -g3 -O0 "
                   "-cl-nv-maxrregcount 64 -DA -cl-no-signed-zeroes -Wno-unused -cl-std=cl1.2"),
           QUOIN_OK, "1", NULL);
    expect(of("", "-UA=1"), QUOIN_INVALID_ARGUMENT, "a macro's name", NULL);
    expect(of("", "-g3x"), QUOIN_INVALID_ARGUMENT, "is unknown", NULL);
}

static void a_program_can_ask_what_the_compiler_has(void **state) {
    (void)state;
    gives("__has_builtin(__builtin_expect) __has_builtin(__builtin_of_a_vendor)", "1 0");
    gives("#define packed 1\n__has_attribute(packed) __has_attribute(__aligned__) "
          "__has_attribute(mode) __has_attribute(pack)",
          "1 1 0 0");
    gives("__has_extension(c_static_assert) __has_feature(cxx_lambdas)", "1 0");
    gives("#if defined(__has_include) && !__has_include(<absent.h>)\nyes\n#endif", "yes");
    job j = of("#define H <a/b.h>\n__has_include(\"a/b.h\") __has_include(H)", NULL);
    j.desc.headers = &(quoin_unit_header){.name = "a/b.h", .source = "unread"};
    j.desc.header_count = 1;
    expect(j, QUOIN_OK, "1 1", NULL);
    gives("#define __has_builtin(x) 7\n__has_builtin(a)", "7");
    fails("__has_builtin(1)", "takes one name");
    fails("__has_include()", "expected \"file\" or <file>");
    fails("#if __has_feature\n#endif", "expected '(' after '__has_feature'");
}

static void directives_of_clang_are_obeyed(void **state) {
    (void)state;
    gives("#define A 1\n#pragma push_macro(\"A\")\n#undef A\nA\n#pragma push_macro(\"A\")\n"
          "#define A 2\nA\n#pragma pop_macro(\"A\")\nA\n#pragma pop_macro(\"A\")\nA\n"
          "#pragma pop_macro(\"A\")\nA",
          "A 2 A 1 1");
    gives("#if 0b10 != 2\n#elifdef A\n#elifndef A\nyes\n#endif\n#ident \"x\"", "yes");
}

static void a_file_in_utf16_is_read(void **state) {
    (void)state;
    static const char texts[][13] = {"\xff\xfe\"\0\xe9\0\x3d\xd8\x00\xde\"",
                                     "\xfe\xff\0\"\0\xe9\xd8\x3d\xde\x00\0\""};
    for (size_t i = 0; i < QUOIN_COUNT(texts); i++) {
        char path[] = "wide-XXXXXX";
        int file = mkstemp(path);
        assert_int_equal(write(file, texts[i], 12), 12);
        close(file);
        expect((job){.desc.path = path}, QUOIN_OK, "\"\xc3\xa9\xf0\x9f\x98\x80\"", NULL);
        assert_int_equal(unlink(path), 0);
    }
    fails(texts[0], "is in UTF-16");
}

static void predefined_macros_follow_the_target(void **state) {
    (void)state;
    job j = of("cl_khr_fp64 cl_khr_subgroups __QUOIN_METAL__ __QUOIN_CPU__", NULL);
    j.desc.target =
        (quoin_target){.kind = QUOIN_TARGET_KIND_METAL, .features = QUOIN_TARGET_SUB_GROUPS};
    expect(j, QUOIN_OK, "cl_khr_fp64 1 1 __QUOIN_CPU__", NULL);
    j.desc.target = (quoin_target){.features = QUOIN_TARGET_DOUBLE};
    expect(j, QUOIN_OK, "1 cl_khr_subgroups __QUOIN_METAL__ 1", NULL);
}

static void the_library_and_the_program_keep_their_macros_apart(void **state) {
    (void)state;
    job j = of("#undef CHAR_BIT\n#define CHAR_BIT 9\n#define x y\n", "-Dz=1");
    j.library = "CHAR_BIT x z";
    expect(j, QUOIN_OK, "8 x z", NULL);
    gives("__bits(a, b)", "__bits ( a , b )");
}

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void includes_are_found_beside_their_file_and_then_on_the_path(void **state) {
    (void)state;
    static const char *const files[][2] = {
        {"d \xc3\xa9/main.cl",
         "#include \"a.h\"\n#define H <a.h>\n#include H\n#include \"./a.h\"\nend"},
        {"d \xc3\xa9/a.h", "\xef\xbb\xbf#pragma once\r\nbeside"},
        {"path/a.h", "#include \"b.h\"\n"},
        {"path/b.h", "__FILE__"},
        {"d \xc3\xa9/b.h", "first\n#include_next \"b.h\""},
        {"self.h", "#include \"self.h\"\n"},
        {"open.h", "#if 1\n"},
    };
    char folder[] = "includes-XXXXXX";
    assert_non_null(mkdtemp(folder));
    assert_int_equal(chdir(folder) | mkdir("d \xc3\xa9", 0700) | mkdir("path", 0700), 0);
    for (size_t i = 0; i < QUOIN_COUNT(files); i++)
        write_file(files[i][0], files[i][1]);

    expect((job){.desc = {.path = files[0][0], .options = "-I absent -Ipath"}}, QUOIN_OK,
           "beside \"path/b.h\" end", NULL);
    expect(of("#include <b.h>", "-I \"d \xc3\xa9\" -Ipath"), QUOIN_OK, "first \"path/b.h\"", NULL);
    expect(of("#include <b.h>", "-I \"d \xc3\xa9\""), QUOIN_COMPILE_FAILED, "cannot find 'b.h'",
           NULL);
    fails("#include \"self.h\"", "self.h:1:10: error: includes pass the depth limit of 64");
    fails("#include \"open.h\"\n#endif", "open.h:1:2: error: this conditional has no #endif");
    expect((job){.desc.path = "absent.cl"}, QUOIN_IO_FAILED, "cannot read 'absent.cl'", NULL);
    expect((job){.desc.path = "path"}, QUOIN_IO_FAILED, "not a regular file", NULL);
    assert_int_equal(truncate("open.h", 33 << 20), 0);
    fails("#include \"open.h\"", "the limit of 32 MiB");

    for (size_t i = 0; i < QUOIN_COUNT(files); i++)
        assert_int_equal(unlink(files[i][0]), 0);
    assert_int_equal(rmdir("d \xc3\xa9") | rmdir("path"), 0);
    assert_int_equal(chdir(".."), 0);
    assert_int_equal(rmdir(folder), 0);
}

static void a_given_header_is_found_by_a_path_with_dots(void **state) {
    (void)state;
    static const quoin_unit_header headers[] = {
        {.name = "a/x.h", .source = "#include \"../b/y.h\""}, {.name = "b/y.h", .source = "found"}};
    job j = {.desc = {.source = "#include <./a/x.h>", .headers = headers, .header_count = 2}};
    expect(j, QUOIN_OK, "found", NULL);
    j.desc.source = "#include \"../b/y.h\"";
    expect(j, QUOIN_COMPILE_FAILED, "cannot find", NULL);
}

static void a_given_header_first_finds_the_one_beside_it(void **state) {
    (void)state;
    static const quoin_unit_header headers[] = {
        {.name = "y.h", .source = "outer"},
        {.name = "a/x.h", .source = "#include \"y.h\"\n#include <y.h>\n#include \"../y.h\""},
        {.name = "a/y.h", .source = "beside"}};
    expect((job){.desc = {.source = "#include <a/x.h>", .headers = headers, .header_count = 3}},
           QUOIN_OK, "beside outer outer", NULL);
}

static void headers_that_share_their_text_are_different_files(void **state) {
    (void)state;
    static const char text[] = "#pragma once\n__FILE__";
    static const quoin_unit_header headers[] = {{.name = "a", .source = text},
                                                {.name = "b", .source = text}};
    expect((job){.desc = {.source = "#include <a>\n#include <b>\n#include <./a>",
                          .headers = headers,
                          .header_count = 2}},
           QUOIN_OK, "\"a\" \"b\"", NULL);
}

static void given_headers_stay_apart_from_the_disk(void **state) {
    (void)state;
    char folder[] = "headers-XXXXXX";
    assert_non_null(mkdtemp(folder));
    assert_int_equal(chdir(folder), 0);
    write_file("real.h", "#pragma once\nconstant int real = 1;");
    write_file("given.h", "#error the given header comes first");
    static const quoin_unit_header headers[] = {
        {.name = "given.h", .source = ""},
        {.name = "absent.h", .source = "#pragma once\n", .file = 1}};
    quoin_unit_desc desc = {
        .source = "#include \"./given.h\"\n#include \"absent.h\"\n#include \"real.h\"\n"
                  "constant int copy = real;",
        .headers = headers,
        .header_count = 2};
    quoin_unit *first, *sealed;
    assert_null(quoin_unit_create(&desc, &first));
    assert_int_equal(unlink("real.h") | unlink("given.h") | chdir("..") | rmdir(folder), 0);
    desc.headers = quoin_unit_header_at(first, 0);
    desc.header_count = 3;
    desc.is_sealed = true;
    assert_null(quoin_unit_create(&desc, &sealed));
    quoin_unit_destroy(sealed);
    quoin_unit_destroy(first);
}

/* head, then open count times, middle, and close count times. A NULL message expects "1". */
static void nested(const char *head, const char *open, const char *middle, const char *close,
                   int count, const char *message) {
    quoin_text source = {0};
    quoin_text_add(&source, head);
    for (int i = 0; i <= 2 * count; i++)
        quoin_text_add(&source, i < count ? open : i == count ? middle : close);
    expect(of(source.data, NULL), message ? QUOIN_COMPILE_FAILED : QUOIN_OK,
           message ? message : "1", NULL);
    quoin_text_release(&source);
}

static void limits_are_named_and_fit_a_small_stack(void **state) {
    (void)state;
    nested("#define f(x) x\n", "f(", "1", ")", 200, NULL);
    nested("#define f(x) x\n", "f(", "1", ")", 201, "nesting limit of 200");
    nested("#if ", "(", "1", ")", 10000, "nesting limit of 200");
    nested("#if ", "-~", "1", "", 10000, "nesting limit of 200");
    nested("", "#if 1\n", "1\n", "#endif\n", 10000, NULL);
    nested("#define f(x) x x x x\n", "f(", "1", ")", 40, "error: macro expansion passes");
    nested("#define g(x) x ## x\n#define f(x) g(x)\n", "f(", "a", ")", 40, "expansion passes");

    quoin_text chain = {0};
    for (int i = 0; i < 10000; i++)
        quoin_text_format(&chain, "#define m%d m%d\n", i, i + 1);
    quoin_text_add(&chain, "m0");
    gives(chain.data, "m10000");
    quoin_text_release(&chain);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tokens_are_the_longest_possible),
        cmocka_unit_test(every_kind_of_file_reads_like_a_clean_one),
        cmocka_unit_test(rescanning_follows_the_standard),
        cmocka_unit_test(variadic_macros_take_any_number_of_arguments),
        cmocka_unit_test(conditions_compute_in_64_bits),
        cmocka_unit_test(pragmas_leave_tokens_in_their_place),
        cmocka_unit_test(line_directives_rename_places),
        cmocka_unit_test(mistakes_are_named_at_their_place),
        cmocka_unit_test(options_define_macros_and_govern_warnings),
        cmocka_unit_test(options_of_other_compilers_are_taken),
        cmocka_unit_test(a_program_can_ask_what_the_compiler_has),
        cmocka_unit_test(directives_of_clang_are_obeyed),
        cmocka_unit_test(a_file_in_utf16_is_read),
        cmocka_unit_test(predefined_macros_follow_the_target),
        cmocka_unit_test(the_library_and_the_program_keep_their_macros_apart),
        cmocka_unit_test(includes_are_found_beside_their_file_and_then_on_the_path),
        cmocka_unit_test(a_given_header_is_found_by_a_path_with_dots),
        cmocka_unit_test(a_given_header_first_finds_the_one_beside_it),
        cmocka_unit_test(headers_that_share_their_text_are_different_files),
        cmocka_unit_test(given_headers_stay_apart_from_the_disk),
        cmocka_unit_test(limits_are_named_and_fit_a_small_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
