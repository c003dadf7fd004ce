/* group_size.h: the rule for a kernel's group size, for launches and for translation alike. It is
 * inline because every launch applies it. */
#ifndef QUOIN_RUNTIME_PROGRAM_GROUP_SIZE_H
#define QUOIN_RUNTIME_PROGRAM_GROUP_SIZE_H

#include "backend/backend.h"

/* NULL if the kernel requires none. A native kernel has no manifest. */
static inline const uint32_t *quoin_group_size_required(const quoin_manifest *manifest) {
    return manifest && manifest->required_group_size[0] ? manifest->required_group_size : NULL;
}

/* The stated size, in which 0 means 1; or if all three are 0, the size that the kernel requires. If
 * there is neither, returns false and leaves `size` for the caller to choose. */
static inline bool quoin_group_size_find(const quoin_manifest *manifest, const size_t stated[3],
                                         size_t size[3]) {
    const uint32_t *required = quoin_group_size_required(manifest);
    bool is_stated = stated[0] | stated[1] | stated[2];
    if (!is_stated && !required)
        return false;
    for (size_t axis = 0; axis < 3; axis++)
        size[axis] = is_stated ? QUOIN_MAX(stated[axis], 1) : required[axis];
    return true;
}

/* Sets the variant's group size, if the kernel and the limits allow it. */
QUOIN_MUST_USE static inline quoin_error *quoin_group_size_set(const quoin_manifest *manifest,
                                                               const quoin_backend_info *limits,
                                                               const size_t size[3],
                                                               quoin_variant *variant) {
    const uint32_t *required = quoin_group_size_required(manifest);
    for (size_t axis = 0; axis < 3; axis++) {
        if (required && size[axis] != required[axis])
            return quoin_error_create(
                QUOIN_INVALID_ARGUMENT,
                "it requires the group size %u x %u x %u, not %zu x %zu x %zu", required[0],
                required[1], required[2], size[0], size[1], size[2]);
        if (size[axis] > limits->max_group_size[axis])
            return quoin_error_create(QUOIN_RESOURCE_LIMIT,
                                      "its group size is %zu on axis %zu; the device allows %u",
                                      size[axis], axis, limits->max_group_size[axis]);
        variant->group_size[axis] = (uint32_t)size[axis];
    }
    if (size[0] * size[1] * size[2] > limits->max_group_items)
        return quoin_error_create(QUOIN_RESOURCE_LIMIT,
                                  "its group size is %zu work-items; the device allows %u",
                                  size[0] * size[1] * size[2], limits->max_group_items);
    return NULL;
}

#endif
