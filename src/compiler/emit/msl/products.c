/* products.c: the operations on a group's matrices, as calls of msl_products.prelude.
 *
 * A product goes in steps that are 16 deep. Each multiplies parts of two panels, and an operand
 * that is no panel is first copied into the stage: see product_plan.c. Only a share on the left can
 * stay in registers, if the lanes' layout is known.
 *
 * Whatever fills a panel or the stage has a barrier on each side. The first waits for those who
 * still read what was there, and the second publishes the copy. No barrier depends on anything but
 * the operation's own values, on which the group agrees.
 */
#include "compiler/emit/msl/msl.h"

enum { STEP = QUOIN_IR_PRODUCT_STEP, DEPTH_PER_POLL = 256 * STEP };

/* ---- Operands ---- */

static const char *format_of(const quoin_ir_matrix *matrix) {
    switch (matrix->type) {
    case QUOIN_ABI_HALF: return "q_f16";
    case QUOIN_ABI_BFLOAT: return "q_bf16";
    default: return "q_f32";
    }
}

static const char *value_of(quoin_gpu_writer *writer, const quoin_ir_matrix *matrix, uint32_t i) {
    return quoin_gpu_value(writer, matrix->values[i]);
}

static void declare_share(quoin_gpu_writer *writer, const char *name,
                          const quoin_ir_matrix *share) {
    QUOIN_ASSERT(share->kind == QUOIN_MATRIX_SHARE && !share->reference);
    quoin_gpu_line(writer, "q_share<%u, %u> %s;", share->rows, share->columns, name);
    for (uint32_t i = 0; i < share->rows * share->columns; i++)
        quoin_gpu_line(writer, "%s.x[%u][%u] = %s;", name, i / share->columns, i % share->columns,
                       value_of(writer, share, i));
}

static void declare_panel_at(quoin_gpu_writer *writer, const char *name,
                             const quoin_ir_matrix *panel, const char *start) {
    quoin_gpu_line(writer, "q_panel<%s, %u, %u, %s> %s = {%s};", format_of(panel), panel->rows,
                   panel->columns, panel->is_transposed ? "true" : "false", name, start);
}

static void declare_panel(quoin_gpu_writer *writer, const char *name,
                          const quoin_ir_matrix *panel) {
    declare_panel_at(writer, name, panel,
                     QUOIN_GPU_FORMAT(writer, "r%u + %s * %uu", panel->reference->root->index,
                                      value_of(writer, panel, 0), quoin_msl_panel_chunks(panel)));
}

static void declare_window(quoin_gpu_writer *writer, const char *name,
                           const quoin_ir_matrix *window) {
    const quoin_ir_root *root = window->reference->root;
    const char *values[QUOIN_WINDOW_VALUES];
    for (uint32_t i = 0; i < QUOIN_WINDOW_VALUES; i++)
        values[i] = value_of(writer, window, i);
    quoin_gpu_line(writer, "auto %s = q_window_of<%s, %s, %s>(%s, %s, %s, %s, %s, %s, %s, %s);",
                   name, format_of(window),
                   quoin_gpu_variant_is(writer, QUOIN_VARIANT_LARGE) ? "ulong" : "uint",
                   writer->roots[root->index].is_volatile ? "true" : "false",
                   quoin_gpu_argument(writer, "uint", quoin_gpu_span(writer, root)),
                   values[QUOIN_WINDOW_ROW], values[QUOIN_WINDOW_COLUMN], values[QUOIN_WINDOW_ROWS],
                   values[QUOIN_WINDOW_COLUMNS], values[QUOIN_WINDOW_OFFSET],
                   values[QUOIN_WINDOW_ROW_STRIDE], values[QUOIN_WINDOW_COLUMN_STRIDE]);
}

static void write_barrier(quoin_gpu_writer *writer) {
    quoin_gpu_line(writer, "threadgroup_barrier(mem_flags::mem_threadgroup);");
}

/* ---- Steps ---- */

/* Adds a step of the panels q_a and q_b to the sums. */
static void write_step(quoin_gpu_writer *writer, quoin_msl_unit unit, const char *in_a,
                       const char *in_b) {
    quoin_gpu_line(writer, "%s, q_a, %s, q_b, %s, q_me);",
                   unit == QUOIN_MSL_BY_FMA ? "q_fma_step(q_to" : "q_matrix_step(q_unit, q_blocks",
                   in_a, in_b);
}

