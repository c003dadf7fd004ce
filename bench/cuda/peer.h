/* peer.h: NVIDIA's driver, called as a plain CUDA program would. Any failure ends the process. */
#ifndef QUOIN_BENCH_CUDA_PEER_H
#define QUOIN_BENCH_CUDA_PEER_H

#include "backend/cuda/driver.h"

/* clang-format off */
#define PEER_FUNCTIONS(X) \
    X(cuLaunchKernel, "", (cu_function *, unsigned, unsigned, unsigned, unsigned, unsigned, \
                           unsigned, unsigned, cu_stream *, void **, void **)) \
    X(cuMemAllocAsync, "", (cu_address *, size_t, cu_stream *)) \
    X(cuMemFreeAsync, "", (cu_address, cu_stream *)) \
    X(cuMemcpyHtoD, "_v2", (cu_address, const void *, size_t)) \
    X(cuMemcpyDtoH, "_v2", (void *, cu_address, size_t))
/* clang-format on */

typedef struct peer {
    const quoin_cuda_driver *cu;
    uint32_t capability;
#define X(name, suffix, parameters) cu_result(*name) parameters;
    PEER_FUNCTIONS(X)
#undef X
} peer;

/* Makes the first GPU's context current. All work goes to its default stream. */
peer peer_open(void);
cu_function *peer_compile(const peer *p, const char *source, const char *name);
cu_address peer_alloc(const peer *p, size_t size);

void must(quoin_error *error);
void must_cu(cu_result result);

#endif
