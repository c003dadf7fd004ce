/* products.h: the CUDA dialect's matrix products. plan.c decides how each runs and where its memory
 * lies, and products.c writes the calls of the preludes' templates.
 *
 * Dynamic shared memory begins with the stages that all of a kernel's MATMULs use in turn. The
 * panels follow, then a flag for each panel and stage, and then the ordinary local arrays.
 */
#ifndef QUOIN_COMPILER_EMIT_CUDA_PRODUCTS_H
#define QUOIN_COMPILER_EMIT_CUDA_PRODUCTS_H

#include "compiler/emit/gpu/gpu.h"
#include "compiler/ir/product.h"

typedef enum quoin_cuda_unit {
    QUOIN_CUDA_WARP_GROUPS, /* wgmma */
    QUOIN_CUDA_WARPS,       /* mma.sync */
    QUOIN_CUDA_TF32,
    QUOIN_CUDA_BLOCKS, /* multiply-adds, in a layout of their own */
    QUOIN_CUDA_FMA
} quoin_cuda_unit;

/* In that layout, each warp deals its 16 rows through shared memory, 64 columns at a time. The rows
 * are this many floats apart. */
enum { QUOIN_CUDA_DEALT_PITCH = 72 };

/* A panel as the prelude's q_panel has it. */
typedef struct quoin_cuda_panel {
    uint32_t rows, slabs;
    bool is_deep;
} quoin_cuda_panel;

typedef struct quoin_cuda_panel_root {
    uint32_t offset, first_flag;
} quoin_cuda_panel_root;

typedef struct quoin_gpu_products {
    QUOIN_LIST(const quoin_ir_node *) nodes;
    quoin_cuda_panel_root *roots; /* by index */
    uint32_t panel_count, stage_count;
    uint32_t stage_bytes; /* of all stages */
    uint32_t flags_offset, bytes;
    uint32_t resident_groups; /* that a multiprocessor should have the registers for */
    bool copies_async;
} quoin_cuda_products;

/* ---- plan.c ---- */

/* Sets writer->products, and adds the tensor maps to the manifest. `array_bytes` is the size of the
 * ordinary local arrays. */
void quoin_cuda_plan_products(quoin_gpu_writer *writer, uint64_t array_bytes);

quoin_cuda_unit quoin_cuda_unit_of(const quoin_gpu_writer *writer, const quoin_ir_product *product);

/* Of a panel of the kernel's. */
quoin_cuda_panel quoin_cuda_own_panel(const quoin_ir_matrix *panel, bool is_right);
/* Of one operand of a MATMUL, in each of its stages. */
quoin_cuda_panel quoin_cuda_stage_panel(const quoin_gpu_writer *writer,
                                        const quoin_ir_product *matmul, bool is_right);
uint32_t quoin_cuda_stage_count(const quoin_gpu_writer *writer, const quoin_ir_product *matmul);

/* The map that fills such a panel from the window, or NULL. */
const quoin_abi_map *quoin_cuda_map_of(const quoin_gpu_writer *writer,
                                       const quoin_ir_matrix *window, quoin_cuda_panel panel);

/* ---- products.c ---- */

/* Writes what the products need before the entry point, and once inside it. */
void quoin_cuda_define_products(quoin_gpu_writer *writer);
void quoin_cuda_declare_products(quoin_gpu_writer *writer);

void quoin_cuda_product(quoin_gpu_writer *writer, const quoin_ir_node *node);

#endif
