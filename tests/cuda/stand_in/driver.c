/* driver.c: a stand-in for libcuda.so.1. See gpu.h. */
#include "backend/cuda/driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/cuda/device.h"
#include "gpu.h"

#define EXPORTED __attribute__((visibility("default")))
#define DECLARE(name, suffix, parameters) EXPORTED cu_result name parameters __asm__(#name suffix);
QUOIN_CUDA_FUNCTIONS(DECLARE, DECLARE)

EXPORTED stand_in_gpu stand_in = {.lock = PTHREAD_MUTEX_INITIALIZER};
static stand_in_settings *const settings = &stand_in.settings;

static _Thread_local int capture_mode;

struct cu_stream {
    bool is_held; /* behind a slow launch */
};

struct cu_event {
    bool is_held;
};

struct cu_function {
    const char *name;
    size_t unit_bytes;
};

/* ---- What every call does ---- */

/* SAFE calls may fail, and UNSAFE ones also ruin a capture. Those that free are one or the other,
 * but fail only in a capture. */
enum { SAFE = 0, UNSAFE = 1, FREES = 2 };

static cu_result admit(const char *call, int kind) {
    if (kind & UNSAFE && settings->is_capturing && capture_mode != QUOIN_CU_CAPTURE_RELAXED) {
        stand_in.disturbing = call;
        return QUOIN_CU_FIRST_CAPTURE_ERROR;
    }
    const char *prefix = settings->failing_calls;
    if (kind & FREES || !settings->failures_left || strncmp(call, prefix, strlen(prefix)) != 0 ||
        settings->calls_to_spare-- > 0)
        return 0;
    settings->failures_left -= settings->failures_left > 0;
    return settings->failure;
}

/* A whole function body. The statements may set `result`. */
#define CALL(kind, ...)                       \
    pthread_mutex_lock(&stand_in.lock);       \
    cu_result result = admit(__func__, kind); \
    if (!result) {                            \
        __VA_ARGS__;                          \
    }                                         \
    pthread_mutex_unlock(&stand_in.lock);     \
    return result

/* The same, for a call that waits for the whole GPU. */
#define IDLE_CALL(kind, ...)                 \
    if (stand_in.before_idle_call)           \
        stand_in.before_idle_call(__func__); \
    CALL(kind, stand_in.stalled_calls += settings->is_busy && stand_in.slow_launches, __VA_ARGS__)

static void *make(size_t size) {
    stand_in.objects++;
    return calloc(1, size);
}

static void destroy(void *object) {
    stand_in.objects--;
    free(object);
}

/* ---- Devices ---- */

cu_result cuInit(unsigned flags) {
    CALL(SAFE, );
}

cu_result cuDriverGetVersion(int *version) {
    CALL(SAFE, *version = STAND_IN_MAJOR * 1000);
}

cu_result cuGetErrorName(cu_result result, const char **text) {
    *text = "STAND_IN_ERROR";
    return 0;
}

cu_result cuGetErrorString(cu_result result, const char **text) {
    *text = result == QUOIN_CU_OUT_OF_MEMORY ? "out of memory" : "refused";
    return 0;
}

cu_result cuDeviceGetCount(int *count) {
    CALL(SAFE, *count = STAND_IN_GPUS);
}

cu_result cuDeviceGet(int *device, int index) {
    CALL(SAFE, *device = index);
}

cu_result cuDeviceGetName(char *name, int size, int device) {
    CALL(SAFE, snprintf(name, (size_t)size, "Stand-in %d", device));
}

static int attribute_of(int attribute, int device) {
    switch (attribute) {
    case QUOIN_CU_DEVICE_MAJOR: return settings->capabilities[device] / 10;
    case QUOIN_CU_DEVICE_MINOR: return settings->capabilities[device] % 10;
    case QUOIN_CU_DEVICE_WATCHDOG: return 0;
    case QUOIN_CU_DEVICE_CONCURRENT_MANAGED: return !settings->lacks_managed_memory;
    case QUOIN_CU_DEVICE_CLOCK_KHZ: return 1755000;
    case QUOIN_CU_DEVICE_L2_BYTES: return 50 << 20;
    case QUOIN_CU_DEVICE_SHARED_BYTES:
        return settings->shared_bytes ? settings->shared_bytes : 1024;
    default: return 1024;
    }
}

cu_result cuDeviceGetAttribute(int *value, int attribute, int device) {
    CALL(SAFE, *value = attribute_of(attribute, device));
}

cu_result cuDeviceTotalMem(size_t *bytes, int device) {
    CALL(SAFE, *bytes = settings->total_bytes);
}

cu_result cuDevicePrimaryCtxRetain(cu_context **context, int device) {
    CALL(UNSAFE, result = settings->context_results[device]; stand_in.objects += !result;
         *context = (cu_context *)&stand_in);
}

