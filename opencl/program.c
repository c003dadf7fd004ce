/* program.c: programs from source and from binaries.
 *
 * A binary is "QUOIN-CL 1\n", the build options, a NUL, the source and a NUL. It fits any device,
 * and Quoin's compile cache is what makes it quick to build.
 */
#include <stdio.h>

#include "device.h"
#include "program.h"

static const char binary_magic[] = "QUOIN-CL 1\n";
enum { MAGIC_BYTES = sizeof binary_magic - 1 };

static void program_destroy(void *handle) {
    cl_program self = handle;
    for (cl_uint i = 0; i < MAX_DEVICES; i++) {
        quoin_program_release(self->builds[i].program);
        free(self->builds[i].options);
    }
    free(self->source);
    free(self->binary_options);
}

static cl_program program_create(cl_context context) {
    cl_program self = object_create(sizeof *self, KIND_PROGRAM, context, program_destroy);
    for (cl_uint i = 0; self && i < MAX_DEVICES; i++)
        self->builds[i].status = CL_BUILD_NONE;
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

    cl_program self = program_create(context);
    char *end = self ? self->source = calloc(total + 1, 1) : NULL;
    for (cl_uint i = 0; end && i < count; i++) {
        size_t length = piece_length(pieces, lengths, i);
        end = (char *)memcpy(end, pieces[i], length) + length;
    }
    return created(self, end ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY, result);
}

static bool binary_is_valid(const unsigned char *bytes, size_t size) {
    return size >= MAGIC_BYTES + 2 && !memcmp(bytes, binary_magic, MAGIC_BYTES) &&
           !bytes[size - 1] && memchr(bytes, 0, size - 1);
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id *devices,
                                     const size_t *sizes, const unsigned char **binaries,
                                     cl_int *statuses, cl_int *result) {
    if (!object_is(context, KIND_CONTEXT))
        return created(NULL, CL_INVALID_CONTEXT, result);
    if (!count || !devices || !sizes || !binaries)
        return created(NULL, CL_INVALID_VALUE, result);
    cl_int worst = CL_SUCCESS;
    for (cl_uint i = 0, index; i < count; i++) {
        if (!context_find_device(context, devices[i], &index))
            return created(NULL, CL_INVALID_DEVICE, result);
        cl_int status = sizes[i] && binaries[i] ? CL_SUCCESS : CL_INVALID_VALUE;
        /* One source serves all of a program's devices. */
        if (!status &&
            (!binary_is_valid(binaries[i], sizes[i]) ||
             (!worst && (sizes[i] != sizes[0] || memcmp(binaries[i], binaries[0], sizes[0]) != 0))))
            status = CL_INVALID_BINARY;
        if (statuses)
            statuses[i] = status;
        worst = worst ? worst : status;
    }
    cl_program self = worst ? NULL : program_create(context);
    if (!self)
        return created(NULL, worst ? worst : CL_OUT_OF_HOST_MEMORY, result);
    const char *options = (const char *)binaries[0] + MAGIC_BYTES;
    self->binary_options = strdup(options);
    self->source = strdup(options + strlen(options) + 1);
    return created(self, self->binary_options && self->source ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY,
                   result);
}

static bool bounds_from_environment(quoin_bounds *bounds) {
    const char *name = getenv("QUOIN_OPENCL_BOUNDS");
    *bounds = QUOIN_BOUNDS_CONTAIN;
    if (!name || !*name || !strcmp(name, "contain"))
        return true;
    *bounds = strcmp(name, "off") ? QUOIN_BOUNDS_REPORT : QUOIN_BOUNDS_OFF;
    return *bounds == QUOIN_BOUNDS_OFF || !strcmp(name, "report");
}

static cl_int build_for(cl_program self, cl_uint device, const char *options) {
    cl_context context = self->base.context;
    quoin_program_desc desc = {.source = self->source,
                               .options = self->binary_options ? self->binary_options : options};
    if (!bounds_from_environment(&desc.bounds)) {
        if (context->notify)
            context->notify("QUOIN_OPENCL_BOUNDS must be contain, report or off", NULL, 0,
                            context->user);
        return CL_INVALID_BUILD_OPTIONS;
    }
    program_build build = {quoin_program_create(context->devices[device]->device, &desc),
                           CL_BUILD_SUCCESS, strdup(options), desc.bounds};
    quoin_error *error = quoin_program_check(build.program);
    quoin_code code = build.options ? quoin_error_code(error) : QUOIN_OUT_OF_MEMORY;
    quoin_error_release(error);
    build.status = code ? CL_BUILD_ERROR : CL_BUILD_SUCCESS;

    pthread_mutex_lock(&context->lock);
    program_build old = self->builds[device];
    self->builds[device] = build;
    pthread_mutex_unlock(&context->lock);
    quoin_program_release(old.program);
    free(old.options);
    switch (code) {
    case QUOIN_OK: return CL_SUCCESS;
    case QUOIN_INVALID_ARGUMENT: return CL_INVALID_BUILD_OPTIONS;
    case QUOIN_OUT_OF_MEMORY: return CL_OUT_OF_HOST_MEMORY;
    default: return CL_BUILD_PROGRAM_FAILURE;
    }
}

