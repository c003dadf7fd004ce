/* peer.h: NVIDIA's driver, called as a plain CUDA program would. Any failure ends the process. */
#ifndef QUOIN_BENCH_CUDA_PEER_H
#define QUOIN_BENCH_CUDA_PEER_H

#include "backend/cuda/driver.h"

typedef struct cu_pool cu_pool;

/* clang-format off */
#define PEER_FUNCTIONS(X) \
    X(cuLaunchKernel, "", (cu_function *, unsigned, unsigned, unsigned, unsigned, unsigned, \
                           unsigned, unsigned, cu_stream *, void **, void **)) \
    X(cuMemAllocAsync, "", (cu_address *, size_t, cu_stream *)) \
    X(cuMemFreeAsync, "", (cu_address, cu_stream *)) \
    X(cuDeviceGetDefaultMemPool, "", (cu_pool **, int)) \
    X(cuMemPoolSetAttribute, "", (cu_pool *, int, void *)) \
    X(cuMemcpyHtoDAsync, "_v2", (cu_address, const void *, size_t, cu_stream *)) \
    X(cuMemcpyDtoHAsync, "_v2", (void *, cu_address, size_t, cu_stream *)) \
    X(cuMemcpyDtoH, "_v2", (void *, cu_address, size_t)) \
    X(cuStreamBeginCapture, "_v2", (cu_stream *, int)) \
    X(cuStreamEndCapture, "", (cu_stream *, cu_graph **))
/* clang-format on */

typedef struct peer {
    const quoin_cuda_driver *cu;
    uint32_t capability;
    cu_stream *stream;
#define X(name, suffix, parameters) cu_result(*name) parameters;
    PEER_FUNCTIONS(X)
#undef X
} peer;

/* Makes the first GPU's context current, creates a non-blocking stream, and tells the
 * memory pool to keep what it has allocated. */
peer peer_open(void);
cu_function *peer_compile(const peer *p, const char *source, const char *name);
cu_address peer_alloc(const peer *p, size_t size);

/* Both return when the copy is complete. */
void peer_upload(const peer *p, cu_address to, const void *from, size_t size);
void peer_download(const peer *p, void *to, cu_address from, size_t size);

/* Captures what `enqueue` puts on the stream as a CUDA graph, without running it. */
cu_graph_exec *peer_capture(const peer *p, void (*enqueue)(void));

void must(quoin_error *error);
void must_cu(cu_result result);

#endif
