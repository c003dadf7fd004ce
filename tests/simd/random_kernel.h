/* random_kernel.h: random kernels, and an interpreter that runs a whole group in step.
 *
 * The kernels mix what the SIMD emitter treats apart: uniform, affine and varying values, indices
 * that wrap or are out of bounds, every kind of exit, and barriers and sub-group operations under
 * any control flow. They have no races, and expect QUOIN_BOUNDS_CONTAIN. An even seed gives
 * barriers and whole groups.
 *
 *     kernel void random(global uint *out, global uint *totals, global const uint *in, uint n)
 */
#ifndef QUOIN_TESTS_SIMD_RANDOM_KERNEL_H
#define QUOIN_TESTS_SIMD_RANDOM_KERNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { IN_WORDS = 300, TOTAL_WORDS = 8, OUT_WORDS_PER_ITEM = 10 };

typedef struct random_kernel {
    const char *source;
    uint32_t items[2], group[2], n;
    uint32_t in[IN_WORDS];
    /* What the kernel leaves in buffers that start as zeros. */
    uint32_t totals[TOTAL_WORDS], *out;
    size_t out_words;
} random_kernel;

/* Valid until the next call. */
const random_kernel *random_kernel_make(uint64_t seed);

#endif
