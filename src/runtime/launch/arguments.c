/* arguments.c: checks a launch's arguments against the manifest, and packs them. */
#include <string.h>

#include "runtime/launch/launch.h"
#include "runtime/resource/runs.h"

#define INVALID(...) quoin_error_create(QUOIN_INVALID_ARGUMENT, __VA_ARGS__)

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a scalar's low bytes come first");

/* ---- Checking ---- */

static quoin_error *mismatch(const quoin_arg *arg, const char *wanted) {
    static const char *const kinds[] = {"a null pointer", "a buffer", "a range of a buffer",
                                        "a scalar",       "bytes",    "local memory"};
    if (arg->kind == QUOIN_ARG_SCALAR)
        return INVALID("it takes %s, but was given a scalar of type %s", wanted,
                       quoin_type_name(arg->type));
    return INVALID("it takes %s, but was given %s", wanted, kinds[arg->kind]);
}

static quoin_error *check_form(const quoin_arg *arg) {
    if (arg->reserved[0])
        return QUOIN_CHECK_RESERVED(arg, "quoin_arg");
    if (arg->kind > QUOIN_ARG_LOCAL || arg->role > QUOIN_ROLE_INOUT ||
        (arg->kind == QUOIN_ARG_SCALAR && !quoin_scalar_size(arg->type)))
        return INVALID("its kind, type or role is unknown");
    if (arg->role && !quoin_arg_is_buffer(arg) && arg->kind != QUOIN_ARG_NULL)
        return INVALID("only a buffer or a range can have a role");
    if (arg->kind == QUOIN_ARG_BYTES && (!arg->data || !arg->size))
        return INVALID("it was given no bytes");
    return NULL;
}

static quoin_error *check_buffer(const quoin_plan *plan, const quoin_buffer *buffer) {
    if (!buffer)
        return quoin_error_wrap(quoin_error_no_memory(),
                                "a NULL buffer stands for one that could not be made; a null "
                                "pointer is quoin_null()");
    if (buffer->error)
        return quoin_error_retain(buffer->error);
    if (buffer->storage->device != plan->device)
        return INVALID(QUOIN_NAMED " belongs to another device", QUOIN_NAME_OF(buffer->storage));
    return NULL;
}

static quoin_error *plan_buffer(quoin_plan *plan, size_t index, uint32_t role) {
    const quoin_arg *arg = &plan->desc->args[index];
    const quoin_buffer *buffer = arg->buffer;
    quoin_error *error = check_buffer(plan, buffer);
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
    if (role & QUOIN_ROLE_OUT && storage->read_only)
        return INVALID(QUOIN_NAMED " is read-only, but may be written", QUOIN_NAME_OF(storage));

    size_t begin = quoin_arg_begin(arg), size = quoin_arg_size(arg);
    if (size > INT32_MAX)
        plan->argument_flags |= QUOIN_VARIANT_LARGE;
    if (!role || !size)
        return NULL;
    if (arg->role == QUOIN_ROLE_OUT) {
        const quoin_layout *layout = quoin_arg_layout(arg);
        if (!layout || (buffer->size == size && !quoin_layout_may_overlap(layout)))
            role |= QUOIN_ACCESS_HEAL;
        else
            plan->heals_tensor = true;
    }
    for (size_t i = 0; i < plan->access_count; i++) {
        const quoin_access *other = &plan->accesses[i];
        if (other->storage == storage && (other->mode | role) & QUOIN_ACCESS_WRITE &&
            other->begin < begin + size && begin < other->end)
            plan->argument_flags |= QUOIN_VARIANT_ALIASED;
    }
    plan->accesses[plan->access_count++] =
        (quoin_access){storage, begin, begin + size, role, (int32_t)index};
    return NULL;
}

