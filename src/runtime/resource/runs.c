#include "runtime/resource/runs.h"

#include "runtime/sched/queue.h"

enum { MAX_FAILED_RUNS = 1 << 16 };

static void advance(quoin_walk *walk, size_t bytes) {
    size_t rows = (walk->column + bytes) / walk->row_bytes;
    walk->column = (walk->column + bytes) % walk->row_bytes;
    for (size_t axis = 0; rows && axis < walk->rank; axis++) {
        size_t index = (walk->index[axis] + rows) % walk->shape[axis];
        rows = (walk->index[axis] + rows) / walk->shape[axis];
        walk->row_offset += (index - walk->index[axis]) * walk->strides[axis];
        walk->row_host_offset += (index - walk->index[axis]) * walk->host_strides[axis];
        walk->index[axis] = index;
    }
}

/* Skips some bytes, and ends after some more. A single run is its own hull. */
static void narrow(quoin_walk *walk, size_t offset, size_t size) {
    if (offset)
        advance(walk, offset);
    walk->size = walk->left = size;
    if (quoin_walk_run_count(walk) == 1) {
        walk->begin = walk->row_offset + walk->column;
        walk->end = walk->begin + size;
    }
}

static void add_axes(quoin_walk *walk, const quoin_layout *layout, const size_t *host_strides) {
    size_t packed = walk->row_bytes = layout->element_size;
    for (size_t axis = layout->rank; axis-- > 0; packed *= layout->shape[axis]) {
        size_t stride = layout->strides[axis] * layout->element_size;
        size_t host_stride = host_strides ? host_strides[axis] : packed;
        if (layout->shape[axis] == 1)
            continue;
        if (!walk->rank && stride == packed && host_stride == packed) {
            walk->row_bytes *= layout->shape[axis];
            continue;
        }
        walk->shape[walk->rank] = layout->shape[axis];
        walk->strides[walk->rank] = stride;
        walk->host_strides[walk->rank] = host_stride;
        walk->index[walk->rank++] = 0;
    }
}

void quoin_walk_start(quoin_walk *walk, const quoin_buffer *buffer, size_t offset, size_t size,
                      const size_t *host_strides_bytes) {
    walk->storage = buffer->storage;
    walk->begin = walk->row_offset = buffer->offset;
    walk->end = buffer->offset + buffer->span;
    walk->row_bytes = QUOIN_MAX(buffer->size, 1);
    walk->rank = walk->column = 0;
    walk->row_host_offset = 0 - offset;
    quoin_layout bytes;
    if (size && buffer->layout) {
        add_axes(walk, buffer->layout, host_strides_bytes);
    } else if (size && host_strides_bytes) {
        bytes = (quoin_layout){.element_size = 1, .rank = 1, .shape = {size}, .strides = {1}};
        add_axes(walk, &bytes, host_strides_bytes);
    }
    narrow(walk, size ? offset : 0, size);
}

quoin_walk quoin_walk_part(const quoin_walk *walk, size_t offset, size_t size) {
    quoin_walk part = *walk;
    narrow(&part, offset, size);
    return part;
}

bool quoin_walk_next(quoin_walk *walk, size_t limit, quoin_run *run) {
    if (!walk->left)
        return false;
    size_t size = QUOIN_MIN(walk->row_bytes - walk->column, QUOIN_MIN(walk->left, limit));
    *run = (quoin_run){walk->row_offset + walk->column, walk->row_host_offset + walk->column, size};
    walk->left -= size;
    if (walk->column + size < walk->row_bytes || !walk->left) {
        walk->column += size;
    } else if (walk->index[0] + 1 < walk->shape[0]) {
        walk->index[0]++;
        walk->row_offset += walk->strides[0];
        walk->row_host_offset += walk->host_strides[0];
        walk->column = 0;
    } else {
        advance(walk, size);
    }
    return true;
}

size_t quoin_walk_run_count(const quoin_walk *walk) {
    return walk->size <= walk->row_bytes - walk->column ? 1 : walk->size / walk->row_bytes + 2;
}

/* ---- Failures ---- */

quoin_failure *quoin_walk_find_failure(const quoin_walk *walk) {
    quoin_failures *set = &walk->storage->failures;
    if (!set->count || !quoin_failures_find(set, walk->begin, walk->end))
        return NULL;
    quoin_walk rest = *walk;
    quoin_failure *failure = NULL;
    for (quoin_run run; !failure && quoin_walk_next(&rest, SIZE_MAX, &run);)
        failure = quoin_failures_find(set, run.offset, run.offset + run.size);
    return failure;
}

/* Of a walk that is being written, and so names no byte twice. */
static bool fills_hull(const quoin_walk *walk) {
    return walk->size == walk->end - walk->begin;
}

void quoin_walk_fail(const quoin_walk *walk, uint64_t place, quoin_failure *failure) {
    if (fills_hull(walk) || quoin_walk_run_count(walk) > MAX_FAILED_RUNS) {
        quoin_storage_fail(walk->storage, walk->begin, walk->end, place, failure);
        return;
    }
    quoin_walk rest = *walk;
    for (quoin_run run; quoin_walk_next(&rest, SIZE_MAX, &run);)
        quoin_storage_fail(walk->storage, run.offset, run.offset + run.size, place, failure);
}

void quoin_walk_heal(const quoin_walk *walk) {
    quoin_failures *set = &walk->storage->failures;
    if (fills_hull(walk)) {
        quoin_failures_heal(set, walk->begin, walk->end);
        return;
    }
    quoin_walk rest = *walk;
    for (quoin_run run; set->count && quoin_walk_next(&rest, SIZE_MAX, &run);)
        quoin_failures_heal(set, run.offset, run.offset + run.size);
}

void quoin_buffer_heal(const quoin_buffer *buffer) {
    if (buffer->layout && quoin_layout_may_overlap(buffer->layout))
        return;
    quoin_walk walk;
    quoin_walk_start(&walk, buffer, 0, buffer->size, NULL);
    quoin_walk_heal(&walk);
}

/* Elements are apart if each axis steps over all that the finer axes span. */
bool quoin_layout_may_overlap(const quoin_layout *layout) {
    for (size_t axis = 0; axis < layout->rank; axis++)
        if (!layout->shape[axis])
            return false;
    for (size_t axis = 0; axis < layout->rank; axis++) {
        size_t finer = 0;
        for (size_t other = 0; other < layout->rank; other++)
            if (other != axis && layout->strides[other] <= layout->strides[axis])
                finer += (layout->shape[other] - 1) * layout->strides[other];
        if (layout->shape[axis] > 1 && layout->strides[axis] <= finer)
            return true;
    }
    return false;
}
