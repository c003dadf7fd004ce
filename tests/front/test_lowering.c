/* What the front end puts in a module. The conformance suite runs the results. */
#include "compile.h"
#include "testing.h"

static void given_module(compilation *result, const char *source) {
    compile(result, source, full_target);
    assert_string_equal(result->message, "");
}

/* The nodes of one kind in a block and its blocks; *last is the last of them. */
static size_t find_nodes(const quoin_ir_block *block, quoin_ir_op op, const quoin_ir_node **last) {
    size_t count = 0;
    QUOIN_IR_EACH (node, block) {
        if (node->op == op) {
            *last = node;
            count++;
        }
        count += find_nodes(&node->body, op, last) + find_nodes(&node->otherwise, op, last);
    }
    return count;
}

/* Both look in the source's first function. */
static void expect_count(const char *source, quoin_ir_op op, size_t count) {
    compilation result;
    const quoin_ir_node *last;
    given_module(&result, source);
    assert_int_equal(find_nodes(&result.module.functions.items[0]->body, op, &last), count);
    compilation_release(&result);
}

static void expect_text(const char *source, quoin_ir_op op, const char *text, uint32_t operands) {
    compilation result;
    const quoin_ir_node *last = NULL;
    given_module(&result, source);
    assert_true(find_nodes(&result.module.functions.items[0]->body, op, &last) > 0);
    assert_string_equal(last->text, text);
    assert_int_equal(last->operand_count, operands);
    compilation_release(&result);
}

static void constant_expressions_have_their_values_and_types(void **state) {
    (void)state;
    quoin_text source = read_input("constants.cl");
    compilation result;
    given_module(&result, source.data);
    compilation_release(&result);
    quoin_text_release(&source);
}

static void products_fuse_within_one_expression(void **state) {
    (void)state;
    expect_count("float f(float a) { return a * a + 1 - a * 2; }", QUOIN_OP_FMAD, 2);
    expect_count("void f(float4 a) { a += a * a; }", QUOIN_OP_FMAD, 4);
    expect_count("float f(float a) { float b = a * a; return b + 1; }", QUOIN_OP_FMAD, 0);
    expect_count("float f(float a) { return (a = a * a) + (float)(a * a); }", QUOIN_OP_FMAD, 0);
    expect_count("double f(float a) { return a * a + 1.0; }", QUOIN_OP_FMAD, 0);
}

static void the_contraction_pragma_lasts_to_the_end_of_its_block(void **state) {
    (void)state;
    expect_count("void f(float a) { {\n#pragma OPENCL FP_CONTRACT OFF\n"
                 "a += a * a; a += a * a; } a += a * a; }",
                 QUOIN_OP_FMAD, 1);
}

static void only_variables_whose_address_is_taken_are_in_memory(void **state) {
    (void)state;
    expect_count("void f(int a, int b, int *p) { p = &(a); p = &p[a & b]; }", QUOIN_OP_ALLOCATE, 1);
}

static void a_const_array_that_is_only_indexed_is_a_table(void **state) {
    (void)state;
    expect_count("int f(int i) { const int a[] = {1, 2}; return a[i]; }", QUOIN_OP_STORE, 0);
    expect_count("int f(int i) { const int a[] = {1, i}; return a[i]; }", QUOIN_OP_STORE, 2);
    expect_count("int f(int i) { const int a[] = {1, 2}, *p = &a[i]; return *p; }", QUOIN_OP_STORE,
                 2);
}

static void printf_formats_take_one_number_per_conversion(void **state) {
    (void)state;
    expect_text("void f(float2 a, long b) { printf(\"%5.1v2hlf %ld %hhx%%\", a, b, 1); }",
                QUOIN_OP_PRINT, "%5.1f,%5.1f %d %hhx%%", 4);
    expect_text("void f(void) { printf(\"[%-5s|%4.2s]\", \"a%d\", \"xyz\"); }", QUOIN_OP_PRINT,
                "[a%%d  |  xy]", 0);
    expect_count("void f(int a) { printf(\"%s\", a ? \"yes\" : \"no\"); }", QUOIN_OP_PRINT, 2);
}

static void an_assertion_keeps_its_expression(void **state) {
    (void)state;
    expect_text("void f(int *p) { assert(p[0] <\n    -1); }", QUOIN_OP_FAULT, "p[0] < -1", 1);
}

static void a_kernel_describes_its_parameters(void **state) {
    (void)state;
    compilation result;
    given_module(&result, "typedef struct { long a; char b; } pair;\n"
                          "void helper(void) {}\n"
                          "__attribute__((reqd_work_group_size(8, 4, 1))) kernel void\n"
                          "k(global const float3 *restrict in, local void *scratch, pair p) {}");
    assert_int_equal(result.module.kernels.count, 1);
    const quoin_ir_kernel *kernel = result.module.kernels.items;
    assert_memory_equal(kernel->required_group_size, ((uint32_t[]){8, 4, 1}), 3 * sizeof(uint32_t));
    const quoin_abi_parameter *in = kernel->parameters, *scratch = in + 1, *pair = in + 2;
    assert_string_equal(in->type_name, "float3*");
    assert_true(in->kind == QUOIN_ABI_GLOBAL && in->type == QUOIN_ABI_FLOAT && in->lanes == 3);
    assert_true(in->size == 16 && in->qualifiers == (QUOIN_ABI_CONST | QUOIN_ABI_RESTRICT));
    assert_true(scratch->kind == QUOIN_ABI_LOCAL && scratch->size == 1);
    assert_string_equal(pair->type_name, "pair");
    assert_true(pair->kind == QUOIN_ABI_VALUE && pair->size == 16 && pair->alignment == 8);
    compilation_release(&result);
}

static void a_programs_names_do_not_reach_the_library(void **state) {
    (void)state;
    compilation result;
    given_module(&result, "typedef struct { int a; } x, uint;\n"
                          "void sqrt(x a) {}\n"
                          "#define dot(a, b) broken\n"
                          "float f(float4 v) { float length = 1; return length(v) + length; }");
    compilation_release(&result);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constant_expressions_have_their_values_and_types),
        cmocka_unit_test(products_fuse_within_one_expression),
        cmocka_unit_test(the_contraction_pragma_lasts_to_the_end_of_its_block),
        cmocka_unit_test(only_variables_whose_address_is_taken_are_in_memory),
        cmocka_unit_test(a_const_array_that_is_only_indexed_is_a_table),
        cmocka_unit_test(printf_formats_take_one_number_per_conversion),
        cmocka_unit_test(an_assertion_keeps_its_expression),
        cmocka_unit_test(a_kernel_describes_its_parameters),
        cmocka_unit_test(a_programs_names_do_not_reach_the_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