cu_result cuDevicePrimaryCtxRelease(int device) {
    CALL(UNSAFE | FREES, stand_in.objects--);
}

cu_result cuCtxPushCurrent(cu_context *context) {
    return 0;
}

cu_result cuCtxPopCurrent(cu_context **context) {
    return 0;
}

cu_result cuCtxGetStreamPriorityRange(int *lowest, int *highest) {
    CALL(SAFE, *lowest = 0, *highest = -1);
}

cu_result cuThreadExchangeStreamCaptureMode(int *mode) {
    int old = capture_mode;
    capture_mode = *mode;
    *mode = old;
    return 0;
}

/* ---- Memory ---- */

static size_t free_bytes(void) {
    return settings->total_bytes - settings->others_bytes - stand_in.allocated_bytes;
}

/* The size is kept in front of the block. */
static cu_result allocate(void **memory, size_t size, bool is_on_gpu) {
    void *block;
    if ((is_on_gpu && size > free_bytes()) ||
        posix_memalign(&block, QUOIN_PAGE_ALIGNMENT, QUOIN_PAGE_ALIGNMENT + size))
        return QUOIN_CU_OUT_OF_MEMORY;
    stand_in.objects++;
    stand_in.allocated_bytes += *(size_t *)block = is_on_gpu ? size : 0;
    *memory = (char *)block + QUOIN_PAGE_ALIGNMENT;
    return 0;
}

static void deallocate(void *memory) {
    void *block = (char *)memory - QUOIN_PAGE_ALIGNMENT;
    stand_in.allocated_bytes -= *(size_t *)block;
    destroy(block);
}

static char *at(cu_address address) {
    return (char *)(uintptr_t)address;
}

static void describe_pointer(cu_address address, int name, void *value) {
    const stand_in_memory *memory = &settings->foreign;
    if (address - memory->address >= memory->size)
        return;
    if (name == QUOIN_CU_POINTER_MEMORY_TYPE)
        *(unsigned *)value = QUOIN_CU_MEMORY_DEVICE;
    else if (name == QUOIN_CU_POINTER_DEVICE)
        *(int *)value = memory->gpu;
    else if (name == QUOIN_CU_POINTER_RANGE_START)
        *(cu_address *)value = memory->address;
    else if (name == QUOIN_CU_POINTER_RANGE_SIZE)
        *(size_t *)value = memory->size;
}

cu_result cuMemGetInfo(size_t *available, size_t *total) {
    CALL(UNSAFE, *available = free_bytes(), *total = settings->total_bytes);
}

cu_result cuMemAlloc(cu_address *address, size_t size) {
    void *memory = NULL;
    CALL(UNSAFE, result = allocate(&memory, size, true), *address = (uintptr_t)memory);
}

cu_result cuMemAllocManaged(cu_address *address, size_t size, unsigned flags) {
    (void)flags;
    return cuMemAlloc(address, size);
}

cu_result cuMemFree(cu_address address) {
    IDLE_CALL(UNSAFE | FREES, deallocate(at(address)));
}

cu_result cuMemHostAlloc(void **memory, size_t size, unsigned flags) {
    CALL(UNSAFE, result = allocate(memory, size, false));
}

cu_result cuMemFreeHost(void *memory) {
    IDLE_CALL(UNSAFE | FREES, deallocate(memory));
}

cu_result cuMemHostRegister(void *memory, size_t size, unsigned flags) {
    CALL(UNSAFE, stand_in.objects++);
}

cu_result cuMemHostUnregister(void *memory) {
    IDLE_CALL(UNSAFE | FREES, stand_in.objects--);
}

cu_result cuMemHostGetDevicePointer(cu_address *address, void *memory, unsigned flags) {
    CALL(SAFE, *address = (uintptr_t)memory);
}

cu_result cuPointerGetAttributes(unsigned count, const int *names, void **values,
                                 cu_address address) {
    CALL(SAFE, for (unsigned i = 0; i < count; i++) describe_pointer(address, names[i], values[i]));
}

cu_result cuMemcpyAsync(cu_address to, cu_address from, size_t size, cu_stream *stream) {
    CALL(SAFE, memcpy(at(to), at(from), size));
}

cu_result cuMemsetD8Async(cu_address to, unsigned char byte, size_t size, cu_stream *stream) {
    CALL(SAFE, memset(at(to), byte, size));
}

/* ---- Kernels ---- */

static cu_function functions[] = {
    {"quoin_copy16", 16}, {"quoin_copy4", 4}, {"quoin_copy1", 1}, {"quoin_fill16", 16},
    {"quoin_fill4", 4},   {"quoin_fill1", 1}, {"any other", 0},
};

