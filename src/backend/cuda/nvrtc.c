#include "backend/cuda/nvrtc.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/cuda/driver.h"
#include "base/alloc.h"
#include "base/os.h"

enum { OLDEST_MAJOR = 12, PATH_BYTES = 1024, NVRTC_OUT_OF_MEMORY = 1 };

/* The IR rounds after every operation, so precise code must not contract a multiply and an add. */
#define PRECISE_OPTIONS "--fmad=false", "--prec-div=true", "--prec-sqrt=true", "--ftz=false"
#define RELAXED_OPTIONS "--fmad=true", "--prec-div=false", "--prec-sqrt=false", "--ftz=true"

typedef struct nvrtc_program nvrtc_program;

/* clang-format off */
#define NVRTC_FUNCTIONS(X) \
    X(int, nvrtcVersion, (int *, int *)) \
    X(const char *, nvrtcGetErrorString, (int)) \
    X(int, nvrtcCreateProgram, \
      (nvrtc_program **, const char *, const char *, int, const char *const *, const char *const *)) \
    X(int, nvrtcDestroyProgram, (nvrtc_program **)) \
    X(int, nvrtcCompileProgram, (nvrtc_program *, int, const char *const *)) \
    X(int, nvrtcGetProgramLogSize, (nvrtc_program *, size_t *)) \
    X(int, nvrtcGetProgramLog, (nvrtc_program *, char *)) \
    X(int, nvrtcGetCUBINSize, (nvrtc_program *, size_t *)) \
    X(int, nvrtcGetCUBIN, (nvrtc_program *, char *))
/* clang-format on */

static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
static struct {
    bool is_loaded;
    int version;
    char toolchain[64];
    char include_option[PATH_BYTES + 32]; /* for native source; "" if unknown */
#define X(type, name, parameters) type(*name) parameters;
    NVRTC_FUNCTIONS(X)
#undef X
} nvrtc;

static bool load_library(const char *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return false;
    bool has_all_functions = true;
#define X(type, name, parameters) has_all_functions &= quoin_cuda_find(library, #name, &nvrtc.name);
    NVRTC_FUNCTIONS(X)
#undef X
    int major, minor;
    if (!has_all_functions || nvrtc.nvrtcVersion(&major, &minor) != 0) {
        dlclose(library);
        return false;
    }
    nvrtc.version = major * 1000 + minor * 10;
    snprintf(nvrtc.toolchain, sizeof nvrtc.toolchain, "NVRTC %d.%d", major, minor);

    Dl_info where;
    const char *slash;
    if (dladdr(dlsym(library, "nvrtcVersion"), &where) && (slash = strrchr(where.dli_fname, '/')))
        snprintf(nvrtc.include_option, sizeof nvrtc.include_option, "-I%.*s/../include",
                 (int)QUOIN_MIN(slash - where.dli_fname, PATH_BYTES), where.dli_fname);
    return true;
}

static bool search(int major) {
    const char *const homes[] = {quoin_getenv("CUDA_HOME"), quoin_getenv("CUDA_PATH"),
                                 quoin_getenv("CONDA_PREFIX"), "/usr/local/cuda", "/opt/cuda"};
    const char *const folders[] = {"lib64", "lib"};
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "libnvrtc.so.%d", major);
    if (load_library(path))
        return true;
    for (size_t home = 0; home < QUOIN_COUNT(homes); home++) {
        for (size_t i = 0; homes[home] && homes[home][0] == '/' && i < QUOIN_COUNT(folders); i++) {
            int size =
                snprintf(path, sizeof path, "%s/%s/libnvrtc.so.%d", homes[home], folders[i], major);
            if ((size_t)size < sizeof path && load_library(path))
                return true;
        }
    }
    return false;
}

