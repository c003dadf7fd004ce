#include "runtime/program/program.h"

#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/modes.h"
#include "runtime/core/dump.h"
#include "runtime/core/reserved.h"
#include "runtime/core/trace.h"

enum { MAX_LISTED_KERNELS = 16, MAX_HEADERS = 1024, MAX_FILES = 10000, MAX_UNITS = 4096 };

/* A log that a caller was given lasts as long as the program, so a warning makes a longer copy. */
typedef struct quoin_log_edition {
    quoin_text text;
    struct quoin_log_edition *previous;
} quoin_log_edition;

_Static_assert(QUOIN_SAME(QUOIN_BOUNDS_REPORT, QUOIN_CHECKS_REPORT) &&
                   QUOIN_SAME(QUOIN_BOUNDS_CONTAIN, QUOIN_CHECKS_CONTAIN) &&
                   QUOIN_SAME(QUOIN_BOUNDS_OFF, QUOIN_CHECKS_OFF),
               "the compiler's kinds of checks are the public ones");

_Static_assert(sizeof(quoin_header) == sizeof(quoin_unit_header) &&
                   offsetof(quoin_header, source) == offsetof(quoin_unit_header, source) &&
                   offsetof(quoin_header, file) == offsetof(quoin_unit_header, file),
               "the compiler's headers are the public ones");

static quoin_error *check_header_count(const quoin_program_desc *desc) {
    size_t count = desc->header_count, file_count = 0;
    if (desc->headers && count <= MAX_HEADERS + MAX_FILES)
        for (size_t i = 0; i < count; i++)
            file_count += desc->headers[i].file != 0;
    if (count - file_count <= MAX_HEADERS && file_count <= MAX_FILES)
        return NULL;
    return quoin_error_create(QUOIN_RESOURCE_LIMIT,
                              "there are %zu headers; the limit is %d, and %d that stand for files",
                              count, MAX_HEADERS, MAX_FILES);
}

static quoin_error *check_headers(const quoin_program_desc *desc) {
    if (desc->header_count && desc->language != QUOIN_LANGUAGE_OPENCL_C)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "native source takes no headers");
    for (size_t i = 0; i < desc->header_count; i++) {
        if (!desc->headers || !desc->headers[i].name || !desc->headers[i].source)
            return quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                      "header %zu needs a name and a source", i);
        quoin_error *error = QUOIN_CHECK_RESERVED(&desc->headers[i], "quoin_header");
        if (error)
            return error;
    }
    return NULL;
}

quoin_unit_desc quoin_program_unit_desc(const quoin_program_desc *desc, quoin_target target) {
    return (quoin_unit_desc){.source = desc->source,
                             .path = desc->path,
                             .options = desc->options,
                             .checks = (quoin_checks)desc->bounds,
                             .target = target,
                             .headers = (const quoin_unit_header *)desc->headers,
                             .header_count = desc->header_count,
                             .is_sealed = desc->flags & QUOIN_PROGRAM_SEALED,
                             .is_part = desc->flags & QUOIN_PROGRAM_PART};
}

quoin_error *quoin_program_check_desc(const quoin_program_desc *desc) {
    if (!desc || (!desc->source && !desc->path))
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "a program needs a source or a path");
    if ((unsigned)desc->bounds > QUOIN_BOUNDS_OFF)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "%d is no quoin_bounds", desc->bounds);
    if ((unsigned)desc->language > QUOIN_LANGUAGE_CUDA)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "%d is no quoin_language",
                                  desc->language);
    if (desc->flags & ~(uint64_t)(QUOIN_PROGRAM_PART | QUOIN_PROGRAM_SEALED))
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "the flags %#llx are unknown",
                                  (unsigned long long)desc->flags);
    if (desc->flags && desc->language != QUOIN_LANGUAGE_OPENCL_C)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "native source takes no flags");
    quoin_error *error = check_header_count(desc);
    if (!error)
        error = check_headers(desc);
    return error ? error : QUOIN_CHECK_RESERVED(desc, "quoin_program_desc");
}

