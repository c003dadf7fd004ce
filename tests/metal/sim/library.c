/* library.c: MTLLibrary, MTLFunction, MTLComputePipelineState and reflection.
 *
 * A library is a shared object. For each kernel K it exports sim_entry_K, sim_limit_K (its
 * attribute's thread limit), sim_arguments_K, and sim_static_N_K for each threadgroup declaration.
 */
#include <dlfcn.h>

#include "sim.h"

enum { COMPILE_FAILURE = 3, COMPILE_WARNING = 4, KERNEL_FUNCTION = 3, BINDING_INFO = 1 };

typedef struct sim_library {
    sim_object base;
    sim_source source;
    void *module;
    void *_Atomic optimized;
} sim_library;

typedef struct sim_function {
    sim_object base;
    sim_library *library;
    char *name;
} sim_function;

static void *symbol(void *module, const char *kind, const char *kernel) {
    char name[512];
    snprintf(name, sizeof name, "sim_%s_%s", kind, kernel);
    return dlsym(module, name);
}

static sim_entry *entry_of(void *module, const char *kernel) {
    void *address = symbol(module, "entry", kernel);
    sim_entry *entry;
    memcpy(&entry, &address, sizeof entry);
    return entry;
}

static void set_error(void **error, int64_t code, const char *text) {
    if (error)
        *error = sim_autorelease(sim_error_create(code, text));
}

/* ---- MTLFunction ---- */

static uint64_t function_type(void) {
    return KERNEL_FUNCTION;
}

static void function_destroy(void *object) {
    sim_function *self = object;
    sim_drop(self->library);
    free(self->name);
}

static const sim_method function_methods[] = {SIM_METHOD("functionType", function_type, 10, 0),
                                              SIM_METHOD("setLabel:", sim_set_label, 10, 0),
                                              {0}};
static const sim_class function_class = {"MTLFunction", sizeof(sim_function), function_methods,
                                         NULL, function_destroy};

/* ---- MTLLibrary ---- */

static void *new_function(sim_library *self, SEL cmd, void *name) {
    (void)cmd;
    const sim_string *string = sim_expect(name, &sim_string_class, "newFunctionWithName:");
    if (!entry_of(self->module, string->text))
        return NULL;
    sim_function *function = sim_create(&function_class);
    function->library = sim_hold(self);
    function->name = strdup(string->text);
    return sim_give(function);
}

static void library_destroy(void *object) {
    sim_library *self = object;
    if (self->module)
        dlclose(self->module);
    if (self->optimized)
        dlclose(self->optimized);
    free(self->source.text);
}

static const sim_method library_methods[] = {
    SIM_METHOD("newFunctionWithName:", new_function, 10, SIM_NULLABLE), {0}};
static const sim_class library_class = {"MTLLibrary", sizeof(sim_library), library_methods, NULL,
                                        library_destroy};

void *sim_new_library(void *device, SEL cmd, void *source, void *options, void **error) {
    (void)device, (void)cmd;
    const sim_string *text = sim_expect(source, &sim_string_class, "newLibraryWithSource:");
    const sim_options *chosen =
        options ? sim_expect(options, &sim_options_class, "newLibraryWithSource:") : NULL;
    const sim_profile *profile = sim.profile;
    sim_library *library = sim_create(&library_class);
    library->source = (sim_source){
        .text = strdup(text->text),
        .language = chosen && chosen->language ? chosen->language : profile->newest_language,
        .safe_math = chosen && chosen->safe_math,
        .precise_functions = chosen && chosen->precise_functions,
        .has_simd = profile->runs_simd};
    char *messages = NULL;
    library->module = sim_compile(&library->source, false, &messages);
    if (library->module) {
        /* Metal sets the error for a mere warning, so success always comes with one here. */
        set_error(error, COMPILE_WARNING, "Compilation succeeded with warnings");
        return sim_give(library);
    }
    set_error(error, COMPILE_FAILURE, messages);
    free(messages);
    sim_drop(library);
    return NULL;
}

/* ---- Reflection ---- */

typedef struct sim_binding {
    sim_object base;
    sim_argument argument;
} sim_binding;

static int64_t binding_type(sim_binding *self) {
    return self->argument.kind;
}

static uint64_t binding_index(sim_binding *self) {
    return self->argument.index;
}

static BOOL binding_is_used(void) {
    return true;
}

static uint64_t binding_size(sim_binding *self) {
    return self->argument.size;
}

static uint64_t binding_alignment(sim_binding *self) {
    return self->argument.alignment;
}

static const sim_method binding_methods[] = {SIM_METHOD("type", binding_type, 13, 0),
                                             SIM_METHOD("index", binding_index, 13, 0),
                                             SIM_METHOD("isUsed", binding_is_used, 13, 0),
                                             {0}};
static const sim_method buffer_binding_methods[] = {
    SIM_METHOD("bufferDataSize", binding_size, 13, 0),
    SIM_METHOD("bufferAlignment", binding_alignment, 13, 0),
    {0}};
static const sim_class binding_classes[] = {
    [SIM_BUFFER] = {"MTLBufferBinding", sizeof(sim_binding), buffer_binding_methods,
                    binding_methods, NULL},
    [SIM_THREADGROUP] = {"MTLThreadgroupBinding", sizeof(sim_binding), NULL, binding_methods,
                         NULL}};

