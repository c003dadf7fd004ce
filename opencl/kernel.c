/* kernel.c: kernels. */
#include "kernel.h"
#include "device.h"

/* Keeps the program from being built again, until let_go. NULL if it has no executable. */
static quoin_program *hold(cl_program program) {
    pthread_mutex_lock(&program->base.context->lock);
    quoin_program *built = program->building ? NULL : program_executable(program);
    program->kernel_count += built != NULL;
    pthread_mutex_unlock(&program->base.context->lock);
    return built;
}

static void let_go(cl_program program) {
    pthread_mutex_lock(&program->base.context->lock);
    program->kernel_count--;
    pthread_mutex_unlock(&program->base.context->lock);
}

static void kernel_destroy(void *handle) {
    cl_kernel self = handle;
    for (cl_uint i = 0; i < MAX_DEVICES; i++)
        quoin_kernel_release(self->kernels[i]);
    free(self->arguments);
    free(self->values);
    let_go(self->program);
    release(self->program);
}

static bool same_parameters(quoin_kernel *a, quoin_kernel *b) {
    for (size_t i = 0;; i++) {
        const quoin_parameter_info *p = quoin_kernel_parameter(a, i),
                                   *q = quoin_kernel_parameter(b, i);
        if (!p || !q)
            return p == q;
        if (p->kind != q->kind || (p->kind == QUOIN_PARAMETER_VALUE && p->size != q->size))
            return false;
    }
}

static cl_int find_kernels(cl_kernel self, const char *name, bool compiles) {
    for (cl_uint i = 0; i < MAX_DEVICES; i++) {
        const program_build *build = &self->program->builds[i];
        if (build->status != CL_BUILD_SUCCESS || !build->kernels)
            continue;
        /* For a name that is missing, Quoin's error lists those that the program has. */
        quoin_kernel *found = build_find_kernel(build, name);
        self->kernels[i] =
            found ? quoin_kernel_retain(found) : quoin_kernel_create(build->program, name);
        cl_int status =
            context_report(self->base.context, compiles ? quoin_kernel_prepare(self->kernels[i])
                                                        : quoin_kernel_check(self->kernels[i]));
        if (status)
            return status == CL_INVALID_VALUE ? CL_INVALID_KERNEL_NAME : status;
        if (self->any && !same_parameters(self->any, self->kernels[i]))
            return CL_INVALID_KERNEL_DEFINITION;
        self->any = self->kernels[i];
        self->has_argument_info |= build->has_argument_info;
    }
    return CL_SUCCESS;
}

static cl_kernel create(cl_program program, const char *name, bool compiles, cl_int *result) {
    if (!hold(program))
        return created(NULL, CL_INVALID_PROGRAM_EXECUTABLE, result);
    cl_kernel self =
        object_create(sizeof *self, KIND_KERNEL, program->base.context, kernel_destroy);
    if (!self) {
        let_go(program);
        return created(NULL, CL_OUT_OF_HOST_MEMORY, result);
    }
    self->program = retain(program);
    cl_int status = find_kernels(self, name, compiles);
    return created(self, status ? status : arguments_allocate(self), result);
}

cl_kernel clCreateKernel(cl_program program, const char *name, cl_int *result) {
    if (!object_is(program, KIND_PROGRAM))
        return created(NULL, CL_INVALID_PROGRAM, result);
    return name ? create(program, name, true, result) : created(NULL, CL_INVALID_VALUE, result);
}

/* Compiles nothing, since a caller that takes every kernel may launch few of them. */
static cl_int create_all(cl_program program, quoin_program *built, cl_uint capacity,
                         cl_kernel *kernels, cl_uint *count) {
    cl_uint total = (cl_uint)quoin_program_kernel_count(built);
    if (kernels && capacity < total)
        return CL_INVALID_VALUE;
    for (cl_uint i = 0; kernels && i < total; i++) {
        cl_int status;
        kernels[i] = create(program, quoin_program_kernel_name(built, i), false, &status);
        if (status) {
            while (i > 0)
                release(kernels[--i]);
            return status;
        }
    }
    if (count)
        *count = total;
    return CL_SUCCESS;
}

cl_int clCreateKernelsInProgram(cl_program program, cl_uint capacity, cl_kernel *kernels,
                                cl_uint *count) {
    if (!object_is(program, KIND_PROGRAM))
        return CL_INVALID_PROGRAM;
    quoin_program *built = hold(program);
    if (!built)
        return CL_INVALID_PROGRAM_EXECUTABLE;
    cl_int status = create_all(program, built, capacity, kernels, count);
    let_go(program);
    return status;
}

cl_int clGetKernelInfo(cl_kernel self, cl_kernel_info name, size_t capacity, void *value,
                       size_t *size) {
    info_out to = {capacity, value, size};
    if (!object_is(self, KIND_KERNEL))
        return CL_INVALID_KERNEL;
    const quoin_kernel_info *info = quoin_kernel_describe(self->any);
    switch (name) {
    case CL_KERNEL_FUNCTION_NAME: return put_text(to, info->name);
    case CL_KERNEL_NUM_ARGS: return PUT_INFO(to, cl_uint, self->argument_count);
    case CL_KERNEL_REFERENCE_COUNT: return PUT_INFO(to, cl_uint, self->base.refs);
    case CL_KERNEL_CONTEXT: return PUT_INFO(to, cl_context, self->base.context);
    case CL_KERNEL_PROGRAM: return PUT_INFO(to, cl_program, self->program);
    case CL_KERNEL_ATTRIBUTES: return put_text(to, info->attributes);
    default: return CL_INVALID_VALUE;
    }
}

cl_int clGetKernelWorkGroupInfo(cl_kernel self, cl_device_id device, cl_kernel_work_group_info name,
                                size_t capacity, void *value, size_t *size) {
    info_out to = {capacity, value, size};
    if (!object_is(self, KIND_KERNEL))
        return CL_INVALID_KERNEL;
    cl_context context = self->base.context;
    cl_uint index;
    if (!device && self->program->device_count == 1)
        device = context->devices[self->program->devices[0]];
    if (!context_find_device(context, device, &index) || !self->kernels[index])
        return CL_INVALID_DEVICE;

    const quoin_kernel_info *info = quoin_kernel_describe(self->kernels[index]);
    size_t required[] = {info->required_group_size[0], info->required_group_size[1],
                         info->required_group_size[2]};
    switch (name) {
    case CL_KERNEL_WORK_GROUP_SIZE:
        return PUT_INFO(to, size_t,
                        required[0] ? required[0] * required[1] * required[2]
                                    : info->max_group_items);
    case CL_KERNEL_COMPILE_WORK_GROUP_SIZE: return put_info(to, required, sizeof required);
    case CL_KERNEL_LOCAL_MEM_SIZE: return PUT_INFO(to, cl_ulong, kernel_local_bytes(self, index));
    case CL_KERNEL_PRIVATE_MEM_SIZE: return PUT_INFO(to, cl_ulong, info->private_bytes);
    case CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE:
        return PUT_INFO(to, size_t,
                        device->info->sub_group_size ? device->info->sub_group_size : 1);
    default: return CL_INVALID_VALUE;
    }
}
