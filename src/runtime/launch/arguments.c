#include "runtime/launch/arguments.h"

#include <string.h>

#include "runtime/core/reserved.h"
#include "runtime/launch/images.h"
#include "runtime/launch/overlaps.h"
#include "runtime/launch/scalar.h"
#include "runtime/launch/windows.h"
#include "runtime/resource/buffer.h"

#define INVALID(...) quoin_error_create(QUOIN_INVALID_ARGUMENT, __VA_ARGS__)

static quoin_error *mismatch(const quoin_arg *arg, const char *wanted) {
    static const char *const kinds[] = {"a null pointer", "a buffer", "a range of a buffer",
                                        "a scalar",       "bytes",    "local memory",
                                        "a sampler"};
    if (arg->kind == QUOIN_ARG_SCALAR)
        return INVALID("it takes %s, but was given a scalar of type %s", wanted,
                       quoin_type_name(arg->type));
    return INVALID("it takes %s, but was given %s", wanted, kinds[arg->kind]);
}

static quoin_error *check_form(const quoin_arg *arg) {
    if (arg->reserved[0])
        return QUOIN_CHECK_RESERVED(arg, "quoin_arg");
    if (arg->kind > QUOIN_ARG_SAMPLER || arg->role > QUOIN_ROLE_INOUT ||
        (arg->kind == QUOIN_ARG_SCALAR && !quoin_type_size(arg->type)))
        return INVALID("its kind, type or role is unknown");
    if (arg->role && !quoin_arg_is_buffer(arg) && arg->kind != QUOIN_ARG_NULL)
        return INVALID("only a buffer or a range can have a role");
    if (arg->kind == QUOIN_ARG_BYTES && (!arg->data || !arg->size))
        return INVALID("it was given no bytes");
    return NULL;
}

static inline quoin_error *plan_buffer(quoin_launch_plan *plan, size_t index, uint32_t role) {
    const quoin_arg *arg = &plan->desc->args[index];
    const quoin_buffer *buffer = arg->buffer;
    if (!buffer)
        return quoin_error_create(QUOIN_OUT_OF_MEMORY,
                                  "a NULL buffer stands for one that the host had no memory to "
                                  "make; a null pointer is quoin_null()");
    quoin_error *error = quoin_buffer_check_use(buffer, plan->device, role & QUOIN_ROLE_OUT);
    if (error)
        return error;
    quoin_storage *storage = buffer->storage;
    if (!quoin_arg_fits(arg))
        return INVALID("%zu bytes at offset %zu do not fit " QUOIN_NAMED " of %zu bytes", arg->size,
                       arg->offset, QUOIN_NAME_OF(storage), buffer->span);
    if (role & QUOIN_ROLE_OUT && arg->role == QUOIN_ROLE_IN)
        return INVALID("it is declared quoin_in, but the kernel writes it");
    if (!(role & QUOIN_ROLE_OUT) && arg->role == QUOIN_ROLE_OUT)
        return INVALID("it is declared quoin_out, but the kernel never writes it");

    size_t begin = quoin_arg_begin(arg), size = quoin_arg_size(arg);
    plan->scalars[index] = size;
    if (size > INT32_MAX)
        plan->argument_flags |= QUOIN_VARIANT_LARGE;
    if (!role || !size)
        return NULL;
    if (arg->role == QUOIN_ROLE_OUT) {
        const quoin_layout *layout = quoin_arg_layout(arg);
        bool is_whole = !layout || (buffer->size == size && !quoin_layout_may_overlap(layout));
        role |= is_whole ? QUOIN_ACCESS_HEAL : QUOIN_ACCESS_HEAL_PART;
    }
    quoin_access access = {&storage->tracker, begin, begin + size, role, (int32_t)index};
    for (size_t i = 0; i < plan->access_count; i++)
        if (quoin_accesses_alias(&plan->accesses[i], &access))
            plan->argument_flags |= QUOIN_VARIANT_ALIASED;
    plan->accesses[plan->access_count++] = access;
    return NULL;
}

static quoin_error *plan_local(quoin_launch_plan *plan, size_t size) {
    if (size > plan->device->limits.max_local_bytes)
        return quoin_error_create(QUOIN_RESOURCE_LIMIT,
                                  "it asks for %zu bytes of local memory; the device has %llu",
                                  size, (unsigned long long)plan->device->limits.max_local_bytes);
    plan->local_bytes = quoin_align_up(plan->local_bytes, QUOIN_ABI_LOCAL_ALIGNMENT) + size;
    return NULL;
}

