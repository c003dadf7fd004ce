/* device.c: devices, pages and pipelines.
 *
 * Freeing fails only in a lost context, which holds nothing any more, so those results go unread.
 */
#include "backend/cuda/device.h"

#include <stdio.h>
#include <string.h>

#include "base/abi/cuda.h"
#include "base/alloc.h"

enum { OLDEST_CAPABILITY = 70 };

/* ---- Devices ---- */

static quoin_error *cuda_count(uint32_t *count) {
    const quoin_cuda_driver *cu;
    quoin_error *error = quoin_cuda_driver_load(&cu);
    if (error)
        return error;
    int found = 0;
    cu_result result = cu->cuDeviceGetCount(&found);
    if (quoin_cuda_may_pass(result))
        return quoin_cuda_check(result, "counting the GPUs");
    if (result || found < 1)
        return quoin_error_create(QUOIN_NO_DEVICE, "NVIDIA's driver finds no GPU");
    *count = (uint32_t)found;
    return NULL;
}

/* The driver needs some memory of its own, for kernels and their private memory. */
static uint64_t budget_for(uint64_t available_bytes) {
    return available_bytes - available_bytes / 32;
}

static quoin_error *describe(quoin_cuda_device *device) {
    quoin_backend_info *info = &device->info;
    *info = (quoin_backend_info){
        .vendor = "NVIDIA",
        .native_language = QUOIN_LANGUAGE_CUDA,
        .page_free_waits = true,
        .load_waits = true,
        .cache_line_bytes = 128,
        .preferred_group_items = 256,
        .max_groups = {INT32_MAX, INT32_MAX, INT32_MAX},
        .max_bindings = QUOIN_CUDA_MAX_NATIVE_PARAMETERS,
        .max_private_bytes = 128 << 10,
        .batch_commands = QUOIN_CUDA_MAX_GRAPH_NODES,
        .batch_bytes = UINT64_C(16) << 30, /* some milliseconds of work */
        .in_flight_commands = 736,         /* the driver blocks a stream that holds about 1,000 */
    };
    uint32_t major = 0, minor = 0, shared_bytes = 0, has_watchdog = 0, shares_managed = 0;
    uint32_t clock_khz = 0, cache_bytes = 0, has_ecc = 0;
    const struct {
        int attribute;
        uint32_t *value;
    } attributes[] = {
        {QUOIN_CU_DEVICE_MAJOR, &major},
        {QUOIN_CU_DEVICE_MINOR, &minor},
        {QUOIN_CU_DEVICE_SHARED_BYTES, &shared_bytes},
        {QUOIN_CU_DEVICE_WATCHDOG, &has_watchdog},
        {QUOIN_CU_DEVICE_CONCURRENT_MANAGED, &shares_managed},
        {QUOIN_CU_DEVICE_CLOCK_KHZ, &clock_khz},
        {QUOIN_CU_DEVICE_L2_BYTES, &cache_bytes},
        {QUOIN_CU_DEVICE_ECC, &has_ecc},
        {QUOIN_CU_DEVICE_PROCESSORS, &info->compute_units},
        {QUOIN_CU_DEVICE_GROUP_ITEMS, &info->max_group_items},
        {QUOIN_CU_DEVICE_GROUP_SIZE_X, &info->max_group_size[0]},
        {QUOIN_CU_DEVICE_GROUP_SIZE_Y, &info->max_group_size[1]},
        {QUOIN_CU_DEVICE_GROUP_SIZE_Z, &info->max_group_size[2]},
        {QUOIN_CU_DEVICE_GROUPS_X, &info->max_dispatch_groups[0]},
        {QUOIN_CU_DEVICE_GROUPS_Y, &info->max_dispatch_groups[1]},
        {QUOIN_CU_DEVICE_GROUPS_Z, &info->max_dispatch_groups[2]},
    };
    cu_result result =
        device->cu->cuDeviceGetName(info->description, sizeof info->description, device->handle);
    for (size_t i = 0; i < QUOIN_COUNT(attributes) && !result; i++)
        result = device->cu->cuDeviceGetAttribute((int *)attributes[i].value,
                                                  attributes[i].attribute, device->handle);
    size_t total_bytes = 0;
    if (!result)
        result = device->cu->cuDeviceTotalMem(&total_bytes, device->handle);
    if (result)
        return quoin_cuda_check(result, "asking for the GPU's limits");
    if (major * 10 + minor < OLDEST_CAPABILITY)
        return quoin_error_create(QUOIN_NO_DEVICE,
                                  "%s has compute capability %u.%u; Quoin needs 7.0 or later",
                                  info->description, major, minor);
    quoin_error *error = quoin_nvrtc_find(device->cu->version, major * 10 + minor, &device->nvrtc);
    if (error)
        return error;
    int version = QUOIN_MIN(device->cu->version, device->nvrtc.version);
    info->max_argument_bytes = version >= 12010 ? QUOIN_CUDA_MAX_ARGUMENT_BYTES : 4096;
    info->target = quoin_cuda_target(&device->nvrtc, device->cu->cuTensorMapEncodeTiled != NULL);
    info->max_local_bytes = shared_bytes;
    info->has_watchdog = has_watchdog;
    info->has_ecc = has_ecc;
    info->cache_bytes = cache_bytes;
    info->clock_mhz = clock_khz / 1000;
    info->memory_bytes = total_bytes;
    info->recommended_bytes = budget_for(total_bytes); /* until a context says what is free */
    info->max_page_bytes = total_bytes - total_bytes % QUOIN_PAGE_ALIGNMENT;
    device->shares_managed_memory = shares_managed;
    snprintf(info->toolchain, sizeof info->toolchain, "%s", device->nvrtc.toolchain);
    device->has_dependent_launch = info->target.version >= QUOIN_ABI_CUDA_DEPENDENT_LAUNCH;
    return NULL;
}

