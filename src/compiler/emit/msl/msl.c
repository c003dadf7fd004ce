/* msl.c: the Metal Shading Language dialect, for versions 3.0 to 3.2. */
#include "base/abi/metal.h"
#include "compiler/emit/gpu/gpu.h"

enum { MSL_WITH_BFLOAT = 310, MSL_WITH_FENCE = 320 };

/* Constant buffers are read as device memory, whose offsets have no alignment rule of their own. */
static const char *qualifier(const quoin_ir_root *root) {
    switch (root->kind) {
    case QUOIN_ROOT_PRIVATE: return "thread ";
    case QUOIN_ROOT_LOCAL:
    case QUOIN_ROOT_LOCAL_ARGUMENT: return "threadgroup ";
    case QUOIN_ROOT_TABLE:
    case QUOIN_ROOT_ARGUMENTS: return "constant ";
    case QUOIN_ROOT_BUFFER: return root->role & QUOIN_ABI_WRITTEN ? "device " : "const device ";
    default: return "device ";
    }
}

#define BOTH_SPACES "mem_flags::mem_device | mem_flags::mem_threadgroup"

static const char *memory_flags(uint64_t fences) {
    if (fences & QUOIN_IR_FENCE_GLOBAL)
        return fences & QUOIN_IR_FENCE_LOCAL ? BOTH_SPACES : "mem_flags::mem_device";
    return fences & QUOIN_IR_FENCE_LOCAL ? "mem_flags::mem_threadgroup" : "mem_flags::mem_none";
}

/* Metal has reductions only of 32-bit values, and scans only of sums. q_fold does the rest. */
static const char *combination(quoin_gpu_writer *writer, const quoin_ir_node *node) {
    bool is_scan = node->op == QUOIN_OP_SCAN, is_sum = node->immediate == QUOIN_COMBINE_ADD;
    bool is_min = node->immediate == QUOIN_COMBINE_SMIN || node->immediate == QUOIN_COMBINE_UMIN;
    const char *name = is_sum ? "sum" : is_min ? "min" : "max";
    const char *type = quoin_gpu_types[node->type];
    const char *value = QUOIN_GPU_FORMAT(writer, "(%s)%s", quoin_gpu_combined_type(node),
                                         quoin_gpu_operand(writer, node, 0));
    if (node->type == QUOIN_IR_I64 || (is_scan && !is_sum))
        return QUOIN_GPU_FORMAT(writer, "(%s)q_fold<q_%s>(%s, %s)", type, name, value,
                                is_scan ? "q_lane" : "63u");
    return QUOIN_GPU_FORMAT(writer, "(%s)simd_%s%s(%s)", type, is_scan ? "prefix_inclusive_" : "",
                            name, value);
}

static const char *collective(quoin_gpu_writer *writer, const quoin_ir_node *node) {
    uint32_t last_lane = writer->program->target.sub_group_size - 1;
    switch (node->op) {
    case QUOIN_OP_BARRIER:
        return QUOIN_GPU_FORMAT(writer, "threadgroup_barrier(%s)", memory_flags(node->immediate));
    case QUOIN_OP_FENCE:
        if (writer->program->target.version < MSL_WITH_FENCE)
            return "/* ordered by volatile */";
        return "atomic_thread_fence(" BOTH_SPACES ", memory_order_seq_cst)";
    case QUOIN_OP_LANE: return "q_lane";
    case QUOIN_OP_SUB_GROUP_ID: return "q_sub_group";
    case QUOIN_OP_SUB_BARRIER: return "simdgroup_barrier(" BOTH_SPACES ")";
    case QUOIN_OP_BALLOT: return quoin_gpu_expand(writer, node, "q_ballot($0)");
    case QUOIN_OP_SHUFFLE:
        return QUOIN_GPU_FORMAT(writer, "%s & %uu)",
                                quoin_gpu_expand(writer, node, "q_shuffle($0, $1"), last_lane);
    case QUOIN_OP_SHUFFLE_XOR:
        return QUOIN_GPU_FORMAT(writer, "%s & %uu)",
                                quoin_gpu_expand(writer, node, "q_butterfly($0, $1"), last_lane);
    case QUOIN_OP_REDUCE:
    case QUOIN_OP_SCAN: return combination(writer, node);
    default: return NULL;
    }
}

