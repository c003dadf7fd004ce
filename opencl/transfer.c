#include "transfer.h"

/* More are copied once the work before them has ended, in place where that can be. */
enum { MAX_STAGED_BYTES = 8 << 20 };

typedef struct transfer {
    command base;
    transfer_kind kind;
    cl_mem memories[2]; /* the second is a copy's source */
    rect area;
    rect other; /* in the source's root, or from the host pointer */
    char *host;
    size_t pattern_size;
    char pattern[MAX_PATTERN_BYTES];
} transfer;

/* A failed kernel fails the padding too, and the application has no other way to overwrite it. */
cl_int transfer_finish_write(cl_command_queue queue, cl_mem root, const rect *area,
                             quoin_code code) {
    if (code || area->offset + area->span != root->size)
        return status_of(code);
    return memory_clear_padding(queue->stream, root, root->buffer);
}

static cl_int run_read(cl_command_queue queue, const transfer *self, quoin_buffer *buffer) {
    if (!self->base.synchronous && !self->base.blocking)
        return submit_async_read(queue, buffer, self->area.offset, self->host + self->other.offset,
                                 self->area.span);
    return context_report(queue->base.context,
                          rect_read(queue->stream, buffer, &self->area, self->host, &self->other));
}

static quoin_code run_copy(quoin_stream *stream, const transfer *self, quoin_buffer *buffer) {
    quoin_buffer *source = self->memories[1]->root->buffer;
    size_t size = rect_bytes(&self->area);
    if (rect_is_flat(&self->area) && rect_is_flat(&self->other))
        return quoin_copy(stream, buffer, self->area.offset, source, self->other.offset, size);
    quoin_buffer *to = rect_tensor(&self->area, buffer), *from = rect_tensor(&self->other, source);
    quoin_code code = quoin_copy(stream, to, 0, from, 0, size);
    QUOIN_RELEASE(to, from);
    return code;
}

static quoin_code run_fill(quoin_stream *stream, const transfer *self, quoin_buffer *buffer) {
    size_t size = rect_bytes(&self->area);
    if (rect_is_flat(&self->area))
        return quoin_fill(stream, buffer, self->area.offset, size, self->pattern,
                          self->pattern_size);
    quoin_buffer *to = rect_tensor(&self->area, buffer);
    quoin_code code = quoin_fill(stream, to, 0, size, self->pattern, self->pattern_size);
    quoin_buffer_release(to);
    return code;
}

static cl_int transfer_run(cl_command_queue queue, command *base) {
    const transfer *self = (transfer *)base;
    cl_mem root = self->memories[0]->root;
    quoin_code code = QUOIN_OK;
    switch (self->kind) {
    case READ: return run_read(queue, self, root->buffer);
    case WRITE:
        code = rect_write(queue->stream, root->buffer, &self->area, self->host, &self->other);
        break;
    case COPY: code = run_copy(queue->stream, self, root->buffer); break;
    case FILL: code = run_fill(queue->stream, self, root->buffer); break;
    }
    return transfer_finish_write(queue, root, &self->area, code);
}

static void transfer_fail_outputs(command *base) {
    const transfer *self = (transfer *)base;
    memory_fail(self->memories[0]->root, &self->area);
}

/* NULL if the host is out of memory. */
static transfer *transfer_create(transfer_kind kind, cl_mem memory, const rect *area) {
    transfer *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->kind = kind;
    self->memories[0] = retain(memory);
    self->area = *area;
    self->base.run = transfer_run;
    self->base.memories = self->memories;
    self->base.memory_count = 2;
    self->base.fail_outputs = kind == READ ? NULL : transfer_fail_outputs;
    self->base.runs = rect_is_flat(area) ? 1 : rect_rows(area);
    if (kind != READ && rect_bytes(area) == memory->root->size)
        self->base.overwritten = memory->root;
    return self;
}

/* The host's bytes may be those of an imported buffer itself, which staging would take too early or
 * bring too late. */
cl_int enqueue_host_transfer(const enqueue_call *call, transfer_kind kind, cl_mem memory, rect area,
                             const void *host, rect at_host) {
    if (!host || !at_host.span)
        return CL_INVALID_VALUE;
    if (memory->flags & (kind == READ ? HOST_CANNOT_READ : HOST_CANNOT_WRITE))
        return CL_INVALID_OPERATION;
    transfer *self = transfer_create(kind, memory, &area);
    if (!self)
        return CL_OUT_OF_HOST_MEMORY;
    self->host = (char *)host;
    self->other = at_host;
    self->base.on_host = true;
    self->base.to_host = kind == READ;
    self->base.host = host_range_of(host, &at_host);
    self->base.copied_bytes = rect_bytes(&area);
    self->base.synchronous = !rect_is_flat(&area) || memory->root->imported ||
                             area.span > MAX_STAGED_BYTES ||
                             (kind == READ && !rect_is_flat(&at_host));
    return enqueue(call, &self->base);
}

cl_int enqueue_copy(const enqueue_call *call, cl_mem from, rect from_area, cl_mem to,
                    rect to_area) {
    if (from->root == to->root && rects_overlap(&from_area, &to_area))
        return CL_MEM_COPY_OVERLAP;
    transfer *self = transfer_create(COPY, to, &to_area);
    if (!self)
        return CL_OUT_OF_HOST_MEMORY;
    self->memories[1] = retain(from);
    self->other = from_area;
    if (!rect_is_flat(&from_area))
        self->base.runs = rect_rows(&from_area);
    return enqueue(call, &self->base);
}

cl_int enqueue_fill(const enqueue_call *call, cl_mem memory, rect area, const void *pattern,
                    size_t pattern_size) {
    transfer *self = transfer_create(FILL, memory, &area);
    if (!self)
        return CL_OUT_OF_HOST_MEMORY;
    memcpy(self->pattern, pattern, pattern_size);
    self->pattern_size = pattern_size;
    return enqueue(call, &self->base);
}
