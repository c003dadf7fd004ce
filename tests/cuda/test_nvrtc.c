/* NVIDIA's compiler accepts what Quoin emits. Needs NVRTC, but no GPU. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "backend/cuda/nvrtc.h"
#include "backend/cuda/registers.h"
#include "compiler/compiler.h"
#include "testing.h"

enum { ANY_DRIVER = 20000, FUTURE_CAPABILITY = 990 };

static void expect_no_error(quoin_error *error, const char *what) {
    if (error)
        fail_msg("%s: %s", what, quoin_error_message(error));
}

typedef void inspector(const quoin_manifest *manifest, const quoin_text *binary);

static void expect_kernel_compiles(const quoin_unit *unit, size_t kernel, const quoin_nvrtc *nvrtc,
                                   uint32_t flags, inspector *inspect) {
    const char *name = quoin_unit_kernel_name(unit, kernel);
    /* The variants with flags are the fully checked ones. */
    quoin_variant variant = {{48, 2, 1}, flags, .proved = flags ? 0 : QUOIN_ALL_CLAIMS};
    quoin_manifest manifest;
    expect_no_error(quoin_unit_describe(unit, kernel, &manifest), name);
    if (manifest.required_group_size[0])
        memcpy(variant.group_size, manifest.required_group_size, sizeof variant.group_size);
    quoin_arena_release(&manifest.arena);

    quoin_text source = {0}, binary = {0};
    expect_no_error(quoin_unit_compile(unit, kernel, &variant, &source, &manifest), name);
    assert_null(strstr(source.data, "#include"));
    quoin_pipeline_desc desc = {.entry = QUOIN_ABI_ENTRY, .manifest = &manifest};
    expect_no_error(quoin_nvrtc_compile(nvrtc, &desc, source.data, &binary), name);
    if (nvrtc->makes_ptx)
        assert_contains(binary.data, ".entry");
    else
        assert_memory_equal(binary.data, "\177ELF", 4);
    if (inspect)
        inspect(&manifest, &binary);
    quoin_text_release(&source);
    quoin_text_release(&binary);
    quoin_arena_release(&manifest.arena);
}

static void inspect_unit(const char *file, quoin_unit_desc desc, uint32_t capability,
                         uint32_t flags, inspector *inspect) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s.cl", QUOIN_SOURCE_DIR, file);
    quoin_nvrtc nvrtc;
    expect_no_error(quoin_nvrtc_find(ANY_DRIVER, capability, &nvrtc), file);
    desc.path = path;
    desc.target = quoin_cuda_target(&nvrtc, true);
    quoin_unit *unit;
    expect_no_error(quoin_unit_create(&desc, &unit), file);
    assert_true(quoin_unit_kernel_count(unit) > 0);
    for (size_t kernel = 0; kernel < quoin_unit_kernel_count(unit); kernel++)
        expect_kernel_compiles(unit, kernel, &nvrtc, flags, inspect);
    quoin_unit_destroy(unit);
}

static void inspect_file(const char *file, const char *options, uint32_t capability, uint32_t flags,
                         inspector *inspect) {
    inspect_unit(file, (quoin_unit_desc){.options = options}, capability, flags, inspect);
}

static void expect_file_compiles(const char *file, const char *options, uint32_t capability,
                                 uint32_t flags) {
    inspect_file(file, options, capability, flags, NULL);
}

static void the_conformance_kernels_compile(void **state) {
    (void)state;
    expect_file_compiles("tests/conformance/plain_c", NULL, 90, 0);
    expect_file_compiles("tests/conformance/beyond_c", "-D FROM_OPTIONS=7", 90, 0);
    expect_file_compiles("tests/conformance/math", NULL, 90, 0);
    expect_file_compiles("tests/conformance/memory", NULL, 90, 0);
    expect_file_compiles("tests/conformance/groups", NULL, 90, 0);
    expect_file_compiles("tests/conformance/bounds", NULL, 90, 0);
    expect_file_compiles("tests/conformance/calls", "-D TREE=tree16", 90, 0);
    inspect_unit("tests/conformance/misaligned", (quoin_unit_desc){.checks = QUOIN_CHECKS_CONTAIN},
                 90, 0, NULL);
}

