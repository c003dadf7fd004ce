/* msl.h: what the files of the MSL dialect share.
 *
 * Threading: as gpu.h.
 */
#ifndef QUOIN_COMPILER_EMIT_MSL_MSL_H
#define QUOIN_COMPILER_EMIT_MSL_MSL_H

#include "compiler/emit/gpu/gpu.h"

enum { QUOIN_MSL_WITH_BFLOAT = 310, QUOIN_MSL_WITH_FENCE = 320 };

/* ---- tiles.c ---- */

/* Sets the writer's tile_formats. */
void quoin_msl_name_tile_formats(quoin_gpu_writer *writer);
/* Whether the kernel needs q_stage, which has 64 floats for each sub-group. */
bool quoin_msl_widens_bfloats(const quoin_gpu_writer *writer);
const char *quoin_msl_tile(quoin_gpu_writer *writer, const quoin_ir_node *node,
                           const char *pointer);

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
