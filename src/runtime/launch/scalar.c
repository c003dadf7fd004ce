#include "runtime/launch/scalar.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/base.h"

static const struct {
    uint8_t size;
    bool is_signed;
    uint8_t fraction_bits; /* 0 for an integer */
} types[] = {
    [QUOIN_TYPE_CHAR] = {1, true, 0},   [QUOIN_TYPE_UCHAR] = {1, false, 0},
    [QUOIN_TYPE_SHORT] = {2, true, 0},  [QUOIN_TYPE_USHORT] = {2, false, 0},
    [QUOIN_TYPE_INT] = {4, true, 0},    [QUOIN_TYPE_UINT] = {4, false, 0},
    [QUOIN_TYPE_LONG] = {8, true, 0},   [QUOIN_TYPE_ULONG] = {8, false, 0},
    [QUOIN_TYPE_HALF] = {2, true, 10},  [QUOIN_TYPE_BFLOAT] = {2, true, 7},
    [QUOIN_TYPE_FLOAT] = {4, true, 23}, [QUOIN_TYPE_DOUBLE] = {8, true, 52},
};

uint32_t quoin_scalar_size(quoin_type type) {
    return (size_t)type < QUOIN_COUNT(types) ? types[type].size : 0;
}

bool quoin_scalar_is_real(quoin_type type) {
    return types[type].fraction_bits != 0;
}

bool quoin_scalar_is_negative(const quoin_arg *integer) {
    return types[integer->type].is_signed && integer->integer >> 63;
}

/* To a 16-bit format, rounding to nearest even. False on overflow. */
static bool narrow_to_16(double value, int fraction_bits, uint64_t *bits) {
    int bias = (1 << (14 - fraction_bits)) - 1;
    uint64_t infinity = (uint64_t)(2 * bias + 1) << fraction_bits;
    uint64_t magnitude = isnan(value) ? infinity | 1u << (fraction_bits - 1) : infinity;
    if (isfinite(value)) {
        int exponent = value == 0 ? 1 - bias : QUOIN_MAX(ilogb(value), 1 - bias);
        double scaled = ldexp(fabs(value), fraction_bits - exponent);
        uint64_t units = (uint64_t)scaled;
        double rest = scaled - (double)units;
        units += rest > 0.5 || (rest == 0.5 && units & 1);
        magnitude = ((uint64_t)(exponent + bias - 1) << fraction_bits) + units;
        if (magnitude >= infinity)
            return false;
    }
    *bits = magnitude | (signbit(value) ? 0x8000 : 0);
    return true;
}

static bool real_to_real(double value, quoin_type type, uint64_t *bits) {
    if (type == QUOIN_TYPE_DOUBLE) {
        memcpy(bits, &value, sizeof value);
        return true;
    }
    if (type != QUOIN_TYPE_FLOAT)
        return narrow_to_16(value, types[type].fraction_bits, bits);
    float narrow = (float)value;
    uint32_t word;
    memcpy(&word, &narrow, sizeof word);
    *bits = word;
    /* Rounding towards zero turns an overflow into the largest float. */
    return fabsf(narrow) < FLT_MAX || !isfinite(value) ||
           (isfinite(narrow) && fabs(value) < 0x1p128);
}

static bool integer_to(bool negative, uint64_t magnitude, quoin_type type, uint64_t *bits) {
    if (quoin_scalar_is_real(type)) {
        uint64_t odd_part = magnitude ? magnitude >> __builtin_ctzll(magnitude) : 0;
        return !(odd_part >> (types[type].fraction_bits + 1)) &&
               real_to_real(negative ? -(double)magnitude : (double)magnitude, type, bits);
    }
    uint64_t most = UINT64_MAX >> (64 - 8 * types[type].size + types[type].is_signed);
    *bits = negative ? 0 - magnitude : magnitude;
    return negative ? types[type].is_signed && magnitude - 1 <= most : magnitude <= most;
}

bool quoin_scalar_convert(const quoin_arg *arg, quoin_type type, uint64_t *bits) {
    if (!quoin_scalar_is_real(arg->type)) {
        bool negative = quoin_scalar_is_negative(arg);
        return integer_to(negative, negative ? 0 - arg->integer : arg->integer, type, bits);
    }
    if (quoin_scalar_is_real(type))
        return real_to_real(arg->real, type, bits);
    double magnitude = fabs(arg->real);
    return magnitude < 0x1p64 && magnitude == floor(magnitude) &&
           integer_to(arg->real < 0, (uint64_t)magnitude, type, bits);
}