static void declare_deep_window(quoin_gpu_writer *writer, const char *name,
                                const quoin_ir_matrix *window, bool is_deep_across,
                                const char *depth) {
    const char *axis = is_deep_across ? "column" : "row";
    declare_window(writer, name, window);
    quoin_gpu_line(writer, "%s.%ss = q_clip(%s.%ss, %s.%s, %s);", name, axis, name, axis, name,
                   axis, depth);
}

static void write_steps_of_windows(quoin_gpu_writer *writer, const quoin_ir_product *product,
                                   quoin_msl_unit unit) {
    const char *depth = quoin_gpu_value(writer, product->depth);
    quoin_ir_matrix a = quoin_msl_staged_a(writer, product);
    quoin_ir_matrix b = quoin_msl_staged_b(writer, product);
    declare_panel_at(writer, "q_a", &a, "q_product_stage");
    declare_panel_at(writer, "q_b", &b,
                     QUOIN_GPU_FORMAT(writer, "q_product_stage + %uu", quoin_msl_panel_chunks(&a)));
    declare_deep_window(writer, "q_left", &product->a, !a.is_transposed, depth);
    declare_deep_window(writer, "q_right", &product->b, b.is_transposed, depth);

    quoin_gpu_line(writer, "for (uint q_k = 0u; q_k < %s; q_k += %du) {", depth, STEP);
    quoin_gpu_line(writer, "if (q_k != 0u && (q_k & %du) == 0u) {", DEPTH_PER_POLL - 1);
    quoin_gpu_poll_together(writer);
    quoin_gpu_line(writer, "}");
    write_barrier(writer);
    quoin_gpu_line(writer, "q_fetch(q_a, r%u, q_left, %s, q_me);",
                   product->a.reference->root->index, a.is_transposed ? "q_k, 0u" : "0u, q_k");
    quoin_gpu_line(writer, "q_fetch(q_b, r%u, q_right, %s, q_me);",
                   product->b.reference->root->index, b.is_transposed ? "0u, q_k" : "q_k, 0u");
    write_barrier(writer);
    write_step(writer, unit, "0u", "0u");
    quoin_gpu_line(writer, "}");
}

static uint32_t depth_of_panel(const quoin_gpu_writer *writer, const quoin_ir_matrix *b) {
    return quoin_ir_matrix_extents(b, quoin_gpu_group_items(writer)).rows;
}

static void write_steps_of_panels(quoin_gpu_writer *writer, const quoin_ir_product *product,
                                  quoin_msl_unit unit) {
    declare_panel(writer, "q_a", &product->a);
    declare_panel(writer, "q_b", &product->b);
    quoin_gpu_line(writer, "for (uint q_k = 0u; q_k < %uu; q_k += %du) {",
                   depth_of_panel(writer, &product->b), STEP);
    write_step(writer, unit, "q_k", "q_k");
    quoin_gpu_line(writer, "}");
}

/* These are written out, since the share needs constant indices. */
static void write_steps_of_share(quoin_gpu_writer *writer, const quoin_ir_product *product,
                                 quoin_msl_unit unit) {
    quoin_ir_matrix a = quoin_msl_staged_a(writer, product);
    declare_share(writer, "q_left", &product->a);
    if (unit != QUOIN_MSL_BY_LANES)
        declare_panel_at(writer, "q_a", &a, "q_product_stage");
    declare_panel(writer, "q_b", &product->b);
    for (uint32_t k = 0; k < depth_of_panel(writer, &product->b); k += STEP) {
        if (unit == QUOIN_MSL_BY_LANES) {
            quoin_gpu_line(writer, "q_share_step(q_unit, q_blocks, q_left, q_b, %uu, q_me);", k);
            continue;
        }
        write_barrier(writer);
        quoin_gpu_line(writer, "q_spill(q_a, q_left, %uu, q_me);", k);
        write_barrier(writer);
        write_step(writer, unit, "0u", QUOIN_GPU_FORMAT(writer, "%uu", k));
    }
}

