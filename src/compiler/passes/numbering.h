/* numbering.h: builds each pure value once, in its simplest form.
 *
 * Invariant: the table holds only nodes that are in scope where the builder stands, so equal
 * values are equal pointers. Whoever leaves a block forgets what was added inside it.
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

quoin_ir_node *quoin_numbering_const(quoin_numbering *values, quoin_ir_type type, uint64_t bits);

/* The node like the model, appended if there is none yet. Nodes of different epochs differ. */
quoin_ir_node *quoin_numbering_intern(quoin_numbering *values, const quoin_ir_node *model,
                                      uint32_t epoch);

static inline size_t quoin_numbering_mark(const quoin_numbering *values) {
    return values->scoped.entries.count;
}
void quoin_numbering_forget(quoin_numbering *values, size_t mark);

/* simplify.c: the value of a pure operation. Unused operands are NULL. */
quoin_ir_node *quoin_simplify(quoin_numbering *values, quoin_ir_op op, quoin_ir_type type,
                              quoin_ir_node *a, quoin_ir_node *b, quoin_ir_node *c);
quoin_ir_node *quoin_numbering_pointer(quoin_numbering *values, quoin_ir_root *root,
                                       quoin_ir_node *offset);

#endif