static quoin_error *check_units(const quoin_program_desc *units, size_t count) {
    if (count > MAX_UNITS)
        return quoin_error_create(QUOIN_RESOURCE_LIMIT, "there are %zu units; the limit is %d",
                                  count, MAX_UNITS);
    if (count < 2 || !units)
        return quoin_program_check_desc(count ? units : NULL);
    for (size_t i = 0; i < count; i++) {
        quoin_error *error = quoin_program_check_desc(&units[i]);
        if (!error &&
            (units[i].language != QUOIN_LANGUAGE_OPENCL_C || units[i].bounds != units->bounds ||
             (units[i].flags ^ units->flags) & QUOIN_PROGRAM_PART))
            error = quoin_error_create(
                QUOIN_INVALID_ARGUMENT,
                "units are OpenCL C, and agree on their bounds and on QUOIN_PROGRAM_PART");
        if (error)
            return quoin_error_wrap(error, "linking unit %zu", i + 1);
    }
    return NULL;
}

static void add_product_features(quoin_device *device, quoin_unit *unit) {
    if (!device->ops->product_features || !quoin_unit_has_products(unit))
        return;
    quoin_dump_subject own_kernels = {.device = device};
    quoin_modes modes = quoin_modes_reset();
    uint32_t found = 0;
    quoin_error *error =
        device->ops->product_features(device->native, quoin_dump_hook(&own_kernels), &found);
    quoin_modes_restore(&modes);
    if (error)
        quoin_log(device, QUOIN_LOG_WARNING, "%s", quoin_error_message(error));
    quoin_error_release(error);
    quoin_unit_add_features(unit, found);
}

static quoin_error *read_opencl(quoin_program *program, const quoin_program_desc *descs,
                                size_t count) {
    quoin_unit_desc *units = quoin_alloc_zeroed(count, sizeof *units);
    if (!units)
        return quoin_error_no_memory();
    for (size_t i = 0; i < count; i++)
        units[i] = quoin_program_unit_desc(&descs[i], program->device->limits.target);
    uint64_t start_ns = quoin_now_ns();
    quoin_unit *made = NULL;
    quoin_error *error = quoin_unit_link(units, count, &made);
    quoin_free(units);
    quoin_trace_host(program->device, "parse", descs->path ? descs->path : "<source>", start_ns);
    if (error)
        return error;
    add_product_features(program->device, made);
    program->unit = made;
    size_t size;
    const void *identity = quoin_unit_identity(made, &size);
    program->identity = quoin_sha256_of(identity, size);
    return NULL;
}

static quoin_error *read_native(quoin_program *program, const quoin_program_desc *desc) {
    static const char *const names[] = {
        [QUOIN_LANGUAGE_MSL] = "MSL", [QUOIN_LANGUAGE_CUDA] = "CUDA"};
    const quoin_device *device = program->device;
    if (desc->language != device->limits.native_language)
        return quoin_error_create(QUOIN_UNSUPPORTED, "%s source does not run on %s",
                                  names[desc->language], device->name);
    if (desc->options && desc->options[strspn(desc->options, " \t\r\n")])
        return quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                  "native source takes no options; use #define in its text");
    quoin_text *source = &program->native_source;
    if (desc->source) {
        quoin_text_add(source, desc->source);
    } else {
        quoin_error *error = quoin_file_read(desc->path, source);
        if (error)
            return error;
    }
    if (source->failed)
        return quoin_error_no_memory();
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (!strncmp(quoin_text_string(source), byte_order_mark, strlen(byte_order_mark)))
        memset(source->data, ' ', strlen(byte_order_mark));

    quoin_sha256 hash = {0};
    quoin_sha256_add_string(&hash, "native");
    quoin_sha256_add_string(&hash, quoin_text_string(source));
    program->identity = quoin_sha256_finish(&hash);
    return NULL;
}

quoin_program *quoin_program_create(quoin_device *device, const quoin_program_desc *desc) {
    return quoin_program_link(device, desc, 1);
}

quoin_program *quoin_program_link(quoin_device *device, const quoin_program_desc *units,
                                  size_t count) {
    QUOIN_DEFER_CANCELLATION;
    quoin_program *program = quoin_alloc_zeroed(1, sizeof *program);
    if (!program)
        return NULL;
    atomic_init(&program->refs, 1);
    program->device = quoin_device_retain(device);
    if (device && quoin_device_is_inherited(device)) {
        program->error = quoin_inherited_error(device);
        return program;
    }
    program->error = device ? check_units(units, count)
                            : quoin_error_create(QUOIN_INVALID_ARGUMENT, "the device is NULL");
    if (!program->error)
        program->error = units->language == QUOIN_LANGUAGE_OPENCL_C
                             ? read_opencl(program, units, count)
                             : read_native(program, units);
    if (device && *quoin_program_log(program))
        quoin_log(device, program->error ? QUOIN_LOG_ERROR : QUOIN_LOG_WARNING, "%s",
                  quoin_program_log(program));
    return program;
}

