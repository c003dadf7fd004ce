/* transfer.c: reads, writes, copies, fills and maps. The host's side of each is done by the time
 * that it has been handed over, so host memory needs no ordering of its own. */
#include "box.h"

enum { MAX_PATTERN_BYTES = 128 };

#define HOST_CANNOT_READ (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS)
#define HOST_CANNOT_WRITE (CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS)

typedef enum transfer_kind { READ, WRITE, COPY, FILL, NOTHING } transfer_kind;

typedef struct transfer {
    command base;
    transfer_kind kind;
    cl_mem memory, source; /* the second is a copy's */
    box place;             /* in the memory's root */
    box other;             /* in the source's root, or at the host pointer */
    char *host;
    mapping *unmapped;
    size_t pattern_size;
    char pattern[MAX_PATTERN_BYTES];
} transfer;

static cl_int run_host(cl_command_queue queue, const transfer *self, quoin_buffer *buffer) {
    quoin_stream *stream = queue->stream;
    char *host = self->host + self->other.offset;
    size_t offset = self->place.offset, size = self->place.span;
    quoin_buffer *tensor = NULL;
    bool flat = box_rows(&self->place) == 1;
    if (!flat)
        tensor = box_tensor(&self->place, buffer);

    cl_int status;
    if (self->kind == WRITE)
        status = status_of(flat ? quoin_write(stream, buffer, offset, host, size)
                                : quoin_write_strided(stream, tensor, host, self->other.strides));
    else
        status =
            context_report(queue->base.context,
                           flat ? quoin_read(stream, buffer, offset, host, size)
                                : quoin_read_strided(stream, tensor, host, self->other.strides));
    quoin_buffer_release(tensor);
    return status;
}

static cl_int run_copy(cl_command_queue queue, const transfer *self, quoin_buffer *buffer,
                       quoin_buffer *source) {
    cl_int status = CL_SUCCESS;
    /* Each row is tried, so that none after a failed one keeps old bytes that look good. */
    for (size_t row = 0; row < box_rows(&self->place); row++) {
        quoin_code code =
            quoin_copy(queue->stream, buffer, box_row_offset(&self->place, row), source,
                       box_row_offset(&self->other, row), self->place.shape[2]);
        status = status ? status : status_of(code);
    }
    return status;
}

static cl_int transfer_run(cl_command_queue queue, command *base) {
    const transfer *self = (transfer *)base;
    if (self->kind == NOTHING)
        return CL_SUCCESS;
    cl_mem root = memory_root(self->memory);
    bool writes = self->kind != READ;
    bool overwrites = writes && box_rows(&self->place) * self->place.shape[2] == root->size;
    quoin_buffer *source = NULL, *buffer = NULL;
    cl_int status = self->source ? memory_acquire(queue, self->source, false, &source) : CL_SUCCESS;
    if (!status)
        status = memory_acquire(queue, self->memory, overwrites, &buffer);
    if (!status && self->kind == COPY)
        status = run_copy(queue, self, buffer, source);
    else if (!status && self->kind == FILL)
        status = status_of(quoin_fill(queue->stream, buffer, self->place.offset, self->place.span,
                                      self->pattern, self->pattern_size));
    else if (!status)
        status = run_host(queue, self, buffer);
    /* A failed kernel spoils the padding too, and the application has no other way to heal it. */
    if (!status && writes && self->place.offset + self->place.span == root->size)
        status = memory_clear_padding(queue->stream, root, buffer);
    QUOIN_RELEASE(source, buffer);
    return status;
}

void mapping_destroy(mapping *self) {
    if (self && self->owned)
        free(self->pointer);
    free(self);
}

static void transfer_dispose(command *base) {
    transfer *self = (transfer *)base;
    mapping_destroy(self->unmapped);
    release(self->memory);
    release(self->source);
}

/* The boxes are still relative to their own buffers. */
static cl_int transfer_check(const enqueue_call *call, const transfer *self) {
    cl_int status = enqueue_check(call);
    if (!status)
        status = memory_check(call->queue, self->memory, self->place.offset, self->place.span);
    if (!status && self->kind == COPY)
        status = memory_check(call->queue, self->source, self->other.offset, self->other.span);
    return status;
}

