/* launch.c: enqueuing kernels. */
#include "device.h"
#include "image.h"
#include "kernel.h"

enum { USUAL_GROUP_ITEMS = 256 };

/* The arguments as they were at the call. The arrays and the values follow the struct. */
typedef struct launch {
    command base;
    cl_kernel kernel;
    quoin_launch_desc desc;
    quoin_arg *args;
} launch;

/* Only images' views are the launch's own. */
static cl_int launch_run(cl_command_queue queue, command *base) {
    launch *self = (launch *)base;
    for (size_t i = 0; i < base->memory_count; i++) {
        cl_mem memory = base->memories[i];
        if (memory && memory->type == CL_MEM_OBJECT_BUFFER)
            self->args[i].buffer = memory->root->buffer;
        else if (memory)
            self->args[i] = quoin_arg_buffer(image_view(memory));
    }
    quoin_error *error = NULL;
    self->desc.error = &error;
    self->desc.flags = base->deferred ? 0 : QUOIN_LAUNCH_REFUSE;
    quoin_launch(queue->stream, self->kernel->kernels[queue->device], &self->desc);
    for (size_t i = 0; i < base->memory_count; i++)
        if (self->args[i].kind == QUOIN_ARG_BUFFER)
            quoin_buffer_release(self->args[i].buffer);
    return context_report(queue->base.context, error);
}

static void launch_fail_outputs(command *base) {
    for (size_t i = 0; i < base->memory_count; i++) {
        cl_mem memory = base->memories[i];
        quoin_role role = quoin_kernel_parameter(((launch *)base)->kernel->any, i)->role;
        if (memory && (role & QUOIN_ROLE_OUT)) {
            rect whole = rect_of_range(memory->origin, memory->size);
            memory_fail(memory->root, &whole);
        }
    }
}

static void launch_dispose(command *base) {
    release(((launch *)base)->kernel);
}

static command *launch_create(cl_kernel kernel, cl_uint device, const quoin_launch_desc *grid) {
    size_t count = kernel->argument_count;
    launch *self = calloc(1, sizeof *self + count * (sizeof(quoin_arg) + sizeof(cl_mem)) +
                                 kernel->value_bytes);
    if (!self)
        return NULL;
    self->base.run = launch_run;
    self->base.fail_outputs = launch_fail_outputs;
    self->base.dispose = launch_dispose;
    self->kernel = retain(kernel);
    self->args = (quoin_arg *)(self + 1);
    self->base.memories = (cl_mem *)(self->args + count);
    self->base.memory_count = count;
    self->desc = *grid;
    self->desc.args = self->args;
    self->desc.arg_count = count;
    char *values = memcpy(self->base.memories + count, kernel->values, kernel->value_bytes);
    bool exact = kernel->program->builds[device].bounds == QUOIN_BOUNDS_REPORT;

    for (size_t i = 0; i < count; i++) {
        const quoin_parameter_info *parameter = quoin_kernel_parameter(kernel->any, i);
        const kernel_argument *argument = &kernel->arguments[i];
        cl_mem memory = self->base.memories[i] = retain(argument->memory);
        if (parameter->kind == QUOIN_PARAMETER_VALUE)
            self->args[i] = quoin_bytes(values + argument->offset, parameter->size);
        else if (parameter->kind == QUOIN_PARAMETER_LOCAL)
            self->args[i] = quoin_local(argument->size);
        else if (parameter->kind == QUOIN_PARAMETER_SAMPLER)
            self->args[i] = quoin_sampler((uint8_t)values[argument->offset]);
        else if (memory)
            self->args[i] = quoin_range(NULL, memory->origin,
                                        exact ? memory->size : memory_padded_size(memory));
        else
            self->args[i] = quoin_null();
    }
    return &self->base;
}

/* OpenCL 1.2 has no partial groups, so a kernel whose results can depend on the group size gets one
 * that divides the grid. */
