/* compiler.h: kernel source -> target source and a manifest. Knows no device; has no globals.
 *
 * A unit is a checked program. Any number of threads may compile its kernels at once, and no result
 * depends on what was compiled before.
 */
#ifndef QUOIN_COMPILER_COMPILER_H
#define QUOIN_COMPILER_COMPILER_H

#include "base/abi.h"
#include "base/error.h"
#include "base/sha256.h"
#include "base/text.h"
#include "compiler/places.h"

/* The order is that of the public quoin_bounds. */
typedef enum quoin_checks {
    QUOIN_CHECKS_REPORT,
    QUOIN_CHECKS_CONTAIN,
    QUOIN_CHECKS_OFF
} quoin_checks;

/* Laid out as the public quoin_header. */
typedef struct quoin_unit_header {
    const char *name, *source;
    uint64_t file;
    uint64_t reserved[1];
} quoin_unit_header;

typedef QUOIN_LIST(quoin_unit_header) quoin_unit_headers;

typedef struct quoin_unit_desc {
    const char *source;  /* NULL: read the path */
    const char *path;    /* NULL: "<source>" in messages */
    const char *options; /* OpenCL's build options, or NULL */
    quoin_checks checks;
    quoin_target target;
    const quoin_unit_header *headers;
    size_t header_count;
    bool is_sealed; /* nothing is included from the disk */
    bool is_part;   /* it may use what another translation unit would define, and has no kernels */
} quoin_unit_desc;

typedef struct quoin_unit quoin_unit;

/* Fails with QUOIN_COMPILE_FAILED for the source, QUOIN_INVALID_ARGUMENT for the options, or
 * QUOIN_IO_FAILED for the path. */
QUOIN_MUST_USE quoin_error *quoin_unit_create(const quoin_unit_desc *desc, quoin_unit **unit);
/* The same for one or more translation units, which have the same target and checks. */
QUOIN_MUST_USE quoin_error *quoin_unit_link(const quoin_unit_desc *descs, size_t count,
                                            quoin_unit **unit);
void quoin_unit_destroy(quoin_unit *unit);

/* Whether any of its functions works on a group's matrices. */
bool quoin_unit_has_products(const quoin_unit *unit);
/* Gives the target features that only an emitter reads. Call it before any use of the identity or
 * of a kernel. */
void quoin_unit_add_features(quoin_unit *unit, uint32_t features);

/* The warnings, or "". */
const char *quoin_unit_log(const quoin_unit *unit);
/* Whether the options have -w. */
bool quoin_unit_ignores_warnings(const quoin_unit *unit);

/* All that the unit was made from: the target's public part, the checks, the options, and the name
 * and text of every file read. Stored tunings are found by these bytes, so their form must not
 * change. */
const void *quoin_unit_identity(const quoin_unit *unit, size_t *size);

/* As quoin_program_header. */
const quoin_unit_header *quoin_unit_header_at(const quoin_unit *unit, size_t index);

size_t quoin_unit_kernel_count(const quoin_unit *unit);
const char *quoin_unit_kernel_name(const quoin_unit *unit, size_t kernel);
const char *quoin_unit_kernel_attributes(const quoin_unit *unit, size_t kernel);

/* False if there is no such kernel. */
bool quoin_unit_find_kernel(const quoin_unit *unit, const char *name, size_t *kernel);

/* The digest differs whenever the kernel could compile differently under this build of the
 * compiler. It covers only what the kernel reaches, and not where that stands in the text. This
 * runs no pass. On success the caller gives places->locations to quoin_free. */
QUOIN_MUST_USE quoin_error *quoin_unit_identify_kernel(const quoin_unit *unit, size_t kernel,
                                                       quoin_digest *digest, quoin_places *places);

/* Three numbers, which are 0 without reqd_work_group_size. */
const uint32_t *quoin_unit_required_group_size(const quoin_unit *unit, size_t kernel);

/* Gives the parts of the manifest that do not depend on the group size: parameters, roles, flags
 * and local memory, but no sites. On success the caller releases manifest->arena. */
QUOIN_MUST_USE quoin_error *quoin_unit_describe(const quoin_unit *unit, size_t kernel,
                                                quoin_manifest *manifest);

/* Gives the manifest as the common passes leave it, without what a target's passes and its emitter
 * add. On success the caller releases manifest->arena. */
QUOIN_MUST_USE quoin_error *quoin_unit_describe_variant(const quoin_unit *unit, size_t kernel,
                                                        const quoin_variant *variant,
                                                        quoin_manifest *manifest);

/* Appends the target's source to the text. On success the caller releases manifest->arena. */
QUOIN_MUST_USE quoin_error *quoin_unit_compile(const quoin_unit *unit, size_t kernel,
                                               const quoin_variant *variant, quoin_text *source,
                                               quoin_manifest *manifest);

/* Appends the IR as it is after some passes: each run of "PASS", the Nth of "PASS:N", or "all".
 * NULL gives the result of the common passes. Fails with QUOIN_INVALID_ARGUMENT for other names. */
QUOIN_MUST_USE quoin_error *quoin_unit_print_ir(const quoin_unit *unit, size_t kernel,
                                                const quoin_variant *variant, const char *after,
                                                quoin_text *text);

/* Appends a line for each access that keeps a check in the variant, with the reason. */
QUOIN_MUST_USE quoin_error *quoin_unit_explain(const quoin_unit *unit, size_t kernel,
                                               const quoin_variant *variant, quoin_text *text);

#endif
