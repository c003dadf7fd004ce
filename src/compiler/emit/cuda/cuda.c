/* cuda.c: the CUDA C++ dialect, for NVRTC. */
#include <inttypes.h>

#include "base/abi/cuda.h"
#include "compiler/emit/cuda/products.h"
#include "compiler/emit/gpu/gpu.h"

_Static_assert(offsetof(quoin_abi_control, looks) == 34 * sizeof(uint32_t) &&
                   QUOIN_ABI_LOOKS == 256,
               "the prelude indexes the control block");

enum { STATIC_SHARED_BYTES = 48 * 1024, SHARED_ALIGNMENT = 16, WARP = 32 };

static const char *qualifier(const quoin_ir_root *root) {
    return root->kind == QUOIN_ROOT_ARGUMENTS || root->kind == QUOIN_ROOT_TABLE ? "const " : "";
}

static const char *linear_id(quoin_gpu_writer *writer) {
    const uint32_t *size = writer->program->manifest->variant.group_size;
    if (size[1] == 1 && size[2] == 1)
        return "q_local.x";
    return QUOIN_GPU_FORMAT(writer, "(q_local.x + %uu * (q_local.y + %uu * q_local.z))", size[0],
                            size[1]);
}

static const char *combination(quoin_gpu_writer *writer, const quoin_ir_node *node) {
    const char *combine = "q_max";
    if (node->immediate == QUOIN_COMBINE_ADD)
        combine = "q_add";
    else if (node->immediate == QUOIN_COMBINE_SMIN || node->immediate == QUOIN_COMBINE_UMIN)
        combine = "q_min";
    return QUOIN_GPU_FORMAT(
        writer, "%s<%s>(%s, (%s)%s)", node->op == QUOIN_OP_SCAN ? "q_scan" : "q_reduce", combine,
        writer->lanes, quoin_gpu_combined_type(node), quoin_gpu_operand(writer, node, 0));
}

static const char *collective(quoin_gpu_writer *writer, const quoin_ir_node *node) {
    switch (node->op) {
    case QUOIN_OP_BARRIER: return "__syncthreads()";
    case QUOIN_OP_FENCE:
        return node->immediate & QUOIN_IR_FENCE_GLOBAL ? "__threadfence()"
                                                       : "__threadfence_block()";
    case QUOIN_OP_LANE: return QUOIN_GPU_FORMAT(writer, "%s & 31u", linear_id(writer));
    case QUOIN_OP_SUB_GROUP_ID: return QUOIN_GPU_FORMAT(writer, "%s >> 5", linear_id(writer));
    case QUOIN_OP_SUB_BARRIER: return QUOIN_GPU_FORMAT(writer, "__syncwarp(%s)", writer->lanes);
    case QUOIN_OP_BALLOT:
        return QUOIN_GPU_FORMAT(writer, "__ballot_sync(%s, %s)", writer->lanes,
                                quoin_gpu_operand(writer, node, 0));
    case QUOIN_OP_SHUFFLE:
    case QUOIN_OP_SHUFFLE_XOR:
        return QUOIN_GPU_FORMAT(writer, "__shfl%s_sync(%s, %s)",
                                node->op == QUOIN_OP_SHUFFLE ? "" : "_xor", writer->lanes,
                                quoin_gpu_expand(writer, node, "$0, (int)($1 & 31u)"));
    case QUOIN_OP_REDUCE:
    case QUOIN_OP_SCAN: return combination(writer, node);
    default: return NULL;
    }
}

static const char *atomic(quoin_gpu_writer *writer, const quoin_ir_node *node,
                          const char *pointer) {
    static const char *const names[] = {
        [QUOIN_COMBINE_ADD] = "Add",       [QUOIN_COMBINE_SMIN] = "Min",
        [QUOIN_COMBINE_SMAX] = "Max",      [QUOIN_COMBINE_UMIN] = "Min",
        [QUOIN_COMBINE_UMAX] = "Max",      [QUOIN_COMBINE_AND] = "And",
        [QUOIN_COMBINE_OR] = "Or",         [QUOIN_COMBINE_XOR] = "Xor",
        [QUOIN_COMBINE_EXCHANGE] = "Exch", [QUOIN_COMBINE_COMPARE_EXCHANGE] = "CAS",
    };
    if (quoin_ir_keeps_extreme_float(node))
        return QUOIN_GPU_FORMAT(writer, "q_atomic_extreme<%d>(%s, %s)",
                                node->immediate == QUOIN_COMBINE_SMAX, pointer,
                                quoin_gpu_operand(writer, node, 1));
    const char *type = quoin_gpu_combined_type(node);
    if (node->type == QUOIN_IR_I64)
        type = quoin_gpu_combines_signed(node) ? "long long" : "unsigned long long";
    quoin_text text = {.arena = &writer->context->arena};
    quoin_text_format(&text, "atomic%s((%s *)(%s)", names[node->immediate], type, pointer);
    for (uint32_t i = 1; i < node->operand_count; i++)
        quoin_text_format(&text, ", (%s)%s", type, quoin_gpu_operand(writer, node, i));
    quoin_text_add(&text, ")");
    return text.data;
}

