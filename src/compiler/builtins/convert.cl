/* convert.cl: conversions, the 16-bit formats, and vector loads and stores.
 *
 * R counts the rounding modes: the default, to nearest even, toward zero, up and down.
 */

__for(R: - _rte _rtz _rtp _rtn, T: floats)
T __to_whole$R(T x) {
    if (R == 1)
        return rint(x);
    if (R == 3)
        return ceil(x);
    if (R == 4)
        return floor(x);
    return x;
}

__for(D: integers, N: widths, R: - _rte _rtz _rtp _rtn, T: numbers) __lanewise
D convert_$D$N$R(T x) {
    if (__is_float(T))
        return (D)__to_whole$R(x);
    return (D)x;
}

__for(D: integers, N: widths, R: - _rte _rtz _rtp _rtn, T: numbers) __lanewise
D convert_$D$N_sat$R(T x) {
    if (__is_float(T))
        return __saturate_$D(__to_whole$R(x));
    if (__is_signed(T) && !__is_signed(D))
        x = max(x, (T)0);
    else if (__is_signed(T) && sizeof(D) < sizeof(T))
        x = max(x, (T)__min_of(D));
    if (8 * sizeof(D) - __is_signed(D) < 8 * sizeof(T) - __is_signed(T))
        x = min(x, (T)__max_of(D));
    return (D)x;
}

__for(D: integers, T: floats)
D __saturate_$D(T x) {
    if (sizeof(T) == 2)
        return __saturate_$D((float)x);
    D whole = (D)(x > (T)__min_of(D) ? x : (T)__min_of(D));
    return x >= (T)__max_of(D) ? __max_of(D) : x == x ? whole : (D)0;
}

/* 1, 0 or -1 as rounded lies above, at or below x. */
__for(D: floats, T: numbers)
int __rounding_direction(D rounded, T x) {
    if (__is_float(T))
        return (rounded > x) - (rounded < x);
    if (sizeof(D) == 2)
        return __rounding_direction((float)rounded, x);
    T back = __saturate_$T(rounded);
    int is_above = back > x || rounded >= (D)(__max_of(T) / 2 + 1) * 2;
    int is_below = back < x || rounded == -INFINITY;
    return is_above - is_below;
}

/* A directed mode takes the nearest value, and its neighbour if that went the wrong way. */
__for(D: floats, N: widths, R: - _rte _rtz _rtp _rtn, T: numbers) __lanewise
D convert_$D$N$R(T x) {
    D nearest = (D)x;
    if (R <= 1 || __is(D, T))
        return nearest;
    if (__is_float(T) && sizeof(T) == 2 && sizeof(D) == 2)
        return convert_$D$R((float)x);
    int direction = __rounding_direction(nearest, x);
    int outward = signbit(nearest) ? -direction : direction;
    bool is_wrong = R == 2 ? outward > 0 : R == 3 ? direction < 0 : direction > 0;
    return is_wrong ? __as(D, (__signed(D))(__as(__signed(D), nearest) - outward)) : nearest;
}

/* ---- half and bfloat ---- */

float __from_half(uint bits) {
    uint size = bits & 0x7fffu;
    uint normal = (size << 13) + (size >= 0x7c00u ? 224u << 23 : 112u << 23);
    uint subnormal = as_uint((float)(int)size * 0x1p-24f);
    return as_float((size < 0x400u ? subnormal : normal) | (bits & 0x8000u) << 16);
}

/* Adding 1/2 leaves a subnormal half, rounded, in the float's low bits. */
uint __to_half(float x) {
    uint size = as_uint(x) & 0x7fffffffu;
    uint normal = min((size - (112u << 23) + 0xfffu + (size >> 13 & 1u)) >> 13, 0x7c00u);
    uint subnormal = as_uint(as_float(size) + 0.5f) & 0x7ffu;
    uint bits = x != x ? 0x7e00u : fabs(x) < 0x1p-14f ? subnormal : normal;
    return bits | (as_uint(x) >> 16 & 0x8000u);
}

float __from_bfloat(uint bits) { return as_float(bits << 16); }

uint __to_bfloat(float x) {
    uint bits = as_uint(x);
    return x != x ? bits >> 16 | 0x40u : (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16;
}

/* Of the two floats around an inexact value, the odd one rounds to a narrower format as the value
 * itself would. */
float __round_to_odd(float nearest, int direction) {
    int outward = signbit(nearest) ? -direction : direction;
    return (as_int(nearest) & 1) != 0 ? nearest : as_float(as_int(nearest) - outward);
}

__for(D: half bfloat, T: double long ulong)
uint __to_$D(T x) {
    float nearest = (float)x;
    return __to_$D(__round_to_odd(nearest, __rounding_direction(nearest, x)));
}

/* ---- Loads and stores ---- */

/* These step through arrays of N, since the product in p + i * N could wrap. */
__for(T: numbers, N: vectors, S: spaces)
$T$N vload$N(size_t i, const S T *p) {
    return __quoin_load($T$N, (const S T(*)[N])p + i, sizeof(T));
}

__for(T: numbers, N: vectors, S: writable)
void vstore$N($T$N x, size_t i, S T *p) { __quoin_store((S T(*)[N])p + i, x, sizeof(T)); }

/* The forms with an a are aligned as whole vectors, where 3 lanes take the room of 4. */
__for(A: - a, N: widths, S: spaces)
float$N vload$A_half$N(size_t i, const S half *p) {
    const S half(*rows)[A && N == 3 ? 4 : N] = (const S void *)p;
    return convert_float$N(__quoin_load(half$N, rows + i, A ? sizeof(half$N) : sizeof(half)));
}

__for(A: - a, N: widths, R: - _rte _rtz _rtp _rtn, T: float double, S: writable)
void vstore$A_half$N$R($T$N x, size_t i, S half *p) {
    S half(*rows)[A && N == 3 ? 4 : N] = (S void *)p;
    __quoin_store(rows + i, convert_half$N$R(x), A ? sizeof(half$N) : sizeof(half));
}
