/* products.c: the operations on a group's matrices. Each is one call of a function in
 * simd_products.prelude, which does the work of the whole group.
 *
 * A share stays in private memory, where the call reads and writes every work-item's copy. The
 * prelude expects a granule of 4 bytes. A share with a wider one is staged: copied to that layout
 * before the call, and back after it.
 *
 * A panel is kept as floats, in each form that some MULTIPLY wants, and a FETCH fills them all.
 *
 * The products of a kernel share one space in scratch. It holds a band of the left operand, and
 * then any packed block of the right one and any staged shares.
 */
#include "compiler/emit/simd/simd.h"
#include "compiler/ir/product.h"
#include "compiler/ir/transform.h"

/* The prelude's opening comment explains blocks, bands and slabs. No instruction set has a wider
 * slab. */
enum { BLOCK_DEPTH = 128, BAND_ROWS = 48, WIDEST_SLAB = 32 };
/* A cache line more than the deepest operand keeps a band's rows out of each other's sets. */
enum { BAND_PITCH = QUOIN_IR_MAX_PANEL_SIDE + 16 };
enum { BAND_BYTES = BAND_ROWS * BAND_PITCH * sizeof(float) };
enum { LONGEST_LINE = QUOIN_IR_MAX_SHARE_ELEMENTS / 2 * QUOIN_IR_ROW_ITEMS };
/* The prelude keeps four lines on the stack, and this leaves as much again for its frames. */
enum { STACK_BYTES = 2 * sizeof(float[4][LONGEST_LINE]) };
_Static_assert((int)BLOCK_DEPTH <= BAND_PITCH, "a band's rows hold a block");

/* Row by row, for a left operand; or packed for a right one, as it is or transposed. */
typedef enum panel_form { PLAIN, PACKED, PACKED_TRANSPOSED, FORM_COUNT } panel_form;

typedef struct planner {
    quoin_simd *e;
    uint64_t space_bytes;
} planner;

/* Offsets in the products' space. A share that is not staged has 0. */
typedef struct space_layout {
    uint64_t packed, staged_to, staged_a, end;
} space_layout;

/* ---- Memory ---- */

static quoin_simd_root *root_of(const quoin_simd *e, const quoin_ir_matrix *matrix) {
    return &e->roots[matrix->reference->root->index];
}

static quoin_ir_extents extents_of(const quoin_simd *e, const quoin_ir_matrix *matrix) {
    return quoin_ir_matrix_extents(matrix, e->program->simd.group_size[0]);
}

static uint64_t packed_bytes(uint32_t depth, uint32_t columns) {
    return (uint64_t)(depth + 1) * quoin_align_up(columns, WIDEST_SLAB) * sizeof(float);
}

static panel_form right_form(const quoin_ir_matrix *panel) {
    return panel->is_transposed ? PACKED_TRANSPOSED : PACKED;
}

/* The bytes of the panel's forms that come before this one. */
static uint64_t form_offset(const quoin_simd *e, const quoin_ir_matrix *panel, panel_form form) {
    const uint64_t bytes[FORM_COUNT] = {
        [PLAIN] = (uint64_t)panel->rows * panel->columns * sizeof(float),
        [PACKED] = packed_bytes(panel->rows, panel->columns),
        [PACKED_TRANSPOSED] = packed_bytes(panel->columns, panel->rows)};
    uint64_t offset = 0;
    for (panel_form earlier = PLAIN; earlier < form; earlier++)
        offset += root_of(e, panel)->panel_forms >> earlier & 1 ? bytes[earlier] : 0;
    return offset;
}

static void keep_form(const quoin_simd *e, const quoin_ir_matrix *panel, panel_form form) {
    QUOIN_ASSERT(panel->reference->root->panel_count);
    root_of(e, panel)->panel_forms |= 1u << form;
    root_of(e, panel)->panel_bytes = form_offset(e, panel, FORM_COUNT);
}

/* Of one work-item's copy. */
static uint64_t share_bytes(const quoin_ir_matrix *share) {
    return (uint64_t)share->rows * share->columns * sizeof(float);
}

/* The prelude reads each row of `a` before it writes the same row of `to`, so they may be one
 * share. They must not overlap in any other way. */
static bool may_overlap(const quoin_ir_matrix *a, const quoin_ir_matrix *to) {
    if (a->reference->root != to->reference->root)
        return false;
    const quoin_ir_node *x = a->reference->operands[0], *y = to->reference->operands[0];
    if (!quoin_ir_is_const(x) || !quoin_ir_is_const(y))
        return x != y || a->columns != to->columns;
    return (x->immediate != y->immediate || a->columns != to->columns) &&
           x->immediate < y->immediate + share_bytes(to) &&
           y->immediate < x->immediate + share_bytes(a);
}