static const char *reduction(quoin_gpu_writer *writer, const quoin_ir_node *node,
                             const char *pointer) {
    static const char *const names[] = {
        [QUOIN_COMBINE_ADD] = "add.u",  [QUOIN_COMBINE_SMIN] = "min.s",
        [QUOIN_COMBINE_SMAX] = "max.s", [QUOIN_COMBINE_UMIN] = "min.u",
        [QUOIN_COMBINE_UMAX] = "max.u", [QUOIN_COMBINE_AND] = "and.b",
        [QUOIN_COMBINE_OR] = "or.b",    [QUOIN_COMBINE_XOR] = "xor.b"};
    static const char constraints[] = {
        [QUOIN_IR_I32] = 'r', [QUOIN_IR_I64] = 'l', [QUOIN_IR_F32] = 'f', [QUOIN_IR_F64] = 'd'};
    QUOIN_ASSERT(!quoin_ir_is_float(node->type) || node->immediate == QUOIN_COMBINE_ADD);
    return QUOIN_GPU_FORMAT(writer,
                            "asm volatile(\"red.global.%s%u [%%0], %%1;\" :: "
                            "\"l\"(__cvta_generic_to_global(%s)), \"%c\"((%s)%s) : \"memory\")",
                            quoin_ir_is_float(node->type) ? "add.f" : names[node->immediate],
                            node->access.element_size * 8U, pointer, constraints[node->type],
                            quoin_gpu_types[node->type], quoin_gpu_operand(writer, node, 1));
}

static const char *boolean(bool value) {
    return value ? "true" : "false";
}

static const char *tile(quoin_gpu_writer *writer, const quoin_ir_node *node, const char *pointer) {
    bool transposed = node->immediate & QUOIN_IR_TILE_TRANSPOSED;
    const char *stride = quoin_gpu_operand(writer, node, 1);
    if (node->op == QUOIN_OP_TILE_STORE)
        return QUOIN_GPU_FORMAT(writer, "q_tile_store<%s>((float *)(%s), %s, %s)",
                                boolean(transposed), pointer, stride,
                                quoin_gpu_operand(writer, node, 2));
    if (node->type == QUOIN_IR_TILE_C)
        return QUOIN_GPU_FORMAT(writer, "q_tile_load_sum<%s>((const float *)(%s), %s)",
                                boolean(transposed), pointer, stride);

    bool is_b = node->type == QUOIN_IR_TILE_B;
    const char *shape =
        QUOIN_GPU_FORMAT(writer, "<%s, %s>((const ushort *)(%s), %s)", boolean(is_b),
                         boolean(transposed != is_b), pointer, stride);
    if (node->root->space != QUOIN_SPACE_LOCAL)
        return QUOIN_GPU_FORMAT(writer, "q_tile_gather%s", shape);
    /* ldmatrix takes rows of shared memory that begin on 16 bytes. */
    if (node->operands[0]->interval.low_zeros >= 4 && node->operands[1]->interval.low_zeros >= 3)
        return QUOIN_GPU_FORMAT(writer, "q_tile_rows%s", shape);
    return QUOIN_GPU_FORMAT(writer, "%s ? q_tile_rows%s : q_tile_gather%s",
                            quoin_gpu_expand(writer, node, "(((uint)$0 | $1 * 2u) & 15u) == 0u"),
                            shape, shape);
}

/* ---- The entry point ---- */

static uint64_t shared_bytes(const quoin_ir_root *root) {
    return quoin_align_up(QUOIN_MAX(root->size, 1), SHARED_ALIGNMENT);
}

static bool is_local_array(const quoin_ir_root *root) {
    return root->kind == QUOIN_ROOT_LOCAL && !root->panel_count;
}

