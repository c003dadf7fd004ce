/* Building, compiling, linking, binaries, and what programs and kernels say of themselves. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rig.h"

#define STORING(value) "kernel void k(global int *o) { *o = " #value "; }"

static cl_program given_source(const rig *t, const char *source) {
    cl_program program = clCreateProgramWithSource(t->context, 1, &source, NULL, NULL);
    assert_non_null(program);
    return program;
}

static cl_int build(cl_program program, const char *options) {
    return clBuildProgram(program, 0, NULL, options, NULL, NULL);
}

static cl_int compile(cl_program program, const char *options) {
    return clCompileProgram(program, 0, NULL, options, 0, NULL, NULL, NULL, NULL);
}

static cl_program given_object(const rig *t, const char *source, const char *options) {
    cl_program program = given_source(t, source);
    expect_ok(compile(program, options));
    return program;
}

/* Consumes the inputs. */
static cl_program when_linking(const rig *t, cl_program a, cl_program b, const char *options,
                               cl_int expected) {
    cl_int status;
    cl_program program = clLinkProgram(t->context, 0, NULL, options, b ? 2 : 1,
                                       (cl_program[]){a, b}, NULL, NULL, &status);
    assert_int_equal(status, expected);
    expect_ok(clReleaseProgram(a));
    if (b)
        expect_ok(clReleaseProgram(b));
    return program;
}

static void expect_state(const rig *t, cl_program program, cl_build_status status,
                         cl_program_binary_type type) {
    cl_build_status has_status;
    cl_program_binary_type has_type;
    expect_ok(clGetProgramBuildInfo(program, t->device, CL_PROGRAM_BUILD_STATUS, sizeof has_status,
                                    &has_status, NULL));
    expect_ok(clGetProgramBuildInfo(program, t->device, CL_PROGRAM_BINARY_TYPE, sizeof has_type,
                                    &has_type, NULL));
    assert_int_equal(has_status, status);
    assert_int_equal(has_type, type);
}

/* Consumes the program. */
static void expect_failure(const rig *t, cl_program program, const char *cause) {
    static char log[4096];
    expect_state(t, program, CL_BUILD_ERROR, CL_PROGRAM_BINARY_TYPE_NONE);
    expect_ok(
        clGetProgramBuildInfo(program, t->device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL));
    assert_contains(log, cause);
    cl_int status;
    assert_null(clCreateKernel(program, "k", &status));
    assert_int_equal(status, CL_INVALID_PROGRAM_EXECUTABLE);
    expect_ok(clReleaseProgram(program));
}

/* Consumes the program, whose kernel k stores one int. */
static void expect_result(const rig *t, cl_program program, cl_uint expected) {
    cl_kernel kernel = clCreateKernel(program, "k", NULL);
    cl_mem out = given_buffer(t, sizeof expected);
    expect_ok(clSetKernelArg(kernel, 0, sizeof(cl_mem), &out));
    expect_ok(clEnqueueTask(t->queue, kernel, 0, NULL, NULL));
    assert_int_equal(word_at(t->queue, out, 0), expected);
    expect_ok(clReleaseMemObject(out));
    expect_ok(clReleaseKernel(kernel));
    expect_ok(clReleaseProgram(program));
}

static cl_program when_loading(const rig *t, const void *bytes, size_t size, cl_int expected) {
    cl_int status, own_status;
    cl_program program = clCreateProgramWithBinary(
        t->context, 1, &t->device, &size, (const unsigned char *[]){bytes}, &own_status, &status);
    assert_int_equal(status, expected);
    assert_int_equal(own_status, expected);
    return program;
}

/* Consumes the program, and gives another that is made from its binary. */
static cl_program reloaded(const rig *t, cl_program program, cl_program_binary_type type) {
    size_t size;
    expect_state(t, program, CL_BUILD_SUCCESS, type);
    expect_ok(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    unsigned char *bytes = malloc(size);
    expect_ok(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof bytes, (void *)&bytes, NULL));
    expect_ok(clReleaseProgram(program));
    program = when_loading(t, bytes, size, CL_SUCCESS);
    free(bytes);
    expect_state(t, program, CL_BUILD_NONE, type);
    return program;
}