static const char *atomic(quoin_gpu_writer *writer, const quoin_ir_node *node,
                          const char *pointer) {
    static const char *const names[] = {
        [QUOIN_COMBINE_ADD] = "fetch_add",     [QUOIN_COMBINE_SMIN] = "fetch_min",
        [QUOIN_COMBINE_SMAX] = "fetch_max",    [QUOIN_COMBINE_UMIN] = "fetch_min",
        [QUOIN_COMBINE_UMAX] = "fetch_max",    [QUOIN_COMBINE_AND] = "fetch_and",
        [QUOIN_COMBINE_OR] = "fetch_or",       [QUOIN_COMBINE_XOR] = "fetch_xor",
        [QUOIN_COMBINE_EXCHANGE] = "exchange",
    };
    if (quoin_ir_type_bits(node->type) == 64)
        quoin_raise(writer->context, node->location, "Metal has no 64-bit atomics");
    bool is_float = node->type == QUOIN_IR_F32;
    const char *type = is_float ? "uint" : quoin_gpu_combined_type(node);
    const char *value = quoin_gpu_operand(writer, node, 1);
    pointer = QUOIN_GPU_FORMAT(writer, "(%satomic_%s *)(%s)", qualifier(node->root), type, pointer);
    if (node->immediate == QUOIN_COMBINE_COMPARE_EXCHANGE)
        return QUOIN_GPU_FORMAT(writer, "q_compare_exchange(%s, %s, %s)", pointer, value,
                                quoin_gpu_operand(writer, node, 2));
    if (is_float && node->immediate == QUOIN_COMBINE_ADD)
        return QUOIN_GPU_FORMAT(writer, "q_atomic_add(%s, %s)", pointer, value);
    return QUOIN_GPU_FORMAT(writer,
                            "as_type<%s>(atomic_%s_explicit(%s, as_type<%s>(%s), "
                            "memory_order_relaxed))",
                            quoin_gpu_types[node->type], names[node->immediate], pointer, type,
                            value);
}

static bool loads_bfloat_tiles(const quoin_ir_block *block) {
    QUOIN_IR_EACH (node, block) {
        if ((node->op == QUOIN_OP_TILE_LOAD && node->immediate & QUOIN_IR_TILE_BFLOAT) ||
            loads_bfloat_tiles(&node->body) || loads_bfloat_tiles(&node->otherwise))
            return true;
    }
    return false;
}

/* MSL 3.0 has no bfloat, so such tiles are converted to float by way of threadgroup memory. */
static bool widens_bfloats(const quoin_gpu_writer *writer) {
    return writer->program->target.version < MSL_WITH_BFLOAT &&
           loads_bfloat_tiles(&writer->program->entry->body);
}

static const char *tile(quoin_gpu_writer *writer, const quoin_ir_node *node, const char *pointer) {
    const quoin_ir_root *root = node->root;
    if (root->kind != QUOIN_ROOT_BUFFER && root->space != QUOIN_SPACE_LOCAL)
        quoin_raise(writer->context, node->location,
                    "on Metal, a tile must lie in a buffer or in local memory");
    const char *layout =
        QUOIN_GPU_FORMAT(writer, "%s, %s", quoin_gpu_operand(writer, node, 1),
                         node->immediate & QUOIN_IR_TILE_TRANSPOSED ? "true" : "false");
    if (node->op == QUOIN_OP_TILE_STORE)
        return QUOIN_GPU_FORMAT(writer, "q_tile_store(%s, (%sfloat *)(%s), %s)",
                                quoin_gpu_operand(writer, node, 2), qualifier(root), pointer,
                                layout);
    const char *space = root->kind == QUOIN_ROOT_BUFFER ? "device" : "threadgroup";
    const char *type = node->type == QUOIN_IR_TILE_C ? "float" : "half";
    if (node->type != QUOIN_IR_TILE_C && node->immediate & QUOIN_IR_TILE_BFLOAT) {
        if (widens_bfloats(writer))
            return QUOIN_GPU_FORMAT(writer,
                                    "q_tile_widen((const %s ushort *)(%s), %s, "
                                    "q_stage + 64u * q_sub_group, q_lane)",
                                    space, pointer, layout);
        type = "bfloat";
    }
    return QUOIN_GPU_FORMAT(writer, "q_tile_load_%s((const %s %s *)(%s), %s)", type, space, type,
                            pointer, layout);
}