static cu_function *function_named(const char *name) {
    cu_function *function = functions;
    while (function->unit_bytes && strcmp(function->name, name) != 0)
        function++;
    return function;
}

static void launch(cu_stream *stream, const cu_function *function, stand_in_launch given) {
    if (settings->on_launch && !function->unit_bytes)
        settings->on_launch(&given);
    stream->is_held |= settings->is_slow;
    stand_in.slow_launches += settings->is_slow;
    stand_in.early_launches += settings->is_busy && !stream->is_held;
    const quoin_cuda_copy_fill *work = given.parameter;
    size_t size = function->unit_bytes;
    for (size_t i = 0; size && i < work->units; i++)
        memcpy(at(work->to) + i * size,
               work->period ? (const char *)work->pattern + i % work->period * size
                            : at(work->from) + i * size,
               size);
}

cu_result cuModuleLoadData(cu_module **module, const void *binary) {
    IDLE_CALL(UNSAFE, *module = make(1));
}

cu_result cuModuleUnload(cu_module *module) {
    IDLE_CALL(UNSAFE | FREES, destroy(module));
}

cu_result cuModuleGetFunction(cu_function **function, cu_module *module, const char *name) {
    CALL(UNSAFE, *function = function_named(name));
}

cu_result cuFuncGetAttribute(int *value, int attribute, cu_function *function) {
    CALL(SAFE, *value = attribute == QUOIN_CU_FUNCTION_GROUP_ITEMS ? 1024 : 0);
}

cu_result cuFuncSetAttribute(cu_function *function, int attribute, int value) {
    CALL(SAFE, stand_in.dynamic_bytes = value);
}

cu_result cuOccupancyMaxActiveBlocksPerMultiprocessor(int *groups, cu_function *function, int items,
                                                      size_t shared_bytes) {
    CALL(SAFE, *groups = 1);
}

cu_result cuLaunchKernelEx(const cu_launch_config *config, cu_function *function,
                           const void **parameters, void **extra) {
    stand_in_launch given = {parameters[0], config->shared_bytes,
                             .starts_early = config->attribute_count};
    CALL(SAFE, launch(config->stream, function, given));
}

/* ---- Tensor maps ---- */

/* The rules of the driver's manual, for the swizzle of 128 bytes. */
static bool is_valid(const stand_in_map *map) {
    bool valid = map->address && map->address % 16 == 0 &&
                 map->box[0] * map->element_bytes <= 128 &&
                 map->box[0] * map->element_bytes % 16 == 0;
    for (size_t i = 0; i < QUOIN_COUNT(map->extents); i++)
        valid &= map->extents[i] && map->extents[i] <= UINT64_C(1) << 32 && map->box[i] &&
                 map->box[i] <= 256;
    for (size_t i = 0; i < QUOIN_COUNT(map->stride_bytes); i++)
        valid &= map->stride_bytes[i] % 16 == 0 && map->stride_bytes[i] < UINT64_C(1) << 40;
    return valid;
}

cu_result cuTensorMapEncodeTiled(cu_tensor_map *encoded, int type, uint32_t rank, void *address,
                                 const uint64_t *extents, const uint64_t *strides,
                                 const uint32_t *box, const uint32_t *steps, int interleave,
                                 int swizzle, int promotion, int fill) {
    stand_in_map map = {(uintptr_t)address,
                        .element_bytes = type == QUOIN_CU_MAP_UINT64 ? 8 : 1U << type};
    if (rank != QUOIN_COUNT(map.extents))
        return QUOIN_CU_INVALID_VALUE;
    memcpy(map.extents, extents, sizeof map.extents);
    memcpy(map.stride_bytes, strides, sizeof map.stride_bytes);
    memcpy(map.box, box, sizeof map.box);
    CALL(SAFE, result = is_valid(&map) ? 0 : QUOIN_CU_INVALID_VALUE,
         *encoded = (cu_tensor_map){{0}}, memcpy(encoded, &map, sizeof map));
}

/* ---- Streams and events ---- */

static cu_result progress(bool is_held) {
    return is_held && settings->is_busy ? QUOIN_CU_NOT_READY : 0;
}

/* Using a stream that is being captured ruins the capture, or adds to it, in any mode. */
static void use_stream(const char *call) {
    if (settings->streams_are_captured)
        stand_in.disturbing = call;
}

cu_result cuStreamCreate(cu_stream **stream, unsigned flags) {
    CALL(SAFE, *stream = make(sizeof **stream));
}

cu_result cuStreamCreateWithPriority(cu_stream **stream, unsigned flags, int priority) {
    CALL(SAFE, *stream = make(sizeof **stream));
}

