/* driver.h: the part of NVIDIA's driver API that Quoin calls, declared here so that building needs
 * no SDK. tests/cuda checks these declarations against cuda.h, if that is installed.
 *
 * Invariant: after a load that succeeded, only OPTIONAL functions can be NULL.
 *
 * Threading: any thread. The table is filled once, and the driver is never unloaded.
 */
#ifndef QUOIN_BACKEND_CUDA_DRIVER_H
#define QUOIN_BACKEND_CUDA_DRIVER_H

#include "base/error.h"

typedef int cu_result;
typedef uint64_t cu_address;
typedef struct cu_context cu_context;
typedef struct cu_module cu_module;
typedef struct cu_function cu_function;
typedef struct cu_stream cu_stream;
typedef struct cu_event cu_event;
typedef struct cu_graph cu_graph;
typedef struct cu_graph_exec cu_graph_exec;
typedef struct cu_node cu_node;

/* clang-format off */
/*    ours                   value  NVIDIA's */
#define QUOIN_CUDA_CONSTANTS(X) \
    X(INVALID_VALUE,         1,     CUDA_ERROR_INVALID_VALUE) \
    X(OUT_OF_MEMORY,         2,     CUDA_ERROR_OUT_OF_MEMORY) \
    X(DEVICE_UNAVAILABLE,    46,    CUDA_ERROR_DEVICE_UNAVAILABLE) \
    X(INVALID_IMAGE,         200,   CUDA_ERROR_INVALID_IMAGE) \
    X(NO_BINARY,             209,   CUDA_ERROR_NO_BINARY_FOR_GPU) \
    X(PTX_TOO_NEW,           222,   CUDA_ERROR_UNSUPPORTED_PTX_VERSION) \
    X(OPERATING_SYSTEM,      304,   CUDA_ERROR_OPERATING_SYSTEM) \
    X(NOT_FOUND,             500,   CUDA_ERROR_NOT_FOUND) \
    X(NOT_READY,             600,   CUDA_ERROR_NOT_READY) \
    X(OUT_OF_RESOURCES,      701,   CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES) \
    X(ALREADY_REGISTERED,    712,   CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED) \
    X(NOT_SUPPORTED,         801,   CUDA_ERROR_NOT_SUPPORTED) \
    X(FIRST_CAPTURE_ERROR,   900,   CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) \
    X(LAST_CAPTURE_ERROR,    906,   CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) \
    X(CAPTURE_RELAXED,       2,     CU_STREAM_CAPTURE_MODE_RELAXED) \
    X(DEVICE_GROUP_ITEMS,    1,     CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK) \
    X(DEVICE_GROUP_SIZE_X,   2,     CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X) \
    X(DEVICE_GROUP_SIZE_Y,   3,     CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y) \
    X(DEVICE_GROUP_SIZE_Z,   4,     CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z) \
    X(DEVICE_GROUPS_X,       5,     CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X) \
    X(DEVICE_GROUPS_Y,       6,     CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y) \
    X(DEVICE_GROUPS_Z,       7,     CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z) \
    X(DEVICE_CLOCK_KHZ,      13,    CU_DEVICE_ATTRIBUTE_CLOCK_RATE) \
    X(DEVICE_PROCESSORS,     16,    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) \
    X(DEVICE_WATCHDOG,       17,    CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT) \
    X(DEVICE_ECC,            32,    CU_DEVICE_ATTRIBUTE_ECC_ENABLED) \
    X(DEVICE_L2_BYTES,       38,    CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE) \
    X(DEVICE_MAJOR,          75,    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) \
    X(DEVICE_MINOR,          76,    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) \
    X(DEVICE_CONCURRENT_MANAGED, 89, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS) \
    X(DEVICE_SHARED_BYTES,   97,    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) \
    X(FUNCTION_GROUP_ITEMS,  0,     CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) \
    X(FUNCTION_SHARED_BYTES, 1,     CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) \
    X(FUNCTION_DYNAMIC_BYTES, 8,    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) \
    X(HOST_PORTABLE,         1,     CU_MEMHOSTALLOC_PORTABLE) \
    X(HOST_MAPPED,           2,     CU_MEMHOSTALLOC_DEVICEMAP) \
    X(MANAGED_GLOBAL,        1,     CU_MEM_ATTACH_GLOBAL) \
    X(REGISTER_PORTABLE,     1,     CU_MEMHOSTREGISTER_PORTABLE) \
    X(REGISTER_MAPPED,       2,     CU_MEMHOSTREGISTER_DEVICEMAP) \
    X(REGISTER_READ_ONLY,    8,     CU_MEMHOSTREGISTER_READ_ONLY) \
    X(POINTER_MEMORY_TYPE,   2,     CU_POINTER_ATTRIBUTE_MEMORY_TYPE) \
    X(POINTER_IS_MANAGED,    8,     CU_POINTER_ATTRIBUTE_IS_MANAGED) \
    X(POINTER_DEVICE,        9,     CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) \
    X(POINTER_RANGE_START,   11,    CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) \
    X(POINTER_RANGE_SIZE,    12,    CU_POINTER_ATTRIBUTE_RANGE_SIZE) \
    X(MEMORY_DEVICE,         2,     CU_MEMORYTYPE_DEVICE) \
    X(STREAM_LEGACY,         1,     (uintptr_t)CU_STREAM_LEGACY) \
    X(STREAM_PER_THREAD,     2,     (uintptr_t)CU_STREAM_PER_THREAD) \
    X(STREAM_INDEPENDENT,    1,     CU_STREAM_NON_BLOCKING) \
    X(EVENT_TIMED,           0,     CU_EVENT_DEFAULT) \
    X(EVENT_UNTIMED,         2,     CU_EVENT_DISABLE_TIMING) \
    X(LAUNCH_PROGRAMMATIC,   6,     CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) \
    X(MAP_UINT8,             0,     CU_TENSOR_MAP_DATA_TYPE_UINT8) \
    X(MAP_UINT16,            1,     CU_TENSOR_MAP_DATA_TYPE_UINT16) \
    X(MAP_UINT32,            2,     CU_TENSOR_MAP_DATA_TYPE_UINT32) \
    X(MAP_UINT64,            4,     CU_TENSOR_MAP_DATA_TYPE_UINT64) \
    X(MAP_NO_INTERLEAVE,     0,     CU_TENSOR_MAP_INTERLEAVE_NONE) \
    X(MAP_SWIZZLE_128,       3,     CU_TENSOR_MAP_SWIZZLE_128B) \
    X(MAP_PROMOTE_128,       2,     CU_TENSOR_MAP_L2_PROMOTION_L2_128B) \
    X(MAP_ZERO_FILL,         0,     CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) \
    X(PORT_PROGRAMMATIC,     1,     CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC) \
    X(EDGE_PROGRAMMATIC,     1,     CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC)
