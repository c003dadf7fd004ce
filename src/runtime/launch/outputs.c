#include "runtime/launch/outputs.h"

#include "runtime/launch/arg.h"
#include "runtime/program/kernel.h"

/* Whether the arguments line up with the parameters well enough to tell which are the outputs. */
static bool outputs_are_evident(const quoin_manifest *manifest, const quoin_launch_desc *desc) {
    for (size_t i = 0; i < manifest->parameter_count; i++)
        if (manifest->parameters[i].role & QUOIN_ABI_WRITTEN &&
            manifest->parameters[i].kind == QUOIN_ABI_GLOBAL &&
            (i >= desc->arg_count ||
             !(quoin_arg_is_buffer(&desc->args[i]) || desc->args[i].kind == QUOIN_ARG_NULL)))
            return false;
    return true;
}

static bool may_be_output(const quoin_manifest *manifest, const quoin_arg *arg, size_t index) {
    if (!manifest || index >= manifest->parameter_count)
        return arg->role != QUOIN_ROLE_IN;
    return manifest->parameters[index].role & QUOIN_ABI_WRITTEN || arg->role == QUOIN_ROLE_OUT;
}

void quoin_launch_fail_outputs(const quoin_kernel *kernel, const quoin_launch_desc *desc,
                               quoin_failure *failure) {
    const quoin_manifest *manifest = kernel ? kernel->manifest : NULL;
    if (!desc->args)
        return;
    if (manifest && !outputs_are_evident(manifest, desc))
        manifest = NULL;
    for (size_t i = 0; i < desc->arg_count; i++) {
        const quoin_arg *arg = &desc->args[i];
        const quoin_buffer *buffer = arg->buffer;
        if (!quoin_arg_is_buffer(arg) || !buffer || buffer->error ||
            !may_be_output(manifest, arg, i))
            continue;
        size_t begin = 0, size = buffer->span;
        if (arg->kind == QUOIN_ARG_RANGE) {
            begin = QUOIN_MIN(arg->offset, size);
            size = QUOIN_MIN(arg->size, size - begin);
        }
        quoin_device *device = buffer->storage->tracker.device;
        if (quoin_device_is_inherited(device))
            continue;
        quoin_device_lock(device);
        quoin_tracker_fail(&buffer->storage->tracker, buffer->offset + begin,
                           buffer->offset + begin + size, failure);
        quoin_device_unlock(device);
    }
}