static void other_variants_compile_for_other_gpus(void **state) {
    (void)state;
    expect_file_compiles("tests/conformance/groups", NULL, 75,
                         QUOIN_VARIANT_LARGE | QUOIN_VARIANT_INDIRECT);
    expect_file_compiles("tests/cuda/emitted", "-cl-fast-relaxed-math", 80,
                         QUOIN_VARIANT_ORIGIN | QUOIN_VARIANT_ALIASED);
    expect_file_compiles("tests/gpu/control", NULL, 80, 0);
    expect_file_compiles("tests/builtins/prefetch", NULL, 80, 0);
    expect_file_compiles("kernels/tile_matmul", "-D WIDE -D INPUT=bfloat", 89, 0);
    expect_file_compiles("tests/conformance/bounds", NULL, FUTURE_CAPABILITY, 0);
}

static void products_compile_for_other_gpus(void **state) {
    (void)state;
    expect_file_compiles("examples/matrices/attention", "-D T=bfloat", 75, QUOIN_VARIANT_INDIRECT);
    expect_file_compiles("examples/matrices/attention", "-D HEAD=128", 80, 0);
    expect_file_compiles("examples/matrices/products", "-D T=float -quoin-tf32 -quoin-stages=2", 89,
                         0);
    expect_file_compiles("tests/cuda/unfetched", NULL, 90, 0);
}

/* Runs NVIDIA's disassembler. Gives its output, for pclose. */
static FILE *disassemble(const char *argument) {
    char command[256];
    snprintf(command, sizeof command,
             "PATH=\"$PATH:${CUDA_HOME:-/usr/local/cuda}/bin\" nvdisasm -c %s 2>&1", argument);
    FILE *output = popen(command, "r"); /* NOLINT(cert-env33-c) */
    assert_non_null(output);
    return output;
}

static bool has_disassembler(void) {
    FILE *output = disassemble("--version");
    while (fgetc(output) != EOF)
        continue;
    return pclose(output) == 0;
}

/* What a listing has shown so far. */
typedef struct listing {
    int looks;        /* long loops let each of two paths read a word of the control block first */
    char access[256]; /* the first of any other memory */
    int labels[1024]; /* by number: 1 once a branch names it, and 2 once it is passed */
    int open_branches, prefetches;
} listing;

static void read_instruction(listing *seen, const char *line) {
    static const char *const accesses[] = {" LDG",  " LD.", " ST.", " STG",
                                           " ATOM", " RED", " CALL"};
    seen->prefetches += strstr(line, " UBLKPF") != NULL;
    const char *label = strstr(line, ".L_x_");
    size_t number = label ? strtoul(label + strlen(".L_x_"), NULL, 10) : SIZE_MAX;
    if (number < QUOIN_COUNT(seen->labels) && label == line) {
        seen->open_branches -= seen->labels[number] == 1;
        seen->labels[number] = 2;
    } else if (number < QUOIN_COUNT(seen->labels) && strstr(line, " BRA") &&
               !seen->labels[number]) {
        seen->open_branches++;
        seen->labels[number] = 1;
    } else if (seen->looks && strstr(line, " LDG.E.STRONG.SM")) {
        seen->looks--;
        return;
    }
    for (size_t i = 0; i < QUOIN_COUNT(accesses) && !*seen->access; i++)
        if (strstr(line, accesses[i]))
            snprintf(seen->access, sizeof seen->access, "%s", line);
}

/* The wait is the last ACQBULK. */
static listing list_up_to_wait(const quoin_manifest *manifest, const quoin_text *binary) {
    char path[] = "/tmp/quoin-cubin-XXXXXX";
    int file = mkstemp(path);
    assert_int_equal(write(file, binary->data, binary->size), binary->size);
    close(file);

    listing seen = {.looks = manifest->flags & QUOIN_MANIFEST_LONG_LOOPS ? 2 : 0};
    listing at_wait = {.access = "its end"};
    FILE *output = disassemble(path);
    for (char line[sizeof seen.access]; fgets(line, sizeof line, output);) {
        read_instruction(&seen, line);
        if (strstr(line, " ACQBULK"))
            at_wait = seen;
    }
    int status = pclose(output);
    unlink(path);
    assert_int_equal(status, 0);
    return at_wait;
}

/* No branch may lead around the wait. */
static void expect_wait_before_loads(const quoin_manifest *manifest, const quoin_text *binary) {
    listing at_wait = list_up_to_wait(manifest, binary);
    if (*at_wait.access || at_wait.open_branches)
        fail_msg("'%s' does not wait before %s", manifest->name,
                 *at_wait.access ? at_wait.access : "a branch");
}