static cl_int transfer_enqueue(const enqueue_call *call, transfer model) {
    transfer *self = malloc(sizeof *self);
    if (!self) {
        mapping_destroy(model.unmapped);
        return CL_OUT_OF_HOST_MEMORY;
    }
    *self = model;
    self->base = (command){.run = transfer_run, .dispose = transfer_dispose};
    self->place.offset += self->memory->origin;
    self->other.offset += self->source ? self->source->origin : 0;
    retain(self->memory);
    retain(self->source);
    return enqueue(call, &self->base);
}

/* ---- Reads and writes. A box that is invalid is left empty, which the check refuses. ---- */

static cl_int enqueue_host(enqueue_call call, transfer_kind kind, cl_mem memory, box place,
                           const void *host, box at_host) {
    transfer model = {
        .kind = kind, .memory = memory, .place = place, .other = at_host, .host = (char *)host};
    cl_int status = transfer_check(&call, &model);
    if (!status && (!host || !at_host.span))
        status = CL_INVALID_VALUE;
    if (!status && (memory->flags & (kind == READ ? HOST_CANNOT_READ : HOST_CANNOT_WRITE)))
        status = CL_INVALID_OPERATION;
    return status ? status : transfer_enqueue(&call, model);
}

static box rect(const size_t *origin, const size_t *region, size_t row_pitch, size_t slice_pitch) {
    box result;
    return box_from_rect(&result, origin, region, row_pitch, slice_pitch) ? result : (box){0};
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem memory, cl_bool blocking, size_t offset,
                           size_t size, void *host, cl_uint wait_count, const cl_event *waits,
                           cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_READ_BUFFER, wait_count, waits, event, blocking};
    return enqueue_host(call, READ, memory, box_of_range(offset, size), host,
                        box_of_range(0, size));
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem memory, cl_bool blocking, size_t offset,
                            size_t size, const void *host, cl_uint wait_count,
                            const cl_event *waits, cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_WRITE_BUFFER, wait_count, waits, event, blocking};
    return enqueue_host(call, WRITE, memory, box_of_range(offset, size), host,
                        box_of_range(0, size));
}

cl_int clEnqueueReadBufferRect(cl_command_queue queue, cl_mem memory, cl_bool blocking,
                               const size_t *origin, const size_t *host_origin,
                               const size_t *region, size_t row_pitch, size_t slice_pitch,
                               size_t host_row_pitch, size_t host_slice_pitch, void *host,
                               cl_uint wait_count, const cl_event *waits, cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_READ_BUFFER_RECT, wait_count, waits, event, blocking};
    return enqueue_host(call, READ, memory, rect(origin, region, row_pitch, slice_pitch), host,
                        rect(host_origin, region, host_row_pitch, host_slice_pitch));
}

cl_int clEnqueueWriteBufferRect(cl_command_queue queue, cl_mem memory, cl_bool blocking,
                                const size_t *origin, const size_t *host_origin,
                                const size_t *region, size_t row_pitch, size_t slice_pitch,
                                size_t host_row_pitch, size_t host_slice_pitch, const void *host,
                                cl_uint wait_count, const cl_event *waits, cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_WRITE_BUFFER_RECT, wait_count, waits, event, blocking};
    return enqueue_host(call, WRITE, memory, rect(origin, region, row_pitch, slice_pitch), host,
                        rect(host_origin, region, host_row_pitch, host_slice_pitch));
}

/* ---- Copies and fills ---- */

static cl_int enqueue_copy(enqueue_call call, cl_mem from, box from_box, cl_mem to, box to_box) {
    transfer model = {
        .kind = COPY, .memory = to, .source = from, .place = to_box, .other = from_box};
    cl_int status = transfer_check(&call, &model);
    if (status)
        return status;
    from_box.offset += from->origin;
    to_box.offset += to->origin;
    if (memory_root(from) == memory_root(to) && boxes_overlap(&from_box, &to_box))
        return CL_MEM_COPY_OVERLAP;
    return transfer_enqueue(&call, model);
}

cl_int clEnqueueCopyBuffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset,
                           size_t to_offset, size_t size, cl_uint wait_count, const cl_event *waits,
                           cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_COPY_BUFFER, wait_count, waits, event, false};
    return enqueue_copy(call, from, box_of_range(from_offset, size), to,
                        box_of_range(to_offset, size));
}

cl_int clEnqueueCopyBufferRect(cl_command_queue queue, cl_mem from, cl_mem to,
                               const size_t *from_origin, const size_t *to_origin,
                               const size_t *region, size_t from_row_pitch, size_t from_slice_pitch,
                               size_t to_row_pitch, size_t to_slice_pitch, cl_uint wait_count,
                               const cl_event *waits, cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_COPY_BUFFER_RECT, wait_count, waits, event, false};
    return enqueue_copy(call, from, rect(from_origin, region, from_row_pitch, from_slice_pitch), to,
                        rect(to_origin, region, to_row_pitch, to_slice_pitch));
}

cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem memory, const void *pattern,
                           size_t pattern_size, size_t offset, size_t size, cl_uint wait_count,
                           const cl_event *waits, cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_FILL_BUFFER, wait_count, waits, event, false};
    transfer model = {.kind = FILL,
                      .memory = memory,
                      .place = box_of_range(offset, size),
                      .pattern_size = pattern_size};
    cl_int status = transfer_check(&call, &model);
    if (status)
        return status;
    if (!pattern || !pattern_size || pattern_size > MAX_PATTERN_BYTES ||
        (pattern_size & (pattern_size - 1)) || offset % pattern_size || size % pattern_size)
        return CL_INVALID_VALUE;
    memcpy(model.pattern, pattern, pattern_size);
    return transfer_enqueue(&call, model);
}

/* ---- Maps: a read into host memory, and a write back ---- */

static mapping *mapping_create(cl_mem memory, size_t offset, size_t size, bool written) {
    mapping *self = calloc(1, sizeof *self);
    void *pointer = memory->host ? memory->host + offset : NULL;
    if (!self || (!pointer && posix_memalign(&pointer, BASE_ALIGNMENT, size))) {
        free(self);
        return NULL;
    }
    *self = (mapping){NULL, pointer, offset, size, written, !memory->host};
    return self;
}

static cl_int map_check(cl_mem memory, cl_map_flags flags) {
    const cl_map_flags access = CL_MAP_READ | CL_MAP_WRITE;
    if (flags != CL_MAP_WRITE_INVALIDATE_REGION && (flags & ~access))
        return CL_INVALID_VALUE;
    bool refused = ((flags & CL_MAP_READ) && (memory->flags & HOST_CANNOT_READ)) ||
                   ((flags & ~(cl_map_flags)CL_MAP_READ) && (memory->flags & HOST_CANNOT_WRITE));
    return refused ? CL_INVALID_OPERATION : CL_SUCCESS;
}

void *clEnqueueMapBuffer(cl_command_queue queue, cl_mem memory, cl_bool blocking,
                         cl_map_flags flags, size_t offset, size_t size, cl_uint wait_count,
                         const cl_event *waits, cl_event *event, cl_int *result) {
    enqueue_call call = {queue, CL_COMMAND_MAP_BUFFER, wait_count, waits, event, blocking};
    transfer model = {.kind = flags == CL_MAP_WRITE_INVALIDATE_REGION ? NOTHING : READ,
                      .memory = memory,
                      .place = box_of_range(offset, size)};
    cl_int status = transfer_check(&call, &model);
    if (status || (status = map_check(memory, flags)))
        return created(NULL, status, result);

    mapping *map = mapping_create(memory, offset, size, flags != CL_MAP_READ);
    model.host = map ? map->pointer : NULL;
    status = map ? transfer_enqueue(&call, model) : CL_OUT_OF_HOST_MEMORY;
    if (status) {
        mapping_destroy(map);
        return created(NULL, status, result);
    }
    pthread_mutex_lock(&queue->base.context->lock);
    map->next = memory->mappings;
    memory->mappings = map;
    pthread_mutex_unlock(&queue->base.context->lock);
    return created(model.host, CL_SUCCESS, result);
}

cl_int clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem memory, void *pointer,
                               cl_uint wait_count, const cl_event *waits, cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_UNMAP_MEM_OBJECT, wait_count, waits, event, false};
    transfer model = {
        .kind = NOTHING, .memory = memory, .place = box_of_range(0, 1), .host = pointer};
    cl_int status = transfer_check(&call, &model);
    if (status)
        return status;

    pthread_mutex_lock(&queue->base.context->lock);
    mapping **link = &memory->mappings;
    while (*link && (*link)->pointer != pointer)
        link = &(*link)->next;
    mapping *map = model.unmapped = *link;
    if (map)
        *link = map->next;
    pthread_mutex_unlock(&queue->base.context->lock);
    if (!map)
        return CL_INVALID_VALUE;
    model.kind = map->written ? WRITE : NOTHING;
    model.place = box_of_range(map->offset, map->size);
    return transfer_enqueue(&call, model);
}