static space_layout lay_out_space(const quoin_simd *e, const quoin_ir_product *product) {
    const quoin_ir_matrix *to = &product->to, *a = &product->a;
    uint32_t items = e->program->simd.group_size[0];
    space_layout space = {.packed = BAND_BYTES, .end = BAND_BYTES};
    if (product->b.kind == QUOIN_MATRIX_WINDOW)
        space.end += packed_bytes(BLOCK_DEPTH, extents_of(e, to).columns);
    if (to->kind == QUOIN_MATRIX_SHARE && root_of(e, to)->granule != sizeof(float)) {
        space.staged_to = space.end;
        space.end += share_bytes(to) * items;
    }
    if (a->kind == QUOIN_MATRIX_SHARE &&
        (root_of(e, a)->granule != sizeof(float) || may_overlap(a, to))) {
        space.staged_a = space.end;
        space.end += share_bytes(a) * items;
    }
    return space;
}

static void plan_product(void *state, quoin_ir_node *node) {
    if (!quoin_ir_is(node, QUOIN_CLASS_PRODUCT))
        return;
    planner *p = state;
    quoin_ir_product product = quoin_ir_product_of(node);
    if (product.a.kind == QUOIN_MATRIX_PANEL)
        keep_form(p->e, &product.a, PLAIN);
    if (product.b.kind == QUOIN_MATRIX_PANEL)
        keep_form(p->e, &product.b, right_form(&product.b));
    p->space_bytes = QUOIN_MAX(p->space_bytes, lay_out_space(p->e, &product).end);
}

void quoin_simd_plan_products(quoin_simd *e) {
    planner p = {.e = e};
    quoin_ir_walk(&e->program->entry->body, plan_product, &p);
    if (!p.space_bytes)
        return;
    const quoin_simd_layout *layout = &e->program->simd;
    QUOIN_ASSERT(layout->has_barriers && layout->bundle.kind == QUOIN_BUNDLE_ROW &&
                 layout->bundles_per_group * layout->bundle.width == layout->group_size[0]);
    e->product_space = quoin_simd_reserve(e, p.space_bytes, QUOIN_ABI_LOCAL_ALIGNMENT);
    e->stack_bytes += STACK_BYTES;
}

/* ---- Operands. Each function gives a C expression. ---- */

static const char *in_space(quoin_simd *e, uint64_t offset) {
    return TEXT("(f32 *)(scratch + %" PRIu64 ")", e->product_space + offset);
}

static const char *type_name(quoin_abi_type type) {
    return type == QUOIN_ABI_HALF ? "OF_HALF" : type == QUOIN_ABI_BFLOAT ? "OF_BFLOAT" : "OF_FLOAT";
}

static const char *transposed_if(quoin_simd *e, bool is_transposed, const char *window) {
    return is_transposed ? TEXT("transposed(%s)", window) : window;
}

static const char *window_of(quoin_simd *e, const quoin_ir_matrix *window) {
    static const int wanted[] = {
        QUOIN_WINDOW_OFFSET,  QUOIN_WINDOW_ROW,        QUOIN_WINDOW_COLUMN,       QUOIN_WINDOW_ROWS,
        QUOIN_WINDOW_COLUMNS, QUOIN_WINDOW_ROW_STRIDE, QUOIN_WINDOW_COLUMN_STRIDE};
    const char *text = TEXT("root%u, %s", window->reference->root->index, type_name(window->type));
    for (size_t i = 0; i < QUOIN_COUNT(wanted); i++)
        text = TEXT("%s, %s", text, quoin_simd_first(e, window->values[wanted[i]]));
    return transposed_if(e, window->is_transposed, TEXT("window_at(%s)", text));
}

static const char *panel_of(quoin_simd *e, const quoin_ir_matrix *panel, panel_form form) {
    QUOIN_ASSERT(root_of(e, panel)->panel_forms >> form & 1);
    return TEXT("(f32 *)(root%u + %s * %" PRIu64 "ull + %" PRIu64 ")",
                panel->reference->root->index, quoin_simd_first(e, panel->values[0]),
                root_of(e, panel)->panel_bytes, form_offset(e, panel, form));
}

/* The kernel's description has shown that the share lies inside its root. This variant may compute
 * the offset at run time instead, so it is clamped as well. */
static const char *share_offset(quoin_simd *e, const quoin_ir_matrix *share) {
    uint64_t size = share->reference->root->size;
    QUOIN_ASSERT(size >= share_bytes(share));
    return TEXT("umin_u64(%s, %" PRIu64 "ull)", quoin_simd_first(e, share->reference->operands[0]),
                size - share_bytes(share));
}