typedef struct sim_reflection {
    sim_object base;
    sim_array *bindings;
} sim_reflection;

static void *reflection_bindings(sim_reflection *self) {
    return self->bindings;
}

static void reflection_destroy(void *object) {
    sim_drop(((sim_reflection *)object)->bindings);
}

static const sim_method reflection_methods[] = {
    SIM_METHOD("bindings", reflection_bindings, 13, SIM_NULLABLE), {0}};
static const sim_class reflection_class = {"MTLComputePipelineReflection", sizeof(sim_reflection),
                                           reflection_methods, NULL, reflection_destroy};

static void *reflect(const sim_pipeline *pipeline) {
    sim_reflection *reflection = sim_create(&reflection_class);
    reflection->bindings = sim_create(&sim_array_class);
    for (const sim_argument *argument = pipeline->arguments; argument->kind != SIM_END;
         argument++) {
        sim_binding *binding = sim_create(&binding_classes[argument->kind]);
        binding->argument = *argument;
        sim_array_take(reflection->bindings, binding);
    }
    return reflection;
}

/* ---- MTLComputePipelineState ---- */

static uint64_t pipeline_max_threads(sim_pipeline *self) {
    return self->max_threads;
}

static uint64_t pipeline_width(void) {
    return SIM_WIDTH;
}

static uint64_t pipeline_static_bytes(sim_pipeline *self) {
    return self->static_bytes;
}

static void pipeline_destroy(void *object) {
    sim_pipeline *self = object;
    sim_drop(self->library);
    free(self->name);
}

static const sim_method pipeline_methods[] = {
    SIM_METHOD("maxTotalThreadsPerThreadgroup", pipeline_max_threads, 10, 0),
    SIM_METHOD("threadExecutionWidth", pipeline_width, 10, 0),
    SIM_METHOD("staticThreadgroupMemoryLength", pipeline_static_bytes, 10, 0),
    {0}};
const sim_class sim_pipeline_class = {"MTLComputePipelineState", sizeof(sim_pipeline),
                                      pipeline_methods, NULL, pipeline_destroy};

/* Gives the bytes that the kernel's threadgroup declarations need. Shader validation doubles them,
 * and neither the lengths that an encoder sets nor the device's limit. */
static uint64_t lay_out_statics(sim_pipeline *pipeline) {
    uint64_t total = 0;
    for (unsigned i = 0; i < SIM_MAX_STATICS; i++) {
        char kind[32];
        snprintf(kind, sizeof kind, "static_%u", i);
        const uint64_t *size_and_alignment =
            symbol(pipeline->library->module, kind, pipeline->name);
        if (!size_and_alignment)
            break;
        total = quoin_align_up(total, size_and_alignment[1]);
        pipeline->static_offsets[i] = (unsigned)total;
        total += size_and_alignment[0];
    }
    return quoin_align_up(total, 16) * (sim.validates_shaders ? 2 : 1);
}

void *sim_new_pipeline(void *device, SEL cmd, void *any_function, uint64_t options,
                       void **reflection, void **error) {
    (void)device, (void)cmd;
    sim_function *function =
        sim_expect(any_function, &function_class, "newComputePipelineStateWithFunction:");
    void *module = function->library->module;
    sim_pipeline *pipeline = sim_create(&sim_pipeline_class);
    pipeline->library = sim_hold(function->library);
    pipeline->name = strdup(function->name);
    pipeline->entry = entry_of(module, function->name);
    pipeline->arguments = symbol(module, "arguments", function->name);
    unsigned limit = *(const unsigned *)symbol(module, "limit", function->name);
    pipeline->max_threads = QUOIN_MIN(limit ? limit : SIM_MAX_THREADS, sim.thread_limit);
    uint64_t static_bytes = lay_out_statics(pipeline);
    pipeline->static_bytes = (unsigned)static_bytes;
    if (static_bytes > SIM_LOCAL_BYTES || limit > SIM_MAX_THREADS) {
        set_error(error, COMPILE_FAILURE,
                  limit > SIM_MAX_THREADS
                      ? "The specified total of threads exceeds the maximum for a threadgroup"
                      : "Threadgroup memory size exceeds the maximum threadgroup memory allowed");
        sim_drop(pipeline);
        return NULL;
    }
    if (sim.watchdog_ms) /* a GPU's kernel neither starts slow nor pauses to compile */
        sim_optimize(pipeline);
    if (reflection)
        *reflection = options & BINDING_INFO ? sim_autorelease(reflect(pipeline)) : NULL;
    return sim_give(pipeline);
}

void sim_optimize(sim_pipeline *pipeline) {
    if (atomic_exchange(&pipeline->is_optimized, true))
        return;
    sim_library *library = pipeline->library;
    char *messages = NULL;
    void *module = sim_compile(&library->source, true, &messages);
    SIM_REQUIRE(module, "a kernel compiles only without optimization: %s", messages);
    pipeline->entry = entry_of(module, pipeline->name);
    /* One file gives one handle, however often it is opened. */
    if (atomic_exchange(&library->optimized, module))
        dlclose(module);
}