/* ---- Operations ---- */

static bool is_zero(const quoin_ir_matrix *share) {
    for (uint32_t i = 0; i < share->rows * share->columns; i++)
        if (!quoin_ir_is_const(share->values[i]) || share->values[i]->immediate)
            return false;
    return true;
}

static void declare_blocks(quoin_gpu_writer *writer, const quoin_ir_product *product,
                           quoin_msl_unit unit) {
    quoin_abi_type type = product->b.type;
    if (unit == QUOIN_MSL_BY_LANES)
        quoin_gpu_line(writer, "q_by_lanes q_unit = {};");
    else
        quoin_gpu_line(writer, "q_by_memory<%s> q_unit = {q_product_stage};",
                       type == QUOIN_ABI_HALF     ? "half"
                       : type == QUOIN_ABI_BFLOAT ? "bfloat"
                                                  : "float");
    quoin_gpu_line(writer, "q_sums<%u, %u> q_blocks;", product->to.rows, product->to.columns);
    quoin_gpu_line(writer, "%s;",
                   is_zero(&product->to) ? "q_clear_sums(q_blocks)"
                                         : "q_set_sums(q_unit, q_blocks, q_to, q_me)");
}

static void write_product(quoin_gpu_writer *writer, const quoin_ir_node *node,
                          const quoin_ir_product *product) {
    const quoin_ir_matrix *to = &product->to;
    quoin_msl_unit unit = quoin_msl_unit_of(writer, product);
    QUOIN_ASSERT(product->adds || is_zero(to));
    declare_share(writer, "q_to", to);
    if (unit != QUOIN_MSL_BY_FMA)
        declare_blocks(writer, product, unit);

    if (product->a.kind == QUOIN_MATRIX_WINDOW)
        write_steps_of_windows(writer, product, unit);
    else if (product->a.kind == QUOIN_MATRIX_PANEL)
        write_steps_of_panels(writer, product, unit);
    else
        write_steps_of_share(writer, product, unit);

    /* Each SIMD-group passes its sums through the stage without waiting for the others. The next
     * product may do that even if this one does not. */
    if (unit != QUOIN_MSL_BY_LANES && product->a.kind != QUOIN_MATRIX_PANEL)
        write_barrier(writer);
    if (unit != QUOIN_MSL_BY_FMA)
        quoin_gpu_line(writer, "q_get_sums(q_unit, q_blocks, q_to, q_me);");
    for (uint32_t i = 0; i < to->rows * to->columns; i++)
        quoin_gpu_line(writer, "v%u_%u = q_to.x[%u][%u];", node->id, i, i / to->columns,
                       i % to->columns);
}

static void write_fetch(quoin_gpu_writer *writer, const quoin_ir_product *product) {
    declare_panel(writer, "q_to", &product->to);
    declare_window(writer, "q_from", &product->a);
    write_barrier(writer);
    quoin_gpu_line(writer, "q_fetch(q_to, r%u, q_from, 0u, 0u, q_me);",
                   product->a.reference->root->index);
    write_barrier(writer);
}

static void write_deposit(quoin_gpu_writer *writer, const quoin_ir_product *product) {
    declare_window(writer, "q_to", &product->to);
    declare_share(writer, "q_from", &product->a);
    quoin_gpu_line(writer, "q_deposit(r%u, q_to, q_from, q_me);",
                   product->to.reference->root->index);
}

void quoin_msl_product(quoin_gpu_writer *writer, const quoin_ir_node *node) {
    QUOIN_ASSERT(writer->function == writer->program->entry);
    quoin_ir_product product = quoin_ir_product_of(node);
    if (product.to.kind == QUOIN_MATRIX_SHARE)
        for (uint32_t i = 0; i < product.to.rows * product.to.columns; i++)
            quoin_gpu_line(writer, "float v%u_%u;", node->id, i);
    quoin_gpu_line(writer, "{");
    if (node->op == QUOIN_OP_FETCH)
        write_fetch(writer, &product);
    else if (node->op == QUOIN_OP_DEPOSIT)
        write_deposit(writer, &product);
    else
        write_product(writer, node, &product);
    quoin_gpu_line(writer, "}");
}