static void CL_CALLBACK count_call(cl_program program, void *count) {
    *(int *)count += program != NULL;
}

static void objects_and_libraries_link_by_way_of_their_binaries(void **state) {
    const rig *t = *state;
    cl_program tables = given_object(t,
                                     "static int own(void) { return N; }\n"
                                     "constant int table[] = {10, 20};\n"
                                     "inline int twice(int x) { return 2 * x; }\n"
                                     "int hundreds(void) { return twice(own()); }",
                                     "-DN=100");
    cl_program helpers = given_object(t,
                                      "extern constant int table[];\n"
                                      "constant int *constant second = table + 1;\n"
                                      "typedef struct { int a; char b; } pair;\n"
                                      "__attribute__((weak)) int spare(void) { return 0; }\n"
                                      "int sum(pair p) { return p.a + p.b + spare(); }\n"
                                      "kernel void add(global int *o) { *o += 10000; }",
                                      NULL);
    cl_program library =
        when_linking(t, reloaded(t, tables, CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT), helpers,
                     "-create-library -enable-link-options", CL_SUCCESS);
    cl_int status;
    assert_null(clCreateKernel(library, "add", &status));
    assert_int_equal(status, CL_INVALID_PROGRAM_EXECUTABLE);

    cl_program headers[] = {
        given_source(t, "#include \"pair.h\"\nextern constant int table[2], *constant second;\n"
                        "int hundreds(void), sum(pair); kernel void add(global int *);"),
        given_source(t, "typedef struct { int a; char b; } pair;"),
        given_source(t, "#error the first header of a name counts")};
    cl_program entry = given_source(
        t, "#include \"lib/all.h\"\n"
           "static int own(void) { return N; }\n"
           "inline int twice(int x) { return 2 * x; }\n"
           "int spare(void) { return 50000; }\n"
           "kernel void k(global int *o) {\n"
           "    *o = twice(own()) + hundreds() + table[*o] + second[*o] + sum((pair){3, 4}) +\n"
           "         (second == table + 1);\n"
           "    add(o);\n"
           "}");
    int calls = 0;
    expect_ok(clCompileProgram(entry, 1, &t->device, "-DN=1000", 3, headers,
                               (const char *[]){"lib/all.h", "lib/pair.h", "lib/pair.h"},
                               count_call, &calls));
    for (size_t i = 0; i < 3; i++)
        expect_ok(clReleaseProgram(headers[i]));
    cl_program inputs[] = {entry, reloaded(t, library, CL_PROGRAM_BINARY_TYPE_LIBRARY)};
    cl_program whole = clLinkProgram(t->context, 1, &t->device, "-cl-no-signed-zeroes", 2, inputs,
                                     count_call, &calls, &status);
    expect_ok(status);
    assert_int_equal(calls, 2);
    expect_ok(clReleaseProgram(inputs[0]) | clReleaseProgram(inputs[1]));
    assert_int_equal(build(whole, NULL), CL_INVALID_OPERATION);
    whole = reloaded(t, whole, CL_PROGRAM_BINARY_TYPE_EXECUTABLE);
    assert_int_equal(compile(whole, NULL), CL_INVALID_OPERATION);
    expect_ok(build(whole, NULL));
    expect_result(t, whole, 62238);
}

#define OVERLOADS                                                 \
    "typedef struct { int a; } s; typedef struct { int a; } t;\n" \
    "#define OVERLOADED(type) __attribute__((overloadable)) int f(type *p)\n"