/* clang-format on */

enum {
#define X(name, value, theirs) QUOIN_CU_##name = value,
    QUOIN_CUDA_CONSTANTS(X)
#undef X
};

typedef struct cu_launch_attribute {
    int32_t id, padding;
    int32_t value, more[15];
} cu_launch_attribute;

typedef struct cu_launch_config {
    uint32_t groups[3], group_size[3], shared_bytes;
    cu_stream *stream;
    const cu_launch_attribute *attributes;
    uint32_t attribute_count;
} cu_launch_config;

typedef struct cu_kernel_node {
    cu_function *function;
    uint32_t groups[3], group_size[3], shared_bytes;
    const void **parameters;
    void *extra, *kernel, *context;
} cu_kernel_node;

typedef struct cu_edge {
    uint8_t from_port, to_port, type, reserved[5];
} cu_edge;

typedef struct cu_tensor_map {
    _Alignas(128) uint64_t opaque[16];
} cu_tensor_map;

/* An OPTIONAL function is NULL under an older driver. */
/* clang-format off */
#define QUOIN_CUDA_FUNCTIONS(X, OPTIONAL) \
    X(cuInit, "", (unsigned)) \
    X(cuDriverGetVersion, "", (int *)) \
    X(cuGetErrorName, "", (cu_result, const char **)) \
    X(cuGetErrorString, "", (cu_result, const char **)) \
    X(cuDeviceGetCount, "", (int *)) \
    X(cuDeviceGet, "", (int *, int)) \
    X(cuDeviceGetName, "", (char *, int, int)) \
    X(cuDeviceGetAttribute, "", (int *, int, int)) \
    X(cuDeviceTotalMem, "_v2", (size_t *, int)) \
    X(cuDevicePrimaryCtxRetain, "", (cu_context **, int)) \
    X(cuDevicePrimaryCtxRelease, "_v2", (int)) \
    X(cuCtxPushCurrent, "_v2", (cu_context *)) \
    X(cuCtxPopCurrent, "_v2", (cu_context **)) \
    X(cuCtxGetStreamPriorityRange, "", (int *, int *)) \
    X(cuThreadExchangeStreamCaptureMode, "", (int *)) \
    X(cuMemGetInfo, "_v2", (size_t *, size_t *)) \
    X(cuMemAlloc, "_v2", (cu_address *, size_t)) \
    X(cuMemAllocManaged, "", (cu_address *, size_t, unsigned)) \
    X(cuMemFree, "_v2", (cu_address)) \
    X(cuMemHostAlloc, "", (void **, size_t, unsigned)) \
    X(cuMemFreeHost, "", (void *)) \
    X(cuMemHostRegister, "_v2", (void *, size_t, unsigned)) \
    X(cuMemHostUnregister, "", (void *)) \
    X(cuMemHostGetDevicePointer, "_v2", (cu_address *, void *, unsigned)) \
    X(cuPointerGetAttributes, "", (unsigned, const int *, void **, cu_address)) \
    X(cuMemcpyAsync, "", (cu_address, cu_address, size_t, cu_stream *)) \
    X(cuMemsetD8Async, "", (cu_address, unsigned char, size_t, cu_stream *)) \
    X(cuModuleLoadData, "", (cu_module **, const void *)) \
    X(cuModuleUnload, "", (cu_module *)) \
    X(cuModuleGetFunction, "", (cu_function **, cu_module *, const char *)) \
    X(cuFuncGetAttribute, "", (int *, int, cu_function *)) \
    X(cuFuncSetAttribute, "", (cu_function *, int, int)) \
    OPTIONAL(cuFuncGetParamInfo, "", (cu_function *, size_t, size_t *, size_t *)) \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor, "", (int *, cu_function *, int, size_t)) \
    X(cuLaunchKernelEx, "", (const cu_launch_config *, cu_function *, const void **, void **)) \
    OPTIONAL(cuTensorMapEncodeTiled, "", \
      (cu_tensor_map *, int, uint32_t, void *, const uint64_t *, const uint64_t *, \
       const uint32_t *, const uint32_t *, int, int, int, int)) \
    X(cuStreamCreate, "", (cu_stream **, unsigned)) \
    X(cuStreamCreateWithPriority, "", (cu_stream **, unsigned, int)) \
    X(cuStreamDestroy, "_v2", (cu_stream *)) \
    X(cuStreamGetCtx, "", (cu_stream *, cu_context **)) \
    X(cuStreamIsCapturing, "", (cu_stream *, int *)) \
    X(cuStreamQuery, "", (cu_stream *)) \
    X(cuStreamSynchronize, "", (cu_stream *)) \
    X(cuStreamWaitEvent, "", (cu_stream *, cu_event *, unsigned)) \
    X(cuStreamWriteValue32, "_v2", (cu_stream *, cu_address, uint32_t, unsigned)) \
    X(cuEventCreate, "", (cu_event **, unsigned)) \
    X(cuEventDestroy, "_v2", (cu_event *)) \
    X(cuEventRecord, "", (cu_event *, cu_stream *)) \
    X(cuEventQuery, "", (cu_event *)) \
    X(cuEventElapsedTime, "", (float *, cu_event *, cu_event *)) \
    X(cuGraphCreate, "", (cu_graph **, unsigned)) \
    X(cuGraphDestroy, "", (cu_graph *)) \
    X(cuGraphAddKernelNode, "_v2", \
      (cu_node **, cu_graph *, cu_node *const *, size_t, const cu_kernel_node *)) \
    OPTIONAL(cuGraphAddDependencies, "_v2", \
      (cu_graph *, cu_node *const *, cu_node *const *, const cu_edge *, size_t)) \
    X(cuGraphInstantiateWithFlags, "", (cu_graph_exec **, cu_graph *, unsigned long long)) \
    X(cuGraphExecKernelNodeSetParams, "_v2", (cu_graph_exec *, cu_node *, const cu_kernel_node *)) \
    X(cuGraphExecDestroy, "", (cu_graph_exec *)) \
    X(cuGraphLaunch, "", (cu_graph_exec *, cu_stream *))
