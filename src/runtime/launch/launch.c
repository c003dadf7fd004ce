/* launch.c: check the arguments, find the pipeline, check the inputs for failures, order the launch
 * after other streams, and append it to the batch. */
#include "runtime/launch/launch.h"

#include "runtime/resource/runs.h"
#include "runtime/sched/record.h"
#include "runtime/stream/stream.h"

/* ---- Before the lock ---- */

static quoin_error *check_call(const quoin_plan *plan) {
    const quoin_launch_desc *desc = plan->desc;
    if (!plan->device || !plan->kernel)
        return quoin_error_no_memory();
    if (plan->kernel->error)
        return quoin_error_retain(plan->kernel->error);
    if (plan->kernel->device != plan->device)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "it belongs to another device");
    if (desc->flags & ~(uint32_t)QUOIN_LAUNCH_REFUSE)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "the flags %#x are unknown", desc->flags);
    return QUOIN_CHECK_RESERVED(desc, "quoin_launch_desc");
}

static quoin_error *check_local_memory(const quoin_plan *plan, uint64_t static_bytes) {
    const char *largest = plan->kernel->manifest ? plan->kernel->manifest->largest_local : NULL;
    uint64_t needed = static_bytes + plan->local_bytes;
    if (needed <= plan->device->limits.max_local_bytes)
        return NULL;
    return quoin_error_create(
        QUOIN_RESOURCE_LIMIT, "it needs %llu bytes of local memory; the device has %llu%s%s",
        (unsigned long long)needed, (unsigned long long)plan->device->limits.max_local_bytes,
        largest ? ", and the largest variable is " : "", largest ? largest : "");
}

/* A pipeline may allow smaller groups than its device. Then a size of Quoin's choosing shrinks. */
static quoin_error *find_pipeline(quoin_plan *plan) {
    const quoin_manifest *manifest = plan->kernel->manifest;
    for (uint32_t most_items = UINT32_MAX;;) {
        quoin_error *error = quoin_plan_grid(plan, most_items);
        if (!error && manifest)
            error = check_local_memory(plan, manifest->local_bytes);
        if (error || plan->empty)
            return error;
        error = quoin_kernel_pipeline(plan->kernel, &plan->variant, &plan->pipeline);
        if (error)
            return error;

        const uint32_t *size = plan->variant.group_size;
        uint32_t items = size[0] * size[1] * size[2];
        if (items <= plan->pipeline->max_group_items)
            return check_local_memory(plan, plan->pipeline->local_bytes);
        if (!plan->chosen || items == 1)
            return quoin_error_create(
                QUOIN_RESOURCE_LIMIT,
                "its group size is %u work-items; the device allows this kernel %u", items,
                plan->pipeline->max_group_items);
        most_items = items / 2;
    }
}

/* ---- A launch that cannot be made ---- */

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

/* Nothing about the arguments can be assumed here, not even their device. */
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
        quoin_device *device = buffer->storage->device;
        quoin_device_lock(device);
        quoin_storage_fail(buffer->storage, buffer->offset + begin, buffer->offset + begin + size,
                           ++device->place, failure);
        quoin_device_unlock(device);
    }
}

static quoin_code refuse(quoin_stream *stream, const quoin_plan *plan, quoin_error *error) {
    quoin_code code = quoin_error_code(error);
    if (plan->kernel)
        error = quoin_error_wrap(error, "launching kernel '%s'", plan->kernel->name);
    if (plan->desc->error)
        *plan->desc->error = quoin_error_retain(error);
    if (plan->desc->flags & QUOIN_LAUNCH_REFUSE) {
        quoin_error_release(error);
        return code;
    }
    quoin_failure *failure = quoin_stream_failure(stream, error);
    if (!stream || !stream->dry_run)
        quoin_launch_fail_outputs(plan->kernel, plan->desc, failure);
    quoin_stream_fail(stream, failure);
    return code;
}

/* ---- Locked ---- */

/* Waits for the first ticket in the launch's way. False, at once, if there is none. */
static bool await_ticket(const quoin_plan *plan) {
    for (size_t i = 0; i < plan->access_count; i++) {
        const quoin_access *access = &plan->accesses[i];
        quoin_storage *storage = access->storage;
        bool write = access->mode & QUOIN_ACCESS_WRITE;
        if (storage->writer || (write && storage->readers)) {
            quoin_ticket_take(storage, write, QUOIN_NEVER);
            quoin_ticket_return(storage, write);
            return true;
        }
    }
    return false;
}

