#include "runtime/core/device.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/machine.h"
#include "runtime/core/trace.h"
#include "runtime/program/program.h"
#include "runtime/resource/memory.h"
#include "runtime/sched/record.h"
#include "runtime/stream/stream.h"

_Static_assert((int)QUOIN_FEATURE_DOUBLE == (int)QUOIN_TARGET_DOUBLE &&
                   (int)QUOIN_FEATURE_ATOMIC64 == (int)QUOIN_TARGET_ATOMIC64 &&
                   (int)QUOIN_FEATURE_SUB_GROUPS == (int)QUOIN_TARGET_SUB_GROUPS &&
                   (int)QUOIN_FEATURE_TILES == (int)QUOIN_TARGET_TILES &&
                   (int)QUOIN_FEATURE_FMA == (int)QUOIN_TARGET_FMA &&
                   (int)QUOIN_FEATURE_DENORMALS == (int)QUOIN_TARGET_DENORMALS,
               "a target's features are the public ones");

#define SPELL(number) #number
#define SPELL_VERSION(major, minor, patch) SPELL(major) "." SPELL(minor) "." SPELL(patch)

const char *quoin_version(void) {
    return SPELL_VERSION(QUOIN_VERSION_MAJOR, QUOIN_VERSION_MINOR, QUOIN_VERSION_PATCH);
}

uint64_t quoin_deadline_after(uint64_t limit_ns) {
    if (limit_ns == 0 || limit_ns == QUOIN_NEVER)
        return limit_ns;
    uint64_t now_ns = quoin_now_ns();
    return limit_ns < QUOIN_NEVER / 4 ? now_ns + limit_ns : QUOIN_NEVER;
}

/* ---- The log and printf ---- */

static const char *const level_names[] = {"off", "error", "warning", "info", "debug"};

static void log_to_stderr(void *user, quoin_log_level level, const char *message) {
    (void)user;
    fprintf(stderr, "quoin: %s: %s\n", level_names[level], message);
}

static void print_to_stdout(void *user, const char *text, size_t size) {
    (void)user;
    fwrite(text, 1, size, stdout);
    fflush(stdout);
}

void quoin_log(quoin_device *device, quoin_log_level level, const char *format, ...) {
    if (level > device->log_level)
        return;
    quoin_text text = {0};
    va_list arguments;
    va_start(arguments, format);
    quoin_text_vformat(&text, format, arguments);
    va_end(arguments);
    if (!text.failed)
        device->log(device->user, level, quoin_text_string(&text));
    quoin_text_release(&text);
}

static void start_log(quoin_device *device, const quoin_device_desc *desc) {
    const char *setting = quoin_getenv("QUOIN_LOG");
    device->log = desc->log ? desc->log : log_to_stderr;
    device->log_level = desc->log_level;
    if (desc->log_level)
        return;
    if (!setting || !*setting) {
        device->log_level = desc->log ? QUOIN_LOG_WARNING : QUOIN_LOG_DEFAULT;
        return;
    }
    for (size_t i = 0; i < QUOIN_COUNT(level_names); i++) {
        if (strcmp(setting, level_names[i]) == 0 || (*setting == '0' + (char)i && !setting[1])) {
            device->log_level = (quoin_log_level)i;
            return;
        }
    }
    device->log_level = QUOIN_LOG_WARNING;
    quoin_log(device, QUOIN_LOG_WARNING,
              "QUOIN_LOG is '%s', not one of off, error, warning, info and debug", setting);
}

/* ---- Opening and closing ---- */