/* clang-format on */

typedef struct quoin_cuda_driver {
    int version; /* 13.0 is 13000 */
#define X(name, suffix, parameters) cu_result(*name) parameters;
    QUOIN_CUDA_FUNCTIONS(X, X)
#undef X
} quoin_cuda_driver;

/* Loads and starts the driver, or gives QUOIN_NO_DEVICE or QUOIN_OUT_OF_MEMORY, and the reason. A
 * failure is not remembered. */
QUOIN_MUST_USE quoin_error *quoin_cuda_driver_load(const quoin_cuda_driver **driver);

/* NULL for success. A result that ends the context gives QUOIN_DEVICE_LOST. */
QUOIN_MUST_USE quoin_error *quoin_cuda_check(cu_result result, const char *doing);

/* Whether the same call may succeed later: memory was short, or a graph was being captured. */
bool quoin_cuda_may_pass(cu_result result);

/* Whether an errno says that the process is out of memory or of file descriptors. */
bool quoin_cuda_is_shortage(int number);

/* dlopen. Gives QUOIN_OUT_OF_MEMORY for a shortage, and otherwise QUOIN_NO_DEVICE. */
QUOIN_MUST_USE quoin_error *quoin_cuda_open_library(const char *name, void **library);

/* Stores a symbol's address in a function pointer; false if there is none. */
bool quoin_cuda_find(void *library, const char *symbol, void *function_pointer);

#endif
