#include "runtime/program/kernel.h"

#include <string.h>

#include "base/alloc.h"
#include "compiler/compiler.h"
#include "runtime/program/pipeline.h"
#include "runtime/program/prover.h"

_Static_assert(QUOIN_SAME(QUOIN_PARAMETER_GLOBAL, QUOIN_ABI_GLOBAL) &&
                   QUOIN_SAME(QUOIN_PARAMETER_CONSTANT, QUOIN_ABI_CONSTANT) &&
                   QUOIN_SAME(QUOIN_PARAMETER_LOCAL, QUOIN_ABI_LOCAL) &&
                   QUOIN_SAME(QUOIN_PARAMETER_VALUE, QUOIN_ABI_VALUE),
               "a manifest's kinds of parameter are the public ones");
_Static_assert(QUOIN_SAME(QUOIN_QUALIFIER_CONST, QUOIN_ABI_CONST) &&
                   QUOIN_SAME(QUOIN_QUALIFIER_RESTRICT, QUOIN_ABI_RESTRICT) &&
                   QUOIN_SAME(QUOIN_QUALIFIER_VOLATILE, QUOIN_ABI_VOLATILE),
               "a manifest's qualifiers are the public ones");
_Static_assert(QUOIN_SAME(QUOIN_ROLE_IN, QUOIN_ABI_READ) &&
                   QUOIN_SAME(QUOIN_ROLE_OUT, QUOIN_ABI_WRITTEN),
               "a manifest's roles are the public ones");

#define SAME_TYPE(name) QUOIN_SAME(QUOIN_TYPE_##name, QUOIN_ABI_##name)
_Static_assert(SAME_TYPE(OTHER) && SAME_TYPE(CHAR) && SAME_TYPE(UCHAR) && SAME_TYPE(SHORT) &&
                   SAME_TYPE(USHORT) && SAME_TYPE(INT) && SAME_TYPE(UINT) && SAME_TYPE(LONG) &&
                   SAME_TYPE(ULONG) && SAME_TYPE(HALF) && SAME_TYPE(BFLOAT) && SAME_TYPE(FLOAT) &&
                   SAME_TYPE(DOUBLE),
               "a manifest's types are the public ones");

static quoin_parameter_info describe_parameter(const quoin_abi_parameter *parameter) {
    uint32_t qualifiers = parameter->qualifiers;
    return (quoin_parameter_info){
        .name = parameter->name,
        .type_name = parameter->type_name,
        .kind = parameter->image                 ? QUOIN_PARAMETER_IMAGE
                : qualifiers & QUOIN_ABI_SAMPLER ? QUOIN_PARAMETER_SAMPLER
                                                 : (quoin_parameter_kind)parameter->kind,
        .type = (quoin_type)parameter->type,
        .lanes = parameter->lanes,
        .size = parameter->size,
        .alignment = parameter->alignment,
        .qualifiers = qualifiers & QUOIN_ABI_C_QUALIFIERS,
        .role = (quoin_role)parameter->role,
        .flags = (qualifiers & QUOIN_ABI_SEES_STRIDES ? QUOIN_PARAMETER_SEES_STRIDES : 0) |
                 (qualifiers & QUOIN_ABI_WRITE_ONLY ? QUOIN_PARAMETER_WRITE_ONLY : 0),
    };
}

static quoin_error *describe_opencl(quoin_kernel *kernel) {
    const quoin_unit *unit = kernel->program->unit;
    quoin_error *error = quoin_program_find_kernel(unit, kernel->name, &kernel->index);
    if (!error)
        error = quoin_unit_identify_kernel(unit, kernel->index, &kernel->identity, &kernel->places);
    if (!error)
        error = quoin_kernel_find_description(kernel);
    if (error)
        return error;
    const quoin_manifest made = kernel->description;
    kernel->parameters = quoin_alloc_zeroed(made.parameter_count, sizeof *kernel->parameters);
    if (!kernel->parameters)
        return quoin_error_no_memory();
    kernel->manifest = &kernel->description;

    for (uint32_t i = 0; i < made.parameter_count; i++)
        kernel->parameters[i] = describe_parameter(&made.parameters[i]);
    kernel->info = (quoin_kernel_info){
        .name = kernel->name,
        .attributes = quoin_unit_kernel_attributes(unit, kernel->index),
        .parameter_count = made.parameter_count,
        .max_group_items = kernel->device->limits.max_group_items,
        .whole_groups = made.flags & QUOIN_MANIFEST_WHOLE_GROUPS,
        .sees_groups = made.flags & QUOIN_MANIFEST_SEES_GROUPS,
        .local_bytes = made.local_bytes,
        .private_bytes = made.private_bytes,
    };
    memcpy(kernel->info.required_group_size, made.required_group_size,
           sizeof made.required_group_size);
    return NULL;
}