static void choose_group(quoin_launch_desc *grid, const quoin_kernel_info *kernel,
                         const quoin_device_info *device) {
    size_t items_left =
        kernel->max_group_items < USUAL_GROUP_ITEMS ? kernel->max_group_items : USUAL_GROUP_ITEMS;
    for (uint32_t axis = 0; axis < grid->dimensions; axis++) {
        size_t size =
            items_left < device->max_group_size[axis] ? items_left : device->max_group_size[axis];
        while (grid->items[axis] % size)
            size--;
        grid->group_size[axis] = size;
        items_left /= size;
    }
}

/* Quoin checks a launch too, but only when it runs. OpenCL wants the error when it is enqueued, has
 * its own code for each mistake, and refuses partial groups. */
static cl_int check_group(const quoin_launch_desc *grid, const quoin_kernel_info *kernel,
                          const quoin_device_info *device) {
    size_t items = 1;
    for (uint32_t axis = 0; axis < 3; axis++) {
        size_t size = axis < grid->dimensions ? grid->group_size[axis] : 1;
        size_t required = kernel->required_group_size[axis];
        if (size > device->max_group_size[axis])
            return CL_INVALID_WORK_ITEM_SIZE;
        if (!size || grid->items[axis] % size || (required && size != required))
            return CL_INVALID_WORK_GROUP_SIZE;
        items *= size;
    }
    return items > kernel->max_group_items ? CL_INVALID_WORK_GROUP_SIZE : CL_SUCCESS;
}

static cl_int check_kernel(cl_command_queue queue, cl_kernel kernel) {
    if (!object_is(kernel, KIND_KERNEL))
        return CL_INVALID_KERNEL;
    if (kernel->base.context != queue->base.context)
        return CL_INVALID_CONTEXT;
    if (!kernel->kernels[queue->device])
        return CL_INVALID_PROGRAM_EXECUTABLE;
    for (cl_uint i = 0; i < kernel->argument_count; i++)
        if (!kernel->arguments[i].set)
            return CL_INVALID_KERNEL_ARGS;
    return CL_SUCCESS;
}

static cl_int enqueue_kernel(enqueue_call call, cl_kernel kernel, cl_uint dimensions,
                             const size_t *origin, const size_t *items, const size_t *group_size) {
    cl_int status = enqueue_check(&call);
    if (status || (status = check_kernel(call.queue, kernel)))
        return status;
    if (dimensions < 1 || dimensions > 3)
        return CL_INVALID_WORK_DIMENSION;
    cl_uint index = call.queue->device;
    const quoin_kernel_info *info = quoin_kernel_describe(kernel->kernels[index]);
    quoin_launch_desc grid = {.dimensions = dimensions};
    for (cl_uint axis = 0; axis < dimensions; axis++) {
        if (!items || !items[axis])
            return CL_INVALID_GLOBAL_WORK_SIZE;
        if (origin && origin[axis] > SIZE_MAX - items[axis])
            return CL_INVALID_GLOBAL_OFFSET;
        grid.items[axis] = items[axis];
        grid.origin[axis] = origin ? origin[axis] : 0;
        grid.group_size[axis] = group_size ? group_size[axis] : info->required_group_size[axis];
    }

    const quoin_device_info *device = call.queue->base.context->devices[index]->info;
    if (group_size || info->required_group_size[0])
        status = check_group(&grid, info, device);
    else if (info->sees_groups)
        choose_group(&grid, info, device);
    if (!status && kernel_local_bytes(kernel, index) > device->max_local_bytes)
        status = CL_OUT_OF_RESOURCES;
    return status ? status : enqueue(&call, launch_create(kernel, index, &grid));
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                              const size_t *origin, const size_t *items, const size_t *group_size,
                              cl_uint wait_count, const cl_event *waits, cl_event *event) {
    enqueue_call call = {queue, CL_COMMAND_NDRANGE_KERNEL, wait_count, waits, event, false};
    return enqueue_kernel(call, kernel, dimensions, origin, items, group_size);
}

cl_int clEnqueueTask(cl_command_queue queue, cl_kernel kernel, cl_uint wait_count,
                     const cl_event *waits, cl_event *event) {
    const size_t one = 1;
    enqueue_call call = {queue, CL_COMMAND_TASK, wait_count, waits, event, false};
    return enqueue_kernel(call, kernel, 1, NULL, &one, &one);
}