static uint64_t local_array_bytes(const quoin_ir_program *program) {
    uint64_t total = 0;
    for (size_t i = 0; i < program->roots.count; i++)
        if (is_local_array(program->roots.items[i]))
            total += shared_bytes(program->roots.items[i]);
    return total;
}

static void plan(quoin_gpu_writer *writer) {
    if (!quoin_gpu_kernel_is(writer, QUOIN_MANIFEST_PRODUCTS))
        return;
    quoin_cuda_plan_products(writer, local_array_bytes(writer->program));
    quoin_cuda_define_products(writer);
}

/* Local arrays go in dynamic shared memory, before the local arguments, if they exceed CUDA's limit
 * for static shared memory or the products need its start. */
static void declare_local_memory(quoin_gpu_writer *writer) {
    const quoin_ir_program *program = writer->program;
    uint64_t offset = writer->products ? writer->products->bytes : 0;
    uint64_t total = offset + local_array_bytes(program);
    bool has_arguments = false;
    for (size_t i = 0; i < program->roots.count; i++)
        has_arguments |= program->roots.items[i]->kind == QUOIN_ROOT_LOCAL_ARGUMENT;
    bool is_dynamic = writer->products || total > STATIC_SHARED_BYTES;
    uint64_t scratch = is_dynamic ? quoin_align_up(total, QUOIN_ABI_LOCAL_ALIGNMENT) : 0;
    program->manifest->scratch_bytes = scratch;
    if (is_dynamic || has_arguments)
        quoin_gpu_line(writer, "extern __shared__ uint4 q_shared[];");

    for (size_t i = 0; i < program->roots.count; i++) {
        const quoin_ir_root *root = program->roots.items[i];
        if (root->kind == QUOIN_ROOT_LOCAL_ARGUMENT) {
            quoin_gpu_line(writer, "uchar *r%zu = (uchar *)q_shared + %" PRIu64 " + %s;", i,
                           scratch,
                           quoin_gpu_argument(writer, "uint", quoin_gpu_span(writer, root)));
        } else if (is_local_array(root) && is_dynamic) {
            quoin_gpu_line(writer, "uchar *r%zu = (uchar *)q_shared + %" PRIu64 ";", i, offset);
            offset += shared_bytes(root);
        } else if (is_local_array(root)) {
            quoin_gpu_array(writer, "__shared__ ", root);
        }
    }
}

/* Reads the field as a pointer, which NVRTC then knows to be global. Converting from an integer
 * would need __cvta_global_to_generic, on which NVRTC 13.0 can hang. */
static const char *global_pointer(quoin_gpu_writer *writer, size_t field) {
    return QUOIN_GPU_FORMAT(writer, "*(uchar *const *)(q_arguments + %zu)", field);
}

static void declare_buffers(quoin_gpu_writer *writer) {
    for (size_t i = 0; i < writer->program->roots.count; i++) {
        const quoin_ir_root *root = writer->program->roots.items[i];
        if (root->kind != QUOIN_ROOT_BUFFER && root->kind != QUOIN_ROOT_PRINT)
            continue;
        size_t field = root->kind == QUOIN_ROOT_PRINT ? offsetof(quoin_abi_header, print)
                                                      : quoin_gpu_span(writer, root);
        quoin_gpu_line(writer, "uchar *r%zu = %s;", i, global_pointer(writer, field));
    }
}

static void run_work_item(quoin_gpu_writer *writer) {
    uint32_t items = quoin_gpu_group_items(writer);
    if (writer->lanes && items % WARP == 0)
        quoin_gpu_line(writer, "uint %s = 0xffffffffu;", writer->lanes);
    else if (writer->lanes)
        quoin_gpu_line(writer, "uint %s = %s < %uu ? 0xffffffffu : 0x%xu;", writer->lanes,
                       linear_id(writer), items - items % WARP, (1U << items % WARP) - 1);
    quoin_gpu_body(writer);
}

/* ---- Groups that must not start ----
 *
 * If every warp read the epoch, each would stall, and all would queue for one line of the L2 cache.
 * So a multiprocessor reads it once in a tick of its clock, and notes the tick in the control
 * block. Other warps find that note in their L1 cache.
 *
 * None of this keeps a register while the group runs, since one more can cost a resident block.
 */

static bool cooperates(const quoin_gpu_writer *writer) {
    return quoin_gpu_kernel_is(writer, QUOIN_MANIFEST_WHOLE_GROUPS | QUOIN_MANIFEST_SUB_GROUPS);
}

