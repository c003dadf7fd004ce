/* reciprocal.h: the multiplier and shift that stand in for a division by a constant. */
#ifndef QUOIN_COMPILER_PASSES_GPU_RECIPROCAL_H
#define QUOIN_COMPILER_PASSES_GPU_RECIPROCAL_H

#include <stdbool.h>
#include <stdint.h>

/* How the quotient follows from the dividend a, from the cheapest form to the dearest. */
typedef enum quoin_reciprocal_form {
    QUOIN_RECIPROCAL_LOW,  /* a * multiplier >> shift; the product fits in one word */
    QUOIN_RECIPROCAL_HIGH, /* high(a * multiplier) >> shift */
    /* (high(a * multiplier) + a) >> shift. Without a sign, the sum has one bit more than a word. */
    QUOIN_RECIPROCAL_HIGH_PLUS
} quoin_reciprocal_form;

typedef struct quoin_reciprocal {
    quoin_reciprocal_form form;
    uint64_t multiplier; /* one word */
    uint32_t shift;
} quoin_reciprocal;

/* For dividends whose magnitude is at most `most`, in words of 32 or 64 bits. The divisor is no
 * power of two, and is below 2^(bits - 1). If is_signed, the products and shifts are signed, and
 * the quotient of a negative dividend needs 1 added. */
quoin_reciprocal quoin_reciprocal_of(uint64_t divisor, uint64_t most, uint32_t bits,
                                     bool is_signed);

#endif
