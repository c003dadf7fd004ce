/* device.c: Metal's devices, their limits and their memory. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backend/metal/metal.h"
#include "base/abi/metal.h"
#include "base/alloc.h"
#include "base/assert.h"
#include "base/os.h"

enum { PLACEHOLDER_BYTES = 4096 };
#define PRIVATE_ADDRESSES (UINT64_C(1) << 48)

/* ---- Finding devices ---- */

/* Counts the devices, and returns an owned reference to the one at `index`, or nil. The system's
 * default device is number 0. */
static id find_device(uint32_t index, uint32_t *count) {
    id preferred = quoin_metal.default_device(), all = quoin_metal.all_devices();
    id chosen = index == 0 ? preferred : NULL;
    bool has_ids = RESPONDS(preferred, device_registry_id);
    *count = preferred ? 1 : 0;
    for (uint64_t i = 0, total = SEND(all, array_count); i < total; i++) {
        id device = SEND_WITH(all, array_at, i);
        if (device == preferred ||
            (has_ids && SEND(device, device_registry_id) == SEND(preferred, device_registry_id)))
            continue;
        if ((*count)++ == index)
            chosen = device;
    }
    chosen = SEND(chosen, retain);
    SEND(all, release);
    SEND(preferred, release);
    return chosen;
}

static quoin_error *acquire_device(uint32_t index, uint32_t *count, id *device) {
    quoin_error *error = quoin_metal_probe_foundation();
    if (error)
        return error;
    *device = find_device(index, count);
    if (*device)
        return NULL;
    if (*count == 0)
        return quoin_error_create(QUOIN_NO_DEVICE, "Metal reports no device");
    return quoin_error_create(QUOIN_NO_DEVICE, "there is no Metal device %u: this system has %u",
                              index, *count);
}

static quoin_error *metal_count(uint32_t *count) {
    *count = 0;
    quoin_error *error = quoin_metal_load();
    if (error)
        return error;
    QUOIN_DEFER_CANCELLATION;
    void *pool = quoin_metal.pool_push();
    id device = NULL;
    error = acquire_device(0, count, &device);
    SEND(device, release);
    quoin_metal.pool_pop(pool);
    return error;
}

/* ---- Describing one ---- */

/* compute_units is the fewest cores that chips of the tier usually have. */
typedef struct chip_tier {
    char letter;
    uint32_t batch_commands, batch_mebibytes, in_flight_commands, compute_units;
} chip_tier;

/* An architecture's name, such as "applegpu_g14s", ends in its tier. */
static chip_tier tier_of(id device) {
    static const chip_tier tiers[] = {{'g', 40, 40, 512, 8},
                                      {'p', 20, 20, 256, 4},
                                      {'s', 50, 50, 512, 16},
                                      {'d', 50, 50, 512, 48}};
    id architecture =
        RESPONDS(device, device_architecture) ? SEND(device, device_architecture) : NULL;
    const char *name = RESPONDS(architecture, architecture_name)
                           ? quoin_metal_text(SEND(architecture, architecture_name))
                           : "";
    for (size_t i = 0; *name && i < QUOIN_COUNT(tiers); i++)
        if (name[strlen(name) - 1] == tiers[i].letter)
            return tiers[i];
    return tiers[0];
}

