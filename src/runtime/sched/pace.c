/* A launch of unknown speed runs whole if it is too small to take long, and is sliced otherwise. A
 * kernel without long loops does little in each work-item, so only a huge grid counts as large.
 * One with long loops stops by itself when it is cancelled, so it is treated in the same way,
 * unless the device has a watchdog. Then any launch that fills the device counts as large.
 *
 * Slices start small, and grow by their measured time. A small table remembers how many groups
 * fitted into QUOIN_PACE_NS, so a launch that proved short runs whole the next time.
 */
#include "runtime/sched/pace.h"

#include <string.h>

#include "base/alloc.h"

enum {
    /* Work-items for each compute unit, as powers of two. A unit ends at most about two in a ns. */
    WHOLE_ITEMS_LOG = 23,
    FIRST_SLICE_ITEMS_LOG = 20,
    LEAST_GROUP_ITEMS = 128, /* a smaller group takes as long to start as one of this size */
    BYTES_PER_ITEM = 8,      /* a copy or a fill of this many bytes counts as a work-item */
    FULL_GROUPS = 2,         /* for each compute unit */
    MAX_GROWTH = 8,
    REMEMBERED_KINDS = 256
};

typedef struct measure {
    uint64_t kind;
    uint64_t groups, time_ns; /* the most that may run whole, and the time that they take */
} measure;

typedef struct quoin_paces {
    unsigned items_per_ns_log;
    measure measures[REMEMBERED_KINDS];
} quoin_paces;

