#include "rect.h"

rect rect_of_range(size_t offset, size_t size) {
    return (rect){offset, size, {1, 1, size}, {size, size, 1}};
}

static bool add_product(size_t *sum, size_t a, size_t b) {
    size_t product;
    return !__builtin_mul_overflow(a, b, &product) && !__builtin_add_overflow(*sum, product, sum);
}

rect rect_of_region(const size_t *origin, const size_t *region, size_t row_pitch,
                    size_t slice_pitch) {
    if (!origin || !region || !region[0] || !region[1] || !region[2])
        return (rect){0};
    size_t slice_bytes = 0;
    row_pitch = row_pitch ? row_pitch : region[0];
    if (row_pitch < region[0] || !add_product(&slice_bytes, row_pitch, region[1]))
        return (rect){0};
    slice_pitch = slice_pitch ? slice_pitch : slice_bytes;
    rect self = {
        origin[0], region[0], {region[2], region[1], region[0]}, {slice_pitch, row_pitch, 1}};
    bool valid = slice_pitch >= slice_bytes && add_product(&self.offset, origin[1], row_pitch) &&
                 add_product(&self.offset, origin[2], slice_pitch) &&
                 add_product(&self.span, region[1] - 1, row_pitch) &&
                 add_product(&self.span, region[2] - 1, slice_pitch);
    return valid ? self : (rect){0};
}

rect rect_packed(const rect *self, size_t offset) {
    const size_t *shape = self->shape;
    return (rect){offset,
                  rect_bytes(self),
                  {shape[0], shape[1], shape[2]},
                  {shape[1] * shape[2], shape[2], 1}};
}

static size_t row_offset(const rect *self, size_t row) {
    return self->offset + row / self->shape[1] * self->strides[0] +
           row % self->shape[1] * self->strides[1];
}

/* A rect's rows are in ascending order, so one pass over both finds any two that overlap. */
bool rects_overlap(const rect *a, const rect *b) {
    for (size_t i = 0, j = 0; i < rect_rows(a) && j < rect_rows(b);) {
        size_t first = row_offset(a, i), second = row_offset(b, j);
        if (first + a->shape[2] <= second)
            i++;
        else if (second + b->shape[2] <= first)
            j++;
        else
            return true;
    }
    return false;
}

quoin_buffer *rect_tensor(const rect *self, quoin_buffer *buffer) {
    quoin_layout layout = {.element_size = 1, .rank = 3};
    memcpy(layout.shape, self->shape, sizeof self->shape);
    memcpy(layout.strides, self->strides, sizeof self->strides);
    quoin_buffer *view = quoin_buffer_view(buffer, self->offset, self->span);
    quoin_buffer *tensor = quoin_buffer_tensor(view, &layout);
    quoin_buffer_release(view);
    return tensor;
}

quoin_code rect_write(quoin_stream *stream, quoin_buffer *buffer, const rect *area,
                      const char *host, const rect *at_host) {
    host += at_host->offset;
    if (rect_is_flat(area) && rect_is_flat(at_host))
        return quoin_write(stream, buffer, area->offset, host, area->span);
    quoin_buffer *tensor = rect_tensor(area, buffer);
    quoin_code code = quoin_write_strided(stream, tensor, host, at_host->strides);
    quoin_buffer_release(tensor);
    return code;
}

quoin_error *rect_read(quoin_stream *stream, quoin_buffer *buffer, const rect *area, char *host,
                       const rect *at_host) {
    host += at_host->offset;
    if (rect_is_flat(area) && rect_is_flat(at_host))
        return quoin_read(stream, buffer, area->offset, host, area->span);
    quoin_buffer *tensor = rect_tensor(area, buffer);
    quoin_error *error = quoin_read_strided(stream, tensor, host, at_host->strides);
    quoin_buffer_release(tensor);
    return error;
}
