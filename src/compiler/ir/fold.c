/* fold.c: the meaning of each arithmetic operation, on constants. */
#include "compiler/ir/build.h"

#include <math.h>
#include <string.h>

#include "compiler/ir/offsets.h"

static uint64_t float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

uint64_t quoin_ir_real_bits(quoin_ir_type type, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return type == QUOIN_IR_F32 ? float_bits((float)value) : bits;
}

double quoin_ir_real_value(const quoin_ir_node *constant) {
    uint32_t low = (uint32_t)constant->immediate;
    float narrow;
    double wide;
    memcpy(&narrow, &low, sizeof narrow);
    memcpy(&wide, &constant->immediate, sizeof wide);
    return constant->type == QUOIN_IR_F32 ? narrow : wide;
}

static uint64_t high_product(uint64_t a, uint64_t b) {
    uint64_t a_low = (uint32_t)a, a_high = a >> 32, b_low = (uint32_t)b, b_high = b >> 32;
    uint64_t middle = a_high * b_low + (a_low * b_low >> 32);
    return a_high * b_high + (middle >> 32) + ((a_low * b_high + (uint32_t)middle) >> 32);
}

bool quoin_ir_fold_integer(quoin_ir_op op, quoin_ir_type type, uint64_t a, uint64_t b,
                           uint64_t *bits) {
    int64_t sa = type == QUOIN_IR_I32 ? (int32_t)a : (int64_t)a;
    int64_t sb = type == QUOIN_IR_I32 ? (int32_t)b : (int64_t)b;
    uint32_t width = quoin_ir_type_bits(type), count = (uint32_t)b & (width - 1);
    uint64_t divisor = b ? b : 1;
    int64_t signed_divisor = !sb || (sb == -1 && sa == quoin_ir_full_interval(type).min) ? 1 : sb;

    switch (op) {
    case QUOIN_OP_ADD: *bits = a + b; break;
    case QUOIN_OP_SUB: *bits = a - b; break;
    case QUOIN_OP_MUL: *bits = a * b; break;
    case QUOIN_OP_UMULH: *bits = width == 32 ? a * b >> 32 : high_product(a, b); break;
    case QUOIN_OP_SMULH:
        *bits = width == 32 ? (uint64_t)(sa * sb) >> 32
                            : high_product(a, b) - (sa < 0 ? b : 0) - (sb < 0 ? a : 0);
        break;
    case QUOIN_OP_SDIV: *bits = (uint64_t)(sa / signed_divisor); break;
    case QUOIN_OP_SREM: *bits = (uint64_t)(sa % signed_divisor); break;
    case QUOIN_OP_UDIV: *bits = a / divisor; break;
    case QUOIN_OP_UREM: *bits = a % divisor; break;
    case QUOIN_OP_AND: *bits = a & b; break;
    case QUOIN_OP_OR: *bits = a | b; break;
    case QUOIN_OP_XOR: *bits = a ^ b; break;
    case QUOIN_OP_SHL: *bits = a << count; break;
    case QUOIN_OP_LSHR: *bits = a >> count; break;
    case QUOIN_OP_ASHR: *bits = (uint64_t)(sa >> count); break;
    case QUOIN_OP_SMIN: *bits = sa < sb ? a : b; break;
    case QUOIN_OP_SMAX: *bits = sa > sb ? a : b; break;
    case QUOIN_OP_UMIN: *bits = QUOIN_MIN(a, b); break;
    case QUOIN_OP_UMAX: *bits = QUOIN_MAX(a, b); break;
    case QUOIN_OP_CONFINE:
        *bits = sa >= -sb && sa < sb ? a : (uint64_t)quoin_ir_overflowed(sb);
        break;
    case QUOIN_OP_CLZ: *bits = a ? (uint64_t)__builtin_clzll(a) - (64 - width) : width; break;
    case QUOIN_OP_POPCOUNT: *bits = (uint64_t)__builtin_popcountll(a); break;
    case QUOIN_OP_NOT: *bits = !a; break;
    case QUOIN_OP_EQ: *bits = a == b; break;
    case QUOIN_OP_NE: *bits = a != b; break;
    case QUOIN_OP_SLT: *bits = sa < sb; break;
    case QUOIN_OP_SLE: *bits = sa <= sb; break;
    case QUOIN_OP_ULT: *bits = a < b; break;
    case QUOIN_OP_ULE: *bits = a <= b; break;
    default: return false;
    }
    return true;
}

/* Computes in double. For a float result, rounding twice still gives the right answer, except for
 * FMA. */