static void describe(quoin_device *device, size_t budget) {
    const quoin_backend_info *limits = &device->limits;
    device->info = (quoin_device_info){
        .name = device->name,
        .backend = device->ops->name,
        .description = limits->description,
        .vendor = limits->vendor,
        .toolchain = limits->toolchain,
        .features =
            limits->target.features | (limits->unified_memory ? QUOIN_FEATURE_UNIFIED_MEMORY : 0),
        .compute_units = limits->compute_units,
        .sub_group_size = limits->target.sub_group_size,
        .max_group_items = limits->max_group_items,
        .max_buffer_arguments = limits->max_bindings,
        .max_argument_bytes = limits->max_argument_bytes,
        .buffer_alignment = QUOIN_PAGE_ALIGNMENT,
        .max_print_bytes = QUOIN_PRINT_BYTES - sizeof(quoin_abi_print),
        .max_local_bytes = limits->max_local_bytes,
        .max_private_bytes = limits->max_private_bytes,
        .memory_bytes = limits->memory_bytes,
        .memory_budget = budget ? budget : limits->recommended_bytes,
    };
    device->info.max_buffer_bytes = QUOIN_MIN(limits->max_page_bytes, device->info.memory_budget);
    memcpy(device->info.max_group_size, limits->max_group_size, sizeof limits->max_group_size);
    memcpy(device->info.max_groups, limits->max_groups, sizeof limits->max_groups);
}

static quoin_error *start(quoin_device *device, uint32_t index, const quoin_device_desc *desc) {
    void *native = NULL;
    quoin_error *error = device->ops->open(&(quoin_backend_desc){.index = index, .cc = desc->cc},
                                           &native, &device->limits);
    if (error)
        return error;
    device->native = native;
    describe(device, desc->memory_budget);
    error =
        quoin_trace_open(device, desc->trace_path ? desc->trace_path : quoin_getenv("QUOIN_TRACE"));
    if (!error)
        error = quoin_cache_open(device, desc->cache_dir);
    if (!error)
        error = quoin_memory_open(device);
    return error ? error : quoin_service_start(device);
}

quoin_error *quoin_device_open_backend(const quoin_backend_ops *ops, uint32_t index,
                                       const quoin_device_desc *desc, quoin_device **out) {
    static atomic_uint_least64_t last_id;
    static const quoin_device_desc defaults;
    desc = desc ? desc : &defaults;
    *out = NULL;
    quoin_device *device = quoin_alloc_zeroed(1, sizeof *device);
    if (!device)
        return quoin_error_no_memory();
    device->ops = ops;
    device->id = atomic_fetch_add(&last_id, 1) + 1;
    device->processors = quoin_machine_processors();
    device->print = desc->print ? desc->print : print_to_stdout;
    device->user = desc->user;
    snprintf(device->name, sizeof device->name, "%s:%u", ops->name, index);
    atomic_init(&device->refs, 1);
    pthread_mutex_init(&device->lock, NULL);
    quoin_condition_init(&device->changed);
    quoin_condition_init(&device->service.wake);
    start_log(device, desc);

    quoin_error *error = start(device, index, desc);
    if (error) {
        error = quoin_error_wrap(error, "opening device '%s'", device->name);
        quoin_device_destroy(device);
        return error;
    }
    quoin_thread_streams_join(device);
    quoin_log(device, QUOIN_LOG_INFO, "opened %s: %s", device->name, device->limits.description);
    *out = device;
    return NULL;
}

void quoin_device_destroy(quoin_device *device) {
    quoin_memory_close(device);
    quoin_queues_destroy(device);
    quoin_staging_close(device);
    quoin_cache_close(device);
    quoin_trace_close(device);
    quoin_storage_free_spares(device);
    if (device->native)
        device->ops->close(device->native);
    quoin_error_release(device->lost);
    pthread_cond_destroy(&device->service.wake);
    pthread_cond_destroy(&device->changed);
    pthread_mutex_destroy(&device->lock);
    quoin_free(device);
}

quoin_device *quoin_device_retain(quoin_device *device) {
    if (device)
        atomic_fetch_add_explicit(&device->refs, 1, memory_order_relaxed);
    return device;
}

void quoin_device_release(quoin_device *device) {
    if (!device || atomic_fetch_sub(&device->refs, 1) != 1)
        return;
    quoin_thread_streams_leave(device);
    quoin_service_close(device);
}

const quoin_device_info *quoin_device_describe(quoin_device *device) {
    return device ? &device->info : NULL;
}

quoin_stats quoin_device_stats(quoin_device *device) {
    if (!device)
        return (quoin_stats){0};
    quoin_device_lock(device);
    quoin_stats stats = {.launches = device->launches,
                         .batches = device->batches,
                         .compilations = atomic_load(&device->compilations),
                         .cache_hits = atomic_load(&device->cache_hits)};
    quoin_device_unlock(device);
    return stats;
}
