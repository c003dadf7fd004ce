#include "runtime/program/group_size.h"

static const uint32_t *required_size(const quoin_manifest *manifest) {
    return manifest && manifest->required_group_size[0] ? manifest->required_group_size : NULL;
}

bool quoin_group_size_find(const quoin_manifest *manifest, const size_t stated[3], size_t size[3]) {
    const uint32_t *required = required_size(manifest);
    bool is_stated = stated[0] | stated[1] | stated[2];
    if (!is_stated && !required)
        return false;
    for (size_t axis = 0; axis < 3; axis++)
        size[axis] = is_stated ? QUOIN_MAX(stated[axis], 1) : required[axis];
    return true;
}

quoin_error *quoin_group_size_set(const quoin_manifest *manifest, const quoin_backend_info *limits,
                                  const size_t size[3], quoin_variant *variant) {
    const uint32_t *required = required_size(manifest);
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