/* ---- The entry point ---- */

static bool has_several(uint32_t sizes) {
    sizes &= ~1U; /* a byte may overlap anything */
    return sizes & (sizes - 1);
}

/* Collects, for each root, the sizes of the scalar pieces in which it is accessed. These can differ
 * from its element sizes: a short2 moves as a uint. Surveying one access gives the size of its
 * first piece. An access of three lanes also has a smaller last piece. */
static void find_scalar_pieces(quoin_gpu_writer *scratch, const quoin_ir_block *block,
                               uint32_t *sizes) {
    QUOIN_IR_EACH (node, block) {
        find_scalar_pieces(scratch, &node->body, sizes);
        find_scalar_pieces(scratch, &node->otherwise, sizes);
        if (node->op != QUOIN_OP_LOAD && node->op != QUOIN_OP_STORE)
            continue;
        quoin_gpu_root *alone = &scratch->roots[node->root->index];
        *alone = (quoin_gpu_root){0};
        quoin_gpu_survey_access(scratch, node);
        uint32_t element = node->access.element_size, first = alone->unit_bytes;
        uint32_t pieces = first | node->access.lanes * element % first;
        sizes[node->root->index] |= pieces & (sizeof(uint16_t) | sizeof(uint32_t) | element);
    }
}

/* Marks the roots whose accesses must be volatile, to keep them in order:
 * - Metal's compiler assumes that buffers do not overlap, nor accesses of different widths.
 * - Older versions have no fence, and a fence alone does not make writes visible beyond the
 *   threadgroup.
 */
static void keep_accesses_in_order(quoin_gpu_writer *writer) {
    quoin_arena *arena = &writer->context->arena;
    size_t count = writer->program->roots.count;
    uint32_t *pieces = QUOIN_NEW_ARRAY(arena, uint32_t, count);
    quoin_gpu_writer scratch = *writer;
    scratch.roots = QUOIN_NEW_ARRAY(arena, quoin_gpu_root, count);
    find_scalar_pieces(&scratch, &writer->program->entry->body, pieces);
    for (size_t i = 0; i < count; i++) {
        const quoin_ir_root *root = writer->program->roots.items[i];
        bool is_mixed = has_several(writer->roots[i].element_sizes) || has_several(pieces[i]);
        bool is_written = root->role & QUOIN_ABI_WRITTEN;
        writer->roots[i].is_volatile =
            (is_written && is_mixed) ||
            (is_written && writer->uses[QUOIN_OP_FENCE] && root->kind != QUOIN_ROOT_PRIVATE) ||
            (root->kind == QUOIN_ROOT_BUFFER &&
             quoin_gpu_variant_is(writer, QUOIN_VARIANT_ALIASED));
    }
}

static bool reaches_control(const quoin_manifest *manifest) {
    return quoin_abi_control_slot(manifest) >= 0;
}

/* The specification promises this for Apple silicon, which is also what has tiles. */
static bool barrier_omits_ended(const quoin_target *target) {
    return target->features & QUOIN_TARGET_TILES;
}

static const char *place(quoin_gpu_writer *writer) {
    (void)writer;
    return "q_group, q_local";
}

/* Whether the whole group may have to agree on stopping. */
static bool group_votes(const quoin_gpu_writer *writer) {
    return writer->uses[QUOIN_OP_BARRIER] && quoin_gpu_kernel_is(writer, QUOIN_MANIFEST_LONG_LOOPS);
}

static bool has_local_arguments(const quoin_manifest *manifest) {
    for (uint32_t i = 0; i < manifest->parameter_count; i++)
        if (manifest->parameters[i].kind == QUOIN_ABI_LOCAL)
            return true;
    return false;
}

/* A vote borrows a byte of the kernel's own threadgroup memory, which may have none to spare. */
static void declare_flag(quoin_gpu_writer *writer) {
    const char *memory = has_local_arguments(writer->program->manifest) ? "q_shared" : NULL;
    for (size_t i = 0; i < writer->program->roots.count && !memory; i++)
        if (writer->program->roots.items[i]->kind == QUOIN_ROOT_LOCAL)
            memory = QUOIN_GPU_FORMAT(writer, "r%zu", i);
    if (!memory)
        quoin_gpu_line(writer, "threadgroup uint q_spare[1];");
    quoin_gpu_line(writer, "threadgroup uchar *q_flag = (threadgroup uchar *)%s;",
                   memory ? memory : "q_spare");
}

