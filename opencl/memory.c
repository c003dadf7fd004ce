/* memory.c: buffers and sub-buffers. A sub-buffer is a range of its parent's Quoin buffer. */
#include "device.h"

#define DEVICE_ACCESS (CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY)
#define HOST_ACCESS (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS)
#define HOST_POINTER (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR)

static void memory_destroy(void *handle) {
    cl_mem self = handle;
    for (memory_callback *next; self->callbacks; self->callbacks = next) {
        DEFER_CANCELLATION;
        next = self->callbacks->next;
        self->callbacks->function(self, self->callbacks->user);
        free(self->callbacks);
    }
    for (mapping *next; self->mappings; self->mappings = next) {
        next = self->mappings->next;
        mapping_destroy(self->mappings);
    }
    quoin_buffer_release(self->buffer);
    pthread_mutex_destroy(&self->migration_lock);
    release(self->parent);
}

static cl_mem memory_create(cl_context context, cl_mem_flags flags, size_t size) {
    cl_mem self = object_create(sizeof *self, KIND_MEMORY, context, memory_destroy);
    if (self) {
        pthread_mutex_init(&self->migration_lock, NULL);
        self->flags = flags;
        self->size = size;
    }
    return self;
}

static bool has_several(cl_mem_flags flags) {
    return (flags & (flags - 1)) != 0;
}

static bool flags_are_valid(cl_mem_flags flags) {
    return !(flags & ~(cl_mem_flags)(DEVICE_ACCESS | HOST_ACCESS | HOST_POINTER)) &&
           !has_several(flags & DEVICE_ACCESS) && !has_several(flags & HOST_ACCESS) &&
           !((flags & CL_MEM_USE_HOST_PTR) && has_several(flags & HOST_POINTER));
}

cl_int memory_clear_padding(quoin_stream *stream, cl_mem root, quoin_buffer *buffer) {
    static const char zeros[BASE_ALIGNMENT];
    return status_of(
        quoin_write(stream, buffer, root->size, zeros, memory_padded_size(root) - root->size));
}

static cl_int allocate(cl_mem self, cl_uint device, const void *data, quoin_buffer **buffer) {
    cl_context context = self->base.context;
    quoin_stream *stream = quoin_device_stream(context->devices[device]->device);
    *buffer = quoin_buffer_create(stream, &(quoin_buffer_desc){.size = memory_padded_size(self)});
    quoin_write(stream, *buffer, 0, data, data ? self->size : 0);
    memory_clear_padding(stream, self, *buffer);
    return context_report(context, quoin_buffer_check(*buffer));
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                      cl_int *result) {
    if (!object_is(context, KIND_CONTEXT))
        return created(NULL, CL_INVALID_CONTEXT, result);
    if (!flags_are_valid(flags))
        return created(NULL, CL_INVALID_VALUE, result);
    cl_uint device = 0;
    while (device < context->device_count &&
           size > context->devices[device]->info->max_buffer_bytes)
        device++;
    if (!size || device == context->device_count)
        return created(NULL, CL_INVALID_BUFFER_SIZE, result);
    if (!host != !(flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR)))
        return created(NULL, CL_INVALID_HOST_PTR, result);

    cl_mem self = memory_create(context, flags ? flags : CL_MEM_READ_WRITE, size);
    if (!self)
        return created(NULL, CL_OUT_OF_HOST_MEMORY, result);
    self->host = flags & CL_MEM_USE_HOST_PTR ? host : NULL;
    self->device = device;
    return created(self, allocate(self, device, host, &self->buffer), result);
}

/* Within each group of flags, a sub-buffer may repeat its parent or ask for less. */
static bool inherit_flags(cl_mem_flags parent, cl_mem_flags *flags) {
    cl_mem_flags device = *flags & DEVICE_ACCESS, host = *flags & HOST_ACCESS;
    bool parent_limits_device = parent & (CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY);
    if (!flags_are_valid(*flags) || (*flags & HOST_POINTER) ||
        (device && parent_limits_device && !(parent & device)) ||
        (host && host != CL_MEM_HOST_NO_ACCESS && (parent & HOST_ACCESS & ~host)))
        return false;
    *flags |= parent & (HOST_POINTER | (device ? 0 : DEVICE_ACCESS) | (host ? 0 : HOST_ACCESS));
    return true;
}

cl_mem clCreateSubBuffer(cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type,
                         const void *info, cl_int *result) {
    const cl_buffer_region *region = info;
    if (!object_is(parent, KIND_MEMORY) || parent->parent)
        return created(NULL, CL_INVALID_MEM_OBJECT, result);
    if (!inherit_flags(parent->flags, &flags) || type != CL_BUFFER_CREATE_TYPE_REGION || !region ||
        region->origin > parent->size || region->size > parent->size - region->origin)
        return created(NULL, CL_INVALID_VALUE, result);
    if (!region->size)
        return created(NULL, CL_INVALID_BUFFER_SIZE, result);
    if (region->origin % BASE_ALIGNMENT)
        return created(NULL, CL_MISALIGNED_SUB_BUFFER_OFFSET, result);

    cl_mem self = memory_create(parent->base.context, flags, region->size);
    if (!self)
        return created(NULL, CL_OUT_OF_HOST_MEMORY, result);
    self->parent = retain(parent);
    self->origin = region->origin;
    self->host = parent->host ? parent->host + region->origin : NULL;
    return created(self, CL_SUCCESS, result);
}

