/* generate.h: random kernels whose results OpenCL C defines exactly.
 *
 * Each is  kernel void k(global ulong *out, global const uint *in, uint u),  for RANDOM_ITEMS
 * work-items in groups of RANDOM_GROUP. out starts as zeros.
 */
#ifndef QUOIN_TESTS_RANDOM_GENERATE_H
#define QUOIN_TESTS_RANDOM_GENERATE_H

#include "base/text.h"

enum {
    RANDOM_GROUP = 40,
    RANDOM_ITEMS = 2 * RANDOM_GROUP,
    RANDOM_INPUTS = 256,
    RANDOM_OUTPUTS_EACH = 5,
    RANDOM_OUTPUTS = RANDOM_ITEMS * RANDOM_OUTPUTS_EACH + 1 /* the last is for atomics */,
    RANDOM_FIRST_WITH_GOTOS = 1000000 /* seeds from here on have gotos, and cases at any depth */
};

typedef struct random_case {
    quoin_text source; /* the caller releases it */
    uint32_t inputs[RANDOM_INPUTS], scalar;
} random_case;

/* A seed gives the same case on every machine. */
void generate_case(uint64_t seed, random_case *out);

#endif