cu_result cuStreamDestroy(cu_stream *stream) {
    CALL(FREES, destroy(stream));
}

cu_result cuStreamGetCtx(cu_stream *stream, cu_context **context) {
    CALL(SAFE, *context = (cu_context *)&stand_in);
}

cu_result cuStreamIsCapturing(cu_stream *stream, int *status) {
    CALL(SAFE, *status = settings->streams_are_captured);
}

cu_result cuStreamQuery(cu_stream *stream) {
    CALL(UNSAFE, use_stream(__func__), result = progress(stream->is_held));
}

cu_result cuStreamSynchronize(cu_stream *stream) {
    CALL(UNSAFE, use_stream(__func__), stand_in.blocking_calls++);
}

cu_result cuStreamWaitEvent(cu_stream *stream, cu_event *event, unsigned flags) {
    CALL(SAFE, use_stream(__func__), stream->is_held |= event->is_held);
}

cu_result cuStreamWriteValue32(cu_stream *stream, cu_address to, uint32_t value, unsigned flags) {
    CALL(SAFE, stream->is_held |= settings->holds_stores;
         if (!settings->holds_stores) memcpy(at(to), &value, sizeof value));
}

cu_result cuEventCreate(cu_event **event, unsigned flags) {
    CALL(SAFE, *event = make(sizeof **event));
}

cu_result cuEventDestroy(cu_event *event) {
    CALL(FREES, destroy(event));
}

cu_result cuEventRecord(cu_event *event, cu_stream *stream) {
    CALL(SAFE, use_stream(__func__), event->is_held = stream->is_held);
}

cu_result cuEventQuery(cu_event *event) {
    CALL(UNSAFE, result = progress(event->is_held));
}

cu_result cuEventElapsedTime(float *ms, cu_event *start, cu_event *end) {
    CALL(UNSAFE, *ms = 1);
}

/* ---- Graphs: unless a test asks for them there are none, and Quoin launches one by one ---- */

struct cu_node {
    cu_function *function;
    stand_in_launch given; /* owns its parameter */
};

/* It is also its own executable graph. */
struct cu_graph {
    size_t count;
    cu_node nodes[QUOIN_CUDA_MAX_GRAPH_NODES];
};

static void set_node(cu_node *node, const cu_kernel_node *kernel) {
    size_t size =
        kernel->function->unit_bytes ? sizeof(quoin_cuda_copy_fill) : settings->parameter_bytes;
    free((void *)node->given.parameter);
    node->function = kernel->function;
    node->given.parameter = memcpy(malloc(size), kernel->parameters[0], size);
    node->given.shared_bytes = kernel->shared_bytes;
    node->given.is_in_graph = true;
}

static void destroy_graph(cu_graph *graph) {
    for (size_t i = 0; i < graph->count; i++)
        free((void *)graph->nodes[i].given.parameter);
    destroy(graph);
}

static void launch_graph(const cu_graph *graph, cu_stream *stream) {
    for (size_t i = 0; i < graph->count; i++)
        launch(stream, graph->nodes[i].function, graph->nodes[i].given);
}

cu_result cuGraphCreate(cu_graph **graph, unsigned flags) {
    if (!settings->parameter_bytes)
        return QUOIN_CU_NOT_SUPPORTED;
    CALL(SAFE, *graph = make(sizeof **graph));
}

cu_result cuGraphDestroy(cu_graph *graph) {
    CALL(FREES, destroy_graph(graph));
}

cu_result cuGraphAddKernelNode(cu_node **node, cu_graph *graph, cu_node *const *after, size_t count,
                               const cu_kernel_node *kernel) {
    CALL(SAFE, *node = &graph->nodes[graph->count++], set_node(*node, kernel));
}

cu_result cuGraphAddDependencies(cu_graph *graph, cu_node *const *from, cu_node *const *to,
                                 const cu_edge *edges, size_t count) {
    CALL(SAFE, (*to)->given.starts_early = edges->type == QUOIN_CU_EDGE_PROGRAMMATIC);
}

cu_result cuGraphInstantiateWithFlags(cu_graph_exec **exec, cu_graph *graph,
                                      unsigned long long flags) {
    CALL(SAFE, *exec = (cu_graph_exec *)graph);
}

cu_result cuGraphExecKernelNodeSetParams(cu_graph_exec *exec, cu_node *node,
                                         const cu_kernel_node *kernel) {
    CALL(SAFE, stand_in.updated_nodes++, set_node(node, kernel));
}

cu_result cuGraphExecDestroy(cu_graph_exec *exec) {
    return 0;
}

cu_result cuGraphLaunch(cu_graph_exec *exec, cu_stream *stream) {
    CALL(SAFE, launch_graph((cu_graph *)exec, stream));
}
