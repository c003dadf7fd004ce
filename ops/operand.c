#include "operand.h"

#include <stdio.h>

enum { PACK_BYTES = 16 };

size_t quoin_operand_count(const quoin_operand *x) {
    size_t count = 1;
    for (size_t axis = 0; axis < x->rank; axis++)
        count *= x->shape[axis];
    return count;
}

bool quoin_operand_is_packed(const quoin_operand *x) {
    size_t stride = 1;
    bool packed = true;
    for (size_t axis = x->rank; axis-- > 0; stride *= x->shape[axis])
        packed &= x->shape[axis] == 1 || x->strides[axis] == stride;
    return packed || !stride;
}

bool quoin_operand_may_overlap(const quoin_operand *x) {
    for (size_t axis = 0; axis < x->rank; axis++) {
        size_t finer = 0;
        for (size_t other = 0; other < x->rank; other++)
            if (other != axis && x->strides[other] <= x->strides[axis])
                finer += (x->shape[other] - 1) * x->strides[other];
        if (x->shape[axis] > 1 && x->strides[axis] <= finer)
            return quoin_operand_count(x) > 0;
    }
    return false;
}

void quoin_operand_pack(quoin_operand *x, size_t row_multiple) {
    size_t stride = 1;
    for (size_t axis = x->rank; axis-- > 0; row_multiple = 1) {
        x->strides[axis] = x->shape[axis] == 1 && axis < x->rank - 1 ? 0 : stride;
        stride *= quoin_cover(x->shape[axis], row_multiple) * row_multiple;
    }
}

quoin_operand quoin_operand_without(quoin_operand x, size_t axis) {
    for (x.rank--; axis < x.rank; axis++) {
        x.shape[axis] = x.shape[axis + 1];
        x.strides[axis] = x.strides[axis + 1];
    }
    return x;
}

quoin_operand quoin_operand_with(quoin_operand x, size_t axis) {
    for (size_t later = x.rank++; later > axis; later--) {
        x.shape[later] = x.shape[later - 1];
        x.strides[later] = x.strides[later - 1];
    }
    x.shape[axis] = 1;
    x.strides[axis] = 0;
    return x;
}

quoin_operand quoin_operand_moved(quoin_operand x, size_t from, size_t to) {
    size_t extent = x.shape[from], stride = x.strides[from];
    for (size_t axis = from, next; axis != to; axis = next) {
        next = axis < to ? axis + 1 : axis - 1;
        x.shape[axis] = x.shape[next];
        x.strides[axis] = x.strides[next];
    }
    x.shape[to] = extent;
    x.strides[to] = stride;
    return x;
}

bool quoin_operand_broadcast(quoin_operand *x, size_t rank, const size_t *shape) {
    if (x->rank > rank)
        return false;
    quoin_operand wide = *x;
    while (wide.rank < rank)
        wide = quoin_operand_with(wide, 0);
    for (size_t axis = 0; axis < rank; axis++) {
        if (wide.shape[axis] == 1)
            wide.strides[axis] = 0;
        else if (wide.shape[axis] != shape[axis])
            return false;
        wide.shape[axis] = shape[axis];
    }
    *x = wide;
    return true;
}

bool quoin_operand_is_aligned(const quoin_operand *x) {
    return quoin_buffer_alignment(x->buffer) >= quoin_type_size(x->type);
}

size_t quoin_operand_pack_width(const quoin_operand *x, size_t axis, size_t most) {
    if (!x->type)
        return most;
    if (x->strides[axis] != 1)
        return 1;
    size_t bytes = quoin_least(quoin_buffer_alignment(x->buffer), PACK_BYTES);
    size_t bits = most | x->shape[axis] | quoin_greatest(bytes / quoin_type_size(x->type), 1);
    for (size_t other = 0; other < x->rank; other++)
        if (other != axis && x->shape[other] > 1)
            bits |= x->strides[other];
    return bits & (0 - bits);
}

quoin_shape_text quoin_operand_shape_text(const quoin_operand *x) {
    quoin_shape_text shape = {"["};
    size_t used = 1;
    for (size_t axis = 0; axis < x->rank; axis++)
        used += (size_t)snprintf(shape.text + used, sizeof shape.text - used, "%s%zu",
                                 axis ? ", " : "", x->shape[axis]);
    shape.text[used] = ']';
    return shape;
}
