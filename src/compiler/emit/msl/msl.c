/* msl.c: the Metal Shading Language dialect, for versions 3.0 to 3.2. */
#include "compiler/emit/msl/msl.h"

#include "base/abi/metal.h"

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
        if (writer->program->target.version < QUOIN_MSL_WITH_FENCE)
            return "/* ordered by volatile */";
        return QUOIN_GPU_FORMAT(writer, "atomic_thread_fence(%s, memory_order_seq_cst)",
                                memory_flags(node->immediate));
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

/* Apple silicon has atomic_float, though only in device memory. It is also what has tiles. */
static bool adds_floats_natively(const quoin_gpu_writer *writer, const quoin_ir_root *root) {
    return writer->program->target.features & QUOIN_TARGET_TILES && root->kind == QUOIN_ROOT_BUFFER;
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
    bool is_float = node->type == QUOIN_IR_F32, is_sum = node->immediate == QUOIN_COMBINE_ADD;
    bool as_bits = is_float && !(is_sum && adds_floats_natively(writer, node->root));
    const char *type = as_bits ? "uint" : quoin_gpu_combined_type(node);
    const char *value = quoin_gpu_operand(writer, node, 1);
    if (quoin_ir_keeps_extreme_float(node))
        return QUOIN_GPU_FORMAT(
            writer, "q_atomic_extreme<%s>((%satomic_uint *)(%s), (%satomic_int *)(%s), %s)",
            node->immediate == QUOIN_COMBINE_SMAX ? "true" : "false", qualifier(node->root),
            pointer, qualifier(node->root), pointer, value);
    pointer = QUOIN_GPU_FORMAT(writer, "(%satomic_%s *)(%s)", qualifier(node->root), type, pointer);
    if (node->immediate == QUOIN_COMBINE_COMPARE_EXCHANGE)
        return QUOIN_GPU_FORMAT(writer, "q_compare_exchange(%s, %s, %s)", pointer, value,
                                quoin_gpu_operand(writer, node, 2));
    if (as_bits && is_sum)
        return QUOIN_GPU_FORMAT(writer, "q_atomic_add(%s, %s)", pointer, value);
    return QUOIN_GPU_FORMAT(writer,
                            "as_type<%s>(atomic_%s_explicit(%s, as_type<%s>(%s), "
                            "memory_order_relaxed))",
                            quoin_gpu_types[node->type], names[node->immediate], pointer, type,
                            value);
}

/* ---- The entry point ---- */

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
    return quoin_gpu_syncs(writer) && quoin_gpu_kernel_is(writer, QUOIN_MANIFEST_LONG_LOOPS);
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
    if (!memory && writer->products && writer->products->stage_chunks)
        memory = "q_product_stage";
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
        if ((root->kind != QUOIN_ROOT_BUFFER && root->kind != QUOIN_ROOT_PRINT) ||
            quoin_msl_pointer_owner(writer, root) != root)
            continue;
        uint32_t slot = QUOIN_ABI_SLOT_PRINT;
        if (root->kind == QUOIN_ROOT_BUFFER)
            slot = QUOIN_ABI_SLOT_BUFFERS + program->manifest->parameters[root->parameter].binding;
        quoin_gpu_line(writer, "  %suchar *r%zu [[buffer(%u)]],", qualifier(root), i, slot);
    }
    if (has_local_arguments(program->manifest))
        quoin_gpu_line(writer, "  threadgroup uint4 *q_shared [[threadgroup(0)]],");
    if (writer->uses[QUOIN_OP_LANE] || writer->uses[QUOIN_OP_SCAN] ||
        quoin_msl_widens_bfloats(writer))
        quoin_gpu_line(writer, "  uint q_lane [[thread_index_in_simdgroup]],");
    if (writer->uses[QUOIN_OP_SUB_GROUP_ID] || quoin_msl_widens_bfloats(writer))
        quoin_gpu_line(writer, "  uint q_sub_group [[simdgroup_index_in_threadgroup]],");
    if (writer->uses[QUOIN_OP_GROUP_COUNT] && quoin_gpu_variant_is(writer, QUOIN_VARIANT_INDIRECT))
        quoin_gpu_line(writer, "  uint3 q_grid [[threadgroups_per_grid]],");
    quoin_gpu_line(writer, "  uint3 q_position [[threadgroup_position_in_grid]],");
    quoin_gpu_line(writer, "  uint3 q_local [[thread_position_in_threadgroup]]) {");
}

static void declare_root(quoin_gpu_writer *writer, const quoin_ir_root *root) {
    const quoin_ir_root *owner = quoin_msl_pointer_owner(writer, root);
    if (owner != root)
        quoin_gpu_line(writer, "%suchar *r%u = r%u;", qualifier(root), root->index, owner->index);
    else if (root->kind == QUOIN_ROOT_LOCAL && !root->panel_count)
        quoin_gpu_array(writer, "threadgroup ", root);
    else if (root->kind == QUOIN_ROOT_LOCAL_ARGUMENT)
        quoin_gpu_line(writer, "uint o%u = %s;", root->index,
                       quoin_gpu_argument(writer, "uint", quoin_gpu_span(writer, root)));
}

static void entry(quoin_gpu_writer *writer) {
    /* Barriers are reported to fail in a kernel whose limit is one SIMD-group or less. */
    enum { LEAST_THREAD_LIMIT = 64 };
    quoin_msl_name_tile_formats(writer);
    quoin_gpu_line(writer, "[[max_total_threads_per_threadgroup(%u)]]",
                   QUOIN_MAX(quoin_gpu_group_items(writer), LEAST_THREAD_LIMIT));
    quoin_gpu_line(writer, "kernel void " QUOIN_ABI_ENTRY "(");
    write_parameters(writer);
    quoin_gpu_line(writer, "constant uchar *q_arguments = (constant uchar *)q_block;");
    if (quoin_msl_widens_bfloats(writer))
        quoin_gpu_line(writer, "threadgroup float q_stage[%u];",
                       64 * ((quoin_gpu_group_items(writer) + 31) / 32));
    for (size_t i = 0; i < writer->program->roots.count; i++)
        declare_root(writer, writer->program->roots.items[i]);
    if (writer->products)
        quoin_msl_declare_products(writer);
    if (group_votes(writer))
        declare_flag(writer);
    declare_command(writer);
    declare_groups(writer);
    leave_if_stopped(writer);
    quoin_gpu_body(writer);
    quoin_gpu_line(writer, "}");
}

static void plan(quoin_gpu_writer *writer) {
    quoin_msl_choose_volatile(writer);
    if (quoin_gpu_kernel_is(writer, QUOIN_MANIFEST_PRODUCTS))
        quoin_msl_plan_products(writer);
}

static const quoin_gpu_dialect msl = {
    .preludes = {"msl.prelude", "msl_products.prelude"},
    .function_prefix = "static ",
    .never_inline = "__attribute__((noinline))",
    .table_prefix = "constant ",
    .bitcasts = {[QUOIN_IR_I32] = "as_type<uint>",
                 [QUOIN_IR_I64] = "as_type<ulong>",
                 [QUOIN_IR_F32] = "as_type<float>",
                 [QUOIN_IR_F64] = "as_type<double>"},
    .local_arguments = "(threadgroup uchar *)q_shared",
    .local_memory_type = "threadgroup uint4 *",
    .narrows_offsets = true,
    .sums_offsets = true,
    .avoids_division = true,
    .assumes_loops_end = true,
    .qualifier = qualifier,
    .collective = collective,
    .atomic = atomic,
    .tile = quoin_msl_tile,
    .product = quoin_msl_product,
    .plan = plan,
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
