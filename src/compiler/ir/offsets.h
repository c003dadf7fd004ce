/* offsets.h: how a pointer's byte offset is kept from wrapping back into bounds.
 *
 * An offset is either exact, and within about QUOIN_IR_OFFSET_LIMIT of 0, or it has overflowed, and
 * is near 8 times that limit. No root is that large, so an overflowed offset fails every bounds
 * check. CONFINE keeps the two apart. It is applied to an index before that is scaled, and to the
 * sum of two offsets. An overflowed offset is always positive, so two of them cannot cancel.
 *
 * A small term is added without CONFINE: all the operations of a kernel together cannot add enough
 * of them to get from one kind of offset to the other. A loop can, so a pointer that a loop moves
 * is confined in each trip, unless its steps are short: see find_drift in passes/pointers.c.
 */
#ifndef QUOIN_COMPILER_IR_OFFSETS_H
#define QUOIN_COMPILER_IR_OFFSETS_H

#include "compiler/ir/ir.h"

#define QUOIN_IR_OFFSET_LIMIT (QUOIN_ABI_OFFSET_LIMIT / 2)

/* What CONFINE gives for a value that is beyond the limit. */
static inline int64_t quoin_ir_overflowed(int64_t limit) {
    return 8 * limit;
}

/* The limit for an index of elements of this size. Its low bits are 0, so that confining an index
 * keeps what is known of its alignment. */
static inline int64_t quoin_ir_index_limit(uint64_t element_size) {
    return QUOIN_IR_OFFSET_LIMIT / (int64_t)QUOIN_MAX(element_size, 1) & ~INT64_C(0xffff);
}

/* Whether a term may be added to a value that is confined to this limit, with no new CONFINE. */
static inline bool quoin_ir_is_small_term(const quoin_ir_node *term, int64_t limit) {
    return term->interval.min >= -(limit >> 21) && term->interval.max <= limit >> 21;
}

#endif
