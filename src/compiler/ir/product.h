/* product.h: the operands of the operations on a group's matrices, whose class is PRODUCT.
 *
 * docs/matrices.md says what shares, windows and panels are. Each operation names a destination
 * and one or two sources. In the node's operands, each of those is a constant that describes it,
 * then a MATRIX_IN or MATRIX_OUT that names its root, and then its values. MATMUL ends with its
 * depth. Nothing else knows that order: use quoin_ir_product_of and quoin_ir_emit_product.
 *
 * What an emitter may assume:
 * - The group is one row of a multiple of 32 work-items, and all shapes and types agree.
 * - The whole group reaches the node together, with the same values in every window and panel.
 * - A window's extents lie inside its buffer, and a panel's index is in range.
 * - It is in the entry, all of whose products have the same path and stages.
 *
 * A share is *spread* for a target that keeps it in registers: it then has no root, its values are
 * its elements, and as a destination it gets its new elements by EXTRACTs of the node.
 */
#ifndef QUOIN_COMPILER_IR_PRODUCT_H
#define QUOIN_COMPILER_IR_PRODUCT_H

#include "compiler/ir/build.h"

enum {
    QUOIN_IR_ROW_ITEMS = 4,        /* work-items hold each row of a share's matrix */
    QUOIN_IR_PRODUCT_STEP = 16,    /* divides both extents of every share's matrix and panel */
    QUOIN_IR_PANEL_COLUMNS = 64,   /* divides the columns of a panel */
    QUOIN_IR_MAX_PANEL_SIDE = 256, /* rows, or columns */
    QUOIN_IR_MAX_SHARE_ELEMENTS = 256,
    QUOIN_IR_MAX_PANELS = 32 /* in a kernel */
};

typedef enum quoin_ir_matrix_kind {
    QUOIN_MATRIX_NONE,
    QUOIN_MATRIX_SHARE,
    QUOIN_MATRIX_WINDOW,
    QUOIN_MATRIX_PANEL
} quoin_ir_matrix_kind;

/* A window's values. Element (i, j) of the window is element (ROW + i, COLUMN + j) of its matrix if
 * those, read as unsigned, are under ROWS and COLUMNS. Otherwise it reads as 0, and is not written.
 * Element (r, c) of the matrix is OFFSET + r * ROW_STRIDE + c * COLUMN_STRIDE elements into the
 * root. A transposed window's values are those before it was transposed. */
enum {
    QUOIN_WINDOW_ROW, /* I32, signed, and at most QUOIN_ABI_MAX_EXTENT from 0 */
    QUOIN_WINDOW_COLUMN,
    QUOIN_WINDOW_ROWS, /* I32; 0 if the tensor has no such layer */
    QUOIN_WINDOW_COLUMNS,
    QUOIN_WINDOW_INNER, /* I32: the layer's two coordinates, as in quoin_abi_matrices */
    QUOIN_WINDOW_OUTER,
    QUOIN_WINDOW_OFFSET, /* I64 */
    QUOIN_WINDOW_ROW_STRIDE,
    QUOIN_WINDOW_COLUMN_STRIDE,
    QUOIN_WINDOW_VALUES
};

typedef struct quoin_ir_matrix {
    quoin_ir_matrix_kind kind;
    quoin_abi_type type; /* HALF, BFLOAT or FLOAT; a share's is FLOAT */
    bool is_transposed;  /* only a source of MATMUL or MULTIPLY, and never a share */
    /* As declared: a share is float x[rows][columns], and a panel T p[rows][columns]. A root of
     * panels holds one or more of them. A window has zeros. */
    uint32_t rows, columns;
    /* Its `root` is the matrix's, and its operand is a share's byte offset in that. NULL if the
     * share is spread. */
    quoin_ir_node *reference;
    /* A window's, as above. A panel's index in its root, an I32. A spread share's elements, row
     * by row. Any other share has none. */
    quoin_ir_node *const *values;
} quoin_ir_matrix;

/* The fastest means that a product may use, from the build options. Each allows those after it. */
typedef enum quoin_ir_product_path {
    QUOIN_PATH_BEST,
    QUOIN_PATH_NO_MAPS,   /* no tensor maps */
    QUOIN_PATH_SUB_GROUP, /* only the matrix instructions of one sub-group */
    QUOIN_PATH_NO_LAYOUT, /* and of those, nothing that the vendor does not promise */
    QUOIN_PATH_FMA        /* no matrix unit */
} quoin_ir_product_path;

typedef struct quoin_ir_product {
    /*          to      a               b       does
     * MATMUL   share   window          window  to += a b, over `depth`
     * MULTIPLY share   panel or share  panel   to = a b, or to += a b
     * FETCH    panel   window
     * DEPOSIT  window  share
     *
     * a and b have one type, but a share as `a` is first rounded to b's. It may be `to` itself. */
    quoin_ir_matrix to, a, b;
    quoin_ir_node *depth; /* I32, from 0 to QUOIN_ABI_MAX_EXTENT. Nothing past it is read */
    bool adds;            /* true for MATMUL */
    bool allows_tf32;     /* float inputs may be rounded to 10 bits of fraction */
    quoin_ir_product_path path;
    uint32_t stages; /* the most that a MATMUL keeps in local memory; 0: the target's choice */
} quoin_ir_product;

quoin_ir_product quoin_ir_product_of(const quoin_ir_node *node);
quoin_ir_node *quoin_ir_emit_product(quoin_ir_builder *builder, quoin_ir_op op,
                                     const quoin_ir_product *product);

uint32_t quoin_ir_matrix_value_count(const quoin_ir_matrix *matrix);
/* The name under which the user called it. */
const char *quoin_ir_product_name(const quoin_ir_node *node);

static inline uint32_t quoin_ir_matrix_element_bytes(const quoin_ir_matrix *matrix) {
    return matrix->type == QUOIN_ABI_FLOAT ? 4 : 2;
}

/* Of one panel, without any padding. */
static inline uint32_t quoin_ir_panel_bytes(const quoin_ir_matrix *panel) {
    return panel->rows * panel->columns * quoin_ir_matrix_element_bytes(panel);
}

typedef struct quoin_ir_extents {
    uint32_t rows, columns;
} quoin_ir_extents;

/* Of the matrix that a share or a panel stands for, once it is transposed, in a group of this many
 * work-items. */
quoin_ir_extents quoin_ir_matrix_extents(const quoin_ir_matrix *matrix, uint32_t group_items);

/* Whether the block holds an operation of class PRODUCT, at any depth. */
bool quoin_ir_has_products(const quoin_ir_block *block);

#endif
