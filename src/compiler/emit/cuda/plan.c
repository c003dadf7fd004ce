/* plan.c: chooses the unit for each of a kernel's products, and lays out their memory and maps. */
#include "base/abi/cuda.h"
#include "compiler/emit/cuda/products.h"
#include "compiler/ir/transform.h"

typedef quoin_ir_node node;

enum { KIB = 1024, WARP = 32, WARP_GROUP = 4 * WARP, SLAB_BYTES = QUOIN_ABI_CUDA_BOX_BYTES };
enum { REGISTERS = 64 * KIB, MOST_OWN_REGISTERS = 255, FLAG_BYTES = 16, USUAL_STAGES = 4 };
enum { AMPERE = 80 };

static const quoin_target *target_of(const quoin_gpu_writer *writer) {
    return &writer->program->target;
}

/* ---- Units ---- */

static bool is_deep(const quoin_ir_matrix *matrix, bool is_right) {
    return matrix->is_transposed != is_right;
}

/* A wgmma cannot spill its sums, and needs some registers besides. Nor can it transpose floats. */
static bool suits_warp_groups(const quoin_gpu_writer *writer, const quoin_ir_product *product) {
    enum { MOST_COLUMNS = 256, SPARE_REGISTERS = 32 };
    uint32_t items = quoin_gpu_group_items(writer);
    uint32_t packed = product->a.kind == QUOIN_MATRIX_SHARE ? product->a.columns / 2 : 0;
    uint32_t registers = product->to.rows * (product->to.columns + packed) + SPARE_REGISTERS;
    if (product->b.type == QUOIN_ABI_FLOAT &&
        (packed || is_deep(&product->a, false) || is_deep(&product->b, true)))
        return false;
    return target_of(writer)->features & QUOIN_TARGET_WARP_GROUPS &&
           product->path < QUOIN_PATH_SUB_GROUP && items % WARP_GROUP == 0 &&
           quoin_ir_matrix_extents(&product->to, items).columns <= MOST_COLUMNS &&
           registers <= QUOIN_MIN(REGISTERS / items, MOST_OWN_REGISTERS);
}

quoin_cuda_unit quoin_cuda_unit_of(const quoin_gpu_writer *writer,
                                   const quoin_ir_product *product) {
    bool has_unit = target_of(writer)->version >= AMPERE && product->path < QUOIN_PATH_FMA;
    bool is_float = product->b.type == QUOIN_ABI_FLOAT;
    if (has_unit && (!is_float || product->allows_tf32)) {
        if (suits_warp_groups(writer, product))
            return QUOIN_CUDA_WARP_GROUPS;
        return is_float ? QUOIN_CUDA_TF32 : QUOIN_CUDA_WARPS;
    }
    bool suits_blocks = product->depth && product->to.rows == 2 && product->to.columns % 16 == 0;
    return is_float && suits_blocks ? QUOIN_CUDA_BLOCKS : QUOIN_CUDA_FMA;
}

/* ---- Panels ---- */

static uint32_t slab_columns(const quoin_ir_matrix *matrix) {
    return SLAB_BYTES / quoin_ir_matrix_element_bytes(matrix);
}

quoin_cuda_panel quoin_cuda_own_panel(const quoin_ir_matrix *panel, bool is_right) {
    return (quoin_cuda_panel){panel->rows, panel->columns / slab_columns(panel),
                              is_deep(panel, is_right)};
}

/* All of a kernel's products have the same path and stages. */
static quoin_ir_product any_product(const quoin_cuda_products *plan) {
    return quoin_ir_product_of(plan->nodes.items[0]);
}

/* A trip of the loop takes about 500 cycles however little wgmma has to do. So many stages are
 * joined into at least three deeper ones, if those fit. */
static uint32_t slabs_in_stage(const quoin_gpu_writer *writer, const quoin_ir_product *matmul) {
    enum { LEAST_STAGES = 3, ROOM_BYTES = 192 * KIB, DEEP_ROUNDING = 64 };
    bool is_quick = matmul->b.type != QUOIN_ABI_FLOAT &&
                    quoin_cuda_unit_of(writer, matmul) == QUOIN_CUDA_WARP_GROUPS;
    quoin_ir_extents sums = quoin_ir_matrix_extents(&matmul->to, quoin_gpu_group_items(writer));
    uint32_t bytes =
        (sums.rows + (uint32_t)quoin_align_up(sums.columns, DEEP_ROUNDING)) * SLAB_BYTES;
    uint32_t most = is_quick ? QUOIN_MIN(matmul->stages, ROOM_BYTES / bytes) / LEAST_STAGES : 1;
    return most >= 4 ? 4 : most >= 2 ? 2 : 1;
}

/* A stage is as deep as its slabs are wide. */
quoin_cuda_panel quoin_cuda_stage_panel(const quoin_gpu_writer *writer,
                                        const quoin_ir_product *matmul, bool is_right) {
    quoin_ir_extents sums = quoin_ir_matrix_extents(&matmul->to, quoin_gpu_group_items(writer));
    uint32_t outer = is_right ? sums.columns : sums.rows, width = slab_columns(&matmul->b);
    uint32_t slabs = slabs_in_stage(writer, matmul);
    if (is_deep(is_right ? &matmul->b : &matmul->a, is_right))
        return (quoin_cuda_panel){slabs * width, (outer + width - 1) / width, true};
    return (quoin_cuda_panel){outer, slabs, false};
}

