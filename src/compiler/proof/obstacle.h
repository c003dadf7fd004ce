/* obstacle.h: why an access keeps a check in every launch, and how to tell a person. */
#ifndef QUOIN_COMPILER_PROOF_OBSTACLE_H
#define QUOIN_COMPILER_PROOF_OBSTACLE_H

#include "compiler/passes/passes.h"

typedef enum quoin_obstacle_kind {
    QUOIN_OBSTACLE_SIZE,      /* the pass had spent its work before it got there */
    QUOIN_OBSTACLE_UNBOUNDED, /* nothing bounds the offset */
    QUOIN_OBSTACLE_NEGATIVE,  /* its lower bound is below 0 in every launch */
    QUOIN_OBSTACLE_OUTSIDE,   /* its bounds pass the root's in some other way, in every launch */
    QUOIN_OBSTACLE_ALIGNMENT
} quoin_obstacle_kind;

typedef struct quoin_obstacle {
    quoin_obstacle_kind kind;
    /* For UNBOUNDED: the node, variable or LOOP that has no bound. NULL if the arithmetic wraps. */
    const quoin_ir_node *origin;
    bool is_hoisted; /* the check is made at its loop's entry, and again only if that fails */
} quoin_obstacle;

/* By the id of an access of the entry. Later nodes are copies. */
typedef struct quoin_obstacles {
    quoin_obstacle *of;
    uint32_t count;
} quoin_obstacles;

/* After the common passes: appends a line for each place in the source that keeps a check. */
void quoin_explain_checks(quoin_job *job, quoin_text *out);

#endif