static void declare_command(quoin_gpu_writer *writer) {
    bool has_control = quoin_gpu_kernel_is(writer, QUOIN_MANIFEST_USES_CONTROL);
    if (!quoin_abi_binds_fault(writer->program->manifest))
        return;
    quoin_gpu_line(writer, "const q_command q_self = {q_block, q_record, %s, %s};",
                   has_control ? "q_control" : "(device atomic_uint *)q_record",
                   has_control
                       ? QUOIN_GPU_FORMAT(writer, "%s != 0UL",
                                          quoin_gpu_argument(writer, "ulong",
                                                             offsetof(quoin_abi_header, control)))
                       : "false");
}

static const char *header_vector(quoin_gpu_writer *writer, size_t field) {
    return QUOIN_GPU_FORMAT(writer, "uint3(%s, %s, %s)", quoin_gpu_argument(writer, "uint", field),
                            quoin_gpu_argument(writer, "uint", field + sizeof(uint32_t)),
                            quoin_gpu_argument(writer, "uint", field + 2 * sizeof(uint32_t)));
}

/* The header has no counts only if the GPU found them in memory. The grid is then the whole. */
static void declare_groups(quoin_gpu_writer *writer) {
    quoin_gpu_line(writer, "const uint3 q_group = q_position + %s;",
                   header_vector(writer, offsetof(quoin_abi_header, first_group)));
    if (!writer->uses[QUOIN_OP_GROUP_COUNT])
        return;
    quoin_gpu_line(writer, "uint3 q_groups = %s;",
                   header_vector(writer, offsetof(quoin_abi_header, groups)));
    if (quoin_gpu_variant_is(writer, QUOIN_VARIANT_INDIRECT))
        quoin_gpu_line(writer, "if (q_groups.x == 0u) q_groups = q_grid;");
}

/* All of a group agree on the guard, since the commands that it names have ended. The epoch can
 * change at any moment, so work-items that need each other must agree on it. */
static void leave_if_stopped(quoin_gpu_writer *writer) {
    const char *flags = quoin_gpu_argument(writer, "uchar", offsetof(quoin_abi_header, flags));
    if (quoin_gpu_kernel_is(writer, QUOIN_MANIFEST_GUARDED))
        quoin_gpu_line(writer, "if ((%s & %d) != 0 && q_is_skipped(q_self, %uu)) return;", flags,
                       QUOIN_ABI_TEST_GUARD, quoin_gpu_guard_offset(writer));
    if (!quoin_gpu_kernel_is(writer, QUOIN_MANIFEST_LONG_LOOPS) ||
        !quoin_gpu_kernel_is(writer, QUOIN_MANIFEST_USES_CONTROL))
        return;
    const char *stops = "q_turns_back(q_self)";
    if (group_votes(writer))
        stops = "q_group_turns_back(q_self, q_flag, q_local)";
    else if (quoin_gpu_kernel_is(writer, QUOIN_MANIFEST_SUB_GROUPS))
        stops = "q_any_lane(q_turns_back(q_self))";
    quoin_gpu_line(writer, "if ((%s & %d) != 0 && %s) return;", flags, QUOIN_ABI_TEST_EPOCH, stops);
}

