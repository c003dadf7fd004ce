#include "backend/cuda/nvrtc.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "backend/cuda/registers.h"
#include "backend/limits.h"
#include "base/abi/cuda.h"
#include "base/alloc.h"

enum { NVRTC_OUT_OF_MEMORY = 1, NVRTC_NO_PROGRAM = 2, NVRTC_NO_BUILTINS = 7 };

/* The IR rounds after every operation, so precise code must not contract a multiply and an add. */
#define PRECISE_OPTIONS "--fmad=false", "--prec-div=true", "--prec-sqrt=true", "--ftz=false"
#define RELAXED_OPTIONS "--fmad=true", "--prec-div=false", "--prec-sqrt=false", "--ftz=true"

/* From the library's folder. Before CUDA 13, each of pip's wheels has a folder of its own. */
static const char *const header_folders[] = {
    "../include",
    "../include/cccl",
    "../../cuda_runtime/include",
    "../../cuda_cccl/include",
    "../../cuda_nvcc/include",
};

/* Hopper's own instructions run on no later GPU, so they cannot go through PTX. */
static bool is_for_hopper(const quoin_nvrtc *nvrtc) {
    return nvrtc->capability == 90 && !nvrtc->makes_ptx;
}

static bool has_warp_groups(const quoin_nvrtc *nvrtc) {
    enum { OLDEST_VERSION = 12030 };
    return is_for_hopper(nvrtc) && nvrtc->version >= OLDEST_VERSION;
}

quoin_target quoin_cuda_target(const quoin_nvrtc *nvrtc, bool encodes_maps) {
    uint32_t hopper = QUOIN_TARGET_WARP_GROUPS | (encodes_maps ? QUOIN_TARGET_TENSOR_MAPS : 0);
    return (quoin_target){
        .kind = QUOIN_TARGET_KIND_CUDA,
        .version = nvrtc->capability,
        .features = QUOIN_TARGET_DOUBLE | QUOIN_TARGET_ATOMIC64 | QUOIN_TARGET_SUB_GROUPS |
                    QUOIN_TARGET_FMA | QUOIN_TARGET_DENORMALS |
                    (nvrtc->capability >= 80 ? QUOIN_TARGET_TILES : 0) |
                    (has_warp_groups(nvrtc) ? hopper : 0),
        .sub_group_size = 32,
    };
}

/* NVRTC's front end and its assembler report a shortage as a mistake in the source. */
static quoin_code code_of(int result, const char *log) {
    if (result == NVRTC_OUT_OF_MEMORY || result == NVRTC_NO_PROGRAM ||
        strstr(log, "error: out of memory") || strstr(log, ": Memory allocation failure"))
        return QUOIN_OUT_OF_MEMORY;
    return result == NVRTC_NO_BUILTINS ? QUOIN_IO_FAILED : QUOIN_COMPILE_FAILED;
}

static quoin_error *failure(const quoin_nvrtc *nvrtc, int result, const char *log) {
    return quoin_error_create(code_of(result, log), "%s failed (%s)%s%s", nvrtc->toolchain,
                              nvrtc->nvrtcGetErrorString(result), *log ? ":\n" : "", log);
}

static quoin_error *fetch(const quoin_nvrtc *nvrtc, nvrtc_program *program,
                          int (*measure)(nvrtc_program *, size_t *),
                          int (*get)(nvrtc_program *, char *), quoin_text *text) {
    size_t size;
    int result = measure(program, &size);
    if (result)
        return failure(nvrtc, result, "");
    char *bytes = quoin_alloc(size);
    if (!bytes)
        return quoin_error_no_memory();
    result = get(program, bytes);
    if (!result)
        quoin_text_append(text, bytes, size);
    quoin_free(bytes);
    return result ? failure(nvrtc, result, "") : text->failed ? quoin_error_no_memory() : NULL;
}

static int run_native(const quoin_nvrtc *nvrtc, nvrtc_program *program, const char *architecture) {
    enum { MAX_INCLUDES = QUOIN_COUNT(nvrtc->folders) * QUOIN_COUNT(header_folders) };
    char includes[MAX_INCLUDES][QUOIN_NVRTC_PATH_BYTES + 32];
    const char *options[1 + MAX_INCLUDES] = {architecture};
    int count = 1;
    for (size_t i = 0; i < QUOIN_COUNT(nvrtc->folders); i++) {
        for (size_t j = 0; j < QUOIN_COUNT(header_folders) && nvrtc->folders[i][0]; j++) {
            char *option = includes[count - 1];
            snprintf(option, sizeof includes[0], "-I%s/%s", nvrtc->folders[i], header_folders[j]);
            if (access(option + 2, F_OK) == 0)
                options[count++] = option;
        }
    }
    return nvrtc->nvrtcCompileProgram(program, count, options);
}