static void move_staged(quoin_simd *e, const quoin_ir_matrix *share, uint64_t staged, bool back) {
    const quoin_ir_root *root = share->reference->root;
    LINE("stage_share(%s, root%u, %" PRIu64 ", %u, %s, %u, %d);", in_space(e, staged), root->index,
         quoin_simd_private_bytes(e, root), root_of(e, share)->granule, share_offset(e, share),
         share->rows * share->columns, back);
}

static const char *share_of(quoin_simd *e, const quoin_ir_matrix *share, uint64_t staged,
                            bool is_read) {
    const quoin_ir_root *root = share->reference->root;
    if (staged && is_read)
        move_staged(e, share, staged, false);
    const char *at = staged ? TEXT("(char *)%s", in_space(e, staged))
                            : TEXT("root%u + %s * BUNDLE", root->index, share_offset(e, share));
    quoin_ir_extents extents = extents_of(e, share);
    return TEXT("&(SHARE){%s, %" PRIu64 ", %u, %u}", at,
                staged ? share_bytes(share) * e->bundle.width : quoin_simd_private_bytes(e, root),
                extents.rows, extents.columns);
}

/* ---- Operations ---- */

static void write_matmul(quoin_simd *e, const quoin_ir_product *product, space_layout space) {
    const char *to = share_of(e, &product->to, space.staged_to, true);
    const char *a = window_of(e, &product->a), *b = window_of(e, &product->b);
    LINE("matmul(%s, %s, %s, %s, %s, %s, stop);", to, a, b, quoin_simd_first(e, product->depth),
         in_space(e, 0), in_space(e, space.packed));
}

static void write_multiply(quoin_simd *e, const quoin_ir_product *product, space_layout space) {
    const quoin_ir_matrix *a = &product->a, *b = &product->b;
    const char *to = share_of(e, &product->to, space.staged_to, product->adds);
    const char *rest = TEXT("%s, %u, %d, %s", panel_of(e, b, right_form(b)), extents_of(e, b).rows,
                            product->adds, in_space(e, 0));
    if (a->kind == QUOIN_MATRIX_SHARE) {
        LINE("multiply_share(%s, %s, %s, %s);", to, share_of(e, a, space.staged_a, true),
             type_name(b->type), rest);
        return;
    }
    const char *plain =
        TEXT("panel_window(%s, %u, %u)", panel_of(e, a, PLAIN), a->rows, a->columns);
    LINE("multiply_panel(%s, %s, %s);", to, transposed_if(e, a->is_transposed, plain), rest);
}

static void write_fetch(quoin_simd *e, const quoin_ir_product *product) {
    const quoin_ir_matrix *panel = &product->to;
    const char *window = quoin_simd_temporary(e, "WINDOW", window_of(e, &product->a));
    uint32_t forms = root_of(e, panel)->panel_forms, rows = panel->rows, columns = panel->columns;
    if (forms >> PLAIN & 1)
        LINE("copy_block(%s, %u, %s, %u, %u);", panel_of(e, panel, PLAIN), columns, window, rows,
             columns);
    if (forms >> PACKED & 1)
        LINE("pack_block(%s, %s, %u, %u);", panel_of(e, panel, PACKED), window, rows, columns);
    if (forms >> PACKED_TRANSPOSED & 1)
        LINE("pack_block(%s, transposed(%s), %u, %u);", panel_of(e, panel, PACKED_TRANSPOSED),
             window, columns, rows);
}

static void write_deposit(quoin_simd *e, const quoin_ir_product *product, space_layout space) {
    const char *window = window_of(e, &product->to);
    LINE("deposit(%s, %s);", window, share_of(e, &product->a, space.staged_a, true));
}

void quoin_simd_write_product(quoin_simd *e, const quoin_ir_node *node) {
    quoin_ir_product product = quoin_ir_product_of(node);
    space_layout space = lay_out_space(e, &product);
    switch (node->op) {
    case QUOIN_OP_MATMUL: write_matmul(e, &product, space); break;
    case QUOIN_OP_MULTIPLY: write_multiply(e, &product, space); break;
    case QUOIN_OP_FETCH: write_fetch(e, &product); break;
    default:
        QUOIN_ASSERT(node->op == QUOIN_OP_DEPOSIT);
        write_deposit(e, &product, space);
        break;
    }
    if (space.staged_to)
        move_staged(e, &product.to, space.staged_to, true);
}

void quoin_simd_define_products(const quoin_simd *e, quoin_text *out) {
    quoin_text_format(out,
                      "#define BUNDLE %u\n#define BLOCK_DEPTH %d\n#define BAND_ROWS %d\n"
                      "#define BAND_PITCH %d\n#define WIDEST_SLAB %d\n#define LONGEST_LINE %d\n",
                      e->program->simd.bundle.width, BLOCK_DEPTH, BAND_ROWS, BAND_PITCH,
                      WIDEST_SLAB, LONGEST_LINE);
}
