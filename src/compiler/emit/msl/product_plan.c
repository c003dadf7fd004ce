/* product_plan.c: which unit multiplies a group's matrices, and the threadgroup memory for that.
 *
 * Besides its panels, a kernel has one *stage*, which its products use in turn. It holds a step of
 * both operands of a MATMUL, or a step of a share on the left, or sums on their way to or from
 * SIMD-group matrices. So it is as large as the largest of those.
 */
#include "compiler/emit/msl/msl.h"
#include "compiler/ir/transform.h"

enum { CHUNK_BYTES = 16 };

quoin_msl_unit quoin_msl_unit_of(const quoin_gpu_writer *writer, const quoin_ir_product *product) {
    const quoin_target *target = &writer->program->target;
    if (!(target->features & QUOIN_TARGET_TILES) || product->path == QUOIN_PATH_FMA)
        return QUOIN_MSL_BY_FMA;
    if (target->features & QUOIN_TARGET_LANE_LAYOUT && product->path < QUOIN_PATH_NO_LAYOUT)
        return QUOIN_MSL_BY_LANES;
    bool can_load = product->b.type != QUOIN_ABI_BFLOAT || target->version >= QUOIN_MSL_WITH_BFLOAT;
    return can_load ? QUOIN_MSL_BY_MEMORY : QUOIN_MSL_BY_FMA;
}

uint32_t quoin_msl_panel_chunks(const quoin_ir_matrix *panel) {
    QUOIN_ASSERT(panel->kind == QUOIN_MATRIX_PANEL && panel->columns % QUOIN_IR_PRODUCT_STEP == 0);
    return quoin_ir_panel_bytes(panel) / CHUNK_BYTES + panel->rows;
}

/* A transposed window is staged as it lies in its tensor, so that it too moves in whole chunks. */
static quoin_ir_matrix staged(quoin_abi_type type, bool is_transposed, uint32_t rows,
                              uint32_t columns) {
    return (quoin_ir_matrix){QUOIN_MATRIX_PANEL, type, is_transposed,
                             .rows = is_transposed ? columns : rows,
                             .columns = is_transposed ? rows : columns};
}

quoin_ir_matrix quoin_msl_staged_a(const quoin_gpu_writer *writer,
                                   const quoin_ir_product *product) {
    quoin_ir_extents to = quoin_ir_matrix_extents(&product->to, quoin_gpu_group_items(writer));
    return staged(product->b.type, product->a.is_transposed, to.rows, QUOIN_IR_PRODUCT_STEP);
}

quoin_ir_matrix quoin_msl_staged_b(const quoin_gpu_writer *writer,
                                   const quoin_ir_product *product) {
    quoin_ir_extents to = quoin_ir_matrix_extents(&product->to, quoin_gpu_group_items(writer));
    return staged(product->b.type, product->b.is_transposed, QUOIN_IR_PRODUCT_STEP, to.columns);
}

static uint32_t stage_chunks_of(const quoin_gpu_writer *writer, const quoin_ir_product *product) {
    quoin_msl_unit unit = quoin_msl_unit_of(writer, product);
    quoin_ir_matrix a = quoin_msl_staged_a(writer, product);
    quoin_ir_matrix b = quoin_msl_staged_b(writer, product);
    uint32_t operands = 0, sums = 0;
    if (product->a.kind == QUOIN_MATRIX_WINDOW)
        operands = quoin_msl_panel_chunks(&a) + quoin_msl_panel_chunks(&b);
    else if (product->a.kind == QUOIN_MATRIX_SHARE && unit != QUOIN_MSL_BY_LANES)
        operands = quoin_msl_panel_chunks(&a);
    if (unit == QUOIN_MSL_BY_MEMORY)
        sums = quoin_gpu_group_items(writer) * 2 * (uint32_t)sizeof(float) / CHUNK_BYTES;
    return QUOIN_MAX(operands, sums);
}

static void survey_node(void *state, quoin_ir_node *node) {
    const quoin_gpu_writer *writer = state;
    struct quoin_gpu_products *plan = writer->products;
    if (!quoin_ir_is(node, QUOIN_CLASS_PRODUCT))
        return;
    quoin_ir_product product = quoin_ir_product_of(node);
    if (product.to.kind == QUOIN_MATRIX_SHARE) {
        uint32_t chunks = stage_chunks_of(writer, &product);
        plan->stage_chunks = QUOIN_MAX(plan->stage_chunks, chunks);
    }
    const quoin_ir_matrix *matrices[] = {&product.to, &product.a, &product.b};
    for (size_t i = 0; i < QUOIN_COUNT(matrices); i++) {
        if (matrices[i]->kind != QUOIN_MATRIX_PANEL)
            continue;
        const quoin_ir_root *root = matrices[i]->reference->root;
        QUOIN_ASSERT(root->panel_count);
        plan->root_chunks[root->index] = root->panel_count * quoin_msl_panel_chunks(matrices[i]);
    }
}

void quoin_msl_plan_products(quoin_gpu_writer *writer) {
    const quoin_ir_program *program = writer->program;
    quoin_arena *arena = &writer->context->arena;
    struct quoin_gpu_products *plan = writer->products =
        QUOIN_NEW(arena, struct quoin_gpu_products);
    plan->root_chunks = QUOIN_NEW_ARRAY(arena, uint32_t, program->roots.count);
    quoin_ir_walk(&program->entry->body, survey_node, writer);
    writer->settings =
        QUOIN_GPU_FORMAT(writer, "#define Q_ITEMS %uu\n", quoin_gpu_group_items(writer));

    program->manifest->local_bytes += (uint64_t)plan->stage_chunks * CHUNK_BYTES;
    for (size_t i = 0; i < program->roots.count; i++) {
        const quoin_ir_root *root = program->roots.items[i];
        QUOIN_ASSERT(!root->panel_count == !plan->root_chunks[i]);
        if (root->panel_count)
            program->manifest->local_bytes +=
                (uint64_t)plan->root_chunks[i] * CHUNK_BYTES - root->size;
    }
}

void quoin_msl_declare_products(quoin_gpu_writer *writer) {
    const struct quoin_gpu_products *plan = writer->products;
    if (plan->stage_chunks)
        quoin_gpu_line(writer, "threadgroup uint4 q_product_stage[%u];", plan->stage_chunks);
    for (size_t i = 0; i < writer->program->roots.count; i++)
        if (plan->root_chunks[i])
            quoin_gpu_line(writer, "threadgroup uint4 r%zu[%u];", i, plan->root_chunks[i]);
    quoin_gpu_line(writer, "const q_holder q_me = q_holder_of(q_local.x);");
}
