#include "runtime/launch/pack.h"

#include <string.h>

#include "runtime/launch/windows.h"
#include "runtime/resource/image.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a scalar's low bytes come first");

static uint64_t region_address(quoin_region region) {
    return region.page ? region.page->address + region.offset : 0;
}

static void pack_value(const quoin_launch_plan *plan, size_t index, char *to, size_t size) {
    const quoin_arg *arg = &plan->desc->args[index];
    if (arg->kind == QUOIN_ARG_BYTES)
        memcpy(to, arg->data, size);
    else if (size == sizeof(uint32_t)) /* the usual size, without a call */
        memcpy(to, &plan->scalars[index], sizeof(uint32_t));
    else
        memcpy(to, &plan->scalars[index], size);
}

void quoin_launch_pack_layout(quoin_abi_layout *packed, const quoin_layout *layout,
                              uint64_t length) {
    packed->rank = layout ? layout->rank : 1;
    packed->length = 1;
    for (size_t axis = 0; axis < QUOIN_ABI_MAX_RANK; axis++) {
        bool inside = axis < packed->rank;
        packed->shape[axis] = !inside ? 1 : layout ? layout->shape[axis] : length;
        packed->strides[axis] = !inside ? 0 : layout ? layout->strides[axis] : 1;
        packed->length *= packed->shape[axis];
    }
}

QUOIN_LOCKED static void pack_parameters(const quoin_launch_plan *plan, char *block,
                                         quoin_region *bindings) {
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
            quoin_region region = quoin_arg_region(arg);
            span = (quoin_abi_span){region_address(region), region.size};
            /* The launch holds only the buffers that the kernel's description uses. A variant may
             * still name another, in code that never runs. */
            bool is_held = plan->kernel->manifest->parameters[i].role;
            if (parameter->role)
                bindings[parameter->binding] = is_held ? region : (quoin_region){0};
            if (parameter->role && !is_held)
                ((quoin_abi_header *)block)->flags |= QUOIN_ABI_NO_PREFETCH;
        }
        memcpy(block + parameter->offset, &span, sizeof span);
        if (parameter->image)
            memcpy(block + parameter->offset + sizeof span, &arg->buffer->image->packed,
                   sizeof(quoin_abi_image));
        if (parameter->layout_offset)
            quoin_launch_pack_layout((quoin_abi_layout *)(block + parameter->layout_offset),
                                     quoin_arg_layout(arg), span.size / parameter->size);
        if (parameter->matrices_offset)
            quoin_launch_pack_matrices((quoin_abi_matrices *)(block + parameter->matrices_offset),
                                       arg);
    }
}

QUOIN_LOCKED static void pack_native(const quoin_launch_plan *plan, char *block,
                                     quoin_region *bindings, quoin_native_field *fields) {
    uint32_t used = 0, binding_count = 0;
    for (size_t i = 0; i < plan->desc->arg_count; i++) {
        const quoin_arg *arg = &plan->desc->args[i];
        if (arg->kind == QUOIN_ARG_LOCAL)
            continue;
        quoin_native_field field = *fields++ = quoin_arg_native_field(arg, used, binding_count);
        used = field.offset + field.size;
        if (field.binding < 0) {
            pack_value(plan, i, block + field.offset, field.size);
        } else {
            bindings[binding_count] = quoin_arg_region(arg);
            uint64_t address = region_address(bindings[binding_count++]);
            memcpy(block + field.offset, &address, sizeof address);
        }
    }
}

static uint32_t block_bytes(const quoin_launch_plan *plan) {
    const quoin_manifest *manifest = plan->pipeline->manifest;
    return manifest ? manifest->argument_bytes
                    : (uint32_t)quoin_align_up(plan->native_bytes, QUOIN_ABI_BLOCK_ALIGNMENT);
}

static uint32_t binding_count(const quoin_launch_plan *plan) {
    const quoin_manifest *manifest = plan->pipeline->manifest;
    return manifest ? manifest->binding_count : plan->native_bindings;
}

size_t quoin_launch_arena_bytes(const quoin_launch_plan *plan) {
    return block_bytes(plan) + binding_count(plan) * sizeof(quoin_region) +
           plan->native_fields * sizeof(quoin_native_field);
}

void quoin_launch_pack(const void *context, const quoin_slot *slot) {
    const quoin_launch_plan *plan = context;
    const quoin_manifest *manifest = plan->pipeline->manifest;
    const quoin_buffer *counts = plan->desc->indirect;
    char *block = slot->arena;
    quoin_region *bindings = (quoin_region *)(block + block_bytes(plan));
    quoin_native_field *fields = (quoin_native_field *)(bindings + binding_count(plan));

    quoin_dispatch *dispatch = &slot->command->dispatch;
    slot->command->kind = QUOIN_COMMAND_DISPATCH;
    dispatch->pipeline = plan->pipeline;
    memcpy(dispatch->groups, plan->header.groups, sizeof dispatch->groups);
    memcpy(dispatch->group_size, plan->variant.group_size, sizeof dispatch->group_size);
    dispatch->local_bytes = (uint32_t)plan->local_bytes;
    dispatch->is_lengthy = plan->is_lengthy;
    dispatch->argument_bytes = block_bytes(plan);
    dispatch->binding_count = binding_count(plan);
    dispatch->field_count = plan->native_fields;
    dispatch->arguments = block;
    dispatch->bindings = bindings;
    dispatch->fields = manifest ? NULL : fields;
    dispatch->fault = slot->fault;
    dispatch->control = (quoin_region){0};
    dispatch->print = slot->print;
    dispatch->indirect =
        counts ? quoin_storage_region(counts->storage, counts->offset, QUOIN_INDIRECT_BYTES)
               : (quoin_region){0};

    /* Padding is zeroed too, so that a back end can compare blocks as bytes. */
    memset(block, 0, dispatch->argument_bytes);
    if (!manifest) {
        pack_native(plan, block, bindings, fields);
        return;
    }
    quoin_abi_header *header = (quoin_abi_header *)block;
    memcpy(header, &plan->header, offsetof(quoin_abi_header, fault)); /* the grid */
    header->fault = region_address(dispatch->fault);
    header->print = region_address(dispatch->print);
    header->indirect = region_address(dispatch->indirect);
    pack_parameters(plan, block, bindings);
}
