/* translate.c: the compiler without a device. */
#include "base/alloc.h"
#include "base/os.h"
#include "compiler/compiler.h"
#include "compiler/target.h"
#include "runtime/core/reserved.h"
#include "runtime/program/group_size.h"
#include "runtime/program/program.h"

enum { TYPICAL_GROUP_ITEMS = 256, MAX_GROUP_ITEMS = 1024 };

struct quoin_translation {
    atomic_size_t refs;
    quoin_text text, log;
};

static quoin_target_kind target_kind_of(const quoin_translation_desc *desc) {
    switch (desc->output == QUOIN_OUTPUT_IR ? (quoin_output)desc->ir_target : desc->output) {
    case QUOIN_OUTPUT_METAL: return QUOIN_TARGET_KIND_METAL;
    case QUOIN_OUTPUT_CUDA: return QUOIN_TARGET_KIND_CUDA;
    case QUOIN_OUTPUT_CPU:
    case QUOIN_OUTPUT_NONE: /* the CPU has every feature of the language */
    case QUOIN_OUTPUT_IR: break;
    }
    return QUOIN_TARGET_KIND_CPU;
}

/* The kind's default device, or for the CPU, this processor. */
static quoin_error *choose_target(quoin_target_kind kind, quoin_target *target) {
    const quoin_target_info *row = quoin_target_info_of(kind);
    *target = row->default_target;
    if (!row->is_host)
        return NULL;
    void *cpu;
    quoin_backend_info info;
    quoin_error *error = quoin_cpu_ops.open(&(quoin_backend_desc){0}, &cpu, &info);
    if (!error) {
        *target = info.target;
        quoin_cpu_ops.close(cpu);
    }
    return error;
}

static quoin_error *choose_variant(const quoin_unit *unit, size_t kernel, const size_t stated[3],
                                   quoin_variant *variant) {
    static const quoin_backend_info limits = {
        .max_group_items = MAX_GROUP_ITEMS,
        .max_group_size = {MAX_GROUP_ITEMS, MAX_GROUP_ITEMS, MAX_GROUP_ITEMS}};
    const uint32_t *required = quoin_unit_required_group_size(unit, kernel);
    quoin_manifest manifest = {.required_group_size = {required[0], required[1], required[2]}};
    size_t size[3] = {TYPICAL_GROUP_ITEMS, 1, 1};
    quoin_group_size_find(&manifest, stated, size);
    quoin_error *error = quoin_group_size_set(&manifest, &limits, size, variant);
    return error ? quoin_error_wrap(error, "translating kernel '%s'",
                                    quoin_unit_kernel_name(unit, kernel))
                 : NULL;
}

static quoin_error *translate_kernel(const quoin_unit *unit, size_t kernel,
                                     const quoin_translation_desc *desc, quoin_text *text) {
    /* Fails as quoin_kernel_create would. But the IR of the passes before a failure can be shown.
     */
    quoin_manifest manifest = {0};
    quoin_error *error = desc->ir_after ? NULL : quoin_unit_describe(unit, kernel, &manifest);
    quoin_arena_release(&manifest.arena);
    quoin_variant variant = {0};
    if (!error)
        error = choose_variant(unit, kernel, desc->group_size, &variant);
    variant.proved = desc->flags ? QUOIN_ALL_CLAIMS : 0;
    if (!error && desc->flags & QUOIN_TRANSLATE_EXPLAIN)
        return quoin_unit_explain(unit, kernel, &variant, text);
    if (error || desc->output == QUOIN_OUTPUT_NONE)
        return error;
    if (text->size)
        quoin_text_add(text, "\n");
    if (desc->output == QUOIN_OUTPUT_IR)
        return quoin_unit_print_ir(unit, kernel, &variant, desc->ir_after, text);
    error = quoin_unit_compile(unit, kernel, &variant, text, &manifest);
    if (!error)
        quoin_arena_release(&manifest.arena);
    return error;
}

static quoin_error *translate(const quoin_program_desc *program, const quoin_translation_desc *desc,
                              quoin_translation *result) {
    quoin_unit_desc unit_desc = quoin_program_unit_desc(program, (quoin_target){0});
    quoin_unit *unit = NULL;
    quoin_error *error = choose_target(target_kind_of(desc), &unit_desc.target);
    if (!error)
        error = quoin_unit_create(&unit_desc, &unit);
    if (error)
        return error;
    quoin_text_add(&result->log, quoin_unit_log(unit));
    size_t kernel = 0, end = quoin_unit_kernel_count(unit);
    if (desc->kernel) {
        error = quoin_program_find_kernel(unit, desc->kernel, &kernel);
        end = kernel + 1;
    }
    for (; kernel < end && !error; kernel++)
        error = translate_kernel(unit, kernel, desc, &result->text);
    quoin_unit_destroy(unit);
    return !error && (result->text.failed || result->log.failed) ? quoin_error_no_memory() : error;
}

static quoin_error *check_output(const quoin_translation_desc *desc) {
    if ((unsigned)desc->output > QUOIN_OUTPUT_IR)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "%d is no quoin_output", desc->output);
    if (desc->output != QUOIN_OUTPUT_IR && (desc->ir_after || desc->ir_target))
        return quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                  "ir_after and ir_target need QUOIN_OUTPUT_IR");
    if (desc->flags & ~(uint64_t)(QUOIN_TRANSLATE_PROVED | QUOIN_TRANSLATE_EXPLAIN))
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "the flags %#llx are unknown",
                                  (unsigned long long)desc->flags);
    if (desc->output == QUOIN_OUTPUT_IR && desc->flags & QUOIN_TRANSLATE_EXPLAIN)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                  "QUOIN_TRANSLATE_EXPLAIN needs a target, not QUOIN_OUTPUT_IR");
    if (desc->ir_target >= QUOIN_OUTPUT_IR)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "ir_target is %llu, which is no target",
                                  (unsigned long long)desc->ir_target);
    return NULL;
}

quoin_error *quoin_translate(const quoin_program_desc *program, const quoin_translation_desc *desc,
                             quoin_translation **translation) {
    QUOIN_DEFER_CANCELLATION;
    static const quoin_translation_desc defaults;
    if (!translation)
        return quoin_error_create(QUOIN_INVALID_ARGUMENT, "quoin_translate: translation is NULL");
    *translation = NULL;
    desc = desc ? desc : &defaults;
    quoin_error *error = quoin_program_check_desc(program);
    if (!error)
        error = QUOIN_CHECK_RESERVED(desc, "quoin_translation_desc");
    if (!error)
        error = check_output(desc);
    if (error)
        return error;
    if (program->language != QUOIN_LANGUAGE_OPENCL_C)
        return quoin_error_create(QUOIN_UNSUPPORTED, "native source cannot be translated");

    quoin_translation *result = quoin_alloc_zeroed(1, sizeof *result);
    if (!result)
        return quoin_error_no_memory();
    atomic_init(&result->refs, 1);
    error = translate(program, desc, result);
    if (error)
        quoin_translation_release(result);
    else
        *translation = result;
    return error;
}

const char *quoin_translation_text(quoin_translation *translation) {
    return translation ? quoin_text_string(&translation->text) : "";
}

const char *quoin_translation_log(quoin_translation *translation) {
    return translation ? quoin_text_string(&translation->log) : "";
}

quoin_translation *quoin_translation_retain(quoin_translation *translation) {
    if (translation)
        translation->refs++;
    return translation;
}

void quoin_translation_release(quoin_translation *translation) {
    if (!translation || --translation->refs)
        return;
    quoin_text_release(&translation->text);
    quoin_text_release(&translation->log);
    quoin_free(translation);
}
