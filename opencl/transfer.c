/* transfer.c: reads, writes, copies, fills and maps. Each has finished with the application's
 * memory by the time its submission returns, so host memory needs no ordering of its own. */
#include "rect.h"

enum { MAX_PATTERN_BYTES = 128 };

#define HOST_CANNOT_READ (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS)
#define HOST_CANNOT_WRITE (CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS)

typedef enum transfer_kind { READ, WRITE, COPY, FILL, NOTHING } transfer_kind;

typedef struct transfer {
    command base;
    transfer_kind kind;
    cl_mem memory, source; /* only a copy has a source */
    rect in_memory;        /* in the memory's root */
    rect other;            /* in the source's root, or at the host pointer */
    char *host;
    mapping *unmapped;
    size_t pattern_size;
    char pattern[MAX_PATTERN_BYTES];
} transfer;

static cl_int run_host(cl_command_queue queue, const transfer *self, quoin_buffer *buffer) {
    quoin_stream *stream = queue->stream;
    char *host = self->host + self->other.offset;
    size_t offset = self->in_memory.offset, size = self->in_memory.span;
    quoin_buffer *tensor = NULL;
    bool flat = rect_rows(&self->in_memory) == 1;
    if (!flat)
        tensor = rect_tensor(&self->in_memory, buffer);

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
    /* Go on after a failure, or later rows would keep their old bytes and read as valid. */
    for (size_t row = 0; row < rect_rows(&self->in_memory); row++) {
        quoin_code code =
            quoin_copy(queue->stream, buffer, rect_row_offset(&self->in_memory, row), source,
                       rect_row_offset(&self->other, row), self->in_memory.shape[2]);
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
    bool overwrites =
        writes && rect_rows(&self->in_memory) * self->in_memory.shape[2] == root->size;
    quoin_buffer *source = NULL, *buffer = NULL;
    cl_int status = self->source ? memory_acquire(queue, self->source, false, &source) : CL_SUCCESS;
    if (!status)
        status = memory_acquire(queue, self->memory, overwrites, &buffer);
    if (!status && self->kind == COPY)
        status = run_copy(queue, self, buffer, source);
    else if (!status && self->kind == FILL)
        status = status_of(quoin_fill(queue->stream, buffer, self->in_memory.offset,
                                      self->in_memory.span, self->pattern, self->pattern_size));
    else if (!status)
        status = run_host(queue, self, buffer);
    /* A failed kernel fails the padding too, and the application has no other way to overwrite
     * it. */
    if (!status && writes && self->in_memory.offset + self->in_memory.span == root->size)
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

/* The rects are still relative to their own buffers, which may be sub-buffers. */
static cl_int transfer_check(const enqueue_call *call, const transfer *self) {
    cl_int status = enqueue_check(call);
    if (!status)
        status =
            memory_check(call->queue, self->memory, self->in_memory.offset, self->in_memory.span);
    if (!status && self->kind == COPY)
        status = memory_check(call->queue, self->source, self->other.offset, self->other.span);
    return status;
}

static cl_int transfer_enqueue(const enqueue_call *call, transfer prototype) {
    transfer *self = malloc(sizeof *self);
    if (!self) {
        mapping_destroy(prototype.unmapped);
        return CL_OUT_OF_HOST_MEMORY;
    }
    *self = prototype;
    self->base = (command){.run = transfer_run, .dispose = transfer_dispose};
    self->in_memory.offset += self->memory->origin;
    self->other.offset += self->source ? self->source->origin : 0;
    retain(self->memory);
    retain(self->source);
    return enqueue(call, &self->base);
}

/* ---- Reads and writes. An invalid rect is left empty, which the check refuses. ---- */

static cl_int enqueue_host(enqueue_call call, transfer_kind kind, cl_mem memory, rect in_memory,
                           const void *host, rect at_host) {
    transfer prototype = {.kind = kind,
                          .memory = memory,
                          .in_memory = in_memory,
                          .other = at_host,
                          .host = (char *)host};
    cl_int status = transfer_check(&call, &prototype);
    if (!status && (!host || !at_host.span))
        status = CL_INVALID_VALUE;
    if (!status && (memory->flags & (kind == READ ? HOST_CANNOT_READ : HOST_CANNOT_WRITE)))
        status = CL_INVALID_OPERATION;
    return status ? status : transfer_enqueue(&call, prototype);
}

static rect rect_or_empty(const size_t *origin, const size_t *region, size_t row_pitch,
                          size_t slice_pitch) {
    rect result;
    return rect_from_region(&result, origin, region, row_pitch, slice_pitch) ? result : (rect){0};
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem memory, cl_bool blocking, size_t offset,
                           size_t size, void *host, cl_uint wait_count, const cl_event *waits,
                           cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_READ_BUFFER, wait_count, waits, event, blocking};
    return enqueue_host(call, READ, memory, rect_of_range(offset, size), host,
                        rect_of_range(0, size));
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem memory, cl_bool blocking, size_t offset,
                            size_t size, const void *host, cl_uint wait_count,
                            const cl_event *waits, cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_WRITE_BUFFER, wait_count, waits, event, blocking};
    return enqueue_host(call, WRITE, memory, rect_of_range(offset, size), host,
                        rect_of_range(0, size));
}

