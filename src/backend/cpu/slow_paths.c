/* slow_paths.c: what a kernel calls when a bundle fails a quick check. See base/abi/cpu.h.
 *
 * They are here, and not in the emitted C, since compiling them took a fifth of a small kernel's
 * time. They are part of the kernel, so they may race as it does, and no sanitizer watches them.
 */
#include <string.h>

#include "backend/cpu/cpu.h"

#define KERNEL_CODE __attribute__((no_sanitize("thread", "address", "undefined"))) static
#define SPECIALISED __attribute__((always_inline)) KERNEL_CODE inline

KERNEL_CODE void fault(const quoin_abi_cpu_place *place, uint32_t position, uint32_t site,
                       uint64_t offset) {
    if (site)
        place->fault(place, position, site, offset);
}

/* An access of this many bytes lies inside the root if its offset is under the result. */
SPECIALISED uint64_t limit_of(uint64_t size, uint32_t bytes) {
    return size >= bytes ? size - bytes + 1 : 0;
}

SPECIALISED uint64_t offset_of(const quoin_abi_cpu_access *a, uint64_t base, uint64_t index) {
    if (a->extend == QUOIN_ABI_CPU_SIGNED)
        index = (uint64_t)(int32_t)index;
    return base + a->scale * (a->extend == QUOIN_ABI_CPU_UNSIGNED ? (uint32_t)index : index);
}

SPECIALISED uint64_t index_in(const quoin_abi_cpu_access *a, const void *indices, uint32_t lane) {
    return a->extend ? ((const uint32_t *)indices)[lane] : ((const uint64_t *)indices)[lane];
}

SPECIALISED bool is_aligned(const quoin_abi_cpu_access *a, const char *root, uint64_t offset) {
    return !(((uintptr_t)root + offset) & a->misaligned);
}

SPECIALISED bool passes(const quoin_abi_cpu_access *a, const char *root, uint64_t limit,
                        uint64_t offset) {
    return offset < limit && is_aligned(a, root, offset);
}

/* Returns the lanes that fail. A constant size makes each copy one instruction. */
SPECIALISED uint32_t move(quoin_abi_cpu_access a, uint32_t bytes, char *bounce, char *root,
                          uint64_t size, uint64_t base, uint64_t index, const void *indices,
                          uint32_t lanes) {
    uint64_t limit = limit_of(size, bytes);
    uint32_t failed = 0;
    for (; lanes; lanes &= lanes - 1) {
        uint32_t l = (uint32_t)__builtin_ctz(lanes);
        uint64_t offset =
            offset_of(&a, base, indices ? index_in(&a, indices, l) : index + l * a.step);
        if (__builtin_expect(!passes(&a, root, limit, offset), 0))
            failed |= 1u << l;
        else if (a.is_store)
            memcpy(root + offset, bounce + (size_t)l * bytes, bytes);
        else
            memcpy(bounce + (size_t)l * bytes, root + offset, bytes);
    }
    return failed;
}

KERNEL_CODE void move_lanes(const quoin_abi_cpu_access *a, const quoin_abi_cpu_place *place,
                            uint32_t position, char *bounce, char *root, uint64_t size,
                            uint64_t base, uint64_t index, const void *indices, uint32_t lanes) {
    uint32_t failed;
    switch (a->bytes) {
    case 4: failed = move(*a, 4, bounce, root, size, base, index, indices, lanes); break;
    case 8: failed = move(*a, 8, bounce, root, size, base, index, indices, lanes); break;
    case 16: failed = move(*a, 16, bounce, root, size, base, index, indices, lanes); break;
    default: failed = move(*a, a->bytes, bounce, root, size, base, index, indices, lanes); break;
    }
    if (!failed)
        return;
    uint32_t first = (uint32_t)__builtin_ctz(failed);
    fault(place, position + first, a->site,
          offset_of(a, base, indices ? index_in(a, indices, first) : index + first * a->step));
    for (; failed; failed &= failed - 1)
        memset(bounce + (size_t)__builtin_ctz(failed) * a->bytes, 0, a->bytes);
}

KERNEL_CODE uint32_t check_lanes(const quoin_abi_cpu_access *a, const quoin_abi_cpu_place *place,
                                 uint32_t position, char *bounce, uint32_t bounce_bytes, char *root,
                                 uint64_t size, uint64_t base, const void *indices,
                                 uint32_t lanes) {
    memset(bounce, 0, bounce_bytes);
    for (uint32_t left = lanes; left; left &= left - 1) {
        uint32_t l = (uint32_t)__builtin_ctz(left);
        uint64_t offset = offset_of(a, base, index_in(a, indices, l));
        if (!passes(a, root, limit_of(size, a->bytes), offset)) {
            if (!a->is_contained || !is_aligned(a, root, offset))
                fault(place, position + l, a->site, offset);
            lanes &= ~(1u << l);
        }
    }
    return lanes;
}

KERNEL_CODE void move_private(const quoin_abi_cpu_access *a, char *bounce, char *root,
                              uint64_t size, uint64_t base, uint64_t index, const void *indices,
                              uint32_t lanes, uint32_t element, uint32_t granule, uint32_t width) {
    size_t slot_bytes = element < sizeof(uint32_t) ? sizeof(uint32_t) : element;
    if (!a->is_store)
        memset(bounce, 0, a->bytes / element * slot_bytes * width);
    for (; lanes; lanes &= lanes - 1) {
        uint32_t l = (uint32_t)__builtin_ctz(lanes);
        uint64_t offset = offset_of(a, base, indices ? index_in(a, indices, l) : index);
        if (offset >= limit_of(size, a->bytes))
            continue;
        for (size_t i = 0; i < a->bytes; i++, offset++) {
            char *kept = root + (offset / granule * width + l) * granule + offset % granule;
            char *moved = bounce + (i / element * width + l) * slot_bytes + i % element;
            if (a->is_store)
                *kept = *moved;
            else
                *moved = *kept;
        }
    }
}

const quoin_abi_cpu_slow_paths quoin_cpu_slow_paths = {move_lanes, check_lanes, move_private};
