/* The search for a pipeline goes from the kernel's own list to the device's table, then to the
 * disk, and last to the compilers. */
#include "runtime/program/pipeline.h"

#include <string.h>
#include <unistd.h>

#include "backend/limits.h"
#include "base/alloc.h"
#include "base/modes.h"
#include "compiler/compiler.h"
#include "runtime/core/dump.h"
#include "runtime/core/trace.h"
#include "runtime/program/cache/entry.h"
#include "runtime/program/cache/table.h"
#include "runtime/program/key.h"
#include "runtime/sched/idle.h"
#include "runtime/sched/timeout.h"

typedef struct quoin_kernel_variant {
    quoin_variant variant;
    quoin_build *build;
    /* The build may be another program's. These copies of its parts have this program's lines. */
    quoin_manifest manifest;
    quoin_pipeline pipeline;
    struct quoin_kernel_variant *next;
} quoin_kernel_variant;

/* A native kernel's only variant. */
static const quoin_variant any;

static quoin_pipeline_desc describe(const quoin_kernel *kernel, const quoin_build *build) {
    if (!kernel->manifest)
        return (quoin_pipeline_desc){.label = kernel->name, .entry = kernel->name};
    return (quoin_pipeline_desc){
        .label = kernel->name, .entry = QUOIN_ABI_ENTRY, .manifest = &build->manifest};
}

static quoin_error *begin_load(quoin_device *device) {
    if (!device->limits.load_waits)
        return NULL;
    quoin_error *error = NULL;
    quoin_device_lock(device);
    if (!quoin_idle_begin_wait(device, quoin_wait_deadline(device)))
        error = quoin_error_wrap(quoin_timeout_error(device, NULL, device->wait_limit_ns),
                                 "waiting to load a kernel, which needs an idle GPU");
    quoin_device_unlock(device);
    return error;
}

static void end_load(quoin_device *device) {
    if (!device->limits.load_waits)
        return;
    quoin_device_lock(device);
    quoin_idle_end(device);
    quoin_device_unlock(device);
}

/* Consumes the error, and returns the device's first refusal, so that all have one root cause. */
static quoin_error *remember_refusal(quoin_device *device, quoin_error *error) {
    quoin_error *first = NULL;
    if (!atomic_compare_exchange_strong(&device->refusal, &first, error))
        quoin_error_release(error);
    return quoin_error_retain(device->refusal);
}

/* `library` gets the path of the cache's file that holds the binary, or is left empty. */
static quoin_error *load(const quoin_kernel *kernel, quoin_build *build, const void *binary,
                         size_t size, char library[PATH_MAX]) {
    quoin_device *device = kernel->device;
    quoin_error *error = begin_load(device);
    if (error)
        return error;
    quoin_pipeline_desc desc = describe(kernel, build);
    quoin_cache_library(device, &build->key, binary, size, library);
    desc.path = *library ? library : NULL;
    quoin_modes modes = quoin_modes_reset();
    error = device->ops->load(device->native, &desc, binary, size, &build->pipeline);
    quoin_modes_restore(&modes);
    end_load(device);
    static atomic_uint_least64_t loads;
    build->pipeline.id = ++loads;
    return error && build->pipeline.is_forbidden ? remember_refusal(device, error) : error;
}

static void forget_manifest(quoin_build *build) {
    quoin_arena_release(&build->manifest.arena);
    build->manifest = (quoin_manifest){0};
}

/* Whether a new binary would fail to load in the same way. */
static bool would_stop_any_binary(quoin_device *device, const quoin_error *error) {
    return error && (quoin_error_code(error) == QUOIN_TIMED_OUT || error == device->refusal);
}

/* What the disk had for a build. */
typedef struct lookup {
    bool loaded;
    const char *flaw;      /* of an entry that was not loaded, for the log */
    quoin_error *obstacle; /* what kept it from loading, if that is known */
} lookup;

