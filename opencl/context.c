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
        bool known = name == CL_CONTEXT_PLATFORM || (name == CL_CONTEXT_INTEROP_USER_SYNC &&
                                                     (value == CL_TRUE || value == CL_FALSE));
        if (!known || count > 2 || (count && name == properties[0]))
            return CL_INVALID_PROPERTY;
        if (name == CL_CONTEXT_PLATFORM && value != (cl_context_properties)the_platform())
            return CL_INVALID_PLATFORM;
    }
    self->property_count = count + 1;
    memcpy(self->properties, properties, self->property_count * sizeof *properties);
    return CL_SUCCESS;
}

/* Makes a context that has no devices yet. The caller releases it, even after a failure. */
static cl_int context_create(const cl_context_properties *properties, context_notify *notify,
                             void *user, cl_context *out) {
    cl_context self = *out = object_create(sizeof *self, KIND_CONTEXT, NULL, context_destroy);
    if (!self)
        return CL_OUT_OF_HOST_MEMORY;
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    self->notify = notify;
    self->user = user;
    return user && !notify ? CL_INVALID_VALUE : take_properties(self, properties);
}

/* If the device does not open, the context's callback is told why. */
static cl_int add_device(cl_context self, cl_device_id device) {
    cl_uint index;
    if (context_find_device(self, device, &index))
        return CL_SUCCESS;
    quoin_error *error = device_open(device);
    quoin_code code = quoin_error_code(error);
    context_report(self, error);
    switch (code) {
    case QUOIN_OK: self->devices[self->device_count++] = device; return CL_SUCCESS;
    case QUOIN_OUT_OF_MEMORY: return CL_OUT_OF_HOST_MEMORY;
    case QUOIN_RESOURCE_LIMIT:
    case QUOIN_IO_FAILED: return CL_OUT_OF_RESOURCES;
    default: return CL_DEVICE_NOT_AVAILABLE;
    }
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint device_count,
                           const cl_device_id *devices, context_notify *notify, void *user,
                           cl_int *result) {
    if (!devices || !device_count)
        return created(NULL, CL_INVALID_VALUE, result);
    cl_context self;
    cl_int status = context_create(properties, notify, user, &self);
    for (cl_uint i = 0; i < device_count && !status; i++)
        status = object_is(devices[i], KIND_DEVICE) ? CL_SUCCESS : CL_INVALID_DEVICE;
    for (cl_uint i = 0; i < device_count && !status; i++)
        status = add_device(self, devices[i]);
    return created(self, status, result);
}

/* Takes the devices of the type that open. The default is the first device that does. */
cl_context clCreateContextFromType(const cl_context_properties *properties, cl_device_type type,
                                   context_notify *notify, void *user, cl_int *result) {
    cl_context self;
    cl_device_id devices[MAX_DEVICES];
    cl_uint count = 0;
    bool wants_one = type == CL_DEVICE_TYPE_DEFAULT;
    cl_int status = context_create(properties, notify, user, &self);
    if (!status)
        status = clGetDeviceIDs(NULL, wants_one ? CL_DEVICE_TYPE_ALL : type, MAX_DEVICES, devices,
                                &count);
    if (status)
        return created(self, status, result);
    for (cl_uint i = 0; i < count && !(wants_one && self->device_count); i++)
        status = add_device(self, devices[i]);
    return created(self, self->device_count ? CL_SUCCESS : status, result);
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
