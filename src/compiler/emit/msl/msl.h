/* msl.h: what the files of the MSL dialect share.
 *
 * Threading: as gpu.h.
 */
#ifndef QUOIN_COMPILER_EMIT_MSL_MSL_H
#define QUOIN_COMPILER_EMIT_MSL_MSL_H

#include "compiler/emit/gpu/gpu.h"
#include "compiler/ir/product.h"

enum { QUOIN_MSL_WITH_BFLOAT = 310, QUOIN_MSL_WITH_FENCE = 320 };

/* ---- tiles.c ---- */

/* Sets the writer's tile_formats. */
void quoin_msl_name_tile_formats(quoin_gpu_writer *writer);
/* Whether the kernel needs q_stage, which has 64 floats for each sub-group. */
bool quoin_msl_widens_bfloats(const quoin_gpu_writer *writer);
const char *quoin_msl_tile(quoin_gpu_writer *writer, const quoin_ir_node *node,
                           const char *pointer);

/* ---- product_plan.c ---- */

/* How a MATMUL or a MULTIPLY finds its sums. */
typedef enum quoin_msl_unit {
    QUOIN_MSL_BY_LANES,  /* SIMD-group matrices, whose lanes are known to lie as a share's do */
    QUOIN_MSL_BY_MEMORY, /* SIMD-group matrices that are only ever loaded and stored */
    QUOIN_MSL_BY_FMA
} quoin_msl_unit;

quoin_msl_unit quoin_msl_unit_of(const quoin_gpu_writer *writer, const quoin_ir_product *product);

/* The size of a panel with its padding, in chunks of 16 bytes. */
uint32_t quoin_msl_panel_chunks(const quoin_ir_matrix *panel);
/* The panel in the stage that holds one step of the product's a, or of its b. */
quoin_ir_matrix quoin_msl_staged_a(const quoin_gpu_writer *writer, const quoin_ir_product *product);
quoin_ir_matrix quoin_msl_staged_b(const quoin_gpu_writer *writer, const quoin_ir_product *product);

struct quoin_gpu_products {
    uint32_t stage_chunks; /* of q_product_stage; 0 if the kernel has none */
    uint32_t *root_chunks; /* by index, for the roots of panels */
};

/* Sets the writer's products, and adds the stage and the padding to the manifest's local_bytes. */
void quoin_msl_plan_products(quoin_gpu_writer *writer);
/* Declares q_me, the stage and the roots of panels. */
void quoin_msl_declare_products(quoin_gpu_writer *writer);

/* ---- products.c ---- */

void quoin_msl_product(quoin_gpu_writer *writer, const quoin_ir_node *node);

/* ---- volatile.c ---- */

/* The root whose pointer serves this one: itself, unless it is one of several identical ranges. */
const quoin_ir_root *quoin_msl_pointer_owner(const quoin_gpu_writer *writer,
                                             const quoin_ir_root *root);
/* Sets is_volatile in the writer's roots. */
void quoin_msl_choose_volatile(quoin_gpu_writer *writer);

/* ---- miscompiles.c ---- */

/* Makes the roots volatile whose loops have a shape that Apple's compiler may get wrong. */
void quoin_msl_guard_loops(quoin_gpu_writer *writer);

#endif