static bool load_from_disk(const quoin_kernel *kernel, const quoin_variant *variant,
                           quoin_build *build, lookup *disk) {
    quoin_device *device = kernel->device;
    const char *compiler = device->limits.compiler;
    quoin_text bytes = {0};
    quoin_cache_entry entry = {.manifest = &build->manifest};
    quoin_error *error = quoin_store_get(&device->cache->store, QUOIN_STORE_KERNEL, &build->key,
                                         &bytes, &entry.version);
    bool decoded = bytes.size && quoin_cache_entry_decode(&entry, &bytes);
    bool is_anothers = decoded && *compiler && strcmp(compiler, entry.compiler) != 0;
    bool loaded = decoded && !is_anothers;
    if (loaded) {
        bool fits = !kernel->manifest ||
                    quoin_cache_entry_fits(&build->manifest, kernel->manifest, variant);
        if (!fits)
            error = quoin_error_create(QUOIN_IO_FAILED, "its manifest is not the kernel's");
        else if (!quoin_manifest_locate(&build->manifest, &kernel->places))
            error = quoin_error_no_memory();
        else
            error = quoin_limits_check_manifest(&build->manifest, &device->limits);
        char library[PATH_MAX];
        if (!error)
            error = load(kernel, build, entry.binary, entry.binary_size, library);
        loaded = !error;
    }
    if (error && !would_stop_any_binary(device, error))
        quoin_log(device, QUOIN_LOG_WARNING, "ignoring the cache's kernel '%s': %s", kernel->name,
                  quoin_error_message(error));
    if (!loaded)
        forget_manifest(build);
    *disk = (lookup){.loaded = loaded, .obstacle = error};
    if (!loaded && (error || bytes.size))
        disk->flaw = is_anothers ? "the cache's entry is from another compiler"
                                 : "the cache's entry was unusable";
    quoin_text_release(&bytes);
    return loaded;
}

static bool save_to_disk(quoin_device *device, quoin_build *build, const quoin_text *binary) {
    quoin_cache_entry entry = {QUOIN_STORE_VERSION, device->limits.compiler, &build->manifest,
                               binary->data, binary->size};
    quoin_text bytes = {0};
    quoin_cache_entry_encode(&entry, &bytes);
    bool is_saved = quoin_cache_write(device, QUOIN_STORE_KERNEL, &build->key, &bytes);
    quoin_text_release(&bytes);
    return is_saved;
}

/* Only a binary that loads gets an entry, and a library is of no use without one. */
static quoin_error *load_and_save(const quoin_kernel *kernel, quoin_build *build,
                                  const quoin_text *binary) {
    char library[PATH_MAX] = "";
    quoin_error *error = load(kernel, build, quoin_text_string(binary), binary->size, library);
    bool is_saved = !error && save_to_disk(kernel->device, build, binary);
    if (!is_saved && *library)
        unlink(library);
    return error;
}

/* False if the host is out of memory. */
static bool keep_warning(quoin_manifest *manifest, const quoin_text *warning) {
    if (warning->size)
        manifest->warning = quoin_arena_string(&manifest->arena, quoin_text_string(warning));
    return !warning->failed && (!warning->size || manifest->warning);
}

static quoin_error *compile(const quoin_kernel *kernel, const quoin_variant *variant,
                            quoin_build *build) {
    quoin_device *device = kernel->device;
    const quoin_program *program = kernel->program;
    quoin_text emitted = {0}, binary = {0}, warning = {0};
    quoin_error *error = NULL;
    if (program->unit) {
        quoin_manifest manifest;
        error = quoin_unit_compile(program->unit, kernel->index, variant, &emitted, &manifest);
        if (!error) {
            build->manifest = manifest;
            error = emitted.failed ? quoin_error_no_memory()
                                   : quoin_limits_check_manifest(&manifest, &device->limits);
        }
    }
    if (!error) {
        device->cache->compilations++;
        quoin_pipeline_desc desc = describe(kernel, build);
        const char *source = quoin_text_string(program->unit ? &emitted : &program->native_source);
        quoin_dump_subject subject = {device, kernel->name, program->unit ? variant : NULL};
        quoin_dump_source(&subject, source);
        desc.on_source = quoin_dump_hook(&subject);
        desc.warning = &warning;
        quoin_modes modes = quoin_modes_reset();
        error = device->ops->compile(device->native, &desc, source, &binary);
        quoin_modes_restore(&modes);
    }
    if (!error)
        error = binary.failed || !keep_warning(&build->manifest, &warning)
                    ? quoin_error_no_memory()
                    : load_and_save(kernel, build, &binary);
    quoin_text_release(&emitted);
    quoin_text_release(&binary);
    quoin_text_release(&warning);
    return error;
}

/* A shortage may pass, and a compiler may be installed. Any other failure would only repeat. */
static bool may_pass(quoin_code code) {
    return code == QUOIN_OUT_OF_MEMORY || code == QUOIN_IO_FAILED || code == QUOIN_TIMED_OUT ||
           code == QUOIN_NO_DEVICE;
}

/* Replaces a back end's QUOIN_NO_DEVICE, which means that its compiler is absent or broken. If the
 * cache has the kernel, the real cause is what kept that from loading. */