/* Each digit of the result is 1 if its name is bound rightly. */
static void each_name_is_bound_to_its_own_definition(void **state) {
    const rig *t = *state;
    cl_program first =
        given_object(t,
                     OVERLOADS "inline OVERLOADED(s) { return 1; }\n"
                               "inline int weak(void) { return 2; }\n"
                               "inline int external(void) { return 2; }\n"
                               "inline int declared(void) { return 2; }\n"
                               "int target(void) { return 1; } int label(void) { return 2; }\n"
                               "constant int one = 1; constant int other = 2;\n"
                               "int relaxed(void) { return abs(-1); }",
                     "-cl-fast-relaxed-math");
    cl_program second =
        given_object(t,
                     OVERLOADS "OVERLOADED(t) { return 2; }\n"
                               "__attribute__((weak)) int weak(void) { return 1; }\n"
                               "inline int declared(void) { return 1; } int declared(void);\n"
                               "extern inline int external(void) { return 1; }",
                     NULL);
    cl_program entry = given_object(
        t,
        OVERLOADS
        "OVERLOADED(s); int weak(void), external(void), label(void) __asm__(\"target\");\n"
        "extern constant int other __asm__(\"one\");\n"
        "kernel void k(global int *o) {\n"
        "    __auto_type a = (s){abs(-1)};\n"
        "    const __auto_type p = &a;\n"
        "    __auto_type copy = *p;\n"
        "    int absent(void), declared(void);\n"
        "    p->a = 1 ? 2 : absent();\n"
        "    *o = f(p) + 10 * weak() + 100 * external() + 1000 * label() + 10000 * other +\n"
        "         100000 * copy.a + 1000000 * declared();\n"
        "}",
        NULL);
    cl_program library = when_linking(t, first, second, "-create-library", CL_SUCCESS);
    expect_result(t, when_linking(t, library, entry, NULL, CL_SUCCESS), 1111111);
}

static void each_step_has_its_own_errors(void **state) {
    const rig *t = *state;
    cl_program program = given_source(t, "int f(void) { return x; }");
    assert_int_equal(compile(program, "-nonsense"), CL_INVALID_COMPILER_OPTIONS);
    assert_int_equal(compile(program, NULL), CL_COMPILE_PROGRAM_FAILURE);
    assert_int_equal(clCompileProgram(program, 0, NULL, NULL, 1, &program, NULL, NULL, NULL),
                     CL_INVALID_VALUE);
    expect_failure(t, program, "'x' is not declared");

    static const char calling[] = "int f(void);" STORING(f());
    assert_null(when_linking(t, given_object(t, "", NULL), given_source(t, ""), NULL,
                             CL_INVALID_OPERATION));
    assert_null(when_linking(t, given_object(t, "", NULL), NULL, "-enable-link-options",
                             CL_INVALID_LINKER_OPTIONS));
    expect_failure(
        t, when_linking(t, given_object(t, calling, NULL), NULL, NULL, CL_LINK_PROGRAM_FAILURE),
        "'f' is declared, but never defined");
    expect_failure(t,
                   when_linking(t, given_object(t, calling, NULL), given_object(t, calling, NULL),
                                "-create-library", CL_LINK_PROGRAM_FAILURE),
                   "'k' in unit 2 repeats");
}

static void a_binary_needs_none_of_its_files(void **state) {
    const rig *t = *state;
    static const char *const files[][2] = {{"v.h", "#pragma once\nenum { V = 3 };"},
                                           {"d/v.h", "enum { W = 4 };"},
                                           {"d/u.h", "#include \"v.h\"\n#include \"../v.h\""},
                                           {"asked.h", ""}};
    char folder[] = "binary-XXXXXX";
    assert_non_null(mkdtemp(folder));
    assert_int_equal(chdir(folder), 0);
    assert_int_equal(mkdir("d", 0700), 0);
    for (size_t i = 0; i < 4; i++) {
        FILE *file = fopen(files[i][0], "w");
        assert_non_null(file);
        fputs(files[i][1], file);
        fclose(file);
    }
    cl_program program =
        given_source(t, "#include \"v.h\"\n#include <u.h>\n"
                        "#if __has_include(\"asked.h\") && !__has_include(\"later.h\")\n" STORING(
                            V + W) "\n#endif");
    expect_ok(build(program, "-I d"));
    program = reloaded(t, program, CL_PROGRAM_BINARY_TYPE_EXECUTABLE);
    assert_int_equal(
        rename("d/v.h", "v.h") | rename("asked.h", "later.h") | unlink("d/u.h") | rmdir("d"), 0);
    cl_int status = build(program, NULL);
    assert_int_equal(unlink("v.h") | unlink("later.h"), 0);
    assert_int_equal(chdir(".."), 0);
    assert_int_equal(rmdir(folder), 0);
    expect_ok(status);
    expect_result(t, program, 7);
}