quoin_error *quoin_nvrtc_load(int driver_version) {
    pthread_mutex_lock(&loading);
    for (int major = driver_version / 1000; major >= OLDEST_MAJOR && !nvrtc.is_loaded; major--)
        nvrtc.is_loaded = search(major);
    bool is_loaded = nvrtc.is_loaded;
    pthread_mutex_unlock(&loading);
    if (is_loaded)
        return NULL;
    return quoin_error_create(QUOIN_NO_DEVICE,
                              "NVRTC is not installed: found no libnvrtc.so.%d (or older, from %d) "
                              "on the library path, or under CUDA_HOME, CUDA_PATH, CONDA_PREFIX, "
                              "/usr/local/cuda or /opt/cuda",
                              driver_version / 1000, OLDEST_MAJOR);
}

int quoin_nvrtc_version(void) {
    return nvrtc.version;
}

const char *quoin_nvrtc_toolchain(void) {
    return nvrtc.toolchain;
}

quoin_target quoin_cuda_target(uint32_t capability) {
    return (quoin_target){
        .kind = QUOIN_TARGET_KIND_CUDA,
        .version = capability,
        .features = QUOIN_TARGET_DOUBLE | QUOIN_TARGET_ATOMIC64 | QUOIN_TARGET_SUB_GROUPS |
                    QUOIN_TARGET_FMA | QUOIN_TARGET_DENORMALS |
                    (capability >= 80 ? QUOIN_TARGET_TILES : 0),
        .sub_group_size = 32,
    };
}

static quoin_error *failure(int result, const char *log) {
    return quoin_error_create(result == NVRTC_OUT_OF_MEMORY ? QUOIN_OUT_OF_MEMORY
                                                            : QUOIN_COMPILE_FAILED,
                              "%s failed (%s)%s%s", nvrtc.toolchain,
                              nvrtc.nvrtcGetErrorString(result), *log ? ":\n" : "", log);
}

static quoin_error *fetch(nvrtc_program *program, int (*measure)(nvrtc_program *, size_t *),
                          int (*get)(nvrtc_program *, char *), quoin_text *text) {
    size_t size;
    int result = measure(program, &size);
    if (result)
        return failure(result, "");
    char *bytes = quoin_alloc(size);
    if (!bytes)
        return quoin_error_no_memory();
    result = get(program, bytes);
    if (!result)
        quoin_text_append(text, bytes, size);
    quoin_free(bytes);
    return result ? failure(result, "") : text->failed ? quoin_error_no_memory() : NULL;
}

static int run(nvrtc_program *program, const quoin_target *target, const quoin_manifest *manifest) {
    /* Native source may use the instructions that only Hopper has. */
    char architecture[48];
    snprintf(architecture, sizeof architecture, "--gpu-architecture=sm_%u%s", target->version,
             !manifest && target->version == 90 ? "a" : "");
    if (!manifest) {
        const char *const options[] = {architecture, nvrtc.include_option};
        return nvrtc.nvrtcCompileProgram(program, nvrtc.include_option[0] ? 2 : 1, options);
    }
    const char *const precise[] = {architecture, "--disable-warnings", PRECISE_OPTIONS};
    const char *const relaxed[] = {architecture, "--disable-warnings", RELAXED_OPTIONS};
    return nvrtc.nvrtcCompileProgram(program, QUOIN_COUNT(precise),
                                     manifest->flags & QUOIN_MANIFEST_FAST_MATH ? relaxed
                                                                                : precise);
}

quoin_error *quoin_nvrtc_compile(const quoin_target *target, const quoin_pipeline_desc *desc,
                                 const char *source, quoin_text *binary) {
    nvrtc_program *program;
    int result = nvrtc.nvrtcCreateProgram(&program, source, "kernel.cu", 0, NULL, NULL);
    if (result)
        return failure(result, "");

    quoin_error *error;
    result = run(program, target, desc->manifest);
    if (result) {
        quoin_text log = {0};
        error = fetch(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog, &log);
        if (!error)
            error = failure(result, quoin_text_string(&log));
        quoin_text_release(&log);
    } else {
        error = fetch(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN, binary);
    }
    result = nvrtc.nvrtcDestroyProgram(&program);
    return error || !result ? error : failure(result, "");
}
