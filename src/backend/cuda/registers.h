/* registers.h: whether a kernel is worth compiling again, with fewer registers.
 *
 * NVIDIA's assembler aims at the register counts that let one more block be resident, but any small
 * change to a kernel can leave it two or three above. That costs as much as a quarter of the
 * resident warps. Told to fit the extra block, it nearly always can. The polls in a long loop can
 * push a kernel further, since the assembler, having missed one count, uses all of the next.
 *
 * Threading: any thread.
 */
#ifndef QUOIN_BACKEND_CUDA_REGISTERS_H
#define QUOIN_BACKEND_CUDA_REGISTERS_H

#include "base/base.h"

/* For each thread. */
typedef struct quoin_cubin_usage {
    uint32_t registers, stack_bytes;
} quoin_cubin_usage;

/* Zeros if the bytes are no cubin, or do not say. */
quoin_cubin_usage quoin_cubin_usage_of(const void *cubin, size_t size);

/* The resident blocks to ask for, or 0 if the kernel has not narrowly missed more of them. */
uint32_t quoin_cuda_blocks_within_reach(uint32_t registers, uint32_t group_items, bool polls);

#endif