static quoin_error *without_compiler(quoin_error *absence, quoin_error *obstacle) {
    const char *message = quoin_error_message(absence);
    quoin_error *error = obstacle
                             ? quoin_error_wrap(quoin_error_retain(obstacle),
                                                "the cache's entry cannot be used, and %s", message)
                             : quoin_error_create(QUOIN_COMPILE_FAILED, "%s", message);
    quoin_error_release(absence);
    return error;
}

/* The usual order. */
static quoin_error *disk_first(const quoin_kernel *kernel, const quoin_variant *variant,
                               quoin_build *build, lookup *disk) {
    if (load_from_disk(kernel, variant, build, disk))
        return NULL;
    return would_stop_any_binary(kernel->device, disk->obstacle)
               ? quoin_error_retain(disk->obstacle)
               : compile(kernel, variant, build);
}

/* For a dump, which needs the compiler to run. The disk serves only if the compiler cannot. */
static quoin_error *compiler_first(const quoin_kernel *kernel, const quoin_variant *variant,
                                   quoin_build *build, lookup *disk) {
    quoin_error *error = compile(kernel, variant, build);
    if (!may_pass(quoin_error_code(error)) || would_stop_any_binary(kernel->device, error))
        return error;
    forget_manifest(build);
    if (!load_from_disk(kernel, variant, build, disk) &&
        !would_stop_any_binary(kernel->device, disk->obstacle))
        return error;
    quoin_error_release(error);
    return quoin_error_retain(disk->obstacle);
}

/* NULL if the kernel has no variant that works. Of equals, the latest. */
static const quoin_variant *nearest_variant(const quoin_kernel *kernel,
                                            const quoin_variant *wanted) {
    const quoin_variant *nearest = NULL;
    for (const quoin_kernel_variant *node = kernel->variants; node; node = node->next)
        if (!node->build->error && (!nearest || quoin_variant_distance(wanted, &node->variant) <
                                                    quoin_variant_distance(wanted, nearest)))
            nearest = &node->variant;
    return nearest;
}

static void log_build(const quoin_kernel *kernel, const quoin_variant *variant, uint32_t request,
                      const lookup *disk, uint64_t start_ns) {
    quoin_device *device = kernel->device;
    if (device->log.level < QUOIN_LOG_INFO)
        return;
    quoin_text reason = {0};
    if (!disk->loaded) {
        const quoin_variant *nearest = nearest_variant(kernel, variant);
        quoin_text_add(&reason, ", since ");
        if (disk->flaw)
            quoin_text_add(&reason, disk->flaw);
        else if (device->dump && !nearest)
            quoin_text_add(&reason, "QUOIN_DUMP_DIR is set");
        else
            quoin_variant_explain(variant, nearest, request, &reason);
    }
    unsigned long long tenths_ms = (quoin_now_ns() - start_ns + 50000) / 100000;
    quoin_log(device, QUOIN_LOG_INFO, "%s kernel '%s' in %llu.%llu ms%s",
              disk->loaded ? "loaded" : "compiled", kernel->name, tenths_ms / 10, tenths_ms % 10,
              reason.failed ? "" : quoin_text_string(&reason));
    quoin_text_release(&reason);
}

static void load_or_compile(const quoin_kernel *kernel, const quoin_variant *variant,
                            uint32_t request, quoin_build *build) {
    quoin_device *device = kernel->device;
    uint64_t start_ns = quoin_now_ns();
    lookup disk = {0};
    quoin_error *error = quoin_error_retain(device->refusal);
    if (!error)
        error = device->dump ? compiler_first(kernel, variant, build, &disk)
                             : disk_first(kernel, variant, build, &disk);
    device->cache->hits += disk.loaded;
    build->may_pass = may_pass(quoin_error_code(error));
    if (quoin_error_code(error) == QUOIN_NO_DEVICE)
        error = without_compiler(error, disk.obstacle);
    quoin_trace_host(device, disk.loaded ? "load" : "compile", kernel->name, start_ns);
    if (error)
        build->error = quoin_kernel_build_error(kernel, error);
    else
        log_build(kernel, variant, request, &disk, start_ns);
    quoin_error_release(disk.obstacle);
}

static quoin_build *acquire_key(const quoin_kernel *kernel, const quoin_variant *variant,
                                uint32_t request, const quoin_digest *key) {
    quoin_assert_unlocked();
    quoin_device *device = kernel->device;
    bool is_new;
    quoin_build *build = quoin_cache_acquire(device, key, &is_new);
    if (build && is_new) {
        build->program = kernel->program->identity;
        load_or_compile(kernel, variant, request, build);
        quoin_cache_publish(device, build);
    } else if (build && !build->error) {
        device->cache->hits++;
    }
    return build;
}

