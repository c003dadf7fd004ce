#include "runtime/launch/grid.h"

#include <string.h>

#include "runtime/program/group_size.h"

#define INVALID(...) quoin_error_create(QUOIN_INVALID_ARGUMENT, __VA_ARGS__)
#define BEYOND_LIMIT(...) quoin_error_create(QUOIN_RESOURCE_LIMIT, __VA_ARGS__)

static bool any(const size_t extents[3]) {
    return extents[0] | extents[1] | extents[2];
}

static quoin_error *check_form(const quoin_launch_desc *desc, uint32_t dimensions) {
    if (!dimensions && (any(desc->items) || any(desc->groups)))
        return INVALID("its grid has no dimensions: set that field to 1, 2 or 3");
    if (!dimensions)
        return INVALID("it has no grid: give dimensions with items or groups, or an indirect "
                       "buffer that is not NULL");
    if (dimensions > 3)
        return INVALID("a grid has 1 to 3 dimensions, not %u", dimensions);
    if (any(desc->items) + any(desc->groups) + (desc->indirect != NULL) > 1)
        return INVALID("it has two grids: give only one of items, groups and indirect");
    /* Otherwise a buffer that could not be made would pass for an empty grid. */
    if (desc->indirect && desc->dimensions)
        return INVALID("an indirect grid always has 3 dimensions: leave that field 0");
    for (uint32_t axis = dimensions; axis < 3; axis++) {
        const char *extra = (desc->items[axis] | desc->groups[axis]) > 1 ? "an extent"
                            : desc->group_size[axis] > 1                 ? "a group size"
                            : desc->origin[axis]                         ? "an origin"
                                                                         : NULL;
        if (extra)
            return INVALID("it has %u dimension%s, but %s on axis %u", dimensions,
                           dimensions == 1 ? "" : "s", extra, axis);
    }
    return NULL;
}

/* Every group size is compiled separately, so the choice depends on the grid only where an axis is
 * shorter than the group would be. x gets up to a sub-group's width first, since neighbours along x
 * access neighbouring memory; then y and z get their share; and x gets whatever is left. If x can
 * fill a group alone, a short y or z gets no share, so that all its lengths run the same code. */
static void choose_group_size(const quoin_launch_plan *plan, uint32_t max_items, size_t size[3]) {
    const quoin_backend_info *limits = &plan->device->limits;
    const size_t *items = plan->desc->items;
    size_t items_left = QUOIN_MIN(max_items, limits->preferred_group_items);
    bool x_is_long = items[0] >= items_left;
    size[0] = size[1] = size[2] = 1;
    for (uint32_t axis = 0; plan->header.dimensions > 1 && axis < plan->header.dimensions; axis++) {
        if (axis && x_is_long && items[axis] <= items_left / 2)
            continue;
        size_t limit = QUOIN_MIN(axis ? items_left : limits->target.sub_group_size,
                                 limits->max_group_size[axis]);
        for (; items_left > 1 && size[axis] < items[axis] && 2 * size[axis] <= limit;
             items_left /= 2)
            size[axis] *= 2;
    }
    size[0] = QUOIN_MIN(size[0] * items_left, limits->max_group_size[0]);
}

static quoin_error *plan_group_size(quoin_launch_plan *plan, uint32_t max_items,
                                    bool whole_groups) {
    const quoin_manifest *manifest = plan->kernel->manifest;
    size_t size[3];
    plan->group_size_chosen = !quoin_group_size_find(manifest, plan->desc->group_size, size);
    if (plan->group_size_chosen && whole_groups)
        return INVALID("it needs a stated group size, since it %s",
                       manifest ? "has barriers or local memory" : "is native");
    if (plan->group_size_chosen)
        choose_group_size(plan, max_items, size);
    return quoin_group_size_set(manifest, &plan->device->limits, size, &plan->variant);
}

static quoin_error *plan_axis(quoin_launch_plan *plan, uint32_t axis, bool whole_groups) {
    const quoin_launch_desc *desc = plan->desc;
    uint64_t size = plan->variant.group_size[axis];
    if (axis >= plan->header.dimensions && size == 1) { /* most launches leave two axes unused */
        plan->header.items[axis] = plan->header.groups[axis] = 1;
        return NULL;
    }
    const quoin_backend_info *limits = &plan->device->limits;
    bool is_sliceable = plan->kernel->manifest || !limits->max_dispatch_groups[0];
    uint64_t limit = (is_sliceable ? limits->max_groups : limits->max_dispatch_groups)[axis];
    bool by_groups = any(desc->groups);
    uint64_t items = axis < plan->header.dimensions ? desc->items[axis] : 1;
    uint64_t groups = axis < plan->header.dimensions ? desc->groups[axis] : 1;
    if (!by_groups) {
        /* A division would be much of a launch's cost, and the size is mostly a power of two. */
        groups = size & (size - 1) ? items / size : items >> __builtin_ctzll(size);
        if (groups * size != items && whole_groups)
            return INVALID("it needs whole groups, but %llu work-items on axis %u are no multiple "
                           "of the group size %llu",
                           (unsigned long long)items, axis, (unsigned long long)size);
        groups += groups * size != items;
    }
    if (groups > limit)
        return BEYOND_LIMIT("it has %llu groups on axis %u; the device allows %s%llu",
                            (unsigned long long)groups, axis,
                            is_sliceable ? "" : "a native kernel ", (unsigned long long)limit);
    if (axis == 2 && groups &&
        (uint64_t)plan->header.groups[0] * plan->header.groups[1] > INT64_MAX / groups)
        return BEYOND_LIMIT("it has more than 2^63 groups");
    uint64_t end, max_items = limits->max_axis_items;
    if (max_items && groups * size > max_items)
        return BEYOND_LIMIT("it has %llu work-items on axis %u; the device allows %llu",
                            (unsigned long long)(groups * size), axis,
                            (unsigned long long)max_items);
    if (__builtin_add_overflow(groups * size, desc->origin[axis], &end))
        return INVALID("its global ids on axis %u overflow", axis);
    if (end > INT32_MAX)
        plan->variant.flags |= QUOIN_VARIANT_LARGE;
    plan->header.items[axis] = by_groups ? groups * size : items;
    plan->header.groups[axis] = (uint32_t)groups;
    plan->empty |= !groups;
    return NULL;
}

