/* products.c: writes each product as a call of a template in the preludes.
 *
 * Of node N, xN is the share that it gives or stores, and aN and bN are its other operands.
 */
#include "compiler/emit/cuda/products.h"

typedef quoin_ir_node node;

/* A MATMUL polls after this much depth, which its widest step divides. */
enum { STRIP_DEPTH = 1 << 16 };

static const char *type_of(const quoin_ir_matrix *matrix) {
    return matrix->type == QUOIN_ABI_HALF     ? "q_half"
           : matrix->type == QUOIN_ABI_BFLOAT ? "q_bfloat"
                                              : "q_float";
}

/* ---- wgmma ---- */

/* "%first, ..." */
static const char *placeholders(quoin_gpu_writer *writer, uint32_t first, uint32_t count) {
    quoin_text text = {.arena = &writer->context->arena};
    quoin_text_format(&text, "%%%u", first);
    for (uint32_t i = 1; i < count; i++)
        quoin_text_format(&text, ", %%%u", first + i);
    return text.data;
}

/* Its operands are the sums, a, b, whether it adds, and then whether each panel is deep. */
static void define_form(quoin_gpu_writer *writer, const quoin_ir_product *product, bool of_share) {
    uint32_t columns = product->to.columns, sums = 2 * columns, b = sums + (of_share ? 4 : 1);
    bool is_float = product->b.type == QUOIN_ABI_FLOAT;
    const char *type = is_float ? "tf32" : product->b.type == QUOIN_ABI_HALF ? "f16" : "bf16";
    const char *deep = QUOIN_GPU_FORMAT(writer, ", %s", placeholders(writer, b + 2, 2 - of_share));
    quoin_text outputs = {.arena = &writer->context->arena};
    for (uint32_t i = 0; i < sums; i++)
        quoin_text_format(&outputs, "%s\"+f\"(%c[%u])", i ? ", " : "", "xy"[i / 2 % 2],
                          i / 4 * 2 + i % 2);
    const char *a = placeholders(writer, sums, b - sums);

    quoin_gpu_line(writer, "template <%sint DeepB>", of_share ? "" : "int DeepA, ");
    quoin_gpu_line(writer, "Q_INLINE void of(float *x, float *y, %sa, ulong b, int adds) {",
                   of_share ? "const uint *" : "ulong ");
    quoin_gpu_line(writer, "asm volatile(\"{ .reg .pred p; setp.ne.b32 p, %%%u, 0; \"", b + 1);
    quoin_gpu_line(writer, "  \"wgmma.mma_async.sync.aligned.m64n%uk%d.f32.%s.%s \"",
                   columns * QUOIN_IR_ROW_ITEMS, is_float ? 8 : 16, type, type);
    quoin_gpu_line(writer, "  \"{%s}, %s, %%%u, p, 1, 1%s; }\"", placeholders(writer, 0, sums),
                   of_share ? QUOIN_GPU_FORMAT(writer, "{%s}", a) : a, b, is_float ? "" : deep);
    quoin_gpu_line(writer, "  : %s", outputs.data);
    quoin_gpu_line(writer, "  : %s, \"l\"(b), \"r\"(adds), %s\"n\"(DeepB));",
                   of_share ? "\"r\"(a[0]), \"r\"(a[1]), \"r\"(a[2]), \"r\"(a[3])" : "\"l\"(a)",
                   of_share ? "" : "\"n\"(DeepA), ");
    quoin_gpu_line(writer, "}");
}

static void define_instructions(quoin_gpu_writer *writer) {
    const quoin_cuda_products *plan = writer->products;
    bool is_defined[QUOIN_ABI_FLOAT + 1][QUOIN_IR_MAX_SHARE_ELEMENTS] = {{false}};
    for (size_t i = 0; i < plan->nodes.count; i++) {
        quoin_ir_product product = quoin_ir_product_of(plan->nodes.items[i]);
        if (product.to.kind != QUOIN_MATRIX_SHARE ||
            quoin_cuda_unit_of(writer, &product) != QUOIN_CUDA_WARP_GROUPS)
            continue;
        bool *defined = &is_defined[product.b.type][product.to.columns];
        if (*defined)
            continue;
        *defined = true;
        quoin_gpu_line(writer, "template <> struct q_wgmma<%s, %uu> {", type_of(&product.b),
                       product.to.columns);
        define_form(writer, &product, false);
        if (product.b.type != QUOIN_ABI_FLOAT)
            define_form(writer, &product, true);
        quoin_gpu_line(writer, "};\n");
    }
}

/* ---- Operands ---- */

/* Without `is_read`, its elements are left undefined. */
static void declare_share(quoin_gpu_writer *writer, const node *n, char name,
                          const quoin_ir_matrix *share, bool is_read) {
    quoin_text values = {.arena = &writer->context->arena};
    for (uint32_t i = 0; is_read && i < share->rows * share->columns; i++)
        quoin_text_format(&values, "%s%s", i ? ", " : " = {",
                          quoin_gpu_value(writer, share->values[i]));
    quoin_text_add(&values, is_read ? "};" : ";");
    quoin_gpu_line(writer, "float %c%u[%u][%u]%s", name, n->id, share->rows, share->columns,
                   values.data);
}