static void expect_prefetch_before_wait(const quoin_manifest *manifest, const quoin_text *binary) {
    assert_true(list_up_to_wait(manifest, binary).prefetches > 0);
    expect_wait_before_loads(manifest, binary);
}

static void no_load_precedes_the_wait_for_the_previous_kernel(void **state) {
    (void)state;
    if (!has_disassembler()) {
        print_message("skipped, as nvdisasm is not installed\n");
        skip();
    }
    inspect_file("tests/conformance/endless", NULL, 90, 0, expect_wait_before_loads);
    inspect_file("kernels/add", NULL, 90, QUOIN_VARIANT_INDIRECT, expect_wait_before_loads);
    inspect_file("kernels/add", "-D WIDE", 90, 0, expect_wait_before_loads);
    inspect_file("kernels/softmax", "-D WIDE", 90, 0, expect_wait_before_loads);
    inspect_file("tests/builtins/prefetch", NULL, 90, 0, expect_prefetch_before_wait);
}

static void expect_no_block_within_reach(const quoin_manifest *manifest, const quoin_text *binary) {
    quoin_cubin_usage usage = quoin_cubin_usage_of(binary->data, binary->size);
    assert_in_range(usage.registers, 8, 255);
    assert_int_equal(usage.stack_bytes, 0);
    assert_int_equal(
        quoin_cuda_blocks_within_reach(usage.registers, manifest->variant.group_size[0], false), 0);
    for (size_t size = 0; size < binary->size; size += 61)
        assert_true(quoin_cubin_usage_of(binary->data, size).registers <= usage.registers);
}

static void a_kernel_does_not_lose_a_resident_block_by_a_few_registers(void **state) {
    (void)state;
    assert_int_equal(quoin_cuda_blocks_within_reach(50, 256, false), 5);
    assert_int_equal(quoin_cuda_blocks_within_reach(35, 256, false), 8);
    assert_int_equal(quoin_cuda_blocks_within_reach(47, 256, false), 0);
    assert_int_equal(quoin_cuda_blocks_within_reach(74, 256, false), 0);
    assert_int_equal(quoin_cuda_blocks_within_reach(25, 256, false), 0);
    assert_int_equal(quoin_cuda_blocks_within_reach(59, 256, false), 0);
    assert_int_equal(quoin_cuda_blocks_within_reach(59, 256, true), 5);
    assert_int_equal(quoin_cuda_blocks_within_reach(40, 256, true), 0);
    inspect_file("kernels/scan", "-D WIDE", 90, 0, expect_no_block_within_reach);
    inspect_file("kernels/transpose", "-D WIDE", 90, 0, expect_no_block_within_reach);
}

/* The second instruction must wait if its sums were touched after the first. */
static void the_assembler_is_heard_when_it_serializes_products(void **state) {
    (void)state;
    quoin_nvrtc nvrtc;
    expect_no_error(quoin_nvrtc_find(ANY_DRIVER, 90, &nvrtc), "finding NVRTC");
    if (!(quoin_cuda_target(&nvrtc, true).features & QUOIN_TARGET_WARP_GROUPS)) {
        puts("skipped: this NVRTC is too old for Hopper's products");
        skip();
    }
    for (int touches = 0; touches < 2; touches++) {
        quoin_text source = {0}, binary = {0}, warning = {0};
        quoin_text_format(
            &source,
            "#define STEP asm volatile(\"wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 \"\\\n"
            "    \"{%%0, %%1, %%2, %%3}, %%4, %%4, 1, 1, 1, 0, 0;\"\\\n"
            "    : \"+f\"(x.x), \"+f\"(x.y), \"+f\"(x.z), \"+f\"(x.w) : \"l\"(panel));\n"
            "extern \"C\" __global__ void f(float4 *y, unsigned long long panel) {\n"
            "    float4 x = *y;\n"
            "    asm volatile(\"wgmma.fence.sync.aligned;\");\n"
            "    STEP %s STEP\n"
            "    asm volatile(\"wgmma.commit_group.sync.aligned;\");\n"
            "    asm volatile(\"wgmma.wait_group.sync.aligned 0;\" ::: \"memory\");\n"
            "    *y = x;\n"
            "}",
            touches ? "x.x *= 2;" : "");
        quoin_manifest manifest = {.flags = QUOIN_MANIFEST_PRODUCTS};
        quoin_pipeline_desc desc = {.manifest = &manifest, .warning = &warning};
        expect_no_error(quoin_nvrtc_compile(&nvrtc, &desc, source.data, &binary), "compiling");
        if (touches)
            assert_contains(quoin_text_string(&warning), "are serialized due to");
        else
            assert_int_equal(warning.size, 0);
        quoin_text_release(&source);
        quoin_text_release(&binary);
        quoin_text_release(&warning);
    }
}

