/* integer.cl: the integer functions. */

__for(F: min max, T: integers) __lanewise
T $F(T a, T b) {
    if (__is_signed(T))
        return __quoin_s$F(a, b);
    return __quoin_u$F(a, b);
}

__for(T: integers) __lanewise
T clamp(T x, T low, T high) { return min(max(x, low), high); }

__for(T: integers) __lanewise
__unsigned(T) abs(T x) {
    if (__is_signed(T))
        return __quoin_smax(x, (T)-x);
    return x;
}

__for(T: integers) __lanewise
__unsigned(T) abs_diff(T a, T b) { return max(a, b) - min(a, b); }

__for(T: integers) __lanewise
T hadd(T a, T b) { return (a & b) + ((a ^ b) >> 1); }

__for(T: integers) __lanewise
T rhadd(T a, T b) { return (a | b) - ((a ^ b) >> 1); }

__for(T: integers) __lanewise
T add_sat(T a, T b) {
    if (!__is_signed(T))
        return a + min(b, (T)~a);
    T sum = a + b;
    return ((sum ^ a) & (sum ^ b)) >= 0 ? sum : a < 0 ? __min_of(T) : __max_of(T);
}

__for(T: integers) __lanewise
T sub_sat(T a, T b) {
    if (!__is_signed(T))
        return a - min(a, b);
    T difference = a - b;
    return ((a ^ b) & (difference ^ a)) >= 0 ? difference : a < 0 ? __min_of(T) : __max_of(T);
}

__for(T: integers) __lanewise
T mul_hi(T a, T b) {
    if (sizeof(T) < 4)
        return (a * b) >> (8 * sizeof(T));
    if (__is_signed(T))
        return __quoin_smulh(a, b);
    return __quoin_umulh(a, b);
}

__for(T: integers) __lanewise
T mad_hi(T a, T b, T c) { return mul_hi(a, b) + c; }

/* The sum is formed in two words, and fits if the high one only extends the low one. */
__for(T: integers) __lanewise
T mad_sat(T a, T b, T c) {
    T low = a * b + c;
    T high = mul_hi(a, b) + ((__unsigned(T))low < (__unsigned(T))c);
    if (!__is_signed(T))
        return high == 0 ? low : __max_of(T);
    high -= c < 0;
    return high == -(low < 0) ? low : high < 0 ? __min_of(T) : __max_of(T);
}

/* Beyond 24 bits OpenCL leaves the result open, and the whole product is the fastest. */
__for(T: int uint) __lanewise
T mul24(T a, T b) { return a * b; }

__for(T: int uint) __lanewise
T mad24(T a, T b, T c) { return a * b + c; }

__for(T: integers) __lanewise
T clz(T x) {
    if (sizeof(T) >= 4)
        return __quoin_clz(x);
    return __quoin_clz((uint)(__unsigned(T))x) - (uint)(32 - 8 * sizeof(T));
}

__for(T: integers) __lanewise
T ctz(T x) { return (T)(8 * sizeof(T)) - clz((T)(~x & (x - 1))); }

__for(T: integers) __lanewise
T popcount(T x) { return __quoin_popcount((__unsigned(T))x); }

__for(T: integers) __lanewise
T rotate(T x, T count) {
    __unsigned(T) bits = x, last = 8 * sizeof(T) - 1;
    return bits << (count & last) | bits >> (-count & last);
}

__for(T: int uint short ushort char uchar) __lanewise
__wider(T) upsample(T high, __unsigned(T) low) {
    return (__wider(T))high << (8 * sizeof(T)) | (__wider(T))low;
}