/* All that the MTLDevice tells. */
static void describe(const quoin_metal_device *device, quoin_backend_info *info) {
    MTLSize threads = SEND(device->native, device_max_threads);
    uint64_t working_set = SEND(device->native, device_working_set);
    if (working_set == 0)
        working_set = device->max_buffer_bytes;
    chip_tier tier = tier_of(device->native);
    uint32_t cores = quoin_metal_core_count(device->native);
    *info = (quoin_backend_info){
        .target = {.kind = QUOIN_TARGET_KIND_METAL,
                   .features = quoin_metal_family_features(device),
                   .sub_group_size = QUOIN_METAL_SIMD_WIDTH},
        .native_language = QUOIN_LANGUAGE_MSL,
        .unified_memory = device->has_unified_memory,
        .pages_are_metal_buffers = true,
        .has_watchdog = true,
        .native_indirect = true,
        .compute_units = cores ? cores : tier.compute_units,
        .guesses_units = !cores,
        .tuning_units = tier.compute_units,
        .max_group_items = (uint32_t)threads.width,
        .max_group_size = {(uint32_t)threads.width, (uint32_t)threads.height,
                           (uint32_t)threads.depth},
        .max_axis_items = UINT32_MAX,
        .max_groups = {QUOIN_METAL_MAX_GROUPS, QUOIN_METAL_MAX_GROUPS, QUOIN_METAL_MAX_GROUPS},
        .max_dispatch_groups = {QUOIN_METAL_MAX_GROUPS, QUOIN_METAL_MAX_GROUPS,
                                QUOIN_METAL_MAX_GROUPS},
        .preferred_group_items = (uint32_t)QUOIN_MIN(256, threads.width),
        .max_bindings = QUOIN_METAL_BUFFER_SLOTS - QUOIN_ABI_SLOT_BUFFERS,
        .max_argument_bytes = 64 << 10,
        .max_local_bytes = device->max_local_bytes,
        .max_private_bytes = 64 << 10,
        .memory_bytes = working_set,
        .recommended_bytes = working_set,
        .max_page_bytes = device->max_buffer_bytes,
        .batch_commands = tier.batch_commands,
        .batch_bytes = (uint64_t)tier.batch_mebibytes << 20,
        .in_flight_commands = tier.in_flight_commands,
    };
    const char *name = quoin_metal_text(SEND(device->native, device_name));
    if (!*name)
        name = "Unknown Metal device";
    snprintf(info->description, sizeof info->description, "%s", name);
    snprintf(info->vendor, sizeof info->vendor, "%.*s", (int)strcspn(name, " ("), name);
}

/* What it takes the compiler, and perhaps a probe, to tell. */
static void describe_language(quoin_metal_device *device, quoin_backend_info *info) {
    info->target.version = device->language;
    info->target.features = quoin_metal_features(device, QUOIN_METAL_PROBE_LIMIT_NS);
    snprintf(info->toolchain, sizeof info->toolchain, "MSL %u.%u, safe math",
             device->language / 100, device->language / 10 % 10);
}

/* Finds the MTLDevice, which the caller releases even after a failure, and describes it. */
static quoin_error *identify(quoin_metal_device *device, uint32_t index, quoin_backend_info *info) {
    uint32_t count;
    quoin_error *error = acquire_device(index, &count, &device->native);
    if (!error)
        error = quoin_metal_probe(device->native, "MTLDevice");
    if (error)
        return error;
    device->has_unified_memory = SEND(device->native, device_is_unified);
    device->max_local_bytes = SEND(device->native, device_max_local);
    device->max_buffer_bytes = SEND(device->native, device_max_buffer);
    describe(device, info);
    return NULL;
}

static quoin_error *metal_query(uint32_t index, quoin_backend_info *info) {
    quoin_error *error = quoin_metal_load();
    if (error)
        return error;
    QUOIN_DEFER_CANCELLATION;
    void *pool = quoin_metal.pool_push();
    quoin_metal_device device = {0};
    error = identify(&device, index, info);
    SEND(device.native, release);
    quoin_metal.pool_pop(pool);
    return error;
}

/* ---- Opening and closing ---- */

static void metal_close(void *opaque) {
    quoin_metal_device *device = opaque;
    QUOIN_ASSERT(!device->queues);
    QUOIN_DEFER_CANCELLATION;
    void *pool = quoin_metal.pool_push();
    quoin_metal_pipeline_release(&device->move);
    quoin_metal_pipeline_release(&device->check_grid);
    SEND(device->placeholder, release);
    SEND(device->options, release);
    SEND(device->native, release);
    quoin_metal.pool_pop(pool);
    pthread_mutex_destroy(&device->lock);
    pthread_mutex_destroy(&device->probe_lock);
    quoin_free(device);
}

/* Metal has no query for this, and reports the same limit of threadgroup memory either way. */
static bool validates_shaders(void) {
    const char *setting = quoin_getenv("MTL_SHADER_VALIDATION");
    return setting && strtol(setting, NULL, 10) != 0;
}