/* Fills in all that needs no context. */
static quoin_error *identify(quoin_cuda_device *device, uint32_t index) {
    uint32_t count = 0;
    quoin_error *error = cuda_count(&count);
    if (!error && index >= count)
        error = quoin_error_create(QUOIN_NO_DEVICE, "there is no CUDA device %u: the driver has %u",
                                   index, count);
    if (!error)
        error = quoin_cuda_driver_load(&device->cu);
    if (!error)
        error = quoin_cuda_check(device->cu->cuDeviceGet(&device->handle, (int)index),
                                 "finding the GPU");
    return error ? error : describe(device);
}

static quoin_error *cuda_check(uint32_t index) {
    return identify(&(quoin_cuda_device){0}, index);
}

static quoin_error *cuda_query(uint32_t index, quoin_backend_info *info) {
    quoin_cuda_device device = {0};
    quoin_error *error = identify(&device, index);
    *info = device.info;
    return error;
}

static uint64_t cuda_recommend(void *native, uint64_t held_bytes) {
    const quoin_cuda_device *device = native;
    size_t free_bytes = 0, total_bytes = 0;
    quoin_cuda_visit visit;
    if (quoin_cuda_enter(device, &visit))
        return 0;
    cu_result result = device->cu->cuMemGetInfo(&free_bytes, &total_bytes);
    quoin_cuda_leave(&visit);
    return result ? 0 : budget_for(held_bytes + free_bytes);
}

/* Creating and destroying a context allocate and free, so they too need the relaxed mode. */
static cu_result retain_context(quoin_cuda_device *device) {
    cu_context *context;
    int mode = QUOIN_CU_CAPTURE_RELAXED;
    device->cu->cuThreadExchangeStreamCaptureMode(&mode);
    cu_result result = device->cu->cuDevicePrimaryCtxRetain(&context, device->handle);
    device->cu->cuThreadExchangeStreamCaptureMode(&mode);
    if (!result)
        device->context = context;
    return result;
}

static void release_context(const quoin_cuda_device *device) {
    int mode = QUOIN_CU_CAPTURE_RELAXED;
    device->cu->cuThreadExchangeStreamCaptureMode(&mode);
    device->cu->cuDevicePrimaryCtxRelease(device->handle);
    device->cu->cuThreadExchangeStreamCaptureMode(&mode);
}

static cu_result create_urgent_stream(quoin_cuda_device *device) {
    int lowest, highest;
    cu_result result = device->cu->cuCtxGetStreamPriorityRange(&lowest, &highest);
    if (!result)
        result = device->cu->cuEventCreate(&device->stores_done, QUOIN_CU_EVENT_UNTIMED);
    return result ? result
                  : device->cu->cuStreamCreateWithPriority(&device->urgent_stream,
                                                           QUOIN_CU_STREAM_INDEPENDENT, highest);
}

