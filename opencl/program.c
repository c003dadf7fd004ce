/* program.c: programs from source and from binaries, and what can be asked about them. */
#include <stdio.h>

#include "program.h"

static void program_destroy(void *handle) {
    cl_program self = handle;
    for (cl_uint i = 0; i < MAX_DEVICES; i++)
        build_release(&self->builds[i]);
    free(self->source);
}

bool program_find_device(cl_program self, cl_device_id device, cl_uint *index) {
    if (context_find_device(self->base.context, device, index))
        for (cl_uint i = 0; i < self->device_count; i++)
            if (self->devices[i] == *index)
                return true;
    return false;
}

cl_program program_create(cl_context context, program_origin origin, cl_uint count,
                          const cl_device_id *devices) {
    cl_program self = object_create(sizeof *self, KIND_PROGRAM, context, program_destroy);
    if (!self)
        return NULL;
    self->origin = origin;
    for (cl_uint i = 0; i < MAX_DEVICES; i++)
        self->builds[i].status = CL_BUILD_NONE;
    for (cl_uint i = 0, index = 0; i < (count ? count : context->device_count); i++)
        if (!program_find_device(self, count ? devices[i] : context->devices[i], &index))
            self->devices[self->device_count++] = index;
    return self;
}

static size_t piece_length(const char **pieces, const size_t *lengths, cl_uint i) {
    return lengths && lengths[i] ? strnlen(pieces[i], lengths[i]) : strlen(pieces[i]);
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **pieces,
                                     const size_t *lengths, cl_int *result) {
    if (!object_is(context, KIND_CONTEXT))
        return created(NULL, CL_INVALID_CONTEXT, result);
    if (!count || !pieces)
        return created(NULL, CL_INVALID_VALUE, result);
    size_t total = 0;
    for (cl_uint i = 0; i < count; i++) {
        if (!pieces[i])
            return created(NULL, CL_INVALID_VALUE, result);
        total += piece_length(pieces, lengths, i);
    }

    cl_program self = program_create(context, FROM_SOURCE, 0, NULL);
    char *end = self ? self->source = calloc(total + 1, 1) : NULL;
    for (cl_uint i = 0; end && i < count; i++) {
        size_t length = piece_length(pieces, lengths, i);
        end = (char *)memcpy(end, pieces[i], length) + length;
    }
    return created(self, end ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY, result);
}

/* Of a device that is listed twice, the last binary counts. */
static cl_int load_binary(cl_program self, cl_device_id device, const unsigned char *bytes,
                          size_t size) {
    cl_uint index;
    program_binary *binary;
    if (!size || !bytes || !program_find_device(self, device, &index))
        return CL_INVALID_VALUE;
    cl_int status = binary_read(bytes, size, &binary);
    if (status)
        return status;
    binary_release(self->builds[index].binary);
    self->builds[index].binary = binary;
    return CL_SUCCESS;
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id *devices,
                                     const size_t *sizes, const unsigned char **binaries,
                                     cl_int *statuses, cl_int *result) {
    if (!object_is(context, KIND_CONTEXT))
        return created(NULL, CL_INVALID_CONTEXT, result);
    if (!count || !devices || !sizes || !binaries)
        return created(NULL, CL_INVALID_VALUE, result);
    for (cl_uint i = 0, index; i < count; i++)
        if (!context_find_device(context, devices[i], &index))
            return created(NULL, CL_INVALID_DEVICE, result);
    cl_program self = program_create(context, FROM_BINARIES, count, devices);
    cl_int worst = self ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY;
    for (cl_uint i = 0; self && i < count; i++) {
        cl_int status = load_binary(self, devices[i], binaries[i], sizes[i]);
        if (statuses)
            statuses[i] = status;
        worst = worst ? worst : status;
    }
    return created(self, worst, result);
}

quoin_program *program_executable(cl_program self) {
    for (cl_uint i = 0; i < MAX_DEVICES; i++)
        if (self->builds[i].status == CL_BUILD_SUCCESS && self->builds[i].kernels)
            return self->builds[i].program;
    return NULL;
}

static cl_int put_devices(cl_program self, info_out to) {
    cl_device_id devices[MAX_DEVICES];
    for (cl_uint i = 0; i < self->device_count; i++)
        devices[i] = self->base.context->devices[self->devices[i]];
    return put_info(to, (void *)devices, self->device_count * sizeof(cl_device_id));
}