static void define_elements(quoin_gpu_writer *writer, const node *n, const quoin_ir_matrix *share) {
    for (uint32_t i = 0; i < share->rows * share->columns; i++)
        quoin_gpu_line(writer, "float v%u_%u = x%u[%u][%u];", n->id, i, n->id, i / share->columns,
                       i % share->columns);
}

static void declare_window(quoin_gpu_writer *writer, const node *n, char name,
                           const quoin_ir_matrix *window, const quoin_abi_map *map) {
    quoin_text rest = {.arena = &writer->context->arena};
    for (uint32_t i = 0; i < QUOIN_WINDOW_VALUES; i++)
        if (i != QUOIN_WINDOW_OFFSET)
            quoin_text_format(&rest, ", %s", quoin_gpu_value(writer, window->values[i]));
    if (map)
        quoin_text_format(&rest, ", q_arguments + %u", map->offset);
    quoin_gpu_line(writer, "const q_window<%s> %c%u = {(%s::bits *)r%u + %s%s};", type_of(window),
                   name, n->id, type_of(window), window->reference->root->index,
                   quoin_gpu_value(writer, window->values[QUOIN_WINDOW_OFFSET]), rest.data);
}

static const char *panel_type(quoin_gpu_writer *writer, const quoin_ir_matrix *matrix,
                              quoin_cuda_panel panel, const quoin_abi_map *map) {
    return QUOIN_GPU_FORMAT(writer, "q_panel<%s, %uu, %uu, %s, %uu>", type_of(matrix), panel.rows,
                            panel.slabs, panel.is_deep ? "true" : "false", map ? map->box_rows : 0);
}

static const char *own_panel(quoin_gpu_writer *writer, const quoin_ir_matrix *panel, bool is_right,
                             const quoin_abi_map *map) {
    const quoin_cuda_products *plan = writer->products;
    return QUOIN_GPU_FORMAT(writer, "%s{%uu + %uu * %s}",
                            panel_type(writer, panel, quoin_cuda_own_panel(panel, is_right), map),
                            plan->stage_bytes + plan->roots[panel->reference->root->index].offset,
                            quoin_ir_panel_bytes(panel), quoin_gpu_value(writer, panel->values[0]));
}

static const char *flag_of(quoin_gpu_writer *writer, const quoin_ir_matrix *panel) {
    return QUOIN_GPU_FORMAT(writer, "%uu + %s",
                            writer->products->roots[panel->reference->root->index].first_flag,
                            quoin_gpu_value(writer, panel->values[0]));
}

/* ---- Operations ---- */

static const char *unit_of(quoin_gpu_writer *writer, const quoin_ir_product *product) {
    switch (quoin_cuda_unit_of(writer, product)) {
    case QUOIN_CUDA_WARP_GROUPS: return "q_by_warp_groups";
    case QUOIN_CUDA_WARPS: return "q_by_warps";
    case QUOIN_CUDA_TF32: return "q_by_tf32";
    case QUOIN_CUDA_FMA: return "q_by_fma";
    default:
        return QUOIN_GPU_FORMAT(writer, "q_by_blocks<%d, %d>", product->a.is_transposed,
                                !product->b.is_transposed);
    }
}

static void write_matmul(quoin_gpu_writer *writer, const node *n, const quoin_ir_product *product) {
    const quoin_ir_matrix *windows[] = {&product->a, &product->b};
    const char *panels[2], *depth = quoin_gpu_value(writer, product->depth);
    bool has_maps = true;
    declare_share(writer, n, 'x', &product->to, true);
    for (size_t i = 0; i < QUOIN_COUNT(windows); i++) {
        quoin_cuda_panel panel = quoin_cuda_stage_panel(writer, product, i);
        const quoin_abi_map *map = quoin_cuda_map_of(writer, windows[i], panel);
        declare_window(writer, n, "ab"[i], windows[i], map);
        panels[i] = panel_type(writer, windows[i], panel, map);
        has_maps &= map != NULL;
    }
    quoin_gpu_line(writer, "#pragma unroll 1");
    quoin_gpu_line(writer, "for (uint q_from = 0u;;) {");
    quoin_gpu_line(writer, "uint q_to = min(q_from + %du, %s);", STRIP_DEPTH, depth);
    quoin_gpu_line(writer, "q_matmul<%s, %s, %s, %uu, %s>(q_state, x%u, a%u, b%u, q_from, q_to);",
                   unit_of(writer, product), panels[0], panels[1],
                   quoin_cuda_stage_count(writer, product), has_maps ? "true" : "false", n->id,
                   n->id, n->id);
    quoin_gpu_line(writer, "if ((q_from = q_to) == %s) break;", depth);
    quoin_gpu_poll_together(writer);
    quoin_gpu_line(writer, "}");
    define_elements(writer, n, &product->to);
}

