/* tiles.h: splits a tensor's runs into tiles, each of whose spans fits a staging block.
 *
 * Consecutive runs can lie far apart, as those of a transposed matrix do. So the runs are first
 * split into boxes, and each box is then cut along the axes with the longest strides.
 *
 * Invariant: the tiles hold each of the bytes once, with the same host pointer, in no fixed order.
 */
#ifndef QUOIN_RUNTIME_TRANSFER_TILES_H
#define QUOIN_RUNTIME_TRANSFER_TILES_H

#include "runtime/resource/runs.h"

typedef struct quoin_tiles {
    quoin_runs rest, box;
    size_t row_bytes, shape[QUOIN_MAX_RANK]; /* of a tile that is not at the box's edge */
    size_t next, count;                      /* of the box's tiles */
} quoin_tiles;

/* The runs must not have advanced. */
void quoin_tiles_init(quoin_tiles *tiles, const quoin_runs *runs);

/* False at the end. */
bool quoin_tiles_next(quoin_tiles *tiles, quoin_runs *tile);

#endif
