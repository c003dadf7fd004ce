/* access.h: what the files that write loads, stores and atomics share. See access.c. */
#ifndef QUOIN_COMPILER_EMIT_SIMD_ACCESS_H
#define QUOIN_COMPILER_EMIT_SIMD_ACCESS_H

#include "compiler/emit/simd/simd.h"

enum { MAX_LANES = 16, MAX_STRIDE = 1 << 24, SMALL_CONSTANT = 1 << 28 };

/* A lane's offset is base + scale * index, where an I32 index is extended first. */
typedef struct access {
    const quoin_ir_node *node, *index;
    const char *base;
    bool base_is_constant, is_signed;
    uint64_t constant, scale;
    bool is_predicted;
    int64_t step; /* of the index from lane to lane, if it is affine or predicted */

    const char *root, *size;
    uint32_t element, lanes, bytes;
    uint32_t misaligned; /* the address's bits that must be checked */
    quoin_ir_type type;  /* of one element */
    bool is_checked, is_store;
    bool is_loose; /* its elements may be at any address */
    bool is_small; /* every offset inside the root is under 2^31 */
} access;

static inline bool is_private(const access *a) {
    return a->node->root->kind == QUOIN_ROOT_PRIVATE;
}

static inline uint32_t granule_of(const quoin_simd *e, const access *a) {
    return e->roots[a->node->root->index].granule;
}

static inline bool has_narrow_index(const access *a) {
    return a->index->type == QUOIN_IR_I32;
}

static inline bool is_power_of_two(uint32_t n) {
    return (n & (n - 1)) == 0;
}

/* Bytes from lane to lane; 0 if the access is not worth treating as affine. */
static inline int64_t byte_stride(const access *a) {
    if (a->step < -MAX_STRIDE || a->step > MAX_STRIDE || a->scale > MAX_STRIDE)
        return 0;
    int64_t stride = a->step * (int64_t)a->scale;
    return (uint64_t)stride & a->misaligned ? 0 : stride;
}

/* ---- access.c ---- */

bool quoin_simd_is_small_butterfly(const quoin_simd *e, const quoin_ir_node *node);
/* Where element i of an access lies in its root. The offset and the lane are scalars or vectors. */
const char *quoin_simd_position(quoin_simd *e, const access *a, const char *offset,
                                const char *lane, uint32_t i);
/* Of element i in lane l. */
const char *quoin_simd_element_address(quoin_simd *e, const access *a, const char *offset,
                                       uint32_t i);
const char *quoin_simd_element_type(const access *a);
/* Lane 0's offset, for an index that is not varying. */
const char *quoin_simd_first_offset(quoin_simd *e, const access *a);
/* Whether the bytes from offset lie in the root, and their address is aligned. */
const char *quoin_simd_fits(quoin_simd *e, const access *a, const char *offset, uint64_t bytes);
const char *quoin_simd_site_of(quoin_simd *e, const access *a);
/* The site to record if the access fails a check at this offset. */
const char *quoin_simd_site_at(quoin_simd *e, const access *a, const char *offset);
/* Declares the ACCESS that the slow paths take. */
const char *quoin_simd_slow_description(quoin_simd *e, const access *a);

/* ---- uniform.c ---- */

/* The address, or `otherwise` after recording a fault. */
const char *quoin_simd_checked_address(quoin_simd *e, const access *a, uint32_t spread,
                                       const char *otherwise);
void quoin_simd_write_uniform(quoin_simd *e, const access *a);

/* ---- affine.c ---- */

/* Moves the elements between memory and the bounce buffer, for a bundle that failed the quick
 * check. */
void quoin_simd_move_slowly(quoin_simd *e, const access *a, const char *lanes);
/* Whether the lanes are so close that it pays to move whole registers, and permute them. */
bool quoin_simd_is_spaced(const quoin_simd *e, const access *a, int64_t stride);
bool quoin_simd_is_reversed(const quoin_simd *e, const access *a);
/* A load also reads for inactive lanes, if their addresses are inside the root. A store never
 * writes for them. */
void quoin_simd_write_affine(quoin_simd *e, const access *a);

/* ---- scattered.c ---- */

/* A mask of piece k's lanes, active or not, that fail the alignment check. */
const char *quoin_simd_misaligned_lanes(quoin_simd *e, const access *a, uint32_t k);
void quoin_simd_write_scattered(quoin_simd *e, const access *a);
/* Writes the access with gather.c, if that suits it. */
bool quoin_simd_take_shortcut(quoin_simd *e, const access *a);

/* ---- straddle.c ---- */

/* Follows the code for a private access that tolerates misalignment. */
void quoin_simd_repeat_if_misaligned(quoin_simd *e, const access *a);

/* ---- prefetch.c ---- */

/* For an access whose lanes are consecutive, from this address on. */
void quoin_simd_prefetch_dense(quoin_simd *e, const access *a, const char *address);

/* The same, but only if each trip of a loop continues where the last ended. Returns whether so. */
bool quoin_simd_prefetch_sweep(quoin_simd *e, const access *a, const char *address);

/* ---- record.c ---- */

/* Writes the access if it is to a field of a record, and returns whether it did. */
bool quoin_simd_write_in_record(quoin_simd *e, const access *a);

#endif