static void write_multiply(quoin_gpu_writer *writer, const node *n,
                           const quoin_ir_product *product) {
    const char *left = QUOIN_GPU_FORMAT(writer, "(const decltype(a%u) *)&a%u", n->id, n->id);
    declare_share(writer, n, 'x', &product->to, product->adds);
    if (product->a.kind == QUOIN_MATRIX_SHARE) {
        declare_share(writer, n, 'a', &product->a, true);
    } else {
        left = own_panel(writer, &product->a, false, NULL);
        quoin_gpu_line(writer, "q_state.panels.settle(%s);", flag_of(writer, &product->a));
    }
    quoin_gpu_line(writer, "q_state.panels.settle(%s);", flag_of(writer, &product->b));
    quoin_gpu_line(writer, "q_multiply<%s>(q_state, x%u, %s, %s, %s);", unit_of(writer, product),
                   n->id, left, own_panel(writer, &product->b, true, NULL),
                   product->adds ? "true" : "false");
    define_elements(writer, n, &product->to);
}

static const quoin_abi_map *map_of_fetch(const quoin_gpu_writer *writer,
                                         const quoin_ir_product *fetch) {
    return quoin_cuda_map_of(writer, &fetch->a, quoin_cuda_own_panel(&fetch->to, false));
}

/* The prelude's q_route. */
typedef enum route { MAPPED, MAPPED_IF_ALIGNED, COPIED, COPIED_AT_ONCE } route;

static route route_of(const quoin_gpu_writer *writer, const quoin_ir_product *fetch) {
    if (!map_of_fetch(writer, fetch))
        return fetch->a.reference->root->is_invariant ? COPIED : COPIED_AT_ONCE;
    const node *column = fetch->a.values[QUOIN_WINDOW_COLUMN];
    uint32_t chunk_bits = fetch->a.type == QUOIN_ABI_FLOAT ? 2 : 3;
    return column->interval.low_zeros >= chunk_bits ? MAPPED : MAPPED_IF_ALIGNED;
}

static void write_fetch(quoin_gpu_writer *writer, const node *n, const quoin_ir_product *product) {
    static const char *const routes[] = {"Q_MAPPED", "Q_MAPPED_IF_ALIGNED", "Q_COPIED",
                                         "Q_COPIED_AT_ONCE"};
    const quoin_abi_map *map = map_of_fetch(writer, product);
    declare_window(writer, n, 'a', &product->a, map);
    quoin_gpu_line(writer, "q_fill<%s>(q_state, %s, %s, a%u);", routes[route_of(writer, product)],
                   own_panel(writer, &product->to, false, map), flag_of(writer, &product->to),
                   n->id);
}

void quoin_cuda_product(quoin_gpu_writer *writer, const node *n) {
    quoin_ir_product product = quoin_ir_product_of(n);
    switch (n->op) {
    case QUOIN_OP_MATMUL: write_matmul(writer, n, &product); return;
    case QUOIN_OP_MULTIPLY: write_multiply(writer, n, &product); return;
    case QUOIN_OP_FETCH: write_fetch(writer, n, &product); return;
    default:
        declare_share(writer, n, 'x', &product.a, true);
        declare_window(writer, n, 'a', &product.to, NULL);
        quoin_gpu_line(writer, "q_deposit(a%u, x%u);", n->id, n->id);
    }
}

/* ---- Once for a kernel ---- */

static bool may_copy_panels(const quoin_gpu_writer *writer) {
    const quoin_cuda_products *plan = writer->products;
    for (size_t i = 0; i < plan->nodes.count; i++) {
        quoin_ir_product product = quoin_ir_product_of(plan->nodes.items[i]);
        if (plan->nodes.items[i]->op == QUOIN_OP_FETCH && route_of(writer, &product) != MAPPED)
            return true;
    }
    return false;
}

void quoin_cuda_define_products(quoin_gpu_writer *writer) {
    writer->settings = QUOIN_GPU_FORMAT(
        writer,
        "#define Q_ITEMS %uu\n#define Q_ASYNC %d\n#define Q_COPIES %d\n#define Q_DEALT_PITCH %d\n",
        quoin_gpu_group_items(writer), writer->products->copies_async, may_copy_panels(writer),
        QUOIN_CUDA_DEALT_PITCH);
    define_instructions(writer);
}

void quoin_cuda_declare_products(quoin_gpu_writer *writer) {
    const quoin_cuda_products *plan = writer->products;
    quoin_gpu_line(writer, "q_panel_state q_state(%uu, %uu, %uu);", plan->flags_offset,
                   plan->panel_count, plan->stage_count);
    const quoin_manifest *manifest = writer->program->manifest;
    for (uint32_t i = 0; i < manifest->map_count; i++)
        quoin_gpu_line(writer, "q_prefetch_map(q_arguments + %u);", manifest->maps[i].offset);
}