quoin_program *quoin_program_retain(quoin_program *program) {
    if (program)
        program->refs++;
    return program;
}

void quoin_program_release(quoin_program *program) {
    if (!program || --program->refs)
        return;
    quoin_device *device = program->device;
    if (program->unit)
        quoin_unit_destroy(program->unit);
    for (quoin_log_edition *edition = program->log, *previous; edition; edition = previous) {
        previous = edition->previous;
        quoin_text_release(&edition->text);
        quoin_free(edition);
    }
    quoin_text_release(&program->native_source);
    quoin_error_release(program->error);
    quoin_free(program);
    quoin_device_release(device);
}

quoin_error *quoin_program_check(quoin_program *program) {
    if (program && program->device && quoin_device_is_inherited(program->device))
        return quoin_inherited_error(program->device);
    return program ? quoin_error_retain(program->error) : quoin_error_no_memory();
}

static const char *text_of(const quoin_program *program, const quoin_log_edition *edition) {
    return edition ? quoin_text_string(&edition->text) : quoin_unit_log(program->unit);
}

/* False if the log has the line already, or the host is out of memory. */
static bool add_to_log(quoin_program *program, const char *line) {
    quoin_log_edition *edition = quoin_alloc_zeroed(1, sizeof *edition);
    if (!edition)
        return false;
    edition->previous = program->log;
    for (const char *old; !strstr(old = text_of(program, edition->previous), line);) {
        quoin_text text = {0};
        quoin_text_format(&text, "%s%s\n", old, line);
        edition->text = text;
        if (!text.failed &&
            atomic_compare_exchange_strong(&program->log, &edition->previous, edition))
            return true;
        quoin_text_release(&edition->text);
        if (text.failed)
            break;
    }
    quoin_free(edition);
    return false;
}

void quoin_program_warn(quoin_program *program, const char *kernel, const char *warning) {
    if (!program->unit || quoin_unit_ignores_warnings(program->unit))
        return;
    quoin_text line = {0};
    quoin_text_format(&line, "warning: kernel '%s': %s", kernel, warning);
    if (!line.failed && add_to_log(program, line.data))
        quoin_log(program->device, QUOIN_LOG_WARNING, "kernel '%s': %s", kernel, warning);
    quoin_text_release(&line);
}

const char *quoin_program_log(quoin_program *program) {
    if (!program)
        return quoin_error_message(quoin_error_no_memory());
    return program->unit ? text_of(program, program->log) : quoin_error_message(program->error);
}

const quoin_header *quoin_program_header(quoin_program *program, size_t index) {
    return program && program->unit
               ? (const quoin_header *)quoin_unit_header_at(program->unit, index)
               : NULL;
}

size_t quoin_program_kernel_count(quoin_program *program) {
    return program && program->unit ? quoin_unit_kernel_count(program->unit) : 0;
}

const char *quoin_program_kernel_name(quoin_program *program, size_t index) {
    return index < quoin_program_kernel_count(program)
               ? quoin_unit_kernel_name(program->unit, index)
               : NULL;
}

quoin_error *quoin_program_find_kernel(const quoin_unit *unit, const char *name, size_t *index) {
    if (quoin_unit_find_kernel(unit, name, index))
        return NULL;
    size_t count = quoin_unit_kernel_count(unit);
    quoin_text names = {0};
    for (size_t i = 0; i < QUOIN_MIN(count, MAX_LISTED_KERNELS); i++)
        quoin_text_format(&names, "%s'%s'", i ? ", " : "", quoin_unit_kernel_name(unit, i));
    quoin_error *error = quoin_error_create(
        QUOIN_INVALID_ARGUMENT, "the program has no kernel '%s'; it has %s%s", name,
        count ? quoin_text_string(&names) : "none", count > MAX_LISTED_KERNELS ? " and more" : "");
    quoin_text_release(&names);
    return error;
}
