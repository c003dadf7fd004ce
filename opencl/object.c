/* object.c: handles, their reference counts, and answers to queries. */
#include "driver.h"

void *object_create(size_t size, object_kind kind, cl_context context, void (*destroy)(void *)) {
    object *self = calloc(1, size);
    if (self)
        *self = (object){&dispatch_table, kind, fork_depth, 1, destroy, retain(context)};
    return self;
}

static bool has_kind(const void *handle, object_kind kind) {
    const object *self = handle;
    return self && self->dispatch == &dispatch_table && self->kind == kind;
}

bool object_is(const void *handle, object_kind kind) {
    return has_kind(handle, kind) &&
           (kind <= KIND_DEVICE || ((const object *)handle)->fork_depth == fork_depth);
}

void *retain(void *handle) {
    if (handle)
        atomic_fetch_add(&((object *)handle)->refs, 1);
    return handle;
}

void release(void *handle) {
    object *self = handle;
    if (!self || atomic_fetch_sub(&self->refs, 1) != 1 || self->fork_depth != fork_depth)
        return;
    self->destroy(self);
    release(self->context);
    free(self);
}

void *created(void *handle, cl_int code, cl_int *result) {
    if (result)
        *result = code;
    if (code == CL_SUCCESS)
        return handle;
    release(handle);
    return NULL;
}

cl_int put_info(info_out to, const void *value, size_t size) {
    if (to.value && to.capacity < size)
        return CL_INVALID_VALUE;
    if (to.value && size)
        memcpy(to.value, value, size);
    if (to.size)
        *to.size = size;
    return CL_SUCCESS;
}

cl_int put_text(info_out to, const char *text) {
    return put_info(to, text, strlen(text) + 1);
}

#define REFERENCE_COUNTED(name, type, kind, invalid) \
    cl_int clRetain##name(type handle) {             \
        if (!has_kind(handle, kind))                 \
            return invalid;                          \
        retain(handle);                              \
        return CL_SUCCESS;                           \
    }                                                \
    cl_int clRelease##name(type handle) {            \
        if (!has_kind(handle, kind))                 \
            return invalid;                          \
        release(handle);                             \
        return CL_SUCCESS;                           \
    }

REFERENCE_COUNTED(Context, cl_context, KIND_CONTEXT, CL_INVALID_CONTEXT)
REFERENCE_COUNTED(CommandQueue, cl_command_queue, KIND_QUEUE, CL_INVALID_COMMAND_QUEUE)
REFERENCE_COUNTED(MemObject, cl_mem, KIND_MEMORY, CL_INVALID_MEM_OBJECT)
REFERENCE_COUNTED(Program, cl_program, KIND_PROGRAM, CL_INVALID_PROGRAM)
REFERENCE_COUNTED(Kernel, cl_kernel, KIND_KERNEL, CL_INVALID_KERNEL)
REFERENCE_COUNTED(Event, cl_event, KIND_EVENT, CL_INVALID_EVENT)
REFERENCE_COUNTED(Sampler, cl_sampler, KIND_SAMPLER, CL_INVALID_SAMPLER)