/* Warps can disagree. Barriers do not wait for one that has ended, so the group needs a vote only
 * if those that stay could then crash, would wait in a product, or would go on to another group. */
static void leave_if_stopped(quoin_gpu_writer *writer, const char *looks, const char *is_due) {
    bool votes = cooperates(writer) && (writer->stops.is_unchecked || writer->products ||
                                        quoin_gpu_variant_is(writer, QUOIN_VARIANT_INDIRECT));
    if (votes)
        quoin_gpu_line(writer, "if (%s && q_any_item(%s && q_turns_back(q_self))) return;", looks,
                       is_due);
    else
        quoin_gpu_line(writer, "if (%s) q_exit_if_stopped(q_self);", is_due);
}

static const char *has_flag(quoin_gpu_writer *writer, uint32_t flag) {
    return QUOIN_GPU_FORMAT(writer, "q_has(q_self, %uu)", flag);
}

/* All of a group agree on the guard, since the commands that it names have ended. */
static void test_guard(quoin_gpu_writer *writer) {
    if (quoin_gpu_kernel_is(writer, QUOIN_MANIFEST_GUARDED))
        quoin_gpu_line(writer, "if (%s && q_is_skipped(q_self, %uu)) return;",
                       has_flag(writer, QUOIN_ABI_TEST_GUARD), quoin_gpu_guard_offset(writer));
}

/* A slice has its counts in the header, and a block for each group. */
static void run_indirect_groups(quoin_gpu_writer *writer) {
    quoin_gpu_line(writer, "const bool q_is_slice = !q_self->indirect;");
    quoin_gpu_line(writer, "uint3 q_groups = q_is_slice ? q_self->groups : q_indirect(q_self);");
    quoin_gpu_line(writer, "uint3 q_group = q_is_slice ? q_plus(blockIdx, q_self->first_group)");
    quoin_gpu_line(writer,
                   "                           : q_advance(uint3{}, blockIdx.x, q_groups);");
    quoin_gpu_line(writer, "for (; q_group.z < q_groups.z;");
    quoin_gpu_line(writer, "     q_group = q_advance(q_group, gridDim.x, q_groups)) {");
    leave_if_stopped(writer, "q_self->control", "q_self->control && q_due(q_self) != 0u");
    run_work_item(writer);
    quoin_gpu_line(writer, "if (q_is_slice) break;");
    if (cooperates(writer) && writer->stops.traits & QUOIN_GPU_LOSES_ITEMS)
        quoin_gpu_line(writer, "if (q_lacks_items(%uu)) return;", quoin_gpu_group_items(writer));
    else if (quoin_gpu_kernel_is(writer, QUOIN_MANIFEST_WHOLE_GROUPS))
        quoin_gpu_line(writer, "__syncthreads();");
    quoin_gpu_line(writer, "}");
}

static bool starts_early(const quoin_gpu_writer *writer) {
    return writer->program->target.version >= QUOIN_ABI_CUDA_DEPENDENT_LAUNCH;
}

static bool has_prologue(const quoin_gpu_writer *writer) {
    return writer->program->prologue && starts_early(writer) &&
           !quoin_gpu_variant_is(writer, QUOIN_VARIANT_INDIRECT);
}

/* By default, ptxas saves registers by delaying the loads of a coarsened kernel. Asking for fewer
 * resident threads than the maximum tells it that it has registers to spare. A kernel that
 * prefetches asks for the fewest, since it is brief and needs all its loads under way at once. */
static const char *launch_bounds(quoin_gpu_writer *writer) {
    enum { RESIDENT_THREADS = 1024, MOST_BLOCKS = 16 };
    uint32_t items = quoin_gpu_group_items(writer);
    if (writer->products)
        return QUOIN_GPU_FORMAT(writer, "%u, %u", items, writer->products->resident_groups);
    if (!writer->program->coarsened && has_prologue(writer))
        return QUOIN_GPU_FORMAT(writer, "%u, 1", items);
    if (!writer->program->coarsened)
        return QUOIN_GPU_FORMAT(writer, "%u " QUOIN_ABI_CUDA_MORE_BOUNDS, items);
    return QUOIN_GPU_FORMAT(writer, "%u, %u", items,
                            QUOIN_MIN(QUOIN_MAX(RESIDENT_THREADS / items, 1), MOST_BLOCKS));
}

