/* trips.h: what a loop's counter, and one test of it, say about the number of trips. */
#ifndef QUOIN_COMPILER_PASSES_TRIPS_H
#define QUOIN_COMPILER_PASSES_TRIPS_H

#include "compiler/ir/ir.h"

/* ptxas counts the trips of a signed loop rightly if its step, and its counter and limit, are no
 * further from 0 than these. See gpu/restrain_loops.c. */
enum { QUOIN_SAFE_STEP = 1 << 26, QUOIN_SAFE_MAGNITUDE = 1 << 29 };

/* A variable that each trip sets exactly once. */
typedef struct quoin_counter {
    const quoin_ir_node *set;
    const quoin_ir_node *first; /* its value on entering the loop, or NULL if that is not known */
} quoin_counter;

typedef struct quoin_trips {
    /* The counter moves toward the limit, so the test ends the loop if the limit and the step stay
     * the same. Both are NULL if that is not so. */
    const quoin_ir_node *limit, *step;
    uint64_t most; /* whatever the data; UINT64_MAX if there is no such bound */
} quoin_trips;

/* The GET that a side of a comparison is, perhaps widened or offset, or NULL. */
const quoin_ir_node *quoin_tested_get(const quoin_ir_node *value);

/* The loop is left once the comparison has the value `leaves_if`. Its operand number `side` tests
 * the counter. */
quoin_trips quoin_trips_of(quoin_counter counter, const quoin_ir_node *comparison, uint32_t side,
                           bool leaves_if);

/* For a test whose trips have a limit. Gives false unless the counter moves by adding. */
bool quoin_bound_of(quoin_counter counter, const quoin_ir_node *comparison, uint32_t side,
                    bool leaves_if, quoin_ir_bound *bound);

#endif