__attribute__((noinline)) static quoin_error *plan_any_grid(quoin_launch_plan *plan,
                                                            uint32_t max_items) {
    const quoin_launch_desc *desc = plan->desc;
    const quoin_manifest *manifest = plan->kernel->manifest;
    bool whole_groups = !manifest || manifest->flags & QUOIN_MANIFEST_WHOLE_GROUPS;
    plan->header.dimensions = desc->indirect ? 3 : desc->dimensions;
    plan->variant.flags = plan->argument_flags;
    plan->variant.proved = 0;
    plan->empty = false;

    quoin_error *error = check_form(desc, plan->header.dimensions);
    if (!error)
        error = plan_group_size(plan, max_items, whole_groups);
    if (error)
        return error;
    if (any(desc->origin)) {
        if (!manifest)
            return quoin_error_create(QUOIN_UNSUPPORTED, "a native kernel cannot have an origin");
        plan->variant.flags |= QUOIN_VARIANT_ORIGIN;
    }
    if (desc->indirect)
        plan->variant.flags |= QUOIN_VARIANT_INDIRECT;
    for (uint32_t axis = 0; !error && axis < 3; axis++) {
        plan->header.origin[axis] = desc->origin[axis];
        plan->header.items[axis] = plan->header.groups[axis] = 0;
        if (!desc->indirect)
            error = plan_axis(plan, axis, whole_groups);
    }
    return error;
}

/* Most launches are one short row of groups, and the rules above are a tenth of their cost. This
 * gives the same plan for such a launch, and false for any other, valid or not. */
static bool plan_row(quoin_launch_plan *plan, uint32_t max_items) {
    enum { SHORT_GROUPS = 65535 }; /* within every device's limits, and never QUOIN_VARIANT_LARGE */
    const quoin_launch_desc *desc = plan->desc;
    const quoin_manifest *manifest = plan->kernel->manifest;
    const quoin_backend_info *limits = &plan->device->limits;
    if (desc->dimensions != 1 || desc->indirect || !manifest || manifest->required_group_size[0] ||
        any(desc->origin) || desc->items[1] | desc->items[2] | desc->groups[1] | desc->groups[2] ||
        (desc->group_size[1] | desc->group_size[2]) || !desc->items[0] == !desc->groups[0])
        return false;
    uint64_t size = desc->group_size[0];
    if (!size)
        size = QUOIN_MIN(max_items, limits->preferred_group_items);
    if (size & (size - 1) || size > limits->max_group_size[0] || size > limits->max_group_items)
        return false;
    uint64_t groups =
        desc->groups[0] ? desc->groups[0] : ((desc->items[0] - 1) >> __builtin_ctzll(size)) + 1;
    uint64_t items = desc->groups[0] ? groups * size : desc->items[0];
    if (groups > SHORT_GROUPS || (manifest->flags & QUOIN_MANIFEST_WHOLE_GROUPS &&
                                  (!desc->group_size[0] || items != groups * size)))
        return false;

    quoin_abi_header *header = &plan->header;
    header->dimensions = 1;
    header->items[0] = items;
    header->groups[0] = (uint32_t)groups;
    header->items[1] = header->items[2] = header->groups[1] = header->groups[2] = 1;
    header->origin[0] = header->origin[1] = header->origin[2] = 0;
    plan->variant.group_size[0] = (uint32_t)size;
    plan->variant.group_size[1] = plan->variant.group_size[2] = 1;
    plan->variant.flags = plan->argument_flags;
    plan->variant.proved = 0;
    plan->group_size_chosen = !desc->group_size[0];
    plan->empty = false;
    return true;
}

static inline bool general_plan_agrees(quoin_launch_plan *plan, uint32_t max_items) {
    quoin_abi_header header = plan->header;
    quoin_variant variant = plan->variant;
    bool chosen = plan->group_size_chosen;
    return !plan_any_grid(plan, max_items) && !plan->empty && plan->group_size_chosen == chosen &&
           !memcmp(&header, &plan->header, offsetof(quoin_abi_header, fault)) &&
           !memcmp(&variant, &plan->variant, sizeof variant);
}

quoin_error *quoin_launch_plan_grid(quoin_launch_plan *plan, uint32_t max_items) {
    if (!plan_row(plan, max_items))
        return plan_any_grid(plan, max_items);
    QUOIN_ASSERT(general_plan_agrees(plan, max_items));
    return NULL;
}
