/* overlaps.h: which arguments of a launch share bytes, for a target whose code depends on that.
 *
 * Threading: reads only the caller's plan.
 */
#ifndef QUOIN_RUNTIME_LAUNCH_OVERLAPS_H
#define QUOIN_RUNTIME_LAUNCH_OVERLAPS_H

#include "runtime/launch/plan.h"

/* Whether they share a byte, and either writes. */
static inline bool quoin_accesses_alias(const quoin_access *a, const quoin_access *b) {
    return a->tracker == b->tracker && (a->mode | b->mode) & QUOIN_ACCESS_WRITE &&
           a->begin < b->end && b->begin < a->end;
}

/* The flags that go with QUOIN_VARIANT_ALIASED on Metal. The plan has only its arguments' accesses
 * so far. */
uint32_t quoin_launch_overlap_flags(const quoin_launch_plan *plan);

#endif
