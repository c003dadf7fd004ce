#include "runtime/transfer/tiles.h"

#include "runtime/sched/staging.h"

enum { MAX_SPAN_BYTES = QUOIN_STAGING_BLOCK_BYTES };

static size_t pieces(size_t length, size_t piece) {
    return (length - 1) / piece + 1;
}

/* Takes as much of each axis as still fits, starting with the shortest stride. */
static void choose_shape(quoin_tiles *tiles) {
    const quoin_runs *box = &tiles->box;
    size_t span = tiles->row_bytes = QUOIN_MIN(box->row_bytes, MAX_SPAN_BYTES);
    tiles->next = 0;
    tiles->count = pieces(box->row_bytes, tiles->row_bytes);
    bool chosen[QUOIN_MAX_RANK] = {0};
    for (size_t i = 0; i < box->rank; i++) {
        size_t axis = SIZE_MAX;
        for (size_t other = 0; other < box->rank; other++)
            if (!chosen[other] && (axis == SIZE_MAX || box->strides[other] < box->strides[axis]))
                axis = other;
        chosen[axis] = true;
        size_t stride = box->strides[axis], length = box->shape[axis];
        if (stride)
            length = QUOIN_MIN(length, (MAX_SPAN_BYTES - span) / stride + 1);
        tiles->shape[axis] = length;
        tiles->count *= pieces(box->shape[axis], length);
        span += (length - 1) * stride;
    }
}

static void cut_tile(const quoin_tiles *tiles, size_t number, quoin_runs *tile) {
    const quoin_runs *box = &tiles->box;
    *tile = *box;
    size_t across = pieces(box->row_bytes, tiles->row_bytes);
    size_t first = number % across * tiles->row_bytes;
    tile->row_bytes = QUOIN_MIN(tiles->row_bytes, box->row_bytes - first);
    tile->row_offset += first;
    tile->row_host_offset += first;
    for (size_t axis = 0; axis < box->rank; axis++) {
        number /= across;
        across = pieces(box->shape[axis], tiles->shape[axis]);
        first = number % across * tiles->shape[axis];
        tile->shape[axis] = QUOIN_MIN(tiles->shape[axis], box->shape[axis] - first);
        tile->row_offset += first * box->strides[axis];
        tile->row_host_offset += first * box->host_strides[axis];
    }
    quoin_runs_measure_box(tile);
    QUOIN_ASSERT(tile->end - tile->begin <= MAX_SPAN_BYTES);
}

void quoin_tiles_init(quoin_tiles *tiles, const quoin_runs *runs) {
    tiles->rest = *runs;
    tiles->next = tiles->count = 0;
}

bool quoin_tiles_next(quoin_tiles *tiles, quoin_runs *tile) {
    quoin_runs *rest = &tiles->rest;
    if (rest->left && rest->end - rest->begin <= MAX_SPAN_BYTES) {
        *tile = *rest;
        rest->left = 0;
        return true;
    }
    if (tiles->next == tiles->count) {
        if (!quoin_runs_next_box(rest, &tiles->box))
            return false;
        choose_shape(tiles);
    }
    cut_tile(tiles, tiles->next++, tile);
    return true;
}
