/* build.c: building, compiling and linking.
 *
 * All three make a Quoin program of some translation units, and a binary that holds those units.
 * Linking reads the units of its inputs again. Each call does its work before it returns.
 */
#include <stdio.h>

#include "device.h"
#include "program.h"

typedef void CL_CALLBACK build_notify(cl_program, void *);

/* What is asked for one device. */
typedef struct request {
    cl_program_binary_type type;
    const char *options; /* the caller's; may be NULL */
    quoin_program_desc *units;
    size_t unit_count;
    cl_int failure, bad_options; /* the call's codes for these */
    program_binary *loaded;      /* optional: where the units came from */
} request;

/* ---- One build ---- */

void build_release(program_build *build) {
    for (size_t i = 0; build->kernels && i < quoin_program_kernel_count(build->program); i++)
        quoin_kernel_release(build->kernels[i]);
    free((void *)build->kernels);
    quoin_program_release(build->program);
    binary_release(build->binary);
    free(build->options);
    free(build->log);
}

static int compare_name(const void *name, const void *kernel) {
    return strcmp(name, quoin_kernel_describe(*(quoin_kernel *const *)kernel)->name);
}

static int compare_kernels(const void *left, const void *right) {
    return compare_name(quoin_kernel_describe(*(quoin_kernel *const *)left)->name, right);
}

quoin_kernel *build_find_kernel(const program_build *build, const char *name) {
    quoin_kernel **found = (quoin_kernel **)bsearch(name, (void *)build->kernels,
                                                    quoin_program_kernel_count(build->program),
                                                    sizeof(quoin_kernel *), compare_name);
    return found ? *found : NULL;
}

static bool bounds_from_environment(quoin_bounds *bounds) {
    const char *name = getenv("QUOIN_OPENCL_BOUNDS");
    *bounds = QUOIN_BOUNDS_CONTAIN;
    if (!name || !*name || !strcmp(name, "contain"))
        return true;
    *bounds = strcmp(name, "off") ? QUOIN_BOUNDS_REPORT : QUOIN_BOUNDS_OFF;
    return *bounds == QUOIN_BOUNDS_OFF || !strcmp(name, "report");
}

/* Sets the log to the warnings and the message, and returns the status. */
static cl_int end_log(program_build *build, const char *message, cl_int status) {
    const char *warnings = build->program ? quoin_program_log(build->program) : "";
    size_t size = strlen(warnings) + strlen(message) + 1;
    if (!(build->log = malloc(size)))
        return CL_OUT_OF_HOST_MEMORY;
    snprintf(build->log, size, "%s%s", warnings, message);
    return status;
}

static cl_int make_program(program_build *build, cl_device_id device, const request *wanted) {
    for (size_t i = 0; i < wanted->unit_count; i++) {
        quoin_program_desc *unit = &wanted->units[i];
        unit->bounds = build->bounds;
        if (wanted->type != CL_PROGRAM_BINARY_TYPE_EXECUTABLE)
            unit->flags |= QUOIN_PROGRAM_PART;
        build->has_argument_info |= strstr(unit->options, "-cl-kernel-arg-info") != NULL;
    }
    build->program = quoin_program_link(device->device, wanted->units, wanted->unit_count);
    quoin_error *error = quoin_program_check(build->program);
    quoin_code code = quoin_error_code(error);
    quoin_error_release(error);
    switch (code) {
    case QUOIN_OK: return CL_SUCCESS;
    case QUOIN_INVALID_ARGUMENT: return wanted->bad_options;
    case QUOIN_OUT_OF_MEMORY: return CL_OUT_OF_HOST_MEMORY;
    default: return wanted->failure;
    }
}

static cl_int make_kernels(program_build *build, const request *wanted) {
    size_t count = quoin_program_kernel_count(build->program);
    build->kernels = (quoin_kernel **)calloc(count + 1, sizeof(quoin_kernel *));
    if (!build->kernels)
        return CL_OUT_OF_HOST_MEMORY;
    quoin_error *error = quoin_program_prepare(build->program, build->kernels);
    cl_int status = CL_SUCCESS;
    if (error)
        status = end_log(build, quoin_error_message(error),
                         quoin_error_code(error) == QUOIN_OUT_OF_MEMORY ? CL_OUT_OF_HOST_MEMORY
                                                                        : wanted->failure);
    else
        qsort((void *)build->kernels, count, sizeof(quoin_kernel *), compare_kernels);
    quoin_error_release(error);
    return status;
}