static uint32_t fetched_bytes(const quoin_gpu_writer *writer) {
    enum { MOST_BYTES = 512 };
    return QUOIN_MIN(quoin_gpu_guard_offset(writer), MOST_BYTES);
}

/* Gives a value that is at most 3. Computing it before the wait fetches the arguments into the
 * constant caches while the previous kernel still runs. It takes two words from each line, since
 * uniform loads have a cache of their own. They are words that a body rarely reads, such as the
 * high half of a size: another would stay in a register, apart from its other half. */
static const char *fetch_arguments(quoin_gpu_writer *writer) {
    enum { STEP_BYTES = 32, IN_HEADER = 44, IN_PARAMETERS = 140 };
    uint32_t bytes = fetched_bytes(writer);
    const char *words =
        QUOIN_GPU_FORMAT(writer, "q_self->dimensions & %s & %s & q_self->command",
                         quoin_gpu_argument(writer, "uint", bytes - sizeof(uint32_t)),
                         quoin_gpu_argument(writer, "uint", IN_HEADER));
    for (uint32_t at = IN_PARAMETERS; at + sizeof(uint32_t) < bytes; at += STEP_BYTES)
        words = QUOIN_GPU_FORMAT(writer, "%s & %s", words, quoin_gpu_argument(writer, "uint", at));
    return words;
}

/* A look shows in the time of a brief group, so it is left to the loops if they look soon enough.
 * Otherwise it comes before the wait, which hides some of its time. Fetching the arguments helps
 * only the first groups, so a grid of many does without. */
static void await_and_test_epoch(quoin_gpu_writer *writer, bool waits) {
    const char *looks = has_flag(writer, QUOIN_ABI_TEST_EPOCH);
    const char *is_large = has_flag(writer, QUOIN_ABI_MANY_GROUPS);
    const char *fetch = QUOIN_GPU_FORMAT(writer, "q_fetch<%u>(q_self)", fetched_bytes(writer));
    quoin_gpu_first_look first_look = quoin_gpu_look_early(writer, is_large);
    if (first_look == QUOIN_GPU_LOOKS_AT_ONCE) {
        if (waits)
            quoin_gpu_line(writer, "q_await_previous(%s ? q_self->dimensions : %s);", is_large,
                           fetch);
        return;
    }
    quoin_gpu_line(writer, "uint q_was_due = 0u;");
    quoin_gpu_line(writer, "if (%s) {", is_large);
    quoin_gpu_line(writer, "q_was_due = q_due(q_self);");
    quoin_gpu_line(writer, "} else {");
    if (first_look == QUOIN_GPU_LOOKS_LATE)
        quoin_gpu_line(writer, "if (%s) q_was_due = q_due(q_self);", looks);
    if (waits)
        quoin_gpu_line(writer, "q_await_previous(%s);", fetch);
    quoin_gpu_line(writer, "}");
    if (waits)
        quoin_gpu_line(writer, "q_wait();");
    leave_if_stopped(writer, first_look == QUOIN_GPU_LOOKS_LATE ? looks : is_large,
                     "q_was_due != 0u");
}

static void declare_direct_group(quoin_gpu_writer *writer) {
    quoin_gpu_line(writer, "const uint3 q_group = q_plus(blockIdx, q_self->first_group);");
    quoin_gpu_line(writer, "const uint3 q_groups = q_self->groups;");
}

/* The L2 cache is coherent, so filling it need not wait for the previous kernel. The blocks of a
 * coarsened launch are too many to start early. */
static void write_prologue(quoin_gpu_writer *writer) {
    quoin_gpu_line(writer, "if (q_is_early() && !%s) {",
                   has_flag(writer, QUOIN_ABI_COARSEN | QUOIN_ABI_NO_PREFETCH));
    quoin_gpu_line(writer, "const uint3 q_local = threadIdx;");
    declare_direct_group(writer);
    QUOIN_IR_EACH (node, &writer->program->prologue->body) {
        if (node->op != QUOIN_OP_PREFETCH) {
            quoin_gpu_statement(writer, node);
            continue;
        }
        size_t span = quoin_gpu_span(writer, node->root);
        quoin_gpu_line(writer, "q_prefetch(%s, %s, %s);", quoin_gpu_argument(writer, "ulong", span),
                       quoin_gpu_argument(writer, "ulong", span + offsetof(quoin_abi_span, size)),
                       quoin_gpu_expand(writer, node, "$0, $1"));
    }
    quoin_gpu_line(writer, "}");
}