static cl_int put_binaries(cl_program self, info_out to, bool sizes_alone) {
    size_t sizes[MAX_DEVICES];
    if (to.value && to.capacity < self->device_count * sizeof *sizes)
        return CL_INVALID_VALUE;
    for (cl_uint i = 0; i < self->device_count; i++) {
        const program_binary *binary = self->builds[self->devices[i]].binary;
        unsigned char *room = sizes_alone || !to.value ? NULL : ((unsigned char **)to.value)[i];
        sizes[i] = binary ? binary->size : 0;
        if (binary && room)
            memcpy(room, binary->bytes, binary->size);
    }
    if (!sizes_alone)
        to.value = NULL;
    return put_info(to, sizes, self->device_count * sizeof *sizes);
}

static cl_int put_kernel_names(quoin_program *program, info_out to) {
    size_t count = quoin_program_kernel_count(program), size = count ? 0 : 1;
    for (size_t i = 0; i < count; i++)
        size += strlen(quoin_program_kernel_name(program, i)) + 1;
    char *names = calloc(size, 1);
    if (!names)
        return CL_OUT_OF_HOST_MEMORY;
    for (size_t i = 0, used = 0; i < count; i++)
        used += (size_t)snprintf(names + used, size - used, "%s%s", i ? ";" : "",
                                 quoin_program_kernel_name(program, i));
    cl_int status = put_text(to, names);
    free(names);
    return status;
}

/* Under the lock. */
static cl_int put_program_info(cl_program self, cl_program_info name, info_out to) {
    quoin_program *built = program_executable(self);
    switch (name) {
    case CL_PROGRAM_REFERENCE_COUNT: return PUT_INFO(to, cl_uint, self->base.refs);
    case CL_PROGRAM_CONTEXT: return PUT_INFO(to, cl_context, self->base.context);
    case CL_PROGRAM_NUM_DEVICES: return PUT_INFO(to, cl_uint, self->device_count);
    case CL_PROGRAM_DEVICES: return put_devices(self, to);
    case CL_PROGRAM_SOURCE: return put_text(to, self->source ? self->source : "");
    case CL_PROGRAM_BINARY_SIZES: return put_binaries(self, to, true);
    case CL_PROGRAM_BINARIES: return put_binaries(self, to, false);
    case CL_PROGRAM_NUM_KERNELS:
        return built ? PUT_INFO(to, size_t, quoin_program_kernel_count(built))
                     : CL_INVALID_PROGRAM_EXECUTABLE;
    case CL_PROGRAM_KERNEL_NAMES:
        return built ? put_kernel_names(built, to) : CL_INVALID_PROGRAM_EXECUTABLE;
    default: return CL_INVALID_VALUE;
    }
}

cl_int clGetProgramInfo(cl_program self, cl_program_info name, size_t capacity, void *value,
                        size_t *size) {
    if (!object_is(self, KIND_PROGRAM))
        return CL_INVALID_PROGRAM;
    pthread_mutex_lock(&self->base.context->lock);
    cl_int status = put_program_info(self, name, (info_out){capacity, value, size});
    pthread_mutex_unlock(&self->base.context->lock);
    return status;
}

/* Under the lock. */
static cl_int put_build_info(const program_build *build, cl_uint name, info_out to) {
    switch (name) {
    case CL_PROGRAM_BUILD_STATUS: return PUT_INFO(to, cl_build_status, build->status);
    case CL_PROGRAM_BUILD_OPTIONS: return put_text(to, build->options ? build->options : "");
    case CL_PROGRAM_BUILD_LOG:
        return put_text(to, build->log       ? build->log
                            : build->program ? quoin_program_log(build->program)
                                             : "");
    case CL_PROGRAM_BINARY_TYPE:
        return PUT_INFO(to, cl_program_binary_type,
                        build->binary ? build->binary->type : CL_PROGRAM_BINARY_TYPE_NONE);
    default: return CL_INVALID_VALUE;
    }
}

cl_int clGetProgramBuildInfo(cl_program self, cl_device_id device, cl_program_build_info name,
                             size_t capacity, void *value, size_t *size) {
    cl_uint index;
    if (!object_is(self, KIND_PROGRAM))
        return CL_INVALID_PROGRAM;
    if (!program_find_device(self, device, &index))
        return CL_INVALID_DEVICE;
    pthread_mutex_lock(&self->base.context->lock);
    cl_int status = put_build_info(&self->builds[index], name, (info_out){capacity, value, size});
    pthread_mutex_unlock(&self->base.context->lock);
    return status;
}
