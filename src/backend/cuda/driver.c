/* driver.c: loads NVIDIA's driver, and turns its results into errors. */
#include "backend/cuda/driver.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/library.h"

enum { OLDEST_DRIVER = 12000, LARGEST_LIBRARY_BYTES = 256 << 20 };

static _Atomic pid_t owner; /* the process that first found the driver */
static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER; /* guards the rest, until started */
static bool is_started;
static quoin_cuda_driver loaded;

bool quoin_cuda_is_shortage(int number) {
    return number == ENOMEM || number == EMFILE || number == ENFILE;
}

static bool is_out_of_addresses(void) {
    void *trial = mmap(NULL, LARGEST_LIBRARY_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return trial == MAP_FAILED || munmap(trial, LARGEST_LIBRARY_BYTES) != 0;
}

/* glibc's dlerror sets errno, except for a file that was found and could not be mapped. */
quoin_error *quoin_cuda_open_library(const char *name, void **library) {
    *library = quoin_library_open(name, RTLD_NOW | RTLD_LOCAL);
    if (*library)
        return NULL;
    errno = 0;
    const char *reason = dlerror();
    bool is_shortage = errno ? quoin_cuda_is_shortage(errno) : is_out_of_addresses();
    return quoin_error_create(is_shortage ? QUOIN_OUT_OF_MEMORY : QUOIN_NO_DEVICE, "%s", reason);
}

bool quoin_cuda_find(void *library, const char *symbol, void *function_pointer) {
    void *address = dlsym(library, symbol);
    memcpy(function_pointer, &address, sizeof address);
    return address != NULL;
}

static const char *describe(cu_result (*lookup)(cu_result, const char **), cu_result result) {
    const char *text = NULL;
    return lookup(result, &text) == 0 && text ? text : "unknown";
}

static quoin_error *start(void *library) {
    const char *missing = NULL;
#define REQUIRED(name, suffix, parameters)                     \
    if (!quoin_cuda_find(library, #name suffix, &loaded.name)) \
        missing = #name suffix;
#define OPTIONAL(name, suffix, parameters) quoin_cuda_find(library, #name suffix, &loaded.name);
    QUOIN_CUDA_FUNCTIONS(REQUIRED, OPTIONAL)
#undef REQUIRED
#undef OPTIONAL
    if (missing)
        return quoin_error_create(
            QUOIN_NO_DEVICE, "NVIDIA's driver lacks %s; Quoin needs one for CUDA 12.0 or later",
            missing);
    cu_result result = loaded.cuInit(0);
    if (!result)
        result = loaded.cuDriverGetVersion(&loaded.version);
    if (result)
        return quoin_error_create(
            result == QUOIN_CU_OUT_OF_MEMORY ? QUOIN_OUT_OF_MEMORY : QUOIN_NO_DEVICE,
            "NVIDIA's driver did not start: %s (%s)", describe(loaded.cuGetErrorString, result),
            describe(loaded.cuGetErrorName, result));
    if (loaded.version < OLDEST_DRIVER)
        return quoin_error_create(QUOIN_NO_DEVICE,
                                  "NVIDIA's driver is for CUDA %d; Quoin needs 12 or later",
                                  loaded.version / 1000);
    return NULL;
}

static quoin_error *open_driver(void **library) {
    quoin_error *cause = quoin_cuda_open_library("libcuda.so.1", library);
    if (quoin_error_code(cause) != QUOIN_NO_DEVICE)
        return cause;
    quoin_error *error = quoin_error_create(
        QUOIN_NO_DEVICE, "NVIDIA's driver is not installed (%s)", quoin_error_message(cause));
    quoin_error_release(cause);
    return error;
}

quoin_error *quoin_cuda_driver_load(const quoin_cuda_driver **driver) {
    *driver = &loaded;
    void *library;
    quoin_error *error = open_driver(&library);
    if (error)
        return error;
    /* Before the mutex, which a child may have inherited locked. */
    pid_t first = 0, self = getpid();
    if (!atomic_compare_exchange_strong(&owner, &first, self) && first != self)
        return quoin_error_create(
            QUOIN_NO_DEVICE, "this process was forked after NVIDIA's driver had started, and "
                             "the driver does not work in such a child. Fork before listing or "
                             "opening devices, or call exec");
    pthread_mutex_lock(&starting);
    if (!is_started) {
        error = start(library);
        is_started = !error;
    }
    pthread_mutex_unlock(&starting);
    return error;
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
    case 810: /* the MPS server ended this client */
    case 911: /* an external device's error */ return true;
    default: return result >= 714 && result <= 719; /* other exceptions in a kernel */
    }
}

bool quoin_cuda_may_pass(cu_result result) {
    return result == QUOIN_CU_OUT_OF_MEMORY ||
           (result >= QUOIN_CU_FIRST_CAPTURE_ERROR && result <= QUOIN_CU_LAST_CAPTURE_ERROR);
}

static quoin_code code_of(cu_result result) {
    switch (result) {
    case QUOIN_CU_OUT_OF_MEMORY: return QUOIN_OUT_OF_MEMORY;
    case QUOIN_CU_OUT_OF_RESOURCES: return QUOIN_RESOURCE_LIMIT;
    case QUOIN_CU_OPERATING_SYSTEM: return QUOIN_IO_FAILED;
    case QUOIN_CU_DEVICE_UNAVAILABLE: return QUOIN_NO_DEVICE;
    case QUOIN_CU_INVALID_IMAGE:
    case QUOIN_CU_NO_BINARY:
    case QUOIN_CU_PTX_TOO_NEW:
    case QUOIN_CU_NOT_SUPPORTED: return QUOIN_UNSUPPORTED;
    case QUOIN_CU_INVALID_VALUE:
    case QUOIN_CU_ALREADY_REGISTERED: return QUOIN_INVALID_ARGUMENT;
    default:
        return ends_context(result)          ? QUOIN_DEVICE_LOST
               : quoin_cuda_may_pass(result) ? QUOIN_IO_FAILED
                                             : QUOIN_DEVICE_FAULT;
    }
}

static const char *advice_for(cu_result result) {
    switch (result) {
    case QUOIN_CU_DEVICE_UNAVAILABLE: return "; another process may have the GPU to itself";
    case QUOIN_CU_INVALID_IMAGE:
    case QUOIN_CU_NO_BINARY:
    case QUOIN_CU_PTX_TOO_NEW:
        return "; update NVIDIA's driver, or install an NVRTC that is no newer than it";
    default:
        return ends_context(result) ? "; CUDA cannot be used again until the process restarts" : "";
    }
}

quoin_error *quoin_cuda_check(cu_result result, const char *doing) {
    if (!result)
        return NULL;
    return quoin_error_create(code_of(result), "%s: %s (%s)%s", doing,
                              describe(loaded.cuGetErrorString, result),
                              describe(loaded.cuGetErrorName, result), advice_for(result));
}