static uint32_t bytes_of_stage(const quoin_gpu_writer *writer, const quoin_ir_product *matmul) {
    quoin_cuda_panel a = quoin_cuda_stage_panel(writer, matmul, false);
    quoin_cuda_panel b = quoin_cuda_stage_panel(writer, matmul, true);
    return (a.rows * a.slabs + b.rows * b.slabs) * SLAB_BYTES;
}

uint32_t quoin_cuda_stage_count(const quoin_gpu_writer *writer, const quoin_ir_product *matmul) {
    const quoin_cuda_products *plan = writer->products;
    return QUOIN_MIN(plan->stage_bytes / bytes_of_stage(writer, matmul), plan->stage_count);
}

/* ---- Shared memory ---- */

/* Of a multiprocessor. From Ampere on, the driver keeps 1 KiB of it for each group. */
static uint32_t shared_capacity(const quoin_gpu_writer *writer) {
    uint32_t version = target_of(writer)->version;
    if (version < AMPERE)
        return version == 75 ? 64 * KIB : 96 * KIB;
    if (version == 80 || version == 87)
        return 164 * KIB;
    return version >= 90 && version < 120 ? 228 * KIB : 100 * KIB;
}

static uint32_t groups_that_fit(const quoin_gpu_writer *writer, uint64_t bytes) {
    uint32_t reserved = target_of(writer)->version >= AMPERE ? KIB : 0;
    return (uint32_t)(shared_capacity(writer) / quoin_align_up(bytes + reserved, KIB));
}

/* Takes every product's result to be live at once, so that no kernel is squeezed. */
static uint32_t groups_by_registers(const quoin_gpu_writer *writer) {
    enum { SPARE_REGISTERS = 64 };
    const quoin_cuda_products *plan = writer->products;
    uint64_t registers = SPARE_REGISTERS;
    for (size_t i = 0; i < plan->nodes.count; i++) {
        quoin_ir_product product = quoin_ir_product_of(plan->nodes.items[i]);
        if (product.to.kind == QUOIN_MATRIX_SHARE)
            registers += product.to.rows * product.to.columns;
    }
    return (uint32_t)(REGISTERS / (registers * quoin_gpu_group_items(writer)));
}

static uint32_t most_stages(const quoin_cuda_products *plan) {
    return any_product(plan).stages ? any_product(plan).stages : USUAL_STAGES;
}

/* As many stages as fit. Unless the program chose, one less than the most if a second group then
 * fits too. */
static void plan_stages(quoin_gpu_writer *writer, uint64_t other_bytes) {
    enum { DEALT_BYTES_PER_WARP = sizeof(float[16][QUOIN_CUDA_DEALT_PITCH]) };
    quoin_cuda_products *plan = writer->products;
    uint32_t stage = 0, dealt = 0, slabs = 1;
    for (size_t i = 0; i < plan->nodes.count; i++) {
        quoin_ir_product product = quoin_ir_product_of(plan->nodes.items[i]);
        if (!product.depth)
            continue;
        stage = QUOIN_MAX(stage, bytes_of_stage(writer, &product));
        slabs = QUOIN_MAX(slabs, slabs_in_stage(writer, &product));
        if (quoin_cuda_unit_of(writer, &product) == QUOIN_CUDA_BLOCKS)
            dealt = quoin_gpu_group_items(writer) / WARP * DEALT_BYTES_PER_WARP;
    }
    if (!stage)
        return;
    uint64_t count = plan->copies_async ? most_stages(plan) / slabs : 1;
    while (count > 1 && !groups_that_fit(writer, count * stage + other_bytes))
        count--;
    if (count == USUAL_STAGES && !any_product(plan).stages && groups_by_registers(writer) > 1 &&
        groups_that_fit(writer, count * stage + other_bytes) == 1 &&
        groups_that_fit(writer, (count - 1) * stage + other_bytes) > 1)
        count--;
    plan->stage_count = (uint32_t)count;
    plan->stage_bytes = (uint32_t)quoin_align_up(QUOIN_MAX(count * stage, dealt), KIB);
}

