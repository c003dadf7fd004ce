#include "compiler/target.h"

#include <string.h>

#include "compiler/emit/emit.h"

enum {
    BASIC_FEATURES = QUOIN_TARGET_SUB_GROUPS | QUOIN_TARGET_TILES,
    WIDE_FEATURES = QUOIN_TARGET_DOUBLE | QUOIN_TARGET_ATOMIC64 | QUOIN_TARGET_DENORMALS
};

static const quoin_native no_natives[] = {{0}};

static const quoin_target_info cpu = {
    .name = "cpu",
    .macro = "__QUOIN_CPU__",
    .default_target = {.kind = QUOIN_TARGET_KIND_CPU,
                       .isa = QUOIN_ISA_PORTABLE,
                       .features = BASIC_FEATURES | WIDE_FEATURES,
                       .sub_group_size = 32},
    .is_host = true,
    .natives = no_natives,
    /* It has few registers, indexes private memory cheaply, and emits each node several times. */
    .private_unroll_nodes = 700,
    .procedure_saving_nodes = 3000,
    .unrolls_sparingly = true,
    .keeps_shares_in_memory = true,
    .loads_misaligned = true,
    .passes = {QUOIN_PASS_PACK_NARROW, QUOIN_PASS_ADAPT_LOOPS, QUOIN_PASS_CHOOSE_BUNDLE,
               QUOIN_PASS_SPLIT_ROWS, QUOIN_PASS_SPLIT_WALKS, QUOIN_PASS_SPLIT_TAILS,
               QUOIN_PASS_HOIST_EXTRACTS},
    .emit = quoin_emit_simd,
};

/* The default is an H100. */
static const quoin_target_info cuda = {
    .name = "cuda",
    .macro = "__QUOIN_CUDA__",
    .default_target = {.kind = QUOIN_TARGET_KIND_CUDA,
                       .version = 90,
                       .features = BASIC_FEATURES | WIDE_FEATURES | QUOIN_TARGET_FMA |
                                   QUOIN_TARGET_WARP_GROUPS | QUOIN_TARGET_TENSOR_MAPS,
                       .sub_group_size = 32},
    .natives = quoin_cuda_natives,
    .private_unroll_nodes = 8000,
    .procedure_saving_nodes = 12000,
    .uses_never_wraps = true,
    .asks_if_brief = true,
    .hoists_checks = true,
    .passes = {QUOIN_PASS_RESTRAIN_LOOPS, QUOIN_PASS_REUSE_LOADS, QUOIN_PASS_FLATTEN_EXITS,
               QUOIN_PASS_CACHE_LOADS, QUOIN_PASS_MARK_REDUCTIONS, QUOIN_PASS_STRAIGHTEN_DIVISIONS,
               QUOIN_PASS_PREDICATE_HALOS, QUOIN_PASS_HIDE_PRODUCTS, QUOIN_PASS_COARSEN},
    .emit = quoin_emit_cuda,
};

/* The default is Apple silicon with MSL 3.1. */
static const quoin_target_info metal = {
    .name = "metal",
    .macro = "__QUOIN_METAL__",
    .default_target = {.kind = QUOIN_TARGET_KIND_METAL,
                       .version = 310,
                       .features = BASIC_FEATURES | QUOIN_TARGET_FMA,
                       .sub_group_size = 32},
    .natives = quoin_msl_natives,
    .private_unroll_nodes = 3000,
    .hoists_checks = true,
    .procedure_saving_nodes = 12000,
    .passes = {QUOIN_PASS_HOIST_DIVISIONS, QUOIN_PASS_EXPAND_DIVISIONS, QUOIN_PASS_FLATTEN_EXITS},
    .emit = quoin_emit_msl,
};

static const quoin_target_info *const rows[] = {
    [QUOIN_TARGET_KIND_CPU] = &cpu,
    [QUOIN_TARGET_KIND_CUDA] = &cuda,
    [QUOIN_TARGET_KIND_METAL] = &metal,
};
_Static_assert(QUOIN_COUNT(rows) == QUOIN_TARGET_KIND_COUNT, "each kind of target needs a row");

const quoin_target_info *quoin_target_info_of(uint32_t kind) {
    QUOIN_ASSERT(kind < QUOIN_TARGET_KIND_COUNT && rows[kind]);
    const quoin_target_info *row = rows[kind];
    QUOIN_ASSERT(row->name && row->macro && row->natives && row->private_unroll_nodes && row->emit);
    QUOIN_ASSERT(row->default_target.kind == kind);
    return row;
}

static const char *find_native(const quoin_native *native, const char *prefix, const char *name,
                               const char *type) {
    size_t skip = strlen(prefix);
    for (; native->name; native++)
        if (strncmp(native->name, prefix, skip) == 0 && strcmp(native->name + skip, name) == 0 &&
            strcmp(native->type, type) == 0)
            return native->text;
    return NULL;
}

/* Fast math turns each function that has a native_ form into that form. */
const char *quoin_native_find(const quoin_target *target, const char *name, const char *type,
                              bool fast_math) {
    const quoin_native *natives = quoin_target_info_of(target->kind)->natives;
    const char *relaxed = fast_math ? find_native(natives, "native_", name, type) : NULL;
    return relaxed ? relaxed : find_native(natives, "", name, type);
}
