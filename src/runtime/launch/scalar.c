/* Floats are taken apart and put together with integer arithmetic. So the caller's rounding mode,
 * flushing and traps change nothing, and none of its exception flags is raised. */
#include "runtime/launch/scalar.h"

#include <string.h>

#include "base/base.h"

static const struct {
    bool is_signed;
    uint8_t fraction_bits; /* 0 for an integer */
    uint16_t bias;         /* of the exponent */
} types[] = {
    [QUOIN_TYPE_CHAR] = {true, 0, 0},     [QUOIN_TYPE_UCHAR] = {false, 0, 0},
    [QUOIN_TYPE_SHORT] = {true, 0, 0},    [QUOIN_TYPE_USHORT] = {false, 0, 0},
    [QUOIN_TYPE_INT] = {true, 0, 0},      [QUOIN_TYPE_UINT] = {false, 0, 0},
    [QUOIN_TYPE_LONG] = {true, 0, 0},     [QUOIN_TYPE_ULONG] = {false, 0, 0},
    [QUOIN_TYPE_HALF] = {true, 10, 15},   [QUOIN_TYPE_BFLOAT] = {true, 7, 127},
    [QUOIN_TYPE_FLOAT] = {true, 23, 127}, [QUOIN_TYPE_DOUBLE] = {true, 52, 1023},
};

bool quoin_scalar_is_real(quoin_type type) {
    return types[type].fraction_bits != 0;
}

bool quoin_scalar_is_negative(const quoin_arg *integer) {
    return types[integer->type].is_signed && integer->integer >> 63;
}

/* A finite number is digits * 2^exponent. The digits of any other are its fraction, moved up to
 * bit 63: 0 for an infinity. */
typedef struct number {
    bool negative, finite;
    int exponent;
    uint64_t digits;
} number;

static inline number decode(uint64_t bits, quoin_type type) {
    int fraction_bits = types[type].fraction_bits, bias = types[type].bias;
    int field = (int)(bits >> fraction_bits) & (2 * bias + 1);
    bool negative = bits >> (8 * (int)quoin_type_size(type) - 1);
    uint64_t one = UINT64_C(1) << fraction_bits, fraction = bits & (one - 1);
    if (field == 2 * bias + 1)
        return (number){negative, false, 0, fraction << (64 - fraction_bits)};
    return (number){negative, true, QUOIN_MAX(field, 1) - bias - fraction_bits,
                    field ? one | fraction : fraction};
}

/* Rounds to nearest, and a tie to even. The count is at least 1, and the digits are below 2^63 if
 * it passes 63. */
static inline uint64_t drop_bits(uint64_t digits, int count) {
    if (count > 63)
        return 0;
    uint64_t kept = digits >> count, rest = digits << (64 - count), half = UINT64_C(1) << 63;
    return kept + (rest > half - (kept & 1));
}

/* False on overflow. A NaN becomes a quiet one. */
static inline bool encode(number value, quoin_type type, uint64_t *bits) {
    int fraction_bits = types[type].fraction_bits, bias = types[type].bias;
    uint64_t infinity = (uint64_t)(2 * bias + 1) << fraction_bits, magnitude = 0;
    if (!value.finite) {
        uint64_t fraction = value.digits ? value.digits | UINT64_C(1) << 63 : 0;
        magnitude = infinity | fraction >> (64 - fraction_bits);
    } else if (value.digits) {
        int leading = value.exponent + 63 - __builtin_clzll(value.digits);
        int exponent = QUOIN_MAX(leading, 1 - bias);
        int excess = exponent - fraction_bits - value.exponent;
        /* The leading 1 adds one to the exponent's field, and so does a carry from rounding. */
        magnitude = ((uint64_t)(exponent + bias - 1) << fraction_bits) +
                    (excess > 0 ? drop_bits(value.digits, excess) : value.digits << -excess);
        if (magnitude >= infinity)
            return false;
    }
    *bits = magnitude | (uint64_t)value.negative << (8 * (int)quoin_type_size(type) - 1);
    return true;
}

static bool integer_to(bool negative, uint64_t magnitude, quoin_type type, uint64_t *bits) {
    if (quoin_scalar_is_real(type)) {
        uint64_t odd_part = magnitude ? magnitude >> __builtin_ctzll(magnitude) : 0;
        return !(odd_part >> (types[type].fraction_bits + 1)) &&
               encode((number){negative, true, 0, magnitude}, type, bits);
    }
    uint64_t most = UINT64_MAX >> (64 - 8 * (int)quoin_type_size(type) + types[type].is_signed);
    *bits = negative ? 0 - magnitude : magnitude;
    return negative ? types[type].is_signed && magnitude - 1 <= most : magnitude <= most;
}

static bool real_to_integer(number value, quoin_type type, uint64_t *bits) {
    if (!value.finite || !value.digits)
        return value.finite && integer_to(false, 0, type, bits);
    int zeros = __builtin_ctzll(value.digits), shift = value.exponent + zeros;
    uint64_t odd_part = value.digits >> zeros;
    return shift >= 0 && shift <= __builtin_clzll(odd_part) &&
           integer_to(value.negative, odd_part << shift, type, bits);
}

/* A normal float is a double with a shorter fraction and another bias. Most arguments are one. */
enum { FLOAT_FRACTION_BITS = 23, FLOAT_MISSING_BITS = 52 - FLOAT_FRACTION_BITS };
#define FLOAT_REBIAS ((uint64_t)(1023 - 127) << FLOAT_FRACTION_BITS)

static bool is_normal_float(uint64_t magnitude) {
    return (magnitude >> FLOAT_FRACTION_BITS) - 1 < 254;
}

bool quoin_scalar_convert(const quoin_arg *arg, quoin_type type, uint64_t *bits) {
    if (!quoin_scalar_is_real(arg->type)) {
        bool negative = quoin_scalar_is_negative(arg);
        return integer_to(negative, negative ? 0 - arg->integer : arg->integer, type, bits);
    }
    memcpy(bits, &arg->real, sizeof *bits);
    if (type == QUOIN_TYPE_DOUBLE)
        return true;
    if (type == QUOIN_TYPE_FLOAT) {
        uint64_t magnitude = drop_bits(*bits & INT64_MAX, FLOAT_MISSING_BITS) - FLOAT_REBIAS;
        if (is_normal_float(magnitude)) {
            *bits = *bits >> 63 << 31 | magnitude;
            return true;
        }
    }
    number value = decode(*bits, QUOIN_TYPE_DOUBLE);
    return quoin_scalar_is_real(type) ? encode(value, type, bits)
                                      : real_to_integer(value, type, bits);
}

double quoin_scalar_widen(float value) {
    uint32_t narrow;
    uint64_t wide = 0;
    double result;
    memcpy(&narrow, &value, sizeof narrow);
    uint64_t magnitude = narrow & INT32_MAX;
    if (is_normal_float(magnitude))
        wide = (uint64_t)(narrow >> 31) << 63 | ((magnitude + FLOAT_REBIAS) << FLOAT_MISSING_BITS);
    else
        encode(decode(narrow, QUOIN_TYPE_FLOAT), QUOIN_TYPE_DOUBLE, &wide);
    memcpy(&result, &wide, sizeof result);
    return result;
}