static void run_direct_groups(quoin_gpu_writer *writer) {
    declare_direct_group(writer);
    if (!writer->program->coarsened) {
        run_work_item(writer);
        return;
    }
    quoin_gpu_line(writer, "if (!%s) {", has_flag(writer, QUOIN_ABI_COARSEN));
    run_work_item(writer);
    quoin_gpu_line(writer, "} else {");
    writer->items = QUOIN_ABI_CUDA_COARSENING;
    run_work_item(writer);
    quoin_gpu_line(writer, "}");
}

static void entry(quoin_gpu_writer *writer) {
    const quoin_manifest *manifest = writer->program->manifest;
    bool is_indirect = quoin_gpu_variant_is(writer, QUOIN_VARIANT_INDIRECT);
    bool tests_epoch = !is_indirect && quoin_gpu_kernel_is(writer, QUOIN_MANIFEST_LONG_LOOPS);
    quoin_gpu_line(writer, "struct __align__(%d) q_block { uchar bytes[%u]; };\n",
                   manifest->map_count ? QUOIN_ABI_CUDA_MAP_ALIGNMENT : QUOIN_ABI_BLOCK_ALIGNMENT,
                   manifest->argument_bytes);
    quoin_gpu_line(writer, "extern \"C\" __global__ void __launch_bounds__(%s)",
                   launch_bounds(writer));
    quoin_gpu_line(writer, QUOIN_ABI_ENTRY "(const __grid_constant__ q_block q_parameter) {");
    quoin_gpu_line(writer, "const uchar *q_arguments = q_parameter.bytes;");
    quoin_gpu_line(writer, "const q_command q_self = (q_command)q_arguments;");
    bool waits = starts_early(writer);
    if (waits)
        quoin_gpu_line(writer, "q_let_next_start();");
    if (has_prologue(writer))
        write_prologue(writer);
    if (writer->products)
        quoin_cuda_declare_products(writer);
    if (tests_epoch)
        await_and_test_epoch(writer, waits);
    else if (waits)
        quoin_gpu_line(writer, "q_await_previous(%s);", fetch_arguments(writer));
    test_guard(writer);

    quoin_gpu_line(writer, "const uint3 q_local = threadIdx;");
    declare_buffers(writer);
    declare_local_memory(writer);
    if (is_indirect)
        run_indirect_groups(writer);
    else
        run_direct_groups(writer);
    quoin_gpu_line(writer, "}");
}

static bool reaches_control(const quoin_manifest *manifest) {
    (void)manifest;
    return true;
}

static bool barrier_omits_ended(const quoin_target *target) {
    (void)target;
    return true;
}

/* Reads the ids again, so that no register holds them until then. */
static const char *place(quoin_gpu_writer *writer) {
    return quoin_gpu_variant_is(writer, QUOIN_VARIANT_INDIRECT)
               ? "q_group, q_thread_again()"
               : "q_plus(q_block_again(), q_self->first_group), q_thread_again()";
}

static const quoin_gpu_dialect cuda = {
    .preludes = {"cuda.prelude", "cuda_panels.prelude", "cuda_products.prelude"},
    .function_prefix = "static __device__ ",
    .never_inline = "__noinline__",
    .table_prefix = "static __device__ const ",
    .bitcasts = {[QUOIN_IR_I32] = "__float_as_uint",
                 [QUOIN_IR_I64] = "(ulong)__double_as_longlong",
                 [QUOIN_IR_F32] = "__uint_as_float",
                 [QUOIN_IR_F64] = "__longlong_as_double"},
    .invariant_load = "__ldg",
    .assume_aligned = "__builtin_assume_aligned",
    .miscounts_far_loops = true,
    .has_unroll_pragma = true,
    .tracks_lanes = true,
    .qualifier = qualifier,
    .collective = collective,
    .atomic = atomic,
    .reduction = reduction,
    .tile = tile,
    .product = quoin_cuda_product,
    .plan = plan,
    .entry = entry,
    .reaches_control = reaches_control,
    .barrier_omits_ended = barrier_omits_ended,
    .place = place,
    .poll = "q_poll(q_self)",
    .ending_poll = "q_poll_and_exit(q_self)",
    .fail = "q_fail",
    .group_vote = "q_any_item(",
    .conceal = "q_conceal",
    .bool_reference = "bool &",
};

void quoin_emit_cuda(quoin_context *context, const quoin_ir_program *program, quoin_text *out) {
    quoin_gpu_emit(context, program, &cuda, out);
}