static void lay_out_memory(quoin_gpu_writer *writer, uint64_t array_bytes) {
    /* The launch chooses the size of local arguments, so the stages leave this much for them. */
    enum { ARGUMENT_BYTES = 32 * KIB };
    quoin_cuda_products *plan = writer->products;
    const quoin_ir_program *program = writer->program;
    uint32_t panel_bytes = 0, argument_bytes = 0;
    for (size_t i = 0; i < program->roots.count; i++) {
        const quoin_ir_root *root = program->roots.items[i];
        if (root->kind == QUOIN_ROOT_LOCAL_ARGUMENT)
            argument_bytes = ARGUMENT_BYTES;
        plan->roots[i] = (quoin_cuda_panel_root){panel_bytes, plan->panel_count};
        plan->panel_count += root->panel_count;
        panel_bytes += root->panel_count ? (uint32_t)root->size : 0;
    }
    uint32_t flag_bytes = (plan->panel_count + most_stages(plan)) * FLAG_BYTES;
    plan_stages(writer, panel_bytes + flag_bytes + array_bytes + argument_bytes);
    plan->flags_offset = plan->stage_bytes + panel_bytes;
    plan->bytes = plan->flags_offset + flag_bytes;

    uint32_t groups =
        QUOIN_MIN(groups_that_fit(writer, plan->bytes + array_bytes), groups_by_registers(writer));
    enum { MOST_GROUPS = 16 };
    plan->resident_groups = QUOIN_MIN(QUOIN_MAX(groups, 1), MOST_GROUPS);
}

/* ---- Tensor maps ---- */

static uint32_t box_rows(quoin_cuda_panel panel) {
    enum { MOST_ROWS = 256 };
    uint32_t rows = QUOIN_MIN(panel.rows, MOST_ROWS);
    while (panel.rows % rows)
        rows -= QUOIN_IR_PRODUCT_STEP;
    return rows;
}

const quoin_abi_map *quoin_cuda_map_of(const quoin_gpu_writer *writer,
                                       const quoin_ir_matrix *window, quoin_cuda_panel panel) {
    const quoin_manifest *manifest = writer->program->manifest;
    for (uint32_t i = 0; i < manifest->map_count; i++) {
        const quoin_abi_map *map = &manifest->maps[i];
        if (map->parameter == (uint32_t)window->reference->root->parameter &&
            map->box_rows == box_rows(panel))
            return map;
    }
    return NULL;
}

/* A map reads memory in an order of its own, so only what the kernel cannot change. Maps go before
 * the guard, as long as the block stays within what any driver takes. */
static void add_map(quoin_gpu_writer *writer, const quoin_ir_matrix *window,
                    quoin_cuda_panel panel) {
    quoin_manifest *manifest = writer->program->manifest;
    const quoin_ir_root *root = window->reference->root;
    uint32_t end = quoin_gpu_guard_offset(writer), guard_bytes = manifest->argument_bytes - end;
    uint32_t offset = (uint32_t)quoin_align_up(end, QUOIN_ABI_CUDA_MAP_ALIGNMENT);
    uint32_t bytes = offset + QUOIN_ABI_CUDA_MAP_BYTES + guard_bytes;
    if (!root->is_invariant || bytes > QUOIN_GPU_ROOMY_BLOCK_BYTES ||
        quoin_cuda_map_of(writer, window, panel))
        return;
    manifest->maps[manifest->map_count++] =
        (quoin_abi_map){(uint32_t)root->parameter, box_rows(panel), offset};
    manifest->argument_bytes = bytes;
}

static void add_maps(quoin_gpu_writer *writer) {
    const quoin_cuda_products *plan = writer->products;
    quoin_manifest *manifest = writer->program->manifest;
    manifest->maps = QUOIN_NEW_ARRAY(&manifest->arena, quoin_abi_map,
                                     QUOIN_GPU_ROOMY_BLOCK_BYTES / QUOIN_ABI_CUDA_MAP_BYTES);
    for (size_t i = 0; i < plan->nodes.count; i++) {
        const node *n = plan->nodes.items[i];
        quoin_ir_product product = quoin_ir_product_of(n);
        if (n->op == QUOIN_OP_FETCH) {
            add_map(writer, &product.a, quoin_cuda_own_panel(&product.to, false));
        } else if (n->op == QUOIN_OP_MATMUL) {
            add_map(writer, &product.a, quoin_cuda_stage_panel(writer, &product, false));
            add_map(writer, &product.b, quoin_cuda_stage_panel(writer, &product, true));
        }
    }
}

/* ---- The plan ---- */

static void collect(void *state, node *n) {
    quoin_gpu_writer *writer = state;
    if (quoin_ir_is(n, QUOIN_CLASS_PRODUCT))
        QUOIN_PUSH(&writer->context->arena, writer->products->nodes, n);
}

void quoin_cuda_plan_products(quoin_gpu_writer *writer, uint64_t array_bytes) {
    quoin_arena *arena = &writer->context->arena;
    quoin_cuda_products *plan = writer->products = QUOIN_NEW(arena, quoin_cuda_products);
    plan->roots = QUOIN_NEW_ARRAY(arena, quoin_cuda_panel_root, writer->program->roots.count);
    quoin_ir_walk(&writer->program->entry->body, collect, writer);
    QUOIN_ASSERT(plan->nodes.count);

    quoin_ir_product_path path = any_product(plan).path;
    plan->copies_async = target_of(writer)->version >= AMPERE && path < QUOIN_PATH_FMA;
    lay_out_memory(writer, array_bytes);
    if (target_of(writer)->features & QUOIN_TARGET_TENSOR_MAPS && path == QUOIN_PATH_BEST &&
        !quoin_gpu_variant_is(writer, QUOIN_VARIANT_UNMAPPED))
        add_maps(writer);
}
