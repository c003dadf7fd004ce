#include "runtime/launch/overlaps.h"

#include "base/abi/metal.h"

static bool aliases_another(const quoin_launch_plan *plan, const quoin_access *access) {
    for (size_t i = 0; i < plan->access_count; i++)
        if (&plan->accesses[i] != access && quoin_accesses_alias(access, &plan->accesses[i]))
            return true;
    return false;
}

uint32_t quoin_launch_overlap_flags(const quoin_launch_plan *plan) {
    uint32_t flags = QUOIN_VARIANT_ONE_RANGE;
    const quoin_access *first = NULL;
    for (size_t i = 0; i < plan->access_count; i++) {
        const quoin_access *access = &plan->accesses[i];
        if (!aliases_another(plan, access))
            continue;
        first = first ? first : access;
        flags |= quoin_abi_overlap_flag((uint32_t)access->parameter);
        if (access->tracker != first->tracker || access->begin != first->begin ||
            access->end != first->end || access->parameter >= QUOIN_ABI_OWN_OVERLAP_FLAGS)
            flags &= ~(uint32_t)QUOIN_VARIANT_ONE_RANGE;
    }
    return flags;
}
