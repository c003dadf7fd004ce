#include "backend/limits.h"

#include <inttypes.h>

#define NEEDS "it needs %" PRIu64 " %s; the device has %" PRIu64

static quoin_error *check(uint64_t needed, uint64_t limit, const char *what,
                          const quoin_abi_variable *largest) {
    if (needed <= limit)
        return NULL;
    if (!largest || !largest->place)
        return quoin_error_create(QUOIN_RESOURCE_LIMIT, NEEDS, needed, what, limit);
    return quoin_error_create(QUOIN_RESOURCE_LIMIT,
                              NEEDS ", and the largest variable is '%s' at %s:%u", needed, what,
                              limit, largest->name, largest->file, largest->line);
}

quoin_error *quoin_limits_check_group(uint64_t items, uint32_t limit) {
    if (items <= limit)
        return NULL;
    return quoin_error_create(QUOIN_RESOURCE_LIMIT,
                              "its group size is %" PRIu64
                              " work-items; the device allows this kernel %" PRIu32,
                              items, limit);
}

quoin_error *quoin_limits_check_local(uint64_t bytes, uint64_t limit,
                                      const quoin_manifest *manifest) {
    return check(bytes, limit, "bytes of local memory", manifest ? &manifest->largest_local : NULL);
}

quoin_error *quoin_limits_check_manifest(const quoin_manifest *manifest,
                                         const quoin_backend_info *limits) {
    quoin_error *error = quoin_limits_check_group(quoin_volume(manifest->variant.group_size),
                                                  limits->max_group_items);
    if (!error && limits->target.kind != QUOIN_TARGET_KIND_CPU &&
        manifest->flags & QUOIN_MANIFEST_PRODUCTS)
        error = check(QUOIN_MAX(manifest->local_bytes, manifest->scratch_bytes),
                      limits->max_local_bytes,
                      "bytes of local memory, counting what its matrix products use",
                      &manifest->largest_local);
    if (!error)
        error = quoin_limits_check_local(manifest->local_bytes, limits->max_local_bytes, manifest);
    if (!error)
        error = check(manifest->private_bytes, limits->max_private_bytes, "bytes of private memory",
                      &manifest->largest_private);
    if (!error)
        error =
            check(manifest->argument_bytes, limits->max_argument_bytes, "bytes of arguments", NULL);
    if (!error)
        error = check(manifest->binding_count, limits->max_bindings, "buffers", NULL);
    return error;
}