cl_int clBuildProgram(cl_program self, cl_uint count, const cl_device_id *devices,
                      const char *options, void(CL_CALLBACK *notify)(cl_program, void *),
                      void *user) {
    DEFER_CANCELLATION;
    if (!object_is(self, KIND_PROGRAM))
        return CL_INVALID_PROGRAM;
    if (!count != !devices || (user && !notify))
        return CL_INVALID_VALUE;
    cl_context context = self->base.context;
    bool wanted[MAX_DEVICES] = {0};
    for (cl_uint i = 0, index; i < count; i++) {
        if (!context_find_device(context, devices[i], &index))
            return CL_INVALID_DEVICE;
        wanted[index] = true;
    }
    if (self->kernel_count || atomic_exchange(&self->building, true))
        return CL_INVALID_OPERATION;

    cl_int worst = CL_SUCCESS;
    for (cl_uint i = 0; i < context->device_count; i++) {
        cl_int status = !count || wanted[i] ? build_for(self, i, options ? options : "") : 0;
        worst = worst ? worst : status;
    }
    self->building = false;
    if (notify)
        notify(self, user);
    return worst;
}

quoin_program *program_executable(cl_program self) {
    for (cl_uint i = 0; i < MAX_DEVICES; i++)
        if (self->builds[i].status == CL_BUILD_SUCCESS)
            return self->builds[i].program;
    return NULL;
}

/* Returns the binary's size, and writes the binary unless `to` is NULL. */
static size_t write_binary(cl_program self, cl_uint device, unsigned char *to) {
    const program_build *build = &self->builds[device];
    if (!self->binary_options && build->status != CL_BUILD_SUCCESS)
        return 0;
    const char *options = self->binary_options ? self->binary_options : build->options;
    size_t size = MAGIC_BYTES + strlen(options) + 1 + strlen(self->source) + 1;
    if (to)
        snprintf((char *)to, size, "%s%s%c%s", binary_magic, options, 0, self->source);
    return size;
}

static cl_int put_binaries(cl_program self, info_out to, bool sizes_alone) {
    cl_uint count = self->base.context->device_count;
    size_t sizes[MAX_DEVICES];
    if (to.value && to.capacity < count * sizeof *sizes)
        return CL_INVALID_VALUE;
    for (cl_uint i = 0; i < count; i++)
        sizes[i] = write_binary(self, i,
                                sizes_alone || !to.value ? NULL : ((unsigned char **)to.value)[i]);
    if (!sizes_alone)
        to.value = NULL;
    return put_info(to, sizes, count * sizeof *sizes);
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

cl_int clGetProgramInfo(cl_program self, cl_program_info name, size_t capacity, void *value,
                        size_t *size) {
    info_out to = {capacity, value, size};
    if (!object_is(self, KIND_PROGRAM))
        return CL_INVALID_PROGRAM;
    cl_context context = self->base.context;
    quoin_program *built = program_executable(self);
    switch (name) {
    case CL_PROGRAM_REFERENCE_COUNT: return PUT_INFO(to, cl_uint, self->base.refs);
    case CL_PROGRAM_CONTEXT: return PUT_INFO(to, cl_context, context);
    case CL_PROGRAM_NUM_DEVICES: return PUT_INFO(to, cl_uint, context->device_count);
    case CL_PROGRAM_DEVICES:
        return clGetContextInfo(context, CL_CONTEXT_DEVICES, capacity, value, size);
    case CL_PROGRAM_SOURCE: return put_text(to, self->source);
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

/* Under the lock. */
static cl_int put_build_info(cl_program self, const program_build *build, cl_uint name,
                             info_out to) {
    bool executable = self->binary_options || build->status == CL_BUILD_SUCCESS;
    switch (name) {
    case CL_PROGRAM_BUILD_STATUS:
        return PUT_INFO(to, cl_build_status, self->building ? CL_BUILD_IN_PROGRESS : build->status);
    case CL_PROGRAM_BUILD_OPTIONS: return put_text(to, build->options ? build->options : "");
    case CL_PROGRAM_BUILD_LOG:
        return put_text(to, build->program ? quoin_program_log(build->program) : "");
    case CL_PROGRAM_BINARY_TYPE:
        return PUT_INFO(to, cl_program_binary_type,
                        executable ? CL_PROGRAM_BINARY_TYPE_EXECUTABLE
                                   : CL_PROGRAM_BINARY_TYPE_NONE);
    default: return CL_INVALID_VALUE;
    }
}

cl_int clGetProgramBuildInfo(cl_program self, cl_device_id device, cl_program_build_info name,
                             size_t capacity, void *value, size_t *size) {
    cl_uint index;
    if (!object_is(self, KIND_PROGRAM))
        return CL_INVALID_PROGRAM;
    if (!context_find_device(self->base.context, device, &index))
        return CL_INVALID_DEVICE;
    pthread_mutex_lock(&self->base.context->lock);
    cl_int status =
        put_build_info(self, &self->builds[index], name, (info_out){capacity, value, size});
    pthread_mutex_unlock(&self->base.context->lock);
    return status;
}
