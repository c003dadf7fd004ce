/* nvrtc.h: CUDA C++ to a cubin or PTX, through NVIDIA's run-time compiler. Needs no GPU and no
 * driver.
 *
 * Invariant: a quoin_nvrtc never changes once it has been found, and its library is never unloaded.
 * Nothing else is remembered, so each search sees what is installed at that time.
 *
 * Threading: any thread.
 */
#ifndef QUOIN_BACKEND_CUDA_NVRTC_H
#define QUOIN_BACKEND_CUDA_NVRTC_H

#include "backend/backend.h"

enum { QUOIN_NVRTC_PATH_BYTES = 1024 };

typedef struct nvrtc_program nvrtc_program;

/* clang-format off */
#define QUOIN_NVRTC_FUNCTIONS(X) \
    X(int, nvrtcVersion, (int *, int *)) \
    X(int, nvrtcGetNumSupportedArchs, (int *)) \
    X(int, nvrtcGetSupportedArchs, (int *)) \
    X(const char *, nvrtcGetErrorString, (int)) \
    X(int, nvrtcCreateProgram, \
      (nvrtc_program **, const char *, const char *, int, const char *const *, const char *const *)) \
    X(int, nvrtcDestroyProgram, (nvrtc_program **)) \
    X(int, nvrtcCompileProgram, (nvrtc_program *, int, const char *const *)) \
    X(int, nvrtcGetProgramLogSize, (nvrtc_program *, size_t *)) \
    X(int, nvrtcGetProgramLog, (nvrtc_program *, char *)) \
    X(int, nvrtcGetCUBINSize, (nvrtc_program *, size_t *)) \
    X(int, nvrtcGetCUBIN, (nvrtc_program *, char *)) \
    X(int, nvrtcGetPTXSize, (nvrtc_program *, size_t *)) \
    X(int, nvrtcGetPTX, (nvrtc_program *, char *))
/* clang-format on */

/* One NVRTC, set up for one GPU. */
typedef struct quoin_nvrtc {
    int version;         /* 13.0 is 13000 */
    uint32_t capability; /* that it compiles for: the GPU's, or an older one if it makes PTX */
    bool makes_ptx;      /* it does not know the GPU, so the driver finishes the compilation */
    char toolchain[64];  /* names all of the above */
    /* Where its file was found, and where the file is if that was a link. "" if unknown. */
    char folders[2][QUOIN_NVRTC_PATH_BYTES];
#define X(type, name, parameters) type(*name) parameters;
    QUOIN_NVRTC_FUNCTIONS(X)
#undef X
} quoin_nvrtc;

/* ---- nvrtc_search.c ---- */

/* Finds the NVRTC that best suits a driver (13.0 is 13000) and a GPU (9.0 is 90). Otherwise gives
 * QUOIN_NO_DEVICE with the reason and the cure, or QUOIN_OUT_OF_MEMORY. */
QUOIN_MUST_USE quoin_error *quoin_nvrtc_find(int driver_version, uint32_t capability,
                                             quoin_nvrtc *nvrtc);

/* ---- nvrtc.c ---- */

QUOIN_MUST_USE quoin_error *quoin_nvrtc_compile(const quoin_nvrtc *nvrtc,
                                                const quoin_pipeline_desc *desc, const char *source,
                                                quoin_text *binary);

/* What this NVRTC compiles for, with a driver that does or does not encode tensor maps. */
quoin_target quoin_cuda_target(const quoin_nvrtc *nvrtc, bool encodes_maps);

#endif
