/* scenarios_of_programs.c: compiling, and what needs no device. */
#include <quoin/ops.h>

#include "scenarios.h"

static void compile(quoin_device *device, tally *counts) {
    quoin_stream *stream = quoin_device_stream(device);
    kernels k = {.set = kernel_from(device, usual, "set")};
    quoin_buffer *out = quoin_buffer_create(stream, &zeros);
    when_set(stream, k, out, 5);
    check_words(counts, stream, out, 5);
    QUOIN_RELEASE(k.set, out);
}

static void ask(quoin_device *device, tally *counts) {
    (void)device;
    for (quoin_output output = QUOIN_OUTPUT_NONE; output <= QUOIN_OUTPUT_IR; output++) {
        quoin_translation *translation;
        const quoin_translation_desc desc = {
            .output = output,
            .kernel = "combine",
            .ir_after = output == QUOIN_OUTPUT_IR ? "all" : NULL,
            .flags = output == QUOIN_OUTPUT_CUDA ? QUOIN_TRANSLATE_EXPLAIN : 0};
        if (succeeded(counts, quoin_translate(&usual, &desc, &translation)))
            assert_int_equal(!*quoin_translation_text(translation), output == QUOIN_OUTPUT_NONE);
        quoin_translation_release(translation);
    }
    quoin_cache_info info;
    succeeded(counts, quoin_cache_describe(QUOIN_SOURCE_DIR "/tests/cache/format-1", &info));
    succeeded(counts, quoin_cache_clear(QUOIN_SOURCE_DIR "/tests/cache/absent"));
}

static void find_devices(quoin_device *device, tally *counts) {
    quoin_device_entry entries[8];
    assert_true(quoin_device_list(entries, QUOIN_COUNT(entries)) > 0);
    quoin_device_info info;
    char text[512];
    if (succeeded(counts, quoin_device_query("cpu", &info, text, sizeof text)))
        assert_string_equal(info.backend, "cpu");
    succeeded(counts, quoin_device_open(&(quoin_device_desc){.name = "cpu"}, &device));
    quoin_device_release(device);
}

/* Only unrolling shows that `in` is not written, so the CPU describes this kernel twice. */
static void describe_twice(quoin_device *device, tally *counts) {
    const char *source = "kernel void k(global uint *out, global uint *in) {"
                         "    _Pragma(\"unroll\") for (uint i = 0; i < 24; i++)"
                         "        (i < 23 || i % 2 ? out : in)[i] = in[i];"
                         "}";
    quoin_kernel *kernel = kernel_from(device, (quoin_program_desc){.source = source}, "k");
    if (succeeded(counts, quoin_kernel_check(kernel)))
        assert_int_equal(quoin_kernel_parameter(kernel, 1)->role, QUOIN_ROLE_IN);
    quoin_kernel_release(kernel);
}

static void link_and_prepare(quoin_device *device, tally *counts) {
    const quoin_program_desc units[] = {
        {.source = "#include <f.h>\nkernel void k(global int *out) { *out = f(); }",
         .headers = &(quoin_header){.name = "f.h", .source = "int f(void);"},
         .header_count = 1},
        {.source = "int f(void) { return 1; }"}};
    quoin_program *program = quoin_program_link(device, units, QUOIN_COUNT(units));
    quoin_kernel *kernel = NULL;
    bool is_ready = succeeded(counts, quoin_program_prepare(program, &kernel));
    assert_int_equal(kernel != NULL, is_ready);
    assert_true(!is_ready || !*quoin_program_log(program));
    QUOIN_RELEASE(program, kernel);
}

static void list_headers(quoin_device *device, tally *counts) {
    quoin_program *program = quoin_program_create(
        device, &(quoin_program_desc){.source = "#include <f.h>\n#include \"kernels.cl\"",
                                      .path = QUOIN_SOURCE_DIR "/tests/runtime/part.cl",
                                      .headers = &(quoin_header){.name = "f.h", .source = ""},
                                      .header_count = 1,
                                      .flags = QUOIN_PROGRAM_PART});
    if (succeeded(counts, quoin_program_check(program)))
        assert_true(quoin_program_header(program, 1) && !quoin_program_header(program, 2));
    quoin_program_release(program);
}

static void compile_ahead(quoin_device *device, tally *counts) {
    const char *source = "__attribute__((reqd_work_group_size(32, 1, 1)))"
                         "kernel void k(global uint *out) { out[get_global_id(0)] = 8; }";
    quoin_stream *stream = quoin_device_stream(device);
    quoin_kernel *kernel = kernel_from(device, (quoin_program_desc){.source = source}, "k");
    quoin_buffer *out = quoin_buffer_create(stream, &zeros);
    const quoin_launch_desc launch = {QUOIN_ITEMS(WORDS), QUOIN_ARGS(out)};
    const quoin_kernel_launch twice[] = {{.kernel = kernel, &launch}, {.kernel = kernel, &launch}};
    succeeded(counts, quoin_kernel_prepare(kernel));
    succeeded(counts,
              quoin_precompile(device, &(quoin_precompile_desc){twice, 2, .any_arguments = true}));
    check_words(counts, stream, out, 0);
    quoin_launch(stream, kernel, &launch);
    check_words(counts, stream, out, 8);
    QUOIN_RELEASE(kernel, out);
}

/* test_operations.c sweeps them all, once they are loaded. */
static void load_an_operation(quoin_device *device, tally *counts) {
    quoin_stream *stream = quoin_device_stream(device);
    quoin_ops *ops = quoin_ops_create(device, NULL);
    quoin_buffer *y = quoin_tensor_create(
        stream, &(quoin_tensor_desc){QUOIN_TYPE_UINT, QUOIN_SHAPE(4), .zeroed = true});
    quoin_ops_random(ops, stream, y, &(quoin_random_desc){.distribution = QUOIN_RANDOM_BITS});
    uint32_t first;
    if (succeeded(counts, quoin_read(stream, y, 0, &first, sizeof first)))
        assert_int_equal(first, 0x6627e8d5); /* Philox's published answer for zeros */
    QUOIN_RELEASE(ops, y);
}

const scenario scenarios_of_programs[] = {
    {SCENARIO(compile), {.cache_dir = ""}},
    {SCENARIO(describe_twice), {.cache_dir = ""}},
    {SCENARIO(link_and_prepare), {.cache_dir = ""}},
    {SCENARIO(list_headers)},
    {SCENARIO(compile_ahead)},
    {SCENARIO(load_an_operation)},
    {SCENARIO(ask)},
    {SCENARIO(find_devices)},
    {0},
};