static quoin_error *start(quoin_cuda_device *device, quoin_source_hook on_source) {
    device->scratch = quoin_alloc(sizeof(quoin_cuda_scratch));
    if (!device->scratch)
        return quoin_error_no_memory();
    quoin_cuda_visit visit;
    cu_result result = retain_context(device);
    if (!result)
        result = quoin_cuda_enter(device, &visit);
    if (result)
        return quoin_cuda_check(result, "creating a context");
    size_t free_bytes = 0, total_bytes = 0;
    quoin_error *error = quoin_cuda_load_copy_fill(device, on_source);
    if (!error && !device->shares_managed_memory)
        error = quoin_cuda_check(create_urgent_stream(device), "creating a stream");
    if (!error)
        error = quoin_cuda_check(device->cu->cuMemGetInfo(&free_bytes, &total_bytes),
                                 "asking for the GPU's memory");
    quoin_cuda_leave(&visit);
    device->info.recommended_bytes = budget_for(free_bytes);
    return error;
}

static void cuda_close(void *native) {
    quoin_cuda_device *device = native;
    quoin_cuda_visit visit;
    if (device->context && !quoin_cuda_enter(device, &visit)) {
        if (device->urgent_stream)
            device->cu->cuStreamDestroy(device->urgent_stream);
        if (device->stores_done)
            device->cu->cuEventDestroy(device->stores_done);
        if (device->time_base)
            device->cu->cuEventDestroy(device->time_base);
        if (device->copy_fill_module)
            device->cu->cuModuleUnload(device->copy_fill_module);
        quoin_cuda_leave(&visit);
    }
    if (device->context)
        release_context(device);
    QUOIN_ASSERT(!device->backlog.oldest);
    pthread_mutex_destroy(&device->backlog.lock);
    pthread_mutex_destroy(&device->lock);
    quoin_free(device->scratch);
    quoin_free(device);
}

static quoin_error *cuda_open(const quoin_backend_desc *desc, void **out,
                              quoin_backend_info *info) {
    quoin_cuda_device *device = quoin_alloc_zeroed(1, sizeof *device);
    if (!device)
        return quoin_error_no_memory();
    pthread_mutex_init(&device->lock, NULL);
    pthread_mutex_init(&device->backlog.lock, NULL);
    quoin_error *error = identify(device, desc->index);
    if (!error)
        error = start(device, desc->on_source);
    if (error) {
        cuda_close(device);
        return error;
    }
    *info = device->info;
    *out = device;
    return NULL;
}

/* ---- Pages ---- */

static cu_result allocate_host(const quoin_cuda_driver *cu, quoin_page *page) {
    cu_result result = cu->cuMemHostAlloc(&page->native, page->size,
                                          QUOIN_CU_HOST_PORTABLE | QUOIN_CU_HOST_MAPPED);
    if (result)
        return result;
    page->host = page->native;
    result = cu->cuMemHostGetDevicePointer(&page->address, page->native, 0);
    if (result)
        cu->cuMemFreeHost(page->native);
    return result;
}

static cu_result allocate_control(const quoin_cuda_device *device, quoin_page *page) {
    const quoin_cuda_driver *cu = device->cu;
    if (device->shares_managed_memory) {
        cu_result result =
            cu->cuMemAllocManaged(&page->address, page->size, QUOIN_CU_MANAGED_GLOBAL);
        if (!result)
            memset((void *)(uintptr_t)page->address, 0, page->size);
        return result;
    }
    cu_result result = cu->cuMemAlloc(&page->address, page->size);
    if (result)
        return result;
    result = cu->cuMemsetD8Async(page->address, 0, page->size, device->urgent_stream);
    if (!result)
        result = cu->cuStreamSynchronize(device->urgent_stream);
    if (result)
        cu->cuMemFree(page->address);
    return result;
}

static quoin_error *cuda_page_alloc(void *native, quoin_page_kind kind, size_t size,
                                    quoin_page *page) {
    quoin_cuda_device *device = native;
    *page = (quoin_page){.size = size, .kind = kind};
    quoin_cuda_visit visit;
    cu_result result = quoin_cuda_enter(device, &visit);
    if (!result) {
        if (kind == QUOIN_PAGE_HOST)
            result = allocate_host(device->cu, page);
        else if (kind == QUOIN_PAGE_CONTROL)
            result = allocate_control(device, page);
        else
            result = device->cu->cuMemAlloc(&page->address, size);
        quoin_cuda_leave(&visit);
    }
    return quoin_cuda_check(result, kind == QUOIN_PAGE_HOST ? "allocating pinned host memory"
                                                            : "allocating GPU memory");
}