static void write_parameters(quoin_gpu_writer *writer) {
    const quoin_ir_program *program = writer->program;
    quoin_gpu_line(writer, "  constant ulong *q_block [[buffer(%d)]],", QUOIN_ABI_SLOT_ARGUMENTS);
    if (quoin_abi_binds_fault(program->manifest))
        quoin_gpu_line(writer, "  device uint *q_record [[buffer(%d)]],", QUOIN_ABI_SLOT_FAULT);
    if (quoin_gpu_kernel_is(writer, QUOIN_MANIFEST_USES_CONTROL))
        quoin_gpu_line(writer, "  device atomic_uint *q_control [[buffer(%d)]],",
                       quoin_abi_control_slot(program->manifest));
    for (size_t i = 0; i < program->roots.count; i++) {
        const quoin_ir_root *root = program->roots.items[i];
        if (root->kind != QUOIN_ROOT_BUFFER && root->kind != QUOIN_ROOT_PRINT)
            continue;
        uint32_t slot = QUOIN_ABI_SLOT_PRINT;
        if (root->kind == QUOIN_ROOT_BUFFER)
            slot = QUOIN_ABI_SLOT_BUFFERS + program->manifest->parameters[root->parameter].binding;
        quoin_gpu_line(writer, "  %suchar *r%zu [[buffer(%u)]],", qualifier(root), i, slot);
    }
    if (has_local_arguments(program->manifest))
        quoin_gpu_line(writer, "  threadgroup uint4 *q_shared [[threadgroup(0)]],");
    if (writer->uses[QUOIN_OP_LANE] || writer->uses[QUOIN_OP_SCAN] || widens_bfloats(writer))
        quoin_gpu_line(writer, "  uint q_lane [[thread_index_in_simdgroup]],");
    if (writer->uses[QUOIN_OP_SUB_GROUP_ID] || widens_bfloats(writer))
        quoin_gpu_line(writer, "  uint q_sub_group [[simdgroup_index_in_threadgroup]],");
    if (writer->uses[QUOIN_OP_GROUP_COUNT] && quoin_gpu_variant_is(writer, QUOIN_VARIANT_INDIRECT))
        quoin_gpu_line(writer, "  uint3 q_grid [[threadgroups_per_grid]],");
    quoin_gpu_line(writer, "  uint3 q_position [[threadgroup_position_in_grid]],");
    quoin_gpu_line(writer, "  uint3 q_local [[thread_position_in_threadgroup]]) {");
}

static void entry(quoin_gpu_writer *writer) {
    keep_accesses_in_order(writer);
    quoin_gpu_line(writer, "[[max_total_threads_per_threadgroup(%u)]]",
                   quoin_gpu_group_items(writer));
    quoin_gpu_line(writer, "kernel void " QUOIN_ABI_ENTRY "(");
    write_parameters(writer);
    quoin_gpu_line(writer, "constant uchar *q_arguments = (constant uchar *)q_block;");
    if (widens_bfloats(writer))
        quoin_gpu_line(writer, "threadgroup float q_stage[%u];",
                       64 * ((quoin_gpu_group_items(writer) + 31) / 32));
    for (size_t i = 0; i < writer->program->roots.count; i++) {
        const quoin_ir_root *root = writer->program->roots.items[i];
        if (root->kind == QUOIN_ROOT_LOCAL)
            quoin_gpu_array(writer, "threadgroup ", root);
        else if (root->kind == QUOIN_ROOT_LOCAL_ARGUMENT)
            quoin_gpu_line(writer, "threadgroup uchar *r%zu = (threadgroup uchar *)q_shared + %s;",
                           i, quoin_gpu_argument(writer, "uint", quoin_gpu_span(writer, root)));
    }
    if (group_votes(writer))
        declare_flag(writer);
    declare_command(writer);
    declare_groups(writer);
    leave_if_stopped(writer);
    quoin_gpu_body(writer);
    quoin_gpu_line(writer, "}");
}

static const quoin_gpu_dialect msl = {
    .prelude = "msl.prelude",
    .function_prefix = "static ",
    .table_prefix = "constant ",
    .bitcasts = {[QUOIN_IR_I32] = "as_type<uint>",
                 [QUOIN_IR_I64] = "as_type<ulong>",
                 [QUOIN_IR_F32] = "as_type<float>",
                 [QUOIN_IR_F64] = "as_type<double>"},
    .narrows_offsets = true,
    .avoids_division = true,
    .qualifier = qualifier,
    .collective = collective,
    .atomic = atomic,
    .tile = tile,
    .entry = entry,
    .reaches_control = reaches_control,
    .barrier_omits_ended = barrier_omits_ended,
    .place = place,
    .poll = "q_is_stopped(q_self)",
    .group_vote = "q_any_item(q_flag, ",
    .bool_reference = "thread bool &",
};

void quoin_emit_msl(quoin_context *context, const quoin_ir_program *program, quoin_text *out) {
    quoin_gpu_emit(context, program, &msl, out);
}