static bool fold_real(quoin_ir_op op, const quoin_ir_node *x, const quoin_ir_node *y,
                      const quoin_ir_node *z, uint64_t *bits) {
    double a = quoin_ir_real_value(x), b = quoin_ir_real_value(y), c = quoin_ir_real_value(z);
    uint64_t sign = UINT64_C(1) << (quoin_ir_type_bits(x->type) - 1);
    double result;
    switch (op) {
    case QUOIN_OP_FADD: result = a + b; break;
    case QUOIN_OP_FSUB: result = a - b; break;
    case QUOIN_OP_FMUL: result = a * b; break;
    case QUOIN_OP_FDIV: result = a / b; break;
    case QUOIN_OP_FMA:
    case QUOIN_OP_FMAD:
        result = x->type == QUOIN_IR_F32 ? fmaf((float)a, (float)b, (float)c) : fma(a, b, c);
        break;
    case QUOIN_OP_FMIN: result = fmin(a, b); break;
    case QUOIN_OP_FMAX: result = fmax(a, b); break;
    case QUOIN_OP_SQRT: result = sqrt(a); break;
    case QUOIN_OP_FLOOR: result = floor(a); break;
    case QUOIN_OP_CEIL: result = ceil(a); break;
    case QUOIN_OP_FTRUNC: result = trunc(a); break;
    case QUOIN_OP_RINT: result = rint(a); break;
    case QUOIN_OP_FNEG: *bits = x->immediate ^ sign; return true;
    case QUOIN_OP_FABS: *bits = x->immediate & ~sign; return true;
    case QUOIN_OP_FEQ: *bits = a == b; return true;
    case QUOIN_OP_FNE: *bits = a != b; return true;
    case QUOIN_OP_FLT: *bits = a < b; return true;
    case QUOIN_OP_FLE: *bits = a <= b; return true;
    default: return false;
    }
    /* Hosts differ in the sign of a NaN that they produce. Emitted code must not depend on the
     * host. */
    *bits = quoin_ir_real_bits(x->type, isnan(result) ? NAN : result);
    return true;
}

static uint64_t saturate(double value, quoin_ir_type type, bool is_signed) {
    uint64_t max = quoin_ir_type_mask(type) >> is_signed;
    double limit = ldexp(1, (int)quoin_ir_type_bits(type) - is_signed);
    if (isnan(value))
        return 0;
    if (value >= limit)
        return max;
    if (value <= (is_signed ? -limit : 0))
        return is_signed ? ~max : 0;
    return is_signed ? (uint64_t)(int64_t)value : (uint64_t)value;
}

static bool fold_conversion(quoin_ir_op op, quoin_ir_type type, const quoin_ir_node *x,
                            uint64_t *bits) {
    bool to_float = type == QUOIN_IR_F32;
    int64_t value = quoin_ir_signed(x);
    switch (op) {
    case QUOIN_OP_SEXT: *bits = (uint64_t)value; break;
    case QUOIN_OP_ZEXT:
    case QUOIN_OP_TRUNC:
    case QUOIN_OP_BITCAST:
    case QUOIN_OP_PTR_TO_INT:
    case QUOIN_OP_INT_TO_PTR: *bits = x->immediate; break;
    case QUOIN_OP_STOF:
        *bits = to_float ? float_bits((float)value) : quoin_ir_real_bits(type, (double)value);
        break;
    case QUOIN_OP_UTOF:
        *bits = to_float ? float_bits((float)x->immediate)
                         : quoin_ir_real_bits(type, (double)x->immediate);
        break;
    case QUOIN_OP_FTOS: *bits = saturate(quoin_ir_real_value(x), type, true); break;
    case QUOIN_OP_FTOU: *bits = saturate(quoin_ir_real_value(x), type, false); break;
    case QUOIN_OP_FCONV: *bits = quoin_ir_real_bits(type, quoin_ir_real_value(x)); break;
    default: return false;
    }
    return true;
}

bool quoin_ir_fold(quoin_ir_op op, quoin_ir_type type, quoin_ir_node *const *operands,
                   uint64_t *bits) {
    if (!(quoin_ir_ops[op].op_class & (QUOIN_CLASSES_ALU | QUOIN_CLASS_POINTER)))
        return false;
    uint32_t count = quoin_ir_ops[op].operand_count;
    for (uint32_t i = 0; i < count; i++)
        if (!quoin_ir_is_const(operands[i]))
            return false;

    const quoin_ir_node *a = operands[0], *b = operands[count > 1], *c = operands[count - 1];
    if (op == QUOIN_OP_SELECT)
        *bits = (a->immediate ? b : c)->immediate;
    else if (op == QUOIN_OP_PTR_ADD || op == QUOIN_OP_PTR_DIFF)
        *bits = op == QUOIN_OP_PTR_ADD ? a->immediate + b->immediate : a->immediate - b->immediate;
    else if (!quoin_ir_fold_integer(op, a->type, a->immediate, b->immediate, bits) &&
             !fold_real(op, a, b, c, bits) && !fold_conversion(op, type, a, bits))
        return false;
    *bits &= quoin_ir_type_mask(type);
    return true;
}