static quoin_error *plan_local(quoin_plan *plan, size_t size) {
    if (size > plan->device->limits.max_local_bytes)
        return quoin_error_create(QUOIN_RESOURCE_LIMIT,
                                  "it asks for %zu bytes of local memory; the device has %llu",
                                  size, (unsigned long long)plan->device->limits.max_local_bytes);
    plan->local_bytes = quoin_align_up(plan->local_bytes, QUOIN_ABI_LOCAL_ALIGNMENT) + size;
    return NULL;
}

static quoin_error *plan_scalar(quoin_plan *plan, size_t index, quoin_type type) {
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

static quoin_error *plan_parameter(quoin_plan *plan, size_t index) {
    const quoin_abi_parameter *parameter = &plan->kernel->manifest->parameters[index];
    const quoin_arg *arg = &plan->desc->args[index];
    if (parameter->kind == QUOIN_ABI_LOCAL)
        return arg->kind == QUOIN_ARG_LOCAL ? plan_local(plan, arg->size)
                                            : mismatch(arg, "local memory, from quoin_local");
    if (parameter->kind == QUOIN_ABI_VALUE) {
        bool scalar = parameter->lanes == 1 && parameter->type != QUOIN_ABI_OTHER;
        if (arg->kind == QUOIN_ARG_SCALAR && scalar)
            return plan_scalar(plan, index, (quoin_type)parameter->type);
        if (arg->kind != QUOIN_ARG_BYTES)
            return mismatch(arg, scalar ? "a scalar" : "a value, from quoin_bytes");
        return arg->size == parameter->size
                   ? NULL
                   : INVALID("it takes %u bytes, but was given %zu", parameter->size, arg->size);
    }
    if (!quoin_arg_is_buffer(arg))
        return arg->kind == QUOIN_ARG_NULL ? NULL : mismatch(arg, "a buffer");
    quoin_error *error = plan_buffer(plan, index, parameter->role);
    const quoin_layout *layout = error ? NULL : quoin_arg_layout(arg);
    if (layout && parameter->layout_offset && layout->element_size != parameter->size)
        return INVALID("its elements have %u bytes, but the tensor's have %zu", parameter->size,
                       layout->element_size);
    return error;
}

/* Where an argument of a native kernel goes, after `used` bytes. Bytes get the strictest alignment
 * that their size allows. */
static quoin_native_field native_field(const quoin_arg *arg, uint32_t used, uint32_t bindings) {
    bool value = arg->kind == QUOIN_ARG_SCALAR || arg->kind == QUOIN_ARG_BYTES;
    uint32_t size = !value                         ? sizeof(uint64_t)
                    : arg->kind == QUOIN_ARG_BYTES ? (uint32_t)arg->size
                                                   : quoin_scalar_size(arg->type);
    uint32_t alignment = QUOIN_MIN(size & (0 - size), QUOIN_ABI_BLOCK_ALIGNMENT);
    return (quoin_native_field){(uint32_t)quoin_align_up(used, alignment), size,
                                value ? -1 : (int32_t)bindings};
}

static quoin_error *plan_native(quoin_plan *plan, size_t index) {
    const quoin_arg *arg = &plan->desc->args[index];
    const quoin_backend_info *limits = &plan->device->limits;
    if (arg->kind == QUOIN_ARG_LOCAL)
        return plan_local(plan, arg->size);
    quoin_native_field field = native_field(arg, plan->native_bytes, plan->native_bindings);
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

static quoin_error *about_argument(const quoin_plan *plan, size_t index, quoin_error *error) {
    const quoin_manifest *manifest = plan->kernel->manifest;
    if (!manifest)
        return quoin_error_wrap(error, "passing argument %zu", index);
    return quoin_error_wrap(error, "passing argument %zu, parameter '%s' of type %s", index,
                            manifest->parameters[index].name,
                            manifest->parameters[index].type_name);
}

static quoin_error *plan_indirect(quoin_plan *plan) {
    const size_t size = 3 * sizeof(uint32_t);
    const quoin_buffer *counts = plan->desc->indirect;
    quoin_error *error = check_buffer(plan, counts);
    if (!error && counts->span < size)
        error = INVALID("they take %zu bytes, but the buffer has %zu", size, counts->span);
    if (error)
        return quoin_error_wrap(error, "finding the indirect group counts");
    plan->accesses[plan->access_count++] = (quoin_access){
        counts->storage, counts->offset, counts->offset + size, QUOIN_ACCESS_READ, -1};
    return NULL;
}

static quoin_error *check_count(const quoin_plan *plan) {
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

quoin_error *quoin_plan_arguments(quoin_plan *plan) {
    plan->access_count = plan->local_bytes = 0;
    plan->native_bytes = plan->native_bindings = plan->native_fields = plan->argument_flags = 0;
    plan->heals_tensor = false;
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
    return plan->desc->indirect ? plan_indirect(plan) : NULL;
}

static quoin_region arg_region(const quoin_arg *arg) {
    if (!quoin_arg_is_buffer(arg) || !quoin_arg_size(arg))
        return (quoin_region){0};
    return quoin_storage_region(arg->buffer->storage, quoin_arg_begin(arg), quoin_arg_size(arg));
}

static quoin_error *check_native(const quoin_plan *plan) {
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
        quoin_native_field field = native_field(arg, 0, dispatch.binding_count);
        fields[dispatch.field_count++] = field;
        if (field.binding >= 0)
            bindings[dispatch.binding_count++] = arg_region(arg);
    }
    return plan->device->ops->check_native(plan->device->native, &dispatch);
}

quoin_error *quoin_plan_check_alignment(const quoin_plan *plan) {
    const quoin_manifest *manifest = plan->kernel->manifest;
    for (size_t i = 0; i < plan->access_count; i++) {
        const quoin_access *access = &plan->accesses[i];
        const quoin_storage *storage = access->storage;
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

/* ---- Packing ---- */

static uint64_t region_address(quoin_region region) {
    return region.page ? region.page->address + region.offset : 0;
}

static void pack_value(const quoin_plan *plan, size_t index, char *to, size_t size) {
    const quoin_arg *arg = &plan->desc->args[index];
    if (arg->kind == QUOIN_ARG_BYTES)
        memcpy(to, arg->data, size);
    else if (size == sizeof(uint32_t)) /* the usual size, without a call */
        memcpy(to, &plan->scalars[index], sizeof(uint32_t));
    else
        memcpy(to, &plan->scalars[index], size);
}

static void pack_layout(quoin_abi_layout *packed, const quoin_layout *layout, uint64_t length) {
    packed->rank = layout ? layout->rank : 1;
    packed->length = 1;
    for (size_t axis = 0; axis < QUOIN_ABI_MAX_RANK; axis++) {
        bool inside = axis < packed->rank;
        packed->shape[axis] = !inside ? 1 : layout ? layout->shape[axis] : length;
        packed->strides[axis] = !inside ? 0 : layout ? layout->strides[axis] : 1;
        packed->length *= packed->shape[axis];
    }
}

static void pack_parameters(const quoin_plan *plan, char *block, quoin_region *bindings) {
    const quoin_manifest *manifest = plan->pipeline->manifest;
    uint64_t local_bytes = 0;
    for (size_t i = 0; i < manifest->parameter_count; i++) {
        const quoin_abi_parameter *parameter = &manifest->parameters[i];
        const quoin_arg *arg = &plan->desc->args[i];
        if (parameter->kind == QUOIN_ABI_VALUE) {
            pack_value(plan, i, block + parameter->offset, parameter->size);
            continue;
        }
        quoin_abi_span span;
        if (parameter->kind == QUOIN_ABI_LOCAL) {
            span =
                (quoin_abi_span){quoin_align_up(local_bytes, QUOIN_ABI_LOCAL_ALIGNMENT), arg->size};
            local_bytes = span.address + span.size;
        } else {
            quoin_region region = arg_region(arg);
            span = (quoin_abi_span){region_address(region), region.size};
            if (parameter->role)
                bindings[parameter->binding] = region;
        }
        memcpy(block + parameter->offset, &span, sizeof span);
        if (parameter->layout_offset)
            pack_layout((quoin_abi_layout *)(block + parameter->layout_offset),
                        quoin_arg_layout(arg), span.size / parameter->size);
    }
}

static void pack_native(const quoin_plan *plan, char *block, quoin_region *bindings,
                        quoin_native_field *fields) {
    uint32_t used = 0, binding_count = 0;
    for (size_t i = 0; i < plan->desc->arg_count; i++) {
        const quoin_arg *arg = &plan->desc->args[i];
        if (arg->kind == QUOIN_ARG_LOCAL)
            continue;
        quoin_native_field field = *fields++ = native_field(arg, used, binding_count);
        used = field.offset + field.size;
        if (field.binding < 0) {
            pack_value(plan, i, block + field.offset, field.size);
        } else {
            bindings[binding_count] = arg_region(arg);
            uint64_t address = region_address(bindings[binding_count++]);
            memcpy(block + field.offset, &address, sizeof address);
        }
    }
}

static uint32_t block_bytes(const quoin_plan *plan) {
    const quoin_manifest *manifest = plan->pipeline->manifest;
    return manifest ? manifest->argument_bytes
                    : (uint32_t)quoin_align_up(plan->native_bytes, QUOIN_ABI_BLOCK_ALIGNMENT);
}

static uint32_t binding_count(const quoin_plan *plan) {
    const quoin_manifest *manifest = plan->pipeline->manifest;
    return manifest ? manifest->binding_count : plan->native_bindings;
}

size_t quoin_plan_room(const quoin_plan *plan) {
    return block_bytes(plan) + binding_count(plan) * sizeof(quoin_region) +
           plan->native_fields * sizeof(quoin_native_field);
}

void quoin_plan_pack(const quoin_plan *plan, const quoin_slot *slot, quoin_region print) {
    const quoin_manifest *manifest = plan->pipeline->manifest;
    const quoin_buffer *counts = plan->desc->indirect;
    char *block = slot->room;
    quoin_region *bindings = (quoin_region *)(block + block_bytes(plan));
    quoin_native_field *fields = (quoin_native_field *)(bindings + binding_count(plan));

    quoin_dispatch *dispatch = &slot->command->dispatch;
    slot->command->kind = QUOIN_COMMAND_DISPATCH;
    dispatch->pipeline = plan->pipeline;
    memcpy(dispatch->groups, plan->header.groups, sizeof dispatch->groups);
    memcpy(dispatch->group_size, plan->variant.group_size, sizeof dispatch->group_size);
    dispatch->local_bytes = (uint32_t)plan->local_bytes;
    dispatch->argument_bytes = block_bytes(plan);
    dispatch->binding_count = binding_count(plan);
    dispatch->field_count = plan->native_fields;
    dispatch->arguments = block;
    dispatch->bindings = bindings;
    dispatch->fields = manifest ? NULL : fields;
    dispatch->fault =
        counts || (manifest && manifest->site_count) ? slot->fault : (quoin_region){0};
    dispatch->print = print;
    dispatch->indirect =
        counts ? quoin_storage_region(counts->storage, counts->offset, 3 * sizeof(uint32_t))
               : (quoin_region){0};

    /* Padding too is defined, so that a back end can compare blocks as bytes. */
    memset(block, 0, dispatch->argument_bytes);
    if (!manifest) {
        pack_native(plan, block, bindings, fields);
        return;
    }
    quoin_abi_header *header = (quoin_abi_header *)block;
    *header = plan->header;
    header->fault = region_address(dispatch->fault);
    header->print = region_address(dispatch->print);
    header->indirect = region_address(dispatch->indirect);
    header->unused = 0;
    pack_parameters(plan, block, bindings);
}
