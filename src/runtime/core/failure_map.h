/* failure_map.h: which bytes of an allocation have failed, and why.
 *
 * Invariant: the ranges are sorted, disjoint and not empty. When the host is out of memory, a map
 * may come to cover more bytes than it was given, but never fewer.
 *
 * Finding, adding and healing take O(log n) time, amortised, however many ranges they span.
 *
 * Threading: one caller at a time.
 */
#ifndef QUOIN_RUNTIME_CORE_FAILURE_MAP_H
#define QUOIN_RUNTIME_CORE_FAILURE_MAP_H

#include "runtime/core/failure.h"

typedef struct quoin_failed_range {
    size_t begin, end;
    uint64_t sequence; /* of the call that failed it */
    quoin_failure *failure;
} quoin_failed_range;

typedef struct quoin_failure_node quoin_failure_node;

/* A zeroed map is empty. An empty map, or one of a single range, holds no memory. */
typedef struct quoin_failure_map {
    size_t count;             /* 0 just if no byte has failed; at least the number of ranges */
    quoin_failure_node *tree; /* NULL while `one` is enough */
    quoin_failed_range one;
} quoin_failure_map;

/* Gives the first failed range that overlaps [begin, end), clipped to those bounds, with its
 * failure borrowed. False if there is none. To visit them all, go on from the end of each. */
bool quoin_failure_map_next(quoin_failure_map *map, size_t begin, size_t end,
                            quoin_failed_range *range);

/* The failure of the first failed byte in the range, borrowed; or NULL. */
quoin_failure *quoin_failure_map_find(quoin_failure_map *map, size_t begin, size_t end);

/* Where ranges overlap, the higher sequence number wins, and the new range wins a tie. Borrows the
 * failure. */
void quoin_failure_map_add(quoin_failure_map *map, quoin_failed_range range);

void quoin_failure_map_heal(quoin_failure_map *map, size_t begin, size_t end);
void quoin_failure_map_clear(quoin_failure_map *map);

/* Whether the invariant holds. */
bool quoin_failure_map_is_valid(quoin_failure_map *map);

#endif