/* Several units come from binaries, and so have their headers. One alone has just found them. */
static cl_int make_binary(program_build *build, const request *wanted) {
    size_t count = 0;
    while (quoin_program_header(build->program, count))
        count++;
    quoin_header *headers = calloc(count + 1, sizeof *headers);
    if (!headers)
        return CL_OUT_OF_HOST_MEMORY;
    for (size_t i = 0; i < count; i++)
        headers[i] = *quoin_program_header(build->program, i);
    quoin_program_desc alone = wanted->units[0];
    alone.headers = headers;
    alone.header_count = count;
    cl_int status = binary_write(wanted->type, wanted->unit_count == 1 ? &alone : wanted->units,
                                 wanted->unit_count, &build->binary);
    free(headers);
    return status == CL_INVALID_BINARY
               ? end_log(build, "the program's binary passes the limit of 1 GiB", wanted->failure)
               : status;
}

static cl_int make(program_build *build, cl_context context, cl_uint device,
                   const request *wanted) {
    static const char bad_bounds[] = "QUOIN_OPENCL_BOUNDS must be contain, report or off";
    build->options = strdup(wanted->options ? wanted->options : "");
    if (!build->options || !wanted->units)
        return CL_OUT_OF_HOST_MEMORY;
    if (!bounds_from_environment(&build->bounds)) {
        if (context->notify)
            context->notify(bad_bounds, NULL, 0, context->user);
        return end_log(build, bad_bounds, wanted->bad_options);
    }
    build->has_argument_info = !wanted->options || strstr(wanted->options, "-cl-kernel-arg-info");
    cl_int status = make_program(build, context->devices[device], wanted);
    if (!status && wanted->type == CL_PROGRAM_BINARY_TYPE_EXECUTABLE)
        status = make_kernels(build, wanted);
    bool has_binary = wanted->loaded && wanted->loaded->type == wanted->type;
    if (!status && !has_binary)
        status = make_binary(build, wanted);
    if (!status && wanted->type != CL_PROGRAM_BINARY_TYPE_EXECUTABLE) {
        /* An object or a library needs only its binary, which is far smaller. */
        status = end_log(build, "", CL_SUCCESS);
        quoin_program_release(build->program);
        build->program = NULL;
    }
    return status;
}

/* Replaces the device's build. The request has no units if the host was out of memory. */
static cl_int build_for(cl_program self, cl_uint device, const request *wanted) {
    cl_context context = self->base.context;
    program_build build = {0};
    cl_int status = make(&build, context, device, wanted);
    build.status = status ? CL_BUILD_ERROR : CL_BUILD_SUCCESS;
    if (!build.binary)
        build.binary = binary_retain(wanted->loaded);

    pthread_mutex_lock(&context->lock);
    program_build old = self->builds[device];
    self->builds[device] = build;
    pthread_mutex_unlock(&context->lock);
    build_release(&old);
    return status;
}

/* The units of all the binaries, in an array for the caller to free. It stops once they pass the
 * limit, since the library then refuses them. */
static void gather_units(request *wanted, program_binary *const *binaries, size_t count) {
    size_t total = 0;
    for (size_t i = 0; i < count && total <= MAX_BINARY_UNITS; i++)
        total += binaries[i]->unit_count;
    wanted->units = calloc(total + 1, sizeof *wanted->units);
    for (size_t i = 0; wanted->units && wanted->unit_count < total; i++) {
        memcpy(wanted->units + wanted->unit_count, binaries[i]->units,
               binaries[i]->unit_count * sizeof *wanted->units);
        wanted->unit_count += binaries[i]->unit_count;
    }
}

/* ---- Building and compiling ---- */

static cl_int check_call(cl_program self, cl_uint count, const cl_device_id *devices,
                         build_notify *notify, const void *user, bool chosen[MAX_DEVICES]) {
    if (!object_is(self, KIND_PROGRAM))
        return CL_INVALID_PROGRAM;
    if (!count != !devices || (user && !notify))
        return CL_INVALID_VALUE;
    for (cl_uint i = 0, index; i < count; i++) {
        if (!program_find_device(self, devices[i], &index))
            return CL_INVALID_DEVICE;
        chosen[index] = true;
    }
    for (cl_uint i = 0; !count && i < self->device_count; i++)
        chosen[self->devices[i]] = true;
    return CL_SUCCESS;
}

static cl_int build_from_binary(cl_program self, cl_uint device, request wanted) {
    wanted.loaded = self->builds[device].binary;
    gather_units(&wanted, &wanted.loaded, 1);
    cl_int status = build_for(self, device, &wanted);
    free(wanted.units);
    return status;
}