static unsigned bit_length(uint64_t value) {
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

/* value * numerator / denominator, within [1, INT64_MAX]. The time is never exact anyway. */
static uint64_t scale(uint64_t value, uint64_t numerator, uint64_t denominator) {
    uint64_t product;
    if (!__builtin_mul_overflow(value, numerator, &product))
        product /= denominator;
    else if (__builtin_mul_overflow(value / denominator, numerator, &product))
        product = INT64_MAX;
    return QUOIN_MAX(QUOIN_MIN(product, (uint64_t)INT64_MAX), 1);
}

quoin_error *quoin_pace_open(quoin_device *device) {
    const quoin_backend_info *limits = &device->limits;
    if (limits->watches_records && !limits->has_watchdog && !limits->max_dispatch_groups[0])
        return NULL;
    quoin_paces *paces = device->scheduler->paces = quoin_alloc_zeroed(1, sizeof *paces);
    if (!paces)
        return quoin_error_no_memory();
    paces->items_per_ns_log = bit_length(limits->compute_units);
    return NULL;
}

void quoin_pace_close(quoin_device *device) {
    quoin_free(device->scheduler->paces);
}

/* ---- What is remembered ---- */

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

/* Launches are of one kind if they have the same pipeline, and their integers and the sizes of
 * their buffers are within a factor of two. Those are what trip counts mostly depend on. */
static uint64_t kind_of(const quoin_dispatch *dispatch) {
    const quoin_manifest *manifest = dispatch->pipeline->manifest;
    uint64_t hash = mix(0, (uintptr_t)dispatch->pipeline);
    for (const char *letter = manifest->name; *letter; letter++)
        hash = mix(hash, (uint8_t)*letter); /* a pipeline's address may be reused */
    for (size_t i = 0; i < manifest->parameter_count; i++) {
        const quoin_abi_parameter *parameter = &manifest->parameters[i];
        const char *argument = (const char *)dispatch->arguments + parameter->offset;
        uint64_t value = 0;
        if (parameter->kind != QUOIN_ABI_VALUE)
            memcpy(&value, argument + offsetof(quoin_abi_span, size), sizeof value);
        else if (parameter->type >= QUOIN_ABI_CHAR && parameter->type <= QUOIN_ABI_ULONG)
            memcpy(&value, argument, QUOIN_MIN(parameter->size, sizeof value));
        hash = mix(hash, bit_length(value));
    }
    return hash;
}

/* NULL if no launch of the kind has been measured. */
static const measure *recall(const quoin_device *device, const quoin_dispatch *dispatch) {
    uint64_t kind = kind_of(dispatch);
    const measure *known = &device->scheduler->paces->measures[kind % REMEMBERED_KINDS];
    return known->groups && known->kind == kind ? known : NULL;
}

void quoin_pace_forget(quoin_device *device) {
    quoin_paces *paces = device->scheduler->paces;
    if (paces)
        memset(paces->measures, 0, sizeof paces->measures);
}

/* ---- Whole or sliced ---- */

static bool fears_watchdog(const quoin_device *device, const quoin_dispatch *dispatch) {
    return device->limits.has_watchdog &&
           dispatch->pipeline->manifest->flags & QUOIN_MANIFEST_LONG_LOOPS;
}

static uint64_t group_weight(const quoin_dispatch *dispatch) {
    const uint32_t *size = dispatch->group_size;
    uint32_t items = size[0] * size[1] * size[2];
    return QUOIN_MAX(items, LEAST_GROUP_ITEMS);
}

static bool fits_one_dispatch(const quoin_backend_info *limits, const uint32_t groups[3]) {
    const uint32_t *most = limits->max_dispatch_groups;
    return !most[0] || (groups[0] <= most[0] && groups[1] <= most[1] && groups[2] <= most[2]);
}

static quoin_pace pace_direct(const quoin_device *device, const quoin_dispatch *dispatch) {
    const quoin_backend_info *limits = &device->limits;
    uint64_t groups = (uint64_t)dispatch->groups[0] * dispatch->groups[1] * dispatch->groups[2];
    uint64_t items;
    if (__builtin_mul_overflow(groups, group_weight(dispatch), &items))
        items = UINT64_MAX;
    uint64_t least_ns = items >> device->scheduler->paces->items_per_ns_log;
    quoin_pace whole = {.cost_ns = QUOIN_MIN(least_ns, QUOIN_PACE_NS)};
    if (!dispatch->pipeline->manifest)
        return whole;
    if (!fits_one_dispatch(limits, dispatch->groups))
        return (quoin_pace){.is_sliced = true};
    if (fears_watchdog(device, dispatch)
            ? groups <= (uint64_t)limits->compute_units * FULL_GROUPS
            : items <= (uint64_t)limits->compute_units << WHOLE_ITEMS_LOG)
        return whole;
    const measure *known = recall(device, dispatch);
    if (!known || groups > known->groups)
        return (quoin_pace){.is_sliced = true};
    return (quoin_pace){.cost_ns = scale(groups, known->time_ns, known->groups)};
}

quoin_pace quoin_pace_command(quoin_device *device, const quoin_command *command) {
    const quoin_dispatch *dispatch = &command->dispatch;
    if (command->kind != QUOIN_COMMAND_DISPATCH) {
        size_t size =
            command->kind == QUOIN_COMMAND_COPY ? command->copy.to.size : command->fill.to.size;
        return (quoin_pace){.cost_ns = size / BYTES_PER_ITEM >>
                                       device->scheduler->paces->items_per_ns_log};
    }
    if (!dispatch->indirect.page)
        return pace_direct(device, dispatch);
    /* To slice an indirect launch, the host must wait for its counts. */
    return (quoin_pace){.is_sliced = dispatch->pipeline->manifest
                                         ? fears_watchdog(device, dispatch)
                                         : !device->limits.native_indirect};
}

/* ---- The slices of one launch ---- */

quoin_slice_size quoin_pace_first_slice(quoin_device *device, const quoin_dispatch *dispatch) {
    uint64_t units = device->limits.compute_units;
    quoin_slice_size size = {.least_groups = units * FULL_GROUPS, .fastest_ns = UINT64_MAX};
    const measure *known = recall(device, dispatch);
    if (known)
        size.groups = known->groups;
    else if (!fears_watchdog(device, dispatch))
        size.groups = (units << FIRST_SLICE_ITEMS_LOG) / group_weight(dispatch);
    size.groups = QUOIN_MAX(size.groups, size.least_groups);
    return size;
}

/* If even the fastest slice was slow, one group takes that long. A slice then gets twice that time,
 * so that it grows until it fills the device. */
static uint64_t target_ns(const quoin_slice_size *size) {
    return QUOIN_MAX(QUOIN_PACE_NS, 2 * size->fastest_ns);
}

static uint64_t groups_that_fit(const quoin_slice_size *size, uint64_t groups, uint64_t time_ns) {
    uint64_t fit = scale(groups, target_ns(size), time_ns), most = scale(groups, MAX_GROWTH, 1);
    return QUOIN_MAX(QUOIN_MIN(fit, most), size->least_groups);
}

void quoin_pace_measure_slice(quoin_slice_size *size, uint64_t groups, uint64_t time_ns) {
    time_ns = QUOIN_MAX(time_ns, 1);
    size->measured_groups += groups;
    size->measured_ns += time_ns;
    size->fastest_ns = QUOIN_MIN(size->fastest_ns, time_ns);
    /* A slice may be small because it ends a row. If it was quick, that says nothing new. */
    uint64_t fit = groups_that_fit(size, groups, time_ns);
    size->groups = time_ns > target_ns(size) ? fit : QUOIN_MAX(size->groups, fit);
}

/* A later launch starts with slices of this size, so it must not be one that takes long. */
void quoin_pace_remember(quoin_device *device, const quoin_dispatch *dispatch,
                         const quoin_slice_size *size) {
    uint64_t kind = kind_of(dispatch);
    quoin_slice_size strict = *size;
    strict.fastest_ns = 0;
    uint64_t groups = groups_that_fit(&strict, size->measured_groups, size->measured_ns);
    device->scheduler->paces->measures[kind % REMEMBERED_KINDS] =
        (measure){kind, groups, scale(groups, size->measured_ns, size->measured_groups)};
}
