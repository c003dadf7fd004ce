#include "compiler/compiler.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "compiler/front/front.h"
#include "compiler/ir/excerpt.h"
#include "compiler/ir/product.h"
#include "compiler/passes/passes.h"
#include "compiler/proof/obstacle.h"

typedef struct named_kernel {
    const char *name;
    size_t index;
} named_kernel;

/* How much of a kernel is inlined and unrolled. See choose_extent. */
typedef enum extent { EXTENT_UNDECIDED, EXTENT_USUAL, EXTENT_ALL } extent;

struct quoin_unit {
    quoin_context context;
    quoin_ir_module module;
    named_kernel *names;      /* sorted */
    _Atomic(extent) *extents; /* by kernel; threads that race store the same */
    quoin_text identity;
    quoin_unit_headers headers;
    quoin_target target;
    quoin_checks checks;
};

typedef struct parsing {
    quoin_unit *unit;
    const quoin_unit_desc *descs;
    size_t count;
} parsing;

static int by_name(const void *left, const void *right) {
    return strcmp(((const named_kernel *)left)->name, ((const named_kernel *)right)->name);
}

static void parse(quoin_context *context, void *argument) {
    const parsing *job = argument;
    quoin_unit *unit = job->unit;
    unit->identity.arena = &context->arena;
    quoin_target target = quoin_target_public_part(unit->target);
    quoin_text_append(&unit->identity, &target, sizeof target);
    if (job->count > 1)
        quoin_text_format(&unit->identity, "linked %zu ", job->count);
    unit->headers =
        quoin_front_link(context, job->descs, job->count, &unit->module, &unit->identity);
    quoin_ir_verify_module(context, &unit->module);

    size_t count = quoin_unit_kernel_count(unit);
    unit->extents = QUOIN_NEW_ARRAY(&context->arena, _Atomic(extent), count);
    unit->names = QUOIN_NEW_ARRAY(&context->arena, named_kernel, count);
    for (size_t i = 0; i < count; i++)
        unit->names[i] = (named_kernel){quoin_unit_kernel_name(unit, i), i};
    qsort(unit->names, count, sizeof *unit->names, by_name);
}

quoin_error *quoin_unit_create(const quoin_unit_desc *desc, quoin_unit **result) {
    return quoin_unit_link(desc, 1, result);
}

quoin_error *quoin_unit_link(const quoin_unit_desc *descs, size_t count, quoin_unit **result) {
    QUOIN_ASSERT(count > 0);
    *result = NULL;
    quoin_unit *unit = quoin_alloc_zeroed(1, sizeof *unit);
    if (!unit)
        return quoin_error_no_memory();
    unit->target = descs->target;
    unit->checks = descs->checks;
    quoin_error *error = quoin_context_run(&unit->context, parse, &(parsing){unit, descs, count});
    if (error)
        quoin_unit_destroy(unit);
    else
        *result = unit;
    return error;
}

void quoin_unit_destroy(quoin_unit *unit) {
    if (unit)
        quoin_arena_release(&unit->context.arena);
    quoin_free(unit);
}

bool quoin_unit_has_products(const quoin_unit *unit) {
    for (size_t i = 0; i < unit->module.functions.count; i++)
        if (quoin_ir_has_products(&unit->module.functions.items[i]->body))
            return true;
    return false;
}

void quoin_unit_add_features(quoin_unit *unit, uint32_t features) {
    QUOIN_ASSERT(!(features & ~(uint32_t)QUOIN_TARGET_LANE_LAYOUT));
    QUOIN_ASSERT(!memcmp(unit->identity.data, &unit->target, sizeof unit->target));
    unit->target.features |= features;
    memcpy(unit->identity.data, &unit->target, sizeof unit->target);
}

const char *quoin_unit_log(const quoin_unit *unit) {
    return quoin_text_string(&unit->context.log);
}

bool quoin_unit_ignores_warnings(const quoin_unit *unit) {
    return unit->context.ignore_warnings;
}

const void *quoin_unit_identity(const quoin_unit *unit, size_t *size) {
    *size = unit->identity.size;
    return unit->identity.data;
}

const quoin_unit_header *quoin_unit_header_at(const quoin_unit *unit, size_t index) {
    return index < unit->headers.count ? &unit->headers.items[index] : NULL;
}

size_t quoin_unit_kernel_count(const quoin_unit *unit) {
    return unit->module.kernels.count;
}

const char *quoin_unit_kernel_name(const quoin_unit *unit, size_t kernel) {
    return unit->module.kernels.items[kernel].function->name;
}

const char *quoin_unit_kernel_attributes(const quoin_unit *unit, size_t kernel) {
    return unit->module.kernels.items[kernel].attributes;
}

bool quoin_unit_find_kernel(const quoin_unit *unit, const char *name, size_t *kernel) {
    const named_kernel *found = bsearch(&(named_kernel){.name = name}, unit->names,
                                        quoin_unit_kernel_count(unit), sizeof *found, by_name);
    if (found)
        *kernel = found->index;
    return found;
}