/* A request without units is for the program's binaries. */
static cl_int build_chosen(cl_program self, const bool chosen[MAX_DEVICES], const request *wanted,
                           build_notify *notify, void *user) {
    cl_context context = self->base.context;
    pthread_mutex_lock(&context->lock);
    bool is_busy = self->kernel_count || self->building;
    for (cl_uint i = 0; !is_busy && i < context->device_count; i++)
        if (chosen[i])
            self->builds[i].status = CL_BUILD_IN_PROGRESS;
    self->building |= !is_busy;
    pthread_mutex_unlock(&context->lock);
    if (is_busy)
        return CL_INVALID_OPERATION;

    cl_int worst = CL_SUCCESS;
    for (cl_uint i = 0; i < context->device_count; i++) {
        cl_int status = !chosen[i]      ? CL_SUCCESS
                        : wanted->units ? build_for(self, i, wanted)
                                        : build_from_binary(self, i, *wanted);
        worst = worst ? worst : status;
    }
    pthread_mutex_lock(&context->lock);
    self->building = false;
    pthread_mutex_unlock(&context->lock);
    if (notify)
        notify(self, user);
    return worst;
}

cl_int clBuildProgram(cl_program self, cl_uint count, const cl_device_id *devices,
                      const char *options, build_notify *notify, void *user) {
    DEFER_CANCELLATION;
    bool chosen[MAX_DEVICES] = {0};
    cl_int status = check_call(self, count, devices, notify, user, chosen);
    if (status || self->origin == FROM_LINKING)
        return status ? status : CL_INVALID_OPERATION;
    quoin_program_desc unit = {.source = self->source, .options = options ? options : ""};
    request wanted = {CL_PROGRAM_BINARY_TYPE_EXECUTABLE, options,
                      .failure = CL_BUILD_PROGRAM_FAILURE, .bad_options = CL_INVALID_BUILD_OPTIONS};
    if (self->origin == FROM_SOURCE) {
        wanted.units = &unit;
        wanted.unit_count = 1;
    }
    return build_chosen(self, chosen, &wanted, notify, user);
}

static cl_int list_headers(quoin_header *headers, cl_uint count, const cl_program *programs,
                           const char **names) {
    for (cl_uint i = 0; i < count; i++) {
        if (!names[i])
            return CL_INVALID_VALUE;
        if (!object_is(programs[i], KIND_PROGRAM))
            return CL_INVALID_PROGRAM;
        if (programs[i]->origin != FROM_SOURCE)
            return CL_INVALID_OPERATION;
        headers[i] = (quoin_header){.name = names[i], .source = programs[i]->source};
    }
    return CL_SUCCESS;
}

cl_int clCompileProgram(cl_program self, cl_uint count, const cl_device_id *devices,
                        const char *options, cl_uint header_count, const cl_program *programs,
                        const char **names, build_notify *notify, void *user) {
    DEFER_CANCELLATION;
    bool chosen[MAX_DEVICES] = {0};
    cl_int status = check_call(self, count, devices, notify, user, chosen);
    if (status)
        return status;
    if (!header_count != !programs || !header_count != !names)
        return CL_INVALID_VALUE;
    if (self->origin != FROM_SOURCE)
        return CL_INVALID_OPERATION;
    quoin_header *headers = calloc((size_t)header_count + 1, sizeof *headers);
    if (!headers)
        return CL_OUT_OF_HOST_MEMORY;
    quoin_program_desc unit = {.source = self->source,
                               .options = options ? options : "",
                               .headers = headers,
                               .header_count = header_count};
    request wanted = {CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
                      options,
                      &unit,
                      1,
                      .failure = CL_COMPILE_PROGRAM_FAILURE,
                      .bad_options = CL_INVALID_COMPILER_OPTIONS};
    status = list_headers(headers, header_count, programs, names);
    if (!status)
        status = build_chosen(self, chosen, &wanted, notify, user);
    free(headers);
    return status;
}

/* ---- Linking ---- */

/* Blanks each use of the option, and tells whether there was one. */
static bool take_option(char *options, const char *option) {
    static const char spaces[] = " \t\n\v\f\r";
    bool found = false;
    for (char *word = options; *(word += strspn(word, spaces));) {
        size_t length = strcspn(word, spaces);
        if (length == strlen(option) && !memcmp(word, option, length)) {
            memset(word, ' ', length);
            found = true;
        }
        word += length;
    }
    return found;
}

/* Apart from those for libraries, the link options only permit optimisations, and change nothing.
 * Programs often repeat their build options here, so any of those is taken too. */
