#include "runtime/open.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/machine.h"
#include "base/modes.h"
#include "runtime/core/dump.h"
#include "runtime/core/totals.h"
#include "runtime/core/trace.h"
#include "runtime/core/wait_limit.h"
#include "runtime/launch/tune/winners.h"
#include "runtime/program/cache/table.h"
#include "runtime/resource/memory.h"
#include "runtime/sched/print_record.h"
#include "runtime/sched/scheduler.h"
#include "runtime/sched/service.h"
#include "runtime/stream/thread_stream.h"

_Static_assert(QUOIN_SAME(QUOIN_FEATURE_DOUBLE, QUOIN_TARGET_DOUBLE) &&
                   QUOIN_SAME(QUOIN_FEATURE_ATOMIC64, QUOIN_TARGET_ATOMIC64) &&
                   QUOIN_SAME(QUOIN_FEATURE_SUB_GROUPS, QUOIN_TARGET_SUB_GROUPS) &&
                   QUOIN_SAME(QUOIN_FEATURE_TILES, QUOIN_TARGET_TILES) &&
                   QUOIN_SAME(QUOIN_FEATURE_FMA, QUOIN_TARGET_FMA) &&
                   QUOIN_SAME(QUOIN_FEATURE_DENORMALS, QUOIN_TARGET_DENORMALS),
               "a target's features are the public ones");
_Static_assert(!(QUOIN_TARGET_PUBLIC_FEATURES &
                 (int)(QUOIN_FEATURE_UNIFIED_MEMORY | QUOIN_FEATURE_ECC)),
               "no target has these");

#define SPELL(number) #number
#define SPELL_VERSION(major, minor, patch) SPELL(major) "." SPELL(minor) "." SPELL(patch)

const char *quoin_version(void) {
    return SPELL_VERSION(QUOIN_VERSION_MAJOR, QUOIN_VERSION_MINOR, QUOIN_VERSION_PATCH);
}

static void print_to_stdout(void *user, const char *text, size_t size) {
    (void)user;
    quoin_pipe_guard guard = quoin_pipe_guard_begin();
    fwrite(text, 1, size, stdout);
    fflush(stdout);
    quoin_pipe_guard_end(&guard);
}

quoin_device_info quoin_device_info_of(const quoin_backend_ops *ops, const char *name,
                                       const quoin_backend_info *limits, size_t budget) {
    quoin_device_info info = {
        .name = name,
        .backend = ops->name,
        .description = limits->description,
        .vendor = limits->vendor,
        .toolchain = limits->toolchain,
        .features = (limits->target.features & QUOIN_TARGET_PUBLIC_FEATURES) |
                    (limits->unified_memory ? QUOIN_FEATURE_UNIFIED_MEMORY : 0) |
                    (limits->has_ecc ? QUOIN_FEATURE_ECC : 0),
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
        .cache_bytes = limits->cache_bytes,
        .cache_line_bytes = limits->cache_line_bytes,
        .clock_mhz = limits->clock_mhz,
    };
    info.max_buffer_bytes = QUOIN_MIN(limits->max_page_bytes, info.memory_budget);
    memcpy(info.max_group_size, limits->max_group_size, sizeof limits->max_group_size);
    memcpy(info.max_groups, limits->max_groups, sizeof limits->max_groups);
    return info;
}

/* Accepts a device that is half open. */
QUOIN_UNSHARED static void destroy(quoin_device *device) {
    quoin_thread_streams_close(device);
    quoin_memory_close(device);
    quoin_scheduler_close(device);
    quoin_winners_close(device);
    quoin_cache_close(device);
    quoin_totals_close(device);
    quoin_trace_close(device);
    quoin_dump_close(device);
    if (device->native)
        device->ops->close(device->native);
    quoin_error_release(device->refusal);
    quoin_error_release(device->lost);
    pthread_cond_destroy(&device->changed);
    pthread_mutex_destroy(&device->lock);
    quoin_free(device);
}

/* After the last release. The threads' streams go first, so that their open batches are run. */
static void close_device(quoin_device *device) {
    QUOIN_DEFER_CANCELLATION;
    quoin_thread_streams_close(device);
    quoin_service_stop(device);
}

static quoin_error *start(quoin_device *device, uint32_t index, const quoin_device_desc *desc) {
    static const quoin_service_hooks hooks = {quoin_memory_trim_wait, destroy};
    void *native = NULL;
    quoin_dump_subject own_kernels = {.device = device};
    const quoin_backend_desc backend = {
        .index = index, .cc = desc->cc, .on_source = quoin_dump_hook(&own_kernels)};
    quoin_modes modes = quoin_modes_reset();
    quoin_error *error = device->ops->open(&backend, &native, &device->limits);
    quoin_modes_restore(&modes);
    if (error)
        return error;
    device->native = native;
    device->info =
        quoin_device_info_of(device->ops, device->name, &device->limits, desc->memory_budget);
    error =
        quoin_trace_open(device, desc->trace_path ? desc->trace_path : quoin_getenv("QUOIN_TRACE"));
    if (!error)
        error = quoin_totals_open(device);
    device->times_each_kernel = device->trace || device->totals;
    if (!error)
        error = quoin_cache_open(device, desc->cache_dir);
    if (!error)
        error = quoin_winners_open(device);
    if (!error)
        error = quoin_scheduler_open(device);
    if (!error)
        error = quoin_memory_open(device, !desc->memory_budget);
    if (!error)
        error = quoin_thread_streams_open(device);
    return error ? error : quoin_service_start(device, &hooks);
}

quoin_error *quoin_device_open_backend(const quoin_backend_ops *ops, uint32_t index,
                                       const quoin_device_desc *desc, quoin_device **out) {
    QUOIN_DEFER_CANCELLATION;
    static atomic_uint_least64_t last_id;
    static const quoin_device_desc defaults;
    desc = desc ? desc : &defaults;
    *out = NULL;
    quoin_device *device = quoin_alloc_zeroed(1, sizeof *device);
    if (!device)
        return quoin_error_no_memory();
    device->ops = ops;
    device->id = atomic_fetch_add(&last_id, 1) + 1;
    device->fork_depth = quoin_fork_depth;
    device->processors = quoin_machine_processors();
    device->print = desc->print ? desc->print : print_to_stdout;
    device->interrupt = desc->interrupt;
    device->user = desc->user;
    device->close = close_device;
    snprintf(device->name, sizeof device->name, "%s:%u", ops->name, index);
    atomic_init(&device->refs, 1);
    pthread_mutex_init(&device->lock, NULL);
    quoin_condition_init(&device->changed);
    quoin_log_open(device, desc);

    quoin_error *error = quoin_wait_limit_resolve(desc->wait_limit_ns, &device->wait_limit_ns);
    if (!error)
        error = quoin_dump_open(device);
    if (!error)
        error = start(device, index, desc);
    if (error) {
        error = quoin_error_wrap(error, "opening device '%s'", device->name);
        destroy(device);
        return error;
    }
    quoin_log(device, QUOIN_LOG_INFO, "opened %s: %s", device->name, device->limits.description);
    *out = device;
    return NULL;
}

quoin_stats quoin_device_stats(quoin_device *device) {
    if (!device || quoin_device_is_inherited(device))
        return (quoin_stats){0};
    quoin_stats stats = {.compilations = atomic_load(&device->cache->compilations),
                         .cache_hits = atomic_load(&device->cache->hits)};
    quoin_device_lock(device);
    quoin_scheduler_count(device, &stats);
    quoin_device_unlock(device);
    return stats;
}