/* Makes an object of every kind that the back end uses, and probes it before its first use. */
static quoin_error *prepare(quoin_metal_device *device) {
    device->placeholder =
        SEND_WITH(device->native, new_buffer, PLACEHOLDER_BYTES, MTLResourceStorageModeShared);
    quoin_error *error = quoin_metal_probe(device->placeholder, "MTLBuffer");
    if (!error)
        error = quoin_metal_probe_queues(device);
    return error ? error : quoin_metal_helpers_init(device);
}

static quoin_error *metal_open(const quoin_backend_desc *desc, void **out,
                               quoin_backend_info *info) {
    quoin_error *error = quoin_metal_load();
    if (error)
        return error;
    quoin_metal_device *device = quoin_alloc_zeroed(1, sizeof *device);
    if (!device)
        return quoin_error_no_memory();
    pthread_mutex_init(&device->lock, NULL);
    pthread_mutex_init(&device->probe_lock, NULL);
    device->validates_shaders = validates_shaders();
    device->on_source = desc->on_source;

    QUOIN_DEFER_CANCELLATION;
    void *pool = quoin_metal.pool_push();
    error = identify(device, desc->index, info);
    if (!error)
        error = prepare(device);
    if (!error)
        describe_language(device, info);
    quoin_metal.pool_pop(pool);
    if (error)
        metal_close(device);
    else
        *out = device;
    return error;
}

/* ---- Pages ---- */

static size_t system_page_bytes(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

/* An address that no other page has had, above all the host's. */
static uint64_t invent_address(quoin_metal_device *device, size_t size) {
    pthread_mutex_lock(&device->lock);
    uint64_t address = PRIVATE_ADDRESSES + device->private_bytes;
    device->private_bytes += quoin_align_up(size + 1, system_page_bytes());
    pthread_mutex_unlock(&device->lock);
    return address;
}

/* Consumes the buffer. Kernels use addresses only to compare pointers and to check alignment, so
 * the GPU's is not needed: a private buffer has an invented one, and a shared one the host's. */
static bool page_from_buffer(id buffer, uint64_t private_address, const char *label,
                             quoin_page_kind kind, quoin_page *page) {
    char *host = private_address ? NULL : SEND(buffer, buffer_contents);
    if (!buffer || (!host && !private_address)) {
        SEND(buffer, release);
        return false;
    }
    id text = quoin_metal_string(label);
    if (text)
        SEND_WITH(buffer, buffer_set_label, text);
    *page = (quoin_page){.native = buffer,
                         .host = host,
                         .address = host ? (uintptr_t)host : private_address,
                         .size = SEND(buffer, buffer_length),
                         .kind = kind};
    return true;
}

static quoin_error *metal_page_alloc(void *opaque, quoin_page_kind kind, size_t size,
                                     quoin_page *page) {
    quoin_metal_device *device = opaque;
    if (size > device->max_buffer_bytes)
        return quoin_error_create(QUOIN_OUT_OF_MEMORY,
                                  "%zu bytes pass Metal's limit of %zu for one buffer", size,
                                  (size_t)device->max_buffer_bytes);
    QUOIN_DEFER_CANCELLATION;
    void *pool = quoin_metal.pool_push();
    /* A discrete GPU would reach a shared buffer over its bus, at every access. */
    bool is_private = kind == QUOIN_PAGE_DEVICE && !device->has_unified_memory;
    id buffer =
        SEND_WITH(device->native, new_buffer, QUOIN_MAX(size, 1),
                  is_private ? MTLResourceStorageModePrivate : MTLResourceStorageModeShared);
    bool made =
        page_from_buffer(buffer, is_private ? invent_address(device, size) : 0,
                         kind == QUOIN_PAGE_DEVICE ? "Quoin heap" : "Quoin staging", kind, page);
    quoin_metal.pool_pop(pool);
    if (made && kind == QUOIN_PAGE_CONTROL)
        memset(page->host, 0, size);
    return made
               ? NULL
               : quoin_error_create(QUOIN_OUT_OF_MEMORY, "Metal gave no buffer of %zu bytes", size);
}

static quoin_error *metal_page_import(void *opaque, void *memory, size_t size, bool read_only,
                                      quoin_page *page, size_t *offset) {
    quoin_metal_device *device = opaque;
    *offset = (uintptr_t)memory % system_page_bytes();
    uint64_t length = quoin_align_up(*offset + QUOIN_MAX(size, 1), system_page_bytes());
    if (size > device->max_buffer_bytes || length > device->max_buffer_bytes)
        return quoin_error_create(QUOIN_RESOURCE_LIMIT,
                                  "%zu bytes pass Metal's limit of %zu for one buffer", size,
                                  (size_t)device->max_buffer_bytes);
    QUOIN_DEFER_CANCELLATION;
    void *pool = quoin_metal.pool_push();
    id buffer = SEND_WITH(device->native, new_buffer_wrapping, (char *)memory - *offset, length,
                          MTLResourceStorageModeShared, NULL);
    bool made = page_from_buffer(buffer, 0, "Quoin import", QUOIN_PAGE_DEVICE, page);
    quoin_metal.pool_pop(pool);
    if (!made)
        return quoin_error_create(QUOIN_UNSUPPORTED,
                                  "Metal cannot map these %zu bytes of %shost memory", size,
                                  read_only ? "read-only " : "");
    page->imported = true;
    return NULL;
}

static quoin_error *check_foreign(const quoin_metal_device *device, id buffer, uint64_t position,
                                  size_t size) {
    uint64_t storage = SEND(buffer, buffer_storage), length = SEND(buffer, buffer_length);
    if (SEND(SEND(buffer, buffer_device), device_registry_id) !=
        SEND(device->native, device_registry_id))
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "the MTLBuffer belongs to another GPU");
    if (position > length || size > length - position)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                  "%zu bytes at offset %zu do not fit an MTLBuffer of %zu bytes",
                                  size, (size_t)position, (size_t)length);
    if (storage != MTLStorageModeShared && storage != MTLStorageModePrivate)
        return quoin_error_create(QUOIN_UNSUPPORTED,
                                  "the MTLBuffer's storage must be shared or private");
    if (SEND(buffer, buffer_tracking) == MTLHazardTrackingModeUntracked)
        return quoin_error_create(QUOIN_UNSUPPORTED,
                                  "the MTLBuffer is untracked, and Quoin relies on Metal's hazard "
                                  "tracking to order the commands of a queue");
    return NULL;
}

