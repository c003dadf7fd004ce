/* context.c: contexts, and how Quoin's errors reach the application. */
#include "device.h"

bool context_find_device(cl_context context, cl_device_id device, cl_uint *index) {
    for (*index = 0; *index < context->device_count; ++*index)
        if (context->devices[*index] == device)
            return true;
    return false;
}

cl_int status_of(quoin_code code) {
    switch (code) {
    case QUOIN_OK: return CL_SUCCESS;
    case QUOIN_INVALID_ARGUMENT: return CL_INVALID_VALUE;
    case QUOIN_UNSUPPORTED: return CL_INVALID_OPERATION;
    case QUOIN_COMPILE_FAILED: return CL_INVALID_PROGRAM_EXECUTABLE;
    case QUOIN_OUT_OF_MEMORY: return CL_MEM_OBJECT_ALLOCATION_FAILURE;
    default: return CL_OUT_OF_RESOURCES;
    }
}

cl_int context_report(cl_context context, quoin_error *error) {
    cl_int status = status_of(quoin_error_code(error));
    if (error && context->notify) {
        DEFER_CANCELLATION;
        context->notify(quoin_error_message(error), NULL, 0, context->user);
    }
    quoin_error_release(error);
    return status;
}

static void context_destroy(void *handle) {
    cl_context self = handle;
    pthread_mutex_destroy(&self->lock);
    pthread_cond_destroy(&self->changed);
}

static cl_int take_properties(cl_context self, const cl_context_properties *properties) {
    if (!properties)
        return CL_SUCCESS;
    size_t count = 0;
    for (; properties[count]; count += 2) {
        cl_context_properties name = properties[count], value = properties[count + 1];
        bool known = name == CL_CONTEXT_PLATFORM || name == CL_CONTEXT_INTEROP_USER_SYNC;
        if (!known || count > 2 || (count && name == properties[0]))
            return CL_INVALID_PROPERTY;
        if (name == CL_CONTEXT_PLATFORM && value != (cl_context_properties)the_platform())
            return CL_INVALID_PLATFORM;
    }
    self->property_count = count + 1;
    memcpy(self->properties, properties, self->property_count * sizeof *properties);
    return CL_SUCCESS;
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint device_count,
                           const cl_device_id *devices, context_notify *notify, void *user,
                           cl_int *result) {
    if (!devices || !device_count || (user && !notify))
        return created(NULL, CL_INVALID_VALUE, result);
    cl_context self = object_create(sizeof *self, KIND_CONTEXT, NULL, context_destroy);
    if (!self)
        return created(NULL, CL_OUT_OF_HOST_MEMORY, result);
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    self->notify = notify;
    self->user = user;
    for (cl_uint i = 0, index; i < device_count; i++) {
        if (!object_is(devices[i], KIND_DEVICE))
            return created(self, CL_INVALID_DEVICE, result);
        if (!device_make_usable(devices[i]))
            return created(self, CL_DEVICE_NOT_AVAILABLE, result);
        if (!context_find_device(self, devices[i], &index))
            self->devices[self->device_count++] = devices[i];
    }
    return created(self, take_properties(self, properties), result);
}

cl_context clCreateContextFromType(const cl_context_properties *properties, cl_device_type type,
                                   context_notify *notify, void *user, cl_int *result) {
    cl_device_id devices[MAX_DEVICES];
    cl_uint count;
    cl_int status = clGetDeviceIDs(NULL, type, MAX_DEVICES, devices, &count);
    return status ? created(NULL, status, result)
                  : clCreateContext(properties, count, devices, notify, user, result);
}

cl_int clGetContextInfo(cl_context self, cl_context_info name, size_t capacity, void *value,
                        size_t *size) {
    info_out to = {capacity, value, size};
    if (!object_is(self, KIND_CONTEXT))
        return CL_INVALID_CONTEXT;
    switch (name) {
    case CL_CONTEXT_REFERENCE_COUNT: return PUT_INFO(to, cl_uint, self->base.refs);
    case CL_CONTEXT_NUM_DEVICES: return PUT_INFO(to, cl_uint, self->device_count);
    case CL_CONTEXT_DEVICES:
        return put_info(to, self->devices, self->device_count * sizeof *self->devices);
    case CL_CONTEXT_PROPERTIES:
        return put_info(to, self->properties, self->property_count * sizeof *self->properties);
    default: return CL_INVALID_VALUE;
    }
}
