/* points_to.h: which roots each pointer may point into. */
#ifndef QUOIN_COMPILER_PASSES_POINTS_TO_H
#define QUOIN_COMPILER_PASSES_POINTS_TO_H

#include "compiler/passes/passes.h"

typedef struct quoin_root_set {
    QUOIN_LIST(quoin_ir_root *) roots;
    bool null; /* or it may be a constant address */
    bool raw;  /* or it may have come from memory or from an integer */
} quoin_root_set;

static inline bool quoin_root_set_has(const quoin_root_set *set, const quoin_ir_root *root) {
    for (size_t i = 0; i < set->roots.count; i++)
        if (set->roots.items[i] == root)
            return true;
    return false;
}

typedef struct quoin_points_to {
    quoin_root_set *sets;   /* by the id of a PTR value or variable */
    quoin_root_set escaped; /* all that a raw pointer can reach */
    /* By root index: the ALLOCATE of a private array that holds only pointers, and whose own
     * address is never taken. Such an array has a set, as a variable does. */
    const quoin_ir_node **arrays;
    /* The same for a small private root that holds pointers among other data. Its pointers also
     * escape, since they can be read as integers, and one that is read from it may be raw. */
    const quoin_ir_node **records;
} quoin_points_to;

static inline const quoin_ir_node *quoin_pointer_array(const quoin_points_to *points_to,
                                                       const quoin_ir_node *node) {
    return node->root ? points_to->arrays[node->root->index] : NULL;
}

static inline const quoin_ir_node *quoin_pointer_record(const quoin_points_to *points_to,
                                                        const quoin_ir_node *node) {
    return node->root ? points_to->records[node->root->index] : NULL;
}

quoin_points_to quoin_points_to_find(quoin_job *job, const quoin_ir_function *function);

#endif
