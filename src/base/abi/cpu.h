/* cpu.h: the entry point of emitted SIMD C. */
#ifndef QUOIN_BASE_ABI_CPU_H
#define QUOIN_BASE_ABI_CPU_H

#include "base/abi.h"

/* Runs groups [first, end), numbered with x fastest. For an indirect launch, the back end has put
 * the counts into the header's items and groups. The header's first_group is ignored.
 *
 * Once the site of the header's fault record is not 0, the call returns within a few milliseconds,
 * and leaves its work unfinished. The site must then stay nonzero until every call has returned. A
 * call without a record cannot be stopped.
 *
 * scratch belongs to the calling thread, and is aligned to QUOIN_ABI_LOCAL_ALIGNMENT. It holds the
 * manifest's scratch_bytes, a multiple of that alignment, and then the dynamic local memory. */
typedef void quoin_abi_cpu_entry(const void *arguments, uint64_t first, uint64_t end,
                                 void *scratch);

/* The name of a uint64_t beside the entry point: the emitter's estimate of the stack it needs. */
#define QUOIN_ABI_CPU_STACK "quoin_stack_bytes"

/* ---- Slow paths, which the back end lends to a kernel. simd.prelude has the same types. ---- */

/* The start of a kernel's note of where it is. With that, a position names a work-item. */
typedef struct quoin_abi_cpu_place {
    /* Claims the fault record, unless it is claimed. */
    void (*fault)(const struct quoin_abi_cpu_place *, uint32_t position, uint32_t site,
                  uint64_t offset);
} quoin_abi_cpu_place;

enum { QUOIN_ABI_CPU_WIDE, QUOIN_ABI_CPU_SIGNED, QUOIN_ABI_CPU_UNSIGNED };

/* A lane's offset in the root is base + scale * its index. */
typedef struct quoin_abi_cpu_access {
    uint64_t scale, step;
    uint32_t site; /* 0: record nothing, and the place may be NULL */
    uint16_t bytes;
    uint16_t misaligned; /* the address's bits that must be 0 */
    uint8_t extend;      /* QUOIN_ABI_CPU_WIDE for indices of 64 bits; else how those of 32 widen */
    uint8_t is_store;
    uint8_t is_contained; /* only a lane that is misaligned records a fault */
} quoin_abi_cpu_access;

/* `lanes` has a bit for each active lane, and `position` is that of lane 0. The lowest lane that
 * fails a check is the one that claims the fault record. */
typedef struct quoin_abi_cpu_slow_paths {
    /* Moves the lanes one by one between memory and the bounce buffer. One that fails reads zeros.
     * If there is no array of indices, lane l has index + l * step. */
    void (*move_lanes)(const quoin_abi_cpu_access *, const quoin_abi_cpu_place *, uint32_t position,
                       char *bounce, char *root, uint64_t size, uint64_t base, uint64_t index,
                       const void *indices, uint32_t lanes);
    /* Returns the lanes that pass. Clears the bounce buffer, so that the others read zeros. */
    uint32_t (*check_lanes)(const quoin_abi_cpu_access *, const quoin_abi_cpu_place *,
                            uint32_t position, char *bounce, uint32_t bounce_bytes, char *root,
                            uint64_t size, uint64_t base, const void *indices, uint32_t lanes);
    /* Moves elements of this size, at any offsets, between a private array and the bounce buffer.
     * The array has a granule of each of `width` lanes in turn. The bounce buffer has element i of
     * lane l in slot i * width + l, of at least 4 bytes. A lane that is out of bounds reads zeros.
     * If there is no array of indices, all lanes have the same index. */
    void (*move_private)(const quoin_abi_cpu_access *, char *bounce, char *root, uint64_t size,
                         uint64_t base, uint64_t index, const void *indices, uint32_t lanes,
                         uint32_t element, uint32_t granule, uint32_t width);
} quoin_abi_cpu_slow_paths;

/* The name of a pointer to those, beside the entry point. Whoever loads the kernel sets it. */
#define QUOIN_ABI_CPU_SLOW_PATHS "quoin_slow_paths"

#endif
