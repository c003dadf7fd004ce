/* memory.c: what all memory objects share, and buffers and sub-buffers. */
#include "memory.h"

#define DEVICE_ACCESS (CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY)
#define HOST_ACCESS (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS)
#define HOST_POINTER (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR)

struct memory_callback {
    memory_callback *next;
    void(CL_CALLBACK *function)(cl_mem, void *);
    void *user;
};

/* The application may free imported memory after the last release, and in a callback whatever the
 * object's commands used. So those must end first, and if the wait for that times out, no callback
 * says otherwise. */
static void memory_destroy(void *handle) {
    cl_mem self = handle;
    bool unused = (!self->imported && !self->callbacks) || !memory_await_uses(self->root);
    for (memory_callback *next; self->callbacks; self->callbacks = next) {
        DEFER_CANCELLATION;
        next = self->callbacks->next;
        if (unused)
            self->callbacks->function(self, self->callbacks->user);
        free(self->callbacks);
    }
    mappings_destroy(self);
    quoin_buffer_release(self->buffer);
    release(self->parent);
}

cl_mem memory_create(cl_context context, cl_mem_object_type type, cl_mem_flags flags, size_t size,
                     cl_mem parent) {
    cl_mem self = object_create(sizeof *self, KIND_MEMORY, context, memory_destroy);
    if (self) {
        self->type = type;
        self->flags = flags ? flags : CL_MEM_READ_WRITE;
        self->size = size;
        self->parent = retain(parent);
        self->root = parent ? parent->root : self;
        self->origin = parent ? parent->origin : 0;
        self->host = parent ? parent->host : NULL;
    }
    return self;
}

static bool has_several(cl_mem_flags flags) {
    return (flags & (flags - 1)) != 0;
}

bool memory_flags_are_valid(cl_mem_flags flags) {
    return !(flags & ~(cl_mem_flags)(DEVICE_ACCESS | HOST_ACCESS | HOST_POINTER)) &&
           !has_several(flags & DEVICE_ACCESS) && !has_several(flags & HOST_ACCESS) &&
           !((flags & CL_MEM_USE_HOST_PTR) && has_several(flags & HOST_POINTER));
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                      cl_int *result) {
    if (!object_is(context, KIND_CONTEXT))
        return created(NULL, CL_INVALID_CONTEXT, result);
    if (!memory_flags_are_valid(flags))
        return created(NULL, CL_INVALID_VALUE, result);
    if (!size || !memory_fits(context, size))
        return created(NULL, CL_INVALID_BUFFER_SIZE, result);
    if (!host != !(flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR)))
        return created(NULL, CL_INVALID_HOST_PTR, result);

    cl_mem self = memory_create(context, CL_MEM_OBJECT_BUFFER, flags, size, NULL);
    if (!self)
        return created(NULL, CL_OUT_OF_HOST_MEMORY, result);
    self->host = flags & CL_MEM_USE_HOST_PTR ? host : NULL;
    rect whole = rect_of_range(0, size);
    return created(self, memory_allocate(self, host, &whole), result);
}

bool memory_inherit_flags(cl_mem_flags parent, cl_mem_flags *flags) {
    cl_mem_flags device = *flags & DEVICE_ACCESS, host = *flags & HOST_ACCESS;
    bool parent_limits_device = parent & (CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY);
    if (!memory_flags_are_valid(*flags) || (*flags & HOST_POINTER) ||
        (device && parent_limits_device && !(parent & device)) ||
        (host && host != CL_MEM_HOST_NO_ACCESS && (parent & HOST_ACCESS & ~host)))
        return false;
    *flags |= parent & (HOST_POINTER | (device ? 0 : DEVICE_ACCESS) | (host ? 0 : HOST_ACCESS));
    return true;
}

cl_mem clCreateSubBuffer(cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type,
                         const void *info, cl_int *result) {
    const cl_buffer_region *region = info;
    if (!is_buffer(parent) || parent->parent)
        return created(NULL, CL_INVALID_MEM_OBJECT, result);
    if (!memory_inherit_flags(parent->flags, &flags) || type != CL_BUFFER_CREATE_TYPE_REGION ||
        !region || region->origin > parent->size || region->size > parent->size - region->origin)
        return created(NULL, CL_INVALID_VALUE, result);
    if (!region->size)
        return created(NULL, CL_INVALID_BUFFER_SIZE, result);
    if (region->origin % BASE_ALIGNMENT)
        return created(NULL, CL_MISALIGNED_SUB_BUFFER_OFFSET, result);

    cl_mem self =
        memory_create(parent->base.context, CL_MEM_OBJECT_BUFFER, flags, region->size, parent);
    if (!self)
        return created(NULL, CL_OUT_OF_HOST_MEMORY, result);
    self->origin = region->origin;
    self->host = parent->host ? parent->host + region->origin : NULL;
    return created(self, CL_SUCCESS, result);
}

cl_int memory_check(const enqueue_call *call, cl_mem memory) {
    cl_int status = enqueue_check(call);
    if (status)
        return status;
    if (!object_is(memory, KIND_MEMORY))
        return CL_INVALID_MEM_OBJECT;
    return memory->base.context == call->queue->base.context ? CL_SUCCESS : CL_INVALID_CONTEXT;
}

cl_int buffer_locate(const enqueue_call *call, cl_mem buffer, rect *area) {
    cl_int status = memory_check(call, buffer);
    if (status || !is_buffer(buffer))
        return status ? status : CL_INVALID_MEM_OBJECT;
    if (!area->span || area->offset > buffer->size || area->span > buffer->size - area->offset)
        return CL_INVALID_VALUE;
    area->offset += buffer->origin;
    return CL_SUCCESS;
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

cl_int clGetMemObjectInfo(cl_mem self, cl_mem_info name, size_t capacity, void *value,
                          size_t *size) {
    info_out to = {capacity, value, size};
    if (!object_is(self, KIND_MEMORY))
        return CL_INVALID_MEM_OBJECT;
    switch (name) {
    case CL_MEM_TYPE: return PUT_INFO(to, cl_mem_object_type, self->type);
    case CL_MEM_FLAGS: return PUT_INFO(to, cl_mem_flags, self->flags);
    case CL_MEM_SIZE: return PUT_INFO(to, size_t, self->size);
    case CL_MEM_HOST_PTR: return PUT_INFO(to, void *, self->host);
    case CL_MEM_MAP_COUNT: return PUT_INFO(to, cl_uint, mappings_count(self));
    case CL_MEM_REFERENCE_COUNT: return PUT_INFO(to, cl_uint, self->base.refs);
    case CL_MEM_CONTEXT: return PUT_INFO(to, cl_context, self->base.context);
    case CL_MEM_ASSOCIATED_MEMOBJECT: return PUT_INFO(to, cl_mem, self->parent);
    case CL_MEM_OFFSET: return PUT_INFO(to, size_t, is_buffer(self) ? self->origin : 0);
    default: return CL_INVALID_VALUE;
    }
}
