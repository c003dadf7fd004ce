/* launch.c: check the arguments, find the pipeline, enqueue. Only the last step takes the lock. */
#include "backend/limits.h"
#include "runtime/core/reserved.h"
#include "runtime/launch/arguments.h"
#include "runtime/launch/grid.h"
#include "runtime/launch/images.h"
#include "runtime/launch/outputs.h"
#include "runtime/launch/pack.h"
#include "runtime/launch/prove.h"
#include "runtime/launch/windows.h"
#include "runtime/resource/failed_bytes.h"
#include "runtime/stream/stream.h"

static quoin_error *check_call(const quoin_launch_plan *plan) {
    const quoin_launch_desc *desc = plan->desc;
    if (!plan->device || !plan->kernel)
        return quoin_error_no_memory();
    if (plan->kernel->error)
        return quoin_error_retain(plan->kernel->error);
    if (quoin_device_is_inherited(plan->kernel->device))
        return quoin_inherited_error(plan->kernel->device);
    if (plan->kernel->device != plan->device)
        return quoin_device_is_inherited(plan->device)
                   ? quoin_inherited_error(plan->device)
                   : quoin_error_create(QUOIN_INVALID_ARGUMENT, "it belongs to another device");
    if (desc->flags & ~(uint32_t)QUOIN_LAUNCH_REFUSE)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "the flags %#x are unknown", desc->flags);
    return QUOIN_CHECK_RESERVED(desc, "quoin_launch_desc");
}

static quoin_error *check_local_memory(const quoin_launch_plan *plan, uint64_t static_bytes) {
    uint64_t bytes = static_bytes + plan->local_bytes;
    if (!bytes)
        return NULL;
    return quoin_limits_check_local(bytes, plan->device->limits.max_local_bytes,
                                    plan->kernel->manifest);
}

/* A pipeline may allow smaller groups than its device does. If Quoin chose the size, it then tries
 * again with half as many work-items. */
static quoin_error *find_pipeline(quoin_launch_plan *plan, quoin_wanted_code wanted) {
    const quoin_manifest *manifest = plan->kernel->manifest;
    for (uint32_t max_items = UINT32_MAX;;) {
        quoin_error *error = quoin_launch_plan_grid(plan, max_items);
        if (!error && manifest)
            error = check_local_memory(plan, manifest->local_bytes);
        if (error || plan->empty)
            return error;
        error = quoin_launch_plan_pipeline(plan, wanted);
        if (error)
            return error;
        if (manifest && plan->pipeline->manifest->map_count && !quoin_launch_suits_maps(plan)) {
            QUOIN_ASSERT(!(plan->argument_flags & QUOIN_VARIANT_UNMAPPED));
            plan->argument_flags |= QUOIN_VARIANT_UNMAPPED;
            continue;
        }

        uint64_t items = quoin_volume(plan->variant.group_size);
        if (items <= plan->pipeline->max_group_items)
            return check_local_memory(plan, plan->pipeline->local_bytes);
        if (!plan->group_size_chosen || items == 1)
            return quoin_limits_check_group(items, plan->pipeline->max_group_items);
        max_items = (uint32_t)(items / 2);
    }
}

/* So that a later launch of the same grid compiles nothing, whatever its arguments prove. Code that
 * passes a limit of the device is no error of this launch, which does not run it. */
static quoin_error *build_other_outcomes(quoin_launch_plan *plan) {
    static const quoin_wanted_code others[] = {QUOIN_WANTS_PROVED, QUOIN_WANTS_CHECKED};
    for (size_t i = 0; i < QUOIN_COUNT(others); i++) {
        quoin_error *error = find_pipeline(plan, others[i]);
        if (error && quoin_error_code(error) != QUOIN_RESOURCE_LIMIT)
            return error;
        quoin_error_release(error);
    }
    return find_pipeline(plan, QUOIN_WANTS_OWN);
}

QUOIN_LOCKED static void heal_elements(const void *context, const quoin_access *access) {
    const quoin_launch_plan *plan = context;
    quoin_buffer_heal(plan->desc->args[access->parameter].buffer);
}

QUOIN_WAITS static quoin_enqueued enqueue_wait(quoin_queue *queue, const quoin_launch_plan *plan) {
    const quoin_manifest *manifest = plan->pipeline->manifest;
    quoin_work work = {.kind = QUOIN_WORK_LAUNCH,
                       .prints = manifest && manifest->format_count,
                       .name = plan->kernel->name,
                       .accesses = plan->accesses,
                       .access_count = plan->access_count,
                       .arena_bytes = quoin_launch_arena_bytes(plan),
                       .check = quoin_launch_check_addresses,
                       .narrow_failure = quoin_launch_narrow_failure,
                       .encode = quoin_launch_pack,
                       .heal_part = heal_elements,
                       .context = plan};
    return quoin_enqueue_wait(queue, &work);
}

/* Consumes the error. */
static quoin_code refuse(quoin_stream *stream, const quoin_launch_plan *plan, quoin_error *error) {
    quoin_code code = quoin_error_code(error);
    if (plan->kernel)
        error = quoin_error_wrap(error, "launching kernel '%s'", plan->kernel->name);
    if (plan->desc->error)
        *plan->desc->error = quoin_error_retain(error);
    if (plan->desc->flags & QUOIN_LAUNCH_REFUSE) {
        quoin_error_release(error);
        return code;
    }
    quoin_failure *failure = quoin_stream_root_cause(stream, error);
    if (!stream || !stream->dry_run)
        quoin_launch_fail_outputs(plan->kernel, plan->desc, failure);
    quoin_stream_report(stream, failure);
    return code;
}

/* Consumes the failure, which the scheduler has already put on the outputs and the stream. */
static quoin_code report_skip(const quoin_launch_desc *desc, quoin_failure *skip) {
    quoin_code code = quoin_failure_code(skip);
    if (desc->error)
        *desc->error = quoin_failure_to_error(skip);
    quoin_failure_release(skip);
    return code;
}

quoin_code quoin_launch(quoin_stream *stream, quoin_kernel *kernel, const quoin_launch_desc *desc) {
    static const quoin_launch_desc defaults;
    quoin_launch_plan plan; /* too large to clear, so each step sets only what it must */
    plan.device = stream ? stream->device : NULL;
    plan.kernel = kernel;
    plan.desc = desc ? desc : &defaults;
    if (plan.desc->error)
        *plan.desc->error = NULL;

    quoin_error *error = check_call(&plan);
    if (!error)
        error = quoin_launch_plan_arguments(&plan);
    if (!error)
        error = find_pipeline(&plan, QUOIN_WANTS_OWN);
    if (!error && stream->any_arguments)
        error = build_other_outcomes(&plan);
    if (error)
        return refuse(stream, &plan, error);
    if (plan.empty)
        return QUOIN_OK;

    quoin_device_lock(plan.device);
    quoin_enqueued result = stream->dry_run
                                ? (quoin_enqueued){.error = quoin_launch_check_addresses(&plan)}
                                : enqueue_wait(stream->queue, &plan);
    quoin_device_unlock(plan.device);
    if (result.error)
        return refuse(stream, &plan, result.error);
    return result.skip ? report_skip(plan.desc, result.skip) : QUOIN_OK;
}
