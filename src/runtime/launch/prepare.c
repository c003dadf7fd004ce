/* prepare.c: does before a kernel's first launch what needs no arguments and no grid.
 *
 * All of it ends before the call returns. Compiling in the background would still hold up a launch
 * that follows at once, and would be under way when the process forks or exits.
 */
#include "backend/limits.h"
#include "base/alloc.h"
#include "runtime/launch/plan.h"
#include "runtime/launch/threads.h"
#include "runtime/program/group_size.h"
#include "runtime/program/pipeline.h"
#include "runtime/program/prover.h"

/* Of a program that has more kernels with a required size, most are usually never launched. */
enum { MAX_COMPILED_KERNELS = 4 };

static quoin_error *check_compiler(const quoin_device *device) {
    return device->ops->check_compiler ? device->ops->check_compiler(device->native) : NULL;
}

/* Gives the variant the kernel's required size, if it has one. */
static quoin_error *check_limits(const quoin_kernel *kernel, quoin_variant *variant) {
    const quoin_backend_info *limits = &kernel->device->limits;
    quoin_manifest manifest = *kernel->manifest;
    manifest.flags &= ~(uint32_t)QUOIN_MANIFEST_PRODUCTS; /* their needs depend on the variant */
    size_t size[3];
    quoin_error *error = quoin_limits_check_manifest(&manifest, limits);
    if (!error && manifest.parameter_count > QUOIN_MAX_ARGUMENTS)
        error = quoin_error_create(QUOIN_RESOURCE_LIMIT, "it has %u parameters; the limit is %d",
                                   manifest.parameter_count, QUOIN_MAX_ARGUMENTS);
    if (!error && quoin_group_size_find(&manifest, (size_t[3]){0}, size))
        error = quoin_group_size_set(&manifest, limits, size, variant);
    return error ? quoin_kernel_build_error(kernel, error) : NULL;
}

static bool can_compile_ahead(const quoin_kernel *kernel) {
    const quoin_manifest *manifest = kernel->manifest;
    for (uint32_t i = 0; i < manifest->parameter_count; i++)
        if (kernel->parameters[i].kind == QUOIN_PARAMETER_IMAGE ||
            kernel->parameters[i].kind == QUOIN_PARAMETER_SAMPLER)
            return false;
    return quoin_group_size_required(manifest);
}

/* Compiles the code for a launch that is proved in bounds. If the fully checked code were at hand
 * too, a launch that proves less would settle for it, and run slower for good. */
static quoin_error *compile(quoin_kernel *kernel, quoin_variant variant) {
    quoin_prover *prover = quoin_kernel_find_prover(kernel, &variant);
    quoin_error *error = prover ? NULL : quoin_kernel_add_prover(kernel, &variant, &prover);
    if (error)
        return error;
    variant.proved = prover->proof ? QUOIN_ALL_CLAIMS : 0;
    const quoin_pipeline *pipeline;
    error = quoin_kernel_pipeline(kernel, &variant, 0, &pipeline);
    if (error)
        return error;
    error = quoin_limits_check_group(quoin_volume(variant.group_size), pipeline->max_group_items);
    if (!error)
        error = quoin_limits_check_local(pipeline->local_bytes,
                                         kernel->device->limits.max_local_bytes, kernel->manifest);
    return error ? quoin_kernel_build_error(kernel, error) : NULL;
}

static quoin_error *prepare(quoin_kernel *kernel, bool compiles) {
    quoin_error *error = quoin_kernel_check(kernel);
    if (error || !kernel->manifest)
        return error;
    quoin_variant variant = {0};
    error = check_limits(kernel, &variant);
    if (error || !compiles || !can_compile_ahead(kernel))
        return error;
    /* Without a compiler, the cache may have the code that the launches want, and not this. */
    quoin_error *absence = check_compiler(kernel->device);
    error = absence ? NULL : compile(kernel, variant);
    quoin_error_release(absence);
    return error;
}

quoin_error *quoin_kernel_prepare(quoin_kernel *kernel) {
    QUOIN_DEFER_CANCELLATION;
    return prepare(kernel, true);
}

/* ---- Programs ---- */

typedef struct preparation {
    quoin_program *program;
    quoin_kernel **kernels;
    quoin_error **errors;
    bool compiles;
} preparation;

static void prepare_one(void *context, size_t index) {
    const preparation *job = context;
    job->kernels[index] =
        quoin_kernel_create(job->program, quoin_program_kernel_name(job->program, index));
    job->errors[index] = prepare(job->kernels[index], job->compiles);
}

/* A program may do without a compiler if an earlier run has left its kernels in the cache. Which
 * variants it will want is unknown, so any trace of a kernel earns it a warning instead. */
static quoin_error *require_compiler(quoin_program *program) {
    quoin_error *absence = check_compiler(program->device);
    if (quoin_error_code(absence) != QUOIN_NO_DEVICE)
        return absence;
    const char *message = quoin_error_message(absence);
    size_t count = quoin_program_kernel_count(program), cached = 0;
    while (cached < count && !quoin_description_is_stored(program, cached))
        cached++;
    quoin_error *error = NULL;
    if (cached < count)
        quoin_program_warn(program, quoin_program_kernel_name(program, cached), message);
    else
        error = quoin_error_create(QUOIN_COMPILE_FAILED, "%s", message);
    quoin_error_release(absence);
    return error;
}

quoin_error *quoin_program_prepare(quoin_program *program, quoin_kernel **kernels) {
    QUOIN_DEFER_CANCELLATION;
    size_t count = quoin_program_kernel_count(program), sized = 0;
    if (count && !kernels)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "quoin_program_prepare: kernels is NULL");
    for (size_t i = 0; i < count; i++) {
        kernels[i] = NULL;
        sized += quoin_unit_required_group_size(program->unit, i)[0] != 0;
    }
    quoin_error *error = quoin_program_check(program);
    if (error || !count || (error = require_compiler(program)))
        return error;
    preparation job = {program, kernels,
                       (quoin_error **)quoin_alloc_zeroed(count, sizeof(quoin_error *)),
                       sized <= MAX_COMPILED_KERNELS};
    if (!job.errors)
        return quoin_error_no_memory();
    quoin_run_on_threads(program->device, program->device->processors, count, prepare_one, &job);
    for (size_t i = 0; i < count; i++) {
        error = error ? error : quoin_error_retain(job.errors[i]);
        quoin_error_release(job.errors[i]);
    }
    for (size_t i = 0; i < count && error; i++) {
        quoin_kernel_release(kernels[i]);
        kernels[i] = NULL;
    }
    quoin_free((void *)job.errors);
    return error;
}