/* These bytes must never change. */
static const char first_format[] = "QUOIN-CL 1\n-DV=7\0" STORING(V);
/* clang-format off */
static const char second_format[] =
    "QUOIN-CL 2\n" "\4\0\0\0" "\2\0\0\0"
    "-I d\0" "#include <v.h>\n#include \"w.h\"\nint f(void) { return V + W; }\0" "\2\0\0\0"
        "\1\0\0\0" "d/v.h\0" "#define V 4\0"
        "\0\0\0\0" "w.h\0" "#define W 3\0"
    "\0" "int f(void); " STORING(f()) "\0" "\0\0\0\0"
    "\xb7\xcb\xb4\xce\x4b\xd1\x0c\x72";
/* clang-format on */

static void binaries_of_every_format_load(void **state) {
    const rig *t = *state;
    cl_program programs[] = {when_loading(t, first_format, sizeof first_format, CL_SUCCESS),
                             when_loading(t, second_format, sizeof second_format - 1, CL_SUCCESS)};
    for (size_t i = 0; i < 2; i++) {
        expect_ok(build(programs[i], NULL));
        expect_result(t, programs[i], 7);
    }
}

/* Gives the bytes a right checksum, in their last eight. */
static void sign(unsigned char *bytes, size_t size) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < size - 8; i++)
        hash = (hash ^ bytes[i]) * UINT64_C(0x100000001b3);
    for (size_t i = 0; i < 8; i++)
        bytes[size - 8 + i] = (unsigned char)(hash >> 8 * i);
}

static void a_cut_or_damaged_binary_is_refused(void **state) {
    const rig *t = *state;
    unsigned char bytes[sizeof second_format - 1];
    for (size_t size = 1; size < sizeof first_format; size++)
        assert_null(when_loading(t, first_format, size, CL_INVALID_BINARY));
    for (size_t i = 0; i < sizeof bytes; i++) {
        memcpy(bytes, second_format, sizeof bytes);
        assert_null(when_loading(t, bytes, i, i ? CL_INVALID_BINARY : CL_INVALID_VALUE));
        bytes[i] ^= 3;
        assert_null(when_loading(t, bytes, sizeof bytes, CL_INVALID_BINARY));
        if (i >= 8) {
            sign(bytes, i);
            assert_null(when_loading(t, bytes, i, CL_INVALID_BINARY));
        }
    }
    for (size_t i = 11; i < 19; i++) { /* the type, and the count of units */
        memcpy(bytes, second_format, sizeof bytes);
        bytes[i] = 0xff;
        sign(bytes, sizeof bytes);
        assert_null(when_loading(t, bytes, sizeof bytes, CL_INVALID_BINARY));
    }
}