static cu_result pin(const quoin_cuda_driver *cu, void *memory, size_t size, bool read_only,
                     cu_address *address) {
    unsigned flags = QUOIN_CU_REGISTER_PORTABLE | QUOIN_CU_REGISTER_MAPPED;
    cu_result result = cu->cuMemHostRegister(memory, size, flags);
    /* Only memory that the process cannot write needs this flag, which not every system has. */
    if (result && read_only && result != QUOIN_CU_ALREADY_REGISTERED)
        result = cu->cuMemHostRegister(memory, size, flags | QUOIN_CU_REGISTER_READ_ONLY);
    if (result)
        return result;
    result = cu->cuMemHostGetDevicePointer(address, memory, 0);
    if (result)
        cu->cuMemHostUnregister(memory);
    return result;
}

static quoin_error *cuda_page_import(void *native, void *memory, size_t size, bool read_only,
                                     quoin_page *page, size_t *offset) {
    quoin_cuda_device *device = native;
    cu_address address = 0;
    quoin_cuda_visit visit;
    cu_result result = quoin_cuda_enter(device, &visit);
    if (!result) {
        result = pin(device->cu, memory, size, read_only, &address);
        quoin_cuda_leave(&visit);
    }
    if (result)
        return quoin_cuda_check(result, "pinning the caller's memory");
    *offset = (uintptr_t)memory % QUOIN_PAGE_ALIGNMENT;
    *page = (quoin_page){
        .native = memory,
        .host = (char *)((uintptr_t)memory - *offset),
        .address = address - *offset,
        .size = size + *offset,
        .kind = QUOIN_PAGE_HOST,
        .imported = true,
    };
    return NULL;
}

static void cuda_page_free(void *native, quoin_page *page) {
    quoin_cuda_device *device = native;
    quoin_cuda_visit visit;
    if (quoin_cuda_enter(device, &visit))
        return;
    if (page->imported)
        device->cu->cuMemHostUnregister(page->native);
    else if (page->kind == QUOIN_PAGE_HOST)
        device->cu->cuMemFreeHost(page->native);
    else
        device->cu->cuMemFree(page->address);
    quoin_cuda_leave(&visit);
}

/* A stream's store needs one of the context's eight hardware queues, whatever its priority, so it
 * waits for kernels once that many streams are busy. A control page is therefore managed memory. It
 * lies on the GPU, and the host's own store moves it there and back, in half a millisecond. The
 * stream is for systems on which the host may not touch managed memory while a kernel runs. */
static quoin_error *cuda_store_now(void *native, quoin_region to, uint32_t value) {
    const quoin_cuda_device *device = native;
    QUOIN_ASSERT(to.page->kind == QUOIN_PAGE_CONTROL);
    if (device->shares_managed_memory) {
        atomic_store((_Atomic uint32_t *)(uintptr_t)quoin_cuda_address(to), value);
        return NULL;
    }
    quoin_cuda_visit visit;
    cu_result result = quoin_cuda_enter(device, &visit);
    if (!result) {
        result = device->cu->cuStreamWriteValue32(device->urgent_stream, quoin_cuda_address(to),
                                                  value, 0);
        quoin_cuda_leave(&visit);
    }
    return quoin_cuda_check(result, "storing a word in GPU memory");
}

/* ---- Pipelines ---- */

static quoin_error *cuda_compile(void *native, const quoin_pipeline_desc *desc, const char *source,
                                 quoin_text *binary) {
    const quoin_cuda_device *device = native;
    return quoin_nvrtc_compile(&device->nvrtc, desc, source, binary);
}

/* The driver has no query for the count, so this asks for each parameter until one is refused. */
static cu_result query_parameters(const quoin_cuda_driver *cu, quoin_cuda_pipeline *ours) {
    ours->parameter_count = -1;
    if (!cu->cuFuncGetParamInfo)
        return 0;
    for (int32_t i = 0;; i++) {
        size_t offset, size;
        cu_result result = cu->cuFuncGetParamInfo(ours->function, (size_t)i, &offset, &size);
        if (result) {
            ours->parameter_count = i;
            return result == QUOIN_CU_INVALID_VALUE ? 0 : result;
        }
        if (i < QUOIN_CUDA_MAX_NATIVE_PARAMETERS)
            ours->parameter_sizes[i] = (uint16_t)size;
    }
}

static cu_result query_occupancy(const quoin_cuda_device *device, const quoin_manifest *manifest,
                                 quoin_cuda_pipeline *ours) {
    const uint32_t *size = manifest->variant.group_size;
    int groups = 0;
    cu_result result = device->cu->cuOccupancyMaxActiveBlocksPerMultiprocessor(
        &groups, ours->function, (int)(size[0] * size[1] * size[2]), manifest->scratch_bytes);
    ours->resident_groups = (uint32_t)QUOIN_MAX(groups, 1) * device->info.compute_units;
    return result;
}