typedef struct identification {
    const quoin_unit *unit;
    size_t kernel;
    quoin_sha256 hash;
    quoin_places places;
} identification;

static void identify(quoin_context *context, void *argument) {
    identification *id = argument;
    const quoin_unit *unit = id->unit;
    quoin_sha256_add(&id->hash, &unit->target, sizeof unit->target);
    quoin_sha256_add(&id->hash, &unit->checks, sizeof unit->checks);
    const quoin_ir_module *excerpt =
        quoin_ir_excerpt(context, &unit->module, id->kernel, &id->hash);
    size_t count = excerpt->places.count;
    id->places = (quoin_places){quoin_alloc_zeroed(count, sizeof(quoin_location)), count};
    if (!id->places.locations)
        quoin_raise_error(context, quoin_error_no_memory());
    memcpy(id->places.locations, excerpt->places.items, count * sizeof(quoin_location));
}

quoin_error *quoin_unit_identify_kernel(const quoin_unit *unit, size_t kernel, quoin_digest *digest,
                                        quoin_places *places) {
    identification id = {.unit = unit, .kernel = kernel};
    quoin_context context = {0};
    quoin_error *error = quoin_context_run(&context, identify, &id);
    quoin_arena_release(&context.arena);
    *digest = quoin_sha256_finish(&id.hash);
    *places = id.places;
    return error;
}

const uint32_t *quoin_unit_required_group_size(const quoin_unit *unit, size_t kernel) {
    return unit->module.kernels.items[kernel].required_group_size;
}

typedef enum product {
    PRODUCT_DESCRIPTION,
    PRODUCT_MANIFEST,
    PRODUCT_SOURCE,
    PRODUCT_IR,
    PRODUCT_EXPLANATION
} product;

typedef struct translation {
    const quoin_unit *unit;
    size_t kernel;
    quoin_variant variant;
    product product;
    const char *after; /* as for quoin_unit_print_ir */

    quoin_context context;
    quoin_job job;
    quoin_manifest manifest;
    quoin_text text;
    quoin_error *error;
    bool has_sure_roles; /* of a description */
} translation;

/* The variant that a description is made for. It assumes nothing of the launch. */
static const quoin_variant any_launch = {.flags = QUOIN_VARIANT_LARGE | QUOIN_VARIANT_ORIGIN};

static void translate(quoin_context *context, void *argument) {
    translation *t = argument;
    quoin_job *job = &t->job;
    job->context = context;
    job->arena = t->text.arena = &context->arena;
    job->verifier = (quoin_ir_verifier){.context = context,
                                        .after = "the passes",
                                        .loads_misaligned = job->target_info->loads_misaligned};
    job->manifest->arena.escape = context->arena.escape;
    job->module = quoin_ir_excerpt(context, &t->unit->module, t->kernel, NULL);
    job->kernel = job->module->kernels.items;
    if (t->after)
        quoin_passes_print_after(job, t->after, &t->text);

    quoin_passes_run_common(job);
    if (t->product == PRODUCT_SOURCE || t->after)
        quoin_passes_run_target(job);
    /* With assertions, each pass has verified its result. A release verifies just once. */
    if (!QUOIN_ASSERTIONS)
        quoin_passes_verify(job);
    if (t->product == PRODUCT_DESCRIPTION) {
        job->manifest->site_count = 0;
        t->has_sure_roles = quoin_roles_are_sure(job);
    }
    quoin_manifest_locate(job->manifest,
                          &(quoin_places){job->module->places.items, job->module->places.count});

    if (t->product == PRODUCT_SOURCE)
        job->target_info->emit(context, &job->program, &t->text);
    else if (t->after)
        quoin_passes_check_printed(job);
    else if (t->product == PRODUCT_EXPLANATION)
        quoin_explain_checks(job, &t->text);
    else if (t->product == PRODUCT_IR)
        quoin_ir_print_program(&job->program, &t->text);
}

static void run_translation(translation *t, extent how_much) {
    const quoin_unit *unit = t->unit;
    t->manifest = (quoin_manifest){.variant = t->variant};
    t->job = (quoin_job){.target_info = quoin_target_info_of(unit->target.kind),
                         .checks = unit->checks,
                         .program = {.target = unit->target,
                                     .manifest = &t->manifest,
                                     .is_unchecked = unit->checks == QUOIN_CHECKS_OFF},
                         .manifest = &t->manifest,
                         .expands_all = how_much == EXTENT_ALL};
    t->error = quoin_context_run(&t->context, translate, t);
    t->manifest.arena.escape = NULL;
}

/* Leaves it ready to run again. */
static void clear_translation(translation *t) {
    quoin_arena_release(&t->context.arena);
    quoin_arena_release(&t->manifest.arena);
    quoin_error_release(t->error);
    *t = (translation){t->unit, t->kernel, t->variant, t->product, .after = t->after};
}