static void a_kernel_past_a_limit_fails_the_build(void **state) {
    const rig *t = *state;
    static const char *const cases[][2] = {
        {"kernel void k(global int *o) { local int a[1 << 24]; a[*o] = 1; *o = a[o[1]]; }",
         "bytes of local memory"},
        {"kernel void k(global int *o) { int a[1 << 26]; a[*o] = 1; *o = a[o[1]]; }",
         "bytes of private memory"},
        {"struct s { int a[1 << 20]; }; kernel void k(global int *o, struct s v) { *o = v.a[*o]; }",
         "the arguments of kernel 'k' pass the limit"},
        {"kernel __attribute__((reqd_work_group_size(256, 256, 1))) void k(void) {}",
         "its group size is"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        cl_program program = given_source(t, cases[i][0]);
        assert_int_equal(build(program, NULL), CL_BUILD_PROGRAM_FAILURE);
        expect_failure(t, program, cases[i][1]);
    }
    expect_failure(
        t, when_linking(t, given_object(t, cases[0][0], NULL), NULL, NULL, CL_LINK_PROGRAM_FAILURE),
        "kernel 'k'");
}

static void a_kernel_tells_its_attributes_and_its_group_size(void **state) {
    const rig *t = *state;
    cl_program program = given_source(
        t,
        "__attribute__((vec_type_hint( unsigned int ))) kernel void k(global int *);\n"
        "__attribute__((work_group_size_hint(8, 1, 1), reqd_work_group_size(4, 2, 1)))\n" STORING(
            7));
    expect_ok(build(program, ""));
    cl_kernel kernel = clCreateKernel(program, "k", NULL);
    char text[128];
    size_t items;
    expect_ok(clGetKernelInfo(kernel, CL_KERNEL_ATTRIBUTES, sizeof text, text, NULL));
    assert_string_equal(
        text,
        "reqd_work_group_size(4,2,1) work_group_size_hint(8,1,1) vec_type_hint(unsigned int)");
    expect_ok(clGetKernelWorkGroupInfo(kernel, NULL, CL_KERNEL_WORK_GROUP_SIZE, sizeof items,
                                       &items, NULL));
    assert_int_equal(items, 8);
    assert_int_equal(clGetKernelArgInfo(kernel, 0, CL_KERNEL_ARG_NAME, sizeof text, text, NULL),
                     CL_KERNEL_ARG_INFO_NOT_AVAILABLE);
    assert_int_equal(build(program, NULL), CL_INVALID_OPERATION);
    expect_ok(clReleaseKernel(kernel));

    expect_ok(build(program, "-cl-kernel-arg-info"));
    kernel = clCreateKernel(program, "k", NULL);
    expect_ok(clGetKernelArgInfo(kernel, 0, CL_KERNEL_ARG_NAME, sizeof text, text, NULL));
    assert_string_equal(text, "o");
    expect_ok(clReleaseKernel(kernel));
    expect_ok(clReleaseProgram(program));
}

#define SIZED(name) "kernel __attribute__((reqd_work_group_size(3, 1, 1))) void " #name "(void) {}"

/* The CPU's compiler is a child process. */
static void taking_all_of_many_kernels_compiles_none(void **state) {
    cl_program program = given_source(*state, SIZED(a) SIZED(b) SIZED(c) SIZED(d) SIZED(e));
    expect_ok(build(program, NULL));
    cl_kernel kernels[5];
    struct rusage before, after;
    getrusage(RUSAGE_CHILDREN, &before);
    expect_ok(clCreateKernelsInProgram(program, 5, kernels, NULL));
    getrusage(RUSAGE_CHILDREN, &after);
    assert_int_equal(after.ru_minflt, before.ru_minflt);
    for (size_t i = 0; i < 5; i++)
        expect_ok(clReleaseKernel(kernels[i]));
    expect_ok(clReleaseProgram(program));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(objects_and_libraries_link_by_way_of_their_binaries),
        cmocka_unit_test(each_name_is_bound_to_its_own_definition),
        cmocka_unit_test(each_step_has_its_own_errors),
        cmocka_unit_test(a_binary_needs_none_of_its_files),
        cmocka_unit_test(binaries_of_every_format_load),
        cmocka_unit_test(a_cut_or_damaged_binary_is_refused),
        cmocka_unit_test(a_kernel_past_a_limit_fails_the_build),
        cmocka_unit_test(taking_all_of_many_kernels_compiles_none),
        cmocka_unit_test(a_kernel_tells_its_attributes_and_its_group_size),
    };
    return rig_run(tests, sizeof tests / sizeof *tests);
}
