#include "runtime/program/manifests.h"

#include <string.h>

#include "base/alloc.h"
#include "compiler/compiler.h"
#include "runtime/core/trace.h"
#include "runtime/program/cache/entry.h"
#include "runtime/program/cache/table.h"
#include "runtime/program/key.h"

typedef struct quoin_kernel_manifest {
    quoin_variant variant;
    quoin_manifest manifest;
    quoin_error *error;
    struct quoin_kernel_manifest *next;
} quoin_kernel_manifest;

/* Saving the description of a trivial kernel takes longer than making it. So a device saves only so
 * many quick ones at once, and the others when their kernels are first built. */
enum { QUICK_NS = 1000000, MAX_QUICK_SAVES = 256 };

/* In all of this file, a NULL variant stands for the kernel's description. */
static quoin_digest key_of(const quoin_kernel *kernel, const quoin_variant *variant) {
    return quoin_kernel_key(kernel, variant ? variant : &(quoin_variant){0});
}

static bool load(const quoin_kernel *kernel, const quoin_variant *variant,
                 quoin_manifest *manifest) {
    quoin_digest key = key_of(kernel, variant);
    quoin_text bytes = {0};
    quoin_cache_entry entry = {.version = QUOIN_STORE_VERSION, .manifest = manifest};
    bool loaded = quoin_cache_read(kernel->device, QUOIN_STORE_MANIFEST, &key, &bytes) &&
                  quoin_cache_entry_decode(&entry, &bytes) &&
                  quoin_cache_entry_fits(manifest, &kernel->description,
                                         variant ? variant : &manifest->variant) &&
                  quoin_manifest_locate(manifest, &kernel->places);
    quoin_text_release(&bytes);
    if (!loaded) {
        quoin_arena_release(&manifest->arena);
        *manifest = (quoin_manifest){0};
    }
    return loaded;
}

/* A folder that cannot be written gets its warning when a binary is lost, which costs far more. */
static void save(const quoin_kernel *kernel, const quoin_variant *variant,
                 quoin_manifest *manifest) {
    quoin_digest key = key_of(kernel, variant);
    quoin_text bytes = {0};
    quoin_cache_entry_encode(
        &(quoin_cache_entry){.version = QUOIN_STORE_VERSION, .manifest = manifest}, &bytes);
    quoin_error_release(
        quoin_store_put(&kernel->device->cache->store, QUOIN_STORE_MANIFEST, &key, &bytes));
    quoin_text_release(&bytes);
}

static quoin_error *optimise(const quoin_kernel *kernel, const quoin_variant *variant,
                             quoin_manifest *manifest) {
    const quoin_unit *unit = kernel->program->unit;
    uint64_t start_ns = quoin_now_ns();
    quoin_error *error = variant
                             ? quoin_unit_describe_variant(unit, kernel->index, variant, manifest)
                             : quoin_unit_describe(unit, kernel->index, manifest);
    quoin_trace_host(kernel->device, "optimise", kernel->name, start_ns);
    return error;
}

quoin_error *quoin_kernel_find_description(quoin_kernel *kernel) {
    QUOIN_DEFER_CANCELLATION;
    if (load(kernel, NULL, &kernel->description))
        return NULL;
    uint64_t start_ns = quoin_now_ns();
    quoin_error *error = optimise(kernel, NULL, &kernel->description);
    if (error)
        return error;
    if (quoin_now_ns() - start_ns > QUICK_NS ||
        kernel->device->cache->quick_descriptions++ < MAX_QUICK_SAVES)
        save(kernel, NULL, &kernel->description);
    else
        kernel->description_is_unsaved = true;
    return NULL;
}

bool quoin_description_is_stored(const quoin_program *program, size_t index) {
    quoin_kernel kernel = {.device = program->device,
                           .name = quoin_unit_kernel_name(program->unit, index)};
    quoin_error *error =
        quoin_unit_identify_kernel(program->unit, index, &kernel.identity, &kernel.places);
    quoin_digest key = key_of(&kernel, NULL);
    bool is_stored =
        !error && quoin_store_has(&kernel.device->cache->store, QUOIN_STORE_MANIFEST, &key);
    quoin_error_release(error);
    quoin_free(kernel.places.locations);
    return is_stored;
}

void quoin_kernel_save_description(quoin_kernel *kernel) {
    if (atomic_exchange(&kernel->description_is_unsaved, false))
        save(kernel, NULL, &kernel->description);
}

/* Returns only an error that may pass. The node keeps any other. */
__attribute__((noinline)) static quoin_error *
add_manifest(quoin_kernel *kernel, const quoin_variant *variant, quoin_kernel_manifest **added) {
    QUOIN_DEFER_CANCELLATION;
    quoin_assert_unlocked();
    quoin_kernel_manifest *node = quoin_alloc_zeroed(1, sizeof *node);
    quoin_error *error = node ? NULL : quoin_error_no_memory();
    if (node && !load(kernel, variant, &node->manifest)) {
        error = optimise(kernel, variant, &node->manifest);
        if (error)
            error = quoin_kernel_build_error(kernel, error);
        else
            save(kernel, variant, &node->manifest);
    }
    if (!node || quoin_error_code(error) == QUOIN_OUT_OF_MEMORY) {
        kernel->device->cache->passing_failures++;
        quoin_free(node);
        return error;
    }
    node->variant = *variant;
    node->error = error;
    node->next = kernel->manifests;
    while (!atomic_compare_exchange_weak(&kernel->manifests, &node->next, node)) {
    }
    *added = node;
    return NULL;
}

quoin_error *quoin_kernel_variant_manifest(quoin_kernel *kernel, const quoin_variant *variant,
                                           const quoin_manifest **manifest) {
    if (kernel->error)
        return quoin_error_retain(kernel->error);
    QUOIN_ASSERT(kernel->manifest);
    quoin_kernel_manifest *node = atomic_load_explicit(&kernel->manifests, memory_order_acquire);
    while (node && memcmp(&node->variant, variant, sizeof *variant) != 0)
        node = node->next;
    quoin_error *error = node ? NULL : add_manifest(kernel, variant, &node);
    if (!node)
        return error;
    *manifest = &node->manifest;
    return quoin_error_retain(node->error);
}

void quoin_kernel_drop_manifests(quoin_kernel *kernel) {
    for (quoin_kernel_manifest *node = kernel->manifests, *next; node; node = next) {
        next = node->next;
        quoin_arena_release(&node->manifest.arena);
        quoin_error_release(node->error);
        quoin_free(node);
    }
}
