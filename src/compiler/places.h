/* places.h: turns the places in a manifest into files, lines and columns.
 *
 * A manifest may come from the cache, or from another program that has the same kernel. Its places
 * are the same in each such program, and its lines are not. ir/excerpt.h numbers the places.
 */
#ifndef QUOIN_COMPILER_PLACES_H
#define QUOIN_COMPILER_PLACES_H

#include "base/abi.h"

/* Where one kernel's places are in one unit, whose text it points to. */
typedef struct quoin_places {
    struct quoin_location *locations; /* of the places from 1 on */
    size_t count;
} quoin_places;

/* Gives the manifest a new array of sites, and names of files, from its arena. So it may be a
 * shallow copy with an arena of its own, and it may outlive the unit. A place that is out of range
 * is unknown. False if the host is out of memory. */
bool quoin_manifest_locate(quoin_manifest *manifest, const quoin_places *places);

#endif
