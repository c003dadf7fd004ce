/* kernel.c: kernels and their arguments. */
#include <stdio.h>

#include "driver.h"

static void kernel_destroy(void *handle) {
    cl_kernel self = handle;
    for (cl_uint i = 0; i < MAX_DEVICES; i++)
        quoin_kernel_release(self->kernels[i]);
    free(self->arguments);
    free(self->values);
    self->program->kernel_count--;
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

static cl_int find_kernels(cl_kernel self, const char *name) {
    for (cl_uint i = 0; i < MAX_DEVICES; i++) {
        const program_build *build = &self->program->builds[i];
        if (build->status != CL_BUILD_SUCCESS)
            continue;
        self->kernels[i] = quoin_kernel_create(build->program, name);
        cl_int status = context_report(self->base.context, quoin_kernel_check(self->kernels[i]));
        if (status)
            return status == CL_INVALID_VALUE ? CL_INVALID_KERNEL_NAME : status;
        if (self->any && !same_parameters(self->any, self->kernels[i]))
            return CL_INVALID_KERNEL_DEFINITION;
        self->any = self->kernels[i];
    }
    return self->any ? CL_SUCCESS : CL_INVALID_PROGRAM_EXECUTABLE;
}

static cl_int allocate_arguments(cl_kernel self) {
    self->argument_count = quoin_kernel_describe(self->any)->parameter_count;
    self->arguments = calloc(self->argument_count + 1, sizeof *self->arguments);
    for (cl_uint i = 0; self->arguments && i < self->argument_count; i++) {
        const quoin_parameter_info *parameter = quoin_kernel_parameter(self->any, i);
        self->arguments[i].offset = self->value_bytes;
        self->value_bytes += parameter->kind == QUOIN_PARAMETER_VALUE ? parameter->size : 0;
    }
    self->values = calloc(self->value_bytes + 1, 1);
    return self->arguments && self->values ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY;
}

cl_kernel clCreateKernel(cl_program program, const char *name, cl_int *result) {
    if (!object_is(program, KIND_PROGRAM))
        return created(NULL, CL_INVALID_PROGRAM, result);
    if (!name)
        return created(NULL, CL_INVALID_VALUE, result);
    cl_kernel self =
        object_create(sizeof *self, KIND_KERNEL, program->base.context, kernel_destroy);
    if (!self)
        return created(NULL, CL_OUT_OF_HOST_MEMORY, result);
    self->program = retain(program);
    program->kernel_count++;
    cl_int status = find_kernels(self, name);
    return created(self, status ? status : allocate_arguments(self), result);
}

cl_int clCreateKernelsInProgram(cl_program program, cl_uint capacity, cl_kernel *kernels,
                                cl_uint *count) {
    if (!object_is(program, KIND_PROGRAM))
        return CL_INVALID_PROGRAM;
    quoin_program *built = program_executable(program);
    if (!built)
        return CL_INVALID_PROGRAM_EXECUTABLE;
    cl_uint total = (cl_uint)quoin_program_kernel_count(built);
    if (kernels && capacity < total)
        return CL_INVALID_VALUE;
    for (cl_uint i = 0; kernels && i < total; i++) {
        cl_int status;
        kernels[i] = clCreateKernel(program, quoin_program_kernel_name(built, i), &status);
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

cl_int clSetKernelArg(cl_kernel self, cl_uint index, size_t size, const void *value) {
    if (!object_is(self, KIND_KERNEL))
        return CL_INVALID_KERNEL;
    if (index >= self->argument_count)
        return CL_INVALID_ARG_INDEX;
    const quoin_parameter_info *parameter = quoin_kernel_parameter(self->any, index);
    kernel_argument *argument = &self->arguments[index];

    if (parameter->kind == QUOIN_PARAMETER_LOCAL) {
        if (value || !size)
            return value ? CL_INVALID_ARG_VALUE : CL_INVALID_ARG_SIZE;
        argument->size = size;
    } else if (parameter->kind == QUOIN_PARAMETER_VALUE) {
        if (!value || size != parameter->size)
            return value ? CL_INVALID_ARG_SIZE : CL_INVALID_ARG_VALUE;
        memcpy(self->values + argument->offset, value, size);
    } else {
        if (size != sizeof(cl_mem))
            return CL_INVALID_ARG_SIZE;
        cl_mem memory = value ? *(const cl_mem *)value : NULL;
        if (memory &&
            (!object_is(memory, KIND_MEMORY) || memory->base.context != self->base.context))
            return CL_INVALID_MEM_OBJECT;
        argument->memory = memory;
    }
    argument->set = true;
    return CL_SUCCESS;
}

cl_int clGetKernelInfo(cl_kernel self, cl_kernel_info name, size_t capacity, void *value,
                       size_t *size) {
    info_out to = {capacity, value, size};
    if (!object_is(self, KIND_KERNEL))
        return CL_INVALID_KERNEL;
    const quoin_kernel_info *info = quoin_kernel_describe(self->any);
    const uint32_t *required = info->required_group_size;
    char attributes[64] = "";
    switch (name) {
    case CL_KERNEL_FUNCTION_NAME: return put_text(to, info->name);
    case CL_KERNEL_NUM_ARGS: return PUT_INFO(to, cl_uint, self->argument_count);
    case CL_KERNEL_REFERENCE_COUNT: return PUT_INFO(to, cl_uint, self->base.refs);
    case CL_KERNEL_CONTEXT: return PUT_INFO(to, cl_context, self->base.context);
    case CL_KERNEL_PROGRAM: return PUT_INFO(to, cl_program, self->program);
    case CL_KERNEL_ATTRIBUTES:
        if (required[0])
            snprintf(attributes, sizeof attributes, "reqd_work_group_size(%u,%u,%u)", required[0],
                     required[1], required[2]);
        return put_text(to, attributes);
    default: return CL_INVALID_VALUE;
    }
}

static cl_kernel_arg_type_qualifier qualifiers_of(const quoin_parameter_info *parameter) {
    if (parameter->kind == QUOIN_PARAMETER_VALUE)
        return CL_KERNEL_ARG_TYPE_NONE;
    bool is_const = (parameter->qualifiers & QUOIN_QUALIFIER_CONST) ||
                    parameter->kind == QUOIN_PARAMETER_CONSTANT;
    return (is_const ? CL_KERNEL_ARG_TYPE_CONST : 0) |
           (parameter->qualifiers & QUOIN_QUALIFIER_RESTRICT ? CL_KERNEL_ARG_TYPE_RESTRICT : 0) |
           (parameter->qualifiers & QUOIN_QUALIFIER_VOLATILE ? CL_KERNEL_ARG_TYPE_VOLATILE : 0);
}

cl_int clGetKernelArgInfo(cl_kernel self, cl_uint index, cl_kernel_arg_info name, size_t capacity,
                          void *value, size_t *size) {
    static const cl_kernel_arg_address_qualifier spaces[] = {
        [QUOIN_PARAMETER_GLOBAL] = CL_KERNEL_ARG_ADDRESS_GLOBAL,
        [QUOIN_PARAMETER_CONSTANT] = CL_KERNEL_ARG_ADDRESS_CONSTANT,
        [QUOIN_PARAMETER_LOCAL] = CL_KERNEL_ARG_ADDRESS_LOCAL,
        [QUOIN_PARAMETER_VALUE] = CL_KERNEL_ARG_ADDRESS_PRIVATE};
    info_out to = {capacity, value, size};
    if (!object_is(self, KIND_KERNEL))
        return CL_INVALID_KERNEL;
    if (index >= self->argument_count)
        return CL_INVALID_ARG_INDEX;
    const quoin_parameter_info *parameter = quoin_kernel_parameter(self->any, index);
    switch (name) {
    case CL_KERNEL_ARG_ADDRESS_QUALIFIER: return PUT_INFO(to, cl_uint, spaces[parameter->kind]);
    case CL_KERNEL_ARG_ACCESS_QUALIFIER: return PUT_INFO(to, cl_uint, CL_KERNEL_ARG_ACCESS_NONE);
    case CL_KERNEL_ARG_TYPE_NAME: return put_text(to, parameter->type_name);
    case CL_KERNEL_ARG_TYPE_QUALIFIER: return PUT_INFO(to, cl_bitfield, qualifiers_of(parameter));
    case CL_KERNEL_ARG_NAME: return put_text(to, parameter->name);
    default: return CL_INVALID_VALUE;
    }
}

cl_ulong kernel_local_bytes(cl_kernel self, cl_uint device) {
    cl_ulong total = quoin_kernel_describe(self->kernels[device])->local_bytes;
    for (cl_uint i = 0; i < self->argument_count; i++)
        total += self->arguments[i].size;
    return total;
}

cl_int clGetKernelWorkGroupInfo(cl_kernel self, cl_device_id device, cl_kernel_work_group_info name,
                                size_t capacity, void *value, size_t *size) {
    info_out to = {capacity, value, size};
    if (!object_is(self, KIND_KERNEL))
        return CL_INVALID_KERNEL;
    cl_context context = self->base.context;
    cl_uint index;
    if (!device && context->device_count == 1)
        device = context->devices[0];
    if (!context_find_device(context, device, &index) || !self->kernels[index])
        return CL_INVALID_DEVICE;

    const quoin_kernel_info *info = quoin_kernel_describe(self->kernels[index]);
    size_t required[] = {info->required_group_size[0], info->required_group_size[1],
                         info->required_group_size[2]};
    switch (name) {
    case CL_KERNEL_WORK_GROUP_SIZE: return PUT_INFO(to, size_t, info->max_group_items);
    case CL_KERNEL_COMPILE_WORK_GROUP_SIZE: return put_info(to, required, sizeof required);
    case CL_KERNEL_LOCAL_MEM_SIZE: return PUT_INFO(to, cl_ulong, kernel_local_bytes(self, index));
    case CL_KERNEL_PRIVATE_MEM_SIZE: return PUT_INFO(to, cl_ulong, info->private_bytes);
    case CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE:
        return PUT_INFO(to, size_t,
                        device->info->sub_group_size ? device->info->sub_group_size : 1);
    default: return CL_INVALID_VALUE;
    }
}
