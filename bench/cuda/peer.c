#include "peer.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "backend/cuda/nvrtc.h"

/* CU_MEMPOOL_ATTR_RELEASE_THRESHOLD and CU_STREAM_CAPTURE_MODE_RELAXED. The relaxed mode lets
 * Quoin's service thread call the driver during a capture. */
enum { POOL_RELEASE_THRESHOLD = 4, CAPTURE_RELAXED = 2 };

void must(quoin_error *error) {
    if (!error)
        return;
    fprintf(stderr, "%s\n", quoin_error_message(error));
    exit(1);
}

void must_cu(cu_result result) {
    if (result)
        must(quoin_cuda_check(result, "calling the driver"));
}

peer peer_open(void) {
    peer p;
    must(quoin_cuda_driver_load(&p.cu));
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
#define X(name, suffix, parameters)                       \
    if (!quoin_cuda_find(library, #name suffix, &p.name)) \
        must_cu(QUOIN_CU_NOT_FOUND);
    PEER_FUNCTIONS(X)
#undef X
    int device, major, minor;
    cu_context *context;
    must_cu(p.cu->cuDeviceGet(&device, 0));
    must_cu(p.cu->cuDeviceGetAttribute(&major, QUOIN_CU_DEVICE_MAJOR, device));
    must_cu(p.cu->cuDeviceGetAttribute(&minor, QUOIN_CU_DEVICE_MINOR, device));
    must_cu(p.cu->cuDevicePrimaryCtxRetain(&context, device));
    must_cu(p.cu->cuCtxPushCurrent(context));
    p.capability = (uint32_t)(major * 10 + minor);
    must_cu(p.cu->cuStreamCreate(&p.stream, QUOIN_CU_STREAM_INDEPENDENT));

    cu_pool *pool;
    must_cu(p.cuDeviceGetDefaultMemPool(&pool, device));
    must_cu(p.cuMemPoolSetAttribute(pool, POOL_RELEASE_THRESHOLD, &(uint64_t){UINT64_MAX}));
    return p;
}

cu_function *peer_compile(const peer *p, const char *source, const char *name) {
    quoin_nvrtc nvrtc;
    must(quoin_nvrtc_find(p->cu->version, p->capability, &nvrtc));
    quoin_text binary = {0};
    cu_module *module;
    cu_function *function;
    must(quoin_nvrtc_compile(&nvrtc, &(quoin_pipeline_desc){.entry = name}, source, &binary));
    must_cu(p->cu->cuModuleLoadData(&module, binary.data));
    must_cu(p->cu->cuModuleGetFunction(&function, module, name));
    quoin_text_release(&binary);
    return function;
}

cu_address peer_alloc(const peer *p, size_t size) {
    cu_address address;
    must_cu(p->cu->cuMemAlloc(&address, size));
    return address;
}

void peer_upload(const peer *p, cu_address to, const void *from, size_t size) {
    must_cu(p->cuMemcpyHtoDAsync(to, from, size, p->stream));
    must_cu(p->cu->cuStreamSynchronize(p->stream));
}

void peer_download(const peer *p, void *to, cu_address from, size_t size) {
    must_cu(p->cuMemcpyDtoHAsync(to, from, size, p->stream));
    must_cu(p->cu->cuStreamSynchronize(p->stream));
}

cu_graph_exec *peer_capture(const peer *p, void (*enqueue)(void)) {
    cu_graph *graph;
    cu_graph_exec *exec;
    must_cu(p->cuStreamBeginCapture(p->stream, CAPTURE_RELAXED));
    enqueue();
    must_cu(p->cuStreamEndCapture(p->stream, &graph));
    must_cu(p->cu->cuGraphInstantiateWithFlags(&exec, graph, 0));
    must_cu(p->cu->cuGraphDestroy(graph));
    return exec;
}