static bool accept_the_same_launches(const quoin_manifest *a, const quoin_manifest *b) {
    for (uint32_t i = 0; i < a->parameter_count; i++)
        if (a->parameters[i].role != b->parameters[i].role)
            return false;
    return !((a->flags ^ b->flags) & QUOIN_MANIFEST_WHOLE_GROUPS) &&
           a->local_bytes == b->local_bytes;
}

/* Keeping calls and loops saves compile time, but can hide that an access never runs. The kernel
 * would then seem to write a buffer that it only reads, and a valid launch would be refused. So if
 * expanding everything gives another description, all the kernel's variants expand everything.
 *
 * `done` has run with the usual extent. This fails only for lack of memory. */
static quoin_error *choose_extent(const translation *done, extent *chosen) {
    translation own = {done->unit, done->kernel, any_launch, .product = PRODUCT_DESCRIPTION};
    translation all = own;
    const translation *usual = done->product == PRODUCT_DESCRIPTION ? done : &own;
    if (usual == &own)
        run_translation(&own, EXTENT_USUAL);
    quoin_error *failure = usual->error;
    *chosen = EXTENT_USUAL;
    if (quoin_error_code(failure) != QUOIN_OUT_OF_MEMORY && !usual->has_sure_roles) {
        run_translation(&all, EXTENT_ALL);
        failure = all.error;
        if (!failure &&
            (usual->error || !accept_the_same_launches(&usual->manifest, &all.manifest)))
            *chosen = EXTENT_ALL;
    }
    quoin_error *error =
        quoin_error_code(failure) == QUOIN_OUT_OF_MEMORY ? quoin_error_retain(failure) : NULL;
    if (!error)
        done->unit->extents[done->kernel] = *chosen;
    clear_translation(&own);
    clear_translation(&all);
    return error;
}

static quoin_error *unit_translate(const quoin_unit *unit, size_t kernel, quoin_variant variant,
                                   product wanted, const char *after, quoin_text *out,
                                   quoin_manifest *manifest) {
    translation t = {unit, kernel, variant, wanted, .after = after};
    extent how_much = unit->extents[kernel];
    run_translation(&t, how_much);
    quoin_error *error = NULL;
    if (how_much == EXTENT_UNDECIDED && (t.job.has_tried_procedure || t.job.has_spared_loop)) {
        error = choose_extent(&t, &how_much);
        if (how_much == EXTENT_ALL) {
            clear_translation(&t);
            run_translation(&t, how_much);
        }
    }
    if (!error)
        error = quoin_error_retain(t.error);
    if (!error && out) {
        quoin_text_append(out, t.text.data, t.text.size);
        error = out->failed ? quoin_error_no_memory() : NULL;
    } else if (error && after && t.text.size && quoin_error_code(error) != QUOIN_INVALID_ARGUMENT) {
        error =
            quoin_error_wrap(error, "going on from pass '%s', which gave:\n%s", after, t.text.data);
    }
    *manifest = (quoin_manifest){0};
    if (!error) {
        *manifest = t.manifest;
        t.manifest = (quoin_manifest){0};
    }
    clear_translation(&t);
    return error;
}

quoin_error *quoin_unit_describe(const quoin_unit *unit, size_t kernel, quoin_manifest *manifest) {
    return unit_translate(unit, kernel, any_launch, PRODUCT_DESCRIPTION, NULL, NULL, manifest);
}

quoin_error *quoin_unit_describe_variant(const quoin_unit *unit, size_t kernel,
                                         const quoin_variant *variant, quoin_manifest *manifest) {
    return unit_translate(unit, kernel, *variant, PRODUCT_MANIFEST, NULL, NULL, manifest);
}

quoin_error *quoin_unit_compile(const quoin_unit *unit, size_t kernel, const quoin_variant *variant,
                                quoin_text *source, quoin_manifest *manifest) {
    return unit_translate(unit, kernel, *variant, PRODUCT_SOURCE, NULL, source, manifest);
}

quoin_error *quoin_unit_print_ir(const quoin_unit *unit, size_t kernel,
                                 const quoin_variant *variant, const char *after,
                                 quoin_text *text) {
    quoin_manifest manifest;
    quoin_error *error = unit_translate(unit, kernel, *variant, PRODUCT_IR, after, text, &manifest);
    quoin_arena_release(&manifest.arena);
    return error;
}

quoin_error *quoin_unit_explain(const quoin_unit *unit, size_t kernel, const quoin_variant *variant,
                                quoin_text *text) {
    quoin_manifest manifest;
    quoin_error *error =
        unit_translate(unit, kernel, *variant, PRODUCT_EXPLANATION, NULL, text, &manifest);
    quoin_arena_release(&manifest.arena);
    return error;
}
