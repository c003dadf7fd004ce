/* reciprocal.c: division by multiplication, after Granlund and Montgomery.
 *
 * Let m be 2^p / d rounded up, and e = m * d - 2^p. Then a * m / 2^p exceeds a / d by
 * a * e / (d * 2^p). While a * e < 2^p that is under 1 / d, so both have the same integer part. The
 * search takes the least such p, since that gives the least m. It ends by p = bits + log2(d),
 * rounded up, where m has at most one bit more than a word.
 */
#include "compiler/passes/gpu/reciprocal.h"

#include "base/assert.h"

__extension__ typedef unsigned __int128 wide;

quoin_reciprocal quoin_reciprocal_of(uint64_t divisor, uint64_t most, uint32_t bits,
                                     bool is_signed) {
    uint64_t mask = UINT64_MAX >> (64 - bits), greatest = mask >> is_signed;
    QUOIN_ASSERT((divisor & (divisor - 1)) && divisor <= mask >> 1);
    QUOIN_ASSERT(divisor <= most && most - is_signed <= greatest);
    for (uint32_t power = 1;; power++) {
        wide scale = (wide)1 << power, multiplier = scale / divisor + 1;
        if ((multiplier * divisor - scale) * most >= scale)
            continue;
        if (power >= bits)
            return (quoin_reciprocal){multiplier > greatest ? QUOIN_RECIPROCAL_HIGH_PLUS
                                                            : QUOIN_RECIPROCAL_HIGH,
                                      (uint64_t)multiplier & mask, power - bits};
        if (multiplier * most <= greatest)
            return (quoin_reciprocal){QUOIN_RECIPROCAL_LOW, (uint64_t)multiplier, power};
    }
}
