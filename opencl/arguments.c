/* arguments.c: a kernel's arguments, and what can be asked about them. */
#include "kernel.h"

cl_int arguments_allocate(cl_kernel self) {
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
