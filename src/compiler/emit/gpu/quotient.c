/* quotient.c: the emitter's own divisions by a constant, for a dialect that must not write '/'.
 *
 * A power of two is a shift. Any other divisor is a multiplication by its reciprocal, rounded up to
 * one bit more than the type has, which is exact for every dividend (Granlund and Montgomery,
 * "Division by Invariant Integers using Multiplication", section 4). These dividends exist only
 * as text and have no known range, so the cheaper forms of passes/gpu/reciprocal.h do not apply.
 */
#include <inttypes.h>

#include "compiler/emit/gpu/gpu.h"

/* 2^(bits + shift + 1) / divisor, rounded up and without its top bit, by long division.
 * The divisor lies between 2^shift and 2^(shift + 1). */
static uint64_t reciprocal(uint64_t divisor, int shift, unsigned bits) {
    uint64_t remainder = (UINT64_C(2) << shift) - divisor, quotient = 0;
    for (unsigned i = 0; i < bits; i++) {
        bool fits = remainder >= divisor - remainder;
        remainder += remainder - (fits ? divisor : 0);
        quotient += quotient + fits;
    }
    return quotient + 1;
}

const char *quoin_gpu_quotient(quoin_gpu_writer *writer, quoin_ir_type type, const char *dividend,
                               uint64_t divisor) {
    QUOIN_ASSERT(divisor && (type == QUOIN_IR_I64 || divisor <= UINT32_MAX));
    int shift = 63 - __builtin_clzll(divisor);
    if (!(divisor & (divisor - 1)))
        return shift ? QUOIN_GPU_FORMAT(writer, "(%s >> %d)", dividend, shift) : dividend;
    return QUOIN_GPU_FORMAT(writer, "q_quotient(%s, 0x%" PRIx64 "%s, %du)", dividend,
                            reciprocal(divisor, shift, quoin_ir_type_bits(type)),
                            type == QUOIN_IR_I64 ? "UL" : "u", shift);
}