cl_int memory_check(cl_command_queue queue, cl_mem memory, size_t offset, size_t size) {
    if (!object_is(memory, KIND_MEMORY))
        return CL_INVALID_MEM_OBJECT;
    if (memory->base.context != queue->base.context)
        return CL_INVALID_CONTEXT;
    return size && offset <= memory->size && size <= memory->size - offset ? CL_SUCCESS
                                                                           : CL_INVALID_VALUE;
}

/* Devices share no memory, so the bytes go through the host. */
static cl_int migrate(cl_mem self, cl_uint device, bool without_bytes) {
    cl_context context = self->base.context;
    size_t size = without_bytes ? 0 : self->size;
    void *bytes = size ? malloc(size) : NULL;
    if (size && !bytes)
        return CL_OUT_OF_HOST_MEMORY;
    quoin_stream *from = quoin_device_stream(context->devices[self->device]->device);
    quoin_buffer *moved = NULL;
    cl_int status = context_report(context, quoin_read(from, self->buffer, 0, bytes, size));
    if (!status)
        status = allocate(self, device, bytes, &moved);
    free(bytes);
    quoin_buffer_release(status ? moved : self->buffer);
    if (!status) {
        self->buffer = moved;
        self->device = device;
    }
    return status;
}

cl_int memory_acquire(cl_command_queue queue, cl_mem memory, bool overwrites,
                      quoin_buffer **buffer) {
    cl_mem root = memory_root(memory);
    pthread_mutex_lock(&root->migration_lock);
    cl_int status =
        root->device == queue->device ? CL_SUCCESS : migrate(root, queue->device, overwrites);
    *buffer = status ? NULL : quoin_buffer_retain(root->buffer);
    pthread_mutex_unlock(&root->migration_lock);
    return status;
}

/* Buffers migrate when a command uses them, so this only enqueues a marker. */
cl_int clEnqueueMigrateMemObjects(cl_command_queue queue, cl_uint count, const cl_mem *memories,
                                  cl_mem_migration_flags flags, cl_uint wait_count,
                                  const cl_event *waits, cl_event *event) {
    const cl_bitfield known = CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
    enqueue_call call = {queue, CL_COMMAND_MIGRATE_MEM_OBJECTS, wait_count, waits, event, false};
    cl_int status = enqueue_check(&call);
    if (!status && (!count || !memories || (flags & ~known)))
        status = CL_INVALID_VALUE;
    for (cl_uint i = 0; !status && i < count; i++)
        status = memory_check(queue, memories[i], 0, 1);
    return status ? status : enqueue(&call, calloc(1, sizeof(command)));
}

cl_int clSetMemObjectDestructorCallback(cl_mem self, void(CL_CALLBACK *function)(cl_mem, void *),
                                        void *user) {
    if (!object_is(self, KIND_MEMORY))
        return CL_INVALID_MEM_OBJECT;
    if (!function)
        return CL_INVALID_VALUE;
    memory_callback *callback = malloc(sizeof *callback);
    if (!callback)
        return CL_OUT_OF_HOST_MEMORY;
    pthread_mutex_lock(&self->base.context->lock);
    *callback = (memory_callback){self->callbacks, function, user};
    self->callbacks = callback;
    pthread_mutex_unlock(&self->base.context->lock);
    return CL_SUCCESS;
}

static cl_uint count_mappings(cl_mem self) {
    cl_uint count = 0;
    pthread_mutex_lock(&self->base.context->lock);
    for (const mapping *m = self->mappings; m; m = m->next)
        count++;
    pthread_mutex_unlock(&self->base.context->lock);
    return count;
}

cl_int clGetMemObjectInfo(cl_mem self, cl_mem_info name, size_t capacity, void *value,
                          size_t *size) {
    info_out to = {capacity, value, size};
    if (!object_is(self, KIND_MEMORY))
        return CL_INVALID_MEM_OBJECT;
    switch (name) {
    case CL_MEM_TYPE: return PUT_INFO(to, cl_mem_object_type, CL_MEM_OBJECT_BUFFER);
    case CL_MEM_FLAGS: return PUT_INFO(to, cl_mem_flags, self->flags);
    case CL_MEM_SIZE: return PUT_INFO(to, size_t, self->size);
    case CL_MEM_HOST_PTR: return PUT_INFO(to, void *, self->host);
    case CL_MEM_MAP_COUNT: return PUT_INFO(to, cl_uint, count_mappings(self));
    case CL_MEM_REFERENCE_COUNT: return PUT_INFO(to, cl_uint, self->base.refs);
    case CL_MEM_CONTEXT: return PUT_INFO(to, cl_context, self->base.context);
    case CL_MEM_ASSOCIATED_MEMOBJECT: return PUT_INFO(to, cl_mem, self->parent);
    case CL_MEM_OFFSET: return PUT_INFO(to, size_t, self->origin);
    default: return CL_INVALID_VALUE;
    }
}