static quoin_error *metal_page_import_native(void *opaque, void *buffer, uint64_t position,
                                             size_t size, quoin_page *page, size_t *offset) {
    quoin_metal_device *device = opaque;
    QUOIN_DEFER_CANCELLATION;
    void *pool = quoin_metal.pool_push();
    quoin_error *error = check_foreign(device, buffer, position, size);
    if (!error) {
        uint64_t address = SEND(buffer, buffer_storage) == MTLStorageModePrivate
                               ? invent_address(device, SEND(buffer, buffer_length))
                               : 0;
        if (page_from_buffer(SEND(buffer, retain), address, NULL, QUOIN_PAGE_DEVICE, page))
            page->imported = true;
        else
            error = quoin_error_create(QUOIN_INVALID_ARGUMENT, "the MTLBuffer has no contents");
    }
    quoin_metal.pool_pop(pool);
    *offset = position;
    return error;
}

static void metal_page_free(void *device, quoin_page *page) {
    (void)device;
    QUOIN_DEFER_CANCELLATION;
    void *pool = quoin_metal.pool_push();
    SEND(page->native, release);
    quoin_metal.pool_pop(pool);
}

const quoin_backend_ops quoin_metal_ops = {
    .name = "metal",
    .count = metal_count,
    .query = metal_query,
    .open = metal_open,
    .close = metal_close,
    .page_alloc = metal_page_alloc,
    .page_import = metal_page_import,
    .page_import_native = metal_page_import_native,
    .page_free = metal_page_free,
    .product_features = quoin_metal_product_features,
    .compile = quoin_metal_compile,
    .load = quoin_metal_pipeline_load,
    .unload = quoin_metal_pipeline_unload,
    .check_native = quoin_metal_check_dispatch,
    .queue_create = quoin_metal_queue_create,
    .queue_reset = quoin_metal_queue_reset,
    .queue_destroy = quoin_metal_queue_destroy,
    .queue_native = quoin_metal_queue_native,
    .queue_check_native = quoin_metal_queue_check_native,
    .submit = quoin_metal_submit,
    .wait = quoin_metal_wait,
    .collect = quoin_metal_collect,
};
