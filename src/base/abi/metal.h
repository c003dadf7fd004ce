/* metal.h: the entry point of emitted MSL.
 *
 * Buffers are bound at the slots below. Local arguments lie in threadgroup slot 0. The kernel
 * leaves the control block alone if the header's address for it is 0. An indirect variant takes its
 * counts from the header, or from the grid if those are 0.
 */
#ifndef QUOIN_BASE_ABI_METAL_H
#define QUOIN_BASE_ABI_METAL_H

#include "base/abi.h"

enum {
    QUOIN_ABI_SLOT_ARGUMENTS,
    QUOIN_ABI_SLOT_FAULT,
    QUOIN_ABI_SLOT_PRINT,
    QUOIN_ABI_SLOT_BUFFERS, /* plus the parameter's binding */
    QUOIN_ABI_SLOT_COUNT = 31
};

/* Where a kernel with QUOIN_MANIFEST_USES_CONTROL has its control block: after its last buffer, or
 * else in the print slot. -1 if both are taken, and the kernel then lacks that flag. */
static inline int quoin_abi_control_slot(const quoin_manifest *manifest) {
    if (manifest->binding_count < QUOIN_ABI_SLOT_COUNT - QUOIN_ABI_SLOT_BUFFERS)
        return QUOIN_ABI_SLOT_BUFFERS + (int)manifest->binding_count;
    return manifest->format_count ? -1 : QUOIN_ABI_SLOT_PRINT;
}

/* Whether the kernel uses QUOIN_ABI_SLOT_FAULT. */
static inline bool quoin_abi_binds_fault(const quoin_manifest *manifest) {
    return manifest->site_count ||
           manifest->flags & (QUOIN_MANIFEST_USES_CONTROL | QUOIN_MANIFEST_LONG_LOOPS);
}

/* On Metal, further flags of a variant with QUOIN_VARIANT_ALIASED name the parameters that overlap.
 * The first few parameters have a flag each, and the rest share one. Without any, all may overlap.
 * Bits 0 to 7 are left to abi.h. */
enum {
    QUOIN_VARIANT_ONE_RANGE = 1 << 8, /* those named are all the same bytes */
    QUOIN_ABI_FIRST_OVERLAP_BIT = 9,
    QUOIN_ABI_OWN_OVERLAP_FLAGS = 31 - QUOIN_ABI_FIRST_OVERLAP_BIT
};

static inline uint32_t quoin_abi_overlap_flag(uint32_t parameter) {
    return 1U << (QUOIN_ABI_FIRST_OVERLAP_BIT + QUOIN_MIN(parameter, QUOIN_ABI_OWN_OVERLAP_FLAGS));
}

static inline bool quoin_abi_may_overlap(const quoin_variant *variant, uint32_t parameter) {
    return variant->flags & QUOIN_VARIANT_ALIASED &&
           (variant->flags & quoin_abi_overlap_flag(parameter) ||
            !(variant->flags >> QUOIN_ABI_FIRST_OVERLAP_BIT));
}

#endif
