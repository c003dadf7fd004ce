/* pipeline.c: MSL source to a compute pipeline.
 *
 * Without Xcode, Metal can only compile source at run time, and it keeps its own cache of the
 * results. So the binary that Quoin caches is the MSL text.
 */
#include <inttypes.h>
#include <string.h>

#include "backend/metal/metal.h"
#include "base/alloc.h"
#include "base/os.h"

static const char validation_note[] =
    "MTL_SHADER_VALIDATION is set, which doubles the local memory that a kernel declares";

/* ---- Libraries ---- */

quoin_error *quoin_metal_build_library(quoin_metal_device *device, const char *source,
                                       id *library) {
    id text = quoin_metal_string(source);
    if (!text)
        return quoin_error_create(QUOIN_COMPILE_FAILED,
                                  "Metal did not take the source, which must be valid UTF-8");
    id reason = NULL; /* a warning sets it too */
    *library = SEND_WITH(device->native, new_library, text, device->options, &reason);
    if (!*library)
        return quoin_error_quote_log(
            quoin_error_create(QUOIN_COMPILE_FAILED, "Metal's compiler refused the source"),
            quoin_metal_reason(reason), SIZE_MAX);
    return NULL;
}

quoin_error *quoin_metal_choose_language(quoin_metal_device *device, const char *source,
                                         id *library) {
    id options = device->options = SEND(quoin_metal.options_class, new);
    quoin_error *error = quoin_metal_probe(options, "MTLCompileOptions");
    if (error)
        return error;

    quoin_source_hook_call(device->on_source, "helpers.metal", source);

    /* Math is always safe: kernels ask for speed call by call, through fast::. */
    bool has_math_modes = RESPONDS(options, set_math_mode) && RESPONDS(options, set_math_functions);
    if (has_math_modes) {
        SEND_WITH(options, set_math_mode, MTLMathModeSafe);
        SEND_WITH(options, set_math_functions, MTLMathFloatingPointFunctionsPrecise);
    } else {
        SEND_WITH(options, set_fast_math, false);
    }

    /* Asking for a version that the system does not know may abort. So a version is tried only if
     * the system has a selector that was introduced with it. Quoin uses 3.2 only for its fence,
     * which needs Apple silicon. */
    bool is_apple_silicon = SEND_WITH(device->native, device_supports, MTLGPUFamilyApple7);
    const struct {
        uint32_t language;
        uint64_t constant;
        bool known;
    } versions[] = {{320, MTLLanguageVersion3_2, has_math_modes && is_apple_silicon},
                    {310, MTLLanguageVersion3_1, RESPONDS(device->native, device_architecture)},
                    {300, MTLLanguageVersion3_0, true}};
    for (size_t i = 0; i < QUOIN_COUNT(versions) && !*library; i++) {
        if (!versions[i].known)
            continue;
        quoin_error_release(error);
        device->language = versions[i].language;
        SEND_WITH(options, set_language, versions[i].constant);
        error = quoin_metal_build_library(device, source, library);
    }
    return error ? error : quoin_metal_probe(*library, "MTLLibrary");
}

/* ---- Pipelines ---- */

static quoin_error *read_binding(quoin_metal_pipeline *pipeline, id binding) {
    quoin_error *error = quoin_metal_probe(binding, "MTLBinding");
    if (error || !SEND(binding, binding_is_used))
        return error;
    int64_t type = SEND(binding, binding_type);
    uint64_t index = SEND(binding, binding_index);
    if (type == MTLBindingTypeThreadgroupMemory && index == 0) {
        pipeline->has_local_argument = true;
        return NULL;
    }
    if (type != MTLBindingTypeBuffer || index >= QUOIN_METAL_BUFFER_SLOTS)
        return quoin_error_create(QUOIN_UNSUPPORTED,
                                  "a native kernel takes buffers and [[threadgroup(0)]], and "
                                  "this one takes something else at index %" PRIu64,
                                  index);
    error = quoin_metal_probe(binding, "MTLBufferBinding");
    if (error)
        return error;
    uint64_t size = SEND(binding, binding_size), alignment = SEND(binding, binding_alignment);
    pipeline->slots[index].size = (uint32_t)QUOIN_MAX(size, 1);
    pipeline->slots[index].alignment = (uint32_t)QUOIN_MAX(alignment, 1);
    return NULL;
}

static quoin_error *read_reflection(quoin_metal_pipeline *pipeline, id reflection) {
    if (!reflection) /* the arguments then go unchecked, as they do in Metal */
        return NULL;
    quoin_error *error = quoin_metal_probe(reflection, "MTLComputePipelineReflection");
    id bindings = error ? NULL : SEND(reflection, reflection_bindings);
    uint64_t count = SEND(bindings, array_count);
    for (uint64_t i = 0; i < count && !error; i++)
        error = read_binding(pipeline, SEND_WITH(bindings, array_at, i));
    return error;
}

static quoin_error *refusal(const quoin_metal_device *device, const char *text) {
    if (!strstr(text, "exceeds"))
        return quoin_error_create(QUOIN_COMPILE_FAILED, "Metal built no pipeline: %s", text);
    if (device->validates_shaders && strstr(text, "hreadgroup memory"))
        return quoin_error_create(QUOIN_RESOURCE_LIMIT, "Metal built no pipeline: %s; %s", text,
                                  validation_note);
    return quoin_error_create(QUOIN_RESOURCE_LIMIT, "Metal built no pipeline: %s", text);
}

