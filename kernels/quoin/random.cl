/* random.cl: random numbers for any kernel, through `#include <quoin/random.cl>`.
 *
 * The generator is Philox4x32-10, of Salmon, Moraes, Dror and Shaw. It has no state: a seed, a
 * sequence and a counter give four words. Everything here is integer arithmetic, or operations that
 * IEEE rounds exactly, so every device gives the same bits. -cl-fast-relaxed-math ends that for the
 * normal numbers. Names that end in an underscore are not part of the API. */
#pragma once

static inline uint4 quoin_random_bits(ulong seed, ulong sequence, ulong counter) {
    uint4 x = (uint4)((uint)counter, (uint)(counter >> 32), (uint)sequence, (uint)(sequence >> 32));
    uint2 key = (uint2)((uint)seed, (uint)(seed >> 32));
#pragma unroll
    for (int i = 0; i < 10; i++) {
        x = (uint4)(mul_hi(0xcd9e8d57u, x.z) ^ x.y ^ key.x, 0xcd9e8d57u * x.z,
                    mul_hi(0xd2511f53u, x.x) ^ x.w ^ key.y, 0xd2511f53u * x.x);
        key += (uint2)(0x9e3779b9u, 0xbb67ae85u);
    }
    return x;
}

/* Multiples of 2^-24, from 0 up to but not including 1. */
static inline float4 quoin_random_uniform(ulong seed, ulong sequence, ulong counter) {
    return convert_float4(quoin_random_bits(seed, sequence, counter) >> 8) * 0x1p-24f;
}

/* Defines Box and Muller's transform of two unsigned words into two normal numbers. The builtin log
 * and sincos differ between devices, so it sums their series, with so many terms.
 *
 * The radius is sqrt(-2 log u), for u = (first + 1/2) / 2^BITS = m 2^e with m near 1, where
 * log m = 2 atanh((m - 1) / (m + 1)). The angle is 2 pi second / 2^BITS, which is a number of quarter
 * turns and a rest of at most an eighth. */
#define QUOIN_DEFINE_BOX_MULLER_(real, word, signed_word, BITS, LOG_TERMS, SINE_TERMS, LN2, PI)   \
    static inline real##2 quoin_box_muller_##real##_(word first, word second) {                  \
        _Pragma("OPENCL FP_CONTRACT OFF")                                                        \
        const real unit = (real)0.5f / (real)((word)1 << (BITS - 1));                            \
        int e;                                                                                   \
        real m = frexp(((real)first + (real)0.5f) * unit, &e);                                   \
        e -= m < (real)0.70703125f;                                                              \
        m += m < (real)0.70703125f ? m : 0;                                                      \
        real s = (m - 1) / (m + 1), series = 0;                                                  \
        _Pragma("unroll") for (int k = LOG_TERMS - 1; k >= 0; k--)                               \
            series = series * (s * s) + (real)1 / (2 * k + 1);                                   \
        real radius = sqrt(fabs(2 * (e * LN2 + 2 * s * series)));                                \
                                                                                                 \
        word quarters = (second + ((word)1 << (BITS - 3))) >> (BITS - 2);                        \
        real rest = (real)(signed_word)(second - (quarters << (BITS - 2))) * (2 * PI * unit);    \
        real sine = 1, cosine = 1;                                                               \
        _Pragma("unroll") for (int k = SINE_TERMS; k > 0; k--) {                                 \
            sine = 1 - sine * (rest * rest) * ((real)1 / (2 * k * (2 * k + 1)));                 \
            cosine = 1 - cosine * (rest * rest) * ((real)1 / (2 * k * (2 * k - 1)));             \
        }                                                                                        \
        real##2 point = quarters & 1 ? (real##2)(-sine * rest, cosine)                           \
                                     : (real##2)(cosine, sine * rest);                           \
        return point * (quarters & 2 ? -radius : radius);                                        \
    }

QUOIN_DEFINE_BOX_MULLER_(float, uint, int, 32, 5, 5, M_LN2_F, M_PI_F)

/* With mean 0 and variance 1. */
static inline float4 quoin_random_normal(ulong seed, ulong sequence, ulong counter) {
    uint4 bits = quoin_random_bits(seed, sequence, counter);
    return (float4)(quoin_box_muller_float_(bits.x, bits.y), quoin_box_muller_float_(bits.z, bits.w));
}

#ifdef cl_khr_fp64
QUOIN_DEFINE_BOX_MULLER_(double, ulong, long, 64, 11, 9, M_LN2, M_PI)

/* Multiples of 2^-53. */
static inline double2 quoin_random_uniform_double(ulong seed, ulong sequence, ulong counter) {
    return convert_double2(as_ulong2(quoin_random_bits(seed, sequence, counter)) >> 11) * 0x1p-53f;
}

static inline double2 quoin_random_normal_double(ulong seed, ulong sequence, ulong counter) {
    ulong2 bits = as_ulong2(quoin_random_bits(seed, sequence, counter));
    return quoin_box_muller_double_(bits.x, bits.y);
}
#endif
