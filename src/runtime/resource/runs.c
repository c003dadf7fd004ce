#include "runtime/resource/runs.h"

static void advance(quoin_runs *runs, size_t bytes) {
    size_t rows = (runs->column + bytes) / runs->row_bytes;
    runs->column = (runs->column + bytes) % runs->row_bytes;
    for (size_t axis = 0; rows && axis < runs->rank; axis++) {
        size_t index = (runs->index[axis] + rows) % runs->shape[axis];
        rows = (runs->index[axis] + rows) / runs->shape[axis];
        runs->row_offset += (index - runs->index[axis]) * runs->strides[axis];
        runs->row_host_offset += (index - runs->index[axis]) * runs->host_strides[axis];
        runs->index[axis] = index;
    }
}

/* Restricts the runs to a range of their bytes. The span shrinks only if a single run is left. */
static void narrow(quoin_runs *runs, size_t offset, size_t size) {
    if (offset)
        advance(runs, offset);
    runs->size = runs->left = size;
    if (quoin_runs_count(runs) == 1) {
        runs->begin = runs->row_offset + runs->column;
        runs->end = runs->begin + size;
    }
}

static void add_axes(quoin_runs *runs, const quoin_layout *layout, const size_t *host_strides) {
    size_t packed = runs->row_bytes = layout->element_size;
    for (size_t axis = layout->rank; axis-- > 0; packed *= layout->shape[axis]) {
        size_t stride = layout->strides[axis] * layout->element_size;
        size_t host_stride = host_strides ? host_strides[axis] : packed;
        if (layout->shape[axis] == 1)
            continue;
        if (!runs->rank && stride == packed && host_stride == packed) {
            runs->row_bytes *= layout->shape[axis];
            continue;
        }
        runs->shape[runs->rank] = layout->shape[axis];
        runs->strides[runs->rank] = stride;
        runs->host_strides[runs->rank] = host_stride;
        runs->index[runs->rank++] = 0;
    }
}

void quoin_runs_init(quoin_runs *runs, const quoin_buffer *buffer, size_t offset, size_t size,
                     const size_t *host_strides_bytes) {
    QUOIN_ASSERT(offset <= buffer->size && size <= buffer->size - offset);
    runs->storage = buffer->storage;
    runs->begin = runs->row_offset = buffer->offset;
    runs->end = buffer->offset + buffer->span;
    runs->row_bytes = QUOIN_MAX(buffer->size, 1);
    runs->rank = runs->column = 0;
    runs->row_host_offset = 0 - offset;
    quoin_layout bytes;
    if (size && buffer->layout) {
        add_axes(runs, buffer->layout, host_strides_bytes);
    } else if (size && host_strides_bytes) {
        bytes = (quoin_layout){.element_size = 1, .rank = 1, .shape = {size}, .strides = {1}};
        add_axes(runs, &bytes, host_strides_bytes);
    }
    narrow(runs, size ? offset : 0, size);
}

void quoin_runs_init_span(quoin_runs *runs, const quoin_buffer *buffer, size_t size) {
    quoin_runs_init(runs, &buffer->storage->whole, buffer->offset, size, NULL);
}

quoin_runs quoin_runs_part(const quoin_runs *runs, size_t offset, size_t size) {
    quoin_runs part = *runs;
    narrow(&part, offset, size);
    return part;
}

bool quoin_runs_next(quoin_runs *runs, size_t limit, quoin_run *run) {
    if (!runs->left)
        return false;
    size_t size = QUOIN_MIN(runs->row_bytes - runs->column, QUOIN_MIN(runs->left, limit));
    *run = (quoin_run){runs->row_offset + runs->column, runs->row_host_offset + runs->column, size};
    runs->left -= size;
    if (runs->column + size < runs->row_bytes || !runs->left) {
        runs->column += size;
    } else if (runs->index[0] + 1 < runs->shape[0]) {
        runs->index[0]++;
        runs->row_offset += runs->strides[0];
        runs->row_host_offset += runs->host_strides[0];
        runs->column = 0;
    } else {
        advance(runs, size);
    }
    return true;
}

void quoin_runs_measure_box(quoin_runs *box) {
    box->column = 0;
    box->size = box->row_bytes;
    box->begin = box->row_offset;
    box->end = box->begin + box->row_bytes;
    for (size_t axis = 0; axis < box->rank; axis++) {
        box->index[axis] = 0;
        box->size *= box->shape[axis];
        box->end += (box->shape[axis] - 1) * box->strides[axis];
    }
    box->left = box->size;
}

bool quoin_runs_next_box(quoin_runs *runs, quoin_runs *box) {
    if (!runs->left)
        return false;
    *box = *runs;
    box->row_offset += runs->column;
    box->row_host_offset += runs->column;
    box->row_bytes = QUOIN_MIN(runs->row_bytes - runs->column, runs->left);
    box->rank = 0;
    /* The box takes in another axis only while it has the whole of the finer ones. */
    bool whole = box->row_bytes == runs->row_bytes;
    for (size_t size = box->row_bytes; whole && box->rank < runs->rank;) {
        size_t axis = box->rank++;
        box->shape[axis] = QUOIN_MIN(runs->shape[axis] - runs->index[axis], runs->left / size);
        whole = box->shape[axis] == runs->shape[axis];
        size *= box->shape[axis];
    }
    quoin_runs_measure_box(box);
    runs->left -= box->size;
    advance(runs, box->size);
    return true;
}

size_t quoin_runs_list_accesses(const quoin_runs *runs, uint32_t mode, quoin_access *accesses) {
    quoin_runs rest = *runs;
    size_t count = 0;
    for (quoin_run run; quoin_runs_next(&rest, SIZE_MAX, &run);)
        accesses[count++] = quoin_storage_access(runs->storage, run.offset, run.size, mode);
    return count;
}

size_t quoin_runs_count(const quoin_runs *runs) {
    return runs->size <= runs->row_bytes - runs->column ? 1 : runs->size / runs->row_bytes + 2;
}