static quoin_error *build_state(quoin_metal_pipeline *pipeline, quoin_metal_device *device,
                                id function, bool reflect) {
    if (pipeline->label)
        SEND_WITH(function, function_set_label, pipeline->label);
    id reflection = NULL, reason = NULL;
    id state = pipeline->state =
        SEND_WITH(device->native, new_pipeline, function,
                  reflect ? MTLPipelineOptionBindingInfo : MTLPipelineOptionNone,
                  reflect ? &reflection : NULL, &reason);
    if (!state)
        return refusal(device, quoin_metal_reason(reason));
    quoin_error *error = quoin_metal_probe(state, "MTLComputePipelineState");
    if (error)
        return error;
    pipeline->max_threads = (uint32_t)SEND(state, pipeline_max_threads);
    pipeline->width = (uint32_t)SEND(state, pipeline_width);
    pipeline->static_local_bytes = SEND(state, pipeline_local);
    return read_reflection(pipeline, reflection);
}

quoin_error *quoin_metal_pipeline_init(quoin_metal_pipeline *pipeline, quoin_metal_device *device,
                                       id library, const char *entry, const char *label,
                                       bool reflect) {
    id name = quoin_metal_string(entry);
    id function = name ? SEND_WITH(library, new_function, name) : NULL;
    if (!function)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "the source has no kernel '%s'", entry);

    *pipeline = (quoin_metal_pipeline){.label = SEND(quoin_metal_string(label), retain)};
    quoin_error *error = quoin_metal_probe(function, "MTLFunction");
    if (!error && SEND(function, function_type) != MTLFunctionTypeKernel)
        error = quoin_error_create(QUOIN_INVALID_ARGUMENT, "'%s' is not a kernel function", entry);
    if (!error)
        error = build_state(pipeline, device, function, reflect);
    SEND(function, release);
    if (error)
        quoin_metal_pipeline_release(pipeline);
    return error;
}

void quoin_metal_pipeline_release(quoin_metal_pipeline *pipeline) {
    SEND(pipeline->state, release);
    SEND(pipeline->label, release);
    *pipeline = (quoin_metal_pipeline){0};
}

/* ---- The back end's operations ---- */

quoin_error *quoin_metal_compile(void *device, const quoin_pipeline_desc *desc, const char *source,
                                 quoin_text *binary) {
    (void)device;
    (void)desc;
    quoin_text_add(binary, source);
    return binary->failed ? quoin_error_no_memory() : NULL;
}

static quoin_error *apply_manifest(quoin_metal_pipeline *pipeline, const quoin_manifest *manifest) {
    for (uint32_t i = 0; i < manifest->parameter_count; i++)
        pipeline->has_local_argument |= manifest->parameters[i].kind == QUOIN_ABI_LOCAL;
    /* Intel's GPUs choose a width for each pipeline. */
    if ((manifest->flags & QUOIN_MANIFEST_SUB_GROUPS) && pipeline->width != QUOIN_METAL_SIMD_WIDTH)
        return quoin_error_create(QUOIN_UNSUPPORTED,
                                  "this GPU runs the kernel in SIMD-groups of %" PRIu32
                                  ", and its sub-group operations need %d",
                                  pipeline->width, QUOIN_METAL_SIMD_WIDTH);
    return NULL;
}

static quoin_error *load(quoin_metal_device *device, const quoin_pipeline_desc *desc,
                         const char *source, quoin_metal_pipeline *pipeline) {
    id library = NULL;
    quoin_error *error = quoin_metal_build_library(device, source, &library);
    if (!error)
        error = quoin_metal_pipeline_init(pipeline, device, library, desc->entry, desc->label,
                                          !desc->manifest);
    if (!error && desc->manifest)
        error = apply_manifest(pipeline, desc->manifest);
    if (error)
        quoin_metal_pipeline_release(pipeline);
    SEND(library, release);
    return error;
}

quoin_error *quoin_metal_pipeline_load(void *opaque_device, const quoin_pipeline_desc *desc,
                                       const void *binary, size_t size, quoin_pipeline *pipeline) {
    quoin_metal_device *device = opaque_device;
    if (desc->manifest && desc->manifest->local_bytes > device->max_local_bytes)
        return quoin_error_create(QUOIN_RESOURCE_LIMIT,
                                  "the kernel needs %" PRIu64
                                  " bytes of local memory; the device has %" PRIu64,
                                  desc->manifest->local_bytes, device->max_local_bytes);

    quoin_text source = {0};
    quoin_text_append(&source, binary, size);
    quoin_metal_pipeline *native = quoin_alloc_zeroed(1, sizeof *native);
    quoin_error *error = native && !source.failed ? NULL : quoin_error_no_memory();
    if (!error) {
        QUOIN_DEFER_CANCELLATION;
        void *pool = quoin_metal.pool_push();
        error = load(device, desc, quoin_text_string(&source), native);
        quoin_metal.pool_pop(pool);
    }
    quoin_text_release(&source);
    if (error) {
        quoin_free(native);
        return error;
    }
    *pipeline = (quoin_pipeline){.native = native,
                                 .manifest = desc->manifest,
                                 .max_group_items = native->max_threads,
                                 .local_bytes = native->static_local_bytes};
    return NULL;
}

void quoin_metal_pipeline_unload(void *device, quoin_pipeline *pipeline) {
    (void)device;
    QUOIN_DEFER_CANCELLATION;
    void *pool = quoin_metal.pool_push();
    quoin_metal_pipeline_release(pipeline->native);
    quoin_metal.pool_pop(pool);
    quoin_free(pipeline->native);
    pipeline->native = NULL;
}