static quoin_error *plan_scalar(quoin_launch_plan *plan, size_t index, quoin_type type) {
    const quoin_arg *arg = &plan->desc->args[index];
    if (quoin_scalar_convert(arg, type, &plan->scalars[index]))
        return NULL;
    const char *from = quoin_type_name(arg->type), *to = quoin_type_name(type);
    if (quoin_scalar_is_real(arg->type))
        return INVALID("the %s %.17g does not fit type %s", from, arg->real, to);
    bool negative = quoin_scalar_is_negative(arg);
    return INVALID("the %s %s%llu does not fit type %s", from, negative ? "-" : "",
                   (unsigned long long)(negative ? 0 - arg->integer : arg->integer), to);
}

static quoin_error *plan_parameter(quoin_launch_plan *plan, size_t index) {
    const quoin_abi_parameter *parameter = &plan->kernel->manifest->parameters[index];
    const quoin_arg *arg = &plan->desc->args[index];
    plan->scalars[index] = arg->kind == QUOIN_ARG_LOCAL ? arg->size : 0;
    if (parameter->kind == QUOIN_ABI_LOCAL)
        return arg->kind == QUOIN_ARG_LOCAL ? plan_local(plan, arg->size)
                                            : mismatch(arg, "local memory, from quoin_local");
    if (parameter->qualifiers & QUOIN_ABI_SAMPLER)
        return arg->kind == QUOIN_ARG_SAMPLER ? quoin_launch_plan_sampler(plan, index)
                                              : mismatch(arg, "a sampler, from quoin_sampler");
    if (parameter->kind == QUOIN_ABI_VALUE) {
        bool scalar = parameter->lanes == 1 && parameter->type != QUOIN_ABI_OTHER;
        if (arg->kind == QUOIN_ARG_SCALAR && scalar)
            return plan_scalar(plan, index, (quoin_type)parameter->type);
        if (arg->kind != QUOIN_ARG_BYTES)
            return mismatch(arg, scalar ? "a scalar" : "a value, from quoin_bytes");
        if (arg->size != parameter->size)
            return INVALID("it takes %u bytes, but was given %zu", parameter->size, arg->size);
        if (arg->size <= sizeof *plan->scalars)
            memcpy(&plan->scalars[index], arg->data, arg->size);
        return NULL;
    }
    if (parameter->image && arg->kind != QUOIN_ARG_BUFFER)
        return mismatch(arg, "an image");
    if (!quoin_arg_is_buffer(arg) && arg->kind != QUOIN_ARG_NULL)
        return mismatch(arg, "a buffer");
    quoin_error *error =
        quoin_arg_is_buffer(arg) ? plan_buffer(plan, index, parameter->role) : NULL;
    if (error)
        return error;
    if (parameter->image)
        return quoin_launch_plan_image(plan, index);
    const quoin_layout *layout = quoin_arg_layout(arg);
    if (layout && layout->type && parameter->type && !QUOIN_SAME(layout->type, parameter->type))
        return INVALID("parameter '%s' points to %s, but was given a tensor of %s", parameter->name,
                       quoin_type_name((quoin_type)parameter->type), quoin_type_name(layout->type));
    if (!(parameter->layout_offset | parameter->matrices_offset))
        return NULL;
    if (layout && layout->element_size != parameter->size)
        return INVALID("its elements have %u bytes, but the tensor's have %zu", parameter->size,
                       layout->element_size);
    return parameter->matrices_offset ? quoin_launch_plan_windows(plan, index) : NULL;
}

static quoin_error *plan_native(quoin_launch_plan *plan, size_t index) {
    const quoin_arg *arg = &plan->desc->args[index];
    const quoin_backend_info *limits = &plan->device->limits;
    if (arg->kind == QUOIN_ARG_LOCAL)
        return plan_local(plan, arg->size);
    if (arg->kind == QUOIN_ARG_SAMPLER)
        return INVALID("a native kernel cannot take a sampler");
    quoin_native_field field =
        quoin_arg_native_field(arg, plan->native_bytes, plan->native_bindings);
    plan->native_bytes = field.offset + field.size;
    plan->native_bindings += field.binding >= 0;
    plan->native_fields++;
    if ((arg->kind == QUOIN_ARG_BYTES && arg->size > limits->max_argument_bytes) ||
        plan->native_bytes > limits->max_argument_bytes ||
        plan->native_bindings > limits->max_bindings)
        return quoin_error_create(QUOIN_RESOURCE_LIMIT,
                                  "the device takes at most %u bytes of arguments and %u buffers",
                                  limits->max_argument_bytes, limits->max_bindings);
    if (quoin_arg_is_buffer(arg))
        return plan_buffer(plan, index, arg->role ? arg->role : QUOIN_ROLE_INOUT);
    return arg->kind == QUOIN_ARG_SCALAR ? plan_scalar(plan, index, arg->type) : NULL;
}

static quoin_error *about_argument(const quoin_launch_plan *plan, size_t index,
                                   quoin_error *error) {
    const quoin_manifest *manifest = plan->kernel->manifest;
    if (!manifest)
        return quoin_error_wrap(error, "passing argument %zu", index);
    return quoin_error_wrap(error, "passing argument %zu, parameter '%s' of type %s", index,
                            manifest->parameters[index].name,
                            manifest->parameters[index].type_name);
}