cl_int clEnqueueReadBufferRect(cl_command_queue queue, cl_mem memory, cl_bool blocking,
                               const size_t *origin, const size_t *host_origin,
                               const size_t *region, size_t row_pitch, size_t slice_pitch,
                               size_t host_row_pitch, size_t host_slice_pitch, void *host,
                               cl_uint wait_count, const cl_event *waits, cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_READ_BUFFER_RECT, wait_count, waits, event, blocking};
    return enqueue_host(call, READ, memory, rect_or_empty(origin, region, row_pitch, slice_pitch),
                        host, rect_or_empty(host_origin, region, host_row_pitch, host_slice_pitch));
}

cl_int clEnqueueWriteBufferRect(cl_command_queue queue, cl_mem memory, cl_bool blocking,
                                const size_t *origin, const size_t *host_origin,
                                const size_t *region, size_t row_pitch, size_t slice_pitch,
                                size_t host_row_pitch, size_t host_slice_pitch, const void *host,
                                cl_uint wait_count, const cl_event *waits, cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_WRITE_BUFFER_RECT, wait_count, waits, event, blocking};
    return enqueue_host(call, WRITE, memory, rect_or_empty(origin, region, row_pitch, slice_pitch),
                        host, rect_or_empty(host_origin, region, host_row_pitch, host_slice_pitch));
}

/* ---- Copies and fills ---- */

static cl_int enqueue_copy(enqueue_call call, cl_mem from, rect from_rect, cl_mem to,
                           rect to_rect) {
    transfer prototype = {
        .kind = COPY, .memory = to, .source = from, .in_memory = to_rect, .other = from_rect};
    cl_int status = transfer_check(&call, &prototype);
    if (status)
        return status;
    from_rect.offset += from->origin;
    to_rect.offset += to->origin;
    if (memory_root(from) == memory_root(to) && rects_overlap(&from_rect, &to_rect))
        return CL_MEM_COPY_OVERLAP;
    return transfer_enqueue(&call, prototype);
}

cl_int clEnqueueCopyBuffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset,
                           size_t to_offset, size_t size, cl_uint wait_count, const cl_event *waits,
                           cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_COPY_BUFFER, wait_count, waits, event, false};
    return enqueue_copy(call, from, rect_of_range(from_offset, size), to,
                        rect_of_range(to_offset, size));
}

cl_int clEnqueueCopyBufferRect(cl_command_queue queue, cl_mem from, cl_mem to,
                               const size_t *from_origin, const size_t *to_origin,
                               const size_t *region, size_t from_row_pitch, size_t from_slice_pitch,
                               size_t to_row_pitch, size_t to_slice_pitch, cl_uint wait_count,
                               const cl_event *waits, cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_COPY_BUFFER_RECT, wait_count, waits, event, false};
    return enqueue_copy(call, from,
                        rect_or_empty(from_origin, region, from_row_pitch, from_slice_pitch), to,
                        rect_or_empty(to_origin, region, to_row_pitch, to_slice_pitch));
}

cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem memory, const void *pattern,
                           size_t pattern_size, size_t offset, size_t size, cl_uint wait_count,
                           const cl_event *waits, cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_FILL_BUFFER, wait_count, waits, event, false};
    transfer prototype = {.kind = FILL,
                          .memory = memory,
                          .in_memory = rect_of_range(offset, size),
                          .pattern_size = pattern_size};
    cl_int status = transfer_check(&call, &prototype);
    if (status)
        return status;
    if (!pattern || !pattern_size || pattern_size > MAX_PATTERN_BYTES ||
        (pattern_size & (pattern_size - 1)) || offset % pattern_size || size % pattern_size)
        return CL_INVALID_VALUE;
    memcpy(prototype.pattern, pattern, pattern_size);
    return transfer_enqueue(&call, prototype);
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
    transfer prototype = {.kind = flags == CL_MAP_WRITE_INVALIDATE_REGION ? NOTHING : READ,
                          .memory = memory,
                          .in_memory = rect_of_range(offset, size)};
    cl_int status = transfer_check(&call, &prototype);
    if (status || (status = map_check(memory, flags)))
        return created(NULL, status, result);

    mapping *map = mapping_create(memory, offset, size, flags != CL_MAP_READ);
    prototype.host = map ? map->pointer : NULL;
    status = map ? transfer_enqueue(&call, prototype) : CL_OUT_OF_HOST_MEMORY;
    if (status) {
        mapping_destroy(map);
        return created(NULL, status, result);
    }
    pthread_mutex_lock(&queue->base.context->lock);
    map->next = memory->mappings;
    memory->mappings = map;
    pthread_mutex_unlock(&queue->base.context->lock);
    return created(prototype.host, CL_SUCCESS, result);
}

cl_int clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem memory, void *pointer,
                               cl_uint wait_count, const cl_event *waits, cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_UNMAP_MEM_OBJECT, wait_count, waits, event, false};
    transfer prototype = {
        .kind = NOTHING, .memory = memory, .in_memory = rect_of_range(0, 1), .host = pointer};
    cl_int status = transfer_check(&call, &prototype);
    if (status)
        return status;

    pthread_mutex_lock(&queue->base.context->lock);
    mapping **link = &memory->mappings;
    while (*link && (*link)->pointer != pointer)
        link = &(*link)->next;
    mapping *map = prototype.unmapped = *link;
    if (map)
        *link = map->next;
    pthread_mutex_unlock(&queue->base.context->lock);
    if (!map)
        return CL_INVALID_VALUE;
    prototype.kind = map->written ? WRITE : NOTHING;
    prototype.in_memory = rect_of_range(map->offset, map->size);
    return transfer_enqueue(&call, prototype);
}