static int run(const quoin_nvrtc *nvrtc, nvrtc_program *program, const quoin_manifest *manifest) {
    /* Native source and products may use the instructions that only Hopper has. */
    bool is_hopper = manifest ? manifest->flags & QUOIN_MANIFEST_PRODUCTS && has_warp_groups(nvrtc)
                              : is_for_hopper(nvrtc);
    char architecture[48];
    snprintf(architecture, sizeof architecture, "--gpu-architecture=%s_%u%s",
             nvrtc->makes_ptx ? "compute" : "sm", nvrtc->capability, is_hopper ? "a" : "");
    if (!manifest)
        return run_native(nvrtc, program, architecture);
    static const char *const precise[] = {PRECISE_OPTIONS}, *const relaxed[] = {RELAXED_OPTIONS};
    const char *options[QUOIN_COUNT(precise) + 3] = {architecture, "--disable-warnings"};
    int count = 2;
    for (size_t i = 0; i < QUOIN_COUNT(precise); i++)
        options[count++] = manifest->flags & QUOIN_MANIFEST_FAST_MATH ? relaxed[i] : precise[i];
    /* A hit in NVRTC's own cache skips the assembler, whose log Hopper's products need. */
    if (is_hopper && nvrtc->version >= 13000)
        options[count++] = "--no-cache";
    return nvrtc->nvrtcCompileProgram(program, count, options);
}

/* Only the log tells of this, in a line that ends "... in the function 'NAME'". */
static void explain_serial_products(const char *log, quoin_text *warning) {
    const char *found = strstr(log, "wgmma.mma_async instructions are serialized");
    if (!found)
        return;
    const char *end = found + strcspn(found, "\n"), *place = strstr(found, " in the function");
    quoin_text_format(warning,
                      "its matrix products will be slow, since NVIDIA's assembler makes each step "
                      "wait for the last (\"%.*s\"); use smaller shares or fewer work-items",
                      (int)((place && place < end ? place : end) - found), found);
}

static quoin_error *compile(const quoin_nvrtc *nvrtc, const quoin_pipeline_desc *desc,
                            const char *source, quoin_text *binary) {
    nvrtc_program *program;
    int result = nvrtc->nvrtcCreateProgram(&program, source, "kernel.cu", 0, NULL, NULL);
    if (result)
        return failure(nvrtc, result, "");

    result = run(nvrtc, program, desc->manifest);
    bool warns = desc->warning && desc->manifest && desc->manifest->flags & QUOIN_MANIFEST_PRODUCTS;
    quoin_text log = {0};
    quoin_error *error = NULL;
    if (result || warns)
        error =
            fetch(nvrtc, program, nvrtc->nvrtcGetProgramLogSize, nvrtc->nvrtcGetProgramLog, &log);
    if (!error && result)
        error = failure(nvrtc, result, quoin_text_string(&log));
    if (!error && warns)
        explain_serial_products(quoin_text_string(&log), desc->warning);
    quoin_text_release(&log);
    if (!error && nvrtc->makes_ptx)
        error = fetch(nvrtc, program, nvrtc->nvrtcGetPTXSize, nvrtc->nvrtcGetPTX, binary);
    else if (!error)
        error = fetch(nvrtc, program, nvrtc->nvrtcGetCUBINSize, nvrtc->nvrtcGetCUBIN, binary);
    result = nvrtc->nvrtcDestroyProgram(&program);
    return error || !result ? error : failure(nvrtc, result, "");
}

/* Keeps the second result unless it spills. See registers.h. */
static quoin_error *save_registers(const quoin_nvrtc *nvrtc, const quoin_pipeline_desc *desc,
                                   const char *source, quoin_text *binary) {
    quoin_cubin_usage before = quoin_cubin_usage_of(binary->data, binary->size);
    uint32_t items = (uint32_t)quoin_volume(desc->manifest->variant.group_size);
    bool polls = desc->manifest->flags & QUOIN_MANIFEST_LONG_LOOPS;
    uint32_t blocks = quoin_cuda_blocks_within_reach(before.registers, items, polls);
    if (!blocks)
        return NULL;
    quoin_text bounded = {0}, second = {0};
    quoin_text_format(&bounded, "#define " QUOIN_ABI_CUDA_MORE_BOUNDS " , %u\n%s", blocks, source);
    if (!bounded.failed)
        quoin_source_hook_call(desc->on_source, "fewer_registers.cu", bounded.data);
    quoin_error *error =
        bounded.failed ? quoin_error_no_memory() : compile(nvrtc, desc, bounded.data, &second);
    quoin_cubin_usage after = quoin_cubin_usage_of(second.data, second.size);
    if (!error && after.registers < before.registers && after.stack_bytes <= before.stack_bytes) {
        quoin_text first = *binary;
        *binary = second;
        second = first;
    }
    quoin_text_release(&bounded);
    quoin_text_release(&second);
    return error;
}

quoin_error *quoin_nvrtc_compile(const quoin_nvrtc *nvrtc, const quoin_pipeline_desc *desc,
                                 const char *source, quoin_text *binary) {
    quoin_error *error = compile(nvrtc, desc, source, binary);
    if (error || !desc->manifest || !strstr(source, QUOIN_ABI_CUDA_MORE_BOUNDS ")"))
        return error;
    return save_registers(nvrtc, desc, source, binary);
}
