/* random.cl: fills a packed tensor of T. A work-item draws the DRAWN elements of one counter.
 *
 *   DISTRIBUTION  UNIFORM, NORMAL or BITS
 *   DIGITS        the significant bits of a real T */
#include "base.cl"
#include <quoin/random.cl>

#define UNIFORM 0
#define NORMAL 1
#define BITS 2
#define DRAWS JOIN(T, DRAWN)

DRAWS draw(ulong seed, ulong sequence, ulong counter) {
#if DISTRIBUTION == BITS
    return JOIN(as_, DRAWS)(quoin_random_bits(seed, sequence, counter));
#elif DIGITS == 53
    return DISTRIBUTION == NORMAL ? quoin_random_normal_double(seed, sequence, counter)
                                  : quoin_random_uniform_double(seed, sequence, counter);
#elif DISTRIBUTION == NORMAL
    return JOIN(convert_, DRAWS)(quoin_random_normal(seed, sequence, counter));
#else
    /* Drops the bits that T lacks, since rounding them could give 1. */
    float4 scaled = floor(quoin_random_uniform(seed, sequence, counter) * (1 << DIGITS));
    return JOIN(convert_, DRAWS)(scaled * (1.0f / (1 << DIGITS)));
#endif
}

OP_KERNEL void fill_randomly(global T *y, ulong n, ulong seed, ulong sequence) {
    size_t counter = get_global_id(0);
    DRAWS drawn = draw(seed, sequence, counter);
    if (counter < n / DRAWN)
        JOIN(vstore, DRAWN)(drawn, counter, y);
    else
        EACH(i, DRAWN - 1) if (counter * DRAWN + i < n) y[counter * DRAWN + i] = drawn[i];
}
