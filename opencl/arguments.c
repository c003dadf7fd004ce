/* arguments.c: a kernel's arguments, and what can be asked about them. */
#include "image.h"
#include "kernel.h"
#include "sampler.h"

cl_int arguments_allocate(cl_kernel self) {
    self->argument_count = quoin_kernel_describe(self->any)->parameter_count;
    self->arguments = calloc(self->argument_count + 1, sizeof *self->arguments);
    for (cl_uint i = 0; self->arguments && i < self->argument_count; i++) {
        const quoin_parameter_info *parameter = quoin_kernel_parameter(self->any, i);
        self->arguments[i].offset = self->value_bytes;
        if (parameter->kind == QUOIN_PARAMETER_VALUE)
            self->value_bytes += parameter->size;
        else if (parameter->kind == QUOIN_PARAMETER_SAMPLER)
            self->value_bytes++; /* its flags */
    }
    self->values = calloc(self->value_bytes + 1, 1);
    return self->arguments && self->values ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY;
}

static cl_int set_sampler(cl_kernel self, const kernel_argument *argument, size_t size,
                          const cl_sampler *value) {
    if (size != sizeof(cl_sampler))
        return CL_INVALID_ARG_SIZE;
    if (!value)
        return CL_INVALID_ARG_VALUE;
    if (!object_is(*value, KIND_SAMPLER) || (*value)->base.context != self->base.context)
        return CL_INVALID_SAMPLER;
    self->values[argument->offset] = (char)(*value)->flags;
    return CL_SUCCESS;
}

static cl_int check_image(const quoin_parameter_info *parameter, cl_mem image) {
    if (!is_image(image) || strcmp(image_type_name(image), parameter->type_name) != 0)
        return CL_INVALID_MEM_OBJECT;
    bool writes = parameter->flags & QUOIN_PARAMETER_WRITE_ONLY;
    return image->flags & (writes ? CL_MEM_READ_ONLY : CL_MEM_WRITE_ONLY) ? CL_INVALID_ARG_VALUE
                                                                          : CL_SUCCESS;
}

static cl_int set_memory(cl_kernel self, const quoin_parameter_info *parameter,
                         kernel_argument *argument, size_t size, const cl_mem *value) {
    if (size != sizeof(cl_mem))
        return CL_INVALID_ARG_SIZE;
    cl_mem memory = value ? *value : NULL;
    cl_int status = CL_SUCCESS;
    if (parameter->kind == QUOIN_PARAMETER_IMAGE)
        status = value ? check_image(parameter, memory) : CL_INVALID_ARG_VALUE;
    else if (memory && !is_buffer(memory))
        status = CL_INVALID_MEM_OBJECT;
    if (!status && memory && memory->base.context != self->base.context)
        status = CL_INVALID_MEM_OBJECT;
    if (!status)
        argument->memory = memory;
    return status;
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
        cl_int status = parameter->kind == QUOIN_PARAMETER_SAMPLER
                            ? set_sampler(self, argument, size, value)
                            : set_memory(self, parameter, argument, size, value);
        if (status)
            return status;
    }
    argument->set = true;
    return CL_SUCCESS;
}

static cl_kernel_arg_type_qualifier qualifiers_of(const quoin_parameter_info *parameter) {
    if (parameter->kind == QUOIN_PARAMETER_VALUE || parameter->kind == QUOIN_PARAMETER_IMAGE ||
        parameter->kind == QUOIN_PARAMETER_SAMPLER)
        return CL_KERNEL_ARG_TYPE_NONE;
    bool is_const = (parameter->qualifiers & QUOIN_QUALIFIER_CONST) ||
                    parameter->kind == QUOIN_PARAMETER_CONSTANT;
    return (is_const ? CL_KERNEL_ARG_TYPE_CONST : 0) |
           (parameter->qualifiers & QUOIN_QUALIFIER_RESTRICT ? CL_KERNEL_ARG_TYPE_RESTRICT : 0) |
           (parameter->qualifiers & QUOIN_QUALIFIER_VOLATILE ? CL_KERNEL_ARG_TYPE_VOLATILE : 0);
}

static cl_kernel_arg_access_qualifier access_of(const quoin_parameter_info *parameter) {
    if (parameter->kind != QUOIN_PARAMETER_IMAGE)
        return CL_KERNEL_ARG_ACCESS_NONE;
    return parameter->flags & QUOIN_PARAMETER_WRITE_ONLY ? CL_KERNEL_ARG_ACCESS_WRITE_ONLY
                                                         : CL_KERNEL_ARG_ACCESS_READ_ONLY;
}

cl_int clGetKernelArgInfo(cl_kernel self, cl_uint index, cl_kernel_arg_info name, size_t capacity,
                          void *value, size_t *size) {
    static const cl_kernel_arg_address_qualifier spaces[] = {
        [QUOIN_PARAMETER_GLOBAL] = CL_KERNEL_ARG_ADDRESS_GLOBAL,
        [QUOIN_PARAMETER_CONSTANT] = CL_KERNEL_ARG_ADDRESS_CONSTANT,
        [QUOIN_PARAMETER_LOCAL] = CL_KERNEL_ARG_ADDRESS_LOCAL,
        [QUOIN_PARAMETER_VALUE] = CL_KERNEL_ARG_ADDRESS_PRIVATE,
        [QUOIN_PARAMETER_IMAGE] = CL_KERNEL_ARG_ADDRESS_GLOBAL,
        [QUOIN_PARAMETER_SAMPLER] = CL_KERNEL_ARG_ADDRESS_PRIVATE};
    info_out to = {capacity, value, size};
    if (!object_is(self, KIND_KERNEL))
        return CL_INVALID_KERNEL;
    if (index >= self->argument_count)
        return CL_INVALID_ARG_INDEX;
    if (!self->has_argument_info)
        return CL_KERNEL_ARG_INFO_NOT_AVAILABLE;
    const quoin_parameter_info *parameter = quoin_kernel_parameter(self->any, index);
    switch (name) {
    case CL_KERNEL_ARG_ADDRESS_QUALIFIER: return PUT_INFO(to, cl_uint, spaces[parameter->kind]);
    case CL_KERNEL_ARG_ACCESS_QUALIFIER: return PUT_INFO(to, cl_uint, access_of(parameter));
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