static bool has_own_lines(const quoin_kernel *kernel, const quoin_build *build) {
    return !memcmp(&build->program, &kernel->program->identity, sizeof build->program);
}

/* An error may quote the source, so another program's is not shared: this one finds its own. */
static quoin_build *acquire_build(const quoin_kernel *kernel, const quoin_variant *variant,
                                  uint32_t request) {
    quoin_digest keys[] = {quoin_kernel_key(kernel, variant), kernel->program->identity};
    quoin_build *build = acquire_key(kernel, variant, request, &keys[0]);
    if (!build || !build->error || build->may_pass || has_own_lines(kernel, build))
        return build;
    quoin_cache_drop(kernel->device, build);
    quoin_digest own_key = quoin_sha256_of(keys, sizeof keys);
    return acquire_key(kernel, variant, request, &own_key);
}

/* False if the host is out of memory. */
static bool adopt_build(const quoin_kernel *kernel, quoin_kernel_variant *node,
                        quoin_build *build) {
    node->build = build;
    node->pipeline = build->pipeline;
    if (build->error || has_own_lines(kernel, build))
        return true;
    node->manifest = build->manifest;
    node->manifest.arena = (quoin_arena){0};
    node->pipeline.manifest = &node->manifest;
    return quoin_manifest_locate(&node->manifest, &kernel->places);
}

static void destroy_variant(const quoin_kernel *kernel, quoin_kernel_variant *node) {
    if (node->build)
        quoin_cache_drop(kernel->device, node->build);
    quoin_arena_release(&node->manifest.arena);
    quoin_free(node);
}

/* Threads that race here each add the same build, which does no harm. */
__attribute__((noinline)) static quoin_error *add_variant(quoin_kernel *kernel,
                                                          const quoin_variant *variant,
                                                          uint32_t request,
                                                          quoin_kernel_variant **added) {
    QUOIN_DEFER_CANCELLATION;
    quoin_kernel_variant *node = quoin_alloc_zeroed(1, sizeof *node);
    quoin_build *build = node ? acquire_build(kernel, variant, request) : NULL;
    if (!build || !adopt_build(kernel, node, build) || build->may_pass) {
        kernel->device->cache->passing_failures++;
        quoin_error *error =
            build && build->error ? quoin_error_retain(build->error) : quoin_error_no_memory();
        if (node)
            destroy_variant(kernel, node);
        return error;
    }
    quoin_kernel_save_description(kernel);
    if (!build->error && build->manifest.warning)
        quoin_program_warn(kernel->program, kernel->name, build->manifest.warning);
    node->variant = *variant;
    node->next = kernel->variants;
    while (!atomic_compare_exchange_weak(&kernel->variants, &node->next, node)) {
    }
    *added = node;
    return NULL;
}

static quoin_kernel_variant *find_variant(quoin_kernel *kernel, const quoin_variant *variant) {
    quoin_kernel_variant *node = atomic_load_explicit(&kernel->variants, memory_order_acquire);
    while (node && memcmp(&node->variant, variant, sizeof *variant) != 0)
        node = node->next;
    return node;
}

quoin_error *quoin_kernel_pipeline(quoin_kernel *kernel, const quoin_variant *variant,
                                   uint32_t request, const quoin_pipeline **pipeline) {
    if (kernel->error)
        return quoin_error_retain(kernel->error);
    if (!kernel->manifest)
        variant = &any;
    quoin_kernel_variant *node = find_variant(kernel, variant);
    quoin_error *error = node ? NULL : add_variant(kernel, variant, request, &node);
    if (!node)
        return error;
    *pipeline = &node->pipeline;
    return node->build->error ? quoin_error_retain(node->build->error) : NULL;
}

bool quoin_kernel_has_pipeline(quoin_kernel *kernel, const quoin_variant *variant) {
    if (kernel->error)
        return false;
    if (!kernel->manifest)
        variant = &any;
    const quoin_kernel_variant *node = find_variant(kernel, variant);
    if (node)
        return !node->build->error;
    quoin_digest key = quoin_kernel_key(kernel, variant);
    return quoin_cache_has(kernel->device, &key);
}

void quoin_kernel_drop_pipelines(quoin_kernel *kernel) {
    for (quoin_kernel_variant *node = kernel->variants, *next; node; node = next) {
        next = node->next;
        destroy_variant(kernel, node);
    }
}
