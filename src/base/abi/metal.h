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

#endif
