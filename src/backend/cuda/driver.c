/* driver.c: loads NVIDIA's driver, and turns its results into errors. */
#include "backend/cuda/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { OLDEST_DRIVER = 12000 };

static pthread_once_t once = PTHREAD_ONCE_INIT;
static quoin_cuda_driver loaded;
static char load_failure[512]; /* why there is no driver, or "" */

bool quoin_cuda_find(void *library, const char *symbol, void *function_pointer) {
    void *address = dlsym(library, symbol);
    memcpy(function_pointer, &address, sizeof address);
    return address != NULL;
}

static const char *describe(cu_result (*lookup)(cu_result, const char **), cu_result result) {
    const char *text = NULL;
    return lookup(result, &text) == 0 && text ? text : "unknown";
}

static void load(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        snprintf(load_failure, sizeof load_failure, "NVIDIA's driver is not installed (%s)",
                 dlerror());
        return;
    }
    const char *missing = NULL;
#define REQUIRED(name, suffix, parameters)                     \
    if (!quoin_cuda_find(library, #name suffix, &loaded.name)) \
        missing = #name suffix;
#define OPTIONAL(name, suffix, parameters) quoin_cuda_find(library, #name suffix, &loaded.name);
    QUOIN_CUDA_FUNCTIONS(REQUIRED, OPTIONAL)
#undef REQUIRED
#undef OPTIONAL
    if (missing) {
        snprintf(load_failure, sizeof load_failure,
                 "NVIDIA's driver lacks %s; Quoin needs one for CUDA 12.0 or later", missing);
        return;
    }
    cu_result result = loaded.cuInit(0);
    if (!result)
        result = loaded.cuDriverGetVersion(&loaded.version);
    if (result)
        snprintf(load_failure, sizeof load_failure, "NVIDIA's driver did not start: %s (%s)",
                 describe(loaded.cuGetErrorString, result),
                 describe(loaded.cuGetErrorName, result));
    else if (loaded.version < OLDEST_DRIVER)
        snprintf(load_failure, sizeof load_failure,
                 "NVIDIA's driver is for CUDA %d; Quoin needs 12 or later", loaded.version / 1000);
}

quoin_error *quoin_cuda_driver_load(const quoin_cuda_driver **driver) {
    pthread_once(&once, load);
    *driver = &loaded;
    return load_failure[0] ? quoin_error_create(QUOIN_NO_DEVICE, "%s", load_failure) : NULL;
}

/* After these, the driver fails every call in the process's context. */
static bool ends_context(cu_result result) {
    switch (result) {
    case 4:   /* the driver is shutting down */
    case 214: /* an uncorrectable memory error */
    case 220: /* the same on NVLink */
    case 226: /* a contained error */
    case 700: /* an illegal address */
    case 702: /* the watchdog */
    case 709: /* the context was destroyed */
    case 710: /* a native assert */
    case 721: /* leaked tensor memory */
    case 911: /* an external device's error */ return true;
    default: return result >= 714 && result <= 719; /* other exceptions in a kernel */
    }
}

static quoin_code code_of(cu_result result) {
    switch (result) {
    case QUOIN_CU_OUT_OF_MEMORY: return QUOIN_OUT_OF_MEMORY;
    case QUOIN_CU_OUT_OF_RESOURCES: return QUOIN_RESOURCE_LIMIT;
    case QUOIN_CU_NOT_SUPPORTED: return QUOIN_UNSUPPORTED;
    case QUOIN_CU_INVALID_VALUE:
    case QUOIN_CU_ALREADY_REGISTERED: return QUOIN_INVALID_ARGUMENT;
    default: return ends_context(result) ? QUOIN_DEVICE_LOST : QUOIN_DEVICE_FAULT;
    }
}

quoin_error *quoin_cuda_check(cu_result result, const char *doing) {
    if (!result)
        return NULL;
    return quoin_error_create(
        code_of(result), "%s: %s (%s)%s", doing, describe(loaded.cuGetErrorString, result),
        describe(loaded.cuGetErrorName, result),
        ends_context(result) ? "; CUDA cannot be used again until the process restarts" : "");
}