/* The root cause's code if an input has failed, and the launch is skipped. */
static quoin_code skip_if_failed(quoin_queue *queue, const quoin_plan *plan) {
    const quoin_access *input = plan->accesses, *end = input + plan->access_count;
    quoin_failure *cause = NULL;
    for (; input < end; input++)
        if (input->storage->failures.count && input->mode & QUOIN_ACCESS_READ &&
            (cause = quoin_failures_find(&input->storage->failures, input->begin, input->end)))
            break;
    if (!cause)
        return QUOIN_OK;

    quoin_failure *failure = quoin_failure_of_skip(true, plan->kernel->name, input->storage, cause);
    uint64_t place = ++plan->device->place;
    for (const quoin_access *output = plan->accesses; output < end; output++)
        if (output->mode & QUOIN_ACCESS_WRITE)
            quoin_storage_fail(output->storage, output->begin, output->end, place, failure);
    quoin_windows_fail(queue, place, failure);
    if (plan->desc->error)
        *plan->desc->error = quoin_failure_tell(failure);
    quoin_code code = quoin_failure_code(failure);
    quoin_failure_release(failure);
    return code;
}

static void heal_tensors(const quoin_plan *plan) {
    for (size_t i = 0; i < plan->desc->arg_count; i++) {
        const quoin_arg *arg = &plan->desc->args[i];
        if (arg->role == QUOIN_ROLE_OUT && quoin_arg_layout(arg))
            quoin_buffer_heal(arg->buffer);
    }
}

static quoin_error *append(quoin_queue *queue, const quoin_plan *plan, bool prints) {
    quoin_piece print = {0};
    quoin_slot slot;
    quoin_error *error = prints ? quoin_staging_take(queue, QUOIN_PRINT_BYTES, &print) : NULL;
    if (!error)
        error = quoin_queue_reserve(queue, plan->kernel->name, plan->accesses, plan->access_count,
                                    quoin_plan_room(plan), &slot);
    if (error) {
        quoin_stage_drop(print.stage);
        return error;
    }
    if (prints) {
        quoin_record_start_print(print.region);
        slot.entry->stage = print.stage;
        queue->open->prints = true;
    }
    quoin_plan_pack(plan, &slot, print.region);
    if (plan->heals_tensor)
        heal_tensors(plan);
    plan->device->launches++;
    quoin_queue_commit(queue);
    return NULL;
}

/* Waits. Sets the code if the launch is skipped. */
static quoin_error *enqueue(const quoin_stream *stream, const quoin_plan *plan, quoin_code *code) {
    quoin_queue *queue = stream->queue;
    if (stream->dry_run)
        return quoin_plan_check_alignment(plan);
    bool prints = plan->pipeline->manifest && plan->pipeline->manifest->format_count;
    do {
        if (prints)
            quoin_staging_admit(queue);
        quoin_queue_admit(queue);
    } while (await_ticket(plan));

    quoin_error *error = quoin_plan_check_alignment(plan);
    if (error)
        return error;
    *code = skip_if_failed(queue, plan);
    return *code ? NULL : append(queue, plan, prints);
}

quoin_code quoin_launch(quoin_stream *stream, quoin_kernel *kernel, const quoin_launch_desc *desc) {
    static const quoin_launch_desc defaults;
    quoin_plan plan; /* large, so each step sets only what it must */
    plan.device = stream ? stream->device : NULL;
    plan.kernel = kernel;
    plan.desc = desc ? desc : &defaults;
    if (plan.desc->error)
        *plan.desc->error = NULL;

    quoin_code code = QUOIN_OK;
    quoin_error *error = check_call(&plan);
    if (!error)
        error = quoin_plan_arguments(&plan);
    if (!error)
        error = find_pipeline(&plan);
    if (!error && !plan.empty) {
        quoin_device_lock(plan.device);
        error = enqueue(stream, &plan, &code);
        quoin_device_unlock(plan.device);
    }
    return error ? refuse(stream, &plan, error) : code;
}
