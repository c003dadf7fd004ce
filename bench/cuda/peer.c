#include "peer.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "backend/cuda/nvrtc.h"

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
    return p;
}

cu_function *peer_compile(const peer *p, const char *source, const char *name) {
    quoin_target target = quoin_cuda_target(p->capability);
    quoin_text binary = {0};
    cu_module *module;
    cu_function *function;
    must(quoin_nvrtc_compile(&target, &(quoin_pipeline_desc){.entry = name}, source, &binary));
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
