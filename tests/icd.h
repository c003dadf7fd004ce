/* icd.h: opens an OpenCL driver by its library, so that one program can compare two drivers,
 * whichever loader the system has. */
#ifndef QUOIN_TESTS_ICD_H
#define QUOIN_TESTS_ICD_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <string.h>

/* The calls of the driver that made a handle. */
#define ICD(handle) (*(const cl_icd_dispatch *const *)(handle))

/* The driver's first platform, or NULL. The library stays loaded. */
static inline cl_platform_id icd_open(const char *library) {
    void *module = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    void *symbol = module ? dlsym(module, "clGetExtensionFunctionAddress") : NULL;
    if (!symbol)
        return NULL;
    void *(*find)(const char *);
    memcpy(&find, &symbol, sizeof find);
    symbol = find("clIcdGetPlatformIDsKHR");
    cl_int (*list)(cl_uint, cl_platform_id *, cl_uint *);
    memcpy(&list, &symbol, sizeof list);
    cl_platform_id platform;
    return list(1, &platform, NULL) == CL_SUCCESS ? platform : NULL;
}

#endif
