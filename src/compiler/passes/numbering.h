/* numbering.h: value numbering: a hash table that lets each pure value be built only once.
 *
 * Invariant: the table holds only nodes that are in scope at the builder's position. So any node
 * found there can be reused, and equal values are the same node. On leaving a block, call
 * quoin_numbering_forget with the mark from its start.
 */
#ifndef QUOIN_COMPILER_PASSES_NUMBERING_H
#define QUOIN_COMPILER_PASSES_NUMBERING_H

#include "compiler/ir/build.h"

typedef struct quoin_numbering_entry {
    quoin_ir_node *node;
    uint32_t hash, epoch;
    uint32_t previous; /* 1 + the index of the entry before it in its bucket */
} quoin_numbering_entry;

typedef struct quoin_numbering_table {
    QUOIN_LIST(quoin_numbering_entry) entries;
    uint32_t *buckets;
    size_t bucket_count;
} quoin_numbering_table;

typedef struct quoin_numbering {
    quoin_ir_builder builder;
    quoin_numbering_table constants, scoped;
} quoin_numbering;

quoin_ir_node *quoin_numbering_const(quoin_numbering *numbering, quoin_ir_type type, uint64_t bits);

/* Finds a node that equals the model, or appends a clone of it. Nodes match only within one epoch:
 * a caller changes the epoch of its loads whenever memory may have changed. */
quoin_ir_node *quoin_numbering_intern(quoin_numbering *numbering, const quoin_ir_node *model,
                                      uint32_t epoch);

static inline size_t quoin_numbering_mark(const quoin_numbering *numbering) {
    return numbering->scoped.entries.count;
}
void quoin_numbering_forget(quoin_numbering *numbering, size_t mark);

/* simplify.c: builds an arithmetic or pointer operation in its simplest form, which may be a
 * constant or an existing node. Unused operands are NULL. */
quoin_ir_node *quoin_simplify(quoin_numbering *numbering, quoin_ir_op op, quoin_ir_type type,
                              quoin_ir_node *a, quoin_ir_node *b, quoin_ir_node *c);
quoin_ir_node *quoin_numbering_pointer(quoin_numbering *numbering, quoin_ir_root *root,
                                       quoin_ir_node *offset);

#endif
