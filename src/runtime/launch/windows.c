#include "runtime/launch/windows.h"

typedef enum outcome { STACKED, NO_MATRIX, TOO_LARGE, TOO_MANY_STRIDES } outcome;

/* Merges the axes before the last two, from the innermost outward. */
static outcome merge_layers(const quoin_layout *layout, quoin_abi_matrices *stack) {
    uint64_t *count = &stack->inner, *stride = &stack->inner_stride;
    for (size_t axis = layout->rank - 2; axis-- > 0;) {
        uint64_t extent = layout->shape[axis];
        if (extent == 1)
            continue;
        if (stack->inner * stack->outer * extent > QUOIN_ABI_MAX_EXTENT)
            return TOO_LARGE;
        if (*count > 1 && layout->strides[axis] != *count * *stride) {
            if (count == &stack->outer)
                return TOO_MANY_STRIDES;
            count = &stack->outer;
            stride = &stack->outer_stride;
        }
        if (*count == 1)
            *stride = layout->strides[axis];
        *count *= extent;
    }
    return STACKED;
}

/* Always fills the stack. On failure it has no layers (`outer` is 0), as for an empty tensor, so a
 * caller that reports no error can ignore the outcome. */
static outcome stack_matrices(const quoin_layout *layout, quoin_abi_matrices *stack) {
    *stack = (quoin_abi_matrices){.inner = 1};
    if (!layout || layout->rank < 2)
        return NO_MATRIX;
    for (size_t axis = 0; axis < layout->rank; axis++)
        if (!layout->shape[axis])
            return STACKED;
    for (size_t axis = 0; axis < layout->rank; axis++)
        if (layout->shape[axis] > QUOIN_ABI_MAX_EXTENT)
            return TOO_LARGE;
    const size_t *shape = layout->shape + layout->rank - 2;
    const size_t *strides = layout->strides + layout->rank - 2;
    /* The stride of an axis of one element means nothing, so it gets the one that is fastest. */
    quoin_abi_matrices found = {.rows = shape[0],
                                .columns = shape[1],
                                .inner = 1,
                                .outer = 1,
                                .row_stride = shape[0] > 1 ? strides[0] : 0,
                                .column_stride = shape[1] > 1 ? strides[1] : 1};
    outcome result = merge_layers(layout, &found);
    if (result == STACKED)
        *stack = found;
    return result;
}

void quoin_launch_pack_matrices(quoin_abi_matrices *packed, const quoin_arg *arg) {
    /* This fails only for windows that the kernel's description lacks, whose code never runs. */
    stack_matrices(quoin_arg_layout(arg), packed);
    uint64_t bits = 0;
    while (UINT64_C(1) << bits < packed->inner)
        bits++;
    packed->shift = 31 + bits;
    packed->multiplier = ((UINT64_C(1) << packed->shift) + packed->inner - 1) / packed->inner;
}

enum { MAP_ALIGNMENT = 16 };

static bool suits_map(uint64_t extent, uint64_t stride, size_t element_size) {
    uint64_t bytes = stride * element_size;
    return extent == 1 || (bytes && bytes % MAP_ALIGNMENT == 0 && bytes < UINT64_C(1) << 40);
}

static bool can_be_mapped(const quoin_arg *arg, const quoin_abi_matrices *stack, size_t size) {
    return stack->outer && stack->column_stride == 1 && quoin_arg_alignment(arg) >= MAP_ALIGNMENT &&
           suits_map(stack->rows, stack->row_stride, size) &&
           suits_map(stack->inner, stack->inner_stride, size) &&
           suits_map(stack->outer, stack->outer_stride, size);
}

bool quoin_launch_suits_maps(const quoin_launch_plan *plan) {
    const quoin_manifest *manifest = plan->pipeline->manifest;
    for (uint32_t i = 0; i < manifest->map_count; i++) {
        uint32_t index = manifest->maps[i].parameter;
        const quoin_abi_parameter *described = &plan->kernel->manifest->parameters[index];
        /* Had this one been unsuitable, quoin_launch_plan_windows would have ruled out maps. */
        if (described->matrices_offset && described->role == QUOIN_ABI_READ)
            continue;
        /* A map needs an address, and the launch holds no buffer for a parameter with no role. */
        if (!described->role)
            return false;
        const quoin_arg *arg = &plan->desc->args[index];
        quoin_abi_matrices stack;
        stack_matrices(quoin_arg_layout(arg), &stack); /* a failure leaves no layers to map */
        if (!can_be_mapped(arg, &stack, described->size))
            return false;
    }
    return true;
}

static quoin_error *no_matrix(const quoin_arg *arg) {
    static const char needs[] = "it has windows, so it takes a whole tensor of two or more axes";
    const quoin_layout *layout = quoin_arg_layout(arg);
    if (layout)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "%s, but the tensor has %zu %s", needs,
                                  layout->rank, layout->rank == 1 ? "axis" : "axes");
    const char *given = "a plain buffer; quoin_buffer_tensor gives one a shape";
    if (arg->kind != QUOIN_ARG_BUFFER)
        given = arg->kind == QUOIN_ARG_NULL ? "a null pointer" : "a range of a buffer";
    return quoin_error_create(QUOIN_INVALID_ARGUMENT, "%s, but was given %s", needs, given);
}

quoin_error *quoin_launch_plan_windows(quoin_launch_plan *plan, size_t index) {
    const quoin_abi_parameter *parameter = &plan->kernel->manifest->parameters[index];
    const quoin_arg *arg = &plan->desc->args[index];
    quoin_abi_matrices stack;
    switch (stack_matrices(quoin_arg_layout(arg), &stack)) {
    case NO_MATRIX: return no_matrix(arg);
    case TOO_LARGE:
        return quoin_error_create(QUOIN_RESOURCE_LIMIT,
                                  "it has windows, so its rows, columns and layers have a limit of "
                                  "%d each",
                                  QUOIN_ABI_MAX_EXTENT);
    case TOO_MANY_STRIDES:
        return quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                  "it has windows, so the axes before its last two must merge into "
                                  "at most two that have a stride each");
    case STACKED: break;
    }
    if (plan->device->limits.target.features & QUOIN_TARGET_TENSOR_MAPS &&
        parameter->role == QUOIN_ABI_READ && !can_be_mapped(arg, &stack, parameter->size))
        plan->argument_flags |= QUOIN_VARIANT_UNMAPPED;
    return NULL;
}