static cl_int read_link_options(cl_context context, const char *options,
                                cl_program_binary_type *type) {
    char *rest = strdup(options ? options : "");
    if (!rest)
        return CL_OUT_OF_HOST_MEMORY;
    bool is_library = take_option(rest, "-create-library");
    if (is_library)
        take_option(rest, "-enable-link-options");
    *type = is_library ? CL_PROGRAM_BINARY_TYPE_LIBRARY : CL_PROGRAM_BINARY_TYPE_EXECUTABLE;
    quoin_program *empty = quoin_program_create(
        context->devices[0]->device, &(quoin_program_desc){.source = "", .options = rest});
    cl_int status = context_report(context, quoin_program_check(empty));
    quoin_program_release(empty);
    free(rest);
    return !status || status == CL_OUT_OF_HOST_MEMORY ? status : CL_INVALID_LINKER_OPTIONS;
}

/* Retains each input's object or library for each device: `count` in a row, or as many NULLs. */
static cl_int take_inputs(cl_program self, const cl_program *inputs, cl_uint count,
                          program_binary **binaries) {
    bool is_valid = true, has_any = false;
    pthread_mutex_lock(&self->base.context->lock);
    for (cl_uint device = 0; device < self->device_count; device++, binaries += count) {
        for (cl_uint i = 0; i < count; i++) {
            const program_build *build = &inputs[i]->builds[self->devices[device]];
            if (build->binary && build->binary->type != CL_PROGRAM_BINARY_TYPE_EXECUTABLE)
                binaries[i] = binary_retain(build->binary);
            is_valid &= build->status != CL_BUILD_IN_PROGRESS && !binaries[i] == !binaries[0];
        }
        has_any |= binaries[0] != NULL;
    }
    pthread_mutex_unlock(&self->base.context->lock);
    return is_valid && has_any ? CL_SUCCESS : CL_INVALID_OPERATION;
}

static cl_int link_all(cl_program self, const request *common, program_binary *const *binaries,
                       cl_uint count) {
    cl_int worst = CL_SUCCESS;
    for (cl_uint device = 0; device < self->device_count; device++, binaries += count) {
        if (!binaries[0])
            continue;
        request wanted = *common;
        gather_units(&wanted, binaries, count);
        cl_int status = build_for(self, self->devices[device], &wanted);
        free(wanted.units);
        worst = worst ? worst : status;
    }
    return worst;
}

static cl_int check_link(cl_context context, cl_uint count, const cl_device_id *devices,
                         cl_uint input_count, const cl_program *inputs) {
    if (!object_is(context, KIND_CONTEXT))
        return CL_INVALID_CONTEXT;
    if (!count != !devices || !input_count || !inputs)
        return CL_INVALID_VALUE;
    for (cl_uint i = 0; i < input_count; i++)
        if (!object_is(inputs[i], KIND_PROGRAM) || inputs[i]->base.context != context)
            return CL_INVALID_PROGRAM;
    for (cl_uint i = 0, index; i < count; i++)
        if (!context_find_device(context, devices[i], &index))
            return CL_INVALID_DEVICE;
    return CL_SUCCESS;
}

cl_program clLinkProgram(cl_context context, cl_uint count, const cl_device_id *devices,
                         const char *options, cl_uint input_count, const cl_program *inputs,
                         build_notify *notify, void *user, cl_int *result) {
    DEFER_CANCELLATION;
    request wanted = {.options = options,
                      .failure = CL_LINK_PROGRAM_FAILURE,
                      .bad_options = CL_LINK_PROGRAM_FAILURE};
    cl_int status = check_link(context, count, devices, input_count, inputs);
    if (!status)
        status =
            user && !notify ? CL_INVALID_VALUE : read_link_options(context, options, &wanted.type);
    cl_program self = status ? NULL : program_create(context, FROM_LINKING, count, devices);
    size_t total = self ? (size_t)self->device_count * input_count : 0;
    program_binary **binaries =
        total ? (program_binary **)calloc(total, sizeof(program_binary *)) : NULL;
    if (!binaries)
        return created(self, status ? status : CL_OUT_OF_HOST_MEMORY, result);

    cl_int refusal = take_inputs(self, inputs, input_count, binaries);
    status = refusal ? refusal : link_all(self, &wanted, binaries, input_count);
    for (size_t i = 0; i < total; i++)
        binary_release(binaries[i]);
    free((void *)binaries);
    if (refusal)
        return created(self, refusal, result);
    /* A link that has begun gives a program even if it fails, for the sake of its log. */
    if (result)
        *result = status;
    if (notify)
        notify(self, user);
    return self;
}