/* Only the kernel "sums" has sums of 32 bits. */
static void expect_no_dot_product(const quoin_manifest *manifest, const quoin_text *ptx) {
    if (!strcmp(manifest->name, "disguised"))
        assert_true(!strstr(ptx->data, "dp2a") && !strstr(ptx->data, "dp4a"));
}

static void a_sum_of_64_bits_is_not_computed_in_32(void **state) {
    (void)state;
    inspect_file("tests/conformance/sums", NULL, FUTURE_CAPABILITY, 0, expect_no_dot_product);
}

static void a_mistake_in_native_source_is_quoted(void **state) {
    (void)state;
    quoin_nvrtc nvrtc;
    expect_no_error(quoin_nvrtc_find(ANY_DRIVER, 90, &nvrtc), "finding NVRTC");
    quoin_text binary = {0};
    quoin_error *error = quoin_nvrtc_compile(&nvrtc, &(quoin_pipeline_desc){.entry = "f"},
                                             "__global__ void f() {\n nonsense = 1; }", &binary);
    assert_int_equal(quoin_error_code(error), QUOIN_COMPILE_FAILED);
    assert_contains(quoin_error_message(error), "(2)");
    assert_contains(quoin_error_message(error), "nonsense");
    quoin_error_release(error);
}

static quoin_error *try_native(const quoin_nvrtc *nvrtc, const char *source) {
    quoin_text binary = {0};
    quoin_error *error = quoin_nvrtc_compile(nvrtc, &(quoin_pipeline_desc){0}, source, &binary);
    quoin_text_release(&binary);
    return error;
}

static void native_source_can_include_libcudacxx(void **state) {
    (void)state;
    quoin_nvrtc nvrtc;
    expect_no_error(quoin_nvrtc_find(ANY_DRIVER, 90, &nvrtc), "finding NVRTC");
    quoin_error *absence = try_native(&nvrtc, "#if !__has_include(<cccl/cuda/std/cstdint>) && "
                                              "    !__has_include(<cuda/std/cstdint>)\n"
                                              "#error\n"
                                              "#endif");
    if (absence) {
        quoin_error_release(absence);
        puts("skipped: libcu++ is not installed beside NVRTC");
        skip();
    }
    expect_no_error(try_native(&nvrtc, "#include <cuda/std/cstdint>\n"
                                       "__global__ void f(cuda::std::int32_t *x) { *x = 1; }"),
                    "including it");
}

int main(int argc, char **argv) {
    quoin_nvrtc nvrtc;
    quoin_error *absence = quoin_nvrtc_find(ANY_DRIVER, 90, &nvrtc);
    if (absence) {
        printf("skipped: %s\n", quoin_error_message(absence));
        quoin_error_release(absence);
        return 77;
    }
    puts(nvrtc.toolchain);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_conformance_kernels_compile),
        cmocka_unit_test(no_load_precedes_the_wait_for_the_previous_kernel),
        cmocka_unit_test(a_kernel_does_not_lose_a_resident_block_by_a_few_registers),
        cmocka_unit_test(the_assembler_is_heard_when_it_serializes_products),
        cmocka_unit_test(a_sum_of_64_bits_is_not_computed_in_32),
        cmocka_unit_test(a_mistake_in_native_source_is_quoted),
        cmocka_unit_test(native_source_can_include_libcudacxx),
    };
    const struct CMUnitTest long_tests[] = {
        cmocka_unit_test(other_variants_compile_for_other_gpus),
        cmocka_unit_test(products_compile_for_other_gpus),
    };
    if (argc > 1 && !strcmp(argv[1], "other-gpus"))
        return cmocka_run_group_tests(long_tests, NULL, NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
