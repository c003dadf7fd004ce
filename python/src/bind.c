/* bind.c: makes buffers of a call's shared memory.
 *
 * Quoin knows that two arguments overlap only if they are views of one buffer. So the operands are
 * sorted by address, and each group that overlaps is imported, or copied, as one.
 */
#include "call.h"

enum { FEW_OPERANDS = 16, PAGE_ALIGNMENT = 256 };

typedef struct group {
    qpy_operand **members;
    size_t count;
    uint64_t begin, end;
} group;

static int by_address(const void *left, const void *right) {
    const qpy_tensor *a = &(*(qpy_operand *const *)left)->tensor;
    const qpy_tensor *b = &(*(qpy_operand *const *)right)->tensor;
    return a->gpu != b->gpu ? a->gpu - b->gpu
                            : (a->address > b->address) - (a->address < b->address);
}

/* The group that begins with the first of these operands. An empty one is alone. */
static group next_group(qpy_operand **sorted, size_t count) {
    const qpy_tensor *first = &sorted[0]->tensor;
    group g = {sorted, 1, first->address, first->address + first->span};
    for (; g.count < count; g.count++) {
        const qpy_tensor *next = &sorted[g.count]->tensor;
        if (next->gpu != first->gpu || next->address >= g.end)
            break;
        if (next->address + next->span > g.end)
            g.end = next->address + next->span;
    }
    return g;
}

static bool is_one_buffer(const group *g, const qpy_device *device) {
    const qpy_buffer *first = g->members[0]->ours;
    for (size_t i = 0; i < g->count; i++)
        if (!g->members[i]->ours || g->members[i]->ours->root != first->root)
            return false;
    /* Imported host memory keeps no failure: as for any host array, its call raises that. */
    return first->base.device == device && !(first->root->lender && first->root->is_on_host);
}

static bool is_usable_in_place(const group *g, const qpy_device *device) {
    if (g->members[0]->tensor.gpu != QPY_HOST)
        return true;
    for (size_t i = 0; i < g->count; i++)
        if (g->members[i]->tensor.address % g->members[i]->alignment)
            return false;
    return device->is_cpu;
}

static quoin_buffer *import(const group *g, const qpy_device *device) {
    quoin_import_desc desc = {.size = g->end - g->begin};
    if (g->members[0]->tensor.gpu == QPY_HOST)
        desc.memory = (const void *)(uintptr_t)g->begin;
    else
        desc.address = g->begin;
    return quoin_buffer_import(device->handle, &desc);
}

/* A copy starts on a page's boundary. If its members start apart, it keeps their alignments. */
static quoin_buffer *upload(group *g, quoin_stream *stream) {
    size_t size = g->end - g->begin;
    size_t lead =
        g->members[g->count - 1]->tensor.address > g->begin ? g->begin % PAGE_ALIGNMENT : 0;
    quoin_buffer *copy = quoin_buffer_create(stream, &(quoin_buffer_desc){.size = lead + size});
    if (g->count > 1 || !g->members[0]->is_overwritten)
        quoin_write(stream, copy, lead, (const void *)(uintptr_t)g->begin, size);
    g->begin -= lead;
    return copy;
}

/* A layout cannot repeat one element along every axis, so the work gets a copy that is packed. */
static quoin_buffer *repeat(quoin_buffer *bytes, const quoin_layout *layout,
                            const qpy_device *device, quoin_stream *stream) {
    quoin_type unit = layout->type ? layout->type : QUOIN_TYPE_UCHAR;
    size_t units = layout->element_size / quoin_type_size(unit), count = 1;
    for (size_t axis = 0; axis < layout->rank; axis++)
        count *= layout->shape[axis];
    quoin_buffer *element =
        quoin_buffer_tensor(bytes, &(quoin_layout){QUOIN_SHAPE(units), .type = unit});
    quoin_buffer *rows =
        quoin_tensor_create(stream, &(quoin_tensor_desc){unit, QUOIN_SHAPE(count, units)});
    quoin_ops_convert(device->ops, stream, rows, element);
    quoin_buffer *copy = quoin_buffer_tensor(rows, layout);
    QUOIN_RELEASE(element, rows);
    return copy;
}

static quoin_buffer *view(quoin_buffer *whole, size_t offset, const qpy_tensor *tensor,
                          const qpy_device *device, quoin_stream *stream) {
    quoin_buffer *bytes = offset ? quoin_buffer_view(whole, offset, tensor->span) : whole;
    quoin_buffer *result = tensor->is_repeated ? repeat(bytes, &tensor->layout, device, stream)
                                               : quoin_buffer_tensor(bytes, &tensor->layout);
    if (offset)
        quoin_buffer_release(bytes);
    return result;
}

static quoin_error *bind_group(group *g, const qpy_device *device, quoin_stream *stream) {
    if (is_one_buffer(g, device)) {
        for (size_t i = 0; i < g->count; i++)
            g->members[i]->buffer = quoin_buffer_retain(g->members[i]->ours->handle);
        return NULL;
    }
    /* A new buffer would not carry the failures of one of ours. */
    quoin_error *error = NULL;
    for (size_t i = 0; i < g->count && !error; i++)
        error = g->members[i]->ours ? quoin_buffer_check(g->members[i]->ours->handle) : NULL;
    if (error)
        return error;
    bool is_copy = !is_usable_in_place(g, device);
    quoin_buffer *whole = is_copy ? upload(g, stream) : import(g, device);
    error = quoin_buffer_check(whole);
    for (size_t i = 0; i < g->count && !error; i++) {
        qpy_operand *it = g->members[i];
        it->is_copy = is_copy;
        it->buffer = view(whole, it->tensor.address - g->begin, &it->tensor, device, stream);
    }
    quoin_buffer_release(whole);
    return error;
}

bool qpy_bind(qpy_watch *watch, const qpy_device *device, quoin_stream *stream,
              quoin_error **error) {
    qpy_operand *few[FEW_OPERANDS];
    qpy_operand **sorted =
        watch->count <= FEW_OPERANDS ? few : calloc(watch->count, sizeof *sorted);
    if (!sorted)
        return false;
    for (size_t i = 0; i < watch->count; i++)
        sorted[i] = &watch->operands[i];
    qsort(sorted, watch->count, sizeof *sorted, by_address);
    for (size_t done = 0; done < watch->count && !*error;) {
        group g = next_group(sorted + done, watch->count - done);
        *error = bind_group(&g, device, stream);
        done += g.count;
    }
    for (size_t i = 0; i < watch->count; i++)
        *watch->operands[i].slot = watch->operands[i].buffer;
    if (sorted != few)
        free(sorted);
    return true;
}

static quoin_error *copy_back(const qpy_operand *operand, quoin_stream *stream) {
    const quoin_layout *layout = &operand->tensor.layout;
    size_t strides[QUOIN_MAX_RANK];
    for (size_t axis = 0; axis < QUOIN_MAX_RANK; axis++)
        strides[axis] = layout->strides[axis] * layout->element_size;
    return quoin_read_strided(stream, operand->buffer, (void *)(uintptr_t)operand->tensor.address,
                              strides);
}

quoin_error *qpy_unbind(const qpy_watch *watch, quoin_stream *stream) {
    const qpy_operand *end = watch->operands + watch->count;
    quoin_error *error = NULL;
    for (const qpy_operand *it = watch->operands; it < end && !error; it++)
        error = it->is_written ? quoin_buffer_wait(it->buffer) : NULL;
    for (const qpy_operand *it = watch->operands; it < end && !error; it++)
        error = it->is_written && it->is_copy ? copy_back(it, stream) : NULL;
    return error;
}