static quoin_error *load_function(const quoin_cuda_device *device, const quoin_pipeline_desc *desc,
                                  const void *binary, quoin_pipeline *pipeline) {
    const quoin_cuda_driver *cu = device->cu;
    const quoin_manifest *manifest = desc->manifest;
    quoin_cuda_pipeline *ours = pipeline->native;
    cu_result result = cu->cuModuleLoadData(&ours->module, binary);
    if (result)
        return quoin_cuda_check(result, "loading a compiled kernel");
    result = cu->cuModuleGetFunction(&ours->function, ours->module, desc->entry);
    if (result == QUOIN_CU_NOT_FOUND)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                  "the source has no extern \"C\" __global__ function '%s'",
                                  desc->entry);
    int group_items = 0, static_bytes = 0;
    if (!result)
        result =
            cu->cuFuncGetAttribute(&group_items, QUOIN_CU_FUNCTION_GROUP_ITEMS, ours->function);
    if (!result)
        result =
            cu->cuFuncGetAttribute(&static_bytes, QUOIN_CU_FUNCTION_SHARED_BYTES, ours->function);
    if (!result)
        result = cu->cuFuncSetAttribute(ours->function, QUOIN_CU_FUNCTION_DYNAMIC_BYTES,
                                        (int)device->info.max_local_bytes - static_bytes);
    if (!result && !manifest)
        result = query_parameters(cu, ours);
    if (!result && manifest && manifest->variant.flags & QUOIN_VARIANT_INDIRECT)
        result = query_occupancy(device, manifest, ours);
    pipeline->max_group_items = (uint32_t)group_items;
    pipeline->local_bytes = (uint64_t)static_bytes + (manifest ? manifest->scratch_bytes : 0);
    return quoin_cuda_check(result, "preparing a kernel");
}

/* Clears every queue's graphs: one may still refer to the kernel, even after its node was
 * rewritten. */
static void cuda_unload(void *native, quoin_pipeline *pipeline) {
    quoin_cuda_device *device = native;
    quoin_cuda_pipeline *ours = pipeline->native;
    quoin_cuda_visit visit;
    if (ours->module && !quoin_cuda_enter(device, &visit)) {
        quoin_cuda_drop_graphs(device);
        device->cu->cuModuleUnload(ours->module);
        quoin_cuda_leave(&visit);
    }
    quoin_free(ours);
    pipeline->native = NULL;
}

static quoin_error *cuda_load(void *native, const quoin_pipeline_desc *desc, const void *binary,
                              size_t size, quoin_pipeline *pipeline) {
    (void)size;
    quoin_cuda_device *device = native;
    *pipeline = (quoin_pipeline){
        .native = quoin_alloc_zeroed(1, sizeof(quoin_cuda_pipeline)),
        .manifest = desc->manifest,
    };
    if (!pipeline->native)
        return quoin_error_no_memory();
    quoin_cuda_visit visit;
    quoin_error *error =
        quoin_cuda_check(quoin_cuda_enter(device, &visit), "loading a compiled kernel");
    if (!error) {
        error = load_function(device, desc, binary, pipeline);
        quoin_cuda_leave(&visit);
    }
    if (error)
        cuda_unload(device, pipeline);
    return error;
}

const quoin_backend_ops quoin_cuda_ops = {
    .name = "cuda",
    .count = cuda_count,
    .check = cuda_check,
    .query = cuda_query,
    .open = cuda_open,
    .close = cuda_close,
    .page_alloc = cuda_page_alloc,
    .page_import = cuda_page_import,
    .page_import_native = quoin_cuda_import_native,
    .page_free = cuda_page_free,
    .recommend = cuda_recommend,
    .compile = cuda_compile,
    .load = cuda_load,
    .unload = cuda_unload,
    .check_native = quoin_cuda_check_native,
    .queue_create = quoin_cuda_queue_create,
    .queue_destroy = quoin_cuda_queue_destroy,
    .queue_native = quoin_cuda_queue_native,
    .queue_check_native = quoin_cuda_check_native_queue,
    .queue_wait_native = quoin_cuda_wait_native,
    .queue_signal_native = quoin_cuda_signal_native,
    .queue_adopt = quoin_cuda_adopt,
    .store_now = cuda_store_now,
    .submit = quoin_cuda_submit,
    .wait = quoin_cuda_wait,
    .collect = quoin_cuda_collect,
};