static quoin_error *plan_indirect(quoin_launch_plan *plan) {
    const size_t size = QUOIN_INDIRECT_BYTES;
    const quoin_buffer *counts = plan->desc->indirect;
    quoin_error *error = quoin_buffer_check_use(counts, plan->device, false);
    if (!error && counts->span < size)
        error = INVALID("they take %zu bytes, but the buffer has %zu", size, counts->span);
    if (error)
        return quoin_error_wrap(error, "finding the indirect group counts");
    plan->accesses[plan->access_count++] =
        quoin_storage_access(counts->storage, counts->offset, size, QUOIN_ACCESS_READ);
    return NULL;
}

static quoin_error *check_count(const quoin_launch_plan *plan) {
    const quoin_manifest *manifest = plan->kernel->manifest;
    size_t count = plan->desc->arg_count;
    if (count && !plan->desc->args)
        return INVALID("arg_count is %zu, but args is NULL", count);
    if (manifest && count < manifest->parameter_count)
        return INVALID("it takes %u arguments, but was given %zu: parameter '%s' has none",
                       manifest->parameter_count, count, manifest->parameters[count].name);
    if (manifest && count > manifest->parameter_count)
        return INVALID("it takes %u arguments, but was given %zu", manifest->parameter_count,
                       count);
    if (count > QUOIN_MAX_ARGUMENTS)
        return quoin_error_create(QUOIN_RESOURCE_LIMIT, "it has %zu arguments; the limit is %d",
                                  count, QUOIN_MAX_ARGUMENTS);
    return NULL;
}

quoin_error *quoin_launch_plan_arguments(quoin_launch_plan *plan) {
    plan->access_count = plan->local_bytes = 0;
    plan->native_bytes = plan->native_bindings = plan->native_fields = plan->argument_flags = 0;
    plan->format_count = 0;
    memset(plan->variant.formats, 0, sizeof plan->variant.formats);
    quoin_error *error = check_count(plan);
    if (error)
        return error;
    for (size_t i = 0; i < plan->desc->arg_count; i++) {
        error = check_form(&plan->desc->args[i]);
        if (!error)
            error = plan->kernel->manifest ? plan_parameter(plan, i) : plan_native(plan, i);
        if (error)
            return about_argument(plan, i, error);
    }
    /* These flags would give any other target more variants with the same code. */
    if (plan->argument_flags & QUOIN_VARIANT_ALIASED &&
        plan->device->limits.target.kind == QUOIN_TARGET_KIND_METAL)
        plan->argument_flags |= quoin_launch_overlap_flags(plan);
    return plan->desc->indirect ? plan_indirect(plan) : NULL;
}

QUOIN_LOCKED static quoin_error *check_native(const quoin_launch_plan *plan) {
    quoin_native_field fields[QUOIN_MAX_ARGUMENTS];
    quoin_region bindings[QUOIN_MAX_ARGUMENTS];
    quoin_dispatch dispatch = {.pipeline = plan->pipeline,
                               .local_bytes = (uint32_t)plan->local_bytes,
                               .bindings = bindings,
                               .fields = fields};
    for (size_t i = 0; i < plan->desc->arg_count; i++) {
        const quoin_arg *arg = &plan->desc->args[i];
        if (arg->kind == QUOIN_ARG_LOCAL)
            continue;
        quoin_native_field field = quoin_arg_native_field(arg, 0, dispatch.binding_count);
        fields[dispatch.field_count++] = field;
        if (field.binding >= 0)
            bindings[dispatch.binding_count++] = quoin_arg_region(arg);
    }
    return plan->device->ops->check_native(plan->device->native, &dispatch);
}

quoin_error *quoin_launch_check_addresses(const void *context) {
    const quoin_launch_plan *plan = context;
    const quoin_manifest *manifest = plan->kernel->manifest;
    for (size_t i = 0; i < plan->access_count; i++) {
        const quoin_access *access = &plan->accesses[i];
        const quoin_storage *storage = quoin_storage_of(access->tracker);
        uint32_t alignment = access->parameter < 0 ? sizeof(uint32_t)
                             : manifest ? manifest->parameters[access->parameter].alignment
                                        : 1;
        if (!((storage->page->address + storage->offset + access->begin) & (alignment - 1)))
            continue;
        quoin_error *error =
            INVALID("it must be aligned to %u bytes, which byte %zu of " QUOIN_NAMED " is not",
                    alignment, access->begin, QUOIN_NAME_OF(storage));
        return access->parameter < 0 ? quoin_error_wrap(error, "finding the indirect group counts")
                                     : about_argument(plan, (size_t)access->parameter, error);
    }
    return !manifest && plan->device->ops->check_native ? check_native(plan) : NULL;
}