/* Only the vendor's compiler can say whether the kernel exists, so it is built at once. */
static quoin_error *describe_native(quoin_kernel *kernel) {
    kernel->identity = kernel->program->identity;
    const quoin_pipeline *pipeline;
    quoin_error *error = quoin_kernel_pipeline(kernel, NULL, 0, &pipeline);
    if (!error)
        kernel->info = (quoin_kernel_info){.name = kernel->name,
                                           .attributes = "",
                                           .max_group_items = pipeline->max_group_items,
                                           .whole_groups = true,
                                           .sees_groups = true,
                                           .local_bytes = pipeline->local_bytes};
    return error;
}

quoin_kernel *quoin_kernel_create(quoin_program *program, const char *name) {
    size_t name_size = name ? strlen(name) : 0;
    quoin_kernel *kernel = quoin_alloc_zeroed(1, sizeof *kernel + name_size + 1);
    if (!kernel)
        return NULL;
    atomic_init(&kernel->refs, 1);
    kernel->name = memcpy(kernel + 1, name ? name : "", name_size);
    kernel->program = quoin_program_retain(program);
    kernel->device = program ? program->device : NULL;
    kernel->error = quoin_program_check(program);
    if (kernel->error)
        return kernel;
    if (!name_size)
        kernel->error = quoin_error_create(QUOIN_INVALID_ARGUMENT, "a kernel needs a name");
    else
        kernel->error = program->unit ? describe_opencl(kernel) : describe_native(kernel);
    return kernel;
}

quoin_kernel *quoin_kernel_retain(quoin_kernel *kernel) {
    if (kernel)
        kernel->refs++;
    return kernel;
}

static void dispose(quoin_task *task) {
    quoin_kernel *kernel = QUOIN_CONTAINER_OF(task, quoin_kernel, disposal);
    quoin_kernel_drop_provers(kernel);
    quoin_kernel_drop_pipelines(kernel);
    quoin_kernel_drop_manifests(kernel);
    quoin_arena_release(&kernel->description.arena);
    quoin_error_release(kernel->error);
    quoin_free(kernel->places.locations);
    quoin_free(kernel->parameters);
    quoin_free(kernel);
}

void quoin_kernel_release(quoin_kernel *kernel) {
    if (!kernel || --kernel->refs)
        return;
    quoin_device *device = kernel->device;
    if (device && quoin_device_is_inherited(device))
        return;
    quoin_program *program = kernel->program;
    kernel->disposal.run = dispose;
    if (device) {
        quoin_device_lock(device);
        quoin_task_defer(device, &kernel->disposal);
        quoin_device_unlock(device);
    } else {
        dispose(&kernel->disposal);
    }
    quoin_program_release(program);
}

quoin_error *quoin_kernel_check(quoin_kernel *kernel) {
    if (kernel && kernel->device && quoin_device_is_inherited(kernel->device))
        return quoin_inherited_error(kernel->device);
    return kernel ? quoin_error_retain(kernel->error) : quoin_error_no_memory();
}

const quoin_kernel_info *quoin_kernel_describe(quoin_kernel *kernel) {
    return kernel && !kernel->error ? &kernel->info : NULL;
}

const quoin_parameter_info *quoin_kernel_parameter(quoin_kernel *kernel, size_t index) {
    const quoin_kernel_info *info = quoin_kernel_describe(kernel);
    return info && index < info->parameter_count ? &kernel->parameters[index] : NULL;
}
